"""From the spotlight of one look to its result."""

from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.fusion.radar_prior import Measured
from sarsparse.fusion.roles import roles
from sarsparse.grid import AXES, Grid
from sarsparse.imaging.l1 import solve_l1
from sarsparse.imaging.views import views
from sarsparse.inference.search import solve
from sarsparse.model.region import Region
from sarsparse.model.scatterers import KIND_NAMES
from sarsparse.pipeline.calibration import apply, height_error
from sarsparse.pipeline.levelling import Leveller
from sarsparse.pipeline.summary import PLACES, height_sidelobe, match_radius, summarise
from sarsparse.pipeline.verdict import with_verdict
from sarsparse.results.schema import LookResult, look_result
from sarsparse.results.shapes import point_columns
from sarsparse.spotlight.samples import Spotlight

METHODS = ("fbmp", "l1")


@dataclass(frozen=True)
class Solver:
    """How each look is solved.

    Attributes:
        method: "fbmp", or "l1" for the field's usual method, which gives no probabilities.
        lines: whether lines and arcs are sought as well as points.
        self_calibrate: whether passband, pulse and pass gains are fitted where the evidence asks for them.
        l1_penalty: λ as a share of the largest correlation. None sets it from the noise.
        extra_kinds: the names of further kinds of scatterer to seek, such as "top_hat".
        ground_z: the ground's height, m. None takes it to be near 0, unless the data shows otherwise.
    """

    method: str = "fbmp"
    lines: bool = True
    self_calibrate: bool = True
    l1_penalty: float | None = None
    extra_kinds: tuple[str, ...] = ()
    ground_z: float | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if self.l1_penalty is not None and not 0 < self.l1_penalty < 1:
            raise InputError(f"l1_penalty must lie between 0 and 1, not {self.l1_penalty}")
        names = tuple(np.atleast_1d(self.extra_kinds).tolist())  # one name, or any sequence of them
        if not set(names) <= set(KIND_NAMES):
            raise InputError(f"extra_kinds must be among {', '.join(KIND_NAMES)}, not {self.extra_kinds!r}")
        object.__setattr__(self, "extra_kinds", names)
        if self.ground_z is not None:
            if not (isinstance(self.ground_z, Real) and np.isfinite(self.ground_z)):
                raise InputError(f"ground_z must be a height in metres, not {self.ground_z!r}")
            object.__setattr__(self, "ground_z", float(self.ground_z))

    @property
    def kinds(self) -> tuple[str, ...]:
        """The names of the kinds that are sought besides points."""
        wanted = {*self.extra_kinds, *(["line", "arc"] if self.lines else [])}
        return tuple(name for name in KIND_NAMES[1:] if name in wanted)


def solve_look(
    index: int,
    spot: Spotlight,
    grid: Grid,
    shown: Grid,
    solver: Solver,
    calibration: xr.Dataset | None = None,
    start: Measured | None = None,
) -> LookResult:
    """The result of look number `index` for the box of `grid`, with its views on `shown`, and its `Clues`.

    `start` holds offsets of the passes that the rest of the run has settled on.
    """
    region = Region.around(spot, grid)
    view, passes, plane = spot.view, spot.pass_ids, region.plane
    of_pass = np.zeros((len(spot.polarizations), len(passes), 1))
    of_band = np.zeros((len(passes), len(PLACES)))
    if calibration is not None:
        spot, of_pass, of_band = apply(calibration, spot)
    packed_clues = {}
    if solver.method == "l1":
        values, residual = solve_l1(spot, grid.flattened(plane, region.axis), solver.l1_penalty)
        values |= point_columns(len(values["x"])) | {"role": np.full(len(values["x"]), "")}
        every = point_columns(len(values["component_group"]))
        values |= {f"component_{name}": every[name] for name in every if not name.startswith("sigma_")}
    else:
        error = 0.0 if calibration is None else height_error(calibration, spot)
        free = solver.self_calibrate and len(passes) > 1
        leveller = Leveller(spot, grid, solver.ground_z, plane is None, error, free, start)
        # The other kinds lie level, so an upright or overhead track does not sweep along them.
        kinds = solver.kinds if spot.view.sees_the_ground else ()
        solution = solve(leveller.aligned, grid, kinds, solver.self_calibrate, calibration is not None)
        values, clues, spot, residual = leveller.levelled(partial(summarise, solution), solution.fit.residual)
        values = with_verdict(leveller.spot, residual, values, solver.ground_z)
        packed_clues = clues.packed()
        values["role"] = roles(values, np.append(view.resolution[:2], view.height_resolution))
    of_pulse = of_pass + 1j * spot.pulse_phase
    values = {
        "verdict": "",
        "look_index": np.full(len(values["x"]), index),
        "azimuth_deg": np.full(len(values["x"]), view.azimuth),
        **values,
        "component_look": np.full(len(values["component_group"]), index),
        "rival_look": np.full(len(values["rival_group"]), index),
        "band_gain": (values.get("band_gain", 0) + of_band).astype(np.complex64),
        "track_gain": (values.get("track_gain", 0 * PLACES) + of_pulse).astype(np.complex64),
        "track_shift": (values.get("track_shift", 0 * of_band.real) + spot.pulse_shift).astype(np.float32),
        **{f"plane_{name}": np.nan for name in AXES},
        **({} if plane is None else {f"plane_{AXES[region.axis]}": plane}),
        "look_azimuth": view.azimuth,
        "look_elevation": view.elevation,
        "look_frame": view.frame,
        "look_range": spot.standoff,
        "look_wavenumber": view.wavenumber,
        "resolution": view.resolution,
        "match_radius": match_radius(spot),
        **height_sidelobe(region),
        "pass_used": np.ones(len(passes), bool),
        "dead_pulses": spot.dead_pulses,
        **views(spot, residual, shown),
    }
    axes = {f"view_{name}": axis for name, axis in zip("xyz", shown.axes, strict=True)}
    return packed_clues | look_result(
        index, values, {"polarization": list(spot.polarizations), "pass_id": passes, "place": PLACES, **axes}
    )
