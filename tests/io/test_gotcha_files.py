import shutil
import struct
import zlib
from functools import partial
from itertools import cycle

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from mat_files import save_v73
from scipy.io import loadmat, savemat

import sarsparse as ss

NAME = "data_3dsar_pass1_az001_HH.mat"


def each_array(change):
    def edit(data):
        return {key: edit(value) if isinstance(value, dict) else change(value) for key, value in data.items()}

    return edit


doubles = each_array(lambda array: array.astype(np.result_type(array, float)))


def test_clean_files_give_the_exact_scene(clean, scene):
    ph = ss.load(clean)
    assert scene.misfit(ph) < 1e-3
    assert ph.sizes == {"pulse": 100, "sample": 50, "axis": 3}
    assert (ph["signal"].where(ph["sample"] >= ph["sample_count"], 0) == 0).all()
    assert ph.attrs["inputs"].splitlines()[0] == f"pass1/HH/{NAME}"


def test_autofocus_can_be_left_off(clean, scene):
    ph = ss.load(clean / "pass1/HH" / NAME, autofocus=False)
    np.testing.assert_array_equal(ph["signal"], scene.gotcha_struct()["fp"].T)
    np.testing.assert_allclose(ph["reference_range"], np.linalg.norm(ph["antenna"], axis=1), rtol=1e-14)


def test_a_reference_range_of_its_own_is_kept(tmp_path, scene):
    data = scene.gotcha_struct(channel="HV")
    savemat(tmp_path / NAME, {"data": data | {"r0": data["r0"] + 0.01}})
    np.testing.assert_array_equal(ss.load(tmp_path)["reference_range"], data["r0"][0] + 0.01)


