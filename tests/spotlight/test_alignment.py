"""Pass offsets and the ground's sheet, measured without the solver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sarsparse as ss
from sarsparse.spotlight.alignment import align
from sarsparse.spotlight.offsets import Offsets
from sarsparse.spotlight.pass_images import PassImages, leverage
from sarsparse.spotlight.samples import spotlight
from sarsparse.spotlight.sheet import Sheet

RADAR = ss.Radar(samples=96, pulses_per_degree=22)
BOX = ss.Grid((0, 0, 1), (6, 6, 3))
SPAN, HEIGHTS = 3.0, np.arange(-3, 3, 0.005)
NOTHING = {"x": [], "y": [], "z": []}


def body(count=20):
    rng = np.random.default_rng(0)
    x, y, z = rng.uniform([-2, -1, 0], [2, 1, 1.5], (count, 3)).T
    return {"x": x, "y": y, "z": z, "snr_db": rng.uniform(24, 42, count)}


def look(scene, radar=RADAR, **options):
    return spotlight(ss.simulate(scene, radar, **options), BOX)


@pytest.fixture(scope="module")
def clean():
    return look(body())


def spoiled(spot, phase, ranges, cross_ranges=(0,) * 8):
    return Offsets(-np.broadcast_to(phase, (2, 8)), -ranges, -np.array(cross_ranges)).removed_from(spot)


def errors_in_the_best_gauge(spot, found, phase, ranges):
    """The rms errors of phase and range, after the rise that no data can show."""
    turns = np.exp(1j * (found.phase[0] - phase - spot.view.wavenumber * np.outer(HEIGHTS, leverage(spot))))
    coherence = abs(turns.mean(axis=1))
    raised = found.for_scene_raised(spot, HEIGHTS[coherence.argmax()])
    return np.sqrt(-2 * np.log(coherence.max())), np.std(raised.range - ranges)


def test_a_flattened_image_has_the_phases_of_a_scatterers_height():
    spot = look({"x": 0.0, "y": 0.0, "z": 0.4, "snr_db": 70})
    images = PassImages.of(spot, 0.0)
    u, v = np.unravel_index(images.brightness.argmax(), images.brightness.shape)
    tangents = np.tan(np.radians(RADAR.elevations))
    on_ground = spot.view.wavenumber * np.cos(np.radians(np.mean(RADAR.elevations)))
    turns = images.values[0, :, u, v] * np.exp(-1j * on_ground * tangents * 0.4)
    assert abs(turns.sum()) > 0.85 * abs(turns).sum()  # the pixel's offset passes for some height


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.sampled_from([0, 0.05, 0.4]))
def test_any_phases_and_ranges_of_several_cells_are_found(clean, seed, rms):
    rng = np.random.default_rng(seed)
    phase, (ranges, cross_ranges) = rng.uniform(-np.pi, np.pi, 8), rng.normal(0, rms, (2, 8)).clip(-0.7, 0.7)
    found = align(spoiled(clean, phase, ranges, cross_ranges), 0.0, SPAN).offsets
    phase_error, range_error = errors_in_the_best_gauge(clean, found, phase, ranges)
    assert phase_error < 0.1 and range_error < 0.015 + (rms == 0.05) * 0.01
    assert np.std(found.cross_range - cross_ranges) < (0.04 if rms == 0.05 else 0.015)


def test_each_channel_may_have_phases_of_its_own(clean):
    phase = np.random.default_rng(1).uniform(-np.pi, np.pi, (2, 8))
    found = align(spoiled(clean, phase, np.zeros(8)), 0.0, SPAN).offsets
    assert abs(np.exp(1j * np.diff(found.phase - phase, axis=0)).mean()) > 0.99


@pytest.mark.parametrize(
    "scene",
    [
        NOTHING,
        body(),
        body(120),
        {"x": [0, -0.5], "y": 0, "z": [0.5, 1.0], "snr_db": [50, 45]},  # one pixel, two heights
        {"x": -6.0, "y": 0, "z": 7.0, "snr_db": 55},  # a mast that lays over into the box
    ],
)
@pytest.mark.parametrize("noise", [0, 1])
def test_an_aligned_radar_is_left_alone(scene, noise):
    assert not align(look(scene, noise=noise or scene is NOTHING), 0.0, SPAN).offsets


def test_ground_below_the_noise_gives_its_height_and_the_phases():
    spot = look(NOTHING, clutter=ss.Clutter(db=-7, center=(0, 0, 0.7)))
    evidence = Sheet.of(PassImages.of(spot, 0.0)).log_evidence(HEIGHTS)
    assert HEIGHTS[evidence.argmax()] == pytest.approx(0.7, abs=0.03) and evidence.max() > 50

    phase = np.random.default_rng(2).uniform(-np.pi, np.pi, 8)
    found = align(spoiled(spot, phase, np.zeros(8)), 0.0, SPAN).offsets
    assert errors_in_the_best_gauge(spot, found, phase, 0)[0] < 0.2


def test_noise_is_no_sheet():
    assert Sheet.of(PassImages.of(look(NOTHING), 0.0)).log_evidence(HEIGHTS).max() < 3
