import copy
import pickle
import re
from functools import partial

import laspy
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from sarkit import cphd, wgs84
from sarkit.verification import CphdConsistency

import sarsparse as ss
from sarsparse.geodesy import Origin

C = 299_792_458.0
PLACE = (39.78, -84.08, 240.0)
ORIGIN = wgs84.geodetic_to_cartesian(PLACE)
AXES = np.array([wgs84.east(PLACE), wgs84.north(PLACE), wgs84.up(PLACE)])
PULSES, SAMPLES, GUARD, STEP, START = 81, 128, 14, 6e6, 9.2e9
ELEVATIONS = (43.4, 43.8, 44.5, 45.7)  # uneven, so that no height is an exact alias of another
VECTORS = ("TxPos", "TxVel", "RcvPos", "RcvVel", "SRPPos")
SCALARS = (
    "TxTime",
    "RcvTime",
    "AmpSF",
    "aFDOP",
    "aFRR1",
    "aFRR2",
    "FX1",
    "FX2",
    "TOA1",
    "TOA2",
    "TDTropoSRP",
)


def describe_vectors(root):
    """Rewrite the PVP section, and return its dtype."""
    formats = (
        dict.fromkeys(VECTORS, "3f8") | dict.fromkeys((*SCALARS, "SC0", "SCSS"), "f8") | {"SIGNAL": "i8"}
    )
    del root["PVP"]
    offset = 0
    for name, dtype in ((name, np.dtype(form)) for name, form in formats.items()):
        root["PVP"][name] = {"Offset": offset, "Size": dtype.itemsize // 8, "dtype": dtype}
        offset += dtype.itemsize // 8
    root["Data"]["NumBytesPVP"] = 8 * offset
    return cphd.get_pvp_dtype(root.elem.getroottree())


def fly(dtype, scene, elevation, wander):
    """Four degrees of a circle. `wander` moves the reference point and the frequency grid as it goes."""
    pvp, sway = np.zeros(PULSES, dtype), wander * np.linspace(-1, 1, PULSES)
    pvp["TxTime"] = np.linspace(0, 5, PULSES)
    pvp["RcvTime"] = pvp["TxTime"] + 2 * 10158 / C
    for end in ("Tx", "Rcv"):
        before, now, after = (
            scene.flight(40 + 0.8 * (pvp[f"{end}Time"] + lag), elevation) for lag in (-0.01, 0, 0.01)
        )
        pvp[f"{end}Pos"], pvp[f"{end}Vel"] = ORIGIN + now @ AXES, (after - before) / 0.02 @ AXES
    pvp["SRPPos"] = ORIGIN + np.outer(sway, [2, 1, 0]) @ AXES
    pvp["SC0"], pvp["SCSS"] = START + 1.7 * STEP * sway, STEP * (1 + 0.004 * sway)
    pvp["FX1"], pvp["FX2"] = (pvp["SC0"] + index * pvp["SCSS"] for index in (GUARD, SAMPLES - 1 - GUARD))
    pvp["TOA1"], pvp["TOA2"], pvp["SIGNAL"] = -0.35 / STEP, 0.35 / STEP, 1
    return pvp


def describe_scene(root, pvp, sign):
    for name in ("Antenna", "SupportArray", "TxRcv", "GeoInfo"):
        del root[name]
    del root["Data"]["SupportArray"]
    root["Data"]["NumSupportArrays"] = 0
    low, high = pvp["FX1"].min(), pvp["FX2"].max()
    root["CollectionID"]["CollectType"] = "MONOSTATIC"
    root["Global"]["SGN"] = sign
    root["Global"]["Timeline"]["TxTime2"] = 5.0
    root["Global"]["FxBand"] = {"FxMin": low, "FxMax": high}
    root["Global"]["TOASwath"] = {"TOAMin": pvp["TOA1"][0], "TOAMax": pvp["TOA2"][0]}
    corners = 5 * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
    del root["SceneCoordinates"]
    root["SceneCoordinates"] = {
        "EarthModel": "WGS_84",
        "IARP": {"ECF": ORIGIN, "LLH": PLACE},
        "ReferenceSurface": {"Planar": {"uIAX": AXES[0], "uIAY": AXES[1]}},
        "ImageArea": {"X1Y1": corners[0], "X2Y2": corners[2]},
        "ImageAreaCornerPoints": wgs84.cartesian_to_geodetic(ORIGIN + corners @ AXES[:2])[:, :2],
        "ImageGrid": {
            "IARPLocation": (49.5, 49.5),
            "IAXExtent": {"LineSpacing": 0.1, "FirstLine": 0, "NumLines": 100},
            "IAYExtent": {"SampleSpacing": 0.1, "FirstSample": 0, "NumSamples": 100},
        },
    }
    root["Dwell"]["CODTime"][0]["CODTimePoly"] = [[2.5]]
    root["Dwell"]["DwellTime"][0]["DwellTimePoly"] = [[4.9]]
    parameters = root["Channel"]["Parameters"][0]
    for name in ("ImageArea", "Antenna", "TxRcv", "NoiseLevel", "Polarization"):
        del parameters[name]
    parameters["RefVectorIndex"], parameters["TOASaved"] = PULSES // 2, 0.7 / STEP
    parameters["FxC"], parameters["FxBW"] = (low + high) / 2, high - low


def describe_channels(root, channels, form, sizes):
    root["Data"]["SignalArrayFormat"], root["Data"]["NumCPHDChannels"] = form, len(channels)
    for section, name in (("Data", "Channel"), ("Channel", "Parameters")):
        for _ in channels[1:]:
            root[section][name][0].elem.addnext(copy.deepcopy(root[section][name][0].elem))
    root["Channel"]["RefChId"] = channels[0]
    for index, channel in enumerate(channels):
        layout, parameters = root["Data"]["Channel"][index], root["Channel"]["Parameters"][index]
        layout["Identifier"] = parameters["Identifier"] = channel
        layout["NumVectors"], layout["NumSamples"] = PULSES, SAMPLES
        layout["SignalArrayByteOffset"], layout["PVPArrayByteOffset"] = (index * size for size in sizes)
        parameters["Polarization"] = {"TxPol": channel[0], "RcvPol": channel[1]}


def record(pvp, scene, sign, form, noise, seed, late):
    """The scene by the standard's own signal model, with the scale of each vector put in its AmpSF."""
    frequency = pvp["SC0"][:, None] + pvp["SCSS"][:, None] * np.arange(SAMPLES)
    ends = pvp["TxPos"], pvp["RcvPos"]
    signal = noise * np.random.default_rng(seed).normal(size=(PULSES, SAMPLES, 2)) @ [1, 1j]
    for point, amplitude in zip(ORIGIN + scene.points @ AXES, (1, -0.5j * sign), strict=True):
        path = sum(
            np.linalg.norm(end - point, axis=1) - np.linalg.norm(end - pvp["SRPPos"], axis=1) for end in ends
        )
        signal += amplitude * np.exp(sign * 2j * np.pi * frequency * (path / C + late)[:, None])
    pvp["AmpSF"] = np.linspace(1.6, 2, PULSES) / {"CF8": 7, "CI4": 30_000, "CI2": 127}[form]
    signal /= pvp["AmpSF"][:, None]
    if form == "CF8":
        return signal.astype("c8")
    dtype = cphd.binary_format_string_to_dtype(form)
    return np.stack([signal.real, signal.imag], -1).round().astype(dtype["real"]).view(dtype)[..., 0]


def write_cphd(
    measured,
    scene,
    path,
    version="1.1.0",
    sign=-1,
    form="CF8",
    channels=("HH",),
    number=1,
    wander=0,
    noise=0,
    late=0,
    aim=None,
    edit=None,
):
    xml = etree.parse(measured / f"cphd/example-cphd-{version}.xml")
    root = cphd.ElementWrapper(xml.getroot())
    pvp = fly(describe_vectors(root), scene, ELEVATIONS[number - 1], wander)
    if aim is not None:  # the reference point moves toward the radar, and the swath stays on the scene
        pvp["SRPPos"] += aim @ AXES
        for end in ("TOA1", "TOA2"):
            pvp[end] += 2 * np.linalg.norm(aim) / C
    signal = record(pvp, scene, sign, form, noise, number, late)
    describe_scene(root, pvp, sign)
    describe_channels(root, channels, form, (signal.nbytes, pvp.nbytes))
    start = root["Global"]["Timeline"]["CollectionStart"]
    root["Global"]["Timeline"]["CollectionStart"] = start.replace(hour=number)
    root["ReferenceGeometry"] = cphd.compute_reference_geometry(xml, pvp)
    if edit:
        edit(root, pvp)
    with path.open("wb") as file, cphd.Writer(file, cphd.Metadata(xmltree=xml)) as writer:
        for channel in channels:
            writer.write_pvp(channel, pvp)
            writer.write_signal(channel, signal)
    return path


@pytest.fixture(scope="module")
def write(measured, scene):
    return partial(write_cphd, measured, scene)


@pytest.mark.parametrize(("version", "sign"), [("1.0.1", 1), ("1.1.0", -1)])
def test_the_written_scene_passes_the_checks_of_sarkit(version, sign, write, tmp_path):
    with write(tmp_path / "a.cphd", version, sign, channels=("HH", "VV")).open("rb") as file:
        checker = CphdConsistency.from_file(file, thorough=True)
        checker.check()
    assert checker.failures(omit_passed_sub=True) == {}


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(
    ("version", "form", "error"), [("1.0.1", "CF8", 1e-4), ("1.1.0", "CI4", 1e-4), ("1.1.0", "CI2", 0.012)]
)
def test_samples_match_the_scene_in_east_north_up(version, form, error, sign, write, scene, tmp_path):
    ph = ss.load(write(tmp_path / "a.cphd", version, sign, form))
    assert scene.misfit(ph) < error
    assert ph.sizes["sample"] == SAMPLES - 2 * GUARD
    assert [ph.attrs[f"origin_{name}"] for name in ("latitude", "longitude", "height")] == pytest.approx(
        PLACE
    )
    assert scene.misfit(pickle.loads(pickle.dumps(ph.isel(pulse=[70, 9, 30])))) < error


def test_a_reference_point_and_band_that_vary_by_vector(write, scene, tmp_path):
    ph = ss.load(write(tmp_path / "a.cphd", sign=1, wander=1))
    assert len(set(ph["start_frequency"].values)) == 1
    assert scene.misfit(ph.isel(pulse=slice(5, None))) < 3e-3


def test_files_become_passes_in_order_of_time(write, scene, tmp_path):
    write(tmp_path / "a.CPHD", number=2, channels=("VV", "HV", "HH"))
    write(tmp_path / "b.cphd", channels=("HH",))
    (tmp_path / "copy.cphd").write_bytes(write(tmp_path / "c.cphd", sign=1, channels=("VV",)).read_bytes())
    ph = ss.load(tmp_path)
    assert ph["pass_id"].values[::PULSES].tolist() == [1, 1, 2, 2]
    assert ph["polarization"].values[::PULSES].tolist() == ["HH", "VV", "VV", "HH"]
    assert scene.misfit(ph) < 1e-4
    part = ss.load(tmp_path, passes=2, azimuth=(41, 42), polarizations="HV")
    assert part.sizes["pulse"] == 20 and part["elevation"].values == pytest.approx(43.8)


def test_vectors_without_signal_are_dead(write, tmp_path):
    def edit(root, pvp):
        pvp["SIGNAL"][3], pvp["RcvPos"][8] = 0, np.nan

    assert ss.describe(ss.load(write(tmp_path / "a.cphd", edit=edit))).dead_pulses == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"CPHD/1.1.0", b"CPHD/0.3  ", "version '0.3'"),
        (b">MONOSTATIC<", b">BISTATIC  <", "is BISTATIC"),
        (b"Type>FX</DomainType>\n ", b"Type>TOA</DomainType>\n", "is TOA"),
        (b"<TxPol>H<", b"<TxPol>X<", "polarization X:H"),
        (b"Vectors>81<", b"Vectors>99<", "does not fit"),
    ],
)
def test_other_kinds_are_refused_by_name(old, new, cause, write, tmp_path):
    path = write(tmp_path / "a.cphd")
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ss.InputError, match=f"a.cphd.*{cause}"):
        ss.load(path)


