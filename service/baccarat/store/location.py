"""Where the database is, and blocking connections to it. Here too the driver's errors become the store's own.

Above the store, a `Connection` is only a handle to pass to the store's functions.
"""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection as Connection
from sqlalchemy import Engine, NullPool, create_engine, event, exc

from baccarat.base.text import quote
from baccarat.store.errors import StoreError, StoreTimeout, StoreUnavailable

SQLITE_FILE_NAME = "baccarat.sqlite3"
CONNECT_TIMEOUT_SECONDS = 2
SQLITE_BUSY_TIMEOUT_SECONDS = 10
# PostgreSQL cuts a name at 63 bytes, and the longest role is named `{schema}_migrate`.
MAX_SCHEMA_LENGTH = 55

# Transactions are opened by our own SQL, and parameters, which hold seeds, stay out of errors.
ENGINE_OPTIONS: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True}

_SCHEMA_NAME = re.compile(rf"(?!pg_|pg$|information_schema$)[a-z][a-z0-9_]{{0,{MAX_SCHEMA_LENGTH - 1}}}")
_POSTGRES_SCHEME = re.compile(r"postgres(ql)?(\+psycopg2?|\+asyncpg)?://", re.IGNORECASE)
_LIBPQ_DEFAULTS = {
    "connect_timeout": str(CONNECT_TIMEOUT_SECONDS),
    "fallback_application_name": "baccarat service",
    "keepalives_idle": "10",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
}


@dataclass(frozen=True)
class PostgresLocation:
    parameters: dict[str, Any] = field(repr=False)
    # With none, the tables are wherever the role's search path leads.
    schema: str | None = None

    def __post_init__(self) -> None:
        if self.schema is not None and not _SCHEMA_NAME.fullmatch(self.schema):
            raise StoreError(
                f"{quote(self.schema)} cannot name a schema: use 1 to {MAX_SCHEMA_LENGTH} lower-case letters, digits "
                "and underscores, starting with a letter; pg, pg_* and information_schema are PostgreSQL's own"
            )

    @classmethod
    def parse(cls, url: str, schema: str | None = None) -> "PostgresLocation":
        # No message here repeats the URL, which may hold a password.
        scheme = _POSTGRES_SCHEME.match(url := url.strip())
        if not scheme:
            raise StoreError("the database URL must start with postgresql://; for SQLite, give no URL")
        try:
            given = conninfo_to_dict("postgresql://" + url[scheme.end() :])
        except (psycopg.Error, ValueError):
            raise StoreError(
                "the database URL is malformed; expected postgresql://USER:PASSWORD@HOST:PORT/NAME, "
                "with special characters percent-encoded and only libpq's parameters"
            ) from None
        if "@" in str(given.get("host", ""))[1:] or not re.fullmatch("[0-9,]*", str(given.get("port", ""))):
            raise StoreError("the database URL has no valid host and port; percent-encode @ and / in passwords")
        # Named prepared statements would break behind PgBouncer in transaction mode.
        return cls({**_LIBPQ_DEFAULTS, **given, "client_encoding": "UTF8", "prepare_threshold": None}, schema)

    def engine(self) -> Engine:
        engine = create_engine(
            "postgresql+psycopg://",
            connect_args=self.parameters,
            poolclass=NullPool,
            use_native_hstore=False,
            execution_options={"schema": self.schema},
            **ENGINE_OPTIONS,
        )
        if self.schema:
            keep_in_schema(engine, self.schema)
        return engine

    def __str__(self) -> str:
        host, name = (self.parameters.get(key, "default") for key in ("host", "dbname"))
        database = f"PostgreSQL database {name} on {host}"
        return f"schema {self.schema} of the {database}" if self.schema else database


@dataclass(frozen=True)
class SqliteLocation:
    path: Path

    def create(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # Closing any descriptor of the file would drop this process's SQLite locks on it.
        if not self.path.exists():
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))

    def engine(self, **options: Any) -> Engine:
        if not self.path.is_file():
            raise StoreError(f"there is no database at {self.path}; give --data-dir or --database-url")
        return create_engine("sqlite://", creator=self._connect, **{"poolclass": NullPool, **ENGINE_OPTIONS, **options})

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, SQLITE_BUSY_TIMEOUT_SECONDS, check_same_thread=False)
        try:
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def __str__(self) -> str:
        return f"SQLite database {self.path}"


Location: TypeAlias = PostgresLocation | SqliteLocation


