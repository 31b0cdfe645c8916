"""Money is a whole number of minor units. A currency only says how to show one."""

import re
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import lru_cache

from baccarat.base.text import signed

# Every JSON reader holds whole numbers below this exactly.
MONEY_LIMIT = 2**53
MAX_DECIMALS = 8
CODE_PATTERN = "^[A-Za-z0-9]{3,8}$"

# A report's sums can pass the 28 digits at which Decimal rounds by default.
_EXACT = Context(prec=60)


@dataclass(frozen=True, slots=True)
class Currency:
    """With two `decimals`, an amount of 1000 is 10.00."""

    code: str
    decimals: int

    def major_units(self, amount: int) -> Decimal:
        return Decimal(amount).scaleb(-self.decimals, _EXACT)


def read_code(typed: str) -> str:
    """Three letters are read in capitals. Any other code keeps its case, as mBTC does."""
    code = typed.strip()
    return code.upper() if re.fullmatch("[A-Za-z]{3}", code) else code


def usual_decimals(code: str) -> int | None:
    """Those of ISO 4217, which has none for gold or for a code that it does not list."""
    import iso4217

    try:
        return iso4217.Currency(code).exponent
    except ValueError:
        return None


def show_amount(amount: int, currency: Currency | None, *, sign: bool = False) -> str:
    """Such as "€10.00", or "1,000" with no currency. `sign` marks a gain with a plus."""
    if currency is None:
        return signed(amount) if sign or amount < 0 else f"{amount:,}"
    mark = "−" if amount < 0 else "+" if sign and amount else ""
    return f"{mark}{_symbol(currency.code)}{currency.major_units(abs(amount)):,f}"


@lru_cache(maxsize=256)
def _symbol(code: str) -> str:
    from babel.numbers import get_currency_symbol

    # Some symbols hold a no-break space, which `printable` would spell as an escape.
    symbol = " ".join(get_currency_symbol(code, "en").split())
    return f"{symbol} " if symbol[-1].isalnum() else symbol
