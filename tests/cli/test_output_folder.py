"""No run replaces an input, shares its folder with another, or leaves part of a set."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sarsparse as ss
from sarsparse.cli.folders import Output
from sarsparse.cli.results import RESULT_NAMES

BOX = "--center -2 -1 0.5 --size 2 2 1"
LOOK = f"{BOX} --azimuth 0 5 --workers 1"

HOLDER = """
import sys
from pathlib import Path
from sarsparse.cli.folders import Output
with Output(Path("out"), ["result.nc"], False):
    print("held", flush=True)
    sys.stdin.read()
"""


def listing(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*")}


@pytest.mark.parametrize(
    "data", ["data", "data/ph.nc", "d*/*.nc", "**/ph.nc", "link", "other/alias.nc", "~/data"]
)
@pytest.mark.parametrize("out", ["data/ph.nc", "link/../link/ph.nc"])
def test_an_input_is_not_replaced_however_it_is_named(cli, ph, data, out, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    before = ss.save(ph.isel(pulse=slice(50)), "data/ph.nc").read_bytes()
    Path("link").symlink_to("data")
    Path("other").mkdir()
    Path("other/alias.nc").symlink_to("../data/ph.nc")
    for command in (f"spotlight {BOX} --workers 1", "calibrate --reflector 0 0 0"):
        assert "an input of this run" in cli(command, data, "--overwrite --out", out, status=1)
    assert Path("data/ph.nc").read_bytes() == before and listing("data") == {"ph.nc"}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"reconstruct {LOOK}", "result.nc"),
        ("image", "image.nc"),
        ("spotlight --targets t.csv --workers 1", "van.nc"),
        ("reconstruct --targets t.csv --workers 1", "van/result.nc"),
    ],
)
def test_an_input_that_is_named_like_an_output_is_not_replaced(cli, ph, command, name):
    Path("t.csv").write_text("name,x,y\nvan,0,0\n")
    before = ss.save(ph.isel(pulse=slice(50)), Path("data", name)).read_bytes()
    assert "an input of this run" in cli(command, "data --out data --overwrite", status=1)
    assert Path("data", name).read_bytes() == before


def test_an_output_beside_the_data_can_be_replaced(cli, folder):
    shutil.copytree(folder, "data")
    for center in (-2, 2):
        cli(f"spotlight data --center {center} 0 0 --size 2 2 1 --workers 1 --out data/spots.nc --overwrite")
    assert ss.read_netcdf("data/spots.nc")["spotlight_center"].values[0] == 2


def test_a_second_run_is_refused_until_the_first_is_killed(cli, folder, solved):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as first:
        assert first.stdout.readline() == "held\n"
        Path("alias").symlink_to("out")
        for command in (
            f"reconstruct {LOOK} --out out",
            f"reconstruct {LOOK} --out alias",
            "image --out out",
        ):
            assert "another run is writing" in cli(command, folder, "--overwrite", status=1)
        assert not solved
        first.kill()
    cli("reconstruct", folder, LOOK, "--out out")
    assert listing("out") == set(RESULT_NAMES) - {"fused.csv"}


def test_runs_share_a_folder_only_for_files_of_their_own(cli, folder):
    Path("t.csv").write_text("name,x,y\nvan,0,0\n")
    with Output(Path("out"), ["a.nc"], False, alone=True), Output(Path("out/van"), RESULT_NAMES, False):
        cli("spotlight", folder, LOOK, "--out out/b.nc")
        assert "another run is writing out/a.nc" in cli("spotlight", folder, LOOK, "--out out/a.nc", status=1)
        said = cli("reconstruct", folder, "--targets t.csv --workers 1 --out out", status=1)
        assert f"another run is writing out{os.sep}van" in said
    assert listing("out") == {"b.nc"}


def test_nothing_is_published_if_the_drafts_were_cleared_away(tmp_path):
    (tmp_path / "a").write_text("old")
    with Output(tmp_path, "ab", True) as output, pytest.raises(ss.InputError, match="removed during"):  # noqa: SIM117
        with output.drafting() as drafts:
            (drafts / "a").write_text("new")
            shutil.rmtree(output.workspace)
            drafts.mkdir(parents=True)
            (drafts / "b").write_text("new")
    assert listing(tmp_path) == {"a"} and (tmp_path / "a").read_text() == "old"
