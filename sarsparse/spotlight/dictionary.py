"""The point-scatterer dictionary on a voxel grid, as an FFT operator or an array."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import compress
from math import prod
from typing import Any

import finufft
import numpy as np
import xarray as xr
from numba import get_num_threads
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from sarsparse.errors import InputError
from sarsparse.geometry import fit_grid
from sarsparse.grid import Grid
from sarsparse.spotlight._voxels import look_up, superpose
from sarsparse.spotlight.samples import Spotlight, Stack, spotlight

MAX_EXPLICIT_BYTES = 4e9
MAX_COLUMNS = 30_000_000
_SINGLE = 1e-5  # tolerance from which single precision will do
_MEASURE, _ESTIMATE = 0, 64  # FFTW's planning flags
_GUARD_CELLS = 2
_FEW_COLUMNS = 128  # up to which summing point-spread functions beats a pair of transforms
_EXACT_COLUMNS = 200_000  # larger dictionaries trade the last digits for a transform a quarter the size


class LatticeTransform:
    """Sums of exp(j · phases · n) between samples and a lattice of centred indices n, by NUFFT.

    Args:
        phases: (sample, 3) radians per lattice step along each axis.
        tolerance: relative error. From 1e-5 up, the work is in single precision.
        reused: whether it will run often enough to repay tuning the FFT.
    """

    def __init__(
        self, phases: np.ndarray, shape: tuple[int, ...], tolerance: float, reused: bool = False
    ) -> None:
        self.shape = shape
        self.dtype: Any = np.dtype(np.complex64 if tolerance >= _SINGLE else np.complex128)
        live = [axis for axis, count in enumerate(shape) if count > 1] or [0]
        self._modes = tuple(shape[axis] for axis in live)
        self._plan = finufft.Plan(
            1,
            self._modes,
            eps=tolerance,
            isign=-1,
            dtype=self.dtype,
            nthreads=get_num_threads(),
            fftw=_MEASURE if reused else _ESTIMATE,
            upsampfac=1.25 if tolerance >= 1e-9 else 2.0,
        )
        real = np.finfo(self.dtype).dtype
        self._plan.setpts(*(((phases[:, axis] + np.pi) % (2 * np.pi) - np.pi).astype(real) for axis in live))
        # The library counts from −(count // 2), which is off centre by a half for even counts.
        self._centring = np.exp(1j * phases @ ((np.array(shape) + 1) % 2 / 2)).astype(self.dtype)

    def to_lattice(self, samples: np.ndarray) -> np.ndarray:
        """Σ_samples samples · exp(−j · phases · n), with the lattice's shape."""
        return self._plan.execute((samples * self._centring.conj()).astype(self.dtype)).reshape(self.shape)

    def to_samples(self, lattice: np.ndarray) -> np.ndarray:
        """The adjoint of `to_lattice`."""
        modes = np.ascontiguousarray(lattice, self.dtype).reshape(self._modes)
        return self._plan.execute_adjoint(modes) * self._centring


