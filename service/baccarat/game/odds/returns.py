"""What some rounds returned, beside what the odds expect of the same stakes."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from itertools import combinations_with_replacement, permutations
from typing import TypeAlias

from baccarat.game.odds.chance import Spread
from baccarat.game.odds.exact import chances, spot_odds, unit_return
from baccarat.game.outcome import Winner
from baccarat.game.rules import Rules
from baccarat.game.slip import SPOTS, Spot

Term: TypeAlias = tuple[Spot, ...]

# One deal settles every stake on a slip, so its spread depends on the stakes' products, up to three at a time.
TERMS: tuple[Term, ...] = tuple(term for size in (1, 2, 3) for term in combinations_with_replacement(SPOTS, size))

_RULES_CACHED = 1024


@dataclass(frozen=True, slots=True)
class Figures:
    """Sums over some rounds. `returned` includes the stakes, and `spread` is what the odds say of it.

    A share is what is returned for each credit staked.
    """

    rounds: int = 0
    staked: int = 0
    returned: int = 0
    commission: int = 0
    wins: Counter[Winner] = field(default_factory=Counter)
    spread: Spread = field(default_factory=Spread)

    def __add__(self, other: "Figures") -> "Figures":
        return Figures(
            self.rounds + other.rounds,
            self.staked + other.staked,
            self.returned + other.returned,
            self.commission + other.commission,
            self.wins + other.wins,
            self.spread + other.spread,
        )

    @property
    def actual_share(self) -> float:
        return self._share(self.returned)

    @property
    def expected_share(self) -> float:
        return self._share(self.spread.mean)

    @property
    def usual_shares(self) -> tuple[float, float]:
        low, high = self.spread.usual_range()
        return self._share(low), self._share(high)

    def _share(self, amount: float) -> float:
        return amount / self.staked if self.staked else 0.0


@dataclass(frozen=True, slots=True, order=True)
class TableDay:
    """What one row of a report covers."""

    day: date
    table_id: str
    rules_id: str


@dataclass(slots=True)
class Report:
    """`rules` has the rules behind each id in `rows`."""

    rows: dict[TableDay, Figures] = field(default_factory=dict)
    rules: dict[str, Rules] = field(default_factory=dict)

    def add(self, key: TableDay, figures: Figures) -> None:
        self.rows[key] = self.rows[key] + figures if key in self.rows else figures

    @property
    def total(self) -> Figures:
        return sum(self.rows.values(), Figures())


def spread_of(rules: Rules, products: Mapping[Term, float], largest: Mapping[Spot, int]) -> Spread:
    """The spread of the return on some slips, from each term's sum over them and each spot's largest stake."""
    weights, deviations = _weights(rules)
    mean, variance, third_moment = (
        math.fsum(weights[term] * products[term] for term in TERMS if len(term) == size) for size in (1, 2, 3)
    )
    rise, fall = (
        max(sum(largest[spot] * max(sign * each[spot], 0) for spot in SPOTS) for each in deviations) for sign in (1, -1)
    )
    most = sum(products[(spot,)] * float(unit_return(rules, spot, Winner(spot.value))) for spot in SPOTS)
    return Spread(mean, max(variance, 0.0), third_moment, rise, fall, most)


def spread_of_slip(rules: Rules, stakes: Mapping[Spot, int], rounds: int = 1) -> Spread:
    """The spread of the return on one slip, played so many times."""
    each = {spot: stakes.get(spot, 0) for spot in SPOTS}
    return spread_of(rules, {term: rounds * math.prod(each[spot] for spot in term) for term in TERMS}, each)


@lru_cache(maxsize=_RULES_CACHED)
def _weights(rules: Rules) -> tuple[dict[Term, float], list[dict[Spot, float]]]:
    """What each term adds to its moment; and for each winner, how far a credit on each spot ends from its mean."""
    means = {spot: spot_odds(rules, spot).expected_return for spot in SPOTS}
    outcomes = [
        (chance, {spot: unit_return(rules, spot, winner) - means[spot] for spot in SPOTS})
        for winner, chance in chances(rules.game, rules.decks).items()
    ]
    weights: dict[Term, float] = {(spot,): float(means[spot]) for spot in SPOTS}
    for term in TERMS[len(SPOTS) :]:
        moment = sum(chance * math.prod(deviation[spot] for spot in term) for chance, deviation in outcomes)
        weights[term] = float(len(set(permutations(term))) * moment)
    return weights, [{spot: float(each[spot]) for spot in SPOTS} for _, each in outcomes]
