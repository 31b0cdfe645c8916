"""What players have lost, round by round, and the records that protect them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Column, Connection, and_, func, or_, select, union

from baccarat.base.clock import first_id_at, parse_time
from baccarat.evidence.receipts import Receipt
from baccarat.game.protection import Loss
from baccarat.game.slip import SPOTS
from baccarat.store import schema
from baccarat.store.queries import records

# SQLite nests a condition at most 1,000 deep.
_SPANS_A_QUERY = 200
_ROUNDS_A_PAGE = 5000
_rounds = schema.rounds.c
_MONEY = select(
    *_rounds["player_id", "round_id", "number", "played_at", "payouts"],
    schema.terms.c.currency,
    *(sum(func.coalesce(_rounds[f"{spot}_{part}"], 0) for spot in SPOTS).label(part) for part in ("stake", "returned")),  # type: ignore[union-attr]
).outerjoin_from(schema.rounds, schema.terms, _rounds.rules_id == schema.terms.c.rules_id)


class Span(NamedTuple):
    """A player's rounds from one time until just before the other."""

    player_id: str
    start_us: int
    end_us: int


class RoundMoney(NamedTuple):
    round_id: str
    number: int
    staked: int
    loss: Loss


def read_losses(connection: Connection, spans: Sequence[Span]) -> dict[str, list[Loss]]:
    """For each player, their rounds in any of their spans, oldest first."""
    found: dict[str, set[Loss]] = {span.player_id: set() for span in spans}
    for start in range(0, len(spans), _SPANS_A_QUERY):
        within = (
            and_(
                _rounds.player_id == player_id,
                _rounds.round_id >= first_id_at(since),
                _rounds.round_id < first_id_at(end),
            )
            for player_id, since, end in spans[start : start + _SPANS_A_QUERY]
        )
        for row in connection.execute(_MONEY.where(or_(*within))).all():
            found[row.player_id].add(_money_of(row).loss)
    return {player_id: sorted(losses) for player_id, losses in found.items()}


def read_rounds(connection: Connection, player_id: str, start_us: int) -> Iterator[RoundMoney]:
    """A player's rounds from that time on, oldest first."""
    query = _MONEY.where(_rounds.player_id == player_id).order_by(_rounds.round_id).limit(_ROUNDS_A_PAGE)
    after = first_id_at(start_us)
    while rows := connection.execute(query.where(_rounds.round_id > after)).all():
        yield from map(_money_of, rows)
        after = rows[-1].round_id


def read_changes(connection: Connection, origin: str, record_type: str, player_id: str) -> list[Receipt]:
    """A player's records of one type, oldest first."""
    columns = schema.RECORD_TABLES[record_type].c
    query = records.select_records(record_type).where(columns.player_id == player_id).order_by(columns.record_id)
    return records.read_receipts(connection, origin, record_type, query)


def read_suspension_reason(connection: Connection, player_id: str) -> str:
    return _read_last_reason(connection, schema.player_statuses.c.record_id, player_id)


def read_exclusion_reason(connection: Connection, player_id: str) -> str:
    return _read_last_reason(connection, schema.exclusions.c.until, player_id)


def _read_last_reason(connection: Connection, order: Column[Any], player_id: str) -> str:
    """That of the player's record which is last by that column."""
    columns = order.table.c
    query = select(columns.reason).where(columns.player_id == player_id).order_by(order.desc()).limit(1)
    return connection.execute(query).scalar() or ""


def list_protected(connection: Connection) -> Sequence[str]:
    """The players who have protection, by their row or by a record."""
    players = schema.players.c
    by_row = select(players.player_id).where(players.protection.is_not(None))
    by_record = (select(table.c.player_id) for table in (schema.exclusions, schema.loss_limits))
    return connection.execute(union(by_row, *by_record)).scalars().all()


def _money_of(row: Any) -> RoundMoney:
    staked, returned = row.stake, row.returned
    for _, stake, *_, paid in orjson.loads(row.payouts or "[]"):
        staked, returned = staked + stake, returned + paid
    loss = Loss(parse_time(row.played_at), row.currency or "", staked - returned)
    return RoundMoney(row.round_id, row.number, staked, loss)
