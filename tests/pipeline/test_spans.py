import json
import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import sarsparse as ss
from sarsparse.io.lazy import Samples
from sarsparse.pipeline import sources


def positions(result):
    return np.column_stack([result[axis] for axis in "xyz"])[result["probability"].values > 0.5]


def between(ph, start, stop):
    return ((ph["azimuth"] >= start) & (ph["azimuth"] < stop)).values


def test_every_look_finds_the_scene_and_the_result_says_how(unbroken, scene):
    assert unbroken["look_azimuth"].values == pytest.approx([352.5, 357.5, 2.5, 7.5], abs=0.1)
    assert cdist(positions(unbroken), scene[:2]).min(axis=1) == pytest.approx(np.zeros(8), abs=0.05)
    settings = json.loads(unbroken.attrs["settings"])
    assert settings.items() >= {"center": [-2, -1, 0.5], "look_width": 5, "method": "fbmp"}.items()
    assert settings["passes"] == [1, 2, 3, 4] and min(settings["spacing"]) > 0
    assert json.loads(unbroken.attrs["versions"])["numpy"] == np.__version__
    assert len(unbroken.attrs["inputs"].splitlines()) == 160
    assert "Odd and even bounce are all swapped with probability" in unbroken.attrs["notes"]


def test_gaps_and_unusable_looks_are_named_and_the_rest_is_solved(ph, grid, scene):
    damaged = ph.copy(deep=True)
    damaged["signal"][between(ph, 355, 360)] = np.nan
    damaged["signal"][between(ph, 5, 6)] = 0
    lost = between(ph, 0.2, 5) | (between(ph, 350, 355) & (ph["pass_id"] == 2).values)
    counts = []
    result = ss.reconstruct(damaged.isel(pulse=~lost), grid, workers=1, progress=lambda *n: counts.append(n))
    assert result["look"].values.tolist() == [0, 3] and counts == [(done, 4) for done in range(5)]
    assert cdist(positions(result), scene[:2]).min(axis=1).max() < 0.05
    for words in (
        "Look 1 (azimuth 355.0",
        "zero or not a number",
        "Look 2",
        "no pass has more than",
        "576 pulses",
        "pass 2",
    ):
        assert words in result.attrs["notes"]


def test_a_look_with_a_wide_hole_is_solved_on_its_fuller_side(ph, grid, scene):
    result = ss.reconstruct(ph.isel(pulse=between(ph, 0, 1.2) | between(ph, 4, 5)), grid)
    assert cdist(positions(result), scene[:2]).min(axis=1) == pytest.approx([0, 0], abs=0.15)
    assert "was solved on 0.0–1.1° alone" in result.attrs["notes"]


def test_data_with_no_usable_look_is_refused(ph, grid):
    with pytest.raises(ss.InputError, match="no look can be used.*zero or not a number"):
        ss.reconstruct(ph.assign(signal=ph["signal"] * 0), grid, workers=1)


@pytest.mark.parametrize("others", ["absent", "dead"])
def test_one_pass_is_solved_on_a_stated_plane(ph, grid, others):
    look = ph.isel(pulse=between(ph, 0, 5))
    first = look["pass_id"] == 1
    look = look.isel(pulse=first.values) if others == "absent" else look.assign(signal=look["signal"] * first)
    with pytest.warns(ss.NoHeightWarning, match="plane z = 0 m") as caught:
        result = ss.reconstruct(look, grid)
    assert caught.pop(ss.NoHeightWarning).filename == __file__
    assert result["z"].values == pytest.approx(0, abs=1e-6) and result["sigma_z"].isnull().all()
    assert result["plane_z"].values.tolist() == [0]


def test_many_targets_share_one_reading(folder, grid, scene, unbroken, assert_same_rows, monkeypatch):
    pulses, fill = [], Samples.fill
    monkeypatch.setattr(Samples, "fill", lambda *args: pulses.append(len(args[2])) or fill(*args))
    targets = [ss.Target("a", grid), ss.Target("b", ss.Grid(scene[2], (1, 1, 1)))]
    ph = ss.load(folder)
    results = ss.reconstruct_targets(ph, targets, workers=1)
    assert sum(pulses) == ph.sizes["pulse"]
    assert_same_rows(results["a"], unbroken)
    assert cdist(positions(results["b"]), scene[2:]).max() < 0.05 and results["b"].attrs["name"] == "b"


def test_a_bad_box_is_refused_by_name_before_any_reading(folder, grid, monkeypatch):
    monkeypatch.delattr(Samples, "fill")
    with pytest.raises(ss.InputError, match="target 'far'.*unambiguous"):
        ss.reconstruct_targets(
            ss.load(folder), [ss.Target("near", grid), ss.Target("far", ss.Grid((90, 0, 0), (1, 1, 1)))]
        )


def test_a_job_carries_only_its_own_look(ph, folder, grid):
    for data, share in ((ph, 0.35), (ss.load(folder), 0.1)):
        job = next(sources.PhaseHistoryLooks(data, [ss.Target("", grid)], None, None).jobs(list))
        assert len(pickle.dumps(job.work)) < share * ph["signal"].nbytes


def test_saved_spotlights_give_the_same_rows(folder, grid, unbroken, assert_same_rows, tmp_path):
    saved = ss.read_netcdf(ss.save(ss.spotlights(ss.load(folder), grid, workers=1), tmp_path / "spots.nc"))
    result = ss.reconstruct(saved, workers=1)
    assert_same_rows(result, unbroken)
    assert result.attrs == unbroken.attrs

    with pytest.raises(ss.InputError, match="made with center"):
        ss.reconstruct(saved, ss.Grid((0, 0, 0), grid.size))
    with pytest.raises(ss.InputError, match="made with look_width 5.0, not 10"):
        ss.reconstruct(saved, look_width=10)
    with pytest.raises(ss.InputError, match="version 99"):
        ss.reconstruct(saved.assign_attrs(spotlight_version=99))
    saved["stack_samples"][5] *= 2
    with pytest.raises(ss.InputError, match="damaged"):
        ss.reconstruct(saved)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": None}, "needs a box"),
        ({"grid": (0, 0, 0)}, "expected a sarsparse.Grid"),
        ({"ph": "GOTCHA/"}, "expected phase history"),
        ({"calibration": "cal.nc"}, "expected a calibration"),
        ({"workers": 0}, "workers must be"),
        ({"client": "an address"}, "must be a dask"),
        ({"method": "omp"}, "method must be"),
        (
            {"ph": ss.simulate({}, ss.Radar(samples=48, pulses_per_degree=8), (0, 90)), "look_width": 90},
            "45°",
        ),
        ({"overlap": 2}, "overlap is a fraction"),
    ],
)
def test_bad_arguments_are_named(ph, grid, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.reconstruct(**{"ph": ph, "grid": grid} | options)
