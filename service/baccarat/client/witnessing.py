"""Following what the witnesses say of a log, from outside."""

from functools import partial

from baccarat.base.clock import now_us
from baccarat.client.connection import Connection
from baccarat.client.monitor import LogDiverged, LogSource, ServedLog, check_extends
from baccarat.client.proofs import fetch_witnessed
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.coverage import PATIENCE_SECONDS, Coverage, await_cover, seems_to_cover
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.evidence.log.vouching import NotYetWitnessed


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
