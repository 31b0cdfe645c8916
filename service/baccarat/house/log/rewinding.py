"""Recovering on Citus, where one server can be restored alone, so that the log and the records part ways."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from baccarat.evidence.findings import examine
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.merkle import HASH_BYTES, leaf_hash
from baccarat.house.keys.keyring import Keyring
from baccarat.house.log import sealing
from baccarat.house.log.sealing import MAX_LEAVES_A_SEAL
from baccarat.store.citus import layout, queue
from baccarat.store.queries import integrity, log, offers, records, totals


@dataclass(frozen=True, slots=True)
class Rewind:
    """A worker lacks records of the log `head`. `lost` has their ids, and the first is at index `size`."""

    head: Checkpoint
    size: int
    lost: frozenset[str]


def find_rewind(connection: Connection, keyring: Keyring) -> Rewind | None:
    """Call it in a transaction."""
    shards, sealed = layout.read_map(connection), queue.read_log_marks(connection)
    marks = queue.read_shard_marks(connection, sealed)
    restored = {shards.node_of(each) for each, mark in marks.items() if mark.taken < sealed[each]}
    if not restored:
        return None
    # Whatever a worker has lost was committed, and so sealed, after the last seal that it remembers.
    start = min(max(marks[each].log_size for each in shards.marks_on(node)) for node in restored)
    head, lost = sealing.read_head(connection, keyring.trusted, None), dict[str, int]()
    for leaves in _pages(connection, start, head.size):
        stored = records.receipts_by_id(connection, keyring.origin, (leaf.key for leaf in leaves))
        lost |= {leaf.record_id: leaf.leaf_index or 0 for leaf in leaves if leaf.key not in stored}
    return Rewind(head, min(lost.values()), frozenset(lost)) if lost else None


def mend(connection: Connection, keyring: Keyring, rewind: Rewind | None) -> None:
    """Make the log hold the records that there are, and no others. The caller has locked the head, and seals."""
    if rewind:
        for leaves in _pages(connection, rewind.size, rewind.head.size):
            kept = (leaf for leaf in leaves if leaf.record_id not in rewind.lost)
            log.queue_again(connection, [leaf._replace(hashes=leaf.hashes[:HASH_BYTES]) for leaf in kept])
        [root] = sealing.span_hashes(connection, [(0, rewind.size)])
        log.cut(connection, rewind.size, Checkpoint.sign(rewind.size, root, keyring.checkpoint_keys).text)
        totals.forget_from(connection, min(rewind.lost), rewind.size)
        offers.remove_beyond(connection, rewind.size)
    sealed = queue.read_log_marks(connection)
    if any(mark.sealed > sealed[each] for each, mark in queue.read_shard_marks(connection, sealed).items()):
        _queue_strays(connection, keyring)
    queue.level_marks(connection, rewind.size if rewind else integrity.count_leaves(connection))


def _queue_strays(connection: Connection, keyring: Keyring) -> None:
    """The coordinator has forgotten sealing these. One that fails its checks stays out, for the audit to name."""
    strays = sorted(integrity.find_strays(connection), key=lambda stray: stray[1])
    for start in range(0, len(strays), MAX_LEAVES_A_SEAL):
        keys = strays[start : start + MAX_LEAVES_A_SEAL]
        stored = records.receipts_by_id(connection, keyring.origin, keys)
        sound = (key for key in keys if not examine(stored[key], keyring.trusted))
        log.queue_again(connection, [log.Leaf(None, key[1], key[0], leaf_hash(stored[key].body)) for key in sound])


def _pages(connection: Connection, start: int, end: int) -> Iterator[list[log.Leaf]]:
    for first in range(start, end, MAX_LEAVES_A_SEAL):
        yield log.read_leaves(connection, first, min(first + MAX_LEAVES_A_SEAL, end))
