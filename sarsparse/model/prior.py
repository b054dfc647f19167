"""The prior over scatterers, learned from the look: how many, where, how strong and how polarised.

Scatterers are a Poisson process. Its density is a uniform part plus Gaussian kernels on the other scatterers,
since vehicles are compact. Amplitudes, in units of the noise, are a mixture of complex Gaussians over
strength and over odd, even or unpolarised bounce. A scatterer of energy E then has the ln posterior odds

    E + ln Σ_mixture weight · Π_channel exp(−power / (1 + variance)) / (1 + variance) + ln(density · volume).

The volume is that of the positions which the data allows, (3 / πE)^(dimensions / 2) cells by Laplace's
method. All weights are learned by expectation–maximisation.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import Scatterers

_STRENGTHS = 10 ** np.arange(0.7, 9, 0.4)  # mean power over the noise of each mixture component
_PURITY = 0.96  # correlation of HH with VV in an odd or an even bounce
_WIDTHS = np.array([1.5, 2.2, 3.3, 5.0, 8.0])  # kernel widths to choose from, cells
_VISIBLE = 10.0  # energy below which a scatterer goes unnoticed
_ANCHOR = 10.0  # scatterers' worth of belief in a calibration's channel phase
_PSEUDO_COUNT = 2.0  # scatterers' worth of belief in the flat priors


@dataclass(frozen=True)
class Estimates:
    """Scatterers as the data sees them, one at a time, in units of the noise."""

    scatterers: Scatterers
    amplitude: np.ndarray  # (scatterer, channel) least-squares amplitude
    norm: np.ndarray  # (scatterer,) 1 / variance of each amplitude

    @property
    def energy(self) -> np.ndarray:
        """(scatterer,) the misfit that each removes."""
        return self.norm * (abs(self.amplitude) ** 2).sum(axis=1)

    def __getitem__(self, index: np.ndarray) -> "Estimates":
        return Estimates(self.scatterers[index], self.amplitude[index], self.norm[index])

    def __add__(self, other: "Estimates") -> "Estimates":
        amplitude, norm = np.vstack([self.amplitude, other.amplitude]), np.append(self.norm, other.norm)
        return Estimates(self.scatterers + other.scatterers, amplitude, norm)


def gaussian_penalty(power: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """ln Bayes factor less the energy, for measured `power` and prior `variance` in units of the noise."""
    return -np.log(1 + variance) - power / (1 + variance)


@dataclass(frozen=True)
class Prior:
    """Learned weights. `copolar` says that the first two channels are HH and VV."""

    region: Region
    copolar: bool
    anchored: bool  # a calibration has brought the channel phase near zero
    strengths: np.ndarray  # (strength,) weights
    bounces: np.ndarray  # weights of odd, even and unpolarised
    channel_phase: float  # of VV over HH in an odd bounce, rad, within ±π/2
    channel_phase_error: float  # rad
    sites: np.ndarray  # (site, dimension) where scatterers were seen, cells
    site_weights: np.ndarray  # (site,) expected scatterers in each kernel
    width: float  # of the kernels, cells
    scattered: float  # expected scatterers in the uniform part

    @classmethod
    def flat(cls, region: Region, anchored: bool = False) -> "Prior":
        """Before any scatterer is seen."""
        nowhere = np.empty((0, region.dimensions))
        return cls(
            region,
            copolar=region.spot.polarizations[:2] == ("HH", "VV"),
            anchored=anchored,
            strengths=_flat_strengths(),
            bounces=np.full(3, 1 / 3),
            channel_phase=0.0,
            channel_phase_error=np.inf,
            sites=nowhere,
            site_weights=np.empty(0),
            width=1.0,
            scattered=1.0,
        )

    def _by_bounce(self, found: Estimates) -> np.ndarray:
        """(scatterer, bounce, strength) ln of prior weight times Bayes factor, less the energy."""
        amplitude, shares = found.amplitude, np.ones((3, found.amplitude.shape[1]))
        if self.copolar:
            hh, vv = amplitude[:, 0], amplitude[:, 1] * np.exp(-1j * self.channel_phase)
            amplitude = np.column_stack([(hh + vv) / np.sqrt(2), (hh - vv) / np.sqrt(2), amplitude[:, 2:]])
            shares[:2, :2] += _PURITY * np.array([[1, -1], [-1, 1]])
        power = (found.norm[:, None] * abs(amplitude) ** 2).astype(np.float32)
        strengths = (shares.T[..., None] * _STRENGTHS).astype(np.float32)
        variance = (found.norm * self._spread(found)).astype(np.float32)[:, None, None, None] * strengths
        terms = gaussian_penalty(power[..., None, None], variance).sum(axis=1)
        return terms + np.log(np.outer(self.bounces, self.strengths)).astype(np.float32)

    def _spread(self, found: Estimates) -> np.ndarray:
        """The amplitude of a scatterer with an extent is that of a row of points, a cell apart."""
        return np.maximum(found.scatterers.extent / self.region.cell[1], 1)

    def _kernels(self, places: np.ndarray, sites: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """(width, place, site) density a cell. A site lends none to itself or its rivals in height."""
        squares = cdist(places, sites, "sqeuclidean").astype(np.float32)
        squares[cdist(places[:, :2], sites[:, :2], "sqeuclidean") <= 0.6**2] = np.inf
        variance = widths[:, None, None].astype(np.float32) ** 2
        return _exp(squares * (-0.5 / variance)) * (2 * np.pi * variance) ** (-self.region.dimensions / 2)

    def _log_volume(self, found: Estimates) -> np.ndarray:
        """ln of the Laplace volume of the shape parameters, in cells."""
        energy = np.maximum(found.energy - found.amplitude.shape[1], 2)
        volume = self.region.dimensions / 2 * np.log(3 / (np.pi * energy))
        for kind, rows, own in found.scatterers.shaped():
            volume[rows] += kind.log_prior(own, energy[rows], self.region.spot.view)
        return volume

    def log_weight(self, found: Estimates) -> np.ndarray:
        """(scatterer,) ln posterior odds that each is real, less its energy."""
        places = self.region.in_cells(found.scatterers.position)
        near = self._kernels(places, self.sites, np.array([self.width]))[0] @ self.site_weights
        density = near + self.scattered / self.region.cells
        return _log_sum(self._by_bounce(found)) + np.log(density) + self._log_volume(found)

    def log_odds(self, found: Estimates) -> np.ndarray:
        """(scatterer,) ln posterior odds that each is real."""
        return found.energy + self.log_weight(found)

    def odd_probability(self, found: Estimates) -> np.ndarray:
        """(scatterer,) probability that VV is within a quarter turn of HH, given the channel phase."""
        odd, _, neither = softmax(self._by_bounce(found).astype(float), axis=(1, 2)).sum(axis=2).T
        product = found.amplitude[:, 1] * found.amplitude[:, 0].conj() * np.exp(-1j * self.channel_phase)
        noise = np.sqrt(((abs(found.amplitude[:, :2]) ** 2).sum(axis=1) + 1 / found.norm) / (2 * found.norm))
        return odd + neither * expit(1.7 * product.real / noise)

    def learned(self, found: Estimates, probability: np.ndarray) -> "Prior":
        """One step of expectation–maximisation, from scatterers that are real with these probabilities."""
        found, probability = found[probability > 0.02], probability[probability > 0.02]
        if not len(probability):
            return Prior.flat(self.region, self.anchored)
        phased = self._with_channel_phase(found, probability) if self.copolar else self
        shares = phased._by_bounce(found)
        # Each scatterer that is seen stands also for those of its strength that the noise has hidden.
        seen = np.exp(-_VISIBLE / (1 + found.amplitude.shape[1] * _STRENGTHS))
        shares = probability[:, None, None] * _exp(shares - _log_sum(shares)[:, None, None]) / seen
        counts, probability = shares.sum(axis=0), shares.sum(axis=(1, 2))
        # A lone faint scatterer must not vouch for itself, so small counts are shrunk by one's worth.
        totals = counts.sum(axis=0) ** 2 / (counts.sum(axis=0) + 1 / seen)
        strengths = np.convolve(totals, [0.1, 0.8, 0.1], "same") + _PSEUDO_COUNT * _flat_strengths()
        bounces = counts.sum(axis=1) + _PSEUDO_COUNT / 3
        learned = replace(phased, strengths=strengths / strengths.sum(), bounces=bounces / bounces.sum())
        return learned._with_density(self.region.in_cells(found.scatterers.position), probability)

    def placed(self, scatterers: Scatterers) -> "Prior":
        """With the density learned from `scatterers`, all taken as real."""
        return self._with_density(self.region.in_cells(scatterers.position), np.ones(len(scatterers)))

    def _with_channel_phase(self, found: Estimates, probability: np.ndarray) -> "Prior":
        """Doubling the phase of VV over HH lines odd bounces up with even ones."""
        product = found.amplitude[:, 1] * found.amplitude[:, 0].conj()
        strength = abs(product) * found.norm
        votes = probability * strength / (strength + 30) * np.exp(2j * np.angle(product))
        total = votes.sum() + _ANCHOR * self.anchored
        scatter = np.sqrt(((votes * np.exp(-1j * np.angle(total))).imag ** 2).sum() + 0.05)
        error = scatter / max(abs(total), 1e-9) / 2
        return replace(self, channel_phase=float(np.angle(total) / 2), channel_phase_error=float(error))

    def _with_density(self, sites: np.ndarray, probability: np.ndarray) -> "Prior":
        """The kernel width and share under which each scatterer is best foretold by the others."""
        total = probability.sum()
        clustered = np.array([0, 0.3, 0.6, 0.8, 0.9, 0.97])[:, None, None]
        near = self._kernels(sites, sites, _WIDTHS) @ probability
        scattered = (1 - clustered) * total + 1
        fit = np.log(clustered * near + scattered / self.region.cells) @ probability
        share, width = np.unravel_index(fit.argmax(), fit.shape)
        return replace(
            self,
            sites=sites,
            site_weights=probability * clustered[share].item(),
            width=float(_WIDTHS[width]),
            scattered=scattered[share].item(),
        )


def _flat_strengths() -> np.ndarray:
    weights = _STRENGTHS**-0.15
    return weights / weights.sum()


def _exp(values: np.ndarray) -> np.ndarray:
    """With a floor that keeps single precision clear of subnormal numbers, which are slow."""
    return np.exp(np.maximum(values, -60))


def _log_sum(terms: np.ndarray) -> np.ndarray:
    """logsumexp over all axes but the first, without the library's overhead."""
    top = terms.max(axis=(1, 2))
    return top + np.log(_exp(terms - top[:, None, None]).sum(axis=(1, 2)))
