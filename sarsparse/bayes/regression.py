"""`fbmp`: sparse Bayesian regression for any dictionary."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sarsparse.bayes.checks import VARIANCES, bounded, indices, numbers, whole
from sarsparse.bayes.data import LARGEST_NORM, Channels, Data
from sarsparse.bayes.learning import NOISE_FLOOR
from sarsparse.bayes.metric import BAYESIAN, CRITERIA, Rule
from sarsparse.bayes.posterior import Posterior
from sarsparse.bayes.prior import Given
from sarsparse.bayes.solver import Solver
from sarsparse.errors import InputError


def fbmp(
    A: Any,
    y: Any,
    p_active: Any = None,
    signal_var: Any = None,
    noise_var: Any = None,
    beam: int = 5,
    refine: bool = True,
    *,
    always: Any = None,
    shared: bool = False,
    means: Any = None,
    criterion: str = "map",
    size: int | None = None,
    models: Sequence[Any] | None = None,
    seed: int = 0,
) -> Posterior:
    """The posterior of a sparse x in y = A x + noise, by fast Bayesian matching pursuit.

    Each coefficient is zero, or with probability `p_active` Gaussian. The noise is white and Gaussian.
    If A or y is complex, both are circular. Priors left as None are learned from the data.

    Args:
        A: (M, N) array, sparse matrix or linear operator; or a list with one for each vector in `y`.
            An operator may offer `gram(rows, columns)`, that block of AᴴA, and `column_norms()`.
        y: (M,) measurements; or C vectors that share a support, as (M, C) or a list of arrays.
        p_active: prior probability that a column is active; one number, or (N,).
            A column with 1 is always in, and one with 0 never is.
        signal_var: variance of an active coefficient; one number, (N,), or (N, C) or (1, C).
        noise_var: E|noise|² per sample; one number, or (C,).
        beam: survivors at each level of the tree search.
        refine: go on past the tree with add, drop and swap moves. False is the published search alone.
        always: columns that are in every support, such as an intercept. This is `p_active` = 1 for them,
            while that of the others may still be learned.
        shared: learn one noise variance and one signal variance for all the vectors in `y`.
        means: the values, each as likely, about which an active coefficient lies. The default is 0.
        criterion: "map", or another selection rule: "ml", "zellner", "glrt", "aic", "bic" or "ric".
        size: the number of active columns, if known.
        models: the only admissible supports, if they can be listed.
        seed: of the sampler. The same call always gives the same result.
    """
    channels = Channels(A, y)
    data = channels.statistics()
    # A listed model keeps its zero columns, which add nothing to it: a codeword may be silent.
    log_odds, always, never = _activity(
        p_active, always, data, data.zero if models is None else data.zero[:0]
    )
    given = Given(
        log_odds=log_odds,
        signal_var=None if signal_var is None else _signal_var(signal_var, data),
        noise_var=None if noise_var is None else _noise_var(noise_var, data),
        means=np.zeros(1) if means is None else _means(means, data),
        always=always,
        never=never,
        columns=data.count,
        shared=bool(shared),
    )
    if noise_var is None and len(always) >= data.samples.min():
        raise InputError(
            f"{len(always)} columns are always in (p_active is 1), which leaves no sample of y to learn the "
            "noise from: give noise_var"
        )
    rule = _rule(criterion, size, models, given)
    return Solver(channels, data, given, rule, whole(beam, "beam", 1), refine, seed).solve()


def _rule(criterion: str, size: int | None, models: Sequence[Any] | None, given: Given) -> Rule:
    means, fewest = given.means, len(given.always)
    if criterion not in CRITERIA:
        raise InputError(f"criterion must be one of {', '.join(CRITERIA)}, not {criterion!r}")
    if criterion == "glrt" and size is None and models is None:
        raise InputError("criterion 'glrt' always prefers more columns: give size or models")
    if criterion not in BAYESIAN and means.any():
        raise InputError(f"criterion {criterion!r} takes no means")
    if models is None:
        return Rule(criterion, None if size is None else whole(size, "size", fewest, fewest + given.free))
    if size is not None or len(means) > 1:
        raise InputError("models cannot be combined with size, or with more than one value in means")
    return Rule(criterion, None, _models(models, given))


def _noise_var(value: Any, data: Data) -> np.ndarray:
    noise_var = _per_channel(bounded(value, "noise_var", data.channels, *VARIANCES), data)
    if np.count_nonzero(noise_var < NOISE_FLOOR / 10 * data.energy):
        raise InputError(
            f"noise_var must be at least {NOISE_FLOOR / 10:g} of the energy of y, or rounding errors would "
            "count as signal: raise it, or leave it to be learned"
        )
    return noise_var


def _activity(
    p_active: Any, always: Any, data: Data, never: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray, np.ndarray]:
    """Finite log odds, if given; and the columns that are always in, and never."""
    log_odds = None
    always = never[:0] if always is None else indices(always, "always", data.count)
    if p_active is not None:
        p = bounded(p_active, "p_active", data.count, 0, 1, closed=True)
        if not 0 < p.min() <= p.max() < 1:
            each = np.broadcast_to(p, data.count)
            if not each[always].all():
                raise InputError("a column in always has a p_active of 0")
            always, never = (
                np.union1d(always, np.flatnonzero(each == 1)),
                np.union1d(never, np.flatnonzero(each == 0)),
            )
            p = np.where((p == 0) | (p == 1), 0.5, p)
        log_odds = np.log(p / (1 - p))
    return log_odds, np.setdiff1d(always, never) if len(always) else always, never


def _per_channel(values: np.ndarray, data: Data) -> np.ndarray:
    return values if len(values) == data.channels else values.repeat(data.channels, axis=0)


def _signal_var(value: Any, data: Data) -> np.ndarray:
    """As (C or 1, N or 1)."""
    per_channel = not isinstance(value, float) and np.ndim(value) == 2 and np.shape(value)[1] == data.channels
    rows = np.transpose(value) if per_channel else [value]
    return np.array([bounded(row, "signal_var", data.count, *VARIANCES) for row in rows])


def _means(value: Any, data: Data) -> np.ndarray:
    means = np.atleast_1d(numbers(value, "means"))
    if means.ndim != 1 or not 0 < len(np.unique(means)) == len(means):
        raise InputError("means must be a list of one or more distinct numbers")
    if np.abs(means).max() > LARGEST_NORM**2:
        raise InputError("means are so large that their squares would overflow")
    if data.half < 1 and means.imag.any():
        raise InputError("means are complex, but A and y are real")
    return means if data.half == 1 else means.real


def _models(models: Sequence[Any], given: Given) -> list[np.ndarray]:
    supports = [indices(model, "each of models", given.columns) for model in models]
    if not 0 < len({frozenset(support.tolist()) for support in supports}) == len(supports):
        raise InputError("models must be a list of one or more distinct supports")
    if given.free < given.columns:
        supports = [
            s for s in supports if np.isin(given.always, s).all() and not np.isin(given.never, s).any()
        ]
        if not supports:
            raise InputError("each of models lacks a column that is always in, or has one that never is")
    return supports
