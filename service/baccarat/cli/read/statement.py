"""The operator's statement: a CSV file with a row for each transaction of their wallet."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
from babel.numbers import NumberFormatError, parse_decimal
from price_parser import Price

from baccarat.base.files import read_limited
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_text, quote
from baccarat.evidence.canonical import naming
from baccarat.game.money import MONEY_LIMIT, Currency, usual_decimals
from baccarat.game.slip import check_wallet_token
from baccarat.house.wallet.reconcile import StatementLine
from baccarat.machine.wagers import Step, read_id

MAX_STATEMENT_BYTES = 64 * 1024 * 1024
MAX_ROWS_ABOVE_HEADER = 50
HUB88_DECIMALS = 5
# A statement has too few letters to tell one code page from another, so only the commonest is in the running.
_CODE_PAGE = "cp1252"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", _CODE_PAGE]

# Each column's headings, the likeliest to be right first. Case, spaces and punctuation do not count.
_HEADINGS = {
    "id": ("supplier_transaction_id", "transaction_uuid", "transaction_id", "tx_id", "txn_id", "transaction", "id"),
    "player": ("player_id", "user", "user_id", "player", "username", "customer_id", "account_id"),
    "amount": ("amount", "transaction_amount", "value"),
    "debit": ("debit",),
    "credit": ("credit",),
    "currency": ("currency", "currency_code", "ccy"),
    "status": ("status", "transaction_status"),
    "type": ("type", "transaction_type", "tx_type", "txn_type", "kind", "action", "operation"),
    "direction": ("direction", "debit_credit", "credit_debit", "dr_cr", "cr_dr"),
    "token": ("wallet_token", "token", "session_token", "session", "session_id"),
    "game": ("game_code", "game"),
}
_STEPS = {
    **dict.fromkeys(("bet", "stake", "wager"), Step.BET),
    **dict.fromkeys(("win", "payout"), Step.WIN),
    **dict.fromkeys(("rollback", "refund", "cancel", "reversal"), Step.ROLLBACK),
}
_SIDES = {**dict.fromkeys(("debit", "dr", "d", "out"), -1), **dict.fromkeys(("credit", "cr", "c", "in"), 1)}
_CARRIED_OUT = re.compile("(ts|rs)?(ok|success(ful)?|succeeded|completed?|accepted|settled|rolledback|rollbacked)")
_TURNED_DOWN = re.compile("(ts)?(declined|failed|refused|rejected)|rserror(?!unknown)[a-z]+")
_TOTAL = re.compile(r"\W*(grand |sub-?)?(totals?|sum)\W*", re.IGNORECASE)
_UUID = re.compile("[0-9a-f]{8}-")


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class Units(StrEnum):
    MAJOR = "major"
    MINOR = "minor"
    HUB88 = "hub88"


# India groups by two above the thousands.
_LOCALES = {DecimalMark.POINT: ("en", "en_IN"), DecimalMark.COMMA: ("de",)}
_THOUSANDS_GAP = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
# Such as mBTC.
_FRACTION_CODE = "[mu][A-Z]{3,7}"
# The point of "Rs.10" is no decimal mark, that of "USD.10" is in doubt, and the dash of "10.-" is no sign.
_PARTS = re.compile(r"(\D{0,16}?)((?:(?<![\w/])[.,])?(?<![A-Z]\.)[0-9][0-9.,]{0,31}?)(?:[.,][-–]?)?(\D{0,16})")
_MINUS = re.compile(r"[-−–(]|(?<![A-Z])D[Rr]\b")
_PLUS = re.compile(r"[+]|(?<![A-Z])C[Rr]\b")
_BESIDE_CURRENCY = re.compile(rf"{_MINUS.pattern}|{_PLUS.pattern}|[\s).\u200e\u200f]")


class Amount(NamedTuple):
    """`sign` is as written: -1, 1, or 0 for none. `marks` are the currency's symbols or codes on either side."""

    size: Decimal
    sign: int
    marks: tuple[str, str]


class _Flow(NamedTuple):
    """How a row shows direction. By sign, column and word: -1 for a debit, 1 for a credit, 0 if it is not shown."""

    step: Step
    is_zero: bool
    sign: int
    column: int
    word: int


