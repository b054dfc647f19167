"""Trying the moves that replace fitted scatterers, until the log evidence prefers none of them.

Scatterers that can stand in for each other are misjudged one at a time, as FBMP's columns are. So these
proposals are fitted in full, each in its own neighbourhood.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist

from sarsparse.inference import tuning
from sarsparse.inference.objective import Judgement, adopted, judge
from sarsparse.inference.optimise import optimise
from sarsparse.inference.state import Neighbourhood, State
from sarsparse.model.likelihood import Fit
from sarsparse.model.scatterers.table import Scatterers

_MOST_SWEEPS = 4  # through all the moves in one round of the search


class Move(Protocol):
    """A way to replace fitted scatterers."""

    def groups(self, state: State) -> Iterable[tuple[int, ...]]:
        """The sets of scatterers worth trying, as positions in the fit. This must be cheap."""

    def proposals(self, local: Neighbourhood) -> list[Scatterers]:
        """What might take the place of one such set."""


class Replacer:
    """Runs `moves`, and remembers the proposals that lost, so that they are not fitted again.

    Attributes:
        survivors: the proposals that lost to the latest fit by less than SURE. FBMP ranks them.
    """

    def __init__(self, moves: list[Move]) -> None:
        self.moves = moves
        self.survivors: list[Judgement] = []
        # By move and size of group: where its scatterers were, in cells, and its survivors.
        self._places: dict[tuple[Move, int], list[np.ndarray]] = defaultdict(list)
        self._survivors: dict[tuple[Move, int], list[list[Judgement]]] = defaultdict(list)

    def improved(self, state: State) -> State:
        """`state` after every replacement that raises the log evidence."""
        self.survivors = []
        for _ in range(_MOST_SWEEPS if len(state.scatterers) else 0):
            neighbourhoods = (
                (move, Neighbourhood(state, np.array(group)))
                for move in self.moves
                for group in move.groups(state)
            )
            judgements = [
                judgement for move, local in neighbourhoods for judgement in self._judged(move, local)
            ]
            if all(judgement.gain <= 0 for judgement in judgements):
                self.survivors = judgements
                break
            start = Fit(state.fit.problem, adopted(state.scatterers, judgements), state.fit.terms)
            fit, hessian = optimise(start, state.noise.peak)
            state = replace(state, fit=fit, hessian=hessian)
        return state

    def _judged(self, move: Move, local: Neighbourhood) -> list[Judgement]:
        """The proposals of `move` that are not ruled out at `local`."""
        places = local.state.region.in_cells(local.old.position)
        key = move, len(places)
        if known := self._places[key]:
            shifts = cdist(np.concatenate(known), places).min(axis=1).reshape(len(known), -1).max(axis=1)
            if shifts.min() < tuning.UNMOVED:
                return [
                    replace(judgement, removed=local.removed)
                    for judgement in self._survivors[key][shifts.argmin()]
                ]
        judgements = [
            judgement for judgement in judge(local, move.proposals(local)) if judgement.gain > -tuning.SURE
        ]
        if all(judgement.gain <= 0 for judgement in judgements):
            self._places[key].append(places)
            self._survivors[key].append(judgements)
        return judgements
