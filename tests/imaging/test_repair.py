"""Faulty data is repaired, and sound data is left exactly as it is."""

import numpy as np
import pytest
from scene_families import FAMILIES, make

import sarsparse as ss
from sarsparse.imaging.repair import repaired
from sarsparse.phase_history import tracks, wavenumber

ONE_PASS = ss.Radar(samples=96, pulses_per_degree=24, elevations=(45,), polarizations=("HH",))
PASSES = ss.Radar(samples=64, pulses_per_degree=16, elevations=(43, 44, 44.6, 46), polarizations=("HH",))
PLANE = ss.Grid((0, 0, 0), (8, 8, 0), 0.05)


def points(seed, count=8, snr_db=(32, 42)):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(-3, 3, (2, count))
    return {"x": x, "y": y, "z": 0.0, "snr_db": rng.uniform(*snr_db, count)}


def gauss(rng, *shape):
    return rng.normal(scale=0.5**0.5, size=(*shape, 2)) @ [1, 1j]


def changed(ph, signal):
    return ph.assign(signal=(("pulse", "sample"), signal.astype(np.complex64)))


def wander(rng, count, rms):
    """A smooth curve with no mean or slope."""
    time, orders = np.linspace(0, 1, count), np.arange(2, 7)
    curve = (rng.normal(size=5) / orders**1.5) @ np.cos(np.pi * np.outer(orders, time))
    curve -= np.polyval(np.polyfit(time, curve, 1), time)
    return rms * curve / curve.std()


def delayed(ph, shift):
    frequency = ph["start_frequency"].values[:, None] + np.outer(ph["frequency_step"], ph["sample"])
    return changed(ph, ph["signal"].values * np.exp(-1j * wavenumber(frequency) * shift[:, None]))


def error_db(image, truth):
    return 20 * np.log10(float(abs(image - truth).max() / truth.max()))


def arc(radius, length):
    """A panel that bulges toward the radar, as close points. Its echo is a chirp that could be focused."""
    y = np.linspace(-length / 2, length / 2, 400)
    turned = (-(y**2) / (2 * radius) + 1j * y) * np.exp(1j * np.radians(2.5))
    return {"x": turned.real, "y": turned.imag, "z": 0.0, "HH": 0.1}


