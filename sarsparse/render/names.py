"""The names of the files that `outputs` writes, which can be read without importing matplotlib."""

OUTPUT_NAMES = ("scatterers.csv", "fused.csv", "ambiguities.csv", "cloud.ply", "cloud.png", "report.html")
INDEX_NAMES = ("index.html", "targets.csv", "scatterers.csv")
