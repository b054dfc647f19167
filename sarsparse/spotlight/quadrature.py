"""Exact decimation of band-limited signals to a few weighted nodes.

The signals exp(j t r) with |r| ≤ reach, sampled at any points t, span a subspace of about
reach · span / π dimensions (the prolate sequences). Diagonalising t within it gives an orthonormal basis
with one function per node, in which each such signal reads weight · exp(j node r). White noise stays
white and no aperture is lost at the ends, which an ordinary filter cannot offer.
"""

from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np
from scipy.special import roots_legendre

_SPARE = 7  # nodes beyond the Nyquist count: holds the error near −70 dB inside the reach
_CLEAR = 2.0  # resolution cells past `inner` that the shield leaves alone
_RISE = 1.5  # cells further on, it halves the power
_FEW = 0.025  # share of the samples that may be predictions and still count as evidence: 0.1 dB too much
_LEAKY = 4  # prolates before the plunge that still let in signals from beyond the reach


@dataclass(frozen=True)
class Quadrature:
    """Nodes that stand for the samples of one axis."""

    nodes: np.ndarray  # (node,) ascending, in the unit of the samples' positions
    weights: np.ndarray  # (node,) the squares sum to the number of samples
    basis: np.ndarray  # (node, sample) float32, orthonormal rows
    shield: np.ndarray  # (node, node) symmetric; whitens the noise together with the scene outside
    count: float  # of the samples, or the sum of their squared weights


def node_count(span: float, reach: float) -> int:
    """Nodes needed for samples that cover `span`."""
    return int(np.ceil(span * reach / np.pi)) + _SPARE


def quadrature(
    points: np.ndarray, reach: float, count: int, inner: float, weights: np.ndarray | None = None
) -> Quadrature:
    """At most `count` nodes for signals weights · exp(j · points · r) with |r| ≤ reach.

    The shield takes the scene beyond |r| = `inner` for Gaussian clutter that grows brighter with distance,
    so that nothing there can leak in, and what is near enough to matter can still be modelled.
    """
    weights = np.ones(len(points)) if weights is None else weights
    return _solved(points.astype(float).tobytes(), weights.astype(float).tobytes(), reach, count, inner)


def across_gaps(
    points: np.ndarray, measured: np.ndarray, reach: float, count: int, inner: float
) -> tuple[Quadrature, np.ndarray]:
    """As `quadrature`, with no weight on the samples that are not `measured`, unless these are few.

    The scene beyond the reach leaks in at the edges of a gap. So there is a second (node, sample) basis, for
    signals that are known in the gaps too: it cuts that scene away first, and is the same within the reach.
    """
    whole = quadrature(points, reach, count, inner)
    if measured.mean() >= 1 - _FEW:
        return whole, whole.basis
    held = quadrature(points[measured], reach, count, inner)
    basis = np.zeros((len(held.nodes), len(points)), np.float32)
    basis[:, measured] = held.basis
    onto_held = basis @ whole.basis.T
    # What leaks in at the ends of the aperture must still be shielded, wherever it now falls.
    passed, modes = np.linalg.eigh(whole.shield)
    leaks = np.linalg.qr(onto_held @ modes[:, passed < 1e-3]).Q
    clear = np.eye(len(leaks), dtype=np.float32) - leaks @ leaks.T
    return replace(held, basis=basis, shield=clear @ held.shield @ clear), onto_held @ whole.basis


@lru_cache(maxsize=32)
def _solved(places: bytes, scales: bytes, reach: float, count: int, inner: float) -> Quadrature:
    """Cached by the arrays' bytes, since passes mostly share their band, and channels their track."""
    points, weights = np.frombuffer(places), np.frombuffer(scales)
    middle = (points.max() + points.min()) / 2
    offsets = points - middle
    # The rule needs over π/2 points to a node to tell the two ends of the span apart; this is half of them.
    rates, rate_weights = _gauss_legendre(max(int(0.72 * count) + 4, int(0.81 * count)))
    turns = np.outer(offsets, reach * rates / (2 * np.pi))
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)  # whose sines are far quicker
    waves = np.hstack([np.cos(angles), np.sin(angles)]) * np.outer(weights, np.tile(np.sqrt(rate_weights), 2))
    energy, mixes = np.linalg.eigh(waves.T @ waves)
    kept = np.flatnonzero(energy > 1e-11 * energy[-1])[::-1][:count]
    energy, mixes = energy[kept], mixes[:, kept]
    prolates = waves @ (mixes / np.sqrt(energy))
    nodes, rotation = np.linalg.eigh(prolates.T @ (offsets[:, None] * prolates))
    rotation *= np.where(weights @ prolates @ rotation < 0, -1, 1)
    basis = (prolates @ rotation).T

    plunge = np.count_nonzero(energy > energy[len(kept) // 4] / 2)
    tight = plunge if plunge == len(points) else max(plunge - _LEAKY, (plunge + 1) // 2)
    cells_out = (reach * rates - inner) * np.ptp(points) / (2 * np.pi)
    brightness = np.tile(np.maximum((cells_out - _CLEAR) / _RISE, 0) ** 6, 2)
    levels, modes = np.linalg.eigh((mixes[:, :tight].T * brightness) @ mixes[:, :tight])
    modes = rotation[:tight].T @ modes
    shield = (modes / np.sqrt(1 + abs(levels))) @ modes.T
    return Quadrature(
        nodes + middle,
        basis @ weights,
        basis.astype(np.float32),
        shield.astype(np.float32),
        float(weights @ weights),
    )


@cache
def _gauss_legendre(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The positive half of a rule on (−1, 1)."""
    points, weights = roots_legendre(2 * count)
    return points[count:], weights[count:]
