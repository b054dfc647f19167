from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image, ImageSequence

import sarsparse as ss
from sarsparse import demo_scene
from sarsparse.render.images import VIEWS, Animation, db_limits, draw_view, image_figure, project

RADAR = ss.Radar(samples=48, pulses_per_degree=10, elevations=(43, 45))
POINT = {"x": 1.0, "y": -0.5, "z": 0.0, "HH": 2, "VV": 1}
PLANE = ss.Grid((0, 0, 0), (4, 3, 0), 0.1)
VOLUME = ss.Grid((0, 0, 0.5), (4, 3, 2), 0.1)


@pytest.fixture
def ph():
    """Four looks, through 0°."""
    return ss.simulate(POINT, RADAR, (350, 10), noise=0)


def at_point(image):
    return image.sel(x=1, y=-0.5, z=0, method="nearest").values


def test_looks_combine_without_phase(ph):
    ph["signal"] = ph.signal * np.select([ph.azimuth < 5, ph.azimuth < 10], [3j, -1], 1)[:, None]
    calls, looks = [], []
    brightest = ss.image(ph, PLANE, progress=lambda *call: calls.append(call), on_look=looks.append)
    np.testing.assert_allclose(at_point(brightest), [6, 3], rtol=1e-3)
    mean = ss.image(ph, PLANE, combine="mean")
    np.testing.assert_allclose(at_point(mean), np.sqrt(3) * np.array([2, 1]), rtol=1e-3)
    assert calls == [(done, 4) for done in (1, 2, 3, 4)]
    np.testing.assert_allclose([look.azimuth for look in looks], [352.5, 357.5, 2.5, 7.5], atol=0.1)
    first = ph.isel(pulse=(ph.azimuth.values > 350) & (ph.azimuth.values < 355))
    np.testing.assert_allclose(looks[0], abs(ss.backproject(first, PLANE, "taylor")), atol=1e-5)


def test_missing_and_dead_data_do_not_dim_the_mean(ph):
    ph.signal[ph.azimuth.values < 5] = 0
    ph = ph.isel(pulse=~((ph.pass_id == 2) & (ph.polarization == "VV")).values)
    image = ss.image(ph, PLANE, combine="mean", per_pass=True)
    assert image.dims == ("polarization", "pass_id", "x", "y", "z")
    np.testing.assert_allclose(at_point(image), [[2, 2], [1, np.nan]], rtol=1e-3)
    ph.signal[:] = 0
    with pytest.raises(ss.InputError, match="dead"):
        ss.image(ph, PLANE)


@pytest.mark.parametrize("azimuth", [(0, 5), (40, 45), (100, 130)])
def test_the_whole_scene_shows_a_point_once(azimuth):
    ph = ss.simulate(POINT | {"x": 5, "y": 1}, RADAR, azimuth, noise=0)
    image = ss.image(ph)[0, ..., 0]
    distance = np.hypot(image.x - 5, image.y - 1)
    assert image.where(distance < 0.3).max() > 2 * 10 ** (-4 / 20)  # it falls between pixels
    assert image.where(distance > 1).max() < 0.1


def test_the_measured_whole_scene(measured, tmp_path):
    image = ss.image(ss.load(measured / "gotcha"))
    assert 140 < np.ptp(image.x.values) < 160
    inner = image.sel(x=slice(-45, 45), y=slice(-45, 45))
    peak = inner[inner.argmax(...)]
    assert np.hypot(peak.x + 16.00, peak.y - 21.03) < 0.15
    low, high = db_limits(image)
    assert low < 20 * np.log10(image.median()) < high < 20 * np.log10(peak)
    image.to_netcdf(tmp_path / "image.nc")


def test_bad_requests(ph):
    with pytest.raises(ss.InputError, match="combine"):
        ss.image(ph, combine="sum")
    with pytest.raises(ss.InputError, match="unambiguous"):
        ss.image(ph, ss.Grid((30, 0, 0), (1, 1, 0)))
    with pytest.raises(ss.InputError, match="no scene"):
        ss.image(ph.isel(sample=[0]))
    with pytest.raises(ss.InputError, match="no looks"):
        Animation().save("never.gif")


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_draws_a_point_where_it_is(ph, view):
    drawn = draw_view(ss.backproject(ph, VOLUME), view, Figure().add_subplot())
    levels, (left, right, bottom, top) = drawn.get_array(), drawn.get_extent()
    row, column = (np.array(np.unravel_index(levels.argmax(), levels.shape)) + 0.5) / levels.shape
    place = left + column * (right - left), bottom + row * (top - bottom)
    assert drawn.origin == "lower"
    assert place == pytest.approx([POINT[dim] for dim in VIEWS[view]], abs=1e-6)
    assert levels.max() == pytest.approx(20 * np.log10(2), abs=0.01)


def test_pooling_a_fine_image_keeps_its_peak(ph):
    image = ss.image(ph, ss.Grid((0, 0, 0), (4, 1, 0), (0.002, 0.1, 1)))
    flat = project(image)
    assert flat.sizes["x"] <= 800
    assert flat.max() == image.max()
    assert flat.x[flat.argmax(...)["x"]] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("size", "per_pass", "panels"),
    [((4, 3, 0), True, 4), ((4, 3, 2), False, 6), ((0, 3, 2), False, 2), ((0, 0, 2), False, 2)],
)
def test_figures_have_a_panel_for_each_view(ph, size, per_pass, panels):
    before = dict(matplotlib.rcParams.copy())
    figure = image_figure(ss.image(ph, ss.Grid((0, 0, 0), size, 0.2), per_pass=per_pass), r"$\not math$")
    figure.draw_without_rendering()
    assert len({ax.images[0].get_clim() for ax in figure.axes[:-1]}) == 1
    assert len(figure.axes) == panels + 1
    assert dict(matplotlib.rcParams.copy()) == before


def test_the_animation_has_a_frame_for_each_look(ph, tmp_path):
    animation = Animation()
    ss.image(ph, VOLUME, on_look=animation.add)
    animation.save(tmp_path / "looks.gif")
    with Image.open(tmp_path / "looks.gif") as gif:
        assert len({frame.convert("RGB").tobytes() for frame in ImageSequence.Iterator(gif)}) == 4


def test_the_demo_car_is_in_its_box_and_flashes_at_broadside():
    car = demo_scene.car()
    ph, grid = ss.demo_data(azimuth=(90, 95))
    assert grid.contains(car[["x", "y", "z"]]).all()
    assert (Path(__file__).parents[2] / "data/demo_car.csv").resolve().parent.name == "sarsparse"
    sill = ss.image(ph, grid).sel(x=slice(-1.5, 1.5)).mean(["polarization", "x"])
    peak = sill[sill.argmax(...)]
    assert (peak.y, peak.z) == pytest.approx((0.9, 0), abs=0.11)