@pytest.fixture(scope="module")
def good(write, tmp_path_factory):
    return write(tmp_path_factory.mktemp("good") / "a.cphd", form="CI2").read_bytes()


@settings(max_examples=60)
@given(data=st.data())
def test_damaged_files(good, scene, tmp_path_factory, data):
    scene.check_damage(good, tmp_path_factory.mktemp("damaged") / "a.cphd", data)


@pytest.mark.parametrize("sign", [-1, 1])
def test_four_noisy_passes_reconstruct_to_the_true_positions(sign, write, scene, tmp_path):
    ph = ss.load([write(tmp_path / f"{n}.cphd", sign=sign, number=n, noise=1) for n in (1, 2, 3, 4)])
    result = ss.reconstruct(ph, ss.Grid((0, -0.5, 0.85), (4, 4, 1.4)))
    found = np.column_stack([result[axis] for axis in "xyz"])[result["probability"].values > 0.5]
    assert found[np.argsort(-found[:, 0])] == pytest.approx(scene.points, abs=0.01)


def by(collector, declared=None, delay=0):
    def edit(root, pvp):
        root["CollectionID"]["CollectorName"] = collector
        root["Global"]["SGN"] = declared or root["Global"]["SGN"]
        pvp["TDTropoSRP"] = delay

    return edit


