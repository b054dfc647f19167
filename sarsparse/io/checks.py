"""The limits on input, and the checks that the readers share."""

import numpy as np

from sarsparse.errors import InputError

MAX_PULSES = 10_000_000
MAX_SAMPLES_PER_PULSE = 1_000_000
MAX_SAMPLES = 20_000_000_000
MAX_UNPACKED_BYTES = 1_000_000_000  # of anything that must be unpacked whole

_LOWEST_FREQUENCY = 1e6  # Hz; anything lower was given in MHz or GHz
UNEVENNESS = 0.005  # steps; costs at most 0.016 rad at the edge of the unambiguous scene
_ROUNDING = 1.5 * 2.0**-23  # of a float32 range and position together, as a fraction of the range
_DECADES = 30  # either side of 1; complex64 holds these with room to spare


def check_shape(pulses: int, samples: int) -> None:
    """Refuse phase history that is empty or past the limits."""
    if pulses < 1 or samples < 1:
        raise InputError(f"there is no phase history in {pulses} pulses of {samples} samples")
    if pulses > MAX_PULSES or samples > MAX_SAMPLES_PER_PULSE or pulses * samples > MAX_SAMPLES:
        raise InputError(
            f"{pulses:,} pulses of {samples:,} samples would need {8e-9 * pulses * samples:,.1f} GB; the "
            f"limits are {MAX_PULSES:,} pulses, {MAX_SAMPLES_PER_PULSE:,} samples a pulse and "
            f"{8e-9 * MAX_SAMPLES:.0f} GB in all: split the data or take fewer files"
        )


def check_unpacked(size: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    """Refuse to unpack `size` bytes if that is past the limit."""
    if size > limit:
        raise InputError(
            f"its contents would need {size / 1e9:,.1f} GB and the limit is {limit / 1e9:g} GB: "
            "split it into smaller files"
        )


def check_phase_sign(sign: object) -> None:
    """Refuse anything but −1 and +1."""
    if np.ndim(sign) or sign not in (-1, 1):  # type: ignore[arg-type]
        raise InputError(f"phase_sign must be -1 or +1, not {sign!r}")


def check_band(start: np.ndarray | float, step: np.ndarray | float) -> None:
    """Refuse frequency grids that no radar has."""
    if not np.all(np.isfinite(start + step) & (step > 0)):
        raise InputError("the frequencies must be finite and rise from sample to sample")
    if np.any(start < _LOWEST_FREQUENCY):
        raise InputError(f"frequencies are radio frequencies in Hz, but the lowest is {np.min(start):g}")


def signal_unit(*parts: np.ndarray) -> float:
    """1 if complex64 can hold these real arrays, and otherwise the power of ten to divide them by."""
    peak = max(abs(part).max(initial=0, where=np.isfinite(part)) for part in parts)
    decade = int(np.log10(peak)) if peak else 0
    return 1.0 if abs(decade) <= _DECADES else 10.0 ** max(decade, -307)


def mend_geometry(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Make usable a (quantity, pulse) table that begins x, y, z, reference range; say which pulses were.

    A pulse with a gap in the table borrows its nearest neighbour's entries; the caller zeroes its samples.
    Reference ranges that are the distance to the origin rounded to float32, which costs 0.13 rad at 10 km
    and X band, become that distance again.
    """
    distance = np.sqrt(np.einsum("ip,ip->p", table[:3], table[:3]))
    live = np.isfinite(table.sum(axis=0) + distance) & (distance > 0)
    if not live.all():
        if not live.any():
            raise InputError("no pulse has a finite antenna position, range and correction")
        index = np.flatnonzero(live)
        nearest = index[np.rint(np.interp(np.arange(len(live)), index, np.arange(len(index)))).astype(int)]
        table, distance = table[:, nearest], distance[nearest]
    stored = table[3]
    if ((abs(stored - distance) <= _ROUNDING * distance) & (stored == stored.astype(np.float32))).all():
        table[3] = distance
    return table, live
