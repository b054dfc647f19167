"""The probability that a region holds a scatterer."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sarsparse.errors import InputError
from sarsparse.grid import AXES, Grid
from sarsparse.inference.posterior import Rival, chance_of_any, scattered
from sarsparse.results.shapes import component_table, half_spans
from sarsparse.results.tables import (
    box,
    cloud_table,
    has_probabilities,
    is_fused,
    look_place,
)

_TINY = 1e-12  # m


@dataclass(frozen=True)
class _Region:
    """A box, or the ball that fits in it."""

    bounds: Grid
    is_ball: bool

    def chances(self, positions: np.ndarray, covariance: np.ndarray, halves: np.ndarray) -> np.ndarray:
        """(scatterer,) probability that each touches the region. Each reaches `halves` either way."""
        reach = np.array(self.bounds.size) / 2 + 1e-9
        offsets = positions - self.bounds.center
        near = (abs(offsets) <= reach + abs(halves) + 5 * np.sqrt(np.einsum("kii->ki", covariance))).all(
            axis=1
        )
        middle, half = scattered(offsets[near], covariance[near]), halves[near, None] + _TINY
        if self.is_ball:
            along = np.clip(-np.vecdot(middle, half) / np.vecdot(half, half), -1, 1)
            touches = np.linalg.norm(middle + along[..., None] * half, axis=-1) <= reach[0]
        else:
            enters, leaves = np.sort([(-reach - middle) / half, (reach - middle) / half], axis=0)
            touches = enters.max(axis=-1, initial=-1) <= leaves.min(axis=-1, initial=1)
        chances = np.zeros(len(positions))
        chances[near] = touches.mean(axis=1)
        return chances


def region_probability(
    result: xr.Dataset, center: ArrayLike, size: ArrayLike | None, radius: float | None, look: int | None
) -> float:
    """What `sarsparse.probability_in` returns, for a result that has passed `check_result`."""
    if not has_probabilities(result):
        raise InputError("the L1 method gives no probabilities: reconstruct with method='fbmp'")
    region = _region(center, size, radius)
    low, high = box(result) + np.outer([-1, 1], result["match_radius"].values.max())
    if ((region.bounds.corners[-1] < low) | (region.bounds.corners[0] > high)).any():
        spans = ", ".join(f"{axis} {a:g} to {b:g}" for axis, a, b in zip(AXES, *box(result), strict=True))
        raise InputError(f"the region lies outside what was searched: {spans} m")
    if look is None and is_fused(result):
        return _in_cloud(result, region)
    return _in_look(result, region, result["look"].values[look_place(result, look)])


def _region(center: ArrayLike, size: ArrayLike | None, radius: float | None) -> _Region:
    if size is not None and radius is None:
        return _Region(Grid(center, size), False)
    if size is None and isinstance(radius, Real) and 0 < radius < np.inf:
        return _Region(Grid(center, [2 * radius] * 3), True)
    raise InputError("give either size, the three edges of a box, or a positive radius, in metres")


def _in_look(result: xr.Dataset, region: _Region, look: int) -> float:
    positions, covariance = result["component_position"].values, result["component_covariance"].values
    halves = half_spans(component_table(result))
    own = result["rival_look"].values == look
    columns = (result[f"rival_{name}"].values[own] for name in ("group", "probability", "members"))
    rivals = [
        Rival(group, chance, members[members >= 0]) for group, chance, members in zip(*columns, strict=True)
    ]
    return float(chance_of_any(rivals, region.chances(positions, covariance, halves)[None])[0])


def _in_cloud(result: xr.Dataset, region: _Region) -> float:
    """Points that were rivals in some look exclude each other, and the rest are independent."""
    cloud = cloud_table(result)
    variances = np.nan_to_num(cloud[[f"sigma_{axis}" for axis in AXES]].to_numpy()) ** 2
    halves = half_spans(cloud)
    inside = region.chances(cloud[AXES].to_numpy(), variances[..., None] * np.eye(3), halves)
    points, groups = result["fused_point"].values, result["group"].values
    counts = np.append(inside > 0, False)[points]
    nodes = len(cloud) + groups.max(initial=0) + 1
    links = coo_array((np.ones(counts.sum()), (points[counts], len(cloud) + groups[counts])), (nodes, nodes))
    family = connected_components(links, directed=False)[1][: len(cloud)]
    by_family = np.bincount(family, inside * cloud["probability"].to_numpy())
    return float(1 - np.prod(1 - np.minimum(by_family, 1)))
