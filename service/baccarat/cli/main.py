"""The `baccarat` command."""

import io
import os
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from inspect import Parameter
from typing import Annotated, Any, NoReturn, TextIO

import typer
from typer.core import TyperCommand, TyperOption
from typing_extensions import Buffer

from baccarat.base.refusals import Refusal
from baccarat.cli.options import Json, options_of, with_options
from baccarat.cli.output import EXIT_EVIDENCE_FAILS, EXIT_NOT_DONE, say, say_json, wants_json, warn
from baccarat.client.connection import CallError
from baccarat.evidence.canonical import BadEvidence
from baccarat.store.errors import StoreError

# Under each heading of the help: modules, and their commands. A command is a function of its name, or else the
# module's SUBCOMMANDS.
_COMMANDS = {
    "Run the service": {
        name: [name] for name in ("serve", "migrate", "distribute", "keys", "recover", "wallet", "files")
    },
    "Run the tables": {"controls": ["tables", "close", "open", "suspend", "reinstate", "transfer", "token"]},
    "Protect players": {"players": ["player", "events", "exclude", "limit"]},
    "Play and support": {
        "play": ["play", "cancel", "replay"],
        "rounds": ["rounds"],
        "dispute": ["dispute"],
        "refund": ["refund"],
    },
    "Check": {name: [name] for name in ("verify", "audit", "monitor", "export")},
    "Odds and returns": {name: [name] for name in ("odds", "simulate", "report")},
}


def main() -> None:
    sys.stdout, sys.stderr = _reopen(sys.stdout, raises=True), _reopen(sys.stderr, raises=False)
    try:
        build_app(next(iter(sys.argv[1:]), None))(prog_name="baccarat")
    except Exception:
        # Python would exit 1, which here accuses the evidence.
        traceback.print_exc()
        sys.exit(EXIT_NOT_DONE)


def build_app(wanted: str | None = None) -> typer.Typer:
    """The command line. Only the wanted command is imported, so that `play` never waits for SQLAlchemy."""
    # Typer's own tracebacks can show local variables, and so secrets.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_top)
    entries = [
        (panel, name, each) for panel, modules in _COMMANDS.items() for each in modules for name in modules[each]
    ]
    for panel, name, module_name in [entry for entry in entries if entry[1] == wanted] or entries:
        module = import_module(f"baccarat.cli.commands.{module_name}")
        if hasattr(module, "SUBCOMMANDS"):
            group = typer.Typer(no_args_is_help=True, help=module.__doc__)
            for command in module.SUBCOMMANDS:
                group.command(command.__name__.strip("_"), cls=_Command)(_runner(command))
            app.add_typer(group, name=name, rich_help_panel=panel)
        else:
            command = getattr(module, name, None) or getattr(module, f"{name}_")
            app.command(name, cls=_Command, rich_help_panel=panel)(_runner(command))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        say(version("baccarat-service"))
        raise typer.Exit


def _top(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Baccarat rounds that anyone can replay. Exit 0 is good, 1 is evidence that fails, 2 is not done."""


def _runner(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --json, and end it with one line that names the cause if it fails."""
    own = options_of(command)

    def run(**options: Any) -> None:
        before = wants_json.set(options["as_json"])
        try:
            command(**{name: options[name] for name in own})
        except BadEvidence as error:
            _fail(str(error), EXIT_EVIDENCE_FAILS)
        except CallError as error:
            message = f"{error} ({error.reason or error.code.name})"
            if error.reason is None and error.is_retryable:
                message = f"no answer from {options['server']}; check --server and the TLS flags: {message}"
            notes = getattr(error, "__notes__", [])
            _fail("; ".join([message, *notes]), code=error.code.name, reason=error.reason, field=error.field)
        except Refusal as error:
            _fail(str(error), reason=error.cause.name, field=error.field)
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except (StoreError, ValueError) as error:
            _fail(str(error))
        finally:
            wants_json.reset(before)

    as_json = Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=Json)
    return with_options(run, command, {**own, "as_json": as_json})


def _fail(message: str, exit_code: int = EXIT_NOT_DONE, **facts: object) -> NoReturn:
    warn(message)
    if wants_json.get():
        say_json({"error": {"message": message, **facts}})
    raise typer.Exit(exit_code)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Warn of each flag whose earlier values are dropped. The values stay unsaid, since some are secrets."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                warn(f"{max(option.opts, key=len)} takes one value, but was given {times} times; the last one counts")
        return super().parse_args(ctx, args)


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
