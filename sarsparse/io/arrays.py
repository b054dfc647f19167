"""`from_arrays`: phase history from a user's own radar or simulation."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sarsparse import phase_history
from sarsparse.errors import InputError
from sarsparse.geometry import direction
from sarsparse.io.checks import check_phase_sign, check_shape, mend_geometry, signal_unit
from sarsparse.io.frequencies import frequency_grid
from sarsparse.io.passes import with_passes
from sarsparse.io.selection import polarization_name

# Wavefronts are flat to 13 µm at 50 m from the centre, and float64 still holds the range to 15 nm.
FAR_FIELD_RANGE = 1e8  # m


def from_arrays(
    signal: ArrayLike,
    frequency: ArrayLike,
    *,
    phase_sign: int,
    antenna: ArrayLike | None = None,
    reference_range: ArrayLike | None = None,
    azimuth: ArrayLike | None = None,
    elevation: ArrayLike | None = None,
    pass_id: ArrayLike = 1,
    polarization: ArrayLike = "HH",
) -> xr.Dataset:
    """Phase history from arrays. Give either `antenna`, or `azimuth` and `elevation` for the far field.

    Args:
        signal: (pulse, sample) complex, on any scale. (sample, pulse) serves too where the sizes differ.
        frequency: (sample,) Hz, rising or falling, and evenly spaced but for rounding and notches.
        phase_sign: −1 or +1, as in ``a · exp(phase_sign · j 4π f (|antenna − r| − reference_range) / c)``.
            It has no default because the wrong one mirrors the scene.
        antenna: (pulse, 3) phase-centre positions, m, with the scene centre at the origin and z up.
        reference_range: range of zero phase, m. None is the distance from the antenna to the origin.
        azimuth, elevation: direction from the scene to the radar, degrees from +x and from the xy plane.
        pass_id, polarization: whole numbers, and HH, VV, HV or VH. If all the pulses have one number, the
            passes are found from the geometry and numbered onward from it.

    The last five are each one value or (pulse,). The arrays are copied.
    """
    check_phase_sign(phase_sign)
    band = _real("frequency", frequency).squeeze()
    if band.ndim != 1 or not band.size:
        raise InputError(f"frequency must be one value for each sample, but has shape {band.shape}")
    samples = _oriented("signal", np.ma.asanyarray(signal), len(band))
    if samples.dtype.kind != "c":
        raise InputError(f"signal must be complex (I + jQ), but its type is {samples.dtype}")
    check_shape(*samples.shape)
    samples = np.ma.filled(samples, np.nan)
    if band[0] > band[-1]:
        band, samples = band[::-1], samples[:, ::-1]
    grid = frequency_grid(band)

    count, unit = len(samples), signal_unit(samples.real, samples.imag)
    with np.errstate(invalid="ignore"):  # a NaN or infinity marks a dead pulse
        table, live = mend_geometry(_geometry(count, antenna, reference_range, azimuth, elevation))
        samples = (samples if unit == 1 else samples / np.float64(unit)).astype(np.complex64, order="C")
    samples.imag *= -phase_sign
    samples[~live] = 0
    ph = phase_history.build(
        samples,
        sample=grid.places,
        antenna=table[:3].T,
        reference_range=table[3],
        start_frequency=grid.start,
        frequency_step=grid.step,
        sample_count=grid.places[-1] + 1,
        pass_id=_passes(pass_id, count),
        polarization=_polarizations(polarization, count),
        attrs={"source_format": "arrays"} | ({} if unit == 1 else {"signal_unit": unit}),
    )
    return with_passes(ph)


def _real(name: str, values: Any) -> np.ndarray:
    array = np.ma.asanyarray(values)
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must be real numbers, but its type is {array.dtype}")
    return np.ma.filled(array.astype(float), np.nan)


def _oriented(name: str, matrix: np.ndarray, width: int) -> np.ndarray:
    """The matrix with `width` columns, transposed if need be."""
    if matrix.ndim != 2 or width not in matrix.shape:
        raise InputError(f"{name} must have shape (pulses, {width}), not {matrix.shape}")
    return matrix if matrix.shape[1] == width else matrix.T


def _per_pulse(name: str, values: np.ndarray, count: int) -> np.ndarray:
    if values.squeeze().shape not in ((), (count,)):
        raise InputError(
            f"{name} must be one value or one for each of {count} pulses, not shape {values.shape}"
        )
    return np.broadcast_to(values.squeeze(), count)


def _geometry(count: int, antenna: Any, reference_range: Any, azimuth: Any, elevation: Any) -> np.ndarray:
    """(4, pulse): x, y, z and reference range, m."""
    if antenna is None and reference_range is None and azimuth is not None and elevation is not None:
        angles = {"azimuth": azimuth, "elevation": elevation}
        azimuth, elevation = (_per_pulse(name, _real(name, angle), count) for name, angle in angles.items())
        if (abs(elevation) > 90).any():
            raise InputError("elevation is measured from the xy plane, so it lies within ±90 degrees")
        position = FAR_FIELD_RANGE * direction(azimuth, elevation)
    elif antenna is not None and azimuth is None and elevation is None:
        position = _oriented("antenna", _real("antenna", antenna), 3)
        if len(position) != count:
            raise InputError(f"signal has {count} pulses, but antenna has {len(position)}")
    else:
        raise InputError("give either antenna (with reference_range if need be), or azimuth and elevation")
    ranges = np.linalg.norm(position, axis=1) if reference_range is None else reference_range
    return np.vstack([position.T, _per_pulse("reference_range", _real("reference_range", ranges), count)])


def _passes(pass_id: Any, count: int) -> np.ndarray:
    numbers = _per_pulse("pass_id", _real("pass_id", pass_id), count)
    if not ((abs(numbers) < 2**31) & (numbers == numbers.round())).all():
        raise InputError("pass_id must be whole numbers")
    return numbers


def _polarizations(polarization: Any, count: int) -> np.ndarray:
    names, index = np.unique(
        _per_pulse("polarization", np.asarray(polarization, str), count), return_inverse=True
    )
    return np.array([polarization_name(name) for name in names])[index]
