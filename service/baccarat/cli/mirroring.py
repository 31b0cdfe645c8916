"""Bringing a mirror up to a service's log."""

from collections.abc import Callable
from pathlib import Path

from baccarat.client.connection import Connection
from baccarat.client.feed import read_log
from baccarat.client.monitor import LogDiverged, ServedLog, check_extends
from baccarat.evidence.canonical import BadEvidence
from baccarat.evidence.log import tiles
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.receipts import Receipt
from baccarat.house.mirror.writing import writing_mirror


def update_mirror(connection: Connection, folder: Path, advance: Callable[[int, int], None]) -> tuple[Checkpoint, int]:
    """The mirror's checkpoint now, and the number of records that are new to it."""
    log = ServedLog(connection)
    with writing_mirror(folder) as writer:
        kept = writer.kept
        if kept:
            # Before the feed, which can only say that it has been rewound.
            _check_extends(log, folder, kept, log.read_newest()[0])
        checkpoint, receipts = read_log(connection, advance, writer.start, writer.previous_leaf_hash)
        if kept:
            _check_extends(log, folder, kept, checkpoint)
        writer.extend(checkpoint, map(Receipt.parse, receipts))
    return checkpoint, checkpoint.size - (kept.size if kept else 0)


def _check_extends(log: ServedLog, folder: Path, kept: Checkpoint, offered: Checkpoint) -> None:
    try:
        check_extends(log, kept, offered)
    except LogDiverged as diverged:
        raise BadEvidence(
            f"{diverged}. {folder} is unchanged: keep it as evidence. To go on after a recovery, export to a new "
            f"folder, and audit that with --checkpoint {folder / tiles.CHECKPOINT} --receipt {folder}"
        ) from None
