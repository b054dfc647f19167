"""Say which heights a look can confuse, and which of its scatterers are in doubt.

    python scripts/examples/report_ambiguity.py [GOTCHA_FOLDER [X Y]]

It takes azimuth 0–5°. With no folder it simulates faint scatterers under nearly even passes, which have a
strong height sidelobe. X and Y default to the Nissan Sentra of the Gotcha scene. It writes ambiguity.html.
"""

import sys

import numpy as np

import sarsparse as ss

if sys.argv[1:]:
    x, y = map(float, sys.argv[2:] or (22.7, -28.8))
    ph, grid = ss.load(sys.argv[1], azimuth=(0, 5)), ss.Grid(center=(x, y, 1), size=(8, 8, 4))
else:
    radar = ss.Radar(samples=64, pulses_per_degree=13, elevations=(43.0, 43.65, 44.27, 44.92, 45.55))
    scene = {"x": 0, "y": np.linspace(-3.5, 3.5, 8), "z": np.linspace(0.1, 1.5, 8), "snr_db": 15}
    ph, grid = ss.simulate(scene, radar), ss.Grid(center=(0, 0, 0.8), size=(3, 8, 1.6))

# Before solving: what the geometry alone allows.
psf = ss.point_spread(ph, grid)
level, offset = psf["height_sidelobe_db"].item(), psf["height_sidelobe_offset"].item()
if np.isfinite(level):
    print(f"The highest height sidelobe is {level:.1f} dB, {offset:.2f} m away.")
    print(
        f"At 25 dB SNR, the chance of taking it for the truth is at most {ss.height_confusion(psf, 25):.0%}."
    )

# After solving: what the data leaves open.
result = ss.reconstruct(ph, grid)
doubts = ss.ambiguities(result)
print(f"Returns in doubt: {len(doubts)}", *doubts["description"].head(5), sep="\n  ")
print(f"Open {ss.report(result, 'ambiguity.html')}")
