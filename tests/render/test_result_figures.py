import matplotlib.pyplot as plt
import numpy as np
import pytest
import trimesh
from matplotlib.collections import PathCollection
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

import sarsparse as ss


@pytest.fixture(autouse=True)
def offscreen():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


def icons(ax):
    return [drawn for drawn in ax.collections if isinstance(drawn, PathCollection)]


def test_the_cloud_is_at_true_aspect_with_an_icon_for_each_bounce(result):
    ax = plt.figure().add_subplot(projection="3d")
    assert ss.plot.point_cloud(result, ax=ax) is ax
    scales = np.ptp([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()], axis=1) / ax.get_box_aspect()
    assert scales == pytest.approx(scales[0])
    assert len({drawn.get_paths()[0].vertices.tobytes() for drawn in icons(ax)}) == 3
    assert (
        sum(len(drawn.get_sizes()) for drawn in icons(ax)) == result.sizes["scatterer"] + 1
    )  # a line has two
    assert {"odd bounce", "even bounce", "line"} <= {text.get_text() for text in ax.get_legend().get_texts()}


@pytest.mark.parametrize("color", ["height", "strength", "bounce", "look"])
def test_the_least_probability_thins_the_fused_cloud(fused, color):
    ax = ss.plot.point_cloud(fused, color=color, min_probability=0.9)
    assert sum(len(drawn.get_sizes()) for drawn in icons(ax)) == 1


def test_a_mesh_comes_from_arrays_an_object_or_a_file(result, tmp_path):
    cube = trimesh.creation.box((12, 1, 1))
    cube.export(tmp_path / "car.STL", "stl")
    for mesh in (cube, (cube.vertices, cube.faces), tmp_path / "car.STL"):
        ax = ss.plot.point_cloud(result, mesh=mesh)
        assert any(isinstance(drawn, Poly3DCollection) for drawn in ax.collections)
        assert ax.get_xlim() == pytest.approx((-6, 6))
    for name in ("notes.txt", "notes.obj"):
        (tmp_path / name).write_text("no mesh")
    for mesh in (tmp_path / "notes.txt", tmp_path / "notes.obj", tmp_path / "absent.obj"):
        with pytest.raises(ss.InputError, match=mesh.name):
            ss.plot.point_cloud(result, mesh=mesh)


def test_the_comparison_shares_its_axes_and_colour_scale(result):
    axes = ss.plot.comparison(result)
    assert axes.shape == (3, 3)
    assert len({ax.images[0].get_clim() for ax in axes.flat}) == 1
    assert all(len({(ax.get_xlim(), ax.get_ylim()) for ax in row}) == 1 for row in axes)
    (row,) = ss.plot.comparison(result, plt.subplots(1, 3)[1], view="side")
    offset = row[2].images[0].get_array() - 20 * np.log10(result["view_side"].sel(layer="residual").values.T)
    assert np.ptp(offset) < 1e-6


def test_the_bars_are_the_probabilities_of_the_hypotheses(fused):
    ax = ss.plot.hypotheses(fused, look=1)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.71 * 0.6, 0.26 * 0.6])
    assert ss.plot.hypotheses(fused).get_title().startswith("Look 0")


def test_the_point_spread_function_marks_its_sidelobe():
    ph = ss.simulate({"x": [], "y": [], "z": []}, ss.Radar(samples=16, pulses_per_degree=4))
    psf = ss.point_spread(ph, ss.Grid((0, 0, 0), (1, 1, 3)))
    assert f"{psf['height_sidelobe_offset'].item():.2f} m" in ss.plot.point_spread(psf).texts[0].get_text()
    assert ss.plot.point_spread(psf, view="side").images[0].get_array().max() == pytest.approx(0, abs=0.01)


def test_bad_requests_are_refused(result, by_l1):
    for draw, message in (
        (lambda: ss.plot.point_cloud(result, plt.subplots()[1]), "3D axes"),
        (lambda: ss.plot.point_cloud(result, color="red"), "color must be"),
        (lambda: ss.plot.point_cloud(result, mesh=([[0, 0, 0]], [[0, 1, 2]])), "a mesh needs"),
        (lambda: ss.plot.comparison(result, plt.subplots()[1]), "three axes"),
        (lambda: ss.plot.comparison(result, view="back"), "view must be"),
        (lambda: ss.plot.hypotheses(by_l1), "L1"),
    ):
        with pytest.raises(ss.InputError, match=message):
            draw()
