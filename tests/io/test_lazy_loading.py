import os
import pickle
import shutil

import numpy as np
import pytest
import xarray as xr
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sarsparse as ss
from sarsparse.io.lazy import Samples
from sarsparse.io.summary import coverage_gaps
from sarsparse.phase_history import tracks


@pytest.fixture
def reads(monkeypatch):
    """The files whose samples have been read."""
    paths, stored = [], Samples.stored
    monkeypatch.setattr(
        Samples, "stored", lambda self, rows: paths.append(self.file.path) or stored(self, rows)
    )
    return paths


def test_only_the_needed_samples_are_read_and_none_are_kept(clean, reads):
    ph = ss.load(clean)
    look = ph.isel(pulse=np.flatnonzero(ph["azimuth"] > 1)).copy()
    assert coverage_gaps(look) == [] and "signal" in repr(look) and reads == []
    for repeat in (1, 2):
        assert len(list(tracks(look))) == 4
        assert len(reads) == 4 * repeat and all("az002" in path for path in reads)


def test_threads_read_the_same_and_name_a_file_that_has_changed(clean, monkeypatch, tmp_path):
    expected = ss.load(clean)["signal"].values
    monkeypatch.setattr("sarsparse.io.lazy.BLOCK_SAMPLES", expected.size // 3)
    ph = ss.load(shutil.copytree(clean, tmp_path / "data"))
    np.testing.assert_array_equal(ph.compute()["signal"].values, expected)
    os.utime(path := max(tmp_path.rglob("*.mat")), (0, 0))
    with pytest.raises(ss.InputError, match=f"{path.name} has changed"):
        ph.compute()


def indexers(size):
    positions = st.integers(-size, size - 1)
    return positions | st.slices(size) | st.lists(positions, min_size=1, max_size=12)


@settings(max_examples=100)
@given(pulse=indexers(100), sample=indexers(50))
@example(pulse=0, sample=slice(0, 0, -1))
@example(pulse=slice(3, 7, -2), sample=[1, 0])
def test_any_selection_matches_the_one_in_memory(clean, pulse, sample):
    ph = ss.load(clean)
    lazy = ph.isel(pulse=pulse, sample=sample)
    expected = ph.compute().isel(pulse=pulse, sample=sample)["signal"].values
    np.testing.assert_array_equal(lazy["signal"].values, expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(lazy))["signal"].values, expected)


def test_a_selection_pickles_with_only_its_own_files(clean, monkeypatch, scene, tmp_path):
    monkeypatch.chdir(clean)
    ph = ss.load(".")
    packed = pickle.dumps(ph.isel(pulse=slice(12)).drop_attrs())
    assert packed.count(b"data_3dsar") == 1
    assert len(pickle.dumps(ph)) < ph["signal"].nbytes / 2
    monkeypatch.chdir(tmp_path)
    assert scene.misfit(pickle.loads(packed)) < 1e-3


def test_a_file_that_changes_after_opening_is_refused(scene, tmp_path):
    paths = scene.write_folder(tmp_path)
    ph = ss.load(tmp_path)
    os.utime(paths[0], (1, 1))
    with pytest.raises(ss.InputError, match=f"{paths[0].name} has changed"):
        ph.compute()
    paths[0].unlink()
    with pytest.raises(ss.InputError, match=f"cannot read .*{paths[0].name}"):
        ph.compute()


def test_the_fingerprint_follows_files_and_options_but_not_their_place(clean, tmp_path):
    def fingerprint(source, **options):
        return ss.load(source, **options).attrs["fingerprint"]

    moved = shutil.copytree(clean, tmp_path / "moved")
    assert fingerprint(moved) == fingerprint(clean)
    os.utime(next(moved.rglob("*.mat")), (1, 1))
    options = ({}, {"autofocus": False}, {"azimuth": (0, 1.5)}, {"passes": 1})
    assert len({fingerprint(moved), *(fingerprint(clean, **option) for option in options)}) == 5


def test_azimuth_wraps_through_zero_and_opens_no_other_file(scene, tmp_path):
    paths = scene.write_folder(tmp_path, passes=[1], degrees=(359, 360, 1, 2, 3), channels=["HH"])
    paths[-1].write_bytes(b"")
    for span in ((358.5, 2), (-1.5, 2), (358.5, 362)):
        azimuth = ss.load(tmp_path, azimuth=span)["azimuth"].values
        assert len(azimuth) == 42 and ((azimuth > 358.5) | (azimuth < 2)).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"passes": [7, 8]}, r"\(passes 7–8.*is empty: the data has passes 1–2; azimuth 0–2°; HH, VV"),
        ({"azimuth": (40, 45)}, "azimuth 40–45°.*is empty"),
        ({"azimuth": (0.001, 0.002)}, "is empty"),
        ({"polarizations": "HV"}, "is empty"),
        ({"polarizations": "RR"}, "one of HH, VV, HV, VH"),
        ({"polarizations": ()}, "one or more"),
        ({"passes": "1-8"}, "whole numbers"),
        ({"azimuth": 40}, "a start and a different stop"),
        ({"azimuth": (4, 4)}, "a start and a different stop"),
        ({"azimuth": (0, np.nan)}, "a start and a different stop"),
    ],
)
def test_a_bad_or_empty_selection_says_why(options, cause, clean):
    with pytest.raises(ss.InputError, match=cause):
        ss.load(clean, **options)


def test_a_bad_source_says_why(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "blank").touch()
    for source, cause in [
        (tmp_path, "holds no Gotcha"),
        (tmp_path / "notes.txt", "notes.txt is not Gotcha"),
        (tmp_path / "blank", "blank is empty"),
        (tmp_path / "*.mat", r"no file or folder .*\*.mat"),
        ([], "the source must be"),
        (None, "the source must be"),
    ]:
        with pytest.raises(ss.InputError, match=cause):
            ss.load(source)


def test_xarray_opens_it_with_the_same_options(clean):
    ph = xr.open_dataset(clean, engine="sarsparse", passes=2, drop_variables="elevation")
    xr.testing.assert_identical(ph, ss.load(clean, passes=2).drop_vars("elevation"))
