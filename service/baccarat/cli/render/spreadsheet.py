"""CSV and .xlsx files, in which text stays text and never runs as a formula.

In CSV, quotes do not do that: a spreadsheet reads "007" as 7 and "=1+1" as 2. An apostrophe in front does.
"""

import codecs
import csv
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any, BinaryIO, TypeAlias

from baccarat.base.text import printable
from baccarat.game.money import Currency, show_amount

# Both are Excel's limits.
MAX_SHEET_ROWS = 1_048_576
EXACT_DIGITS = 15
MAX_COLUMN_WIDTH = 40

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


def write_csv(file: BinaryIO, headings: Sequence[str], rows: Iterable[Iterable[Cell]]) -> int:
    """Returns the number of rows. Excel needs the byte order mark, and knows no zones: a time is as its clock shows."""
    # Unlike `io.TextIOWrapper`, this neither buffers nor closes the caller's file.
    writer, written = csv.writer(codecs.getwriter("utf-8-sig")(file)), 0
    writer.writerow(headings)
    for row in rows:
        writer.writerow(map(_cell, row))
        written += 1
    return written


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


def write_workbook(file: BinaryIO, sheets: Mapping[str, Sequence[Sequence[Cell]]]) -> None:
    """An .xlsx, in which money is exact and text is never a formula, a link or a number. First rows are headings."""
    # Slow to import, and most commands write no workbook.
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    for name, rows in sheets.items():
        if len(rows) > MAX_SHEET_ROWS:
            raise ValueError(f"{name} has {len(rows):,} rows, and a sheet holds {MAX_SHEET_ROWS:,}; write a .csv")
    try:
        with Workbook(file, {"constant_memory": True}) as book:
            style = cache(lambda **properties: book.add_format(properties))
            for name, rows in sheets.items():
                _fill(book.add_worksheet(name), rows, style)
    except FileCreateError as error:
        # It wraps the OSError that names the cause.
        raise error.args[0] from None


def _fill(sheet: Any, rows: Sequence[Sequence[Cell]], style: Callable[..., object]) -> None:
    widths = [0] * len(rows[0])
    sheet.set_row(0, cell_format=style(bold=True))
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            widths[column] = max(widths[column], _write_cell(sheet, row, column, cell, style))
    # A number that is too wide shows as ###, and a heading needs room for its filter's button.
    for column, width in enumerate(widths):
        sheet.set_column(column, column, min(width + 4, MAX_COLUMN_WIDTH))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(rows) - 1, len(widths) - 1)


def _write_cell(sheet: Any, row: int, column: int, cell: Cell, style: Callable[..., object]) -> int:
    """Returns about how many characters it shows."""
    match cell:
        case None | "":
            return 0
        case Money(amount, currency):
            if len(str(abs(amount)).rstrip("0")) > EXACT_DIGITS:
                sheet.write_string(row, column, f"{cell.value:f}", style(align="right"))
            else:
                sheet.write_number(row, column, cell.value, style(num_format=_money_format(currency)))
            return len(f"{cell.value:,f}") + (len(currency.code) if currency else 0)
        case date():
            sheet.write_datetime(row, column, cell, style(num_format="yyyy-mm-dd"))
        case str() if cell.startswith("<r>"):
            # XlsxWriter would take it for its own XML, and write it unescaped. In pieces it is escaped.
            sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], style(quote_prefix=True))
        case str():
            sheet.write_string(row, column, cell, style(quote_prefix=True) if row else None)
        case _:
            sheet.write_number(row, column, cell, style(num_format="#,##0"))
    return len(str(cell))


@cache
def _money_format(currency: Currency | None) -> str:
    """Such as "€"#,##0.00. The spreadsheet puts in the reader's own separators."""
    symbol, _, decimals = show_amount(0, currency).partition("0")
    return (f'"{symbol}"' if symbol else "") + f"#,##0{decimals}"
