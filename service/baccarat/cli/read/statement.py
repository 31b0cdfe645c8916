"""The operator's statement: a CSV file with a row for each transaction of their wallet."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
from babel.numbers import NumberFormatError, parse_decimal
from price_parser import Price

from baccarat.base.files import read_limited
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_text, quote
from baccarat.game.money import MONEY_LIMIT, Currency, usual_decimals
from baccarat.game.slip import check_wallet_token
from baccarat.house.wallet.reconcile import StatementLine
from baccarat.machine.wagers import Step, read_id

# Reconciling holds some 25 times as much in memory.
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
# The point of "Rs.10" is no decimal mark, that of "USD.10" is in doubt, and the dash of "10.-" is no sign.
# Such as mBTC.
_FRACTION_CODE = "[mu][A-Z]{3,7}"
_PARTS = re.compile(r"(\D{0,16}?)((?:(?<![\w/])[.,])?(?<![A-Z]\.)[0-9][0-9.,]{0,31}?)(?:[.,][-–]?)?(\D{0,16})")
_MINUS = re.compile(r"[-−–(]|(?<![A-Z])D[Rr]\b")
_PLUS = re.compile(r"[+]|(?<![A-Z])C[Rr]\b")
_BESIDE_CURRENCY = re.compile(rf"{_MINUS.pattern}|{_PLUS.pattern}|[\s).\u200e\u200f]")


class Amount(NamedTuple):
    """`sign` is as written: -1, 1, or 0 for none. `marks` are the currency's symbols or codes on either side."""

    size: Decimal
    sign: int
    marks: tuple[str, str]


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
    type: str
    # By its column and by a word: -1 for a debit, 1 for a credit, 0 if not shown.
    sides: tuple[int, int]
    wallet_token: str
    game_code: str
    # What the id says that it is.
    step: Step = Step.BET


def read_statement(
    path: Path, origin: str, currencies: Mapping[str, Currency], units: Units | None, mark: DecimalMark | None
) -> Statement:
    """`currencies` are those of the house's tables at the operator's wallet."""
    try:
        data = read_limited(path, MAX_STATEMENT_BYTES)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise ValueError("it is a workbook or an archive; save the sheet as CSV")
        # Ids look like noise to the library, so no text is too noisy.
        if (saved := charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf).best()) is None:
            raise ValueError("it is not text in Unicode or Windows-1252; save it as UTF-8")
        ours, others = list[_Row](), list[StatementLine]()
        for row in _rows(str(saved)):
            # A player's id may truly begin or end with a space, or have its accents apart.
            spellings = dict.fromkeys(
                (row.player_id, row.player_id.strip(), unicodedata.normalize("NFC", row.player_id.strip()))
            )
            for player_id in spellings:
                if named := read_id(origin, player_id, row.transaction_id):
                    if _was_carried_out(row):
                        ours.append(row._replace(player_id=player_id, step=named[1]))
                    break
            else:
                # In another code page, our player's line would pass for another game's.
                if saved.encoding == _CODE_PAGE and not row.player_id.isascii() and _UUID.match(row.transaction_id):
                    player = quote(row.player_id)
                    raise ValueError(f"line {row.line}: the player {player} may be misread; save the file as UTF-8")
                others.append(StatementLine(row.line, row.player_id, row.transaction_id, 0, Currency(row.currency, 0)))
        amounts = read_amounts({row.amount: row.line for row in reversed(ours)}, mark)
        if ours and units is None and not any(each.size.as_tuple().exponent for each in amounts.values()):
            raise ValueError("its amounts are all whole, so give --units: major (euros), minor (cents) or hub88")
        credited = zip(ours, _credits(ours, amounts), strict=True)
        return Statement([_line(row, amounts[row.amount], each, currencies, units) for row, each in credited], others)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _rows(text: str) -> Iterator[_Row]:
    delimiter, header = _find_header(text)
    columns, reader = _columns(header), csv.reader(io.StringIO(text, None), delimiter=delimiter)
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
            if len(moved := [name for name in ("debit", "credit") if re.search("[1-9]", cell.get(name, ""))]) > 1:
                raise ValueError(f"line {reader.line_num} has both a debit and a credit")
            amount = cell.get("amount", cell[moved[0]] if moved else "0").strip()
            currency, status = cell.get("currency", "").strip().upper(), cell.get("status", "ok")
            # Hub88 writes TK_BET.
            kind = _plain(cell.get("type", "")).removeprefix("tk")
            by_column = _SIDES[moved[0]] if moved and "debit" in cell and "credit" in cell else 0
            sides = by_column, _SIDES.get(_plain(cell.get("direction", ""))) or _SIDES.get(kind, 0)
            session = cell.get("token", "").strip(), cell.get("game", "").strip()
            yield _Row(reader.line_num, cell["player"], transaction_id, amount, currency, status, kind, sides, *session)
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is not CSV: {error}") from None


