"""3D scatterers with calibrated probabilities from multi-pass circular SAR phase history."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command line starts quickly.
_HOMES = {
    "Clutter": "simulate",
    "Grid": "grid",
    "calibrate": "imaging.calibration",
    "draw_scenes": "imaging.predict",
    "predict": "imaging.predict",
    "reconstruct": "imaging.reconstruct",
    "ambiguities": "imaging.findings.ambiguity",
    "height_confusion": "imaging.images.psf",
    "point_spread": "imaging.images.psf",
    "probability_in": "imaging.findings.query",
    "plot": "render",
    "report": "render.page",
    "cloud_table": "imaging.findings.tables",
    "scatterer_table": "imaging.findings.tables",
    "write_cloud": "render.outputs",
    "write_outputs": "render.outputs",
    "reconstruct_targets": "imaging.reconstruct",
    "spotlights": "imaging.reconstruct",
    "spotlight_targets": "imaging.reconstruct",
    "NoHeightWarning": "imaging.reconstruct",
    "Target": "io.targets",
    "decode": "bayes",
    "fbmp": "bayes",
    "fbmp_gram": "bayes",
    "pairwise_error_bound": "bayes",
    "support_separation": "bayes",
    "dictionaries": "dictionary.voxels",
    "dictionary": "dictionary.voxels",
    "measurements": "dictionary.voxels",
    "Radar": "simulate",
    "SystemErrors": "simulate",
    "backproject": "imaging.images.backprojection",
    "demo_data": "demo_scene",
    "image": "imaging.images.wide_angle",
    "simulate": "simulate",
    "InputError": "errors",
    "describe": "io.summary",
    "from_arrays": "io.arrays",
    "load": "io.loader",
    "read_targets": "io.targets",
    "write_gotcha": "io.gotcha_writer",
    "read_netcdf": "io.netcdf",
    "save": "io.netcdf",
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
