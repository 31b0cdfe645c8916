"""Group commit: orders that arrive together share a transaction, and nothing else.

Orders wait in four queues, so that one caller cannot stall the others: one for single slips and small calls, two
for large calls, and one for players whose rows another transaction holds or whose limits are being counted. Each server
that holds players has its own four, so that a batch commits on one of them.
"""

import asyncio
import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, repeat
from typing import Any, NamedTuple, TypeAlias, TypeVar

from baccarat.base.refusals import Cause, Refusal
from baccarat.house.failures import as_refusal
from baccarat.machine.decide import LATER, MAX_BATCH_ORDERS, Order
from baccarat.store.errors import StoreBusy, StoreUnavailable

DEFAULT_MAX_QUEUED = 4096
# A call of this many is large, and a batch of twice as many is split in two.
PART_ORDERS = 100
LINGER_SECONDS_A_CALL = 0.0005
MAX_LINGER_SECONDS = 0.01
MAX_HELD_SECONDS = 4.0
HELD_PAUSE_SECONDS = 0.002

T = TypeVar("T")
# Carries orders out in one transaction, which may first wait a moment for the row of the player that is named.
Transact: TypeAlias = Callable[[Sequence[Order[Any]], str | None], Awaitable[list[Any]]]

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _Call:
    answer: asyncio.Future[list[Any]]
    results: list[Any]
    unfinished: int
    held_since: float | None = None


class _Entry(NamedTuple):
    order: Order[Any]
    player_id: str
    call: _Call
    position: int


@dataclass(slots=True)
class _Queue:
    """Runs one batch at a time."""

    batch_orders: int
    lingers: bool = False
    awaits_rows: bool = False
    waiting: deque[_Entry] = field(default_factory=deque)
    worker: asyncio.Task[None] | None = None
    pause_seconds: float = 0


