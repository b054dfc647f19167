"""Inner products between echoes, in the separable approximation

    unit echo[frequency, pass, node] ≈ range_factor[frequency, pass] · track_factor[node].

It turns a Gram matrix into the elementwise product of two small ones. Inner products between echoes only
steer the fit and weigh close rivals, so estimates carry none of its error.

Passes climb and sink each in its own way, which no product describes. That parts scatterers at different
heights a little, so their inner products are shrunk. Height sidelobes would otherwise seem to cancel
exactly, and huge amplitudes on them to explain the residual.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from sarsparse._trig import phasor
from sarsparse.geometry import unit
from sarsparse.model import _kernels
from sarsparse.model.scatterers.kind import Kind
from sarsparse.model.scatterers.table import FADING, OWN, SHAPES, Scatterers, V, fading_basis
from sarsparse.spotlight.samples import Spotlight, Stack

# Which variant of each factor makes the echo itself, and then its derivative by u, v, w, slope and curve.
# A kind's own parameters act on the track factor alone; see `columns_of`.
_RANGE_VARIANT = np.array([0, 1, 0, 2, 0, 0] + [0] * (SHAPES - OWN))
_TRACK_VARIANT = np.array([0, 0, 1, 0, 2, 3] + [0] * (SHAPES - OWN))


@dataclass(frozen=True)
class Factors:
    """Factors of some scatterers. The columns run over `Separable`'s variants, and then over scatterers."""

    in_range: np.ndarray  # (frequency · pass, column) complex64
    in_track: np.ndarray  # (node, column) complex64
    wander: np.ndarray  # (scatterer,) float32: w times the rms wavenumber along it that the factors leave out

    def products(self, other: "Factors") -> tuple[np.ndarray, np.ndarray]:
        """Inner products of the range factors with the other's, and of the track factors."""
        in_range = _products(self.in_range, other.in_range)
        if in_range.size:
            variants = in_range.shape[1] // len(other.wander)
            by_scatterer = in_range.reshape(-1, len(self.wander), variants, len(other.wander))
            by_scatterer *= _coherence(self.wander[:, None, None] - other.wander)
        return in_range, _products(self.in_track, other.in_track)


def _coherence(wander: np.ndarray) -> np.ndarray:
    """What is left of an inner product by a random phase of this rms, rad."""
    return 1 / (1 + wander**2 / 2)


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if first is not second or not first.size:
        return first.conj().T @ second
    products = blas.cherk(1, first.T).T
    _kernels.mirror(products)
    return products


