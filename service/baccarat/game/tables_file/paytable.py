"""A table's paytable: its spots, with prices as people write them."""

import re
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

from baccarat.base.text import quote
from baccarat.game.games.lines import PUSH, WIN
from baccarat.game.games.registry import GAMES
from baccarat.game.rules import Rules
from baccarat.game.slip import SPOTS
from baccarat.game.tables import offer
from baccarat.game.tables_file.sections import Section
from baccarat.game.terms import SpotTerms

LIMIT_KEYS = ("min_stake", "max_stake", "stake_step")

_PERCENTAGE = re.compile(r"\s*([0-9]{1,3}(?:[.,][0-9]{1,6})?)\s*%\s*")
_PRICE = re.compile(r"([0-9]{1,18})(?:[.,]([0-9]{1,18}))?(?:\s*(?::|/|to)\s*([1-9][0-9]{0,17}))?")


def read_paytable(table: Section, base: Rules) -> tuple[SpotTerms, ...]:
    """Player, Banker, Tie and each other spot that it names, in the game's order."""
    known = GAMES[base.game].spots
    misplaced = {
        spot: f"is a spot of {game}; {base.game} has {', '.join(known)}" for game in GAMES for spot in GAMES[game].spots
    }
    paytable = table.section("paytable", list(known), misplaced)
    return tuple(_read_spot(paytable, base, spot) for spot in known if spot in SPOTS or spot in paytable.values)


def _read_spot(paytable: Section, base: Rules, spot: str) -> SpotTerms:
    kind = GAMES[base.game].spots[spot]
    section = paytable.section(spot, ("pays", "lines", "commission", "commission_bps", *LIMIT_KEYS))
    lines = section.section("lines", dict.fromkeys([WIN, *(line.name for line in kind.lines if line.name != PUSH)]))
    prices = {name: _read_price(lines, name) for name in lines.values}
    if "pays" in section.values:
        if WIN in prices:
            raise section.error("pays", "give either pays or lines.win, not both")
        prices[WIN] = _read_price(section, "pays")
    limits: dict[str, Any] = {key: section.number(key, getattr(base, key)) for key in LIMIT_KEYS}
    return replace(offer(base, spot, prices), commission_bps=_read_commission(section, kind.commission_bps), **limits)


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
