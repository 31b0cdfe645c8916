"""What happens to every call, on any transport: credential, role, limits, handler, refusal."""

import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Generic

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from typing_extensions import TypeVar

from baccarat.api.access import ANONYMOUS, Access, Caller, Role
from baccarat.api.calls import Call, calls_of
from baccarat.api.limits.buffers import SMALL_REQUEST_BYTES, Admitted, Arriving, Litter
from baccarat.api.limits.counting import count_binary
from baccarat.api.limits.token_rate import TokenRate, cost_in_slips
from baccarat.api.messages.strict_json import read_json
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import printable
from baccarat.house.archive import Archive
from baccarat.house.failures import as_refusal
from baccarat.house.house import House

MAX_FAULT_CHARACTERS = 400

H = TypeVar("H", bound=Archive, default=House, covariant=True)

logger = logging.getLogger(__name__)


class Json(bytes):
    """A request in protobuf's JSON mapping. Plain bytes are in its binary form."""


# Requests stay encoded until the caller is admitted, and so a malformed one gets a proper refusal.
Encoded = bytes | Json


@dataclass(slots=True)
class Attempt:
    """One call, as far as it got."""

    call: Call
    headers: Mapping[str, str]
    started: float
    caller: Caller = ANONYMOUS
    request: Any = None
    response: Any = None
    refusal: Refusal | None = None
    # The caller left, or their deadline passed. A slip may play all the same.
    abandoned: bool = False
    held_bytes: int = 0


class Dispatcher(Generic[H]):
    """`observers` are told of each call as it ends."""

    def __init__(self, house: H, access: Access, observers: Sequence[Callable[[Attempt], None]] = ()) -> None:
        self.house = house
        self.calls = calls_of(house)
        self.access = access
        self.arriving = Arriving()
        self.litter = Litter()
        self._admitted = Admitted()
        self._token_rate = TokenRate()
        self._observers = observers

    @asynccontextmanager
    async def receiving(self, call: Call, headers: Mapping[str, str]) -> AsyncIterator[Callable[[int], None]]:
        """For a transport to read a request in, as in `Arriving.one`. A caller who may not call is refused first."""
        attempt = Attempt(call, headers, time.monotonic())
        try:
            self._admit(attempt)
            async with self.arriving.one() as count:
                yield count
        except Refusal as refusal:
            self._fail(attempt, refusal)

    async def answer(self, call: Call, headers: Mapping[str, str], request: Encoded) -> Message:
        """The call's response. Raises only `Refusal`."""
        attempt = Attempt(call, headers, time.monotonic())
        try:
            response: Message = await self._start(attempt, request)
        except BaseException as error:
            self._fail(attempt, error)
            raise
        attempt.response = response
        self._tell(attempt)
        return response

    async def stream(self, call: Call, headers: Mapping[str, str], request: Encoded) -> AsyncGenerator[Message, None]:
        """The responses of a call that streams. Raises only `Refusal`."""
        attempt = Attempt(call, headers, time.monotonic())
        try:
            async with aclosing(self._start(attempt, request)) as responses:
                async for response in responses:
                    yield response
        except BaseException as error:
            self._fail(attempt, error)
            raise
        self._tell(attempt)

    def _admit(self, attempt: Attempt) -> None:
        call = attempt.call
        if call.roles is not None:
            attempt.caller = self.access.identify(attempt.headers.get("authorization"), self.house.open_player_token)
            _check_role(call.name, call.roles, attempt.caller)
        if attempt.caller.player_id:
            self._token_rate.check(attempt.caller.player_id)

    def _start(self, attempt: Attempt, request: Encoded) -> Any:
        self.litter.add(len(request))
        self._admit(attempt)
        attempt.held_bytes = self._admitted.take(len(request))
        try:
            attempt.request = _decode(attempt.call, request)
        finally:
            if attempt.caller.player_id:
                self._token_rate.spend(attempt.caller.player_id, cost_in_slips(attempt.request, len(request)))
        return attempt.call.handler(self.house, attempt.caller, attempt.request)

    def _fail(self, attempt: Attempt, error: BaseException) -> None:
        if not isinstance(error, Exception):
            attempt.abandoned = True
            self._tell(attempt)
            return
        if not isinstance(error, Refusal):
            logger.error("%s failed", attempt.call.name, exc_info=error)
        attempt.refusal = as_refusal(error)
        self._tell(attempt)
        raise as_refusal(error) from None

    def _tell(self, attempt: Attempt) -> None:
        self._admitted.give_back(attempt.held_bytes)
        for observer in self._observers:
            observer(attempt)


def _check_role(name: str, roles: frozenset[Role], caller: Caller) -> None:
    if caller.role not in roles:
        held = "is a player token" if caller.player_id else f"has {caller.role}"
        raise Refusal(Cause.NOT_ALLOWED, f"{name} needs the role {' or '.join(sorted(roles))}; this credential {held}")


def _decode(call: Call, request: Encoded) -> Message:
    name = call.request_type.DESCRIPTOR.name
    if call.roles is None and len(request) > SMALL_REQUEST_BYTES:
        raise Refusal(Cause.MESSAGE_MALFORMED, f"the request is not a {name}: it has over {SMALL_REQUEST_BYTES} bytes")
    try:
        if not isinstance(request, Json):
            count_binary(request, call.request_type.DESCRIPTOR)
            return call.request_type.FromString(request)
        return read_json(request, call.request_type)
    except (DecodeError, UnicodeError):
        raise Refusal(Cause.MESSAGE_MALFORMED, f"the request is not a {name}, or its text is not UTF-8") from None
    except (json_format.ParseError, ValueError, TypeError, OverflowError) as error:
        fault = printable(" ".join(str(error)[:MAX_FAULT_CHARACTERS].split()))
        raise Refusal(Cause.MESSAGE_MALFORMED, f"the request is not a {name}: {fault}") from None
