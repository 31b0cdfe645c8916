"""Reports: what was staked and returned, against what the odds expect.

Rounds are summed a slice at a time, each in a short transaction of its own with a rest after it. So a report of any
length leaves the database to play for at least half of the time, and lets searches in between its slices.
"""

import asyncio
import time
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache, partial
from zoneinfo import ZoneInfo, available_timezones

from sqlalchemy import Connection

from baccarat.base.clock import first_id_at, is_id, to_microseconds
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote
from baccarat.evidence.records import Record
from baccarat.evidence.rounds import id_of_rules, rules_from_json
from baccarat.game.odds.returns import Figures, Report, SpotSums, TableDay, spread_of
from baccarat.house import paging
from baccarat.house.failures import run_or_refuse
from baccarat.store.database import Database, Lane
from baccarat.store.queries import records, totals
from baccarat.store.queries.search import RoundFilter

SLICE_ROUNDS = 20_000
# A page ends with the slice that reaches either limit.
PAGE_SECONDS = 5.0
PAGE_ROWS = 500
MAX_REPORTS = 4
# The rest after a slice, as a multiple of its time: on a busy database, what a report takes is taken from play.
REST_FACTOR = 4


@dataclass(frozen=True, slots=True)
class ReportPage:
    """A day's rounds may be spread over several pages. `next_page_token` is None on the last."""

    report: Report
    next_page_token: str | None


@dataclass(frozen=True, slots=True)
class _Slice:
    """Some rounds of one day. `next_id` is that of the first round after them, if there is one."""

    day: date
    sums: dict[tuple[str, str], totals.Sums]
    rules: dict[str, Record]
    next_id: str | None


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._turn = asyncio.Lock()
        self._under_way = 0

    async def page(
        self, wanted: RoundFilter | None = None, *, time_zone: str = "UTC", page_token: str | None = None
    ) -> ReportPage:
        """The wanted rounds, oldest first, by table, rules and day in that zone.

        Choose them by player, table and time only: the odds do not hold for rounds that were picked by their cards.
        """
        wanted = wanted or RoundFilter()
        paging.check_filter(wanted)
        if wanted.winner or wanted.cards:
            raise Refusal(Cause.FIELD_INVALID, "a report cannot pick rounds by their winner or cards")
        start_id: str | None = paging.read_token(page_token, wanted) if page_token else first_id_at(0)
        if self._under_way >= MAX_REPORTS:
            raise Refusal(Cause.OVERLOADED, f"{MAX_REPORTS} reports are already under way; try again shortly")
        self._under_way += 1
        try:
            zone = await asyncio.to_thread(_read_zone, time_zone)
            report, deadline = Report(), time.monotonic() + PAGE_SECONDS
            while start_id:
                start_id = await self._add_slice(report, wanted, zone, start_id)
                if len(report.rows) >= PAGE_ROWS or time.monotonic() >= deadline:
                    break
        finally:
            self._under_way -= 1
        return ReportPage(report, start_id and paging.write_token(start_id, wanted))

    async def _add_slice(self, report: Report, wanted: RoundFilter, zone: tzinfo, start_id: str) -> str | None:
        async with self._turn:
            started = time.monotonic()
            found = await run_or_refuse(self._database, Lane.SCAN, partial(_read_slice, wanted, zone, start_id))
            if found is None:
                return None
            # Counting the odds of rules that no table has any more can take a moment.
            await asyncio.to_thread(_add_to, report, found)
            await asyncio.sleep(min(REST_FACTOR * (time.monotonic() - started), PAGE_SECONDS / 2))
        return found.next_id


def _read_slice(wanted: RoundFilter, zone: tzinfo, start_id: str, connection: Connection) -> _Slice | None:
    if (first_id := totals.nth_round_id(connection, wanted, start_id)) is None:
        return None
    try:
        day, day_end = _day_of(first_id, zone)
        # Ids sort by time, so a day is a range of them.
        end_id = first_id_at(to_microseconds(day_end))
        end_id = totals.nth_round_id(connection, wanted, first_id, SLICE_ROUNDS, end_id) or end_id
        sums = totals.sum_rounds(connection, wanted, first_id, end_id)
        rules = records.read_rules(connection, {rules_id for _, rules_id in sums})
    except (ValueError, TypeError, OverflowError):
        raise _damaged(f"a round from {quote(first_id)} on, or its rules") from None
    return _Slice(day, sums, rules, totals.nth_round_id(connection, wanted, end_id))


def _day_of(round_id: str, zone: tzinfo) -> tuple[date, datetime]:
    """The day on which the round was played, and its end."""
    if not is_id(round_id):
        raise ValueError("not a round's id")
    played_at = datetime.fromtimestamp(int(round_id.replace("-", "")[:12], 16) // 1000, UTC)
    day = played_at.astimezone(zone).date()
    midnight = datetime.combine(day + timedelta(days=1), datetime.min.time(), zone)
    # Where the clocks go back over midnight, it comes twice.
    return day, midnight if midnight > played_at else midnight.replace(fold=1)


def _add_to(report: Report, found: _Slice) -> None:
    for (table_id, rules_id), sums in found.sums.items():
        if rules_id not in report.rules:
            # A changed paytable would move what is expected along with what was paid.
            if rules_id not in found.rules or id_of_rules(found.rules[rules_id]) != rules_id:
                raise _damaged(f"the rules {quote(rules_id)}")
            report.rules[rules_id] = rules_from_json(found.rules[rules_id])
        rules = report.rules[rules_id]
        if not sums.spots.keys() <= rules.terms.by_spot.keys():
            raise _damaged(f"a round at table {quote(table_id)} on {found.day}")
        money, spread = sum(sums.spots.values(), SpotSums()), spread_of(rules, sums.products, sums.largest)
        figures = Figures(
            sums.wins.total(), money.staked, money.returned, money.commission, sums.wins, spread, dict(sums.spots)
        )
        report.add(TableDay(found.day, table_id, rules_id), figures)


def _damaged(what: str) -> Refusal:
    return Refusal(Cause.RECORD_DAMAGED, f"the database has changed or lost {what}; run `baccarat audit`")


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
