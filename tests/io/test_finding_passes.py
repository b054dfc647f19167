import numpy as np
import pytest

import sarsparse as ss
from sarsparse.geometry import direction
from sarsparse.io.passes import find_passes

ELEVATIONS = np.array([43.1, 43.5, 44.4, 45.7])[:, None]
ROW, WHOLE = np.linspace(-1, 1, 30), np.arange(720) / 2
LEVELS = np.linspace(-1, 1, 12)[:, None]


def points(x, y, z):
    return np.stack(np.broadcast_arrays(x, y, z), -1).astype(float)


# Each is (pass, pulse, 3).
LEVEL = {
    "arcs through 0°": 1e4 * direction(3 * ROW, ELEVATIONS),
    "circles": 1e4 * direction(WHOLE, ELEVATIONS),
    "arcs with a wide gap": 1e8 * direction(np.r_[ROW, 170 + ROW], ELEVATIONS),
    "lines": points(-7e3 + 40 * ELEVATIONS, 300 * ROW, 7e3 + 40 * ELEVATIONS),
    "upright scan": points(ROW, -5, LEVELS),
    "overhead scan": points(LEVELS, ROW, 5),
}
UNEVEN = {
    "wobbling circles": 1e4 * direction(WHOLE, ELEVATIONS + np.sin(np.radians(WHOLE + 200 * ELEVATIONS))),
    "spiral": 1e4 * direction(WHOLE, 40 + np.arange(3 * 720).reshape(3, -1) / 1000),
    "upright tracks": points(ELEVATIONS - 44, -5, ROW),
    "close tracks": points(-4e5 + 3 * ELEVATIONS, 3e3 * ROW, 4e5 + 100 * ROW + 3 * ELEVATIONS),
}


def same_groups(found, truth):
    return len(set(zip(found, truth, strict=True))) == len(set(found)) == len(set(truth))


@pytest.mark.parametrize("name", LEVEL | UNEVEN)
@pytest.mark.parametrize("back_and_forth", [False, True])
def test_passes_in_the_order_of_recording(name, back_and_forth):
    tracks = (LEVEL | UNEVEN)[name].copy()
    if back_and_forth and name != "spiral":
        tracks[1::2] = tracks[1::2, ::-1]
    found = find_passes(tracks.reshape(-1, 3).astype("f4").astype(float))
    assert np.mean(found == np.repeat(range(len(tracks)), tracks.shape[1])) > 0.995


@pytest.mark.parametrize("name", LEVEL)
@pytest.mark.parametrize("order", ["across", "shuffled"])
def test_level_passes_in_any_order(name, order):
    tracks = LEVEL[name]
    index = np.arange(tracks[..., 0].size).reshape(tracks.shape[:2])
    index = index.T.ravel() if order == "across" else np.random.default_rng(0).permutation(index.ravel())
    assert same_groups(find_passes(tracks.reshape(-1, 3)[index]), index // tracks.shape[1])


@pytest.mark.parametrize("name", LEVEL | UNEVEN)
def test_one_pass_stays_one_though_it_shakes_repeats_or_is_shuffled(name):
    track, rng = (LEVEL | UNEVEN)[name][0], np.random.default_rng(1)
    shake = 0.2 * np.linalg.norm(track[1] - track[0]) * rng.normal(size=track.shape)
    for antenna in track + shake, track.repeat(3, axis=0), rng.permutation(track), track[:2]:
        assert not find_passes(antenna).any()


def test_channels_share_their_numbers_and_given_numbers_are_kept():
    antenna = np.vstack([LEVEL["lines"].reshape(-1, 3), LEVEL["lines"][::-1].reshape(-1, 3) + 0.1])
    given = {"antenna": antenna, "polarization": np.repeat(["HH", "VV"], 120), "phase_sign": -1}
    ph = ss.from_arrays(np.ones((240, 2), "c8"), [1e9, 2e9], **given)
    assert ph["pass_id"].values[::30].tolist() == [1, 2, 3, 4, 4, 3, 2, 1]
    ph = ss.from_arrays(np.ones((240, 2), "c8"), [1e9, 2e9], pass_id=np.arange(240) // 120, **given)
    assert ph["pass_id"].values[::120].tolist() == [0, 1]
