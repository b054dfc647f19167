"""A solved look as result variables, in the data's frame and on the data's scale."""

from typing import Any

import numpy as np

from sarsparse.grid import AXES, Grid
from sarsparse.inference import posterior
from sarsparse.inference.posterior import Components, Rival
from sarsparse.inference.search import Solution
from sarsparse.model.heights import HeightResponse
from sarsparse.model.likelihood import Fit
from sarsparse.model.region import Region
from sarsparse.model.scatterers import PARAMETERS
from sarsparse.model.scatterers.table import CURVE, OWN, SLOPE
from sarsparse.results.schema import LISTED, named_bounce
from sarsparse.results.shapes import Columns, point_columns, put_kind
from sarsparse.spotlight.samples import Spotlight

PLACES = np.linspace(-1, 1, 193)  # where the fitted gains are tabulated, across the band and the look
_RADIUS = 0.15 / 0.2403  # match radius in range cells: 0.15 m at Gotcha's bandwidth
_NOISY = 1.15  # largest kurtosis of a residual that passes for noise
# What a row takes unchanged from its component.
_SHARED = ("group", "covariance", "snr_db", "amplitude", "member")


def match_radius(spot: Spotlight) -> float:
    """The distance, m, within which a row claims a scatterer."""
    return float(_RADIUS * spot.view.resolution[0])


def summarise(solution: Solution, grid: Grid) -> dict[str, Any]:
    """The variables of `result.VARIABLES` that depend on the solver."""
    parts = posterior.gather(solution.ranking)
    shapes = _shapes(parts)
    values = _components(solution, parts)
    values |= {f"component_{name}": shapes[name] for name in ("kind", *(p.name for p in PARAMETERS))}
    rows = _rows(solution, grid, parts, values)
    ranked = solution.ranking.posterior
    return {
        **rows,
        **{name: column[rows["source"]] for name, column in shapes.items()},
        **values,
        **rival_variables(parts.rivals),
        "rival_coherence": _coherences(parts),
        "hypothesis_probability": ranked.probability,
        "hypothesis_log_odds": ranked.log_joint - ranked.log_joint[0],
        **_diagnostics(solution),
        **_calibration(solution),
    }


def _shapes(parts: Components) -> Columns:
    """The kind of each component, with that kind's parameters and their errors."""
    columns = point_columns(len(parts.inclusion))
    sigma = np.sqrt(np.einsum("kii->ki", parts.covariance)[:, OWN:])
    sigma[sigma == 0] = np.nan  # of a candidate that was never fitted
    for kind, rows, own in parts.found.scatterers.shaped():
        put_kind(columns, rows, kind, own, sigma[rows, : own.shape[1]])
    return columns


def _components(solution: Solution, parts: Components) -> dict[str, Any]:
    problem, scatterers = solution.fit.problem, parts.found.scatterers
    spot, count = problem.forward.spot, problem.region.dimensions
    to_world = (np.eye(3) if count == 3 else problem.region.shear[:2]) @ spot.view.frame
    carrier = np.exp(-1j * spot.view.wavenumber * scatterers.position[:, :1])
    level = solution.state.noise.at(scatterers.position)
    variance = np.outer(level / parts.gram.diagonal().real, 1 / problem.precision)
    return {
        "component_group": parts.group,
        "component_position": spot.to_world(scatterers.position),
        "component_covariance": to_world.T @ parts.covariance[:, :count, :count] @ to_world,
        "component_inclusion": parts.inclusion,
        "component_amplitude": scatterers.amplitude * carrier * spot.scale,
        "component_amplitude_sigma": np.sqrt(variance) * spot.scale,
        "component_snr_db": 10
        * np.log10(abs(scatterers.amplitude) ** 2 @ problem.precision / len(spot.scale)),
        "component_slope": scatterers.shape[:, SLOPE],
        "component_curve": scatterers.shape[:, CURVE],
        "component_member": parts.member,
    }


def _rows(solution: Solution, grid: Grid, parts: Components, values: dict[str, Any]) -> dict[str, Any]:
    problem, region = solution.fit.problem, solution.fit.problem.region
    positions, covariance = values["component_position"], values["component_covariance"]
    radius, sigma = match_radius(problem.forward.spot), np.sqrt(abs(np.einsum("kii->ki", covariance)))
    # A scatterer that may well be inside the box, or that a flat box is there to catch, is put on its face.
    near = _slid_into(grid, region, positions, sigma) if region.is_coarse else positions
    clipped = np.clip(near, grid.corners[0], grid.corners[-1])
    slack = np.where(np.array(grid.size) < radius, radius, np.minimum(3 * sigma + radius / 10, radius))
    rows = posterior.listed(parts.rivals, positions, radius)
    rows = rows[(abs(clipped - near) <= slack).all(axis=1)[rows]]
    nearby = posterior.within(clipped[rows], positions, covariance, radius)
    probability = posterior.chance_of_any(parts.rivals, nearby)
    order = np.lexsort([-values["component_snr_db"][rows], -probability.round(3)])
    real = region.is_coarse & (parts.inclusion[rows] >= 0.5)  # though its height is too vague to be likely
    order = order[((probability >= LISTED) | real)[order]]
    rows, found = rows[order], parts.found[rows[order]]

    if region.plane is not None:
        clipped[:, region.axis], sigma[:, region.axis] = region.plane, np.nan
    odd = _odd_probability(solution, parts)[rows]
    energy = parts.gram.diagonal().real[rows] * (abs(found.scatterers.amplitude) ** 2 @ problem.precision)
    noise = solution.state.noise
    return {
        "source": rows,
        **dict(zip(AXES, clipped[rows].T, strict=True)),
        "probability": probability[order],
        **{f"sigma_{axis}": errors for axis, errors in zip(AXES, sigma[rows].T, strict=True)},
        **{name: values[f"component_{name}"][rows] for name in _SHARED},
        "bounce": named_bounce(odd),
        "odd_probability": odd,
        "energy_share": energy / Fit(problem, found.scatterers[:0], 0 * solution.fit.terms).misfit,
        "misfit": noise.lattice.around(noise.energy, found.scatterers.position, 1) / len(problem.precision),
    }


