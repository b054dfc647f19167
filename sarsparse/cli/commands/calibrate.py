"""``sarsparse calibrate``."""

from collections.abc import Sequence
from pathlib import Path

from sarsparse.cli.folders import Output
from sarsparse.cli.inputs import Data
from sarsparse.cli.terminal import progress_bar, say
from sarsparse.grid import Triple
from sarsparse.io.netcdf import save
from sarsparse.pipeline.calibration import calibrate
from sarsparse.results.wording import counted


def run(
    data: Data, reflectors: Sequence[Triple], radius: float, bounce: str | None, out: Path, overwrite: bool
) -> None:
    with Output(out.parent, [out.name], overwrite, data.files(), alone=True) as output:
        with progress_bar("Finding references") as progress:
            calibration = calibrate(data.load(), reflectors, radius, bounce, progress)
        with output.drafting() as drafts:
            save(calibration, drafts / out.name)
    snr = calibration["reference_snr_db"]
    looks, level = counted(snr.size, "look"), snr.median().item()
    say(f"Saw a reference in {looks}, typically {level:.0f} dB above its surroundings.")
    say(f"Wrote {out}")
