"""A player's standing, a new limit's past losses, and the time at which play may resume.

The last two take a whole window of rounds. Those are read apart from any batch, a page at a time and with rests, so
that a busy player stalls nobody.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from baccarat.base.clock import from_microseconds
from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import EXCLUSION, PLAYER_STATUS
from baccarat.game.money import Currency
from baccarat.game.protection import Loss, Period, Protection
from baccarat.house.failures import run_or_refuse
from baccarat.house.group_commit import GroupCommit
from baccarat.machine.accounts import Counted, LimitOrder, Uncounted
from baccarat.machine.limits import END_OF_TIME_US, OverLimit, catch_up, leaving_spans
from baccarat.machine.state import Player, Span
from baccarat.store.location import Connection
from baccarat.store.queries import players, records, state, wagers
from baccarat.store.store import Lane, Store, ignore_outcome

# After this, a refusal goes without the time at which play may resume.
EXPLAIN_SECONDS = 2.0
MAX_ALLOWANCES_KEPT = 100_000
# What a player takes of those, besides their own.
ENTRY_OVERHEAD = 100
MAX_COUNTS = 3

T = TypeVar("T")
# Each is a time, and how much may be put at risk from then.
Allowances = list[tuple[int, float]]


@dataclass(frozen=True, slots=True)
class LossLimit:
    """`lost` is negative for a player who is ahead. From `next_at`, if set, the limit is `next_amount`, or none."""

    period: Period
    currency: Currency | None
    amount: int
    lost: int
    left: int
    next_amount: int | None
    next_at: datetime | None


@dataclass(frozen=True, slots=True)
class PlayerState:
    """Each reason is empty unless its suspension or exclusion holds now."""

    player_id: str
    suspended: bool
    suspension_reason: str
    excluded_until: datetime | None
    exclusion_reason: str
    limits: tuple[LossLimit, ...]
    has_played: bool
    read_at: datetime = field(compare=False, kw_only=True)


def read_player(player_id: str, most_losses: int | None, connection: Connection) -> PlayerState | None:
    """None if the totals of their limits are more than that many rounds behind."""
    player = players.read(connection, player_id) or Player(player_id=player_id)
    time_us = max(state.read_time_us(connection), player.last_played_us)
    losses = players.read_losses(connection, set(leaving_spans(player, time_us).values()), most_losses)
    if any(read.until_us < span.end_us for span, read in losses.items()):
        return None
    catch_up(player, time_us, losses)
    protection = player.protection or Protection()
    is_excluded = time_us < protection.excluded_until_us
    return PlayerState(
        player_id,
        player.suspended,
        players.read_last_reason(connection, PLAYER_STATUS, player_id) if player.suspended else "",
        from_microseconds(protection.excluded_until_us) if is_excluded else None,
        players.read_last_reason(connection, EXCLUSION, player_id) if is_excluded else "",
        _limits(connection, player, protection, time_us) if protection.limits else (),
        has_played=player.next_number > 1,
        read_at=from_microseconds(time_us),
    )


def _limits(connection: Connection, player: Player, protection: Protection, time_us: int) -> tuple[LossLimit, ...]:
    decimals, found = records.read_decimals(connection), []
    bet_id = player.open_bet_id
    wager = next(wagers.find_many(connection, [(player.player_id, bet_id)]), None) if bet_id else None
    for key in sorted(protection.limits, key=lambda key: (key[1], key[0].length_us)):
        (period, code), limit = key, protection.limits[key]
        if (amount := limit.amount_at(time_us)) is not None:
            lost, waits = protection.loss_at(key, time_us), amount != limit.amount
            left = amount - lost - (wager.staked if wager and not wager.ending and wager.currency == code else 0)
            currency = Currency(code, decimals.get(code, 0)) if code else None
            coming = (limit.amount, from_microseconds(limit.effective_us)) if waits else (None, None)
            found.append(LossLimit(period, currency, amount, lost, max(left, 0), *coming))
    return tuple(found)


class LossHistories:
    """Work on a player's history takes turns with their other such work, and goes on if its caller stops waiting."""

    def __init__(self, store: Store, orders: GroupCommit) -> None:
        self._store, self._orders = store, orders
        self._page_turn = asyncio.Lock()
        self._player_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._under_way: set[asyncio.Task[Any]] = set()
        # By player and currency, with the refusal that they were worked out for. The least recent comes first.
        self._allowances: OrderedDict[tuple[str, str], tuple[OverLimit, Allowances]] = OrderedDict()

    async def set_limit(self, order: LimitOrder) -> Receipt | None:
        # While one of the player's limits is being counted, a later change must not overtake it.
        if order.player_id in self._player_turns or isinstance(result := await self._orders.order(order), Uncounted):
            return await self._in_turn(order.player_id, partial(self._count_and_set, order))
        return result

    async def explain(self, refusal: OverLimit) -> Refusal:
        """The same refusal, with the time at which its slip could play if that is found soon enough."""
        if known := self._recall(refusal):
            return known
        work = partial(self._work_out, refusal, time.monotonic() + EXPLAIN_SECONDS)
        try:
            return await asyncio.wait_for(self._in_turn(refusal.month.player_id, work), EXPLAIN_SECONDS)
        except (Refusal, TimeoutError):
            return refusal

    async def close(self) -> None:
        if self._under_way:
            await asyncio.wait(self._under_way)

    async def _count_and_set(self, order: LimitOrder) -> Receipt | None:
        for _ in range(MAX_COUNTS):
            if not isinstance(result := await self._orders.order(order), Uncounted):
                return result
            # The newest round is left out of the total. The batch reads it again, and so notices a restore.
            total, last = 0, None
            async for loss in self._read(Span(order.player_id, result.start_us, END_OF_TIME_US)):
                total, last = total + (last.amount if last and last.currency == order.currency else 0), loss
            order = replace(order, counted=last and Counted(result.start_us, total, last))
        raise Refusal(Cause.OUTCOME_UNKNOWN, "the player's rounds changed while they were counted; send this again")

    def _recall(self, refusal: OverLimit) -> Refusal | None:
        """Allowances hold until the player plays or changes a limit, or until the time that they give has passed."""
        if (key := (refusal.month.player_id, refusal.details["currency"])) not in self._allowances:
            return None
        self._allowances.move_to_end(key)
        old, allowances = self._allowances[key]
        is_same = (old.month.end_us, old.limits) == (refusal.month.end_us, refusal.limits)
        time_us = _first_with_room(allowances, refusal.at_risk)
        holds = is_same and old.time_us <= refusal.time_us < (time_us or END_OF_TIME_US)
        return refusal.resuming_at(time_us) if holds else None

    async def _work_out(self, refusal: OverLimit, deadline: float) -> Refusal:
        if (known := self._recall(refusal)) or time.monotonic() > deadline:
            return known or refusal
        losses, currency = [each async for each in self._read(refusal.month)], refusal.details["currency"]
        allowances = Protection(limits=refusal.limits).room_ahead(currency, losses, refusal.time_us)
        while sum(len(each) + ENTRY_OVERHEAD for _, each in self._allowances.values()) > MAX_ALLOWANCES_KEPT:
            self._allowances.popitem(last=False)
        self._allowances[refusal.month.player_id, currency] = refusal, allowances
        return refusal.resuming_at(_first_with_room(allowances, refusal.at_risk))

    async def _read(self, span: Span) -> AsyncIterator[Loss]:
        store = self._store.on(self._store.server_of(span.player_id))
        while span.start_us < span.end_us:
            async with self._page_turn:
                started, read = time.monotonic(), partial(players.read_losses, spans=[span], most=players.LOSSES_A_PAGE)
                page = (await run_or_refuse(store, Lane.READ, read))[span]
                if page.until_us < span.end_us:
                    await asyncio.sleep(min(2 * (time.monotonic() - started), EXPLAIN_SECONDS / 20))
            for loss in page.rounds:
                yield loss
            span = span._replace(start_us=page.until_us)

    async def _in_turn(self, player_id: str, work: Callable[[], Awaitable[T]]) -> T:
        turn = self._player_turns.setdefault(player_id, asyncio.Lock())

        async def take_turn() -> T:
            async with turn:
                return await work()

        self._under_way.add(task := asyncio.create_task(take_turn()))
        task.add_done_callback(self._under_way.discard)
        task.add_done_callback(ignore_outcome)
        return await asyncio.shield(task)


def _first_with_room(allowances: Allowances, at_risk: int) -> int | None:
    return next((time_us for time_us, left in allowances if left >= at_risk), None)
