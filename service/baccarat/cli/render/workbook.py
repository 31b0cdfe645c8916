"""An .xlsx workbook, in which money is exact and text is never a formula, a link or a number."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache
from typing import BinaryIO

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from baccarat.cli.render.spreadsheet import Cell, Money
from baccarat.game.money import Currency, show_amount

# Both are Excel's limits.
MAX_SHEET_ROWS = 1_048_576
EXACT_DIGITS = 15
MAX_COLUMN_WIDTH = 40


def write_workbook(file: BinaryIO, sheets: Mapping[str, Sequence[Sequence[Cell]]]) -> None:
    """Each sheet's first row is its headings."""
    for name, rows in sheets.items():
        if len(rows) > MAX_SHEET_ROWS:
            raise ValueError(f"{name} has {len(rows):,} rows, and a sheet holds {MAX_SHEET_ROWS:,}; write a .csv")
    try:
        with Workbook(file, {"constant_memory": True}) as book:
            writer = _Writer(book)
            for name, rows in sheets.items():
                writer.add_sheet(name, rows)
    except FileCreateError as error:
        # It wraps the OSError that names the cause.
        raise error.args[0] from None


class _Writer:
    def __init__(self, book: Workbook) -> None:
        self._book = book
        self._style = cache(lambda **properties: book.add_format(properties))

    def add_sheet(self, name: str, rows: Sequence[Sequence[Cell]]) -> None:
        sheet, widths = self._book.add_worksheet(name), [0] * len(rows[0])
        sheet.set_row(0, cell_format=self._style(bold=True))
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                widths[column] = max(widths[column], self._write(sheet, row, column, cell))
        # A number that is too wide shows as ###, and a heading needs room for its filter's button.
        for column, width in enumerate(widths):
            sheet.set_column(column, column, min(width + 4, MAX_COLUMN_WIDTH))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(rows) - 1, len(widths) - 1)

    def _write(self, sheet: Worksheet, row: int, column: int, cell: Cell) -> int:
        """Returns about how many characters it shows."""
        match cell:
            case None | "":
                return 0
            case Money(amount, currency):
                if len(str(abs(amount)).rstrip("0")) > EXACT_DIGITS:
                    sheet.write_string(row, column, f"{cell.value:f}", self._style(align="right"))
                else:
                    sheet.write_number(row, column, cell.value, self._style(num_format=_money_format(currency)))
                return len(f"{cell.value:,f}") + (len(currency.code) if currency else 0)
            case date():
                sheet.write_datetime(row, column, cell, self._style(num_format="yyyy-mm-dd"))
            case str():
                _write_text(sheet, row, column, cell, self._style(quote_prefix=True) if row else None)
            case _:
                sheet.write_number(row, column, cell, self._style(num_format="#,##0"))
        return len(str(cell))


def _write_text(sheet: Worksheet, row: int, column: int, text: str, style: Format) -> None:
    if text.startswith("<r>"):
        # XlsxWriter would take it for its own XML, and write it unescaped. In pieces it is escaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)


@cache
def _money_format(currency: Currency | None) -> str:
    """Such as "€"#,##0.00. The spreadsheet puts in the reader's own separators."""
    symbol, _, decimals = show_amount(0, currency).partition("0")
    return (f'"{symbol}"' if symbol else "") + f"#,##0{decimals}"
