"""3D scatterers with calibrated probabilities from multi-pass circular SAR phase history."""

import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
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
    "dictionaries": "dictionary.voxels",
    "dictionary": "dictionary.voxels",
    "measurements": "dictionary.voxels",
    "InputError": "errors",
    "Grid": "grid",
    "calibrate": "imaging.calibration",
    "ambiguities": "imaging.findings.ambiguity",
    "probability_in": "imaging.findings.query",
    "cloud_table": "imaging.findings.tables",
    "scatterer_table": "imaging.findings.tables",
    "backproject": "imaging.images.backprojection",
    "height_confusion": "imaging.images.psf",
    "point_spread": "imaging.images.psf",
    "image": "imaging.images.wide_angle",
    "draw_scenes": "imaging.predict",
    "predict": "imaging.predict",
    "NoHeightWarning": "imaging.reconstruct",
    "reconstruct": "imaging.reconstruct",
    "reconstruct_targets": "imaging.reconstruct",
    "spotlight_targets": "imaging.reconstruct",
    "spotlights": "imaging.reconstruct",
    "from_arrays": "io.arrays",
    "write_gotcha": "io.gotcha_writer",
    "load": "io.loader",
    "read_netcdf": "io.netcdf",
    "save": "io.netcdf",
    "describe": "io.summary",
    "Target": "io.targets",
    "read_targets": "io.targets",
    "plot": "render",
    "write_cloud": "render.outputs",
    "write_outputs": "render.outputs",
    "report": "render.page",
    "Clutter": "simulate",
    "Radar": "simulate",
    "SystemErrors": "simulate",
    "simulate": "simulate",
}
__all__ = sorted(_HOMES)


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'sarsparse' has no attribute {name!r}")
        home = f"sarsparse.{_HOMES[name]}"
        return import_module(f"{home}.plot") if name == "plot" else getattr(import_module(home), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the module `dictionary` must not hide the function of that name.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Package
with suppress(OSError):  # with no temporary folder either, whatever needs no cache still works
    provide_caches()
