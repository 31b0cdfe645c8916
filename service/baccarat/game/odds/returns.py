"""What some rounds returned, beside what the odds expect of the same stakes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from functools import lru_cache
from itertools import combinations_with_replacement, permutations
from typing import TypeAlias

from baccarat.game.cards import Winner
from baccarat.game.money import Currency
from baccarat.game.odds.chance import CONFIDENCE, Spread
from baccarat.game.odds.exact import chances, settlements, spot_odds
from baccarat.game.terms import Terms

# The spots whose stakes are multiplied.
Product: TypeAlias = tuple[str, ...]

_RULES_CACHED = 1024


@dataclass(frozen=True, slots=True)
class SpotSums:
    """Sums over the bets on one spot."""

    bets: int = 0
    staked: int = 0
    returned: int = 0
    commission: int = 0

    def __add__(self, other: "SpotSums") -> "SpotSums":
        return SpotSums(
            self.bets + other.bets,
            self.staked + other.staked,
            self.returned + other.returned,
            self.commission + other.commission,
        )


@dataclass(frozen=True, slots=True)
class Figures:
    """Sums over some rounds. `returned` includes the stakes, and `spread` is what the odds say of it.

    A share is what is returned for each unit staked.
    """

    rounds: int = 0
    staked: int = 0
    returned: int = 0
    commission: int = 0
    wins: Counter[Winner] = field(default_factory=Counter)
    spread: Spread = field(default_factory=Spread)
    spots: Mapping[str, SpotSums] = field(default_factory=dict)

    def __add__(self, other: "Figures") -> "Figures":
        return Figures(
            self.rounds + other.rounds,
            self.staked + other.staked,
            self.returned + other.returned,
            self.commission + other.commission,
            self.wins + other.wins,
            self.spread + other.spread,
            {**self.spots, **{spot: self.spots.get(spot, SpotSums()) + each for spot, each in other.spots.items()}},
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


@dataclass(frozen=True, slots=True)
class RefundDay:
    """What one row of refunds covers. The day is theirs, and not their rounds'."""

    day: date
    table_id: str
    wallet: str
    currency: Currency | None


@dataclass(slots=True)
class Report:
    """`rules` has the rules behind each id in `rows`.

    `refunds` has what was given back, by each round's id. It is no part of any `Figures`, and so of no test for drift.
    """

    rows: dict[TableDay, Figures] = field(default_factory=dict)
    rules: dict[str, Terms] = field(default_factory=dict)
    refunds: dict[RefundDay, dict[str, int]] = field(default_factory=dict)

    def add(self, key: TableDay, figures: Figures) -> None:
        self.rows[key] = self.rows[key] + figures if key in self.rows else figures

    def by_currency(self) -> dict[Currency | None, "Report"]:
        """The rounds of each currency, by its code, after those of the tables which have none."""
        parts: dict[Currency | None, Report] = {}
        for key, figures in self.rows.items():
            rules = self.rules[key.rules_id]
            part = parts.setdefault(rules.currency, Report())
            part.rows[key], part.rules[key.rules_id] = figures, rules
        return dict(sorted(parts.items(), key=lambda item: item[0].code if item[0] else ""))

    @property
    def total(self) -> Figures:
        """Raises `ValueError` rather than add one currency to another."""
        if len({rules.currency for rules in self.rules.values()}) > 1:
            raise ValueError("the report has several currencies; take the total of each of by_currency()")
        return sum(self.rows.values(), Figures())


def products_of(spots: Sequence[str]) -> Iterator[Product]:
    """One deal settles every stake on a slip, so its spread depends on the stakes' products, up to three at a time."""
    return (product for size in (1, 2, 3) for product in combinations_with_replacement(spots, size))


def spread_of(rules: Terms, products: Mapping[Product, float], largest: Mapping[str, int]) -> Spread:
    """The spread of the return on some slips, from each product's sum over them and each spot's largest stake."""
    odds = _joint_odds(rules)
    mean, variance, third_moment = (
        math.fsum(odds.weight(product) * total for product, total in products.items() if len(product) == size)
        for size in (1, 2, 3)
    )
    rise, fall = (
        max(sum(stake * max(sign * each[spot], 0) for spot, stake in largest.items()) for _, each in odds.deviations)
        for sign in (1, -1)
    )
    most = sum(total * odds.best[product[0]] for product, total in products.items() if len(product) == 1)
    return Spread(mean, max(variance, 0.0), third_moment, rise, fall, most)


def spread_of_slip(rules: Terms, stakes: Mapping[str, int], rounds: int = 1) -> Spread:
    """The spread of the return on one slip, played so many times."""
    products = {each: rounds * math.prod(stakes[spot] for spot in each) for each in products_of(list(stakes))}
    return spread_of(rules, products, stakes)


