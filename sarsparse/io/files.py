"""Reading files with errors that name them, and writing files that appear whole or not at all."""

import os
import struct
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from sarsparse.errors import InputError

PathLike = str | os.PathLike[str]

# What parsers, ours and our libraries', raise on damaged bytes.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)


@contextmanager
def reading(path: PathLike, kind: str) -> Iterator[None]:
    """Turn a failure to read `path`, which should be `kind` ("a CPHD file"), into an error that names it."""
    try:
        yield
    except InputError as error:
        if str(path) in str(error):
            raise
        raise InputError(f"{path}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read {path}: {os.strerror(error.errno or 0)}") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged or is not {kind} ({error})") from error


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn a failure to write `path` into an error that names it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


class Stamp(NamedTuple):
    """A file as it was when it was opened."""

    path: str  # absolute
    size: int  # bytes
    modified: int  # ns

    @classmethod
    def of(cls, path: PathLike) -> "Stamp":
        with reading(path, "a file"):
            status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
        return cls(os.fspath(path), status.st_size, status.st_mtime_ns)

    def check(self) -> None:
        """Refuse a file that is no longer the one that was opened."""
        if Stamp.of(self.path) != self:
            raise InputError(f"{self.path} has changed since it was opened: load the data again")


def refuse_existing(path: Path) -> None:
    """Keep an earlier file from being replaced unasked."""
    if path.exists():
        raise InputError(f"{path} already exists: choose another name, or ask to overwrite it")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path with the same folder and suffix, which replaces `path` if the block succeeds.

    Missing folders are made. If the block fails, `path` stays as it was.
    """
    target = Path(path).expanduser()
    draft = target.parent / f".{uuid.uuid4().hex}.partial{target.suffix}"
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
