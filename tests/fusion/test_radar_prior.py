"""The closed forms of the common height, against plain sums."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import cauchy, norm, vonmises

import sarsparse as ss
from sarsparse.fusion import radar_prior
from sarsparse.fusion.chain import marginals
from sarsparse.fusion.channel_branch import branch_probabilities
from sarsparse.fusion.common_height import CommonHeight, Site


def test_the_prior_on_offsets_is_the_integral_over_their_common_part():
    rng, each = np.random.default_rng(0), np.ones(3)
    offsets = rng.normal(0, 0.5, 3), rng.normal(0, 0.02, 3), 0 * each
    measured = radar_prior.Measured(
        np.arange(3), *offsets, 0.05 * each, 0.004 * each, np.array([-2, 0.5, 1.5]) / 100, 400, 0.24
    )
    turn, shift = np.linspace(-np.pi, np.pi, 2000, endpoint=False), np.linspace(-4, 4, 16001)

    def density(rise):
        raised = measured.for_scene_raised(rise)
        of_phases = [
            vonmises.pdf(raised.phase[:, None] - turn, max(1 / (level**2 + 0.05**2), 1e-9))
            .prod(axis=0)
            .mean()
            for level in radar_prior._PHASE_LEVELS
        ]
        of_ranges = [
            norm.pdf(raised.range[:, None] - shift, scale=np.hypot(0.24 * level, 0.004)).prod(axis=0).mean()
            for level in radar_prior._RANGE_LEVELS
        ]
        return of_ranges @ radar_prior._WEIGHTS @ of_phases

    rises = np.array([-0.9, -0.1, 0, 0.03, 0.4])
    assert np.ptp(measured.log_prior(rises) - np.log([density(rise) for rise in rises])) < 1e-3


def test_the_grounds_term_is_the_sum_over_its_heights():
    site = Site(ss.Grid((0, 0, 1), (4, 4, 1)), None, 0.25)
    evidence = 9 * np.exp(-(((site.heights - 0.9) / 0.03) ** 2))
    step = site.rises[1] - site.rises[0]
    z = site.heights + site.rises[:, None]
    prior = step * (
        0.96 * norm.pdf(z, 0, 0.0375) + 0.025 * cauchy.pdf(z, 0, 0.25) + 0.015 * cauchy.pdf(z, 0, 2.5)
    )
    assert site.log_ground(evidence) == pytest.approx(np.log(prior @ np.expm1(evidence) + 1), abs=1e-6)


def test_two_modes_are_told_apart():
    rises = np.arange(-300, 301) / 100
    density = 0.7 * norm.pdf(rises, 0.5, 0.03) + 0.3 * norm.pdf(rises, -0.9, 0.02)
    height = CommonHeight.of(rises, np.log(density + 1e-99), 0.25)
    spread = np.sqrt(0.7 * 0.03**2 + 0.3 * (1.4**2 + 0.02**2))
    assert list(vars(height).values()) == pytest.approx([0.5, 0.7, 0.03, spread, -1.4, 0.3], abs=0.002)
    assert not height.is_settled


def test_a_chains_marginals_are_those_of_enumeration():
    rng = np.random.default_rng(1)
    weights, links = rng.random((4, 3)), rng.random((3, 3, 3))
    exact = np.zeros((4, 3))
    for states in product(range(3), repeat=4):
        exact[range(4), states] += (
            weights[range(4), states].prod() * links[range(3), states[:-1], states[1:]].prod()
        )
    found = marginals(
        list(np.log(weights)), lambda link, own, forward: own @ (links[link] if forward else links[link].T)
    )
    assert np.exp(found) == pytest.approx(exact)


def branches(phase, evidence):
    count = len(phase)
    return branch_probabilities(5.0 * np.arange(count), phase, np.full(count, 0.03), evidence)


def nothing_seen(count):
    return np.tile([[0.0], [-70], [-70], [-70]], (count, 1, 2))


def test_one_looks_foot_settles_the_branch_of_a_phase_that_drifts_past_a_quarter_turn():
    true = np.linspace(1.2, 2.2, 8)
    solved = (true + np.pi / 2) % np.pi - np.pi / 2
    evidence = nothing_seen(8)
    evidence[0, 2] = 25, 5
    assert branches(solved, evidence) == pytest.approx(1.0 * np.isclose(solved, true), abs=0.02)


def test_many_looks_do_not_make_the_last_resort_surer_nor_chance_overturn_it():
    alone = branches(np.zeros(1), nothing_seen(1)).item()
    evidence = nothing_seen(72)
    evidence[10:14, 1:3, 1] = 4
    assert 0.9 < alone < 0.99
    assert branches(np.zeros(72), evidence) == pytest.approx(alone, abs=0.01)
