"""CVDomes and Backhoe files, written from AFRL's description of them."""

import shutil
import struct
import zlib

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from mat_files import SAVERS
from scipy.io import savemat

import sarsparse as ss
from sarsparse.io import inflation

FREQUENCY = np.linspace(9.3e9, 9.9e9, 24)
AZIMUTH = np.arange(20) / 16
NAME = "Camry_el30.0000.mat"


def far_field(scene, azimuth, elevation):
    """(frequency, ...) samples that exp(+j 4π f u·r / c) images."""
    azimuth, elevation = np.broadcast_arrays(azimuth, elevation)
    toward = scene.flight(azimuth.ravel(), elevation.ravel()) / 10158
    turns = np.multiply.outer(FREQUENCY, toward @ scene.points.T) * 2 / 299_792_458
    return (np.exp(-2j * np.pi * turns) @ [1, -0.5j]).reshape(-1, *azimuth.shape)


def dome(scene, elevation=30.0, azimuth=AZIMUTH):
    hh = far_field(scene, azimuth, elevation)
    return {
        "hh": hh,
        "vv": hh,
        "hv": hh,
        "azim": azimuth,
        "elev": elevation,
        "FGHz": FREQUENCY[:, None] / 1e9,
    }


def backhoe(scene, degree=0):
    azimuth, elevation = np.meshgrid(degree + np.arange(14) / 14, 30 + np.arange(-2, 3) / 14)
    hh = far_field(scene, azimuth, elevation)
    return {
        "hh": hh,
        "vv": hh,
        "vhhv": hh,
        "azim": azimuth,
        "elev": elevation,
        "FGHz": FREQUENCY[:, None] / 1e9,
    }


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_elevations_become_passes(save, scene, tmp_path):
    for elevation in (40.0, 30.0, 30.0625):
        save(tmp_path / f"Camry_el{elevation:.4f}.mat", {"data": dome(scene, elevation)})
    ph = ss.load(tmp_path)
    assert scene.misfit(ph) < 1e-4
    assert ph["elevation"].groupby("pass_id").mean().values == pytest.approx([30, 30.0625, 40])
    assert (ph.attrs["target_type"], ph.attrs["other_polarizations"]) == ("Camry", "HV")
    part = ss.load(tmp_path, passes=3, azimuth=(0.5, 1), polarizations="HV")
    assert part.sizes["pulse"] == 8 and scene.misfit(part) < 1e-4


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_backhoe_files_join_by_azimuth(save, scene, tmp_path):
    for degree in (1, 0):
        save(tmp_path / f"backhoe_el030_az{degree:03d}.mat", {"data": backhoe(scene, degree)})
    ph = ss.load(tmp_path, polarizations="HH HV")
    assert np.bincount(ph["pass_id"]).tolist() == [0] + [56] * 5
    assert scene.misfit(ph) < 1e-4 and scene.misfit(ph.isel(pulse=slice(7, 13))) < 1e-4


def test_the_flat_backhoe_file_takes_its_elevation_from_its_name(scene, tmp_path):
    azimuth = (350 + np.arange(30) / 2) % 360
    hh = far_field(scene, azimuth, 30)
    savemat(
        path := tmp_path / "backhoe_el030_az350to100.mat",
        {"HH": hh, "VV": hh, "AZ": azimuth, "FGHz": FREQUENCY / 1e9},
    )
    assert scene.misfit(ss.load(path)) < 1e-4
    with pytest.raises(ss.InputError, match="its name gives no elevation"):
        ss.load(path.rename(tmp_path / "mine.mat"))


FORMS = {
    "transposed": lambda data: {"data": {name: np.transpose(value) for name, value in data.items()}},
    "no struct": lambda data: data,
    "inside another": lambda data: {"S": {"data": data}},
    "no cross-polar return": lambda data: {"data": data | {"hv": np.zeros((24, 20))}},
    "an elevation for each pulse": lambda data: {"data": data | {"elev": np.full(20, 30.0)}},
    "whole degrees as integers": lambda data: {"data": data | {"elev": np.uint8(30)}},
}


@pytest.mark.parametrize("form", FORMS)
def test_files_saved_again_under_any_name_give_the_same_data(form, scene, tmp_path):
    savemat(tmp_path / NAME, {"data": dome(scene)})
    savemat(tmp_path / "mine.mat", FORMS[form](dome(scene)))
    xr.testing.assert_equal(ss.load(tmp_path / "mine.mat"), ss.load(tmp_path / NAME))


def test_a_stated_sign_is_followed(scene, tmp_path):
    data = dome(scene)
    savemat(tmp_path / NAME, {"data": data | {"hh": data["hh"].conj()}})
    assert scene.misfit(ss.load(tmp_path, polarizations="HH", phase_sign=-1)) < 1e-4


