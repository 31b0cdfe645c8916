"""Reading the TOML tables file, which docs/games.md describes. An error names the table, the key and its place."""

import difflib
import os
import re
import tomllib
from bisect import bisect_left
from collections.abc import Collection, Mapping
from dataclasses import replace
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

from baccarat.base.files import read_limited
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import MAX_REASON_BYTES, MAX_TEXT_BYTES, blame_stray, check_text, decode_saved, printable, quote
from baccarat.game.games.lines import PUSH, WIN
from baccarat.game.games.registry import GAMES, Game
from baccarat.game.money import Currency, read_code, usual_decimals
from baccarat.game.slip import SPOTS
from baccarat.game.tables import (
    DEFAULT_DECKS,
    DEFAULT_LIMITS,
    MAX_CHIPS,
    Table,
    TableError,
    check_currencies_agree,
    check_limits,
    offer,
)
from baccarat.game.terms import LIMIT_KEYS, SpotTerms, Terms, Wallet

MAX_TABLES_FILE_BYTES = 256 * 1024
MAX_TABLES = 200

_TABLE_KEYS = (
    "game",
    "name",
    "decks",
    *LIMIT_KEYS,
    "chips",
    "paytable",
    "wallet",
    "currency",
    "decimals",
    "min_interval_ms",
    "changed_by",
    "change_reason",
    "game_code",
)
_STATEMENT = re.compile(r"^[ \t]*(\[|[^#=\s][^=\n]*=)", re.MULTILINE)
_PERCENTAGE = re.compile(r"\s*([0-9]{1,3}(?:[.,][0-9]{1,6})?)\s*%\s*")
_PRICE = re.compile(r"([0-9]{1,18})(?:[.,]([0-9]{1,18}))?(?:\s*(?::|/|to)\s*([1-9][0-9]{0,17}))?")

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
        found = tuple(_read_table(table_id, values) for table_id, values in tables.items())
        check_currencies_agree(found, {})
    except TableError as error:
        error.args = (f"{error}{_name_line(text, ['tables', error.table_id, *error.key.split('.')])}",)
        raise
    return found


class Section:
    """One TOML table. `misplaced` has what to say of keys that belong elsewhere."""

    def __init__(
        self,
        table_id: str,
        path: str,
        values: object,
        known: Collection[str],
        misplaced: Mapping[str, str] | None = None,
    ) -> None:
        self._table_id, self._prefix = table_id, f"{path}." if path else ""
        if not isinstance(values, dict):
            raise TableError(table_id, path or "tables", f"expected the keys {', '.join(known)}")
        self.values: dict[str, Any] = {}
        for written, value in values.items():
            key = _usual_spelling(written)
            if key not in known:
                close = difflib.get_close_matches(key, known, n=1)
                advice = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
                raise self.error(printable(written), (misplaced or {}).get(key, f"unknown key; {advice}"))
            if key in self.values:
                raise self.error(key, "is given twice")
            self.values[key] = value

    def error(self, key: str, fault: str) -> TableError:
        return TableError(self._table_id, self._prefix + key, fault)

    def section(self, key: str, known: Collection[str], misplaced: Mapping[str, str] | None = None) -> "Section":
        return Section(self._table_id, self._prefix + key, self.values.get(key, {}), known, misplaced)

    def number(self, key: str, default: int) -> int:
        return self.whole(key, self.values.get(key, default))

    def numbers(self, defaults: Mapping[str, int]) -> dict[str, int]:
        return {key: self.number(key, default) for key, default in defaults.items()}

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


def _usual_spelling(written: str) -> str:
    return written.strip().lower().replace("-", "_")


def _read_table(table_id: str, values: object) -> Table:
    section = Section(table_id, "", values, _TABLE_KEYS)
    if not section.text("id", table_id):
        raise section.error("id", "is empty")
    game, decks = section.choice("game", Game), section.number("decks", DEFAULT_DECKS)
    limits = section.numbers(DEFAULT_LIMITS)
    spots, wallet = _read_paytable(section, game, limits), section.choice("wallet", Wallet, Wallet.HOST)
    # Checked here, so that a fault in the table's limits is not blamed on a spot that inherits them.
    check_limits(table_id, "", **limits)
    rules = Terms(game=game, decks=decks, wallet=wallet, currency=_read_currency(section), spots=spots, plain=True)
    chips = section.values.get("chips", _default_chips(rules))
    if not isinstance(chips, list):
        raise section.error("chips", "expected a list, such as [20, 100, 200]")
    table = Table(
        table_id=table_id,
        name=section.text("name", GAMES[game].name),
        rules=rules,
        chips=tuple(sorted(section.whole("chips", chip) for chip in chips)),
        min_interval_ms=section.number("min_interval_ms", 0),
        changed_by=section.text("changed_by", ""),
        change_reason=section.text("change_reason", "", MAX_REASON_BYTES),
        game_code=section.text("game_code", ""),
    )
    table.check()
    return table


