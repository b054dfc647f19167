"""The HTML report: one file that holds its own data, style and scripts."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import xarray as xr
from jinja2 import Environment, PackageLoader, StrictUndefined

from sarsparse.errors import InputError
from sarsparse.fusion.queries import with_own_cloud
from sarsparse.io.files import PathLike, atomic, reading
from sarsparse.render.mesh import Mesh, as_mesh
from sarsparse.render.page_data import page_data
from sarsparse.render.page_text import page_text
from sarsparse.results.ambiguity import Ambiguity, find_ambiguities
from sarsparse.results.wording import counted, percent

_SIGNATURE = b'<meta name="generator" content="sarsparse report">'


def report(result: xr.Dataset, path: PathLike, mesh: Any = None) -> Path:
    """Write the report of `result`, a page that works offline. It replaces a report, but no other file.

    Args:
        mesh: a CAD model to show in the cloud, as for `plot.point_cloud`.
    """
    result, target = with_own_cloud(result), Path(path).expanduser()
    if target.exists():
        with reading(target, "a report"), target.open("rb") as file:
            if (start := file.read(1000)) and _SIGNATURE not in start:
                raise InputError(f"{target} already exists and is not a report: choose another name")
    write_report(result, find_ambiguities(result), target, as_mesh(mesh))
    return target


def write_report(result: xr.Dataset, found: list[Ambiguity], path: Path, mesh: Mesh | None = None) -> None:
    """Write the report of `result`, whose ambiguities are already `found`."""
    plotly = files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8")
    write_page(
        "report.html", path, **page_text(result, found), data=page_data(result, found, mesh), plotly=plotly
    )


def write_page(template: str, path: Path, **values: Any) -> None:
    """Fill a template of the folder web/. Every value is escaped."""
    pages = Environment(
        loader=PackageLoader("sarsparse.render", "web"), autoescape=True, undefined=StrictUndefined
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    pages.filters |= {"percent": percent, "counted": counted}
    text = pages.get_template(template).render(values)
    with atomic(path) as draft:
        draft.write_text(text, "utf-8", "backslashreplace")