class _Row(NamedTuple):
    """`step` is what the id says that it is, or None if this house did not make that id for that player."""

    line: int
    player_id: str
    transaction_id: str
    step: Step | None
    amount: str
    column: int
    cells: dict[str, str]

    def fault(self, of_amount: str) -> ValueError:
        return ValueError(f"line {self.line}: the amount {quote(self.amount)} {of_amount}")

    def flow(self, amount: Amount) -> _Flow:
        word = _SIDES.get(_plain(self.cells.get("direction", ""))) or _SIDES.get(self.type, 0)
        return _Flow(self.step or Step.BET, not amount.size, amount.sign, self.column, word)

    @property
    def type(self) -> str:
        # Hub88 writes TK_BET.
        return _plain(self.cells.get("type", "")).removeprefix("tk")


class Statement:
    """Only the file's bytes are held. It is read once for what holds throughout, and again for its `lines`.

    `currencies` are those of the house's tables at the operator's wallet. `others` counts the lines that are not ours.
    """

    def __init__(
        self, path: Path, origin: str, currencies: Mapping[str, Currency], units: Units | None, mark: DecimalMark | None
    ) -> None:
        self._path, self._origin, self._currencies, self._units = path, origin, currencies, units
        with naming(path):
            self._data = read_limited(path, MAX_STATEMENT_BYTES)
            if self._data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                raise ValueError("it is a workbook or an archive; save the sheet as CSV")
            if not (fitting := _find_encodings(self._data)):
                raise ValueError("it is not text in Unicode or Windows-1252; save it as UTF-8")
            # In a short file the library can find the code page likelier, but no text is valid UTF-8 by chance.
            self._encoding = "utf_8" if fitting[0] == _CODE_PAGE and "utf_8" in fitting else fitting[0]
            self._survey([mark] if mark else list(DecimalMark))

    def lines(self, *, with_others: bool) -> Iterator[StatementLine]:
        """The amounts of others' lines are not read."""
        with naming(self._path):
            for row in self._rows():
                if row.step and (amount := _read_amount(row.amount, self._mark)):
                    yield _line(row, amount, self._credits[row.flow(amount)], self._currencies, self._units)
                elif with_others:
                    yield StatementLine(row.line, row.player_id, row.transaction_id, 0, Currency("", 0))

    def _survey(self, marks: list[DecimalMark]) -> None:
        """Find the one decimal mark that fits every amount, and which way money moves."""
        self.others, flows, with_decimals, doubt = 0, Counter[_Flow](), set[DecimalMark](), None
        for row in self._rows():
            if not row.step:
                self.others += 1
                continue
            if not (fits := {each: read for each in marks if (read := _read_amount(row.amount, each))}):
                is_number = any(_read_amount(row.amount, each) for each in DecimalMark)
                raise row.fault("has another decimal mark" if is_number else "is not a number")
            marks, (amount, *other) = list(fits), fits.values()
            doubt = doubt or (row if other not in ([], [amount]) else None)
            with_decimals.update(each for each, read in fits.items() if read.size.as_tuple().exponent)
            flows[row.flow(amount)] += 1
        if doubt and len(marks) > 1:
            raise doubt.fault("can be read two ways; give --decimal-mark point or comma")
        self._mark, self._credits = marks[0], _find_credits(flows)
        if flows and not (self._units or self._mark in with_decimals):
            raise ValueError("its amounts are all whole, so give --units: major (euros), minor (cents) or hub88")

    def _rows(self) -> Iterator[_Row]:
        """All but those of ours that the wallet turned down."""
        for number, cells in self._cells():
            typed, transaction_id = cells["player"], cells["id"]
            if len(moved := [name for name in ("debit", "credit") if re.search("[1-9]", cells.get(name, ""))]) > 1:
                raise ValueError(f"line {number} has both a debit and a credit")
            amount = cells.get("amount", cells[moved[0]] if moved else "0").strip()
            column = _SIDES[moved[0]] if moved and "debit" in cells and "credit" in cells else 0
            # A player's id may truly begin or end with a space, or have its accents apart.
            for player_id in (typed, typed.strip(), unicodedata.normalize("NFC", typed.strip())):
                if named := read_id(self._origin, player_id, transaction_id):
                    if _was_carried_out(number, cells.get("status", "ok")):
                        yield _Row(number, player_id, transaction_id, named[1], amount, column, cells)
                    break
            else:
                # In another code page, our player's line would pass for another game's.
                if self._encoding == _CODE_PAGE and not typed.isascii() and _UUID.match(transaction_id):
                    raise ValueError(f"line {number}: the player {quote(typed)} may be misread; save the file as UTF-8")
                yield _Row(number, typed, transaction_id, None, amount, column, cells)

    def _cells(self) -> Iterator[tuple[int, dict[str, str]]]:
        reader, header = self._find_header()
        columns = _columns(header)
        try:
            for row in reader:
                cells = {name: row[at] if at < len(row) else "" for name, at in columns.items()}
                cells["id"] = cells["id"].strip(" \t\xa0{}'").lower()
                # Blank rows, notes, totals, and the header again where files were joined.
                if not _UUID.match(cells["id"]):
                    filled = [each for each in row if each.strip()]
                    if len(filled) < 2 or _TOTAL.fullmatch(filled[0]) or _columns(row) == columns:
                        continue
                if "".join(row[len(header) :]).strip() or len(row) <= max(columns.values()):
                    raise ValueError(f"line {reader.line_num} has {len(row)} cells, but the header has {len(header)}")
                yield reader.line_num, cells
        except csv.Error as error:
            raise ValueError(f"line {reader.line_num} is not CSV: {error}") from None

    def _find_header(self) -> tuple[Any, list[str]]:
        """A reader that has just read the header, and that row."""
        nearest: dict[str, int] = {}
        for delimiter in ",;\t|":
            text = io.TextIOWrapper(io.BytesIO(self._data), self._encoding.replace("utf_8", "utf_8_sig"))
            with suppress(csv.Error):
                for row in islice(reader := csv.reader(text, delimiter=delimiter), MAX_ROWS_ABOVE_HEADER + 1):
                    if not _missing(columns := _columns(row)):
                        return reader, row
                    nearest = max(nearest, columns, key=len)
        wanted = " and ".join(f"the {name} ({', '.join(_HEADINGS[name][:3])})" for name in _missing(nearest))
        raise ValueError(f"it needs a header, with a column for {wanted}")


