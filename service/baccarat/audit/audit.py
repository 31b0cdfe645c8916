"""An audit of a database or a mirror: the auditor's pass, and the evidence that was kept outside. It only reads."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, TypeAlias, TypeVar

from baccarat.audit.auditor import CHAINED, Auditor, Examined
from baccarat.audit.spill import Spill
from baccarat.base.clock import now_us
from baccarat.base.files import writing_together
from baccarat.base.workers import map_in_order
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.files.documents import Document
from baccarat.evidence.findings import Finding, name_receipt, name_record, signed_recoveries
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log import merkle
from baccarat.evidence.log.checkpoints import Checkpoint, abandons
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.evidence.log.witnessing import Coverage, NotYetWitnessed
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import LOST_RECORD, RECORD_TYPES, RECOVERY, LaterType, id_of

STATE_FORMAT = "baccarat.audit-state.v1"
MAX_STATE_LINE_BYTES = 1024 * 1024
RECORDS_A_RUN = 1000
# Below this, starting processes costs more than it saves.
MIN_RECORDS_FOR_WORKERS = 10_000

# A run of the log in its order: each record that could be read, and each fault in how the source holds them.
Run: TypeAlias = list[Examined | Finding]
Part = TypeVar("Part")
T = TypeVar("T")


@dataclass(kw_only=True)
class Audit(ABC):
    """`run` gives the findings, and fills in the fields that are not given. It trusts only the `keys`.

    `checkpoints` and `documents` were kept outside. `accepted` has the ids of the recovery records whose breaks are no
    fault. `unread` says what could not be checked. Under a `policy`, `not_yet` says why the log is not all witnessed,
    if the witnesses still have time.
    """

    NOT_HERE: ClassVar[str]

    keys: TrustedKeys
    checkpoints: Sequence[Checkpoint] = ()
    documents: Iterable[Document] = ()
    accepted: Collection[str] = ()
    policy: WitnessPolicy | None = None
    resume: "AuditState | None" = None
    jobs: int = 1
    progress: Callable[[int, int], None] = lambda done, total: None
    unread: set[str] = field(default_factory=set)

    head: Checkpoint | None = field(default=None, init=False)
    sealed_checked: int = field(default=0, init=False)
    unsealed_checked: int = field(default=0, init=False)
    documents_checked: int = field(default=0, init=False)
    state: "AuditState | None" = field(default=None, init=False)
    coverage: Coverage | None = field(default=None, init=False)
    not_yet: NotYetWitnessed | None = field(default=None, init=False)

    @abstractmethod
    def run(self) -> Iterator[Finding]:
        """Read the `head`, call `_check_log`, and check what only this source has."""

    @abstractmethod
    def _read_sealed(self, start: int, size: int) -> Iterator[tuple[int, Run]]:
        """The log from `start` on, with the number of records in each run."""

    @abstractmethod
    def _read_earlier(self, size: int) -> Iterator[Receipt]:
        """Of the first `size` records, at least those whose request ids, losses or limits bear on the rest."""

    @abstractmethod
    def _read_all(self, record_type: str) -> Iterable[Receipt]: ...

    @abstractmethod
    def _read_coverage(self, policy: WitnessPolicy, head: Checkpoint) -> tuple[Coverage, int]:
        """With the time of the first record that is not covered."""

    @abstractmethod
    def _find_break(self, old: Checkpoint) -> str | None:
        """How the log fails to extend an older checkpoint, if it does."""

    @abstractmethod
    def _find_leaf_hashes(self, kept: Sequence[Receipt], spill: Spill) -> list[bytes | None]:
        """Of the record that the source has under each one's id."""

    def _check_log(self, auditor: Auditor, spill: Spill, size: int) -> Iterator[Finding]:
        if self.policy and self.head:
            yield from self._weigh_witnesses(self.policy, self.head)
        yield from self._weigh_recoveries()
        for outside in self.checkpoints:
            yield from self._check_extends(outside)
        start = 0
        if self.resume:
            yield from self._check_extends(self.resume.checkpoint)
            # Standings from a log that is gone would accuse every later record.
            if self._find_break(self.resume.checkpoint):
                self.resume = None
            else:
                start = self.resume.checkpoint.size
                auditor.resume(self.resume.chains, self._read_earlier(start))
        for length, run in self._read_sealed(start, size):
            yield from self._follow(auditor, run)
            self.sealed_checked += length
            self.progress(self.sealed_checked, size - start)
        self.state = AuditState(self.head, auditor.chains()) if self.head else None
        yield from self._check_documents(spill)

    def _follow(self, auditor: Auditor, run: Run) -> Iterator[Finding]:
        for each in run:
            if isinstance(each, Finding):
                yield each
                continue
            yield from auditor.follow(each)
            if each.record["type"] not in RECORD_TYPES:
                self.unread.add(str(LaterType(each.record["type"])))

    def _weigh_witnesses(self, policy: WitnessPolicy, head: Checkpoint) -> Iterator[Finding]:
        try:
            self.coverage, next_made_us = self._read_coverage(policy, head)
            self.coverage.check(next_made_us, now_us())
        except NotYetWitnessed as early:
            self.not_yet = early
        except BadEvidence as bad:
            yield Finding("witnessed", "the log", str(bad))

    def _weigh_recoveries(self) -> Iterator[Finding]:
        recoveries = signed_recoveries(self._read_all(RECOVERY), self.keys)
        self._accepted = [each for each in recoveries if each["record_id"] in self.accepted]
        for each in recoveries:
            if (each["abandoned"] or each["lost_records"]) and each not in self._accepted:
                fault = f"admits that a restore lost records; --accept-recovery {each['record_id']} accepts that"
                yield Finding("history", name_record(RECOVERY, each["record_id"]), fault)

    def _check_extends(self, outside: Checkpoint) -> Iterator[Finding]:
        if not any(abandons(each, outside) for each in self._accepted) and (fault := self._find_break(outside)):
            yield Finding("history", f"the kept checkpoint of {outside.size:,} records", fault)

    def _check_documents(self, spill: Spill) -> Iterator[Finding]:
        losses = self._read_all(LOST_RECORD) if self._accepted else ()
        admitted = {each.record["lost_record_id"]: each.record["receipt"] for each in losses}
        documents, compared = iter(self.documents), {each.root for each in self.checkpoints}
        while run := list(islice(documents, RECORDS_A_RUN)):
            receipts = [each.receipt for each in run]
            for kept, found in zip(receipts, self._find_leaf_hashes(receipts, spill), strict=True):
                if found is None and admitted.get(id_of(kept.record)) != str(kept):
                    yield Finding("history", name_receipt(kept), f"has a signed receipt, but {self.NOT_HERE}")
                elif found not in (None, merkle.leaf_hash(kept.body)):
                    yield Finding("history", name_receipt(kept), "is not what its signed receipt says")
            for outside in (each.proof.checkpoint for each in run if each.proof):
                if outside.root not in compared:
                    compared.add(outside.root)
                    yield from self._check_extends(outside)
            self.documents_checked += len(run)

    def _in_order(self, work: Callable[[Part], T], parts: Iterable[Part], records: int) -> Iterator[T]:
        return map_in_order(work, parts, self.jobs if records >= MIN_RECORDS_FOR_WORKERS else 1)


