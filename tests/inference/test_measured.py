"""The measured Gotcha files: one pass, HH, four degrees."""

import numpy as np
import pytest

import sarsparse as ss


@pytest.fixture(scope="module")
def ph(measured):
    return ss.load(measured / "gotcha").load()


def detections(ph, x, y, size=6):
    result = ss.reconstruct(ph, ss.Grid((x, y, 0), (size, size, 0)))
    return ss.scatterer_table(result).query("probability >= 0.5").sort_values("snr_db", ascending=False)


def test_the_top_hat_is_where_it_should_be_and_has_no_ghosts(ph):
    rows = detections(ph, -16, 21)
    assert 1 <= len(rows) <= 3
    assert np.hypot(rows.x.iloc[0] + 16.00, rows.y.iloc[0] - 21.03) < 0.05


def test_grass_and_road_are_empty(ph):
    assert len(detections(ph, 10, 35)) + len(detections(ph, -20, 12)) <= 1


def test_the_sentra_has_scatterers_on_it(ph):
    rows = detections(ph, 22.7, -28.8, 8)
    on_it = (abs(rows.y + 28.8) < 2.6) & rows.x.between(21.6, 25.2)  # its roof lays over toward +x
    assert on_it.sum() >= 15
    assert on_it.mean() > 0.85


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("shift", [0, 1e-4, 2e-4])  # m; the columns are so alike that rounding matters
def test_fbmp_on_the_dictionary_finds_the_top_hat(ph, shift):
    grid = ss.Grid((-16 + shift, 21, 0), (2, 2, 0), 0.04)
    operator = ss.dictionary(ph, grid)
    strongest = abs(ss.fbmp(operator, operator.data).mean).argmax()
    assert operator.positions(strongest) == pytest.approx([-16, 21.03, 0], abs=0.08)
