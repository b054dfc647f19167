"""Reading anywhere in a zlib stream that lies inside a file.

A compressed MAT variable may hold a whole circle of azimuth, of which a look needs a seventieth. So a large
stream is inflated once, to check it and keep the inflater's state at intervals. Reads start from there.
"""

import io
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from sarsparse.io.files import Stamp

INTERVAL = 1 << 22  # inflated bytes between two kept states, which take about 50 kB each
_PIECE = 1 << 14  # compressed bytes that are fed at a time
_UNFINISHED = "its compressed data does not end where it should"


class Packed(NamedTuple):
    """Where a zlib stream lies in its file, and what it inflates to. All are in bytes."""

    offset: int
    size: int
    inflated_size: int


class _Inflater:
    """An inflater and its place in the file."""

    def __init__(self, state: Any, offset: int, end: int) -> None:
        self.state, self.offset, self.end = state, offset, end

    def copy(self) -> "_Inflater":
        return _Inflater(self.state.copy(), self.offset, self.end)

    def read(self, file: BinaryIO, size: int) -> bytes:
        """The next `size` inflated bytes, or as many as there are."""
        parts = []
        while size > 0 and not self.state.eof:
            file.seek(self.offset)
            piece = file.read(min(_PIECE, self.end - self.offset))
            part = self.state.decompress(piece, size)
            if not piece and not part:
                raise EOFError(_UNFINISHED)
            self.offset += len(piece) - len(self.state.unconsumed_tail)
            size -= len(part)
            parts.append(part)
        return b"".join(parts)


@lru_cache(maxsize=512)
def _states(stamp: Stamp, packed: Packed) -> list[_Inflater]:
    """The inflater at every `INTERVAL` of a stream, once its length and checksum have been found right."""
    inflater = _Inflater(zlib.decompressobj(), packed.offset, packed.offset + packed.size)
    states, length = [], 0
    with Path(stamp.path).open("rb") as file:
        while not inflater.state.eof and length <= packed.inflated_size + 8:
            states.append(inflater.copy())
            length += len(inflater.read(file, INTERVAL))
    if not packed.inflated_size <= length <= packed.inflated_size + 8:  # some writers pad it
        raise EOFError(_UNFINISHED)
    return states


class _Stream(io.RawIOBase):
    """The inflated bytes, as a file."""

    def __init__(self, file: BinaryIO, packed: Packed) -> None:
        self._file, self._size, self._position = file, packed.inflated_size, 0
        self._states = _states(Stamp.of(file.name), packed)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        target = memoryview(buffer).cast("B")
        index, skipped = divmod(self._position, INTERVAL)
        inflater = self._states[index].copy()
        inflater.read(self._file, skipped)
        contents = inflater.read(self._file, len(target))
        target[: len(contents)] = contents
        self._position += len(contents)
        return len(contents)


def inflated(file: BinaryIO, packed: Packed) -> Any:
    """A file-like view of what a stream in the open `file` inflates to."""
    if packed.inflated_size > INTERVAL:
        return _Stream(file, packed)
    file.seek(packed.offset)
    inflater = zlib.decompressobj()
    contents = inflater.decompress(file.read(packed.size), packed.inflated_size + 8)
    if not inflater.eof:
        raise EOFError(_UNFINISHED)
    return io.BytesIO(contents)
