"""The PostgreSQL schema that an installation lives in, when it shares a database with others."""

import re
from typing import Any

from sqlalchemy import Connection

from baccarat.base.text import quote
from baccarat.store.errors import StoreError

# PostgreSQL cuts a name at 63 bytes, and the longest role is named `{schema}_migrate`.
MAX_SCHEMA_LENGTH = 55

_NAME = re.compile(rf"(?!pg_|pg$|information_schema$)[a-z][a-z0-9_]{{0,{MAX_SCHEMA_LENGTH - 1}}}")


def check_schema_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise StoreError(
            f"{quote(name)} cannot name a schema: use 1 to {MAX_SCHEMA_LENGTH} lower-case letters, digits and "
            "underscores, starting with a letter; pg, pg_* and information_schema are PostgreSQL's own"
        )


def execution_options(name: str | None) -> dict[str, Any]:
    """With these, SQLAlchemy names the schema in the statements that it builds, even outside a transaction."""
    return {"schema_translate_map": {None: name}} if name else {}


def schema_of(connection: Connection) -> str | None:
    name: str | None = connection.get_execution_options().get("schema_translate_map", {}).get(None)
    return name


def set_search_path(name: str) -> str:
    """Leads SQL text and functions to the schema, and to no other, so that they never find a host's table.

    It lasts for one transaction, because behind PgBouncer a session's settings would land on other clients.
    """
    return f'SET LOCAL search_path = "{name}", pg_temp'
