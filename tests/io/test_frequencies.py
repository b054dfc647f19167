import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sarsparse as ss
from sarsparse.io.frequencies import frequency_grid
from sarsparse.phase_history import tracks


@settings(max_examples=300)
@given(st.integers(0, 2**32))
def test_rounded_and_notched_frequencies_give_the_clean_grid(seed):
    rng = np.random.default_rng(seed)
    count, start, step = rng.integers(64, 500), rng.uniform(1e9, 9e10), 10 ** rng.uniform(6.4, 7.3)
    kept = np.ones(count, bool)
    for first in rng.integers(5, count - 15, rng.integers(4)):
        kept[first : first + rng.integers(2, 9)] = False
    places = np.flatnonzero(kept)
    clean, unit = start + step * places, rng.choice([1, 1e3, 1e5, 1e6])
    grid = frequency_grid(np.round(clean / unit) * unit)
    assert grid.places.tolist() == places.tolist()
    assert abs(grid.start + grid.step * places - clean).max() < 0.6 * unit + 1e-3


@pytest.mark.parametrize(
    ("frequency", "step", "last"),
    [
        (np.linspace(9.288e9, 9.910e9, 424).round(-6), 1.47045e6, 423),  # also a grid of 1 MHz, with notches
        (np.delete(9e9 + 1e6 * np.arange(100), 50), 1e6, 99),  # also a rounded grid with none
        (np.delete(9e9 + 1e6 * np.arange(100), [10, 11, 20, 30, 31, 32, 33]), 1e6, 99),
        (np.array([float(f"{f:.4g}") for f in np.linspace(8e9, 12e9, 128)]), 31.496e6, 127),
        (np.linspace(9.3e9, 9.9e9, 96).round(-6).astype("f4").astype(float), 6.3158e6, 95),
    ],
)
def test_grids_that_could_be_read_two_ways(frequency, step, last):
    grid = frequency_grid(frequency)
    assert (grid.step, grid.places[-1]) == (pytest.approx(step, rel=3e-4), last)


@pytest.mark.parametrize(
    "frequency",
    [np.geomspace(9e9, 1e10, 40).round(-6), np.r_[9e9 + 5e6 * np.arange(20), 9.5e9 + 7e6 * np.arange(20)]],
)
def test_uneven_frequencies_are_refused(frequency):
    with pytest.raises(ss.InputError, match="evenly spaced"):
        frequency_grid(frequency)


@pytest.mark.parametrize("blank", [0, np.nan])
def test_a_notch_may_be_left_out_or_blank(blank, scene):
    antenna, frequency = scene.flight(np.linspace(0, 2, 30), 30), np.linspace(9e9, 1e10, 40)
    signal, kept = scene.echoes(antenna, np.full(30, 10158), frequency), np.r_[:11, 17:40]
    short = ss.from_arrays(signal[:, kept], frequency[kept], antenna=antenna, phase_sign=-1)
    signal[:, 11:17] = blank
    (one,), (other,) = (
        tracks(short),
        tracks(ss.from_arrays(signal, frequency, antenna=antenna, phase_sign=-1)),
    )
    assert scene.misfit(short) < 1e-5
    np.testing.assert_array_equal(one.signal, other.signal)
    np.testing.assert_allclose(one.frequency, other.frequency)
