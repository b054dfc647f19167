"""Numeric fields of MATLAB files, level 5 (plain or compressed) and v7.3, read only as far as needed.

`scipy.io.loadmat` cannot leave a field on disk, and it trusts the sizes that a file declares.
"""

import io
import struct
import zlib
from collections.abc import Collection
from math import prod
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from sarsparse.errors import InputError
from sarsparse.io.checks import check_unpacked
from sarsparse.io.inflation import Packed, inflated

_HEADER_BYTES = 128
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_MATRIX, _COMPRESSED = 14, 15  # element types
_CHARACTERS = {2: "u1", 4: "u2", 16: "u1", 17: "u2", 18: "u4"}
_STRUCT, _TEXT, _NUMERIC, _OPAQUE = 2, 4, range(6, 16), 17  # array classes
_COMPLEX = 0x800  # array flag
_WINDOW_BYTES = 8192  # read at a time while walking
_LONGEST_SHAPE = 128  # bytes
_DEEPEST = 16  # structs inside one another
_MOST_LISTED = 20  # fields in a message
_BYTE_ORDERS = {b"IM": "<", b"MI": ">"}

Span = tuple[int, int]  # offset and size, bytes


class Level5Matrix(NamedTuple):
    """Where a matrix lies in a level 5 file. The shape is in C order, the reverse of MATLAB's."""

    shape: tuple[int, ...]
    dtypes: tuple[str, ...]  # of the real and, if there is one, the imaginary part
    offsets: tuple[int, ...]
    packed: Packed | None  # the compressed element that holds it

    def read(self, path: str, rows: slice, transposed: bool) -> list[np.ndarray]:
        """Real and imaginary parts of a run of rows, or of columns if `transposed`.

        The rows of an array of three dimensions are counted through its first two.
        """
        first, stop = (0, self.shape[0]) if transposed else (rows.start, rows.stop)
        parts = [np.empty((stop - first, self.shape[-1]), dtype) for dtype in self.dtypes]
        with open(path, "rb") as file:  # noqa: PTH123 (a Path costs as much as the call)
            stream: Any = inflated(file, self.packed) if self.packed else file
            for part, offset in zip(parts, self.offsets, strict=True):
                stream.seek(offset + first * part.strides[0])
                if stream.readinto(part) != part.nbytes:
                    raise EOFError("it ends early")
        return [part.T[rows] for part in parts] if transposed else parts


