"""The log as a feed that survives broken connections."""

import time
from collections.abc import Iterator

import grpc

from baccarat.client.connection import MAX_BACKOFF_SECONDS, CallError, Connection
from baccarat.v1 import audit_pb2


def stream_records(
    connection: Connection, start_index: int = 0, previous_leaf_hash: str = "", *, follow: bool = False
) -> Iterator[audit_pb2.StreamRecordsResponse]:
    """The messages of `StreamRecords`, with each record once.

    It resumes after a break or a silence, and raises `CallError` once the service has been away for
    `connection.timeout`. After a break, a stream that does not follow may end at a later checkpoint than the first.
    """
    request = audit_pb2.StreamRecordsRequest(
        start_index=start_index, previous_leaf_hash=previous_leaf_hash, follow=follow
    )
    away_since = None
    while True:
        started = time.monotonic()
        call = connection.audit.StreamRecords(request, metadata=connection.metadata)
        try:
            for message in call:
                away_since = None
                if message.records:
                    last = message.records[-1]
                    request.start_index, request.previous_leaf_hash = last.index + 1, last.leaf_hash
                yield message
            return
        except grpc.RpcError as failure:
            error = CallError(failure)
        finally:
            call.cancel()
        if not error.is_retryable:
            raise error
        # A quiet feed has no message to show that the service is back, so a call must. It raises if none is answered.
        was_held_open = time.monotonic() - started > 2 * connection.keepalive
        connection.call(connection.audit.ListKeys, audit_pb2.ListKeysRequest())
        if away_since is None or was_held_open:
            away_since = time.monotonic()
        if time.monotonic() - away_since > connection.timeout:
            raise error
        time.sleep(MAX_BACKOFF_SECONDS / 4)
