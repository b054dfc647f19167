"""The evidence for a cluster, summed over every choice of the sightings that are really its own.

In order of azimuth, any such choice is a chain. Its ln odds are those of its members plus those of the links
between them, so one pass forward and one back sum over all chains.
"""

import numpy as np

from sarsparse._jit import kernel
from sarsparse.fusion.association import Clusters
from sarsparse.fusion.sightings import Sightings
from sarsparse.geometry import wrap_degrees

_REACH = 6  # a link passes over fewer sightings than this


class Chains:
    """The links that chains may take. Each runs from a sighting in `earlier` to one in `later`."""

    def __init__(self, seen: Sightings, clusters: Clusters) -> None:
        azimuth, self._label = seen.azimuths[seen.look], clusters.label
        turn = wrap_degrees(azimuth - azimuth[clusters.best(seen.probability)][self._label])
        self._order = np.lexsort([turn, self._label])
        self._starts = np.searchsorted(self._label[self._order], np.arange(len(clusters)))
        place, back = np.indices((len(seen), _REACH)).reshape(2, -1)
        inside = place - back > self._starts[self._label[self._order[place]]]
        self._ends = np.array([place - back - 1, place])[:, inside]
        self.earlier, self.later = self._order[self._ends]

    def summed(self, members: np.ndarray, links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the ln odds of (sighting,) `members` and (link,) `links`, those of each cluster.

        Also returns the (sighting,) chance of being in the chain, given that its cluster is real.
        """
        own, (earlier, later) = members[self._order], self._ends
        ending, starting = own.copy(), own.copy()  # of all the chains that do so at each sighting
        _extend(ending, own, earlier, later, links)
        _extend(starting, own, later[::-1].copy(), earlier[::-1].copy(), links[::-1].copy())
        odds = np.logaddexp.reduceat(ending, self._starts)
        through = (ending + starting - own)[np.argsort(self._order)]
        return odds, np.minimum(np.exp(through - odds[self._label]), 1)


@kernel
def _extend(
    totals: np.ndarray, own: np.ndarray, source: np.ndarray, target: np.ndarray, links: np.ndarray
) -> None:
    """Add each link's chains to those of its target. The links into a sighting precede those out of it."""
    for k in range(len(links)):
        totals[target[k]] = np.logaddexp(totals[target[k]], totals[source[k]] + links[k] + own[target[k]])