def test_the_sign_of_capella_and_a_stated_sign(write, scene, tmp_path):
    capella = write(tmp_path / "a.cphd", sign=-1, edit=by("capella-13", declared=1))
    assert scene.misfit(ss.load(capella)) < 1e-4
    assert "phase sign was taken as -1" in str(ss.describe(ss.load(capella)))
    mended = write(tmp_path / "b.cphd", sign=1, edit=by("capella-20"))
    assert scene.misfit(ss.load(mended, phase_sign=1)) < 1e-4
    other = write(tmp_path / "c.cphd", sign=-1, edit=by("other", declared=1))
    assert scene.misfit(ss.load(other)) > 1 and scene.misfit(ss.load(other, phase_sign=-1)) < 1e-4


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(("collector", "left_in"), [("Umbra-05", True), ("other", False)])
def test_the_delay_of_the_troposphere(collector, left_in, sign, write, scene, tmp_path):
    delay = np.linspace(25e-9, 25.1e-9, PULSES)
    path = write(tmp_path / "a.cphd", sign=sign, late=left_in * delay, edit=by(collector, delay=delay))
    assert scene.misfit(ss.load(path)) < 1e-4


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("wander", [0, 1])
def test_a_swath_that_lies_beyond_the_reference_point(wander, sign, write, scene, tmp_path):
    aim = 14 * scene.flight(42, 43.4)[0] / 10158
    ph = ss.load(write(tmp_path / "a.cphd", sign=sign, wander=wander, aim=aim))
    assert scene.misfit(ph.assign(antenna=ph["antenna"] + aim)) < 0.03  # the frames are turned by 2 µrad
    near, far = ss.Grid((0, 0, 0), (1, 1, 0)), ss.Grid(-aim, (1, 1, 0))
    assert ss.backproject(ph, far).notnull().all()
    with pytest.raises(ss.InputError, match="outside the unambiguous scene.*in range"):
        ss.backproject(ph, near)
    assert ss.backproject(ss.load(ss.save(ph, tmp_path / "a.nc")), far).notnull().all()


