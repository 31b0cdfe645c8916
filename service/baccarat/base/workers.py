"""Work on other threads and in other processes."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import Any, TypeVar

from baccarat.base.process import collect_garbage_seldom

T = TypeVar("T")
Part = TypeVar("Part")


def map_in_order(work: Callable[[Part], T], parts: Iterable[Part], jobs: int) -> Generator[T, None, None]:
    """What `work` makes of each part, in so many processes. Only a few parts are in memory at a time."""
    if jobs == 1:
        yield from map(work, parts)
        return
    with futures.ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_process) as pool:
        pending: deque[Future[T]] = deque()
        for part in parts:
            pending.append(pool.submit(work, part))
            if len(pending) > 2 * jobs:
                yield pending.popleft().result()
        yield from (each.result() for each in pending)


def _start_process() -> None:
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_seldom()


class Workers:
    """`count` threads start at once. While all are busy, more start, up to `most`.

    `ThreadPoolExecutor` refuses work once the main thread has ended, while a host may still be playing or closing.
    """

    def __init__(self, name: str, count: int, most: int = 0) -> None:
        self._name, self._most = name, most
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._threads: list[Thread] = []
        self._idle = Semaphore(count)
        for _ in range(count):
            self._start()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        outcome: Future[T] = Future()
        self._jobs.put((job, outcome))
        if not self._idle.acquire(blocking=False) and len(self._threads) < self._most:
            # At exit, Python 3.12 starts no thread. The job then waits for one that is there.
            with suppress(RuntimeError):
                self._start()
        return outcome

    def stop(self, *, wait: bool = True) -> None:
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads if wait else ():
            thread.join()

    def _start(self) -> None:
        (thread := Thread(target=self._work, name=self._name, daemon=True)).start()
        self._threads.append(thread)

    def _work(self) -> None:
        for job, outcome in iter(self._jobs.get, None):
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(job())
                except BaseException as error:
                    outcome.set_exception(error)
            self._idle.release()
