import csv
import re
import struct

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sarsparse as ss
from sarsparse.io.spreadsheets import write_csv
from sarsparse.render.names import INDEX_NAMES, OUTPUT_NAMES
from sarsparse.render.outputs import write_index

CARRIED = ["probability", "snr_db", "length", "heading_deg"]
CODES = {"": 0, "odd": 1, "even": 2}


def test_outputs_are_whole_and_a_single_look_leaves_no_fused_table(fused, result, tmp_path):
    ss.write_outputs(fused, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == set(OUTPUT_NAMES)
    assert len(pd.read_csv(tmp_path / "fused.csv")) == fused.sizes["point"]
    ss.write_outputs(result, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == set(OUTPUT_NAMES) - {"fused.csv"}
    rows = pd.read_csv(tmp_path / "scatterers.csv")
    assert rows["z"].to_numpy() == pytest.approx(result["z"].values, abs=1e-6)
    assert rows["bounce"].fillna("").tolist() == result["bounce"].values.tolist()
    assert pd.read_csv(tmp_path / "ambiguities.csv")["description"].equals(
        ss.ambiguities(result)["description"]
    )


def test_an_empty_box_gives_tables_with_headings_alone(empty, tmp_path):
    ss.write_outputs(empty, tmp_path)
    for name in ("scatterers.csv", "ambiguities.csv"):
        table = pd.read_csv(tmp_path / name)
        assert table.empty and "probability" in table


@pytest.mark.parametrize("scene", ["result", "fused", "empty"])
def test_trimesh_reads_the_ply_back_whole(scene, request, tmp_path):
    from trimesh.exchange.ply import load_ply

    found = request.getfixturevalue(scene)
    with ss.write_cloud(found, tmp_path / "cloud.ply").open("rb") as file:
        stored = load_ply(file)["metadata"]["_ply_raw"]["vertex"]
    cloud = ss.cloud_table(found)
    assert stored["length"] == len(cloud)
    for name in ["x", "y", "z", *CARRIED]:
        np.testing.assert_allclose(stored["data"][name], cloud[name], rtol=1e-6)
    assert stored["data"]["bounce"].tolist() == [CODES[bounce] for bounce in cloud["bounce"]]


@pytest.mark.parametrize("scene", ["result", "fused", "empty"])
def test_las_reads_back_whole(scene, request, tmp_path):
    laspy = pytest.importorskip("laspy")
    found = request.getfixturevalue(scene)
    path, cloud = ss.write_cloud(found, tmp_path / "cloud.LAS"), ss.cloud_table(found)
    stored = laspy.read(path)
    np.testing.assert_allclose(stored.xyz, cloud[["x", "y", "z"]], atol=1e-4)
    for name in CARRIED:
        np.testing.assert_allclose(stored[name], cloud[name], rtol=1e-6)
    assert stored["bounce"].tolist() == [CODES[bounce] for bounce in cloud["bounce"]]


def test_las_states_its_coordinates_as_its_point_format_requires(result, tmp_path):
    """Read from the bytes, at the offsets of the LAS 1.4 header and its variable length records."""
    pytest.importorskip("laspy")
    content = ss.write_cloud(result, tmp_path / "cloud.las").read_bytes()
    (encoding,) = struct.unpack_from("<H", content, 6)
    start, _, count, point_format = struct.unpack_from("<HIIB", content, 94)
    records = {}
    for _ in range(count):
        owner, number, length = struct.unpack_from("<2x16sHH", content, start)
        records[owner.rstrip(b"\0"), number] = content[start + 54 : start + 54 + length]
        start += 54 + length
    assert point_format == 7 and encoding & 1 << 4
    assert re.fullmatch(rb'LOCAL_CS\[.*UNIT\["metre",1\].*\]\0', records[b"LASF_Projection", 2112])


def test_a_failure_leaves_the_earlier_outputs_whole(fused, result, tmp_path, monkeypatch):
    ss.write_outputs(fused, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr("sarsparse.render.outputs.write_report", lambda *_: (tmp_path / "no/room").touch())
    with pytest.raises(ss.InputError, match="cannot write"):
        ss.write_outputs(result, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_other_files_are_never_replaced_unasked(result, tmp_path):
    for name, write in (("mine.ply", ss.write_cloud), ("mine.html", ss.report)):
        (tmp_path / name).write_text("mine")
        with pytest.raises(ss.InputError, match="already exists"):
            write(result, tmp_path / name)
        assert (tmp_path / name).read_text() == "mine"
    with pytest.raises(ss.InputError, match=r"\.ply or \.las"):
        ss.write_cloud(result, tmp_path / "cloud.xyz")


def test_a_saved_result_rebuilds_the_same_report(fused, tmp_path):
    page = ss.report(fused, tmp_path / "report.html").read_bytes()
    saved = ss.read_netcdf(ss.save(fused, tmp_path / "result.nc"))
    assert ss.report(saved, tmp_path / "report.html").read_bytes() == page


@given(st.text("=+-@ \t\r\n;,\"'aé1", min_size=1, max_size=8))
def test_no_cell_starts_a_formula_whatever_the_separator(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    write_csv(pd.DataFrame({"x": [1.5], "target": [name]}), path)
    for delimiter in ";\t,":
        with path.open(newline="", encoding="utf-8") as file:
            rows = list(csv.reader(file, delimiter=delimiter))
        formulas = [cell for row in rows for cell in row if re.match(r"\s*[-=+@]", cell)]
        assert not formulas
    assert rows[1][1].replace("'", "") == name.replace("'", "")


def test_the_index_joins_targets_and_keeps_their_names_as_text(result, by_l1, tmp_path):
    sizes = {"length": 4.5, "width": 1.8, "heading_deg": 3.0}
    car = result.assign({f"footprint_{name}": value for name, value in sizes.items()})
    results = {"=SUM(A1)": car, "<b>van</b>": by_l1}
    write_index(results, dict(zip(results, ("a #1/report.html", "b/report.html"), strict=True)), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == set(INDEX_NAMES)
    targets, rows = (pd.read_csv(tmp_path / name) for name in ("targets.csv", "scatterers.csv"))
    assert targets["target"].tolist() == ["'=SUM(A1)", "<b>van</b>"]
    np.testing.assert_equal(targets[["footprint_length", "certain"]].to_numpy(), [[4.5, 1], [np.nan, np.nan]])
    assert rows["target"].value_counts().tolist() == [result.sizes["scatterer"], 1]
    page = (tmp_path / "index.html").read_text("utf-8")
    assert "&lt;b&gt;van" in page and "<b>van" not in page
    assert 'href="./a%20%231/report.html"' in page and "4.50 × 1.80 m" in page
