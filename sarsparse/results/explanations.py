"""Sets of scatterers that explain one echo: how two of them differ, and why they are hard to tell apart."""

from dataclasses import dataclass
from math import dist
from typing import NamedTuple

import numpy as np
import xarray as xr

from sarsparse.results.shapes import POINT, component_table, label, outlines, shaped, sizes_in_words
from sarsparse.results.tables import box
from sarsparse.results.wording import metres

LOW_SNR, SIDELOBE, PAIR = "low SNR", "height sidelobe", "unresolved pair"
OR_POINTS = " or points"  # follows the name of a kind, for one that echoes as points do
_NEAR = 1.5  # resolution cells within which two echoes overlap


class Member(NamedTuple):
    """A scatterer of an explanation."""

    component: int
    position: list[float]  # m
    snr_db: float
    kind: str
    inside: bool  # the box
    extent: float  # m
    size: str  # in words; empty for a point
    outline: np.ndarray | None  # (vertex, 3) m from the position; None for a point


def members_of(result: xr.Dataset) -> list[Member]:
    """Every component of `result`."""
    table, position = component_table(result), result["component_position"].values
    radius = result["match_radius"].values.max()
    low, high = box(result) + np.outer([-1, 1], radius / 10)
    inside = ((position >= low) & (position <= high)).all(axis=1)
    inside[result["source"].values] = True
    extent = np.zeros(len(position))
    for kind, rows, own in shaped(table):
        extent[rows] = kind.extent(own)
    sizes, paths = sizes_in_words(table, lambda length: metres(radius, length)), outlines(table)
    columns = position, result["component_snr_db"].values, table["kind"], inside, extent
    values = enumerate(zip(*(column.tolist() for column in columns), strict=True))
    return [Member._make((index, *own, sizes.get(index, ""), paths.get(index))) for index, own in values]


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
            one.kind == other.kind
            and abs(one.extent - other.extent) < 2 * self.radius
            and dist(one.position, other.position) < self.radius
        )

    def cause(self, first: list[Member], second: list[Member]) -> str:
        """Why the data leaves room for two explanations that differ."""
        if not (first and second):
            return LOW_SNR
        lone, spare = self.unmatched(first, second)
        if len(lone) < len(spare):
            lone, spare, second = spare, lone, first
        kinds = [[one.kind for one in members if one.kind != POINT] for members in (lone, spare, second)]
        if sorted(kinds[0]) != sorted(kinds[1]) or (len(lone) > len(spare) and kinds[2]):
            return label(sum(kinds, [])[0]) + OR_POINTS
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
        return metres(self.radius, *lengths)


def sights_of(result: xr.Dataset) -> dict[int, Sight]:
    """By look number."""
    per_cell = result["look_frame"].values / result["resolution"].values[..., None]
    columns = [result[name].values.tolist() for name in ("look", "look_azimuth", "match_radius")]
    return {values[0]: Sight(*values) for values in zip(*columns, per_cell, strict=True)}