@dataclass(frozen=True, slots=True)
class AuditState:
    """Where an audit that passed left off: a checkpoint, and the `CHAINED` fields of every player's standing at it.

    As a file, it is a header line and then a line a player.
    """

    checkpoint: Checkpoint
    chains: dict[str, Sequence[Any]]

    @classmethod
    def load(cls, path: Path) -> "AuditState":
        try:
            with path.open("rb") as file:
                lines = map(json.loads, iter(lambda: file.readline(MAX_STATE_LINE_BYTES), b""))
                header = next(lines)
                checkpoint = Checkpoint.parse(header["checkpoint"])
                checkpoint = replace(checkpoint, origin=header.get("origin", checkpoint.origin))
                state = cls(checkpoint, {row[0]: row[1:] for row in lines if len(row) == 1 + len(CHAINED)})
            if header["format"] == STATE_FORMAT and header["players"] == len(state.chains):
                return state
        except (ValueError, LookupError, TypeError, StopIteration, RecursionError):
            pass
        raise Unreadable(f"{path} is damaged, or is not an audit's state; without it the audit starts from the top")

    def save(self, path: Path) -> None:
        header = {"format": STATE_FORMAT, "checkpoint": self.checkpoint.text, "players": len(self.chains)}
        # A cosigned mirror's checkpoint may be under another origin line than its records'.
        if not self.checkpoint.text.startswith(f"{self.checkpoint.origin}\n"):
            header["origin"] = self.checkpoint.origin
        with writing_together([path]) as (file,):
            file.write(f"{json.dumps(header)}\n".encode())
            for player_id, chain in self.chains.items():
                file.write(f"{json.dumps([player_id, *chain])}\n".encode())
