"""The log as a feed that survives broken connections."""

import time
from collections.abc import Callable, Iterator
from itertools import chain

import grpc

from baccarat.client.connection import MAX_BACKOFF_SECONDS, CallError, Connection
from baccarat.evidence.log.checkpoints import Checkpoint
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


def read_log(
    connection: Connection,
    advance: Callable[[int, int], None],
    start: int = 0,
    previous_leaf_hash: str = "",
    until: Checkpoint | None = None,
) -> tuple[Checkpoint, Iterator[str]]:
    """The log's checkpoint now, or else `until`, and the receipts of just the records that it signs, from `start`."""
    messages = stream_records(connection, start, previous_leaf_hash)
    if (first := next(messages, None)) is None:
        raise ValueError("the server sent no checkpoint; nothing was written")
    checkpoint = until or Checkpoint.parse(first.checkpoint)

    def receipts() -> Iterator[str]:
        # A feed that resumed after a break goes on past the first checkpoint.
        records = chain.from_iterable(message.records for message in chain([first], messages))
        for index in range(start, checkpoint.size):
            record = next(records, None)
            if record is None or record.index != index:
                raise ValueError(f"the server left out record {index:,} of {checkpoint.size:,}; nothing was written")
            yield record.receipt
            advance(index + 1 - start, checkpoint.size - start)

    return checkpoint, receipts()
