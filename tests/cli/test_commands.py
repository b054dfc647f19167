import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sarsparse as ss
from sarsparse.cli import results
from sarsparse.cli.folders import folder_names
from sarsparse.cli.terminal import progress_bar
from sarsparse.render import outputs

BOX = "--center -2 −1 0.5 --size 2 2 1 --workers 1"


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "sarsparse", "reconstruct", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--center" in run.stdout
    assert not {line.split("|")[-1].strip() for line in run.stderr.splitlines()} & {"numpy", "rich", "numba"}


def test_a_refusal_does_not_wait_for_matplotlib(folder, tmp_path):
    words = ["reconstruct", folder, "--center", "500", "0", "0", "--workers", "1", "--out", tmp_path]
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "sarsparse", *words], capture_output=True)
    assert b"outside the unambiguous scene" in run.stderr and b"matplotlib" not in run.stderr


def test_a_command_with_a_worker_writes_the_same_files(cli, folder):
    words = [folder, *["--center", "-2", "-1", "0.5", "--size", "2", "2", "1"]]
    cli("reconstruct", *words, "--workers 1 --out alone")
    command = [sys.executable, "-X", "importtime", "-m", "sarsparse", "reconstruct", *words]
    run = subprocess.run([*command, "--workers", "2", "--out", "shared"], capture_output=True, check=True)
    assert b"Warning" not in run.stderr
    assert ss.read_netcdf("shared/result.nc").identical(ss.read_netcdf("alone/result.nc"))
    for name in ("fused.csv", "cloud.png", "report.html"):
        assert Path("shared", name).read_bytes() == Path("alone", name).read_bytes()


def test_info_follows_the_selection(cli, folder):
    said = cli("info", folder, "--passes 1-2,4 --azimuth -5 5 --polarizations vv")
    assert all(words in said for words in ("30 files", "1–2, 4", "355–5°", "pass 3", "not loaded: HH"))


def test_image_finds_the_scatterer(cli, folder):
    said = cli("image", folder, "--center 2 1 0.5 --size 1 1 0 --spacing 0.1 --animate --out out")
    assert "(2.20, 1.10, 0.50)" in said and set(contents("out")) == {"image.nc", "image.png", "looks.gif"}
    cli("image", folder, "--passes 1 --azimuth 0 5 --out out --overwrite")
    assert set(contents("out")) == {"image.nc", "image.png"}
    assert ss.read_netcdf("out/image.nc")["x"].max() > 9


def test_a_spotlight_file_stands_for_the_data(cli, folder, unbroken, assert_same_rows):
    cli("spotlight", folder, BOX, "--out car.nc")
    assert "too late" in cli("reconstruct car.nc --passes 1 --out out", status=1)
    assert "only reconstruct" in cli("info car.nc", status=1)
    said = cli("reconstruct car.nc --workers 1 --out out")
    assert "two scatterers from four looks" in said and "Note: Neither the ground nor a calibration" in said
    assert_same_rows(ss.read_netcdf("out/result.nc"), unbroken)
    assert pd.read_csv("out/scatterers.csv")["x"].values == pytest.approx(unbroken["x"].values, abs=1e-3)
    assert len(pd.read_csv("out/fused.csv")) == 2

    page = Path("out/report.html").read_bytes()
    Path("out/report.html").unlink()
    cli("report out")
    assert Path("out/report.html").read_bytes() == page
    assert "car.nc: expected a result" in cli("report car.nc", status=1)


def test_a_saved_calibration_rights_the_heights(cli, scene):
    radar = ss.Radar(samples=64, pulses_per_degree=12, elevations=(43.0, 43.5, 44.3, 45.0))
    errors = ss.SystemErrors(0, 0, 0, pass_phase=tuple(0.8 * (angle - 44) for angle in radar.elevations))
    ss.save(
        ss.simulate(dict(zip("xyz", scene[::2].T, strict=True), snr_db=40), radar, errors=errors), "ph.nc"
    )
    cli("calibrate ph.nc --reflector 2.2 1.1 0.5 --out cal.nc")
    assert "expected a calibration" in cli("reconstruct ph.nc --calibration ph.nc --out a", BOX, status=1)
    assert "Neither the ground nor a calibration" in cli("reconstruct ph.nc --out a", BOX)
    assert "Neither the ground nor a calibration" not in cli(
        "reconstruct ph.nc --calibration cal.nc --out b", BOX
    )
    before, after = (ss.read_netcdf(f"{name}/result.nc")["z"].item() - scene[0, 2] for name in "ab")
    assert abs(before) > 0.05 and abs(after) < 0.02


