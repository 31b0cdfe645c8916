"""`baccarat audit`."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from baccarat.audit.audit import Audit, AuditState
from baccarat.audit.database import DatabaseAudit
from baccarat.audit.mirror import MirrorAudit
from baccarat.base.process import collect_garbage_seldom, count_cores
from baccarat.base.text import count
from baccarat.cli.options import AcceptedRecoveries, Database, Jobs, MirrorFolder, setting, split_list, was_typed
from baccarat.cli.output import answer, progress
from baccarat.cli.read.evidence_files import Checkpoints, Receipts, load_checkpoints, signed_documents
from baccarat.cli.read.trust import Policy, RequiredKeys
from baccarat.cli.render.findings import DEFAULT_MAX_FINDINGS, Findings, MaxFindings
from baccarat.evidence.canonical import Unreadable
from baccarat.evidence.files.mirrors import Mirror


def audit(
    context: typer.Context,
    keys: RequiredKeys,
    policy: Policy,
    location: Database,
    mirror: MirrorFolder = None,
    checkpoint: Checkpoints = None,
    receipt: Receipts = None,
    state: Annotated[Path | None, setting("--state", "Go on from this file, if any. A pass updates it.")] = None,
    accept_recovery: AcceptedRecoveries = None,
    jobs: Jobs = None,
    max_findings: MaxFindings = DEFAULT_MAX_FINDINGS,
) -> None:
    """Check every record of a database or a mirror, its chains and its log. Reads only, and may run during play."""
    if mirror and was_typed(context, "database_url"):
        raise ValueError("give either --mirror or --database-url")
    start: Callable[..., Audit]
    start = partial(MirrorAudit, mirror=Mirror(mirror)) if mirror else partial(DatabaseAudit, location=location)
    for path in receipt or ():
        path.stat()
    findings, unread = Findings(max_findings), set[str]()
    collect_garbage_seldom()
    with progress("Auditing") as show_progress:
        run = start(
            keys=keys,
            checkpoints=load_checkpoints(checkpoint, keys),
            accepted=split_list(accept_recovery),
            documents=signed_documents(receipt or [], keys, unread),
            policy=policy,
            resume=AuditState.load(state) if state and state.exists() else None,
            jobs=jobs or count_cores(),
            progress=show_progress,
            unread=unread,
        )
        for finding in run.run():
            findings.add(finding)
    faults = findings.total
    if unread and not faults:
        raise Unreadable(f"{min(unread)}; the audit found no fault in all else")
    if state and run.state and not faults:
        run.state.save(state)
    counts = {name: getattr(run, name) for name in ("sealed_checked", "unsealed_checked", "documents_checked")}
    facts = {"passed": not (faults or run.not_yet), "checkpoint": run.head and run.head.text, **counts}
    if policy:
        facts |= {"witnessed": run.coverage and run.coverage.to_json(), "not_yet": run.not_yet and str(run.not_yet)}
    answer(facts | findings.finish(), _summary(run, faults), failed=faults > 0, undone=bool(run.not_yet))


def _summary(run: Audit, faults: int) -> Iterator[str]:
    rest = " in the mirror" if isinstance(run, MirrorAudit) else f", and {run.unsealed_checked:,} not yet sealed"
    yield f"Checked {count(run.sealed_checked, 'sealed record')}{rest}."
    if run.resume:
        yield f"The first {run.resume.checkpoint.size:,} passed before, and were not checked again."
    if run.checkpoints or run.documents_checked or run.resume:
        kept = count(len(run.checkpoints) + bool(run.resume), "checkpoint")
        yield f"Compared with {kept} and {count(run.documents_checked, 'receipt')} kept outside."
    elif not (run.coverage and run.coverage.vouching.times):
        yield "No --checkpoint or --receipt was given, so a log cut back to an earlier state would not show."
    if run.coverage and run.coverage.size and not faults:
        yield f"Witnessed: {run.coverage.describe()}."
    elif isinstance(run, MirrorAudit) and run.coverage and not run.coverage.size:
        yield "A mirror has cosignatures only if `export` was given --witness-policy."
    passed = f"{run.not_yet.heading}: {run.not_yet}." if run.not_yet else "Passed."
    yield f"FAILED: {count(faults, 'fault')}." if faults else passed
