"""Sets of scatterers that explain one echo: how two of them differ, and why they are hard to tell apart."""

from dataclasses import dataclass
from math import dist, floor, log10
from typing import NamedTuple

import numpy as np
import xarray as xr

from sarsparse.results.tables import box

LOW_SNR, SIDELOBE, PAIR, LINE = "low SNR", "height sidelobe", "unresolved pair", "line or points"
_NEAR = 1.5  # resolution cells within which two responses overlap


class Member(NamedTuple):
    """A point or line of an explanation."""

    component: int
    position: list[float]  # m
    snr_db: float
    length: float  # m; 0 for a point
    heading_deg: float
    inside: bool  # the box


def members_of(result: xr.Dataset) -> list[Member]:
    """Every component of `result`."""
    columns = [result[f"component_{name}"].values for name in ("position", "snr_db", "length", "heading_deg")]
    low, high = box(result) + np.outer([-1, 1], result["match_radius"].values.max() / 10)
    inside = ((columns[0] >= low) & (columns[0] <= high)).all(axis=1)
    inside[result["source"].values] = True
    rows = zip(*(column.tolist() for column in (*columns, inside)), strict=True)
    return [Member(index, *values) for index, values in enumerate(rows)]


@dataclass(frozen=True)
class Sight:
    """What one look can tell apart."""

    look: int
    azimuth: float  # degrees
    radius: float  # m, within which two places count as one
    per_cell: np.ndarray  # (3, 3) from metres to cells of range, cross-range and the normal

    def unmatched(self, first: list[Member], second: list[Member]) -> tuple[list[Member], list[Member]]:
        """The members of each list, strongest first, that have no counterpart in the other."""
        shared = {one.component for one in first} & {other.component for other in second}
        lone, spare = (
            sorted((one for one in members if one.component not in shared), key=lambda one: -one.snr_db)
            for members in (first, second)
        )
        for one in lone.copy():
            if twins := [other for other in spare if self._alike(one, other)]:
                lone.remove(one)
                spare.remove(min(twins, key=lambda twin: dist(one.position, twin.position)))
        return lone, spare

    def _alike(self, one: Member, other: Member) -> bool:
        return (
            (one.length > 0) == (other.length > 0)
            and abs(one.length - other.length) < 2 * self.radius
            and dist(one.position, other.position) < self.radius
        )

    def cause(self, first: list[Member], second: list[Member]) -> str:
        """Why the data leaves room for two explanations that differ."""
        if not (first and second):
            return LOW_SNR
        lone, spare = self.unmatched(first, second)
        if len(lone) < len(spare):
            lone, spare, second = spare, lone, first
        lines = [sum(one.length > 0 for one in members) for members in (lone, spare)]
        if lines[0] != lines[1] or (len(lone) > len(spare) and any(one.length > 0 for one in second)):
            return LINE
        cells = min(
            (self.cells(lone[0], other) for other in spare or second), key=lambda offset: offset @ offset
        )
        if max(cells[:2]) < 1 < cells[2]:
            return SIDELOBE
        return PAIR if len(lone) > len(spare) and max(cells) < _NEAR else LOW_SNR

    def cells(self, one: Member, other: Member) -> np.ndarray:
        """(3,) distance in resolution cells along range, cross-range and the normal."""
        return abs(self.per_cell @ np.subtract(one.position, other.position))

    def metres(self, *lengths: float) -> str:
        """One length, or a position in brackets, to about a tenth of the resolution."""
        digits = max(1 - floor(log10(self.radius)), 0)
        text = ", ".join(f"{length:z.{digits}f}" for length in lengths)
        return f"{text} m" if len(lengths) == 1 else f"({text}) m"


def sights_of(result: xr.Dataset) -> dict[int, Sight]:
    """By look number."""
    per_cell = result["look_frame"].values / result["resolution"].values[..., None]
    columns = [result[name].values.tolist() for name in ("look", "look_azimuth", "match_radius")]
    return {values[0]: Sight(*values) for values in zip(*columns, per_cell, strict=True)}
