"""Versions 2 and 3 of `baccarat.round` and `baccarat.rules`: their shapes, and terms to and from their `rules`."""

from fractions import Fraction
from typing import Annotated, Generic, Literal

from pydantic import AfterValidator, Field

from baccarat.evidence.formats.events_v1 import ChangeShape
from baccarat.evidence.formats.fields import Code, Count, Exact, Positive, Record, Text
from baccarat.evidence.formats.round_v1 import RoundFields, Side
from baccarat.game.games.lines import Line
from baccarat.game.games.registry import Game
from baccarat.game.money import Currency
from baccarat.game.slip import spot_named
from baccarat.game.terms import LIMIT_KEYS, SpotTerms, Terms, Wallet

Name = Annotated[str, Field(pattern="^[a-z][a-z0-9_]{0,31}$")]
Digit = Annotated[int, Field(ge=0, le=9)]


class WhenShape(Exact, total=False):
    """A fact that the round's game lacks never matches."""

    winner: Side
    player_points: Digit
    banker_points: Digit
    player_faces: Digit
    banker_faces: Digit
    margin: Digit
    player_card_count: Digit
    banker_card_count: Digit
    natural: bool
    player_pair: bool
    banker_pair: bool
    either_pair: bool
    perfect_pair: bool


class LineShape(Exact):
    """Pays `pays` to `to`. If `pays` is 0, it is a push."""

    line: Name
    when: WhenShape
    pays: Count
    to: Positive


class SpotShape(Exact):
    spot: Name
    min_stake: Positive
    max_stake: Positive
    stake_step: Positive
    commission_bps: Annotated[int, Field(ge=0, lt=10_000)]
    lines: Annotated[list[LineShape], Field(min_length=1, max_length=16)]


def _each_once(spots: list[SpotShape]) -> list[SpotShape]:
    if len({each["spot"] for each in spots}) < len(spots):
        raise ValueError("a spot is given twice")
    return spots


class TermsShape(Exact, Generic[Code]):
    game: Literal["three-card", "punto-banco"]
    deal: Literal["baccarat-deal-v1"]
    decks: Annotated[int, Field(ge=1, le=8)]
    wallet: Literal["host", "credits", "operator"]
    currency: Code | None
    decimals: Annotated[int, Field(ge=0, le=8)]
    spots: Annotated[list[SpotShape], Field(min_length=1, max_length=12), AfterValidator(_each_once)]


class PayoutShape(Exact):
    spot: Name
    stake: Positive
    line: Name | None
    result: Literal["win", "lose", "push"]
    commission: Count
    returned: Count


class RoundShape(RoundFields, Generic[Code]):
    rules: TermsShape[Code]
    payouts: Annotated[list[PayoutShape], Field(min_length=1, max_length=12)]


class TermsChangeShape(ChangeShape, Generic[Code]):
    """A replica began to serve a table under other terms than the last that were logged for it."""

    table_id: Text
    rules: TermsShape[Code]
    min_interval_ms: Count


def write_terms(terms: Terms) -> Record:
    return {
        "game": str(terms.game),
        "deal": "baccarat-deal-v1",
        "decks": terms.decks,
        "wallet": str(terms.wallet),
        "currency": terms.currency.code if terms.currency else None,
        "decimals": terms.currency.decimals if terms.currency else 0,
        "spots": list(map(_write_spot, terms.spots)),
    }


def read_terms(value: Record) -> Terms:
    return Terms(
        game=Game(value["game"]),
        decks=value["decks"],
        wallet=Wallet(value["wallet"]),
        currency=Currency(value["currency"], value["decimals"]) if value["currency"] else None,
        spots=tuple(map(_read_spot, value["spots"])),
    )


def _write_spot(offered: SpotTerms) -> Record:
    lines = list(map(_write_line, offered.lines))
    return {"spot": str(offered.spot), **offered.limits, "commission_bps": offered.commission_bps, "lines": lines}


def _read_spot(value: Record) -> SpotTerms:
    numbers = {key: value[key] for key in (*LIMIT_KEYS, "commission_bps")}
    return SpotTerms(spot=spot_named(value["spot"]), lines=tuple(map(_read_line, value["lines"])), **numbers)


def _write_line(line: Line) -> Record:
    price = {"pays": line.price.numerator, "to": line.price.denominator}
    return {"line": line.name, "when": dict(sorted(line.when)), **price}


def _read_line(value: Record) -> Line:
    return Line(value["line"], frozenset(value["when"].items()), Fraction(value["pays"], value["to"]))
