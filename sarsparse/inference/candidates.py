"""Candidates: places weighed one at a time against the residual of a fit."""

import numpy as np

from sarsparse._trig import phasor
from sarsparse.inference.moves.heights import HeightPattern
from sarsparse.inference.residual import NoiseMap
from sarsparse.model.likelihood import Fit
from sarsparse.model.prior import Evidence
from sarsparse.model.scatterers.table import Returns

_STEP = 0.3  # longest move of one Newton step, cells
_LOBE = 0.3  # weakest coherence that makes a height sidelobe a rival
_GRATING = 0.75  # coherence at which a rough first position may well have picked the wrong lobe
_CLEARLY = 1.2  # times the energy, for a return to be put outside the region
_DECISIVE = 25.0  # expected lead in nats at which a rival has no chance
_CLOSE = 9.0  # measured lead at which it is not worth refining


def _sums(fit: Fit, places: Returns, replaced: Returns | None) -> tuple[np.ndarray, np.ndarray]:
    """Correlations (place, channel, 4) over the noise, and (place, 4) ⟨column, W response⟩.

    The columns are each response and its slopes by u, v and w. Place k sees the residual with `replaced[k]`
    put back into it.
    """
    problem = fit.problem
    sums, factors = fit.correlate(places)[..., :4], problem.factors(places)
    if replaced is not None:
        overlaps = problem.dots(factors, problem.factors(replaced)).swapaxes(0, 1)
        sums += overlaps * replaced.amplitude[..., None]
    return sums * np.sqrt(problem.precision)[:, None], problem.dots(factors, factors).real.mean(axis=0)


def weigh(
    fit: Fit, noise: NoiseMap, places: Returns, replaced: Returns | None = None, steps: int = 0
) -> Evidence:
    """The evidence for each of `places`, after `steps` of Newton's method on its position."""
    region = fit.problem.region
    for _ in range(steps):
        sums, norms = _sums(fit, places, replaced)
        power = (abs(sums[..., 0]) ** 2).sum(axis=1, keepdims=True)
        climb = (sums[..., :1].conj() * sums[..., 1:]).real.sum(axis=1) / power - norms[:, 1:] / norms[:, :1]
        climb[places.is_line, 1] = 0
        cells = 3 / np.pi**2 * climb[:, : region.dimensions] * region.cell  # by the curvature of a sinc
        move = np.zeros((len(places), 3))
        move[:, : region.dimensions] = region.cell * np.clip(cells, -_STEP, _STEP)
        places = places.moved_to(region.confine(places.position + move))
    sums, norms = _sums(fit, places, replaced)
    norm = np.maximum(norms[:, 0], 1e-6)
    amplitude = sums[..., 0] / norm[:, None]
    returns = Returns(places.shape, amplitude / np.sqrt(fit.problem.precision))
    return Evidence(returns, amplitude / np.sqrt(noise.at(places.position))[:, None], norm)


def lifted(fit: Fit, noise: NoiseMap, points: Returns) -> Returns:
    """`points`, with those that are sidelobes of something above or below the region moved there."""
    response, region = fit.problem.response, fit.problem.region
    sums = np.concatenate([sums.sum(axis=3) for sums in fit.pulse_sums(points)], axis=2)
    sums *= np.sqrt(fit.problem.precision)[:, None]
    waves = np.concatenate([part.carrier * part.stack.rises for part in response.stacks])
    depths, own = np.arange(*region.tallest, region.cell[2] / 6), region.levelled(points.position)[:, 2]
    image = (sums * phasor(np.outer(own, waves))[:, None]) @ phasor(-np.outer(waves, depths))
    power = (abs(image) ** 2).sum(axis=1)
    inside = (depths > region.depths[0]) & (depths < region.depths[1])
    if not len(suspect := np.flatnonzero(power[:, ~inside].max(axis=1) > 0.9 * power[:, inside].max(axis=1))):
        return points
    rise = depths[~inside][power[suspect][:, ~inside].argmax(axis=1)] - own[suspect]
    moved = points[suspect].moved_to(points.position[suspect] + np.outer(rise, [0, 0, 1]))
    here, there = (weigh(fit, noise, places, steps=2) for places in (points[suspect], moved))
    better = there.energy > _CLEARLY * here.energy
    shape = points.shape.copy()
    shape[suspect[better]] = there.returns.shape[better]
    return Returns(shape, points.amplitude)


def height_rivals(
    fit: Fit, noise: NoiseMap, sources: Evidence, fitted: np.ndarray, pattern: HeightPattern, thorough: bool
) -> tuple[Evidence, np.ndarray]:
    """Other heights that might explain `sources`, and which source each is a rival of.

    `fitted` (source,) says which of them are in the fit, and so missing from its residual.
    """
    region = fit.problem.region
    offsets, coherence = pattern.lobes()
    depth = region.levelled(sources.returns.position)[:, 2:] + offsets
    inside = (depth > region.depths[0]) & (depth < region.depths[1]) & (coherence > _LOBE)
    possible = (coherence > _GRATING) & fitted[:, None]
    if thorough:
        possible |= np.outer(sources.energy, 1 - coherence**2) < _DECISIVE
    source, lobe = np.nonzero(inside & possible)
    if not len(source):
        return sources[source], source
    replaced = Returns(sources.returns.shape, sources.returns.amplitude * fitted[:, None])[source]
    places = replaced.moved_to(replaced.position + np.outer(offsets[lobe], [0, 0, 1]))

    def near(rivals: Evidence, of: np.ndarray, share: float) -> np.ndarray:
        """Rivals share their source's noise, so that levels do not decide between heights."""
        energy = rivals.energy * noise.at(rivals.returns.position) / noise.at(sources.returns.position[of])
        return energy > share * sources.energy[of] - _CLOSE

    hopeful = near(weigh(fit, noise, places, replaced), source, 0.9)
    rivals, source = weigh(fit, noise, places[hopeful], replaced[hopeful], steps=2), source[hopeful]
    close = near(rivals, source, 1.0)
    return rivals[close], source[close]
