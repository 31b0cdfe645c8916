"""An export as the auditor's source. A selection is no whole log, so its records are checked one by one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from baccarat.audit.auditor import Auditor, Examined
from baccarat.audit.spill import spilling
from baccarat.base.text import count
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.files.documents import Document
from baccarat.evidence.files.exports import Export
from baccarat.evidence.findings import Finding, name_receipt
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log import merkle
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.policy import WitnessPolicy
from baccarat.evidence.records import ROUNDS, LaterType, id_of
from baccarat.evidence.verify import NO_KEY, REPLAY_CHECKS, Check, Status, Verdict, check_witnessed, verify_document


def verify_export(
    lines: Iterable[str], keys: TrustedKeys, report: Callable[[Finding], None], policy: WitnessPolicy | None = None
) -> Verdict:
    """Check every record, and call `report` with each fault as it is found."""
    export = Export(lines)
    faults: Counter[str] = Counter()
    witnessed: Counter[Status] = Counter()
    head = export.checkpoint
    for finding in _check_log(export, head, keys) if head else _check_selection(export, keys, policy, witnessed):
        faults[finding.check] += 1
        report(finding)
    if not (export.checkpoint or export.records or faults):
        held = f"holds only {count(export.notes, 'unsigned note')}" if export.notes else "is an empty selection"
        raise Unreadable(f"the export {held}, so there is nothing to check")
    records = count(export.records, "record")
    meanings = {
        "format": f"{records}, each well formed",
        "signature": "each is signed by a trusted key",
        **{name: f"in each round, {meaning}" for name, meaning in REPLAY_CHECKS.items()},
        "inclusion": "each is in a signed log; a selection cannot show that none was left out",
    }
    if export.is_of_player:
        meanings["inclusion"] = "each round is in a signed log; other records have no proof, and any may be left out"
    if export.checkpoint:
        meanings["inclusion"] = "they are the whole log that the checkpoint signs"
        meanings["chains"] = "each player's records follow on from each other, and no request id plays twice"
        meanings["protection"] = "no round goes against a suspension, an exclusion or a limit"
    checks = []
    for name in dict.fromkeys([*meanings, *faults]):
        if faults[name]:
            checks.append(Check(name, Status.FAILED, count(faults[name], "fault")))
        elif name == "format" and export.later_types:
            unread = f"{export.later_types.total():,} of {records}: {LaterType(next(iter(export.later_types)))}"
            checks.append(Check(name, Status.NOT_CHECKED, unread))
        elif name in ("signature", "inclusion") and not keys:
            checks.append(replace(NO_KEY, name=name))
        elif faults["format"] >= export.records > 0:
            checks.append(Check(name, Status.NOT_CHECKED, "no record is well formed"))
        elif export.is_of_player and not export.rounds and name not in ("format", "signature"):
            checks.append(Check(name, Status.NOT_CHECKED, "there is no round"))
        else:
            checks.append(Check(name, Status.HELD, meanings[name]))
    if export.notes:
        unsigned = f"{count(export.notes, 'note')} of the service's own, such as of wagers, which no signature covers"
        checks.append(Check("unsigned", Status.NOT_CHECKED, unsigned))
    if policy and not faults["witnessed"]:
        checks.append(_witnessed(export, policy, witnessed, Verdict(tuple(checks))["inclusion"]))
    return Verdict(tuple(checks))


def _witnessed(export: Export, policy: WitnessPolicy, statuses: Counter[Status], inclusion: Check) -> Check:
    if inclusion.status is not Status.HELD or export.last is None:
        return Check("witnessed", Status.NOT_CHECKED, "needs records whose inclusion holds")
    if export.checkpoint:
        return check_witnessed(policy, export.checkpoint, export.last.record, f"all {count(export.records, 'record')}")
    if unchecked := statuses[Status.NOT_CHECKED]:
        detail = f"this device's clock seems slow: it has not reached the cosignatures of {count(unchecked, 'record')}"
        return Check("witnessed", Status.NOT_CHECKED, detail)
    if early := statuses[Status.NOT_YET]:
        return Check("witnessed", Status.NOT_YET, f"{early:,} of {count(export.records, 'record')} lack a quorum")
    return Check("witnessed", Status.HELD, "a quorum of the policy's witnesses vouches for each round")


def _check_log(export: Export, checkpoint: Checkpoint, keys: TrustedKeys) -> Iterator[Finding]:
    tree, faults = merkle.Frontier(), []
    try:
        checkpoint = checkpoint.checked(keys) if keys else checkpoint
    except BadEvidence as bad:
        faults.append(Finding("inclusion", "the checkpoint", str(bad)))
    with spilling() as spill:
        auditor = Auditor(checkpoint.origin, spill)
        for entry in export:
            if isinstance(entry, Finding):
                yield entry
                continue
            name, examined = name_receipt(entry.receipt), Examined.of(entry.receipt, keys)
            tree.append(examined.leaf_hash)
            findings = auditor.follow(examined)
            if entry != Document(entry.receipt):
                findings.append(Finding("format", name, "comes with more than its receipt"))
            for each in findings:
                yield replace(each, subject=f"{name} on line {export.line}") if each.subject == name else each
    yield from faults
    if tree.size != checkpoint.size:
        yield Finding("inclusion", "the checkpoint", f"signs {checkpoint.size:,} records, but there are {tree.size:,}")
    elif tree.root != checkpoint.root:
        yield Finding("inclusion", "the checkpoint", "signs other records than these, or another order")


def _check_selection(
    export: Export, keys: TrustedKeys, policy: WitnessPolicy | None, witnessed: Counter[Status]
) -> Iterator[Finding]:
    seen: set[int | str] = set()
    for entry in export:
        if isinstance(entry, Finding):
            yield entry
            continue
        subject, record = f"{name_receipt(entry.receipt)} on line {export.line}", entry.receipt.record
        needs_proof = record["type"] in ROUNDS or not export.is_of_player
        for check in verify_document(entry, keys, policy=policy if needs_proof else None).checks:
            witnessed[check.status] += check.name == "witnessed"
            if check.status is Status.FAILED:
                yield Finding(check.name, subject, check.detail)
        place = entry.proof.index if entry.proof else id_of(record)
        if needs_proof and entry.proof is None:
            yield Finding("inclusion", subject, "has no proof")
        elif place in seen:
            yield Finding("inclusion", subject, "is given twice")
        seen.add(place)
