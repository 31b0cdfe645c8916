"""What commands print, and how they end: 0 is good, 1 is evidence that fails, 2 is anything not done."""

import functools
import json
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import typer
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from rich.cells import cell_len

from baccarat.base.refusals import Refusal
from baccarat.base.text import printable
from baccarat.client.connection import CallError
from baccarat.evidence.canonical import BadEvidence
from baccarat.evidence.narration import narrate
from baccarat.evidence.rounds import Round
from baccarat.game.money import Currency
from baccarat.store.errors import StoreError
from baccarat.v1 import player_pb2, round_pb2, table_pb2

EXIT_EVIDENCE_FAILS = 1
EXIT_NOT_DONE = 2


def say(*lines: str) -> None:
    """Print lines. Whatever text they hold, it cannot steer the terminal or forge a line."""
    print("\n".join(map(printable, lines)), flush=True)


def warn(message: str) -> None:
    print(f"baccarat: {printable(message)}", file=sys.stderr, flush=True)


def say_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. A heading that starts with ">" marks a column of numbers."""
    table = [[heading.removeprefix(">") for heading in headings], *([printable(str(c)) for c in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        pads = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        cells = (p + c if h.startswith(">") else c + p for h, c, p in zip(headings, row, pads, strict=True))
        say("  ".join(cells).rstrip())


def say_json(value: object, *, indent: int | None = 2) -> None:
    print(json.dumps(to_json(value) if isinstance(value, Message) else value, indent=indent), flush=True)


def to_json(message: Message) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True)


def currency_of(message: round_pb2.Round | table_pb2.Table | player_pb2.LossLimit) -> Currency | None:
    return Currency(message.currency, message.decimals) if message.currency else None


def describe_round(played: Round) -> list[str]:
    account = narrate(played)
    balance = [] if played.balance is None else [f"Balance: {played.balance:,} credits."]
    return [
        f"Round {played.round_id}",
        f"{played.player_id}'s round {played.number} at {played.table_id}, {played.played_at:%Y-%m-%d %H:%M:%S} UTC",
        *(["REHEARSAL: a test round, whose outcome the player could choose."] if played.rehearsal else []),
        "",
        *(f"  {line}" for line in (*account.deal, account.decision)),
        "",
        *(f"  {line}" for line in (*account.payouts, account.total, *balance)),
        "",
    ]


def rehearsal_mark(played: Round | None) -> dict[str, bool]:
    return {"rehearsal": True} if played and played.rehearsal else {}


def reports_errors(command: Callable[..., None]) -> Callable[..., None]:
    """End a failed command with one line that names the cause, and as JSON too under --json."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        def fail(message: str, exit_code: int = EXIT_NOT_DONE, **facts: object) -> NoReturn:
            warn(message)
            if options.get("as_json"):
                say_json({"error": {"message": message, **facts}})
            raise typer.Exit(exit_code)

        try:
            command(**options)
        except BadEvidence as error:
            fail(str(error), EXIT_EVIDENCE_FAILS)
        except CallError as error:
            message = f"{error} ({error.reason or error.code.name})"
            if error.reason is None and error.is_retryable:
                message = f"no answer from {options['server']}; check --server and the TLS flags: {message}"
            notes = getattr(error, "__notes__", [])
            fail("; ".join([message, *notes]), code=error.code.name, reason=error.reason, field=error.field)
        except Refusal as error:
            fail(str(error), reason=error.cause.name, field=error.field)
        except OSError as error:
            fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except (StoreError, ValueError) as error:
            fail(str(error))

    return run


def program() -> str:
    """This program, as a command that works when pasted into another terminal."""
    path = Path(sys.argv[0]).absolute()
    return "baccarat" if path.name != "baccarat" or shutil.which("baccarat") == str(path) else str(path)
