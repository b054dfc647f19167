"""How every kernel of the package is compiled.

All share one set of floating-point flags. numba compiles its own pieces, such as the complex product, once
in a process, with the flags of the first kernel that needs them. With mixed flags, the cached code and the
last digits of a result would depend on which feature happened to run first.
"""

from functools import partial
from typing import Any

from numba import njit

# Infinite scores mark inadmissible supports, so the flags that assume finite values stay off.
_FASTMATH = {"arcp", "contract", "nsz", "reassoc"}

kernel: Any = partial(njit, cache=True, nogil=True, fastmath=_FASTMATH, error_model="numpy")
inlined: Any = partial(kernel, inline="always")
