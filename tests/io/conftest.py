"""A small exact scene, a writer of Gotcha files that owes nothing to the product's, and a matched filter."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.io import savemat

import sarsparse as ss
from sarsparse.phase_history import tracks

C = 299_792_458.0
POINTS = np.array([[1.0, -2.0, 0.5], [-1.5, 0.7, 1.2]])
AMPLITUDES = np.array([1.0, 0.5j])


def echoes(antenna, reference_range, frequency):
    """(pulse, sample) response of the scene; `frequency` is (sample,) or (pulse, sample)."""
    delays = np.linalg.norm(antenna[:, None] - POINTS, axis=2) - reference_range[:, None]
    return np.exp(-4j * np.pi * np.atleast_2d(frequency)[..., None] * delays[:, None] / C) @ AMPLITUDES


def flight(azimuth, elevation):
    az, el = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
    return 10158 * np.column_stack([np.cos(el) * np.cos(az), np.cos(el) * np.sin(az), np.sin(el)])


def gotcha_struct(number=1, degree=1, channel="HH"):
    """The struct of one file, typed as AFRL's are. Passes differ in samples, and channels in pulses."""
    rng = np.random.default_rng([number, degree, *channel.encode()])
    pulses = 12 + (channel == "VV")
    azimuth = degree - 1 + (np.arange(pulses) + 0.5) / pulses
    antenna = flight(azimuth, 43 + 0.4 * number).astype("f4").astype(float)
    frequency = np.linspace(9.288e9, 9.910e9, 46 + 2 * number)
    r0 = np.linalg.norm(antenna, axis=1)
    focus = channel in ("HH", "VV")
    shift, phase = (focus * rng.uniform([0.2, -3], [0.4, 3], (pulses, 2))).astype("f4").T
    signal = echoes(antenna, r0 + shift, frequency) * np.exp(-1j * phase)[:, None]
    rows = dict(zip("xyz", antenna.T, strict=True), r0=r0, th=azimuth, phi=0 * azimuth + 43 + 0.4 * number)
    data = {"fp": signal.T.astype("c8"), "freq": frequency.astype("f4")[:, None]}
    data |= {name: row.astype("f4")[None] for name, row in rows.items()}
    return data | ({"af": {"r_correct": shift[None], "ph_correct": phase[None]}} if focus else {})


def write_folder(folder, passes=(1, 2), degrees=(1, 2), channels=("HH", "VV"), edit=None, save=None):
    paths = []
    for number, degree, channel in ((n, d, c) for n in passes for d in degrees for c in channels):
        path = folder / f"pass{number}/{channel}/data_3dsar_pass{number}_az{degree:03d}_{channel}.mat"
        path.parent.mkdir(parents=True, exist_ok=True)
        data = gotcha_struct(number, degree, channel)
        (save or savemat)(path, {"data": edit(data) if edit else data})
        paths.append(path)
    return paths


def misfit(ph):
    """The largest error of any live sample, against the exact scene on the Dataset's own geometry."""
    return max(abs(t.signal - echoes(t.antenna, t.reference_range, t.frequency)).max() for t in tracks(ph))


def matched_filter(ph, points):
    """The float64 image at (n, 3) points, on which a lone scatterer shows its amplitude."""
    total, count = 0, 0
    for track in tracks(ph):
        for antenna, zero, row in zip(track.antenna, track.reference_range, track.signal, strict=True):
            delays = np.linalg.norm(antenna - points, axis=1) - zero
            total, count = total + np.exp(1j * np.outer(delays, track.wavenumber)) @ row, count + len(row)
    return total / count


def check_damage(good, path, data):
    """A cut file is refused by name. One with bytes changed is refused by name, or reads without a crash."""
    content = bytearray(good)
    cut = data.draw(st.booleans())
    if cut:
        del content[data.draw(st.integers(0, len(good) - 9)) :]
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    for _ in range(0 if cut else data.draw(st.integers(1, 20))):
        content[int(len(good) * rng.random() ** 3)] = rng.integers(256)  # headers come first
    path.write_bytes(content)
    try:
        assert np.isfinite(ss.load(path).load()["antenna"]).all()
        assert not cut
    except ss.InputError as error:
        assert path.name in str(error)


@pytest.fixture(scope="session")
def scene():
    return SimpleNamespace(
        points=POINTS,
        echoes=echoes,
        flight=flight,
        gotcha_struct=gotcha_struct,
        write_folder=write_folder,
        misfit=misfit,
        matched_filter=matched_filter,
        check_damage=check_damage,
    )


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """Two passes and two degrees of HH and VV. Never changed by a test."""
    folder = tmp_path_factory.mktemp("clean")
    write_folder(folder)
    return folder
