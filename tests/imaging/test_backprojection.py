import tracemalloc
from dataclasses import replace

import numba
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import windows

import sarsparse as ss
from sarsparse.geometry import direction
from sarsparse.imaging import _subapertures, backprojection
from sarsparse.imaging.backprojection import matched_filter
from sarsparse.phase_history import build, wavenumber

RADAR = ss.Radar(samples=64, pulses_per_degree=16, elevations=(43, 44, 45.5))
POINT = {"x": 1.2, "y": -0.7, "z": 0.4, "HH": 2 - 1j, "VV": 0.5j}
BOX = ss.Grid((1.2, -0.7, 0.4), (4, 4, 2), 0.1)


def direct_sum(ph, positions):
    """The float64 matched filter of one channel, straight from the Dataset."""
    live = ph["sample"].values < ph.sample_count.values[:, None]
    k = wavenumber(ph.start_frequency.values[:, None] + np.outer(ph.frequency_step, ph["sample"]))
    delays = np.linalg.norm(ph.antenna.values - positions[:, None], axis=-1) - ph.reference_range.values
    signal = np.where(live, ph.signal.values, 0)
    return np.array([np.vdot(np.exp(-1j * k * delay[:, None]), signal) for delay in delays]) / live.sum()


def error_db(values, ph, grid, count=40):
    """Against the direct sum, on random voxels and the corners."""
    corners = np.arange(values.size).reshape(grid.shape)[np.ix_(*[[0, -1]] * 3)].ravel()
    voxels = np.append(np.random.default_rng(0).integers(values.size, size=count), corners)
    truth = direct_sum(ph, grid.positions(voxels))
    return 20 * np.log10(np.linalg.norm(np.ravel(values)[voxels] - truth) / np.linalg.norm(truth))


def noise_history(antenna, start, step, samples, seed=0, pass_id=1):
    signal = np.random.default_rng(seed).normal(size=(len(antenna), samples, 2)) @ [1, 1j]
    return build(
        signal.astype(np.complex64),
        antenna=antenna,
        reference_range=np.linalg.norm(antenna, axis=1),
        start_frequency=start,
        frequency_step=step,
        sample_count=samples,
        pass_id=pass_id,
        polarization="HH",
    )


def random_collection(seed):
    """A bent, jittered track and a grid, from short range to the far field and from VHF to Ka band."""
    rng = np.random.default_rng(seed)
    distance, start = 10 ** rng.choice([0.7, 1, 1.3, 1.7, 2, 3, 4, 9]), 10 ** rng.uniform(8.3, 10.5)
    band, samples, pulses = (
        start * rng.choice([0.02, 0.07, 0.3, 1]),
        rng.integers(8, 50),
        rng.integers(40, 300),
    )
    place = np.linspace(0, 1, pulses)
    azimuth = rng.uniform(0, 360) + rng.choice([0.3, 2, 5, 20, 360]) * place
    elevation = rng.uniform(0, 85) + rng.choice([0, 0.3, 3]) * np.sin(5 * place)
    antenna = distance * direction(azimuth, elevation) + rng.normal(scale=1e-3, size=(pulses, 3))
    shape = rng.permutation([(150, 120, 1), (50, 40, 20), (200, 12, 5)][rng.integers(3)])
    spacing = rng.uniform(0.1, 1) * min(1.5e8 / band, 0.1)
    grid = ss.Grid(rng.normal(size=3), (shape - 1) * spacing, spacing)
    return noise_history(antenna, start, band / samples, samples, seed), grid


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_any_geometry_matches_the_direct_sum(seed):
    ph, grid = random_collection(seed)
    assert error_db(matched_filter(ph, grid, None), ph, grid) < -60


def test_measured_image_matches_the_direct_sum_and_finds_the_top_hat(measured):
    ph = ss.load(measured / "gotcha").load()
    for grid in ss.Grid((0, 0, 0), (102.2, 102.2, 0), 0.2), ss.Grid((20.7, -18.7, 1), (8, 8, 4), 0.1):
        assert error_db(ss.backproject(ph, grid).values, ph, grid) < -60
    image = abs(ss.backproject(ph, ss.Grid((-15, 20, 0), (6, 6, 0), 0.01)))
    peak = image[image.argmax(...)]
    assert np.hypot(peak.x + 16.00, peak.y - 21.03) < 0.05


@pytest.mark.parametrize("window", [None, "taylor", "hamming", "hann"])
def test_a_point_reads_its_amplitude(window):
    image = ss.backproject(ss.simulate(POINT, RADAR, (358, 3), noise=0), BOX, window)
    assert image.dims == ("polarization", "x", "y", "z")
    assert image.x.units == "m"
    at_point = image.sel(x=1.2, y=-0.7, z=0.4, method="nearest").sel(polarization=["HH", "VV"])
    np.testing.assert_allclose(at_point, [POINT["HH"], POINT["VV"]], rtol=1e-3)
    assert abs(image).max() == abs(at_point[0])


