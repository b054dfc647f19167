"""What FBMP ranks in a round: the fitted scatterers that are in doubt, and the moves' candidates."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from sarsparse.inference import tuning
from sarsparse.inference.estimates import estimate
from sarsparse.inference.moves.births import births
from sarsparse.inference.moves.heights import height_rivals
from sarsparse.inference.objective import Judgement
from sarsparse.inference.state import State
from sarsparse.model.heights import HeightResponse
from sarsparse.model.prior import Estimates, Prior
from sarsparse.model.scatterers.table import Scatterers

_LEARNING_STEPS = 3  # of expectation–maximisation in a round


@dataclass(frozen=True)
class Shortlist:
    """FBMP's columns are the doubtful scatterers and then the candidates."""

    doubtful: np.ndarray  # (fitted scatterer,) whether FBMP may drop it
    candidates: Scatterers
    source: np.ndarray  # (candidate,) what each is a rival of, counting fitted and then candidates; or −1

    @property
    def replaces(self) -> np.ndarray:
        """(candidate,) whether it is a rival of a fitted scatterer."""
        return (self.source >= 0) & (self.source < len(self.doubtful))

    @property
    def rivalries(self) -> np.ndarray:
        """(pair, 2) the column of each rival, and that of its source."""
        column = np.append(np.cumsum(self.doubtful) - 1, self.doubtful.sum() + np.arange(len(self.source)))
        return np.column_stack([column[len(self.doubtful) :], column[self.source]])[self.source >= 0]


def shortlist(
    state: State, heights: HeightResponse, kinds: list[int], survivors: list[Judgement], thorough: bool
) -> tuple[State, Shortlist]:
    """`state` with its prior learned anew, and the shortlist.

    A `thorough` one, for a search that is down to the noise, adds faint rivals and the `survivors` among the
    proposed replacements.
    """
    count, candidates, sources = len(state.scatterers), births(state, heights, kinds), state.estimates
    if thorough:
        born = estimate(state.fit, state.noise, candidates, steps=1)
        prior = _learned(state.prior, sources, born)
        born = born[prior.log_odds(born) > tuning.HOPELESS]
        sources, candidates = sources + born, born.scatterers
    else:
        prior = state.prior.placed(state.scatterers)
    odds = prior.log_odds(sources)
    hopeful = np.flatnonzero(odds > tuning.HOPELESS / 2)
    rivals, of = height_rivals(state, heights, sources[hopeful], hopeful < count, thorough)
    lead = prior.log_odds(rivals) - np.maximum(odds[hopeful[of]], 0)
    kept = _in_turns(of, lead)[: max(tuning.MOST_COLUMNS, count)]
    source = np.append(np.full(len(candidates), -1), hopeful[of[kept]])
    candidates += rivals.scatterers[kept]

    doubtful = np.isin(np.arange(count), source)
    for judgement in survivors if thorough else []:
        candidates += judgement.added
        source = np.append(source, np.full(len(judgement.added), judgement.removed[0]))
        doubtful[judgement.removed] = True
    # The members of a close pair look weak one at a time. `MergePair` has judged them together.
    doubtful |= (odds[:count] < tuning.SURE) & (state.distance.min(axis=1, initial=np.inf) > 1)
    return replace(state, prior=prior), Shortlist(doubtful, candidates, source)


def _learned(prior: Prior, fitted: Estimates, candidates: Estimates) -> Prior:
    everything = fitted + candidates
    for _ in range(_LEARNING_STEPS):
        prior = prior.learned(everything, expit(prior.log_odds(everything)))
    return prior


def _in_turns(source: np.ndarray, lead: np.ndarray) -> np.ndarray:
    """The rivals that have hope, each source's best first: one left with none would read as certain."""
    order = np.lexsort([-lead, source])
    order = order[lead[order] > tuning.HOPELESS]
    turn = np.arange(len(order)) - np.searchsorted(source[order], source[order])
    return order[np.lexsort([-lead[order], turn])]