def test_copies_count_once_and_rivals_are_refused(scene, tmp_path):
    savemat(tmp_path / NAME, {"data": dome(scene)})
    copy = shutil.copy(tmp_path / NAME, tmp_path / "Camry_el30.0000 (1).mat")
    assert ss.load(tmp_path).sizes["pulse"] == 40
    savemat(copy, {"data": dome(scene) | {"vv": -dome(scene)["vv"]}})
    with pytest.raises(ss.InputError, match="differ, yet both hold elevation 30°"):
        ss.load(tmp_path)
    copy.rename(tmp_path / "Jeep99_el40.0000.mat")
    with pytest.raises(ss.InputError, match="different targets"):
        ss.load(tmp_path)


def test_a_large_compressed_file_is_read_from_anywhere(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(inflation, "INTERVAL", 5000)
    SAVERS["compressed"](path := tmp_path / NAME, {"data": dome(scene, azimuth=np.arange(200) / 16)})
    ph = ss.load(path)
    assert scene.misfit(ph) < 1e-4 and scene.misfit(ph.isel(pulse=slice(333, 340))) < 1e-4
    content = bytearray(path.read_bytes())
    content[-2] ^= 1  # of the checksum
    (tmp_path / "Camry_el40.0000.mat").write_bytes(content)
    with pytest.raises(ss.InputError, match="el40.0000.mat is damaged"):
        ss.load(tmp_path)


@pytest.mark.parametrize(
    ("make", "edit", "cause"),
    [
        (dome, lambda data: {"gain": 1}, r"one field FGHz.*holds data.gain \(1 × 1\)"),
        (dome, lambda data: {key: data[key] for key in data if key != "azim"}, "lacks the field azim"),
        (dome, lambda data: data | {"hh": abs(data["hh"])}, "hh must be complex"),
        (dome, lambda data: data | {"vv": data["vv"][1:]}, "differ in shape"),
        (dome, lambda data: data | {"FGHz": data["FGHz"][1:]}, "with 23 frequencies"),
        (dome, lambda data: data | {"FGHz": data["FGHz"] * 1e9}, "must be in GHz"),
        (dome, lambda data: data | {"azim": data["azim"][1:]}, "of 20 azimuths"),
        (dome, lambda data: data | {"elev": 120}, "within ±90"),
        (dome, lambda data: data | {"elev": np.nan}, "no pulse has a finite"),
        (backhoe, lambda data: data | {"azim": data["azim"].T}, "5 elevations of 14 azimuths"),
    ],
)
def test_a_wrong_file_is_named_with_the_cause(make, edit, cause, scene, tmp_path):
    savemat(tmp_path / NAME, {"data": edit(make(scene))})
    with pytest.raises(ss.InputError, match=f"{NAME}.*{cause}"):
        ss.load(tmp_path)


def test_sizes_past_the_limits_are_refused_unread(scene, tmp_path):
    path = tmp_path / NAME
    SAVERS["v7.3"](path, {"data": {"azim": 0.0, "elev": 30.0, "FGHz": FREQUENCY / 1e9}})
    with h5py.File(path, "r+") as file:
        file["data"].create_dataset("hh", (10**9, 24), [("real", "f8"), ("imag", "f8")], chunks=(100, 24))
    with pytest.raises(ss.InputError, match="192.0 GB; the limits"):
        ss.load(path)

    savemat(path, {})
    packed = zlib.compress(struct.pack("<II", 14, 3_000_000_000))
    path.write_bytes(path.read_bytes() + struct.pack("<II", 15, len(packed)) + packed)
    with pytest.raises(ss.InputError, match="3.0 GB and the limit is 1 GB"):
        ss.load(path)


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
@settings(max_examples=40)
@given(data=st.data())
def test_damaged_files(save, scene, tmp_path_factory, data):
    path = tmp_path_factory.mktemp("damaged") / NAME
    save(path, {"data": data.draw(st.sampled_from([dome, backhoe]))(scene)})
    scene.check_damage(path.read_bytes(), path, data)


def test_a_channel_that_copies_another_adds_no_scatterers(scene, tmp_path):
    azimuth, elevation = np.meshgrid(np.arange(50) / 14, 30 + np.arange(-7, 7) / 14)
    hh = far_field(scene, azimuth, elevation)
    hh += np.random.default_rng(0).normal(scale=0.3, size=(*hh.shape, 2)) @ [1, 1j]
    data = {"hh": hh, "vv": hh, "azim": azimuth, "elev": elevation, "FGHz": FREQUENCY / 1e9}
    savemat(tmp_path / "backhoe_el030_az000.mat", {"data": data})
    table = ss.cloud_table(ss.reconstruct(ss.load(tmp_path), ss.Grid((0, -0.5, 0.85), (3.2, 4, 1))))
    assert table[["x", "y", "z"]].to_numpy() == pytest.approx(scene.points, abs=0.02)
