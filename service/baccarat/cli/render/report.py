"""What `baccarat report` found: as text, HTML and JSON, and for spreadsheets."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date
from functools import cached_property
from itertools import accumulate
from typing import Any, BinaryIO

from baccarat.api.reports import figures_message, refunds_message
from baccarat.base.text import quote
from baccarat.cli.output import columns, to_json
from baccarat.cli.read.selection import Selection
from baccarat.cli.render import chart
from baccarat.cli.render.conclusion import conclude, percent
from baccarat.cli.render.html import render
from baccarat.cli.render.spreadsheet import Cell, Money, Verbatim, currency_cells, write_csv, write_workbook
from baccarat.cli.render.words import describe_rules, name_currency
from baccarat.evidence.rounds import rules_to_json
from baccarat.game.cards import Winner
from baccarat.game.games.lines import show_name
from baccarat.game.money import Currency, show_amount
from baccarat.game.odds import returns
from baccarat.game.odds.returns import Assessment, Comparison, Figures, SpotSums, TableDay, TablePeriod, Verdict
from baccarat.game.terms import Terms

MAX_CHARTED_TABLES = 24

_HEADINGS = (">Rounds", ">Staked", ">Returned", ">Commission", ">Return", ">Expected", ">99% range", "")
_SPOT_HEADINGS = (">Bets", ">Staked", ">Returned", ">Commission", ">Gross revenue")

RETURN_COLUMNS = (
    *("day", "zone", "player_id", "table_id", "rules_id", "game", "wallet"),
    *("rounds", "staked", "returned", "commission", "player_wins", "banker_wins", "ties"),
    *("actual_return", "expected_return", "low_return", "high_return", "few_rounds", "verdict"),
    *("currency", "decimals"),
)
TOTAL_COLUMNS = ("wallet", "currency", "bets", "staked", "returned", "commission", "gross_revenue")
REVENUE_COLUMNS = ("day", "zone", "player_id", "table_id", "spot", *TOTAL_COLUMNS)
# These follow, in a report that has refunds.
REFUND_COLUMNS = ("refunds", "refunded", "net_revenue")


@dataclass(slots=True)
class Revenue:
    """`refunds` has the amount of each."""

    bets: SpotSums = field(default_factory=SpotSums)
    refunds: list[int] = field(default_factory=list)

    @property
    def amounts(self) -> dict[str, int]:
        gross, refunded = self.bets.staked - self.bets.returned, sum(self.refunds)
        return {"gross_revenue": gross, "refunded": refunded, "net_revenue": gross - refunded}


class ReportResult:
    def __init__(self, wanted: Selection, report: returns.Report) -> None:
        self.wanted, self.report, self.zone = wanted, report, wanted.zone or UTC
        self.player, self.table = ", ".join(wanted.players), ", ".join(wanted.tables)
        self.assessments = returns.assess(report)
        self.conclusions = [conclude(each, of_player=bool(wanted.players)) for each in self.assessments]
        # The gravest of any currency.
        self.verdict = max((each.verdict for each in self.assessments), key=list(Verdict).index)
        self.rows = sorted(row for each in self.assessments for row in each.rows.items())
        self.refunds = sorted(report.refunds.items(), key=lambda row: (row[0].day, row[0].table_id))

    @cached_property
    def daily_revenue(self) -> dict[tuple[date, str, str, str, Currency | None], Revenue]:
        """By day, table, spot, wallet and currency. A refund is of a whole slip, so its row has no spot."""
        sums: defaultdict[tuple[date, str, str, str, Currency | None], Revenue] = defaultdict(Revenue)
        for key, _ in self.rows:
            terms, spots = self.report.rules[key.rules_id], self.report.rows[key].spots
            for spot in filter(spots.__contains__, terms.by_spot):
                sums[key.day, key.table_id, spot, terms.wallet, terms.currency].bets += spots[spot]
        for given, rounds in self.refunds:
            sums[given.day, given.table_id, "", given.wallet, given.currency].refunds += rounds.values()
        return dict(sorted(sums.items(), key=lambda row: row[0][:2]))

    @cached_property
    def revenue(self) -> dict[tuple[str, Currency | None], Revenue]:
        """By wallet as well as currency, so that play money is never added to a host's."""
        sums: defaultdict[tuple[str, Currency | None], Revenue] = defaultdict(Revenue)
        for key, each in self.daily_revenue.items():
            sums[key[3:]].bets += each.bets
            sums[key[3:]].refunds += each.refunds
        return dict(sorted(sums.items(), key=lambda row: row[0][1].code if row[0][1] else ""))

    @cached_property
    def words(self) -> list[list[str]]:
        """Each conclusion's headline, which names the currency if there are others, and then its lines."""
        return [
            [f"In {name_currency(part.currency)}: " * (len(self.assessments) > 1) + each.headline, *each.lines]
            for part, each in zip(self.assessments, self.conclusions, strict=True)
        ]


