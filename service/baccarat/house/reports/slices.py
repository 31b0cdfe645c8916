"""One transaction's share of a report: some days from the totals or, where those do not reach, some rounds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from itertools import islice

from sqlalchemy import Connection

from baccarat.base.clock import first_id_at, from_microseconds, is_id, time_of_id, to_microseconds
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote
from baccarat.evidence.records import Record
from baccarat.store.queries import records, sums, totals
from baccarat.store.queries.search import RoundFilter
from baccarat.store.queries.sums import ByTable, Sums
from baccarat.store.queries.totals import QUARTER_US, Span

SLICE_ROUNDS = 20_000
SLICE_DAYS = 31


@dataclass(frozen=True, slots=True)
class Slice:
    """The next slice starts at `next_id`, if any round is left."""

    days: list[tuple[date, ByTable]]
    rules: dict[str, Record]
    next_id: str | None
    is_from_totals: bool


def read_slice(wanted: RoundFilter, zone: tzinfo, start_id: str, max_rows: int, connection: Connection) -> Slice | None:
    """It ends with the day that reaches `max_rows`."""
    if wanted.start_time:
        start_id = max(start_id, first_id_at(to_microseconds(wanted.start_time)))
    if (first_id := sums.nth_round_id(connection, wanted, start_id)) is None:
        return None
    try:
        if not is_id(first_id):
            raise ValueError("not a round's id")
        quarter = time_of_id(first_id) // QUARTER_US * QUARTER_US
        is_covered = _is_by_table_and_time(wanted) and first_id < first_id_at(totals.read_state(connection).until_us)
        is_whole = is_covered and start_id <= first_id_at(quarter)
        if from_totals := _read_days(connection, wanted, zone, quarter, max_rows) if is_whole else None:
            days, end_id = from_totals
        else:
            # Ids sort by time, so a day is a range of them.
            day, end_us = _day_of(time_of_id(first_id), zone)
            end_id = first_id_at(min(end_us, quarter + QUARTER_US) if is_covered else end_us)
            end_id = sums.nth_round_id(connection, wanted, first_id, SLICE_ROUNDS, end_id) or end_id
            days = [(day, sums.sum_rounds(connection, wanted, first_id, end_id))]
        rules = records.read_rules(connection, {rules_id for _, found in days for _, rules_id in found})
    except (ValueError, TypeError, LookupError, OverflowError):
        raise damaged(f"a round from {quote(first_id)} on, its rules or its totals") from None
    return Slice(days, rules, end_id if sums.nth_round_id(connection, wanted, end_id) else None, bool(from_totals))


def damaged(what: str) -> Refusal:
    return Refusal(Cause.RECORD_DAMAGED, f"the database has changed or lost {what}; run `baccarat audit`")


def _is_by_table_and_time(wanted: RoundFilter) -> bool:
    return wanted == RoundFilter(table_id=wanted.table_id, start_time=wanted.start_time, end_time=wanted.end_time)


def _plan_days(
    wanted: RoundFilter, zone: tzinfo, start_us: int, covered_us: int
) -> Iterator[tuple[date, list[Span], int]]:
    """From a quarter on, for as long as whole spans serve: each day, its spans, and the time that they reach."""
    while start_us < covered_us:
        day, day_end_us = _day_of(start_us, zone)
        end_us = min(day_end_us, to_microseconds(wanted.end_time)) if wanted.end_time else day_end_us
        # The last quarter's totals stop at `covered_us` by themselves.
        end_us = (covered_us + QUARTER_US - 1 if end_us >= covered_us else end_us) // QUARTER_US * QUARTER_US
        if end_us <= start_us:
            return
        yield day, list(totals.spans_between(start_us, end_us)), min(end_us, covered_us)
        start_us = end_us


def _read_days(
    connection: Connection, wanted: RoundFilter, zone: tzinfo, start_us: int, max_rows: int
) -> tuple[list[tuple[date, ByTable]], str] | None:
    while True:
        before = totals.read_state(connection)
        planned = list(islice(_plan_days(wanted, zone, start_us, totals.covered_us(connection, before)), SLICE_DAYS))
        if not planned:
            return None
        stored = totals.read_spans(connection, [span for _, spans, _ in planned for span in spans], wanted.table_id)
        # Each statement sees a moment of its own, and the newest spans may have gained rounds in between.
        after = totals.read_state(connection)
        if after.until_us == before.until_us or planned[-1][2] < min(before.until_us, after.until_us):
            break
    days: list[tuple[date, ByTable]] = []
    for day, spans, _ in planned:
        found: ByTable = defaultdict(Sums)
        for span in filter(stored.__contains__, spans):
            sums.add_all(found, stored[span])
        days.append((day, found))
        if (max_rows := max_rows - len(found)) <= 0:
            break
    return days, first_id_at(planned[len(days) - 1][2])


def _day_of(time_us: int, zone: tzinfo) -> tuple[date, int]:
    """The day that a time is in, and its end."""
    moment = from_microseconds(time_us)
    day = moment.astimezone(zone).date()
    midnight = datetime.combine(day + timedelta(days=1), datetime.min.time(), zone)
    # Where the clocks go back over midnight, it comes twice.
    return day, to_microseconds(midnight if midnight > moment else midnight.replace(fold=1))
