"""Other heights for a column of returns."""

import numpy as np

import sarsparse as ss
from sarsparse.dictionary.spotlight import spotlight
from sarsparse.imaging.look.heights import HeightPattern
from sarsparse.imaging.look.region import Region
from sarsparse.imaging.look.returns import Returns


def test_a_column_whose_echoes_cancel_has_no_other_heights():
    box, radar = ss.Grid((0, 0, 1), (2, 2, 2)), ss.Radar(samples=64, pulses_per_degree=15)
    spot = spotlight(ss.simulate({"x": 0, "y": 0, "z": 0, "snr_db": 0}, radar), box)
    pair = Returns.points(np.array([[0, 0, 0.3], [0.05, 0, 0.3]]), 2)
    pair.amplitude[:] = [[100], [-100]]
    assert HeightPattern(Region.around(spot, box)).others(pair, pair.shape, np.ones(2)) == []
