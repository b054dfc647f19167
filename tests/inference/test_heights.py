"""The heights that a scatterer may take, and other heights for a column of scatterers."""

import numpy as np
import pytest

import sarsparse as ss
from sarsparse.inference.moves.heights import OtherHeights
from sarsparse.inference.state import Neighbourhood, State
from sarsparse.model.heights import HeightResponse
from sarsparse.model.likelihood import Fit, Problem
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import Scatterers
from sarsparse.spotlight.samples import spotlight


def test_a_column_whose_echoes_cancel_has_no_other_heights():
    box, radar = ss.Grid((0, 0, 1), (2, 2, 2)), ss.Radar(samples=64, pulses_per_degree=15)
    spot = spotlight(ss.simulate({"x": 0, "y": 0, "z": 0, "snr_db": 0}, radar), box)
    pair = Scatterers.at(np.array([[0, 0, 0.3], [0.05, 0, 0.3]]), 2)
    pair.amplitude[:] = [[100], [-100]]
    problem = Problem.of(Region.around(spot, box))
    local = Neighbourhood(State(Fit(problem, pair, problem.term_variance), None, None, None), np.arange(2))
    assert OtherHeights(HeightResponse(problem.region)).proposals(local) == []


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_coarse_heights_seen_from_nearby_stay_short_of_the_antenna():
    radar = ss.Radar(samples=64, pulses_per_degree=30, range=300, elevations=(45, 45.05))
    ph = ss.simulate({"x": 0.2, "y": 0, "z": 0, "snr_db": 40}, radar, (0, 1))
    box = ss.Grid((0, 0, 0), (2, 2, 2))
    region = Region.around(spotlight(ph, box), box)
    assert region.plane is None
    assert region.tallest[1] <= 150
    assert ss.reconstruct(ph, box).component_inclusion.max() > 0.99
