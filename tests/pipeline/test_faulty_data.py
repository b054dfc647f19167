"""From faulty phase history to the right scatterers."""

import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import sarsparse as ss
from sarsparse.phase_history import wavenumber

RADAR = ss.Radar(samples=80, pulses_per_degree=24, polarizations=("HH",))
BOX = ss.Grid((0, 0, 0.7), (5, 5, 2))
TRUTH = np.random.default_rng(0).uniform([-2, -2, 0], [2, 2, 1.4], (10, 3))
SCENE = dict(zip("xyz", TRUTH.T, strict=True)) | {"snr_db": np.linspace(28, 45, 10)}


def assert_right(result, radius=0.1):
    table = ss.scatterer_table(result)
    distance = cdist(table[table.probability > 0.5][["x", "y", "z"]], TRUTH)
    assert len(distance) == len(TRUTH) and distance.min(axis=0).max() < radius


def test_every_fault_at_once_gives_the_right_rows_and_one_note():
    ph, rng = ss.simulate(SCENE, RADAR), np.random.default_rng(0)
    signal, passes = ph["signal"].values, ph["pass_id"].values
    signal[[5, 300]] *= 50
    signal[:, 33] += 40
    signal[passes == 4] += 20 * rng.normal(size=(120, 80, 2)) @ [1, 1j]
    signal[700, :9] = np.nan
    result = ss.reconstruct(ph, BOX, workers=1)
    assert_right(result)
    (note,) = (line for line in result.attrs["notes"].splitlines() if line.startswith("Set aside"))
    assert "2 loud pulses of passes 1, 3" in note and "9 lost" in note and "weight of pass 4" in note
    assert json.loads(result.attrs["settings"])["repair"]


@pytest.mark.parametrize("lost", [np.r_[40:58], np.r_[3:120:11, 8:120:17]], ids=["block", "scattered"])
def test_a_bright_neighbour_does_not_leak_in_through_lost_pulses(lost):
    scene = {name: np.append(SCENE[name], extra) for name, extra in zip(SCENE, (0, 9, 0, 62), strict=True)}
    ph = ss.simulate(scene, RADAR)
    assert_right(ss.reconstruct(ph.isel(pulse=~np.isin(np.arange(960) % 120, lost)), BOX, workers=1))


def test_a_wandering_track_is_focused_and_still_predicted(tmp_path):
    radar = ss.Radar(samples=80, pulses_per_degree=24, elevations=(45,), polarizations=("HH",))
    clean, noisy = (ss.simulate(SCENE | {"z": 0.0}, radar, noise=noise) for noise in (0, 1))
    time, band = np.linspace(-1, 1, 120), wavenumber(np.linspace(*radar.band, 80))
    error = np.exp(-1j * np.outer(0.08 * (time**2 - 1 / 3) + 0.05 * (time**3 - 0.6 * time), band))
    noisy["signal"].values[:] *= error
    ss.save(ss.spotlights(noisy, ss.Grid((0, 0, 0), (5, 5, 0)), workers=1), tmp_path / "spots.nc")
    saved = ss.read_netcdf(tmp_path / "spots.nc")
    result = ss.reconstruct(saved, workers=1)
    assert "Autofocus removed" in result.attrs["notes"]
    assert cdist(ss.scatterer_table(result)[["x", "y"]], TRUTH[:, :2]).min(axis=0).max() < 0.05
    expected = clean["signal"].values * error
    misfit = ss.predict(result, noisy)["signal"].values - expected
    assert np.linalg.norm(misfit) < 0.06 * np.linalg.norm(expected)
    with pytest.raises(ss.InputError, match="made with repair True"):
        ss.reconstruct(saved, repair=False)
