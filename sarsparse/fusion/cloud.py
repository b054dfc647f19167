"""The looks of a result, fused without phase into one cloud with a point for each scatterer."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import expit, logit

from sarsparse.fusion.association import Clusters, associate
from sarsparse.fusion.existence import effective_looks, existence
from sarsparse.fusion.flashes import hosts, joined_ends
from sarsparse.fusion.footprint import Plan, footprint, goes_round
from sarsparse.fusion.roles import GROUND
from sarsparse.fusion.sightings import Sightings, sightings_of
from sarsparse.geometry import wrap_degrees
from sarsparse.grid import AXES
from sarsparse.inference.posterior import scattered
from sarsparse.model.scatterers import KINDS
from sarsparse.model.scatterers.kind import Parameter
from sarsparse.results.schema import LISTED, VARIABLES, described, named_bounce
from sarsparse.results.shapes import Columns, half_spans, point_columns, put_kind
from sarsparse.results.tables import box, check_result, has_probabilities, planes


def fuse(result: xr.Dataset) -> xr.Dataset:
    """`result` with the `fused_…` variables and, if its looks go round the target, the `footprint_…` ones.

    A result of one look has nothing to fuse, and is returned as it is.
    """
    result = check_result(result)
    if result.sizes["look"] < 2:
        return result
    seen = sightings_of(result)
    cloud, point, plan = _cloud(result, seen) if len(seen) else _empty_cloud()
    values: dict[str, Any] = {f"fused_{name}": column for name, column in cloud.items()}
    values["fused_point"] = point[np.argsort(seen.row)]
    if goes_round(seen.azimuths):
        values |= footprint(plan)
    earlier = [name for name in result if str(name).startswith(("fused_", "footprint_"))]
    added = {name: described(name, values[name]) for name in VARIABLES if name in values}
    return result.drop_vars(earlier).assign(added)


def _empty_cloud() -> tuple[Columns, np.ndarray, Plan]:
    kinds = {"fused_bounce": "U4", "fused_kind": "U1", "fused_role": "U1", "fused_looks": "int"}
    names = [name for name, (dims, *_) in VARIABLES.items() if dims == ("point",)]
    cloud = {name.removeprefix("fused_"): np.empty(0, kinds.get(name, "float")) for name in names}
    return cloud, np.empty(0, int), Plan(cloud["x"], cloud["x"], cloud["x"], 0.0)


def _cloud(result: xr.Dataset, seen: Sightings) -> tuple[Columns, np.ndarray, Plan]:
    """The columns of the listed points, the point of each sighting, and the cloud seen from above."""
    clusters = associate(seen)
    real = existence(seen, clusters) if has_probabilities(result) else np.ones(len(clusters))
    rows = clusters.total(np.ones(len(seen)))
    share = effective_looks(rows, seen.overlap) / rows  # of an independent look, for each of its rows
    clusters = replace(clusters, covariance=clusters.covariance / share[:, None, None])
    strongest = clusters.best(seen.snr_db + 10 * np.log10(seen.probability * clusters.weight))
    shape = _shapes(result, seen, clusters, share)
    shape |= {
        "snr_db": seen.snr_db[strongest],
        "azimuth_deg": result["azimuth_deg"].values[seen.row[strongest]],
    }
    clusters, shape = joined_ends(seen, clusters, shape)
    host = hosts(seen, clusters, shape, real > 0.5)
    cloud = {
        **_places(result, seen, clusters, real, seen.place[strongest]),
        **shape,
        **_persistence(seen, clusters),
        "role": np.where(2 * clusters.total(result["role"].values[seen.row] == GROUND) > rows, GROUND, ""),
        "bounce": _bounce(result, seen, clusters, share),
    }

    order = np.lexsort([-cloud["snr_db"], -cloud["probability"].round(3)])
    order = order[(cloud["probability"][order] >= LISTED) & (host[order] == order)]
    point = np.full(len(clusters), -1)
    point[order] = np.arange(len(order))
    cloud = {name: column[order] for name, column in cloud.items()}
    plan = _plan(result, seen, cloud, clusters.position[order], clusters.covariance[order], real[order])
    return cloud, point[host[clusters.label]], plan


def _places(
    result: xr.Dataset, seen: Sightings, clusters: Clusters, real: np.ndarray, look: np.ndarray
) -> Columns:
    """Position, its errors, and the probability of being `real` and within the match radius of it."""
    position, covariance = _on_plane(result, seen, clusters, look)
    sigma, probability = np.full(position.shape, np.nan), real
    if has_probabilities(result):
        variance, errors = np.einsum("kii->ki", covariance), scattered(0 * position, covariance)
        np.sqrt(variance, out=sigma, where=variance > 0)
        probability = real * (np.vecdot(errors, errors) < seen.radius**2).mean(axis=1)
    return {
        **dict(zip(AXES, np.clip(position, *box(result)).T, strict=True)),
        **{f"sigma_{axis}": column for axis, column in zip(AXES, sigma.T, strict=True)},
        "probability": probability,
    }


def _on_plane(
    result: xr.Dataset, seen: Sightings, clusters: Clusters, look: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and covariances. A cluster that no look gave a height goes where `look` lays it over."""
    places, normal = planes(result), result["look_frame"].values[look, 2]
    flat = clusters.total(np.isnan(places).all(axis=1)[seen.place]) == 0
    square = np.isfinite(places[look])  # the plane's own normal
    slide = normal * (flat / np.where(flat, np.vecdot(normal, square), 1))[:, None]
    projection = np.eye(3) - slide[:, :, None] * square[:, None]
    rise = np.nansum(places[look] - clusters.position, axis=1)
    covariance = projection @ clusters.covariance @ projection.swapaxes(1, 2)
    return clusters.position + slide * rise[:, None], covariance


