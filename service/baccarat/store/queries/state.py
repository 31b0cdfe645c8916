"""Facts about the database as a whole: its origin, its incarnation, and whether it is durable."""

import secrets
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, func, select, update

from baccarat.base.clock import now_us
from baccarat.evidence.receipts import Receipt
from baccarat.store import schema
from baccarat.store.citus.layout import is_sharded
from baccarat.store.errors import StoreUnavailable
from baccarat.store.location import is_postgres
from baccarat.store.statements import insert_if_new

_NEWEST_STATUS = select(schema.table_statuses.c.record_id).order_by(schema.table_statuses.c.record_id.desc()).limit(1)


class Version(NamedTuple):
    """The incarnation changes whenever the database may have lost commits; the id, when a table opens or closes."""

    incarnation: str
    table_status_id: str | None


class Facts(NamedTuple):
    """What a batch needs of Citus's coordinator. None is in a reference table, which a dead worker would freeze."""

    version: Version
    epoch: str
    wallet_frozen: bool

    def with_shards(self, found: dict[str, Any]) -> dict[str, Any]:
        """A seed hangs on its worker's incarnation, and on the epoch that a recovery renews."""
        ours = {"table_status_id": self.version.table_status_id, "wallet_frozen": self.wallet_frozen}
        return found | ours | {"incarnation": f"{found['incarnation']}/{self.epoch}"}


def read_version(connection: Connection) -> Version:
    incarnation = func.incarnation_v1() if is_postgres(connection) else schema.house.c.epoch
    return Version(connection.execute(select(incarnation)).scalar_one(), read_table_status_id(connection))


def read_table_status_id(connection: Connection) -> str | None:
    return connection.execute(_NEWEST_STATUS).scalar()


def read_facts(connection: Connection) -> Facts:
    *version, epoch, frozen = connection.exec_driver_sql("""
        SELECT incarnation_v1(), (SELECT record_id FROM table_statuses ORDER BY record_id DESC LIMIT 1)::text,
            epoch, (SELECT frozen FROM wallet_state) FROM house""").one()
    return Facts(Version(*version), epoch, frozen)


def lock_house(connection: Connection) -> None:
    """Take turns with other replicas at starting up, and at changing a table's status. Play never takes this lock."""
    connection.execute(select(schema.house.c.id).with_for_update())


def read_origin(connection: Connection) -> str | None:
    return connection.execute(select(schema.log_origin.c.origin)).scalar()


def claim_origin(connection: Connection, origin: str) -> None:
    insert_if_new(connection, schema.log_origin, {"id": 1, "origin": origin})


def read_time_us(connection: Connection) -> int:
    """The database's clock, which is the one that batches go by."""
    query = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint"
    return int(connection.exec_driver_sql(query).scalar_one()) if is_postgres(connection) else now_us()


def bar_release_before(connection: Connection) -> Version:
    """From now on it refuses to start. A restore may undo that, so it holds for the version that this gives."""
    is_older = schema.house.c.compatible_revision < schema.REVISION
    connection.execute(update(schema.house).where(is_older).values(compatible_revision=schema.REVISION))
    return read_version(connection)


def make_way_for(connection: Connection, receipts: Iterable[Receipt]) -> None:
    """Bar the release before, if it could not read these."""
    if any(each.record["type"] in schema.NEWEST_TYPES for each in receipts):
        bar_release_before(connection)


def renew_epoch(connection: Connection) -> None:
    connection.execute(update(schema.house).values(epoch=secrets.token_hex(8)))


def is_seed_key_in_use(connection: Connection, seed_key_id: str) -> bool:
    """Whether a commitment that can still be played was made under that key."""
    players = schema.players.c
    if is_sharded(connection):
        is_open = players.incarnation.endswith(f"/{read_facts(connection).epoch}")
    else:
        is_open = players.incarnation == read_version(connection).incarnation
    in_use = select(players.player_id).where(players.seed_key_id == seed_key_id, is_open)
    return connection.execute(in_use.limit(1)).first() is not None


def has_players_but_no_transfer(connection: Connection, request_id: str) -> bool:
    made = exists().where(schema.transfers.c.request_id == request_id)
    return bool(connection.execute(select(exists().select_from(schema.players) & ~made)).scalar())


def check_durable(connection: Connection) -> None:
    """Raise unless a commit is on disk, and on any standby, when it is acknowledged. SQLite's always is."""
    query = "SELECT current_setting('transaction_read_only'), check_durable_v2()"
    if is_postgres(connection) and connection.exec_driver_sql(query).scalar() == "on":
        raise StoreUnavailable("the database is read-only")
