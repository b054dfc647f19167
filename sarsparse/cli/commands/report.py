"""``sarsparse report``."""

from pathlib import Path

from sarsparse.cli.terminal import say
from sarsparse.io.files import reading
from sarsparse.render.page import report
from sarsparse.results.migrations import read_netcdf
from sarsparse.results.tables import check_result


def run(result: Path, out: Path | None, mesh: Path | None) -> None:
    path = result / "result.nc" if result.is_dir() else result
    found = read_netcdf(path)
    with reading(path, "a result"):
        check_result(found)
    page = out or path.parent
    if page.is_dir() or not page.suffix:
        page /= "report.html" if path.stem == "result" else f"{path.stem}.html"
    say(f"Open {report(found, page, mesh)}")
