import numpy as np
import pandas as pd
import pytest

import sarsparse as ss
from sarsparse.geometry import direction, unit
from sarsparse.phase_history import wavenumber

RADAR = ss.Radar(samples=48, pulses_per_degree=10, elevations=(43, 44.5, 45, 46))
ORIGIN = {"x": 0, "y": 0, "z": 0}


def response(ph, position, radar=RADAR):
    delay = np.linalg.norm(ph.antenna.values - position, axis=1) - ph.reference_range.values
    return np.exp(-1j * np.outer(delay, wavenumber(radar.frequency)))


def channel(ph, name):
    return ph.isel(pulse=ph.polarization.values == name)


@pytest.mark.parametrize("radar", [RADAR, ss.Radar(band=(1e9, 2e9), samples=31, range=40, elevations=(20,))])
def test_points_are_exact_spherical_waves(radar):
    points, hh, vv = np.array([[20.7, -18.7, 1], [-3, 2, 0]]), [1, 2j], [0.5, -1]
    scene = dict(zip("xyz", points.T, strict=True), HH=hh, VV=vv)
    ph = ss.simulate(scene, radar, (358, 1), noise=0)
    for name, amplitudes in (("HH", hh), ("VV", vv)):
        part = channel(ph, name)
        truth = sum(a * response(part, point, radar) for a, point in zip(amplitudes, points, strict=True))
        np.testing.assert_allclose(part.signal, truth, atol=1e-6)


@pytest.mark.parametrize(("bounce", "sign"), [("odd", 1), ("even", -1)])
def test_snr_and_bounce(bounce, sign):
    scene = ORIGIN | {"snr_db": 50, "bounce": bounce}
    ph = ss.simulate(scene, RADAR, noise=0.01)
    hh, vv = (channel(ph, name).signal.values for name in ("HH", "VV"))
    assert hh.std() == pytest.approx(0.01, rel=0.03)
    assert 10 * np.log10(abs(hh.mean()) ** 2 * hh.size / 0.01**2) == pytest.approx(50, abs=0.1)
    assert vv.mean() / hh.mean() == pytest.approx(sign, abs=0.02)


def test_a_far_line_is_a_sinc_at_every_aspect():
    radar = ss.Radar(samples=8, pulses_per_degree=2, range=1e7, elevations=(5,), polarizations=("HH",))
    ph = ss.simulate(ORIGIN | {"HH": 1, "length": 3, "heading_deg": 30}, radar, (0, 180), noise=0)
    along = unit(ph.antenna.values) @ direction(30, 0)
    np.testing.assert_allclose(
        ph.signal, np.sinc(np.outer(along, wavenumber(radar.frequency)) * 1.5 / np.pi), atol=1e-4
    )


def test_a_top_hat_returns_from_the_near_rim_with_even_bounce():
    ph = ss.simulate(ORIGIN | {"snr_db": 40, "radius": 1}, RADAR, (80, 100), noise=0)
    ratio = ph.signal.values / response(ph, direction(ph.azimuth.values, 0))
    np.testing.assert_allclose(
        ratio / ratio[0, 0] * np.where(ph.polarization == "HH", 1, -1)[:, None], 1, atol=1e-5
    )


def test_beamwidth_is_the_half_power_width_and_blanks_are_isotropic():
    scene = pd.DataFrame(
        [ORIGIN | {"HH": 1, "VV": 0, "facing_deg": 0.05, "beamwidth_deg": 10}, ORIGIN | {"HH": 0, "VV": 1}]
    )
    ph = ss.simulate(scene, RADAR, (350, 10), noise=0)
    power = abs(channel(ph, "HH").signal.values[[50, 100, 150], 0]) ** 2
    np.testing.assert_allclose(power, [0.5, 1, 0.5], atol=1e-5)
    np.testing.assert_allclose(channel(ph, "VV").signal, 1, atol=1e-6)


def test_clutter_level_in_the_image_of_one_pass():
    radar = ss.Radar(samples=48, pulses_per_degree=10, elevations=(44, 45), polarizations=("HH",))
    ph = ss.simulate({}, radar, noise=0, clutter=ss.Clutter(db=10, size=9)).isel(pulse=slice(50))
    places = np.random.default_rng(0).uniform(-4, 4, (500, 3)) * [1, 1, 0]
    pixels = np.array([np.vdot(response(ph, place), ph.signal) for place in places])
    assert 10 * np.log10(np.mean(abs(pixels) ** 2) / ph.signal.size) == pytest.approx(10, abs=1)


def test_system_errors_are_the_stated_gains():
    errors = ss.SystemErrors(pulse_phase=0, channel_drift=0, pass_phase=(0, 0.1, 0.2, -0.3))
    ph = ss.simulate(ORIGIN | {"HH": 1, "VV": 1}, RADAR, noise=0, errors=errors)
    passband = errors.passband(RADAR)
    phase = np.take(errors.pass_phase, ph.pass_id - 1) + 0.5 * (ph.polarization.values == "VV")
    np.testing.assert_allclose(ph.signal, np.outer(np.exp(1j * phase), passband), atol=1e-5)
    assert (20 * np.log10(abs(passband))).std() == pytest.approx(0.8)
    assert np.polyfit(RADAR.elevations, ss.SystemErrors().pass_phases(RADAR), 1) == pytest.approx(0, abs=1e-9)
    slow = ss.SystemErrors(pass_phase=0).pulse_phases(RADAR, np.arange(0, 360, 0.05))[:, 0]
    assert slow.std() == pytest.approx(0.1, rel=0.1)


def test_the_seed_fixes_everything():
    first, again, other = (ss.simulate(ORIGIN | {"snr_db": 20}, RADAR, seed=seed) for seed in (1, 1, 2))
    assert first.identical(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ({"x": 0, "y": 0, "snr_db": 9}, "x, y and z"),
        (ORIGIN, "snr_db"),
        (ORIGIN | {"snr_db": np.nan}, "finite strength"),
        (ORIGIN | {"snr_db": 9, "bounce": "triple"}, "bounce"),
        (ORIGIN | {"snr_db": 9, "length": -1}, "negative"),
        (ORIGIN | {"x": [1, 2], "snr_db": [1, 2, 3]}, "equally long"),
    ],
)
def test_bad_scenes_are_named(scene, message):
    with pytest.raises(ss.InputError, match=message):
        ss.simulate(scene, RADAR)
