"""The contract that every kind of scatterer keeps. A new kind adds one entry to EXAMPLES."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sarsparse as ss
from sarsparse.geometry import direction
from sarsparse.inference.hessian import Hessian
from sarsparse.model.forward import ForwardModel
from sarsparse.model.likelihood import Fit, Problem
from sarsparse.model.region import Region
from sarsparse.model.scatterers import KIND_NAMES, KINDS
from sarsparse.model.scatterers.table import OWN, SHAPES, Scatterers
from sarsparse.spotlight.samples import spotlight

RADAR = ss.Radar(samples=96, pulses_per_degree=20, elevations=(43, 43.7, 44, 45.5))
BOX = ss.Grid((0.5, -0.5, 0.5), (3, 3, 2))
PLACE = np.array([0.3, -0.2, 0.7])

ALONG = (np.arange(300)[:, None] + 0.5) / 150 - 1


def arc_offsets(heading):
    """The simulator has no arcs, so one is made of close points."""
    return 1.2 * ALONG * direction(heading, 0) + 0.015 * ALONG**2 * direction(heading % 180 + 90, 0)


# For a look whose middle is at this azimuth: the kind's own parameters, the simulator's columns for the same
# scatterer, and the offset of the simulator's position from ours.
EXAMPLES = {
    "point": lambda azimuth: ((), {}, 0),
    "line": lambda azimuth: ((1.5, (azimuth + 91) % 180), {"length": 1.5, "heading_deg": azimuth + 91}, 0),
    "arc": lambda azimuth: ((2.4, (azimuth + 90.5) % 180, 0.015), {}, arc_offsets(azimuth + 90.5)),
    "top_hat": lambda azimuth: ((2.0,), {"radius": 2.0}, -2 * direction(azimuth, 0)),
}
every_kind = pytest.mark.parametrize("name", KIND_NAMES)


def simulated(name, start=30.0, radar=RADAR):
    _, own_columns, offset = EXAMPLES[name](start + 2.5)
    places = np.atleast_2d(PLACE + offset)
    amplitudes = {"HH": 2j / len(places), "VV": -1.0 / len(places)}
    scene = dict(zip("xyz", places.T, strict=True)) | own_columns | amplitudes
    return ss.simulate(scene, radar, (start, start + 5), noise=0)


def example(name, spot, start=30.0):
    """That scatterer as the fit holds it."""
    own = EXAMPLES[name](start + 2.5)[0]
    scatterers = Scatterers.at(spot.to_apparent(PLACE[None]), 2)
    scatterers.kind[:] = KIND_NAMES.index(name)
    scatterers.shape[0, OWN : OWN + len(own)] = own
    carrier = np.exp(1j * spot.view.wavenumber * scatterers.position[0, 0])
    return scatterers.with_amplitude(np.array([[2j, -1]]) / spot.scale * carrier)


@every_kind
@settings(max_examples=8)
@given(st.floats(0, 350), st.sampled_from([3e3, 1e4]))
def test_the_echo_is_the_simulators(name, start, distance):
    spot = spotlight(simulated(name, start, replace(RADAR, range=distance)), BOX)
    forward, (stack,) = ForwardModel(spot), spot.stacks
    (echo,) = forward.echo(forward.spread(example(name, spot, start)))
    assert np.linalg.norm(echo - stack.samples) < 1e-2 * np.linalg.norm(stack.samples)


@every_kind
def test_correlation_is_the_adjoint_of_the_echo_and_of_its_finite_differences(name):
    spot = spotlight(simulated(name), BOX)
    forward, scatterers = ForwardModel(spot), example(name, spot)
    scatterers.shape[0, 3:OWN] = 0.3, -0.2

    def echo(column, step):
        shape = scatterers.shape + step * np.eye(SHAPES)[column]
        return forward.echo(forward.spread(replace(scatterers, shape=shape)))[0].astype(complex)

    other = (np.random.default_rng(0).normal(size=(*echo(0, 0).shape, 2)) @ [1, 1j]).astype(np.complex64)
    sums = forward.correlate(forward.spread(scatterers), forward.fold([other]))[0]
    products = scatterers.amplitude[0].conj() @ sums
    assert products[0] == pytest.approx(np.vdot(echo(0, 0), other), abs=1e-4 * np.linalg.norm(echo(0, 0)))
    own_steps = [limits.stride / 200 for limits in KINDS[scatterers.kind[0]].limits(spot.view, spot.reach)]
    for column, step in enumerate([0.002] * 3 + [0.005] * 2 + own_steps):
        slope = (echo(column, step) - echo(column, -step)) / (2 * step)
        assert products[1 + column] == pytest.approx(np.vdot(slope, other), abs=0.02 * np.linalg.norm(slope))


@every_kind
def test_the_hessian_is_near_that_of_the_exact_echo(name):
    spot = spotlight(simulated(name), BOX)
    problem = replace(
        Problem.of(Region.around(spot, BOX)), amplitude_variance=1e12, fading_variance=np.ones(2)
    )
    scatterers = example(name, spot)
    scatterers.amplitude[:] *= 1e3 / abs(scatterers.amplitude).max()
    fit = Fit(problem, scatterers + scatterers.moved_to(scatterers.position + 0.2), problem.term_variance)
    upper = np.triu(Hessian(fit).tiles[0].matrix)
    steps = np.diag(10 / np.sqrt(upper.diagonal()))
    columns = [(fit.stepped(step).model[0] - fit.stepped(-step).model[0]) / 2 for step in steps]
    whitened = [problem.whitener.samples([column])[0].ravel() for column in columns]
    exact = 2 * (np.reshape(columns, (len(steps), -1)).conj() @ np.transpose(whitened)).real
    assert steps @ (upper + np.triu(upper, 1).T) @ steps == pytest.approx(exact, abs=10)


@every_kind
def test_it_is_recovered_from_the_simulator_and_reaches_the_tables_and_the_report(name, tmp_path):
    # Alone, a scatterer's own phase history could as well be an error of the radar.
    others = {"x": [1.5, -0.6, 1.2], "y": [0.5, -1.5, -1.4], "z": 0.2, "snr_db": 50.0}
    clean = simulated(name).signal + ss.simulate(others, RADAR, (30, 35), noise=0).signal
    ph = ss.simulate({"x": [], "y": [], "z": []}, RADAR, (30, 35))
    ph["signal"] += clean
    result = ss.reconstruct(ph, BOX, extra_kinds=[name])
    (row,) = ss.scatterer_table(result).query("probability > 0.5 and z > 0.4").itertuples()
    assert row.kind == name
    assert [row.x, row.y, row.z] == pytest.approx(PLACE, abs=0.02)
    for parameter, value in zip(
        KINDS[KIND_NAMES.index(name)].parameters, EXAMPLES[name](32.5)[0], strict=True
    ):
        error = getattr(row, f"sigma_{parameter.name}")
        assert getattr(row, parameter.name) == pytest.approx(value, abs=4 * error)
        assert error < 0.05 * value

    assert np.linalg.norm(ss.predict(result, ph).signal - clean) < 0.03 * np.linalg.norm(clean)
    ss.report(result, tmp_path / "report.html")
    named = f"one {name.replace('_', ' ')}. The rest are points"
    assert (named in (tmp_path / "report.html").read_text("utf-8")) == (name != "point")


def test_an_unknown_kind_is_refused():
    with pytest.raises(ss.InputError, match="extra_kinds must be among point, line, arc, top_hat"):
        ss.reconstruct(simulated("point"), BOX, extra_kinds="sphere")
