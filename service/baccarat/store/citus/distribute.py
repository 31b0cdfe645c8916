"""Turning a stopped installation into one that is sharded by player, in one transaction."""

import itertools
import time
from collections import Counter
from collections.abc import Callable

from sqlalchemy import Connection, insert, text

from baccarat.store import indexes
from baccarat.store.citus import functions, layout
from baccarat.store.citus.layout import Node, Role
from baccarat.store.errors import StoreError
from baccarat.store.location import Location, PostgresLocation
from baccarat.store.migrate import check_schema, grant, migrating

DEFAULT_SHARDS = 32
MAX_SHARDS = 256
# A replica asks for the log's head five times a second.
LISTEN_SECONDS = 1.0

_NODES = text("SELECT groupid FROM pg_dist_node WHERE noderole = 'primary'")
_TRIGGERS_OFF = text("""
    SELECT nodename || ':' || nodeport || CASE WHEN success THEN '' ELSE ' (' || result || ')' END
    FROM run_command_on_all_nodes('SHOW citus.enable_unsafe_triggers') JOIN pg_dist_node USING (nodeid)
    WHERE result <> 'on'
""")


def distribute(
    location: Location,
    shards: int = DEFAULT_SHARDS,
    serve_role: str | None = None,
    audit_role: str | None = None,
    on_table: Callable[[str], None] = lambda _: None,
) -> tuple[bool, Counter[Node]]:
    """Whether anything was changed, and how many shards each worker has."""
    if not isinstance(location, PostgresLocation):
        raise StoreError("only PostgreSQL with Citus can be distributed; give the coordinator as --database-url")
    with migrating(location) as connection:
        check_schema(connection)
        if changed := not layout.is_sharded(connection):
            _check_citus(connection)
            _check_stopped(connection)
            indexes.build_missing(connection, indexes.ALL)
            _spread(connection, shards, on_table)
            connection.info[Role] = Role.COORDINATOR
            grant(connection, serve_role, audit_role)
        return changed, Counter(layout.read_map(connection).nodes)


def _check_citus(connection: Connection) -> None:
    if not connection.exec_driver_sql("SELECT 1 FROM pg_extension WHERE extname = 'citus'").scalar():
        raise StoreError("this database has no Citus; on it and on each worker, run: CREATE EXTENSION citus")
    if connection.exec_driver_sql("SELECT groupid FROM pg_dist_local_group").scalar():
        raise StoreError("this is one of Citus's workers; give the coordinator as --database-url")
    groups = set(connection.execute(_NODES).scalars())
    if 0 not in groups:
        raise StoreError("Citus does not know its coordinator; run: SELECT citus_set_coordinator_host('HOST', PORT)")
    if groups == {0}:
        raise StoreError("Citus has no worker; for each, run: SELECT citus_add_node('HOST', PORT)")
    if unfit := connection.execute(_TRIGGERS_OFF).scalars().all():
        raise StoreError(
            f"triggers keep the records append-only, and Citus refuses them on {', '.join(unfit)}; "
            "set citus.enable_unsafe_triggers = on in every node's postgresql.conf"
        )


def _check_stopped(connection: Connection) -> None:
    connection.exec_driver_sql("LOCK TABLE log_head IN ACCESS EXCLUSIVE MODE")
    time.sleep(LISTEN_SECONDS)
    waiting = """
        SELECT 1 FROM pg_locks WHERE relation = 'log_head'::regclass AND NOT granted
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    if connection.exec_driver_sql(waiting).first():
        raise StoreError("a replica is still running, so nothing was changed; stop them all, then run this again")


def _spread(connection: Connection, shards: int, on_table: Callable[[str], None]) -> None:
    execute = connection.exec_driver_sql
    # Citus insists on this in a transaction that also makes functions.
    execute("SET LOCAL citus.multi_shard_modify_mode = 'sequential'")
    layout.metadata.create_all(connection, checkfirst=False)
    execute("ALTER TABLE shard_queue SET (vacuum_truncate = off, autovacuum_vacuum_cost_delay = 0)")
    layout.place_tables(connection, shards, on_table)
    functions.define_functions(connection)
    _make_marks(connection)


def _make_marks(connection: Connection) -> None:
    placed, marks = layout.read_placements(connection), dict[int, str]()
    for mark in (f"mark-{number}" for number in itertools.count()):
        marks.setdefault(placed.shard_of(mark), mark)
        if len(marks) == len(placed.starts):
            break
    rows = [{"player_id": mark, "sealed": 0} for mark in marks.values()]
    connection.execute(insert(layout.log_marks).values(rows))
    connection.execute(insert(layout.shard_marks).values([row | {"taken": 0, "log_size": 0} for row in rows]))
