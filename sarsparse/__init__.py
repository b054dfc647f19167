"""3D scatterers with calibrated probabilities from multi-pass circular SAR phase history."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command line starts quickly.
_HOMES = {
    "Grid": "grid",
    "InputError": "errors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sarsparse' has no attribute {name!r}")
    return getattr(import_module(f"sarsparse.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
