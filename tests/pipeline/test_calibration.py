import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import sarsparse as ss

RADAR = ss.Radar(samples=160, pulses_per_degree=40)
BOX = ss.Grid((0, 0, 0.8), (4, 3, 3))
CAR = pd.DataFrame(
    {
        "x": [-1.5, -0.6, 0.2, 1.1, 1.6],
        "y": [0.5, -0.7, 0.8, -0.2, 0.7],
        "z": [0.2, 1.3, 0.7, 0.0, 1.0],
        "snr_db": [38, 33, 40, 30, 35],
        "bounce": ["odd", "even", "even", "odd", "odd"],
    }
)
TOP_HAT = pd.DataFrame([{"x": -7, "y": 6, "z": 0, "snr_db": 50, "bounce": "even", "radius": 1.0}])
ERRORS = ss.SystemErrors(
    pass_phase=(1.2, 0.1, -0.7, 0.9, -0.3, 0.2, -1.2, -0.9), channel_phase=2.4, channel_drift=0.5
)


@pytest.fixture(scope="module")
def ph():
    return ss.simulate(pd.concat([CAR, TOP_HAT]), RADAR, (30, 40), errors=ERRORS)


@pytest.fixture(scope="module")
def calibration(ph, tmp_path_factory):
    path = tmp_path_factory.mktemp("calibration") / "hat.nc"
    ss.save(ss.calibrate(ph, (-7.1, 6.2, 0), radius=1.0), path)
    return ss.read_netcdf(path)


def errors_of(result):
    rows = ss.scatterer_table(result).query("probability >= 0.5")
    truth = CAR.iloc[cdist(rows[["x", "y", "z"]], CAR[["x", "y", "z"]]).argmin(axis=1)]
    return rows.z.values - truth.z.values, rows.bounce.values == truth.bounce.values


def test_a_top_hat_restores_heights_and_bounce(ph, calibration):
    plain, calibrated = (
        ss.reconstruct(ph, BOX, calibration=given, workers=1) for given in (None, calibration)
    )
    heights, right = errors_of(plain)
    assert abs(heights).min() > 0.03
    assert not right.any()
    heights, right = errors_of(calibrated)
    assert len(heights) == 2 * len(CAR)
    assert abs(heights).max() < 0.02
    assert right.all()
    assert (plain.shared_sigma_z > 0.01).all()
    assert (calibrated.shared_sigma_z < 0.005).all()


def test_the_passband_is_the_radars(calibration):
    fitted = np.interp(RADAR.frequency, calibration.frequency, calibration.passband)
    assert np.std(fitted - np.log(ERRORS.passband(RADAR))) < 0.05


def test_a_missing_reference_or_pass_is_named(ph, calibration):
    with pytest.raises(ss.InputError, match="no reference"):
        ss.calibrate(ph, (6, -6, 0))
    with pytest.raises(ss.InputError, match="pass 8"):
        ss.reconstruct(ph, BOX, calibration=calibration.isel(pass_id=slice(7)), workers=1)


def test_a_reference_aligns_passes_that_are_cells_apart_for_a_faint_target():
    ranges = np.array([0.6, -0.3, 0, 0.9, 0, -0.7, 0.2, -0.1])
    faint = CAR.assign(snr_db=17)
    ph = ss.simulate(pd.concat([faint, TOP_HAT]), RADAR, (30, 35), errors=ss.SystemErrors(track_error=ranges))
    calibration = ss.calibrate(ph, (-7, 6, 0), radius=1.0)
    assert calibration.range_offset.values[0] == pytest.approx(ranges, abs=0.015)
    result = ss.reconstruct(ph, BOX, calibration=calibration, workers=1)
    heights, right = errors_of(result)
    assert len(heights) == len(CAR) and abs(heights).max() < 0.06 and right.all()
    assert result.range_offset.values[0] == pytest.approx(ranges, abs=0.02)
