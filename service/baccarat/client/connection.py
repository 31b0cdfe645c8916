"""A channel to the service, and its errors as Python exceptions."""

import ipaddress
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import grpc
from google.rpc.error_details_pb2 import BadRequest, ErrorInfo, RetryInfo
from grpc_status import rpc_status

from baccarat.v1 import (
    admin_pb2_grpc,
    audit_pb2_grpc,
    game_pb2_grpc,
    player_pb2_grpc,
    rehearsal_pb2_grpc,
    support_pb2_grpc,
)

DEFAULT_SERVER = "127.0.0.1:50051"
DEFAULT_TIMEOUT_SECONDS = 20.0
ATTEMPT_TIMEOUT_SECONDS = 10.0
# The service gives up on a search or a report after 30 s, and says why.
SEARCH_PATIENCE_SECONDS = 35.0
FIRST_BACKOFF_SECONDS = 0.05
MAX_BACKOFF_SECONDS = 1.0
# A call that hears nothing for this long pings the replica, and leaves it if half as long again brings no answer.
KEEPALIVE_SECONDS = 10.0
MAX_RESPONSE_BYTES = 16 * 1024 * 1024

# After these the call may or may not have been carried out. A closing server cancels its calls.
UNKNOWN_OUTCOMES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
SPENT_REASONS = ("WALLET_REFUSED", "WALLET_FAILED", "WAGER_CANCELLED", "REQUEST_CANCELLED", "ROUND_LOST")

T = TypeVar("T")
File = str | os.PathLike[str]


class CallError(Exception):
    """A call that failed. `reason` is the documented `ErrorInfo.reason`, or None if the service gave none.

    `outcome_unknown` says that an attempt went unanswered, and may yet be carried out.
    """

    def __init__(self, error: grpc.RpcError) -> None:
        self.code = error.code()
        self.reason: str | None = None
        self.field: str | None = None
        self.details: dict[str, str] = {}
        self.retry_seconds: float | None = None
        self.request_id: str | None = None
        self.outcome_unknown = self.code in (*UNKNOWN_OUTCOMES, grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN)
        super().__init__(error.details() or self.code.name)
        call: Any = error
        status = rpc_status.from_call(call)
        info, request, retry = ErrorInfo(), BadRequest(), RetryInfo()
        for detail in status.details if status else ():
            if detail.Unpack(info):
                self.reason, self.details = info.reason, dict(info.metadata)
            elif detail.Unpack(request):
                self.field = request.field_violations[0].field
            elif detail.Unpack(retry):
                self.retry_seconds = retry.retry_delay.ToMilliseconds() / 1000

    @property
    def is_retryable(self) -> bool:
        return self.code in UNKNOWN_OUTCOMES or self.reason in ("OVERLOADED", "WAGER_OPEN")

    @property
    def is_spent(self) -> bool:
        """Whether the slip's request id can never play, so that another try needs a new one."""
        return self.reason in SPENT_REASONS


class Connection:
    """`game`, `player`, `audit`, `admin` and `support` are the generated stubs; `call` runs their methods with retries.

    Threads may share a connection. A forked process must open its own.
    """

    def __init__(
        self,
        server: str = DEFAULT_SERVER,
        *,
        api_key: str | None = None,
        tls: bool = False,
        tls_ca: File | None = None,
        tls_cert: File | None = None,
        tls_key: File | None = None,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        keepalive: float = KEEPALIVE_SECONDS,
    ) -> None:
        if bool(tls_cert) != bool(tls_key):
            raise ValueError("a client certificate and its key go together; give both")
        api_key = (api_key or "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise ValueError("the API key holds characters that no key has; copy it again")
        self.server = server
        self.timeout = timeout
        self.keepalive = keepalive
        self.metadata = (("authorization", f"Bearer {api_key}"),) if api_key else ()
        keepalive_ms = round(keepalive * 1000)
        options = [
            ("grpc.max_receive_message_length", MAX_RESPONSE_BYTES),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
            # No pings go out between calls.
            ("grpc.keepalive_time_ms", keepalive_ms),
            ("grpc.keepalive_timeout_ms", keepalive_ms // 2),
            ("grpc.http2.ping_timeout_ms", keepalive_ms // 2),
            ("grpc.http2.max_pings_without_data", 0),
            # A proxy's loopback is not ours.
            ("grpc.enable_http_proxy", int(not _is_loopback(server))),
        ]
        if tls or tls_ca or tls_cert:
            pems = (Path(file).read_bytes() if file else None for file in (tls_ca, tls_key, tls_cert))
            self._channel = grpc.secure_channel(server, grpc.ssl_channel_credentials(*pems), options)
        else:
            self._channel = grpc.insecure_channel(server, options)
        self.game = game_pb2_grpc.GameServiceStub(self._channel)
        self.player = player_pb2_grpc.PlayerServiceStub(self._channel)
        self.audit = audit_pb2_grpc.AuditServiceStub(self._channel)
        self.rehearsal = rehearsal_pb2_grpc.RehearsalServiceStub(self._channel)
        self.admin = admin_pb2_grpc.AdminServiceStub(self._channel)
        self.support = support_pb2_grpc.SupportServiceStub(self._channel)

    def call(self, method: Callable[..., T], request: object, *, patience: float = 0) -> T:
        """Send the same request until it is answered or `timeout` is up. Every call is safe to repeat.

        `patience` is extra seconds for a call that is slow by nature.
        """
        deadline = time.monotonic() + self.timeout
        patient_deadline = deadline + patience
        backoff, unanswered = FIRST_BACKOFF_SECONDS, False
        while True:
            try:
                attempt_seconds = min(ATTEMPT_TIMEOUT_SECONDS + patience, patient_deadline - time.monotonic())
                return method(request, timeout=attempt_seconds, metadata=self.metadata)
            except grpc.RpcError as failure:
                error = CallError(failure)
            unanswered = error.outcome_unknown = unanswered or error.outcome_unknown
            pause = max(backoff, error.retry_seconds or 0) * random.uniform(1, 1.5)
            if not error.is_retryable or time.monotonic() + pause + FIRST_BACKOFF_SECONDS > deadline:
                raise error
            time.sleep(pause)
            backoff = min(backoff * 2, MAX_BACKOFF_SECONDS)

    def pages(self, method: Callable[..., T], request: Any) -> Iterator[T]:
        """Each page of a listing, as it is needed. It moves the request's `page_token` along."""
        while True:
            page: Any = self.call(method, request, patience=SEARCH_PATIENCE_SECONDS)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@contextmanager
def if_allowed() -> Iterator[None]:
    """For calls that only add to an answer. The block is left if the caller may not make one, or nobody serves it."""
    try:
        yield
    except CallError as error:
        if error.code not in (grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.UNIMPLEMENTED):
            raise


def _is_loopback(server: str) -> bool:
    """Whether a gRPC target, such as "[::1]:50051" or "dns:///localhost:50051", is this machine."""
    address = server.rpartition("/")[2].removeprefix("dns:").removeprefix("ipv4:").removeprefix("ipv6:")
    try:
        host = (urlsplit(f"//{address.partition(',')[0]}").hostname or "").rstrip(".")
        if host == "localhost" or host.endswith(".localhost"):
            return True
        number = ipaddress.ip_address(host)
    except ValueError:
        return False
    number = getattr(number, "ipv4_mapped", None) or number
    return number.is_loopback or number.is_unspecified
