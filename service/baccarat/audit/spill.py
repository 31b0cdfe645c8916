"""What the auditor must remember of every record, kept on disk so that its memory stays flat."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from baccarat.game.protection import Loss

# Nothing is ever committed, so pages reach the disk only once they overflow SQLite's cache.
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE records (name PRIMARY KEY, leaf_hash) WITHOUT ROWID;
    CREATE TABLE requests (player_id, request_id, kind, name, bars, lost, PRIMARY KEY (player_id, request_id, kind))
        WITHOUT ROWID;
    CREATE TABLE losses (player_id, time_us, currency, amount);
    CREATE INDEX losses_by_time ON losses (player_id, time_us);
"""


class Use(NamedTuple):
    """The record that took a request id, whether it bars the id, and for a round what it lost, in which money."""

    name: str
    bars: bool = False
    lost: str = ""


class Spill:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.executescript(_SCHEMA).execute

    def add_record(self, name: str, leaf_hash: bytes) -> bool:
        """Whether the name is new."""
        return self._run("INSERT OR IGNORE INTO records VALUES (?, ?)", (name, leaf_hash)).rowcount == 1

    def find_leaf_hash(self, name: str) -> bytes | None:
        found = self._run("SELECT leaf_hash FROM records WHERE name = ?", (name,)).fetchone()
        return found[0] if found else None

    def add_request(self, player_id: str, request_id: str, kind: str, use: Use) -> Use | None:
        """The earlier use of the request id, if it has one of that kind."""
        key = player_id, request_id, kind
        is_new = self._run("INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?, ?)", (*key, *use)).rowcount
        return None if is_new else self.find_request(*key)

    def find_request(self, *key: str) -> Use | None:
        query = "SELECT name, bars, lost FROM requests WHERE (player_id, request_id, kind) = (?, ?, ?)"
        return next((Use(*row) for row in self._run(query, key)), None)

    def add_loss(self, player_id: str, loss: Loss) -> None:
        self._run("INSERT INTO losses VALUES (?, ?, ?, ?)", (player_id, *loss))

    def sum_losses(self, player_id: str, currency: str, start_us: int, end_us: int = 2**63 - 1) -> int:
        query = "SELECT amount FROM losses WHERE player_id = ? AND currency = ? AND time_us >= ? AND time_us < ?"
        # SQLite's own sum would overflow at 64 bits.
        return sum(amount for (amount,) in self._run(query, (player_id, currency, start_us, end_us)))


@contextmanager
def spilling() -> Iterator[Spill]:
    try:
        # Given no name, SQLite makes a file that only this user can read, and unlinks it at once.
        with closing(sqlite3.connect("")) as connection:
            yield Spill(connection)
    except sqlite3.OperationalError as error:
        raise OSError(f"the audit's temporary file: {error}; set TMPDIR to a folder with room") from None
