"""The one statement of play that differs on Citus."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection

from baccarat.store.citus.layout import Role, role_of
from baccarat.store.claims import Claim
from baccarat.store.postgres.pipeline import run_now


class Facts(NamedTuple):
    """What a batch needs of the coordinator. None is in a reference table, which a dead worker would freeze."""

    incarnation: str
    epoch: str
    compatible_revision: str
    table_status_id: str | None
    wallet_frozen: bool


_FACTS = b"""
    SELECT json_build_array(
        incarnation_v1(), epoch, compatible_revision,
        (SELECT record_id FROM table_statuses ORDER BY record_id DESC LIMIT 1), (SELECT frozen FROM wallet_state))
    FROM house
"""


def read_facts(connection: Connection) -> Facts:
    return Facts(*orjson.loads(run_now(connection, _FACTS) or b""))


def read_node_incarnation(connection: Connection) -> str:
    return (run_now(connection, b"SELECT node_incarnation_v2()") or b"").decode()


def lock_players(
    connection: Connection, claims: Sequence[Claim], awaited: str | None, facts: Facts | None
) -> dict[str, Any]:
    """A command gives no `facts`, and works through the coordinator. What it commits to is retired before any deal."""
    facts = facts or read_facts(connection)
    only_own = b"true" if role_of(connection) is Role.WORKER else b"false"
    arguments = orjson.dumps([tuple(claim) for claim in claims]), awaited.encode() if awaited else None, only_own
    found = orjson.loads(run_now(connection, b"SELECT lock_shard_players_v2($1, $2, $3)", *arguments) or b"")
    return {**facts._asdict(), **found, "incarnation": f"{found['incarnation']}/{facts.epoch}"}
