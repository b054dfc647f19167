"""Where the spotlights of a run come from: phase history, read a look at a time, or a saved set of them."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sarsparse import geometry
from sarsparse.errors import InputError
from sarsparse.grid import Grid
from sarsparse.io.targets import Target
from sarsparse.phase_history import Outline, as_slice
from sarsparse.pipeline import notes
from sarsparse.pipeline.cutting import Cut, cut_look
from sarsparse.pipeline.saved_spotlights import check_intact, unpack
from sarsparse.pipeline.scheduling import Job
from sarsparse.spotlight.aiming import aim
from sarsparse.spotlight.samples import Spotlight

MAX_LOOK_WIDTH = 45  # degrees; past it a spotlight no longer holds a point as one
_FEWEST_PULSES = 4  # in the longest track of a usable look
_LEAST_SHARE = 0.1  # of the longest track of the fullest look, likewise; below it cross-range is a blur
_CHECKED_LOOKS = 13  # before the run; a prime, so that they do not all see a box's sides alike
_KEPT_ATTRS = ("source", "source_format", "inputs", "fingerprint", "signal_unit")

# Takes the number of a look and a spotlight for each target, or none if the look is left out.
Receiver = Callable[[int, list[Spotlight]], Iterable[Job]]


class PhaseHistoryLooks:
    """The looks of phase history. Each is read once, for all the targets."""

    def __init__(
        self, ph: xr.Dataset, targets: Sequence[Target], look_width: float | None, overlap: float | None
    ) -> None:
        width = geometry.LOOK_WIDTH if look_width is None else look_width
        self._ph, self._outline = ph, Outline.of(ph)
        self._looks = geometry.split_looks(self._outline, width, overlap or 0.0)
        if (widest := self._looks[0].width) > MAX_LOOK_WIDTH + 1e-6:
            raise InputError(
                f"the looks would be {widest:.1f}° wide and the limit is {MAX_LOOK_WIDTH}°: "
                "use a smaller look width"
            )
        self._remarks: dict[int, str] = {}
        self._left_out = 0
        self._dead = np.zeros(ph.sizes["pulse"], bool)
        self.count = len(self._looks)
        self.settings: dict[str, Any] = {
            "look_width": float(width),
            "overlap": float(overlap or 0),
            "passes": self._outline.passes,
            "polarizations": self._outline.polarizations,
            **json.loads(ph.attrs.get("selection", "{}")),
        }

        fullest = self._outline.take(max((look.pulses for look in self._looks), key=len))
        self._fewest = max(_FEWEST_PULSES, _LEAST_SHARE * len(fullest.longest_track))
        spread = self._usable(self._looks[:: self.count // _CHECKED_LOOKS + 1])
        tracks = [look.take(look.longest_track) for look in spread]
        self.targets = [_checked(target, fullest, tracks) for target in targets]
        self.holds_height = any(
            geometry.aperture(look, targets[0].grid.center).measures_height
            for look in self._usable(self._looks)
        )

    def _usable(self, looks: Iterable[geometry.Look]) -> Iterator[Outline]:
        outlines = (self._outline.take(look.pulses) for look in looks)
        return (look for look in outlines if len(look.longest_track) >= self._fewest)

    def jobs(self, receive: Receiver) -> Iterator[Job]:
        """A job for each look, made only when it is asked for."""
        for look in self._looks:
            part = self._ph.isel(pulse=as_slice(look.pulses))
            part.attrs = {}  # they name every file
            yield Job(
                partial(cut_look, part, self.targets, self._fewest), partial(self._pass_on, look, receive)
            )

    def _pass_on(self, look: geometry.Look, receive: Receiver, cut: Cut) -> Iterable[Job]:
        self._dead[look.pulses[cut.dead]] = True
        if cut.remark:
            self._remarks[look.index] = notes.about_look(look, cut.remark)
        self._left_out += not cut.spots
        if self._left_out == self.count:
            raise InputError(f"no look can be used. {self._remarks[look.index]}")
        return receive(look.index, cut.spots)

    def attrs(self) -> dict[str, Any]:
        """What a result keeps of its source, once the jobs are done."""
        remarks = (self._remarks[index] for index in sorted(self._remarks))
        said = [*notes.gaps(self._ph), *notes.dead_pulses(self._ph, self._dead), *remarks]
        return {"inputs": ""} | _kept(self._ph) | {"notes": "\n".join(said)}


def _checked(target: Target, fullest: Outline, tracks: list[Outline]) -> Target:
    """`target` with a spacing, unless its box is past a limit or outside the scene of one of `tracks`."""
    with notes.naming(target.name):
        view = aim(fullest, target.grid).view
        for track in tracks:
            geometry.check_unambiguous(geometry.aperture(track, target.grid.center), target.grid, track)
        return replace(target, grid=geometry.spaced(target.grid, view))


class SavedLooks:
    """The looks of saved spotlights, which fix the box and the division into looks."""

    def __init__(
        self, packed: xr.Dataset, targets: Sequence[Target], look_width: float | None, overlap: float | None
    ) -> None:
        self._packed, self._spots = packed, unpack(packed)
        self.count = len(self._spots)
        self.settings = json.loads(packed.attrs["settings"])
        self.holds_height = any(spot.view.measures_height for spot in self._spots.values())
        self._require(look_width=look_width, overlap=overlap)
        for target in targets:
            self._require(center=list(target.grid.center), size=list(target.grid.size))
        spacing = self.settings["spacing"]
        self.targets = [Target(target.name, target.grid.with_default_spacing(spacing)) for target in targets]

    def _require(self, **asked: Any) -> None:
        for name, value in asked.items():
            if value is not None and value != self.settings[name]:
                raise InputError(
                    f"the spotlights were made with {name} {self.settings[name]}, not {value}: "
                    "leave it out, or start from the phase history"
                )

    def jobs(self, receive: Receiver) -> Iterator[Job]:
        """Whatever `receive` asks for: there is nothing to read."""
        for index, spot in self._spots.items():
            yield from receive(index, [spot] * len(self.targets))

    def attrs(self) -> dict[str, Any]:
        """What a result keeps of its source."""
        return _kept(self._packed) | {"notes": self._packed.attrs.get("notes", "")}


def saved_target(packed: xr.Dataset) -> Target:
    """The target that saved spotlights were made for."""
    check_intact(packed)
    settings = json.loads(packed.attrs["settings"])
    return Target(
        packed.attrs.get("name", ""), Grid(*(settings[key] for key in ("center", "size", "spacing")))
    )


def settings_of(source: "Source", target: Target) -> dict[str, Any]:
    """The box, and how the data was chosen and divided."""
    return source.settings | asdict(target.grid)


def _kept(data: xr.Dataset) -> dict[str, Any]:
    return {
        name: value for name, value in data.attrs.items() if name in _KEPT_ATTRS or name.startswith("origin_")
    }


Source = PhaseHistoryLooks | SavedLooks
