"""PostgreSQL for the running service: every wait is bounded, and nothing unreplicated is shown."""

import asyncio
import contextlib
import logging
import os
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, cast

import orjson
import psycopg
from sqlalchemy import Connection, NullPool, event
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlalchemy.pool import ConnectionPoolEntry

from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.store.batch import LOCK_PLAYERS, WRITE, BatchJob, Found, write_arguments
from baccarat.store.citus.layout import Role
from baccarat.store.errors import StoreTimeout, StoreUnavailable
from baccarat.store.location import ENGINE_OPTIONS, PostgresLocation, commit_warnings, search_path, translated_errors
from baccarat.store.queries import log
from baccarat.store.queries.state import Version
from baccarat.store.statements import AWAIT_STANDBY
from baccarat.store.store import Lane, Store, T

POOL_TIMEOUT_SECONDS = 3
CANCEL_TIMEOUT_SECONDS = 1
LOCK_TIMEOUT_MS = 4000
# The server ends the transaction of a frozen replica after this, and so frees its locks.
IDLE_TIMEOUT_MS = 2500
STALL_CHECK_SECONDS = 0.5

_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
# For the transaction alone, because behind PgBouncer a session's settings would land on other clients.
_SETTINGS = {
    "jit": "off",
    "max_parallel_workers_per_gather": 0,
    # At a higher level, a cancelled wait for the standby would look like a clean commit.
    "client_min_messages": "warning",
    "lock_timeout": LOCK_TIMEOUT_MS,
    "idle_in_transaction_session_timeout": IDLE_TIMEOUT_MS,
}
_FIND_STALLED = f"""
    SELECT pid FROM pg_stat_activity
    WHERE usename = current_user AND datname = current_database() AND state = 'active' AND wait_event_type = 'Client'
        AND query_start < statement_timestamp() - interval '{IDLE_TIMEOUT_MS} ms'
        -- Citus's own sessions wait like this while it moves a shard.
        AND NOT starts_with(application_name, 'citus_')
        -- Citus adds a function of the same name, for its own process ids.
        AND EXISTS (SELECT FROM pg_proc WHERE proname = 'pg_terminate_backend' AND proargtypes[0] = 'integer'::regtype
            AND has_function_privilege(oid, 'EXECUTE'))
"""
_END_STALLED = """
    SELECT pg_terminate_backend(pid) FROM (
        SELECT DISTINCT pid FROM pg_locks WHERE pid = ANY (%s) AND (
            mode = 'RowShareLock' AND relation IN ('players'::regclass, to_regclass('log_head'), to_regclass('house'))
            -- On a worker of Citus, rows are locked in shards, but every batch first writes to this table.
            OR mode = 'RowExclusiveLock' AND relation = to_regclass('shard_marks'))) AS holders
"""

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _Link:
    """One connection, as SQLAlchemy and as psycopg know it. `failures` is the store's count when it was made.

    It stays in psycopg's pipeline from batch to batch, because leaving sends a Flush. In a transaction, that turns off
    PostgreSQL's limit on idleness; after one, PgBouncer keeps the server for us.
    """

    connection: AsyncConnection
    driver: psycopg.AsyncConnection[Any]
    failures: int
    has_begun: bool = False
    pipeline: psycopg.AsyncPipeline | None = None
    _exit: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)

    async def send(self, *statements: tuple[str, Sequence[object]]) -> psycopg.AsyncCursor[Any]:
        """In one round trip. Gives the last one's cursor."""
        self.pipeline = self.pipeline or await self._exit.enter_async_context(self.driver.pipeline())
        try:
            for statement, arguments in statements:
                cursor = await psycopg.AsyncCursor(self.driver).execute(statement, arguments)
        finally:
            # This error only echoes the one before it.
            with contextlib.suppress(psycopg.errors.PipelineAborted):
                await self.pipeline.sync()
        return cursor

    async def leave_pipeline(self) -> None:
        """Only just before a transaction, or at the end."""
        self.pipeline = None
        await self._exit.aclose()

    async def discard(self) -> None:
        # Unlike closing alone, this says nothing more to a server that may never answer.
        await self.connection.invalidate()
        await self.connection.close()
        with contextlib.suppress(psycopg.Error):
            await self.leave_pipeline()


