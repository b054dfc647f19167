"""Choosing the few columns worth searching, out of millions."""

from itertools import zip_longest

import numpy as np
from scipy.special import gammainccinv

from sarsparse.bayes._algebra import add_power
from sarsparse.bayes.data import Channels, Data
from sarsparse.bayes.learning import floor_noise
from sarsparse.bayes.metric import Metric
from sarsparse.bayes.mixture import Mixture, normalised
from sarsparse.bayes.prior import Prior
from sarsparse.bayes.relocation import relocations

POOL = 2**14  # the strongest columns, among which each round looks for peaks
RIVALS = 12  # proposed with each peak, and for each member
FEWEST_RIVALS = 3  # of a member, itself included, even if no other is plausible
RIVAL_COHERENCE = 0.3
RIVAL_LOSS = 40.0  # of score, beyond which noise cannot make a column the rival of a member
CROSSTALK = 0.25  # the coherence that other members may seem to add or take away, in an image of several
MOST_PEAKS = 256  # in one round
FAINT = 1e-3  # the probability from which a column is worth searching
MOST_FAINT = 512  # in one round


class Screen:
    """Proposes columns from their correlation with a residual. An update costs a few products with AᴴA.

    Attributes:
        members: the columns of the support whose residual this is.
        neighbours: the sorted columns that are coherent enough with a member to take its place.
        chances: (N,) a rough probability of each column, from adding it or swapping it for a member.
    """

    def __init__(self, channels: Channels, data: Data, never: np.ndarray) -> None:
        self.channels, self.data = channels, data
        self.correlation, self.energy = data.correlation.copy(), data.energy
        self.members = self.neighbours = np.zeros(0, int)
        self.chances = np.zeros(data.count)
        self._rivals: list[np.ndarray] = []
        self._preference = np.zeros(data.count if len(never) else 1)
        self._preference[never] = -np.inf

    def update(self, metric: Metric, mixture: Mixture) -> None:
        """Take the residual of the best support, unless that is the one already taken."""
        problem, atoms, prior = mixture.problem, mixture.best, metric.prior
        fit, new = problem.fit(atoms[None]), ~np.isin(problem.columns[atoms], self.members)
        changed = new.any() or len(atoms) != len(self.members)
        self.members, amplitudes = problem.columns[atoms], fit.mean[:, 0]
        if changed:
            self._take_residual(amplitudes)
        free = np.isfinite(prior.log_odds)
        if len(free) > 1 and free.any():
            self._preference = np.log(np.maximum(prior.p_active, 1e-300) / prior.p_active[free].mean())
        if new.any():
            strength = self.data.half * (np.abs(amplitudes) ** 2 / fit.variance[:, 0]).sum(axis=0)
            self._find_neighbours(self.members[new], strength[new])

        self.chances = self._added(prior) if metric.rule.size is None else np.zeros(self.data.count)
        self._rivals = []
        if len(atoms):
            (relocation,) = relocations(metric, problem, atoms[None], self.neighbours)
            for gains in map(relocation.gains, range(len(atoms))):
                ranked = largest(gains, RIVALS)
                plausible = np.count_nonzero(gains[ranked] > gains[ranked[0]] - RIVAL_LOSS)
                self._rivals.append(self.neighbours[ranked[: max(plausible, FEWEST_RIVALS)]])
                self.chances[self.neighbours] += normalised(gains)

    def _take_residual(self, amplitudes: np.ndarray) -> None:
        data, members = self.data, self.members
        fitted = np.empty_like(amplitudes)
        for c, image in enumerate(self.channels.gram_products(members, amplitudes)):
            np.subtract(data.correlation[c], image, out=self.correlation[c])
            fitted[c] = image[members]
        self.energy = floor_noise(data, data.misfit(members, amplitudes, fitted))

    def _added(self, prior: Prior) -> np.ndarray:
        """The probability of each column if it were added to the members, and were orthogonal to them."""
        noise, half = prior.noise_var[:, None], self.data.half
        ratio = (prior.signal_var + np.mean(np.abs(prior.means) ** 2)) / noise
        snr = self.data.brief_energy * ratio
        cost = prior.log_odds - half * np.log1p(snr).sum(axis=0)
        log_odds = _weighted_power(self.correlation, half * ratio / noise / (1 + snr), cost)
        odds = np.exp(np.minimum(log_odds, 100, out=log_odds), out=log_odds)
        return np.divide(odds, 1 + odds, out=odds)

    def _find_neighbours(self, members: np.ndarray, strength: np.ndarray) -> None:
        """The residual vanishes around a member, so its rivals are found by imaging it.

        A column of coherence ρ loses about strength · (1 − ρ²) in the member's place, which sets the least ρ.
        One image serves all members that stand apart. Close ones could cancel, so they go in separate images.
        """
        least = np.sqrt(1 - RIVAL_LOSS / np.maximum(strength, RIVAL_LOSS)) - CROSSTALK
        least = np.maximum(least, RIVAL_COHERENCE)
        found = [self.neighbours, members]
        # A column that is zero in the first dictionary has no coherence there, so each must be looked at.
        dictionaries = self.channels.dictionaries if self.data.patchy else self.channels.dictionaries[:1]
        for dictionary, energy in zip(dictionaries, self.data.column_energy, strict=False):
            norms = np.sqrt(energy[members])
            close = np.abs(dictionary.gram(members, members)) > RIVAL_COHERENCE * np.outer(norms, norms)
            colours = _colours(close)
            for own in (colours == colour for colour in range(colours.max() + 1)):
                image = dictionary.gram_product(members[own], 1 / (norms * least)[own])
                power = _weighted_power(image[None], 1 / energy[None], np.zeros(1))
                above = np.flatnonzero(power > 1)
                found.append(above[largest(power[above], self.data.most_candidates)])
        self.neighbours = np.unique(np.concatenate(found))

    def propose(self, least: int) -> np.ndarray:
        """`least` columns or more, the most wanted first and some repeated.

        They are the residual's peaks, rivals for those and for the members, and faint columns.
        """
        data, noise = self.data, np.maximum(self.energy / self.data.samples, 1e-300)[:, None]
        strength = _weighted_power(self.correlation, data.half / noise / data.brief_energy, self._preference)
        noise_peak = gammainccinv(data.half * data.channels, 1 / data.count)
        pool = np.flatnonzero(
            strength > gammainccinv(data.half * data.channels, min(POOL / 4 / data.count, 1))
        )
        pool = (
            pool[largest(strength[pool], max(POOL, least))] if len(pool) > least else largest(strength, least)
        )
        ranks = zip_longest(*self._rivals, *self._pursue(np.sort(pool), noise, noise_peak))
        rivals = np.array([column for rank in ranks for column in rank if column is not None], int)
        faint = np.flatnonzero(self.chances > FAINT)
        return np.concatenate([pool[:least], rivals, faint[largest(self.chances[faint], MOST_FAINT)]])

    def _pursue(self, pool: np.ndarray, noise: np.ndarray, noise_peak: float) -> list[np.ndarray]:
        """Ranked rivals for each peak of a matching pursuit in the pool.

        The pursuit keeps one bright column's sidelobes from filling the proposal.
        """
        data, found, energy = self.data, [], self.energy
        correlation, inverse = self.correlation.take(pool, axis=1), 1 / data.column_energy.take(pool, axis=1)
        preference = np.broadcast_to(self._preference, data.count)[pool]
        for _ in range(min(MOST_PEAKS, int(data.samples.min()) // 2)):
            strength = _weighted_power(correlation, inverse * (data.half / noise), preference)
            peak = strength.argmax()
            if strength[peak] < noise_peak:
                break
            overlap = data.gram(pool[peak, None], pool)[:, 0]
            coherence = _weighted_power(overlap, inverse * inverse[:, peak, None], np.zeros(1))
            near = np.flatnonzero(coherence > RIVAL_COHERENCE**2 * len(overlap))
            found.append(pool[near[largest(strength[near], RIVALS)]])
            amplitude = correlation[:, peak] * inverse[:, peak]
            energy = np.maximum(energy - np.abs(amplitude) ** 2 / inverse[:, peak], 1e-12 * self.energy)
            noise = np.maximum(energy / data.samples, 1e-300)[:, None]
            correlation -= overlap.conj() * amplitude[:, None]
        return found


def _weighted_power(values: np.ndarray, weights: np.ndarray, start: np.ndarray) -> np.ndarray:
    """(n,) start + Σ_c weights[c] |values[c]|². Any axis of `weights` or `start` may have length 1."""
    total = np.broadcast_to(start, values.shape[1]).copy()
    for c, row in enumerate(values):
        add_power(row, weights[c % len(weights)], total)
    return total


def _colours(close: np.ndarray) -> np.ndarray:
    """A small number for each vertex of a graph, which differs between neighbours."""
    colours = np.full(len(close), -1)
    for vertex, row in enumerate(close):
        colours[vertex] = min(set(range(vertex + 1)) - set(colours[row].tolist()))
    return colours


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """Their places, in falling order."""
    places = np.argpartition(values, -count)[-count:] if len(values) > count else np.arange(len(values))
    return places[np.argsort(-values[places])]
