"""Results made by hand, so that every probability in these tests is known."""

import json

import numpy as np
import pytest

from sarsparse.geometry import direction
from sarsparse.results.schema import VARIABLES, join_looks

NORMAL = direction(180, 45)  # of the slant plane, for a radar at azimuth 0° and elevation 45°
SIGMA = 0.02
SETTINGS = {"center": [0, 0, 1], "size": [8, 8, 4], "method": "fbmp"}


def point(x, y, z, snr_db=20.0, length=0.0):
    return x, y, z, snr_db, length


def at_sidelobe(member, rise):
    return (*(member[:3] + NORMAL * rise / NORMAL[2]), *member[3:])


def make_look(groups, index=0):
    """A look from `groups`: lists of (probability, members), likeliest first."""
    parts = list(dict.fromkeys((g, one) for g, group in enumerate(groups) for _, way in group for one in way))
    place = {part: i for i, part in enumerate(parts)}
    rivals = [(g, p, [place[g, one] for one in way]) for g, group in enumerate(groups) for p, way in group]
    table = np.array([one for _, one in parts]).reshape(-1, 5)
    group, inclusion = np.array([g for g, _ in parts], int), np.zeros(len(parts))
    slots, member = np.full((len(rivals), 3), -1), np.zeros((len(parts), 2), bool)
    for row, (g, probability, own) in enumerate(rivals):
        inclusion[own] += probability
        slots[row, : len(own)] = own
        if row == 0 or rivals[row - 1][0] != g:
            member[own] = True
    chances = [np.prod([group[0][0] for group in groups]), np.nan]
    if groups and len(groups[0]) > 1:  # the second hypothesis takes the first group's second rival
        member[rivals[0][2], 1], member[rivals[1][2], 1] = False, True
        chances[1] = chances[0] * rivals[1][1] / rivals[0][1]
    rows = np.flatnonzero((inclusion >= 0.05) & (abs(table[:, :3] - [0, 0, 1]) <= [4, 4, 2]).all(axis=1))
    heading, random = np.where(table[:, 4] > 0, 90.0, np.nan), np.random.default_rng(index)
    values = {
        name: np.full(len(rows), np.nan) for name, (dims, *_) in VARIABLES.items() if dims == ("scatterer",)
    }
    values = {name: value for name, value in values.items() if not name.startswith("fused_")}
    kind = np.where(table[:, 4] > 0, "line", "point")
    values |= {
        "kind": kind[rows],
        "role": np.full(len(rows), ""),
        "component_kind": kind,
        **dict.fromkeys(("component_rim_radius", "component_sag"), np.full(len(kind), np.nan)),
    }
    values |= {name: np.nan for name, (dims, *_) in VARIABLES.items() if dims == ("look",)}
    values |= {
        "look_index": np.full(len(rows), index),
        "azimuth_deg": np.full(len(rows), 5.0 * index),
        "group": group[rows],
        "source": rows,
        **dict(zip(("x", "y", "z", "snr_db", "length"), table[rows].T, strict=True)),
        "heading_deg": heading[rows],
        "probability": inclusion[rows],
        **{f"sigma_{axis}": np.full(len(rows), SIGMA) for axis in "xyz"},
        "bounce": np.resize(["odd", "even", ""], len(rows)),
        "component_look": np.full(len(parts), index),
        "component_group": group,
        "component_position": table[:, :3],
        "component_covariance": np.tile(SIGMA**2 * np.eye(3), (len(parts), 1, 1)),
        "component_snr_db": table[:, 3],
        "component_length": table[:, 4],
        "component_heading_deg": heading,
        "component_member": member,
        "rival_look": np.full(len(rivals), index),
        "rival_group": np.array([g for g, _, _ in rivals], int),
        "rival_probability": np.array([p for _, p, _ in rivals], float),
        "rival_members": slots,
        "rival_coherence": np.where(slots[:, 0] >= 0, 0.7, np.nan),
        "hypothesis_probability": chances,
        "hypothesis_log_odds": [0, np.log(rivals[1][1] / rivals[0][1]) if chances[1] >= 0 else np.nan],
        "look_azimuth": 5.0 * index,
        "look_elevation": 45.0,
        "look_frame": [direction(0, 45), [0, 1, 0], NORMAL],
        "look_wavenumber": 402.0,
        "resolution": [0.24, 0.25, 0.3],
        "match_radius": 0.15,
        "dead_pulses": 0,
        "explained": 0.9,
        "residual_is_noise": True,
        "verdict": "good",
        "view_top": random.random((3, 81, 81)),
        "view_side": random.random((3, 81, 41)),
        "view_front": random.random((3, 81, 41)),
    }
    axes = {
        "view_x": np.linspace(-4, 4, 81),
        "view_y": np.linspace(-4, 4, 81),
        "view_z": np.linspace(-1, 3, 41),
    }
    values = {name: [value] if VARIABLES[name][0][0] == "look" else value for name, value in values.items()}
    labels = {"look": [index], "polarization": ["HH", "VV"], "pass_id": [1, 2], **axes}
    return {name: np.asarray(value) for name, value in (values | labels).items()}


