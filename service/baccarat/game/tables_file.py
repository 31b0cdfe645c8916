"""The TOML tables file. docs/games.md describes it."""

import difflib
import re
import tomllib
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal
from enum import StrEnum
from typing import Any, TypeVar

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import MAX_REASON_BYTES, MAX_TEXT_BYTES, blame_stray, check_text, decode_saved, printable, quote
from baccarat.game.rules import Game, Paytable, Price, Wallet
from baccarat.game.slip import SPOTS
from baccarat.game.tables import Table, TableError, default_table

MAX_TABLES_FILE_BYTES = 256 * 1024
MAX_TABLES = 200

_NUMBER_KEYS = ("decks", "min_stake", "max_stake", "stake_step")
_TABLE_KEYS = (
    "game",
    "name",
    *_NUMBER_KEYS,
    "chips",
    "paytable",
    "wallet",
    "min_interval_ms",
    "changed_by",
    "change_reason",
)
_STATEMENT = re.compile(r"^[ \t]*(\[|[^#=\s][^=\n]*=)", re.MULTILINE)
_PERCENTAGE = re.compile(r"\s*([0-9]{1,3}(?:[.,][0-9]{1,6})?)\s*%\s*")

_Choice = TypeVar("_Choice", bound=StrEnum)


def parse_tables(data: bytes) -> tuple[Table, ...]:
    """The checked tables of a file. Raises `ValueError`, naming the table, key and line at fault."""
    if len(data) > MAX_TABLES_FILE_BYTES:
        raise ValueError(f"a tables file may be at most {MAX_TABLES_FILE_BYTES // 1024} KiB")
    text = decode_saved(data)
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"not valid TOML: {error}{_quote_line(text, str(error))}") from None
    except RecursionError:
        raise ValueError("not valid TOML: it is nested too deeply") from None
    tables = document.pop("tables", None)
    if document:
        key = next(iter(document))
        raise ValueError(f"unknown key {quote(key)}; each table goes under [tables.ID]{_name_line(text, [key])}")
    if not isinstance(tables, dict) or not 1 <= len(tables) <= MAX_TABLES:
        raise ValueError(f"give 1 to {MAX_TABLES} tables, each under a heading such as [tables.three-card]")
    try:
        return tuple(_read_table(table_id, values) for table_id, values in tables.items())
    except TableError as error:
        error.args = (f"{error}{_name_line(text, ['tables', error.table_id, *error.key.split('.')])}",)
        raise


class _Section:
    """One TOML table, read with errors that name the key."""

    def __init__(self, table_id: str, path: str, values: object, known: Collection[str]) -> None:
        self._table_id, self._prefix = table_id, f"{path}." if path else ""
        if not isinstance(values, dict):
            raise TableError(table_id, path or "tables", f"expected the keys {', '.join(known)}")
        self.values: dict[str, Any] = {}
        for written, value in values.items():
            key = _plain_key(written)
            if key not in known:
                close = difflib.get_close_matches(key, known, n=1)
                advice = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
                raise self.error(printable(written), f"unknown key; {advice}")
            if key in self.values:
                raise self.error(key, "is given twice")
            self.values[key] = value

    def error(self, key: str, fault: str) -> TableError:
        return TableError(self._table_id, self._prefix + key, fault)

    def section(self, key: str, known: Collection[str]) -> "_Section":
        return _Section(self._table_id, self._prefix + key, self.values.get(key, {}), known)

    def number(self, key: str, default: int) -> int:
        return self.whole(key, self.values.get(key, default))

    def whole(self, key: str, value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,18}\s*", value):
            return int(value)
        # 1.000 may mean a thousand, so a decimal point is never taken as a whole number.
        if type(value) is not int:
            raise self.error(key, f"{quote(value)} is not a whole number; write digits alone, such as 1000")
        return value

    def text(self, key: str, default: str, max_bytes: int = MAX_TEXT_BYTES) -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str):
            raise self.error(key, f"{quote(value)} is not text; put it in quotes")
        if default and not value:
            raise self.error(key, "is empty")
        try:
            check_text(value, "it", Cause.FIELD_INVALID, max_bytes)
        except Refusal as refusal:
            raise self.error(key, str(refusal)) from None
        return value

    def choice(self, key: str, choices: type[_Choice], default: _Choice | None = None) -> _Choice:
        allowed = " or ".join(f'"{choice}"' for choice in choices)
        if key not in self.values:
            if default is None:
                raise self.error(key, f"is missing; give {allowed}")
            return default
        try:
            return choices(re.sub(r"[\s_]+", "-", str(self.values[key]).strip().lower()))
        except ValueError:
            raise self.error(key, f"{quote(self.values[key])} is not {allowed}") from None


