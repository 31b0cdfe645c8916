"""What support looks up: one player's timeline, and whose an id is."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Executable,
    Row,
    Select,
    bindparam,
    literal_column,
    select,
    tuple_,
    union_all,
)

from baccarat.base.clock import exact_time_of_id, first_id_at
from baccarat.evidence.records import LOST_RECORD, REFUND, ROUND
from baccarat.game.terms import Wallet
from baccarat.store import schema
from baccarat.store.citus.layout import own_rows
from baccarat.store.queries.search import has_wallet, newest_first

# In place of a record type.
WAGER = "wager"
NO_ID = "00000000-0000-0000-0000-000000000000"


class Position(NamedTuple):
    """A place in a list by time. The id, of a record or a bet, orders those of one microsecond."""

    time_us: int
    id: str = NO_ID


def list_positions(
    connection: Connection,
    player_id: str,
    start_us: int,
    before: Position,
    limit: int,
    except_wallet: Wallet | None,
    sources: tuple[str, ...],
) -> list[tuple[Position, str]]:
    """The player's newest events, each with its source: a record type or `WAGER`."""
    # A record's id starts with its time, so the position becomes a bound on ids alone.
    before_id = min(max(before.id, first_id_at(before.time_us)), first_id_at(before.time_us + 1))
    bounds = {
        "start_id": first_id_at(start_us),
        "before_id": before_id,
        "start_us": start_us,
        "before_us": before.time_us,
        "before_bet_id": before.id,
    }
    query = _timeline(sources, except_wallet)
    rows = connection.execute(query, {"player_id": player_id, "limit": limit, **bounds})
    found = ((Position(time_us or exact_time_of_id(id_), id_), source) for source, id_, time_us in rows)
    return sorted(found, reverse=True)[:limit]


def find_wager(connection: Connection, bet_id: str) -> Row[Any] | None:
    return _find_row(connection, schema.wagers.c.bet_id, bet_id)


def find_refund(connection: Connection, payment_id: str) -> Row[Any] | None:
    return _find_row(connection, schema.refunds.c.payment_id, payment_id, "refunded_round_id")


def _find_row(connection: Connection, column: Column[Any], wanted_id: str, *more: str) -> Row[Any] | None:
    """The player, request id and `more` of the row with that id. On one of Citus's workers, only if it is there."""
    own = own_rows(connection, column.table).c
    return connection.execute(
        select(*own[("player_id", "request_id", *more)]).where(own[column.name] == wanted_id)
    ).first()


@cache
def _timeline(sources: tuple[str, ...], except_wallet: Wallet | None) -> Executable:
    """One statement, so that a wager which is being dealt is seen once: as itself or as its round."""
    queries = [_records_of(each, except_wallet) for each in sources if each != WAGER]
    queries += _wagers_without_rounds() if WAGER in sources else ()
    return union_all(*(select(each.limit(bindparam("limit")).subquery()) for each in queries))


def _records_of(record_type: str, except_wallet: Wallet | None) -> Select[Any]:
    record_id = schema.id_column(record_type)
    columns = record_id.table.c
    query = select(_source(record_type), record_id.label("id"), literal_column("0", BigInteger).label("time_us"))
    query = query.where(record_id >= bindparam("start_id"), record_id < bindparam("before_id"))
    query = newest_first(query, record_id, bindparam("player_id", type_=schema.NAME))
    if except_wallet and record_type == ROUND:
        return query.where(~has_wallet(except_wallet))
    if except_wallet and record_type == REFUND:
        return query.where(columns.wallet != except_wallet.value)
    if except_wallet and record_type == LOST_RECORD:
        # A receipt is canonical JSON, in which no user's text has a bare quote.
        return query.where(~columns.receipt.contains(f'"wallet":"{except_wallet}"'))
    return query


def _wagers_without_rounds() -> Iterator[Select[Any]]:
    wagers, players = schema.wagers.c, schema.players.c
    before = tuple_(bindparam("before_us", type_=BigInteger), bindparam("before_bet_id", type_=schema.UUID))
    query = (
        select(_source(WAGER), wagers.bet_id.label("id"), wagers.opened_us.label("time_us"))
        .where(wagers.player_id == bindparam("player_id"), wagers.opened_us >= bindparam("start_us"))
        .where(tuple_(wagers.opened_us, wagers.bet_id) < before)
    )
    yield query.where(wagers.cause.is_not(None)).order_by(wagers.opened_us.desc(), wagers.bet_id.desc())
    # Every wager is open for a moment, so an index of those would cost every round.
    open_bet_id = select(players.open_bet_id).where(players.player_id == bindparam("player_id")).scalar_subquery()
    yield query.where(wagers.bet_id == open_bet_id, wagers.cause.is_(None))


def _source(name: str) -> Any:
    return literal_column(f"'{name}'").label("source")
