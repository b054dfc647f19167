"""NetCDF files of phase history, images and results.

NetCDF has no complex type, so a complex variable gains a last dimension ``complex``: real, then imaginary.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.io.checks import MAX_UNPACKED_BYTES, check_band, check_shape, check_unpacked
from sarsparse.io.files import PathLike, Stamp, atomic, reading, refuse_existing
from sarsparse.io.lazy import BLOCK_SAMPLES, Samples, lazy_signal
from sarsparse.io.selection import Selection
from sarsparse.phase_history import POLARIZATIONS

FORMAT_VERSION = 1
MAX_RESULT_BYTES = 10_000_000_000  # above four channels of the largest grid

_VERSION = "sarsparse_format_version"
_PARTS = "complex"
_SIGNAL_DIMS = ("pulse", "sample")
_PER_PULSE = (
    "reference_range",
    "start_frequency",
    "frequency_step",
    "sample_count",
    "pass_id",
    "azimuth",
    "elevation",
)


def save(dataset: xr.Dataset | xr.DataArray, path: PathLike, overwrite: bool = False) -> Path:
    """Write phase history, an image or a result as NetCDF. The file appears whole or not at all.

    `load` opens saved phase history, and `read_netcdf` opens anything. Lazy samples are copied a block at a
    time. A DataArray becomes a Dataset of one variable, named "image" if it has no name.
    """
    target = Path(path).expanduser()
    if not overwrite:
        refuse_existing(target)
    if isinstance(dataset, xr.DataArray):
        dataset = dataset.to_dataset(name=dataset.name or "image")
    if not isinstance(dataset, xr.Dataset):
        raise InputError(f"save takes an xarray Dataset or DataArray, not {type(dataset).__name__}")
    _check_attributes(dataset)
    streamed = "signal" in _complex(dataset) and set(dataset["signal"].dims) == set(_SIGNAL_DIMS)
    rest = dataset.drop_vars("signal") if streamed else dataset
    stored = rest.drop_encoding().assign({name: _split(rest.variables[name]) for name in _complex(rest)})
    stored.attrs = dataset.attrs | {_VERSION: FORMAT_VERSION}
    if streamed:
        stored.attrs.pop("fingerprint", None)  # it stands for the files that the samples were in
    with atomic(target) as draft:
        stored.to_netcdf(draft, engine="h5netcdf")
        if streamed:
            _append_signal(draft, dataset["signal"].variable.transpose(*_SIGNAL_DIMS))
    return target


def _check_attributes(dataset: xr.Dataset) -> None:
    for attrs in (dataset.attrs, *(variable.attrs for variable in dataset.variables.values())):
        for name, value in attrs.items():
            if np.asarray(value).dtype.kind not in "iufUS":
                raise InputError(f"NetCDF attributes are text or real numbers, but {name} is {value!r}")


def _complex(dataset: xr.Dataset) -> list[Any]:
    return [name for name, variable in dataset.variables.items() if variable.dtype.kind == "c"]


def _split(variable: xr.Variable) -> xr.Variable:
    values = np.asarray(variable.values, order="C")
    return xr.Variable((*variable.dims, _PARTS), values[..., None].view(values.real.dtype), variable.attrs)


def _append_signal(path: Path, signal: xr.Variable) -> None:
    dims = (*_SIGNAL_DIMS, _PARTS)
    with h5netcdf.File(path, "a") as file:
        for name, size in zip(dims, (*signal.shape, 2), strict=True):
            if name not in file.dimensions:
                file.dimensions[name] = size
        stored = file.create_variable("signal", dims, np.finfo(signal.dtype).dtype)
        stored.attrs.update(signal.attrs)
        block = max(BLOCK_SAMPLES // max(signal.shape[1], 1), 1)
        for first in range(0, signal.shape[0], block):
            stored[first : first + block] = _split(signal[first : first + block]).values


def _restored(variable: xr.Variable) -> xr.Variable:
    """In memory, with complex numbers and text in the types that they were saved from."""
    values = variable.values
    if variable.dims[-1:] == (_PARTS,):
        joined = np.ascontiguousarray(values).view(np.result_type(values.dtype, np.complex64))
        return xr.Variable(variable.dims[:-1], joined[..., 0], variable.attrs)
    return xr.Variable(
        variable.dims, values.astype(str) if values.dtype == object else values, variable.attrs
    )


def _in_memory(stored: xr.Dataset) -> xr.Dataset:
    return xr.Dataset(
        {name: _restored(stored.variables[name]) for name in stored.data_vars},
        {name: _restored(stored.variables[name]) for name in stored.coords},
        {name: value for name, value in stored.attrs.items() if name != _VERSION},
    )


@contextmanager
def _opened(path: PathLike, limit: int, on_disk: str = "") -> Iterator[xr.Dataset]:
    """The file as stored, once its version and the size of all but the variable `on_disk` have passed."""
    with reading(path, "a NetCDF file"):
        with h5py.File(path, "r") as file:
            if _VERSION not in file.attrs:
                raise InputError("it was not written by sarsparse; from_arrays takes your own phase history")
            if (version := int(np.ravel(file.attrs[_VERSION])[0])) > FORMAT_VERSION:
                raise InputError(
                    f"it has format version {version}, and this sarsparse reads up to {FORMAT_VERSION}: "
                    "upgrade sarsparse"
                )
            if any(item.external or item.is_virtual for item in file.values()):
                raise InputError("some of its variables are kept in other files")
            if on_disk in file:
                check_shape(*file[on_disk].shape[:2])
            check_unpacked(sum(item.nbytes for name, item in file.items() if name != on_disk), limit)
        with xr.open_dataset(path, engine="h5netcdf", cache=False, decode_timedelta=False) as stored:
            yield stored


def read_netcdf(path: PathLike) -> xr.Dataset:
    """Read into memory whatever `save` wrote, with its complex variables complex again."""
    with _opened(Path(path).expanduser(), MAX_RESULT_BYTES) as stored:
        return _in_memory(stored)


def read(paths: Sequence[str], selection: Selection, autofocus: bool) -> tuple[xr.Dataset, list[Stamp]]:
    """Open saved phase history, leaving its samples on disk."""
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} are separate NetCDF files: load one at a time")
    file = Stamp.of(paths[0])
    with _opened(file.path, MAX_UNPACKED_BYTES, on_disk="signal") as stored:
        if "signal" not in stored or stored["signal"].dims != (*_SIGNAL_DIMS, _PARTS):
            raise InputError("it holds an image or a result, not phase history")
        signal = stored["signal"].variable
        ph = _in_memory(stored.drop_vars("signal"))
        _check_pulses(ph)
    samples = Samples(file, (signal.shape[0], signal.shape[1]), _parts, doubles=signal.dtype.itemsize > 4)
    lazy: dict[Any, Any] = {"signal": (_SIGNAL_DIMS, lazy_signal([samples]), signal.attrs)}
    return selection.apply(xr.Dataset(lazy | dict(ph.data_vars), ph.coords, ph.attrs)), [file]


def _check_pulses(ph: xr.Dataset) -> None:
    if ph["antenna"].shape != (ph.sizes["pulse"], 3):
        raise InputError("its antenna positions must be (pulse, 3)")
    for name in ("antenna", *_PER_PULSE):
        if ph[name].dims[:1] != ("pulse",) or not np.isfinite(ph[name].values).all():
            raise InputError(f"its {name} must be finite for every pulse")
    if not np.isin(ph["polarization"].values, POLARIZATIONS).all():
        raise InputError(f"its polarizations must be among {', '.join(POLARIZATIONS)}")
    check_band(ph["start_frequency"].values, ph["frequency_step"].values)


def _parts(path: str, rows: slice) -> tuple[np.ndarray, np.ndarray]:
    with h5py.File(path, "r") as file:
        block = file["signal"][rows]
    return block[..., 0], block[..., 1]
