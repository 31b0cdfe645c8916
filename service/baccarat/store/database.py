"""Transactions for the running service, whichever database is behind them."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from enum import Enum
from typing import Any, TypeVar

from sqlalchemy import Connection

from baccarat.store.errors import StoreBusy, StoreUnavailable

T = TypeVar("T")


class Lane(Enum):
    """Each kind of work has connections of its own, so that none can starve play.

    A value is the lane's connections, the calls that it holds, and a transaction's time limit in seconds.
    """

    WRITE = (3, 64, 5.0)
    SEAL = (1, 4, 5.0)
    READ = (3, 512, 5.0)
    # Calls that need no credential.
    PUBLIC = (1, 128, 5.0)
    # Searches and reports that may read every round.
    SCAN = (1, 8, 30.0)

    def __init__(self, connections: int, max_calls: int, timeout_seconds: float) -> None:
        self.connections = connections
        self.max_calls = max_calls
        self.timeout_seconds = timeout_seconds

    @property
    def writes(self) -> bool:
        return self in (Lane.WRITE, Lane.SEAL)


class Database(ABC):
    def __init__(self) -> None:
        self._running: dict[Lane, set[asyncio.Task[Any]]] = {lane: set() for lane in Lane}
        self._closed = False

    async def run(self, lane: Lane, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction. What it returns, and all that it saw, is durable by then.

        Cancelling the caller does not stop the transaction, because a cancelled COMMIT can still commit.
        """
        running = self._running[lane]
        if self._closed:
            raise StoreUnavailable("the service is shutting down")
        if len(running) >= lane.max_calls:
            raise StoreBusy(f"{lane.max_calls} calls are already waiting for the database")
        task = asyncio.create_task(self._transact(lane, work))
        running.add(task)
        task.add_done_callback(running.discard)
        try:
            # Unlike awaiting the task, waiting for it never cancels it.
            await asyncio.wait([task])
        except asyncio.CancelledError:
            task.add_done_callback(_ignore_outcome)
            raise
        return task.result()

    @property
    def nodes(self) -> Mapping[Hashable, "Database"]:
        """The servers that hold players. The next four differ only where there are several."""
        return {None: self}

    def node_of(self, player_id: str) -> Hashable:
        return None

    def of_player(self, player_id: str) -> "Database":
        """Where to run a transaction about that player alone."""
        return self

    async def find(self, lane: Lane, work: Callable[[Connection], T | None]) -> T | None:
        """What `work` finds on any of the nodes."""
        return await self.run(lane, work)

    async def confirm(self, player_ids: set[str]) -> None:
        """Wait until what `run` has read of those players is durable on their own nodes too."""
        return

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(task for tasks in self._running.values() for task in tasks), return_exceptions=True)
        await self._disconnect()

    @abstractmethod
    async def _transact(self, lane: Lane, work: Callable[[Connection], T]) -> T: ...

    @abstractmethod
    async def _disconnect(self) -> None: ...


def _ignore_outcome(task: asyncio.Task[Any]) -> None:
    if not task.cancelled():
        task.exception()
