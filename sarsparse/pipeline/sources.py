"""Where the spotlights of a run come from: phase history, read a look at a time, or a saved set of them."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import xarray as xr

from sarsparse import geometry
from sarsparse.coverage import Windows, left_out
from sarsparse.errors import InputError
from sarsparse.grid import Grid, Triple
from sarsparse.imaging.repair.faults import Faults
from sarsparse.io.selection import passes_in_words
from sarsparse.io.targets import Target
from sarsparse.phase_history import Outline, as_slice
from sarsparse.pipeline import notes
from sarsparse.pipeline.cutting import Cut, cut_look
from sarsparse.pipeline.saved_spotlights import check_intact, unpack
from sarsparse.pipeline.scheduling import Job
from sarsparse.spotlight.aiming import aim
from sarsparse.spotlight.samples import Spotlight

_FEWEST_PULSES = 4  # in the longest track of a usable look
_LEAST_SHARE = 0.1  # of the longest track of the fullest look, likewise; below it cross-range is a blur
_KEPT_ATTRS = ("source", "source_format", "inputs", "fingerprint", "signal_unit")
_KEPT_PREFIXES = ("origin_", "target_")

# Takes the number of a look and a spotlight for each target, or None for those that it does not serve.
Receiver = Callable[[int, Sequence[Spotlight | None]], Iterable[Job]]


class _Division:
    """The pulses that hold some of the targets, divided into looks. In spotlight data there is one."""

    def __init__(
        self, outline: Outline, held: np.ndarray, center: Triple, width: float, overlap: float
    ) -> None:
        pulses = np.flatnonzero(held)
        looks = geometry.split_looks(outline.take(pulses), width, overlap, center)
        if (widest := max(look.width for look in looks)) > geometry.MAX_LOOK_WIDTH + 1e-6:
            raise InputError(
                f"the looks would be {widest:.1f}° wide and the limit is {geometry.MAX_LOOK_WIDTH:g}°: "
                "use a smaller look width"
            )
        self.looks = [replace(look, pulses=pulses[look.pulses]) for look in looks]
        self.fullest = outline.take(max((look.pulses for look in self.looks), key=len))
        self.fewest = max(_FEWEST_PULSES, _LEAST_SHARE * len(self.fullest.longest_track))
        self.targets: list[Target] = []
        self.remarks: dict[int, str] = {}  # by look
        self.left_out = 0  # looks
        if not held.all():
            self.remarks[-1] = left_out(held, passes_in_words(np.unique(outline.pass_id[~held]).tolist()))

    def add(self, target: Target) -> Target:
        """Take in `target` with a spacing, unless its box is past a limit."""
        view = aim(self.fullest, target.grid).view
        # Scatterers are sought off the grid, so the number of voxels is no reason to refuse a box.
        grid = geometry.spaced(target.grid, view, least=target.grid.finest_spacing)
        self.targets.append(replace(target, grid=grid))
        return self.targets[-1]


class PhaseHistoryLooks:
    """The looks of phase history. Each is read once, for all the targets that the same pulses hold."""

    def __init__(
        self,
        ph: xr.Dataset,
        targets: Sequence[Target],
        look_width: float | None,
        overlap: float | None,
        repair: bool | None = None,
    ) -> None:
        width = geometry.LOOK_WIDTH if look_width is None else look_width
        self._ph, outline = ph, Outline.of(ph)
        self._repair, self._faults = repair is None or bool(repair), Faults()
        self._dead = np.zeros(ph.sizes["pulse"], bool)
        self.settings: dict[str, Any] = {
            "look_width": float(width),
            "overlap": float(overlap or 0),
            "repair": self._repair,
            "passes": outline.passes,
            "polarizations": outline.polarizations,
            **json.loads(ph.attrs.get("selection", "{}")),
        }

        windows = lru_cache(1)(partial(Windows.of, outline))
        divisions: dict[tuple, _Division] = {}
        self._division_of: dict[str, _Division] = {}
        self.targets = []
        for target in targets:
            with notes.naming(target.name):
                place = geometry.viewpoint(outline, target.grid.center)
                held = windows(place).holding(target.grid)
                key = place, np.packbits(held).tobytes()
                if key not in divisions:
                    divisions[key] = _Division(outline, held, target.grid.center, width, overlap or 0.0)
                self._division_of[target.name] = divisions[key]
                self.targets.append(divisions[key].add(target))
        self._divisions = list(divisions.values())
        self.count = sum(len(division.looks) for division in self._divisions)
        self.holds_height = len(outline.passes) > 1 or not all(
            geometry.aperture(outline.take(look.pulses), division.targets[0].grid.center).sees_the_ground
            for division in self._divisions
            for look in division.looks
        )

    def jobs(self, receive: Receiver) -> Iterator[Job]:
        """A job for each look, made only when it is asked for."""
        for division in self._divisions:
            for look in division.looks:
                part = self._ph.isel(pulse=as_slice(look.pulses))
                part.attrs = {}  # they name every file
                work = partial(cut_look, part, division.targets, division.fewest, self._repair)
                yield Job(work, partial(self._pass_on, division, look, receive))

    def _pass_on(
        self, division: _Division, look: geometry.Look, receive: Receiver, cut: Cut
    ) -> Iterable[Job]:
        self._dead[look.pulses[cut.dead]] = True
        self._faults += cut.faults
        if cut.remark:
            division.remarks[look.index] = notes.about_look(look, cut.remark)
        division.left_out += not cut.spots
        if division.left_out == len(division.looks):
            with notes.naming(division.targets[0].name if len(self._divisions) > 1 else ""):
                raise InputError(f"no look can be used. {division.remarks[look.index]}")
        spots = {target.name: spot for target, spot in zip(division.targets, cut.spots, strict=False)}
        return receive(look.index, [spots.get(target.name) for target in self.targets])

    @cached_property
    def _shared_notes(self) -> list[str]:
        return [*notes.gaps(self._ph), *notes.dead_pulses(self._ph, self._dead), *self._faults.notes()]

    def attrs(self, target: Target) -> dict[str, Any]:
        """What the result of `target` keeps of its source, once the jobs are done."""
        remarks = self._division_of[target.name].remarks
        said = [*self._shared_notes, *(remarks[index] for index in sorted(remarks))]
        return {"inputs": ""} | _kept(self._ph) | {"notes": "\n".join(said)}


class SavedLooks:
    """The looks of saved spotlights, which fix the box and the division into looks."""

    def __init__(
        self,
        packed: xr.Dataset,
        targets: Sequence[Target],
        look_width: float | None,
        overlap: float | None,
        repair: bool | None = None,
    ) -> None:
        self._packed, self._spots = packed, unpack(packed)
        self.count = len(self._spots)
        self.settings = json.loads(packed.attrs["settings"])
        self.settings.setdefault("repair", False)  # the first release made no repairs
        self.holds_height = len(self.settings["passes"]) > 1 or not all(
            spot.view.sees_the_ground for spot in self._spots.values()
        )
        self._require(look_width=look_width, overlap=overlap, repair=repair)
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

    def attrs(self, target: Target) -> dict[str, Any]:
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
        name: value
        for name, value in data.attrs.items()
        if name in _KEPT_ATTRS or name.startswith(_KEPT_PREFIXES)
    }


Source = PhaseHistoryLooks | SavedLooks
