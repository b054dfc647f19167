"""Collections of any shape give their points or a refusal, and no finite input gives an internal error."""

import geometries
import numpy as np
import pytest

import sarsparse as ss


@pytest.mark.parametrize("seed", range(24))
def test_random_collections_give_their_points(seed):
    verdict, particulars = geometries.outcome(geometries.collection(seed))
    assert verdict == "right" or "antenna only" in particulars, particulars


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
