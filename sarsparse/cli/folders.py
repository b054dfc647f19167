"""The output folder: held and checked before the work starts, and changed only when all is written."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from sarsparse._machine import obstacle
from sarsparse.errors import InputError
from sarsparse.io.files import PathLike
from sarsparse.io.publishing import recover, replacing

UNFINISHED = ".unfinished"  # holds the lock, checkpoints and drafts; the loader passes over hidden folders

_LOCK = "lock"
_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.I)  # cannot name a file on Windows
_LONGEST_NAME = 48  # characters, of up to four bytes


def folder_names(names: Iterable[str]) -> dict[str, str]:
    """For each name, one that is safe on any file system, and distinct even where case is ignored."""
    folders: dict[str, str] = {}
    taken = set()
    for name in names:
        words = re.findall(r"[\w-]+", unicodedata.normalize("NFKC", name))
        stem = "_".join(words)[:_LONGEST_NAME].strip("-_") or "target"
        folder, count = stem, 1
        while folder.casefold() in taken or _DEVICES.fullmatch(folder):
            count += 1
            folder = f"{stem}-{count}"
        taken.add(folder.casefold())
        folders[name] = folder
    return folders


class Output:
    """The files of one command in one folder. Within its block, no other run may write them.

    Args:
        names: relative to `folder`, of all that this run may write. The first marks a whole set.
        inputs: the files that the run reads, which are not replaced even if asked.
        alone: whether the one name is all that --out asked for. Such runs may share a folder.
    """

    def __init__(
        self,
        folder: Path,
        names: Iterable[str],
        overwrite: bool,
        inputs: Iterable[PathLike | None] = (),
        alone: bool = False,
    ) -> None:
        self.folder, self._names = folder.expanduser(), list(dict.fromkeys(names))
        self._overwrite, self._inputs = overwrite, inputs
        self._subject = self.folder / self._names[0] if alone else self.folder
        self.workspace = self.folder / (f".{self._names[0]}{UNFINISHED}" if alone else UNFINISHED)

    def __enter__(self) -> Self:
        _check_writable([self.folder])
        with ExitStack() as held:
            made = [path for path in (self.workspace, self.folder, *self.folder.parents) if not path.exists()]
            held.callback(_remove_if_empty, [self.workspace, *made])
            held.enter_context(_locked(self.workspace, self._subject))
            recover(self.folder, self.workspace)
            self._names = list(dict.fromkeys([*self._names, *self._earlier_names()]))
            _check_writable(self._subfolders())
            self._check_replaceable()
            self._check_free()
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def _earlier_names(self) -> list[str]:
        """What an earlier run may have left besides, which goes when this one is published."""
        return []

    def _subfolders(self) -> set[Path]:
        return {(self.folder / name).parent for name in self._names} - {self.folder}

    def _existing(self) -> list[Path]:
        return [self.folder / name for name in self._names if os.path.lexists(self.folder / name)]

    def _check_replaceable(self) -> None:
        """Files are told apart by the system's own numbers, so no link or spelling can hide an input."""
        if not (existing := self._existing()):
            return
        reads = {_identity(Path(path).expanduser()) for path in self._inputs if path} - {None}
        for path in existing:
            if path.is_dir() or _identity(path) in reads:
                kind = "a folder" if path.is_dir() else "an input of this run"
                raise InputError(f"{path} would be replaced, but is {kind}: choose another --out")

    def _check_free(self) -> None:
        if not self._overwrite and (existing := self._existing()):
            raise InputError(f"{existing[0]} already exists: choose another --out, or add --overwrite")
        for subfolder in self._subfolders():
            if (subfolder / UNFINISHED).is_dir():
                with _locked(subfolder / UNFINISHED, subfolder):
                    pass  # no run has a target's folder for its own --out

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """A folder to write into. If the block succeeds, its files take the place of all earlier ones."""
        with replacing(self.folder, self._names, self.workspace) as drafts:
            yield drafts
            if not (self.workspace / _LOCK).exists():
                raise InputError(f"{self.workspace} was removed during the run, so nothing was written")
            self._check_free()
        _remove_if_empty(self._subfolders())


@contextmanager
def _locked(workspace: Path, subject: Path) -> Iterator[None]:
    """Keep other runs from `subject`. The system frees the lock when this process ends, however it does."""
    lock = FileLock(workspace / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing {subject}: wait for it, or choose another --out") from None
    try:
        yield
    finally:
        with suppress(OSError):
            (workspace / _LOCK).unlink()  # while it is held, so that it cannot be a later run's
        lock.release()


def _check_writable(folders: Iterable[Path]) -> None:
    for folder in folders:
        if blocked := obstacle(folder):
            raise InputError(f"{blocked} is not a folder that you can write in: choose another --out")


def _identity(path: Path) -> tuple[int, int] | None:
    """The device and number of the file that `path` leads to, if it leads to one."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
