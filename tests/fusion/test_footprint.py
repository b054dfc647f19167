import numpy as np
import pytest

from sarsparse.fusion.footprint import Plan, footprint, goes_round

SIZES = {"length": 4.4, "width": 1.8}


def plan(seed, heading, outline=60, inside=40, strays=0, sigma=0.02):
    rng = np.random.default_rng(seed)
    along, across = rng.uniform(-0.5, 0.5, (2, outline + inside))
    on_end = rng.random(outline) < 1.8 / 6.2
    along[:outline][on_end] = np.sign(along[:outline][on_end]) / 2
    across[:outline][~on_end] = np.sign(across[:outline][~on_end]) / 2
    target = 20 - 18j + (4.4 * along + 1.8j * across) * np.exp(1j * np.radians(heading))
    place = np.append(target, 20 - 18j + rng.uniform(-4, 4, (strays, 2)) @ [1, 1j])
    place += rng.normal(0, sigma, (len(place), 2)) @ [1, 1j]
    return Plan(place, np.full(len(place), sigma), np.ones(len(place)), 64.0)


def errors(found, heading, end=""):
    truth = SIZES | {"heading_deg": heading}
    return np.array(
        [(found[f"footprint_{name}{end}"] - value + 90) % 180 - 90 for name, value in truth.items()]
    )


@pytest.mark.parametrize(("heading", "strays"), [(0.0, 0), (37.0, 150), (90.0, 0), (179.8, 150)])
def test_an_outline_is_found_among_strays(heading, strays):
    found = footprint(plan(0, heading, strays=strays))
    assert (abs(errors(found, heading)) < [0.05, 0.05, 0.5]).all()
    assert (found["footprint_x"], found["footprint_y"]) == pytest.approx((20, -18), abs=0.03)
    assert 0 <= found["footprint_heading_deg"] < 180
    assert (
        found["footprint_heading_deg_low"]
        < found["footprint_heading_deg"]
        < found["footprint_heading_deg_high"]
    )


@pytest.mark.parametrize("shape", [{"strays": 10, "sigma": 0.05}, {"outline": 0, "inside": 60}])
def test_intervals_hold_the_truth(shape):
    fits = [(footprint(plan(seed, 23 * seed, **shape)), 23 * seed) for seed in range(8)]
    held = [(errors(*fit, "_low") < 0) & (errors(*fit, "_high") > 0) for fit in fits]
    assert np.mean(held) > 0.8


def test_a_few_points_give_no_footprint():
    assert np.isnan(list(footprint(plan(0, 0, outline=2, inside=1)).values())).all()


@pytest.mark.parametrize("length", [0.0, 3.0])
def test_points_in_a_row_or_a_heap_have_no_width(length):
    found = footprint(Plan(np.linspace(0, length, 20) + 0j, np.full(20, 0.01), np.ones(20), 64.0))
    assert found["footprint_length"] == pytest.approx(length * 21 / 19, abs=0.15)  # a gap past either end
    assert found["footprint_width"] < 0.05


def test_looks_go_round_despite_a_small_gap():
    assert goes_round(np.arange(20, 360, 5))
    assert not goes_round(np.arange(0, 270, 5))
