"""Fusion from simulated phase history, through `reconstruct`."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import sarsparse as ss

RADAR = ss.Radar(samples=48, pulses_per_degree=10)
SCENE = {"x": [-0.5, 0.4], "y": [-0.6, 0.5], "z": [0.1, 0.9], "snr_db": 35.0}
TRUTH = np.column_stack([SCENE[axis] for axis in "xyz"])
GRID = ss.Grid((0, 0, 0.5), (3, 3, 1.4))


@pytest.mark.parametrize("flash", [10.0, 10.05, 10.2, 10.6])
def test_a_flash_that_straddles_two_looks_is_one_line(flash):
    line = {"x": 0.2, "y": 0.1, "z": 0.3, "snr_db": 55.0, "length": 2.2, "heading_deg": flash + 90}
    result = ss.reconstruct(ss.simulate(line, RADAR, (0, 20)), GRID, workers=1)
    (found,) = ss.cloud_table(result).query("probability > 0.5").itertuples()
    assert len(np.unique(result["look_index"][result["fused_point"] == found.Index])) >= 3
    assert found.length == pytest.approx(2.2, abs=0.05)
    assert found.heading_deg == pytest.approx(flash + 90, abs=0.5)
    assert found.snr_db == pytest.approx(55, abs=4)
    np.testing.assert_allclose([found.x, found.y, found.z], [0.2, 0.1, 0.3], atol=0.03)


@pytest.mark.filterwarnings("ignore::sarsparse.pipeline.reconstruct.NoHeightWarning")
def test_one_pass_follows_a_raised_scatterer_through_its_layover():
    radar = ss.Radar(samples=48, pulses_per_degree=10, elevations=(45.0,))
    result = ss.reconstruct(ss.simulate(SCENE, radar, (0, 40)), GRID, workers=1)
    points = ss.cloud_table(result).query("snr_db > 20")
    assert points["looks"].tolist() == [8, 8]
    np.testing.assert_allclose(points["z"], result["plane_z"][0])
    assert points["sigma_z"].isna().all()
    for point in points.itertuples():
        toward = np.exp(1j * np.radians(point.azimuth_deg))
        laid_over = TRUTH[:, :2] @ [1, 1j] + (TRUTH[:, 2] - point.z) * toward
        assert abs(laid_over - (point.x + 1j * point.y)).min() < 0.02


def test_ends_alone_stay_points_where_the_flash_is_outside_the_data():
    line = {"x": 0.2, "y": 0.1, "z": 0.3, "snr_db": 60.0, "length": 2.2, "heading_deg": 87.0}
    result = ss.reconstruct(ss.simulate(line, RADAR, (0, 15)), GRID, lines=False, workers=1)
    points = ss.cloud_table(result).query("snr_db > 18")
    assert points["length"].tolist() == [0, 0]
    assert np.ptp(points["y"]) == pytest.approx(2.2, abs=0.05)


def test_the_l1_method_fuses_without_probabilities(tmp_path):
    grid = ss.Grid((0, 0, 0.5), (1.6, 1.6, 1.2))
    result = ss.reconstruct(ss.simulate(SCENE, RADAR, (0, 15)), grid, method="l1", workers=1)
    points = ss.cloud_table(ss.read_netcdf(ss.save(result, tmp_path / "result.nc")))
    assert (points["probability"] == 1).all()
    assert points["sigma_x"].isna().all()
    assert points["looks"][:2].tolist() == [3, 3]
    assert cdist(TRUTH, points[["x", "y", "z"]][:2]).min(axis=1).max() < 0.1
