"""The chore that adds new rounds to the totals, some seconds behind play. Any replica may take the next step."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from baccarat.base.clock import MICROSECONDS, first_id_at, time_of_id
from baccarat.store.database import Database, Lane
from baccarat.store.errors import StoreError
from baccarat.store.queries import sums, totals
from baccarat.store.queries.search import RoundFilter
from baccarat.store.queries.totals import QUARTER_US, State
from baccarat.store.statements import statements_for

TALLY_SECONDS = 5.0
# Longer than a batch may take, so that the rounds of a time have all been committed and sealed before it is summed.
BEHIND_SECONDS = Lane.WRITE.timeout_seconds + 3
STEP_ROUNDS = 5000
STEP_QUARTERS = 24
# The rest after a slice of work, as a multiple of its time: on a busy database, what it takes is taken from play.
REST_FACTOR = 4

_ALL = RoundFilter()

logger = logging.getLogger(__name__)


class _Step(NamedTuple):
    old: State
    new: State
    quarters: dict[int, sums.ByTable]
    is_last: bool


class Tally:
    """`sealing_lag` gives the seconds for which a committed round may not be in the log yet."""

    def __init__(self, database: Database, sealing_lag: Callable[[], float]) -> None:
        self._database = database
        self._sealing_lag = sealing_lag

    async def run(self) -> None:
        failure = None
        while True:
            await asyncio.sleep(TALLY_SECONDS)
            try:
                await self.catch_up(BEHIND_SECONDS)
                failure = None
            except Exception as error:
                if failure != str(error):
                    logger.warning("the totals are behind: %s", error, exc_info=not isinstance(error, StoreError))
                failure = str(error)

    async def catch_up(self, behind_seconds: float) -> None:
        while True:
            started = time.monotonic()
            step = await self._database.run(Lane.SCAN, partial(_plan, behind_seconds + self._sealing_lag()))
            move_on = partial(totals.move_on, old=step.old, new=step.new, quarters=step.quarters)
            if step.new == step.old or not await self._database.run(Lane.WRITE, move_on) or step.is_last:
                return
            await asyncio.sleep(min(REST_FACTOR * (time.monotonic() - started), TALLY_SECONDS))


def sum_quarters(connection: Connection, start_us: int, end_us: int) -> Iterator[tuple[int, sums.ByTable]]:
    """Each quarter of an hour that has rounds between those times, and their sums."""
    end_id = first_id_at(end_us)
    while first_id := sums.nth_round_id(connection, _ALL, first_id_at(start_us), 0, end_id):
        quarter = time_of_id(first_id) // QUARTER_US * QUARTER_US
        start_id, start_us = first_id_at(start_us), quarter + QUARTER_US
        yield quarter, sums.sum_rounds(connection, _ALL, start_id, min(first_id_at(start_us), end_id))


def _plan(behind_seconds: float, connection: Connection) -> _Step:
    old = totals.read_state(connection)
    # The log is read before the rounds, so that a round which the sums miss is among its later records.
    new, is_whole = totals.look_for_late_rounds(connection, old)
    if not is_whole or new.until_us < old.until_us:
        return _Step(old, new, {}, is_last=False)
    start_id = first_id_at(new.until_us)
    goal_us = end_us = statements_for(connection).read_time_us(connection) - int(behind_seconds * MICROSECONDS)
    if (first_id := sums.nth_round_id(connection, _ALL, start_id, 0, first_id_at(goal_us))) is None:
        return _Step(old, new if old.until_us else old, {}, is_last=True)
    end_us = min(end_us, time_of_id(first_id) + STEP_QUARTERS * QUARTER_US)
    if last_id := sums.nth_round_id(connection, _ALL, start_id, STEP_ROUNDS, first_id_at(end_us)):
        end_us = min(end_us, time_of_id(last_id) + 1000)
    quarters = dict(sum_quarters(connection, new.until_us, end_us))
    return _Step(old, new._replace(until_us=end_us), quarters, is_last=end_us == goal_us)
