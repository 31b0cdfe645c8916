"""The few kinds of statement that PostgreSQL and SQLite spell differently.

On PostgreSQL rows travel as JSON, so any number of them is one statement. They go as a parameter, because seeds are
among them and PostgreSQL shows a statement's own text in its log and in pg_stat_activity.
"""

import base64
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import Column, ColumnElement, Connection, Table, any_, insert, literal, tuple_
from sqlalchemy.dialects import postgresql, sqlite

from baccarat.evidence.records import Record
from baccarat.store import schema
from baccarat.store.location import is_postgres
from baccarat.store.schema import BASE64, HEX

WRITE_BATCH = f"write_batch_{schema.REVISION}"
# A new row of these takes the place of the one that has its key.
_REPLACED = (schema.players, *schema.OUTBOXES, schema.totals)

# A commit whose wait for a synchronous standby was cut short is visible though unreplicated. Writing
# a WAL record makes this transaction wait for the standby too, and so for everything that it read.
AWAIT_STANDBY = "pg_logical_emit_message(true, 'baccarat', '') WHERE current_setting('synchronous_standby_names') <> ''"


def insert_rows(connection: Connection, table: Table, rows: Sequence[Record]) -> None:
    if rows and is_postgres(connection):
        connection.exec_driver_sql(_insert(table, "%s"), (as_json(table, rows),))
    elif rows:
        connection.execute(insert(table).prefix_with("OR REPLACE" if table in _REPLACED else ""), rows)


def insert_if_new(connection: Connection, table: Table, row: Record) -> bool:
    """Whether no row had its key."""
    statement = (postgresql if is_postgres(connection) else sqlite).insert(table).values(row).on_conflict_do_nothing()
    return connection.execute(statement.returning(*table.primary_key)).first() is not None


def among(connection: Connection, column: Column[str], ids: Iterable[str]) -> ColumnElement[bool]:
    """The condition that a column holds one of many ids."""
    if not is_postgres(connection):
        return column.in_(ids)
    # One parameter rather than thousands. Were it cast from text, PostgreSQL would parse it again for each row.
    return column == any_(literal(list(ids), postgresql.ARRAY(column.type)))


def among_pairs(key: Iterable[ColumnElement[Any]], pairs: Collection[tuple[str, object]]) -> list[ColumnElement[bool]]:
    # Each column is also narrowed alone, or SQLite would scan the table, and Citus ask every shard.
    narrowed = [column.in_({pair[index] for pair in pairs}) for index, column in enumerate(key)]
    return [*narrowed, tuple_(*key).in_(pairs)]


def define_batch_functions(connection: Connection, tables: Sequence[Table]) -> None:
    """One locks and reads, and one writes rows of these tables. Functions keep their plans behind any pooler."""
    lock_players = Path(__file__).with_name("lock_players.sql").read_text(encoding="utf-8")
    connection.exec_driver_sql(lock_players.replace("REVISION", schema.REVISION))
    steps = (f"IF ${at} IS NOT NULL THEN {_insert(table, f'${at}')}; END IF;" for at, table in enumerate(tables, 1))
    connection.exec_driver_sql(f"""
        CREATE OR REPLACE FUNCTION {WRITE_BATCH}({", ".join("json" for _ in tables)}) RETURNS void
        LANGUAGE plpgsql AS $$ BEGIN {" ".join(steps)} PERFORM {AWAIT_STANDBY}; END $$
    """)


def as_json(table: Table, rows: Sequence[Record]) -> str:
    """The rows as PostgreSQL reads them, with bytes in its own notation. They are changed in place."""
    for name, is_base64 in _bytes_columns(table):
        for row in rows:
            if (text := row[name]) is not None:
                row[name] = "\\x" + (base64.b64decode(text).hex() if is_base64 else text)
    return orjson.dumps(rows, default=lambda value: "\\x" + bytes.hex(value)).decode()


@cache
def _bytes_columns(table: Table) -> list[tuple[str, bool]]:
    return [(each.name, each.type is BASE64) for each in table.columns if each.type is HEX or each.type is BASE64]


@cache
def _insert(table: Table, rows: str) -> str:
    names = ", ".join(column.name for column in table.columns if not column.identity)
    statement = f"INSERT INTO {table} ({names}) SELECT {names} FROM json_populate_recordset(NULL::{table}, {rows})"
    if table not in _REPLACED:
        return statement
    changes = ", ".join(f"{each.name} = excluded.{each.name}" for each in table.columns if not each.primary_key)
    return f"{statement} ON CONFLICT ({', '.join(table.primary_key.columns.keys())}) DO UPDATE SET {changes}"