class _JointOdds:
    """`deviations` has each way to settle: its chance, and how far a stake of 1 on each spot ends from its mean."""

    def __init__(self, terms: Terms) -> None:
        means = {spot: spot_odds(terms, spot).expected_return for spot in terms.by_spot}
        ways = list(settlements(terms, terms.spots))
        total = sum(deals for _, deals in ways)
        self.best = {each.spot: float(max(map(each.unit_return, each.lines))) for each in terms.spots}
        self.deviations = [
            (
                deals / total,
                {
                    each.spot: float(each.unit_return(line) - means[each.spot])
                    for each, line in zip(terms.spots, lines, strict=True)
                },
            )
            for lines, deals in ways
        ]
        self._weights: dict[Product, float] = {(spot,): float(mean) for spot, mean in means.items()}

    def weight(self, product: Product) -> float:
        """What the product adds to its moment."""
        if product not in self._weights:
            moment = math.fsum(chance * math.prod(each[spot] for spot in product) for chance, each in self.deviations)
            self._weights[product] = len(set(permutations(product))) * moment
        return self._weights[product]


_joint_odds = lru_cache(maxsize=_RULES_CACHED)(_JointOdds)


class Verdict(StrEnum):
    """From the mildest to the gravest."""

    WITHIN = "within range"
    OUTSIDE = "outside range"
    INVESTIGATE = "investigate"


@dataclass(frozen=True, slots=True)
class Comparison:
    """One figure against the odds: how often `winner` won or, without one, what was returned."""

    actual: int
    spread: Spread
    verdict: Verdict
    winner: Winner | None = None


@dataclass(frozen=True, slots=True)
class TablePeriod:
    """One table under one set of rules, over all the days of a report. `days` is in order."""

    table_id: str
    rules_id: str
    days: dict[date, Figures]
    figures: Figures
    returned: Comparison
    wins: tuple[Comparison, ...]


@dataclass(frozen=True, slots=True)
class Assessment:
    """The tables of one currency."""

    currency: Currency | None
    total: Figures
    returned: Comparison
    tables: tuple[TablePeriod, ...]
    rows: dict[TableDay, Comparison]

    @property
    def verdict(self) -> Verdict:
        """`INVESTIGATE` if any figure says so. `OUTSIDE` only if a return over the whole period is."""
        returns = [self.returned, *(table.returned for table in self.tables)]
        others = [*self.rows.values(), *(each for table in self.tables for each in table.wins)]
        if any(each.verdict is Verdict.INVESTIGATE for each in (*returns, *others)):
            return Verdict.INVESTIGATE
        return Verdict.OUTSIDE if any(each.verdict is Verdict.OUTSIDE for each in returns) else Verdict.WITHIN


def assess(report: Report) -> list[Assessment]:
    """Whether luck explains a report: an assessment for each currency, or a single one if there are no rounds.

    Any long report has rows outside their ranges, so an alarm takes more than that.
    Fair tables get `INVESTIGATE` anywhere in at most 1 report in 100. Half of that risk is shared among the daily
    rows and half among the figures for the whole period, so that many days do not hide a slow drift.
    """
    parts = report.by_currency() or {None: report}
    tables = len({(key.table_id, key.rules_id) for key in report.rows})
    half = (1 - CONFIDENCE) / 2
    period_risk, row_risk = half / (len(parts) + tables * (1 + len(Winner))), half / max(len(report.rows), 1)
    return [_assess_currency(currency, part, period_risk, row_risk) for currency, part in parts.items()]


def _assess_currency(currency: Currency | None, report: Report, period_risk: float, row_risk: float) -> Assessment:
    days: defaultdict[tuple[str, str], dict[date, Figures]] = defaultdict(dict)
    for key in sorted(report.rows):
        days[key.table_id, key.rules_id][key.day] = report.rows[key]
    tables = []
    for (table_id, rules_id), of_table in sorted(days.items(), key=lambda item: (item[0][0], min(item[1]))):
        figures, rules = sum(of_table.values(), Figures()), report.rules[rules_id]
        wins = tuple(
            _compare(figures.wins[winner], Spread.of_count(figures.rounds, float(chance)), period_risk, winner)
            for winner, chance in chances(rules.game, rules.decks).items()
        )
        returned = _compare(figures.returned, figures.spread, period_risk)
        tables.append(TablePeriod(table_id, rules_id, of_table, figures, returned, wins))
    rows = {key: _compare(report.rows[key].returned, report.rows[key].spread, row_risk) for key in sorted(report.rows)}
    total = report.total
    return Assessment(currency, total, _compare(total.returned, total.spread, period_risk), tuple(tables), rows)


def _compare(actual: int, spread: Spread, risk: float, winner: Winner | None = None) -> Comparison:
    # An alarm rests on the bound: so far out, a curve that fits the middle can be wrong many times over.
    if 2 * spread.bound_on(actual) < risk:
        return Comparison(actual, spread, Verdict.INVESTIGATE, winner)
    low, high = spread.usual_range()
    # The range can end at the best possible result, which a float's rounding must not put outside it.
    within = low <= actual <= high * (1 + 1e-12)
    return Comparison(actual, spread, Verdict.WITHIN if within else Verdict.OUTSIDE, winner)
