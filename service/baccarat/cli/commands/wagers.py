"""`baccarat wallet list` and `wallet retry`, on a database or through a server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, tzinfo
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.base.text import check_id, count, quote
from baccarat.cli.options import DatabaseUrl, DataDir, KeysFile, Schema, connect, given, keys_path, read_database
from baccarat.cli.output import answer, columns, currency_of
from baccarat.cli.read.times import Zone, read_zone, show_time
from baccarat.client.connection import Connection
from baccarat.game.money import show_amount
from baccarat.house.keys.keyring import Keyring
from baccarat.house.keys.rotation import register_keys
from baccarat.house.paging import MAX_PAGE_SIZE
from baccarat.house.wallet.reconcile import retry_now
from baccarat.machine.wagers import ACCEPTED, Step, id_of_step
from baccarat.store import location as store
from baccarat.store.queries import wagers
from baccarat.v1 import audit_pb2, support_pb2

FROZEN = "The wallet is frozen after a restore: nothing is sent until `baccarat wallet reconcile STATEMENT --settle`."
_DUPLICATE = "A bet that was answered DUPLICATE may have been debited. `baccarat wallet reconcile --settle` settles it."

Player = Annotated[str | None, typer.Option("--player", metavar="ID", help="Only this player's.")]


class Source(NamedTuple):
    """With a `location`, the connection reads that database, and cannot write."""

    connection: Connection
    location: store.Location | None = None
    data_dir: Path = DEFAULT_DATA_DIR


class Pending(NamedTuple):
    wager: support_pb2.Wager
    told: audit_pb2.WalletTransaction


@contextmanager
def _choose_source(
    server: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Ask this server. BACCARAT_SERVER counts where there is no database."),
    ] = None,
    database_url: DatabaseUrl = None,
    schema: Schema = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    **to_server: Any,
) -> Iterator[Source]:
    exported = os.environ.get("BACCARAT_DATABASE_URL"), Path(os.environ.get("BACCARAT_DATA_DIR") or DEFAULT_DATA_DIR)
    if server and (database_url not in (None, exported[0]) or data_dir != exported[1]):
        raise ValueError("give either --server, or the database with --data-dir or --database-url")
    if not (server or database_url or data_dir != DEFAULT_DATA_DIR or (data_dir / store.SQLITE_FILE_NAME).exists()):
        server = os.environ.get("BACCARAT_SERVER")
    location = None if server else store.locate(database_url, data_dir, schema)
    with read_database(location, to_server["timeout"]) if location else connect(str(server), **to_server) as connection:
        yield Source(connection, location, data_dir)


@given(_choose_source, connect)
def list_(
    source: Source,
    stuck: Annotated[bool, typer.Option("--stuck", help="Only those that keep failing, or that nobody sends.")] = False,
    player: Player = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="The most to show, oldest first.")] = 100,
    zone: Zone = None,
) -> None:
    """List the bets, wins, rollbacks and refunds that the wallet has not yet settled."""
    local = read_zone(zone)
    counts, pending = _list_pending(source.connection, player, stuck)
    listed = list(islice(pending, limit))
    headings = ["Transaction", "Step", "Player", ">Amount", "Opened", "State", ">Sent", "Last answer"]
    text = list(columns(headings, (_row(each, local) for each in listed))) if listed else []
    shown = f" {len(listed):,} shown; --limit shows more." if next(pending, None) else ""
    text += [f"{counts.unfinished:,} unfinished, {counts.stuck:,} stuck.{shown}", *([FROZEN] if counts.frozen else [])]
    if any(told.step == Step.BET and wager.refusal for wager, told in listed):
        text.append(_DUPLICATE)
    facts = {name: getattr(counts, name) for name in ("unfinished", "stuck", "frozen")}
    answer(facts | {"listed": list(map(_facts, listed))}, text)


@given(_choose_source, connect)
def retry(
    source: Source,
    transaction_ids: Annotated[
        list[str] | None, typer.Argument(metavar="[TRANSACTION]...", help="From `wallet list`. All stuck ones if none.")
    ] = None,
    player: Player = None,
    keys_file: KeysFile = None,
) -> None:
    """Have the replicas send wins, rollbacks and refunds now, rather than after their wait."""
    connection, wanted = source.connection, {each.strip().lower() for each in transaction_ids or ()}
    counts, pending = _list_pending(connection, player, stuck=not wanted)
    if counts.frozen:
        raise ValueError(FROZEN)
    waiting = {told.transaction_id for _, told in pending if told.step != Step.BET}
    if unknown := sorted(wanted - waiting):
        what = "is no win or rollback, nor a refund, that waits to be sent"
        raise ValueError(f"{quote(unknown[0])} {what}; see `baccarat wallet list`")
    due = wanted or waiting
    if source.location:
        keyring = Keyring.load(keys_path(source.data_dir, keys_file))
        with writing(source.location, keyring) as database:
            sent = [each for each in wagers.unfinished(database) if each.ending and each.due_us]
            retry_now(database, keyring, [each for each in sent if id_of_step(each.bet_id, str(each.ending)) in due])
    else:
        asked = (support_pb2.RetryWagerRequest(transaction_id=each) for each in due)
        due = {each for one in asked for each in connection.call(connection.support.RetryWager, one).transaction_ids}
    told = f"{count(len(due), 'transaction')} due now. `baccarat wallet list` shows any that fail again."
    answer({"due": sorted(due)}, [told if due else "No win or rollback is stuck, nor any refund."])


@contextmanager
def writing(location: store.Location, keyring: Keyring) -> Iterator[store.Connection]:
    with store.connect(location) as connection, store.transaction(connection):
        register_keys(connection, keyring)
        yield connection


def _list_pending(
    connection: Connection, player_id: str | None, stuck: bool
) -> tuple[support_pb2.ListWagersResponse, Iterator[Pending]]:
    """The first page, for its counts, and each transaction of all pages that the wallet has yet to settle."""
    if player_id is not None:
        check_id(player_id, "--player")
    request = support_pb2.ListWagersRequest(player_id=player_id or "", stuck=stuck, page_size=MAX_PAGE_SIZE)
    first = next(pages := connection.pages(connection.support.ListWagers, request))
    found = (
        Pending(each, told) for page in chain([first], pages) for each in page.wagers for told in each.transactions
    )
    return first, (each for each in found if each.told.pending and (each.told.stuck or not stuck))


def _facts(pending: Pending) -> dict[str, Any]:
    wager, told = pending
    return {
        **{name: getattr(told, name) for name in ("transaction_id", "step", "amount", "stuck", "attempts")},
        **{name: getattr(wager, name) or None for name in ("player_id", "request_id", "round_id", "currency")},
        "decimals": wager.decimals,
        "opened_at": opened.ToDatetime(UTC).isoformat() if (opened := wager.transactions[0].time).seconds else None,
        "answer": told.answer or None,
    }


def _row(pending: Pending, zone: tzinfo | None) -> tuple[object, ...]:
    wager, told = pending
    opened = show_time(time.ToDatetime(UTC), zone) if (time := wager.transactions[0].time).seconds else ""
    stage = "STUCK" if told.stuck else "waiting" if told.answer in ("", ACCEPTED) else "failing"
    amount = show_amount(told.amount, currency_of(wager))
    return told.transaction_id, told.step, wager.player_id, amount, opened, stage, told.attempts, told.answer
