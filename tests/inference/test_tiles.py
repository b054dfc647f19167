"""A large fit's curvature, tile by tile, against the inverse of its whole matrix."""

from dataclasses import replace

import numpy as np
import pytest

import sarsparse as ss
from sarsparse.inference.hessian import Curvature
from sarsparse.inference.tile import Jacobian, Tile
from sarsparse.model.likelihood import Fit, Problem
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import SHAPES, Returns
from sarsparse.spotlight.samples import spotlight

BOX = ss.Grid((0, 0, 1), (7, 7, 2))
COUNT, OTHERS = 220, 30


def dense(fit):
    everything = np.ones(len(fit.returns), bool)
    upper = np.triu(Tile(fit, everything, everything, [], np.empty((0, 0))).matrix).astype(float)
    return upper + np.triu(upper, 1).T


@pytest.fixture(scope="module")
def scene():
    """A problem, and random returns for it."""
    rng = np.random.default_rng(0)
    ph = ss.simulate(
        {"x": 0, "y": 0, "z": 0, "snr_db": 0}, ss.Radar(samples=128, pulses_per_degree=30), (0, 5)
    )
    spot = spotlight(ph, BOX)
    returns = Returns.points(spot.to_apparent(rng.uniform(*BOX.corners[[0, -1]], (COUNT, 3))), 2)
    returns.amplitude[:] = rng.uniform(10, 100, (len(returns), 1)) * np.exp(
        6.3j * rng.random((len(returns), 2))
    )
    return replace(Problem.of(Region.around(spot, BOX)), amplitude_variance=1e4), returns


def test_tiles_give_the_covariances_and_steps_of_the_whole(scene):
    problem, returns = scene
    fit = Fit(problem, returns[:COUNT], problem.term_variance)
    curvature, matrix = Curvature(fit), dense(fit)
    assert len(curvature.tiles) > 1
    assert (sum(tile.own for tile in curvature.tiles) == 1).all()
    variances = curvature.return_covariance.diagonal(axis1=1, axis2=2)[fit.free]
    assert variances == pytest.approx(np.linalg.inv(matrix).diagonal(), rel=0.1)

    step = np.random.default_rng(1).normal(size=len(matrix)) / np.sqrt(matrix.diagonal())
    error = curvature.solver(np.zeros(len(matrix)))(matrix @ step) - step
    assert error @ matrix @ error < 0.02 * (step @ matrix @ step)


@pytest.mark.parametrize(("count", "tolerance"), [(100, 1e-3), (COUNT, 0.03)])
def test_what_a_fit_absorbs_is_the_schur_complement_without_those_held(scene, count, tolerance):
    problem, returns = scene
    others = returns[:OTHERS].moved_to(returns.position[:OTHERS] + np.array([0.15, -0.1, 0.1]))
    fit, both = (
        Fit(problem, some, problem.term_variance) for some in (returns[:count], returns[:count] + others)
    )
    held = np.arange(count) % 7 == 0
    free = np.zeros(others.table.shape, bool)
    free[:, SHAPES:] = True
    gram, _ = Curvature(fit).absorbed(
        others, Jacobian.of(problem, others, free), held, np.zeros(len(fit.owner))
    )

    matrix, kept = dense(both), np.flatnonzero(~held[fit.owner])
    real = np.flatnonzero((both.owner >= count) & (both.free.nonzero()[1] == SHAPES))
    columns = matrix[kept][:, real] + 1j * matrix[kept][:, real + 1]
    expected = columns.T @ np.linalg.solve(matrix[kept][:, kept], columns.conj()) / 4
    assert abs(expected).max() > 10 * tolerance
    assert gram[0] == pytest.approx(expected, abs=tolerance)
