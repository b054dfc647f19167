"""Point clouds as PLY and LAS. Each takes a table with x, y, z and further columns of float32 or uint8."""

from pathlib import Path

import numpy as np
import pandas as pd

from sarsparse.errors import InputError

_PLY_TYPES = {"float64": "double", "float32": "float", "uint8": "uchar"}
_LAS_STEP = 1e-4  # m
_SCENE_FRAME = 'LOCAL_CS["Scene frame",LOCAL_DATUM["Scene origin",32767],UNIT["metre",1]]'
_COLOURS = ("red", "green", "blue")


def write_ply(table: pd.DataFrame, path: Path) -> None:
    """Binary PLY, with a vertex property for each column."""
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(table)}",
        *(f"property {_PLY_TYPES[dtype.name]} {name}" for name, dtype in table.dtypes.items()),
        "end_header\n",
    ]
    records = table.to_records(index=False)
    path.write_bytes("\n".join(header).encode() + records.astype(records.dtype.newbyteorder("<")).tobytes())


def write_las(table: pd.DataFrame, path: Path) -> None:
    """LAS 1.4, with an extra dimension for each column but position and colour."""
    try:
        import laspy
    except ImportError as error:
        raise InputError("writing LAS needs laspy: pip install 'sarsparse[las]'") from error
    positions, extras = table[["x", "y", "z"]].to_numpy(), table.drop(columns=["x", "y", "z", *_COLOURS])
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.global_encoding.wkt = True  # point formats from 6 on must state their coordinates so
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(_SCENE_FRAME))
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
