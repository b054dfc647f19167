"""A tally of what was repaired, over any number of looks, and the sentences that tell it."""

from dataclasses import dataclass

import numpy as np

from sarsparse.imaging.repair.autofocus import PulseErrors
from sarsparse.imaging.repair.screening import Screened
from sarsparse.io.selection import passes_in_words

# kind: what is said of it, given its size and its passes
_SET_ASIDE = {
    "pulses": "{size:,.0f} loud pulse{s} of {passes}",
    "frequencies": "up to {size:,.0f} jammed or missing frequenc{ies} of {passes}",
    "samples": "{size:,.0f} lost or spiked sample{s} of {passes}",
    "offset": "a DC offset of {passes}",
    "noise": "part of the weight of {passes}, for up to {size:.0f} dB more noise",
}
_ADDED_UP = ("pulses", "samples")  # of the other kinds, the greatest is told


@dataclass(frozen=True)
class Faults:
    """Each entry is a kind of fault, the number of its pass, and its size."""

    entries: tuple[tuple[str, int, float], ...] = ()

    @classmethod
    def of(cls, screened: list[Screened], weights: np.ndarray, errors: dict[int, PulseErrors]) -> "Faults":
        """Those of one look."""
        entries = [("phase", number, float(np.ptp(error.phase))) for number, error in errors.items()]
        for item, weight in zip(screened, weights, strict=True):
            sizes = item.loud_pulses, item.frequencies, item.samples, item.offset, -10 * np.log10(weight)
            entries += [
                (kind, item.track.pass_id, size) for kind, size in zip(_SET_ASIDE, sizes, strict=True)
            ]
        return cls(tuple(entry for entry in entries if entry[2]))

    def __add__(self, other: "Faults") -> "Faults":
        return Faults(self.entries + other.entries)

    def notes(self) -> list[str]:
        """One sentence for all that was set aside, and one for autofocus; none for clean data."""
        aside = [said for kind, form in _SET_ASIDE.items() if (said := self._told(kind, form))]
        focus = self._told("phase", "Autofocus removed up to {size:.1f} rad of phase error from {passes}.")
        return [f"Set aside as faulty: {'; '.join(aside)}."] * bool(aside) + [focus] * bool(focus)

    def _told(self, kind: str, form: str) -> str:
        own = [entry[1:] for entry in self.entries if entry[0] == kind]
        if not own:
            return ""
        numbers, sizes = zip(*own, strict=True)
        size = sum(sizes) if kind in _ADDED_UP else max(sizes)
        s, ies = ("", "y") if size == 1 else ("s", "ies")
        return form.format(size=size, s=s, ies=ies, passes=passes_in_words(sorted(set(numbers))))
