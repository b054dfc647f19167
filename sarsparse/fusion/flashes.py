"""A scatterer with a span, seen off its flash: its two ends, or pieces along it.

At an angle θ from broadside a span of length L has the pattern sinc(k L sin θ / 2), with k the wavenumber on
the ground. That is two points, one at either end, each 1 / (k L sin θ) as strong as the flash. So a cluster
that lies on an end and is no stronger than that belongs to the span, and a stronger one is a scatterer of its
own. And where a flash falls on the very edge between two looks, both may see only its ends, which rise
steeply towards that edge: two such clusters, broadside to it, are one scatterer.
"""

from dataclasses import replace

import numpy as np

from sarsparse.fusion.association import Clusters, are_parallel, squared_distance
from sarsparse.fusion.sightings import Sightings
from sarsparse.geometry import direction, unit, wrap_degrees
from sarsparse.inference import tuning
from sarsparse.model.scatterers import KINDS
from sarsparse.results.shapes import Columns, half_spans, put_kind

_COINCIDE = 14.0  # squared distance in standard errors, which 99.7% of Gaussian errors stay within
_FLASH = 4 * np.pi  # k L sin θ at the pattern's second null; within it the whole span shows


def joined_ends(seen: Sightings, clusters: Clusters, shape: Columns) -> tuple[Clusters, Columns]:
    """`clusters` and their `shape`, with one of each pair of ends made the scatterer between them."""
    position, covariance = clusters.position.copy(), clusters.covariance.copy()
    shape = {name: column.copy() for name, column in shape.items()}
    for one, other in _pairs_of_ends(seen, clusters, shape["snr_db"]):
        span, spread = position[other] - position[one], covariance[one] + covariance[other]
        matches = ((kind, kind.between(span, spread)) for kind in KINDS)
        kind, (own, sigma) = next((kind, match) for kind, match in matches if match)
        put_kind(shape, one, kind, own, sigma)
        position[one], covariance[one] = position[one] + span / 2, spread / 4
        shape["snr_db"][one] += 20 * np.log10(_phase(seen, np.hypot(*span[:2]), seen.width / 2))
    return replace(clusters, position=position, covariance=covariance), shape


def _pairs_of_ends(seen: Sightings, clusters: Clusters, snr_db: np.ndarray) -> list[tuple[int, int]]:
    """Equally strong clusters that peak on one edge between looks and lie broadside to it."""
    edge = _peak_edges(seen, clusters)
    waiting = [int(k) for k in np.argsort(-snr_db, kind="stable") if np.isfinite(edge[k])]
    pairs = []
    while waiting:
        one, others = waiting.pop(0), np.array(waiting, int)
        offset, along = clusters.position[others] - clusters.position[one], direction(edge[one] + 90, 0)
        reach = offset @ along
        alike = (edge[others] == edge[one]) & (snr_db[others] > snr_db[one] - tuning.END_MARGIN_DB / 2)
        alike &= _coincide(seen, clusters, one, others, offset - reach[:, None] * along)
        alike &= abs(reach) > tuning.SPAN_TAILS * seen.radius
        if alike.any():
            pairs.append((one, waiting.pop(int(alike.argmax()))))
    return pairs


def _peak_edges(seen: Sightings, clusters: Clusters) -> np.ndarray:
    """(cluster,) azimuth of the edge between its two strongest looks, if it is steep both ways; else NaN."""
    first = clusters.best(seen.snr_db)
    second = clusters.best(np.where(seen.look == seen.look[first][clusters.label], -np.inf, seen.snr_db))
    slopes, (early, late) = seen.slope[[first, second]], np.sort(seen.look[[first, second]], axis=0)
    peaks = (slopes.min(axis=0) < -tuning.STEEP_END) & (slopes.max(axis=0) > tuning.STEEP_END)
    peaks &= (seen.steps_apart[early, late] == 1) & (clusters.total(seen.flashes) == 0)
    edge = seen.azimuths[early] + wrap_degrees(seen.azimuths[late] - seen.azimuths[early]) / 2
    return np.where(peaks, edge, np.nan)


def hosts(seen: Sightings, clusters: Clusters, shape: Columns, trusted: np.ndarray) -> np.ndarray:
    """(cluster,) the span that each is a part of, or else itself. Only `trusted` spans take parts."""
    own, halves = np.arange(len(clusters)), half_spans(shape)
    host, spans = own.copy(), own[trusted & halves.any(axis=1)]
    for span in spans[np.argsort(-shape["snr_db"][spans], kind="stable")]:
        if host[span] == span:
            is_part = _parts(seen, clusters, span, halves[span], shape["snr_db"][span])
            taken = clusters.total(seen.probability * (is_part - 0.75)) > 0
            host[(taken & (host == own))[host]] = span
    return host


def _parts(seen: Sightings, clusters: Clusters, span: int, half: np.ndarray, snr_db: float) -> np.ndarray:
    """(sighting,) whether cluster `span`, which reaches `half` (3,) either way, could have made it."""
    length, offset = 2 * float(np.linalg.norm(half)), clusters.position - clusters.position[span]
    along = unit(half)
    reach, tail = offset @ along, length / 2 + tuning.SPAN_TAILS * seen.radius
    nearest = np.array([np.copysign(length / 2, reach), np.clip(reach, -tail, tail)])
    places = _coincide(seen, clusters, span, slice(None), offset - nearest[..., None] * along)
    on_end, on_span = places[:, clusters.label]

    aside = np.degrees(np.arcsin(np.minimum(abs(direction(seen.azimuths, 0) @ along), 1)))
    phase = _phase(seen, length, np.maximum(aside - seen.width / 2, 0))[seen.look]
    faint = seen.snr_db < snr_db + tuning.END_MARGIN_DB - 20 * np.log10(np.maximum(phase, 1))
    parallel = are_parallel(seen.half_span, along)
    return np.where(seen.flashes, on_span & parallel, faint & (on_end | on_span & (phase < _FLASH)))


def _phase(seen: Sightings, length: float, degrees: np.ndarray | float) -> np.ndarray:
    """k L sin θ."""
    return seen.wavenumber * length * np.sin(np.radians(degrees))


def _coincide(
    seen: Sightings, clusters: Clusters, one: int, others: np.ndarray | slice, offset: np.ndarray
) -> np.ndarray:
    """(..., other) whether each (..., other, 3) offset is within the errors of `one` and that other."""
    spread = (
        clusters.covariance[others]
        + clusters.covariance[one]
        + (tuning.SPAN_SLACK * seen.radius) ** 2 * np.eye(3)
    )
    return squared_distance(offset, spread)[0] < _COINCIDE
