"""The HTTP port: the services, the log's tiles, and the pages."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from baccarat.api.demo import admit_guest
from baccarat.api.dispatch import Dispatcher
from baccarat.api.limits.buffers import ARRIVAL_SECONDS
from baccarat.api.transport import tiles
from baccarat.api.transport.connect import ConnectApp, path_within, refusal_response
from baccarat.api.transport.host_login import HostLogin
from baccarat.api.transport.sites import check_local
from baccarat.base.refusals import Refusal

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
        self._dispatcher = dispatcher
        self._origins = origins
        self._services: Any = ConnectApp(dispatcher)
        self._login = dispatcher.access if isinstance(dispatcher.access, HostLogin) else None
        self._config = _config(dispatcher, origins, demo)
        self._pages = _pages(dispatcher, self._config, demo)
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
            "content-security-policy": " ".join([_POLICY, *origins]),
            "x-content-type-options": "nosniff",
            "referrer-policy": "same-origin",
            # The modules of two releases must never mix.
            "cache-control": "no-cache",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        app: ASGIApp = self._with_cors
        if scope["type"] != "http":
            app = WebSocketClose() if scope["type"] == "websocket" else self._pages
        elif self._dispatcher.access.is_open:
            headers = Headers(scope=scope)
            try:
                check_local(headers.get("host", ""), headers.get("origin"), self._origins)
            except Refusal as refusal:
                app = refusal_response(refusal)
        await app(scope, receive, send_with_headers)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, login = path_within(scope), self._login
        call = self._dispatcher.calls.get(path) or tiles.call_at(path)
        services = partial(tiles.serve_log, self._dispatcher, path) if path.startswith(tiles.PREFIX) else self._services
        if login and call and call.roles is not None:
            with login.answering(await login.ask(Request(scope))):
                await services(scope, receive, send)
        elif login and path == "/config.json":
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


def _config(dispatcher: Dispatcher, origins: Sequence[str], demo: bool) -> dict[str, object]:
    return {
        "demo": demo,
        "rehearsal": dispatcher.house.rehearsal,
        "open": dispatcher.access.is_open,
        "origins": list(origins),
    }


def _pages(dispatcher: Dispatcher, config: dict[str, object], demo: bool) -> Starlette:
    async def guest(request: Request) -> Response:
        body = b""
        try:
            async with asyncio.timeout(ARRIVAL_SECONDS):
                async for chunk in request.stream():
                    if len(body := body + chunk) > MAX_GUEST_BYTES:
                        break
            return JSONResponse(admit_guest(dispatcher.house, body[:MAX_GUEST_BYTES]))
        except Refusal as refusal:
            return refusal_response(refusal)
        except (ClientDisconnect, TimeoutError):
            return Response(status_code=408)

    routes = [
        Route("/", lambda _: FileResponse(_WEB / "index.html")),
        Route("/replay", lambda _: FileResponse(_WEB / "replay.html")),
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
