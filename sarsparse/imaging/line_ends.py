"""Clusters that are only a line seen off its flash: its two ends, or pieces along it.

At an angle θ from broadside a line of length L has the pattern sinc(k L sin θ / 2), with k the wavenumber on
the ground. That is two points, one at either end, each 1 / (k L sin θ) as strong as the flash. A cluster that
lies on an end and is no stronger than that belongs to the line. A stronger one is a scatterer of its own.
"""

import numpy as np

from sarsparse.geometry import direction, wrap_degrees
from sarsparse.imaging.association import PARALLEL, Clusters, squared_distance
from sarsparse.imaging.sightings import Sightings

_MARGIN = 6.0  # dB by which noise may lift an end
_ON_LINE = 14.0  # squared distance in standard errors, which 99.7% of Gaussian errors stay within
_SLACK = 0.25  # error of a place on a line, in match radii
_FLASH = 4 * np.pi  # k L sin θ at the pattern's second null; within it the whole line shows


def hosts(
    seen: Sightings, clusters: Clusters, shape: dict[str, np.ndarray], lines: np.ndarray, wavenumber: float
) -> np.ndarray:
    """(cluster,) the line that each is a part of, or else itself.

    Args:
        shape: (cluster,) `length`, `heading_deg` and `snr_db`.
        lines: the clusters that are trusted lines.
        wavenumber: on the ground, rad/m.
    """
    host = np.arange(len(clusters))
    looks = clusters.total(seen.probability)
    for line in lines[
        np.argsort(-shape["length"][lines] * 10 ** (shape["snr_db"][lines] / 10), kind="stable")
    ]:
        if host[line] != line:
            continue
        length, heading, strength = (shape[name][line] for name in ("length", "heading_deg", "snr_db"))
        aside = abs(wrap_degrees(2 * (seen.azimuths - heading - 90))) / 2
        phase = wavenumber * length * np.sin(np.radians(np.maximum(aside - seen.width / 2, 0)))
        faint = seen.snr_db < strength + _MARGIN - 20 * np.log10(np.maximum(phase, 1))[seen.look]
        parallel = abs(wrap_degrees(2 * (seen.heading_deg - heading))) / 2 < PARALLEL
        on_end, on_line = _lies_on(clusters, line, length, heading, _SLACK * seen.radius)[:, clusters.label]
        is_point = faint & (on_end | on_line & (phase < _FLASH)[seen.look])
        is_part = np.where(seen.is_line, on_line & parallel, is_point)
        taken = (clusters.total(seen.probability * is_part) > 0.75 * looks) & (host == np.arange(len(host)))
        host[taken[host]] = line
    return host


def _lies_on(clusters: Clusters, line: int, length: float, heading: float, slack: float) -> np.ndarray:
    """(2, cluster) whether each lies on an end of `line`, and whether anywhere on it."""
    along, offset = direction(heading, 0), clusters.position - clusters.position[line]
    reach = offset @ along
    nearest = np.array([np.copysign(length / 2, reach), np.clip(reach, -length / 2, length / 2)])
    spread = clusters.covariance + clusters.covariance[line] + slack**2 * np.eye(3)
    return squared_distance(offset - nearest[..., None] * along, spread)[0] < _ON_LINE
