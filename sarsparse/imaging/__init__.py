"""Image formation: backprojection, wide-angle images, the point-spread function, and the L1 baseline."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """`sarsparse.imaging.fusion` is a released name, which needs no import of its own."""
    if name != "fusion":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.fusion")
