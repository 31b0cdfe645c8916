"""Following a service's log from outside."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Protocol

from baccarat.client.connection import CallError, Connection
from baccarat.evidence.canonical import BadEvidence, Unreadable, from_base64
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log import merkle
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.recoveries import abandons, signed_recoveries
from baccarat.evidence.log.tiles import DamagedFile
from baccarat.evidence.receipts import Receipt
from baccarat.v1 import audit_pb2


class LogDiverged(BadEvidence):
    """The service signed `offered`, which does not extend a checkpoint that it signed before."""

    def __init__(self, message: str, offered: Checkpoint) -> None:
        super().__init__(message)
        self.offered = offered


class LogSource(Protocol):
    """A service, or a mirror."""

    def read_newest(self) -> tuple[Checkpoint, Iterable[Receipt]]:
        """The checkpoint and the recovery records, unchecked."""

    def prove_consistency(self, old_size: int, new_size: int) -> list[bytes]: ...


class ServedLog:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def read_newest(self) -> tuple[Checkpoint, Iterable[Receipt]]:
        response = self._connection.call(self._connection.audit.GetCheckpoint, audit_pb2.GetCheckpointRequest())
        try:
            return Checkpoint.parse(response.checkpoint), _readable(response.recoveries)
        except Unreadable as garbled:
            raise BadEvidence(f"the service's checkpoint is garbled: {garbled}") from None

    def prove_consistency(self, old_size: int, new_size: int) -> list[bytes]:
        request = audit_pb2.GetConsistencyProofRequest(old_size=old_size, new_size=new_size)
        encoded = self._connection.call(self._connection.audit.GetConsistencyProof, request).hashes
        return [from_base64(each, merkle.HASH_BYTES, "a hash of the proof") for each in encoded]


def next_checkpoint(
    source: Connection | LogSource, keys: TrustedKeys, kept: Checkpoint | None, accepted: Collection[str] = ()
) -> Checkpoint:
    """The log's newest checkpoint, once it is proved to extend `kept`. Raises `BadEvidence` otherwise.

    A break is passed only if one of the `accepted` recovery records, given by their ids, abandons `kept`.
    """
    log = ServedLog(source) if isinstance(source, Connection) else source
    offered, admitted = log.read_newest()
    offered = offered.checked(keys)
    if kept is None:
        return offered
    try:
        check_extends(log, kept, offered)
    except LogDiverged as diverged:
        recoveries = signed_recoveries(admitted, keys) if offered.origin == kept.origin else []
        naming = [recovery["record_id"] for recovery in recoveries if abandons(recovery, kept)]
        if not naming:
            raise
        if set(naming).isdisjoint(accepted):
            advice = f"the operator logged a restore, which --accept-recovery {naming[-1]} accepts"
            raise LogDiverged(f"{diverged}; {advice}", offered) from None
    return offered


def _readable(receipts: Iterable[str]) -> Iterator[Receipt]:
    for text in receipts:
        with suppress(BadEvidence, Unreadable):
            yield Receipt.parse(text)


def check_extends(log: LogSource, kept: Checkpoint, offered: Checkpoint) -> None:
    if offered.origin != kept.origin:
        raise LogDiverged(f"ANOTHER LOG: the service signs for {offered.origin}, not {kept.origin}", offered)
    if offered.size < kept.size:
        raise LogDiverged(f"ROLLBACK: the log has {offered.size:,} records, but once had {kept.size:,}", offered)
    try:
        proof = log.prove_consistency(kept.size, offered.size) if offered != kept else []
        merkle.check_consistency(kept.size, kept.root, offered.size, offered.root, proof)
    except DamagedFile:
        raise
    except BadEvidence as bad:
        raise LogDiverged(f"FORK: {bad}", offered) from None
    except CallError as error:
        if error.reason == "LOG_TOO_SHORT":
            raise LogDiverged(f"ROLLBACK: {error}", offered) from None
        raise