class Hdf5Matrix(NamedTuple):
    """Where a matrix lies in a v7.3 file; used like `Level5Matrix`."""

    shape: tuple[int, ...]
    dtypes: tuple[str, ...]
    name: str

    def read(self, path: str, rows: slice, transposed: bool) -> list[np.ndarray]:
        import h5py

        with h5py.File(path, "r") as file:
            if transposed:
                block = file[self.name][:, rows].T
            else:
                depth = prod(self.shape[1:-1])  # rows in a slab
                slabs = file[self.name][rows.start // depth : -(-rows.stop // depth)]
                block = slabs.reshape(-1, self.shape[-1])[rows.start % depth :][: rows.stop - rows.start]
        return [block["real"], block["imag"]] if block.dtype.names else [block.real, block.imag]


Matrix = Level5Matrix | Hdf5Matrix


class Fields(NamedTuple):
    """What a file holds, by dotted name such as ``data.af.r_correct``."""

    vectors: dict[str, np.ndarray]  # flattened, in their stored type; text as the codes of its characters
    matrices: dict[str, Matrix]  # left on disk
    shapes: dict[str, tuple[int, ...]]  # of every field, wanted or not, in MATLAB's order

    def beside(self, name: str) -> "Fields":
        """The fields of the struct that holds the field `name`, by their names within it."""
        parent = name[: name.rfind(".") + 1]
        tables: list[Any] = [
            {key.removeprefix(parent): value for key, value in table.items() if key.startswith(parent)}
            for table in self
        ]
        return Fields(*tables)

    def text(self, name: str) -> str:
        """A vector of characters; empty if there is none."""
        codes = self.vectors.get(name, np.zeros(0, "u1"))
        if codes.dtype.kind != "u":
            return ""
        size = codes.itemsize
        return (
            codes.astype(f"<u{size}")
            .tobytes()
            .decode("utf-8" if size == 1 else f"utf-{8 * size}-le", "replace")
        )

    def listing(self) -> str:
        """The fields and their shapes in words, as in "data.fp (424 × 118), data.freq (424 × 1)"."""
        names = sorted(self.shapes, key=lambda name: -prod(self.shapes[name]))
        words = []
        for name in names[:_MOST_LISTED]:
            shown = name if name.isprintable() else ascii(name)
            shape = " × ".join(map(str, self.shapes[name]))
            words.append(f"{shown} ({shape})" if shape else shown)
        more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
        return ", ".join(words) + more or "nothing"


class Reader:
    """Reads the variables and struct fields whose own names are in `vectors`, and locates `matrices`.

    The files of a collection are laid out alike, so one that has the size and the tags of an earlier one is
    not walked again.
    """

    def __init__(self, vectors: Collection[str], matrices: Collection[str]) -> None:
        self.vectors, self.matrices = vectors, matrices
        self._layouts: dict[int, _Layout] = {}  # by file size

    def read(self, path: str) -> Fields:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            size = file.seek(0, io.SEEK_END)
            if size in self._layouts and (found := self._layouts[size].read(file)):
                return found
            file.seek(0)
            found, header = Fields({}, {}, {}), file.read(_HEADER_BYTES)
            if header[126:] not in _BYTE_ORDERS:
                if form := other_form(header):
                    raise InputError(
                        f"it is {form}, which sarsparse does not read: open it in MATLAB or Octave, and "
                        "save it again with `save -v7`"
                    )
                raise ValueError("it has no MAT header" if header else "it is empty")
            order = _BYTE_ORDERS[header[126:]]
            if header[124:126] == struct.pack(order + "H", 0x200):
                _read_hdf5(Path(path), self.vectors, self.matrices, found)
                return found
            walk = _Level5(file, order, self, found)
            walk.variables(_HEADER_BYTES)
            if not walk.met_compressed:
                self._layouts[size] = _Layout(file, [(124, 4), *walk.tags], walk.places, found)
            return found


def other_form(start: bytes) -> str:
    """The name of the form, other than level 5 and v7.3, in which a file with this start keeps variables."""
    if start.removeprefix(b"\xef\xbb\xbf").startswith((b"# Created by Octave", b"# name:")):
        return "Octave text"
    if start.startswith(b"Octave-1-"):
        return "Octave binary"
    for order, machine in ("<", 0), (">", 1):
        kind, _, _, imaginary, length = struct.unpack(order + "5I", start[:20].ljust(20))
        name = start[20 : 20 + length]
        if kind // 100 == 10 * machine and imaginary < 2 and name[:1].isalpha() and name.endswith(b"\0"):
            return "a MAT v4 file"
    return ""


class _Layout:
    """Where the fields of a plain level 5 file lie, and all the bytes that told so."""

    def __init__(self, file: BinaryIO, tags: list[Span], places: dict[str, Span], found: Fields) -> None:
        self._windows: list[list[int]] = []  # start and stop of each stretch that is read
        cuts, skipped = {}, 0
        for start, size in sorted([*tags, *places.values()]):
            reached = self._windows[-1][1] if self._windows else 0
            if not self._windows or start > reached + _WINDOW_BYTES:
                skipped += start - reached
                self._windows.append([start, start])
            self._windows[-1][1] = max(reached, start + size)
            cuts[start, size] = slice(start - skipped, start - skipped + size)
        self._tags_of = itemgetter(*(cuts[span] for span in tags))
        self._tags = self._tags_of(self._contents(file))
        self._vectors = [(name, cuts[span], found.vectors[name].dtype) for name, span in places.items()]
        self._found = found

    def _contents(self, file: BinaryIO) -> bytes:
        parts = []
        for start, stop in self._windows:
            file.seek(start)
            parts.append(file.read(stop - start))
        return b"".join(parts)

    def read(self, file: BinaryIO) -> Fields | None:
        """The fields of a file of the same size, or None if it is laid out otherwise."""
        contents = self._contents(file)
        if self._tags_of(contents) != self._tags:
            return None
        vectors = {name: np.frombuffer(contents[cut], dtype) for name, cut, dtype in self._vectors}
        return self._found._replace(vectors=vectors)


class _Level5:
    """A walk over the tagged elements of a level 5 stream."""

    def __init__(
        self, stream: BinaryIO, order: str, wanted: Reader, found: Fields, packed: Packed | None = None
    ) -> None:
        self.stream, self.order, self.wanted, self.found, self.packed = stream, order, wanted, found, packed
        self.end = stream.seek(0, io.SEEK_END)
        self.window, self.window_start = b"", 0
        self.tags: list[Span] = []  # all that has steered the walk
        self.places: dict[str, Span] = {}  # of the vectors
        self.met_compressed = False

    def read(self, offset: int, size: int) -> bytes:
        """Through a window, which moves to hold them if it must."""
        at = offset - self.window_start
        if at < 0 or at + size > len(self.window):
            self.stream.seek(offset)
            self.window, self.window_start, at = self.stream.read(max(size, _WINDOW_BYTES)), offset, 0
        return self.window[at : at + size]

    def tag(self, offset: int, size: int) -> bytes:
        """Bytes that say what follows."""
        self.tags.append((offset, size))
        return self.read(offset, size)

    def words(self, offset: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"{self.order}{count}I", self.tag(offset, 4 * count))

    def element(self, offset: int) -> tuple[int, int, int, int]:
        """Type, data offset and data size of the element at `offset`, and the offset of the next."""
        if offset + 8 <= self.end:
            kind, size = self.words(offset, 2)
            if kind >> 16:  # up to four bytes, kept inside the tag
                return kind & 0xFFFF, offset + 4, min(kind >> 16, 4), offset + 8
            if offset + 8 + size <= self.end:
                return kind, offset + 8, size, offset + 8 + size + (0 if kind == _COMPRESSED else -size % 8)
        raise EOFError("it is shorter than it declares, so it may be truncated")

    def contents(self, offset: int) -> tuple[bytes, int]:
        _, start, size, following = self.element(offset)
        return self.tag(start, size), following

    def variables(self, offset: int) -> None:
        while offset < self.end:
            kind, start, size, offset = self.element(offset)
            if kind == _COMPRESSED and not self.packed:
                self.met_compressed, packed = True, self.compressed(start, size)
                _Level5(inflated(self.stream, packed), self.order, self.wanted, self.found, packed).variables(
                    0
                )
            elif kind == _MATRIX:
                self.array(start, ())
            else:
                raise ValueError(f"it holds an element of unknown type {kind}")

    def compressed(self, start: int, size: int) -> Packed:
        """The compressed element at `start`, unless the size that it declares is past the limit."""
        tag = zlib.decompressobj().decompress(self.read(start, min(size, _WINDOW_BYTES)), 8)
        declared = 8 + struct.unpack(self.order + "II", tag)[1]
        check_unpacked(declared)
        return Packed(start, size, declared)

    def array(self, offset: int, names: tuple[str, ...]) -> None:
        """Visit the array that starts at `offset`. A variable, which has no `names` yet, names itself."""
        flags, _, _, length = self.words(offset + 8, 4)
        kind = flags & 0xFF
        if kind == _OPAQUE:  # such as a string or a table; it has no shape
            self.found.shapes[".".join(names) or self.contents(offset + 16)[0].decode("latin-1")] = ()
            return
        if length > _LONGEST_SHAPE:
            raise ValueError(f"it holds an array of {length // 4} dimensions")
        shape = self.words(offset + 24, length // 4)[::-1]
        own, offset = self.contents(offset + 24 + length + -length % 8)
        names = names or (own.decode("latin-1"),)
        if kind == _STRUCT and prod(shape) == 1 and len(names) < _DEEPEST:
            self.members(offset, names)
            return
        if names[-1]:  # MATLAB keeps the contents of its objects in a variable with no name
            self.found.shapes[".".join(names)] = shape[::-1]
        vectors, matrices = self.wanted.vectors, self.wanted.matrices
        if kind == _TEXT and names[-1] in vectors:
            code, start, size, _ = self.element(offset)
            dtype = self.order + _CHARACTERS.get(code, "u1")
            self.found.vectors[".".join(names)] = np.frombuffer(self.read(start, size), dtype)
            self.places[".".join(names)] = start, size
        elif kind not in _NUMERIC:
            return
        elif names[-1] in vectors:
            dtype, start, size, _ = self.numbers(offset, shape)
            self.found.vectors[".".join(names)] = np.frombuffer(self.read(start, size), dtype)
            self.places[".".join(names)] = start, size
        elif names[-1] in matrices:
            parts = [self.numbers(offset, shape)]
            if flags & _COMPLEX:
                parts.append(self.numbers(parts[0][3], shape))
            dtypes, offsets, *_ = zip(*parts, strict=True)
            self.found.matrices[".".join(names)] = Level5Matrix(shape, dtypes, offsets, self.packed)

    def members(self, offset: int, parents: tuple[str, ...]) -> None:
        width, offset = self.contents(offset)
        labels, offset = self.contents(offset)
        (step,) = struct.unpack(self.order + "I", width)
        for at in range(0, len(labels), step):
            name = labels[at : at + step].partition(b"\0")[0].decode("latin-1")
            _, start, size, offset = self.element(offset)
            if size:
                self.array(start, (*parents, name))

    def numbers(self, offset: int, shape: tuple[int, ...]) -> tuple[str, int, int, int]:
        """Like `element`, with the type as a dtype, for numbers that must fill `shape`."""
        kind, start, size, following = self.element(offset)
        if kind not in _NUMBERS or size != prod(shape) * int(_NUMBERS[kind][1]):
            raise ValueError(f"an array of shape {shape[::-1]} holds {size} bytes of type {kind}")
        return self.order + _NUMBERS[kind], start, size, following


def _read_hdf5(path: Path, vectors: Collection[str], matrices: Collection[str], found: Fields) -> None:
    import h5py

    def visit(name: str, item: Any) -> None:
        dotted, own = name.replace("/", "."), name.rpartition("/")[2]
        if name.startswith("#") or not isinstance(item, h5py.Dataset) or "MATLAB_empty" in item.attrs:
            return
        found.shapes[dotted] = item.shape[::-1]
        if item.external or item.is_virtual:
            raise InputError(f"its field {dotted} is kept in another file")
        if own in vectors:
            check_unpacked(8 * item.size, limit=100_000_000)
            found.vectors[dotted] = np.ravel(item[()])
        elif own in matrices:
            is_complex = item.dtype.names or item.dtype.kind == "c"
            part = item.dtype["real"] if item.dtype.names else np.empty(0, item.dtype).real.dtype
            found.matrices[dotted] = Hdf5Matrix(item.shape, (part.str,) * (2 if is_complex else 1), name)

    with h5py.File(path, "r") as file:
        file.visititems(visit)
