"""What the operator's wallet has been told: compare it with their statement, and see to what is stuck."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

import typer

from baccarat.base.clock import now_us, to_microseconds
from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.base.text import count, quote
from baccarat.cli import connecting
from baccarat.cli.options import Actor, Database, DataDir, KeysPath, LateBetSeconds, was_typed
from baccarat.cli.output import answer, columns, confirm, say, warn
from baccarat.cli.read.statement import DecimalMark, Statement, Units
from baccarat.cli.read.times import When, Zone
from baccarat.cli.render.events import show_stamp
from baccarat.cli.render.words import currency_of
from baccarat.client.connection import Connection
from baccarat.game.money import show_amount
from baccarat.house.keys.keyring import Keyring
from baccarat.house.paging import MAX_PAGE_SIZE
from baccarat.house.wallet import reconcile as books
from baccarat.machine.wagers import ACCEPTED, USUAL_TIMING, Step, WalletTiming
from baccarat.store.location import SQLITE_FILE_NAME, Location
from baccarat.store.migrate import reading
from baccarat.store.queries import state, wagers
from baccarat.v1 import audit_pb2, support_pb2

_FROZEN = "The wallet is frozen after a restore: nothing is sent until `baccarat wallet reconcile STATEMENT --settle`."
_DUPLICATE = "A bet that was answered DUPLICATE may have been debited. `baccarat wallet reconcile --settle` settles it."

Player = Annotated[str | None, typer.Option("--player", metavar="ID", help="Only this player's.")]
# A transaction that the wallet has yet to settle, and its wager.
Pending = tuple[support_pb2.Wager, audit_pb2.WalletTransaction]


def reconcile(
    location: Database,
    keys_path: KeysPath,
    period: When,
    actor: Actor,
    path: Annotated[Path, typer.Argument(metavar="STATEMENT.csv", help="The wallet's transactions, one a row.")],
    units: Annotated[Units | None, typer.Option(case_sensitive=False, help="One euro is 1.00, 100 or 100000.")] = None,
    decimal_mark: Annotated[DecimalMark | None, typer.Option(case_sensitive=False, help="If it is in doubt.")] = None,
    ignore_others: Annotated[bool, typer.Option("--ignore-others", help="It has other games' lines too.")] = False,
    settle: Annotated[bool, typer.Option("--settle", help="Bar lost ids, send what is owed, open the tables.")] = False,
    complete: Annotated[bool, typer.Option("--complete", help="Your word that it has all since the backup.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Settle without asking.")] = False,
    wallet_late_bet_seconds: LateBetSeconds = USUAL_TIMING.late_bet_seconds,
) -> None:
    """Compare our transactions with the operator's statement, and name each difference. Exit 1 if there is any."""
    keyring = Keyring.load(keys_path) if settle else None
    with reading(location) as connection:
        origin, currencies = state.read_origin(connection) or "", wagers.currencies(connection)
    statement = Statement(path, origin, currencies, units, decimal_mark)
    first_us = to_microseconds(period.start) if period.start else 0
    last_us = to_microseconds(period.end) - 1 if period.end else now_us()
    lines = statement.lines(with_others=not ignore_others)
    found = books.reconcile(location, origin, lines, (first_us, last_us) if period.start or period.end else None)
    if found.differences:
        say(*columns(["Player", "Transaction", "Difference"], found.differences))
    others = count(statement.others, "line")
    ignored = f" {others} of others ignored." if ignore_others and statement.others else ""
    say(f"{count(found.agreed, 'wager')} in agreement, {count(len(found.differences), 'difference')}.{ignored}")

    obstacle, settled, frozen = None, set(), found.frozen
    # An id that the statement hides would never be barred, and could then play for free.
    if settle and statement.others and not ignore_others:
        obstacle = (
            f"the statement has {others} that this house did not make; see that no "
            "spreadsheet has changed the players' ids, and give --ignore-others if they are other games'"
        )
    elif settle and frozen and not (found.reaches_back or complete):
        obstacle = (
            "the statement has no wager that was finished before the backup, so it may begin too late; "
            "get one that begins earlier, or give --complete if nothing can be missing"
        )
    elif keyring and (frozen or found.settled):
        if yes or confirm(f"Settle {count(len(found.settled), 'wager')} in the {location}, for good?"):
            books.settle(location, keyring, found, actor, WalletTiming(late_bet_seconds=wallet_late_bet_seconds))
            settled, frozen = {each.wager.key for each in found.settled}, False
        else:
            obstacle = "add --yes to settle"
    if obstacle:
        warn(f"nothing was changed; {obstacle}")
    elif settle:
        opened = " The wallet's tables are open again." if found.frozen else ""
        say(f"Settled {count(len(settled), 'wager')}. Replicas send whatever is owed.{opened}")
    facts = {"agreed": found.agreed, "others": statement.others, "reaches_back": found.reaches_back, "frozen": frozen}
    remain = not obstacle and any(each[:2] not in settled for each in found.differences)
    listed = {"differences": [each._asdict() for each in found.differences], "settled": len(settled)}
    answer(facts | listed, [_FROZEN] if frozen and not settle else [], failed=remain, undone=bool(obstacle))


