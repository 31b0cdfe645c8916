"""The `baccarat` command."""

import sys
import traceback
from collections import Counter
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from baccarat.cli.output import EXIT_NOT_DONE, reports_errors, say, warn
from baccarat.cli.streams import outlast_readers

# Under each heading of the help: each command, and the module that has a function of that name.
_COMMANDS = {
    "Run the service": {
        "serve": "serve",
        "migrate": "migrate",
        "distribute": "distribute",
        "keys": "keys",
        "recover": "recover",
        "wallet": "wallet",
    },
    "Run the tables": {
        **dict.fromkeys(["tables", "close", "open", "suspend", "reinstate"], "controls"),
        **dict.fromkeys(["transfer", "token"], "credits"),
    },
    "Protect players": dict.fromkeys(["player", "exclude", "limit"], "players"),
    "Play and support": {"play": "play", "cancel": "play", "replay": "play", "rounds": "rounds", "dispute": "dispute"},
    "Check": {"verify": "verify", "audit": "audit", "monitor": "monitor", "export": "export"},
    "Odds and returns": {"odds": "odds", "simulate": "simulate", "report": "report"},
}


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Warn of each flag whose earlier values are dropped. The values stay unsaid, since some are secrets."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                warn(f"{max(option.opts, key=len)} takes one value, but was given {times} times; the last one counts")
        return super().parse_args(ctx, args)


def build_app(wanted: str | None = None) -> typer.Typer:
    """The command line. Only the wanted command is imported, so that `play` never waits for SQLAlchemy."""
    # Typer's own tracebacks can show local variables, and so secrets.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_top)
    entries = [(panel, *entry) for panel, commands in _COMMANDS.items() for entry in commands.items()]
    for panel, name, module_name in [entry for entry in entries if entry[1] == wanted] or entries:
        module = import_module(f"baccarat.cli.commands.{module_name}")
        if hasattr(module, "SUBCOMMANDS"):
            group = typer.Typer(no_args_is_help=True, help=module.__doc__)
            for command in module.SUBCOMMANDS:
                group.command(command.__name__.strip("_"), cls=_Command)(reports_errors(command))
            app.add_typer(group, name=name, rich_help_panel=panel)
        else:
            command = getattr(module, name, None) or getattr(module, f"{name}_")
            app.command(name, cls=_Command, rich_help_panel=panel)(reports_errors(command))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        say(version("baccarat-service"))
        raise typer.Exit


def _top(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Baccarat rounds that anyone can replay. Exit 0 is good, 1 is evidence that fails, 2 is not done."""


def main() -> None:
    outlast_readers()
    try:
        build_app(next(iter(sys.argv[1:]), None))(prog_name="baccarat")
    except Exception:
        # Python would exit 1, which here accuses the evidence.
        traceback.print_exc()
        sys.exit(EXIT_NOT_DONE)
