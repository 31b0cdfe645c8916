"""Bringing a database's schema up to date, telling whether it is, and giving PostgreSQL's roles their rights."""

import fcntl
import hashlib
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import psycopg
from sqlalchemy import Connection, exc, inspect, select, text

from baccarat.base.files import shipped
from baccarat.base.text import quote
from baccarat.store import indexes, schema
from baccarat.store.batch import WRITTEN
from baccarat.store.citus import layout
from baccarat.store.citus.functions import define_functions
from baccarat.store.citus.layout import is_sharded
from baccarat.store.errors import StoreError
from baccarat.store.location import Location, SqliteLocation, connect, is_postgres, schema_of, transaction
from baccarat.store.schema import REVISION as REVISION
from baccarat.store.statements import define_batch_functions

MIGRATE_LOCK_TIMEOUT_SECONDS = 600
BUILD_POLL_SECONDS = 0.1

# Alembic keeps the running migration in module globals.
_alembic_in_use = threading.Lock()
_NAME_TAKEN = psycopg.errors.DuplicateTable, psycopg.errors.DuplicateObject, psycopg.errors.DuplicateFunction


@dataclass(frozen=True, slots=True)
class Migration:
    before: str | None
    after: str
    granted_roles: tuple[str, ...]
    deals_indexed: bool


def migrate(
    location: Location,
    serve_role: str | None = None,
    audit_role: str | None = None,
    *,
    index_deals: bool = False,
) -> Migration:
    """Upgrade in one transaction, and grant the roles their rights. Any number may run at once.

    A role that is named must exist; the default ones, which are named after the schema, are granted only if they do.
    Only a large PostgreSQL needs `index_deals`, which builds that index afterwards, during play.
    """
    with migrating(location) as connection:
        before = _revision(connection)
        if before is None or before < REVISION:
            _upgrade(connection, is_new=before is None)
        else:
            check_schema(connection)
        granted = grant(connection, serve_role, audit_role) if is_postgres(connection) else ()
        missing = [each for each in indexes.ALL if not indexes.exists(connection, each)]
    if wanted := [each for each in missing if index_deals or each != indexes.DEALS]:
        with _turn_to_build(location), connect(location) as connection:
            indexes.build_missing(connection, wanted, during_play=is_postgres(connection))
    return Migration(before, max(before or "", REVISION), granted, index_deals or indexes.DEALS not in missing)


def check_schema(connection: Connection) -> None:
    """Raise unless this release can work with the database's schema. Call it in a transaction."""
    found, name = _revision(connection), schema_of(connection)
    place, flag = (f"the schema {name}", f" --schema {name}") if name else ("the database", "")
    if found is None:
        raise StoreError(f"{place} has not been migrated; run `baccarat migrate{flag}` first")
    if found < REVISION:
        raise StoreError(f"{place} is at revision {found}, not {REVISION}; run `baccarat migrate{flag}` first")
    if connection.execute(select(schema.house.c.compatible_revision)).scalar_one() > REVISION:
        raise StoreError(f"{place} is at revision {found}, which needs a newer release of baccarat")


@contextmanager
def migrating(location: Location) -> Iterator[Connection]:
    """A transaction that waits for other migrations: Alembic takes no lock of its own."""
    with ExitStack() as stack:
        if isinstance(location, SqliteLocation):
            location.create()
            # The change of journal mode cannot wait for a lock as a transaction does.
            fcntl.flock(stack.enter_context(location.path.with_suffix(".migrate").open("a")), fcntl.LOCK_EX)
        connection = stack.enter_context(connect(location))
        if not is_postgres(connection):
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        stack.enter_context(transaction(connection))
        if is_postgres(connection):
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{MIGRATE_LOCK_TIMEOUT_SECONDS}s'")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_lock_key(connection)})")
            if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
                raise StoreError(f"the database's encoding is {encoding}; create it with ENCODING 'UTF8'")
        yield connection


