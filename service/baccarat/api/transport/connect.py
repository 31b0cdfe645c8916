"""The services over Connect and gRPC-Web, as an ASGI application."""

import re
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import cache
from http import HTTPStatus
from typing import Any

import orjson
import protobuf
from connectrpc.code import Code
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication, Endpoint
from google.protobuf import descriptor_pb2, duration_pb2
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.rpc import error_details_pb2
from protobuf.wkt import FileDescriptorSet
from starlette.responses import JSONResponse, Response

from baccarat.api.calls import CALLS, MAX_REQUEST_BYTES, Call
from baccarat.api.dispatch import Dispatcher, Encoded, Json
from baccarat.api.errors import CODES, details_of
from baccarat.base.refusals import Refusal
from baccarat.evidence.canonical import to_base64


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
        return orjson.dumps(MessageToDict(message))

    def decode(self, data: bytes | bytearray, message_class: type) -> Any:
        return Json(data)


class ConnectApp(ConnectASGIApplication[Dispatcher]):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(
            service=dispatcher,
            endpoints=lambda _: {f"/{call.service}/{call.name}": _endpoint(dispatcher, call) for call in CALLS},
            read_max_bytes=MAX_REQUEST_BYTES,
            codecs=[_BinaryCodec(), _JsonCodec()],
        )

    @property
    def path(self) -> str:
        return "/"


def connect_error(refusal: Refusal) -> ConnectError:
    details = []
    for detail in details_of(refusal):
        if described := _detail_types().message(detail.DESCRIPTOR.full_name):
            details.append(described.type.from_binary(detail.SerializeToString()))
    return ConnectError(Code[CODES[refusal.cause].name], str(refusal), details)


def refusal_response(refusal: Refusal) -> Response:
    """A Connect error for a request that reached no call."""
    details = [
        {"type": each.DESCRIPTOR.full_name, "value": to_base64(each.SerializeToString()), "debug": MessageToDict(each)}
        for each in details_of(refusal)
    ]
    code = Code[CODES[refusal.cause].name]
    status = HTTPStatus.FORBIDDEN if code is Code.PERMISSION_DENIED else HTTPStatus.BAD_REQUEST
    return JSONResponse({"code": code.value, "message": str(refusal), "details": details}, status)


def _endpoint(dispatcher: Dispatcher, call: Call) -> Any:
    async def unary(request: Encoded, context: RequestContext[Any, Any]) -> Message:
        try:
            return await dispatcher.answer(call, context.request_headers, request)
        except Refusal as refusal:
            raise connect_error(refusal) from None

    async def streaming(request: Encoded, context: RequestContext[Any, Any]) -> AsyncIterator[Message]:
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


@cache
def _detail_types() -> protobuf.Registry:
    """The details in connectrpc's own protobuf library: only those does it also spell out as JSON, under `debug`."""
    files = descriptor_pb2.FileDescriptorSet()
    for module in (duration_pb2, error_details_pb2):
        module.DESCRIPTOR.CopyToProto(files.file.add())
    # Google's library leaves out the JSON names that it can work out, and this one needs them.
    for message in (each for file in files.file for top in file.message_type for each in (top, *top.nested_type)):
        for field in message.field:
            field.json_name = re.sub("_(.)", lambda part: part[1].upper(), field.name)
    return FileDescriptorSet.from_binary(files.SerializeToString()).to_registry()
