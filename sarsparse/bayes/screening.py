"""Choosing the few columns worth searching, out of millions."""

from itertools import zip_longest

import numpy as np
from scipy.special import expit, gammainccinv

from sarsparse.bayes.data import Channels, Data
from sarsparse.bayes.learning import floor_noise
from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.prior import Prior

POOL = 2**14  # columns that each round adds to those whose Gram entries are looked at
NEIGHBOURS = 128  # that each new member adds to them
RIVALS = 12  # proposed with each peak, and for each member
RIVAL_COHERENCE = 0.3
MOST_PEAKS = 256  # in one round
FAINT = 1e-3  # the probability from which a column is worth searching
MOST_FAINT = 512  # in one round


class Screen:
    """Proposes columns from their correlation with a residual. An update costs a few products with AᴴA."""

    def __init__(self, channels: Channels, data: Data) -> None:
        self.channels, self.data = channels, data
        self.correlation, self.energy = data.correlation, data.energy
        self.members, self.amplitudes = np.zeros(0, int), np.zeros((len(data.energy), 0))
        self.chances = np.zeros(data.count)  # of each column, if it were added to the members
        self.pool = np.zeros(0, int)
        self.preference: np.ndarray | float = 0.0

    def update(self, prior: Prior, mixture: Mixture) -> None:
        """Take the residual of the best support."""
        problem, atoms = mixture.problem, mixture.best
        newcomers = np.setdiff1d(problem.columns[atoms], self.members)
        self.members, self.amplitudes = problem.columns[atoms], problem.amplitudes(atoms)
        fitted = self.channels.gram_product(self.members, self.amplitudes)
        self.energy = floor_noise(
            self.data, self.data.misfit(self.members, self.amplitudes, fitted[:, self.members])
        )
        self.correlation = self.data.correlation - fitted
        self.preference = prior.log_odds - np.log(prior.p_active.mean()) + np.log1p(-prior.p_active)
        self.chances = expit(self._gains(prior))
        if len(newcomers):
            self._pool_neighbours(newcomers)

    def _gains(self, prior: Prior) -> np.ndarray:
        """The log odds of adding each column, were it orthogonal to the members."""
        noise = prior.noise_var[:, None]
        ratio = (prior.signal_var + np.mean(np.abs(prior.means) ** 2)) / noise
        snr = self.data.column_energy * ratio
        fit = _power(self.correlation) * (ratio / noise) / (1 + snr)
        return self.data.half * (fit - np.log1p(snr)).sum(axis=0) + prior.log_odds

    def _pool_neighbours(self, members: np.ndarray) -> None:
        """The residual vanishes around a member, so its rivals are found by imaging it at unit strength.

        One image serves all that stand apart. Close ones could cancel in it, so each gets its own.
        """
        dictionary, norms = self.channels.dictionaries[0], self.data.column_energy[0]
        least = RIVAL_COHERENCE**2 * np.outer(norms[members], norms[self.members])
        crowded = (_power(dictionary.gram(members, self.members)) > least).sum(axis=1) > 1
        image = dictionary.gram_product(members, 1 / np.sqrt(norms[members]))
        found = [self.pool, _largest(_power(image) / norms, NEIGHBOURS * len(members))]
        for member in members[crowded]:
            image = dictionary.gram_product(member[None], np.ones(1))
            found.append(_largest(_power(image) / norms, NEIGHBOURS))
        self.pool = np.unique(np.concatenate(found))

    def propose(self, least: int) -> np.ndarray:
        """`least` columns or more, the most wanted first and some repeated.

        They are the residual's peaks, rivals for those and for the members, and faint columns.
        """
        noise = np.maximum(self.energy / self.data.samples, 1e-300)[:, None]
        strength = self._strength(self.correlation, self.data.column_energy, noise) + self.preference
        strongest = _largest(strength, max(POOL, least))
        self.pool = np.union1d(self.pool, strongest)
        ranks = zip_longest(*self._pursue(noise))
        rivals = np.array([column for rank in ranks for column in rank if column is not None], int)
        faint = np.flatnonzero(self.chances > FAINT)
        faint = faint[_largest(self.chances[faint], MOST_FAINT)]
        return np.concatenate([strongest[:least], rivals, faint])

    def _pursue(self, noise: np.ndarray) -> list[np.ndarray]:
        """Ranked rivals for each member, and for each peak of a matching pursuit in the pool.

        The pursuit keeps one bright column's sidelobes from filling the proposal.
        """
        data, pool = self.data, self.pool
        correlation, norms = self.correlation[:, pool], data.column_energy[:, pool]
        preference = np.broadcast_to(self.preference, data.count)[pool]
        found, energy = [], self.energy
        for member, amplitude in zip(self.members, self.amplitudes.T, strict=True):
            overlap, near = self._overlap(member, norms)
            freed = correlation[:, near] + overlap[:, near] * amplitude[:, None]
            found.append(pool[near[_largest(self._strength(freed, norms[:, near], noise), RIVALS)]])

        noise_peak = gammainccinv(data.half * len(noise), 1 / data.count)
        for _ in range(min(MOST_PEAKS, int(data.samples.min()) // 2)):
            strength = self._strength(correlation, norms, noise) + preference
            peak = strength.argmax()
            if strength[peak] < noise_peak:
                break
            overlap, near = self._overlap(pool[peak], norms)
            found.append(pool[near[_largest(strength[near], RIVALS)]])
            amplitude = correlation[:, peak] / norms[:, peak]
            energy = np.maximum(energy - _power(amplitude) * norms[:, peak], 1e-12 * self.energy)
            noise = np.maximum(energy / data.samples, 1e-300)[:, None]
            correlation -= overlap * amplitude[:, None]
        return found

    def _overlap(self, column: int, norms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pool's inner products with a column, and the places in the pool that are coherent with it."""
        overlap = self.data.gram(np.array([column]), self.pool)[:, 0]
        least = RIVAL_COHERENCE**2 * self.data.column_energy[:, [column]] * norms
        return overlap.conj(), np.flatnonzero((_power(overlap) > least).any(axis=0))

    def _strength(self, correlation: np.ndarray, norms: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The log likelihood ratio of fitting each column alone."""
        return (_power(correlation) / norms * (self.data.half / noise)).sum(axis=0)


def _power(values: np.ndarray) -> np.ndarray:
    return np.abs(values) ** 2


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Their places, in falling order."""
    places = np.argpartition(values, -count)[-count:] if len(values) > count else np.arange(len(values))
    return places[np.argsort(-values[places])]
