"""Proposing line reflectors, from what a bright place sees pulse by pulse.

In cross-range, a line of ℓ cells that flashes at time t₀ is a box of that length times exp(−jπ y t₀). So its
matched filter is a running sum of the cross-range image, and the search over both ends is cheap.
"""

import numpy as np

from sarsparse._trig import phasor
from sarsparse.model.likelihood import Fit
from sarsparse.model.scatterers.table import HEADING, LENGTH, Returns

_STEP = 0.25  # cells between the ends that are tried
_FURTHEST = 32  # cells from a seed to an end
_TELLING = 3.25  # cells: in a crowd, a few points often pass for a line shorter than this
_FLASHES = np.linspace(-1, 1, 61)  # the times that are tried


def propose_lines(fit: Fit, seeds: Returns, faithful: float = 0.88, shortest: float = _TELLING) -> Returns:
    """The lines that explain the residual round `seeds`, which are points and strongest first.

    A line must explain the share `faithful` of the energy along its length, and span `shortest` cells.
    """
    region, spot = fit.problem.region, fit.problem.response.spot
    profiles = np.concatenate([sums.sum(axis=2) for sums in fit.pulse_sums(seeds)], axis=2)
    times = np.concatenate([part.bends[:, 0] for part in fit.problem.separable])
    weights = np.concatenate([(s.weights**2).sum(axis=(0, 1)) * len(s.channels) for s in spot.stacks])
    weights /= len(spot.polarizations)
    profiles = profiles * np.sqrt(fit.problem.precision, dtype=np.float32)[:, None]
    span = int(min(spot.reach[1] / region.cell[1], _FURTHEST) / _STEP)
    places = _STEP * np.arange(-span, span + 1)
    images = profiles @ phasor(-np.pi * np.outer(times, places))
    ramps = phasor(np.pi * np.outer(_FLASHES, places))

    lines = seeds[:0]
    for seed, profile, image in zip(seeds.position, profiles, images, strict=True):
        if covered(fit, lines, seed[None]).any():
            continue
        start, end, flash = _best_span(image[:, None] * ramps)
        length, middle = _STEP * (end - start), (places[start] + places[end - 1]) / 2
        echo = np.sinc(length * (times - _FLASHES[flash]) / 2) * np.exp(1j * np.pi * middle * times)
        energy = (abs(profile @ echo.conj()) ** 2).sum() / (weights @ abs(echo) ** 2)
        margin = int(0.75 / _STEP)
        along = _STEP * (abs(image[:, max(start - margin, 0) : end + margin]) ** 2).sum()
        if length >= shortest and energy > faithful * along:
            lines += _line(fit, seed, middle, length, _FLASHES[flash])
    return lines


def _best_span(boxes: np.ndarray) -> tuple[int, int, int]:
    """Start, end and flash that maximise |Σ boxes[channel, flash, start:end]|² / length, round the middle."""
    sums = np.pad(boxes.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    index, flashes = np.arange(sums.shape[2]), np.arange(sums.shape[1])
    middle = boxes.shape[2] // 2
    fixed = np.full(len(flashes), middle)
    for side in (index > middle, index <= middle) * 2:
        totals = sums[:, :, side] - sums[:, flashes, fixed][..., None]
        scores = (abs(totals) ** 2).sum(axis=0) / abs(index[side] - fixed[:, None])
        other, fixed = fixed, index[side][scores.argmax(axis=1)]
    flash = int(scores.max(axis=1).argmax())
    return fixed[flash], other[flash], flash


def _line(fit: Fit, seed: np.ndarray, middle: float, length: float, flash: float) -> Returns:
    """A line of no amplitude, `length` cells long and `middle` cells along v from `seed`."""
    spot, cell = fit.problem.response.spot, fit.problem.region.cell[1]
    aside = flash * np.pi / (spot.view.wavenumber * cell) - (seed[1] + middle * cell) / spot.standoff
    east, north, _ = np.array([1, aside, 0]) @ spot.view.frame
    line = Returns.points(seed[None], fit.problem.response.channels)
    line.shape[:, HEADING] = np.arctan2(east, -north)
    along = fit.problem.response.bearings(line)[0][0]
    line.shape[:, LENGTH] = length * cell / abs(along[1])
    return line.moved_to(fit.problem.region.confine(line.position + along * middle * cell / along[1]))


def covered(fit: Fit, lines: Returns, positions: np.ndarray) -> np.ndarray:
    """(position,) whether each lies within a cell and a half of a line, in u and v."""
    cell = fit.problem.region.cell
    offsets = abs(positions[:, None] - lines.position)
    beyond = np.maximum(offsets[..., 1] - lines.length / 2, 0)
    return (np.hypot(offsets[..., 0] / cell[0], beyond / cell[1]) < 1.5).any(axis=1)


def as_points(fit: Fit, line: Returns, count: int) -> Returns:
    """`count` points spread evenly along one line, with the line's amplitude shared between them."""
    response = fit.problem.response
    places = (np.arange(count)[:, None] + 0.5) / count - 0.5
    positions = line.position + places * line.length * response.bearings(line)[0]
    turn = np.exp(1j * response.spot.view.wavenumber * (positions[:, :1] - line.position[0, 0]))
    return Returns(Returns.points(positions, response.channels).shape, line.amplitude * turn / count)
