import numpy as np
import pytest
from click.testing import CliRunner

import sarsparse as ss
from sarsparse.cli import main
from sarsparse.pipeline import run

RADAR = ss.Radar(samples=64, pulses_per_degree=12, elevations=(43.0, 43.5, 44.3, 45.0))
SCENE = {"x": [-2.4, -1.5, 2.2], "y": [-1.3, -0.6, 1.1], "z": [0.3, 0.8, 0.5], "snr_db": 30.0}


@pytest.fixture(scope="session")
def scene():
    """(3, 3) true positions. The first two are in the box of `grid`."""
    return np.column_stack([SCENE[axis] for axis in "xyz"])


@pytest.fixture(scope="session")
def grid():
    return ss.Grid((-2, -1, 0.5), (2, 2, 1))


@pytest.fixture(scope="session")
def ph():
    """Four looks, through 0°."""
    return ss.simulate(SCENE, RADAR, (350, 10))


@pytest.fixture(scope="session")
def folder(ph, tmp_path_factory):
    path = tmp_path_factory.mktemp("GOTCHA [red]")
    ss.write_gotcha(ph, path)
    return path


@pytest.fixture(scope="session")
def unbroken(folder, grid):
    return ss.reconstruct(ss.load(folder), grid, workers=1)


@pytest.fixture(scope="session")
def assert_same_rows():
    def check(result, expected):
        assert result.sizes["scatterer"] == expected.sizes["scatterer"] > 0
        for name in ("look_index", "group", "x", "y", "z", "probability", "view_top"):
            np.testing.assert_allclose(result[name], expected[name], rtol=1e-4, atol=1e-6)

    return check


@pytest.fixture
def solved(monkeypatch):
    """The numbers of the looks that this process solves."""
    numbers, solve = [], run.solve_look
    monkeypatch.setattr(run, "solve_look", lambda index, *rest: numbers.append(index) or solve(index, *rest))
    return numbers


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in an empty folder. Strings are split at spaces, and paths are not."""
    monkeypatch.chdir(tmp_path)

    def invoke(*parts, status=0):
        words = [word for part in parts for word in (part.split() if isinstance(part, str) else [str(part)])]
        outcome = CliRunner().invoke(main, words, catch_exceptions=False)
        assert outcome.exit_code == status, outcome.output
        return outcome.output

    return invoke
