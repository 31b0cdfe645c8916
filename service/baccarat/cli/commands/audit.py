"""`baccarat audit`."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from baccarat.audit.audit import Audit, AuditState
from baccarat.audit.database import DatabaseAudit
from baccarat.audit.mirror import MirrorAudit
from baccarat.base.files import DEFAULT_DATA_DIR
from baccarat.base.process import collect_garbage_seldom, count_cores
from baccarat.base.text import count
from baccarat.cli.options import (
    AcceptedRecoveries,
    Checkpoints,
    DatabaseUrl,
    DataDir,
    Jobs,
    Keys,
    MirrorFolder,
    Receipts,
    Schema,
    WitnessDeadline,
    WitnessPolicyFile,
    setting,
    split_list,
)
from baccarat.cli.output import EXIT_EVIDENCE_FAILS, EXIT_NOT_DONE, answer, progress
from baccarat.cli.read.evidence_files import load_checkpoints, signed_documents
from baccarat.cli.read.trust import load_policy, required_keys
from baccarat.cli.render.findings import DEFAULT_MAX_FINDINGS, Findings, MaxFindings
from baccarat.evidence.canonical import Unreadable
from baccarat.evidence.files.mirrors import Mirror
from baccarat.evidence.log.policy import DEFAULT_DEADLINE_SECONDS
from baccarat.store.location import locate


def audit(
    database_url: DatabaseUrl = None,
    schema: Schema = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    mirror: MirrorFolder = None,
    key: Keys = None,
    checkpoint: Checkpoints = None,
    receipt: Receipts = None,
    state: Annotated[
        Path | None,
        setting("--state", "Go on from this file if it exists, and update it after a pass.", metavar="FILE"),
    ] = None,
    accept_recovery: AcceptedRecoveries = None,
    witness_policy: WitnessPolicyFile = None,
    witness_deadline: WitnessDeadline = DEFAULT_DEADLINE_SECONDS,
    jobs: Jobs = None,
    max_findings: MaxFindings = DEFAULT_MAX_FINDINGS,
) -> None:
    """Check every record of a database or a mirror, its chains and its log. Reads only, and may run during play."""
    keys = required_keys(key)
    for path in receipt or ():
        path.stat()
    findings = Findings(max_findings)
    unread: set[str] = set()
    collect_garbage_seldom()
    with progress("Auditing") as show_progress:
        run = _choose_audit(mirror, database_url, data_dir, schema)(
            keys=keys,
            checkpoints=load_checkpoints(checkpoint, keys),
            accepted=split_list(accept_recovery),
            documents=signed_documents(receipt or [], keys, unread),
            policy=load_policy(witness_policy, witness_deadline),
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
    if run.policy:
        facts |= {"witnessed": run.coverage and run.coverage.to_json(), "not_yet": run.not_yet and str(run.not_yet)}
    answer(facts | findings.to_json(), [*findings.describe_rest(), *_summary(run, faults)])
    if faults or run.not_yet:
        raise typer.Exit(EXIT_EVIDENCE_FAILS if faults else EXIT_NOT_DONE)


def _choose_audit(mirror: Path | None, url: str | None, data_dir: Path, schema: str | None) -> Callable[..., Audit]:
    if not mirror:
        return partial(DatabaseAudit, location=locate(url, data_dir, schema))
    # Where variables name a database for other commands, --mirror still wins.
    if url not in (None, os.environ.get("BACCARAT_DATABASE_URL")):
        raise ValueError("give either --mirror or --database-url")
    return partial(MirrorAudit, mirror=Mirror(mirror))


def _summary(run: Audit, faults: int) -> list[str]:
    lines = [""] if faults else []
    rest = " in the mirror" if isinstance(run, MirrorAudit) else f", and {run.unsealed_checked:,} not yet sealed"
    lines.append(f"Checked {count(run.sealed_checked, 'sealed record')}{rest}.")
    if run.resume:
        lines.append(f"The first {run.resume.checkpoint.size:,} passed before, and were not checked again.")
    if run.checkpoints or run.documents_checked or run.resume:
        kept = count(len(run.checkpoints) + bool(run.resume), "checkpoint")
        lines.append(f"Compared with {kept} and {count(run.documents_checked, 'receipt')} kept outside.")
    elif not (run.coverage and run.coverage.vouching.times):
        lines.append("No --checkpoint or --receipt was given, so a log cut back to an earlier state would not show.")
    if run.coverage and run.coverage.size and not faults:
        lines.append(f"Witnessed: {run.coverage.describe()}.")
    elif run.policy and isinstance(run, MirrorAudit) and run.coverage and not run.coverage.size:
        lines.append("A mirror has cosignatures only if `export` was given --witness-policy.")
    if faults:
        return [*lines, f"FAILED: {count(faults, 'fault')}."]
    return [*lines, f"{run.not_yet.heading}: {run.not_yet}." if run.not_yet else "Passed."]
