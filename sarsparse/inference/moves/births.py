"""New scatterers at the peaks of the residual's image."""

from dataclasses import replace

import numpy as np

from sarsparse.inference import tuning
from sarsparse.inference.estimates import estimate
from sarsparse.inference.moves.heights import moved_outside
from sarsparse.inference.moves.kinds import propose_kinds
from sarsparse.inference.state import State, are_neighbours, gaps_between
from sarsparse.model.heights import HeightResponse
from sarsparse.model.prior import Estimates
from sarsparse.model.scatterers.table import Scatterers


def births(state: State, heights: HeightResponse, kinds: list[int]) -> Scatterers:
    """A point for each hopeful peak, or one of the other `kinds` where the peak is broad."""
    fit, noise, channels = state.fit, state.noise, state.fit.problem.forward.channels
    # A peak under a stronger one may be its sidelobe and waits, but noise must not hide faint ones.
    share = 0.5 if noise.peak < tuning.BRIGHT else 1.0
    least = max(channels - tuning.HOPELESS, noise.temperature * tuning.DETECTABLE / 3)
    peaks = noise.lattice.peaks(noise.energy, least, share)
    points = Scatterers.at(peaks.position, channels)
    amplitude = np.sqrt(tuning.LATTICE_LOSS * peaks.energy / noise.temperature / channels)[:, None] * np.ones(
        channels
    )
    odds = replace(state.prior, copolar=False).log_odds(Estimates(points, amplitude, np.ones(len(points))))
    wanted = np.flatnonzero(odds > (tuning.HOPELESS if noise.temperature == 1 else 0))
    wanted = wanted[: max(tuning.MOST_COLUMNS, len(fit.scatterers) // 2)]
    points, bright = points[wanted], peaks.energy[wanted] > tuning.BRIGHT
    if state.region.plane is None and bright.any():
        points = moved_outside(state, heights, points[bright]) + points[~bright]
    # A point has a null one cell away. Where half the amplitude is left there, the peak is something else.
    broad = bright & (peaks.breadth[wanted] > 0.5**2)
    if kinds and broad.any() and len(others := propose_kinds(fit, points[broad], kinds, tuning.FAITHFUL)):
        found = estimate(fit, noise, others, steps=1)
        # Each stands in for the points round it, but not for one that explains more than it does.
        weaker = estimate(fit, noise, points).energy <= found.energy[:, None]
        covered = (are_neighbours(gaps_between(others, points, state.region)) & weaker).any(axis=0)
        return found.scatterers + points[~covered]
    return points
