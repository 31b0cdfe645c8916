"""Callers in a browser: which web sites may call the service, and whom a host's own login vouches for."""

import inspect
import ipaddress
import re
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from baccarat.api.access import TOKEN_ROLE, Access, Caller
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_id, quote
from baccarat.house.keys.tokens import Bearer

_ORIGIN = re.compile(r"(https?)://([a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


# A player's id, alone or with their session for the operator's wallet.
Found = str | tuple[str, str] | None
FindPlayer = Callable[[Request], Found | Awaitable[Found]]

_found: ContextVar[Caller | Refusal] = ContextVar("found")


def parse_origin(text: str) -> str:
    """An origin as a browser sends it."""
    if not (match := _ORIGIN.fullmatch(text.strip().lower())):
        raise ValueError(f"{quote(text)} is not an origin, such as https://casino.example; give no path and no *")
    scheme, host, port = match.groups()
    return f"{scheme}://{host}" + (f":{port}" if port not in (None, _DEFAULT_PORTS[scheme]) else "")


def check_local(host: str, origin: str | None, allowed: Collection[str]) -> None:
    """Guard a server without API keys, which any page in the developer's browser could otherwise use."""
    # Another site can point its own name at 127.0.0.1, and is then the same origin as this server.
    if not _is_loopback(host):
        message = f"a server without API keys answers only to localhost, not to the host {quote(host)}"
        raise Refusal(Cause.SITE_NOT_ALLOWED, message)
    if origin is not None and origin not in (f"http://{host}", f"https://{host}", *allowed):
        message = f"the site {quote(origin)} is not among those of --cors-origin, or of asgi_app's origins"
        raise Refusal(Cause.SITE_NOT_ALLOWED, message)


def _check_own_site(headers: Mapping[str, str], allowed: Collection[str]) -> None:
    """Guard a login by cookie, which a browser also sends for another site's page. No page can set these headers."""
    origin, host = headers.get("origin"), headers.get("host")
    if relation := headers.get("sec-fetch-site"):
        is_own = relation in ("same-origin", "none")
    else:
        # Browsers leave that header out over plain HTTP. A POST with no origin either is not from a browser.
        is_own = origin in (None, f"http://{host}", f"https://{host}")
    if not is_own and origin not in allowed:
        site = f"the site {quote(origin)}" if origin else "another site"
        raise Refusal(Cause.SITE_NOT_ALLOWED, f"{site} may not use this login: it is not among asgi_app's origins")


def _is_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return "@" not in host and (name == "localhost" or ipaddress.ip_address(name).is_loopback)
    except ValueError:
        return False


def signed_in(player_id: str, wallet_token: str = "") -> Caller:
    return Caller(TOKEN_ROLE, "host-login", player_id, wallet_token)


class HostLogin(Access):
    """Takes no key and no token: the authorization header is the host's, to read or not."""

    def __init__(self, find_player: FindPlayer, origins: Collection[str]) -> None:
        super().__init__(())
        self._find_player, self._origins = find_player, origins

    async def ask(self, request: Request) -> Caller | Refusal:
        """Any other error of the host's function goes to the host's own handlers."""
        try:
            _check_own_site(request.headers, self._origins)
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

    def identify(self, authorization: str | None, read_token: Callable[[str], Bearer]) -> Caller:
        if isinstance(found := _found.get(), Refusal):
            raise found
        return found