def _default_chips(terms: Terms) -> list[int]:
    """1, 5, 10, 50 and so on times the least stake. Narrow limits leave too few of those, and get others too."""
    chips = {terms.min_stake * times * 10**power for power in range(MAX_CHIPS // 2) for times in (1, 5)}
    if terms.min_stake * 10 > terms.max_stake:
        chips |= {terms.stake_step, terms.min_stake * 2, terms.max_stake}
    return [chip for chip in chips if chip <= terms.max_stake]


def _read_currency(section: Section) -> Currency | None:
    if "currency" not in section.values:
        if "decimals" in section.values:
            raise section.error("decimals", 'needs a currency, such as currency = "EUR"')
        return None
    code = read_code(section.text("currency", ""))
    if (usual := usual_decimals(code)) is None and "decimals" not in section.values:
        fault = f'ISO 4217 gives {quote(code)} no decimals; use a code such as "EUR", or give decimals too'
        raise section.error("currency", fault)
    return Currency(code, section.number("decimals", usual or 0))


def _read_paytable(table: Section, game: Game, limits: Mapping[str, int]) -> tuple[SpotTerms, ...]:
    """Player, Banker, Tie and each other spot that it names, in the game's order."""
    known = GAMES[game].spots
    misplaced = {
        spot: f"is a spot of {other}; {game} has {', '.join(known)}" for other in GAMES for spot in GAMES[other].spots
    }
    paytable = table.section("paytable", list(known), misplaced)
    offered = (spot for spot in known if spot in SPOTS or spot in paytable.values)
    return tuple(_read_spot(paytable, game, spot, limits) for spot in offered)


def _read_spot(paytable: Section, game: Game, spot: str, limits: Mapping[str, int]) -> SpotTerms:
    kind = GAMES[game].spots[spot]
    section = paytable.section(spot, ("pays", "lines", "commission", "commission_bps", *LIMIT_KEYS))
    lines = section.section("lines", dict.fromkeys([WIN, *(line.name for line in kind.lines if line.name != PUSH)]))
    prices = {name: _read_price(lines, name) for name in lines.values}
    if "pays" in section.values:
        if WIN in prices:
            raise section.error("pays", "give either pays or lines.win, not both")
        prices[WIN] = _read_price(section, "pays")
    terms = offer(game, spot, prices, section.numbers(limits))
    return replace(terms, commission_bps=_read_commission(section, kind.commission_bps))


def _read_price(section: Section, key: str) -> Fraction:
    written = section.values[key]
    text = str(written).strip().lower()
    if text == PUSH:
        return Fraction(0)
    if not (match := _PRICE.fullmatch(text)):
        examples = '11, "11:1", "11 to 1", 0.95, "1:2" or "push"'
        raise section.error(key, f"{quote(written)} is not a price; write one such as {examples}")
    whole, decimals, to = match.groups()
    if not (price := Fraction(f"{whole}.{decimals or 0}") / int(to or 1)):
        raise section.error(key, f'{quote(written)} pays nothing; to hand the stake back, write "push"')
    if decimals and not int(decimals):
        # 1.000 may mean a thousand.
        raise section.error(key, f"{quote(written)} is ambiguous; write a whole price in digits alone, such as {whole}")
    return price


def _read_commission(section: Section, default_bps: int) -> int:
    if "commission" not in section.values:
        return section.number("commission_bps", default_bps)
    if "commission_bps" in section.values:
        raise section.error("commission", "give either commission or commission_bps, not both")
    written = section.values["commission"]
    match = _PERCENTAGE.fullmatch("0%" if str(written) in ("0", "0.0") else str(written))
    if not match:
        raise section.error("commission", f'{quote(written)} is ambiguous; write a percentage, such as "5%"')
    basis_points = Decimal(match[1].replace(",", ".")) * 100
    if basis_points % 1:
        raise section.error("commission", f"{quote(written)} is finer than 0.01%")
    return int(basis_points)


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
            values = values.get(
                key, {_usual_spelling(name): each for name, each in values.items() if depth > 1}.get(key)
            )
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


def load_tables(path: str | os.PathLike[str]) -> tuple[Table, ...]:
    """The tables of a TOML file. Raises `ValueError`, naming the table and key at fault."""
    try:
        return parse_tables(read_limited(Path(path), MAX_TABLES_FILE_BYTES))
    except ValueError as error:
        raise ValueError(f"tables file {path}: {error}") from None
