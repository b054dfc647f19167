"""What a failed verdict means, and what the user might have done to bring it about."""

import numpy as np
import xarray as xr

from sarsparse.pipeline.verdict import TRUST

_MEANINGS = {
    "loud pulse": "a few pulses are far louder than the rest. The likely cause is interference",
    "loud frequency": "a few frequencies are far louder than the rest. The likely cause is interference",
    "noisy pass": "one pass is far noisier than another, or fits far worse",
    "defocused": "the scatterers share a blur. The likely cause is an error of phase or of antenna position",
    "unrelated passes": "the passes do not show one scene. Their elevations or positions may be wrong",
    "misaligned passes": "the passes disagree in phase or range. They may need a calibration",
    "underground": "the scatterers hang below the ground, as if the scene were upside down",
}
_SIGN_TELLS = ("defocused", "unrelated passes", "underground")
_COARSE = 10  # cross-range cell over range cell; degrees that are really radians make it 57 times too large


def failures(result: xr.Dataset) -> dict[str, np.ndarray]:
    """For each check that was failed, a sentence with {looks} in it, and the (look,) flags of those looks."""
    said = {}
    for name, meaning in _MEANINGS.items():
        if (failed := result["verdict"].values == name).any():
            sign = " Check the phase sign." * (name in _SIGN_TELLS)
            lowered = f"Probabilities there were multiplied by {TRUST}."
            said[f"The verdict is bad in {{looks}}: {meaning}.{sign} {lowered}"] = failed
    return said


def radians(result: xr.Dataset) -> list[str]:
    """That the angles may be in radians, if they are all small enough and something is amiss."""
    elevation, azimuth = abs(result["look_elevation"].values), result["look_azimuth"].values
    cells = result["resolution"].values
    small = []
    if np.isin(result["verdict"].values, list(_MEANINGS)).any() and 0.01 < elevation.max() < np.pi / 2:
        small.append("Every elevation is under 1.6°.")
    if (cells[:, 1] > _COARSE * cells[:, 0]).all() and np.minimum(azimuth, 360 - azimuth).max() < 2 * np.pi:
        small.append("Every azimuth is within 6.3° of zero, and cross-range is barely resolved.")
    return [" ".join([*small, "Were the angles given in radians? They must be in degrees."])] if small else []
