import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import sarsparse as ss
from sarsparse.io.files import atomic


def test_phase_history_comes_back_unchanged(clean, tmp_path):
    ph = ss.load(clean).isel(sample=[1, 2, 7, 49]).assign_attrs(site="Dayton")
    path = ss.save(ph, tmp_path / "new folder/ph.nc")
    for again in (ss.load(path), xr.open_dataset(path, engine="sarsparse"), ss.read_netcdf(path)):
        xr.testing.assert_identical(again.drop_attrs(deep=False), ph.drop_attrs(deep=False))
        assert again.attrs["site"] == "Dayton"
        assert all(again[name].dtype == ph[name].dtype for name in ph.variables)
    xr.testing.assert_equal(
        ss.load(path, 2, (1, 2), "VV"), ss.load(clean, 2, (1, 2), "VV").isel(sample=[1, 2, 7, 49])
    )
    with xr.open_dataset(path) as plain:
        np.testing.assert_array_equal(plain["signal"][..., 1], ph["signal"].imag)
        np.testing.assert_array_equal(ss.load(path)["signal"], ph["signal"])  # while xarray holds it open


@pytest.mark.parametrize("rows", [0, 3])
def test_results_come_back_unchanged(rows, tmp_path):
    result = xr.Dataset(
        {
            "amplitude": (("row", "polarization"), np.full((rows, 2), 1 + 2j), {"units": "1"}),
            "bounce": ("row", np.array(["odd", "", "even"])[:rows]),
            "sure": ("row", np.ones(rows, bool)),
            "gain": np.complex64(1j),
        },
        {"polarization": ["HH", "VV"]},
        {"title": "Citroën", "beam": 5},
    )
    xr.testing.assert_identical(ss.read_netcdf(ss.save(result, tmp_path / "result.nc")), result)
    with pytest.raises(ss.InputError, match="result.nc.*not phase history"):
        ss.load(tmp_path / "result.nc")


def test_an_image_is_saved_under_a_name(tmp_path):
    image = xr.DataArray(np.arange(6).reshape(2, 3) * 1j, dims=("x", "y")).T
    xr.testing.assert_equal(ss.read_netcdf(ss.save(image, tmp_path / "image.nc"))["image"], image)


def test_an_earlier_file_survives_refusal_and_failure(clean, tmp_path):
    path = tmp_path / "ph.nc"
    path.write_text("earlier")
    with pytest.raises(ss.InputError, match="already exists"):
        ss.save(ss.load(clean), path)
    with pytest.raises(ss.InputError, match="tuned is None"):
        ss.save(ss.load(clean).assign_attrs(tuned=None), path, overwrite=True)
    with pytest.raises(KeyboardInterrupt), atomic(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"


def test_a_lazy_file_can_be_saved_over_itself(clean, tmp_path):
    path = ss.save(ss.load(clean), tmp_path / "ph.nc")
    ss.save(ss.load(path, passes=2), path, overwrite=True)
    xr.testing.assert_equal(ss.load(path), ss.load(path, passes=2))
    np.testing.assert_array_equal(ss.load(path)["signal"], ss.load(clean, passes=2)["signal"])


def test_newer_foreign_and_huge_files_are_refused(clean, tmp_path):
    path = ss.save(ss.load(clean), tmp_path / "ph.nc")
    with h5py.File(path, "a") as file:
        file.create_dataset("huge", (10**5, 10**5), float, chunks=True)
    with pytest.raises(ss.InputError, match="80.0 GB and the limit"):
        ss.load(path)
    with h5py.File(path, "a") as file:
        file.attrs["sarsparse_format_version"] = 2
    with pytest.raises(ss.InputError, match="format version 2.*upgrade"):
        ss.read_netcdf(path)
    xr.Dataset({"rain": 1.0}).to_netcdf(tmp_path / "weather.nc", engine="h5netcdf")
    with pytest.raises(ss.InputError, match="weather.nc.*not written by sarsparse"):
        ss.load(tmp_path / "weather.nc")


@pytest.fixture(scope="module")
def saved(clean, tmp_path_factory):
    return ss.save(ss.load(clean, passes=1), tmp_path_factory.mktemp("saved") / "ph.nc").read_bytes()


@given(data=st.data())
def test_damaged_files(saved, scene, tmp_path_factory, data):
    scene.check_damage(saved, tmp_path_factory.mktemp("damaged") / "ph.nc", data)
