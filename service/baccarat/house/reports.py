"""Reports: what was staked and returned, against what the odds expect.

A report is read a slice at a time, each in a short transaction of its own, with a rest after one that summed rounds.
So a report of any length leaves the database to play for most of the time, and lets searches in between.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache, partial
from itertools import chain, islice
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from baccarat.base.clock import MICROSECONDS, first_id_at, from_microseconds, is_id, time_of_id, to_microseconds
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote
from baccarat.evidence.records import Record
from baccarat.evidence.rounds import id_of_rules, rules_from_json
from baccarat.game.money import Currency
from baccarat.game.odds.returns import Figures, RefundDay, Report, SpotSums, TableDay, spread_of
from baccarat.house import paging
from baccarat.house.failures import run_or_refuse
from baccarat.store.location import Connection
from baccarat.store.queries import records, state, sums, totals
from baccarat.store.queries.search import RoundFilter
from baccarat.store.queries.sums import ByTable, Sums
from baccarat.store.queries.totals import QUARTER_US, Span, State
from baccarat.store.store import Lane, Store

# A page ends with the slice that reaches either limit.
PAGE_SECONDS = 5.0
PAGE_ROWS = 500
PAGE_REFUNDS = 2000
MAX_REPORTS = 4
SLICE_ROUNDS = 20_000
SLICE_DAYS = 31
TOTALS_SECONDS = 5.0
# Longer than a batch may take, so that the rounds of a time have all been committed and sealed before it is summed.
BEHIND_SECONDS = Lane.WRITE.timeout_seconds + 3
STEP_ROUNDS = 5000
STEP_QUARTERS = 24
# The rest after a slice of work, as a multiple of its time: on a busy database, what it takes is taken from play.
REST_FACTOR = 4

_ALL = RoundFilter()
# A page token starts with this once the rounds are done.
_AT_REFUNDS = "refunds."


@dataclass(frozen=True, slots=True)
class ReportPage:
    """A day's rounds may be spread over several pages. `next_page_token` is None on the last."""

    report: Report
    next_page_token: str | None


@dataclass(frozen=True, slots=True)
class Slice:
    """Some days from the totals or, where those do not reach, some rounds. The next starts at `next_id`."""

    days: list[tuple[date, ByTable]]
    rules: dict[str, Record]
    next_id: str | None
    is_from_totals: bool


class Reports:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._turn = asyncio.Lock()
        self._under_way = 0

    async def page(
        self,
        wanted: RoundFilter | None = None,
        *,
        time_zone: str = "UTC",
        page_token: str | None = None,
        only_refunds: bool = False,
    ) -> ReportPage:
        """The wanted rounds, oldest first, by table, rules and day in that zone; and then the refunds of that time.

        Choose them by player, table and time only: the odds do not hold for rounds that were picked by their cards.
        """
        wanted = wanted or RoundFilter()
        paging.check_filter(wanted)
        if wanted.winner or wanted.cards:
            raise Refusal(Cause.FIELD_INVALID, "a report cannot pick rounds by their winner or cards")
        from_id = paging.read_token(page_token.removeprefix(_AT_REFUNDS), wanted) if page_token else first_id_at(0)
        at_refunds = only_refunds or (page_token or "").startswith(_AT_REFUNDS)
        if self._under_way >= MAX_REPORTS:
            raise Refusal(Cause.OVERLOADED, f"{MAX_REPORTS} reports are already under way; try again shortly")
        self._under_way += 1
        try:
            zone = await asyncio.to_thread(_read_zone, time_zone)
            report, deadline = Report(), time.monotonic() + PAGE_SECONDS
            while not at_refunds:
                next_id = await self._add_slice(report, wanted, zone, from_id)
                if next_id and (len(report.rows) >= PAGE_ROWS or time.monotonic() >= deadline):
                    return ReportPage(report, paging.write_token(next_id, wanted))
                from_id, at_refunds = next_id or first_id_at(0), next_id is None
            next_id = await run_or_refuse(self._store, Lane.SCAN, partial(_add_refunds, report, wanted, zone, from_id))
            return ReportPage(report, next_id and _AT_REFUNDS + paging.write_token(next_id, wanted))
        finally:
            self._under_way -= 1

    async def _add_slice(self, report: Report, wanted: RoundFilter, zone: tzinfo, start_id: str) -> str | None:
        async with self._turn:
            started = time.monotonic()
            read = partial(read_slice, wanted, zone, start_id, PAGE_ROWS - len(report.rows))
            if (found := await run_or_refuse(self._store, Lane.SCAN, read)) is None:
                return None
            # Counting the odds of rules that no table has any more can take a moment.
            await asyncio.to_thread(_add_to, report, found)
            if not found.is_from_totals:
                await asyncio.sleep(min(REST_FACTOR * (time.monotonic() - started), PAGE_SECONDS / 2))
        return found.next_id