class Separable:
    """The factors of one stack.

    A *variant* of a factor is one of its derivatives. Variants 1 and 2 in range are those by u and w. Along
    the track, variants 1 to 3 are those by v, slope and curve.
    """

    def __init__(self, stack: Stack, spot: Spotlight) -> None:
        self.stack, self.spot = stack, spot
        carrier = spot.view.wavenumber
        power = stack.track_weights**2
        middle = (power[..., None] * stack.sights).sum(axis=1) / power.sum(axis=1)[:, None] * [1, 0, 1]
        self.range_waves = (stack.wavenumber[..., None] * middle - [carrier, 0, 0]).reshape(-1, 3)
        self.range_weights = (stack.range_weights * np.sqrt(power.sum(axis=1))).astype(np.float32).ravel()
        self._track_sights = stack.sights.mean(axis=0)
        self._track_waves = carrier * (self._track_sights - middle.mean(axis=0))
        self._track_weights = np.sqrt(power.sum(axis=0) / power.sum()).astype(np.float32)
        left_out = carrier * (stack.sights[..., 2] - middle[:, 2:]) - self._track_waves[:, 2]
        self._wander = np.sqrt(np.average(left_out**2, weights=power))
        self.fading = fading_basis(spot.view.place_in_look(stack.sights)).mean(axis=1).T  # (node, 2)
        # What each variant multiplies the plain factor by.
        in_range = [np.ones(len(self.range_waves)), *(1j * self.range_waves.T[::2])]
        in_track = [np.ones(len(self.fading)), 1j * self._track_waves[:, 1], *self.fading.T]
        self._range_scales = np.column_stack(in_range).astype(np.complex64)
        self._track_scales = np.column_stack(in_track).astype(np.complex64)

    def factors(
        self, scatterers: Scatterers, origin: np.ndarray, variants: tuple[int, int] = (1, 1)
    ) -> Factors:
        """The first `variants` in range and along the track, about the apparent position `origin`.

        With more than one along the track, the derivatives by the kinds' own parameters come last.
        """
        offsets = np.ascontiguousarray((scatterers.position - origin).T)
        scales = self._range_scales[:, : variants[0]], self._track_scales[:, : variants[1]]
        in_range = _waves_of(self.range_waves, offsets, self.range_weights, scales[0])
        in_track = _waves_of(self._track_waves, offsets, self._track_weights, scales[1])
        in_track *= np.exp(self.fading @ scatterers.shape[:, FADING].T).astype(np.float32)[:, None]
        more = []
        if len(shaped := np.flatnonzero(scatterers.kind)):
            patterns = np.zeros((len(in_track), 1 + SHAPES - OWN, len(scatterers)), np.complex64)
            for kind, rows, own in scatterers.shaped():
                patterns[:, : 1 + own.shape[1], rows] = self._patterns(kind, own, scatterers.shape[rows, V])
            shaped_factors = in_track[:, :1, shaped] * patterns[:, 1:, shaped]
            more = [shaped_factors.reshape(len(in_track), -1)] if variants[1] > 1 else []
            in_track[..., shaped] *= patterns[:, :1, shaped]
        in_range, in_track = in_range.reshape(len(in_range), -1), in_track.reshape(len(in_track), -1)
        wander = (self._wander * offsets[2]).astype(np.float32)
        return Factors(in_range, np.hstack([in_track, *more]) if more else in_track, wander)

    def dots(self, plain: Factors, others: Factors) -> np.ndarray:
        """(scatterer, 4) inner products with the others, of each unit echo and its slopes by u, v, w."""
        in_range = (plain.in_range * others.in_range.conj()).T @ self._range_scales
        in_track = (plain.in_track * others.in_track.conj()).T @ self._track_scales
        in_range *= _coherence(plain.wander - others.wander)[:, None]
        return (in_range[:, _RANGE_VARIANT[:4]] * in_track[:, _TRACK_VARIANT[:4]]).conj()

    def _patterns(self, kind: Kind, own: np.ndarray, across: np.ndarray) -> np.ndarray:
        """(node, 1 + parameter, scatterer) a kind's track factor over a point's, and its slopes by θ.

        `across` (scatterer,) is the v of each, from which the antenna is seen a little aside.
        """
        view, sights = self.spot.view, self._track_sights
        nodes = kind.nodes(own, view)
        moves = np.concatenate([nodes.offset[:, None], nodes.offset_slope], axis=1)
        parallax = across[nodes.owner, None] * moves[..., 1] / self.spot.standoff
        phases = view.wavenumber * (moves @ sights.T - parallax[..., None])
        terms = 1j * phases.astype(np.float32)
        terms[:, 0] = 1
        terms *= (phasor(phases[:, 0]) * nodes.weight[:, None])[:, None]
        patterns = np.add.reduceat(terms, np.searchsorted(nodes.owner, np.arange(len(own))))
        if advance := kind.advance(own, unit(sights), view):
            patterns[:, 1:] += 1j * view.wavenumber * advance.slope * patterns[:, :1]
            patterns *= phasor(view.wavenumber * advance.distance)[:, None]
        return patterns.T


def _waves_of(waves: np.ndarray, offsets: np.ndarray, weights: np.ndarray, scales: np.ndarray) -> np.ndarray:
    out = np.empty((*scales.shape, offsets.shape[1]), np.complex64)
    _kernels.plane_waves(waves, offsets, weights[:, None] * scales, out.view(np.float32))
    return out


def columns_of(
    scatterers: Scatterers, owner: np.ndarray, derivative: np.ndarray
) -> tuple[tuple[int, int], np.ndarray]:
    """The variants that some derivatives need, and the (2, derivative) columns of `Factors` that make them.

    Each is of scatterer `owner`. Its `derivative` is 0 for the echo itself, or 1 + a column of the shape.
    """
    in_range, in_track = _RANGE_VARIANT[derivative], _TRACK_VARIANT[derivative]
    variants = int(in_range.max(initial=0)) + 1, int(in_track.max(initial=0)) + 1
    columns = np.array([in_range, in_track]) * len(scatterers) + owner
    if (own := derivative > OWN).any():
        # After the variants comes a block for each own parameter, over the scatterers that are not points.
        rank = (scatterers.kind > 0).cumsum()
        further = variants[1] * len(scatterers) + (derivative - 1 - OWN) * rank[-1] + rank[owner] - 1
        columns[1, own] = further[own]
    return variants, columns
