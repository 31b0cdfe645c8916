"""The statements of a group commit: lock the players, then write what became of them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, insert, select, tuple_

from baccarat.base.clock import now_us
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import CANCELLATION, COMMITMENT, LOSS, ROUND, TABLE_STATUS
from baccarat.store import schema
from baccarat.store.location import is_postgres
from baccarat.store.postgres.pipeline import run_now, run_soon
from baccarat.store.queries import log, records
from baccarat.store.queries.state import read_incarnation


@dataclass(slots=True)
class Player:
    """A player's row. It holds a salt, never a seed; a new player has no commitment yet."""

    player_id: str
    next_number: int = 1
    last_played_us: int = 0
    balance: int = 0
    suspended: bool = False
    commitment: str | None = None
    salt: str | None = None
    seed_key_id: str | None = None
    incarnation: str | None = None


class Claim(NamedTuple):
    """A player to lock, a request id of theirs to look up, and whether to make the player if new."""

    player_id: str
    request_id: str | None
    seats: bool


class Fate(StrEnum):
    """What has become of a request id, for good."""

    PLAYED = "played"
    CANCELLED = "cancelled"
    LOST = "lost"


_FATE_TYPES = {Fate.PLAYED: ROUND, Fate.CANCELLED: CANCELLATION, Fate.LOST: LOSS}


@dataclass(frozen=True, slots=True)
class Locked:
    """The database as it stands once the locks are held. `settled` goes by player and request id."""

    incarnation: str
    now_us: int
    players: dict[str, Player]
    settled: dict[tuple[str, str], Fate]
    table_status_id: str | None


def lock(connection: Connection, claims: Sequence[Claim]) -> Locked:
    found = _lock_postgres(connection, claims) if is_postgres(connection) else _lock_sqlite(connection, claims)
    return Locked(
        incarnation=found["incarnation"],
        now_us=found["now_us"],
        players={row[0]: Player(*row) for row in found["players"]},
        settled={(player_id, request_id): Fate(fate) for player_id, request_id, fate in found["settled"]},
        table_status_id=found["table_status_id"],
    )


def write(connection: Connection, players: Sequence[Player], receipts: Sequence[Receipt]) -> None:
    """Store the changed players and their new records, and queue those for the log."""
    records.insert_events(connection, receipts)
    rounds = [records.round_row(receipt) for receipt in receipts if receipt.record["type"] == ROUND]
    if is_postgres(connection):
        leaves = [log.queue_row(receipt) for receipt in receipts]
        arguments = (orjson.dumps(rows, default=bytes.hex) for rows in (players, rounds, leaves))
        run_soon(connection, b"SELECT write_batch_v1($1, $2, $3)", *arguments)
        return
    connection.execute(insert(schema.players).prefix_with("OR REPLACE"), [asdict(each) for each in players])
    if rounds:
        connection.execute(insert(schema.rounds), rounds)
    log.enqueue(connection, receipts)


def find_request(
    connection: Connection, origin: str, player_id: str, request_id: str, record_type: str = ROUND
) -> Receipt | None:
    columns = schema.RECORD_TABLES[record_type].c
    return records.find_receipt(
        connection, origin, record_type, columns.player_id == player_id, columns.request_id == request_id
    )


def find_announcement(
    connection: Connection, origin: str, player_id: str, number: int, commitment: str
) -> Receipt | None:
    """The record that made a commitment public: a commitment record, or the player's round before."""
    seated, played = schema.commitments.c, schema.rounds.c
    return records.find_receipt(
        connection,
        origin,
        ROUND,
        played.player_id == player_id,
        played.number == number - 1,
        played.next_commitment == commitment,
    ) or records.find_receipt(
        connection,
        origin,
        COMMITMENT,
        seated.player_id == player_id,
        seated.number == number,
        seated.commitment == commitment,
    )


def _lock_postgres(connection: Connection, claims: Sequence[Claim]) -> Any:
    argument = orjson.dumps([tuple(claim) for claim in claims])
    return orjson.loads(run_now(connection, b"SELECT lock_players_v1($1)", argument) or b"")


def _lock_sqlite(connection: Connection, claims: Sequence[Claim]) -> Any:
    # The transaction already holds the whole database.
    query = select(*schema.players.c[Player.__match_args__])
    wanted = schema.players.c.player_id.in_({claim.player_id for claim in claims})
    rows: list[Sequence[Any]] = list(connection.execute(query.where(wanted)))
    new = {claim.player_id for claim in claims if claim.seats} - {row[0] for row in rows}
    requests = {(claim.player_id, claim.request_id) for claim in claims if claim.request_id}
    settled: list[tuple[str, ...]] = []
    for fate, record_type in _FATE_TYPES.items():
        key = schema.RECORD_TABLES[record_type].c["player_id", "request_id"]
        # SQLite scans the table for a list of pairs unless each column is also narrowed alone.
        narrowed = (column.in_({pair[index] for pair in requests}) for index, column in enumerate(key))
        settled += (
            (*row, fate) for row in connection.execute(select(*key).where(*narrowed, tuple_(*key).in_(requests)))
        )
    return {
        "incarnation": read_incarnation(connection),
        "now_us": now_us(),
        "players": rows + [(player_id,) for player_id in new],
        "table_status_id": records.newest_id(connection, TABLE_STATUS),
        "settled": settled,
    }
