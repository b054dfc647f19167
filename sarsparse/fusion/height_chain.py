"""The common heights of a run's looks, weighed together.

A radar's offsets change smoothly round the circle, and are the same for every target. So the jump in them
where one look meets the next is judged as `radar_prior` judges the offsets themselves, which ties the two
looks' rises together.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sarsparse.fusion.chain import marginals
from sarsparse.fusion.common_height import normalised
from sarsparse.fusion.radar_prior import Measured


@dataclass(frozen=True)
class Evidence:
    """What one look says of its own rise."""

    rises: np.ndarray  # (rise,) evenly spaced, m
    log_own: np.ndarray  # (rise,) ln evidence that no other look has
    log_shared: np.ndarray  # (rise,) ln prior that the looks have in common, and so counts only once


class HeightChain:
    """Looks in order round the circle, and the `jumps` in their offsets from each to the next."""

    def __init__(self, looks: Sequence[Evidence], jumps: Sequence[Measured]) -> None:
        step = float(np.median([look.rises[1] - look.rises[0] for look in looks]))
        half = int(max(abs(look.rises).max() for look in looks) / step)
        self.rises, changes = (step * np.arange(-count, count + 1) for count in (half, 2 * half))
        self._ties = [normalised(jump.log_prior(changes)) for jump in jumps]
        self._logs = []
        for look in looks:
            log = look.log_own + look.log_shared / len(looks)
            beyond = min(log[0], log[-1])
            self._logs.append(np.interp(self.rises, look.rises, log, beyond, beyond))

    def _carry(self, link: int, weights: np.ndarray, forward: bool) -> np.ndarray:
        return np.convolve(self._ties[link][:: 1 if forward else -1], weights, "valid")

    def posteriors(self) -> list[np.ndarray]:
        """For each look, (rise,) ln probability up to a constant."""
        return marginals(self._logs, self._carry)

    def add_shared(self, log_likelihood: np.ndarray, origins: Sequence[float]) -> None:
        """Count the (rise,) ln likelihood of a rise of all the looks together, from each one's origin."""
        for log, origin in zip(self._logs, origins, strict=True):
            log += np.interp(self.rises - origin, self.rises, log_likelihood) / len(self._logs)
