"""The `Store`: all that the running service asks of its database, whichever that is."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Coroutine, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from enum import Enum
from functools import partial
from typing import Any, Protocol, TypeVar

from sqlalchemy import Connection

from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.store.batch import BatchJob
from baccarat.store.errors import StoreBusy, StoreUnavailable
from baccarat.store.location import Location, connect, transaction, translated_errors
from baccarat.store.queries import log, state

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


class Seen(Protocol):
    """A replica's memory of the log: the newest checkpoint, and why it has halted, if it has."""

    known: Checkpoint | None
    halted: str | None


class Store(ABC):
    """Players may be spread over several servers, each with its own queue for the log. `None` is the main server."""

    def __init__(self) -> None:
        self._running: dict[Lane, set[asyncio.Task[Any]]] = {lane: set() for lane in Lane}
        self._closed = False

    async def run(self, lane: Lane, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction. What it returns, and all that it saw, is durable by then."""
        return await self._run(lane, partial(self._transact, lane, work))

    async def has_table_status(self, record_id: str | None) -> bool:
        """Whether that is still the newest record of a table being opened or closed."""
        return await self.run(Lane.READ, state.read_table_status_id) == record_id

    async def _run(self, lane: Lane, transact: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Cancelling the caller does not stop the transaction, because a cancelled COMMIT can still commit."""
        running = self._running[lane]
        self._check_open()
        if len(running) >= lane.max_calls:
            raise StoreBusy(f"{lane.max_calls} calls are already waiting for the database")
        task = asyncio.create_task(transact())
        running.add(task)
        task.add_done_callback(running.discard)
        try:
            # Unlike awaiting the task, waiting for it never cancels it.
            await asyncio.wait([task])
        except asyncio.CancelledError:
            task.add_done_callback(ignore_outcome)
            raise
        return task.result()

    async def run_batch(self, job: BatchJob) -> list[Any]:
        """The results of the orders, once they are durable. All of their players are on one server."""
        return await self.run(Lane.WRITE, job.run)

    async def seal(self, server: Hashable, keys: log.LogKeys, seen: Seen, *, wait: bool) -> log.Sealed:
        """Move the oldest records of that server's queue into the log. With `wait`, even if another is at it."""
        return await self.run(Lane.SEAL, partial(self._seal, keys, seen.known, wait))

    @property
    def servers(self) -> Collection[Hashable]:
        """Those that hold players."""
        return (None,)

    def server_of(self, player_id: str) -> Hashable:
        return None

    def on(self, server: Hashable) -> "Store":
        """Where to run a transaction about that server's players alone."""
        return self

    async def find(self, lane: Lane, work: Callable[[Connection], T | None]) -> T | None:
        """What `work` finds on any server that holds players."""
        return await self.run(lane, work)

    async def confirm(self, player_ids: set[str]) -> None:
        """Wait until what `run` has read of those players is durable on their own servers too."""
        return

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(task for tasks in self._running.values() for task in tasks), return_exceptions=True)
        await self._disconnect()

    def _check_open(self) -> None:
        if self._closed:
            raise StoreUnavailable("the service is shutting down")

    def _seal(self, keys: log.LogKeys, known: Checkpoint | None, wait: bool, connection: Connection) -> log.Sealed:
        # Readiness follows sealing, so this is where a database that has turned unfit is noticed.
        state.check_durable(connection)
        return log.seal(connection, keys, known, wait=wait)

    @abstractmethod
    async def _transact(self, lane: Lane, work: Callable[[Connection], T]) -> T: ...

    @abstractmethod
    async def _disconnect(self) -> None: ...


class ReadOnlyStore(Store):
    """A look at a database that another process serves. It needs only the right to read, and takes no lock."""

    def __init__(self, location: Location) -> None:
        super().__init__()
        self._open = ExitStack()
        self._connection = self._open.enter_context(connect(location))
        self._thread = self._open.enter_context(ThreadPoolExecutor(1, "baccarat-reader"))

    async def _transact(self, lane: Lane, work: Callable[[Connection], T]) -> T:
        def run() -> T:
            with translated_errors(), transaction(self._connection, snapshot=True):
                return work(self._connection)

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)

    async def _disconnect(self) -> None:
        self._open.close()


def ignore_outcome(task: asyncio.Task[Any]) -> None:
    if not task.cancelled():
        task.exception()