def _bounce(result: xr.Dataset, seen: Sightings, clusters: Clusters, share: np.ndarray) -> np.ndarray:
    """Doubt of the channel phase's branch is common to the looks, so no number of them removes it."""
    odd, branch = result["odd_probability"].values[seen.row], result["channel_phase_probability"].values
    surest = np.nan_to_num(branch, nan=1)[seen.place[clusters.best(clusters.weight)]]
    votes = np.nan_to_num(logit(np.clip(odd, 0.01, 0.99))) * clusters.weight
    return named_bounce(np.clip(expit(share * clusters.total(votes)), 1 - surest, surest))


def _shapes(result: xr.Dataset, seen: Sightings, clusters: Clusters, share: np.ndarray) -> Columns:
    """Each cluster's kind, and that kind's parameters as the means of the looks' weighted by precision."""
    columns = point_columns(len(clusters))
    for kind in KINDS[1:]:
        if len(own := np.flatnonzero(clusters.total(seen.kind == kind.name))):
            means, variances = np.array([_mean(result, seen, clusters, p) for p in kind.parameters]).swapaxes(
                0, 1
            )
            put_kind(columns, own, kind, means.T[own], np.sqrt(variances / share).T[own])
    return columns


def _mean(result: xr.Dataset, seen: Sightings, clusters: Clusters, parameter: Parameter) -> list[np.ndarray]:
    """(cluster,) mean of one parameter, and its variance."""
    values = result[parameter.name].values[seen.row]
    precision = np.nan_to_num(result[f"sigma_{parameter.name}"].values[seen.row] ** -2.0)
    strongest = clusters.best(seen.snr_db)
    if parameter.mirrored:
        values = values * np.sign(np.vecdot(seen.half_span, seen.half_span[strongest[clusters.label]]))
    lead, total = values[strongest], clusters.total(precision)
    offset = values - lead[clusters.label]
    if parameter.period:
        offset = wrap_degrees(offset, parameter.period)
    variance = 1 / np.where(total > 0, total, np.nan)
    return [lead + np.nan_to_num(clusters.total(precision * offset) * variance), variance]


def _persistence(seen: Sightings, clusters: Clusters) -> Columns:
    """How many looks saw each cluster, and the degrees of azimuth that they cover."""
    cluster, look = np.divmod(np.unique(clusters.label * len(seen.azimuths) + seen.look), len(seen.azimuths))
    looks = np.bincount(cluster)
    following = np.arange(1, len(look) + 1)
    following[looks.cumsum() - 1] -= looks
    to_next = 360 - (seen.azimuths[look] - seen.azimuths[look[following]]) % 360
    return {"looks": looks, "persistence_deg": np.bincount(cluster, np.minimum(to_next, seen.width))}


def _plan(
    result: xr.Dataset,
    seen: Sightings,
    cloud: Columns,
    position: np.ndarray,
    covariance: np.ndarray,
    real: np.ndarray,
) -> Plan:
    """The cloud from above, free of layover where several looks allow. A span counts as points along it."""
    halves = half_spans(cloud)
    counts = np.ceil(np.linalg.norm(halves, axis=1) / (2 * seen.radius)).astype(int) + 1
    owner = np.repeat(np.arange(len(counts)), counts)
    along = (
        2 * (np.arange(len(owner)) - (counts.cumsum() - counts)[owner]) / np.maximum(counts - 1, 1)[owner] - 1
    )
    places = position[owner] + along[:, None] * halves[owner]
    sigma = np.sqrt((covariance[:, 0, 0] + covariance[:, 1, 1]) / 2)
    area = np.prod(np.ptp(box(result), axis=0)[:2] + 2 * seen.radius)
    return Plan(places[:, :2] @ [1, 1j], sigma[owner], real[owner], float(area))
