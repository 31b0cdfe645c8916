"""The file that --witness-policy names."""

from pathlib import Path

from baccarat.base.files import read_limited
from baccarat.cli.read.evidence_files import naming
from baccarat.evidence.log.policy import DEFAULT_DEADLINE_SECONDS, MAX_POLICY_BYTES, WitnessPolicy


def load_policy(path: Path | None, deadline_seconds: float = DEFAULT_DEADLINE_SECONDS) -> WitnessPolicy | None:
    if path is None:
        return None
    with naming(path):
        return WitnessPolicy.parse(read_limited(path, MAX_POLICY_BYTES), deadline_seconds=deadline_seconds)
