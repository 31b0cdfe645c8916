"""The service's own gRPC server: the services, health and reflection."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import grpc
from google.protobuf import descriptor_pool, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from baccarat.api.calls import with_dependencies
from baccarat.api.dispatch import Dispatcher
from baccarat.api.limits import MAX_REQUEST_BYTES
from baccarat.api.observe.metrics import Readiness
from baccarat.api.transport.grpc_services import Guard, add_dispatcher
from baccarat.api.transport.listening import STOP_GRACE_SECONDS, Address, Tls

HEALTH_POLL_SECONDS = 0.1
# Calls that wait inside gRPC for the event loop. Past its own default of 1,000 it would cancel them, unexplained.
MAX_PENDING_CALLS = 8192
# What a call may send before the server asks for its request.
UNREAD_BYTES = 4096
# Each connection keeps its read buffer, which would grow to megabytes.
READ_BYTES = 16_384
# gRPC cannot drop an old connection for a new one, so a silent one must go soon.
HANDSHAKE_SECONDS = 5
PING_SECONDS = 60
# Half of the 10 s that clients may use, since pings can arrive closer together than they were sent.
MIN_CLIENT_PING_MS = 5000

_REFLECTION_V1 = "grpc.reflection.v1.ServerReflection"


@asynccontextmanager
async def serve_grpc(
    dispatcher: Dispatcher,
    readiness: Readiness,
    address: Address,
    tls: Tls | None,
    max_age_seconds: int,
    max_connections: int,
) -> AsyncIterator[Address]:
    """Serve until the block ends, then let the calls in flight finish. Gives the bound address."""
    server = grpc.aio.server(
        interceptors=[Guard(dispatcher)],
        options=[
            # gRPC shares ports by default, so a second server would silently take half of the calls.
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
            # Clients then connect again, and so find new replicas. Calls in flight, feeds too, are left to finish.
            ("grpc.max_connection_age_ms", max_age_seconds * 1000),
            ("grpc.server.max_pending_requests", MAX_PENDING_CALLS),
            ("grpc.server.max_pending_requests_hard_limit", MAX_PENDING_CALLS),
            ("grpc.max_allowed_incoming_connections", max_connections),
            ("grpc.server_handshake_timeout_ms", HANDSHAKE_SECONDS * 1000),
            ("grpc.keepalive_time_ms", PING_SECONDS * 1000),
            ("grpc.keepalive_permit_without_calls", 1),
            ("grpc.http2.min_ping_interval_without_data_ms", MIN_CLIENT_PING_MS),
            # Probing would widen every call's window to megabytes.
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", UNREAD_BYTES),
            ("grpc.experimental.tcp_max_read_buffer_size", READ_BYTES),
        ],
    )
    names = add_dispatcher(server, dispatcher)
    servicer = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    _add_reflection(server, [*names, health.SERVICE_NAME])
    port = _bind(server, address, tls)
    following = asyncio.create_task(_follow(readiness, servicer, ("", *names)))
    await server.start()
    try:
        yield replace(address, port=port)
    finally:
        following.cancel()
        await servicer.enter_graceful_shutdown()
        await server.stop(STOP_GRACE_SECONDS)


async def _follow(readiness: Readiness, servicer: Any, names: Sequence[str]) -> None:
    shown, statuses = None, health_pb2.HealthCheckResponse
    while True:
        status = statuses.NOT_SERVING if readiness.fault else statuses.SERVING
        if status != shown:
            for name in names:
                await servicer.set(name, status)
        shown = status
        await asyncio.sleep(HEALTH_POLL_SECONDS)


def _bind(server: grpc.aio.Server, address: Address, tls: Tls | None) -> int:
    try:
        if tls is None:
            return server.add_insecure_port(str(address))
        # gRPC asks for the certificate before each handshake.
        credentials = grpc.dynamic_ssl_server_credentials(
            _certificate(*tls.pems), lambda: _certificate(*tls.pems), tls.client_ca is not None
        )
        return server.add_secure_port(str(address), credentials)
    except RuntimeError:
        raise address.unavailable() from None


def _certificate(key: bytes, cert: bytes, client_ca: bytes | None) -> Any:
    return grpc.ssl_server_certificate_configuration([(key, cert)], client_ca)


class _Pool:
    """Protobuf's own pool cannot find a file by the name of a method in it."""

    def __init__(self, pool: descriptor_pool.DescriptorPool) -> None:
        self._pool = pool

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)

    def FindFileContainingSymbol(self, symbol: str) -> Any:
        try:
            return self._pool.FindFileContainingSymbol(symbol)
        except KeyError:
            return self._pool.FindMethodByName(symbol).containing_service.file


def _add_reflection(server: grpc.aio.Server, services: Sequence[str]) -> None:
    """Versions v1 and v1alpha, over only what this server serves."""
    pool = descriptor_pool.DescriptorPool()
    names = [*services, reflection.SERVICE_NAME]
    files = [descriptor_pool.Default().FindServiceByName(name).file for name in names]
    # Tools look the last two up to show an error's details.
    for file in with_dependencies(*files, status_pb2.DESCRIPTOR, error_details_pb2.DESCRIPTOR):
        pool.AddSerializedFile(file.serialized_pb)
    # The library has only v1alpha, from which v1 differs in nothing but its names.
    alpha = text_format.MessageToString(FileDescriptorProto.FromString(reflection_pb2.DESCRIPTOR.serialized_pb))
    pool.Add(text_format.Parse(alpha.replace("v1alpha", "v1"), FileDescriptorProto()))
    servicer = reflection.aio.ReflectionServicer([*names, _REFLECTION_V1], pool=_Pool(pool))
    method: Any = grpc.stream_stream_rpc_method_handler(
        servicer.ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    for name in (_REFLECTION_V1, reflection.SERVICE_NAME):
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, {"ServerReflectionInfo": method})])
