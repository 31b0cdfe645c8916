"""Play's and sealing's statements on SQLite, where a transaction that writes holds the whole database."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, TextClause, delete, insert, select, text, tuple_

from baccarat.base.clock import now_us
from baccarat.evidence.records import CANCELLATION, COMMITMENT, LOSS, ROUND, TRANSFER, Record
from baccarat.store import schema
from baccarat.store.claims import Claim, Player

_players = schema.players.c
_WAGERS, _WAGER_KEY = select(schema.wagers), schema.wagers.c["player_id", "bet_id"]


def lock_players(connection: Connection, claims: Sequence[Claim], awaited: str | None) -> dict[str, Any]:
    wanted = _players.player_id.in_({claim.player_id for claim in claims})
    rows: list[Sequence[Any]] = list(connection.execute(select(*_players[Player.__match_args__]).where(wanted)))
    new = {claim.player_id for claim in claims if claim.seats} - {row[0] for row in rows}
    slips = {(claim.player_id, claim.request_id) for claim in claims if claim.request_id}
    transfers = {(claim.player_id, claim.transfer_id) for claim in claims if claim.transfer_id}
    records = list(_announcements(connection, {claim.player_id for claim in claims if claim.wants_announcement}))
    for record_type, requests in ((ROUND, slips), (CANCELLATION, slips), (LOSS, slips), (TRANSFER, transfers)):
        records += _made_by_request(connection, record_type, requests)
    bets = {(claim.player_id, claim.bet_id) for claim in claims if claim.bet_id}
    bets |= {(player.player_id, player.open_bet_id) for player in starmap(Player, rows) if player.open_bet_id}
    status_id = schema.table_statuses.c.record_id
    return {
        "incarnation": read_incarnation(connection),
        "now_us": now_us(),
        "players": rows + [(player_id,) for player_id in new],
        "held": [],
        "compatible_revision": connection.execute(select(schema.house.c.compatible_revision)).scalar_one(),
        "table_status_id": connection.execute(select(status_id).order_by(status_id.desc()).limit(1)).scalar(),
        "records": records,
        "wagers": [row._asdict() for row in connection.execute(_WAGERS.where(*_paired(_WAGER_KEY, bets)))]
        if bets
        else [],
        "wallet_frozen": connection.execute(select(schema.wallet_state.c.frozen)).scalar_one(),
    }


def insert_rows(connection: Connection, table: Table, rows: Sequence[Record], *, replace: bool) -> None:
    connection.execute(insert(table).prefix_with("OR REPLACE") if replace else insert(table), rows)


def take_queue(connection: Connection, limit: int) -> list[tuple[str, str, bytes]]:
    queue = schema.log_queue.c
    query = select(queue.position, queue.record_id, queue.record_type, queue.leaf_hash)
    rows = connection.execute(query.order_by(queue.position).limit(limit)).all()
    if rows:
        connection.execute(delete(schema.log_queue).where(queue.position <= rows[-1].position))
    return [(row.record_id, row.record_type, row.leaf_hash) for row in rows]


def among(column: Column[str], ids: Iterable[str]) -> ColumnElement[bool]:
    return column.in_(ids)


def lists_stake(stake: int) -> TextClause:
    amount = "json_extract(value, '$[1]')"
    found = f"(SELECT max({amount} = :stake) OR sum({amount}) = :stake FROM json_each(rounds.payouts))"
    return text(found).bindparams(stake=stake)


def read_incarnation(connection: Connection) -> str:
    return str(connection.execute(select(schema.house.c.epoch)).scalar_one())


def read_time_us(connection: Connection) -> int:
    return now_us()


def check_durable(connection: Connection) -> None:
    """Every connection is opened with `synchronous = FULL`, which nobody else can change."""


def _paired(key: Iterable[ColumnElement[str]], pairs: set[tuple[str, str]]) -> list[ColumnElement[bool]]:
    # SQLite scans the table for a list of pairs unless each column is also narrowed alone.
    narrowed = [column.in_({pair[index] for pair in pairs}) for index, column in enumerate(key)]
    return [*narrowed, tuple_(*key).in_(pairs)]


def _made_by_request(
    connection: Connection, record_type: str, requests: set[tuple[str, str]]
) -> Iterator[tuple[str, str, str]]:
    if requests:
        key = schema.RECORD_TABLES[record_type].c["player_id", "request_id"]
        query = select(key[0], schema.id_column(record_type)).where(*_paired(key, requests))
        yield from ((player_id, record_type, record_id) for player_id, record_id in connection.execute(query))


def _announcements(connection: Connection, player_ids: set[str]) -> Iterator[tuple[str, str, str]]:
    played, seated = schema.rounds.c, schema.commitments.c
    sources = ((ROUND, played, 1, played.next_commitment), (COMMITMENT, seated, 0, seated.commitment))
    for record_type, columns, rounds_back, announced in sources if player_ids else ():
        query = select(_players.player_id, schema.id_column(record_type)).where(
            _players.player_id.in_(player_ids),
            columns.player_id == _players.player_id,
            columns.number == _players.next_number - rounds_back,
            announced == _players.commitment,
        )
        yield from ((player_id, record_type, record_id) for player_id, record_id in connection.execute(query))
