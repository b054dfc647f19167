import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sarsparse as ss
from sarsparse.pipeline.checkpoints import keep, recall

# No __main__ guard. The workers inherit its standard output, which closes only when they too have ended.
KILLED_SCRIPT = """
import os, sys, sarsparse as ss
print("started", flush=True)
def progress(done, total):
    if done == 2:
        os.kill(os.getpid(), 9)
grid = ss.Grid((-2, -1, 0.5), (2, 2, 1))
ss.reconstruct(ss.load(sys.argv[1]), grid, workers=2, checkpoints=sys.argv[2], progress=progress)
"""


@pytest.mark.skipif(os.name != "posix", reason="kills with a POSIX signal")
def test_a_killed_run_leaves_no_worker_and_resumes(cli, folder, unbroken, assert_same_rows, solved, tmp_path):
    (tmp_path / "script.py").write_text(KILLED_SCRIPT)
    killed = subprocess.run(
        [sys.executable, "script.py", folder, "out/.unfinished"], capture_output=True, text=True, timeout=300
    )
    assert (killed.returncode, killed.stdout) == (-signal.SIGKILL, "started\n")
    said = cli("reconstruct", folder, "--center -2 -1 0.5 --size 2 2 1 --workers 1 --out out")
    assert "Resumed with two looks" in said and len(solved) == 2
    assert_same_rows(ss.read_netcdf("out/result.nc"), unbroken)
    assert not (tmp_path / "out/.unfinished").exists()


def test_only_unchanged_looks_are_taken_up(folder, grid, solved, tmp_path):
    ph = ss.load(folder, azimuth=(0, 10)).load()

    def redone(grid=grid, **options):
        solved.clear()
        ss.reconstruct(ph, grid, workers=1, checkpoints=tmp_path, **options)
        return solved

    assert redone() == [0, 1]
    assert redone() == []
    ph["signal"][-1, 3] += 1  # in place, so no attribute shows it
    assert redone() == [1]
    next(tmp_path.glob("look-0-*")).write_bytes(b"PK")
    assert redone() == [0]
    assert redone(lines=False) == [0, 1]
    assert redone(ss.Grid(grid.center, grid.size, 0.2)) == [0, 1]


@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_damaged_checkpoint_is_never_misread(tmp_path_factory, place, cut):
    look = {"a": np.arange(50) * 1j, "none": np.zeros((0, 2)), "axis": np.array(["x", "y"])}
    path = tmp_path_factory.mktemp("kept") / "look.npz"
    keep(look, path)
    np.testing.assert_equal(recall(path), look)
    content = bytearray(path.read_bytes())
    index = int(place * len(content))
    content[index] ^= 0x10
    path.write_bytes(content[:index] if cut else content)
    np.testing.assert_equal(recall(path) or look, look)
