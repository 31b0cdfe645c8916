"""`baccarat report`."""

from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from baccarat.api.reports import add_page
from baccarat.base.files import writing_together
from baccarat.base.text import quote
from baccarat.cli.commands.rounds import Players, Tables, distinct, search_requests
from baccarat.cli.options import Json, reads_house
from baccarat.cli.output import EXIT_EVIDENCE_FAILS, progress, say, say_json
from baccarat.cli.read.times import From, Period, To, Zone, read_period, read_zone
from baccarat.cli.render.report import (
    ReportResult,
    describe_report,
    report_json,
    write_html,
    write_json,
    write_returns_csv,
    write_revenue_csv,
    write_revenue_xlsx,
)
from baccarat.client.connection import Connection
from baccarat.game.odds.returns import Report, Verdict
from baccarat.v1 import audit_pb2, game_pb2

MAX_ROWS = 200_000

_WRITERS = {
    "--output": {".csv": write_returns_csv, ".html": write_html, ".htm": write_html, ".json": write_json},
    "--revenue": {".csv": write_revenue_csv, ".xlsx": write_revenue_xlsx},
}
_ADVICE = {
    "--output": "end it in .csv, .html or .json; --revenue writes an .xlsx",
    "--revenue": "end it in .csv or .xlsx",
}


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
    revenue: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Write revenue by day, table, spot and currency: .csv or .xlsx. Repeats."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Sum stakes, returns and refunds by table and day, and say whether luck explains the returns."""
    named_zone = read_zone(zone)
    period, local = read_period(start, end, named_zone), named_zone or UTC
    writers = _choose_writers(outputs or [], revenue or [])
    players, tables = distinct(players), distinct(tables)
    # Opened first, so that a bad path is found before the long part.
    with writing_together(writers) as files:
        found = Report()
        for wanted in search_requests(players, tables, period):
            _fetch(connection, wanted, period, local, found)
        result = ReportResult(players, tables, period, local, found)
        for write, file in zip(writers.values(), files, strict=True):
            write(file, result)
    if as_json:
        say_json(report_json(result))
    else:
        say(*describe_report(result), *(f"Wrote {path}" for path in writers))
    if result.verdict is Verdict.INVESTIGATE:
        raise typer.Exit(EXIT_EVIDENCE_FAILS)


def _fetch(
    connection: Connection, wanted: game_pb2.ListRoundsRequest, period: Period, zone: tzinfo, found: Report
) -> None:
    """Add the wanted rounds and refunds to `found`."""
    request = audit_pb2.GetReportRequest(
        player_id=wanted.player_id,
        table_id=wanted.table_id,
        start_time=wanted.start_time if period.start else None,
        end_time=wanted.end_time if period.end else None,
        time_zone=str(zone),
    )
    last_day = (period.end or datetime.now(UTC)).astimezone(zone).date()
    with progress("days") as advance:
        for page in connection.pages(connection.audit.GetReport, request):
            add_page(found, page)
            if len(found.rows) + len(found.refunds) > MAX_ROWS:
                raise ValueError(f"the report has more than {MAX_ROWS:,} rows; give --table, or a shorter time")
            if days := [key.day for key in found.rows]:
                advance((days[-1] - days[0]).days, (max(last_day, days[-1]) - days[0]).days + 1)


def _choose_writers(outputs: list[Path], revenue: list[Path]) -> dict[Path, Callable[[BinaryIO, ReportResult], None]]:
    if {path.resolve() for path in outputs} & {path.resolve() for path in revenue}:
        raise ValueError("--output and --revenue name the same file")
    flags = dict.fromkeys(outputs, "--output") | dict.fromkeys(revenue, "--revenue")
    for path, flag in flags.items():
        if path.suffix.lower() not in _WRITERS[flag]:
            raise ValueError(f"cannot tell the format of {quote(path.name)}; {_ADVICE[flag]}")
    return {path: _WRITERS[flag][path.suffix.lower()] for path, flag in flags.items()}
