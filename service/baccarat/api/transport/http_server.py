"""An ASGI application on uvicorn, with limits on its connections and on what each may send and wait for."""

import asyncio
import logging
import math
import re
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import httptools
import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from baccarat.api.transport.listening import STOP_GRACE_SECONDS, Address, Tls

BACKLOG = 2048
# Longer than the minute that proxies keep an idle connection, so that they are the ones to close it.
KEEP_ALIVE_SECONDS = 75
# From connecting to the end of the first request's headers, the TLS handshake included.
HEAD_SECONDS = 10
MAX_HEADERS = 100
MAX_HEAD_BYTES = 32 * 1024
MAX_PIPELINED = 8
# A turn of the event loop reads from every ready connection before any request can be refused.
READ_BYTES = 8192
# TLS reads all that the kernel holds for a connection, and keeps room for as much. This bounds what it holds.
TLS_RECEIVE_BYTES = 16 * 1024
# Long bodies share this rate, so that turns stay short for everyone else. Refused ones count too: they are read to
# the end, since most clients hear a refusal only then.
BODY_BYTES_PER_SECOND = 16 * 1024 * 1024
BODY_BURST_SECONDS = 0.05
ACCEPTS_PER_TURN = 8
ACCEPT_PAUSE_SECONDS = 0.1
WARNING_SECONDS = 60

# A server may ignore an offer to upgrade, which Java's client and `curl --http2` make. httptools would drop the body.
_UPGRADE_HEADER = re.compile(rb"((?:[^\r\n]++\r\n)*?)upgrade:", re.IGNORECASE)

logger = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[Any]:  # type: ignore[override]
        """Signals are the command's to handle."""
        return nullcontext()


@asynccontextmanager
async def serve_http(
    app: ASGIApp, address: Address, max_connections: int, tls: Tls | None = None, max_age_seconds: int | None = None
) -> AsyncIterator[Address]:
    """Serve until the block ends, then let the calls in flight finish. Gives the bound address."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        await scope["state"].pop("connection").answer(app, scope, receive, send)

    config = uvicorn.Config(
        answer,
        interface="asgi3",
        http="httptools",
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
        # The client then connects again, and so finds new replicas.
        limit_connection_max_age=max_age_seconds,
    )
    config.load()
    server, uvicorns_protocol = _Server(config), config.http_protocol_class

    def speak_http(connection: Connection) -> Any:
        return uvicorns_protocol(config, server.server_state, {"connection": connection})  # type: ignore[call-arg]

    with _bind(address) as listener:
        if tls:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, TLS_RECEIVE_BYTES)
        bound = replace(address, port=listener.getsockname()[1])
        serving = asyncio.create_task(server.serve([]))
        accepting = asyncio.create_task(Connections(max_connections, address.flag, tls, speak_http).accept(listener))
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


class Connections:
    """Past the limit, the connection that has kept the server waiting longest makes room for the new one."""

    def __init__(self, limit: int, flag: str, tls: Tls | None, speak_http: Callable[["Connection"], Any]) -> None:
        self._limit, self._flag, self._tls, self.speak_http = limit, flag, tls, speak_http
        # Each read is copied out at once, so all connections can share it.
        self.buffer = memoryview(bytearray(READ_BYTES))
        self._open: set[socket.socket] = set()
        self._waiting: dict[socket.socket, None] = {}
        self._timers: dict[socket.socket, asyncio.TimerHandle] = {}
        self._opening: set[asyncio.Task[None]] = set()
        self._warned_at = self._paid_at = -math.inf

    async def accept(self, listener: socket.socket) -> None:
        """Runs until cancelled. The event loop's own server accepts without limit, and logs every failure."""
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        while True:
            for _ in range(ACCEPTS_PER_TURN):
                try:
                    peer, _ = await loop.sock_accept(listener)
                except ConnectionError:
                    continue
                except OSError as error:
                    self._warn(f"cannot accept a connection: {error.strerror}")
                    await asyncio.sleep(ACCEPT_PAUSE_SECONDS)
                    continue
                if self._make_room():
                    self._open.add(peer)
                    self.wait_for(peer, HEAD_SECONDS)
                    self._opening.add(task := loop.create_task(self._start(peer)))
                    task.add_done_callback(self._opening.discard)
                else:
                    peer.close()
            await asyncio.sleep(0)

    def wait_for(self, peer: socket.socket, seconds: float | None) -> None:
        """The server now waits for the peer, which may be dropped to make room, and is dropped after `seconds`."""
        self.work_for(peer)
        if peer in self._open:
            self._waiting[peer] = None
            if seconds is not None:
                self._timers[peer] = asyncio.get_running_loop().call_later(seconds, self.drop, peer)

    def work_for(self, peer: socket.socket) -> None:
        self._waiting.pop(peer, None)
        if timer := self._timers.pop(peer, None):
            timer.cancel()

    def forget(self, peer: socket.socket) -> None:
        self.work_for(peer)
        self._open.discard(peer)

    def drop(self, peer: socket.socket) -> None:
        self.forget(peer)
        # Its transport sees the end and closes it, in the middle of a handshake too.
        with suppress(OSError):
            peer.shutdown(socket.SHUT_RDWR)

    def pause_after(self, size: int) -> float:
        """The seconds for which a connection must wait, after `size` bytes of a long body."""
        now = time.monotonic()
        self._paid_at = max(now, self._paid_at) + size / BODY_BYTES_PER_SECOND
        return max(0, self._paid_at - now - BODY_BURST_SECONDS)

    async def _start(self, peer: socket.socket) -> None:
        connection, context = Connection(self, peer), self._tls.context if self._tls else None
        try:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, peer, ssl=context)
        except OSError:
            self.forget(peer)

    def _make_room(self) -> bool:
        if len(self._open) >= self._limit:
            self._warn(f"has its limit of {self._limit} connections, and drops those that have been idle longest")
            if self._waiting:
                self.drop(next(iter(self._waiting)))
        return len(self._open) < self._limit

    def _warn(self, fault: str) -> None:
        if time.monotonic() - self._warned_at >= WARNING_SECONDS:
            self._warned_at = time.monotonic()
            logger.warning("the port of %s %s", self._flag, fault)


