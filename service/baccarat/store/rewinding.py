"""Recovering on Citus, where one server can be restored alone, so that the log and the records part ways."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, delete, update

from baccarat.evidence.findings import examine
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.merkle import HASH_BYTES, leaf_hash
from baccarat.store import schema
from baccarat.store.citus import layout, queue
from baccarat.store.errors import StoreError
from baccarat.store.queries import integrity, log, offers, records, totals
from baccarat.store.queries.log import MAX_LEAVES_A_SEAL
from baccarat.store.statements import insert_rows


@dataclass(frozen=True, slots=True)
class Rewind:
    """A worker lacks records of the log `head`. `lost` has their ids, and the first is at index `size`."""

    head: Checkpoint
    size: int
    lost: frozenset[str]


def find_rewind(connection: Connection, keys: log.LogKeys) -> Rewind | None:
    """Call it in a transaction. A database that is one server never needs one."""
    if not layout.is_sharded(connection):
        return None
    shards, sealed = layout.read_map(connection), queue.read_log_marks(connection)
    marks = queue.read_shard_marks(connection, sealed)
    restored = {shards.node_of(each) for each, mark in marks.items() if mark.taken < sealed[each]}
    if not restored:
        return None
    # Whatever a worker has lost was committed, and so sealed, after the last seal that it remembers.
    start = min(max(marks[each].log_size for each in shards.marks_on(node)) for node in restored)
    head, lost = log.read_head(connection, keys.trusted, None), dict[str, int]()
    for leaves in _pages(connection, start, head.size):
        stored = records.receipts_by_id(connection, keys.origin, (leaf.key for leaf in leaves))
        lost |= {leaf.record_id: leaf.leaf_index or 0 for leaf in leaves if leaf.key not in stored}
    return Rewind(head, min(lost.values()), frozenset(lost)) if lost else None


def mend(connection: Connection, keys: log.LogKeys, rewind: Rewind | None) -> None:
    """Make the log hold the records that there are, and no others. The caller then seals."""
    if not layout.is_sharded(connection):
        return
    log.lock_head(connection, wait=True)
    if find_rewind(connection, keys) != rewind:
        raise StoreError("the log has changed meanwhile, so nothing was recovered; run this again")
    if rewind:
        for leaves in _pages(connection, rewind.size, rewind.head.size):
            kept = (leaf for leaf in leaves if leaf.record_id not in rewind.lost)
            _queue_again(connection, [leaf._replace(hashes=leaf.hashes[:HASH_BYTES]) for leaf in kept])
        [root] = log.span_hashes(connection, [(0, rewind.size)])
        _cut(connection, rewind.size, Checkpoint.sign(rewind.size, root, keys.checkpoint_keys).text)
        totals.forget_from(connection, min(rewind.lost), rewind.size)
        offers.remove_beyond(connection, rewind.size)
    sealed = queue.read_log_marks(connection)
    if any(mark.sealed > sealed[each] for each, mark in queue.read_shard_marks(connection, sealed).items()):
        _queue_strays(connection, keys)
    queue.level_marks(connection, rewind.size if rewind else integrity.count_leaves(connection))


def _queue_strays(connection: Connection, keys: log.LogKeys) -> None:
    """The coordinator has forgotten sealing these. One that fails its checks stays out, for the audit to name."""
    strays = sorted(integrity.find_strays(connection), key=lambda stray: stray[1])
    for start in range(0, len(strays), MAX_LEAVES_A_SEAL):
        some = strays[start : start + MAX_LEAVES_A_SEAL]
        stored = records.receipts_by_id(connection, keys.origin, some)
        sound = (key for key in sorted(stored, key=lambda key: key[1]) if not examine(stored[key], keys.trusted))
        _queue_again(connection, [log.Leaf(None, key[1], key[0], leaf_hash(stored[key].body)) for key in sound])


def _pages(connection: Connection, start: int, end: int) -> Iterator[list[log.Leaf]]:
    for first in range(start, end, MAX_LEAVES_A_SEAL):
        yield log.read_leaves(connection, first, min(first + MAX_LEAVES_A_SEAL, end))


def _queue_again(connection: Connection, leaves: list[log.Leaf]) -> None:
    rows = [{"record_id": each.record_id, "record_type": each.record_type, "leaf_hash": each.hashes} for each in leaves]
    insert_rows(connection, schema.log_queue, rows)


def _cut(connection: Connection, size: int, checkpoint: str) -> None:
    """Take the log back to that size, as a restore of the whole database would have."""
    owner = """SELECT relowner::regrole::text FROM pg_class
        WHERE oid = 'log_leaves'::regclass AND NOT pg_has_role(relowner, 'USAGE')"""
    if role := connection.exec_driver_sql(owner).scalar():
        raise StoreError(f"only the tables' owner can cut the log back, so nothing was changed; connect as {role}")
    connection.exec_driver_sql("ALTER TABLE log_leaves DISABLE TRIGGER append_only")
    connection.execute(delete(schema.log_leaves).where(schema.log_leaves.c.leaf_index >= size))
    connection.exec_driver_sql("ALTER TABLE log_leaves ENABLE TRIGGER append_only")
    connection.execute(update(schema.log_head).values(checkpoint=checkpoint))
