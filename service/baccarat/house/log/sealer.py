"""The replica's part in sealing, and its memory of the newest checkpoint."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeVar

from baccarat.base.clock import format_time, now_us
from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.findings import signed_recoveries
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.records import RECOVERY
from baccarat.house.chores import Chores
from baccarat.house.failures import run_or_refuse
from baccarat.house.keys.rotation import Keys
from baccarat.store.errors import StoreError
from baccarat.store.location import Connection
from baccarat.store.queries import log, records
from baccarat.store.queries.log import LogBroken
from baccarat.store.store import Lane, Store

SEAL_SECONDS = 0.2

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Sealer:
    """`halted` says why the database's log does not extend `known`. The replica then signs and plays nothing."""

    def __init__(self, store: Store, keys: Keys) -> None:
        self._store = store
        self._keys = keys
        self._advanced = asyncio.Event()
        self._whole_at_us = now_us()
        self.known: Checkpoint | None = None
        self.halted: str | None = None
        # Set when a batch fails, until a write has been seen to succeed.
        self.doubts_writes = False
        # By server: why it cannot be sealed for, and when its queue was last seen empty.
        self.failures: dict[Hashable, str] = {}
        self._caught_up_at: dict[Hashable, float] = {}

    @property
    def lag_seconds(self) -> float:
        now = time.monotonic()
        return now - min(self._caught_up_at.setdefault(server, now) for server in (None, *self._store.servers))

    @property
    def workers_down(self) -> int:
        return sum(server is not None and server in self.failures for server in self._store.servers)

    def start(self, chores: Chores) -> None:
        """Each server has a task of its own, so that none waits for another. Shards may move to new ones."""

        async def step(server: Hashable) -> float | None:
            if server is None:
                for worker in filter(None, self._store.servers):
                    chores.start(f"sealing for the worker {worker}", partial(step, worker), SEAL_SECONDS)
            elif server not in self._store.servers:
                self._caught_up_at.pop(server, None)
                return None
            return 0 if await self._seal(server) else SEAL_SECONDS

        chores.start("sealing", partial(step, None), SEAL_SECONDS)

    async def seal(self, *, wait: bool = False) -> None:
        """Seal once for every server. A failure is noted, not raised."""
        with contextlib.suppress(StoreError):
            await self._seal(None, wait)
        await asyncio.gather(*map(self._seal, filter(None, self._store.servers)), return_exceptions=True)

    async def read(self, lane: Lane, work: Callable[[Connection, Checkpoint], T]) -> T:
        """Run a transaction that is given the log's head."""
        keyring, known = self._keys.current, self.known

        def with_head(connection: Connection) -> tuple[Checkpoint, T | Refusal]:
            head = log.read_head(connection, keyring.trusted, known)
            try:
                return head, work(connection, head)
            except Refusal as refusal:
                if lane.writes:
                    raise
                # It tells of the log too, so it waits for the commit like any answer.
                return head, refusal

        try:
            head, result = await run_or_refuse(self._store, lane, with_head)
        except LogBroken as broken:
            raise self.halt(broken) from None
        self.learn(head)
        if isinstance(result, Refusal):
            raise result
        return result

    async def wait_past(self, size: int, seconds: float) -> None:
        """Until the log is known to be longer, or the time is up."""
        if self.known is None or self.known.size <= size:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._advanced.wait()

    def wake_waiters(self) -> None:
        self._advanced.set()
        self._advanced = asyncio.Event()

    async def _seal(self, server: Hashable, wait: bool = False) -> bool:
        """Gives whether more is waiting. Only the main server's turn can show that the log is whole again."""
        started, started_us, is_main = time.monotonic(), now_us(), server is None
        try:
            if is_main and self.halted:
                await self._resume_if_recovered()
            sealed = await self._store.seal(server, self._keys.current, self, wait=wait)
            if sealed.head:
                self.learn(sealed.head)
            if is_main and self.doubts_writes:
                await self._store.run(Lane.SEAL, log.try_writing)
                self.doubts_writes = False
        except LogBroken as broken:
            self.halt(broken)
            return False
        except Exception as error:
            self.failures[server] = str(error)
            raise
        self.failures.pop(server, None)
        if is_main:
            self.halted = None
            # Whoever holds the head meanwhile may be a recovery.
            self._whole_at_us = self._whole_at_us if sealed.leaves is None else started_us
        if sealed.leaves is not None and sealed.leaves < log.MAX_LEAVES_A_SEAL:
            self._caught_up_at[server] = started
        return sealed.leaves == log.MAX_LEAVES_A_SEAL

    async def _resume_if_recovered(self) -> None:
        recovered = await self._store.run(Lane.SEAL, self._is_recovered)
        if recovered and self.known:
            logger.warning("resuming after a recovery", extra={"abandoned": self.known.text})
            self.known = None

    def _is_recovered(self, connection: Connection) -> bool:
        """Whether the operator has run `recover` since this replica last saw the log whole."""
        keyring = self._keys.current
        recoveries = signed_recoveries(records.all_receipts(connection, keyring.origin, RECOVERY), keyring.trusted)
        return any(each["recorded_at"] > format_time(self._whole_at_us) for each in recoveries)

    def learn(self, head: Checkpoint) -> None:
        if self.known is None or head.size > self.known.size:
            self.known = head
            self.wake_waiters()

    def halt(self, broken: LogBroken) -> Refusal:
        if self.halted is None:
            newest = {"checkpoint": self.known and self.known.text}
            logger.error("halted: %s; after a restore, run `baccarat recover`", broken, extra=newest)
        self.halted = str(broken)
        return halted_refusal(self.halted)


class PolledHead:
    """In the place of a `Sealer`, for one who only reads a database that another process serves."""

    def __init__(self, store: Store, keys: TrustedKeys) -> None:
        self._store, self._keys = store, keys

    async def read(self, lane: Lane, work: Callable[[Connection, Checkpoint], T]) -> T:
        def with_head(connection: Connection) -> T:
            return work(connection, log.read_head(connection, self._keys, None))

        try:
            return await run_or_refuse(self._store, lane, with_head)
        except LogBroken as broken:
            raise halted_refusal(str(broken)) from None

    async def wait_past(self, size: int, seconds: float) -> None:
        await asyncio.sleep(min(seconds, SEAL_SECONDS))

    def wake_waiters(self) -> None:
        """Each wakes soon by itself."""


def halted_refusal(reason: str) -> Refusal:
    return Refusal(Cause.LOG_HALTED, f"the service has stopped until its operator acts, because {reason}")
