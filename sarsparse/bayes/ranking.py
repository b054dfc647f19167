"""The best supports, by best-first search over the moves of a walker."""

import bisect
import heapq
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from sarsparse.bayes.mixture import normalised
from sarsparse.bayes.walker import Walker

TIE = 1e-6  # a smaller rise of the score is not followed, or a walk among equals could be long
EXPLORED = 32  # supports whose neighbours are looked at, however improbable they are
HOPELESS = 40.0  # the fall of the score beyond which those of any further support are not


class Visit(NamedTuple):
    score: float
    support: np.ndarray  # (n,) bool
    inclusion: np.ndarray  # (n,) given the other clusters' state


class Ranking:
    """`best` lists at most `length` supports, in falling order."""

    def __init__(self, walker: Walker, length: int) -> None:
        self.walker, self.length = walker, length
        self.best: list[Visit] = []
        self._seen: set[bytes] = set()

    @property
    def threshold(self) -> float:
        """The score that a support must exceed to enter the list."""
        return self.best[-1].score + TIE if len(self.best) == self.length else -np.inf

    def extend(self, leads: Iterable[tuple[float, np.ndarray]]) -> None:
        """Follow (score, support) leads, and their neighbours, until none could enter the list."""
        frontier: list[tuple[float, int, np.ndarray, Iterator[tuple[float, np.ndarray]]]] = []
        ticket = count()

        def queue(source: Iterator[tuple[float, np.ndarray]]) -> None:
            for score, support in source:
                if support.tobytes() not in self._seen:
                    heapq.heappush(frontier, (-score, next(ticket), support, source))
                    return

        queue(iter(sorted(leads, key=lambda lead: -lead[0])))
        while frontier and -frontier[0][0] > self.threshold:
            _, _, support, source = heapq.heappop(frontier)
            queue(source)
            if support.tobytes() not in self._seen:
                self.walker.move_to(support)
                inclusion = support * 1.0
                if len(self._seen) < EXPLORED or self.walker.score > self.best[0].score - HOPELESS:
                    inclusion, neighbours = self.walker.look_around(self.length, self.threshold)
                    queue(neighbours)
                self._seen.add(support.tobytes())
                visit = Visit(self.walker.score, support, inclusion)
                bisect.insort(self.best, visit, key=lambda visit: -visit.score)
                del self.best[self.length :]

    def shares(self) -> np.ndarray:
        return normalised(np.array([visit.score for visit in self.best]))

    def inclusion(self) -> np.ndarray:
        """(n,) given that the support is in the list."""
        return self.shares() @ [visit.inclusion for visit in self.best]
