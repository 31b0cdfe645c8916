"""Money as people type it."""

import re

from baccarat.base.text import quote
from baccarat.game.money import MONEY_LIMIT, Currency, show_amount

_AMOUNT = re.compile(r"([0-9]{1,20}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,6})(?:\.([0-9]{1,20}))?")


def read_amount(text: str, currency: Currency | None, flag: str) -> int:
    """Typed money, in minor units. Without its point, "50" could be euros or cents, and so is refused."""
    decimals = currency.decimals if currency else 0
    match = _AMOUNT.fullmatch(text.strip())
    if not match or len(match[2] or "") > decimals:
        form = f"with a point and at most {decimals} decimals, such as 1,250.{'0' * decimals}"
        raise ValueError(f"{flag} {quote(text)}: write a number {form if decimals else 'that is whole, such as 1,250'}")
    whole = int(match[1].replace(",", ""))
    amount: int = whole * 10**decimals + int((match[2] or "0").ljust(decimals, "0"))
    if currency and amount and decimals and not match[2]:
        major, minor = (f"{currency.major_units(each):f}" for each in (amount, whole))
        raise ValueError(f"{flag} {quote(text)} could be {major} or {minor} {currency.code}; write it with its point")
    if amount >= MONEY_LIMIT:
        raise ValueError(f"{flag} {quote(text)} is too large; the most is {show_amount(MONEY_LIMIT - 1, currency)}")
    return amount