def _slid_into(grid: Grid, region: Region, positions: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """(component, 3) `positions`, moved along w to the heights of the box where their errors allow."""
    axis, normal = region.axis, region.spot.view.frame[2]
    rise = np.clip(positions[:, axis], *grid.corners[[0, -1], axis]) - positions[:, axis]
    return positions + np.outer(rise * (abs(rise) <= 3 * sigma[:, axis]), normal / normal[axis])


def _odd_probability(solution: Solution, parts: Components) -> np.ndarray:
    prior = solution.state.prior
    if not prior.copolar:
        return np.full(len(parts.inclusion), np.nan)
    return prior.odd_probability(parts.found)


def rival_variables(options: list[Rival]) -> dict[str, Any]:
    """The variables that list `options`."""
    members = np.full((len(options), max([1, *(len(rival.members) for rival in options)])), -1)
    for row, rival in zip(members, options, strict=True):
        row[: len(rival.members)] = rival.members
    return {
        "rival_group": np.array([rival.group for rival in options], int),
        "rival_probability": np.array([rival.probability for rival in options], float),
        "rival_members": members,
    }


def _coherences(parts: Components) -> np.ndarray:
    """(rival,) how like its echo is to that of the likeliest in its group that has one."""
    amplitude = parts.found.amplitude

    def product(first: np.ndarray, second: np.ndarray) -> float:
        block = parts.gram[np.ix_(first, second)]
        return float(abs(np.vecdot(amplitude[first].T, amplitude[second].T @ block.T)).sum())

    leaders: dict[int, np.ndarray] = {}
    coherence = np.full(len(parts.rivals), np.nan)
    for index, rival in enumerate(parts.rivals):
        if len(own := rival.members):
            best = leaders.setdefault(rival.group, own)
            coherence[index] = (
                1 if best is own else product(own, best) / np.sqrt(product(own, own) * product(best, best))
            )
    return coherence


def _diagnostics(solution: Solution) -> dict[str, Any]:
    problem = solution.fit.problem
    spot, ground = problem.forward.spot, problem.whitener.ground
    rise, channels = spot.view.frame[2, 2], len(problem.precision)
    energy = solution.state.noise.lattice.inside(solution.state.noise.energy)
    kurtosis = np.mean(energy**2) / np.mean(energy) ** 2 * channels / (channels + 1)
    return {
        "noise": spot.scale / np.sqrt(problem.precision),
        "clutter_db": 10 * np.log10(ground.ratio) if ground else np.nan,
        "ground_z": spot.center[2] + rise * ground.depth if ground else np.nan,
        "residual_kurtosis": float(kurtosis),
        "residual_is_noise": kurtosis < _NOISY,
        "settled": solution.settled and solution.ranking.posterior.covered,
    }


def height_sidelobe(region: Region) -> dict[str, float]:
    """The variables that describe the highest one within the searched heights, if there is any."""
    offsets, coherence = HeightResponse(region).sidelobes()
    if not len(offsets):
        return {}
    rise = abs(region.spot.view.frame[2, region.axis] * offsets[coherence.argmax()])
    return {"height_sidelobe_db": 20 * np.log10(coherence.max()), "height_sidelobe_offset": rise}


def gain_tables(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """ln gain at `PLACES`: (pass, place) across the band, and (channel, pass, place) along the track."""
    gains, view = fit.problem.gains, fit.problem.forward.spot.view
    passes = len(gains.pass_ids)
    log = np.zeros((fit.problem.forward.channels, 2 * passes * len(PLACES)), np.complex64)
    if fit.terms.any():
        band = np.tile(view.wavenumber_at(PLACES[:, None]), passes)
        log = gains.logarithm(gains.evaluate(gains.pass_ids, band, np.tile(PLACES, (passes, 1))), fit.terms)
    in_band, in_track = np.split(log, 2, axis=1)
    return in_band[0].reshape(-1, passes).T, in_track.reshape(len(log), passes, -1)


def _calibration(solution: Solution) -> dict[str, Any]:
    prior = solution.state.prior
    band_gain, track_gain = gain_tables(solution.fit)
    return {
        "band_gain": band_gain,
        "track_gain": track_gain,
        "channel_phase": prior.channel_phase if prior.copolar else np.nan,
        "channel_phase_sigma": prior.channel_phase_error if prior.copolar else np.nan,
    }
