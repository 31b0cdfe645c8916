"""A round and a table's terms, in plain words."""

from typing import Any

from baccarat.base.text import count
from baccarat.evidence.narration import narrate
from baccarat.evidence.rounds import Round
from baccarat.game.games.lines import PUSH, WIN, Line, show_name, show_price
from baccarat.game.money import Currency, show_amount
from baccarat.game.slip import SPOTS
from baccarat.game.terms import SpotTerms, Terms


def currency_of(message: Any) -> Currency | None:
    return Currency(message.currency, message.decimals) if message.currency else None


def rehearsal_mark(played: Round | None) -> dict[str, bool]:
    return {"rehearsal": True} if played and played.rehearsal else {}


def describe_round(played: Round) -> list[str]:
    account = narrate(played)
    balance = [] if played.balance is None else [f"Balance: {played.balance:,} credits."]
    return [
        f"Round {played.round_id}",
        f"{played.player_id}'s round {played.number} at {played.table_id}, {played.played_at:%Y-%m-%d %H:%M:%S} UTC",
        *(["REHEARSAL: a test round, whose outcome the player could choose."] if played.rehearsal else []),
        "",
        *(f"  {line}" for line in (*account.deal, account.decision)),
        "",
        *(f"  {line}" for line in (*account.payouts, account.total, *balance)),
        "",
    ]


def describe_rules(terms: Terms) -> str:
    """Short enough for a heading, so side bets are only counted."""
    prices = [f"{show_name(each.spot)} {describe_prices(each)}" for each in terms.spots if each.spot in SPOTS]
    if side_bets := len(terms.spots) - len(prices):
        prices.append(count(side_bets, "side bet"))
    currency = f", {terms.currency.code}" if terms.currency else ""
    return f"{terms.game}, {count(terms.decks, 'deck')}{currency}; {', '.join(prices)}"


def describe_prices(spot: SpotTerms) -> str:
    """Such as "1 to 1 (six: 1 to 2)". A line at the same price as `win` is left out."""
    usual = next((line.price for line in spot.lines if line.name == WIN), None)
    others = ", ".join(
        f"{show_name(line.name).lower()}: {show_price(line.price)}"
        for line in spot.lines
        if line.name != PUSH and line.price != usual
    )
    prices = others if usual is None else show_price(usual) + (f" ({others})" if others else "")
    return prices + _less_commission(spot)


def describe_price(spot: SpotTerms, line: Line) -> str:
    return show_price(line.price) + (_less_commission(spot) if line.price else "")


def describe_limits(least: int, most: int, currency: Currency | None) -> str:
    return f"{show_amount(least, currency)} to {show_amount(most, currency)}"


def name_currency(currency: Currency | None) -> str:
    return currency.code if currency else "credits"


def _less_commission(spot: SpotTerms) -> str:
    return f" less {spot.commission_bps / 100:g}%" if spot.commission_bps else ""
