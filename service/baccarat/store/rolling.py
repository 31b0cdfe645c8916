"""Upgrading PostgreSQL while replicas of 1.0 serve: making room for the migration, and shutting them out after it."""

import time
from collections.abc import Callable

import psycopg
from sqlalchemy import Connection, exc, text, update

from baccarat.base.text import count
from baccarat.store import schema
from baccarat.store.errors import StoreError
from baccarat.store.location import is_postgres

# Just past the second after which PostgreSQL asks autovacuum to give way.
LOCK_WAIT_MS = 1200
LOOK_SECONDS = 0.25
RETRY_SECONDS = 3

_HOLDERS = text("""
    SELECT DISTINCT virtualtransaction, pid FROM pg_locks
    WHERE granted AND mode <> 'ShareUpdateExclusiveLock' AND relation IN ('players'::regclass, 'rounds'::regclass)
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
""")
# A replica asks something several times a second, so a connection that has been quiet is only a pooler's.
# The time is hidden from a role that may not see another's sessions.
_OLD_CONNECTIONS = text("""
    SELECT coalesce(host(client_addr), usename) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'baccarat'
        AND coalesce(state_change > clock_timestamp() - interval '3 s', true)
""")


def lock_for_change(connection: Connection, seconds: float, on_wait: Callable[[str], None]) -> None:
    """Lock the tables that a migration alters. Play queues behind that request, so it is never left waiting."""
    deadline = time.monotonic() + seconds
    told: set[int] = set()
    while time.monotonic() < deadline:
        before = set(connection.execute(_HOLDERS))
        time.sleep(LOOK_SECONDS)
        if lasting := {pid for _, pid in before.intersection(connection.execute(_HOLDERS))}:
            for pid in lasting - told:
                on_wait(f"waiting for the transaction of PostgreSQL process {pid} to end; play goes on")
            told |= lasting
        elif _try_lock(connection):
            return
        else:
            time.sleep(RETRY_SECONDS)
    raise StoreError(f"other transactions held the tables for {seconds:g} s, so nothing was changed; run this again")


def activate(connection: Connection, *, is_new: bool) -> None:
    """Allow the record types that 1.0 lacks. A replica of 1.0 that comes back can then neither play nor seal."""
    if is_postgres(connection):
        if not is_new and (found := connection.execute(_OLD_CONNECTIONS).scalars().all()):
            raise StoreError(
                f"release 1.0 still has {count(len(found), 'connection')} ({', '.join(sorted(set(map(str, found))))}), "
                "so nothing was activated; replace its replicas, then run `baccarat migrate --activate` again"
            )
        for function in ("lock_players_v1(claims jsonb)", "take_queue_v1(most integer)"):
            connection.exec_driver_sql(f"""
                CREATE OR REPLACE FUNCTION {function} RETURNS text LANGUAGE plpgsql AS $$ BEGIN
                    RAISE object_not_in_prerequisite_state
                    USING MESSAGE = 'revision {schema.REVISION} is active, which needs baccarat 1.1 or later';
                END $$
            """)
    connection.execute(update(schema.house).values(compatible_revision=schema.REVISION))


def _try_lock(connection: Connection) -> bool:
    connection.exec_driver_sql("SAVEPOINT locking")
    try:
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = {LOCK_WAIT_MS}")
        connection.exec_driver_sql("LOCK TABLE players, rounds IN ACCESS EXCLUSIVE MODE")
    except exc.DBAPIError as error:
        if not isinstance(error.orig, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected):
            raise
        connection.exec_driver_sql("ROLLBACK TO locking")
        return False
    return True
