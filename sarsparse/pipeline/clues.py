"""What a solved look says of its common height and its bounces, and how to move it to another height."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from sarsparse.fusion.common_height import CommonHeight
from sarsparse.fusion.radar_prior import Measured
from sarsparse.grid import AXES, Grid
from sarsparse.pipeline.summary import PLACES
from sarsparse.results.schema import LookResult

_PREFIX = "clue_"
_CLEAR = 5.0  # nats by which the ground prefers one rise to another, once it is seen


@dataclass(frozen=True)
class Clues:
    """For the run to weigh with those of the other looks. All is of the look as it stands."""

    measured: Measured  # the radar's offsets, beyond any calibration
    rises: np.ndarray  # (rise,) m
    log_radar: np.ndarray  # (rise,) ln of the terms `radar` and `box` of `common_height`
    log_ground: np.ndarray  # (rise,) ln of the rest
    cell: float  # height resolution, m; 0 if the look holds no height
    reference_error: float  # of the calibration's common height, m; 0 without one
    branches: np.ndarray  # (scene, branch) see `branch_probabilities`
    is_blind: bool  # see `Alignment`
    was_aligned: bool  # offsets were taken out before solving
    frame: np.ndarray  # (3, 3) see `Aperture`
    upward: np.ndarray  # (3,) the step along the normal that rises one metre
    antenna: np.ndarray  # (3,) its mean position, m
    standoff: float  # from there to the box, m
    cross_cell: float  # cross-range resolution, m
    track_leverage: np.ndarray  # (pass, place) `leverage` along the track

    def packed(self) -> dict[str, np.ndarray]:
        """As arrays that can be kept with the look's result."""
        own = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        measured = {f"measured_{name}": value for name, value in vars(self.measured).items()}
        return {_PREFIX + name: np.asarray(value) for name, value in (own | measured).items()}

    @classmethod
    def taken_from(cls, look: LookResult) -> "Clues":
        """The inverse of `packed`. It takes the arrays out of `look`."""
        taken: dict[str, Any] = {
            name.removeprefix(_PREFIX): look.pop(name)[()] for name in list(look) if name.startswith(_PREFIX)
        }
        measured = Measured(*(taken.pop(f"measured_{field.name}") for field in fields(Measured)))
        return cls(measured, **taken)

    def offsets_toward(self, other: "Clues", share: float) -> Measured:
        """The offsets carried along the track, this `share` of the way to the `other` look."""
        return self.measured.along_track(
            share * (other.antenna - self.antenna) @ self.frame[1] / self.standoff
        )

    def offsets_if_raised(self, rise: float) -> Measured:
        """The leverage changes along the track, so a rise changes the cross-ranges too."""
        slope = self.track_leverage @ PLACES / (PLACES @ PLACES)
        drift = rise * slope * self.measured.wavenumber * self.cross_cell / np.pi
        return replace(self.measured.for_scene_raised(rise), cross_range=self.measured.cross_range + drift)

    def common_height(self, at: float | None = None) -> CommonHeight:
        """The look's own posterior; see `CommonHeight.of`."""
        return CommonHeight.of(self.rises, self.log_radar + self.log_ground, self.cell, at)

    @property
    def height_in_doubt(self) -> bool:
        """Whether it is unsettled, or rests only on offsets that chance may have made look small."""
        if not self.cell:
            return False
        sees_ground = np.ptp(self.log_ground) > _CLEAR
        return (self.was_aligned and not sees_ground) or not self.common_height(at=0).is_settled

    def raised(self, values: dict[str, Any], rise: float, grid: Grid) -> "Clues":
        """Move the look's result `values` up by `rise` metres, in place, and return its new clues.

        Gains and amplitudes change with the positions, so that the predicted echo stays the same.
        """
        before = values["component_position"]
        values["component_position"] = after = before + rise * self.upward
        further = np.linalg.norm(after - self.antenna, axis=1) - np.linalg.norm(before - self.antenna, axis=1)
        turn = np.exp(1j * self.measured.wavenumber * further)[:, None]
        values["component_amplitude"] = values["component_amplitude"] * turn
        values["amplitude"] = values["amplitude"] * turn[values["source"]]
        for axis, step, low, high in zip(AXES, rise * self.upward, *grid.corners[[0, -1]], strict=True):
            values[axis] = np.clip(values[axis] + step, low, high)
        values["ground_z"] = values["ground_z"] + rise

        detuning = np.pi / self.measured.cell * PLACES
        in_band = np.outer(self.measured.leverage, detuning)
        in_track = self.measured.wavenumber * self.track_leverage
        values["band_gain"] = (values["band_gain"] - 1j * rise * in_band).astype(np.complex64)
        values["track_gain"] = (values["track_gain"] - 1j * rise * in_track).astype(np.complex64)
        return replace(self, measured=self.offsets_if_raised(rise), rises=self.rises - rise)
