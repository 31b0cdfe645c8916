"""Reads the gRPC port's requests itself. gRPC would wait for each one whole, for ever, whoever sent it."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import grpc
from grpc.aio import ServicerContext

from baccarat.api.calls import MAX_REQUEST_BYTES
from baccarat.api.dispatch import Dispatcher
from baccarat.api.limits.buffers import ARRIVAL_SECONDS
from baccarat.api.transport.grpc_services import abort, headers_of
from baccarat.base.refusals import Refusal

Context = ServicerContext[Any, Any]


class Guard(grpc.aio.ServerInterceptor):
    """Covers health and reflection too. On the wire, a lone request is a stream of one."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._guarded: dict[str, Any] = {}

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: grpc.HandlerCallDetails
    ) -> Any:
        # Reading by hand costs a tenth of a round, and the operator's own backends need no guarding against.
        if self._dispatcher.access.is_api_key(str(dict(details.invocation_metadata).get("authorization", ""))):
            return await continuation(details)
        if details.method not in self._guarded and (handler := await continuation(details)):
            self._guarded[details.method] = self._guard(details.method, handler)
        return self._guarded.get(details.method)

    def _guard(self, path: str, handler: Any) -> Any:
        dispatcher, call = self._dispatcher, self._dispatcher.calls.get(path)

        async def one(_: object, context: Context) -> Any:
            arrival = dispatcher.receiving(call, headers_of(context)) if call else dispatcher.arriving.one()
            if (request := await self._read(context, arrival)) is grpc.aio.EOF:
                await context.abort(grpc.StatusCode.UNIMPLEMENTED, "the call ended without a request")
            return await (handler.unary_unary or handler.unary_stream)(request, context)

        async def requests(context: Context) -> AsyncIterator[Any]:
            # Tools keep a reflection stream open between questions, so it has no deadline.
            while (request := await self._read(context, dispatcher.arriving.one(None))) is not grpc.aio.EOF:
                yield request

        async def many(_: object, context: Context) -> None:
            async for response in handler.stream_stream(requests(context), context):
                await context.write(response)

        make: Any = grpc.stream_stream_rpc_method_handler
        if not handler.response_streaming:
            make = grpc.stream_unary_rpc_method_handler
        return make(
            many if handler.request_streaming else one, handler.request_deserializer, handler.response_serializer
        )

    async def _read(self, context: Context, arrival: AbstractAsyncContextManager[Callable[[int], None]]) -> Any:
        try:
            async with arrival as count:
                # gRPC does not tell how much has come, so each counts as the largest.
                await self._dispatcher.arriving.wait_for_room(MAX_REQUEST_BYTES)
                count(MAX_REQUEST_BYTES)
                return await context.read()
        except Refusal as refusal:
            await abort(context, refusal)
        except TimeoutError:
            message = f"the request took over {ARRIVAL_SECONDS} s to arrive"
            await context.abort(grpc.StatusCode.DEADLINE_EXCEEDED, message)
