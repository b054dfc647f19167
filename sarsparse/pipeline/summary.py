"""A solved look as result variables, in the data's frame and on the data's scale."""

from typing import Any

import numpy as np

from sarsparse.grid import AXES, Grid
from sarsparse.inference import posterior as rivals
from sarsparse.inference.posterior import Components, Rival
from sarsparse.inference.search import Solution
from sarsparse.model.likelihood import Fit
from sarsparse.model.scatterers.table import CURVE, HEADING, LENGTH, SLOPE
from sarsparse.results.schema import LISTED, named_bounce
from sarsparse.spotlight.samples import Spotlight

PLACES = np.linspace(-1, 1, 193)  # where the fitted gains are tabulated, across the band and the look
_RADIUS = 0.15 / 0.2403  # match radius in range cells: 0.15 m at Gotcha's bandwidth
_TOSS_UP = np.radians(10)  # a channel phase this near ±90°, beyond its error, could be on either branch
_NOISY = 1.15  # largest kurtosis of a residual that passes for noise
# What a row takes unchanged from its component.
_SHARED = ("group", "covariance", "snr_db", "amplitude", "length", "heading_deg", "member")


def match_radius(spot: Spotlight) -> float:
    """The distance, m, within which a row claims a scatterer."""
    return float(_RADIUS * spot.view.resolution[0])


def summarise(solution: Solution, grid: Grid) -> dict[str, Any]:
    """The variables of `result.VARIABLES` that depend on the solver."""
    parts = rivals.gather(solution)
    values = _components(solution, parts)
    posterior = solution.selection.posterior
    return {
        **_rows(solution, grid, parts, values),
        **values,
        **rival_variables(parts.rivals),
        "rival_coherence": _coherences(parts),
        "hypothesis_probability": posterior.probability,
        "hypothesis_log_odds": posterior.log_joint - posterior.log_joint[0],
        **_diagnostics(solution),
        **_calibration(solution),
    }


def _components(solution: Solution, parts: Components) -> dict[str, Any]:
    problem, returns = solution.fit.problem, parts.found.returns
    spot, count = problem.response.spot, problem.region.dimensions
    to_world = (np.eye(3) if count == 3 else problem.region.shear[:2]) @ spot.view.frame
    carrier = np.exp(-1j * spot.view.wavenumber * returns.position[:, :1])
    level = solution.noise.at(returns.position)
    variance = np.outer(level / parts.gram.diagonal().real, 1 / problem.precision)
    heading = np.degrees(returns.shape[:, HEADING]) % 180
    return {
        "component_group": parts.group,
        "component_position": spot.to_world(returns.position),
        "component_covariance": to_world.T @ parts.covariance[:, :count, :count] @ to_world,
        "component_inclusion": parts.inclusion,
        "component_amplitude": returns.amplitude * carrier * spot.scale,
        "component_amplitude_sigma": np.sqrt(variance) * spot.scale,
        "component_snr_db": 10 * np.log10(abs(returns.amplitude) ** 2 @ problem.precision / len(spot.scale)),
        "component_length": returns.length,
        "component_heading_deg": np.where(returns.is_line, heading, np.nan),
        "component_slope": returns.shape[:, SLOPE],
        "component_curve": returns.shape[:, CURVE],
        "component_member": parts.member,
    }


def _rows(solution: Solution, grid: Grid, parts: Components, values: dict[str, Any]) -> dict[str, Any]:
    problem = solution.fit.problem
    positions, covariance = values["component_position"], values["component_covariance"]
    radius, sigma = match_radius(problem.response.spot), np.sqrt(abs(np.einsum("kii->ki", covariance)))
    # A return that may well be inside the box, or that a flat box is there to catch, is put on its face.
    clipped = np.clip(positions, grid.corners[0], grid.corners[-1])
    slack = np.where(np.array(grid.size) < radius, radius, np.minimum(3 * sigma + radius / 10, radius))
    rows = rivals.listed(parts.rivals, positions, radius)
    rows = rows[(abs(clipped - positions) <= slack).all(axis=1)[rows]]
    nearby = rivals.within(clipped[rows], positions, covariance, radius)
    probability = rivals.chance_of_any(parts.rivals, nearby)
    order = np.lexsort([-values["component_snr_db"][rows], -probability.round(3)])
    order = order[probability[order] >= LISTED]
    rows, found = rows[order], parts.found[rows[order]]

    if problem.region.plane is not None:
        clipped[:, 2], sigma[:, 2] = problem.region.plane, np.nan
    line_errors = np.sqrt(parts.covariance[rows][:, [LENGTH, HEADING], [LENGTH, HEADING]])
    line_errors[line_errors == 0] = np.nan
    odd = _odd_probability(solution, parts)[rows]
    energy = parts.gram.diagonal().real[rows] * (abs(found.returns.amplitude) ** 2 @ problem.precision)
    noise = solution.noise
    return {
        "source": rows,
        **dict(zip(AXES, clipped[rows].T, strict=True)),
        "probability": probability[order],
        **{f"sigma_{axis}": errors for axis, errors in zip(AXES, sigma[rows].T, strict=True)},
        **{name: values[f"component_{name}"][rows] for name in _SHARED},
        "bounce": named_bounce(odd),
        "odd_probability": odd,
        "sigma_length": line_errors[:, 0],
        "sigma_heading_deg": np.degrees(line_errors[:, 1]),
        "energy_share": energy / Fit(problem, found.returns[:0], 0 * solution.fit.terms).misfit,
        "misfit": noise.screen.around(noise.energy, found.returns.position, 1) / len(problem.precision),
    }


