"""CPHD files as the passes of one collection.

The frame is east, north and up from the reference point (SRP) of the earliest file.
"""

import filecmp
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.geodesy import Origin, geodetic
from sarsparse.io.cphd_channels import Channel, Unusable, open_channels
from sarsparse.io.files import Stamp, reading
from sarsparse.io.lazy import assemble
from sarsparse.io.selection import Selection


def read(
    paths: Sequence[str], selection: Selection, autofocus: bool, phase_sign: int | None = None
) -> tuple[xr.Dataset, list[Stamp]]:
    """Open CPHD files. Passes are numbered from 1 in order of time."""
    files: list[Stamp] = []
    opened = []
    for file in map(Stamp.of, sorted(paths)):
        with reading(file.path, "a CPHD file"), np.errstate(all="ignore"):
            if not any(filecmp.cmp(file.path, other.path, shallow=False) for other in files):
                opened += open_channels(file, phase_sign)
                files.append(file)
    unusable = [channel for channel in opened if isinstance(channel, Unusable)]
    channels = [channel for channel in opened if isinstance(channel, Channel)]
    if not channels:
        raise InputError(f"{unusable[0].path}: {unusable[0].cause}")
    channels.sort(key=lambda channel: channel.times[0])
    origin = channels[0].scene_point
    place = Origin(*geodetic(origin).tolist())
    axes = place.axes

    segments = [
        replace(channel.segment, antenna=(channel.segment.antenna - origin) @ axes.T, pass_id=number)
        for channel, number in zip(channels, _pass_numbers(channels), strict=True)
    ]
    narrowed, attrs = selection.channels({segment.polarization for segment in segments})
    attrs |= place.attrs
    remarks = [remark for channel in channels for remark in channel.remarks]
    remarks += [f"Passed over, since {channel.cause}." for channel in unusable]
    if remarks:
        attrs["remarks"] = "\n".join(dict.fromkeys(remarks))

    points = (np.vstack([channel.reference_points for channel in channels]) - origin) @ axes.T
    start, end = np.hstack([channel.swath for channel in channels])
    ph = assemble(segments, attrs).assign(
        reference_point=(("pulse", "axis"), points, {"long_name": "where the pulse is aimed", "units": "m"}),
        swath_start=("pulse", start, {"long_name": "nearest range, less the reference range", "units": "m"}),
        swath_end=("pulse", end, {"long_name": "furthest range, less the reference range", "units": "m"}),
    )
    return narrowed.apply(ph), files


def _pass_numbers(channels: Sequence[Channel]) -> list[int]:
    """A channel joins the first pass that was flown at the same time and lacks its polarization."""
    passes: list[list[Channel]] = []
    numbers = []
    for channel in channels:
        number = next((n for n, members in enumerate(passes) if _belongs(channel, members)), len(passes))
        if number == len(passes):
            passes.append([])
        passes[number].append(channel)
        numbers.append(number + 1)
    return numbers


def _belongs(channel: Channel, members: list[Channel]) -> bool:
    """Whether most of `channel` was taken while the first of `members` was, and in another polarization."""
    (start, end), (first, last) = channel.times, members[0].times
    together = min(end, last) - max(start, first) >= min(end - start, last - first) / 2
    return together and all(channel.segment.polarization != other.segment.polarization for other in members)
