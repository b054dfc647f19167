"""Replacing one set of files by another, so that a folder never keeps part of a set or a mix of two.

Everything is done by renaming, through three subfolders of a hidden workspace:

    drafts/    the new files, while they are being written
    earlier/   the old files, once they have been moved aside
    ready/     what `drafts` is renamed to when the last old file is aside: the point of no return

So whatever a killed process leaves, `recover` can tell which set to make whole.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(folder: Path, names: Sequence[str], workspace: Path) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files take the place of all `names` in `folder`.

    The first of `names` is the first to go and the last to come, so where it is, its whole set is.
    One process at a time may use `workspace`.
    """
    drafts, earlier, ready = (workspace / name for name in ("drafts", "earlier", "ready"))
    drafts.mkdir(parents=True)
    try:
        yield drafts
        new = _present(drafts, reversed(names))
        _move(_present(folder, names), folder, earlier)
        try:
            drafts.rename(ready)
            _move(new, ready, folder)
        except BaseException:
            _move(_present(folder, new), folder, ready)
            with suppress(FileNotFoundError):
                ready.rename(drafts)
            raise
    finally:
        recover(folder, workspace)


def recover(folder: Path, workspace: Path) -> None:
    """Finish a replacement that was past its point of no return, undo any other, and clear up."""
    source = workspace / ("ready" if (workspace / "ready").is_dir() else "earlier")
    left = [str(path.relative_to(source)) for path in source.rglob("*") if not path.is_dir()]
    taken = set(_present(folder, left))  # by someone else, since then
    _move([name for name in left if name not in taken], source, folder)
    for name in ("earlier", "drafts", "ready"):  # in this order, or a second recovery would restore old files
        with suppress(FileNotFoundError):
            shutil.rmtree(workspace / name)


def _present(folder: Path, names: Iterable[str]) -> list[str]:
    return [name for name in names if os.path.lexists(folder / name)]


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, target / name)