class Connection(asyncio.BufferedProtocol):
    """Stands between a socket and uvicorn, which would take a request's head of any size, at any pace.

    A parser of its own sees the bytes first. `Connections` is told whenever the server waits for the peer.
    """

    def __init__(self, port: Connections, peer: socket.socket) -> None:
        self._port, self._peer, self._http = port, peer, port.speak_http(self)
        self._parser: Any = httptools.HttpRequestParser(self)
        self._headers = self._head_bytes = self._unanswered = self._unread_bytes = 0
        self._is_in_body = self._is_resting = self._is_working = False

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        if transport.get_extra_info("sslcontext"):
            transport.set_read_buffer_limits(TLS_RECEIVE_BYTES)
        self._http.connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._port.forget(self._peer)
        self._http.connection_lost(exc)
        # Both refer back to this connection, and would keep its memory until a garbage collection.
        self._http = self._parser = None

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._port.buffer

    def buffer_updated(self, nbytes: int) -> None:
        data = self._port.buffer[:nbytes].tobytes()
        if not self._is_in_body and (offer := _UPGRADE_HEADER.match(data)):
            data = b"%bx-%b" % (offer[1], data[offer.end(1) :])
        if fault := self._find_fault(data):
            head = f"HTTP/1.1 400 Bad Request\r\ncontent-length: {len(fault)}\r\nconnection: close\r\n\r\n"
            self._transport.write(f"{head}{fault}".encode())
            self._transport.close()
            return
        self._http.data_received(data)
        if nbytes >= READ_BYTES:
            self._is_resting = True
            asyncio.get_running_loop().call_later(self._port.pause_after(nbytes), self._end_rest)
        self._pace()

    def pause_writing(self) -> None:
        self._http.pause_writing()
        if self._is_working:
            self._port.wait_for(self._peer, None)

    def resume_writing(self) -> None:
        self._http.resume_writing()
        if self._is_working:
            self._port.work_for(self._peer)

    # The parser calls these four.
    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers += 1

    def on_headers_complete(self) -> None:
        self._is_in_body, self._head_bytes = True, 0
        self._unanswered += 1

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._unread_bytes += len(body) if self._unanswered else 0

    def on_message_complete(self) -> None:
        self._is_in_body = False
        if self._headers <= MAX_HEADERS:
            self._headers = 0

    async def answer(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """The server works for the peer only once `app` has taken the whole request, so not while a stranger waits."""

        async def take() -> Message:
            message = await receive()
            self._unread_bytes = 0
            if message.get("more_body") is False:
                self._is_working = True
                self._port.work_for(self._peer)
            self._pace()
            return message

        self._port.wait_for(self._peer, None)
        try:
            await app(scope, take, send)
        finally:
            self._unanswered -= 1
            self._is_working, self._unread_bytes = False, 0
            if not self._unanswered:
                self._port.wait_for(self._peer, KEEP_ALIVE_SECONDS + HEAD_SECONDS)
            self._pace()

    def _find_fault(self, data: bytes) -> str | None:
        self._head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError:
            pass  # uvicorn's parser finds the same fault, and answers it.
        except httptools.HttpParserUpgrade:
            return "This server upgrades no connection."
        if self._headers > MAX_HEADERS or self._head_bytes > MAX_HEAD_BYTES:
            return f"A request may have {MAX_HEADERS} headers, of {MAX_HEAD_BYTES} bytes in all."
        if self._unanswered > MAX_PIPELINED:
            return f"A connection may have {MAX_PIPELINED} requests unanswered."
        return None

    def _end_rest(self) -> None:
        self._is_resting = False
        self._pace()

    def _pace(self) -> None:
        if self._transport.is_closing():
            return
        if self._is_resting or self._unread_bytes >= READ_BYTES:
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()