def test_results_are_replaced_only_when_asked_and_then_wholly(cli, folder, solved, monkeypatch):
    Path("t.csv").write_text("name,x,y,z\n../[bold]A,-2,-1,0.5\nbold a,2,1,0.5\n")
    look = "--azimuth 0 5 --out out"
    said = cli("reconstruct", folder, look, "--targets t.csv --size 2 2 1 --workers 1")
    assert "../[bold]A: two scatterers" in said and "bold a: one scatterer" in said
    Path("out/mine").mkdir()
    Path("out/mine/result.nc").write_text("another run")
    Path("out/bold_A/notes.txt").write_text("mine")
    before = contents("out")
    assert {"index.html", "bold_A/report.html", "bold_a-2/result.nc"} <= set(before)

    solved.clear()
    assert "--overwrite" in cli("reconstruct", folder, look, BOX, status=1) and not solved
    with monkeypatch.context() as patch:
        patch.setattr(outputs, "write_outputs", lambda _, home: (home / "no" / "room").touch())
        cli("reconstruct", folder, look, BOX, "--overwrite", status=1)
    assert {name: text for name, text in contents("out").items() if ".unfinished" not in name} == before

    assert "Resumed" in cli("reconstruct", folder, look, BOX, "--overwrite")
    written = set(results.RESULT_NAMES) - {"fused.csv"}
    assert set(contents("out")) == written | {"mine/result.nc", "bold_A/notes.txt"}


def test_the_demo_leaves_an_earlier_one_alone(cli):
    Path("demo").mkdir()
    Path("demo/result.nc").write_text("earlier")
    assert "Simulated car" in cli("demo --azimuth 30 35")
    assert Path("demo/result.nc").read_text() == "earlier" and Path("demo-2/report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"{BOX} --passes 7", "is empty: the data has passes 1–4"),
        (f"{BOX} --polarizations [/red]", "not '[/red]'"),
        ("--center 80 0 0", "outside the unambiguous scene"),
        ("--center 0 0 0 --spacing 0.001", "GB a channel"),
        ("--center nan 0 0", "finite"),
        ("--size 1 1 1", "--center"),
        ("--targets nowhere.csv", "nowhere.csv"),
        (f"{BOX} --targets targets.csv", "not both"),
        ("--targets targets.csv --out . --overwrite", "an input of this run"),
        (f"{BOX} --out targets.csv/out", "targets.csv is not a folder"),
        (f"{BOX} --calibration targets.csv", "targets.csv"),
        (f"{BOX} --look-width 0", "look width"),
    ],
)
def test_bad_requests_get_one_message_and_write_nothing(cli, folder, arguments, message):
    Path("targets.csv").write_text("x,y\n0,0\n")
    (line,) = cli("reconstruct", folder, "--out out", arguments, status=1).splitlines()
    assert line.startswith("Error: ") and message in line
    assert [path.name for path in Path().iterdir()] == ["targets.csv"]


@pytest.mark.parametrize("command", ["info", "image --out out", f"reconstruct {BOX} --out out"])
@pytest.mark.parametrize("kept", [0, 100, 5000])
def test_a_damaged_file_is_named(cli, folder, command, kept):
    shutil.copytree(folder, "data")
    path = max(Path("data").rglob("*.mat"))
    path.write_bytes(path.read_bytes()[:kept])
    (line,) = cli(command, "data", status=1).splitlines()
    assert path.name in line and not Path("out").exists()


def test_control_characters_do_not_reach_the_terminal(cli):
    assert "\\x1b[2J" in cli("info \x1b[2J", status=1)


@given(st.lists(st.text(max_size=70) | st.sampled_from(["..", "CON", "con", "a", "A", "a-2"]), unique=True))
def test_folder_names_are_safe_and_distinct(names):
    folders = folder_names(names).values()
    assert len({folder.casefold() for folder in folders}) == len(names)
    for folder in folders:
        assert folder.lower() != "con" and not set(folder) & set('./\\:*?"<>|\0 ')
        assert 0 < len(folder.encode()) < 250


def test_compiling_is_announced_once(capsys):
    kernels = [numba.njit(lambda x: x + 1), numba.njit(lambda x: x + 2)]
    for expected in (1, 0):
        with progress_bar("Work"):
            assert [kernel(1) for kernel in kernels] == [2, 3]
        assert capsys.readouterr().err.count("Compiling") == expected


def test_the_measured_top_hat_is_the_strongest_scatterer_on_a_stated_plane(cli, measured):
    said = cli("reconstruct", measured / "gotcha", "--center -16 21 0 --size 3 3 2 --out out")
    assert said.count("holds no height") == 1
    strongest = pd.read_csv("out/scatterers.csv").nlargest(1, "snr_db")
    assert strongest[["x", "y", "z"]].values[0] == pytest.approx([-16.0, 21.03, 0], abs=0.05)
