"""Files that release 0.1.0 wrote open whole, and still do their jobs."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import sarsparse as ss
from sarsparse.results import migrations, schema

FOLDER = Path(__file__).parent / "released/format-1"
BOX = ss.Grid((0, 0, 0.5), (2.4, 2.4, 1.4), 0.09)
OLD_ROWS = pd.read_csv(FOLDER / "scatterers.csv").fillna({"bounce": ""})


def assert_finds_the_strong_scatterers(result):
    found = ss.cloud_table(result).query("probability > 0.9")[["x", "y", "z"]].to_numpy()
    for place in OLD_ROWS.query("snr_db > 20")[["x", "y", "z"]].to_numpy():
        assert np.linalg.norm(found - place, axis=1).min() < 0.15


@pytest.fixture(scope="module")
def fresh():
    return ss.reconstruct(ss.load(FOLDER / "phase_history.nc"), BOX, workers=1)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.nc")), ids=lambda path: path.name)
def test_every_stored_value_is_read(path):
    opened = ss.read_netcdf(path)
    with h5py.File(path) as file:
        stored = {name: item for name, item in file.items() if name in opened or name not in opened.dims}
        for name in stored.keys() - {"complex"}:
            values = stored[name].asstr()[()] if stored[name].dtype == object else stored[name][()]
            if opened[name].dtype.kind == "c":
                values = values[..., 0] + 1j * values[..., 1]
            np.testing.assert_array_equal(opened[name].values, values, name)


def test_the_old_result_gives_its_old_table():
    table = ss.scatterer_table(ss.read_netcdf(FOLDER / "result.nc"))
    pd.testing.assert_frame_equal(table[OLD_ROWS.columns], OLD_ROWS, check_dtype=False)


@pytest.mark.parametrize("name", ["result.nc", "result_l1.nc"])
def test_an_old_result_is_reported_fused_and_saved_again(name, tmp_path):
    old = ss.read_netcdf(FOLDER / name)
    ss.write_outputs(old, tmp_path)
    assert "2, from azimuth 2.5° to 7.5°" in (tmp_path / "report.html").read_text("utf-8")
    assert pd.read_csv(tmp_path / "fused.csv")["x"].values == pytest.approx(old["fused_x"].values, abs=1e-6)
    assert_finds_the_strong_scatterers(ss.fuse(old))
    assert ss.read_netcdf(ss.save(old, tmp_path / name)).identical(old)


def test_the_old_result_predicts_its_data():
    old, ph = ss.read_netcdf(FOLDER / "result.nc"), ss.load(FOLDER / "phase_history.nc").load()
    assert float((ph["signal"] - ss.predict(old, ph)["signal"]).std()) < 0.5 * float(ph["signal"].std())
    assert set(ss.draw_scenes(old)["look"]) == {0, 1}


def test_the_old_phase_history_spotlight_and_calibration_serve_a_new_run(fresh):
    spots, calibration = (ss.read_netcdf(FOLDER / name) for name in ("spotlight.nc", "calibration.nc"))
    assert_finds_the_strong_scatterers(fresh)
    assert_finds_the_strong_scatterers(ss.reconstruct(spots, calibration=calibration, workers=1))


def test_an_old_result_has_every_variable_of_a_new_one_and_of_the_same_type(fresh):
    """A new flag or count that fails here needs its entry in `schema.BLANKS`."""
    old = ss.read_netcdf(FOLDER / "result.nc")
    for name, variable in fresh.data_vars.items():
        assert old[name].dims == variable.dims, name
        assert old[name].dtype.kind == variable.dtype.kind.replace("c", old[name].dtype.kind), name


def test_later_variables_are_blank_unless_a_migration_works_them_out(monkeypatch):
    later = {
        "glint": (("look", "polarization"), "dB", ""),
        "shape": (("scatterer",), "", ""),
        "moving": (("component",), "", ""),
        "fused_shape": (("point",), "", ""),
        "mast_height": ((), "m", ""),
        "ground_range": (("scatterer",), "m", ""),
    }
    for name, entry in later.items():
        monkeypatch.setitem(schema.VARIABLES, name, entry)
    monkeypatch.setitem(schema.BLANKS, "moving", False)
    steps = [*migrations.MIGRATIONS, lambda old: old.assign(ground_range=np.hypot(old["x"], old["y"]))]
    monkeypatch.setattr(migrations, "MIGRATIONS", steps)

    old = ss.read_netcdf(FOLDER / "result.nc")
    assert old["glint"].shape == (2, 2) and old["glint"].isnull().all() and old["glint"].units == "dB"
    assert old["shape"].values.tolist() == [""] * 7 and ss.cloud_table(old)["shape"].tolist() == [""] * 4
    assert old["moving"].dtype == bool and not old["moving"].any()
    assert old["ground_range"].values == pytest.approx(np.hypot(OLD_ROWS["x"], OLD_ROWS["y"]))
    assert "mast_height" not in old, "two looks give no outline"
