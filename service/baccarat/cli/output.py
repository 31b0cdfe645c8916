"""What commands print, and how they end: 0 is good, 1 is evidence that fails, 2 is anything not done."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NoReturn

import typer
from rich.cells import cell_len

from baccarat.base.text import printable

EXIT_EVIDENCE_FAILS = 1
EXIT_NOT_DONE = 2
PROGRESS_EVERY_SECONDS = 10

# Whether the running command was given --json.
wants_json = ContextVar("wants_json", default=False)


def answer(value: object, text: Iterable[str], *, failed: bool = False, undone: bool = False) -> None:
    """Print the value under --json, and otherwise the text. Then exit, if evidence has failed or work is undone."""
    if wants_json.get():
        say_json(value)
    else:
        say(*text)
    if failed or undone:
        raise typer.Exit(EXIT_EVIDENCE_FAILS if failed else EXIT_NOT_DONE)


def fail(message: str, *, failed: bool = False, **facts: object) -> NoReturn:
    warn(message)
    say_json({"error": {"message": message, **facts}})
    raise typer.Exit(EXIT_EVIDENCE_FAILS if failed else EXIT_NOT_DONE)


def say(*lines: str) -> None:
    """Print lines, unless JSON is wanted. Whatever text they hold, it cannot steer the terminal or forge a line."""
    if lines and not wants_json.get():
        print("\n".join(map(printable, lines)), flush=True)


def say_json(value: object, *, indent: int | None = 2) -> None:
    """Print it only if JSON is wanted."""
    if wants_json.get():
        print(json.dumps(value, indent=indent, default=to_json), flush=True)


def warn(message: str) -> None:
    print(f"baccarat: {printable(message)}", file=sys.stderr, flush=True)


def confirm(question: str) -> bool:
    """A script is never asked."""
    return not wants_json.get() and sys.stdin.isatty() and typer.confirm(question, err=True)


def columns(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The rows, aligned. A heading that starts with ">" marks a column of numbers."""
    table = [[heading.removeprefix(">") for heading in headings], *([printable(str(c)) for c in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        pads = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        cells = (p + c if h.startswith(">") else c + p for h, c, p in zip(headings, row, pads, strict=True))
        yield "  ".join(cells).rstrip()


def to_json(message: Any) -> dict[str, Any]:
    # Slow to import, and not every command has a message to show.
    from google.protobuf.json_format import MessageToDict

    return MessageToDict(message, preserving_proto_field_name=True)


def program() -> str:
    """This program, as a command that works when pasted into another terminal."""
    path = Path(sys.argv[0]).absolute()
    return "baccarat" if path.name != "baccarat" or shutil.which("baccarat") == str(path) else str(path)


@contextmanager
def progress(what: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with how much is done, and the total. A log gets a line now and then, not a bar."""
    if sys.stderr.isatty():
        # Slow to import, and most commands show no bar.
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        parts, console = (*Progress.get_default_columns(), MofNCompleteColumn()), Console(stderr=True)
        with Progress(*parts, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
            task = bar.add_task(what, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    logged_at = time.monotonic()

    def log(done: int, total: int) -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at >= PROGRESS_EVERY_SECONDS:
            logged_at = time.monotonic()
            warn(f"{what}: {done:,} of {total:,}")

    yield log