SOUND = {
    "points": lambda seed: ss.simulate(points(seed, 30), PASSES, seed=seed),
    "no noise": lambda seed: ss.simulate(points(seed, 3), ONE_PASS, noise=0, seed=seed),
    "noise": lambda seed: ss.simulate(points(seed, 1, (-30, -30)), PASSES, seed=seed),
    "clutter": lambda seed: ss.simulate(points(seed, 1), ONE_PASS, clutter=ss.Clutter(db=25), seed=seed),
    "system errors": lambda seed: ss.simulate(points(seed), PASSES, errors=ss.SystemErrors(seed=seed)),
    "flash": lambda seed: ss.simulate(
        {"x": [0], "y": 0, "z": 0, "snr_db": 80, "length": 1.5 * seed + 1, "heading_deg": 91 + seed},
        ONE_PASS,
        noise=seed % 2,
    ),
    "curved panel": lambda seed: ss.simulate(arc(20 * seed + 30, 2.5), PASSES, seed=seed),
    "raised in a wide look": lambda seed: ss.simulate(
        points(seed) | {"z": 2.0}, ONE_PASS, azimuth=(0, 15), seed=seed
    ),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", SOUND)
def test_sound_data_is_untouched(kind, seed):
    loaded = list(tracks(SOUND[kind](seed)))
    mended = repaired(loaded)
    assert mended.faults.notes() == []
    for before, after in zip(loaded, mended.tracks, strict=True):
        assert after.weight == 1 and np.array_equal(before.stored, after.stored)


def test_measured_data_is_untouched(measured):
    for path in (measured / "gotcha", *measured.glob("mstar/*")):
        assert repaired(tracks(ss.load(path))).faults.notes() == []


def loud_pulses(signal, rng):
    signal[[7, 60, 61]] *= 30
    return "3 loud pulses of pass 1"


def burst(signal, rng):
    signal[40:48] += 10 * gauss(rng, 8, signal.shape[1])
    return "8 loud pulses"


def jammer(signal, rng):
    signal[:, 30:34] += 30 * gauss(rng, len(signal), 4)
    return "4 jammed or missing frequencies"


def weak_tone(signal, rng):
    signal[:, 51] += 2.5
    return "1 jammed or missing frequency"


def spikes(signal, rng):
    signal[np.arange(0, 100, 5), rng.choice(96, 20, replace=False)] += 200
    return "20 lost or spiked samples"


def scattered_nan(signal, rng):
    signal[np.arange(120), rng.integers(96, size=120)] = np.nan
    return "120 lost or spiked samples"


def lost_frequency(signal, rng):
    signal[:, 20] = np.inf
    return ""


def lost_block(signal, rng):
    signal[50:62] = 0
    return ""


@pytest.mark.parametrize("scale", [1, 1e-20])
@pytest.mark.parametrize(
    "spoil", [loud_pulses, burst, jammer, weak_tone, spikes, scattered_nan, lost_frequency, lost_block]
)
def test_images_of_faulty_data_are_those_of_sound_data(spoil, scale):
    ph = ss.simulate(points(1, snr_db=(35, 45)), ONE_PASS)
    signal = ph["signal"].values.copy()
    said = spoil(signal, np.random.default_rng(0))
    image = ss.image(changed(ph, (signal.view(np.float32) * scale).view(np.complex64)), PLANE)
    assert said in image.attrs["notes"]
    assert error_db(image / scale, ss.image(ph, PLANE)) < -30


def test_a_dc_offset_goes_unless_it_could_be_a_point_at_the_centre():
    ph = ss.simulate(points(4), ONE_PASS)
    assert repaired(tracks(changed(ph, ph["signal"].values + 3))).faults.notes() == []
    jitter = np.random.default_rng(0).normal(0, 0.02, 120)
    ph = delayed(ph, -jitter).assign(reference_range=ph["reference_range"] + jitter)
    image = ss.image(changed(ph, ph["signal"].values + 3), PLANE)
    assert "DC offset" in image.attrs["notes"] and error_db(image, ss.image(ph, PLANE)) < -28


def test_a_noisy_pass_counts_for_its_worth():
    ph = ss.simulate(points(2), PASSES, noise=1)
    noise = 10 * gauss(np.random.default_rng(0), *ph["signal"].shape) * (ph["pass_id"].values == 2)[:, None]
    spoiled = changed(ph, ph["signal"].values + noise)
    weights = [track.weight for track in repaired(tracks(spoiled)).tracks]
    assert weights == pytest.approx([1, 1 / 101, 1, 1], rel=0.5)
    others = ss.image(ph.isel(pulse=ph["pass_id"] != 2), PLANE)
    assert error_db(ss.image(spoiled, PLANE), others) < -35
    assert error_db(ss.image(spoiled, PLANE, repair=False), others) > -25


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("of_range", [True, False])
def test_autofocus_finds_the_error(of_range, seed):
    ph = ss.simulate(points(seed, 12), ONE_PASS, seed=seed)
    phase = wander(np.random.default_rng(seed), ph.sizes["pulse"], 8)
    spoiled = changed(ph, ph["signal"].values * np.exp(1j * phase)[:, None])
    error = repaired(tracks(delayed(ph, -phase / 402) if of_range else spoiled)).errors[1]
    assert np.std(error.phase - phase) < 0.2
    assert (error.metres_per_radian != 0) == of_range


@pytest.mark.parametrize("seed", range(4))
def test_autofocus_counts_the_turns_across_lost_pulses(seed):
    ph = ss.simulate(points(seed, 12), ONE_PASS, seed=seed)
    phase = wander(np.random.default_rng(seed), ph.sizes["pulse"], 6)
    signal = ph["signal"].values * np.exp(1j * phase)[:, None]
    signal[70:80] = np.nan
    assert np.std(repaired(tracks(changed(ph, signal))).errors[1].phase - phase) < 0.4


def test_passes_that_wander_apart_are_brought_to_one_place():
    rng, ph = np.random.default_rng(0), ss.simulate(points(3, 10, (40, 48)), PASSES)
    time = np.linspace(-1, 1, 80)
    shift = np.concatenate([wander(rng, 80, 0.01) + drift * time for drift in (0.02, -0.01, 0, -0.01)])
    images = (ss.image(data, PLANE, per_pass=True) for data in (delayed(ph, shift), ph))
    assert error_db(*images) < -15


def test_the_measured_top_hat_comes_back(measured):
    ph, box = ss.load(measured / "gotcha").load(), ss.Grid((-16, 21, 0), (6, 6, 0), 0.04)
    spoiled = delayed(ph, wander(np.random.default_rng(0), ph.sizes["pulse"], 0.03))
    peak = ss.image(ph, box, repair=False).max()
    assert ss.image(spoiled, box, repair=False).max() < 0.5 * peak
    assert ss.image(spoiled, box).max() > 0.95 * peak


@pytest.mark.parametrize("seed", range(12))
def test_any_damage_leaves_finite_tracks(seed):
    rng = np.random.default_rng(seed)
    ph = ss.simulate(points(seed), ONE_PASS)
    ph = ph.isel(
        pulse=rng.permutation(120)[: rng.choice([1, 3, 40, 120])], sample=slice(rng.choice([1, 5, 96]))
    )
    signal = ph["signal"].values.copy()
    signal[rng.random(signal.shape) < rng.choice([0.01, 0.3, 0.9])] = rng.choice([np.nan, np.inf, 0, 3e38])
    for track in repaired(tracks(changed(ph, signal), damaged=True)).tracks:
        assert np.isfinite(track.stored).all()


@pytest.mark.parametrize("seed", [10, 12, 17])
def test_noise_is_not_focused_in_a_scene_of_faint_points(seed):
    ph, _ = make(FAMILIES["faint"], seed)
    assert "Autofocus" not in ss.image(ph, ss.Grid((0, 0, 0), (2, 2, 0))).attrs.get("notes", "")