def describe_report(result: ReportResult) -> Iterator[str]:
    named = (("of", result.wanted.players), ("at", result.wanted.tables))
    scope = [f"{word} {' and '.join(map(quote, ids))}" for word, ids in named if ids]
    yield from (" ".join(["Rounds", *scope, result.wanted.period.describe(result.zone) or "of all time"]), "")
    for assessment in result.assessments:
        if len(result.assessments) > 1:
            yield from (f"In {name_currency(assessment.currency)}", "")
        if assessment.rows:
            yield from _describe_tables(result, assessment)
    if result.refunds:
        days, totals = _refund_rows(result)
        yield from ("Refunds, by the day on which they were given. No return or verdict counts them.", "")
        yield from (*columns([f"Day ({result.zone})", "Table", "Wallet", ">Refunds", ">Refunded"], days), "")
        yield from (*columns(["Wallet", "Currency", ">Gross revenue", ">Refunded", ">Net revenue"], totals), "")
    yield from (line for each in result.words for line in each)


def _refund_rows(result: ReportResult) -> tuple[list[list[object]], list[list[str]]]:
    """Each day's refunds, and what they leave of the revenue."""
    days = [
        [key.day, key.table_id, key.wallet, f"{len(rounds):,}", show_amount(sum(rounds.values()), key.currency)]
        for key, rounds in result.refunds
    ]
    return days, [
        [wallet, name_currency(currency), *(show_amount(amount, currency) for amount in each.amounts.values())]
        for (wallet, currency), each in result.revenue.items()
    ]


def _describe_tables(result: ReportResult, assessment: Assessment) -> list[str]:
    found, tables = result.report, assessment.tables

    def row(figures: Figures, comparison: Comparison) -> list[str]:
        return [*_cells(figures, assessment.currency), _mark(comparison)]

    days = [[k.day, k.table_id, k.rules_id, *row(found.rows[k], each)] for k, each in assessment.rows.items()]
    days.append([""] * len(days[0]))
    days += [["All days", t.table_id, t.rules_id, *row(t.figures, t.returned)] for t in tables]
    if len(tables) > 1:
        days.append(["Total", "", "", *row(assessment.total, assessment.returned)])
    spots = (
        [t.table_id, t.rules_id, *cells] for t in tables for cells in _spot_rows(t.figures, found.rules[t.rules_id])
    )
    wins = ([t.table_id, t.rules_id, *map(_wins, t.wins), describe_rules(found.rules[t.rules_id])] for t in tables)
    few_rounds = "* Too few rounds for a normal curve, so this is a wider range that holds without one."
    return [
        *columns([f"Day ({result.zone})", "Table", "Rules", *_HEADINGS], days),
        *([] if all(each.spread.is_bell_shaped for each in assessment.rows.values()) else [few_rounds]),
        "",
        *columns(["Table", "Rules", "Spot", *_SPOT_HEADINGS], spots),
        "",
        *columns(["Table", "Rules", *(f">{winner.title()} won (expected)" for winner in Winner), "Game"], wins),
        "",
    ]


def write_html(file: BinaryIO, result: ReportResult) -> None:
    charts, tables = {}, [table for each in result.assessments for table in each.tables]
    # By rounds, since stakes in two currencies cannot be compared.
    tables.sort(key=lambda table: (table.returned.verdict is not Verdict.WITHIN, table.figures.rounds), reverse=True)
    for table in tables[:MAX_CHARTED_TABLES]:
        so_far = dict(zip(table.days, accumulate(table.days.values()), strict=True))
        charts[table.table_id, table.rules_id] = (chart.lay_out(table.days), chart.lay_out(so_far))
    helpers = {"cells": _cells, "spot_rows": _spot_rows, "refund_rows": _refund_rows, "mark": _mark, "percent": percent}
    file.write(render("report.html", result=result, charts=charts, frame=chart, row_key=TableDay, **helpers))


def _cells(figures: Figures, currency: Currency | None) -> list[str]:
    """Under `_HEADINGS`. A star marks the wider range that few rounds get."""
    amounts = (show_amount(each, currency) for each in (figures.staked, figures.returned, figures.commission))
    usual = " to ".join(map(percent, figures.usual_shares)) + ("" if figures.spread.is_bell_shaped else "*")
    return [f"{figures.rounds:,}", *amounts, percent(figures.actual_share), percent(figures.expected_share), usual]


def _spot_rows(figures: Figures, terms: Terms) -> list[list[str]]:
    rows = []
    for spot in terms.by_spot:
        if sums := figures.spots.get(spot):
            amounts = (sums.staked, sums.returned, sums.commission, sums.staked - sums.returned)
            rows.append([show_name(spot), f"{sums.bets:,}", *(show_amount(each, terms.currency) for each in amounts)])
    return rows


def _mark(comparison: Comparison) -> str:
    """What to put beside a figure that is out of its range."""
    if comparison.verdict is Verdict.OUTSIDE:
        return "above range" if comparison.actual > comparison.spread.mean else "below range"
    return "" if comparison.verdict is Verdict.WITHIN else comparison.verdict


