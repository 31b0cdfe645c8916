"""The HTTP port, on our own server or mounted in a host's: the services, the log's tiles, and the pages."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from baccarat.api.access import Access
from baccarat.api.dispatch import Dispatcher
from baccarat.api.limits import ARRIVAL_SECONDS
from baccarat.api.transport import tiles
from baccarat.api.transport.connect import ConnectApp, path_within, refusal_response
from baccarat.api.transport.sites import FindPlayer, HostLogin, check_local, parse_origin, signed_in
from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.canonical import parse_json
from baccarat.house.house import House

# In the demo, anyone who sends a secret becomes a guest with play money.
WELCOME_CREDITS = 10_000
MIN_SECRET_CHARACTERS = 32
MAX_SECRET_CHARACTERS = 128
MAX_GUEST_BYTES = 1024
PREFLIGHT_SECONDS = 7200

_WEB = Path(__file__).parents[2] / "web"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; frame-ancestors 'self'"
)
_REQUEST_HEADERS = (
    *("authorization", "content-type", "content-encoding", "traceparent", "tracestate"),
    *("connect-protocol-version", "connect-timeout-ms", "grpc-timeout", "x-grpc-web", "x-user-agent"),
)
_RESPONSE_HEADERS = ("grpc-status", "grpc-message", "grpc-status-details-bin")


class HttpApp:
    """`origins` are the other sites whose pages may call the services, and frame ours."""

    def __init__(self, dispatcher: Dispatcher, origins: Sequence[str] = (), *, demo: bool = False) -> None:
        house = cast(House, dispatcher.house)
        self._dispatcher = dispatcher
        self._origins = origins
        self._services: Any = ConnectApp(dispatcher)
        self._login = dispatcher.access if isinstance(dispatcher.access, HostLogin) else None
        is_open = dispatcher.access.is_open
        self._config = {"demo": demo, "rehearsal": house.rehearsal, "open": is_open, "origins": list(origins)}
        self._pages = _pages(house, self._config, demo)
        self._with_cors = CORSMiddleware(
            self._route,
            allow_origins=origins,
            allow_methods=("GET", "POST"),
            allow_headers=_REQUEST_HEADERS,
            allow_credentials=self._login is not None,
            expose_headers=_RESPONSE_HEADERS,
            max_age=PREFLIGHT_SECONDS,
        )
        self._headers = {
            b"content-security-policy": " ".join([_POLICY, *origins]).encode(),
            b"x-content-type-options": b"nosniff",
            b"referrer-policy": b"same-origin",
            # A browser must never run cached scripts of one release beside those of another.
            b"cache-control": b"no-cache",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*(self._headers | dict(message["headers"])).items()]
            await send(message)

        if scope["type"] != "http":
            await (WebSocketClose() if scope["type"] == "websocket" else self._pages)(scope, receive, send)
            return
        # `FastAPI(root_path=…)` puts a proxy's prefix in the root alone, where ASGI has it in the path too.
        if not f"{scope['path']}/".startswith(f"{scope.get('root_path', '')}/"):
            scope = {**scope, "path": scope.get("app_root_path", scope["root_path"]) + scope["path"]}
        app: ASGIApp = self._with_cors
        if self._dispatcher.access.is_open:
            headers = Headers(scope=scope)
            try:
                check_local(headers.get("host", ""), headers.get("origin"), self._origins)
            except Refusal as refusal:
                app = refusal_response(refusal)
        if scope["method"] == "OPTIONS" or app is not self._with_cors:
            await self._dispatcher.queue(None, {})
        await app(scope, receive, send_with_headers)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, login = path_within(scope), self._login
        call = self._dispatcher.calls.get(path) or tiles.call_at(path)
        services = partial(tiles.serve_log, self._dispatcher, path) if path.startswith(tiles.PREFIX) else self._services
        if login and call and call.roles is not None:
            with login.answering(await login.ask(Request(scope))):
                await self._dispatcher.queue(call, {})
                await services(scope, receive, send)
            return
        await self._dispatcher.queue(call, Headers(scope=scope))
        if login and path == "/config.json":
            found = await login.ask(Request(scope))
            config = self._config | {"playerId": None if isinstance(found, Refusal) else found.player_id}
            await JSONResponse(config, headers={"cache-control": "private, no-store"})(scope, receive, send)
        elif path.startswith(("/baccarat.", tiles.PREFIX)):
            await services(scope, receive, send)
        elif not path:
            # The pages' links are relative, so the prefix needs its slash.
            await RedirectResponse(f"./{quote(scope['path'].rpartition('/')[2])}/")(scope, receive, send)
        else:
            await self._pages(scope, receive, send)


def _pages(house: House, config: dict[str, Any], demo: bool) -> Starlette:
    async def guest(request: Request) -> Response:
        body = b""
        try:
            async with asyncio.timeout(ARRIVAL_SECONDS):
                async for chunk in request.stream():
                    if len(body := body + chunk) > MAX_GUEST_BYTES:
                        break
            return JSONResponse(_admit_guest(house, body[:MAX_GUEST_BYTES]))
        except Refusal as refusal:
            return refusal_response(refusal)
        except (ClientDisconnect, TimeoutError):
            return Response(status_code=408)

    routes = [
        Route("/", lambda _: FileResponse(_WEB / "index.html")),
        Route("/replay", lambda _: FileResponse(_WEB / "replay.html")),
        Route("/desk", lambda _: FileResponse(_WEB / "desk.html")),
        Route("/openapi.json", lambda _: FileResponse(_WEB / "openapi.json")),
        Route("/config.json", lambda _: JSONResponse(config)),
        Mount("/assets", StaticFiles(directory=_WEB / "assets", check_dir=False)),
    ]
    if demo:
        routes.append(Route("/demo/guest", guest, methods=["POST"]))
    slashed = [
        Route(f"{each.path}/", _drop_slash, methods=each.methods)
        for each in routes
        if isinstance(each, Route) and each.path != "/"
    ]
    app = Starlette(routes=[*routes, *slashed])
    # Starlette's own redirects are absolute, and so lead out of a proxy's prefix.
    app.router.redirect_slashes = False
    return app


async def _drop_slash(request: Request) -> Response:
    name, query = request.scope["path"].split("/")[-2], request.scope["query_string"].decode("latin-1")
    return RedirectResponse(f"../{name}?{query}" if query else f"../{name}")


def _admit_guest(house: House, body: bytes) -> dict[str, str]:
    """A token for the guest that a secret stands for. The id shows on screen, and does not give the secret away."""
    try:
        secret = parse_json(body.decode())["secret"]
    except (ValueError, KeyError, TypeError):
        secret = None
    if not isinstance(secret, str) or not MIN_SECRET_CHARACTERS <= len(secret) <= MAX_SECRET_CHARACTERS:
        message = f'send {{"secret": "…"}}, with {MIN_SECRET_CHARACTERS} to {MAX_SECRET_CHARACTERS} random characters'
        raise Refusal(Cause.FIELD_INVALID, message, "secret")
    player_id = "guest-" + hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:16]
    issued = house.issue_player_token(player_id)
    return {"playerId": player_id, "token": issued.token, "expiresAt": f"{issued.expires_at:%Y-%m-%dT%H:%M:%SZ}"}


def asgi_app(
    house: House | Callable[[], House], access: Access | FindPlayer, *, origins: Iterable[str] = ()
) -> ASGIApp:
    """Connect, gRPC-Web and the pages, to mount under any prefix and serve on the loop that opened the house.

    `house` may be a function that gives it, for a host that mounts first and opens the house in its lifespan.
    `access` may be the host's own function from a request to a player's id, or to None if nobody is signed in; that
    player has a player token's rights. `origins` are the other sites whose pages may call the services, and frame ours.
    """
    if isinstance(origins, str):
        raise TypeError("origins is a list of sites; put this one in a list")
    sites = [parse_origin(each) for each in origins]
    if not isinstance(access, Access) and not callable(access):
        raise TypeError(f"access must be an Access or a function of a request, not {type(access).__name__}")
    admitting = access if isinstance(access, Access) else HostLogin(access, sites)

    @lru_cache(maxsize=1)
    def app_of(opened: House) -> HttpApp:
        _check_house(opened, admitting)
        return HttpApp(Dispatcher(opened, admitting), sites)

    if not callable(house) or hasattr(house, "__aenter__"):
        return app_of(house)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await app_of(house())(scope, receive, send)

    return app


def _check_house(house: object, access: Access) -> None:
    if not isinstance(house, House):
        raise TypeError(f"asgi_app needs the house of `async with open_house(...)`, not a {type(house).__name__}")
    if isinstance(access, HostLogin) and not any(signed_in("anyone").may_use(t.rules) for t in house.tables.values()):
        raise ValueError(
            "a signed-in player cannot play where the host keeps the money: "
            'give a table wallet = "credits" or "operator"'
        )
