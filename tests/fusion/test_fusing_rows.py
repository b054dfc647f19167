"""Fusion of results made by hand, where every row's origin is known."""

import json
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_t

import sarsparse as ss
from sarsparse.fusion.association import associate, log_density
from sarsparse.fusion.chains import Chains
from sarsparse.fusion.cloud import fuse
from sarsparse.fusion.sightings import sightings_of
from sarsparse.geometry import direction
from sarsparse.results.schema import join_looks, look_result

XYZ = ["x", "y", "z"]
USUAL = {"x": 0.0, "y": 0.0, "z": 1.0, "probability": 1.0, "sigma": 0.01, "snr_db": 30.0, "length": 0.0}
USUAL |= {"heading_deg": np.nan, "odd_probability": 0.9, "sigma_length": 0.01, "sigma_heading_deg": 0.01}


def make_look(index, azimuth, rows):
    count = len(rows)
    group = pd.factorize(rows["group"].fillna(pd.Series(-1.0 - np.arange(count), rows.index)))[0]
    values = {name: rows[name].to_numpy(float) for name in USUAL if name != "sigma"}
    values |= {
        "look_index": np.full(count, index),
        "azimuth_deg": np.full(count, azimuth),
        "source": np.arange(count),
        "kind": np.where(values["length"] > 0, "line", "point"),
        **dict.fromkeys(("group", "component_group", "rival_group"), group),
        "covariance": rows["sigma"].to_numpy(float)[:, None, None] ** 2 * np.eye(3),
        "component_position": rows[XYZ].to_numpy(float),
        "component_inclusion": values["probability"],
        "rival_members": np.arange(count)[:, None],
        "amplitude": np.ones((count, 1)),
        "look_azimuth": azimuth,
        "look_elevation": 45.0,
        "look_frame": [direction(azimuth, 45), direction(azimuth + 90, 0), direction(azimuth + 180, 45)],
        "look_wavenumber": 402.0,
        "match_radius": 0.15,
        "pass_used": [True],
        "band_gain": np.zeros((1, 1)),
    }
    return look_result(index, values, {"polarization": ["HH"], "pass_id": [1]})


def make_result(rows, azimuths=range(0, 60, 5), overlap=0.0, order=None):
    """`rows` are dicts with a `look`, and whatever differs from USUAL."""
    table = pd.DataFrame(rows).reindex(columns=["look", "group", *USUAL]).fillna(USUAL)
    looks = [make_look(k, float(azimuth), table[table["look"] == k]) for k, azimuth in enumerate(azimuths)]
    chosen = {"center": [0, 0, 1], "size": [8, 8, 4], "method": "fbmp", "look_width": 5, "overlap": overlap}
    joined = join_looks([looks[k] for k in order or range(len(looks))])
    return joined.assign_attrs(settings=json.dumps(chosen))


def cloud(rows, **options):
    return ss.cloud_table(fuse(make_result(rows, **options)))


def track(looks, **row):
    return [{"look": look, **row} for look in looks]


def crowd(seed, count, looks=12, seen=6, sigma=0.01):
    """True positions, and noisy rows of each in `seen` neighbouring looks."""
    rng = np.random.default_rng(seed)
    truth = rng.uniform([-2.3, -0.9, 0], [2.3, 0.9, 1.5], (count, 3))
    rows = [
        {"look": (first + k) % looks, **dict(zip(XYZ, rng.normal(place, sigma), strict=True)), "sigma": sigma}
        for place, first in zip(truth, rng.integers(looks, size=count), strict=True)
        for k in range(seen)
    ]
    return truth, rows


SCENERY = [row for k in range(8) for row in track(range(12), x=k - 3.5, y=3.0 * (-1) ** k, z=k / 4)]


def at_origin(rows, **options):
    return cloud(SCENERY + rows, **options).query("abs(y) < 2.5").reset_index()


def test_the_error_density_is_students():
    rng = np.random.default_rng(0)
    root, offset = rng.normal(size=(3, 3)), rng.normal(size=(5, 3))
    expected = multivariate_t(shape=root @ root.T, df=3).logpdf(offset)
    np.testing.assert_allclose(log_density(offset, root @ root.T), expected)


