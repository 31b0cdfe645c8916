"""A small wallet with real balances, in an SQLite file of its own. A rehearsal uses it, and a host may copy it."""

import csv
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TextIO

from baccarat.house.wallet.port import WalletAccount, WalletRefusal, WalletTransaction
from baccarat.machine.wagers import WalletStatus

PRACTICE_FILE_NAME = "practice-wallet.db"
OPENING_BALANCE = 100_000

_TABLES = """
    CREATE TABLE IF NOT EXISTS balances (player_id, currency, amount, PRIMARY KEY (player_id, currency));
    CREATE TABLE IF NOT EXISTS transactions (
        transaction_id PRIMARY KEY, bet_id, type, player_id, currency, amount, UNIQUE (bet_id, type));
"""


class PracticeWallet:
    """Each player starts with `opening_balance` minor units of each currency. It checks no session."""

    def __init__(self, path: Path, opening_balance: int = OPENING_BALANCE) -> None:
        self._path, self._opening_balance = path, opening_balance
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        path.touch(0o600)
        with closing(sqlite3.connect(path)) as books:
            books.executescript("PRAGMA journal_mode = WAL;" + _TABLES)

    def balance(self, account: WalletAccount) -> int:
        with self._books() as books:
            return self._add(books, account, 0)

    def bet(self, bet: WalletTransaction) -> None:
        with self._books() as books:
            if _amount_of(books, bet, "rollback") is not None:
                raise WalletRefusal(WalletStatus.ROLLED_BACK)
            if _enter(books, bet, "bet", bet.amount) and self._add(books, bet, -bet.amount) < 0:
                raise WalletRefusal(WalletStatus.NOT_ENOUGH_MONEY)

    def win(self, win: WalletTransaction) -> None:
        with self._books() as books:
            if _amount_of(books, win, "bet") is None or _amount_of(books, win, "rollback") is not None:
                raise WalletRefusal(WalletStatus.NO_SUCH_BET)
            # A further win for the bet, under another id, is a refund.
            other = "SELECT 1 FROM transactions WHERE bet_id = ? AND type = 'win' AND transaction_id <> ?"
            kind = "refund" if books.execute(other, (win.bet_id, win.transaction_id)).fetchone() else "win"
            if _enter(books, win, kind, win.amount):
                self._add(books, win, win.amount)

    def rollback(self, rollback: WalletTransaction) -> None:
        """It is entered even before its bet, which is then refused."""
        with self._books() as books:
            if _amount_of(books, rollback, "win") is not None:
                raise WalletRefusal(WalletStatus.OTHER, "the bet has been settled")
            if _enter(books, rollback, "rollback", taken := _amount_of(books, rollback, "bet") or 0):
                self._add(books, rollback, taken)

    def write_statement(self, file: TextIO) -> None:
        """Every transaction, as CSV for `baccarat wallet reconcile`."""
        with closing(sqlite3.connect(self._path)) as books:
            rows = books.execute("SELECT transaction_id, type, player_id, amount, currency FROM transactions")
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(column[0] for column in rows.description)
            writer.writerows(rows)

    @contextmanager
    def _books(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which a refusal undoes."""
        with closing(sqlite3.connect(self._path)) as books, books:
            books.execute("BEGIN IMMEDIATE")
            yield books

    def _add(self, books: sqlite3.Connection, account: WalletAccount, change: int) -> int:
        [(balance,)] = books.execute(
            "INSERT INTO balances VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET amount = amount + ? RETURNING amount",
            (account.player_id, account.currency.code, self._opening_balance + change, change),
        )
        return int(balance)


def _amount_of(books: sqlite3.Connection, about: WalletTransaction, kind: str) -> int | None:
    found = books.execute("SELECT amount FROM transactions WHERE bet_id = ? AND type = ?", (about.bet_id, kind))
    return next((int(amount) for (amount,) in found), None)


def _enter(books: sqlite3.Connection, told: WalletTransaction, kind: str, amount: int) -> bool:
    """Whether the transaction is new. The same one again succeeds, and moves nothing."""
    if (earlier := _amount_of(books, told, kind)) not in (None, amount):
        raise WalletRefusal(WalletStatus.DUPLICATE)
    row = told.transaction_id, told.bet_id, kind, told.player_id, told.currency.code, amount
    books.execute("INSERT OR IGNORE INTO transactions VALUES (?, ?, ?, ?, ?, ?)", row)
    return earlier is None
