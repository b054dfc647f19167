import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sarsparse.spotlight.quadrature import node_count, quadrature


@given(st.integers(0, 1000), st.floats(1, 12), st.floats(-0.9, 0.9), st.sampled_from([1, 0.8, 0.5]))
def test_a_tone_within_reach_reads_as_itself_at_the_nodes(seed, reach, share, kept):
    points = np.linspace(390, 416, 400)[np.random.default_rng(seed).random(400) < kept]
    rule = quadrature(points, reach, node_count(26, reach), reach)
    tone = reach * share
    error = rule.basis @ np.exp(1j * points * tone) - rule.weights * np.exp(1j * rule.nodes * tone)
    assert np.sum(abs(error) ** 2) < 1e-6 * len(points)
    assert rule.basis @ rule.basis.T == pytest.approx(np.eye(len(rule.nodes)), abs=1e-4)


def test_the_shield_stops_tones_beyond_the_reach_and_passes_those_inside():
    points = np.linspace(-13, 13, 500)
    rule = quadrature(points, 7.5, node_count(26, 7.5), 5.5)
    passed = [np.sum(abs(rule.shield @ rule.basis @ np.exp(1j * points * r)) ** 2) / 500 for r in (5, 9, 20)]
    assert passed[0] > 0.9
    assert max(passed[1:]) < 1e-4


@pytest.mark.parametrize("reach", [2.0, 3.5, 5.0, 9.0])
def test_a_box_of_hundreds_of_cells_is_held_as_well(reach):
    points = np.linspace(290, 514, 1024)
    rule = quadrature(points, reach, node_count(224, reach), reach)
    error = rule.basis @ np.exp(1.7j * points) - rule.weights * np.exp(1.7j * rule.nodes)
    assert np.sum(abs(error) ** 2) < 1e-6 * len(points)
