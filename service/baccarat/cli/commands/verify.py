"""`baccarat verify`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from baccarat.audit.export import verify_export
from baccarat.cli.options import KeptClientSeed, KeptCommitment, Keys, WitnessDeadline, WitnessPolicyFile
from baccarat.cli.output import EXIT_EVIDENCE_FAILS, EXIT_NOT_DONE, answer, rehearsal_mark
from baccarat.cli.read.evidence_files import open_evidence
from baccarat.cli.read.trust import load_policy, trusted_keys
from baccarat.cli.render.findings import DEFAULT_MAX_FINDINGS, Findings, MaxFindings
from baccarat.cli.render.words import describe_round, for_readers
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.files.documents import read_document
from baccarat.evidence.log.policy import DEFAULT_DEADLINE_SECONDS
from baccarat.evidence.records import ROUNDS
from baccarat.evidence.rounds import Round
from baccarat.evidence.verify import Status, Verdict, malformed, verify_document

DIFFERS_FROM_KEPT = (
    "The record holds, but differs from what was kept. Compare the two above for a slip in copying; "
    "if there is none, this is not the round that the player asked for."
)
FETCH_AGAIN = "`dispute` and `export` fetch cosigned evidence when they are given --witness-policy."


def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A receipt, an API reply, evidence or an export.")],
    key: Keys = None,
    commitment: KeptCommitment = None,
    client_seed: KeptClientSeed = None,
    witness_policy: WitnessPolicyFile = None,
    witness_deadline: WitnessDeadline = DEFAULT_DEADLINE_SECONDS,
    max_findings: MaxFindings = DEFAULT_MAX_FINDINGS,
) -> None:
    """Check a receipt, an evidence file or an export offline, trusting only the keys that you give."""
    keys = trusted_keys(key)
    policy = load_policy(witness_policy, witness_deadline)
    played = None
    findings = Findings(max_findings)
    try:
        with open_evidence(file) as content:
            if isinstance(content, str):
                document = read_document(content)
                recorded = Round.from_receipt(document.receipt) if document.receipt.record["type"] in ROUNDS else None
                verdict = for_readers(verify_document(document, keys, commitment, client_seed, policy), recorded)
                played = None if verdict.failed else recorded
            elif commitment is None and client_seed is None:
                verdict = verify_export(content, keys, findings.add, policy)
            else:
                raise ValueError("--commitment and --client-seed are about one round, but this file is an export")
    except BadEvidence as bad:
        verdict = malformed(bad)
    except Unreadable as error:
        raise Unreadable(f"{file}: {error}") from None
    text = [*(describe_round(played) if played else ()), *findings.describe_rest(), *describe_verdict(verdict)]
    answer({**verdict_json(verdict), **findings.to_json(), **rehearsal_mark(played)}, text)
    exit_unless_verified(verdict)


def verdict_json(verdict: Verdict) -> dict[str, object]:
    return {"verified": verdict.verified, "checks": [asdict(check) for check in verdict.checks]}


def exit_unless_verified(verdict: Verdict) -> None:
    if not verdict.verified:
        raise typer.Exit(EXIT_EVIDENCE_FAILS if verdict.failed else EXIT_NOT_DONE)


def describe_verdict(verdict: Verdict) -> list[str]:
    marks = {Status.FAILED: "FAILED"}
    lines = [f"  {each.name:<11} {marks.get(each.status, each.status):<12} {each.detail}" for each in verdict.checks]
    if verdict.differs_from_kept:
        return [*lines, "", DIFFERS_FROM_KEPT]
    if verdict.failed:
        only_witnesses = [each.name for each in verdict.checks if each.status is Status.FAILED] == ["witnessed"]
        return [*lines, "", f"FAILED. {FETCH_AGAIN}" if only_witnesses else "FAILED."]
    if verdict.needs_upgrade:
        return [*lines, "", "Cannot check; upgrade baccarat. A record here is of a later release's type."]
    if verdict.lacks_witnesses and verdict["signature"].status is Status.HELD:
        if verdict["witnessed"].status is Status.NOT_CHECKED and verdict["inclusion"].status is Status.HELD:
            return [*lines, "", f"Not checked: {verdict['witnessed'].detail}."]
        return [*lines, "", f"Not yet witnessed. {FETCH_AGAIN}"]
    unsigned = "Not verified: give the operator's public key with --key (`baccarat keys public` prints it)."
    but = ", apart from the unsigned notes" if any(each.name == "unsigned" for each in verdict.checks) else ""
    return [*lines, "", f"Verified{but}." if verdict.verified else unsigned]
