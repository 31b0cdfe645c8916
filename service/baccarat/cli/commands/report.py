"""`baccarat report`."""

import json
from collections.abc import Callable
from dataclasses import astuple, dataclass
from datetime import UTC, datetime, tzinfo
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer

from baccarat.api.messages.reports import add_page, figures_message
from baccarat.base.files import writing_together
from baccarat.base.text import quote
from baccarat.cli.options import Json, reads_house
from baccarat.cli.output import EXIT_EVIDENCE_FAILS, say, say_json, say_table, to_json
from baccarat.cli.read.searches import Players, Tables, distinct, search_requests
from baccarat.cli.read.times import From, Period, To, Zone, read_period, read_zone, show_time
from baccarat.cli.render import report_chart
from baccarat.cli.render.html import render
from baccarat.cli.render.progress import progress
from baccarat.cli.render.report_words import Conclusion, conclude, mark, percent, usual_range
from baccarat.cli.render.spreadsheet import Sheet, Verbatim
from baccarat.cli.render.terms_words import describe_rules
from baccarat.client.connection import SEARCH_PATIENCE_SECONDS, Connection
from baccarat.evidence.rounds import rules_to_json
from baccarat.game.odds.drift import Assessment, Comparison, TablePeriod, Verdict, assess
from baccarat.game.odds.returns import Figures, Report, TableDay
from baccarat.game.outcome import Winner
from baccarat.v1 import audit_pb2, game_pb2

MAX_ROWS = 200_000
MAX_CHARTED_TABLES = 24
COLUMNS = (
    *("day", "zone", "player_id", "table_id", "rules_id", "game", "wallet"),
    *("rounds", "staked", "returned", "commission", "player_wins", "banker_wins", "ties"),
    *("actual_return", "expected_return", "low_return", "high_return", "few_rounds", "verdict"),
)

_HEADINGS = (">Rounds", ">Staked", ">Returned", ">Commission", ">Return", ">Expected", ">99% range", "")


@dataclass(frozen=True, slots=True)
class _Result:
    players: list[str]
    tables: list[str]
    period: Period
    zone: tzinfo
    report: Report
    assessment: Assessment
    conclusion: Conclusion

    @property
    def player(self) -> str:
        return ", ".join(self.players)

    @property
    def table(self) -> str:
        return ", ".join(self.tables)