def test_a_crowd_round_the_circle_gives_a_point_for_each_scatterer():
    truth, rows = crowd(1, 400, looks=72, seen=10)
    result = fuse(make_result(rows, range(0, 360, 5)))
    points = ss.cloud_table(result)
    offsets = points[XYZ].to_numpy() - truth[cdist(points[XYZ], truth).argmin(axis=1)]
    assert 390 <= len(points) <= 400
    assert np.median(np.linalg.norm(offsets, axis=1)) < 0.006
    assert (((offsets / points.filter(regex="sigma_[xyz]").to_numpy()) ** 2).sum(axis=1) < 7.81).mean() > 0.95
    assert (points["persistence_deg"] == 50).mean() > 0.97  # also through 0°
    assert result["footprint_length"].item() == pytest.approx(4.6, abs=0.1)
    assert result["footprint_width"].item() == pytest.approx(1.8, abs=0.1)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.permutations(range(4)))
def test_the_order_of_looks_changes_nothing(seed, order):
    rows = crowd(seed, 15, looks=4, seen=2, sigma=0.04)[1]
    plain, shuffled = (fuse(make_result(rows, range(0, 20, 5), order=way)) for way in (None, order))
    pd.testing.assert_frame_equal(ss.cloud_table(plain), ss.cloud_table(shuffled), check_exact=True)
    by_look = np.argsort(shuffled["look_index"].values, kind="stable")
    np.testing.assert_array_equal(shuffled["fused_point"][by_look], plain["fused_point"])
    assert (np.diff(plain["fused_probability"]) <= 1e-3).all()


def test_columns_follow_the_strongest_look_and_the_votes():
    rows = track([2, 3, 5], snr_db=20.0, odd_probability=0.3) + track([4], snr_db=25.0, odd_probability=0.3)
    (point,) = at_origin(rows).itertuples()
    assert (point.looks, point.azimuth_deg, point.persistence_deg) == (4, 20, 20)
    assert (point.snr_db, point.bounce) == (25, "even")


def test_agreement_raises_a_faint_scatterer_and_misses_lower_it():
    faint = {"probability": 0.3, "sigma": 0.04}
    assert at_origin(track([4, 5, 6], **faint))["probability"].item() > 0.9
    assert at_origin(track([5], **faint))["probability"].sum() < 0.1


def test_a_sure_flash_in_one_look_is_kept():
    assert at_origin(track([5]))["probability"].item() > 0.9


def test_stray_rows_beside_a_sure_flash_do_not_count_against_it():
    flash = track([5], snr_db=15.0, sigma=0.03)
    strays = track([3, 6, 8], probability=0.06, snr_db=8.0, sigma=0.06, z=1.1)
    assert at_origin(flash + strays)["probability"].max() > at_origin(flash)["probability"].item() - 0.03


@given(st.integers(0, 999))
def test_the_sum_over_chains_is_that_over_every_subset(seed):
    rng = np.random.default_rng(seed)
    looks = rng.choice(np.arange(-4, 4), 6, replace=False) % 72  # through 0°
    seen = sightings_of(make_result(track(looks) + track([1, 2], x=2.0), azimuths=range(0, 360, 5)))
    clusters = associate(seen)
    chains = Chains(seen, clusters)
    members, links = rng.normal(0, 3, len(seen)), rng.normal(0, 3, len(chains.later))
    odds, member = chains.summed(members, links)

    link = dict(zip(zip(chains.earlier, chains.later, strict=True), links, strict=True))
    for cluster, total in enumerate(np.exp(odds)):
        rows = sorted(np.flatnonzero(clusters.label == cluster), key=lambda row: (seen.look[row] + 4) % 72)
        subsets = [subset for size in range(len(rows)) for subset in combinations(rows, size + 1)]
        weights = np.exp([sum(members[list(one)]) + sum(map(link.get, pairwise(one))) for one in subsets])
        assert total == pytest.approx(weights.sum())
        assert member[rows] == pytest.approx(weights @ [np.isin(rows, one) for one in subsets] / total)
    assert len(odds) == 2


def test_looks_that_share_pulses_count_for_less():
    rows = track([4, 5], probability=0.2, sigma=0.04)
    apart = at_origin(rows)["probability"].sum()
    assert at_origin(rows, azimuths=range(12), overlap=0.8)["probability"].sum() < apart - 0.2


def test_a_gap_in_the_data_is_no_miss():
    rows = track([5], probability=0.7)
    alone = at_origin(rows, azimuths=[*range(0, 25, 5), 90, *range(180, 210, 5)])
    assert alone["probability"].item() == pytest.approx(0.7, abs=0.01)


