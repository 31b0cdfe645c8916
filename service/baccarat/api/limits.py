"""What callers may take of a replica: the bytes of requests that it holds, and a player token's rate of calls."""

import asyncio
import gc
import math
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from baccarat.base.refusals import Cause, Refusal
from baccarat.machine.decide import MAX_BATCH_ORDERS

MAX_REQUEST_BYTES = 1024 * 1024
ARRIVAL_SECONDS = 10
ROOM_SECONDS = 0.5
MAX_ARRIVING_BYTES = 32 * 1024 * 1024
MAX_ADMITTED_BYTES = 16 * 1024 * 1024
BYTES_BETWEEN_COLLECTIONS = 16 * 1024 * 1024
# Any single slip is smaller. The house's own queue bounds these, so large requests never crowd them out.
SMALL_REQUEST_BYTES = 4096
TURN_SECONDS = 0.001
MAX_WAITING_STRANGERS = 4096

# A player's tokens share one allowance on each replica, counted in slips.
SLIPS_PER_SECOND = 50
BURST_SLIPS = 500
BYTES_PER_SLIP = 1024
LISTED_ROUNDS_PER_SLIP = 10
MAX_PLAYERS = 50_000
LIMIT_NAME = "TOKEN_RATE"


class Turns:
    """Strangers go on one at a time, so that a flood of them waits, and leaves the event loop to everyone else."""

    def __init__(self) -> None:
        self._turn, self._waiting = asyncio.Lock(), 0

    async def wait(self) -> None:
        # Each who waits holds memory, so past the limit it is cheaper to answer.
        if self._waiting < MAX_WAITING_STRANGERS:
            self._waiting += 1
            try:
                await self._turn.acquire()
            finally:
                self._waiting -= 1
            asyncio.get_running_loop().call_later(TURN_SECONDS, self._turn.release)


class Arriving:
    """Requests that are still on their way. Past the limit the oldest is refused, since honest ones arrive quickly."""

    def __init__(self, max_bytes: int = MAX_ARRIVING_BYTES) -> None:
        self._max_bytes = max_bytes
        self._sizes: dict[asyncio.Timeout, int] = {}
        self._total = 0
        self._turn, self._one_left = asyncio.Lock(), asyncio.Event()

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
        """Waits in turn, and only briefly: a burst of honest requests clears by itself, and stalled ones never do."""
        patience = asyncio.timeout(ROOM_SECONDS)
        # Those that give up do so one by one, or they would all push in at once.
        async with self._turn:
            if self._total + size <= self._max_bytes:
                return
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


class Garbage:
    """Runs the garbage collector after every so many bytes of large requests.

    A refused request can live on in its error's traceback, and the collector's own trigger counts objects, not bytes.
    """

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


class TokenRate:
    """A call goes through while any allowance is left and is paid for afterwards, so the largest call fits too."""

    def __init__(self, clock: Callable[[], float] = time.monotonic, max_players: int = MAX_PLAYERS) -> None:
        self._clock, self._max_players = clock, max_players
        # When each player's allowance is whole again. The player who has been quiet longest comes first.
        self._whole_at: OrderedDict[str, float] = OrderedDict()

    def __len__(self) -> int:
        return len(self._whole_at)

    def check(self, player_id: str) -> None:
        wait = self._whole_at.get(player_id, -math.inf) - self._clock() - BURST_SLIPS / SLIPS_PER_SECOND
        if wait > 0:
            wait_ms = math.ceil(wait * 1000)
            message = (
                f"a player's tokens may send {SLIPS_PER_SECOND} slips or calls a second; try again in {wait_ms} ms"
            )
            # Every released client waits and tries again on this reason, and on no other of its code.
            raise Refusal(Cause.OVERLOADED, message, limit=LIMIT_NAME, retry_ms=str(wait_ms))

    def spend(self, player_id: str, slips: int) -> None:
        now, whole_at = self._clock(), self._whole_at
        whole_at[player_id] = max(now, whole_at.pop(player_id, now)) + slips / SLIPS_PER_SECOND
        while len(whole_at) > self._max_players or next(iter(whole_at.values())) < now:
            whole_at.popitem(last=False)


def cost_in_slips(request: Any, size: int) -> int:
    """`request` is None if its `size` bytes could not be read."""
    slips, listed = len(getattr(request, "slips", ())), getattr(request, "page_size", 0)
    return min(MAX_BATCH_ORDERS, max(1, slips, size // BYTES_PER_SLIP, listed // LISTED_ROUNDS_PER_SLIP))
