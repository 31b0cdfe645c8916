"""CSV for spreadsheets, in which text stays text and never runs as a formula.

Quotes do not do that: a spreadsheet reads "007" as 7 and "=1+1" as 2. An apostrophe in front does.
"""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import BinaryIO, TypeAlias

from baccarat.base.text import printable
from baccarat.game.money import Currency

# Text that starts with a letter, but that some spreadsheet reads as a truth value, a date or money.
_CONVERTED = re.compile(
    r"(true|false|wahr|falsch|vrai|faux|verdadero|falso|vero|nan|inf|infinity)\s*"
    r"|(jan|ene|gen|f[eé][bv]|m[aä]r|mrz|a[pbv]r|ma[yig]|ju[nil]|giu|lug|a[ugo]|se[pt]|o[ckut]t|nov|d[eéi][cz])"
    r"[^\W\d]{0,7}\W*\d[\d\W]*([ap]m?)?"
    r"|((?-i:[A-Z]{1,3})|kr|zł|fr|rs|rp)[\d\W]*\d\W*",
    re.IGNORECASE,
)
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, even inside quotes.
_FORMULA_AFTER_SEMICOLON = re.compile(r""";(?=[\s"]*[=+\-@'])""")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Verbatim(str):
    """Text of a fixed form that no user chose, such as a UUID or a hand of cards. It is written as it is."""


@dataclass(frozen=True, slots=True)
class Money:
    """Minor units, to be written as people count them: 1000 in euros is 10.00."""

    amount: int
    currency: Currency | None

    @property
    def value(self) -> Decimal:
        return self.currency.major_units(self.amount) if self.currency else Decimal(self.amount)


Cell: TypeAlias = str | int | float | Money | date | None


class Sheet:
    """Writes rows as they come, in UTF-8 with the byte order mark that Excel needs to see that."""

    def __init__(self, file: BinaryIO, headings: Sequence[str]) -> None:
        self._writer = csv.writer(_Utf8(file))
        file.write("\ufeff".encode())
        self.add(headings)

    def add(self, row: Iterable[Cell]) -> None:
        """A datetime is written as its own clock shows it: spreadsheets know no zones."""
        self._writer.writerow(map(_cell, row))


def currency_cells(currency: Currency | None) -> tuple[Cell, Cell]:
    """For the columns `currency` and `decimals`."""
    return (currency.code, currency.decimals) if currency else (None, 0)


def keep_text(text: str) -> str:
    """The text, marked if it has to be. To undo that, drop one apostrophe at the start and after each semicolon."""
    text = _FORMULA_AFTER_SEMICOLON.sub(";'", _CONTROL.sub(lambda found: printable(found[0]), text))
    return text if not text or (text[0].isalpha() and not _CONVERTED.fullmatch(text)) else f"'{text}"


def _cell(value: Cell) -> object:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, Money):
        return f"{value.value:f}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return keep_text(value) if isinstance(value, str) and not isinstance(value, Verbatim) else value


class _Utf8:
    """Unlike `io.TextIOWrapper`, this neither buffers nor closes the caller's file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, text: str) -> int:
        return self._file.write(text.encode())