@contextmanager
def _choose_source(
    context: typer.Context, server: connecting.Server, location: Database, data_dir: DataDir = DEFAULT_DATA_DIR
) -> Iterator[tuple[Connection, Location | None]]:
    """The database, unless --server is given. BACCARAT_SERVER counts only where no database is named or found."""
    has_database = (
        context.params["database_url"] or data_dir != DEFAULT_DATA_DIR or (data_dir / SQLITE_FILE_NAME).exists()
    )
    asks_server = was_typed(context, "server") or ("BACCARAT_SERVER" in os.environ and not has_database)
    with connecting.reading(context, server, chosen := None if asks_server else location) as connection:
        yield connection, chosen


Source = Annotated[tuple[Connection, Location | None], _choose_source]


def list_(
    source: Source,
    zone: Zone,
    stuck: Annotated[bool, typer.Option("--stuck", help="Only those that keep failing, or that nobody sends.")] = False,
    player: Player = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="The most to show, oldest first.")] = 100,
) -> None:
    """List the bets, wins, rollbacks and refunds that the wallet has not yet settled."""
    counts, pending = _list_pending(source[0], player, stuck)
    listed, rows = list(islice(pending, limit)), []
    for wager, told in listed:
        amount, opened = show_amount(told.amount, currency_of(wager)), show_stamp(wager.transactions[0].time, zone)
        stage = "STUCK" if told.stuck else "waiting" if told.answer in ("", ACCEPTED) else "failing"
        rows.append(
            [told.transaction_id, told.step, wager.player_id, amount, opened, stage, told.attempts, told.answer]
        )
    headings = ["Transaction", "Step", "Player", ">Amount", "Opened", "State", ">Sent", "Last answer"]
    text = list(columns(headings, rows)) if rows else []
    shown = f" {len(listed):,} shown; --limit shows more." if next(pending, None) else ""
    text += [f"{counts.unfinished:,} unfinished, {counts.stuck:,} stuck.{shown}", *([_FROZEN] if counts.frozen else [])]
    if any(told.step == Step.BET and wager.refusal for wager, told in listed):
        text.append(_DUPLICATE)
    facts = {name: getattr(counts, name) for name in ("unfinished", "stuck", "frozen")}
    answer(facts | {"listed": [_as_json(*each) for each in listed]}, text)


def _as_json(wager: support_pb2.Wager, told: audit_pb2.WalletTransaction) -> dict[str, Any]:
    return {
        **{name: getattr(told, name) for name in ("transaction_id", "step", "amount", "stuck", "attempts")},
        **{name: getattr(wager, name) or None for name in ("player_id", "request_id", "round_id", "currency")},
        "decimals": wager.decimals,
        "opened_at": opened.ToDatetime(UTC).isoformat() if (opened := wager.transactions[0].time).seconds else None,
        "answer": told.answer or None,
    }


def retry(
    source: Source,
    keys_path: KeysPath,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[TRANSACTION]...", help="All stuck ones if none.")] = None,
    player: Player = None,
) -> None:
    """Have the replicas send wins, rollbacks and refunds now, rather than after their wait."""
    (connection, location), wanted = source, {each.strip().lower() for each in ids or ()}
    counts, pending = _list_pending(connection, player, stuck=not wanted)
    if counts.frozen:
        raise ValueError(_FROZEN)
    waiting = {told.transaction_id for _, told in pending if told.step != Step.BET}
    if unknown := sorted(wanted - waiting):
        what = "is no win or rollback, nor a refund, that waits to be sent"
        raise ValueError(f"{quote(unknown[0])} {what}; see `baccarat wallet list`")
    due = wanted or waiting
    if location:
        books.retry_now(location, Keyring.load(keys_path), due)
    else:
        asked = (support_pb2.RetryWagerRequest(transaction_id=each) for each in due)
        due = {each for one in asked for each in connection.call(connection.support.RetryWager, one).transaction_ids}
    told = f"{count(len(due), 'transaction')} due now. `baccarat wallet list` shows any that fail again."
    answer({"due": sorted(due)}, [told if due else "No win or rollback is stuck, nor any refund."])


def _list_pending(
    connection: Connection, player_id: str | None, stuck: bool
) -> tuple[support_pb2.ListWagersResponse, Iterator[Pending]]:
    """The first page, for its counts, and what is pending on all pages."""
    request = support_pb2.ListWagersRequest(player_id=player_id or "", stuck=stuck, page_size=MAX_PAGE_SIZE)
    first = next(pages := connection.pages(connection.support.ListWagers, request))
    found = ((each, told) for page in chain([first], pages) for each in page.wagers for told in each.transactions)
    return first, ((each, told) for each, told in found if told.pending and (told.stuck or not stuck))


SUBCOMMANDS = (reconcile, list_, retry)
