"""A table of returns: points and level lines, with a strength that may vary over the look."""

from dataclasses import dataclass, replace

import numpy as np

# Columns of Returns.shape
U, V, W, SLOPE, CURVE, LENGTH, HEADING = range(7)
SHAPES = 7


@dataclass(frozen=True)
class Returns:
    """Return k is amplitude · exp(slope · t + curve · (t² − ⅓)) times the response of a point or line.

    t runs from −1 to 1 across the look. A point has length 0; headings are radians from the data's +x.
    Amplitudes are at baseband, so that moving a return in range does not turn its phase.
    """

    shape: np.ndarray  # (return, SHAPES)
    amplitude: np.ndarray  # (return, channel) complex

    @classmethod
    def points(cls, positions: np.ndarray, channels: int) -> "Returns":
        """Steady points of zero amplitude at (return, 3) apparent positions."""
        shape = np.zeros((len(positions), SHAPES))
        shape[:, :3] = positions
        return cls(shape, np.zeros((len(positions), channels), complex))

    @classmethod
    def from_table(cls, table: np.ndarray) -> "Returns":
        """The inverse of `table`."""
        return cls(table[:, :SHAPES].copy(), table[:, SHAPES:].copy().view(complex))

    @property
    def table(self) -> np.ndarray:
        """(return, SHAPES + 2 · channel) every real parameter."""
        return np.concatenate([self.shape, np.ascontiguousarray(self.amplitude).view(float)], axis=1)

    @property
    def position(self) -> np.ndarray:
        """(return, 3) m."""
        return self.shape[:, :3]

    @property
    def length(self) -> np.ndarray:
        """(return,) m."""
        return self.shape[:, LENGTH]

    @property
    def power(self) -> np.ndarray:
        """(return,) summed over channels."""
        return (abs(self.amplitude) ** 2).sum(axis=1)

    @property
    def is_line(self) -> np.ndarray:
        """(return,) bool."""
        return self.length > 0

    def moved_to(self, positions: np.ndarray) -> "Returns":
        """The same returns at (return, 3) other positions."""
        return replace(self, shape=np.hstack([positions, self.shape[:, 3:]]))

    def __len__(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: np.ndarray | slice | list[int]) -> "Returns":
        return Returns(self.shape[index], self.amplitude[index])

    def __add__(self, other: "Returns") -> "Returns":
        return Returns(
            np.concatenate([self.shape, other.shape]), np.concatenate([self.amplitude, other.amplitude])
        )