FORMS = {
    "doubles": {"edit": doubles},
    "transposed": {"edit": each_array(np.transpose)},
    "fq": {"edit": lambda data: {key.replace("fp", "fq"): value for key, value in data.items()}},
    "more fields": {"edit": lambda data: {"note": "é", "cells": np.array([1, "a"], object), "e": []} | data},
    "compressed": {"save": partial(savemat, do_compression=True)},
    "workspace": {
        "save": lambda path, content: savemat(path, {"x": 1, **content, "z": "a"}, do_compression=True)
    },
    "inside others": {"save": lambda path, content: savemat(path, {"run": {"S": content, "x": 1}})},
    "no struct": {"save": lambda path, content: savemat(path, content["data"])},
    "v7.3": {"save": save_v73},
    "v7.3 transposed doubles": {
        "save": save_v73,
        "edit": lambda data: each_array(np.transpose)(doubles(data)),
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_files_saved_again_give_the_same_data(form, clean, scene, tmp_path):
    scene.write_folder(tmp_path, **FORMS[form])
    xr.testing.assert_equal(ss.load(tmp_path), ss.load(clean))
    xr.testing.assert_equal(ss.load(tmp_path).isel(pulse=[14, 17]), ss.load(clean).isel(pulse=[14, 17]))


PLACES = {
    "two discs": lambda path: f"GOTCHA-CP_Disc{path.parts[-3][-1]}/DATA/{'/'.join(path.parts[-3:])}",
    "flat": lambda path: path.name,
    "upper case": lambda path: "/".join(path.parts[-3:]).upper(),
    "lower case": lambda path: "/".join(path.parts[-3:]).lower(),
    "accents": lambda path: f"données [2006]/my data/{path.stem} (1).mat",
}


@pytest.mark.parametrize("place", PLACES)
def test_untidy_folders_give_the_same_data(place, clean, tmp_path):
    for path in clean.rglob("*.mat"):
        copy = tmp_path / PLACES[place](path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
        copy.with_name("._" + copy.name).write_bytes(b"\0\5\26\7")
    savemat(tmp_path / "notes.mat", {"gain": 3})
    (tmp_path / "loop").symlink_to(tmp_path)
    files = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    for source in (tmp_path, files, map(str, reversed(files)), [tmp_path, files[-2]]):
        ph = ss.load(source)
        xr.testing.assert_equal(ph, ss.load(clean))
        assert ph.attrs["ignored"] == "notes.mat"


def test_files_of_one_size_may_be_laid_out_differently(clean, scene, tmp_path):
    orders = cycle(["xy", "yx"])

    def reordered(data):
        first, second = next(orders)
        return {first: data[first], second: data[second]} | data

    paths = scene.write_folder(tmp_path, channels=["HH"], edit=reordered)
    assert paths[0].stat().st_size == paths[1].stat().st_size
    xr.testing.assert_equal(ss.load(tmp_path), ss.load(clean, polarizations="HH"))


def test_patterns_and_single_files(clean, tmp_path):
    xr.testing.assert_equal(ss.load(f"{clean}/**/*_VV.mat"), ss.load(clean, polarizations="vv"))
    xr.testing.assert_equal(ss.load(clean / "*2"), ss.load(clean, passes=2))
    renamed = shutil.copy(clean / "pass1/HH" / NAME, tmp_path / "mine.mat")
    xr.testing.assert_equal(ss.load(renamed), ss.load(clean, 1, (0, 1), "HH"))
    with pytest.raises(ss.InputError, match="mine.mat does not give its pass"):
        ss.load([clean, renamed])


def test_copies_count_once_and_rivals_are_both_named(clean, scene, tmp_path):
    copy = shutil.copy(clean / "pass1/HH" / NAME, tmp_path / NAME)
    xr.testing.assert_equal(ss.load([clean, tmp_path]), ss.load(clean))
    savemat(copy, {"data": scene.gotcha_struct(degree=2)})
    with pytest.raises(ss.InputError) as refusal:
        ss.load([clean, tmp_path])
    assert str(copy) in str(refusal.value) and str(clean / "pass1/HH" / NAME) in str(refusal.value)


def test_cross_polar_channels_need_no_autofocus(scene, tmp_path):
    scene.write_folder(tmp_path, channels=("HH", "HV", "VH"))
    assert set(ss.load(tmp_path)["polarization"].values) == {"HH"}
    assert ss.load(tmp_path).attrs["other_polarizations"] == "HV VH"
    ph = ss.load(tmp_path, polarizations=("HH", "HV", "VH"))
    assert ph.attrs["without_autofocus"] == "HV VH"
    assert scene.misfit(ph) < 1e-3


def test_orbit_files_of_2008(scene, tmp_path):
    for number in (1, 2):
        data = scene.gotcha_struct(number, 41)
        savemat(tmp_path / f"PH_fcara1_021{3 + number}.mat", {"data": {"fq": data.pop("fp"), **data}})
    ph = ss.load(tmp_path, azimuth=(40.5, 50))
    assert ph["pass_id"].values.tolist() == [214] * 6 + [215] * 6
    assert scene.misfit(ph) < 1e-3
    shutil.copy(tmp_path / "PH_fcara1_0214.mat", tmp_path / "PH_fsuv1_0216.mat")
    with pytest.raises(ss.InputError, match="different scenes"):
        ss.load(tmp_path)


@pytest.mark.filterwarnings("error")
def test_dead_pulses_are_left_out_and_counted(scene, tmp_path):
    def spoil(data):
        data["fp"][:, 0], data["fp"][3, 2], data["fp"][5, 3] = 0, np.nan, np.inf
        data["x"][0, 5] = data["af"]["ph_correct"][0, 7] = np.nan
        return data

    scene.write_folder(tmp_path, edit=spoil)
    ph = ss.load(tmp_path)
    assert ss.describe(ph).dead_pulses == 5 * 8
    assert scene.misfit(ph) < 1e-3


@pytest.mark.parametrize("scale", [1e-300, 1e-60, 1e-25, 1e25, 1e40, 1e300])
def test_any_amplitude_scale(scale, clean, scene, tmp_path):
    scene.write_folder(tmp_path, edit=lambda data: data | {"fp": data["fp"].astype(complex) * scale})
    ph = ss.load(tmp_path)
    restored = ph["signal"].values.astype(complex) * (ph.attrs.get("signal_unit", 1) / scale)
    np.testing.assert_allclose(restored, ss.load(clean)["signal"], atol=1e-6)


def test_files_on_wildly_different_scales_are_refused(scene, tmp_path):
    last = scene.write_folder(tmp_path)[0].with_name(NAME.replace("001", "002"))
    savemat(last.with_name(NAME), {"data": doubles(scene.gotcha_struct())})
    data = doubles(scene.gotcha_struct(degree=2))
    savemat(last, {"data": data | {"fp": data["fp"] * 1e60}})
    with pytest.raises(ss.InputError, match=f"{last.name}.*another scale"):
        ss.load(tmp_path).load()


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda data: {"gain": 1}, "one field fp or fq"),
        (lambda data: {key: data[key] for key in data if key != "r0"}, "lacks the Gotcha field r0"),
        (lambda data: data | {"af": {"r_correct": data["x"]}}, "lacks the Gotcha field af.ph_correct"),
        (lambda data: data | {"fp": data["fp"].real}, "must be complex"),
        (lambda data: data | {"fp": data["fp"][1:]}, "48 frequencies by 12 pulses"),
        (lambda data: data | {"y": data["y"][:, 1:]}, "11 values of y"),
        (lambda data: data | {"freq": data["freq"] / 1e9}, "in Hz"),
        (lambda data: data | {"freq": data["freq"] ** 1.1}, "evenly spaced"),
        (lambda data: data | {"x": data["x"] * np.nan}, "no pulse has a finite"),
    ],
)
def test_a_wrong_file_is_named_with_the_cause(edit, cause, scene, tmp_path):
    scene.write_folder(tmp_path)
    savemat(tmp_path / "pass1/HH" / NAME, {"data": edit(scene.gotcha_struct())})
    with pytest.raises(ss.InputError, match=f"{NAME}.*{cause}"):
        ss.load(tmp_path)


