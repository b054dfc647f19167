"""The image of the residual, and what it says of the noise and the clutter."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sarsparse.inference import tuning
from sarsparse.inference.detect import Lattice
from sarsparse.inference.diffuse import channel_gain, residual_level
from sarsparse.model.background import Ground, GroundFinder, Whitener
from sarsparse.model.likelihood import Fit, Problem
from sarsparse.model.scatterers.table import Scatterers
from sarsparse.spotlight.samples import Spotlight

_SAME = 1e-9  # share of their energy by which two channels may differ and be copies, through rounding
_DYNAMIC_RANGE = 1e8  # of the model itself: the noise is taken to be no further below the strongest scatterer


def temperature_for(top: float) -> float:
    """How far to raise the noise, so that only peaks within the window below energy `top` are taken."""
    return max(float(top) / tuning.WINDOW, 1.0)


@dataclass(frozen=True)
class NoiseMap:
    """How far the residual's level in each place lies above what the whitener expects."""

    lattice: Lattice
    level: np.ndarray  # (u, v, depth) 1 or more
    energy: np.ndarray  # (u, v, depth) of the residual over that level, summed over channels
    temperature: float  # see `temperature_for`

    @cached_property
    def peak(self) -> float:
        """The greatest energy."""
        return float(self.energy.max())

    def at(self, positions: np.ndarray) -> np.ndarray:
        """(position,) power ratios."""
        return self.level[tuple(self.lattice.nearest(positions))].astype(float)

    def level_for(self, changed: Scatterers) -> float:
        """One ratio for a change to these scatterers, under which their total energy is as it should be."""
        if not len(changed):
            return self.temperature
        return self.temperature / float(
            np.average(1 / self.at(changed.position), weights=changed.power + 1e-30)
        )


def _power_between(whole: Spotlight, part: Spotlight) -> np.ndarray:
    """(channel,) mean power of what narrowing left out. Free of the part's sidelobes, it bounds the noise."""
    energy, count = np.zeros((2, len(whole.polarizations)))
    for sign, spot in (1, whole), (-1, part):
        for stack in spot.stacks:
            energy[stack.channels] += sign * (abs(stack.samples) ** 2).sum(axis=(1, 2, 3), dtype=float)
            count[stack.channels] += sign * stack.weights.size
    return energy / count


def _copies(spot: Spotlight) -> np.ndarray:
    """(channel,) how many channels hold the same samples as each, noise and all, as VH often holds HV's.

    Together they tell what one does, so each counts as that many times noisier.
    """
    products = np.zeros((len(spot.polarizations),) * 2, complex)
    for stack in spot.stacks:
        samples = stack.samples.reshape(len(stack.channels), -1).astype(complex)
        products[np.ix_(stack.channels, stack.channels)] += samples @ samples.conj().T
    energy = products.diagonal().real
    return (abs(products) ** 2 >= (1 - _SAME) * np.outer(energy, energy)).sum(axis=1)


class NoiseEstimator:
    """Keeps the noise model of one look up to date."""

    def __init__(self, problem: Problem, whole: "NoiseEstimator | None" = None) -> None:
        """`problem` has no ground yet. A narrowed one, too small to judge the ground, names its `whole`."""
        self.lattice = Lattice(problem.region)
        self._finder = None if whole else GroundFinder(problem.separable, self.lattice.axes[2])
        self._plain, self._plain_norms = problem.whitener, self.lattice.norms(problem)
        self._grounded: tuple[Ground, Whitener, list[np.ndarray]] | None = None  # the last, with its norms
        self._strongest = np.zeros(problem.forward.channels)  # power of the brightest place yet
        self._loudest = np.zeros(problem.forward.channels)  # the same, before taper and whitener dim it
        self._copies = _copies(problem.region.spot)
        self._ceiling = np.full(problem.forward.channels, np.inf)  # on the noise
        if whole:
            self._ceiling = _power_between(whole.lattice.region.spot, problem.region.spot)
            self._strongest, self._loudest = whole._strongest, whole._loudest

    def update(self, fit: Fit) -> tuple[Fit, NoiseMap]:
        """`fit` under the noise and clutter that its residual shows, and the residual's image."""
        fit, power, norms, typical = self._image_over_ground(fit)
        brightest = power.max(axis=(1, 2, 3))
        self._strongest = np.maximum(self._strongest, brightest)
        floor = self._strongest[:, None] / _DYNAMIC_RANGE
        typical = np.maximum(np.minimum(typical, self._ceiling[:, None]), floor)
        precision = 1 / np.median(typical, axis=1) / self._copies
        fit = fit.under(precision=precision, amplitude_variance=(self._loudest * precision).max())

        energy = self.lattice.energy(power, precision[:, None], norms)
        if fit.problem.whitener.ground or self.lattice.region.plane is not None:
            level = self._diffuse_level(fit, energy, norms, float((precision @ typical).max()))
            energy /= level
        else:
            level = np.broadcast_to(np.float32(1), energy.shape)
        return fit, NoiseMap(self.lattice, level, energy, temperature_for(energy.max()))

    def _diffuse_level(
        self, fit: Fit, energy: np.ndarray, norms: list[np.ndarray], typical: float
    ) -> np.ndarray:
        """(u, v, depth) for a look with clutter, whose brightest layer has this `typical` energy."""
        channels = len(fit.problem.precision)
        level = np.minimum(residual_level(energy, norms, channels), tuning.CONTRAST * typical / channels)
        # Strong scatterers that are not yet fitted raise the level near them, which is no noise.
        level = np.maximum(level / temperature_for(energy.max()), 1)
        if channels > 1:
            clutter = 1 - norms[2] / norms[2].max() if fit.problem.whitener.ground else np.ones(1, "f4")
            level *= 1 + clutter * (channel_gain(fit, self.lattice, int(clutter.argmax())) - 1)
        return level

    def _image_over_ground(self, fit: Fit) -> tuple[Fit, np.ndarray, list[np.ndarray], np.ndarray]:
        """Clutter shows in the image without its whitener; if there is any, image again with it.

        Returns:
            `fit` under that whitener, and the lattice's `power`, `norms` and `typical` of its residual.
        """
        lattice, norms = self.lattice, self._plain_norms
        turn = fit.gain and [gain / abs(gain) for gain in fit.gain]
        if fit.problem.whitener.ground or turn:
            fit = fit.under(whitener=self._plain, turn=turn)
        power = lattice.power(fit.weighted_residual)
        lit = np.maximum(np.outer(norms[0], norms[1]), 0.05)
        self._loudest = np.maximum(self._loudest, (power / lit[..., None] ** 2).max(axis=(1, 2, 3)))
        typical = lattice.typical(power, norms) + 1e-30
        profile = (typical / typical.mean(axis=1, keepdims=True)).mean(axis=0)
        if self._finder and (ground := self._finder.find(profile)):
            if not (self._grounded and ground.resembles(self._grounded[0])):
                whitener = Whitener(fit.problem.separable, ground)
                self._grounded = ground, whitener, lattice.norms(fit.under(whitener=whitener).problem)
            _, whitener, norms = self._grounded
            fit = fit.under(whitener=whitener)
            power = lattice.power(fit.weighted_residual)
            typical = lattice.typical(power, norms)
        return fit, power, norms, typical
