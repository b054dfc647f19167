"""Heights and bounces from a radar whose passes are out of step, against the simulated truth."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.spatial.distance import cdist

import sarsparse as ss

RADAR = ss.Radar(samples=96, pulses_per_degree=22)
BOX = ss.Grid((0, 0, 1), (5, 4, 3))
XYZ = ["x", "y", "z"]


def body(seed=0, count=10, lift=0.0):
    rng = np.random.default_rng(seed)
    x, y, z = rng.uniform([-1.8, -1.2, 0.2], [1.8, 1.2, 1.4], (count, 3)).T
    bounce = rng.choice(["odd", "even"], count)
    return pd.DataFrame(
        {"x": x, "y": y, "z": z + lift, "snr_db": rng.uniform(26, 42, count), "bounce": bounce}
    )


def faults(seed=1, track_error=0.05, channel_phase=0.0):
    return ss.SystemErrors(0, 0, 0, 0, channel_phase, 0, seed, track_error)


def ground(z=0.0):
    return ss.Clutter(db=-5, center=(0, 0, z), size=14)


def solve(ph, box=BOX, **options):
    return ss.reconstruct(ph, box, workers=1, **options)


def common_error(result, scene, look=0):
    """The rise from the truth to a look's rows, after checking that they have its shape."""
    rows = ss.scatterer_table(result).query(f"probability >= 0.5 and look == {look}")[XYZ].to_numpy()
    truth = scene[XYZ].to_numpy()
    shifts = (rows[:, None] - truth).reshape(-1, 3)
    matches = [(cdist(truth + shift, rows).min(axis=1) < 0.08).sum() for shift in shifts]
    shift = shifts[np.argmax(matches)]
    inside = BOX.contains(truth + shift).sum()
    assert max(matches) >= inside - 1 >= len(truth) // 2 and len(rows) <= max(matches) + 1
    return shift[2]


@pytest.mark.parametrize("seed", [1, 2])
def test_faint_ground_settles_the_height_under_track_errors(seed):
    scene = body(seed)
    result = solve(ss.simulate(scene, RADAR, clutter=ground(), errors=faults(seed), seed=seed))
    assert abs(common_error(result, scene)) < 0.05
    assert result.height_probability.item() > 0.95 and "unsure" not in result.attrs["notes"]


def test_passes_that_are_cells_apart_are_aligned_named_and_predicted():
    scene, ranges = body(), np.array([0.5, 0, -0.8, 0, 0.3, 0, 0, -0.4])
    ph = ss.simulate(scene, RADAR, clutter=ground(), errors=faults(track_error=ranges))
    result = solve(ph)
    assert abs(common_error(result, scene)) < 0.05
    assert result.range_offset.values[0] == pytest.approx(ranges, abs=0.015)
    assert "The range of passes 1, 3, 5, 8 differs" in result.attrs["notes"]
    echo = ss.simulate(scene, RADAR, noise=0, errors=faults(track_error=ranges))["signal"].values
    assert np.linalg.norm(ss.predict(result, ph)["signal"].values - echo) < 0.1 * np.linalg.norm(echo)


def test_the_ground_is_put_at_its_stated_height():
    scene = body(lift=0.6)
    ph = ss.simulate(scene, RADAR, clutter=ground(0.6), errors=faults())
    assert common_error(solve(ph), scene) == pytest.approx(-0.6, abs=0.08)
    result = solve(ph, ground_z=0.6)
    assert abs(common_error(result, scene)) < 0.05 and result.shared_sigma_z.item() < 0.03


@pytest.mark.parametrize(("clutter", "stated"), [(ground(0.6), None), (None, None), (None, 0)])
@pytest.mark.parametrize("pass_phase", [0, 0.3])
def test_a_good_radar_keeps_its_heights_wherever_the_ground_is(clutter, stated, pass_phase):
    scene, errors = body(lift=0.6), ss.SystemErrors(0, 0, 0, pass_phase, 0, 0)
    result = solve(ss.simulate(scene, RADAR, clutter=clutter, errors=errors), ground_z=stated)
    assert abs(common_error(result, scene)) < 0.03 and result.height_probability.item() > 0.95


@pytest.mark.parametrize("seed", [1, 2])
def test_with_nothing_to_settle_it_the_shape_survives_and_the_doubt_is_told(seed, tmp_path):
    scene = body(seed)
    result = solve(ss.simulate(scene, RADAR, errors=faults(seed), seed=seed))
    assert abs(common_error(result, scene)) < 3 * result.shared_sigma_z.item()
    assert result.attrs["notes"].startswith("The common height is unsure")
    first = ss.ambiguities(result).iloc[0]
    assert first.cause == "common height" and first.probability < 0.95
    assert first.rival_z - first.z == pytest.approx(result.height_rival_offset.item())
    if seed == 1:
        ss.write_outputs(result, tmp_path)
        assert "The common height is unsure</a>" in (tmp_path / "report.html").read_text("utf-8")


def test_a_look_that_sees_the_ground_settles_its_neighbours_however_the_run_goes(tmp_path):
    scene = body()
    over_ground = ss.simulate(scene, RADAR, (0, 5), clutter=ground(), errors=faults())
    ph = xr.concat([over_ground, ss.simulate(scene, RADAR, (5, 15), errors=faults())], "pulse")
    result = solve(ph, checkpoints=tmp_path)
    assert [common_error(result, scene, look) for look in range(3)] == pytest.approx([0, 0, 0], abs=0.06)
    assert (result.height_probability > 0.95).all()
    resumed = solve(ph, checkpoints=tmp_path)
    assert resumed.attrs["resumed_looks"] == 3 and resumed.equals(result)