def test_a_swath_that_the_samples_cannot_hold_is_not_believed(write, tmp_path):
    def edit(root, pvp):
        pvp["TOA1"], pvp["TOA2"] = 3 / STEP, 5.3 / STEP

    ph = ss.load(write(tmp_path / "a.cphd", edit=edit))
    assert ph["swath_end"].values == pytest.approx(C / 4 / STEP)


def test_channels_that_start_a_moment_apart_are_one_pass(write, tmp_path):
    def later(seconds):
        def edit(root, pvp):
            pvp["TxTime"] += seconds

        return edit

    for channel, seconds in ("HH", 0.499), ("VV", 0.501), ("HV", 60):
        write(tmp_path / f"{channel}.cphd", channels=(channel,), edit=later(seconds))
    assert ss.load(tmp_path, polarizations="HH VV HV")["pass_id"].values[::PULSES].tolist() == [1, 1, 2]


def test_channels_that_cannot_be_used_are_passed_over(write, scene, tmp_path):
    ph = ss.load(write(tmp_path / "a.cphd", channels=("XH", "VV")))
    assert set(ph["polarization"].values) == {"VV"} and scene.misfit(ph) < 1e-4
    assert "Passed over, since channel 'XH' has polarization X:H" in str(ss.describe(ph))


@pytest.mark.parametrize(("sent", "taken"), [("UNSPECIFIED", "HH"), ("V", "VV")])
def test_an_unspecified_polarization_loads(sent, taken, write, tmp_path):
    def edit(root, pvp):
        root["Channel"]["Parameters"][0]["Polarization"] = {"TxPol": sent, "RcvPol": "UNSPECIFIED"}

    ph = ss.load(write(tmp_path / "a.cphd", edit=edit))
    assert set(ph["polarization"].values) == {taken}
    assert f"was taken as {taken}" in ss.reconstruct(ph, ss.Grid((0, 0, 0), (2, 2, 0))).attrs["notes"]