def make_result(*looks, method="fbmp", **attrs):
    result = join_looks([make_look(groups, index) for index, groups in enumerate(looks)])
    result.attrs = {"name": "", "notes": "", "inputs": "", "versions": '{"numpy": "2.0"}'} | attrs
    return result.assign_attrs(settings=json.dumps(SETTINGS | {"method": method}))


def with_fused_cloud(result):
    """Rows at the same place become one point, with the greatest of their probabilities."""
    places = np.column_stack([result[axis].values for axis in "xyz"])
    _, first, points = np.unique(places, axis=0, return_index=True, return_inverse=True)
    names = "x y z sigma_x sigma_y sigma_z snr_db bounce length heading_deg azimuth_deg"
    fused = {name: result[name].values[first] for name in names.split()}
    fused |= {"looks": np.bincount(points), "probability": np.zeros(len(first))}
    np.maximum.at(fused["probability"], points, result["probability"].values)
    result = result.assign(fused_point=("scatterer", points))
    return result.assign({f"fused_{name}": ("point", values) for name, values in fused.items()})


LOW = point(0, 0, 0.4, 30)
GROUPS = [
    [(0.71, [LOW]), (0.26, [at_sidelobe(LOW, 1.2)]), (0.03, [])],
    [(0.6, [point(2, 2, 1, 25)]), (0.4, [point(2, 1.94, 1), point(2, 2.06, 1)])],
    [(0.8, [point(-2, 0, 1, 24, 1.5)]), (0.2, [point(-2, -0.5, 1), point(-2, 0.5, 1)])],
    [(0.7, []), (0.3, [point(3, -3, 0, 10)])],
    [(1.0, [point(1, -2, 2, 40)])],
    [(0.5, [point(-3, 3, 1)]), (0.5, [point(-3, 3.05, 1)])],  # one place, for all that the data can tell
    [(0.5, [point(5, 5, 1, 50)]), (0.5, [])],  # outside the box
]


@pytest.fixture(scope="session")
def result():
    return make_result(GROUPS)


@pytest.fixture(scope="session")
def fused():
    return with_fused_cloud(make_result(GROUPS, GROUPS[:2]))


@pytest.fixture(scope="session")
def empty():
    return make_result([])


@pytest.fixture(scope="session")
def by_l1():
    result = make_result([[(1.0, [point(0, 0, 1)])]], method="l1")
    return result.assign({name: result[name] * np.nan for name in ("hypothesis_probability", "sigma_z")})


@pytest.fixture(scope="session")
def large():
    """20,160 rows in 72 looks, half of them in height ambiguities, and a fused point for each."""
    random = np.random.default_rng(0)

    def groups():
        places = [point(*place) for place in random.uniform([-2, -4, -1, 10], [4, 4, 1.5, 40], (210, 4))]
        rivals = [[(0.7, [one]), (0.3, [at_sidelobe(one, 1.2)])] for one in places[:70]]
        return rivals + [[(1.0, [one])] for one in places[70:]]

    return with_fused_cloud(make_result(*(groups() for _ in range(72))))


@pytest.fixture(scope="session")
def build():
    """The makers of this file, for tests with scenes of their own."""
    return make_result, point, at_sidelobe