def _read_table(table_id: str, values: object) -> Table:
    section = _Section(table_id, "", values, _TABLE_KEYS)
    if not section.text("id", table_id):
        raise section.error("id", "is empty")
    default = default_table(section.choice("game", Game))
    prices = section.section("paytable", [spot.value for spot in SPOTS])
    numbers: dict[str, Any] = {key: section.number(key, getattr(default.rules, key)) for key in _NUMBER_KEYS}
    rules = replace(
        default.rules,
        paytable=Paytable(*(_read_price(prices, spot, default.rules.paytable[spot]) for spot in SPOTS)),
        wallet=section.choice("wallet", Wallet, Wallet.HOST),
        **numbers,
    )
    fitting = [chip for chip in default.chips if chip <= rules.max_stake and chip % (rules.stake_step or 1) == 0]
    chips = section.values.get("chips", fitting or [rules.min_stake])
    if not isinstance(chips, list):
        raise section.error("chips", "expected a list, such as [20, 100, 200]")
    table = Table(
        table_id=table_id,
        name=section.text("name", default.name),
        rules=rules,
        chips=tuple(sorted(section.whole("chips", chip) for chip in chips)),
        min_interval_ms=section.number("min_interval_ms", 0),
        changed_by=section.text("changed_by", ""),
        change_reason=section.text("change_reason", "", MAX_REASON_BYTES),
    )
    table.check()
    return table


def _read_price(prices: _Section, spot: str, default: Price) -> Price:
    section = prices.section(spot, ("pays", "commission", "commission_bps"))
    pays = section.number("pays", default.pays)
    if "commission" not in section.values:
        return Price(pays, section.number("commission_bps", default.commission_bps))
    if "commission_bps" in section.values:
        raise section.error("commission", "give either commission or commission_bps, not both")
    written = section.values["commission"]
    match = _PERCENTAGE.fullmatch("0%" if str(written) in ("0", "0.0") else str(written))
    if not match:
        raise section.error("commission", f'{quote(written)} is ambiguous; write a percentage, such as "5%"')
    basis_points = Decimal(match[1].replace(",", ".")) * 100
    if basis_points % 1:
        raise section.error("commission", f"{quote(written)} is finer than 0.01%")
    return Price(pays, int(basis_points))


def _plain_key(written: str) -> str:
    return written.strip().lower().replace("-", "_")


def _quote_line(text: str, complaint: str) -> str:
    """The line of a syntax error, and the character that is likely to blame."""
    lines = text.split("\n")
    if found := re.search("at line ([0-9]+), column ([0-9]+)", complaint):
        number, column = int(found[1]), int(found[2])
        return f": {quote(lines[number - 1])}{blame_stray(text, number, column)}"
    number = text.rstrip().count("\n") + 1
    return f": line {number} is {quote(lines[number - 1])}{blame_stray(text, number, len(text))}"


def _name_line(text: str, path: list[str]) -> str:
    """Where a key is set, or else the heading that it is missing from.

    `tomllib` keeps no positions, so this finds the shortest start of the file that has the key.
    """

    def depth_within(end: int) -> int:
        values: object = tomllib.loads(text[:end])
        for depth, key in enumerate(path):
            if not isinstance(values, dict):
                return depth
            # A table's id is exact; the keys under it may be spelled freely.
            values = values.get(key, {_plain_key(name): each for name, each in values.items() if depth > 1}.get(key))
            if values is None:
                return depth
        return len(path)

    starts = [found.start() for found in _STATEMENT.finditer(text)]
    try:
        after = bisect_left(starts, depth_within(len(text)), key=depth_within)
    except tomllib.TOMLDecodeError:
        # What looked like a statement was inside a string or a list of several lines.
        return ""
    number = text.count("\n", 0, starts[after - 1]) + 1
    return f" (line {number})"
