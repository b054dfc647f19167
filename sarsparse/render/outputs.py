"""The files that a run leaves beside its result."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import numpy as np
import pandas as pd
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.fusion.queries import with_own_cloud
from sarsparse.geodesy import Origin
from sarsparse.grid import AXES
from sarsparse.io.clouds import write_las, write_ply
from sarsparse.io.files import PathLike, atomic, refuse_existing, writing
from sarsparse.io.publishing import replacing
from sarsparse.io.spreadsheets import write_csv
from sarsparse.render.cloud import cloud_figure
from sarsparse.render.names import OUTPUT_NAMES
from sarsparse.render.page import write_page, write_report
from sarsparse.render.style import ICONS
from sarsparse.results.ambiguity import Ambiguity, find_ambiguities, tabulate
from sarsparse.results.tables import GEOGRAPHIC, cloud_table, is_fused, overview, scatterer_table

_CLOUD_WRITERS = {".ply": write_ply, ".las": write_las}


def write_outputs(result: xr.Dataset, folder: PathLike) -> None:
    """Write the tables, cloud and report into `folder`, all or none, replacing earlier ones.

    A result of one look has no fused.csv, and removes an earlier one.
    """
    result, out = with_own_cloud(result), Path(folder).expanduser()
    if blocked := [out / name for name in OUTPUT_NAMES if (out / name).is_dir()]:
        raise InputError(f"cannot write {blocked[0]}: it is a folder")
    found = find_ambiguities(result)
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        with (
            TemporaryDirectory(prefix=".", dir=out) as workspace,
            replacing(out, OUTPUT_NAMES, Path(workspace)) as drafts,
        ):
            _draft_outputs(result, found, drafts)


def _draft_outputs(result: xr.Dataset, found: list[Ambiguity], drafts: Path) -> None:
    write_csv(scatterer_table(result), drafts / "scatterers.csv")
    if is_fused(result):
        write_csv(cloud_table(result), drafts / "fused.csv")
    write_csv(tabulate(result, found), drafts / "ambiguities.csv")
    write_cloud(result, drafts / "cloud.ply")
    cloud_figure(result).savefig(drafts / "cloud.png", dpi="figure", pil_kwargs={"compress_level": 3})
    write_report(result, found, drafts / "report.html")


def write_cloud(result: xr.Dataset, path: PathLike, overwrite: bool = False) -> Path:
    """Write the cloud as PLY or LAS, by the suffix of `path`.

    Each scatterer has probability, snr_db, length, heading_deg and bounce: 1 odd, 2 even, 0 not told.
    Its colour shows the bounce, and pales with doubt.
    """
    target, cloud = Path(path).expanduser(), cloud_table(with_own_cloud(result))
    if target.suffix.lower() not in _CLOUD_WRITERS:
        raise InputError(f"{target} must end in {' or '.join(_CLOUD_WRITERS)}")
    if not overwrite:
        refuse_existing(target)
    icons = [ICONS[bounce] for bounce in cloud["bounce"]]
    full = np.frombuffer(bytes.fromhex("".join(icon.colour[1:] for icon in icons)), np.uint8).reshape(-1, 3)
    red, green, blue = (255 - (255 - full.T) * cloud["probability"].to_numpy()).round().astype(np.uint8)
    table = (
        cloud[AXES].astype(float).join(cloud[["probability", "snr_db", "length", "heading_deg"]].astype("f4"))
    )
    table = table.join(cloud.filter(GEOGRAPHIC))
    codes = np.array([icon.code for icon in icons], np.uint8)
    with atomic(target) as draft:
        _CLOUD_WRITERS[target.suffix.lower()](
            table.assign(bounce=codes, red=red, green=green, blue=blue), draft, Origin.of(result.attrs)
        )
    return target


def write_index(results: Mapping[str, xr.Dataset], links: Mapping[str, PathLike], folder: PathLike) -> None:
    """Write `names.INDEX_NAMES` for many targets into `folder`.

    Args:
        results: by target name. Each is fetched once and let go, so the mapping may read them lazily.
        links: by target name, the path of its report.html relative to `folder`, not yet quoted for a URL.
    """
    if not results:
        raise InputError("an index needs at least one target")
    out, targets, tables = Path(folder).expanduser(), [], []
    for name, given in results.items():
        result = with_own_cloud(given)
        targets.append({"target": name, **overview(result), "ambiguities": len(find_ambiguities(result))})
        tables.append(scatterer_table(result))
        tables[-1].insert(0, "target", name)
    write_csv(pd.DataFrame(targets), out / "targets.csv")
    write_csv(pd.concat(tables), out / "scatterers.csv")
    reports = {name: Path(links[name]) for name in results}
    rows = [
        row | {"report": _url(report), "picture": _url(report.with_name("cloud.png"))}
        for row, report in zip(targets, reports.values(), strict=True)
    ]
    write_page("index.html", out / "index.html", targets=rows)


def _url(path: Path) -> str:
    return "./" + quote(path.as_posix(), errors="surrogateescape")
