"""Options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

_MOST_PASSES = 100_000  # in one range


class _Number(click.ParamType):
    """A float, also with the minus sign of typeset text."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return float(re.sub("[−–]", "-", str(value)))
        except ValueError:
            self.fail(f"{value!r} is not a number", param, ctx)


NUMBER = _Number()


def _pass_numbers(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[int] | None:
    numbers: list[int] = []
    for text in texts:
        for item in text.replace(",", " ").split() or [text]:
            match = re.fullmatch(r"([0-9]{1,9})(?:[-–]([0-9]{1,9}))?", item)
            run = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
            if not 0 < len(run) <= _MOST_PASSES:
                raise click.BadParameter(f"{text!r} is not a list of passes such as 1-4,8")
            numbers += run
    return numbers or None


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


azimuth = click.option(
    "--azimuth", type=NUMBER, nargs=2, metavar="START STOP", help="350 10 runs through 0.  [default: all]"
)
data = _together(
    click.argument("paths", metavar="DATA...", nargs=-1, required=True),
    click.option(
        "--passes", multiple=True, callback=_pass_numbers, metavar="LIST", help="As 1-4,8.  [default: all]"
    ),
    azimuth,
    click.option(
        "--polarizations",
        multiple=True,
        callback=lambda ctx, param, texts: ",".join(texts) if texts else None,
        metavar="LIST",
        help="As HH,HV.  [default: HH and VV]",
    ),
    click.option("--autofocus/--no-autofocus", default=True, help="Gotcha's own corrections.  [default: on]"),
    click.option(
        "--phase-sign",
        type=click.Choice(["-1", "+1", "1"]),
        callback=lambda ctx, param, text: text and int(text),
        metavar="-1|+1",
        help="That the files follow.  [default: their format's]",
    ),
)
box = _together(
    click.option("--center", "--centre", type=NUMBER, nargs=3, metavar="X Y Z", help="Middle of the box."),
    click.option(
        "--size", type=NUMBER, nargs=3, metavar="LX LY LZ", help="0 gives a plane.  [default: 8 8 4]"
    ),
    click.option(
        "--spacing", type=NUMBER, metavar="S", help="Of the voxels.  [default: from the resolution]"
    ),
)
targets = click.option(
    "--targets", type=Path, metavar="FILE.csv", help="Many boxes, with columns such as name,x,y,z."
)
looks = _together(
    click.option("--look-width", type=NUMBER, metavar="DEGREES", help="Of a coherent look.  [default: 5]"),
    click.option("--overlap", type=NUMBER, metavar="FRACTION", help="Of neighbouring looks.  [default: 0]"),
)
repair = click.option(
    "--no-repair",
    "repair",
    flag_value=False,
    default=None,
    help="No weights for faulty data, and no autofocus.",
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace an earlier result.")
workers = click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Processes.  [default: one for each core]"
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")


def out(kind: str, meaning: str) -> Decorator:
    """The required --out, with --overwrite."""
    return _together(click.option("--out", type=Path, required=True, metavar=kind, help=meaning), overwrite)
