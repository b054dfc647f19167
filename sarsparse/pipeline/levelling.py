"""One look brought to its right height: passes aligned before the solver, and the common height after it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sarsparse.fusion.common_height import CommonHeight, Site
from sarsparse.fusion.foot import SCENES, UNSEEN, Bounces
from sarsparse.fusion.radar_prior import Measured, log_mixture
from sarsparse.grid import AXES, Grid
from sarsparse.inference import tuning
from sarsparse.pipeline.clues import Clues
from sarsparse.pipeline.summary import PLACES
from sarsparse.spotlight.alignment import Alignment, align
from sarsparse.spotlight.offsets import Offsets
from sarsparse.spotlight.pass_images import PassImages, leverage
from sarsparse.spotlight.samples import Spotlight
from sarsparse.spotlight.sheet import Sheet

_ROUGH_PHASE = 0.1  # rad rms of the phases that `align` finds
_UNMEASURED = 3.0  # rad, or cells: the error of an offset that nothing shows

Values = dict[str, Any]  # result variables of one look


@dataclass(frozen=True)
class Leveller:
    """The steps on either side of the solver.

    Attributes:
        spot: the look, with any calibration applied.
        ground_z: m, if the user stated it.
        holds_height: whether the solver will fit heights.
        reference_error: standard error of the common height, m, that a calibration has; 0 without one.
        free: whether offsets may be taken out, and the look moved.
        start: offsets that the rest of the run has settled on, in place of the look's own.
    """

    spot: Spotlight
    grid: Grid
    ground_z: float | None
    holds_height: bool
    reference_error: float
    free: bool
    start: Measured | None

    @cached_property
    def _site(self) -> Site:
        view = self.spot.view
        cell = view.height_resolution if self.holds_height else 0
        return Site(self.grid, self.ground_z, cell, view.level_axis)

    @cached_property
    def _alignment(self) -> Alignment:
        return align(self.spot, self._site.level, self._site.span)

    @cached_property
    def _removed(self) -> Offsets:
        """The offsets that are taken out before solving."""
        if not self.free:
            return Offsets.none(self.spot)
        found = self._alignment
        offsets = found.offsets
        if self.start:
            phase = offsets.phase - offsets.phase[0] + self.start.phase
            return Offsets(phase, self.start.range, self.start.cross_range)
        if not offsets:
            return offsets
        if self.holds_height:
            offsets = offsets.for_scene_raised(self.spot, self._first_rise(found))
        # A phase or a range that all passes share would only turn or move the scene.
        turns = np.exp(1j * offsets.phase)
        ranges = offsets.range - np.median(offsets.range)
        return Offsets(
            np.angle(turns * turns[0].sum().conj()), ranges * found.ranges_differ, offsets.cross_range
        )

    def _first_rise(self, found: Alignment) -> float:
        """The likeliest rise before solving, so that the solver searches the right heights."""
        site, each = self._site, np.ones(len(self.spot.pass_ids))
        measured = self._measured(found.offsets, _ROUGH_PHASE * each, found.range_error * each)
        ground = site.log_ground(np.logaddexp(0, found.sheet.log_evidence(site.heights)))
        best = CommonHeight.of(site.rises, self._log_radar(measured, found.heights) + ground, site.cell)
        # The solver's own pass phases have no trend with elevation. Keep to that where it makes little odds.
        trend = measured.for_scene_raised(best.rise).trend
        return best.rise + trend * (abs(trend) < min(best.mode_sigma, site.cell / 8))

    def _measured(self, offsets: Offsets, phase_error: np.ndarray, range_error: np.ndarray) -> Measured:
        spot, view = self.spot, self.spot.view
        errors = phase_error, range_error
        return Measured(
            spot.pass_ids,
            offsets.phase[0],
            offsets.range,
            offsets.cross_range,
            *errors,
            leverage(spot),
            view.wavenumber,
            view.resolution[0],
        )

    def _log_radar(self, measured: Measured, heights: np.ndarray) -> np.ndarray:
        prior = measured.log_prior(self._site.rises, calibrated=self.reference_error > 0)
        return self._site.log_radar(prior) + self._site.log_box(heights)

    @cached_property
    def _turn(self) -> np.ndarray:
        """(channel,) rad taken out while solving, so that the search is the same for any phase of VV."""
        turn = np.zeros(len(self.spot.polarizations))
        if self.free and not self.reference_error:
            turn[1:2] = self._alignment.channel_phase
        return turn

    @cached_property
    def aligned(self) -> Spotlight:
        """The spotlight for the solver."""
        return self._removed.turned(self._turn).removed_from(self.spot)

    def levelled(
        self, summarise: Callable[[Grid], Values], residual: list[np.ndarray]
    ) -> tuple[Values, Clues, Spotlight, list[np.ndarray]]:
        """The solved look at its likeliest height: its variables, clues, spotlight and residual.

        Args:
            summarise: gives the solver's variables, with the rows that lie in a box.
        """
        values = summarise(self.grid)
        clues, clutter_z = self._clues(values, residual)
        movable = self.holds_height and self.free and not self.start
        rise = clues.common_height().rise if movable else 0.0
        if rise:
            values = summarise(Grid(self.grid.center - rise * clues.upward, self.grid.size))
            clues = clues.raised(values, rise, self.grid)
        if np.isnan(values["ground_z"]):  # the solver models only clutter that is bright enough to matter
            values["ground_z"] = clutter_z + rise
        band_gain, track_gain = self._removed.as_gains(self.spot, PLACES)
        values["band_gain"] = values["band_gain"] + band_gain
        values["track_gain"] = values["track_gain"] + track_gain
        sights = PLACES * np.pi / (self.spot.view.wavenumber * self.spot.view.resolution[1])
        values["track_shift"] = np.outer(self._removed.cross_range, sights)
        for name in "amplitude", "component_amplitude":
            values[name] = values[name] * np.exp(1j * self._turn)
        values["channel_phase"] += self._turn.sum()
        lift = Offsets.none(self.spot).for_scene_raised(self.spot, rise).turned(-self._turn)
        lifted = lift.removed_from(self.aligned.with_samples(residual))
        return values, clues, lift.removed_from(self.aligned), [stack.samples for stack in lifted.stacks]

    def _clues(self, values: Values, residual: list[np.ndarray]) -> tuple[Clues, float]:
        """Also the height of the clutter, m, or NaN if none shows."""
        spot, site = self.aligned, self._site
        left, *errors = _left_over(spot, residual)
        fitted = Offsets.of_gains(spot, values["band_gain"], values["track_gain"], PLACES) + left
        measured = self._measured(self._removed + fitted, *errors)
        copolar = np.isfinite(values["channel_phase"])
        if copolar or self.holds_height:
            sheet = Sheet.of(PassImages.of(spot, site.level, residual)).without(fitted.phase)

        log_radar = log_ground = np.zeros(1)
        branches, ground_z = np.full((len(SCENES) + 1, 2), UNSEEN), site.level
        branches[0], clutter_z = 0, np.nan
        if self.holds_height:
            log_radar = self._log_radar(measured, values[AXES[site.axis]][values["probability"] >= 0.5])
            # Ground need not show clutter, nor a target a foot, so each of these factors is at least 1.
            evidence = np.logaddexp(0, sheet.log_evidence(site.heights))
            if evidence.max() > tuning.SURE and site.axis == 2:
                clutter_z = site.heights[evidence.argmax()]
            if copolar and site.axis == 2:
                weights = site.ground_weights(log_radar, evidence)
                foot = Bounces.of(values, spot.view).log_evidence(site.heights)
                branches[1:-1] = log_mixture(np.moveaxis(foot[1:], 2, 0), weights + np.exp(UNSEEN))
                ground_z = site.heights[weights.argmax()]
                odds = np.repeat(list(SCENES.values()), 2) / 2 / SCENES["loose"]
                evidence += log_mixture(foot.reshape(len(odds), -1), odds)
            log_ground = site.log_ground(evidence)
        if copolar:
            branches[-1] = sheet.log_odd(ground_z, values["channel_phase"] + np.array([0, np.pi]))
        clues = Clues(
            measured,
            site.rises,
            log_radar,
            log_ground,
            site.cell,
            self.reference_error,
            branches,
            is_blind=self.free and not self.start and self._alignment.is_blind,
            was_aligned=bool(self._removed),
            frame=spot.view.frame,
            upward=spot.view.frame[2] / spot.view.up[2],
            antenna=spot.center + spot.standoff * spot.view.frame[0],
            standoff=spot.standoff,
            cross_cell=spot.view.resolution[1],
            track_leverage=_track_leverage(spot),
        )
        return clues, clutter_z


def _left_over(spot: Spotlight, residual: list[np.ndarray]) -> tuple[Offsets, np.ndarray, np.ndarray]:
    """The offsets between the fit and the data, and the (pass,) standard errors of their phases and ranges.

    The solver leaves out gains too small to make a ghost, but they still bear on the common height.
    """
    passes = len(spot.pass_ids)
    score, information = np.zeros((2, 2, passes))  # of phase and of range
    for stack, rest in zip(spot.stacks, residual, strict=True):
        model, rest = stack.shielded(np.stack([stack.samples - rest, rest]))
        kept = (stack.range_shield**2).sum(axis=(1, 2)) * (stack.track_shield**2).sum(axis=(1, 2))
        precision = kept / np.maximum(np.vecdot(rest, rest).real.sum(axis=2), 1e-30)  # (channel, pass)
        detuning = (stack.wavenumber - spot.view.wavenumber).T
        slopes = np.array([np.ones_like(detuning), -detuning])
        own = spot.rows_of(stack)
        score[:, own] += 2 * np.einsum("cp,cpf,ipf->ip", precision, np.vecdot(model, rest).imag, slopes)
        information[:, own] += 2 * np.einsum(
            "cp,cpf,ipf->ip", precision, np.vecdot(model, model).real, slopes**2
        )
    information += 1 / (_UNMEASURED * np.array([[1], [spot.view.resolution[0]]])) ** 2
    phase, ranges = score / information
    phase_error, range_error = information**-0.5
    return Offsets(np.tile(phase, (len(spot.polarizations), 1)), ranges, 0 * ranges), phase_error, range_error


def _track_leverage(spot: Spotlight) -> np.ndarray:
    """(pass, place) `leverage` along the track."""
    rises = np.zeros((len(spot.pass_ids), len(PLACES)))
    for stack in spot.stacks:
        passes = spot.rows_of(stack)
        for index, sights in zip(passes, stack.sights, strict=True):
            order = np.argsort(sights[:, 1])
            rises[index] = np.interp(PLACES, spot.view.place_in_look(sights[order]), sights[order, 2])
    return rises / spot.view.up[2]
