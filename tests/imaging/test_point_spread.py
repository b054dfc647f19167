import numpy as np
import pytest

import sarsparse as ss

RADAR = ss.Radar(samples=40, pulses_per_degree=8)
GRID = ss.Grid((0, 0, 1), (1, 1, 3), 0.1)


def echo(position):
    """The unit-norm HH samples of a point, by the exact simulator."""
    scene = dict(zip("xyz", position, strict=True)) | {"HH": 1, "VV": 0}
    samples = ss.simulate(scene, RADAR, noise=0)
    samples = samples["signal"].values[samples["polarization"].values == "HH"].ravel()
    return samples / np.linalg.norm(samples)


@pytest.fixture(scope="module")
def ph():
    return ss.simulate({"x": [], "y": [], "z": []}, RADAR)


@pytest.fixture(scope="module")
def psf(ph):
    return ss.point_spread(ph, GRID)


@pytest.fixture(scope="module")
def sidelobe_coherence(psf):
    rise, elevation = psf["height_sidelobe_offset"].item(), np.radians(np.mean(RADAR.elevations))
    away = -rise * np.tan(elevation) * np.array([np.cos(np.radians(2.5)), np.sin(np.radians(2.5))])
    return abs(np.vdot(echo((0, 0, 0)), echo((*away, rise))))


@pytest.mark.parametrize("offset", [(0, 0, 0), (0.1, 0, 0), (0, -0.3, 0.1), (-0.7, 0, 0.7)])
def test_the_spread_is_the_coherence_of_two_simulated_echoes(psf, offset):
    stated = psf["spread"].sel(dict(zip("xyz", offset, strict=True)), method="nearest").item()
    assert stated == pytest.approx(abs(np.vdot(echo((0, 0, 1)), echo(np.add((0, 0, 1), offset)))), abs=3e-3)


def test_the_sidelobe_is_that_of_simulated_echoes(psf, sidelobe_coherence):
    assert 10 ** (psf["height_sidelobe_db"].item() / 20) == pytest.approx(sidelobe_coherence, abs=0.01)


def test_coherence_is_that_of_the_explicit_dictionary(ph):
    grid = ss.Grid((0, 0, 1), (0.4, 0.4, 0.6), 0.2)
    A = ss.dictionary(ph, grid, explicit=True)
    gram = abs(A.conj().T @ A) - np.eye(A.shape[1])
    assert ss.point_spread(ph, grid)["coherence"].item() == pytest.approx(gram.max(), abs=3e-3)


@pytest.mark.parametrize(("snr_db", "least"), [(10, 0.4), (17, 0.75)])
def test_height_confusion_bounds_the_simulated_rate_closely(psf, sidelobe_coherence, snr_db, least):
    normal = np.random.default_rng(0).normal(size=(3, 1_000_000, 2, 2)).view(complex)[..., 0] / np.sqrt(2)
    true = 10 ** (snr_db / 20) * normal[0] + normal[1]
    wrong = sidelobe_coherence * true + np.sqrt(1 - sidelobe_coherence**2) * normal[2]
    rate = np.mean((abs(wrong) ** 2 - abs(true) ** 2).sum(axis=1) > 0)
    assert least < rate / ss.height_confusion(psf, snr_db) < 1.03


def test_confusion_falls_with_snr_and_is_total_at_no_distance(psf):
    chances = ss.height_confusion(psf, [[20], [30]], [0, 0.05, -0.5])
    assert (chances[:, 0] == 1).all()
    assert chances[0, 1:] == pytest.approx(100 * chances[1, 1:])


def test_one_pass_has_no_sidelobe_and_confuses_every_height(ph):
    psf = ss.point_spread(ph.isel(pulse=ph["pass_id"].values == 1), GRID)
    assert np.isnan(psf["height_sidelobe_db"].item())
    assert ss.height_confusion(psf, 10, 0.5) == 1
    with pytest.raises(ss.InputError, match="no height sidelobe"):
        ss.height_confusion(psf, 20)


def test_bad_requests_are_refused(ph, psf):
    with pytest.raises(ss.InputError, match="within the height"):
        ss.height_confusion(psf, 20, 4)
    with pytest.raises(ss.InputError, match="point_spread returns"):
        ss.height_confusion(ph, 20)
    with pytest.raises(ss.InputError, match="larger spacing"):
        ss.point_spread(ph, ss.Grid((0, 0, 0), (30, 30, 30), 0.1))
