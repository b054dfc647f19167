"""Fast single-precision sines and cosines."""

import numpy as np
from numba import float32

from sarsparse._jit import inlined


@inlined
def cos_sin(turns: float) -> tuple[float, float]:
    """cos and sin of 2π · turns for a float32 argument, to 1e-5, without branches."""
    x = turns - np.rint(turns)
    s = x * x
    cos = float32(58.7903792) + s * float32(-21.070905)
    cos = float32(0.999999211) + s * (
        float32(-19.7389803) + s * (float32(64.9286557) + s * (float32(-85.2715996) + s * cos))
    )
    sin = float32(41.2036821) + s * float32(-12.2687614)
    sin = float32(6.28318279) + s * (
        float32(-41.3414193) + s * (float32(81.5961374) + s * (float32(-76.579674) + s * sin))
    )
    return cos, x * sin


def phasor(phase: np.ndarray) -> np.ndarray:
    """exp(j · phase) as complex64, several times faster than the complex exponential."""
    phase = phase.astype(np.float32)
    out = np.empty(phase.shape, np.complex64)
    out.real, out.imag = np.cos(phase), np.sin(phase)
    return out
