"""Whole looks against the truth of simulated scenes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import sarsparse as ss

RADAR = ss.Radar(samples=128, pulses_per_degree=30)
BOX = ss.Grid((0, 0, 1), (4, 4, 3))
LOOK = (30, 35)


def random_scene(seed, count=10, snr_db=(24, 44)):
    rng = np.random.default_rng(seed)
    x, y, z = rng.uniform([-1.8, -1, 0], [1.8, 1, 1.5], (count, 3)).T
    bounce = rng.choice(["odd", "even"], count)
    return pd.DataFrame({"x": x, "y": y, "z": z, "snr_db": rng.uniform(*snr_db, count), "bounce": bounce})


def detections(ph, box=BOX, **options):
    return ss.scatterer_table(ss.reconstruct(ph, box, workers=1, **options)).query("probability >= 0.5")


def matched(found, scene, tolerance=0.06):
    """The row of each true scatterer, after checking that there are no others."""
    distance = cdist(scene[["x", "y", "z"]], found[["x", "y", "z"]])
    assert len(found) == len(scene)
    assert distance.min(axis=1).max() < tolerance
    return found.iloc[distance.argmin(axis=1)]


@settings(max_examples=6)
@given(st.integers(0, 10_000), st.integers(0, 355))
def test_any_small_scene_is_found_whole_with_its_bounces(seed, azimuth):
    scene = random_scene(seed)
    rows = matched(detections(ss.simulate(scene, RADAR, (azimuth, azimuth + 5), seed=seed)), scene)
    assert list(rows.bounce) == list(scene.bounce)
    assert rows.snr_db.values == pytest.approx(scene.snr_db.values, abs=2)
    assert not rows.length.any()


def test_stated_errors_are_honest_and_amplitudes_are_on_the_scale_of_the_data():
    squares = []
    for seed in range(5):
        scene = random_scene(seed, snr_db=(0, 0)).assign(HH=3e-4j, VV=-2e-4)
        result = ss.reconstruct(ss.simulate(scene, RADAR, LOOK, noise=3e-3, seed=seed), BOX)
        found = np.column_stack([result.x, result.y, result.z])
        nearest = cdist(scene[["x", "y", "z"]], found).argmin(axis=1)
        errors = found[nearest] - scene[["x", "y", "z"]].values
        squares += list(
            np.vecdot(errors, np.linalg.solve(result.covariance.values[nearest], errors[..., None])[..., 0])
        )
        assert np.median(abs(result.amplitude.values[nearest]), axis=0) == pytest.approx(
            [3e-4, 2e-4], rel=0.05
        )
    assert 2.2 < np.mean(squares) < 4.2  # 3 for a true covariance


SELECTIONS = {
    "one pass has a hole": lambda ph: {"pulse": ~((ph.pass_id == 2) & (abs(ph.azimuth - 31.5) < 0.5))},
    "half the passes stop early": lambda ph: {"pulse": ~((ph.pass_id % 2 == 0) & (ph.azimuth > 32))},
    "VV has one pass": lambda ph: {"pulse": (ph.polarization == "HH") | (ph.pass_id == 1)},
    "frequencies are missing": lambda ph: {"sample": np.random.default_rng(0).random(128) < 0.6},
}


@pytest.mark.parametrize("name", SELECTIONS)
def test_ragged_data_gives_the_same_scatterers(name):
    ph = ss.simulate(scene := random_scene(1), RADAR, LOOK)
    matched(detections(ph.isel(SELECTIONS[name](ph))), scene)


@pytest.mark.parametrize(("noise", "scale"), [(0, 1.0), (1, 1e-25), (1, 1e25)])
def test_no_noise_and_any_scale_change_nothing(noise, scale):
    ph = ss.simulate(scene := random_scene(2), RADAR, LOOK, noise=noise)
    matched(detections(ph.assign(signal=ph.signal * np.float32(scale))), scene)


def test_a_pair_half_a_cell_apart_is_two_scatterers():
    scene = pd.DataFrame({"x": [0.3, 0.42], "y": [0.1, 0.18], "z": 0.5, "snr_db": 40})
    matched(detections(ss.simulate(scene, RADAR, LOOK)), scene, 0.015)


@pytest.mark.parametrize("count", [0, 10])
def test_clutter_neighbours_and_system_errors_leave_no_ghosts(count):
    scene = random_scene(3, count, (28, 44))
    outside = pd.DataFrame(
        {"x": [3.4, -2.0, -4.9], "y": [1.0, 4.2, -3.1], "z": [0.5, 0.2, 6.5], "snr_db": [42, 55, 45]}
    )
    whole = pd.concat([scene, outside.assign(bounce="odd")])
    ph = ss.simulate(whole, RADAR, LOOK, clutter=ss.Clutter(db=3), errors=ss.SystemErrors(seed=3))
    result = ss.reconstruct(ph, BOX)
    found = ss.scatterer_table(result).query("probability >= 0.5")
    assert len(found) == count
    if count:
        matched(found, scene, 0.08)
        assert result.ground_z.item() == pytest.approx(0, abs=0.05)
        assert result.clutter_db.item() == pytest.approx(3, abs=2)
        assert result.residual_is_noise.item()


def test_gains_are_fitted_only_where_there_are_some():
    scene, errors = random_scene(4, snr_db=(35, 45)), ss.SystemErrors()
    assert not ss.reconstruct(ss.simulate(scene, RADAR, LOOK), BOX).band_gain.any()
    result = ss.reconstruct(ss.simulate(scene, RADAR, LOOK, errors=errors), BOX)
    fitted = np.interp(np.linspace(-1, 1, RADAR.samples), result.place, result.band_gain[0, 0])
    assert np.std(fitted - np.log(errors.passband(RADAR))) < 0.055


def test_a_return_that_fades_across_the_look_is_one_scatterer():
    scene = random_scene(5, snr_db=(45, 50)).assign(facing_deg=np.linspace(20, 45, 10), beamwidth_deg=18)
    matched(detections(ss.simulate(scene, RADAR, LOOK)), scene)


@pytest.mark.parametrize(("length", "heading"), [(0.9, 123.5), (3.2, 121.4)])
def test_a_line_is_one_row_with_its_length_and_heading(length, heading):
    line = pd.DataFrame([{"x": 0.2, "y": 0, "z": 0.2, "snr_db": 50, "bounce": "even", "length": length}])
    scene = pd.concat([line.assign(heading_deg=heading), random_scene(6, 5, (24, 38))])
    rows = matched(detections(ss.simulate(scene, RADAR, LOOK)), scene)
    assert rows.length.values == pytest.approx([length, 0, 0, 0, 0, 0], abs=0.03)
    assert rows.heading_deg.iloc[0] == pytest.approx(heading, abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_two_lines_within_a_cell_of_each_other_stay_two_lines(seed):
    rng = np.random.default_rng(seed)
    centres = np.array([[0, 0, 0.5], [-0.05, 0.2, 0.7]]) + rng.uniform(-0.03, 0.03, (2, 3))
    lines = {"length": [3.4, 3.0], "heading_deg": 122.5 + rng.uniform(-1, 1, 2), "snr_db": [49, 47]}
    scene = pd.DataFrame(dict(zip("xyz", centres.T, strict=True)) | lines)
    rows = matched(detections(ss.simulate(scene, RADAR, LOOK, seed=seed)), scene)
    assert rows.length.values == pytest.approx(scene.length.values, abs=0.05)


def test_a_look_too_large_for_one_tile_is_found_whole():
    lattice = np.stack(np.meshgrid(*[np.linspace(-2.8, 2.8, 13)] * 2), -1).reshape(-1, 2)
    scene = random_scene(10, len(lattice), (28, 40))
    scene[["x", "y"]] = lattice + scene[["x", "y"]].values / 10
    result = ss.reconstruct(ss.simulate(scene, RADAR, LOOK), ss.Grid((0, 0, 1), (6.4, 6.4, 3)))
    found = ss.scatterer_table(result).query("probability >= 0.5")
    assert abs(len(found) - len(scene)) <= 2
    assert (cdist(scene[["x", "y", "z"]], found[["x", "y", "z"]]).min(axis=1) < 0.06).mean() > 0.98
    assert "tell apart" not in result.notes


def test_a_crowd_that_the_passes_cannot_resolve_is_noted():
    scene = random_scene(11, 30)
    scene[["x", "y"]] *= 0.4
    ph = ss.simulate(scene, ss.Radar(samples=128, pulses_per_degree=30, elevations=(43, 44.1, 45.7)), LOOK)
    assert "than the passes can tell apart" in ss.reconstruct(ph, BOX).notes


def test_a_line_whose_flash_is_outside_the_look_shows_its_two_ends():
    line = {"x": 0, "y": 0, "z": 0.5, "snr_db": 65, "length": 2.0, "heading_deg": 135}
    ends = pd.DataFrame({"x": [0.707, -0.707], "y": [-0.707, 0.707], "z": 0.5})
    assert not matched(detections(ss.simulate(line, RADAR, LOOK)), ends).length.any()


def test_one_pass_is_solved_on_a_stated_plane():
    scene = random_scene(7, 6).assign(z=0.0)
    ph = ss.simulate(scene, ss.Radar(samples=128, pulses_per_degree=30, elevations=(45,)), LOOK)
    with pytest.warns(ss.NoHeightWarning, match="z = 0"):
        rows = matched(detections(ph), scene)
    assert (rows.z == 0).all()
    assert rows.sigma_z.isna().all()


@pytest.mark.parametrize("box", [ss.Grid((0, 0, 0), (4, 4, 0)), ss.Grid((0, 0, 1), (4, 4, 2))])
def test_scatterers_on_the_floor_of_the_box_are_kept_inside_it(box):
    scene = random_scene(8, 8).assign(z=0.0)
    rows = matched(detections(ss.simulate(scene, RADAR, LOOK), box), scene)
    assert box.contains(rows[["x", "y", "z"]]).all()


def test_bounce_is_left_empty_when_the_channel_phase_is_a_toss_up():
    errors = ss.SystemErrors(0, 0, 0, 0, channel_phase=np.pi / 2, channel_drift=0)
    assert not detections(ss.simulate(random_scene(9), RADAR, LOOK, errors=errors)).bounce.any()


def test_faint_scatterers_get_probabilities_that_hold():
    stated, hits = [], []
    for seed in range(24):
        scene = random_scene(seed, 25, (5, 13))
        result = ss.reconstruct(ss.simulate(scene, RADAR, LOOK, seed=seed), BOX)
        assert result.rival_probability.groupby(result.rival_group).sum().values == pytest.approx(1)
        assert (np.diff(result.hypothesis_probability[0].dropna("hypothesis")) <= 0).all()
        stated += list(result.probability.values)
        hits += list(
            cdist(np.column_stack([result.x, result.y, result.z]), scene[["x", "y", "z"]]).min(axis=1) < 0.15
        )
    stated, hits = np.array(stated), np.array(hits)
    for chosen in (stated < 0.5, stated >= 0.5):
        assert chosen.sum() > 20
        assert hits[chosen].mean() == pytest.approx(stated[chosen].mean(), abs=0.12)


def test_l1_finds_well_separated_scatterers_to_a_voxel():
    scene = pd.DataFrame({"x": [-0.5, 0.6], "y": [0.4, -0.3], "z": [0.3, 0.8], "snr_db": 35})
    box = ss.Grid((0, 0, 0.5), (2, 2, 1.2), 0.1)
    matched(detections(ss.simulate(scene, RADAR, LOOK), box, method="l1"), scene, 0.1)


@pytest.mark.parametrize("elevations", [(45,), (45, 45)])
def test_a_wide_look_at_one_elevation_is_solved_on_a_plane(elevations):
    scene = random_scene(12, 6).assign(z=0.0)
    ph = ss.simulate(scene, ss.Radar(samples=128, pulses_per_degree=30, elevations=elevations), (10, 30))
    with pytest.warns(ss.NoHeightWarning):
        matched(detections(ph, look_width=20).query("snr_db > 15"), scene)  # noise may give a faint row