class _Columns:
    """The columns for one set of stacks, which the channels that share those stacks share too."""

    def __init__(self, spot: Spotlight, stacks: list[Stack], grid: Grid, tolerance: float | None) -> None:
        self.weights = np.concatenate([stack.weights.ravel() for stack in stacks]).astype(float)
        self.weights /= np.linalg.norm(self.weights)
        self.wavevectors = np.concatenate([s.wavevectors.reshape(-1, 3) for s in stacks]) @ spot.view.frame
        self.shape, self.phases = grid.shape, self.wavevectors * grid.steps
        self.tolerance = tolerance or (1e-13 if prod(grid.shape) <= _EXACT_COLUMNS else 1e-7)

    @cached_property
    def transform(self) -> LatticeTransform:
        # Single precision is asked for by iterative solvers.
        return LatticeTransform(self.phases, self.shape, self.tolerance, reused=self.tolerance >= _SINGLE)

    @cached_property
    def spread(self) -> np.ndarray:
        """psf(d) = Σ weight² exp(−j k · d) for voxel offsets d, flattened, from d = 0 on."""
        nx, ny, nz = self.shape
        transform = LatticeTransform(self.phases, (nx, 2 * ny - 1, 2 * nz - 1), self.tolerance)
        spread = transform.to_lattice(self.weights**2 * np.exp(-0.5j * (nx - 1) * self.phases[:, 0]))
        # Single precision, where that loses nothing, halves the memory that each product reads.
        dtype = np.complex64 if self.tolerance >= 1e-7 else complex
        return spread.ravel()[spread[0].size // 2 :].astype(dtype, copy=False)

    @cached_property
    def keys(self) -> np.ndarray:
        """(N,) the offset in `spread` of each voxel from the first."""
        nx, ny, nz = self.shape
        x, y, z = np.ogrid[:nx, :ny, :nz]
        return ((x * (2 * ny - 1) + y) * (2 * nz - 1) + z).ravel()


class Dictionary(LinearOperator):
    """A[m, n] = weight_m · exp(j k_m · q_n) for one polarization: unit-norm columns, one for each voxel.

    q_n is the voxel's offset from the box centre, and columns run in C order over (x, y, z). Column n is the
    response of a scatterer at `positions(n)`, which is the voxel shifted by the wavefront's curvature.

    Attributes:
        data: (M,) the samples y that go with this dictionary, with white noise.
    """

    trust_adjoint = True  # so that `fbmp` spends no transform on testing it

    def __init__(self, spot: Spotlight, grid: Grid, channel: int, columns: _Columns) -> None:
        self.grid, self.polarization = grid, spot.polarizations[channel]
        self._spot, self._columns = spot, columns
        samples = [stack.samples[stack.channels == channel].ravel() for stack in spot.stacks]
        self.data = np.concatenate(samples).astype(complex) * spot.scale[channel]
        super().__init__(complex, (len(self.data), prod(grid.shape)))

    @classmethod
    def of_channels(cls, spot: Spotlight, grid: Grid, tolerance: float | None = None) -> list["Dictionary"]:
        """One for each polarization of `spot`."""
        held = [
            tuple(channel in stack.channels for stack in spot.stacks) for channel in range(len(spot.scale))
        ]
        shared = {own: _Columns(spot, list(compress(spot.stacks, own)), grid, tolerance) for own in set(held)}
        return [cls(spot, grid, channel, shared[own]) for channel, own in enumerate(held)]

    def _matvec(self, x: np.ndarray) -> np.ndarray:
        return self._columns.weights * self._columns.transform.to_samples(x)

    def _rmatvec(self, y: np.ndarray) -> np.ndarray:
        return self._columns.transform.to_lattice(self._columns.weights * y.ravel()).ravel()

    def gram(self, rows: ArrayLike, columns: ArrayLike) -> np.ndarray:
        """The block (AᴴA)[rows, columns], looked up in the point-spread function."""
        first, second = (self._columns.keys.take(np.asarray(i, int)) for i in (rows, columns))
        block = np.empty((len(first), len(second)), self._columns.spread.dtype)
        look_up(self._columns.spread, first, second, block)
        return block

    def gram_product(self, columns: ArrayLike, values: ArrayLike) -> np.ndarray:
        """(N,) AᴴA x, for the x that is `values` at `columns` and zero elsewhere."""
        columns, values = np.broadcast_arrays(np.asarray(columns, int), np.asarray(values, complex))
        image, keys, depth = np.zeros(self.shape[1], complex), self._columns.keys, self.grid.shape[2]
        if len(columns) > _FEW_COLUMNS:
            np.add.at(image, columns, values)
            return self._rmatvec(self._matvec(image))
        spread, sources, threads = self._columns.spread, keys.take(columns), get_num_threads()
        lines, parts = (np.array_split(a, threads) for a in (keys[::depth].copy(), image.reshape(-1, depth)))
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda own, out: superpose(spread, own, sources, values.copy(), out), lines, parts))
        return image

    def column_norms(self) -> np.ndarray:
        """(N,) ones."""
        return np.ones(self.shape[1])

    def positions(self, columns: ArrayLike) -> np.ndarray:
        """(..., 3) true positions, m, of the scatterers that these columns stand for."""
        return self._spot.to_world(
            (self.grid.positions(columns) - self._spot.center) @ self._spot.view.frame.T
        )

    def toarray(self) -> np.ndarray:
        """The (M, N) matrix itself."""
        size = 16 * prod(self.shape)
        if size > MAX_EXPLICIT_BYTES:
            raise InputError(
                f"an explicit {self.shape[0]} × {self.shape[1]} dictionary needs {size / 1e9:.3g} GB and the "
                f"limit is {MAX_EXPLICIT_BYTES / 1e9:g} GB: use explicit=False or a smaller grid"
            )
        x, y, z = (
            np.exp(1j * np.outer(wavenumber, axis - middle))
            for wavenumber, axis, middle in zip(
                self._columns.wavevectors.T, self.grid.axes, self.grid.center, strict=True
            )
        )
        plane = self._columns.weights[:, None, None] * x[:, :, None] * y[:, None, :]
        return (plane[..., None] * z[:, None, None, :]).reshape(self.shape)


def dictionaries(ph: xr.Dataset, grid: Grid, tolerance: float | None = None) -> list[Dictionary]:
    """One `Dictionary` for each polarization of `ph`, which is taken as one coherent look.

    To solve them with one support: ``fbmp(As, [A.data for A in As])``.
    """
    grid = fit_grid(ph, grid)
    if (columns := prod(grid.shape)) > MAX_COLUMNS:
        raise InputError(
            f"a dictionary of {columns:.3g} voxels needs {columns * 2.5e-7:.3g} GB and the limit is "
            f"{MAX_COLUMNS:.3g} voxels: use a larger spacing or a smaller size"
        )
    return Dictionary.of_channels(spotlight(ph, grid, _GUARD_CELLS), grid, tolerance)


def dictionary(ph: xr.Dataset, grid: Grid, explicit: bool = False, polarization: str | None = None) -> Any:
    """The dictionary A of one look: a `Dictionary` operator or, if `explicit`, an (M, N) array.

    `polarization` defaults to the first present. In y = A x, x is on the data's own scale.
    """
    operators = {operator.polarization: operator for operator in dictionaries(ph, grid)}
    name = polarization or next(iter(operators))
    if name not in operators:
        raise InputError(f"polarization {name!r} is not in the data, which has {', '.join(operators)}")
    return operators[name].toarray() if explicit else operators[name]


def measurements(ph: xr.Dataset, grid: Grid, polarization: str | None = None) -> np.ndarray:
    """(M,) the samples y that go with `dictionary` of the same arguments."""
    return dictionary(ph, grid, polarization=polarization).data
