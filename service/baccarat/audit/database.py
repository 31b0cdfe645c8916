"""A database as the auditor's source, and the checks of what only a database has. It may run during play."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from baccarat.audit import audit
from baccarat.audit.audit import Audit, Run
from baccarat.audit.auditor import CHAINED, Auditor, Examined
from baccarat.audit.derived import TreeCheck, check_protection, check_totals
from baccarat.audit.spill import Spill, spilling
from baccarat.base.clock import now_us, time_of_id
from baccarat.base.text import quote
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.findings import Finding, name_record
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log import merkle
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.evidence.log.witnessing import Coverage, WrongClock, await_cover, unwitnessed
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import ROUND, Standing, id_of
from baccarat.store.location import Connection, Location, connect
from baccarat.store.queries import integrity, log, records
from baccarat.store.queries.log import find_break, span_hashes
from baccarat.store.queries.offers import Witnessed, find_witnessed
from baccarat.store.queries.totals import DAY_US

_ANY_SIZE = range(2**63 - 1)


@dataclass(kw_only=True)
class DatabaseAudit(Audit):
    NOT_HERE = "is not in the database"

    location: Location

    def run(self) -> Iterator[Finding]:
        with connect(self.location) as connection, spilling() as spill:
            self._connection, self._moment = connection, integrity.read_moment(connection, CHAINED)
            origin, queued = self._moment.origin, self._moment.queued
            # The players whose rows were read before their latest records were made.
            self._playing: set[object] = set()
            yield from self._read_head()
            auditor = Auditor(self.head.origin if self.head else origin, spill)
            yield from self._check_log(auditor, spill, self.head.size if self.head else self._moment.leaves)
            if self.policy and self.head and queued and not isinstance(self.not_yet, WrongClock):
                yield from _find_overdue(self.policy, queued)
            for start in range(0, len(queued), audit.RECORDS_A_RUN):
                leaves = queued[start : start + audit.RECORDS_A_RUN]
                run = _examine(connection, origin, self.keys, leaves)
                self._note_playing(leaves, run)
                yield from self._follow(auditor, run)
            self.unsealed_checked = len(queued)
            yield from self._check_rows(auditor)
            for stray in integrity.find_strays(connection):
                yield Finding("inclusion", name_record(*stray), "is not in the log: it is forged, or its leaf was cut")
            for round_id in integrity.find_unpaid_rounds(connection):
                fault = "has no wager that takes its stakes and pays its win"
                yield Finding("wallet", name_record(ROUND, round_id), fault)
            for round_id in integrity.find_unmatched_refunds(connection):
                yield Finding("wallet", name_record(ROUND, round_id), "has a refund whose payment and record differ")
            yield from check_protection(connection, origin)
            # The totals lag behind the log, so a resumed audit goes back a day.
            resumed_us = self._time_of_leaf(self.resume.checkpoint.size - 1) if self.resume else 0
            yield from check_totals(connection, max(resumed_us - DAY_US, 0))

    def _read_head(self) -> Iterator[Finding]:
        moment, subject = self._moment, "the database's checkpoint"
        if moment.checkpoint is None and not moment.origin and not moment.leaves:
            return
        try:
            head = Checkpoint.parse(str(moment.checkpoint))
            head.check_signature(self.keys)
        except (BadEvidence, Unreadable) as bad:
            yield Finding("tree", subject, str(bad))
            return
        self.head = head
        if span_hashes(self._connection, [(0, head.size)]) != [head.root]:
            yield Finding("tree", subject, "signs another tree than the one that is stored")
        if moment.leaves > head.size:
            yield Finding("tree", subject, f"is an old one: {moment.leaves - head.size:,} leaves come after it")

    def _read_sealed(self, start: int, size: int) -> Iterator[tuple[int, Run]]:
        peaks = [(last + 1 - (1 << level), last + 1) for last, level in merkle.peaks_of((0, start))]
        tree, step = TreeCheck(start, span_hashes(self._connection, peaks)), audit.RECORDS_A_RUN
        spans = ((first, min(first + step, size)) for first in range(start, size, step))
        work = partial(_examine_span, self.location, self._moment.origin, self.keys)
        for leaves, run in self._in_order(work, spans, size - start):
            self._note_playing(leaves, run)
            yield len(leaves), [*run, *(finding for leaf in leaves for finding in tree.add(leaf))]
        yield 0, list(tree.skip_to(size))

    def _note_playing(self, leaves: Sequence[log.Leaf], run: Run) -> None:
        if (settled := self._moment.rows_read_at) is not None:
            recent = {each.record_id for each in leaves if each.leaf_index is None or each.leaf_index >= settled}
            found = (each.record for each in run if isinstance(each, Examined))
            self._playing.update(each.get("player_id") for each in found if id_of(each) in recent)

    def _check_rows(self, auditor: Auditor) -> Iterator[Finding]:
        rows = self._moment.players
        for player_id in [each for each in rows | auditor.standings if each not in self._playing]:
            subject = f"player {quote(player_id)}"
            if player_id in rows:
                for fault in auditor.find_breaks(player_id, dict(zip(CHAINED, rows[player_id], strict=True))):
                    yield Finding("chains", subject, f"by their row in players, {fault}")
            elif auditor.standings[player_id] != Standing():
                yield Finding("chains", subject, "has records, but no row in players")

    def _read_earlier(self, size: int) -> Iterator[Receipt]:
        for keys in integrity.find_earlier(self._connection, size, self._moment.queued):
            found = records.receipts_by_id(self._connection, self._moment.origin, keys)
            yield from (found[key] for key in keys if key in found)

    def _read_all(self, record_type: str) -> Iterable[Receipt]:
        return records.all_receipts(self._connection, self._moment.origin, record_type)

    def _read_coverage(self, policy: WitnessPolicy, head: Checkpoint) -> tuple[Coverage, int]:
        # The service may have gone past `head` by now.
        fetch = partial(find_witnessed, self._connection, head.origin, _ANY_SIZE, Witnessed(policy))
        coverage = Coverage.of(policy, self.keys, head, await_cover(policy, head.size, fetch), now_us())
        if find_break(self._connection, *coverage.older_and_newer):
            raise BadEvidence(f"the witnesses cosigned another log than this one, of {coverage.tree.size:,} records")
        return coverage, self._time_of_leaf(coverage.size)

    def _time_of_leaf(self, index: int) -> int:
        leaves = log.read_leaves(self._connection, index, index + 1)
        return time_of_id(leaves[0].record_id) if leaves else 0

    def _find_break(self, old: Checkpoint) -> str | None:
        if self.head is None or self.head.origin != old.origin:
            return f"the database has no signed log of {old.origin}"
        return find_break(self._connection, old, self.head)

    def _find_leaf_hashes(self, kept: Sequence[Receipt], spill: Spill) -> list[bytes | None]:
        keys = [(each.record["type"], id_of(each.record)) for each in kept]
        found = records.receipts_by_id(self._connection, self._moment.origin, keys)
        return [merkle.leaf_hash(found[key].body) if key in found else None for key in keys]


def _examine_span(location: Location, origin: str, keys: TrustedKeys, span: merkle.Span) -> tuple[list[log.Leaf], Run]:
    # Sealed records never change, so this needs no snapshot, and holds up no vacuum.
    with connect(location) as connection:
        leaves = log.read_leaves(connection, *span)
        return leaves, _examine(connection, origin, keys, leaves)


def _examine(connection: Connection, origin: str, keys: TrustedKeys, leaves: Sequence[log.Leaf]) -> Run:
    receipts = records.receipts_by_id(connection, origin, (leaf.key for leaf in leaves))
    run: Run = []
    for leaf in leaves:
        place = "is queued for the log" if leaf.leaf_index is None else f"is at index {leaf.leaf_index} of the log"
        if leaf.key not in receipts:
            run.append(Finding("inclusion", name_record(*leaf.key), f"{place}, but is gone from its table"))
            continue
        run.append(examined := Examined.of(receipts[leaf.key], keys))
        if examined.leaf_hash != leaf.hashes[: merkle.HASH_BYTES]:
            run.append(Finding("inclusion", name_record(*leaf.key), f"{place}, but is not what was logged there"))
    return run


def _find_overdue(policy: WitnessPolicy, queued: Sequence[log.Leaf]) -> Iterator[Finding]:
    """A record that is never sealed is never shown to a witness."""
    oldest = min(queued, key=lambda each: each.record_id)
    fault = unwitnessed(policy, "is not sealed, so no witness has seen it", time_of_id(oldest.record_id), now_us())
    if isinstance(fault, BadEvidence) and not policy.is_met_by(()):
        yield Finding("witnessed", name_record(*oldest.key), str(fault))