def _find_header(text: str) -> tuple[str, list[str]]:
    nearest: dict[str, int] = {}
    for delimiter in ",;\t|":
        with suppress(csv.Error):
            for row in islice(csv.reader(io.StringIO(text, None), delimiter=delimiter), MAX_ROWS_ABOVE_HEADER + 1):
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


def _credits(rows: Sequence[_Row], amounts: Mapping[str, Amount]) -> Iterator[bool | None]:
    """Whether each row pays the player. A file may be written from either side, and its bets show which."""
    written = [(row, amounts[row.amount]) for row in rows]
    # Signs on rollbacks alone only mark them as reversals.
    is_signed = any(amount.sign and amount.size and row.step is not Step.ROLLBACK for row, amount in written)
    # No sign means minus only where minus is never written.
    unsigned = 1 if any(amount.sign < 0 for amount in amounts.values()) else -1
    places = [(amount.sign or unsigned, *row.sides) if amount.size else (0, 0, 0) for row, amount in written]
    bets = [place for row, place in zip(rows, places, strict=True) if row.step is Step.BET]
    # Each way of showing direction, as most bets have it. Where they are evenly split, it is the player's side.
    of_bets = [(1 if sum(way) > 0 else -1) if any(way) else 0 for way in zip(*bets, strict=True)] or [0, 0, 0]
    for row, place in zip(rows, places, strict=True):
        by_sign, *by_sides = (a != b if a and b else None for a, b in zip(place, of_bets, strict=True))
        if row.step is Step.ROLLBACK and by_sign:
            # It may stand on its bet's side, with the opposite sign.
            yield True
            continue
        said = {by_sign if is_signed else None, *by_sides} - {None}
        # Where two ways disagree, the one that is a difference counts.
        yield (any(said) if row.step is Step.BET else all(said)) if said else None


def _line(
    row: _Row, amount: Amount, credits: bool | None, currencies: Mapping[str, Currency], units: Units | None
) -> StatementLine:
    if (currency := next((each for code, each in currencies.items() if code.upper() == row.currency), None)) is None:
        if not row.currency and len(currencies) == 1:
            [currency] = currencies.values()
        elif (decimals := usual_decimals(row.currency)) is not None:
            currency = Currency(row.currency, decimals)
        else:
            known = ", ".join(sorted(currencies)) or "none"
            raise ValueError(f"line {row.line}: the currency {quote(row.currency)} is not one of ours ({known})")
    for code in amount.marks:
        is_code = code in currencies or usual_decimals(code) is not None or re.fullmatch(_FRACTION_CODE, code)
        if is_code and code != currency.code:
            raise ValueError(f"line {row.line}: the amount {quote(row.amount)} is in {code}, not {currency.code}")
    shift = {Units.MINOR: currency.decimals, Units.HUB88: HUB88_DECIMALS}.get(units or Units.MAJOR, 0)
    minor = Fraction(amount.size) * Fraction(10) ** (currency.decimals - shift)
    if minor.denominator != 1 or minor >= MONEY_LIMIT:
        fault = "is too large" if minor >= MONEY_LIMIT else f"is no whole number of {currency.code}'s minor units"
        raise ValueError(f"line {row.line}: the amount {quote(row.amount)} {fault}; check --units")
    try:
        check_wallet_token(row.wallet_token)
        check_text(row.game_code, "game_code", Cause.FIELD_INVALID)
    except Refusal as refusal:
        raise ValueError(f"line {row.line}: {refusal}") from None
    shown = credits, _STEPS.get(row.type), row.wallet_token, row.game_code
    return StatementLine(row.line, row.player_id, row.transaction_id, int(minor), currency, *shown)


def read_amounts(first_lines: Mapping[str, int], mark: DecimalMark | None) -> dict[str, Amount]:
    """A column as finance saves it, with one decimal mark throughout. `first_lines` gives each text's first line."""
    readings = {
        each: {text: _read_amount(text, each) for text in first_lines} for each in ([mark] if mark else DecimalMark)
    }
    whole = [each for each in readings.values() if None not in each.values()]
    if not whole:
        nearest = min(readings.values(), key=lambda each: list(each.values()).count(None))
        text = next(text for text, value in nearest.items() if value is None)
        fault = (
            "has another decimal mark" if any(_read_amount(text, each) for each in DecimalMark) else "is not a number"
        )
        raise ValueError(f"line {first_lines[text]}: the amount {quote(text)} {fault}")
    for text, value in whole[0].items():
        if value != whole[-1][text]:
            raise ValueError(
                f"line {first_lines[text]}: the amount {quote(text)} can be read two ways; "
                "give --decimal-mark point or comma"
            )
    return {text: value for text, value in whole[0].items() if value is not None}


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
