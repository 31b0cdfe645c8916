"""The few statements of play and sealing that each database spells in its own way."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from sqlalchemy import Column, ColumnElement, Connection, Table, TextClause

from baccarat.evidence.records import Record
from baccarat.store.claims import Claim
from baccarat.store.location import is_postgres
from baccarat.store.postgres import statements as postgres
from baccarat.store.sqlite import statements as sqlite


class Statements(Protocol):
    def lock_players(self, connection: Connection, claims: Sequence[Claim], awaited: str | None) -> dict[str, Any]:
        """Lock the players whom nobody else holds, and give the fields of `Locked`."""

    def insert_rows(self, connection: Connection, table: Table, rows: Sequence[Record], *, replace: bool) -> None:
        """Insert rows in their order. With `replace`, each takes the place of the row that has its key."""

    def take_queue(self, connection: Connection, limit: int) -> list[tuple[str, str, bytes]]:
        """Remove the oldest entries of the log's queue, and give each one's record id, record type and hash."""

    def among(self, column: Column[str], ids: Iterable[str]) -> ColumnElement[bool]:
        """The condition that a column holds one of many record ids."""

    def lists_stake(self, stake: int) -> TextClause:
        """The condition that a version 2 round has that stake on one spot, or in total."""

    def read_incarnation(self, connection: Connection) -> str:
        """A value that changes whenever the database may have lost commits."""

    def read_time_us(self, connection: Connection) -> int:
        """The database's clock, which is the one that batches go by."""

    def check_durable(self, connection: Connection) -> None:
        """Raise unless a commit here is on disk, and on any standby, when it is acknowledged."""


def statements_for(connection: Connection) -> Statements:
    return postgres if is_postgres(connection) else sqlite


def insert_rows(connection: Connection, table: Table, rows: Sequence[Record], *, replace: bool = False) -> None:
    if rows:
        statements_for(connection).insert_rows(connection, table, rows, replace=replace)
