"""What a collection holds, what it lacks and what it can resolve, in words."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import xarray as xr

from sarsparse import geometry
from sarsparse.io.selection import degrees_in_words, passes_in_words, whole_degrees
from sarsparse.phase_history import Outline, tracks

_COARSEST = 1e4  # cells of range or cross-range; no return is bright enough to place within a coarser height
_BLOCK_PULSES = 4096  # read at a time to count dead pulses


@dataclass(frozen=True)
class Summary:
    """The facts that ``sarsparse info`` prints. Pairs are lowest and highest."""

    source_format: str
    files: int
    passes: tuple[int, ...]
    polarizations: tuple[str, ...]
    pulses: int
    dead_pulses: int
    samples: tuple[int, int]  # of a pulse
    frequency: tuple[float, float]  # Hz
    azimuth: str  # the whole degrees covered, such as "350–10°"
    elevation: tuple[float, float]  # degrees
    resolution: tuple[float, ...]  # m, of the fullest look: slant range, cross-range, height (inf if none)
    extent: tuple[float, ...]  # m, unambiguous, likewise
    missing: tuple[str, ...]
    notes: tuple[str, ...]
    upright: bool = (
        False  # whether tracks rise or pass overhead, so that the last figures are for across them
    )

    def __str__(self) -> str:
        rows = [
            ("Source", self.source_format + (f", {_counted(self.files, 'file')}" if self.files else "")),
            ("Passes", passes_in_words(self.passes).partition(" ")[2]),
            ("Polarizations", ", ".join(self.polarizations)),
            ("Azimuth", self.azimuth),
            ("Elevation", _span(self.elevation, ".2f") + "°"),
            ("Frequency", _span(np.divide(self.frequency, 1e9), ".3f") + " GHz"),
            ("Pulses", f"{self.pulses:,} of {_span(self.samples, ',')} samples"),
            ("Dead pulses", f"{self.dead_pulses:,}, left out" if self.dead_pulses else "none"),
            *zip(
                ("Slant range", "Cross-range", "Across tracks" if self.upright else "Height"),
                self._axes(),
                strict=True,
            ),
            *(("Missing", gap) for gap in self.missing or ["nothing within this span"]),
            *(("Note", note) for note in self.notes),
        ]
        return "\n".join(f"{label:<15}{text}" for label, text in rows)

    def _axes(self) -> list[str]:
        unresolved = ["not resolved"] * 2 + [
            "not measured: that takes several passes at different elevations"
        ]
        return [
            f"resolution {cell:.3g} m, unambiguous over {extent:.1f} m" if np.isfinite(cell) else otherwise
            for cell, extent, otherwise in zip(self.resolution, self.extent, unresolved, strict=True)
        ]


def _span(ends: tuple[float, float] | np.ndarray, style: str) -> str:
    return "–".join(dict.fromkeys(format(end, style) for end in ends))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def describe(ph: xr.Dataset) -> Summary:
    """Summarize phase history. It reads every sample once, a block at a time, to count the dead pulses."""
    outline = Outline.of(ph)
    look = geometry.fullest_look(outline)
    view = geometry.aperture(look)
    upright = view.level_axis != 2
    rise = abs(view.up[2])
    spread = len(look.passes) > 1 and view.extent[2] < _COARSEST * view.resolution[:2].max()
    height = (view.resolution[2] * rise, view.extent[2] * rise) if spread else (np.inf, np.inf)
    bands = [outline.frequency(pulses[0]) for pulses in outline.track_pulses]
    return Summary(
        source_format=ph.attrs.get("source_format", "memory"),
        files=len(ph.attrs.get("inputs", "").splitlines()),
        passes=tuple(outline.passes),
        polarizations=tuple(outline.polarizations),
        pulses=ph.sizes["pulse"],
        dead_pulses=_dead_pulses(ph),
        samples=(min(map(len, bands)), max(map(len, bands))),
        frequency=(float(np.concatenate(bands).min()), outline.highest_frequency),
        azimuth=degrees_in_words(_covered(outline.azimuth)),
        elevation=(float(ph["elevation"].min()), float(ph["elevation"].max())),
        resolution=(*view.resolution[:2].tolist(), float(height[0])),
        extent=(*view.extent[:2].tolist(), float(height[1])),
        missing=tuple(coverage_gaps(ph)),
        notes=tuple(_notes(ph)),
        upright=upright,
    )


def _dead_pulses(ph: xr.Dataset) -> int:
    """How many pulses `phase_history.tracks` leaves out."""
    blocks = (
        ph.isel(pulse=slice(first, first + _BLOCK_PULSES))
        for first in range(0, ph.sizes["pulse"], _BLOCK_PULSES)
    )
    return ph.sizes["pulse"] - sum(len(track.pulses) for block in blocks for track in tracks(block))


def _covered(azimuth: np.ndarray) -> set[int]:
    """The whole degrees that hold a pulse, or lie between two that are no further apart than usual."""
    ordered = np.unique(azimuth)
    steps = np.append(ordered[1:], ordered[0] + 360) - ordered
    covered = set(np.flatnonzero(np.bincount(whole_degrees(ordered))).tolist())
    if len(ordered) > 2:
        for index in np.flatnonzero((steps > 1) & (steps < 1.5 * np.median(steps))):
            covered.update(whole_degrees(ordered[index] + np.arange(steps[index])).tolist())
    return covered


def coverage_gaps(ph: xr.Dataset) -> list[str]:
    """What the data lacks, a phrase for each gap; empty if there is none. Reads no samples."""
    outline = Outline.of(ph)
    numbers, channels = outline.passes, outline.polarizations
    azimuths: dict[tuple[int, str], list[np.ndarray]] = {key: [] for key in product(numbers, channels)}
    # An upright or overhead scan has no span of azimuth that could have gaps.
    azimuth = outline.azimuth if geometry.sweeps_azimuth(outline) else np.zeros(len(outline))
    for pulses in outline.track_pulses:
        key = int(outline.pass_id[pulses[0]]), str(outline.polarization[pulses[0]])
        azimuths[key].append(azimuth[pulses])
    covered = {key: _covered(np.concatenate(parts)) if parts else set() for key, parts in azimuths.items()}
    anywhere = set().union(*covered.values())
    gaps = [f"{ph.attrs['absent']} (asked for, but not in the data)"] if "absent" in ph.attrs else []
    if holes := _holes(anywhere):
        gaps.append(f"azimuth {degrees_in_words(holes)} in every pass")
    if numbers[-1] - numbers[0] < 1000 and (skipped := set(range(numbers[0], numbers[-1])) - set(numbers)):
        gaps.append(passes_in_words(skipped))
    lacking: dict[tuple[str, str], list[int]] = {}
    for (number, name), degrees in covered.items():
        if degrees != anywhere:
            where = f" at azimuth {degrees_in_words(anywhere - degrees)}" if degrees else ""
            lacking.setdefault((name, where), []).append(number)
    gaps += [f"{name} of {passes_in_words(which)}{where}" for (name, where), which in lacking.items()]
    if "without_autofocus" in ph.attrs:
        gaps += [
            f"autofocus for {name}" for name in ph.attrs["without_autofocus"].split() if name in channels
        ]
    return gaps


def _holes(covered: set[int]) -> list[int]:
    """Uncovered degrees. Where the widest run of them is over a quarter circle, it is outside the span."""
    ordered = np.array(sorted(covered))
    widths = np.diff(ordered, append=ordered[0] + 360) - 1
    if widths.max() > 90:
        widths[widths.argmax()] = 0
    return [
        int(degree + 1 + step) % 360
        for degree, width in zip(ordered, widths, strict=True)
        for step in range(width)
    ]


def _notes(ph: xr.Dataset) -> list[str]:
    attrs, notes = ph.attrs, []
    if "origin_latitude" in attrs:
        notes.append(
            f"x, y and z run east, north and up from latitude {attrs['origin_latitude']:.7f}°, "
            f"longitude {attrs['origin_longitude']:.7f}°, {attrs['origin_height']:.2f} m above WGS 84"
        )
    notes += attrs.get("remarks", "").splitlines()
    if "other_polarizations" in attrs:
        notes.append(f"also there, but not loaded: {', '.join(attrs['other_polarizations'].split())}")
    if "signal_unit" in attrs:
        notes.append(f"samples and amplitudes are in units of {attrs['signal_unit']:g}")
    if ignored := attrs.get("ignored", "").splitlines():
        more = f" and {len(ignored) - 3} more" if len(ignored) > 3 else ""
        notes.append(f"not taken as part of this data: {', '.join(ignored[:3])}{more}")
    return notes
