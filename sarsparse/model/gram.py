"""The separable approximation, in which returns are compared with each other:

    response[frequency, pass, node] ≈ range_factor[frequency, pass] · track_factor[node].

It turns a Gram matrix into the elementwise product of two small ones. Inner products between responses only
steer the fit and weigh close rivals, so estimates carry none of its error.

Passes climb and sink each in its own way, which no product describes. That parts returns at different
heights a little, so their inner products are shrunk. Height sidelobes would otherwise seem to cancel
exactly, and huge amplitudes on them to explain the residual.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from sarsparse.model import _kernels
from sarsparse.model.forward import Response, StackResponse
from sarsparse.model.scatterers.table import CURVE, HEADING, LENGTH, SLOPE, Returns, V

# Which variant of each factor makes the response itself, and then its derivative by each shape parameter.
_RANGE_VARIANT = np.array([0, 1, 0, 2, 0, 0, 0, 0])
_TRACK_VARIANT = np.array([0, 0, 1, 0, 2, 3, 4, 5])


@dataclass(frozen=True)
class Factors:
    """Factors of some returns. Column variant · returns + return of each array is that of `Separable`."""

    in_range: np.ndarray  # (frequency · pass, column) complex64
    in_track: np.ndarray  # (node, column) complex64
    wander: np.ndarray  # (return,) float32: w times the rms wavenumber along it that the factors leave out

    def products(self, other: "Factors") -> tuple[np.ndarray, np.ndarray]:
        """Inner products of the range factors with the other's, and of the track factors."""
        in_range = _products(self.in_range, other.in_range)
        if in_range.size:
            variants = in_range.shape[1] // len(other.wander)
            by_return = in_range.reshape(-1, len(self.wander), variants, len(other.wander))
            by_return *= _coherence(self.wander[:, None, None] - other.wander)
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
    """The factors of one stack. Variants 1 and 2 in range are the derivatives by u and w. Along the track
    they are those by v, slope, curve, length and heading; only lines have the last two.
    """

    def __init__(self, part: StackResponse, response: Response) -> None:
        stack, carrier = part.stack, part.carrier
        self.stack, self.spot, self._bearings = stack, response.spot, response.bearings
        power = stack.track_weights**2
        middle = (power[..., None] * stack.sights).sum(axis=1) / power.sum(axis=1)[:, None] * [1, 0, 1]
        self.range_waves = (stack.wavenumber[..., None] * middle - [carrier, 0, 0]).reshape(-1, 3)
        self.range_weights = (stack.range_weights * np.sqrt(power.sum(axis=1))).astype(np.float32).ravel()
        self._track_sights = stack.sights.mean(axis=0)
        self._track_waves = carrier * (self._track_sights - middle.mean(axis=0))
        self._track_weights = np.sqrt(power.sum(axis=0) / power.sum()).astype(np.float32)
        left_out = carrier * (stack.sights[..., 2] - middle[:, 2:]) - self._track_waves[:, 2]
        self._wander = np.sqrt(np.average(left_out**2, weights=power))
        self.bends = np.array([part.time, part.time**2 - 1 / 3]).mean(axis=1).T  # (node, 2)
        # What each variant multiplies the plain factor by.
        in_range = [np.ones(len(self.range_waves)), *(1j * self.range_waves.T[::2])]
        in_track = [np.ones(len(self.bends)), 1j * self._track_waves[:, 1], *self.bends.T]
        self._range_scales = np.column_stack(in_range).astype(np.complex64)
        self._track_scales = np.column_stack(in_track).astype(np.complex64)

    def factors(self, returns: Returns, origin: np.ndarray, variants: tuple[int, int] = (1, 1)) -> Factors:
        """The first `variants` in range and along the track, about the apparent position `origin`.

        With more than one along the track, the lines' two further variants follow the rest, line by line.
        """
        offsets = np.ascontiguousarray((returns.position - origin).T)
        scales = self._range_scales[:, : variants[0]], self._track_scales[:, : variants[1]]
        in_range = _waves_of(self.range_waves, offsets, self.range_weights, scales[0])
        in_track = _waves_of(self._track_waves, offsets, self._track_weights, scales[1])
        in_track *= np.exp(self.bends @ returns.shape[:, SLOPE : CURVE + 1].T).astype(np.float32)[:, None]
        lines, more = np.flatnonzero(returns.length), []
        if len(lines):
            flashes = self._flashes(returns[lines]).astype(np.float32)
            more = [in_track[:, 0, lines] * flash for flash in flashes[1:] if variants[1] > 1]
            in_track[..., lines] *= flashes[0][:, None]
        in_range, in_track = in_range.reshape(len(in_range), -1), in_track.reshape(len(in_track), -1)
        wander = (self._wander * offsets[2]).astype(np.float32)
        return Factors(in_range, np.hstack([in_track, *more]) if more else in_track, wander)

    def dots(self, plain: Factors, others: Factors) -> np.ndarray:
        """(return, 4) inner products with the others, of each response and of its slopes by u, v and w."""
        in_range = (plain.in_range * others.in_range.conj()).T @ self._range_scales
        in_track = (plain.in_track * others.in_track.conj()).T @ self._track_scales
        in_range *= _coherence(plain.wander - others.wander)[:, None]
        return (in_range[:, _RANGE_VARIANT[:4]] * in_track[:, _TRACK_VARIANT[:4]]).conj()

    def _flashes(self, lines: Returns) -> np.ndarray:
        """(3, node, line) sinc(k · length / 2 · sight · bearing), and its slopes by length and heading."""
        spot, (along, square) = self.spot, self._bearings(lines)
        parallax = lines.shape[:, V] * along[:, 1] / spot.standoff
        rate = spot.view.wavenumber / 2 * (self._track_sights @ along.T - parallax)
        turn = spot.view.wavenumber / 2 * (self._track_sights @ square.T) * lines.length
        angle = rate * lines.length + 1e-30
        sinc = np.sin(angle) / angle
        slope = (np.cos(angle) - sinc) / angle
        return np.array([sinc, slope * rate, slope * turn])


def _waves_of(waves: np.ndarray, offsets: np.ndarray, weights: np.ndarray, scales: np.ndarray) -> np.ndarray:
    out = np.empty((*scales.shape, offsets.shape[1]), np.complex64)
    _kernels.plane_waves(waves, offsets, weights[:, None] * scales, out.view(np.float32))
    return out


def columns_of(returns: Returns, owner: np.ndarray, kind: np.ndarray) -> tuple[tuple[int, int], np.ndarray]:
    """The variants that some derivatives need, and the (2, derivative) columns of `Factors` that make them.

    Each is of return `owner`, and its `kind` is 0 for the response itself or 1 + a shape parameter.
    """
    in_range, in_track = _RANGE_VARIANT[kind], _TRACK_VARIANT[kind]
    of_line = kind > LENGTH
    variants = int(in_range.max(initial=0)) + 1, int(in_track[~of_line].max(initial=0)) + 1
    columns = np.array([in_range, in_track]) * len(returns) + owner
    if of_line.any():
        # After the other variants come all the lines' slopes by length, and then those by heading.
        rank = returns.is_line.cumsum()
        further = variants[1] * len(returns) + (kind > HEADING) * rank[-1] + rank[owner] - 1
        columns[1, of_line] = further[of_line]
    return variants, columns