@pytest.mark.parametrize(("size", "axis"), [((8, 0, 0), "x"), ((0, 8, 0), "y")])
def test_the_taylor_window_holds_sidelobes_down(size, axis):
    ph = ss.simulate(POINT, replace(RADAR, elevations=(44,)), (357.5, 2.5), noise=0)
    cut = abs(ss.backproject(ph, ss.Grid(BOX.center, size, 0.02), "taylor")[0])
    assert cut.where(abs(cut[axis] - POINT[axis]) > 0.6).max() < cut.max() * 10 ** (-34 / 20)
    taper = backprojection._taper("taylor", np.arange(50.0), 49, 50)
    np.testing.assert_allclose(taper, windows.taylor(50, 5, 35, norm=False), atol=1e-5)


@pytest.mark.parametrize(
    "samples", [np.r_[:20, 33:64], np.r_[:2, 62:64], np.r_[5:64:2], np.r_[63:-1:-1], [7]]
)
def test_selections_of_samples(samples):
    ph = noise_history(1e4 * direction(np.linspace(30, 34, 80), 44), 9.3e9, 5e6, 64).isel(sample=samples)
    assert error_db(ss.backproject(ph, BOX).values, ph, BOX) < -60


def test_shuffled_tracks_with_their_own_frequency_grids():
    parts = [
        noise_history(1e4 * direction(np.linspace(200, 204, pulses), 40 + n), start, step, samples, n, n)
        for n, (pulses, start, step, samples) in enumerate([(70, 9.3e9, 9e6, 60), (83, 9.4e9, 7e6, 71)])
    ]
    ph = xr.concat(parts, "pulse", join="outer")
    ph = ph.isel(pulse=np.random.default_rng(0).permutation(ph.sizes["pulse"]))
    assert error_db(ss.backproject(ph, BOX).values, ph, BOX) < -60


def test_dead_pulses_do_not_dim_a_point_and_a_dead_channel_is_named():
    ph = ss.simulate(POINT, RADAR, noise=0)
    ph.signal[3:30] = 0
    ph.signal[40, 5] = np.nan
    assert abs(ss.backproject(ph, BOX)).max() == pytest.approx(abs(POINT["HH"]), rel=1e-3)
    ph.signal[ph.polarization.values == "VV"] = 0
    with pytest.raises(ss.InputError, match="VV pulse is dead"):
        ss.backproject(ph, BOX)


def test_threads_tiles_and_batches_do_not_change_the_image(monkeypatch):
    ph = ss.simulate(POINT, RADAR, noise=0.1)
    whole = ss.backproject(ph, BOX)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    np.testing.assert_allclose(ss.backproject(ph, BOX), whole, atol=1e-5)
    monkeypatch.setattr(backprojection, "_TILE_VOXELS", 10_000)
    monkeypatch.setattr(backprojection, "_BATCH_SAMPLES", 2_000)
    np.testing.assert_allclose(ss.backproject(ph, BOX), whole, atol=2e-3)


def test_subapertures_save_most_of_the_work(monkeypatch):
    readings, kernel = [], _subapertures.add_profiles

    def counted(out, along, across, antenna, *rest):
        readings.append(out.size * len(antenna))
        kernel(out, along, across, antenna, *rest)

    monkeypatch.setattr(_subapertures, "add_profiles", counted)
    ph = ss.simulate({}, ss.Radar(elevations=(45,), polarizations=("HH",)), (40, 45))
    image = ss.backproject(ph, ss.Grid((0, 0, 0), (80, 80, 0), 0.16))
    assert sum(readings) < image.size * ph.sizes["pulse"] / 6


def test_memory_beyond_the_image_is_bounded(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    ph = ss.simulate(POINT, replace(RADAR, elevations=(44,), polarizations=("HH",)))
    ss.backproject(ph, BOX)
    tracemalloc.start()
    image = ss.backproject(ph, ss.Grid((0, 0, 0), (8, 8, 2), 0.02))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - image.nbytes < 50e6 < image.nbytes / 2


def test_refusals():
    ph = ss.simulate(POINT, RADAR, (0, 90), noise=0)
    with pytest.raises(ss.InputError, match="outside the unambiguous scene"):
        ss.backproject(ph, ss.Grid((0, 30, 0), (4, 4, 0)))
    with pytest.warns(UserWarning, match="Left out, since the box lies outside"):
        ss.backproject(ph, ss.Grid((0, 10, 0), (4, 4, 0)))
    with pytest.raises(ss.InputError, match="window must be"):
        ss.backproject(ph, BOX, "kaiser")
    with pytest.raises(ss.InputError, match="expected phase history"):
        ss.backproject(ph.signal.values, BOX)
    with pytest.raises(ss.InputError, match=r"expected a sarsparse\.Grid"):
        ss.backproject(ph, (0, 0, 0))
    ph.antenna[5, 2] = np.nan
    with pytest.raises(ss.InputError, match="not a finite number"):
        ss.backproject(ph, BOX)
