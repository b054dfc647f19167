"""What the user sees: plain text, progress bars and errors. No text of theirs is ever read as markup."""

import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from io import TextIOWrapper

import click

from sarsparse._machine import on_compile
from sarsparse.errors import InputError

_INTERRUPTED = 130  # the shell's status for Ctrl-C


def _inert(text: str) -> str:
    """With control characters, which a file or target name may hold, spelled out."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(text: str, aside: bool = False) -> None:
    """Print a line of the outcome or, `aside`, of commentary on standard error."""
    print(_inert(text), file=sys.stderr if aside else sys.stdout, flush=True)


def print_notes(notes: Mapping[str, Sequence[str]]) -> None:
    """Print the notes of each target, once each, with the names of their targets unless they hold for all."""
    owners: dict[str, list[str]] = {}
    for name, said in notes.items():
        for note in said:
            owners.setdefault(note, []).append(name)
    for note, names in owners.items():
        say(f"Note: {note}" if len(names) == len(notes) else f"Note on {', '.join(names)}: {note}")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show warnings, and errors that the user can mend, as one message each with no traceback."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", aside=True)
            yield
    except BrokenPipeError:
        raise  # click ends quietly
    except (InputError, OSError) as error:
        raise click.ClickException(_inert(str(error))) from None
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "malloc" not in str(error):  # as FINUFFT runs out
            raise
        advice = "use a smaller box, a larger spacing, narrower looks or fewer workers"
        raise click.ClickException(
            f"out of memory ({str(error) or 'an allocation failed'}): {advice}"
        ) from None
    except KeyboardInterrupt:
        say("Interrupted.", aside=True)
        sys.exit(_INTERRUPTED)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A function to call with (done, total). It draws on a terminal, and leaves a line a tenth in a log."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = (
        progress.TextColumn(label, markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    bar = progress.Progress(*columns, console=console, refresh_per_second=2, disable=not console.is_terminal)
    task, logged = bar.add_task(label, total=None), {0}

    def update(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if bar.disable and (tenth := 10 * done // total) not in logged:
            logged.add(tenth)
            say(f"{label} {done}/{total}", aside=True)

    @cache
    def announce() -> None:
        say("Compiling for this machine. Later runs start faster.", aside=True)

    with nullcontext() if bar.disable else bar, on_compile(announce):
        yield update
