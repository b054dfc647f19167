"""A selection of looks answers as a run of those looks alone would."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sarsparse as ss
from sarsparse.pipeline import run
from sarsparse.results.schema import join_looks

SCENE = {
    "x": [-0.6, 0.5, 0.1, 0.7],
    "y": [-0.5, 0.6, 0.0, -0.7],
    "z": [0.2, 0.8, 0.5, 0.3],
    "snr_db": [30, 22, 11, 9],
}


@pytest.fixture(scope="module")
def whole_and_maker():
    """A result of four looks, and a function that joins and fuses some of its single looks."""
    radar = ss.Radar(samples=48, pulses_per_degree=10, elevations=(43.0, 43.7, 44.3, 45.0))
    singles = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "join_looks", lambda looks: singles.extend(looks) or join_looks(looks))
        whole = ss.reconstruct(ss.simulate(SCENE, radar, (0, 20)), ss.Grid((0, 0, 0.5), (2, 2, 1)), workers=1)

    def alone(looks):
        joined = join_looks([singles[look] for look in sorted(set(looks))])
        return ss.fuse(joined.assign_attrs(whole.attrs, solved_looks=len(set(looks))))

    return whole, alone


@pytest.fixture
def whole(whole_and_maker):
    return whole_and_maker[0]


@given(looks=st.lists(st.integers(0, 3), min_size=1, max_size=4))
def test_tables_and_queries_are_those_of_the_looks_alone(whole_and_maker, looks):
    whole, alone = whole_and_maker
    selected, expected = whole.sel(look=looks), alone(looks)
    assert set(ss.scatterer_table(selected)["look"]) == set(looks)
    for table in (ss.scatterer_table, ss.cloud_table, ss.ambiguities, ss.draw_scenes):
        pair = (table(one).drop(columns="group", errors="ignore") for one in (selected, expected))
        pd.testing.assert_frame_equal(*pair)
    for place in np.column_stack([SCENE[axis] for axis in "xyz"]):
        chances = [ss.probability_in(one, place, radius=0.05) for one in (selected, expected)]
        assert chances[0] == pytest.approx(chances[1])


def test_every_way_of_selecting_gives_the_same_cloud(whole, tmp_path):
    expected = ss.cloud_table(whole.sel(look=[2]))
    assert set(expected["look"]) == {2}
    for selected in (
        whole.sel(look=2),
        whole.isel(look=(whole["look_azimuth"] > 10) & (whole["look_azimuth"] < 15)),
        whole.drop_sel(look=[0, 1, 3]),
        ss.fuse(whole.sel(look=slice(1, 2))).isel(look=-1),
        ss.read_netcdf(ss.save(whole.sel(look=2), tmp_path / "one.nc")),
    ):
        pd.testing.assert_frame_equal(ss.cloud_table(selected), expected)


def test_a_look_with_no_rows_still_counts_as_left_out(build):
    make_result, point, _ = build
    result = make_result([[(1.0, [point(0, 0, 1)])]], [], solved_looks=2)
    with_cloud = result.assign(fused_x=("point", [9.0]), fused_point=("scatterer", [0]))
    assert ss.cloud_table(with_cloud.sel(look=[0]))["x"].tolist() == [0]


@pytest.mark.parametrize("looks", [2, [3, 1]])
def test_files_and_pictures_follow_the_selection(whole, looks, tmp_path):
    selected, count = whole.sel(look=looks), np.size(looks)
    ss.write_outputs(selected, tmp_path)
    assert set(pd.read_csv(tmp_path / "scatterers.csv")["look"]) == set(np.ravel(looks))
    assert (tmp_path / "fused.csv").exists() == (count > 1)
    assert (
        f"element vertex {len(ss.cloud_table(selected))}\n".encode() in (tmp_path / "cloud.ply").read_bytes()
    )
    page = (tmp_path / "report.html").read_bytes()
    assert f"of {count} of the 4 looks".encode() in page
    assert ss.report(selected, tmp_path / "again.html").read_bytes() == page

    plt.switch_backend("agg")
    icons = [drawn for drawn in ss.plot.point_cloud(selected).collections if hasattr(drawn, "get_depthshade")]
    assert sum(len(drawn.get_offsets()) for drawn in icons) == len(ss.cloud_table(selected))
    assert ss.plot.comparison(selected)[0, 0].get_title() == "Backprojection, all 4 looks"
    assert int(ss.plot.hypotheses(selected).get_title()[len("Look ")]) in np.ravel(looks)
    plt.close("all")


def test_what_is_no_selection_of_looks_is_refused(whole):
    for broken, message in (
        (whole.sel(look=[]), "holds no look"),
        (whole.sel(look=1, drop=True), "holds no look"),
        (whole[["x", "rival_group", "look"]].where(whole["look"] == 1), "select with sel or isel"),
    ):
        with pytest.raises(ss.InputError, match=message):
            ss.scatterer_table(broken)
    with pytest.raises(ss.InputError, match="0 to 3 with gaps, not 1"):
        ss.probability_in(whole.sel(look=[0, 3]), (0, 0, 0), radius=1, look=1)