class _EagerCursor(psycopg.AsyncCursor[Any]):
    """SQLAlchemy needs each result at once, even in a pipeline."""

    def __init__(self, link: _Link, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._link = link

    async def execute(self, *arguments: Any, **options: Any) -> Self:
        await super().execute(*arguments, **options)
        if self._link.pipeline:
            await self._link.pipeline.sync()
        return self


class PostgresStore(Store):
    def __init__(self, location: PostgresLocation, role: Role = Role.ALONE) -> None:
        super().__init__()
        self._engine = create_async_engine(
            "postgresql+psycopg://",
            connect_args={"target_session_attrs": "read-write", **location.parameters},
            # SQLAlchemy's pool would cost a lone slip a tenth of its time, so `_idle` keeps the connections.
            poolclass=NullPool,
            use_native_hstore=False,
            execution_options={"schema": location.schema, "role": role},
            **ENGINE_OPTIONS,
        )
        event.listen(self._engine.sync_engine, "connect", _watch_greeting, insert=True)
        self._slots = {lane: asyncio.Semaphore(lane.connections) for lane in Lane}
        self._idle: dict[Lane, list[_Link]] = {lane: [] for lane in Lane}
        self._failures, self._next_stall_check = 0, 0.0
        self._prefix = f'"{location.schema}".' if location.schema else ""
        settings = _SETTINGS | ({"search_path": search_path(location.schema)} if location.schema else {})
        self._settings = {
            lane: " || ".join(
                f"set_config('{name}', '{value}', true)"
                for name, value in (settings | {"statement_timeout": round(lane.timeout_seconds * 1000)}).items()
            )
            for lane in Lane
        }

    async def run_batch(self, job: BatchJob) -> list[Any]:
        def check(found: Found) -> Found:
            job.check(Version(found["incarnation"], found["table_status_id"]))
            return found

        return await self.run_locking(job, LOCK_PLAYERS, job.lock_arguments, check)

    async def run_locking(
        self, job: BatchJob, lock: str, arguments: tuple[object, ...], check: Callable[[Found], Found]
    ) -> list[Any]:
        """Two round trips: one to lock and read, and one to write and commit. `check` sees what `lock` has found."""

        async def transact(link: _Link) -> list[Any]:
            # WHERE is evaluated first, so its settings hold for the function.
            locking = f"SELECT {self._prefix}{lock} WHERE {self._settings[Lane.WRITE]} IS NOT NULL"
            cursor = await link.send((_BEGIN, ()), (locking, arguments))
            link.has_begun = True
            [(text,)] = await cursor.fetchall()
            found = check(orjson.loads(text))
            snapshot, complete = job.read(found)
            if complete:
                await link.connection.run_sync(complete)
            results, rows = job.decide(found, snapshot)
            with commit_warnings(link.driver):
                # Even with no rows, since the function also makes the commit wait for the standby.
                await link.send((f"SELECT {WRITE}", write_arguments(rows)), ("COMMIT", ()))
            return results

        self._check_open()
        return await self._on_connection(Lane.WRITE, transact)

    async def has_table_status(self, record_id: str | None) -> bool:
        """In one round trip, since each `ListTables` asks. It shows nothing new, so it awaits no standby."""

        async def ask(link: _Link) -> bool:
            await link.leave_pipeline()
            newest = f"SELECT record_id FROM {self._prefix}table_statuses ORDER BY record_id DESC LIMIT 1"
            cursor = await link.driver.execute(f"SELECT current_setting('transaction_read_only'), ({newest})::text")
            return await cursor.fetchall() == [("off", record_id)]

        return await self._run(Lane.READ, partial(self._on_connection, Lane.READ, ask))

    def doubt_connections(self) -> None:
        """What befell one connection has likely befallen the idle ones, which would each take seconds to show it."""
        self._failures += 1

    async def _transact(self, lane: Lane, work: Callable[[Connection], T]) -> T:
        async def transact(link: _Link) -> T:
            begin = f"{_BEGIN}; SELECT current_setting('transaction_read_only'), {self._settings[lane]}"
            await link.leave_pipeline()
            (cursor := await link.driver.execute(begin)).nextset()
            # A primary that has been demoted answers reads from an ever older past.
            if (await cursor.fetchall())[0][0] == "on":
                raise StoreUnavailable("the database is read-only")
            link.has_begun = True
            result = await link.connection.run_sync(work)
            with commit_warnings(link.driver):
                await link.driver.execute(f"SELECT {AWAIT_STANDBY}; COMMIT")
            return result

        return await self._on_connection(lane, transact)

    async def _on_connection(self, lane: Lane, transact: Callable[[_Link], Awaitable[T]]) -> T:
        try:
            async with asyncio.timeout(lane.timeout_seconds if lane is Lane.SCAN else POOL_TIMEOUT_SECONDS):
                await self._slots[lane].acquire()
        except TimeoutError:
            raise StoreUnavailable("no database connection came free in time") from None
        try:
            if link := await self._take_idle(lane):
                try:
                    return await self._attempt(lane, link, transact)
                except StoreUnavailable as error:
                    if link.has_begun or isinstance(error, StoreTimeout):
                        raise
            # There was none, or it died or its server turned read-only while it was idle. Nothing was done on it.
            return await self._attempt(lane, await self._connect(), transact)
        finally:
            self._slots[lane].release()

    async def _attempt(self, lane: Lane, link: _Link, transact: Callable[[_Link], Awaitable[T]]) -> T:
        watch, link.has_begun, is_sound = _Watch(link.driver, lane.timeout_seconds), False, False
        try:
            with translated_errors():
                try:
                    result = await transact(link)
                except Exception as error:
                    link.has_begun |= isinstance(error, psycopg.errors.LockNotAvailable)
                    if not link.driver.closed:
                        await link.driver.rollback()
                    raise
            if watch.expired:
                raise StoreUnavailable
            is_sound = True
            return result
        except StoreUnavailable:
            self.doubt_connections()
            if watch.expired:
                raise StoreTimeout(f"the database did not answer in {lane.timeout_seconds:g} s") from None
            raise
        except Exception:
            is_sound = not watch.expired
            raise
        finally:
            watch.stop()
            if is_sound and not self._closed:
                self._idle[lane].append(link)
            else:
                await link.discard()

    async def _take_idle(self, lane: Lane) -> _Link | None:
        while self._idle[lane]:
            if (link := self._idle[lane].pop()).failures == self._failures:
                return link
            await link.discard()
        return None

    async def _connect(self) -> _Link:
        failures = self._failures
        with translated_errors():
            connection = await self._engine.connect()
            pooled = await connection.get_raw_connection()
        pooled.info.pop(_Watch).stop()
        link = _Link(connection, cast("psycopg.AsyncConnection[Any]", pooled.driver_connection), failures)
        link.driver.cursor_factory = cast("type[_EagerCursor]", partial(_EagerCursor, link))
        return link

    async def _disconnect(self) -> None:
        for links in self._idle.values():
            while links:
                await links.pop().discard()

    def _seal(self, keys: log.LogKeys, known: Checkpoint | None, wait: bool, connection: Connection) -> log.Sealed:
        if time.monotonic() >= self._next_stall_check:
            self._next_stall_check = time.monotonic() + STALL_CHECK_SECONDS
            end_stalled_transactions(connection)
        return super()._seal(keys, known, wait, connection)


def end_stalled_transactions(connection: Connection) -> int:
    """Free the locks of replicas that fell silent halfway through a statement or its result. Gives their number.

    PostgreSQL counts such a session as active, and none of its timeouts ends the wait for the client.
    """
    stalled = list(connection.exec_driver_sql(_FIND_STALLED).scalars())
    if ended := sum(connection.exec_driver_sql(_END_STALLED, (stalled,)).scalars()) if stalled else 0:
        logger.warning("ended %d of another replica's transactions, which held locks in silence", ended)
    return ended


def _watch_greeting(adapted: Any, entry: ConnectionPoolEntry) -> None:
    """SQLAlchemy asks its first connection about the server, and would wait for ever."""
    entry.info[_Watch] = _Watch(adapted.driver_connection, Lane.READ.timeout_seconds)


class _Watch:
    """Ends a transaction that outlasts its time, even if the server never answers."""

    def __init__(self, driver: psycopg.AsyncConnection[Any], seconds: float) -> None:
        self.expired = False
        self._driver = driver
        self._ending: asyncio.Task[None] | None = None
        self._timer = asyncio.get_running_loop().call_later(seconds, self._expire)

    def stop(self) -> None:
        self._timer.cancel()

    def _expire(self) -> None:
        self.expired = True
        self._ending = asyncio.create_task(self._end())

    async def _end(self) -> None:
        # Without the cancel, a backend that waits for a standby would hold its locks and its slot.
        with contextlib.suppress(psycopg.Error):
            await self._driver.cancel_safe(timeout=CANCEL_TIMEOUT_SECONDS)
        with (
            contextlib.suppress(psycopg.Error, OSError),
            socket.socket(fileno=os.dup(self._driver.fileno())) as end,
        ):
            end.shutdown(socket.SHUT_RDWR)
