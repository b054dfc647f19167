"""A second, tighter spotlight on part of a box, from the samples of the first."""

from dataclasses import replace

import numpy as np

from sarsparse._trig import phasor
from sarsparse.spotlight.aiming import GUARD_CELLS, node_limits
from sarsparse.spotlight.quadrature import node_count, quadrature
from sarsparse.spotlight.samples import Spotlight, Stack, antenna_at


def narrowed(spot: Spotlight, middle: np.ndarray, inner: np.ndarray, depth: float) -> Spotlight | None:
    """`spot` cut down to the half-widths `inner` (2,) about the apparent position `middle` (3,).

    The centre stays, so the shields now apply to samples that have been turned to `middle`. `depth` is how
    far from there a return may lie, m. The answer is None if passes come out with unlike numbers of nodes.
    """
    reach = inner + GUARD_CELLS * spot.view.resolution[:2]
    stacks = [
        _narrowed(spot, stack, middle, node_limits(stack.sights, inner, reach, depth), inner)
        for stack in spot.stacks
    ]
    if any(stack is None for stack in stacks):
        return None
    return replace(spot, inner=inner, reach=reach, stacks=tuple(filter(None, stacks)))


def _narrowed(
    spot: Spotlight, stack: Stack, middle: np.ndarray, limits: np.ndarray, inner: np.ndarray
) -> Stack | None:
    level = np.sqrt(1 - (stack.sights @ spot.view.up) ** 2)
    along, rate = stack.sights[..., 1] / level, level.max() * stack.wavenumber.max()
    bands, tracks = (
        [
            quadrature(p, limit, node_count(np.ptp(points, axis=1).max(), limit), box, w)
            for p, w in zip(points, weights, strict=True)
        ]
        for points, weights, limit, box in [
            (stack.wavenumber.T, stack.range_weights.T, limits[0], inner[0]),
            (along, stack.track_weights, rate * limits[1], rate * inner[1]),
        ]
    )
    if len({(len(band.nodes), len(track.nodes)) for band, track in zip(bands, tracks, strict=True)}) > 1:
        return None
    turned = (stack.samples * phasor(-stack.wavevectors @ middle)).swapaxes(1, 2)
    samples = (
        np.stack([band.basis for band in bands]) @ turned @ np.stack([track.basis.T for track in tracks])
    )
    new = replace(
        stack,
        wavenumber=np.column_stack([band.nodes for band in bands]),
        antenna=np.stack(
            [antenna_at(track.nodes, *old) for track, *old in zip(tracks, along, stack.antenna, strict=True)]
        ),
        range_weights=np.column_stack([band.weights for band in bands]),
        track_weights=np.stack([track.weights for track in tracks]),
        range_shield=np.stack([band.shield for band in bands]),
        track_shield=np.stack([track.shield for track in tracks]),
    )
    return replace(
        new, samples=np.ascontiguousarray(samples.swapaxes(1, 2) * phasor(new.wavevectors @ middle))
    )
