"""Whether luck explains a report. Any long one has rows outside their ranges, so an alarm takes more than that."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from baccarat.game.money import Currency
from baccarat.game.odds.chance import CONFIDENCE, Spread
from baccarat.game.odds.exact import chances
from baccarat.game.odds.returns import Figures, Report, TableDay
from baccarat.game.outcome import Winner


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
        """An alarm on any figure counts, but of those merely outside their range only a return for the period."""
        returns = [self.returned, *(table.returned for table in self.tables)]
        others = [*self.rows.values(), *(each for table in self.tables for each in table.wins)]
        if any(each.verdict is Verdict.INVESTIGATE for each in (*returns, *others)):
            return Verdict.INVESTIGATE
        return Verdict.OUTSIDE if any(each.verdict is Verdict.OUTSIDE for each in returns) else Verdict.WITHIN


def assess(report: Report) -> list[Assessment]:
    """An assessment for each currency, and one even of no rounds.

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
    # The best possible result is the range's end, but for rounding.
    within = low <= actual <= high * (1 + 1e-12)
    return Comparison(actual, spread, Verdict.WITHIN if within else Verdict.OUTSIDE, winner)
