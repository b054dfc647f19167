"""A line seen off its flash: its two ends, or pieces along it.

At an angle θ from broadside a line of length L has the pattern sinc(k L sin θ / 2), with k the wavenumber on
the ground. That is two points, one at either end, each 1 / (k L sin θ) as strong as the flash. So a cluster
that lies on an end and is no stronger than that belongs to the line, and a stronger one is a scatterer of its
own. And where a flash falls on the very edge between two looks, both may see only its ends, which rise
steeply towards that edge: two such clusters, broadside to it, are a line.
"""

from dataclasses import replace

import numpy as np

from sarsparse.fusion.association import PARALLEL, Clusters, squared_distance
from sarsparse.fusion.sightings import Sightings
from sarsparse.geometry import direction, wrap_degrees

Columns = dict[str, np.ndarray]

_MARGIN = 6.0  # dB by which noise may lift an end
_ON_LINE = 14.0  # squared distance in standard errors, which 99.7% of Gaussian errors stay within
_SLACK = 0.25  # error of a place on a line, in match radii
_FLASH = 4 * np.pi  # k L sin θ at the pattern's second null; within it the whole line shows
_TAILS = 4.0  # match radii by which the image of half a flash reaches past the ends
_STEEP = 0.8  # slope of an end beside its flash; 1 / θ gives 1 or more


def joined_ends(seen: Sightings, clusters: Clusters, shape: Columns) -> tuple[Clusters, Columns]:
    """`clusters` and their `shape`, with one of each pair of ends made the line between them."""
    position, covariance = clusters.position.copy(), clusters.covariance.copy()
    shape = {name: column.copy() for name, column in shape.items()}
    for one, other in _pairs_of_ends(seen, clusters, shape["snr_db"]):
        span, spread = position[other] - position[one], covariance[one] + covariance[other]
        length, heading = np.hypot(*span[:2]), np.degrees(np.arctan2(span[1], span[0])) % 180
        along, across = direction(heading + np.array([0, 90]), 0)
        position[one], covariance[one] = position[one] + span / 2, spread / 4
        shape["length"][one], shape["heading_deg"][one] = length, heading
        shape["sigma_length"][one] = np.sqrt(along @ spread @ along)
        shape["sigma_heading_deg"][one] = np.degrees(np.sqrt(across @ spread @ across) / length)
        shape["snr_db"][one] += 20 * np.log10(_phase(seen, length, seen.width / 2))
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
        alike = (edge[others] == edge[one]) & (snr_db[others] > snr_db[one] - _MARGIN / 2)
        alike &= _coincide(seen, clusters, one, others, offset - reach[:, None] * along)
        alike &= abs(reach) > _TAILS * seen.radius
        if alike.any():
            pairs.append((one, waiting.pop(int(alike.argmax()))))
    return pairs


def _peak_edges(seen: Sightings, clusters: Clusters) -> np.ndarray:
    """(cluster,) azimuth of the edge between its two strongest looks, if it is steep both ways; else NaN."""
    first = clusters.best(seen.snr_db)
    second = clusters.best(np.where(seen.look == seen.look[first][clusters.label], -np.inf, seen.snr_db))
    slopes, (early, late) = seen.slope[[first, second]], np.sort(seen.look[[first, second]], axis=0)
    peaks = (slopes.min(axis=0) < -_STEEP) & (slopes.max(axis=0) > _STEEP)
    peaks &= (seen.steps_apart[early, late] == 1) & (clusters.total(seen.is_line) == 0)
    edge = seen.azimuths[early] + wrap_degrees(seen.azimuths[late] - seen.azimuths[early]) / 2
    return np.where(peaks, edge, np.nan)


def hosts(seen: Sightings, clusters: Clusters, shape: Columns, trusted: np.ndarray) -> np.ndarray:
    """(cluster,) the line that each is a part of, or else itself. Only `trusted` lines take parts."""
    own = np.arange(len(clusters))
    host, lines = own.copy(), own[trusted & (shape["length"] > 0)]
    for line in lines[np.argsort(-shape["snr_db"][lines], kind="stable")]:
        if host[line] == line:
            about = (shape[name][line] for name in ("length", "heading_deg", "snr_db"))
            is_part = _parts(seen, clusters, line, *about)
            taken = clusters.total(seen.probability * (is_part - 0.75)) > 0
            host[(taken & (host == own))[host]] = line
    return host


def _parts(
    seen: Sightings, clusters: Clusters, line: int, length: float, heading: float, snr_db: float
) -> np.ndarray:
    """(sighting,) whether that line could have made it."""
    along, offset = direction(heading, 0), clusters.position - clusters.position[line]
    reach, tail = offset @ along, length / 2 + _TAILS * seen.radius
    nearest = np.array([np.copysign(length / 2, reach), np.clip(reach, -tail, tail)])
    places = _coincide(seen, clusters, line, slice(None), offset - nearest[..., None] * along)
    on_end, on_line = places[:, clusters.label]

    aside = abs(wrap_degrees(seen.azimuths - heading - 90, 180))
    phase = _phase(seen, length, np.maximum(aside - seen.width / 2, 0))[seen.look]
    faint = seen.snr_db < snr_db + _MARGIN - 20 * np.log10(np.maximum(phase, 1))
    parallel = abs(wrap_degrees(seen.heading_deg - heading, 180)) < PARALLEL
    return np.where(seen.is_line, on_line & parallel, faint & (on_end | on_line & (phase < _FLASH)))


def _phase(seen: Sightings, length: float, degrees: np.ndarray | float) -> np.ndarray:
    """k L sin θ."""
    return seen.wavenumber * length * np.sin(np.radians(degrees))


def _coincide(
    seen: Sightings, clusters: Clusters, one: int, others: np.ndarray | slice, offset: np.ndarray
) -> np.ndarray:
    """(..., other) whether each (..., other, 3) offset is within the errors of `one` and that other."""
    spread = clusters.covariance[others] + clusters.covariance[one] + (_SLACK * seen.radius) ** 2 * np.eye(3)
    return squared_distance(offset, spread)[0] < _ON_LINE
