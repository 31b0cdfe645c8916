"""Callers whom the host's own login vouches for."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from baccarat.api.access import Access, Caller, Role
from baccarat.api.transport.sites import check_own_site
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_id

# A player's id, alone or with their session for the operator's wallet.
Found = str | tuple[str, str] | None
FindPlayer = Callable[[Request], Found | Awaitable[Found]]

_found: ContextVar[Caller | Refusal] = ContextVar("found")


def signed_in(player_id: str, wallet_token: str = "") -> Caller:
    return Caller(Role.PLAY, "host-login", player_id, wallet_token)


class HostLogin(Access):
    """Takes no key and no token: the authorization header is the host's, to read or not."""

    def __init__(self, find_player: FindPlayer, origins: Collection[str]) -> None:
        super().__init__(())
        self._find_player, self._origins = find_player, origins

    async def ask(self, request: Request) -> Caller | Refusal:
        """Any other error of the host's function goes to the host's own handlers."""
        try:
            check_own_site(request.headers, self._origins)
            if inspect.iscoroutinefunction(self._find_player):
                found: object = self._find_player(request)
            else:
                # It may wait for a database, and the house plays on this loop.
                found = await run_in_threadpool(self._find_player, request)
            found = await found if inspect.isawaitable(found) else found
            player_id, wallet_token = found if isinstance(found, tuple) else (found, "")
            if player_id is None or player_id == "":
                return Refusal(Cause.CREDENTIAL_MISSING, "nobody is signed in; sign in to the site first")
            if not isinstance(player_id, str):
                raise TypeError(f"the login function must return a str or None, not {type(player_id).__name__}")
            check_id(player_id, "player_id")
        except Refusal as refusal:
            return refusal
        return signed_in(player_id, wallet_token)

    @contextmanager
    def answering(self, found: Caller | Refusal) -> Iterator[None]:
        """Within one request. A refusal waits for the dispatcher, which words it in the caller's protocol."""
        earlier = _found.set(found)
        try:
            yield
        finally:
            _found.reset(earlier)

    def identify(self, authorization: str | None, read_token: Callable[[str], tuple[str, str]]) -> Caller:
        if isinstance(found := _found.get(), Refusal):
            raise found
        return found
