"""The operator's statement: a CSV file with a row for each transaction of their wallet."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from baccarat.base.files import read_limited
from baccarat.base.text import decode_saved, quote
from baccarat.cli.read.amount_column import DecimalMark, read_amounts
from baccarat.game.money import MONEY_LIMIT, Currency, usual_decimals
from baccarat.house.wallet.ids import read_id
from baccarat.house.wallet.reconcile import StatementLine

# Reconciling holds some 25 times as much in memory.
MAX_STATEMENT_BYTES = 64 * 1024 * 1024
MAX_ROWS_ABOVE_HEADER = 50
HUB88_DECIMALS = 5

# Each column's headings, the likeliest to be right first. Case, spaces and punctuation do not count.
_HEADINGS = {
    "id": ("supplier_transaction_id", "transaction_uuid", "transaction_id", "tx_id", "txn_id", "transaction", "id"),
    "player": ("player_id", "user", "user_id", "player", "username", "customer_id", "account_id"),
    "amount": ("amount", "transaction_amount", "value"),
    "debit": ("debit",),
    "credit": ("credit",),
    "currency": ("currency", "currency_code", "ccy"),
    "status": ("status", "transaction_status"),
}
_CARRIED_OUT = re.compile("(ts|rs)?(ok|success(ful)?|succeeded|completed?|accepted|settled|rolledback|rollbacked)")
_TURNED_DOWN = re.compile("(ts)?(declined|failed|refused|rejected)|rserror(?!unknown)[a-z]+")
_TOTAL = re.compile(r"\W*(grand |sub-?)?(totals?|sum)\W*", re.IGNORECASE)
_UUID = re.compile("[0-9a-f]{8}-")


class Units(StrEnum):
    MAJOR = "major"
    MINOR = "minor"
    HUB88 = "hub88"


@dataclass(frozen=True, slots=True)
class Statement:
    """`others` have an id that this house did not make for that player. Their amounts are not read."""

    ours: list[StatementLine]
    others: list[StatementLine]


class _Row(NamedTuple):
    line: int
    player_id: str
    transaction_id: str
    amount: str
    currency: str
    status: str


def read_statement(
    path: Path, origin: str, currencies: Mapping[str, Currency], units: Units | None, mark: DecimalMark | None
) -> Statement:
    """`currencies` are those of the house's tables at the operator's wallet."""
    try:
        data = read_limited(path, MAX_STATEMENT_BYTES)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise ValueError("it is a workbook or an archive; save the sheet as CSV")
        ours, others = list[_Row](), list[StatementLine]()
        for row in _rows(decode_saved(data)):
            # A player's id may truly begin or end with a space, or have its accents apart.
            spellings = dict.fromkeys(
                (row.player_id, row.player_id.strip(), unicodedata.normalize("NFC", row.player_id.strip()))
            )
            if (player_id := next((p for p in spellings if read_id(origin, p, row.transaction_id)), None)) is None:
                others.append(StatementLine(row.line, row.player_id, row.transaction_id, 0, Currency(row.currency, 0)))
            elif _was_carried_out(row):
                ours.append(row._replace(player_id=player_id))
        amounts = read_amounts({row.amount: row.line for row in reversed(ours)}, mark)
        if ours and units is None and not any(each.as_tuple().exponent for each in amounts.values()):
            raise ValueError("its amounts are all whole, so give --units: major (euros), minor (cents) or hub88")
        return Statement([_line(row, amounts[row.amount], currencies, units) for row in ours], others)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _rows(text: str) -> Iterator[_Row]:
    delimiter, header = _find_header(text)
    columns, reader = _columns(header), csv.reader(io.StringIO(text), delimiter=delimiter)
    try:
        next(row for row in reader if row == header)
        for row in reader:
            cell = {name: row[at] if at < len(row) else "" for name, at in columns.items()}
            transaction_id, filled = cell["id"].strip(" \t\xa0{}'").lower(), [each for each in row if each.strip()]
            # Blank rows, notes, totals, and the header again where files were joined.
            if not _UUID.match(transaction_id) and (
                len(filled) < 2 or _TOTAL.fullmatch(filled[0]) or _columns(row) == columns
            ):
                continue
            if "".join(row[len(header) :]).strip() or len(row) <= max(columns.values()):
                raise ValueError(f"line {reader.line_num} has {len(row)} cells, but the header has {len(header)}")
            sides = [cell[name].strip() for name in ("debit", "credit") if name in cell]
            if len(moved := [each for each in sides if re.search("[1-9]", each)]) > 1:
                raise ValueError(f"line {reader.line_num} has both a debit and a credit")
            amount = cell["amount"].strip() if "amount" in cell else next(iter(moved), "0")
            currency, status = cell.get("currency", "").strip().upper(), cell.get("status", "ok")
            yield _Row(reader.line_num, cell["player"], transaction_id, amount, currency, status)
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is not CSV: {error}") from None


def _find_header(text: str) -> tuple[str, list[str]]:
    nearest: dict[str, int] = {}
    for delimiter in ",;\t|":
        with suppress(csv.Error):
            for row in islice(csv.reader(io.StringIO(text), delimiter=delimiter), MAX_ROWS_ABOVE_HEADER + 1):
                if not _missing(columns := _columns(row)):
                    return delimiter, row
                nearest = max(nearest, columns, key=len)
    wanted = " and ".join(f"the {name} ({', '.join(_HEADINGS[name][:3])})" for name in _missing(nearest))
    raise ValueError(f"it needs a header, with a column for {wanted}")


def _columns(row: list[str]) -> dict[str, int]:
    headings = [_plain(each) for each in row]
    found = {name: [each for each in map(_plain, known) if each in headings] for name, known in _HEADINGS.items()}
    return {name: headings.index(matches[0]) for name, matches in found.items() if matches}


def _missing(columns: Mapping[str, int]) -> list[str]:
    has_sides = "debit" in columns and "credit" in columns
    return [name for name in ("id", "player", "amount") if name not in columns and not (name == "amount" and has_sides)]


def _plain(text: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", text[:100].lower())


def _was_carried_out(row: _Row) -> bool:
    if _CARRIED_OUT.fullmatch(status := _plain(row.status)):
        return True
    if _TURNED_DOWN.fullmatch(status):
        return False
    raise ValueError(
        f"line {row.line}: the status {quote(row.status)} does not say whether money moved; make it ok or failed"
    )


def _line(row: _Row, amount: Decimal, currencies: Mapping[str, Currency], units: Units | None) -> StatementLine:
    if (currency := currencies.get(row.currency)) is None:
        if not row.currency and len(currencies) == 1:
            [currency] = currencies.values()
        elif (decimals := usual_decimals(row.currency)) is not None:
            currency = Currency(row.currency, decimals)
        else:
            known = ", ".join(sorted(currencies)) or "none"
            raise ValueError(f"line {row.line}: the currency {quote(row.currency)} is not one of ours ({known})")
    shift = {Units.MINOR: currency.decimals, Units.HUB88: HUB88_DECIMALS}.get(units or Units.MAJOR, 0)
    minor = Fraction(amount) * Fraction(10) ** (currency.decimals - shift)
    if minor.denominator != 1 or minor >= MONEY_LIMIT:
        fault = "is too large" if minor >= MONEY_LIMIT else f"is no whole number of {currency.code}'s minor units"
        raise ValueError(f"line {row.line}: the amount {quote(row.amount)} {fault}; check --units")
    return StatementLine(row.line, row.player_id, row.transaction_id, int(minor), currency)
