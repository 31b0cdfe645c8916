"""Facts about the database as a whole: its origin, its incarnation, and whether it is durable."""

import secrets

from sqlalchemy import Connection, exists, select, update

from baccarat.store import schema
from baccarat.store.citus.layout import is_sharded
from baccarat.store.citus.statements import read_facts
from baccarat.store.queries import records
from baccarat.store.statements import statements_for


def lock_house(connection: Connection) -> None:
    """Take turns with other replicas at starting up, and at changing a table's status. Play never takes this lock."""
    connection.execute(select(schema.house.c.id).with_for_update())


def read_origin(connection: Connection) -> str | None:
    return connection.execute(select(schema.log_origin.c.origin)).scalar()


def claim_origin(connection: Connection, origin: str) -> None:
    records.insert_if_new(connection, schema.log_origin, [{"id": 1, "origin": origin}])


def is_active(connection: Connection) -> bool:
    """Whether record types that 1.0 lacks may be written."""
    return bool(connection.execute(select(schema.house.c.compatible_revision)).scalar_one() >= schema.REVISION)


def read_time_us(connection: Connection) -> int:
    return statements_for(connection).read_time_us(connection)


def renew_epoch(connection: Connection) -> None:
    connection.execute(update(schema.house).values(epoch=secrets.token_hex(8)))


def is_seed_key_in_use(connection: Connection, seed_key_id: str) -> bool:
    """Whether a commitment that can still be played was made under that key."""
    players = schema.players.c
    if is_sharded(connection):
        is_open = players.incarnation.endswith(f"/{read_facts(connection).epoch}")
    else:
        is_open = players.incarnation == statements_for(connection).read_incarnation(connection)
    in_use = select(players.player_id).where(players.seed_key_id == seed_key_id, is_open)
    return connection.execute(in_use.limit(1)).first() is not None


def has_players_but_no_transfer(connection: Connection, request_id: str) -> bool:
    made = exists().where(schema.transfers.c.request_id == request_id)
    return bool(connection.execute(select(exists().select_from(schema.players) & ~made)).scalar())


def check_durable(connection: Connection) -> None:
    statements_for(connection).check_durable(connection)
