import pytest
from scipy.stats import chi, norm

import sarsparse as ss

SIGMA = 0.02


@pytest.mark.parametrize(
    ("center", "size", "expected"),
    [
        ((0, 0, 0.4), (0.5, 0.5, 0.5), 0.71),
        ((-0.6, 0, 1), (1.8, 0.5, 2), 0.97),  # rivals add up
        ((2, 2, 1), (0.5, 0.5, 0.5), 1),  # one or two, but something
        ((1.5, -1.5, 0.2), (3.4, 3.4, 0.8), 1 - 0.29 * 0.7),  # separate returns are independent
        ((-2, 0.7, 1), (0.3, 0.05, 0.3), 0.8),  # near the end of a line
        ((-2, 1, 1), (0.3, 0.2, 0.3), 0),  # past it
    ],
)
def test_a_box_holds_what_the_rivals_say(result, fused, center, size, expected):
    assert ss.probability_in(result, center, size) == pytest.approx(expected, abs=0.01)
    assert ss.probability_in(fused, center, size, look=0) == pytest.approx(expected, abs=0.01)
    assert ss.probability_in(fused, center, size) == pytest.approx(expected, abs=0.01)


def test_the_error_of_a_position_counts(result):
    half_space = ss.probability_in(result, (1.5 + SIGMA, -2, 2), (1, 1, 1))
    assert half_space == pytest.approx(norm.sf(1), abs=0.02)
    assert ss.probability_in(result, (1, -2, 2), radius=1.5 * SIGMA) == pytest.approx(
        chi.cdf(1.5, 3), abs=0.03
    )


def test_a_ball_meets_a_line_anywhere_along_it(result):
    assert ss.probability_in(result, (-2, 0.2, 1), radius=0.12) == pytest.approx(0.8)


def test_one_look_is_asked_alone(fused, empty):
    assert ss.probability_in(fused, (1, -2, 2), radius=0.2, look=1) == 0
    assert ss.probability_in(empty, (0, 0, 1), (8, 8, 4)) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"center": (0, 0, 0)}, "either size"),
        ({"center": (0, 0, 0), "size": (1, 1, 1), "radius": 1}, "either size"),
        ({"center": (0, 0, 0), "radius": -1}, "positive radius"),
        ({"center": (0, 0), "radius": 1}, "three finite numbers"),
        ({"center": (20, 0, 0), "radius": 1}, "outside what was searched"),
        ({"center": (0, 0, 0), "radius": 1, "look": 7}, "one of the result's looks"),
    ],
)
def test_bad_regions_are_refused(result, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.probability_in(result, **options)


def test_l1_has_no_probabilities_to_ask(by_l1):
    with pytest.raises(ss.InputError, match="L1"):
        ss.probability_in(by_l1, (0, 0, 1), radius=1)