def test_tables_and_clouds_say_where_on_earth_they_are(write, scene, tmp_path):
    result = ss.reconstruct(ss.load(write(tmp_path / "a.cphd", noise=1)), ss.Grid((0, 0, 0), (6, 6, 0)))
    ss.write_outputs(result, tmp_path)
    table = pd.read_csv(tmp_path / "scatterers.csv")
    places = table[["latitude_deg", "longitude_deg", "ellipsoid_height"]].to_numpy()
    assert len(table) >= 2
    assert wgs84.geodetic_to_cartesian(places) == pytest.approx(
        ORIGIN + table[["x", "y", "z"]].to_numpy() @ AXES, abs=1e-3
    )
    cloud = laspy.read(ss.write_cloud(result, tmp_path / "cloud.las"))
    (frame,) = cloud.header.vlrs.get("WktCoordinateSystemVlr")
    assert list(map(float, re.findall(r'of topocentric origin",([-\d.]+)', frame.string))) == pytest.approx(
        PLACE
    )
    assert np.asarray(cloud.x) == pytest.approx(table["x"], abs=1e-4)
    assert np.asarray(cloud["longitude_deg"]) == pytest.approx(places[:, 1], abs=1e-9)


@given(st.floats(-90, 90), st.floats(-180, 180), st.floats(-500, 9000))
def test_places_match_those_of_sarkit(latitude, longitude, height):
    place, offset = (latitude, longitude, height), np.array([3e4, -2e4, 700])
    axes = np.array([wgs84.east(place), wgs84.north(place), wgs84.up(place)])
    found = wgs84.geodetic_to_cartesian(Origin(*place).locate(offset))
    assert found == pytest.approx(wgs84.geodetic_to_cartesian(place) + offset @ axes, abs=1e-5)