def test_a_huge_declared_size_is_refused_before_unpacking(clean, tmp_path):
    packed = zlib.compress(struct.pack("<II", 14, 4_000_000_000))
    header = (clean / "pass1/HH" / NAME).read_bytes()[:128]
    (tmp_path / NAME).write_bytes(header + struct.pack("<II", 15, len(packed)) + packed)
    with pytest.raises(ss.InputError, match="4.0 GB and the limit is 1 GB"):
        ss.load(tmp_path)


@pytest.mark.parametrize("save", [savemat, partial(savemat, do_compression=True), save_v73])
@settings(max_examples=60)
@given(data=st.data())
def test_damaged_files(save, scene, tmp_path_factory, data):
    path = tmp_path_factory.mktemp("damaged") / NAME
    save(path, {"data": scene.gotcha_struct()})
    scene.check_damage(path.read_bytes(), path, data)


def test_written_files_hold_the_same_scene(scene, tmp_path):
    antenna, frequency = scene.flight(np.linspace(-1, 1, 30, endpoint=False), 44), np.linspace(9e9, 1e10, 64)
    zero = np.linalg.norm(antenna - [3, 4, 0], axis=1)
    signal = scene.echoes(antenna, zero, frequency)
    ph = ss.from_arrays(signal, frequency, antenna=antenna, reference_range=zero, phase_sign=-1)
    paths = ss.write_gotcha(ph, tmp_path)
    assert [path.name for path in paths] == [NAME, NAME.replace("001", "360")]
    assert loadmat(paths[0], simplify_cells=True)["data"]["x"].dtype == np.float32
    assert scene.misfit(ss.load(tmp_path)) < 1e-3
    with pytest.raises(ss.InputError, match="already exists"):
        ss.write_gotcha(ph, tmp_path)
    with pytest.raises(ss.InputError, match="evenly rising"):
        ss.write_gotcha(ph.isel(sample=[0, 1, 5]), tmp_path, overwrite=True)


@pytest.mark.parametrize(("autofocus", "rim"), [(True, (-16.00, 21.03)), (False, (-15.60, 21.61))])
def test_the_measured_top_hat_is_in_its_place(autofocus, rim, measured, scene):
    ph = ss.load(measured / "gotcha", autofocus=autofocus)
    offsets = 0.05 * (np.array([(i, j) for i in range(7) for j in range(7)]) - 3)
    image = abs(scene.matched_filter(ph, np.column_stack([rim + offsets, np.zeros(49)])))
    assert offsets[image.argmax()].tolist() == [0, 0]
    assert image.max() > 2e-4


def test_a_stated_phase_sign_is_followed(clean, scene, tmp_path):
    def conjugated(data):
        return data | {"fp": data["fp"].conj(), "af": data["af"] | {"ph_correct": -data["af"]["ph_correct"]}}

    scene.write_folder(tmp_path, edit=conjugated)
    ph = ss.load(tmp_path, phase_sign=1)
    assert scene.misfit(ph) < 1e-3
    assert ph.attrs["fingerprint"] != ss.load(tmp_path).attrs["fingerprint"]
    with pytest.raises(ss.InputError, match="phase_sign must be"):
        ss.load(clean, phase_sign=0)
    with pytest.raises(ss.InputError, match="no phase sign to state"):
        ss.load(ss.save(ph, tmp_path / "saved.nc"), phase_sign=1)


def test_files_with_a_notch(scene, tmp_path):
    def notched(data, first=10):
        return data | {name: np.delete(data[name], range(first, first + 5), 0) for name in ("fp", "freq")}

    paths = scene.write_folder(tmp_path, edit=notched)
    assert scene.misfit(ss.load(tmp_path)) < 1e-3
    savemat(paths[0], {"data": notched(scene.gotcha_struct(), 20)})
    with pytest.raises(ss.InputError, match="leave out different frequencies"):
        ss.load(tmp_path)


def test_a_mat_file_of_another_kind_is_listed(tmp_path):
    savemat(tmp_path / "scan.mat", {"s21": np.ones((30, 7), complex), "setup": {"f": np.ones(7), "by": "me"}})
    for source in (tmp_path, tmp_path / "scan.mat"):
        with pytest.raises(ss.InputError, match=r"scan.mat.*s21 \(30 × 7\), setup.f \(1 × 7\).*from_arrays"):
            ss.load(source)


@pytest.mark.parametrize("name", [NAME, "scan.mat", "scan.dat"])
@pytest.mark.parametrize("form", ["MAT v4", "Octave text"])
def test_other_forms_of_file_are_named(name, form, tmp_path):
    savemat(tmp_path / name, {"fp": np.ones((3, 3), complex)}, appendmat=False, format="4")
    if form == "Octave text":
        (tmp_path / name).write_text("# Created by Octave 8.4.0\n# name: fp\n# type: scalar\n1\n")
    with pytest.raises(ss.InputError, match=f"{name}: it is .*{form}.*save -v7"):
        ss.load(tmp_path / name)
