import pkgutil
from importlib import import_module

from numba.extending import is_jitted

import sarsparse


def test_all_kernels_share_their_floating_point_flags():
    """Otherwise their machine code, and so a result's last digits, depend on the order of compiling."""
    names = (module.name for module in pkgutil.walk_packages(sarsparse.__path__, "sarsparse."))
    modules = [import_module(name) for name in names if not name.endswith("__main__")]
    kernels = {value for module in modules for value in vars(module).values() if is_jitted(value)}
    (flags,) = {frozenset(kernel.targetoptions["fastmath"]) for kernel in kernels}
    assert len(kernels) > 30 and not flags & {"fast", "nnan", "ninf"}
