"""``xarray.open_dataset(path, engine="sarsparse")``. xarray imports this on every open, so it stays light."""

from collections.abc import Iterable, Sequence
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint


class SarsparseBackend(BackendEntrypoint):
    """Opens whatever `sarsparse.load` does, with the same options."""

    description = (
        "Open SAR phase history: Gotcha, CVDomes, Backhoe, CPHD, MSTAR, SAMPLE and sarsparse's NetCDF"
    )

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        passes: int | Iterable[int] | None = None,
        azimuth: Sequence[float] | None = None,
        polarizations: str | Iterable[str] | None = None,
        autofocus: bool = True,
        phase_sign: int | None = None,
    ) -> xr.Dataset:
        from sarsparse.io.loader import load

        ph = load(filename_or_obj, passes, azimuth, polarizations, autofocus, phase_sign)
        return ph.drop_vars(drop_variables or (), errors="ignore")
