"""A set of files is replaced whole, at whichever step the replacement is cut short."""

import shutil
from pathlib import Path

import pytest

from sarsparse.io import publishing
from sarsparse.io.publishing import recover, replacing

NAMES = ["result", "table", "extra", "van/result"]
OLD = {"result": "old", "table": "old", "extra": "old"}
NEW = {"result": "new", "table": "new", "van/result": "new"}
MINE = {"notes": "mine"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def shown(folder):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_text() for name, path in files.items() if not name.startswith(".")}


def replace(folder, before_each_move, monkeypatch):
    write(folder, OLD | MINE)
    move = shutil.move
    with monkeypatch.context() as patch:
        patch.setattr(publishing.shutil, "move", lambda *paths: before_each_move() or move(*paths))
        with replacing(folder, NAMES, folder / ".work") as drafts:
            write(drafts, NEW)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("step", range(len(OLD) + len(NEW)))
def test_a_failure_at_any_step_leaves_the_old_set(tmp_path, monkeypatch, step, error):
    moves = iter(range(100))

    def fail():
        if next(moves) == step:
            raise error

    with pytest.raises(error):
        replace(tmp_path, fail, monkeypatch)
    assert shown(tmp_path) == OLD | MINE and not any((tmp_path / ".work").iterdir())


def test_what_a_kill_at_any_step_leaves_is_made_whole(tmp_path, monkeypatch):
    folder, kills = tmp_path / "out", []

    def copy_as_it_stands():
        kills.append(Path(shutil.copytree(folder, tmp_path / f"kill {len(kills)}")))

    replace(folder, copy_as_it_stands, monkeypatch)
    assert shown(folder) == NEW | MINE and len(kills) == len(OLD) + len(NEW)
    for step, left in enumerate(kills):
        assert "result" not in shown(left) or shown(left) == OLD | MINE
        recover(left, left / ".work")
        assert shown(left) == (OLD if step < len(OLD) else NEW) | MINE


def test_recovery_replaces_no_file_that_has_come_since(tmp_path):
    write(tmp_path, {".work/ready/result": "new", ".work/ready/table": "new", "table": "mine"})
    recover(tmp_path, tmp_path / ".work")
    assert shown(tmp_path) == {"result": "new", "table": "mine"}
