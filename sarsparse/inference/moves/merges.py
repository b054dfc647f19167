"""One scatterer for a close pair."""

import numpy as np

from sarsparse.inference import tuning
from sarsparse.inference.state import Neighbourhood, State
from sarsparse.model.scatterers.table import Scatterers


class MergePair:
    """A point that was first put a little off its place draws a second one beside it. This undoes that."""

    def groups(self, state: State) -> list[tuple[int, ...]]:
        """Each scatterer that is not well beyond doubt, with its nearest neighbour within a cell."""
        nearest, gap = state.distance.argmin(axis=1), state.distance.min(axis=1)
        # Within a stride, the Hessian from a step or two ago may take them to be further apart than they are.
        weak = np.flatnonzero((gap < tuning.STRIDE) | (gap < 1) & (state.log_odds < 2 * tuning.SURE))
        return sorted({tuple(sorted([index, nearest[index]])) for index in weak.tolist()})

    def proposals(self, local: Neighbourhood) -> list[Scatterers]:
        """One at the pair's centre of power, or the stronger if the two cannot be averaged."""
        pair, power = local.old, local.old.power + 1e-30
        if pair.kind.any():
            return [pair[[int(power.argmax())]]]
        shape = power[None] @ pair.shape / power.sum()
        return [Scatterers(shape, pair.amplitude.sum(axis=0, keepdims=True), pair.kind[:1])]
