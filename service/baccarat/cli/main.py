"""The `baccarat` command."""

import ast
import io
import os
import sys
import traceback
from functools import cache
from importlib import import_module
from importlib.resources import files
from typing import Annotated, TextIO

import typer
from typing_extensions import Buffer

from baccarat.base.process import collect_garbage_seldom
from baccarat.cli.output import EXIT_NOT_DONE, say
from baccarat.cli.running import add_command

# Under each heading of the help: modules, and their commands. A command is a function of its name, or else the
# module's SUBCOMMANDS.
_COMMANDS = {
    "Run the service": {
        "serve": ["serve"],
        "migrate": ["migrate", "distribute"],
        **{name: [name] for name in ("keys", "recover", "wallet", "files")},
    },
    "Run the tables": {"controls": ["tables", "close", "open", "suspend", "reinstate", "transfer", "token"]},
    "Protect players": {"players": ["player", "events", "exclude", "limit"]},
    "Play and support": {"play": ["play", "cancel", "replay", "refund"], "rounds": ["rounds"], "dispute": ["dispute"]},
    "Check": {name: [name] for name in ("verify", "audit", "monitor", "export")},
    "Odds and returns": {name: [name] for name in ("odds", "simulate", "report")},
}


def main() -> None:
    sys.stdout, sys.stderr = _reopen(sys.stdout, raises=True), _reopen(sys.stderr, raises=False)
    # Before the imports too, some of whose time would go to the collector.
    collect_garbage_seldom()
    try:
        build_app(next((word for word in sys.argv[1:] if not word.startswith("-")), ""))(prog_name="baccarat")
    except Exception:
        # Python would exit 1, which here accuses the evidence.
        traceback.print_exc()
        sys.exit(EXIT_NOT_DONE)


def build_app(wanted: str | None = None) -> typer.Typer:
    """Only the wanted command is imported, or all for None. If there is no such command, the help just lists them."""
    # Typer's own tracebacks can show local variables, and so secrets.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_top)
    entries = [
        (panel, name, each) for panel, modules in _COMMANDS.items() for each in modules for name in modules[each]
    ]
    for panel, name, module_name in [entry for entry in entries if entry[1] == wanted] or entries:
        if wanted not in (None, name):
            app.command(name, help=_read_help(module_name)[name], rich_help_panel=panel)(lambda: None)
        elif hasattr(module := import_module(f"baccarat.cli.commands.{module_name}"), "SUBCOMMANDS"):
            app.add_typer(
                group := typer.Typer(no_args_is_help=True), name=name, help=module.__doc__, rich_help_panel=panel
            )
            for command in module.SUBCOMMANDS:
                add_command(group, command)
        else:
            add_command(app, getattr(module, name, None) or getattr(module, f"{name}_"), panel)
    return app


@cache
def _read_help(module_name: str) -> dict[str, str | None]:
    """The docstrings of a module and its functions, without the second that importing it can take."""
    source = ast.parse((files("baccarat.cli.commands") / f"{module_name}.py").read_bytes())
    functions = (each for each in source.body if isinstance(each, ast.FunctionDef))
    return {module_name: ast.get_docstring(source)} | {
        each.name.rstrip("_"): ast.get_docstring(each) for each in functions
    }


def _show_version(wanted: bool) -> None:
    if wanted:
        say(import_module("importlib.metadata").version("baccarat-service"))
        raise typer.Exit


def _top(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Baccarat rounds that anyone can replay. Exit 0 is good, 1 is evidence that fails, 2 is not done."""


class _Stream(io.FileIO):
    """Standard output or error, which drops whatever is written after its first failure.

    `baccarat verify FILE | head -1` must finish its work and exit with its verdict. Python would raise in the middle
    of that work, and Typer would then exit 1, which here means that the evidence fails.
    """

    def __init__(self, descriptor: int, *, raises: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._raises, self._failed = raises, False

    def write(self, data: Buffer, /) -> int:
        if not self._failed:
            try:
                return super().write(data)
            except OSError as error:
                self._failed = True
                # Output that meets a full disk was wanted, and is lost.
                if self._raises and not isinstance(error, ConnectionError):
                    raise OSError(error.errno, error.strerror, "standard output") from None
        return memoryview(data).nbytes


def _reopen(stream: TextIO | None, *, raises: bool) -> TextIO:
    # Python gives None for a stream that the shell closed.
    raw = _Stream(stream.fileno() if stream else os.open(os.devnull, os.O_WRONLY), raises=raises)
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)
