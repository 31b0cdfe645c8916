"""Group commit: orders that arrive together share a transaction, and nothing else."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from baccarat.base.refusals import Cause, Refusal
from baccarat.house.failures import as_refusal
from baccarat.house.play.batch import Order
from baccarat.store.database import Lane
from baccarat.store.errors import StoreBusy, StoreUnavailable

DEFAULT_MAX_QUEUED = 4096
MAX_BATCH_ORDERS = 500
MIN_PART_ORDERS = 100
LINGER_SECONDS_A_CALL = 0.0005
MAX_LINGER_SECONDS = 0.01

T = TypeVar("T")

logger = logging.getLogger(__name__)


class _Call(NamedTuple):
    orders: Sequence[Order[Any]]
    answer: asyncio.Future[list[Any]]


class GroupCommit:
    """Runs one batch at a time, so one player's orders are carried out as they arrived."""

    def __init__(self, transact: Callable[[Sequence[Order[Any]]], Awaitable[list[Any]]], max_queued: int) -> None:
        self._transact = transact
        self._max_queued = max_queued
        self._calls: deque[_Call] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._last_calls = 0
        self.queued = 0

    def submit(self, orders: Sequence[Order[T]]) -> asyncio.Future[list[T | Refusal]]:
        """Each order's result or refusal, once its transaction has committed."""
        if self.queued and self.queued + len(orders) > self._max_queued:
            raise Refusal(Cause.OVERLOADED, f"{self.queued} slips are already waiting; try again shortly")
        call = _Call(orders, asyncio.get_running_loop().create_future())
        self._calls.append(call)
        self.queued += len(orders)
        if self._worker is None:
            self._worker = asyncio.create_task(self._work())
        return call.answer

    async def drain(self) -> None:
        if self._worker:
            await asyncio.wait([self._worker])

    async def _work(self) -> None:
        try:
            while self._calls:
                # The busier the replica, the more a larger batch saves. A lone caller never waits for company.
                if self._last_calls > 1 and self.queued < MAX_BATCH_ORDERS:
                    await asyncio.sleep(min(self._last_calls * LINGER_SECONDS_A_CALL, MAX_LINGER_SECONDS))
                calls = self._take()
                self._last_calls = len(calls)
                if calls:
                    await self._answer(calls)
        finally:
            self._worker = None

    def _take(self) -> list[_Call]:
        calls: list[_Call] = []
        size = 0
        while self._calls and (not calls or size + len(self._calls[0].orders) <= MAX_BATCH_ORDERS):
            call = self._calls.popleft()
            self.queued -= len(call.orders)
            if not call.answer.cancelled():
                calls.append(call)
                size += len(call.orders)
        return calls

    async def _answer(self, calls: list[_Call]) -> None:
        results = await self._in_parts([order for call in calls for order in call.orders])
        start = 0
        for call in calls:
            if not call.answer.cancelled():
                call.answer.set_result(results[start : start + len(call.orders)])
            start += len(call.orders)

    async def _in_parts(self, orders: Sequence[Order[Any]]) -> list[Any]:
        """Split a large batch by player, so that the database stores one part while the next is dealt."""
        count = min(len(orders) // MIN_PART_ORDERS, Lane.WRITE.connections)
        if count < 2:
            return await self._results(orders)
        part_of = [hash(order.claim.player_id) % count for order in orders]
        parts: dict[int, list[Order[Any]]] = {}
        for part, order in zip(part_of, orders, strict=True):
            parts.setdefault(part, []).append(order)
        results = dict(zip(parts, map(iter, await asyncio.gather(*map(self._results, parts.values()))), strict=True))
        return [next(results[part]) for part in part_of]

    async def _results(self, orders: Sequence[Order[Any]]) -> list[Any]:
        try:
            return await self._transact(orders)
        except (StoreUnavailable, StoreBusy, Refusal) as error:
            logger.warning("a batch of %d failed: %s", len(orders), error)
            return [as_refusal(error) for _ in orders]
        except Exception as error:
            if len(orders) == 1:
                logger.exception("an order failed")
                return [as_refusal(error)]
        # One order has spoiled the transaction. Halving finds it and lets the others through.
        middle = len(orders) // 2
        return await self._results(orders[:middle]) + await self._results(orders[middle:])
