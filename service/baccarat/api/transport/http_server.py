"""An ASGI application on uvicorn, in the running event loop."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from baccarat.api.transport.http_connections import Connection, Connections
from baccarat.api.transport.listening import STOP_GRACE_SECONDS, Address, Tls

BACKLOG = 2048
# Longer than the minute that proxies keep an idle connection, so that they are the ones to close it.
KEEP_ALIVE_SECONDS = 75


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[Any]:  # type: ignore[override]
        """Signals are the command's to handle."""
        return nullcontext()


@asynccontextmanager
async def serve_http(
    app: ASGIApp, address: Address, max_connections: int, tls: Tls | None = None, max_age_seconds: int | None = None
) -> AsyncIterator[Address]:
    """Serve until the block ends, then let the calls in flight finish. Gives the bound address."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        # Its warnings are a line for each malformed request, from anyone.
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=STOP_GRACE_SECONDS,
    )
    config.load()
    context = tls.context() if tls else None
    server, port = _Server(config), Connections(max_connections, address.flag)

    def protocol(peer: socket.socket) -> Connection:
        return Connection(port, peer, max_age_seconds, config=config, server_state=server.server_state, app_state={})

    with _bind(address) as listener:
        bound = replace(address, port=listener.getsockname()[1])
        serving = asyncio.create_task(server.serve([]))
        accepting = asyncio.create_task(port.accept(listener, context, protocol))
        try:
            yield bound
        finally:
            accepting.cancel()
            await asyncio.wait([accepting])
            listener.close()
            server.should_exit = True
            await serving


def _bind(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server(
            (address.host, address.port), family=family, backlog=BACKLOG, dualstack_ipv6=address.host == "::"
        )
    except OSError:
        raise address.unavailable() from None
    # Accepted sockets inherit this. Without it, a reply's body would wait for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
