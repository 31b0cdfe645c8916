"""The terms that a round is played under, and settlement in whole minor units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from functools import cached_property, lru_cache
from operator import itemgetter

from baccarat.base.refusals import Cause, Refusal
from baccarat.game.cards import Outcome
from baccarat.game.games.lines import PUSH, PUSH_ON_TIE, WIN, Facts, Line
from baccarat.game.games.registry import GAMES, Game
from baccarat.game.money import Currency, show_amount
from baccarat.game.shuffle import MAX_CARDS_DEALT, shuffle
from baccarat.game.slip import SPOTS, Bet, Spot

BASIS_POINTS = 10_000
MAX_DECKS = 8
LIMIT_KEYS = ("min_stake", "max_stake", "stake_step")


class Wallet(StrEnum):
    """Who keeps the money: the caller's backend, this service, or the operator's wallet, which this service calls."""

    HOST = "host"
    CREDITS = "credits"
    OPERATOR = "operator"


class Result(StrEnum):
    WIN = "win"
    LOSE = "lose"
    PUSH = "push"


@dataclass(frozen=True, slots=True)
class Payout:
    """What became of one bet. `returned` includes the stake. `line` is the one that settled it, unless it lost."""

    spot: str
    stake: int
    result: Result
    commission: int
    returned: int
    line: str | None = field(default=None, compare=False)

    @property
    def won(self) -> int:
        """The win before commission."""
        return self.returned + self.commission - self.stake if self.result is Result.WIN else 0


# Players stake the same few chips, and a frozen value is slow to make.
_payout = lru_cache(maxsize=4096, typed=True)(Payout)


@dataclass(frozen=True, slots=True, kw_only=True)
class SpotTerms:
    """The house keeps `commission_bps` / 10,000 of a win."""

    spot: str
    min_stake: int
    max_stake: int
    stake_step: int
    commission_bps: int
    lines: tuple[Line, ...]

    @property
    def limits(self) -> dict[str, int]:
        return {"min_stake": self.min_stake, "max_stake": self.max_stake, "stake_step": self.stake_step}

    @property
    def pays(self) -> int:
        """At a plain table, a win pays this many to 1."""
        return self.lines[0].price.numerator

    def pay(self, stake: int, facts: Facts) -> Payout:
        """The first line that matches settles. Raises `ValueError` rather than round."""
        for line in self.lines:
            if line.when <= facts:
                won, part_won = divmod(stake * line.price.numerator, line.price.denominator)
                commission, part_kept = divmod(won * self.commission_bps, BASIS_POINTS)
                if part_won or part_kept:
                    what = "win" if part_won else "commission"
                    raise ValueError(f"the {what} on a stake of {stake} on {self.spot} is not a whole number")
                result = Result.WIN if won else Result.PUSH
                return _payout(self.spot, stake, result, commission, stake + won - commission, line.name)
        return _payout(self.spot, stake, Result.LOSE, 0, 0)

    def unit_return(self, line: Line | None) -> Fraction:
        """What a stake of 1 returns on that line, or with none."""
        return 1 + line.price * (1 - Fraction(self.commission_bps, BASIS_POINTS)) if line else Fraction(0)


@dataclass(frozen=True, kw_only=True)
class Terms:
    """A table's rules.

    A `plain` table writes version 1 records, and any other version 2. Terms that ask to be plain are so only if they
    have no currency, and just Player, Banker and Tie, with the same limits and one whole price each.
    """

    game: Game
    decks: int
    wallet: Wallet
    currency: Currency | None
    spots: tuple[SpotTerms, ...]
    plain: bool = False

    def __post_init__(self) -> None:
        if self.plain:
            spots = None if self.currency else _as_plain(self.spots)
            object.__setattr__(self, "plain", spots is not None)
            object.__setattr__(self, "spots", spots or self.spots)

    @cached_property
    def by_spot(self) -> Mapping[str, SpotTerms]:
        return {each.spot: each for each in self.spots}

    @property
    def paytable(self) -> "_MainSpots":
        if not self.plain:
            raise AttributeError("only a plain table has a paytable; use by_spot")
        return _MainSpots(self.by_spot)

    @property
    def currency_code(self) -> str:
        """Empty if there is no currency."""
        return self.currency.code if self.currency else ""

    @property
    def takes_stakes(self) -> bool:
        """Where the host keeps the money, nothing here takes them, so a player token would play without paying."""
        return self.wallet is not Wallet.HOST

    @property
    def min_stake(self) -> int:
        """The least that any spot takes."""
        return min(each.min_stake for each in self.spots)

    @property
    def max_stake(self) -> int:
        return max(each.max_stake for each in self.spots)

    @property
    def stake_step(self) -> int:
        return math.gcd(*(each.stake_step for each in self.spots))

    def deal(self, server_seed: bytes, client_seed: str) -> Outcome:
        return GAMES[self.game].deal(shuffle(server_seed, client_seed, self.decks, MAX_CARDS_DEALT))

    def settle(self, stakes: Mapping[str, int], outcome: Outcome) -> tuple[Payout, ...]:
        """A payout for each staked spot, in the order of the spots."""
        facts = frozenset(GAMES[self.game].facts(outcome).items())
        return tuple([each.pay(stakes[each.spot], facts) for each in self.spots if each.spot in stakes])

    def check_stakes(self, bets: Sequence[Bet]) -> None:
        """Refuse a spot that is not offered, and a stake outside its limits or off its step. None is clamped."""
        for index, bet in enumerate(bets):
            if (limits := self.by_spot.get(bet.spot)) is None:
                message = f"this table has no spot {bet.spot}; it has {', '.join(self.by_spot)}"
                raise Refusal(Cause.SPOT_UNKNOWN, message, f"bets[{index}].spot_id")
            if bet.stake < limits.min_stake:
                cause, fault, bound = Cause.STAKE_BELOW_MINIMUM, "below the table's minimum", limits.min_stake
            elif bet.stake > limits.max_stake:
                cause, fault, bound = Cause.STAKE_ABOVE_MAXIMUM, "above the table's maximum", limits.max_stake
            elif bet.stake % limits.stake_step:
                cause, fault, bound = Cause.STAKE_OFF_STEP, "not a multiple of the table's step", limits.stake_step
            else:
                continue
            stake, limit = (show_amount(each, self.currency) if self.currency else each for each in (bet.stake, bound))
            raise Refusal(cause, f"the stake of {stake} on {bet.spot} is {fault} of {limit}", f"bets[{index}].stake")


class _MainSpots(dict[str, SpotTerms]):
    """Answers both `paytable["tie"].pays` and `paytable.tie.pays`."""

    player, banker, tie = (property(itemgetter(spot)) for spot in SPOTS)


def plain_spot(spot: Spot, pays: int, commission_bps: int, limits: Mapping[str, int]) -> SpotTerms:
    """A spot of a plain table: one line wins, and a tie hands back the stakes on Player and Banker."""
    win = Line(WIN, frozenset({("winner", str(spot))}), Fraction(pays))
    lines = (win,) if spot is Spot.TIE else (win, PUSH_ON_TIE)
    return SpotTerms(spot=spot, commission_bps=commission_bps, lines=lines, **limits)


def _as_plain(spots: Sequence[SpotTerms]) -> tuple[SpotTerms, ...] | None:
    """The spots with their winning lines made one, or None if a plain table cannot pay as they do."""
    if tuple(each.spot for each in spots) != SPOTS:
        return None
    plain = []
    for each in spots:
        price, *others = {line.price for line in each.lines if line.name != PUSH}
        if others or price.denominator > 1 or price <= 0 or each.limits != spots[0].limits:
            return None
        plain.append(plain_spot(Spot(each.spot), int(price), each.commission_bps, each.limits))
    return tuple(plain)
