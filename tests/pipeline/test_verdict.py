"""The verdict fails on spoiled data that was not repaired, and passes what real targets do."""

import numpy as np
import pytest

import sarsparse as ss
from sarsparse.phase_history import wavenumber
from sarsparse.pipeline.summary import PLACES
from sarsparse.pipeline.verdict import with_verdict
from sarsparse.render.page_text import page_text
from sarsparse.spotlight.samples import spotlight

RADAR = ss.Radar(samples=64, pulses_per_degree=16, polarizations=("HH",))
BAND, TIME = np.linspace(*RADAR.band, 64), np.tile(np.linspace(-1, 1, 80), 8)
BOX = ss.Grid((0, 0, 0.5), (6, 6, 4))


def scene(seed, snr_db=(32, 42)):
    rng = np.random.default_rng(seed)
    x, y, z = rng.uniform([-2, -2, 0.3], [2, 2, 1.4], (10, 3)).T
    return {"x": x, "y": y, "z": z, "snr_db": rng.uniform(*snr_db, 10)}


def verdict(ph, left):
    """With no gains fitted, of a solver that leaves the signal `left`."""
    spot = spotlight(ph, BOX)
    rest = spotlight(ph.assign(signal=(("pulse", "sample"), left.astype(np.complex64))), BOX)
    values = {
        "band_gain": np.zeros((8, len(PLACES)), complex),
        "track_gain": np.zeros((1, 8, len(PLACES)), complex),
        **dict.fromkeys(("z", "sigma_z", "probability", "component_inclusion"), np.empty(0)),
        **dict.fromkeys(("rival_group", "rival_probability", "rival_coherence"), np.empty(0)),
        "ground_z": np.nan,
        "rival_members": np.empty((0, 1), int),
    }
    residual = [stack.samples for stack in rest.rescaled(spot.scale / rest.scale).stacks]
    return with_verdict(spot, residual, values)["verdict"]


def gauss(rng):
    return rng.normal(scale=0.5**0.5, size=(640, 64, 2)) @ [1, 1j]


PASS = np.repeat(np.arange(8), 80)[:, None]
# verdict, then functions of a generator: a gain that the solver absorbs in ghosts, and what it leaves
FAULTS = [
    ("good", lambda rng: 1, lambda rng: 0),
    ("loud pulse", lambda rng: 1, lambda rng: 40 * gauss(rng) * (np.arange(640) == 200)[:, None]),
    ("loud frequency", lambda rng: 1, lambda rng: 30.0 * (np.arange(64) == rng.integers(8, 56))),
    ("noisy pass", lambda rng: 1, lambda rng: 4 * gauss(rng) * (PASS == 2)),
    ("defocused", lambda rng: np.exp(9j * TIME**2 + 2j * TIME**3)[:, None], lambda rng: 0),
    ("misaligned passes", lambda rng: np.exp(2j * np.pi * rng.random(8))[PASS], lambda rng: 0),
    (
        "misaligned passes",
        lambda rng: np.exp(0.15j * wavenumber(BAND - BAND.mean()) * (PASS == 3)),
        lambda rng: 0,
    ),
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("expected", "gain", "added"), FAULTS)
def test_each_fault_is_named(expected, gain, added, seed):
    rng, ph = np.random.default_rng(seed), ss.simulate(scene(seed), RADAR, noise=0)
    left = gauss(rng) + added(rng)
    ph["signal"].values[:] = ph["signal"].values * gain(rng) + left
    assert verdict(ph, left) == expected


@pytest.mark.parametrize("seed", range(6))
def test_a_flash_passes_even_if_it_is_poorly_fitted(seed):
    rng = np.random.default_rng(seed)
    lines = {"x": [1, 0.6], "y": 0, "z": [0, 0.9], "snr_db": [65, 55], "length": 4.5}
    ph = ss.simulate(lines | {"heading_deg": 92.5 + rng.uniform(-2, 2)}, RADAR, noise=0)
    noise = gauss(rng)
    left = noise + 0.1 * ph["signal"].values
    ph["signal"].values[:] += noise
    assert verdict(ph, left) == "good"


def test_the_wrong_phase_sign_is_named_and_nothing_stays_certain():
    ph = ss.simulate(scene(0), RADAR)
    good = ss.reconstruct(ph, BOX, workers=1)
    assert good["verdict"].item() == "good" and "verdict" not in good.attrs["notes"]

    result = ss.reconstruct(ph.assign(signal=ph["signal"].conj()), BOX, workers=1)
    assert result["verdict"].item() == "underground" and not result["residual_is_noise"].item()
    assert "phase sign" in result.attrs["notes"]
    assert result["probability"].max() == pytest.approx(0.6)
    assert np.bincount(result["rival_group"], result["rival_probability"]) == pytest.approx(1)
    assert len(ss.draw_scenes(result, 200)) / 200 == pytest.approx(6, abs=0.5)
    assert ("Verdict", "bad: underground") in page_text(result, ss.ambiguities(result))["facts"]["Fit"]


@pytest.mark.parametrize("which", ["elevation", "azimuth"])
def test_angles_in_radians_are_named(which):
    ph = ss.simulate(scene(1), RADAR)
    angles = {name: ph[name].values for name in ("azimuth", "elevation")}
    angles[which] = np.radians(angles[which])
    mistaken = ss.from_arrays(
        ph["signal"].values, BAND, pass_id=ph["pass_id"].values, phase_sign=-1, **angles
    )
    assert "radians" in ss.reconstruct(mistaken, ss.Grid((0, 0, 0), (6, 6, 0)), workers=1).attrs["notes"]


def test_measured_vehicles_pass(measured):
    for name, center in ("mstar/BMP2_HB03787.000", (0, 0, 0)), ("gotcha", (20.7, -18.7, 0)):
        assert (
            ss.reconstruct(ss.load(measured / name), ss.Grid(center, (8, 8, 0)), workers=1)["verdict"].item()
            == "good"
        )
