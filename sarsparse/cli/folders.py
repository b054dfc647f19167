"""The output folder: checked before the work starts, and changed only once the new files are all there."""

import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sarsparse._machine import obstacle
from sarsparse.errors import InputError

UNFINISHED = ".unfinished"  # holds checkpoints and drafts; the loader passes over hidden folders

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
    """The files of one command in one folder.

    Args:
        names: relative to `folder`, of all that this run may write or an earlier one may have left.
        inputs: what the run reads, which is not replaced even if asked.
    """

    def __init__(
        self, folder: Path, names: Iterable[str], overwrite: bool, inputs: Sequence[str | Path | None] = ()
    ) -> None:
        self.folder, self._overwrite = folder.expanduser(), overwrite
        self._paths = [self.folder / name for name in dict.fromkeys(names)]
        for parent in {path.parent for path in self._paths}:
            if blocked := obstacle(parent):
                raise InputError(f"{blocked} is not a folder that you can write in: choose another --out")
        reads = {Path(path).expanduser().resolve() for path in inputs if path}
        for path in self._paths:
            if path.resolve() in reads or path.is_dir():
                kind = "a folder" if path.is_dir() else "an input of this run"
                raise InputError(f"{path} would be replaced, but is {kind}: choose another --out")
        self._check_free()

    def _check_free(self) -> None:
        if not self._overwrite and (earlier := next(filter(os.path.lexists, self._paths), None)):
            raise InputError(f"{earlier} already exists: choose another --out, or add --overwrite")

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """A folder to write into. If the block succeeds, its files take the place of all earlier ones."""
        unfinished = self.folder / UNFINISHED
        unfinished.mkdir(parents=True, exist_ok=True)
        try:
            with tempfile.TemporaryDirectory(dir=unfinished) as drafts:
                yield Path(drafts)
                self._check_free()
                self._publish(Path(drafts))
        finally:
            with suppress(OSError):
                unfinished.rmdir()

    def _publish(self, drafts: Path) -> None:
        """Old files go before new ones come, so that the two never lie side by side."""
        for path in self._paths:
            path.unlink(missing_ok=True)
        for path in self._paths:
            if (draft := drafts / path.relative_to(self.folder)).exists():
                path.parent.mkdir(exist_ok=True)
                shutil.move(draft, path)
        for parent in {path.parent for path in self._paths} - {self.folder}:
            with suppress(OSError):
                parent.rmdir()  # only if it is empty
