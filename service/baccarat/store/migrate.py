"""Bringing a database's schema up to date, and telling whether it is."""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, inspect, select, text

from baccarat.store import schema
from baccarat.store.errors import StoreError
from baccarat.store.location import Location, SqliteLocation, connect, is_postgres, transaction

# Revisions are numbered, so that they compare as text.
REVISION = "0002"
DEFAULT_SERVE_ROLE = "baccarat_serve"
DEFAULT_AUDIT_ROLE = "baccarat_audit"
MIGRATE_LOCK_TIMEOUT_SECONDS = 600

_ADVISORY_LOCK = int.from_bytes(b"baccarat")
# Alembic keeps the running migration in module globals.
_alembic_in_use = threading.Lock()


@dataclass(frozen=True, slots=True)
class Migration:
    before: str | None
    after: str
    granted_roles: tuple[str, ...]


def migrate(location: Location, serve_role: str | None = None, audit_role: str | None = None) -> Migration:
    """Upgrade in one transaction, and grant the roles their rights. Any number may run at once.

    A role that is named must exist; the default ones are granted only if they do.
    """
    with _locked(location) as connection:
        before = _revision(connection)
        if before is None or before < REVISION:
            _check_may_create(connection)
            _upgrade(connection)
        else:
            check_schema(connection)
        granted = _grant(connection, serve_role, audit_role) if is_postgres(connection) else ()
        return Migration(before, max(before or "", REVISION), granted)


def check_schema(connection: Connection) -> None:
    """Raise unless this release can work with the database's schema."""
    found = _revision(connection)
    if found is None:
        raise StoreError("the database has not been migrated; run `baccarat migrate` first")
    if found < REVISION:
        raise StoreError(f"the database is at revision {found}, not {REVISION}; run `baccarat migrate` first")
    if connection.execute(select(schema.house.c.compatible_revision)).scalar_one() > REVISION:
        raise StoreError(f"the database is at revision {found}, which needs a newer release of baccarat")


@contextmanager
def _locked(location: Location) -> Iterator[Connection]:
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
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
            if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
                raise StoreError(f"the database's encoding is {encoding}; create it with ENCODING 'UTF8'")
        yield connection


def _revision(connection: Connection) -> str | None:
    """Our revision, if any. Raises if someone else's tables have our tables' names."""
    found = inspect(connection)
    taken = [name for name in sorted([*schema.metadata.tables, "alembic_version"]) if found.has_table(name)]
    if not taken:
        return None
    # Another project's revision may be "0001" too, so ours is known by a column that every release has.
    columns = [column["name"] for column in found.get_columns("house")] if "house" in taken else []
    if "compatible_revision" not in columns:
        raise StoreError(
            f"the database has tables that are not baccarat's, under names that it needs: {', '.join(taken)}; "
            "nothing was changed; give baccarat a database of its own"
        )
    if "alembic_version" not in taken:
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


def _check_may_create(connection: Connection) -> None:
    if not is_postgres(connection):
        return
    query = "SELECT current_user, current_schema, has_schema_privilege(current_schema, 'CREATE')"
    role, name, may_create = connection.exec_driver_sql(query).one()
    if not may_create:
        name = name or "public"
        raise StoreError(
            f"the role {role} may not create tables in the schema {name}; as the server's administrator, in this "
            f"database, run: GRANT USAGE, CREATE ON SCHEMA {name} TO {role}"
        )


def _upgrade(connection: Connection) -> None:
    # Alembic is slow to import, and a running service never needs it.
    from alembic import command
    from alembic.config import Config

    package = Path(__file__).parent.parent
    # A wheel carries the migrations inside the package; a checkout has them at its top.
    scripts = package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    with _alembic_in_use:
        command.upgrade(config, REVISION)


def _grant(connection: Connection, serve_role: str | None, audit_role: str | None) -> tuple[str, ...]:
    everything = [*schema.metadata.tables, "alembic_version"]
    serve_rights = {
        "SELECT": everything,
        "INSERT": [*(table.name for table in schema.APPEND_ONLY), "players", "log_queue"],
        "UPDATE": ["players", "log_head"],
        "DELETE": ["log_queue"],
        "UPDATE (epoch)": ["house"],
    }
    existing = set(connection.execute(text("SELECT rolname FROM pg_roles")).scalars())
    granted = []
    for named, default, rights in (
        (serve_role, DEFAULT_SERVE_ROLE, serve_rights),
        (audit_role, DEFAULT_AUDIT_ROLE, {"SELECT": everything}),
    ):
        if (role := named or default) in existing:
            quoted = connection.dialect.identifier_preparer.quote_identifier(role)
            for right, tables in rights.items():
                connection.exec_driver_sql(f"GRANT {right} ON {', '.join(tables)} TO {quoted}")
            granted.append(role)
        elif named:
            raise StoreError(f"the role {named} does not exist; deploy/roles.sql shows how to make it")
    return tuple(granted)
