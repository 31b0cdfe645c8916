"""Play's and sealing's statements on PostgreSQL. Rows travel as JSON, so any number of them is one statement."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import orjson
from sqlalchemy import Column, ColumnElement, Connection, LargeBinary, Table, TextClause, any_, literal, text
from sqlalchemy.dialects import postgresql

from baccarat.evidence.records import Record
from baccarat.store.claims import Claim
from baccarat.store.columns import BASE64, HEX
from baccarat.store.errors import StoreUnavailable
from baccarat.store.postgres.pipeline import run_now, run_soon

_DIALECT = postgresql.dialect()  # type: ignore[no-untyped-call]


def lock_players(connection: Connection, claims: Sequence[Claim], awaited: str | None) -> dict[str, Any]:
    arguments = orjson.dumps([tuple(claim) for claim in claims]), awaited.encode() if awaited else None
    found: dict[str, Any] = orjson.loads(run_now(connection, b"SELECT lock_players_v2($1, $2)", *arguments) or b"")
    return found


def insert_rows(connection: Connection, table: Table, rows: Sequence[Record], *, replace: bool) -> None:
    run_soon(connection, _insert(table, replace), orjson.dumps(rows, default=bytes.hex))


def take_queue(connection: Connection, limit: int) -> list[tuple[str, str, bytes]]:
    rows = orjson.loads(connection.exec_driver_sql("SELECT take_queue_v2(%s)", (limit,)).scalar_one())
    return [(record_id, record_type, bytes.fromhex(hashed)) for record_id, record_type, hashed in rows]


def among(column: Column[str], ids: Iterable[str]) -> ColumnElement[bool]:
    # One parameter rather than thousands. Were it cast from text, PostgreSQL would parse it again for each row.
    return column == any_(literal(list(ids), postgresql.ARRAY(column.type)))


def lists_stake(stake: int) -> TextClause:
    amount = "CAST(bet ->> 1 AS bigint)"
    bets = "json_array_elements(CAST(rounds.payouts AS json)) AS bet"
    return text(f"(SELECT bool_or({amount} = :stake) OR sum({amount}) = :stake FROM {bets})").bindparams(stake=stake)


def read_incarnation(connection: Connection) -> str:
    return str(connection.exec_driver_sql("SELECT incarnation_v1()").scalar_one())


def read_time_us(connection: Connection) -> int:
    query = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint"
    return int(connection.exec_driver_sql(query).scalar_one())


def check_durable(connection: Connection) -> None:
    if run_now(connection, b"SELECT current_setting('transaction_read_only'), check_durable_v2()") == b"on":
        raise StoreUnavailable("the database is read-only")


@cache
def _insert(table: Table, replace: bool) -> bytes:
    columns = [column for column in table.columns if not column.identity]
    values, fields = zip(*map(_read_from_json, columns), strict=True)
    statement = (
        f"INSERT INTO {table.name} ({', '.join(column.name for column in columns)}) "
        f"SELECT {', '.join(values)} FROM json_to_recordset($1) AS given ({', '.join(fields)})"
    )
    if replace:
        key = ", ".join(column.name for column in table.primary_key)
        changes = ", ".join(f"{column.name} = excluded.{column.name}" for column in columns if not column.primary_key)
        statement += f" ON CONFLICT ({key}) DO UPDATE SET {changes}"
    return statement.encode()


def _read_from_json(column: Column[Any]) -> tuple[str, str]:
    """The expression that gives a column's value, and the field that it reads."""
    if column.type is HEX or column.type is BASE64 or isinstance(column.type, LargeBinary):
        return f"decode({column.name}, '{'base64' if column.type is BASE64 else 'hex'}')", f"{column.name} text"
    return column.name, f"{column.name} {column.type.compile(_DIALECT)}"
