from itertools import product

import numpy as np
import pytest

import sarsparse as ss

SMALL = ss.Radar(samples=64, pulses_per_degree=12)


def error_db(estimate, truth):
    return 20 * np.log10(np.linalg.norm(estimate - truth) / np.linalg.norm(truth))


@pytest.fixture(scope="module")
def look():
    return ss.simulate({"x": [0.1, -0.3], "y": [0.2, 0.4], "z": [0.1, -0.2], "snr_db": 30}, SMALL, (40, 45))


@pytest.mark.parametrize("size", [(0.8, 0.7, 0.4), (0.5, 0.6, 0), (0, 0, 0)])
def test_operator_gram_and_adjoint_match_the_explicit_array(look, size):
    grid = ss.Grid((0.1, 0, 0), size, 0.1)
    operator, array = ss.dictionary(look, grid), ss.dictionary(look, grid, explicit=True)
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(count, 2)) @ [1, 1j] for count in array.shape[::-1])
    columns = np.arange(array.shape[1])
    assert np.linalg.norm(array, axis=0) == pytest.approx(1)
    assert error_db(operator @ x, array @ x) < -200
    assert np.vdot(y, operator @ x) == pytest.approx(np.vdot(operator.H @ y, x), rel=1e-10)
    assert operator.gram(columns, columns) == pytest.approx(array.conj().T @ array, abs=1e-10)
    for count in 3, 200:
        picks, values = np.linspace(0, len(columns) - 1, count).astype(int), np.exp(1j * np.arange(count))
        expected = array.conj().T @ (array[:, picks] @ values)
        assert operator.gram_product(picks, values) == pytest.approx(expected, abs=1e-9)


def corner_errors(radar_like, grid):
    """Each corner's column against spherical waves, written out and then spotlighted."""
    operator = ss.dictionary(radar_like, grid)
    frequency = radar_like.start_frequency + radar_like.frequency_step * radar_like["sample"]
    for corner in product(*[(0, count - 1) for count in grid.shape]):
        column = np.ravel_multi_index(corner, grid.shape)
        position = operator.positions(column)
        assert np.linalg.norm(position - grid.positions(column)) < 0.01
        delay = np.linalg.norm(radar_like.antenna - position, axis=1) - radar_like.reference_range.values
        echo = np.exp(-4j * np.pi * frequency.values * delay[:, None] / 299_792_458)
        y = ss.measurements(radar_like.assign(signal=(("pulse", "sample"), echo.astype("c8"))), grid)
        yield error_db(operator @ np.eye(1, operator.shape[1], column)[0], y)


def test_corner_columns_of_a_ten_metre_box_match_spherical_waves():
    radar = ss.Radar(samples=200, pulses_per_degree=50, polarizations=("HH",))
    ph = ss.simulate({"x": 0, "y": 0, "z": 0, "snr_db": 0}, radar, (40, 45))
    assert max(corner_errors(ph, ss.Grid((8, -6, 1), (10, 10, 10), 1))) < -55


def test_corner_columns_match_spherical_waves_on_the_measured_track(measured):
    ph = ss.load(measured / "gotcha")
    assert max(corner_errors(ph, ss.Grid((20.7, -18.7, 1), (10, 10, 10), 1))) < -55


def test_measurements_keep_the_noise_white():
    ph = ss.simulate({"x": 0, "y": 0, "z": 0, "snr_db": -50}, SMALL, noise=2.0)
    y = ss.measurements(ph, ss.Grid((0, 0, 0), (4, 4, 2)))
    assert np.mean(abs(y) ** 2) * 8 * 60 * 64 == pytest.approx(4, rel=0.06)
    assert abs(np.vdot(y[1:], y[:-1])) < 0.05 * np.vdot(y, y).real


def test_limits_and_bad_choices_are_refused_by_name(look):
    with pytest.raises(ss.InputError, match="GB.*explicit=False"):
        ss.dictionary(look, ss.Grid((0, 0, 0), (4, 4, 4), 0.04), explicit=True)
    with pytest.raises(ss.InputError, match="unambiguous"):
        ss.dictionary(look, ss.Grid((40, 40, 0), (1, 1, 1)))
    with pytest.raises(ss.InputError, match="'HV'"):
        ss.dictionary(look, ss.Grid((0, 0, 0), (1, 1, 1)), polarization="HV")
