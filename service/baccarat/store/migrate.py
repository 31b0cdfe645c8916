"""Bringing a database's schema up to date, and telling whether it is."""

import fcntl
import hashlib
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, exc, inspect, select, text

from baccarat.base.text import quote
from baccarat.store import deal_index, rolling, schema
from baccarat.store.driver import name_taken
from baccarat.store.errors import StoreError
from baccarat.store.grants import check_may_enter, grant, make_room
from baccarat.store.location import Location, SqliteLocation, connect, is_postgres, transaction
from baccarat.store.namespace import schema_of
from baccarat.store.queries import state
from baccarat.store.schema import REVISION as REVISION

MIGRATE_LOCK_TIMEOUT_SECONDS = 600

# Alembic keeps the running migration in module globals.
_alembic_in_use = threading.Lock()


@dataclass(frozen=True, slots=True)
class Migration:
    """`active` says that the record types of this release may be written, and that 1.0 is shut out."""

    before: str | None
    after: str
    granted_roles: tuple[str, ...]
    active: bool
    deals_indexed: bool


def migrate(
    location: Location,
    serve_role: str | None = None,
    audit_role: str | None = None,
    *,
    activate: bool = False,
    index_deals: bool = False,
    on_wait: Callable[[str], None] = lambda _: None,
) -> Migration:
    """Upgrade in one transaction, and grant the roles their rights. Any number may run at once.

    A role that is named must exist; the default ones, which are named after the schema, are granted only if they do.
    A new database, or SQLite, has no replicas of 1.0 to wait for, and is activated unasked.
    Only a large PostgreSQL needs `index_deals`, which builds that index afterwards, during play.
    """
    with migrating(location) as connection:
        before = _revision(connection)
        if before is None or before < REVISION:
            if is_postgres(connection):
                make_room(connection)
            _upgrade(connection, on_wait if before and is_postgres(connection) else None)
            if not is_postgres(connection) or deal_index.is_quick_to_build(connection):
                deal_index.build(connection)
        else:
            check_schema(connection)
        if (activate or before is None or not is_postgres(connection)) and not state.is_active(connection):
            rolling.activate(connection, is_new=before is None)
        granted = grant(connection, role_prefix(connection), serve_role, audit_role) if is_postgres(connection) else ()
        active, indexed = state.is_active(connection), deal_index.exists(connection)
    if index_deals and not indexed:
        with connect(location) as connection:
            prefix = f'"{name}".' if (name := schema_of(connection)) else ""
            deal_index.build(connection, prefix, during_play=is_postgres(connection))
    return Migration(before, max(before or "", REVISION), granted, active, indexed or index_deals)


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


def _lock_key(connection: Connection) -> int:
    """Each schema has its own. The default's is 1.0's, so that the releases wait for each other."""
    name = _brand(connection)
    key = hashlib.sha256(f"baccarat {name}".encode()).digest()[:8] if name else b"baccarat"
    return int.from_bytes(key, signed=True)


def role_prefix(connection: Connection) -> str:
    return _brand(connection) or "baccarat"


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


def _upgrade(connection: Connection, on_wait: Callable[[str], None] | None) -> None:
    """With `on_wait`, replicas may be serving."""
    # Alembic is slow to import, and a running service never needs it.
    from alembic import command
    from alembic.config import Config

    package = Path(__file__).parent.parent
    # A wheel carries the migrations inside the package; a checkout has them at its top.
    scripts = package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    with _alembic_in_use:
        if on_wait:
            rolling.lock_for_change(connection, MIGRATE_LOCK_TIMEOUT_SECONDS, on_wait)
        try:
            command.upgrade(config, REVISION)
        except exc.DBAPIError as error:
            if taken := name_taken(error):
                raise _clash(
                    connection, f"something that is not baccarat's under a name that it needs: {taken}"
                ) from None
            raise
