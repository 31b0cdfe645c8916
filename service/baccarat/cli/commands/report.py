"""`baccarat report`."""

from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from baccarat.api.reports import add_page
from baccarat.base.files import writing_together
from baccarat.base.text import quote
from baccarat.cli.connecting import ServerOrDatabase
from baccarat.cli.output import answer, progress, wants_json
from baccarat.cli.read.selection import Selected
from baccarat.cli.render import report as shown
from baccarat.game.odds.returns import Report, Verdict
from baccarat.v1 import audit_pb2

MAX_ROWS = 200_000

_RETURNS = {".csv": shown.write_returns, ".html": shown.write_html, ".htm": shown.write_html, ".json": shown.write_json}
_REVENUE = {".csv": shown.write_revenue_csv, ".xlsx": shown.write_revenue_xlsx}


def report(
    house: ServerOrDatabase,
    wanted: Selected,
    output: Annotated[
        list[Path] | None, typer.Option("--output", "-o", help="Also write a .csv, .html or .json file. Repeats.")
    ] = None,
    revenue: Annotated[
        list[Path] | None, typer.Option(help="Write revenue by day, table, spot and currency: .csv or .xlsx. Repeats.")
    ] = None,
) -> None:
    """Sum stakes, returns and refunds by table and day, and say whether luck explains the returns."""
    if {path.resolve() for path in output or ()} & {path.resolve() for path in revenue or ()}:
        raise ValueError("--output and --revenue name the same file")
    writers = {}
    for paths, formats, advice in (
        (output, _RETURNS, "end it in .csv, .html or .json; --revenue writes an .xlsx"),
        (revenue, _REVENUE, "end it in .csv or .xlsx"),
    ):
        for path in paths or ():
            if path.suffix.lower() not in formats:
                raise ValueError(f"cannot tell the format of {quote(path.name)}; {advice}")
            writers[path] = formats[path.suffix.lower()]
    # Opened first, so that a bad path is found before the long part.
    with writing_together(writers) as files:
        result = shown.ReportResult(wanted, _fetch(house, wanted))
        for write, file in zip(writers.values(), files, strict=True):
            write(file, result)
    # Only one of the two is made, since each takes seconds for a long report.
    facts = shown.report_json(result) if wants_json.get() else None
    text = chain(shown.describe_report(result), (f"Wrote {path}" for path in writers))
    answer(facts, text, failed=result.verdict is Verdict.INVESTIGATE)


def _fetch(house: ServerOrDatabase, wanted: Selected) -> Report:
    found, zone = Report(), wanted.zone or UTC
    last_day = (wanted.period.end or datetime.now(UTC)).astimezone(zone).date()
    with progress("days") as advance:
        for each in wanted.filters:
            for page in house.pages(house.audit.GetReport, audit_pb2.GetReportRequest(**each, time_zone=str(zone))):
                add_page(found, page)
                if len(found.rows) + len(found.refunds) > MAX_ROWS:
                    raise ValueError(f"the report has more than {MAX_ROWS:,} rows; give --table, or a shorter time")
                if days := [key.day for key in found.rows]:
                    advance((days[-1] - days[0]).days, (max(last_day, days[-1]) - days[0]).days + 1)
    return found