def rivals(look, low):
    """A return at the origin with probability `low`, or else on the sidelobe above."""
    ghost = dict(zip(XYZ, [0, 0, 1] + direction(5 * look + 180, 45), strict=True))
    return [
        {"look": look, "group": 0, "probability": low},
        {"look": look, "group": 0, "probability": 1 - low} | ghost,
    ]


def test_a_ghost_that_neighbouring_looks_share_stays_a_rival():
    rows = [row | {"sigma": 0.04} for look in (4, 5) for row in rivals(look, 0.5)]
    points = at_origin(rows)
    assert len(points) == 2
    assert points["probability"].sum() == pytest.approx(1, abs=0.1)


def test_other_looks_settle_a_height():
    points = at_origin(rivals(5, 0.3) + track([3, 4, 6, 7]))
    assert points["z"].item() == pytest.approx(1)
    assert points["looks"].item() == 5


def test_a_look_that_is_sure_of_a_sidelobe_is_overruled():
    ghost = rivals(5, 0.0)[1:]
    assert at_origin(ghost)["probability"].item() > 0.9
    assert at_origin(ghost + track([3, 4, 6, 7])).query("z > 1.2")["probability"].sum() < 0.2


def test_a_faint_row_beside_a_bright_one_may_be_its_sidelobe():
    faint = track([5], snr_db=16.0)
    assert at_origin(faint)["probability"].item() > 0.5
    assert (
        at_origin(faint + track(range(12), y=0.35, snr_db=42.0)).query("y < 0.2")["probability"].sum() < 0.2
    )


def test_a_scatterer_told_as_two_rows_is_one_point_and_a_close_pair_is_two():
    assert len(at_origin(track(range(2, 9)) + track([4, 5, 6], y=0.015))) == 1
    assert len(at_origin(track(range(2, 9)) + track(range(2, 9), y=0.1))) == 2


def test_a_line_takes_its_ends_but_not_a_bright_corner():
    line = {"length": 3.0, "heading_deg": 112.5, "snr_db": 55.0}
    near, far = (dict(zip(XYZ, [0, 0, 1] + direction(112.5, 0) * side, strict=True)) for side in (1.5, -1.5))
    rows = track([4], **line) + track([5], **line | {"length": 3.02}) + track([2, 3, 6], **near, snr_db=14.0)
    result = fuse(make_result(rows + track(range(12), **far)))
    points = ss.cloud_table(result)
    np.testing.assert_allclose(points["length"], [3.01, 0])
    assert points["looks"].tolist() == [2, 12]
    assert np.bincount(result["fused_point"]).tolist() == [5, 12]


def test_lines_merge_across_a_heading_of_zero_and_not_across_each_other():
    rows = track([0], length=2.0, heading_deg=179.99) + track([1], length=2.0, heading_deg=0.03)
    points = cloud(rows + track([2], length=2.0, heading_deg=90.0), azimuths=[87.5, 92.5, 180])
    np.testing.assert_allclose(np.sort(points["heading_deg"]), [0.01, 90], atol=1e-6)


def test_the_footprint_of_one_pass_is_free_of_layover():
    rows = crowd(2, 200, looks=72, seen=10, sigma=0.003)[1]
    for row in rows:
        x, y, _ = direction(5 * row["look"], 0) * row["z"]
        row |= {"x": row["x"] + x, "y": row["y"] + y, "z": 0.0}
    result = make_result(rows, range(0, 360, 5))
    result = fuse(result.assign(plane_z=result["plane_z"].fillna(0)))
    assert result.sizes["point"] == pytest.approx(200, abs=10)
    assert result["footprint_length"].item() == pytest.approx(4.6, abs=0.15)
    assert result["footprint_width"].item() == pytest.approx(1.8, abs=0.1)


@pytest.mark.parametrize("rows", [[], track([3])])
def test_a_circle_of_nearly_nothing_has_no_footprint(rows):
    result = fuse(make_result(rows, range(0, 360, 30)))
    assert result.sizes["point"] == len(rows)
    assert list(ss.cloud_table(result)) == list(cloud(SCENERY))
    assert np.isnan(result["footprint_length"])


def test_one_look_is_left_alone_and_fusing_twice_changes_nothing():
    assert "fused_x" not in fuse(make_result(track([0]), [0]))
    once = fuse(make_result(SCENERY))
    assert "footprint_length" not in once
    assert fuse(once).identical(once)
