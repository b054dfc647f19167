"""The passes, azimuths and polarizations that a user asks for, applied alike to every format."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sarsparse.errors import InputError
from sarsparse.phase_history import POLARIZATIONS

_ROUNDING = 1e-5  # degrees; how far float32 positions can move a pulse across a boundary


def whole_degrees(azimuth: ArrayLike) -> np.ndarray:
    """The degree, 0 to 359, in which each azimuth lies."""
    return np.floor(np.asarray(azimuth) + _ROUNDING).astype(int) % 360


def _runs(numbers: Iterable[int]) -> list[list[int]]:
    """First and last of each run of consecutive numbers."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return runs


def passes_in_words(passes: Iterable[int]) -> str:
    """As in "passes 1–3, 8"."""
    runs = _runs(passes)
    words = ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in runs)
    return f"pass {words}" if runs[0][0] == runs[-1][1] else f"passes {words}"


def degrees_in_words(degrees: Iterable[int]) -> str:
    """Whole degrees as spans, such as "40–45°, 350–10°"."""
    runs = _runs(degrees)
    if len(runs) > 1 and runs[0][0] == 0 and runs[-1][1] == 359:
        runs[-1][1] = runs.pop(0)[1]
    return ", ".join(f"{first}–{last + 1}°" for first, last in runs)


def polarization_name(name: Any) -> str:
    """One of HH, VV, HV and VH, from any letter case."""
    if str(name).strip().upper() not in POLARIZATIONS:
        raise InputError(f"a polarization is one of {', '.join(POLARIZATIONS)}, not {str(name)!r}")
    return str(name).strip().upper()


def _pass_numbers(passes: Any) -> tuple[int, ...]:
    numbers = list(passes) if isinstance(passes, Iterable) else [passes]
    if not numbers or not all(isinstance(number, int | np.integer) for number in numbers):
        raise InputError(f"passes must be one or more whole numbers, not {passes!r}")
    return tuple(sorted({int(number) for number in numbers}))


def _span(azimuth: Any) -> tuple[float, float]:
    try:
        start, stop = np.asarray(azimuth, float).tolist()
        width = 360.0 if stop - start >= 360 else (stop - start) % 360
    except (TypeError, ValueError):
        start = width = np.nan
    if not (np.isfinite(start) and width > 0):
        raise InputError(f"azimuth must be a start and a different stop in degrees, not {azimuth!r}")
    return start % 360, width


def _channels(polarizations: Any) -> tuple[str, ...]:
    names = polarizations.replace(",", " ").split() if isinstance(polarizations, str) else polarizations
    wanted = {polarization_name(name) for name in np.atleast_1d(list(names) if np.iterable(names) else names)}
    if not wanted:
        raise InputError(f"polarizations must name one or more of {', '.join(POLARIZATIONS)}")
    return tuple(name for name in POLARIZATIONS if name in wanted)


@dataclass(frozen=True)
class Selection:
    """What to read. None stands for everything."""

    passes: tuple[int, ...] | None = None
    span: tuple[float, float] | None = None  # start and width, degrees
    polarizations: tuple[str, ...] | None = None

    @classmethod
    def parse(cls, passes: Any, azimuth: Any, polarizations: Any) -> "Selection":
        """From the arguments of `load`."""
        return cls(
            None if passes is None else _pass_numbers(passes),
            None if azimuth is None else _span(azimuth),
            None if polarizations is None else _channels(polarizations),
        )

    def channels(self, present: set[str]) -> tuple["Selection", dict[str, Any]]:
        """This selection, with HH and VV preferred if none were asked for, and a note of those left out."""
        wanted = self.polarizations or tuple(name for name in ("HH", "VV") if name in present) or None
        others = " ".join(sorted(present - set(wanted or present)))
        return Selection(self.passes, self.span, wanted), {"other_polarizations": others} if others else {}

    def keeps(self, passes: np.ndarray, channels: np.ndarray, azimuth: np.ndarray, width: Any) -> np.ndarray:
        """Which items are selected, each covering `width` degrees from its azimuth. Refuses if none is."""
        keep = np.ones(len(passes), bool)
        if self.passes:
            keep &= np.isin(passes, self.passes)
        if self.polarizations:
            keep &= np.isin(channels, self.polarizations)
        if self.span:
            turned = (azimuth - self.span[0] + _ROUNDING) % 360
            keep &= (turned < self.span[1]) | (turned + width > 360 + 2 * _ROUNDING)
        if not keep.any():
            degrees = range(360) if np.max(width) > 1 else np.unique(whole_degrees(azimuth)).tolist()
            raise InputError(
                f"the selection ({self}) is empty: the data has {passes_in_words(passes.tolist())}; "
                f"azimuth {degrees_in_words(degrees)}; {', '.join(np.unique(channels))}"
            )
        return keep

    def apply(self, ph: xr.Dataset) -> xr.Dataset:
        """The selected pulses, with what was asked for but is not there noted in the attribute `absent`."""
        if self == Selection():
            return ph
        keep = self.keeps(ph["pass_id"].values, ph["polarization"].values, ph["azimuth"].values, 0)
        if not keep.all():
            ph = ph.isel(pulse=np.flatnonzero(keep))
        absent = self._absent(ph)
        return ph.assign_attrs(absent="; ".join(absent)) if absent else ph

    def _absent(self, ph: xr.Dataset) -> list[str]:
        """Gaps between the passes and azimuths that are there show in the data itself, and are left out."""
        absent = [name for name in self.polarizations or () if name not in ph["polarization"].values]
        there = ph["pass_id"].values
        first, last = there.min(), there.max()
        if passes := [number for number in self.passes or () if not first <= number <= last]:
            absent.append(passes_in_words(passes))
        if self.span:
            asked = np.arange(np.ceil(self.span[0]), np.floor(sum(self.span))).astype(int) % 360
            found = np.isin(asked, whole_degrees(ph["azimuth"].values))
            beyond = (found.cumsum() == 0) | (found[::-1].cumsum() == 0)[::-1]
            if beyond.any():
                absent.append(f"azimuth {degrees_in_words(asked[beyond].tolist())}")
        return absent

    def __str__(self) -> str:
        words = [passes_in_words(self.passes)] if self.passes else []
        if self.span:
            words.append(f"azimuth {self.span[0]:g}–{sum(self.span) % 360 or 360:g}°")
        return "; ".join([*words, ", ".join(self.polarizations)] if self.polarizations else words)
