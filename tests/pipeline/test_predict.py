import numpy as np
import pytest

import sarsparse as ss

RADAR = ss.Radar(samples=128, pulses_per_degree=40)
BOX = ss.Grid((1, 2, 0.5), (3, 3, 2))
SCENE = {
    "x": [0.4, 1.5, 1.0],
    "y": [2.6, 1.3, 2.0],
    "z": [0.1, 1.0, 0.5],
    "snr_db": [48, 42, 58],
    "length": [0, 0, 1.5],
    "heading_deg": 93,
}


@pytest.mark.parametrize(("errors", "limit_db"), [(None, -35), (ss.SystemErrors(), -22)])
def test_pulses_that_the_fit_never_saw_are_predicted(errors, limit_db):
    noisy, clean = (ss.simulate(SCENE, RADAR, errors=errors, noise=noise) for noise in (1, 0))
    result = ss.reconstruct(noisy.isel(pulse=slice(0, None, 2)), BOX)
    truth = clean.isel(pulse=slice(1, None, 2))
    error = ss.predict(result, truth).signal - truth.signal
    assert 20 * np.log10(np.linalg.norm(error) / np.linalg.norm(truth.signal)) < limit_db
    with pytest.raises(ss.InputError, match="no look at azimuth 20"):
        ss.predict(result, ss.simulate(SCENE, RADAR, (20, 21)))


def test_drawn_scenes_follow_the_posterior_and_can_be_simulated():
    rng = np.random.default_rng(0)
    faint = dict(zip("xyz", (BOX.center + rng.uniform(-0.8, 0.8, (14, 3))).T, strict=True), snr_db=8)
    result = ss.reconstruct(ss.simulate(faint, RADAR), BOX)
    scenes = ss.draw_scenes(result, 1000)
    assert (result.probability < 0.8).any()
    rows = ss.scatterer_table(result)
    # Scenes hold only what is inside the box, and a row on its face may stand for something just outside.
    for row in rows[
        ss.Grid(BOX.center, np.array(BOX.size) - 0.01).contains(rows[["x", "y", "z"]])
    ].itertuples():
        near = (
            np.linalg.norm(scenes[["x", "y", "z"]] - [row.x, row.y, row.z], axis=1)
            < result.match_radius.item()
        )
        assert scenes.draw[near].nunique() / 1000 == pytest.approx(row.probability, abs=0.06)

    clean = ss.simulate(SCENE, RADAR, noise=0)
    again = ss.simulate(ss.draw_scenes(ss.reconstruct(ss.simulate(SCENE, RADAR), BOX)), RADAR, noise=0)
    assert np.linalg.norm(again.signal - clean.signal) < 0.05 * np.linalg.norm(clean.signal)
