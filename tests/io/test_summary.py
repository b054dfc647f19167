import numpy as np
import pytest

import sarsparse as ss
from sarsparse.io.summary import coverage_gaps


def test_resolution_and_extent_match_the_textbook(scene, tmp_path):
    scene.write_folder(tmp_path, passes=range(1, 5), degrees=range(1, 6), channels=["HH"])
    summary = ss.describe(ss.load(tmp_path))
    half_wave, level, gap = 0.5 * 0.3 / 9.6, np.cos(np.radians(44)), np.radians(0.4)
    resolution = (0.15 / 0.622, half_wave / np.radians(5) / level, half_wave / (4 * gap) * level)
    extent = (0.15 / 0.622 * 47, half_wave / np.radians(1 / 12) / level, half_wave / gap * level)
    assert summary.resolution == pytest.approx(resolution, rel=0.05)
    assert summary.extent == pytest.approx(extent, rel=0.05)
    assert (summary.files, summary.pulses, summary.samples, summary.missing) == (20, 240, (48, 54), ())


def test_one_pass_is_said_to_hold_no_height(clean):
    summary = ss.describe(ss.load(clean, passes=1))
    assert summary.resolution[2] == np.inf
    assert "Height         not measured" in str(summary)


def test_gaps_are_put_in_words(scene, tmp_path):
    scene.write_folder(tmp_path, passes=(1, 2, 4), degrees=(360, 1, 4))
    for path in [*tmp_path.glob("pass4/VV/*"), *tmp_path.glob("pass[12]/HH/*az001*")]:
        path.unlink()
    gaps = ["azimuth 1–3° in every pass", "pass 3", "HH of passes 1–2 at azimuth 0–1°", "VV of pass 4"]
    assert coverage_gaps(ss.load(tmp_path)) == gaps
    asked = ss.load(tmp_path, passes=range(1, 9), azimuth=(355, 4), polarizations=("HH", "HV"))
    assert coverage_gaps(asked) == [
        "HV; passes 5–8; azimuth 355–359° (asked for, but not in the data)",
        *gaps[:3],
    ]


def test_coarse_even_sampling_is_no_gap():
    azimuth, frequency = np.arange(0, 360, 3), [1e9, 2e9]
    ph = ss.from_arrays(np.ones((120, 2), "c8"), frequency, azimuth=azimuth, elevation=30, phase_sign=-1)
    assert coverage_gaps(ph) == []
    assert ss.describe(ph).azimuth == "0–360°"
