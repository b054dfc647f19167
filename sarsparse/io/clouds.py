"""Point clouds as PLY and LAS. Each takes a table with x, y, z and further columns of floats or uint8."""

from pathlib import Path

import numpy as np
import pandas as pd

from sarsparse.errors import InputError
from sarsparse.geodesy import Origin

_PLY_TYPES = {"float64": "double", "float32": "float", "uint8": "uchar"}
_LAS_STEP = 1e-4  # m
_SCENE_FRAME = 'LOCAL_CS["Scene frame",LOCAL_DATUM["Scene origin",32767],UNIT["metre",1]]'
# East, north and up from a place on WGS 84. Only the second version of WKT can say that.
_EARTH_FRAME = (
    'PROJCRS["Scene frame",BASEGEOGCRS["WGS 84",DATUM["World Geodetic System 1984",'
    'ELLIPSOID["WGS 84",6378137,298.257223563]],ID["EPSG",4979]],'
    'CONVERSION["Scene origin",METHOD["Geographic/topocentric conversions",ID["EPSG",9837]],'
    'PARAMETER["Latitude of topocentric origin",{0!r},ANGLEUNIT["degree",0.017453292519943295],'
    'ID["EPSG",8834]],'
    'PARAMETER["Longitude of topocentric origin",{1!r},ANGLEUNIT["degree",0.017453292519943295],'
    'ID["EPSG",8835]],'
    'PARAMETER["Ellipsoidal height of topocentric origin",{2!r},LENGTHUNIT["metre",1],ID["EPSG",8836]]],'
    'CS[Cartesian,3],AXIS["topocentric East (U)",east],AXIS["topocentric North (V)",north],'
    'AXIS["topocentric height (W)",up],LENGTHUNIT["metre",1]]'
)
_COLOURS = ("red", "green", "blue")


def write_ply(table: pd.DataFrame, path: Path, origin: Origin | None) -> None:
    """Binary PLY, with a vertex property for each column."""
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {name} {value!r}" for name, value in (origin.attrs if origin else {}).items()),
        f"element vertex {len(table)}",
        *(f"property {_PLY_TYPES[dtype.name]} {name}" for name, dtype in table.dtypes.items()),
        "end_header\n",
    ]
    records = table.to_records(index=False)
    path.write_bytes("\n".join(header).encode() + records.astype(records.dtype.newbyteorder("<")).tobytes())


def write_las(table: pd.DataFrame, path: Path, origin: Origin | None) -> None:
    """LAS 1.4, with an extra dimension for each column but position and colour."""
    try:
        import laspy
    except ImportError as error:
        raise InputError("writing LAS needs laspy: pip install 'sarsparse[las]'") from error
    positions, extras = table[["x", "y", "z"]].to_numpy(), table.drop(columns=["x", "y", "z", *_COLOURS])
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.global_encoding.wkt = True  # point formats from 6 on must state their coordinates so
    frame = _EARTH_FRAME.format(*origin) if origin else _SCENE_FRAME
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(frame))
    header.scales, header.offsets = np.full(3, _LAS_STEP), positions[:1].sum(axis=0).round()
    header.add_extra_dims([laspy.ExtraBytesParams(name, dtype) for name, dtype in extras.dtypes.items()])
    cloud = laspy.LasData(header)
    cloud.xyz = positions
    cloud.return_number = cloud.number_of_returns = np.ones(len(table), np.uint8)
    for name, column in extras.items():
        cloud[name] = column.to_numpy()
    for name in _COLOURS:
        cloud[name] = table[name].to_numpy(np.uint16) * 257
    cloud.write(path)
