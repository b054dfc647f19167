"""The command line. Only click is imported until a command runs, so that help comes at once."""

from pathlib import Path
from typing import Any

import click

from sarsparse import __version__
from sarsparse._machine import lasting_import, provide_caches
from sarsparse.cli import options
from sarsparse.cli.startup import started
from sarsparse.cli.terminal import plain_errors


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="%(version)s")
def main() -> None:
    """3D scatterers with calibrated probabilities from multi-pass circular SAR.

    DATA is a folder, file or pattern of Gotcha, CVDomes, Backhoe, CPHD, MSTAR, SAMPLE or saved NetCDF data.
    Lengths are in metres and angles in degrees. To see what it does, run: sarsparse demo
    """


def _run(command: str, arguments: dict[str, Any]) -> None:
    with plain_errors():
        provide_caches()  # here a failure is told
        with started(command, arguments) as given:
            given = lasting_import("sarsparse.cli.inputs").grouped(given)
            lasting_import(f"sarsparse.cli.commands.{command}").run(**given)


@main.command()
@click.option("--out", type=Path, metavar="DIR", help="Folder for the result.  [default: demo, demo-2, ...]")
@options.overwrite
@options.azimuth
@options.workers
def demo(**arguments: Any) -> None:
    """Simulate a car, reconstruct it and write its report."""
    _run("demo", arguments)


@main.command()
@options.data
def info(**arguments: Any) -> None:
    """Say what DATA holds, lacks and can resolve."""
    _run("info", arguments)


@main.command()
@options.box
@options.out("DIR", "Folder for image.nc and image.png.")
@options.data
@options.looks
@options.repair
@click.option(
    "--combine", type=click.Choice(["max", "mean"]), default="max", help="Over looks.  [default: max]"
)
@click.option(
    "--window",
    type=click.Choice(["taylor", "hamming", "hann", "none"]),
    default="taylor",
    help="Over frequency and each look's azimuth.  [default: taylor]",
)
@click.option("--per-pass", is_flag=True, help="Image each pass apart.")
@click.option("--animate", is_flag=True, help="Also write looks.gif, with a frame for each look.")
def image(**arguments: Any) -> None:
    """Backproject DATA onto a box, or the whole scene.

    With no box, it shows all the ground that the data holds, so that you can pick a target.
    """
    _run("image", arguments)


@main.command()
@options.box
@options.targets
@options.out("DIR", "Folder for result.nc, the tables, the cloud and report.html.")
@options.data
@options.looks
@options.repair
@click.option("--calibration", type=Path, metavar="FILE", help="Made by sarsparse calibrate.")
@click.option("--ground-z", type=options.NUMBER, metavar="Z", help="The ground's height.  [default: near 0]")
@click.option(
    "--method",
    type=click.Choice(["fbmp", "l1"]),
    default="fbmp",
    help="l1 is the usual baseline, with no probabilities.  [default: fbmp]",
)
@click.option("--l1-penalty", type=options.NUMBER, help="A share of the largest correlation, from 0 to 1.")
@click.option("--no-lines", "lines", flag_value=False, default=True, help="Seek points only.")
@click.option("--extra-kind", "extra_kinds", multiple=True, metavar="NAME", help="Also seek, say, top_hat.")
@click.option("--no-self-calibrate", "self_calibrate", flag_value=False, default=True, help="Fit no gains.")
@options.workers
@options.scheduler
def reconstruct(**arguments: Any) -> None:
    """Find the scatterers in a box and write their report.

    DATA may also be a file from `sarsparse spotlight`, or a folder of chips, each of which is solved. These
    need no box. If a run is cut short, the same command carries on from its finished looks.
    """
    _run("reconstruct", arguments)


@main.command()
@options.box
@options.targets
@options.out("FILE", "NetCDF file to write. With --targets, a folder for a file each.")
@options.data
@options.looks
@options.repair
@options.workers
@options.scheduler
def spotlight(**arguments: Any) -> None:
    """Save the part of DATA that a box needs, for quick reruns."""
    _run("spotlight", arguments)


@main.command()
@click.option(
    "--reflector",
    "reflectors",
    type=options.NUMBER,
    nargs=3,
    multiple=True,
    required=True,
    metavar="X Y Z",
    help="Where one stands; for a top hat, the middle of its base. Repeat it for more.",
)
@click.option("--radius", type=options.NUMBER, default=0.0, help="Of a top hat.")
@click.option("--bounce", type=click.Choice(["odd", "even"]), help="[default: odd, or even with a radius]")
@options.out("FILE", "NetCDF file to write, for reconstruct --calibration.")
@options.data
def calibrate(**arguments: Any) -> None:
    """Fix absolute height and bounce from known reflectors."""
    _run("calibrate", arguments)


@main.command()
@click.argument("result", type=Path)
@click.option("--out", type=Path, metavar="FILE", help="Page to write.  [default: beside RESULT]")
@click.option("--mesh", type=Path, metavar="FILE", help="A CAD model to show in the cloud.")
def report(**arguments: Any) -> None:
    """Rebuild the report of RESULT, without the phase history.

    RESULT is a result.nc, or the folder that holds it.
    """
    _run("report", arguments)