@reads_house
def report(
    connection: Connection,
    players: Players = None,
    tables: Tables = None,
    start: From = None,
    end: To = None,
    zone: Zone = None,
    outputs: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", metavar="FILE", help="Also write a .csv, .html or .json file. Repeats."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Sum stakes and returns by table, rules and day, and say whether luck explains them."""
    period, local = read_period(start, end, read_zone(zone)), read_zone(zone) or UTC
    writers = {path: _writer(path) for path in outputs or ()}
    players, tables = distinct(players), distinct(tables)
    # Opened first, so that a bad path is found before the long part.
    with writing_together(writers) as files:
        found = Report()
        for wanted in search_requests(players, tables, period):
            _fetch(connection, wanted, period, local, found)
        found.rows = {key: found.rows[key] for key in sorted(found.rows, key=astuple)}
        assessment = assess(found)
        conclusion = conclude(assessment, of_player=bool(players))
        result = _Result(players, tables, period, local, found, assessment, conclusion)
        for write, file in zip(writers.values(), files, strict=True):
            write(file, result)
    if as_json:
        say_json(_as_json(result))
    else:
        _print(result)
        for path in writers:
            say(f"Wrote {path}")
    if assessment.verdict is Verdict.INVESTIGATE:
        raise typer.Exit(EXIT_EVIDENCE_FAILS)


def _fetch(
    connection: Connection, wanted: game_pb2.ListRoundsRequest, period: Period, zone: tzinfo, found: Report
) -> None:
    """Add the wanted rounds to `found`."""
    request = audit_pb2.GetReportRequest(
        player_id=wanted.player_id,
        table_id=wanted.table_id,
        start_time=wanted.start_time if period.start else None,
        end_time=wanted.end_time if period.end else None,
        time_zone=str(zone),
    )
    last_day = (period.end or datetime.now(UTC)).astimezone(zone).date()
    with progress("days") as advance:
        while True:
            page = connection.call(connection.audit.GetReport, request, patience=SEARCH_PATIENCE_SECONDS)
            add_page(found, page)
            if len(found.rows) > MAX_ROWS:
                raise ValueError(f"the report has more than {MAX_ROWS:,} rows; give --table, or a shorter time")
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token
            if days := [key.day for key in found.rows]:
                advance((days[-1] - days[0]).days, (max(last_day, days[-1]) - days[0]).days + 1)


def _cells(figures: Figures) -> list[str]:
    amounts = (figures.rounds, figures.staked, figures.returned, figures.commission)
    shares = (figures.actual_share, figures.expected_share)
    return [*(f"{amount:,}" for amount in amounts), *map(percent, shares), usual_range(figures)]


def _print(result: _Result) -> None:
    found, assessment = result.report, result.assessment

    def row(figures: Figures, comparison: Comparison) -> list[str]:
        return [*_cells(figures), "" if comparison.verdict is Verdict.WITHIN else mark(comparison)]

    named = (("of", result.players), ("at", result.tables))
    scope = [f"{word} {' and '.join(map(quote, ids))}" for word, ids in named if ids]
    say(" ".join(["Rounds", *scope, result.period.describe(result.zone) or "of all time"]), "")
    if found.rows:
        lines = [[k.day, k.table_id, k.rules_id, *row(found.rows[k], each)] for k, each in assessment.rows.items()]
        lines.append([""] * len(lines[0]))
        lines += [["All days", t.table_id, t.rules_id, *row(t.figures, t.returned)] for t in assessment.tables]
        if len(assessment.tables) > 1:
            lines.append(["Total", "", "", *row(assessment.total, assessment.returned)])
        say_table([f"Day ({result.zone})", "Table", "Rules", *_HEADINGS], lines)
        if _has_few_rounds(result):
            say("* Too few rounds for a normal curve, so this is a wider range that holds without one.")
        say("")
        say_table(
            ["Table", "Rules", *(f">{winner.title()} won (expected)" for winner in Winner), "Game"],
            (
                [each.table_id, each.rules_id, *map(_wins, each.wins), describe_rules(found.rules[each.rules_id])]
                for each in assessment.tables
            ),
        )
        say("")
    say(result.conclusion.headline, *result.conclusion.lines)


def _wins(wins: Comparison) -> str:
    flag = "" if wins.verdict is Verdict.WITHIN else f"{mark(wins)}: "
    return f"{flag}{wins.actual:,} ({wins.spread.mean:,.1f})"


def _has_few_rounds(result: _Result) -> bool:
    return not all(each.spread.is_bell_shaped for each in result.report.rows.values())


def _as_json(result: _Result) -> dict[str, Any]:
    found, assessment, period = result.report, result.assessment, result.period

    def judged(figures: Figures, comparison: Comparison) -> dict[str, Any]:
        return {"figures": to_json(figures_message(figures)), "verdict": comparison.verdict}

    return {
        "player_id": result.player if len(result.players) == 1 else None,
        "table_id": result.table if len(result.tables) == 1 else None,
        "player_ids": result.players,
        "table_ids": result.tables,
        "start_time": period.start and period.start.isoformat(),
        "end_time": period.end and period.end.isoformat(),
        "time_zone": str(result.zone),
        "verdict": assessment.verdict,
        "conclusion": [result.conclusion.headline, *result.conclusion.lines],
        "total": judged(assessment.total, assessment.returned),
        "tables": [
            {
                "table_id": table.table_id,
                "rules_id": table.rules_id,
                **judged(table.figures, table.returned),
                "wins": [
                    {
                        "winner": each.winner,
                        "actual": each.actual,
                        "expected": each.spread.mean,
                        "verdict": each.verdict,
                    }
                    for each in table.wins
                ],
            }
            for table in assessment.tables
        ],
        "rows": [
            {"day": str(key.day), "table_id": key.table_id, "rules_id": key.rules_id, **judged(found.rows[key], each)}
            for key, each in assessment.rows.items()
        ],
        "rules": {rules_id: rules_to_json(rules) for rules_id, rules in found.rules.items()},
    }


def _writer(path: Path) -> Callable[[BinaryIO, _Result], None]:
    writers = {".csv": _write_csv, ".html": _write_html, ".htm": _write_html, ".json": _write_json}
    if path.suffix.lower() not in writers:
        raise ValueError(f"cannot tell the format of {quote(path.name)}; end it in .csv, .html or .json")
    return writers[path.suffix.lower()]


def _write_json(file: BinaryIO, result: _Result) -> None:
    file.write(f"{json.dumps(_as_json(result), indent=2)}\n".encode())


def _write_csv(file: BinaryIO, result: _Result) -> None:
    """Daily rows only, so that a column's sum is the total."""
    sheet = Sheet(file, COLUMNS)
    for key, comparison in result.assessment.rows.items():
        figures, rules = result.report.rows[key], result.report.rules[key.rules_id]
        names = (key.day, Verbatim(result.zone), result.player, key.table_id, key.rules_id, rules.game, rules.wallet)
        sums = [figures.rounds, figures.staked, figures.returned, figures.commission]
        shares = [round(share, 8) for share in (figures.actual_share, figures.expected_share, *figures.usual_shares)]
        wins = [figures.wins[winner] for winner in Winner]
        sheet.add([*names, *sums, *wins, *shares, not figures.spread.is_bell_shaped, comparison.verdict])


def _write_html(file: BinaryIO, result: _Result) -> None:
    def concern(table: TablePeriod) -> tuple[bool, int]:
        return table.returned.verdict is not Verdict.WITHIN, table.figures.staked

    charts = {}
    for table in sorted(result.assessment.tables, key=concern, reverse=True)[:MAX_CHARTED_TABLES]:
        so_far = dict(zip(table.days, accumulate(table.days.values()), strict=True))
        charts[table.table_id, table.rules_id] = (report_chart.lay_out(table.days), report_chart.lay_out(so_far))
    helpers = {"cells": _cells, "mark": mark, "describe_rules": describe_rules, "row_key": TableDay}
    facts = {"few_rounds": _has_few_rounds(result), "made_at": show_time(datetime.now(UTC), result.zone)}
    file.write(render("report.html", result=result, charts=charts, frame=report_chart, **helpers, **facts))
