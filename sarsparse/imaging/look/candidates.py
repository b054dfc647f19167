"""Candidates: places weighed one at a time against the residual of a fit."""

import numpy as np
from scipy.spatial.distance import cdist

from sarsparse._trig import phasor
from sarsparse.imaging.look.fit import Fit
from sarsparse.imaging.look.population import Evidence
from sarsparse.imaging.look.region import Region
from sarsparse.imaging.look.returns import Returns
from sarsparse.imaging.look.survey import NoiseMap

_STEP = 0.3  # longest move of one Newton step, cells
_LOBE = 0.3  # weakest coherence that makes a height sidelobe a rival
_COLUMN = 0.6  # cells in u and v within which returns can mimic one at another height
_GRATING = 0.75  # coherence at which a rough first position may well have picked the wrong lobe
_DECISIVE = 25.0  # expected lead in nats at which a rival has no chance
_CLOSE = 9.0  # measured lead at which it is not worth refining


def _sums(fit: Fit, places: Returns, replaced: Returns | None, slopes: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlations (place, channel, 1 + slopes) over the noise, and (place, 1 + slopes) ⟨column, W response⟩.

    The columns are each response and its first `slopes` derivatives. Place k sees the residual with
    `replaced[k]` put back into it.
    """
    problem, count = fit.problem, len(places)
    owner, kind = np.divmod(np.arange(count * (1 + slopes)), 1 + slopes)
    columns = problem.columns(places, owner, kind)

    def against(others: Returns) -> np.ndarray:
        whitened = problem.whitened(problem.columns(others, owner, 0 * kind))
        dots = problem.by_channel([a.dots(b) for a, b in zip(columns, whitened, strict=True)])
        return dots.reshape(len(dots), count, 1 + slopes).swapaxes(0, 1)

    sums = problem.response.correlate(places, fit.pulled)[..., : 1 + slopes]
    if replaced is not None:
        sums = sums + against(replaced) * replaced.amplitude[..., None]
    return sums * np.sqrt(problem.precision)[:, None], against(places).real.mean(axis=1)


def weigh(
    fit: Fit, noise: NoiseMap, places: Returns, replaced: Returns | None = None, steps: int = 0
) -> Evidence:
    """The evidence for each of `places`, after `steps` of Newton's method on its position."""
    region = fit.problem.region
    for _ in range(steps):
        sums, norms = _sums(fit, places, replaced, region.dimensions)
        power = (abs(sums[..., 0]) ** 2).sum(axis=1, keepdims=True)
        climb = (sums[..., :1].conj() * sums[..., 1:]).real.sum(axis=1) / power - norms[:, 1:] / norms[:, :1]
        climb[places.is_line, 1] = 0
        move = np.zeros((len(places), 3))
        move[:, : region.dimensions] = region.cell * np.clip(
            3 / np.pi**2 * climb * region.cell, -_STEP, _STEP
        )
        places = places.moved_to(region.confine(places.position + move))
    sums, norms = _sums(fit, places, replaced, 0)
    norm = np.maximum(norms[:, 0], 1e-6)
    amplitude = sums[..., 0] / norm[:, None]
    returns = Returns(places.shape, amplitude / np.sqrt(fit.problem.precision))
    return Evidence(returns, amplitude / np.sqrt(noise.at(places.position))[:, None], norm)


def local_maxima(values: np.ndarray, least: float = 0.0) -> np.ndarray:
    """Positions of the interior peaks of a curve. Importing scipy.signal for this would double start-up."""
    inner = values[1:-1]
    return 1 + np.flatnonzero((inner > values[:-2]) & (inner >= values[2:]) & (inner >= least))


class HeightPattern:
    """The point-spread function along w, over the depth of a region."""

    def __init__(self, region: Region) -> None:
        stacks = region.spot.stacks
        waves = np.concatenate([(s.wavenumber * s.sights[..., 2].mean(axis=1)).ravel() for s in stacks])
        weights = np.concatenate([(s.weights**2).sum(axis=2).ravel() * len(s.channels) for s in stacks])
        self.step = region.cell[-1] / 12
        count = int((region.tallest[1] - region.tallest[0]) / self.step) + 1
        offsets = self.step * np.arange(-count, count + 1)
        self.offsets = offsets
        self.values = phasor(-np.outer(offsets, waves)) @ (weights / weights.sum()).astype(np.complex64)

    def lobes_within(self, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """Offsets, m, and coherences of the sidelobes up to `reach` either side."""
        peaks = local_maxima(abs(self.values))
        peaks = peaks[(self.offsets[peaks] != 0) & (abs(self.offsets[peaks]) < reach)]
        return self.offsets[peaks], abs(self.values[peaks])

    def at(self, offsets: np.ndarray) -> np.ndarray:
        """⟨response at w + offset, response at w⟩."""
        return self.values.take(np.rint(offsets / self.step).astype(int) + len(self.values) // 2, mode="clip")


def disguised(returns: Returns, region: Region, pattern: HeightPattern) -> Returns:
    """Places where a true return may hide behind fitted ones on its sidelobes, leaving little residual.

    Each return, with the others of like strength at its u and v, is imaged along w. Where that image is
    brightest away from all of them, and about as bright as at the return, is a suspect.
    """
    places, power = region.in_cells(returns.position), (abs(returns.amplitude) ** 2).sum(axis=1)
    distance = cdist(places[:, :2], places[:, :2])
    column = (
        (distance < _COLUMN) & (power < 6 * power[:, None]) & (returns.is_line == returns.is_line[:, None])
    )
    seeds = np.flatnonzero(column.sum(axis=1) > 1) if region.plane is None else []
    suspects = returns[:0]
    for seed in seeds:
        members = returns[column[seed]]
        centre = np.average(members.position, axis=0, weights=power[column[seed]])
        heights = centre[2] - region.levelled(centre)[2] + np.arange(*region.tallest, pattern.step)
        offsets = heights[:, None] - members.position[:, 2]
        brightness = (abs(pattern.at(offsets) @ members.amplitude) ** 2).sum(axis=1)
        peaks = local_maxima(brightness, 0.8 * power[seed])
        peaks = peaks[abs(offsets[peaks]).min(axis=1) > region.cell[2] / 2]
        if len(peaks):
            centre[2] = heights[peaks[brightness[peaks].argmax()]]
            if not (abs(region.in_cells(suspects.position - centre)) < 0.3).all(axis=1).any():
                suspects += returns[[seed]].moved_to(centre[None])
    return suspects


def height_rivals(
    fit: Fit, noise: NoiseMap, sources: Evidence, fitted: np.ndarray, pattern: HeightPattern, thorough: bool
) -> tuple[Evidence, np.ndarray]:
    """Other heights that might explain `sources`, and which source each is a rival of.

    `fitted` (source,) says which of them are in the fit, and so missing from its residual.
    """
    region = fit.problem.region
    offsets, coherence = pattern.lobes_within(np.ptp(region.depths))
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
