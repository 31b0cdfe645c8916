"""The house for threads: each call runs on one event loop in the background, while its caller waits."""

import asyncio
import atexit
import inspect
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Mapping
from concurrent.futures import Future, wait
from contextlib import AbstractAsyncContextManager, closing, suppress
from functools import partial, wraps
from types import AsyncGeneratorType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from baccarat.evidence.keys import VerifierKey
from baccarat.game.tables import Table
from baccarat.house.house import Health, House
from baccarat.house.log.reading import Log
from baccarat.house.opening import open_house
from baccarat.house.reports import Reports

P = ParamSpec("P")
T = TypeVar("T")


class HouseClosed(RuntimeError):
    """A call came after `close`, or from a forked process. It did nothing."""


class _Background:
    """A house that is open on a thread of its own."""

    def __init__(self, opening: AbstractAsyncContextManager[House]) -> None:
        self._process, self._lock, self._is_closed = os.getpid(), threading.Lock(), False
        self._calls: set[Future[Any]] = set()
        self._stop, self._failure = asyncio.Event(), list[BaseException]()
        opened: Future[tuple[House, asyncio.AbstractEventLoop]] = Future()
        # A daemon, so that a program which never closes its house gets as far as its exit handlers.
        self._thread = threading.Thread(target=self._run, args=(opening, opened), name="baccarat-house", daemon=True)
        self._thread.start()
        self.house, self._loop = opened.result()
        atexit.register(self.close)

    def check(self) -> None:
        if os.getpid() != self._process:
            raise HouseClosed(
                f"this house was opened in process {self._process}, and a fork copies neither its thread nor its "
                "connections; call open_house_sync in each process, after the fork (gunicorn: without --preload)"
            )
        if self._is_closed:
            raise HouseClosed("this house is closed; call open_house_sync again")

    def call(self, method: Callable[..., Awaitable[T]], /, *args: Any, **named: Any) -> T:
        async def run() -> T:
            return await method(*args, **named)

        # Before the lock too, which a fork may have copied while another thread held it.
        self.check()
        if threading.current_thread() is self._thread:
            raise RuntimeError("code that the house runs cannot wait for that same house")
        with self._lock:
            self.check()
            self._calls.add(call := asyncio.run_coroutine_threadsafe(run(), self._loop))
        call.add_done_callback(self._forget)
        return call.result()

    def iterate(
        self, method: Callable[..., "AsyncGeneratorType[T, None]"], /, *args: Any, **named: Any
    ) -> Generator[T, None, None]:
        items = method(*args, **named)
        try:
            with suppress(StopAsyncIteration):
                while True:
                    yield self.call(items.__anext__)
        finally:
            # After Ctrl-C it is still running, and after `close` it has ended with the loop.
            if not items.ag_running:
                with suppress(HouseClosed):
                    self.call(items.aclose)

    def close(self) -> None:
        if os.getpid() != self._process:
            return
        with self._lock:
            was_closed, self._is_closed, calls = self._is_closed, True, set(self._calls)
        if not was_closed:
            atexit.unregister(self.close)
            self._loop.call_soon_threadsafe(self.house.log.end_feeds)
            wait(calls)
            self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        if self._failure and not was_closed:
            raise self._failure[0]

    def _forget(self, call: Future[Any]) -> None:
        with self._lock:
            self._calls.discard(call)

    def _run(self, opening: AbstractAsyncContextManager[House], opened: Future[Any]) -> None:
        async def keep_open() -> None:
            async with opening as house:
                opened.set_result((house, asyncio.get_running_loop()))
                await self._stop.wait()

        try:
            # asyncio.run would start a thread as it ends, which Python 3.12 forbids at exit.
            with closing(asyncio.new_event_loop()) as loop:
                loop.run_until_complete(keep_open())
                loop.run_until_complete(loop.shutdown_asyncgens())
        except BaseException as error:
            (self._failure.append if opened.done() else opened.set_exception)(error)


class _Blocking:
    """Every public member of the house or of a part of it, with `await` and `async for` taken off."""

    def __init__(self, background: _Background, target: object) -> None:
        self._background, self._target = background, target

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(name for name in dir(self._target) if not name.startswith("_"))})

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)
            member, background = getattr(self._target, name), self._background
            background.check()
            if inspect.iscoroutinefunction(member):
                return partial(background.call, member)
            if inspect.isasyncgenfunction(member):
                return partial(background.iterate, member)
            is_part = name in vars(self._target) and any(map(inspect.iscoroutinefunction, vars(type(member)).values()))
            return _Blocking(background, member) if is_part else member


if TYPE_CHECKING:
    # These only tell a type checker what `_Blocking` does.
    def _waits(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[Any, P], T]: ...
    def _as_is(method: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], T]: ...
    def _yields(
        method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
    ) -> Callable[Concatenate[Any, P], Generator[T, None, None]]: ...

    class _SyncLog:
        checkpoint = _waits(Log.checkpoint)
        witnessed_checkpoint = _waits(Log.witnessed_checkpoint)
        prove_consistency = _waits(Log.prove_consistency)
        feed = _yields(Log.feed)

    class _SyncReports:
        page = _waits(Reports.page)


class SyncHouse(_Blocking):
    """Made by `open_house_sync`: a `House` without `await`, which any number of threads may share."""

    if TYPE_CHECKING:
        origin: str
        rehearsal: bool
        verifier_keys: tuple[VerifierKey, ...]
        active_key: VerifierKey
        tables: Mapping[str, Table]
        health: Health
        log: _SyncLog
        reports: _SyncReports
        rules_id = _as_is(House.rules_id)
        issue_player_token = _as_is(House.issue_player_token)
        read_player_token = _as_is(House.read_player_token)
        open_tables = _waits(House.open_tables)
        seat_player = _waits(House.seat_player)
        find_client_seed = _waits(House.find_client_seed)
        play = _waits(House.play)
        play_many = _waits(House.play_many)
        cancel_request = _waits(House.cancel_request)
        transfer = _waits(House.transfer)
        set_table_status = _waits(House.set_table_status)
        set_player_status = _waits(House.set_player_status)
        refund_round = _waits(House.refund_round)
        get_refund = _waits(House.get_refund)
        get_balance = _waits(House.get_balance)
        get_wager = _waits(House.get_wager)
        get_player = _waits(House.get_player)
        exclude_player = _waits(House.exclude_player)
        set_loss_limit = _waits(House.set_loss_limit)
        get_round = _waits(House.get_round)
        get_round_by_request = _waits(House.get_round_by_request)
        find_commitment_ending = _waits(House.find_commitment_ending)
        list_rounds = _waits(House.list_rounds)
        find = _waits(House.find)
        list_events = _waits(House.list_events)
        list_wagers = _waits(House.list_wagers)
        retry_wager = _waits(House.retry_wager)
        replay = _waits(House.replay)
        get_evidence = _waits(House.get_evidence)

    def close(self) -> None:
        """Let the calls under way finish, then close the house. Safe to repeat. In a forked process it does nothing."""
        self._background.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _for_threads(opening: Callable[P, AbstractAsyncContextManager[House]]) -> Callable[P, SyncHouse]:
    @wraps(opening, assigned=())
    def open_house_sync(*args: P.args, **named: P.kwargs) -> SyncHouse:
        """Open a house now, from the arguments of `open_house`. It closes at `close`, after `with`, or at exit."""
        background = _Background(opening(*args, **named))
        return SyncHouse(background, background.house)

    return open_house_sync


open_house_sync = _for_threads(open_house)
