"""A table of scatterers of any kinds, as the fit holds them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sarsparse.model.scatterers import KINDS
from sarsparse.model.scatterers.kind import Kind

# Columns of `Scatterers.shape`: the position, the fading, and from OWN on the parameters of the row's kind.
U, V, W, SLOPE, CURVE, OWN = range(6)
FADING = slice(SLOPE, OWN)
SHAPES = OWN + max(len(kind.parameters) for kind in KINDS)


@dataclass(frozen=True)
class Scatterers:
    """Each fades as exp(slope · t + curve · (t² − ⅓)), where t runs from −1 to 1 across the look.

    Amplitudes are at baseband, so that moving a scatterer in range does not turn its phase.
    """

    shape: np.ndarray  # (scatterer, SHAPES)
    amplitude: np.ndarray  # (scatterer, channel) complex
    kind: np.ndarray  # (scatterer,) position in KINDS

    @classmethod
    def at(cls, positions: np.ndarray, channels: int) -> "Scatterers":
        """Steady points of zero amplitude at (scatterer, 3) apparent positions."""
        shape = np.zeros((len(positions), SHAPES))
        shape[:, :3] = positions
        return cls(shape, np.zeros((len(positions), channels), complex), np.zeros(len(positions), int))

    @property
    def table(self) -> np.ndarray:
        """(scatterer, SHAPES + 2 · channel) every real parameter."""
        return np.concatenate([self.shape, np.ascontiguousarray(self.amplitude).view(float)], axis=1)

    @property
    def position(self) -> np.ndarray:
        """(scatterer, 3) m."""
        return self.shape[:, :3]

    @property
    def power(self) -> np.ndarray:
        """(scatterer,) summed over channels."""
        return (abs(self.amplitude) ** 2).sum(axis=1)

    @cached_property
    def extent(self) -> np.ndarray:
        """(scatterer,) how far each is spread in cross-range, m."""
        extent = np.zeros(len(self))
        for kind, rows, own in self.shaped():
            extent[rows] = kind.extent(own)
        return extent

    def shaped(self) -> Iterator[tuple[Kind, np.ndarray, np.ndarray]]:
        """For each kind present that has parameters of its own: the kind, its rows, and their values."""
        for index in range(1, self.kind.max(initial=0) + 1):
            if len(rows := np.flatnonzero(self.kind == index)):
                yield KINDS[index], rows, self.shape[rows, OWN : OWN + len(KINDS[index].parameters)]

    def with_table(self, table: np.ndarray) -> "Scatterers":
        """The same kinds, with the parameters of `table`."""
        return Scatterers(table[:, :SHAPES].copy(), table[:, SHAPES:].copy().view(complex), self.kind)

    def with_amplitude(self, amplitude: np.ndarray) -> "Scatterers":
        """The same scatterers with (scatterer, channel) other amplitudes."""
        return Scatterers(self.shape, amplitude, self.kind)

    def moved_to(self, positions: np.ndarray) -> "Scatterers":
        """The same scatterers at (scatterer, 3) other positions."""
        return Scatterers(np.hstack([positions, self.shape[:, 3:]]), self.amplitude, self.kind)

    def __len__(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: np.ndarray | slice | list[int]) -> "Scatterers":
        return Scatterers(self.shape[index], self.amplitude[index], self.kind[index])

    def __add__(self, other: "Scatterers") -> "Scatterers":
        return Scatterers(
            np.concatenate([self.shape, other.shape]),
            np.concatenate([self.amplitude, other.amplitude]),
            np.concatenate([self.kind, other.kind]),
        )


def fading_basis(times: np.ndarray) -> np.ndarray:
    """(2, ...) the functions of time that slope and curve multiply."""
    return np.array([times, times**2 - 1 / 3])
