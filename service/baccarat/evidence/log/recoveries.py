"""A recovery record is the operator's signed admission that a restore broke the log."""

from collections.abc import Iterable

from baccarat.evidence.findings import examine
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import RECOVERY, Record


def tree_of(checkpoint: Checkpoint) -> Record:
    return {"size": checkpoint.size, "root": checkpoint.root.hex()}


def signed_recoveries(receipts: Iterable[Receipt], keys: TrustedKeys) -> list[Record]:
    return [each.record for each in receipts if each.record["type"] == RECOVERY and keys and not examine(each, keys)]


def abandons(recovery: Record, checkpoint: Checkpoint) -> bool:
    """Only the very checkpoints that it names: accepting one recovery must not excuse the next rollback."""
    return recovery["origin"] == checkpoint.origin and tree_of(checkpoint) in recovery["abandoned"]
