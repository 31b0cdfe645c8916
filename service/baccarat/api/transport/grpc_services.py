"""The services on a grpc.aio server."""

from contextlib import aclosing
from typing import Any, NoReturn

import grpc
from grpc.aio import ServicerContext

from baccarat.api.access import Access
from baccarat.api.calls import Call
from baccarat.api.dispatch import Dispatcher
from baccarat.api.errors import CODES, to_status
from baccarat.base.refusals import Refusal
from baccarat.house.archive import Archive
from baccarat.house.house import House


def add_services(server: grpc.aio.Server, house: House, access: Access) -> tuple[str, ...]:
    """Add the services to a host's own server, and return their names for its reflection and health."""
    return add_dispatcher(server, Dispatcher(house, access))


def add_dispatcher(server: grpc.aio.Server, dispatcher: Dispatcher[Archive]) -> tuple[str, ...]:
    calls = dispatcher.calls.values()
    names = tuple(dict.fromkeys(call.service for call in calls))
    for name in names:
        methods = {call.name: _method(dispatcher, call) for call in calls if call.service == name}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, methods)])
    return names


def _method(dispatcher: Dispatcher[Archive], call: Call) -> "grpc.RpcMethodHandler[Any, Any]":
    async def unary(request: bytes, context: ServicerContext[bytes, bytes]) -> bytes:
        try:
            return (await dispatcher.answer(call, headers_of(context), request)).SerializeToString()
        except Refusal as refusal:
            await abort(context, refusal)

    async def streaming(request: bytes, context: ServicerContext[bytes, bytes]) -> None:
        try:
            async with aclosing(dispatcher.stream(call, headers_of(context), request)) as responses:
                async for response in responses:
                    await context.write(response.SerializeToString())
        except Refusal as refusal:
            await abort(context, refusal)

    if call.streams:
        return grpc.unary_stream_rpc_method_handler(streaming)
    return grpc.unary_unary_rpc_method_handler(unary)


def headers_of(context: ServicerContext[bytes, bytes]) -> dict[str, Any]:
    return dict(context.invocation_metadata() or ())


async def abort(context: ServicerContext[bytes, bytes], refusal: Refusal) -> NoReturn:
    details = (("grpc-status-details-bin", to_status(refusal).SerializeToString()),)
    await context.abort(CODES[refusal.cause], str(refusal), details)
