"""What single looks leave in doubt, settled from all the looks and targets of a run.

A look that has settled its own height keeps it. The outcome depends only on the finished looks, and not on
the order in which they were finished.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sarsparse.fusion.channel_branch import branch_probabilities
from sarsparse.fusion.common_height import CommonHeight
from sarsparse.fusion.height_chain import Evidence, HeightChain
from sarsparse.fusion.parallax import View, log_parallax
from sarsparse.fusion.radar_prior import Measured
from sarsparse.geometry import wrap_degrees
from sarsparse.io.targets import Target
from sarsparse.pipeline.clues import Clues
from sarsparse.pipeline.scheduling import Job
from sarsparse.results.schema import LookResult, named_bounce
from sarsparse.results.shapes import POINT

_MOST_POINTS = 60  # of a look, for its parallax
_FURTHEST_LENDER = 12.0  # degrees from a look that cannot align itself to one that lends it offsets


@dataclass
class Solved:
    """One look of one target."""

    target: Target
    look: LookResult
    clues: Clues
    again: Callable[[Measured], Iterator[Job]] | None  # solves it anew from given offsets, if it is in doubt

    @property
    def azimuth(self) -> float:
        return self.look["look_azimuth"].item()


def settle(targets: Sequence[dict[int, Solved]], do: Callable[[list[Job]], None]) -> None:
    """Give every look its final height, errors and bounces.

    Args:
        targets: the looks of each target by number. A look that is solved again replaces its entry.
        do: runs jobs.
    """

    def in_order() -> list[Solved]:
        numbered = [
            (index, solved.target.name, solved) for looks in targets for index, solved in looks.items()
        ]
        return [solved for *_, solved in sorted(numbered, key=lambda entry: entry[:2])]

    if jobs := list(_borrowing(in_order())):
        do(jobs)
    heights, jobs = _levelling(in_order())
    if jobs:
        do(jobs)
    for solved, height in zip(in_order(), heights, strict=True):
        _describe_height(solved, height)
    _name_bounces([solved for solved in in_order() if np.isfinite(solved.look["channel_phase"]).all()])


def _borrowing(looks: list[Solved]) -> Iterator[Job]:
    """Looks too faint to align themselves start again from the offsets of the nearest look that could."""
    seeing = [solved for solved in looks if not solved.clues.is_blind]
    for solved in looks:
        if solved.again and solved.clues.is_blind and seeing:
            apart = abs(wrap_degrees([other.azimuth - solved.azimuth for other in seeing]))
            lender = seeing[apart.argmin()].clues
            alike = np.array_equal(lender.measured.pass_id, solved.clues.measured.pass_id)
            if lender.was_aligned and alike and apart.min() < _FURTHEST_LENDER:
                yield from solved.again(lender.offsets_toward(solved.clues, 1))


def _levelling(looks: list[Solved]) -> tuple[list[CommonHeight | None], list[Job]]:
    """Each look's posterior, once those in doubt have been moved or the jobs have solved them again."""
    heights = [solved.clues.common_height(at=0) if solved.clues.cell else None for solved in looks]
    solid = {place: solved for place, solved in enumerate(looks) if solved.clues.cell}
    doubtful = [place for place, solved in solid.items() if solved.clues.height_in_doubt]
    jobs: list[Job] = []
    if doubtful and len(solid) > 1:
        for (place, solved), height in zip(solid.items(), _chained(list(solid.values())), strict=True):
            if solved.again and place in doubtful:
                heights[place] = height
                if abs(height.rise) > solved.clues.cell:  # other returns may now lie in the box
                    jobs += solved.again(solved.clues.offsets_if_raised(height.rise))
                elif height.rise:
                    solved.clues = solved.clues.raised(solved.look, height.rise, solved.target.grid)
    return heights, jobs


def _chained(looks: list[Solved]) -> list[CommonHeight]:
    """The looks are first levelled with each other, and their parallax then tells of the height of all."""
    clues = [solved.clues for solved in looks]
    jumps = [
        later.offsets_toward(earlier, 0.5).less(earlier.offsets_toward(later, 0.5))
        for earlier, later in pairwise(clues)
    ]
    chain = HeightChain([Evidence(own.rises, own.log_ground, own.log_radar) for own in clues], jumps)
    cell = float(np.median([own.cell for own in clues]))
    rises = [CommonHeight.of(chain.rises, posterior, cell).rise for posterior in chain.posteriors()]
    views: dict[str, list[View]] = {}
    for solved, rise in zip(looks, rises, strict=True):
        views.setdefault(solved.target.name, []).append(_view(solved, rise))
    for name in sorted(views):
        chain.add_shared(log_parallax(views[name], chain.rises, cell), rises)
    return [CommonHeight.of(chain.rises, posterior, cell) for posterior in chain.posteriors()]


def _view(solved: Solved, rise: float) -> View:
    look, clues = solved.look, solved.clues
    rows = np.flatnonzero((look["probability"] >= 0.5) & (look["kind"] == POINT))[:_MOST_POINTS]
    position = look["component_position"][look["source"][rows]] + rise * clues.upward
    return View(
        position, np.sqrt(abs(look["covariance"][rows] @ clues.frame[1] @ clues.frame[1])), clues.upward
    )


def _describe_height(solved: Solved, height: CommonHeight | None) -> None:
    look, clues = solved.look, solved.clues
    detuning = np.pi / clues.measured.cell * look["place"]
    ranges = -look["band_gain"].imag @ detuning / (detuning @ detuning)
    look["range_offset"] = ranges - np.median(ranges)
    if height:
        vertical = abs(clues.upward[2])  # 1, unless the look is upright or overhead
        look["shared_sigma_z"][:] = vertical * np.hypot(height.sigma, clues.reference_error)
        look["mode_sigma_z"][:] = vertical * np.hypot(height.mode_sigma, clues.reference_error)
        look["height_probability"][:] = height.probability
        look["height_rival_offset"][:] = height.rival
        look["height_rival_probability"][:] = height.rival_probability


def _name_bounces(looks: list[Solved]) -> None:
    """The solver's odds of an odd bounce hold on its own branch of the channel phase, which may be wrong."""
    if not looks:
        return
    names = "look_azimuth", "channel_phase", "channel_phase_sigma"
    azimuth, phase, error = (np.concatenate([solved.look[name] for solved in looks]) for name in names)
    right = branch_probabilities(azimuth, phase, error, np.array([solved.clues.branches for solved in looks]))
    for solved, chance in zip(looks, right, strict=True):
        look, chance = solved.look, 1.0 if solved.clues.reference_error else chance
        odd = look["odd_probability"]
        look["odd_probability"] = chance * odd + (1 - chance) * (1 - odd)
        look["bounce"] = named_bounce(look["odd_probability"])
        look["channel_phase"] = np.angle(np.exp(1j * (look["channel_phase"] + np.pi * (chance < 0.5))))
        look["channel_phase_probability"][:] = max(chance, 1 - chance)
