"""A frame of east, north and up at a place on the WGS 84 ellipsoid."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

_RADIUS = 6_378_137.0  # m, of the equator
_FLATTENING = 1 / 298.257223563
_ECCENTRICITY2 = _FLATTENING * (2 - _FLATTENING)


def geodetic(position: np.ndarray) -> np.ndarray:
    """(..., 3) latitude and longitude in degrees, and height in metres, of Earth-centred positions."""
    x, y, z = np.moveaxis(position, -1, 0)
    from_axis = np.hypot(x, y)
    latitude = np.arctan2(z, from_axis)
    for _ in range(8):  # each step gains over two digits
        latitude = np.arctan2(z + _ECCENTRICITY2 * _normal_radius(latitude) * np.sin(latitude), from_axis)
    height = from_axis * np.cos(latitude) + z * np.sin(latitude) - _RADIUS**2 / _normal_radius(latitude)
    return np.stack([np.degrees(latitude), np.degrees(np.arctan2(y, x)), height], -1)


def _normal_radius(latitude: np.ndarray) -> np.ndarray:
    """From the surface to the polar axis along the vertical, m."""
    return _RADIUS / np.sqrt(1 - _ECCENTRICITY2 * np.sin(latitude) ** 2)


class Origin(NamedTuple):
    """Where on Earth x = y = z = 0 lies, with x east, y north and z up."""

    latitude: float  # degrees
    longitude: float  # degrees
    height: float  # m above the ellipsoid

    @classmethod
    def of(cls, attrs: Mapping[Any, Any]) -> "Origin | None":
        """From the attributes of phase history or of a result, if they give one."""
        names = [f"origin_{name}" for name in cls._fields]
        return cls(*(float(attrs[name]) for name in names)) if set(names) <= attrs.keys() else None

    @property
    def attrs(self) -> dict[str, float]:
        """The inverse of `of`."""
        return {f"origin_{name}": value for name, value in self._asdict().items()}

    @property
    def axes(self) -> np.ndarray:
        """(3, 3) rows: east, north and up, in the Earth-centred frame."""
        latitude, longitude = np.radians([self.latitude, self.longitude])
        east = np.array([-np.sin(longitude), np.cos(longitude), 0])
        up = np.append(np.cos(latitude) * np.array([np.cos(longitude), np.sin(longitude)]), np.sin(latitude))
        return np.array([east, np.cross(up, east), up])

    def locate(self, positions: np.ndarray) -> np.ndarray:
        """`geodetic` of (..., 3) positions in this frame."""
        radius = _normal_radius(np.radians(self.latitude))
        center = (radius * np.array([1, 1, 1 - _ECCENTRICITY2]) + self.height) * self.axes[2]
        return geodetic(center + positions @ self.axes)
