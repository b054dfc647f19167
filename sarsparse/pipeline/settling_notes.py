"""What the user must be told of the common height, the passes' ranges and the bounces."""

import numpy as np
import xarray as xr

from sarsparse.io.selection import passes_in_words
from sarsparse.pipeline.notes import in_looks
from sarsparse.results.common_height import in_doubt, rival_in_words
from sarsparse.results.wording import percent

_NOTABLE_RANGE = 0.25  # cells
_DECIDED = 0.99  # probability of the channel phase's branch


def about_heights(result: xr.Dataset, ground_z: float | None) -> list[str]:
    """That the common height is in doubt, and that passes had to be aligned in range."""
    said = []
    if (doubtful := in_doubt(result)).any():
        worst = result.isel(look=np.nanargmin(result["height_probability"].values))
        where = in_looks(result, doubtful)
        which = f"in look {worst['look'].item()}, " if doubtful.sum() > 1 else ""
        cures = (
            "A calibration" if ground_z is not None else "The ground's height (ground_z), or a calibration,"
        )
        said.append(
            f"The common height is unsure{where}: {which}{rival_in_words(worst)}. The shape holds either "
            f"way. {cures} may settle it."
        )
    ranges = abs(np.nan_to_num(result["range_offset"].values))
    if (off := (ranges > _NOTABLE_RANGE * result["resolution"].values[:, :1]).any(axis=0)).any():
        passes = passes_in_words(result["pass_id"].values[off].tolist())
        said.append(f"The range of {passes} differs from the others' by up to {ranges.max():.2g} m.")
    return said


def about_bounces(result: xr.Dataset) -> list[str]:
    """That odd and even may be swapped, where rows are affected."""
    chance = result["channel_phase_probability"].values
    doubtful = (chance < _DECIDED) & np.isin(result["look"].values, result["look_index"].values)
    if not doubtful.any():
        return []
    where = in_looks(result, doubtful)
    return [
        f"Neither the ground nor a calibration settles the phase between HH and VV{where}. Odd and even "
        f"bounce are all swapped with probability {percent(1 - chance[doubtful].min())}, which "
        "odd_probability includes."
    ]
