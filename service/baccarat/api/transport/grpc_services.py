"""The services on a grpc.aio server: our own, a host's, or a private one for a command."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, contextmanager
from functools import partial
from typing import Any, NoReturn

import grpc
from anyio.from_thread import start_blocking_portal
from grpc.aio import ServicerContext

from baccarat.api.access import Access
from baccarat.api.calls import Call
from baccarat.api.dispatch import Dispatcher
from baccarat.api.errors import CODES, to_status
from baccarat.api.limits import ARRIVAL_SECONDS, MAX_REQUEST_BYTES
from baccarat.base.refusals import Refusal
from baccarat.house.archive import visit_house
from baccarat.house.house import House
from baccarat.store.location import Location

Context = ServicerContext[Any, Any]


def add_services(server: grpc.aio.Server, house: House, access: Access) -> tuple[str, ...]:
    """Add the services to a host's own server, and return their names for its reflection and health."""
    return add_dispatcher(server, Dispatcher(house, access))


def add_dispatcher(server: grpc.aio.Server, dispatcher: Dispatcher) -> tuple[str, ...]:
    calls = dispatcher.calls.values()
    names = tuple(dict.fromkeys(call.service for call in calls))
    for name in names:
        methods = {call.name: _method(dispatcher, call) for call in calls if call.service == name}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, methods)])
    return names


def _method(dispatcher: Dispatcher, call: Call) -> "grpc.RpcMethodHandler[Any, Any]":
    async def unary(request: bytes, context: Context) -> bytes:
        try:
            return (await dispatcher.answer(call, _headers_of(context), request)).SerializeToString()
        except Refusal as refusal:
            await _refuse(context, refusal)

    async def streaming(request: bytes, context: Context) -> None:
        try:
            async with aclosing(dispatcher.stream(call, _headers_of(context), request)) as responses:
                async for response in responses:
                    await context.write(response.SerializeToString())
        except Refusal as refusal:
            await _refuse(context, refusal)

    if call.streams:
        return grpc.unary_stream_rpc_method_handler(streaming)
    return grpc.unary_unary_rpc_method_handler(unary)


def _headers_of(context: Context) -> dict[str, Any]:
    return dict(context.invocation_metadata() or ())


async def _refuse(context: Context, refusal: Refusal) -> NoReturn:
    details = (("grpc-status-details-bin", to_status(refusal).SerializeToString()),)
    await _abort(context, CODES[refusal.cause], str(refusal), details)


async def _abort(context: Context, code: grpc.StatusCode, message: str, details: Any = ()) -> NoReturn:
    try:
        await context.abort(code, message, details)
    except grpc.aio.AbortError as error:
        # gRPC keeps this error in the call, and the error's traceback keeps the call. Left alone, that cycle would
        # hold all the memory of every refused call until a garbage collection.
        error.__context__ = None
        if task := asyncio.current_task():
            task.add_done_callback(partial(lambda kept, _: kept.with_traceback(None), error))
        raise


class Guard(grpc.aio.ServerInterceptor):
    """Reads each request itself, within limits. gRPC would wait for the whole of it, for ever, whoever sent it.

    To do so it serves every call, health and reflection too, as one that streams its requests. On the wire, a lone
    request is a stream of one.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._guarded: dict[str, Any] = {}

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: grpc.HandlerCallDetails
    ) -> Any:
        # Reading it here adds a tenth to a round's cost, so a caller with an API key, who is trusted, skips that.
        headers: dict[str, Any] = dict(details.invocation_metadata)
        if self._dispatcher.access.is_api_key(headers.get("authorization", "")):
            return await continuation(details)
        await self._dispatcher.queue(self._dispatcher.calls.get(details.method), headers)
        if details.method not in self._guarded and (handler := await continuation(details)):
            self._guarded[details.method] = self._guard(details.method, handler)
        return self._guarded.get(details.method)

    def _guard(self, path: str, handler: Any) -> Any:
        dispatcher, call = self._dispatcher, self._dispatcher.calls.get(path)

        async def one(_: object, context: Context) -> Any:
            arrival = dispatcher.receiving(call, _headers_of(context)) if call else dispatcher.arriving.one()
            if (request := await self._read(context, arrival)) is grpc.aio.EOF:
                await _abort(context, grpc.StatusCode.UNIMPLEMENTED, "the call ended without a request")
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
            await _refuse(context, refusal)
        except TimeoutError:
            message = f"the request took over {ARRIVAL_SECONDS} s to arrive"
            await _abort(context, grpc.StatusCode.DEADLINE_EXCEEDED, message)


@contextmanager
def serve_privately(location: Location) -> Iterator[str]:
    """Serve a database's reading calls from a thread, so that commands need no second way to read. Gives the target.

    Only this user can reach the socket.
    """
    with (
        tempfile.TemporaryDirectory(prefix="baccarat-") as folder,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(_serving(location, f"unix:{folder}/socket")) as target,
    ):
        yield target


@asynccontextmanager
async def _serving(location: Location, target: str) -> AsyncIterator[str]:
    async with visit_house(location) as archive:
        server = grpc.aio.server()
        add_dispatcher(server, Dispatcher(archive, Access.open()))
        server.add_insecure_port(target)
        await server.start()
        try:
            yield target
        finally:
            await server.stop(None)
