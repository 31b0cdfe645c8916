"""Following a service's log from outside: that it only grows, and that its witnesses have cosigned it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Protocol

from baccarat.base.clock import now_us
from baccarat.client.connection import CallError, Connection
from baccarat.evidence.canonical import BadEvidence, Unreadable, from_base64
from baccarat.evidence.findings import signed_recoveries
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log import merkle
from baccarat.evidence.log.checkpoints import Checkpoint, abandons
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.evidence.log.tiles import DamagedFile
from baccarat.evidence.log.witnessing import PATIENCE_SECONDS, Coverage, NotYetWitnessed, await_cover, seems_to_cover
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
        return _parse_served(response.checkpoint, "checkpoint"), _readable(response.recoveries)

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


class WitnessWatch:
    """A monitor reads no records, so it dates those that lack a quorum by when it first saw them."""

    def __init__(self, policy: WitnessPolicy, keys: TrustedKeys) -> None:
        self._policy, self._keys = policy, keys
        self._awaited_size = self._awaited_since_us = 0

    def look(
        self, source: Connection | LogSource, head: Checkpoint, *, wait: bool
    ) -> tuple[Coverage, NotYetWitnessed | None]:
        """Raises `BadEvidence` for a forgery, a fork or a missed deadline. A mirror's own checkpoint is cosigned."""
        seen_us, note = now_us(), None
        if isinstance(source, Connection):
            fetch = partial(fetch_witnessed, source, self._policy)
            note = await_cover(self._policy, head.size, fetch) if wait else fetch()
            source = ServedLog(source)
        coverage = Coverage.of(self._policy, self._keys, head, note, now_us())
        try:
            check_extends(source, *coverage.older_and_newer)
        except LogDiverged as diverged:
            raise LogDiverged(f"{diverged}; the witnesses were shown another log", coverage.tree) from None
        if coverage.size >= self._awaited_size or head.size < self._awaited_size:
            self._awaited_size, self._awaited_since_us = head.size, seen_us
        try:
            coverage.check(self._awaited_since_us, now_us())
        except NotYetWitnessed as early:
            return coverage, early
        return coverage, None


def witnessed_head(connection: Connection, policy: WitnessPolicy) -> Checkpoint:
    """A cosigned checkpoint of all that the log holds now, unchecked. Raises `NotYetWitnessed` if none comes."""
    head = ServedLog(connection).read_newest()[0]
    note = await_cover(policy, head.size, lambda: fetch_witnessed(connection, policy))
    if policy.is_met_by(()):
        return head
    if note is None or not seems_to_cover(policy, note, head.size):
        raise NotYetWitnessed(
            f"no quorum of the policy cosigned the log's {head.size:,} records within "
            f"{min(PATIENCE_SECONDS, policy.deadline_seconds):g} s, so nothing was written; "
            "try again, or leave out --witness-policy"
        )
    return note


def fetch_witnessed(connection: Connection, policy: WitnessPolicy) -> Checkpoint | None:
    """What the service gives as its witnessed checkpoint, unchecked."""
    request = audit_pb2.GetCheckpointRequest(witnessed=witnessed_under(policy))
    text = connection.call(connection.audit.GetCheckpoint, request).witnessed_checkpoint
    return _parse_served(text, "witnessed checkpoint") if text else None


def _parse_served(text: str, what: str) -> Checkpoint:
    try:
        return Checkpoint.parse(text)
    except Unreadable as garbled:
        raise BadEvidence(f"the service's {what} is garbled: {garbled}") from None


def witnessed_under(policy: WitnessPolicy | None, *, earliest: bool = False) -> audit_pb2.Witnessed | None:
    return audit_pb2.Witnessed(policy=str(policy), earliest=earliest) if policy else None
