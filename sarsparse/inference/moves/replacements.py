"""Groups of returns that may have a simpler explanation, and those explanations.

They are fewer returns for a pair or a column, lines for a row, and points for a short line.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from sarsparse.inference.candidates import weigh
from sarsparse.inference.moves import lines
from sarsparse.inference.moves.heights import HeightPattern
from sarsparse.inference.optimise import refine
from sarsparse.inference.residual import HOT, NoiseMap
from sarsparse.model.likelihood import Fit
from sarsparse.model.prior import DETECTABLE, SHORTEST_LINE, SURE
from sarsparse.model.scatterers.table import Returns

PAIR = 1.0  # cells: returns this near can stand in for each other
_NEIGHBOURHOOD = 1.4  # cells: returns this near are fitted again
_ROWS = (0.5, 2.2, 0.5), (0.12, 2.2, 0.12)  # cells: the largest gaps in u, v, w of a rough row and a neat one
_LONG_ROW = 5  # returns
_ALIKE = 0.8  # share of a row's power that must have one ratio between the channels
_MOST_POINTS = 4  # that a line is compared with


@dataclass(frozen=True)
class Question:
    """Whether some returns of a fit could be replaced. Their neighbours may move, and the rest is held."""

    fit: Fit
    kind: str  # "pair", "column", "line" or "row"
    replaced: np.ndarray  # positions in the fit
    neighbours: np.ndarray  # likewise
    options: Callable[["Question"], list[Returns]]

    @cached_property
    def old(self) -> Returns:
        """The returns in question."""
        return self.fit.returns[self.replaced]

    @cached_property
    def present(self) -> Fit:
        """The fit of the returns in question and their neighbours alone."""
        own = Fit(self.fit.problem, self.old + self.fit.returns[self.neighbours], self.fit.terms)
        data = [residual + model for residual, model in zip(self.fit.residual, own.model, strict=True)]
        local = own.under(data=data, term_variance=0 * self.fit.terms)
        local.misfit = self.fit.misfit
        return local

    def instead(self, option: Returns) -> Fit:
        """That fit with `option` in their place. Its returns come first."""
        return Fit(self.present.problem, option + self.fit.returns[self.neighbours], self.fit.terms)


def questions(
    fit: Fit, log_odds: np.ndarray, noise: NoiseMap, pattern: HeightPattern, find_lines: bool
) -> Iterator[Question]:
    """Those worth asking of a fit whose returns have these `log_odds`, each judged alone."""
    returns, gaps = fit.returns, _gaps(fit)
    distance = np.sqrt(np.einsum("aij,aij->ij", gaps, gaps))
    np.fill_diagonal(distance, np.inf)

    neighbourly = np.hypot(gaps[0], gaps[1]) < _NEIGHBOURHOOD  # at any height, for its sidelobes are strong

    def ask(kind: str, members: ArrayLike, options: Callable[[Question], list[Returns]]) -> Question:
        replaced = np.array(members)
        near = neighbourly[replaced].any(axis=0)
        near[replaced] = False
        return Question(fit, kind, replaced, near.nonzero()[0], options)

    nearest, gap = distance.argmin(axis=1), distance.min(axis=1)
    # A close pair that is a little off draws a faint third from further away.
    weak = (log_odds < 2 * SURE) & (gap < np.where(gap[nearest] < PAIR, _NEIGHBOURHOOD, PAIR))
    for pair in sorted({tuple(sorted([index, nearest[index]])) for index in np.flatnonzero(weak)}):
        yield ask("pair", pair, _merged)
    if columns := pattern.columns(returns):
        memberships = (tuple(row.nonzero()[0]) for row in columns.members)
        for members, peaks in dict(zip(memberships, columns.shape, strict=True)).items():  # each once
            yield ask("column", members, partial(_at_other_heights, pattern, peaks))
    short = returns.length < (_MOST_POINTS + 2) * fit.problem.region.cell[1]
    for line in np.flatnonzero(returns.is_line & short):
        yield ask("line", (line,), _split)
    for row in _rows(returns, gaps) if find_lines else []:
        yield ask("row", row, partial(_joined, noise))


def _gaps(fit: Fit) -> np.ndarray:
    """(dimension, return, return) in cells; in v, between the ends of lines."""
    places = fit.problem.region.in_cells(fit.returns.position).T.astype(np.float32, order="C")
    gaps, half = abs(places[:, None] - places[..., None]), fit.returns.length / 2 / fit.problem.region.cell[1]
    gaps[1] = np.maximum(gaps[1] - half - half[:, None], 0)
    return gaps


def _rows(returns: Returns, gaps: np.ndarray) -> list[tuple[int, ...]]:
    """Chains that might be one line. Rough ones come also without their lines, which may be neighbours."""
    rough, neat = ((gaps < np.array(most)[: len(gaps), None, None]).all(axis=0) for most in _ROWS)
    apart = [rough & np.outer(~returns.is_line, ~returns.is_line)] if returns.is_line.any() else []
    rows = set()
    for links in rough, neat, *apart:
        labels = connected_components(csr_array(links, dtype=float), connection="strong")[1]
        for label in np.flatnonzero(np.bincount(labels, 1 + returns.is_line) > 2):
            members = np.flatnonzero(labels == label)
            powers = np.linalg.svdvals(returns.amplitude[members]) ** 2
            # In a crowd, a few points often make a rough row by chance.
            telling = links is neat or returns.is_line[members].any()
            if (telling and powers[0] > _ALIKE * powers.sum()) or len(members) >= _LONG_ROW:
                rows.add(tuple(members.tolist()))
    return sorted(rows)


def _merged(question: Question) -> list[Returns]:
    """One return for a pair: the stronger if either is a line, and else one at their centre of power."""
    pair, power = question.old, question.old.power + 1e-30
    if pair.is_line.any():
        return [pair[[int(power.argmax())]]]
    return [Returns(power[None] @ pair.shape / power.sum(), pair.amplitude.sum(axis=0, keepdims=True))]


def _at_other_heights(pattern: HeightPattern, peaks: np.ndarray, question: Question) -> list[Returns]:
    return pattern.others(question.old, peaks, question.fit.problem.precision)


def _split(question: Question) -> list[Returns]:
    """Rows of points, about a cell apart, for a short line."""
    cells = int(question.old.length[0] / question.fit.problem.region.cell[1])
    counts = range(max(cells - 1, 1), np.clip(cells + 1, 2, _MOST_POINTS) + 1)
    return [lines.as_points(question.fit, question.old, count) for count in counts]


def _joined(noise: NoiseMap, question: Question) -> list[Returns]:
    """The row built anew from a line, and again with its points that stand out left in place."""
    row = question.old
    bright = ~row.is_line & (row.power > 4 * np.median(row.power)) & (len(row) >= _LONG_ROW)
    choices = [np.zeros_like(bright), bright] if bright.any() else [bright]
    return [option for kept in choices for option in _rebuilt(noise, question, row[~kept], row[kept])]


def _rebuilt(noise: NoiseMap, question: Question, row: Returns, kept: Returns) -> list[Returns]:
    """`kept`, a line for `row`, and then lines or points for what that leaves, the strongest first."""
    places, fit = Returns.points(row.position, row.amplitude.shape[1]), question.instead(kept)
    seed = row.power.argmax() if row.is_line.any() else np.argsort(row.position[:, 1])[len(row) // 2]
    # Long rows do not come about by chance, so a rough line is worth fitting to them.
    long = len(row) >= _LONG_ROW or row.is_line.any()
    demands = {"faithful": 0.4} if long else {"faithful": 0.75, "shortest": SHORTEST_LINE}
    if not len(line := lines.propose_lines(fit, places[[int(seed)]], **demands)):
        return []
    option = weigh(fit, noise, line, steps=1).returns
    for _ in range(min(len(row) - 2, max(len(row) // 4, 2))):
        fit, _ = refine(question.instead(option + kept), 3 * HOT, steps=4)
        left = weigh(fit, noise, places, steps=1)
        if left.energy.max() < 2 * DETECTABLE:
            break
        best = left[left.energy.argmax(axis=0, keepdims=True)]
        if long and len(line := lines.propose_lines(fit, best.returns, faithful=0.6)):
            best = max(best, weigh(fit, noise, line, steps=1), key=lambda found: found.energy[0])
        option = fit.returns[: len(option)] + best.returns
    return [option + kept]
