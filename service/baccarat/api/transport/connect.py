"""The services over Connect and gRPC-Web, as an ASGI application."""

import asyncio
import re
import zlib
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import cache, lru_cache
from http import HTTPStatus
from typing import Any

from connectrpc.code import Code
from connectrpc.compression.gzip import GzipCompression
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication, Endpoint
from google.protobuf import descriptor_pb2
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from protobuf.wkt import FileDescriptorSet
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import Message as Event
from starlette.types import Receive, Scope

from baccarat.api.calls import Call, with_dependencies
from baccarat.api.dispatch import Dispatcher
from baccarat.api.errors import details_of
from baccarat.api.limits import ARRIVAL_SECONDS, MAX_REQUEST_BYTES, SMALL_REQUEST_BYTES, Garbage
from baccarat.api.parsing import Json
from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.canonical import to_base64
from baccarat.v1.game_pb2 import ListTablesResponse

MAX_GZIP_MEMBERS = 8
# What one turn of the event loop may inflate. A turn can take a request from every connection.
MAX_INFLATED_BYTES = 4 * MAX_REQUEST_BYTES

_ENVELOPE_BYTES = 5
_GZIP = 16


class _Gzip(GzipCompression):
    """Gzip with limits. connectrpc's own takes any number of members, and copies the rest of the request for each."""

    def __init__(self, garbage: Garbage) -> None:
        super().__init__()
        self._garbage, self._inflated = garbage, 0

    def compress(self, data: bytes | bytearray | memoryview) -> bytes:
        # connectrpc has promised gzip by now. A round fits two packets anyway, so it is only wrapped.
        return zlib.compress(data, 0, _GZIP | 9) if len(data) <= SMALL_REQUEST_BYTES else _deflate(bytes(data))

    def decompress(self, data: bytes | bytearray | memoryview, read_max_bytes: int | None = None) -> bytes:
        limit = MAX_REQUEST_BYTES if self._inflated < MAX_INFLATED_BYTES else SMALL_REQUEST_BYTES
        whole, is_cut_off = b"", False
        for _ in range(MAX_GZIP_MEMBERS):
            if not data or len(whole) > limit:
                break
            member = zlib.decompressobj(wbits=_GZIP | zlib.MAX_WBITS)
            whole += member.decompress(data, limit + 1 - len(whole))
            data, is_cut_off = member.unused_data, not member.eof
        if not self._inflated:
            asyncio.get_running_loop().call_soon(setattr, self, "_inflated", 0)
        self._inflated += len(whole)
        self._garbage.add(len(whole) + len(data))
        if len(whole) > MAX_REQUEST_BYTES:
            raise _too_large()
        if len(whole) > limit:
            raise connect_error(Refusal(Cause.OVERLOADED, "too many compressed requests at once; try again shortly"))
        if is_cut_off:
            raise ValueError("the gzip data is cut off")
        if data:
            raise ValueError(f"the gzip data has over {MAX_GZIP_MEMBERS} members")
        return whole


class _BinaryCodec:
    """Leaves a request encoded, for the dispatcher to decode once the caller is admitted."""

    def name(self) -> str:
        return "proto"

    def encode(self, message: Message) -> bytes:
        return message.SerializeToString()

    def decode(self, data: bytes | bytearray, message_class: type) -> Any:
        return bytes(data)


class _JsonCodec:
    def name(self) -> str:
        return "json"

    def encode(self, message: Message) -> bytes:
        if isinstance(message, ListTablesResponse):
            return _tables_as_json(message.SerializeToString())
        return str.encode(_for_connect(message).to_json())

    def decode(self, data: bytes | bytearray, message_class: type) -> Any:
        return Json(data)


# A page lists the tables before each bet, and they seldom change.
@lru_cache(maxsize=16)
def _tables_as_json(response: bytes) -> bytes:
    return str.encode(_for_connect(ListTablesResponse.FromString(response)).to_json())


@lru_cache(maxsize=4)
def _deflate(data: bytes) -> bytes:
    return zlib.compress(data, 1, _GZIP | zlib.MAX_WBITS)


