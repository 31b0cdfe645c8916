"""A column of amounts as finance saves it: with signs, symbols, grouping, and either decimal mark."""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from enum import StrEnum

from babel.numbers import NumberFormatError, parse_decimal

from baccarat.base.text import quote


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


_LOCALES = {DecimalMark.POINT: "en", DecimalMark.COMMA: "de"}
_SPACING = re.compile(r"[\s'\N{RIGHT SINGLE QUOTATION MARK}]")
_SIGN = r"[-+−–()]?"
_CURRENCY = r"(?:[A-Z]{2,5}|[A-Z]{0,2}[$€£¥₹₩₺₽])?"
_AMOUNT = re.compile(f"{_SIGN}{_CURRENCY}{_SIGN}([0-9.,]{{1,32}}){_SIGN}{_CURRENCY}{_SIGN}")


def read_amounts(first_lines: Mapping[str, int], mark: DecimalMark | None) -> dict[str, Decimal]:
    """Each text's value, without its sign. `first_lines` says where each is first met. One mark must suit them all."""
    readings = {each: {text: _read(text, each) for text in first_lines} for each in ([mark] if mark else DecimalMark)}
    whole = [each for each in readings.values() if None not in each.values()]
    if not whole:
        nearest = min(readings.values(), key=lambda each: list(each.values()).count(None))
        text = next(text for text, value in nearest.items() if value is None)
        fault = "has another decimal mark" if any(_read(text, each) for each in DecimalMark) else "is not a number"
        raise ValueError(f"line {first_lines[text]}: the amount {quote(text)} {fault}")
    for text, value in whole[0].items():
        if value != whole[-1][text]:
            raise ValueError(
                f"line {first_lines[text]}: the amount {quote(text)} can be read two ways; "
                "give --decimal-mark point or comma"
            )
    return {text: value for text, value in whole[0].items() if value is not None}


def _read(text: str, mark: DecimalMark) -> Decimal | None:
    if match := _AMOUNT.fullmatch(_SPACING.sub("", text)):
        with suppress(NumberFormatError):
            return parse_decimal(match[1], _LOCALES[mark], strict=True)
    return None