class _Queues:
    def __init__(self) -> None:
        self.small = _Queue(MAX_BATCH_ORDERS, lingers=True)
        # A batch is dealt without a break, so large calls go in small batches that others can get between.
        # There are two, so that the database stores one's batch while the other's is dealt.
        self.large = _Queue(2 * PART_ORDERS - 1), _Queue(2 * PART_ORDERS - 1)
        self.held = _Queue(MAX_BATCH_ORDERS, awaits_rows=True)

    @property
    def queued(self) -> int:
        return sum([len(queue.waiting) for queue in (self.small, *self.large, self.held)])

    def choose(self, call_orders: int) -> Iterator[_Queue]:
        """The queue for each of a call's players in turn. A large call is shared out in whole parts."""
        if call_orders < PART_ORDERS:
            return repeat(self.small)
        part = math.ceil(call_orders / (call_orders // PART_ORDERS))
        shorter_first = sorted(self.large, key=lambda queue: (len(queue.waiting), queue.worker is not None))
        return (queue for queue in cycle(shorter_first) for _ in range(part))


@dataclass(slots=True)
class _Assignment:
    """All of a player's unfinished orders are in one queue, so they are carried out as they arrived."""

    queue: _Queue
    orders: int = 0


class GroupCommit:
    def __init__(
        self, transact: Transact, max_queued: int, server_of: Callable[[str], Hashable] = lambda _: None
    ) -> None:
        self._transact, self._max_queued, self._server_of = transact, max_queued, server_of
        self._queues: defaultdict[Hashable, _Queues] = defaultdict(_Queues)
        self._assignments: dict[str, _Assignment] = {}
        self._closed = False

    @property
    def queued(self) -> int:
        return sum(queues.queued for queues in self._queues.values())

    def submit(self, orders: Sequence[Order[T]]) -> asyncio.Future[list[T | Refusal]]:
        """Each order's result or refusal, once its transaction has committed."""
        if self._closed:
            raise as_refusal(StoreUnavailable("the service is shutting down"))
        destinations = [self._queues[self._server_of(order.claim.player_id)] for order in orders]
        choices = {queues: queues.choose(len(orders)) for queues in set(destinations)}
        for queues in choices:
            if (queued := queues.queued) and queued + len(orders) > self._max_queued:
                raise Refusal(Cause.OVERLOADED, f"{queued} slips are already waiting; try again shortly")
        call = _Call(asyncio.get_running_loop().create_future(), [None] * len(orders), len(orders))
        for position, (order, queues) in enumerate(zip(orders, destinations, strict=True)):
            player_id = order.claim.player_id
            if (place := self._assignments.get(player_id)) is None:
                place = self._assignments[player_id] = _Assignment(next(choices[queues]))
            place.orders += 1
            self._join(place.queue, _Entry(order, player_id, call, position))
        return call.answer

    async def order(self, order: Order[T]) -> T:
        [result] = await self.submit([order])
        if isinstance(result, Refusal):
            raise result
        return result

    async def close(self) -> None:
        """Finish the orders that wait, and take no more, or a caller who kept ordering would hold this up for ever."""
        self._closed = True
        while workers := [place.queue.worker for place in self._assignments.values() if place.queue.worker]:
            await asyncio.wait(workers)

    def _join(self, queue: _Queue, entry: _Entry) -> None:
        queue.waiting.append(entry)
        if queue.worker is None:
            queue.worker = asyncio.create_task(self._work(queue))

    async def _work(self, queue: _Queue) -> None:
        try:
            while queue.waiting:
                if queue.pause_seconds and len(queue.waiting) < queue.batch_orders:
                    await asyncio.sleep(queue.pause_seconds)
                if entries := self._take(queue):
                    await self._carry_out(queue, entries)
        finally:
            queue.worker = None

    def _take(self, queue: _Queue) -> list[_Entry]:
        entries: list[_Entry] = []
        while queue.waiting and len(entries) < queue.batch_orders:
            if (entry := queue.waiting.popleft()).call.answer.cancelled():
                self._finish(entry, None)
            else:
                entries.append(entry)
        return entries

    async def _carry_out(self, queue: _Queue, entries: list[_Entry]) -> None:
        if queue.lingers:
            # The busier the replica, the more a larger batch saves. A lone caller never waits for company.
            calls = len({id(entry.call) for entry in entries})
            queue.pause_seconds = min(calls * LINGER_SECONDS_A_CALL, MAX_LINGER_SECONDS) if calls > 1 else 0
        if queue.awaits_rows:
            queue.pause_seconds = HELD_PAUSE_SECONDS
            await self._carry_out_part(queue, entries, entries[0].player_id)
        elif len(entries) < 2 * PART_ORDERS:
            await self._carry_out_part(queue, entries)
        else:
            # The database stores one part while the other is dealt.
            parts = ([entry for entry in entries if hash(entry.player_id) % 2 == half] for half in (0, 1))
            await asyncio.gather(*(self._carry_out_part(queue, part) for part in parts if part))

    async def _carry_out_part(self, queue: _Queue, entries: list[_Entry], awaited: str | None = None) -> None:
        results = await self._results([entry.order for entry in entries], awaited)
        held = []
        for entry, result in zip(entries, results, strict=True):
            if result is LATER:
                held.append(entry)
            else:
                self._finish(entry, result)
        if held:
            self._set_aside(queue, held)

    async def _results(self, orders: Sequence[Order[Any]], awaited: str | None = None) -> list[Any]:
        try:
            return await self._transact(orders, awaited)
        except (StoreUnavailable, StoreBusy, Refusal) as error:
            logger.warning("a batch of %d failed: %s", len(orders), error)
            return [as_refusal(error) for _ in orders]
        except Exception as error:
            if len(orders) == 1:
                logger.exception("an order failed")
                return [as_refusal(error)]
        # One order has spoiled the transaction. Halving finds it and lets the others through.
        first, second = orders[: len(orders) // 2], orders[len(orders) // 2 :]
        results = await self._results(first)
        held = {order.claim.player_id for order, result in zip(first, results, strict=True) if result is LATER}
        free = [order for order in second if order.claim.player_id not in held]
        later = iter(await self._results(free) if free else ())
        return results + [LATER if order.claim.player_id in held else next(later) for order in second]

    def _set_aside(self, queue: _Queue, entries: list[_Entry]) -> None:
        """Send these, and their players' later orders, to the end of the queue for held rows.

        A player whose shard has moved comes back too, and so finds their new server.
        """
        players, now = {entry.player_id for entry in entries}, time.monotonic()
        later = [entry for entry in queue.waiting if entry.player_id in players]
        queue.waiting = deque(entry for entry in queue.waiting if entry.player_id not in players)
        for player_id in players:
            self._assignments[player_id].queue = self._queues[self._server_of(player_id)].held
        for entry in (*entries, *later):
            entry.call.held_since = entry.call.held_since or now
            if now - entry.call.held_since < MAX_HELD_SECONDS:
                self._join(self._assignments[entry.player_id].queue, entry)
            else:
                message = (
                    "the player is busy in another transaction, so the outcome is unknown; send the same request again"
                )
                self._finish(entry, Refusal(Cause.OUTCOME_UNKNOWN, message))

    def _finish(self, entry: _Entry, result: object) -> None:
        call, place = entry.call, self._assignments[entry.player_id]
        place.orders -= 1
        if not place.orders:
            del self._assignments[entry.player_id]
        call.results[entry.position] = result
        call.unfinished -= 1
        if not call.unfinished and not call.answer.cancelled():
            call.answer.set_result(call.results)