def locate(database_url: str | None, data_dir: Path, schema: str | None = None) -> Location:
    """PostgreSQL if there is a URL; otherwise SQLite in the data directory."""
    if database_url:
        return PostgresLocation.parse(database_url, schema)
    if schema is not None:
        raise StoreError(
            "only PostgreSQL has schemas: give --database-url with --schema, "
            "or on SQLite give each brand a --data-dir of its own"
        )
    return SqliteLocation(data_dir / SQLITE_FILE_NAME)


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


@contextmanager
def connect(location: Location) -> Iterator[Connection]:
    """A connection of its own, outside any transaction."""
    with translated_errors(), location.engine().connect() as connection:
        yield connection


@contextmanager
def transaction(connection: Connection, *, snapshot: bool = False) -> Iterator[None]:
    """A transaction that may write, or a read-only one that sees a single moment."""
    if is_postgres(connection):
        begin = "BEGIN ISOLATION LEVEL " + ("REPEATABLE READ READ ONLY" if snapshot else "READ COMMITTED")
    else:
        begin = "BEGIN" if snapshot else "BEGIN IMMEDIATE"
    connection.exec_driver_sql(begin)
    try:
        if name := schema_of(connection):
            connection.exec_driver_sql(f"SET LOCAL search_path = {search_path(name)}")
        yield
    except BaseException:
        connection.rollback()
        raise
    driver = connection.connection.driver_connection
    with commit_warnings(driver) if is_postgres(connection) else nullcontext():
        connection.exec_driver_sql("COMMIT")


def schema_of(connection: Connection) -> str | None:
    name: str | None = connection.get_execution_options().get("schema")
    return name


def keep_in_schema(engine: Engine, name: str) -> None:
    """Give each statement that runs outside a transaction one of its own, so that no SQL can miss the schema."""

    @event.listens_for(engine, "do_execute")
    def execute(cursor: psycopg.Cursor[Any], statement: str, parameters: Any, _: object) -> bool | None:
        is_idle = cursor.connection.info.transaction_status is psycopg.pq.TransactionStatus.IDLE
        if not is_idle or statement.startswith("BEGIN") or " INDEX CONCURRENTLY " in statement:
            return None
        with cursor.connection.transaction():
            cursor.connection.execute(f"SET LOCAL search_path = {search_path(name)}")
            cursor.execute(statement, parameters)
        return True


def search_path(name: str) -> str:
    """Leads SQL text and functions to the schema, and to no other, so that they never find a host's table.

    It is set for one transaction, because behind PgBouncer a session's settings would land on other clients.
    """
    return f'"{name}", pg_temp'


# SQLSTATE classes that say "not now": connection, transaction state (read-only), rollback,
# resources, lock wait, operator intervention and system error.
_TRANSIENT_CLASSES = ("08", "25", "40", "53", "55", "57", "58")


@contextmanager
def translated_errors() -> Iterator[None]:
    """Keep only the driver's headline: its details quote rows, and so seeds that were never dealt."""
    try:
        yield
    except exc.DBAPIError as error:
        raise _translate(error.orig) from None
    except (psycopg.Error, sqlite3.Error) as error:
        raise _translate(error) from None


@contextmanager
def commit_warnings(driver: Any) -> Iterator[None]:
    """A COMMIT whose wait for the standby is cancelled reports success, with only a warning. This raises for it."""
    warnings: list[str] = []

    def notice(given: psycopg.errors.Diagnostic) -> None:
        if given.severity_nonlocalized == "WARNING":
            warnings.append(str(given.message_primary))

    driver.add_notice_handler(notice)
    try:
        yield
    finally:
        driver.remove_notice_handler(notice)
    if warnings:
        raise StoreUnavailable(f"database: {warnings[0]}; a failover may undo the change")


def _translate(error: BaseException | None) -> StoreError:
    headline = str(error).strip().partition("\n")[0]
    if isinstance(error, psycopg.errors.QueryCanceled) or getattr(error, "sqlite_errorname", "") == "SQLITE_INTERRUPT":
        return StoreTimeout(f"database: {headline}")
    if isinstance(error, psycopg.Error) and error.sqlstate:
        transient = error.sqlstate.startswith(_TRANSIENT_CLASSES)
    else:
        transient = isinstance(error, psycopg.OperationalError | psycopg.InterfaceError | sqlite3.OperationalError)
    return (StoreUnavailable if transient else StoreError)(f"database: {headline}")