@contextmanager
def _turn_to_build(location: Location) -> Iterator[None]:
    """Keep other migrations from taking an index that is being built for one that was cut short."""
    if isinstance(location, SqliteLocation):
        yield
        return
    while True:
        # The lock is a transaction's, since behind PgBouncer a session's would stay with another client.
        with connect(location) as connection, transaction(connection):
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            # A build waits for every older statement, so one that waited for this lock would deadlock with it.
            if connection.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({_lock_key(connection) ^ 1})").scalar():
                yield
                return
        time.sleep(BUILD_POLL_SECONDS)


def _lock_key(connection: Connection) -> int:
    """Each schema has its own. It never changes, so that releases wait for each other."""
    name = _brand(connection)
    key = hashlib.sha256(f"baccarat {name}".encode()).digest()[:8] if name else b"baccarat"
    return int.from_bytes(key, signed=True)


def _brand(connection: Connection) -> str | None:
    """The schema's name, unless that is only the usual one spelled out."""
    return None if (name := schema_of(connection)) == "public" else name


def _revision(connection: Connection) -> str | None:
    """Our revision, if any. Raises if someone else's tables have our tables' names."""
    found = inspect(connection)
    # Another project's revision may be "0001" too, so ours is known by a column that every release has.
    columns = [column["name"] for column in found.get_columns("house")] if found.has_table("house") else []
    if "compatible_revision" not in columns:
        if taken := sorted(filter(found.has_table, [*schema.metadata.tables, *schema.VIEWS, "alembic_version"])):
            raise _clash(connection, f"tables that are not baccarat's, under names that it needs: {', '.join(taken)}")
        if name := schema_of(connection):
            check_may_enter(connection, name)
        return None
    if not found.has_table("alembic_version"):
        return None
    revisions: Sequence[str] = connection.execute(text("SELECT version_num FROM alembic_version")).scalars().all()
    if len(revisions) > 1 or not all(re.fullmatch("[0-9]{4}", each) for each in revisions):
        raise StoreError(
            f"another project has written to baccarat's alembic_version, which holds {quote(', '.join(revisions))}; "
            "nothing was changed; put baccarat's revision back, and give that project a version table of its own"
        )
    return revisions[0] if revisions else None


def _clash(connection: Connection, what: str) -> StoreError:
    if name := schema_of(connection):
        return StoreError(f"the schema {name} has {what}; nothing was changed; give --schema another name")
    remedy = "a schema of its own with --schema NAME" if is_postgres(connection) else "another --data-dir"
    return StoreError(f"the database has {what}; nothing was changed; give baccarat {remedy}")


def _upgrade(connection: Connection, *, is_new: bool) -> None:
    # Alembic is slow to import, and a running service never needs it.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(shipped("migrations")).replace("%", "%%"))
    if is_postgres(connection):
        make_room(connection)
    if is_distributed := is_sharded(connection):
        # Citus insists on this in a transaction that also makes functions.
        connection.exec_driver_sql("SET LOCAL citus.multi_shard_modify_mode = 'sequential'")
    try:
        with _alembic_in_use:
            command.upgrade(config, REVISION)
    except exc.DBAPIError as error:
        if not isinstance(error.orig, _NAME_TAKEN):
            raise
        taken = error.orig.diag.message_primary
        raise _clash(connection, f"something that is not baccarat's under a name that it needs: {taken}") from None
    if is_postgres(connection):
        define_batch_functions(connection, WRITTEN)
    if is_distributed:
        layout.place_tables(connection)
        define_functions(connection)
    indexes.build_missing(connection, indexes.built_while_migrating(connection, is_new=is_new))


