"""What happens to every call, on any transport: credential, role, limits, handler, refusal."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import Message

from baccarat.api.access import ANONYMOUS, Access, Caller
from baccarat.api.calls import Call, calls_in
from baccarat.api.handlers import admin, audit, game, player, support
from baccarat.api.limits import Admitted, Arriving, Garbage, TokenRate, Turns, cost_in_slips
from baccarat.api.parsing import parse_request
from baccarat.base.refusals import Refusal
from baccarat.house.archive import Archive
from baccarat.house.failures import as_refusal
from baccarat.house.house import House
from baccarat.v1 import rehearsal_pb2

SERVICES = (game.SERVICE, audit.SERVICE, admin.SERVICE, player.SERVICE, support.SERVICE)
CALLS = calls_in(*SERVICES)
REHEARSAL_CALLS = calls_in(rehearsal_pb2.DESCRIPTOR.services_by_name["RehearsalService"])

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Attempt:
    """One call, as far as it got."""

    call: Call
    headers: Mapping[str, str]
    started: float = field(default_factory=time.monotonic)
    caller: Caller = ANONYMOUS
    request: Any = None
    response: Any = None
    refusal: Refusal | None = None
    # The caller left, or their deadline passed. A slip may play all the same.
    abandoned: bool = False
    held_bytes: int = 0

    @property
    def code(self) -> str:
        return self.refusal.cause.code if self.refusal else "CANCELLED" if self.abandoned else "OK"


class Dispatcher:
    """Requests come still encoded, and are parsed only once their caller is admitted.

    `observers` are told of each call as it ends.
    """

    def __init__(self, house: Archive, access: Access) -> None:
        self.house = house
        served = CALLS + (REHEARSAL_CALLS if isinstance(house, House) and house.rehearsal else ())
        self.calls = {f"/{call.service}/{call.name}": call for call in served if call.is_served_by(house)}
        self.access = access
        self.arriving = Arriving()
        self.garbage = Garbage()
        self._admitted = Admitted()
        self._token_rate = TokenRate()
        # Apart, so that a flood of one kind does not hold up the pages.
        self._refused, self._public, self._others = Turns(), Turns(), Turns()
        self.observers: list[Callable[[Attempt], None]] = []

    async def queue(self, call: Call | None, headers: Mapping[str, str]) -> None:
        """For a transport to await first. Unless its credential is admitted, a request waits its turn."""
        turns = self._public if call else self._others
        if call and call.roles is not None:
            with suppress(Refusal):
                self._admit(Attempt(call, headers))
                return
            turns = self._refused
        await turns.wait()

    @asynccontextmanager
    async def receiving(self, call: Call, headers: Mapping[str, str]) -> AsyncIterator[Callable[[int], None]]:
        """For a transport to read a request in, as in `Arriving.one`. A caller who may not call is refused first."""
        attempt = Attempt(call, headers)
        try:
            self._admit(attempt)
            async with self.arriving.one() as count:
                yield count
        except Refusal as refusal:
            self._fail(attempt, refusal)

    async def answer(self, call: Call, headers: Mapping[str, str], request: bytes) -> Message:
        """The call's response. Raises only `Refusal`."""
        attempt = Attempt(call, headers)
        try:
            response: Message = await self._start(attempt, request)
        except BaseException as error:
            self._fail(attempt, error)
            raise
        attempt.response = response
        # The transport sends the answer first, so the caller does not wait for logs and metrics.
        asyncio.get_running_loop().call_soon(self._end, attempt)
        return response

    async def stream(self, call: Call, headers: Mapping[str, str], request: bytes) -> AsyncGenerator[Message, None]:
        """The responses of a call that streams. Raises only `Refusal`."""
        attempt = Attempt(call, headers)
        try:
            async with aclosing(self._start(attempt, request)) as responses:
                async for response in responses:
                    # The key may have been revoked since. A quiet feed's heartbeat comes here too.
                    self._admit(attempt)
                    yield response
        except BaseException as error:
            self._fail(attempt, error)
            raise
        self._end(attempt)

    def _admit(self, attempt: Attempt) -> None:
        call = attempt.call
        if call.roles is not None:
            attempt.caller = self.access.identify(attempt.headers.get("authorization"), self.house.open_player_token)
            if attempt.caller.role not in call.roles:
                raise attempt.caller.refusal(call.roles, call.name)
        if attempt.caller.player_id:
            self._token_rate.check(attempt.caller.player_id)

    def _start(self, attempt: Attempt, request: bytes) -> Any:
        self.garbage.add(len(request))
        self._admit(attempt)
        attempt.held_bytes = self._admitted.take(len(request))
        try:
            attempt.request = parse_request(attempt.call, request)
        finally:
            if attempt.caller.player_id:
                self._token_rate.spend(attempt.caller.player_id, cost_in_slips(attempt.request, len(request)))
        return attempt.call.handler(self.house, attempt.caller, attempt.request)

    def _fail(self, attempt: Attempt, error: BaseException) -> None:
        if not isinstance(error, Exception):
            attempt.abandoned = True
            self._end(attempt)
            return
        if not isinstance(error, Refusal):
            logger.error("%s failed", attempt.call.name, exc_info=error)
        attempt.refusal = as_refusal(error)
        self._end(attempt)
        raise as_refusal(error) from None

    def _end(self, attempt: Attempt) -> None:
        self._admitted.give_back(attempt.held_bytes)
        for observer in self.observers:
            observer(attempt)
