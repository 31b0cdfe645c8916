"""The one boundary where driver errors become the store's own, and its warnings are heard."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from sqlalchemy import exc

from baccarat.store.errors import StoreError, StoreTimeout, StoreUnavailable

# SQLSTATE classes that say "not now": connection, transaction state (read-only), rollback,
# resources, lock wait, operator intervention and system error.
_TRANSIENT_CLASSES = ("08", "25", "40", "53", "55", "57", "58")


@contextmanager
def translated_errors() -> Iterator[None]:
    """Keep only the driver's headline: its details quote rows, and so seeds that were never dealt."""
    try:
        yield
    except exc.TimeoutError:
        raise StoreUnavailable("no database connection came free in time") from None
    except exc.DBAPIError as error:
        raise _translate(error.orig) from None
    except (psycopg.Error, sqlite3.Error) as error:
        raise _translate(error) from None


@contextmanager
def commit_warnings(driver: Any) -> Iterator[list[str]]:
    """A COMMIT whose wait for the standby is cancelled reports success, with only a warning."""
    warnings: list[str] = []

    def notice(given: psycopg.errors.Diagnostic) -> None:
        if given.severity_nonlocalized == "WARNING":
            warnings.append(str(given.message_primary))

    driver.add_notice_handler(notice)
    try:
        yield warnings
    finally:
        driver.remove_notice_handler(notice)


def name_taken(error: exc.DBAPIError) -> str | None:
    """PostgreSQL's words, if a CREATE failed because a relation, a type or a function already has the name."""
    taken = psycopg.errors.DuplicateTable, psycopg.errors.DuplicateObject, psycopg.errors.DuplicateFunction
    return error.orig.diag.message_primary if isinstance(error.orig, taken) else None


def _translate(error: BaseException | None) -> StoreError:
    headline = str(error).strip().partition("\n")[0]
    if isinstance(error, psycopg.errors.QueryCanceled) or getattr(error, "sqlite_errorname", "") == "SQLITE_INTERRUPT":
        return StoreTimeout(f"database: {headline}")
    if isinstance(error, psycopg.Error) and error.sqlstate:
        transient = error.sqlstate.startswith(_TRANSIENT_CLASSES)
    else:
        transient = isinstance(error, psycopg.OperationalError | psycopg.InterfaceError | sqlite3.OperationalError)
    return (StoreUnavailable if transient else StoreError)(f"database: {headline}")