def _find_encodings(data: bytes) -> list[str]:
    # Ids look like noise to the library, so no text is too noisy.
    return [each.encoding for each in charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)]


def _columns(row: list[str]) -> dict[str, int]:
    headings = [_plain(each) for each in row]
    found = {name: [each for each in map(_plain, known) if each in headings] for name, known in _HEADINGS.items()}
    return {name: headings.index(matches[0]) for name, matches in found.items() if matches}


def _missing(columns: Mapping[str, int]) -> list[str]:
    has_sides = "debit" in columns and "credit" in columns
    return [name for name in ("id", "player", "amount") if name not in columns and not (name == "amount" and has_sides)]


@lru_cache(maxsize=1024)
def _plain(text: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", text[:100].lower())


def _was_carried_out(line: int, status: str) -> bool:
    if not (_CARRIED_OUT.fullmatch(_plain(status)) or _TURNED_DOWN.fullmatch(_plain(status))):
        raise ValueError(f"line {line}: the status {quote(status)} does not say if money moved; make it ok or failed")
    return not _TURNED_DOWN.fullmatch(_plain(status))


def _find_credits(flows: Counter[_Flow]) -> dict[_Flow, bool | None]:
    """Whether each kind of row pays the player. A file may be written from either side, and its bets show which."""
    # Signs on rollbacks alone only mark them as reversals.
    is_signed = any(each.sign and not each.is_zero and each.step is not Step.ROLLBACK for each in flows)
    # No sign means minus only where minus is never written.
    unsigned = 1 if any(each.sign < 0 for each in flows) else -1
    places = {each: (0, 0, 0) if each.is_zero else (each.sign or unsigned, each.column, each.word) for each in flows}
    bets = [[way * flows[each] for way in place] for each, place in places.items() if each.step is Step.BET]
    # Each way of showing direction, as most bets have it. Where they are evenly split, it is the player's side.
    of_bets = [(1 if sum(way) > 0 else -1) if any(way) else 0 for way in zip(*bets, strict=True)] or [0, 0, 0]

    def credits(flow: _Flow) -> bool | None:
        by_sign, *by_sides = (a != b if a and b else None for a, b in zip(places[flow], of_bets, strict=True))
        if flow.step is Step.ROLLBACK and by_sign:
            # It may stand on its bet's side, with the opposite sign.
            return True
        said = {by_sign if is_signed else None, *by_sides} - {None}
        # Where two ways disagree, the one that is a difference counts.
        return (any(said) if flow.step is Step.BET else all(said)) if said else None

    return {each: credits(each) for each in flows}


def _line(
    row: _Row, amount: Amount, credits: bool | None, currencies: Mapping[str, Currency], units: Units | None
) -> StatementLine:
    typed, token, game = (row.cells.get(name, "").strip() for name in ("currency", "token", "game"))
    if (currency := next((each for code, each in currencies.items() if code.upper() == typed.upper()), None)) is None:
        if not typed and len(currencies) == 1:
            [currency] = currencies.values()
        elif (decimals := usual_decimals(typed.upper())) is not None:
            currency = Currency(typed.upper(), decimals)
        else:
            known = ", ".join(sorted(currencies)) or "none"
            raise ValueError(f"line {row.line}: the currency {quote(typed)} is not one of ours ({known})")
    for code in filter(None, amount.marks):
        is_code = code in currencies or usual_decimals(code) is not None or re.fullmatch(_FRACTION_CODE, code)
        if is_code and code != currency.code:
            raise row.fault(f"is in {code}, not {currency.code}")
    shift = {Units.MINOR: currency.decimals, Units.HUB88: HUB88_DECIMALS}.get(units or Units.MAJOR, 0)
    numerator, denominator = amount.size.as_integer_ratio()
    minor, rest = divmod(numerator * 10**currency.decimals, denominator * 10**shift)
    if rest or minor >= MONEY_LIMIT:
        fault = "is too large" if minor >= MONEY_LIMIT else f"is no whole number of {currency.code}'s minor units"
        raise row.fault(f"{fault}; check --units")
    try:
        check_wallet_token(token)
        check_text(game, "game_code", Cause.FIELD_INVALID)
    except Refusal as refusal:
        raise ValueError(f"line {row.line}: {refusal}") from None
    shown = credits, _STEPS.get(row.type), token, game
    return StatementLine(row.line, row.player_id, row.transaction_id, minor, currency, *shown)


@lru_cache(maxsize=4096)
def _read_amount(text: str, mark: DecimalMark) -> Amount | None:
    if not (parts := _PARTS.fullmatch(_THOUSANDS_GAP.sub("", text))):
        return None
    before, after = (_BESIDE_CURRENCY.sub("", parts[side]) for side in (1, 3))
    # One capital before a number is a currency, as in R10. After it, as in 1.5M, it is not.
    if _is_currency(before, least_capitals=1) and _is_currency(after, least_capitals=2):
        signs = f"{parts[1]} {parts[3]}"
        sign = -1 if _MINUS.search(signs) else 1 if _PLUS.search(signs) else 0
        for locale in _LOCALES[mark]:
            with suppress(NumberFormatError):
                return Amount(parse_decimal(parts[2], locale, strict=True), sign, (before, after))
    return None


@lru_cache(maxsize=256)
def _is_currency(word: str, least_capitals: int) -> bool:
    """A symbol, a code, or both. The library would also find a price in "1.2E+08", so it gets only the word."""
    symbol = (Price.fromstring(f"{word}.").currency or "").rstrip(".")
    code = f"([A-Z]{{{least_capitals},8}}|{_FRACTION_CODE})?"
    return bool(re.fullmatch(code, word) or re.fullmatch(code, word.removesuffix(symbol)))
