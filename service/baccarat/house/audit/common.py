"""What the audits of a database and of a mirror are given, and what they give."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from baccarat.evidence.files.documents import Document
from baccarat.evidence.findings import Finding, name_record
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.records import RECOVERY, Record
from baccarat.house.audit.state import AuditState


@dataclass(kw_only=True)
class AuditRun:
    """`checkpoints` and `documents` were kept outside. `run` gives the findings, and fills in the rest.

    `accepted` has the ids of the recovery records whose breaks are no fault. `unread` says what could not be checked.
    """

    keys: TrustedKeys
    checkpoints: Sequence[Checkpoint] = ()
    documents: Iterable[Document] = ()
    accepted: Collection[str] = ()
    resume: AuditState | None = None
    jobs: int = 1
    progress: Callable[[int, int], None] = lambda done, total: None
    unread: set[str] = field(default_factory=set)

    head: Checkpoint | None = field(default=None, init=False)
    sealed_checked: int = field(default=0, init=False)
    unsealed_checked: int = field(default=0, init=False)
    documents_checked: int = field(default=0, init=False)
    state: AuditState | None = field(default=None, init=False)

    def run(self) -> Iterator[Finding]:
        raise NotImplementedError

    def _weigh_recoveries(self, recoveries: Sequence[Record]) -> Iterator[Finding]:
        self._accepted = [each for each in recoveries if each["record_id"] in self.accepted]
        for each in recoveries:
            if (each["abandoned"] or each["lost_records"]) and each not in self._accepted:
                fault = f"admits that a restore lost records; --accept-recovery {each['record_id']} accepts that"
                yield Finding("history", name_record(RECOVERY, each["record_id"]), fault)