def _odd_probability(solution: Solution, parts: Components) -> np.ndarray:
    population = solution.proposer.population
    margin = np.pi / 2 - abs(population.channel_phase) - 2 * population.channel_phase_error
    if not population.copolar or margin < _TOSS_UP:
        return np.full(len(parts.inclusion), np.nan)
    return population.odd_probability(parts.found)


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
    spot, ground = problem.response.spot, problem.whitener.ground
    rise, channels = spot.view.frame[2, 2], len(problem.precision)
    energy = solution.noise.screen.inside(solution.noise.energy)
    kurtosis = np.mean(energy**2) / np.mean(energy) ** 2 * channels / (channels + 1)
    offsets, coherence = solution.proposer.pattern.lobes()
    return {
        "height_sidelobe_db": 20 * np.log10(coherence.max()) if len(offsets) else np.nan,
        "height_sidelobe_offset": rise * abs(offsets[coherence.argmax()]) if len(offsets) else np.nan,
        "noise": spot.scale / np.sqrt(problem.precision),
        "clutter_db": 10 * np.log10(ground.ratio) if ground else np.nan,
        "ground_z": spot.center[2] + rise * ground.depth if ground else np.nan,
        "residual_kurtosis": float(kurtosis),
        "residual_is_noise": kurtosis < _NOISY,
        "settled": solution.settled,
    }


def gain_tables(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """ln gain at `PLACES`: (pass, place) across the band, and (channel, pass, place) along the track."""
    gains, view = fit.problem.gains, fit.problem.response.spot.view
    passes = len(gains.pass_ids)
    log = np.zeros((fit.problem.response.channels, 2 * passes * len(PLACES)), np.complex64)
    if fit.terms.any():
        band = np.tile(view.wavenumber + np.pi / view.resolution[0] * PLACES[:, None], passes)
        log = gains.logarithm(gains.evaluate(gains.pass_ids, band, np.tile(PLACES, (passes, 1))), fit.terms)
    in_band, in_track = np.split(log, 2, axis=1)
    return in_band[0].reshape(-1, passes).T, in_track.reshape(len(log), passes, -1)


def _shared_sigma_z(fit: Fit, calibrated: bool) -> float:
    """Pass phases that rise with elevation look like height. They are taken to be as large as the others."""
    gains, spot = fit.problem.gains, fit.problem.region.spot
    if fit.problem.region.plane is not None:
        return np.nan
    others = fit.terms[np.array([family.name == "pass phase" for family in gains.families])[gains.family]]
    typical = 0.1 if calibrated else 0.6  # rad, counted as a tenth of a measurement
    spread = np.sqrt((others @ others + 0.1 * typical**2) / (len(others) + 0.1))
    return float(spot.view.frame[2, 2] * spread / np.linalg.norm(gains.rises - gains.rises.mean()))


def _calibration(solution: Solution) -> dict[str, Any]:
    population = solution.proposer.population
    band_gain, track_gain = gain_tables(solution.fit)
    return {
        "band_gain": band_gain,
        "track_gain": track_gain,
        "shared_sigma_z": _shared_sigma_z(solution.fit, population.anchored),
        "channel_phase": population.channel_phase if population.copolar else np.nan,
        "channel_phase_sigma": population.channel_phase_error if population.copolar else np.nan,
    }
