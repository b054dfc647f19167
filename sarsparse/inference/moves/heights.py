"""Where a wrong height is reconsidered. Scatterers at one range and cross-range can mimic each other.

    moved_outside   before a peak is proposed: is it the sidelobe of something above or below the region?
    height_rivals   for each scatterer alone: the same range and cross-range at its height sidelobes
    OtherHeights    for several that share a range and cross-range: other heights for all of them at once

The first compares energies, and only the winner is proposed. Height rivals are columns for FBMP to rank, and
`objective.log_evidence` must confirm any change that it prefers. Rivals too close to call stay in its last
ranking, and share the probability. `OtherHeights` is judged by the log evidence directly.
"""

from dataclasses import dataclass

import numpy as np

from sarsparse._trig import phasor
from sarsparse.bayes import fbmp_gram
from sarsparse.inference import tuning
from sarsparse.inference.estimates import estimate
from sarsparse.inference.state import Neighbourhood, State
from sarsparse.model.heights import HeightResponse
from sarsparse.model.prior import Estimates
from sarsparse.model.scatterers.table import Scatterers

_BEAM = 8  # of the search for other heights
_STEPS_PER_CELL = 4  # between the heights that it tries


def moved_outside(state: State, heights: HeightResponse, points: Scatterers) -> Scatterers:
    """`points`, with those that are sidelobes of something above or below the region moved there."""
    fit, region = state.fit, state.region
    sums = np.concatenate([sums.sum(axis=3) for sums in fit.pulse_sums(points)], axis=2)
    sums *= np.sqrt(fit.problem.precision)[:, None]
    waves = np.concatenate([region.spot.view.wavenumber * stack.rises for stack in region.spot.stacks])
    depths, own = np.arange(*region.tallest, 2 * heights.step), region.levelled(points.position)[:, 2]
    image = (sums * phasor(np.outer(own, waves))[:, None]) @ phasor(-np.outer(waves, depths))
    power = (abs(image) ** 2).sum(axis=1)
    inside = (depths > region.depths[0]) & (depths < region.depths[1])
    within, beyond = power[:, inside], power[:, ~inside]
    if not len(suspect := np.flatnonzero(tuning.OUTSIDE * beyond.max(axis=1) > within.max(axis=1))):
        return points
    rise = depths[~inside][beyond[suspect].argmax(axis=1)] - own[suspect]
    moved = points[suspect].moved_to(points.position[suspect] + np.outer(rise, [0, 0, 1]))
    here, there = (estimate(fit, state.noise, places, steps=2) for places in (points[suspect], moved))
    better = there.energy > tuning.OUTSIDE * here.energy
    positions = points.position.copy()
    positions[suspect[better]] = there.scatterers.position[better]
    return points.moved_to(positions)


def height_rivals(
    state: State, heights: HeightResponse, sources: Estimates, fitted: np.ndarray, thorough: bool
) -> tuple[Estimates, np.ndarray]:
    """For each of `sources`, the same range and cross-range at its height sidelobes, where those may fit.

    A sidelobe of coherence μ is expected to lose by energy · (1 − μ²). The strongest are tried whatever the
    energy, since a first rough position may have picked the wrong one.

    Args:
        fitted: (source,) which of them are in the fit, and so missing from its residual.
        thorough: whether to try weaker sidelobes too, for the sources that are faint.

    Returns:
        The rivals, and the source of each.
    """
    fit, noise, region = state.fit, state.noise, state.region
    offsets, coherence = heights.sidelobes()
    depth = region.levelled(sources.scatterers.position)[:, 2:] + offsets
    inside = (depth > region.depths[0]) & (depth < region.depths[1]) & (coherence > tuning.WEAKEST_LOBE)
    possible = (coherence > tuning.GRATING_LOBE) & fitted[:, None]
    if thorough:
        possible |= np.outer(sources.energy, 1 - coherence**2) < 2 * tuning.SURE
    source, lobe = np.nonzero(inside & possible)
    if not len(source):
        return sources[source], source
    replaced = sources.scatterers.with_amplitude(sources.scatterers.amplitude * fitted[:, None])[source]
    places = replaced.moved_to(replaced.position + np.outer(offsets[lobe], [0, 0, 1]))

    def is_close(rivals: Estimates, of: np.ndarray) -> np.ndarray:
        """Rivals share their source's noise, so that its level does not decide between heights."""
        levels = noise.at(rivals.scatterers.position) / noise.at(sources.scatterers.position[of])
        return rivals.energy * levels > sources.energy[of] - tuning.SURE

    hopeful = is_close(estimate(fit, noise, places, replaced), source)
    rivals, source = estimate(fit, noise, places[hopeful], replaced[hopeful], steps=2), source[hopeful]
    close = is_close(rivals, source)
    return rivals[close], source[close]


@dataclass(frozen=True)
class OtherHeights:
    """Scatterers on the sidelobes of true ones can together leave little residual. This solves them anew."""

    heights: HeightResponse

    def groups(self, state: State) -> list[tuple[int, ...]]:
        """Each scatterer with those of its kind at its u and v, leaving out any that are far stronger."""
        if state.region.plane is not None:
            return []
        scatterers, places = state.scatterers, state.region.in_cells(state.scatterers.position)
        offsets = places[:, None, :2] - places[:, :2]
        together = (np.vecdot(offsets, offsets) < tuning.STACKED**2) & (
            scatterers.kind == scatterers.kind[:, None]
        )
        together &= scatterers.power < tuning.COMPARABLE * scatterers.power[:, None]
        # One faint companion cannot help a scatterer to pass for another.
        company = together.sum(axis=1) + (together & together.T).sum(axis=1)
        return sorted({tuple(np.flatnonzero(members).tolist()) for members in together[company > 3]})

    def proposals(self, local: Neighbourhood) -> list[Scatterers]:
        """The fewest scatterers along w that give nearly the same echo, if those are at other heights."""
        stack, region = local.old, self.heights.region
        root, own = np.sqrt(local.state.fit.problem.precision), stack.position[:, 2]
        centre = np.average(stack.position, axis=0, weights=stack.power + 1e-30)
        tried = (
            np.arange(*region.depths, region.cell[2] / _STEPS_PER_CELL)
            + centre[2]
            - region.levelled(centre)[2]
        )
        amplitude = stack.amplitude * root
        # Heights are rounded to the response's steps, so an opposed pair may seem to have no energy, or less.
        energy = max(np.vdot(amplitude, self.heights.between(own, own) @ amplitude).real, 1.0)
        best = fbmp_gram(
            np.array([self.heights.between(tried, tried)] * len(root)),
            (self.heights.between(tried, own) @ amplitude).T,
            log_odds=tuning.HOPELESS,
            signal_var=energy / 4,
            noise_var=1 + tuning.GRAM_ERROR * energy,
            beam=_BEAM,
            draws=0,
        )
        support = best.supports[0]
        is_new = (abs(tried[support, None] - own) > region.cell[2] / 2).all(axis=1)
        if len(support) > len(stack) or not is_new.any():
            return []
        positions = np.column_stack([np.tile(centre[:2], (len(support), 1)), tried[support]])
        like = stack[np.full(len(support), stack.power.argmax())]
        return [like.moved_to(positions).with_amplitude(best.map_estimate[support] / root)]
