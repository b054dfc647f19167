"""Rival heights where few passes leave strong sidelobes, against exact echoes, full fits and the truth."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import sarsparse as ss
from sarsparse.inference.hessian import Hessian
from sarsparse.inference.marginal import statistics
from sarsparse.inference.optimise import optimise
from sarsparse.model.heights import HeightResponse
from sarsparse.model.likelihood import Fit, Problem
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import Scatterers
from sarsparse.spotlight.samples import spotlight

RADAR = ss.Radar(samples=96, pulses_per_degree=20, elevations=(43, 44.6))
BOX = ss.Grid((0, 0, 1), (4, 4, 4))


def problem_of(ph):
    return Problem.of(Region.around(spotlight(ph, BOX), BOX))


def fit_of(problem, scatterers):
    return Fit(problem, scatterers, 0 * problem.term_variance)


def test_a_height_sidelobe_differs_as_much_as_its_exact_echo_when_the_passes_climb_and_sink():
    ph = ss.simulate({"x": 0, "y": 0, "z": 0, "snr_db": 0}, RADAR, (0, 5))
    antenna = ph["antenna"].values
    antenna[:, 2] += 0.015 * antenna[:, 1] * np.where(ph["pass_id"] == 1, 1, -1)
    problem = problem_of(ph)
    offsets, coherence = HeightResponse(problem.region).sidelobes()
    for offset in offsets[coherence > 0.98]:
        pair = Scatterers.at(np.array([[0, 0, 0], [0, 0, offset]]), 2)
        pair.amplitude[:] = 1
        alone = [fit_of(problem, pair[[index]]).model for index in (0, 1)]
        exact = np.array([[np.vdot(a[0], problem.whitener.samples(b)[0]) for b in alone] for a in alone])
        least, true_least = (np.linalg.eigvalsh(gram)[0] for gram in (problem.gram(pair).sum(axis=0), exact))
        assert least == pytest.approx(true_least, rel=0.1)


def test_a_rival_costs_what_it_would_after_a_full_fit_with_its_neighbour():
    scene = {"x": [0, 0.15], "y": [0, 0.08], "z": [0.4, 0.5], "HH": [1, 1j], "VV": [1, -1j]}
    problem = problem_of(ss.simulate(scene, RADAR, (0, 5), noise=0))
    spot, (offsets, coherence) = problem.region.spot, HeightResponse(problem.region).sidelobes()
    scatterers = Scatterers.at(spot.to_apparent(np.column_stack([scene[axis] for axis in "xyz"])), 2)
    scatterers.amplitude[:] = np.column_stack([scene["HH"], scene["VV"]]) / spot.scale
    scatterers.amplitude[:] *= np.exp(1j * spot.view.wavenumber * scatterers.position[:, :1])
    beliefs = {"precision": 3e4 * spot.scale**2, "amplitude_variance": 1e9, "fading_variance": np.zeros(2)}
    fit = fit_of(problem, scatterers).under(**beliefs)

    rival = scatterers[[0]].moved_to(scatterers.position[:1] + [0, 0, offsets[coherence.argmax()]])
    overlap = problem.gram(rival + scatterers[[0]])[0, 0]
    rival.amplitude[:] *= overlap[1] / overlap[0]
    swapped = optimise(fit_of(fit.problem, rival + scatterers[[1]]), 1)[0]

    _, (gram, _) = statistics(fit, Hessian(fit), scatterers + rival, np.ones(2, bool), np.array([2]))
    left = gram[:, 0, 0] - np.vecdot(
        gram[:, 1:, 0], np.linalg.solve(gram[:, 1:, 1:], gram[:, 1:, :1])[..., 0]
    )
    assert 3e4 * left.real.sum() == pytest.approx(swapped.misfit, rel=0.2)


def test_heights_that_two_passes_leave_open_are_not_stated_as_certain():
    stated, hits = [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        places = rng.uniform([-1.9, -1.9, 0], [1.9, 1.9, 1.5], (40, 3))
        scene = dict(zip("xyz", places.T, strict=True), snr_db=rng.uniform(18, 40, 40))
        rows = ss.scatterer_table(ss.reconstruct(ss.simulate(scene, RADAR, (0, 5), seed=seed), BOX))
        stated.extend(rows["probability"])
        hits.extend(cdist(rows[["x", "y", "z"]], places).min(axis=1) < 0.15)
    stated, hits = np.array(stated), np.array(hits)
    assert (stated > 0.95).sum() > 40
    assert hits[stated > 0.95].mean() > 0.85
    assert hits[stated <= 0.95].mean() == pytest.approx(stated[stated <= 0.95].mean(), abs=0.08)