class ConnectApp(ConnectASGIApplication[Dispatcher]):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(
            service=dispatcher,
            endpoints=lambda _: {path: _endpoint(dispatcher, call) for path, call in dispatcher.calls.items()},
            read_max_bytes=MAX_REQUEST_BYTES,
            codecs=[_BinaryCodec(), _JsonCodec()],
            compressions=[_Gzip(dispatcher.garbage)],
        )
        self._dispatcher = dispatcher

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        call = self._dispatcher.calls.get(path_within(scope))

        # The library calls this once it knows the protocol, so an error raised here reaches the caller in that form.
        async def receive_whole() -> Any:
            nonlocal call
            unread, call = call, None
            return await (self._read_body(unread, scope, receive) if unread else receive())

        await super().__call__({"root_path": "", **scope}, receive_whole, send)

    async def _read_body(self, call: Call, scope: Scope, receive: Receive) -> Event:
        # Chunks are joined once, at the end: many buffers that grow side by side would fragment the heap.
        chunks: list[bytes] = []
        size = 0
        try:
            async with self._dispatcher.receiving(call, Headers(scope=scope)) as count:
                while (event := await receive())["type"] == "http.request":
                    chunks.append(event.get("body", b""))
                    if (size := size + len(chunks[-1])) > MAX_REQUEST_BYTES + _ENVELOPE_BYTES:
                        raise _too_large()
                    if not event.get("more_body"):
                        self._dispatcher.garbage.add(size)
                        return {**event, "body": b"".join(chunks)}
                    count(len(chunks[-1]))
                return event
        except Refusal as refusal:
            raise connect_error(refusal) from None
        except TimeoutError:
            raise ConnectError(Code.DEADLINE_EXCEEDED, f"the request took over {ARRIVAL_SECONDS} s to arrive") from None
        finally:
            # An error's traceback keeps this frame until the next garbage collection.
            chunks.clear()

    @property
    def path(self) -> str:
        return "/"


def path_within(scope: Scope) -> str:
    """The path below where the application is mounted."""
    return str(scope["path"].removeprefix(scope.get("root_path", "")))


def _too_large() -> ConnectError:
    return ConnectError(Code.RESOURCE_EXHAUSTED, f"message is larger than configured max {MAX_REQUEST_BYTES}")


def connect_error(refusal: Refusal) -> ConnectError:
    return ConnectError(Code[refusal.cause.code], str(refusal), map(_for_connect, details_of(refusal)))


def refusal_response(refusal: Refusal) -> Response:
    """A Connect error for a request that reached no call."""
    details = [
        {"type": each.DESCRIPTOR.full_name, "value": to_base64(each.SerializeToString()), "debug": MessageToDict(each)}
        for each in details_of(refusal)
    ]
    code = Code[refusal.cause.code]
    status = HTTPStatus.FORBIDDEN if code is Code.PERMISSION_DENIED else HTTPStatus.BAD_REQUEST
    return JSONResponse({"code": code.value, "message": str(refusal), "details": details}, status)


def _endpoint(dispatcher: Dispatcher, call: Call) -> Any:
    async def unary(request: bytes, context: RequestContext[Any, Any]) -> Message:
        try:
            return await dispatcher.answer(call, context.request_headers, request)
        except Refusal as refusal:
            raise connect_error(refusal) from None

    async def streaming(request: bytes, context: RequestContext[Any, Any]) -> AsyncIterator[Message]:
        try:
            async with aclosing(dispatcher.stream(call, context.request_headers, request)) as responses:
                async for response in responses:
                    yield response
        except Refusal as refusal:
            raise connect_error(refusal) from None

    method: MethodInfo[Any, Any] = MethodInfo(
        name=call.name,
        service_name=call.service,
        input=call.request_type,
        output=call.response_type,
        idempotency_level=IdempotencyLevel.UNKNOWN,
        stream_type=StreamType.SERVER_STREAM if call.streams else StreamType.UNARY,
    )
    return Endpoint.server_stream(method, streaming) if call.streams else Endpoint.unary(method, unary)


def _for_connect(message: Message) -> Any:
    """The message in connectrpc's own protobuf library, which writes JSON four times as fast as Google's.

    It must never read a caller's JSON: deep nesting overflows its stack.
    """
    return _twin_type(message.DESCRIPTOR).from_binary(message.SerializeToString())


@cache
def _twin_type(descriptor: Any) -> Any:
    return _registry(descriptor.file).message(descriptor.full_name).type


@cache
def _registry(file: FileDescriptor) -> Any:
    files = descriptor_pb2.FileDescriptorSet()
    for each in with_dependencies(file):
        each.CopyToProto(files.file.add())
    # Google's library leaves out the JSON names that it can work out, and this one needs them.
    for message in (each for file in files.file for top in file.message_type for each in (top, *top.nested_type)):
        for field in message.field:
            field.json_name = re.sub("_(.)", lambda part: part[1].upper(), field.name)
    return FileDescriptorSet.from_binary(files.SerializeToString()).to_registry()
