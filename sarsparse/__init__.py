"""3D scatterers with calibrated probabilities from multi-pass circular SAR phase history."""

from contextlib import suppress
from importlib import import_module
from typing import Any

from sarsparse._machine import provide_caches

__version__ = "0.1.0"

# Names load on first use, so that the command line starts quickly.
_HOMES = {
    "decode": "bayes",
    "fbmp": "bayes",
    "fbmp_gram": "bayes",
    "pairwise_error_bound": "bayes",
    "support_separation": "bayes",
    "demo_data": "demo_scene",
    "dictionaries": "spotlight.dictionary",
    "dictionary": "spotlight.dictionary",
    "measurements": "spotlight.dictionary",
    "InputError": "errors",
    "fuse": "fusion.cloud",
    "Grid": "grid",
    "calibrate": "pipeline.calibration",
    "ambiguities": "fusion.queries",
    "probability_in": "fusion.queries",
    "cloud_table": "fusion.queries",
    "scatterer_table": "results.tables",
    "backproject": "imaging.backprojection",
    "height_confusion": "imaging.psf",
    "point_spread": "imaging.psf",
    "image": "imaging.wide_angle",
    "draw_scenes": "pipeline.predict",
    "predict": "pipeline.predict",
    "NoHeightWarning": "pipeline.reconstruct",
    "reconstruct": "pipeline.reconstruct",
    "reconstruct_chips": "pipeline.chips",
    "reconstruct_targets": "pipeline.reconstruct",
    "spotlight_targets": "pipeline.reconstruct",
    "spotlights": "pipeline.reconstruct",
    "from_arrays": "io.arrays",
    "write_gotcha": "io.gotcha_writer",
    "load": "io.loader",
    "read_netcdf": "results.migrations",
    "save": "io.netcdf",
    "describe": "io.summary",
    "Target": "io.targets",
    "read_targets": "io.targets",
    "plot": "render",
    "write_cloud": "render.outputs",
    "write_outputs": "render.outputs",
    "report": "render.page",
    "Clutter": "simulator",
    "Radar": "simulator",
    "SystemErrors": "simulator",
    "simulate": "simulator",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sarsparse' has no attribute {name!r}")
    home = f"sarsparse.{_HOMES[name]}"
    return import_module(f"{home}.plot") if name == "plot" else getattr(import_module(home), name)


def __dir__() -> list[str]:
    return __all__


with suppress(OSError):  # with no temporary folder either, whatever needs no cache still works
    provide_caches()
