"""Collections of any shape give their points or a refusal, and no finite input gives an internal error."""

import geometries
import numpy as np
import pytest

import sarsparse as ss
from sarsparse.geometry import direction


@pytest.mark.parametrize("seed", range(24))
def test_random_collections_give_their_points(seed):
    case = geometries.collection(seed)
    verdict, particulars = geometries.outcome(case)
    allowed = ("right", "vague") if "coarse in height" in case.words else ("right",)
    assert verdict in allowed or "antenna only" in particulars, particulars


def odd_input(seed):
    """The arrays and the box of a random collection, each made degenerate in some way."""
    rng, case = np.random.default_rng([seed, 1]), geometries.collection(seed)
    signal, antenna, frequency = (case.arrays[name] for name in ("signal", "antenna", "frequency"))
    count, arrays = len(signal), dict(case.arrays)

    def one_of(*options):
        return options[rng.integers(len(options))]

    spike = np.zeros_like(signal)
    spike[rng.integers(count), rng.integers(len(frequency))] = 1
    steep = 10.0 ** rng.integers(-15, 15, (count, 1))
    signal = one_of(signal, signal, signal, np.ones_like(signal), spike, signal * 1e30, signal * steep)
    stopped, scattered = (
        antenna[np.arange(count) // 3 * 3],
        antenna + antenna.std(axis=0) * rng.normal(size=(count, 3)),
    )
    toward = antenna[0] * np.linspace(1, 1.2, count)[:, None]
    through = antenna - antenna[count // 2]
    antenna = one_of(*[antenna] * 4, antenna[[0] * count], stopped, scattered, toward, through)
    pulses = one_of(*[np.arange(count)] * 3, *(rng.choice(count, size, False) for size in (1, 2, 5, 12)))
    samples = one_of(*[slice(None)] * 3, slice(2), slice(4))
    arrays |= {"signal": signal[pulses, samples], "antenna": antenna[pulses], "frequency": frequency[samples]}
    arrays["pass_id"] = one_of(1, 1, pulses, pulses % 2, pulses // 20)
    arrays["polarization"] = one_of(
        "HH", "HH", np.array(["HH", "VV"])[pulses % 2], np.where(pulses < 2, "VV", "HV")
    )
    arrays["reference_range"] = one_of(None, None, 0)
    size = np.array(case.box.size) * one_of(1, 1, 0, 0.05, [1, 1, 0], [0, 1, 1], [1, 0, 0])
    return arrays, ss.Grid(case.box.center, size)


JOBS = {
    "describe": lambda ph, box: str(ss.describe(ph)),
    "image": lambda ph, box: ss.image(ph, box),
    "whole scene": lambda ph, box: ss.image(ph),
    "point spread": lambda ph, box: ss.point_spread(ph, box),
    "calibrate": lambda ph, box: ss.calibrate(ph, box.center),
    "reconstruct": lambda ph, box: ss.reconstruct(ph, box, workers=1),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", [*range(10), 18, 97, 130, 184])
def test_odd_input_gives_a_result_or_a_cause(seed):
    arrays, box = odd_input(seed)
    for job in JOBS.values():
        try:
            assert job(ss.from_arrays(**arrays), box) is not None
        except ss.InputError as error:
            assert "holds NaN" not in str(error)


def echoes(antenna, reference, frequency, points, snr_db=35, seed=0):
    delays = np.linalg.norm(antenna[:, None] - points, axis=2) - np.reshape(reference, (-1, 1))
    signal = np.exp(-4j * np.pi / geometries.C * frequency[:, None] * delays[:, None]).sum(axis=2)
    noise = np.random.default_rng(seed).normal(scale=0.5**0.5, size=(*signal.shape, 2)) @ [1, 1j]
    return signal * 10 ** (snr_db / 20) / signal.size**0.5 + noise


def flown(azimuth, elevations, distance=1e4):
    return distance * direction(azimuth, np.reshape(elevations, (-1, 1))).reshape(-1, 3)


def certain(result):
    table = ss.cloud_table(result)
    return table.loc[table["probability"] > 0.95, ["x", "y", "z"]].to_numpy(float)


X_BAND = np.linspace(9.3e9, 9.9e9, 48)


@pytest.mark.filterwarnings("ignore::sarsparse.NoHeightWarning")
@pytest.mark.parametrize(("snr_db", "solid"), [(20, False), (45, True)])
def test_close_passes_give_height_to_a_bright_enough_return(snr_db, solid):
    antenna = flown(np.linspace(0, 2, 40), [30, 30.002, 30.005, 30.008])
    signal = echoes(antenna, 1e4, X_BAND, [[0.2, 0.3, 0.8]], snr_db)
    ph = ss.from_arrays(signal, X_BAND, antenna=antenna, phase_sign=-1)
    result = ss.reconstruct(ph, ss.Grid((0, 0, 0.5), (3, 3, 2)))
    row = ss.cloud_table(result).iloc[0]
    assert np.isnan(result["plane_z"].item()) == solid
    assert abs(row["z"] - 0.8) < 3 * row["sigma_z"] < 1 if solid else row["z"] == 0


def test_a_span_is_cut_into_as_many_looks_as_it_needs():
    antenna = flown(np.arange(0, 67, 0.25), 30)
    ph = ss.from_arrays(echoes(antenna, 1e4, X_BAND, [[0.1, 0.2, 0]]), X_BAND, antenna=antenna, phase_sign=-1)
    result = ss.reconstruct(ph, ss.Grid((0, 0, 0), (1, 1, 0)), look_width=45, workers=1)
    assert result.sizes["look"] == 2
    assert certain(result) == pytest.approx(np.array([[0.1, 0.2, 0]]), abs=0.01)


@pytest.mark.parametrize("aim", [(12, 0, 0), (0, 14, 0)])
def test_a_pass_that_is_aimed_elsewhere_is_left_out(aim):
    antenna = flown(np.linspace(0, 3, 50), [44, 44.4, 45.1, 45.5, 46])
    aims = np.repeat([[0, 0, 0]] * 4 + [aim], 50, axis=0)
    reference = np.linalg.norm(antenna - aims, axis=1)
    signal = echoes(antenna, reference, X_BAND, [[0.3, 0.4, 0.2]])
    signal[200:] = echoes(antenna[200:], reference[200:], X_BAND, [np.add(aim, [3, 4, 0])], 50)
    ph = ss.from_arrays(signal, X_BAND, antenna=antenna, reference_range=reference, phase_sign=-1)
    result = ss.reconstruct(ph, ss.Grid((0, 0, 0), (3, 3, 1)))
    assert certain(result) == pytest.approx(np.array([[0.3, 0.4, 0.2]]), abs=0.03)
    assert "50 of 250 pulses, in pass 5" in result.attrs["notes"]


def test_each_target_of_a_stripmap_takes_its_own_pulses():
    north = np.arange(-60, 60, 0.08)
    antenna, places = np.column_stack([0 * north - 300, north, 0 * north + 300]), [(1, -35, 0), (-1, 40, 0)]
    reference = np.hypot(300, 300)
    lit = [abs(north - place[1])[:, None] < 22 for place in places]
    signal = sum(
        echoes(antenna, reference, X_BAND, [p], 45, n) * on
        for n, (p, on) in enumerate(zip(places, lit, strict=True))
    )
    ph = ss.from_arrays(signal, X_BAND, antenna=antenna, reference_range=reference, phase_sign=-1)
    targets = [ss.Target(str(place), ss.Grid(place, (2, 2, 0))) for place in places]
    for place, result in zip(places, ss.reconstruct_targets(ph, targets, workers=1).values(), strict=True):
        assert certain(result) == pytest.approx(np.array([place]), abs=0.05)


@pytest.mark.parametrize(("distance", "held"), [(3, True), (10, True), (12, False)])
def test_with_no_reference_range_the_window_runs_from_the_antenna(distance, held):
    antenna = np.outer(np.linspace(-0.4, 0.4, 100), [1, 0, 0])  # the window is 11.7 m long
    signal = echoes(antenna, 0, X_BAND, [[0.1, distance, 0]])
    ph = ss.from_arrays(signal, X_BAND, antenna=antenna, reference_range=0, phase_sign=-1)
    box = ss.Grid((0, distance, 0), (1, 1, 0))
    if held:
        assert certain(ss.reconstruct(ph, box, workers=1)) == pytest.approx(
            np.array([[0.1, distance, 0]]), abs=0.03
        )
    else:
        with pytest.raises(ss.InputError, match="outside the unambiguous scene.*in range"):
            ss.reconstruct(ph, box)


def test_one_upright_track_is_solved_on_an_upright_plane():
    antenna = np.column_stack([np.zeros(60), np.full(60, -20), np.linspace(-0.6, 0.6, 60)])
    signal = echoes(antenna, np.linalg.norm(antenna, axis=1), X_BAND, [[0, 0.4, 0.7]])
    ph = ss.from_arrays(signal, X_BAND, antenna=antenna, phase_sign=-1)
    result = ss.reconstruct(ph, ss.Grid((0, 0, 0), (2, 2, 2)))
    assert certain(result) == pytest.approx(np.array([[0, 0.4, 0.7]]), abs=0.02)
    assert "placed on the plane x = 0 m" in result.attrs["notes"]
    with pytest.raises(ss.InputError, match="fixed z, which this track sees edge-on"):
        ss.reconstruct(ph, ss.Grid((0, 0, 0), (2, 2, 0)))


@pytest.mark.parametrize("seed", [0, 3, 4, 5])
def test_every_file_is_written_for_upright_and_overhead_scans(seed, tmp_path):
    case = geometries.collection(seed)
    ss.write_outputs(ss.reconstruct(ss.from_arrays(**case.arrays), case.box, workers=1), tmp_path)
    assert ">nan" not in (tmp_path / "report.html").read_text("utf-8")


def test_scattered_antennas_are_refused_with_the_cause():
    antenna = np.random.default_rng(0).uniform([-0.5, -20, -0.5], [0.5, -20, 0.5], (400, 3))
    ph = ss.from_arrays(echoes(antenna, 20, X_BAND, [[0, 0, 0]]), X_BAND, antenna=antenna, phase_sign=-1)
    with pytest.raises(ss.InputError, match="smooth track|unambiguous scene"):
        ss.reconstruct(ph, ss.Grid((0, 0, 0), (0.3, 0.3, 0.3)))


def test_calibrate_fits_its_box_to_a_small_scene_and_advises_what_can_help():
    antenna = flown(np.linspace(0, 4, 30), [44, 45, 45.4])  # the scene is 9 m across
    signal = (
        echoes(antenna, 1e4, X_BAND, [[2, 2.5, 0]], 45) * np.exp(0.5j * (np.arange(90) // 30 == 1))[:, None]
    )
    ph = ss.from_arrays(signal, X_BAND, antenna=antenna, phase_sign=-1)
    phase = ss.calibrate(ph, (2, 2.5, 0))["phase"].values.ravel()
    assert phase - phase[0] == pytest.approx([0, 0.5, 0], abs=0.05)
    with pytest.raises(ss.InputError, match="check its position") as refusal:
        ss.calibrate(ph, (2, 25, 0))
    assert "center" not in str(refusal.value) and "size" not in str(refusal.value)
