"""The bytes of requests that a replica holds, over all its ports and callers."""

import asyncio
import gc
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from baccarat.base.refusals import Cause, Refusal

ARRIVAL_SECONDS = 10
ROOM_SECONDS = 0.5
MAX_ARRIVING_BYTES = 32 * 1024 * 1024
MAX_ADMITTED_BYTES = 16 * 1024 * 1024
BYTES_BETWEEN_COLLECTIONS = 16 * 1024 * 1024
# Any single slip is smaller. The house's own queue bounds these, so large requests never crowd them out.
SMALL_REQUEST_BYTES = 4096


class Arriving:
    """Requests that are still on their way. The oldest gives way, since an honest one takes a moment."""

    def __init__(self, max_bytes: int = MAX_ARRIVING_BYTES) -> None:
        self._max_bytes = max_bytes
        self._sizes: dict[asyncio.Timeout, int] = {}
        self._total = 0
        self._line, self._one_left = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def one(self, seconds: float | None = ARRIVAL_SECONDS) -> AsyncIterator[Callable[[int], None]]:
        """Gives a function to call with the bytes that arrive. Raises `TimeoutError` after `seconds`, or `Refusal`."""
        timeout = asyncio.timeout(seconds)
        try:
            async with timeout:
                self._sizes[timeout] = 0
                yield lambda size: self._add(timeout, size)
        except TimeoutError:
            if timeout in self._sizes:
                raise
            raise _too_many("are arriving") from None
        finally:
            self._total -= self._sizes.pop(timeout, 0)
            self._one_left.set()

    async def wait_for_room(self, size: int) -> None:
        """In turn, and for a moment only: a burst of honest requests clears by itself, and stalled ones never do."""
        patience = asyncio.timeout(ROOM_SECONDS)
        # Those that give up do so one by one, or they would all push in at once.
        async with self._line:
            with suppress(TimeoutError):
                async with patience:
                    while self._total + size > self._max_bytes:
                        self._one_left.clear()
                        await self._one_left.wait()

    def _add(self, timeout: asyncio.Timeout, size: int) -> None:
        if timeout not in self._sizes:
            raise _too_many("are arriving")
        self._sizes[timeout] += size
        self._total += size
        while self._total > self._max_bytes:
            oldest = next(iter(self._sizes))
            self._total -= self._sizes.pop(oldest)
            if not oldest.expired():
                oldest.reschedule(0)


class Admitted:
    """Large requests that have arrived whole and wait for their answers."""

    def __init__(self) -> None:
        self._total = 0

    def take(self, size: int) -> int:
        """The bytes to give back when the call ends."""
        if size <= SMALL_REQUEST_BYTES:
            return 0
        if self._total + size > MAX_ADMITTED_BYTES:
            raise _too_many("are under way")
        self._total += size
        return size

    def give_back(self, size: int) -> None:
        self._total -= size


class Litter:
    """A refused request lives on in its error's traceback, and the garbage collector counts objects, not bytes."""

    def __init__(self) -> None:
        self._total = 0

    def add(self, size: int) -> None:
        if size > SMALL_REQUEST_BYTES:
            self._total += size
            if self._total > BYTES_BETWEEN_COLLECTIONS:
                self._total = 0
                gc.collect()


def _too_many(state: str) -> Refusal:
    return Refusal(Cause.OVERLOADED, f"too many large requests {state}; try again shortly")
