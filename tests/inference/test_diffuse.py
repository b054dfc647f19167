"""Speckle, rough ground and movers, which are not made of points."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import sarsparse as ss
from sarsparse.phase_history import wavenumber

RADAR = ss.Radar(samples=64, pulses_per_degree=14)
BOX = ss.Grid((0, 0, 0.5), (5, 5, 3))


def speckle(rng, *shape):
    return rng.normal(scale=0.5**0.5, size=(*shape, 2)) @ [1, 1j]


def test_speckle_that_the_channels_share_gives_no_certain_row():
    ph = ss.simulate(
        {"x": [], "y": [], "z": []}, ss.Radar(samples=96, pulses_per_degree=22, elevations=(45,))
    )
    hh, vv = np.split(ph["signal"].values, 2)
    vv[:] = 0.9 * hh + 0.44 * vv
    assert not (ss.reconstruct(ph, ss.Grid((0, 0, 0), (10, 10, 0))).probability >= 0.95).any()


@pytest.mark.parametrize(("slope", "shape", "db"), [(0.04, 1e3, 10), (0.0, 0.5, 3)])
def test_sloping_or_spiky_ground_is_called_ground_and_what_stands_on_it_is_not(slope, shape, db):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-4.5, 4.5, (2, 2500))
    texture = rng.gamma(shape, 1 / shape, (26, 26))[
        ((x + 4.5) / 0.35).astype(int), ((y + 4.5) / 0.35).astype(int)
    ]
    hh, vv = np.sqrt(10 ** (db / 10) * texture / (70 * 64 * 2.6)) * speckle(rng, 2, len(x))
    ph = ss.simulate({"x": x, "y": y, "z": slope * y, "HH": hh, "VV": vv}, RADAR)
    targets = {"x": [-1, 1], "y": [0, 0.5], "z": [0, 0.9], "snr_db": [45, 30]}
    ph["signal"] += ss.simulate(targets, RADAR, noise=0).signal
    rows = ss.scatterer_table(ss.reconstruct(ph, BOX)).query("probability >= 0.95 and role != 'ground'")
    assert (
        pytest.approx(np.array([targets[a] for a in "xyz"]), abs=0.08)
        == rows.sort_values("x")[["x", "y", "z"]].to_numpy().T
    )


def test_faint_points_at_the_height_of_no_ground_have_no_role():
    scene = {"x": np.linspace(-2, 2, 6), "y": np.linspace(2, -2, 6), "z": 0.0, "snr_db": 13}
    result = ss.reconstruct(ss.simulate(scene, RADAR), BOX)
    assert result.sizes["scatterer"] >= 6
    assert set(result.role.values) == {""}


def test_a_point_that_accelerates_is_one_arc():
    still = {"x": [-1.5, 0, 1.2], "y": [0.5, -1, 1.5], "z": [0.2, 1, 0.6], "snr_db": 42}
    ph = ss.simulate(still, RADAR)
    time = (ph.azimuth.values - 2.5) / 2.5
    path = [1.8, 0, 0.3] + np.outer(0.03 * time**2, [1, 0, 0])
    delay = np.linalg.norm(ph.antenna.values - path, axis=1) - RADAR.range
    ph["signal"] += (0.3 * np.exp(-1j * np.outer(delay, wavenumber(RADAR.frequency)))).astype("c8")
    rows = ss.scatterer_table(ss.reconstruct(ph, BOX)).query("probability >= 0.95")
    assert (rows.kind == "arc").sum() == 1
    assert len(rows) <= 6


def test_certain_rows_of_measured_vehicles_stay_when_the_box_moves(measured):
    ph, stays = ss.load(measured / "gotcha").load(), []
    for x, y in (22.7, -28.8), (20.7, -18.7), (10.0, -22.0):
        here, there = (
            ss.scatterer_table(ss.reconstruct(ph, ss.Grid((x + d, y - d, 0), (8, 8, 0)))) for d in (0, 0.2)
        )
        sure = here[(here.probability >= 0.95) & (abs(here.x - x) < 3.3) & (abs(here.y - y) < 3.3)]
        stays += list(cdist(sure[["x", "y"]], there[["x", "y"]]).min(axis=1) < 0.15)
    assert len(stays) >= 20
    assert np.mean(stays) >= 0.95
