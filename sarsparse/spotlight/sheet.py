"""What the coherence between passes says of a level sheet of clutter, such as the ground.

Over the dim pixels of flattened images, a sheet h above their plane gives passes p and q the coherence

    share · overlap[p, q] · exp(j k (leverage[p] − leverage[q]) h),

where `share` is the sheet's part of the power. It shows even where the sheet is 10 dB under the noise,
because a box holds a thousand cells or more.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter

from sarsparse._trig import phasor
from sarsparse.spotlight.pass_images import PassImages, leverage

_SHARES = np.array([0.02, 0.04, 0.07, 0.12, 0.2, 0.35, 0.6, 0.85])  # each as likely as the next
_COPOLAR = np.array([0.3, 0.5, 0.7, 0.9])  # coherences of HH with VV in rough ground, likewise
_LINKINGS = 10


@dataclass(frozen=True)
class Sheet:
    """The sample coherences of a look's dim pixels."""

    height: float  # z of the images' plane, m
    coherence: np.ndarray  # (channel, pass, channel, pass)
    cells: float  # independent samples in each
    overlap: np.ndarray  # (pass, pass) see `PassImages.overlap`
    rates: np.ndarray  # (pass,) rad of phase to a metre of height

    @classmethod
    def of(cls, images: PassImages) -> "Sheet":
        """Pixels count as 1 / brightness², as is best for a faint signal in uneven noise."""
        channels, passes = images.response.shape
        weight = 1 / np.maximum(uniform_filter(images.brightness, 3), 1).ravel() ** 2
        pixels = images.values.reshape(channels * passes, -1)
        products = ((pixels * weight) @ pixels.conj().T).astype(complex)
        level = np.sqrt(products.diagonal().real + images.floor.ravel() * weight.sum()) + 1e-150
        coherence = products / np.outer(level, level)
        np.fill_diagonal(coherence, 1)
        cells = images.independence * float(weight.sum() ** 2 / (weight**2).sum())
        rates = images.spot.view.wavenumber * leverage(images.spot)
        return cls(images.height, coherence.reshape((channels, passes) * 2), cells, images.overlap, rates)

    def without(self, phase: np.ndarray) -> "Sheet":
        """The same with (channel, pass) phases taken out of the images."""
        turns = np.exp(-1j * phase)
        coherence = self.coherence * np.multiply.outer(turns, turns.conj())
        return Sheet(self.height, coherence, self.cells, self.overlap, self.rates)

    @cached_property
    def _pooled(self) -> np.ndarray:
        """(pass, pass) summed over the channels."""
        return np.einsum("cpcq->pq", self.coherence)

    @cached_property
    def _models(self) -> tuple[np.ndarray, np.ndarray]:
        """For each share, I − Σ⁻¹ and ln det Σ, where Σ is the coherence of a sheet on the plane."""
        identity = np.eye(len(self.rates))
        models = identity + _SHARES[:, None, None] * (self.overlap - identity)
        return identity - np.linalg.inv(models), np.linalg.slogdet(models)[1]

    def _by_share(self, heights: np.ndarray) -> np.ndarray:
        """(share, height) ln likelihood ratio of a sheet against none."""
        filters, log_determinant = self._models
        steering = phasor(np.outer(self.rates, heights - self.height))
        passed = (steering.conj() * ((filters * self._pooled).astype(np.complex64) @ steering)).real.sum(
            axis=1
        )
        return self.cells * (passed - len(self.coherence) * log_determinant[:, None])

    def log_evidence(self, heights: np.ndarray) -> np.ndarray:
        """(height,) ln Bayes factor of a sheet at each z against none."""
        return np.logaddexp.reduce(self._by_share(heights)) - np.log(len(_SHARES))

    def log_odd(self, height: float, channel_phases: np.ndarray) -> np.ndarray:
        """(phase,) ln Bayes factor for a sheet at z = `height` whose VV is ahead of its HH by each phase.

        The first two channels are HH and VV. Rough ground is an odd bounce, so this is the radar's channel
        phase. The factor is against independent channels, with a sheet or without, and is taken to second
        order in their coherence.
        """
        identity, shares = np.eye(len(self.rates)), _SHARES[:, None, None]
        inverse = identity - self._models[0]
        matched = inverse @ (shares * self.overlap) @ inverse
        steering = np.exp(1j * self.rates * (height - self.height))
        score = self.cells * ((matched * self.coherence[1, :, 0]) @ steering) @ steering.conj()
        information = self.cells * (matched * shares * self.overlap).sum(axis=(1, 2))
        along = np.outer(score, np.exp(-1j * channel_phases)).real  # (share, phase)
        copolar, sheet = _COPOLAR[:, None, None], self._by_share(np.array([height]))
        terms = sheet + 2 * copolar * along - copolar**2 * information[:, None]
        independent = np.logaddexp.reduce(np.append(sheet, np.log(len(_SHARES)))) - np.log(2)
        return (
            np.logaddexp.reduce(terms.reshape(-1, len(channel_phases))) - np.log(len(_COPOLAR)) - independent
        )

    def linked_phases(self) -> np.ndarray:
        """(pass,) phases that put the sheet on the plane: phase linking, from the main eigenvector."""
        weighted = self._pooled * (self.overlap - np.eye(len(self.rates)))
        turns = np.linalg.eigh(weighted)[1][:, -1]
        for _ in range(_LINKINGS):
            turns = np.exp(1j * np.angle(weighted @ turns + 1e-3 * turns))
        return np.angle(turns)