def test_with_no_ground_the_looks_parallax_settles_the_height():
    scene = body()
    result = solve(ss.simulate(scene, RADAR, (0, 20), errors=faults()))
    errors = [common_error(result, scene, look) for look in range(4)]
    assert np.ptp(errors) < 0.03 and abs(errors[0]) < min(0.15, 3 * result.shared_sigma_z.min())
    assert (result.fused_probability > 0.5).sum() == len(scene)


def test_a_faint_target_borrows_the_offsets_of_a_bright_one():
    faint = body(1, 4).assign(snr_db=18)
    whole = pd.concat([body().assign(y=lambda rows: rows.y + 7), faint])
    clutter = ss.Clutter(db=-3, center=(0, 8, 0), size=8)
    ph = ss.simulate(whole, RADAR, clutter=clutter, errors=faults(track_error=0.3))
    targets = [ss.Target("bright", ss.Grid((0, 7, 1), BOX.size)), ss.Target("faint", BOX)]
    found, reverse = (ss.reconstruct_targets(ph, order, workers=1) for order in (targets, targets[::-1]))
    assert abs(common_error(found["faint"], faint)) < 0.15
    assert found["faint"].equals(reverse["faint"])


def with_vv_turned(ph, phase):
    turns = np.where(ph["polarization"] == "VV", np.exp(1j * phase), 1).astype("c8")
    return ph.assign(signal=ph["signal"] * turns[:, None])


def bounces(result, scene):
    rows = ss.scatterer_table(result).query("probability >= 0.5")
    return list(rows.bounce.values[cdist(scene[XYZ], rows[XYZ]).argmin(axis=1)])


@pytest.mark.parametrize("phase", [0, np.pi / 2, 2.4, np.pi])
def test_a_foot_settles_odd_and_even(phase):
    scene = body(count=9).assign(HH=0.1 * np.exp(1j * np.arange(9)), bounce=["even"] * 4 + ["odd"] * 5)
    scene.loc[:2, "z"] = 0
    scene["VV"] = scene.HH * [-0.5, -0.45, -0.55, -1, 1, 1, 1, 1, 1]
    result = solve(with_vv_turned(ss.simulate(scene, RADAR), phase))
    assert bounces(result, scene) == list(scene.bounce) and "swapped" not in result.attrs["notes"]
    assert np.cos(result.channel_phase.item() - phase) > 0.99
    ratios = result.amplitude.values[:, 1] / result.amplitude.values[:, 0] * np.exp(-1j * phase)
    assert np.sort(ratios.real) == pytest.approx(np.sort(scene.VV / scene.HH).real, abs=0.25)


@pytest.mark.parametrize("passes", [1, 8])
def test_ground_whose_channels_are_correlated_settles_odd_and_even(passes):
    rng, scene = np.random.default_rng(0), body(count=5).assign(z=0.0)
    hh, other = 7e-3 * rng.normal(size=(2, 3000, 2)) @ [1, 1j]
    x, y = rng.uniform(-6, 6, (2, 3000))
    rough = pd.DataFrame({"x": x, "y": y, "z": 0, "HH": hh, "VV": 0.7 * hh + 0.7 * other})
    whole = pd.concat([scene.assign(HH=0.3, VV=np.where(scene.bounce == "odd", 0.3, -0.3)), rough])
    radar = ss.Radar(samples=96, pulses_per_degree=22, elevations=RADAR.elevations[:passes])
    result = solve(
        with_vv_turned(ss.simulate(whole, radar), 3.0), ss.Grid((0, 0, 0), (5, 4, 2 * (passes > 1)))
    )
    assert bounces(result, scene) == list(scene.bounce) and result.channel_phase_probability.item() > 0.99


@pytest.mark.parametrize("noise", [0, 1])
def test_where_nothing_decides_the_probabilities_show_it(noise):
    scene = body().assign(bounce="even")
    ph = ss.simulate(scene, RADAR, noise=noise)
    near_zero, askew = (solve(with_vv_turned(ph, phase)) for phase in (0, 1.45))
    assert bounces(near_zero, scene) == list(scene.bounce) and near_zero.odd_probability.min() > 0.01
    assert askew.odd_probability.values == pytest.approx(0.5, abs=0.2)
    assert all("swapped" in result.attrs["notes"] for result in (near_zero, askew))


def test_one_pass_is_solved_on_the_stated_ground():
    ph = ss.simulate(body().assign(z=0.4), ss.Radar(samples=96, pulses_per_degree=22, elevations=(45,)))
    with pytest.warns(UserWarning, match="z = 0.4 m"):
        assert common_error(solve(ph, ground_z=0.4), body().assign(z=0.4)) == pytest.approx(0)


@pytest.mark.parametrize("height", [np.nan, "low", (0, 1)])
def test_a_ground_height_that_is_no_number_is_refused(height):
    with pytest.raises(ss.InputError, match="ground_z"):
        solve(ss.simulate(body(), RADAR), ground_z=height)