def _add_to(report: Report, found: Slice) -> None:
    for day, (table_id, rules_id), summed in (
        (day, *each) for day, by_table in found.days for each in by_table.items()
    ):
        if rules_id not in report.rules:
            # A changed paytable would move what is expected along with what was paid.
            if rules_id not in found.rules or id_of_rules(found.rules[rules_id]) != rules_id:
                raise damaged(f"the rules {quote(rules_id)}")
            report.rules[rules_id] = rules_from_json(found.rules[rules_id])
        rules = report.rules[rules_id]
        if not {*summed.spots, *chain(*summed.products)} <= rules.by_spot.keys():
            raise damaged(f"a round at table {quote(table_id)} on {day}")
        money, spread = sum(summed.spots.values(), SpotSums()), spread_of(rules, summed.products, summed.largest)
        figures = Figures(
            summed.wins.total(), money.staked, money.returned, money.commission, summed.wins, spread, dict(summed.spots)
        )
        report.add(TableDay(day, table_id, rules_id), figures)


def _add_refunds(report: Report, wanted: RoundFilter, zone: tzinfo, from_id: str, connection: Connection) -> str | None:
    """A page of them. Gives the id at which the next one starts."""
    found = sums.list_refunds(connection, wanted, from_id, PAGE_REFUNDS + 1)
    for each in found[:PAGE_REFUNDS]:
        day, _ = _day_of(time_of_id(each.record_id), zone)
        key = RefundDay(
            day, each.table_id, each.wallet, Currency(each.currency, each.decimals) if each.currency else None
        )
        report.refunds.setdefault(key, {})[each.refunded_round_id] = each.amount
    return found[-1].record_id if found[PAGE_REFUNDS:] else None


def _read_zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    if name not in _places():
        message = f'time_zone {quote(name)} is neither "UTC" nor the IANA name of a place, such as "Europe/Berlin"'
        raise Refusal(Cause.FIELD_INVALID, message, "time_zone")
    return ZoneInfo(name)


@cache
def _places() -> frozenset[str]:
    return frozenset(name for name in available_timezones() if "/" in name)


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


class _Step(NamedTuple):
    old: State
    new: State
    quarters: dict[int, sums.ByTable]
    is_last: bool


class TotalsKeeper:
    """Adds new rounds to the totals, some seconds behind play. Any replica may take the next step.

    `sealing_lag` gives the seconds for which a committed round may not be in the log yet.
    """

    def __init__(self, store: Store, sealing_lag: Callable[[], float]) -> None:
        self._store = store
        self._sealing_lag = sealing_lag

    async def step(self) -> float:
        await self.catch_up(BEHIND_SECONDS)
        return TOTALS_SECONDS

    async def catch_up(self, behind_seconds: float) -> None:
        while True:
            started = time.monotonic()
            step = await self._store.run(Lane.SCAN, partial(_plan, behind_seconds + self._sealing_lag()))
            move_on = partial(totals.move_on, old=step.old, new=step.new, quarters=step.quarters)
            if step.new == step.old or not await self._store.run(Lane.WRITE, move_on) or step.is_last:
                return
            await asyncio.sleep(min(REST_FACTOR * (time.monotonic() - started), TOTALS_SECONDS))


def _plan(behind_seconds: float, connection: Connection) -> _Step:
    old = totals.read_state(connection)
    # The log is read before the rounds, so that a round which the sums miss is among its later records.
    new, is_whole = totals.look_for_late_rounds(connection, old)
    if not is_whole or new.until_us < old.until_us:
        return _Step(old, new, {}, is_last=False)
    start_id = first_id_at(new.until_us)
    goal_us = end_us = state.read_time_us(connection) - int(behind_seconds * MICROSECONDS)
    if (first_id := sums.nth_round_id(connection, _ALL, start_id, 0, first_id_at(goal_us))) is None:
        return _Step(old, new if old.until_us else old, {}, is_last=True)
    end_us = min(end_us, time_of_id(first_id) + STEP_QUARTERS * QUARTER_US)
    if last_id := sums.nth_round_id(connection, _ALL, start_id, STEP_ROUNDS, first_id_at(end_us)):
        end_us = min(end_us, time_of_id(last_id) + 1000)
    quarters = dict(totals.sum_quarters(connection, new.until_us, end_us))
    return _Step(old, new._replace(until_us=end_us), quarters, is_last=end_us == goal_us)
