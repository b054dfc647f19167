import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.signal.windows import taylor

import sarsparse as ss
from sarsparse.phase_history import tracks

CHIPS = ["BMP2_HB03787.000", "BTR70_HB03787.004", "T72_HB03787.015"]
SLANT = np.cos(np.radians(17.09375))
HEADER = {
    "PhoenixHeaderLength": "01000",
    "native_header_length": 8,
    "NumberOfColumns": 48,
    "NumberOfRows": 64,
    "MeasuredDepression": 30,
    "RadarPosition": "bottom",
    "CenterFrequency": "9.60 GHz",
    "Bandwidth": "0.562 GHz",
    "RangeWeighting": "-35dB_Taylor",
    "CrossRangeWeighting": "-35dB_Taylor",
    "RangeResolution": 0.3,
    "CrossRangeResolution": 0.3,
    "RangePixelSpacing": 0.2,
    "CrossRangePixelSpacing": 0.2,
    "Polarization": "HH",
    "TargetType": "t72_tank",
    "TargetAz": 10.79,
}


def point_chip(**changes):
    """A file with one point, whose peak of 3 lies at row 20 and column 30."""

    def response(size, peak):
        bins = np.arange(size * 3 // 4) - (size * 3 // 4 - 1) / 2
        weights = taylor(len(bins), 4, 35)
        return np.exp(2j * np.pi * np.outer(np.arange(size) - peak, bins) / size) @ weights / weights.sum()

    chip = 3 * np.outer(response(64, 20), response(48, 30))
    lines = "".join(f"{key}= {value}\n" for key, value in (HEADER | changes).items())
    text = f"\n[PhoenixHeaderVer01.04]\n{lines}[EndofPhoenixHeader]\n".ljust(1008)
    return text.encode() + np.array([abs(chip), np.angle(chip)], ">f4").tobytes()


def test_a_point_lands_on_the_stated_ground_position(scene, tmp_path):
    (tmp_path / "point.015").write_bytes(point_chip())
    ph = ss.load(tmp_path)
    place = np.array([[(30 - 24) * 0.2, (32 - 20) * 0.2 / np.cos(np.radians(30)), 0]])
    assert abs(scene.matched_filter(ph, place)[0]) == pytest.approx(3, rel=0.02)
    np.testing.assert_allclose(abs(ph["signal"][3:-3, 3:-3]), 3, rtol=0.1)


def test_the_result_keeps_the_name_and_azimuth_of_the_target(tmp_path):
    (tmp_path / "point.015").write_bytes(point_chip())
    result = ss.reconstruct(ss.load(tmp_path), ss.Grid((0, 0, 0), (2, 2, 0)))
    assert (result.attrs["target_type"], result.attrs["target_azimuth"]) == ("t72_tank", 10.79)


def pixels(path):
    magnitude, phase = np.frombuffer(path.read_bytes()[-8 * 128**2 :], ">f4").reshape(2, 128, 128)
    return magnitude * np.exp(1j * phase)


def correlation(path):
    """Of the chip with the Taylor-weighted plane-wave image of its phase history, on the ground."""
    (track,) = tracks(ss.load(path))
    x, y = (np.arange(128) - 64) * 0.203125, (64 - np.arange(128)) * 0.202148 / SLANT
    waves = track.antenna[:, None] / track.reference_range[0] * track.wavenumber[:, None]
    weighted = track.signal * np.outer(*(taylor(size, 4, 35) for size in track.signal.shape))
    baseband = waves[..., 1].ravel() + track.wavenumber.mean() * SLANT
    image = np.exp(-1j * np.outer(y, baseband)) * weighted.ravel() @ np.exp(-1j * np.outer(waves[..., 0], x))
    return abs(np.vdot(image, pixels(path))) / np.linalg.norm(image) / np.linalg.norm(pixels(path))


@pytest.mark.parametrize("name", CHIPS)
def test_measured_chips_are_reproduced(name, measured):
    assert correlation(measured / "mstar" / name) > 0.98


@pytest.mark.parametrize("name", CHIPS)
def test_the_strongest_scatterers_lie_on_the_vehicle(name, measured):
    power = ndimage.uniform_filter(abs(pixels(measured / "mstar" / name)) ** 2, 5)
    regions, _ = ndimage.label(power > 2.5 * np.median(power))
    vehicle = regions == regions.flat[power.argmax()]
    result = ss.reconstruct(ss.load(measured / "mstar" / name), ss.Grid((0, 0, 0), (16, 16, 0)))
    sure = result.isel(scatterer=result["probability"].values > 0.5)
    strongest = sure.isel(scatterer=np.argsort(-sure["snr_db"].values)[:10])
    rows, columns = 64 - strongest["y"].values * SLANT / 0.202148, 64 + strongest["x"].values / 0.203125
    assert vehicle.sum() * 0.2**2 < 25  # m², of the 256 in the box
    assert vehicle[np.rint(rows).astype(int), np.rint(columns).astype(int)].sum() == 10


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"NumberOfRows": 10**7}, "3.84 GB and the limit"),
        ({"NumberOfRows": 128}, "16-bit scene"),
        ({"RangeWeighting": "Hamming"}, "only Taylor"),
        ({"RadarPosition": "left"}, "only 'bottom'"),
        ({"Bandwidth": "wide"}, "Bandwidth as 'wide'"),
        ({"Bandwidth": "5 GHz"}, "do not fit together"),
    ],
)
def test_other_chips_are_refused_by_name(changes, cause, tmp_path):
    (tmp_path / "point.015").write_bytes(point_chip(**changes))
    with pytest.raises(ss.InputError, match=f"point.015.*{cause}"):
        ss.load(tmp_path)


def test_chips_are_not_merged(tmp_path):
    for name in ("a.015", "b.015"):
        (tmp_path / name).write_bytes(point_chip())
    with pytest.raises(ss.InputError, match="a.015 and .*b.015.*one at a time"):
        ss.load(tmp_path)


@settings(max_examples=60)
@given(data=st.data())
def test_damaged_files(scene, tmp_path_factory, data):
    scene.check_damage(point_chip(), tmp_path_factory.mktemp("damaged") / "point.015", data)
