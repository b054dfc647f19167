import numpy as np
import pytest
import xarray as xr

import sarsparse as ss

FREQUENCY = np.linspace(9e9, 10e9, 40)
AZIMUTH = np.linspace(-2, 2, 30)


@pytest.fixture
def given(scene):
    antenna = scene.flight(AZIMUTH, 30)
    signal = scene.echoes(antenna, np.linalg.norm(antenna, axis=1), FREQUENCY)
    return {"signal": signal, "frequency": FREQUENCY, "antenna": antenna, "phase_sign": -1}


def test_every_way_to_give_one_collection_agrees(given, scene):
    ph, signal = ss.from_arrays(**given), given["signal"]
    assert scene.misfit(ph) < 1e-5
    for change in (
        {"signal": signal.conj(), "phase_sign": 1},
        {"signal": signal.T, "antenna": given["antenna"].T, "frequency": FREQUENCY[:, None]},
        {"signal": signal[:, ::-1], "frequency": FREQUENCY[::-1]},
        {"signal": xr.DataArray(signal), "polarization": ["hh"] * 30},
        {"reference_range": np.full(30, 10158, "f4")},
    ):
        xr.testing.assert_allclose(ss.from_arrays(**given | change), ph, rtol=1e-14, atol=0)


def test_far_field_angles_give_plane_waves(given, scene):
    sights = given["antenna"] / 10158
    signal = np.exp(4j * np.pi / 299_792_458 * np.outer(sights @ [20, -30, 2], FREQUENCY))
    ph = ss.from_arrays(signal, FREQUENCY, azimuth=AZIMUTH, elevation=30, phase_sign=-1)
    assert scene.matched_filter(ph, np.array([[20, -30, 2]]))[0] == pytest.approx(1, abs=3e-3)


def test_the_arrays_of_the_caller_are_left_alone(given):
    signal = given["signal"].astype("c8")
    ss.from_arrays(**given | {"signal": signal, "phase_sign": 1})
    np.testing.assert_array_equal(signal, given["signal"].astype("c8"))


def test_masked_and_unplaced_pulses_are_dead_on_any_scale(given):
    signal = np.ma.masked_array(given["signal"] * 1e-80)
    signal[3, 4], given["antenna"][9, 0] = np.ma.masked, np.nan
    ph = ss.from_arrays(**given | {"signal": signal})
    assert ss.describe(ph).dead_pulses == 2
    assert complex(ph["signal"][0, 0]) * ph.attrs["signal_unit"] / signal[0, 0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"phase_sign": 0}, "phase_sign"),
        ({"signal": np.ones((30, 40))}, "must be complex"),
        ({"signal": np.ones((30, 41), complex)}, r"shape \(pulses, 40\)"),
        ({"signal": np.ones((29, 40), complex)}, "29 pulses, but antenna has 30"),
        ({"signal": np.broadcast_to(1j, (10**8, 40))}, "32.0 GB; the limits"),
        ({"frequency": FREQUENCY / 1e9}, "in Hz"),
        ({"frequency": np.geomspace(9e9, 1e10, 40)}, "evenly spaced"),
        ({"antenna": None}, "give either"),
        ({"azimuth": AZIMUTH}, "give either"),
        ({"antenna": None, "azimuth": AZIMUTH, "elevation": 120}, "±90"),
        ({"pass_id": [1, 2]}, "each of 30 pulses"),
        ({"pass_id": 1.5}, "whole numbers"),
        ({"polarization": "HHH"}, "one of HH"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(given, change, cause):
    with pytest.raises(ss.InputError, match=cause):
        ss.from_arrays(**given | change)