def _wins(wins: Comparison) -> str:
    mark = _mark(wins)
    return f"{mark and f'{mark}: '}{wins.actual:,} ({wins.spread.mean:,.1f})"


def write_json(file: BinaryIO, result: ReportResult) -> None:
    file.write(f"{json.dumps(report_json(result), indent=2)}\n".encode())


def report_json(result: ReportResult) -> dict[str, Any]:
    found, wanted, tables = result.report, result.wanted, []
    currencies = [
        {
            **_unit(part.currency),
            "verdict": part.verdict,
            "conclusion": words,
            "total": _judged(part.total, part.returned),
        }
        for part, words in zip(result.assessments, result.words, strict=True)
    ]

    def row(key: TableDay | TablePeriod, figures: Figures, returned: Comparison) -> dict[str, Any]:
        unit = _unit(found.rules[key.rules_id].currency)
        return {"table_id": key.table_id, "rules_id": key.rules_id, **_judged(figures, returned), **unit}

    for table in (each for part in result.assessments for each in part.tables):
        wins = [
            {"winner": w.winner, "actual": w.actual, "expected": w.spread.mean, "verdict": w.verdict}
            for w in table.wins
        ]
        tables.append(row(table, table.figures, table.returned) | {"wins": wins})
    return {
        "player_id": result.player if len(wanted.players) == 1 else None,
        "table_id": result.table if len(wanted.tables) == 1 else None,
        "player_ids": wanted.players,
        "table_ids": wanted.tables,
        "start_time": wanted.period.start and wanted.period.start.isoformat(),
        "end_time": wanted.period.end and wanted.period.end.isoformat(),
        "time_zone": str(result.zone),
        "verdict": result.verdict,
        "conclusion": [line for each in result.words for line in each],
        "total": currencies[0]["total"] if len(currencies) == 1 else None,
        "currencies": currencies,
        "tables": tables,
        "rows": [{"day": str(key.day), **row(key, found.rows[key], each)} for key, each in result.rows],
        "refunds": [to_json(refunds_message(key, rounds)) | _unit(key.currency) for key, rounds in result.refunds],
        "revenue": [
            {"wallet": wallet, **_unit(currency), **{name: str(amount) for name, amount in each.amounts.items()}}
            for (wallet, currency), each in result.revenue.items()
        ],
        "rules": {rules_id: rules_to_json(rules) for rules_id, rules in found.rules.items()},
    }


def _judged(figures: Figures, comparison: Comparison) -> dict[str, Any]:
    return {"figures": to_json(figures_message(figures)), "verdict": comparison.verdict}


def _unit(currency: Currency | None) -> dict[str, Any]:
    return {"currency": currency and currency.code, "decimals": currency.decimals if currency else 0}


def write_returns(file: BinaryIO, result: ReportResult) -> None:
    """Daily rows only, so that a column's sum over one currency is its total."""
    rows: list[list[Cell]] = []
    for key, comparison in result.rows:
        figures, terms = result.report.rows[key], result.report.rules[key.rules_id]
        names = (key.day, Verbatim(result.zone), result.player, key.table_id, key.rules_id, terms.game, terms.wallet)
        sums = [figures.rounds, figures.staked, figures.returned, figures.commission]
        shares = [round(share, 8) for share in (figures.actual_share, figures.expected_share, *figures.usual_shares)]
        wins = [figures.wins[winner] for winner in Winner]
        judged = (not figures.spread.is_bell_shaped, comparison.verdict)
        rows.append([*names, *sums, *wins, *shares, *judged, *currency_cells(terms.currency)])
    write_csv(file, RETURN_COLUMNS, rows)


def write_revenue_csv(file: BinaryIO, result: ReportResult) -> None:
    write_csv(file, REVENUE_COLUMNS + (REFUND_COLUMNS if result.refunds else ()), _revenue_rows(result))


def write_revenue_xlsx(file: BinaryIO, result: ReportResult) -> None:
    more = REFUND_COLUMNS if result.refunds else ()
    totals = [TOTAL_COLUMNS + more, *(_amounts(result, *key, each) for key, each in result.revenue.items())]
    write_workbook(file, {"Revenue": [REVENUE_COLUMNS + more, *_revenue_rows(result)], "Totals": totals})


def _revenue_rows(result: ReportResult) -> Iterator[list[Cell]]:
    for (day, table_id, spot, wallet, currency), each in result.daily_revenue.items():
        yield [day, Verbatim(result.zone), result.player, table_id, spot, *_amounts(result, wallet, currency, each)]


def _amounts(result: ReportResult, wallet: str, currency: Currency | None, revenue: Revenue) -> list[Cell]:
    bets = revenue.bets
    amounts = (bets.staked, bets.returned, bets.commission, *revenue.amounts.values())
    *usual, refunded, net = (Money(each, currency) for each in amounts)
    of_refunds: list[Cell] = [len(revenue.refunds), refunded, net] if result.report.refunds else []
    return [wallet, currency.code if currency else None, bets.bets, *usual, *of_refunds]
