"""A large fit's Hessian, tile by tile, against the inverse of its whole matrix."""

from dataclasses import replace

import numpy as np
import pytest

import sarsparse as ss
from sarsparse.inference.hessian import Hessian
from sarsparse.inference.tile import Jacobian, Tile
from sarsparse.model.likelihood import Fit, Problem
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import SHAPES, Scatterers
from sarsparse.spotlight.samples import spotlight

BOX = ss.Grid((0, 0, 1), (7, 7, 2))
COUNT, OTHERS = 220, 30


def dense(fit):
    everything = np.ones(len(fit.scatterers), bool)
    upper = np.triu(Tile(fit, everything, everything, [], np.empty((0, 0))).matrix).astype(float)
    return upper + np.triu(upper, 1).T


@pytest.fixture(scope="module")
def scene():
    """A problem, and random scatterers for it."""
    rng = np.random.default_rng(0)
    ph = ss.simulate(
        {"x": 0, "y": 0, "z": 0, "snr_db": 0}, ss.Radar(samples=128, pulses_per_degree=30), (0, 5)
    )
    spot = spotlight(ph, BOX)
    scatterers = Scatterers.at(spot.to_apparent(rng.uniform(*BOX.corners[[0, -1]], (COUNT, 3))), 2)
    scatterers.amplitude[:] = rng.uniform(10, 100, (len(scatterers), 1)) * np.exp(
        6.3j * rng.random((len(scatterers), 2))
    )
    return replace(Problem.of(Region.around(spot, BOX)), amplitude_variance=1e4), scatterers


def test_tiles_give_the_covariances_and_steps_of_the_whole(scene):
    problem, scatterers = scene
    fit = Fit(problem, scatterers[:COUNT], problem.term_variance)
    hessian, matrix = Hessian(fit), dense(fit)
    assert len(hessian.tiles) > 1
    assert (sum(tile.own for tile in hessian.tiles) == 1).all()
    variances = hessian.covariance.diagonal(axis1=1, axis2=2)[fit.free]
    assert variances == pytest.approx(np.linalg.inv(matrix).diagonal(), rel=0.1)

    step = np.random.default_rng(1).normal(size=len(matrix)) / np.sqrt(matrix.diagonal())
    error = hessian.solver(np.zeros(len(matrix)))(matrix @ step) - step
    assert error @ matrix @ error < 0.02 * (step @ matrix @ step)


@pytest.mark.parametrize(("count", "tolerance"), [(100, 1e-3), (COUNT, 0.03)])
def test_what_a_fit_absorbs_is_the_schur_complement_without_those_held(scene, count, tolerance):
    problem, scatterers = scene
    others = scatterers[:OTHERS].moved_to(scatterers.position[:OTHERS] + np.array([0.15, -0.1, 0.1]))
    fit, both = (
        Fit(problem, some, problem.term_variance)
        for some in (scatterers[:count], scatterers[:count] + others)
    )
    held = np.arange(count) % 7 == 0
    free = np.zeros(others.table.shape, bool)
    free[:, SHAPES:] = True
    gram, _ = Hessian(fit).absorbed(
        others, Jacobian.of(problem, others, free), held, np.zeros(len(fit.owner))
    )

    matrix, kept = dense(both), np.flatnonzero(~held[fit.owner])
    real = np.flatnonzero((both.owner >= count) & (both.free.nonzero()[1] == SHAPES))
    columns = matrix[kept][:, real] + 1j * matrix[kept][:, real + 1]
    expected = columns.T @ np.linalg.solve(matrix[kept][:, kept], columns.conj()) / 4
    assert abs(expected).max() > 10 * tolerance
    assert gram[0] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(("count", "tolerance"), [(100, 0.01), (COUNT, 0.05)])
def test_the_shared_volume_is_that_of_the_dense_determinants(scene, count, tolerance):
    problem, scatterers = scene
    fit = Fit(problem, scatterers[:count], problem.term_variance)
    matrix = dense(fit)
    blocks = matrix * (fit.owner[:, None] == fit.owner)
    expected = (np.linalg.slogdet(blocks)[1] - np.linalg.slogdet(matrix)[1]) / 2
    assert Hessian(fit).shared_volume == pytest.approx(expected, rel=tolerance)
