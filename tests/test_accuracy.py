"""The safety net: every published family, on fixed seeds and a radar with fewer samples.

The floors leave room for the scatter between machines, whose rounding can tip a close call. Smaller changes
show in `scripts/compare_commits.py`.
"""

from dataclasses import replace

import pytest
from scene_families import BOX, FAMILIES, make, scores

import sarsparse as ss

# family: scenes, least F1, greatest calibration error
FLOORS = {
    "car": (2, 0.985, 0.02),
    "narrow": (2, 0.975, 0.025),
    "dense": (1, 0.96, 0.025),
    "pairs": (2, 0.97, 0.03),
    "lines": (2, 0.97, 0.03),
    "faint": (5, 0.8, 0.08),
    "field": (2, 0.97, 0.03),
    "three-pass": (3, 0.92, 0.07),
    "two-pass": (3, 0.62, 0.12),
    "ku-hh": (2, 0.96, 0.03),
}


def figures(name, scenes):
    family = FAMILIES[name]
    family = replace(family, radar=replace(family.radar, samples=192, pulses_per_degree=50))
    made = [make(family, seed) for seed in range(scenes)]
    tables = [ss.scatterer_table(ss.reconstruct(ph, BOX, workers=1)) for ph, _ in made]
    return scores([truth for _, truth in made], tables)


def test_every_family_has_a_floor():
    assert {*FLOORS, "empty"} == set(FAMILIES)


@pytest.mark.parametrize("name", FLOORS)
def test_a_family_keeps_its_figures(name):
    scenes, f1, calibration_error = FLOORS[name]
    found = figures(name, scenes)
    assert found["f1"] >= f1
    assert found["calibration_error"] <= calibration_error
    assert found["in_ellipsoid"] >= 0.8


def test_an_empty_box_in_a_field_stays_empty():
    assert figures("empty", 2)["detections"] == 0