def make_room(connection: Connection) -> None:
    """Create the schema if it is named and missing. Raises unless this role may create tables there."""
    named = schema_of(connection)
    if (
        named
        and not connection.execute(text("SELECT 1 FROM pg_namespace WHERE nspname = :name"), {"name": named}).all()
    ):
        query = "SELECT quote_ident(current_user), has_database_privilege(current_database(), 'CREATE')"
        role, may_create = connection.exec_driver_sql(query).one()
        if not may_create:
            raise StoreError(
                f"there is no schema {named}, and the role {role} may not create it; as the database's owner, "
                f'run: CREATE SCHEMA "{named}" AUTHORIZATION {role}'
            )
        connection.exec_driver_sql(f'CREATE SCHEMA "{named}"')
    query = "SELECT current_user, current_schema, has_schema_privilege(current_schema, 'CREATE')"
    role, name, may_create = connection.exec_driver_sql(query).one()
    if not may_create:
        name = name or named or "public"
        raise StoreError(
            f"the role {role} may not create tables in the schema {name}; as the server's administrator, in this "
            f"database, run: GRANT USAGE, CREATE ON SCHEMA {name} TO {role}"
        )


def check_may_enter(connection: Connection, name: str) -> None:
    """PostgreSQL passes in silence over a schema that the role may not use, so that it would look empty."""
    query = "SELECT current_user FROM pg_namespace WHERE nspname = :name AND NOT has_schema_privilege(oid, 'USAGE')"
    if role := connection.execute(text(query), {"name": name}).scalar():
        raise StoreError(
            f"the role {role} may not use the schema {name}; connect as one of that schema's roles, or have its "
            f"owner run `baccarat migrate --schema {name}` with --serve-role or --audit-role"
        )


def grant(connection: Connection, serve_role: str | None, audit_role: str | None) -> tuple[str, ...]:
    """A role that is named must exist; `{prefix}_serve` and `{prefix}_audit` are granted only if they do."""
    prefix = _brand(connection) or "baccarat"
    everything = [*schema.metadata.tables, *schema.VIEWS, "alembic_version"]
    changed = ["players", "log_offers", "totals", *(table.name for table in schema.OUTBOXES)]
    serve_rights = {
        "SELECT": everything,
        "INSERT": [*(table.name for table in schema.APPEND_ONLY), *changed, "log_queue"],
        "UPDATE": [*changed, "log_head", "wallet_state", "totals_state"],
        "DELETE": ["log_queue", "log_offers", "totals"],
        "UPDATE (epoch, compatible_revision)": ["house"],
    }
    if is_sharded(connection):
        everything += layout.metadata.tables
        serve_rights["INSERT"].append("shard_queue")
        serve_rights["DELETE"].append("shard_queue")
        serve_rights["UPDATE"] += ["shard_marks", "log_marks"]
    existing = set(connection.execute(text("SELECT rolname FROM pg_roles")).scalars())
    granted = []
    for named, default, rights in (
        (serve_role, f"{prefix}_serve", serve_rights),
        (audit_role, f"{prefix}_audit", {"SELECT": everything}),
    ):
        if (role := named or default) in existing:
            quoted = connection.dialect.identifier_preparer.quote_identifier(role)
            if name := schema_of(connection):
                _let_in(connection, name, role, quoted)
            for right, tables in rights.items():
                connection.exec_driver_sql(f"GRANT {right} ON {', '.join(tables)} TO {quoted}")
            granted.append(role)
        elif named:
            raise StoreError(f"the role {named} does not exist; deploy/roles.sql shows how to make it")
    return tuple(granted)


def _let_in(connection: Connection, name: str, role: str, quoted: str) -> None:
    statement = f'GRANT USAGE ON SCHEMA "{name}" TO {quoted}'
    # From anyone but the schema's owner, this only warns.
    connection.exec_driver_sql(statement)
    query = text("SELECT has_schema_privilege(:role, :name, 'USAGE')")
    if not connection.execute(query, {"role": role, "name": name}).scalar():
        raise StoreError(f"the role {role} may not use the schema {name}; as the schema's owner, run: {statement}")


@contextmanager
def reading(location: Location) -> Iterator[Connection]:
    """For a command: one moment of a database that this release can work with."""
    with connect(location) as connection, transaction(connection, snapshot=True):
        check_schema(connection)
        yield connection
