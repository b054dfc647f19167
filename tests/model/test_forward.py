"""The look's model against spherical waves written out by the simulator, and against finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sarsparse as ss
from sarsparse.inference.hessian import Hessian
from sarsparse.inference.optimise import _lower
from sarsparse.model.background import Ground, Whitener
from sarsparse.model.forward import ForwardModel
from sarsparse.model.likelihood import Fit, Problem
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import OWN, Scatterers
from sarsparse.spotlight.samples import spotlight

RADAR = ss.Radar(samples=96, pulses_per_degree=20)
BOX = ss.Grid((0.5, -0.5, 0.5), (3, 3, 2))


@given(st.integers(0, 1000), st.sampled_from([0.0, 1.5]), st.sampled_from([200.0, 1e4]))
def test_echo_of_a_point_or_line_is_the_spotlighted_simulation(seed, length, distance):
    rng = np.random.default_rng(seed)
    place, azimuth = BOX.center + rng.uniform(-0.8, 0.8, 3), rng.uniform(0, 350)
    heading = azimuth + 92.5 + rng.uniform(-1, 1)
    scene = dict(zip("xyz", place, strict=True), HH=2j, VV=-1.0, length=length, heading_deg=heading)
    radar = ss.Radar(samples=96, pulses_per_degree=20, range=distance, elevations=(43, 44, 45.5))
    spot = spotlight(ss.simulate(scene, radar, (azimuth, azimuth + 5), noise=0), BOX)
    scatterers = Scatterers.at(spot.to_apparent(place[None]), 2)
    scatterers.kind[0], scatterers.shape[0, OWN : OWN + 2] = length > 0, (length, heading)
    scatterers.amplitude[:] = (
        [2j, -1] / spot.scale * np.exp(1j * spot.view.wavenumber * scatterers.position[0, 0])
    )
    forward = ForwardModel(spot)
    (echo,), (stack,) = forward.echo(forward.spread(scatterers)), spot.stacks
    assert np.linalg.norm(echo - stack.samples) < 1e-3 * np.linalg.norm(stack.samples)
    assert spot.to_world(scatterers.position)[0] == pytest.approx(place, abs=1e-9)


@given(st.integers(0, 1000), st.booleans(), st.integers(1, 4))
def test_correlation_is_the_adjoint_of_the_echo_for_any_band_and_channels(seed, holes, channels):
    rng = np.random.default_rng(seed)
    names = ("HH", "VV", "HV", "VH")[:channels]
    radar = replace(RADAR, elevations=(43, 44, 45.5), polarizations=names)
    place, amplitude = BOX.center + rng.uniform(-0.8, 0.8, 3), rng.normal(size=(channels, 2)) @ [1, 1j]
    ph = ss.simulate(dict(zip([*"xyz", *names], [*place, *amplitude], strict=True)), radar, (0, 5), noise=0)
    spot = spotlight(ph.isel(sample=rng.random(96) < (0.7 if holes else 1)), BOX)
    scatterers = Scatterers.at(spot.to_apparent(place[None]), channels)
    scatterers.amplitude[:] = (
        amplitude / spot.scale * np.exp(1j * spot.view.wavenumber * scatterers.position[0, 0])
    )
    forward, (stack,) = ForwardModel(spot), spot.stacks
    (echo,) = forward.echo(points := forward.spread(scatterers))
    assert np.linalg.norm(echo - stack.samples) < 1e-3 * np.linalg.norm(stack.samples)

    other = (rng.normal(size=(*echo.shape, 2)) @ [1, 1j]).astype(np.complex64)
    sums = forward.correlate(points, forward.fold([other]))[..., 0]
    assert np.vdot(scatterers.amplitude, sums) == pytest.approx(
        np.vdot(echo, other), abs=1e-4 * np.linalg.norm(echo).item()
    )


@pytest.fixture(scope="module", params=[None, Ground(depth=-0.7, roughness=0.03, ratio=2.0)])
def fit(request):
    """A point and a line that are a little off the truth, with every kind of parameter free."""
    scene = {
        "x": [0.2, 1.0],
        "y": [-1.0, 0.1],
        "z": [0.1, 0.9],
        "snr_db": 40,
        "length": [0, 1.2],
        "heading_deg": 92,
    }
    spot = spotlight(ss.simulate(scene, RADAR, (0, 5)), BOX)
    plain = Problem.of(Region.around(spot, BOX))
    variance = np.where(np.arange(len(plain.term_variance)) % 9, 0, 0.01)
    priors = {"amplitude_variance": 1e6, "term_variance": variance, "fading_variance": np.ones(2)}
    problem = replace(
        plain, whitener=Whitener(plain.separable, request.param), precision=np.array([2.0, 3.0]), **priors
    )
    scatterers = Scatterers.at(spot.to_apparent(np.column_stack([scene[axis] for axis in "xyz"])) + 0.02, 2)
    scatterers.kind[1], scatterers.shape[1, OWN : OWN + 2] = 1, (1.1, 92.2)
    scatterers.amplitude[:] = [[20, 15j], [-30j, 25]]
    return Fit(problem, scatterers, 0.1 * variance)


def steps_of(fit):
    return np.diag(0.1 / np.sqrt(Hessian(fit).tiles[0].matrix.diagonal()))


def test_descent_is_the_slope_of_the_cost(fit):
    steps = steps_of(fit)
    measured = [(fit.stepped(-step).cost - fit.stepped(step).cost) / 2 for step in steps]
    assert steps @ fit.descent == pytest.approx(measured, abs=0.01 * np.abs(measured).max())


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_wild_step_in_the_gains_is_cut_short(fit):
    step = np.zeros_like(fit.descent)
    step[-len(fit.active) :] = fit.descent[-len(fit.active) :]
    assert _lower(fit, 1e3 * step / abs(step).max()).cost < fit.cost


def test_separable_normal_matrix_is_near_the_exact_one(fit):
    steps, count = steps_of(fit), fit.free.sum()
    root = np.sqrt(fit.problem.precision)[:, None, None, None].astype("f4")
    columns = [(fit.stepped(step).model[0] - fit.stepped(-step).model[0]) / 2 * root for step in steps]
    whitened = [fit.problem.whitener.samples([column])[0].ravel() for column in columns]
    exact = 2 * (np.reshape(columns, (len(steps), -1)).conj() @ np.transpose(whitened)).real
    priors = np.diag(fit.prior_precision)
    upper = np.triu(Hessian(fit).tiles[0].matrix)
    approximate = steps @ (upper + np.triu(upper, 1).T - priors) @ steps
    assert approximate[:count] == pytest.approx(exact[:count], abs=0.1 * 0.1**2)
    assert (approximate.diagonal()[count:] > 0.95 * exact.diagonal()[count:]).all()
