import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from mat_files import SAVERS
from scipy import ndimage
from scipy.io import savemat
from scipy.signal.windows import taylor

import sarsparse as ss
from sarsparse.cli import main

NAME = "2s1_real_A_elevDeg_015_azCenter_011_22_serial_b01.mat"


def point_chip(**changes):
    """One point, whose peak of 3 lies at row 30 and column 20."""

    def response(size, peak):
        bins = np.arange(size * 3 // 4) - (size * 3 // 4 - 1) / 2
        weights = taylor(len(bins), 4, 35)
        return np.exp(2j * np.pi * np.outer(np.arange(size) - peak, bins) / size) @ weights / weights.sum()

    fields = {"complex_img": 3 * np.outer(response(48, 30), response(64, 20)), "target_name": "2s1_gun"}
    fields |= {"azimuth": 11.2, "elevation": 30.0, "center_freq": 9.6e9, "bandwidth": np.int32(562e6)}
    fields |= {f"{axis}_pixel_spacing": 0.2 for axis in ("range", "xrange")}
    fields |= {f"{axis}_resolution": 0.3 for axis in ("range", "xrange")}
    fields |= {"taylor_weights": np.int16(-35)} | changes
    return {name: value for name, value in fields.items() if value is not None}


@pytest.mark.parametrize("name", [NAME, "renamed.mat"])
@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_a_point_lands_on_the_stated_ground_position(save, name, scene, tmp_path):
    save(tmp_path / name, point_chip())
    ph = ss.load(tmp_path)
    place = np.array([[(30 - 24) * 0.2, (32 - 20) * 0.2 / np.cos(np.radians(30)), 0]])
    assert abs(scene.matched_filter(ph, place)[0]) == pytest.approx(3, rel=0.02)
    assert (ph.attrs["target_type"], ph.attrs["target_azimuth"]) == ("2s1_gun", 11.2)


@pytest.mark.parametrize("name", [f"sample/{NAME}", "mstar/T72_HB03787.015"])
def test_measured_vehicles_of_both_formats_turn_clockwise_with_their_azimuth(name, measured):
    ph = ss.load(measured / name)
    image = ss.image(ph, ss.Grid((0, 0, 0), (10, 10, 0), 0.1)).squeeze()
    power = ndimage.uniform_filter(image.values**2, 7)
    regions, _ = ndimage.label(power > 2.5 * np.median(power))
    bright = np.argwhere(regions == regions.flat[power.argmax()])
    x, y = np.linalg.eigh(np.cov(bright.T))[1][:, -1]
    assert ph.attrs["target_azimuth"] == pytest.approx(11, abs=0.3)
    assert 5 < np.degrees(np.arctan(x / y)) < 35  # the side that faces the radar draws it further round


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"complex_img": None}, "one field complex_img"),
        ({"complex_img": np.ones((48, 64))}, "must be a complex matrix"),
        ({"complex_img": np.full((48, 64), np.nan * 1j)}, "must be finite"),
        ({"bandwidth": None}, "lacks the SAMPLE field bandwidth"),
        ({"bandwidth": 0.562}, "do not fit together"),
        ({"center_freq": 9.6}, "frequencies"),
        ({"elevation": [15, 17]}, "one number"),
        ({"range_resolution": -1}, "positive number"),
        ({"taylor_weights": 0}, "from -20 to -60"),
    ],
)
def test_a_wrong_chip_is_named_with_the_cause(changes, cause, tmp_path):
    savemat(tmp_path / NAME, point_chip(**changes))
    with pytest.raises(ss.InputError, match=f"{NAME}.*{cause}"):
        ss.load(tmp_path)


def test_a_huge_image_is_refused_unread(tmp_path):
    SAVERS["v7.3"](tmp_path / NAME, point_chip(complex_img=None))
    with h5py.File(tmp_path / NAME, "r+") as file:
        file.create_dataset("complex_img", (10**5, 10**5), [("real", "f8"), ("imag", "f8")], chunks=(99, 99))
    with pytest.raises(ss.InputError, match="80.00 GB and the limit"):
        ss.load(tmp_path)


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
@settings(max_examples=30)
@given(data=st.data())
def test_damaged_files(save, scene, tmp_path_factory, data):
    path = tmp_path_factory.mktemp("damaged") / NAME
    save(path, dict(reversed(point_chip().items())))
    scene.check_damage(path.read_bytes(), path, data)


@pytest.fixture
def collection(tmp_path):
    """Two noisy chips with one name in two folders, and a picture."""
    rng = np.random.default_rng(0)
    for target, azimuth in ("=2s1", 11.0), ("t72", 250.0):
        fields = point_chip(target_name=target, azimuth=azimuth)
        fields["complex_img"] += rng.normal(scale=0.02, size=(48, 64, 2)) @ [1, 1j]
        (tmp_path / "chips" / target).mkdir(parents=True)
        savemat(tmp_path / "chips" / target / NAME, fields)
    (tmp_path / "chips/t72/preview.png").write_bytes(b"\x89PNG")
    return tmp_path / "chips"


def test_each_chip_of_a_folder_gets_a_result(collection):
    results = ss.reconstruct_chips(collection, workers=1)
    assert list(results) == [f"=2s1/{NAME}", f"t72/{NAME}"]
    assert [result.attrs["target_azimuth"] for result in results.values()] == [11, 250]
    for table in map(ss.cloud_table, results.values()):
        assert table.loc[table["snr_db"].idxmax(), ["x", "y"]].tolist() == pytest.approx(
            [1.2, 2.77], abs=0.02
        )
    with pytest.raises(ss.InputError, match="separate chips.*sarsparse reconstruct"):
        ss.load(collection)


def test_one_command_solves_the_folder(collection, tmp_path):
    def run(out, *more):
        words = ["reconstruct", collection, "--out", tmp_path / out, "--size", 4, 7, 0, "--workers", 1, *more]
        return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)

    assert run("library").exit_code == 0
    table = pd.read_csv(tmp_path / "library/targets.csv")
    assert table[["target_type", "target_azimuth"]].values.tolist() == [["'=2s1", 11], ["t72", 250]]
    results = [ss.read_netcdf(path) for path in sorted(tmp_path.glob("library/*/result.nc"))]
    assert [result.attrs["target_type"] for result in results] == ["=2s1", "t72"]
    assert "no phase sign to state" in run("other", "--phase-sign", "-1").output
    (collection / "t72" / NAME).write_bytes(b"MATLAB")
    assert f"t72/{NAME} is damaged" in run("other").output and not (tmp_path / "other").exists()
