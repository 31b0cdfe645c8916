"""`baccarat verify`."""

from pathlib import Path
from typing import Annotated

import typer

from baccarat.audit.export import verify_export
from baccarat.cli.output import answer
from baccarat.cli.read.evidence_files import open_evidence
from baccarat.cli.read.trust import Keys, Policy
from baccarat.cli.render import verdicts
from baccarat.cli.render.findings import DEFAULT_MAX_FINDINGS, Findings, MaxFindings
from baccarat.cli.render.words import describe_round, rehearsal_mark
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.files.documents import read_document
from baccarat.evidence.records import ROUNDS
from baccarat.evidence.rounds import Round
from baccarat.evidence.verify import malformed, verify_document


def verify(
    keys: Keys,
    policy: Policy,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A receipt, an API reply, evidence or an export.")],
    commitment: verdicts.KeptCommitment = None,
    client_seed: verdicts.KeptClientSeed = None,
    max_findings: MaxFindings = DEFAULT_MAX_FINDINGS,
) -> None:
    """Check a receipt, an evidence file or an export offline, trusting only the keys that you give."""
    played, findings = None, Findings(max_findings)
    try:
        with open_evidence(file) as content:
            if isinstance(content, str):
                document = read_document(content)
                recorded = Round.from_receipt(document.receipt) if document.receipt.record["type"] in ROUNDS else None
                verdict = verdicts.for_readers(
                    verify_document(document, keys, commitment, client_seed, policy), recorded
                )
                played = None if verdict.failed else recorded
            elif commitment is None and client_seed is None:
                verdict = verify_export(content, keys, findings.add, policy)
            else:
                raise ValueError("--commitment and --client-seed are about one round, but this file is an export")
    except BadEvidence as bad:
        verdict = malformed(bad)
    except Unreadable as error:
        raise Unreadable(f"{file}: {error}") from None
    facts = {**verdicts.verdict_json(verdict), **findings.finish(), **rehearsal_mark(played)}
    text = [*(describe_round(played) if played else ()), *verdicts.describe_checks(verdict), verdicts.conclude(verdict)]
    answer(facts, text, failed=verdict.failed, undone=not verdict.verified)
