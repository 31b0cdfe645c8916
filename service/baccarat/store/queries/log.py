"""The log's tables: the queue that play adds to, the leaves, and the one head."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from baccarat.base.clock import new_id, now_us
from baccarat.evidence.log.merkle import leaf_hash
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import Record, id_of
from baccarat.store import schema
from baccarat.store.citus import layout
from baccarat.store.errors import StoreError
from baccarat.store.queries import records
from baccarat.store.statements import insert_rows, statements_for

_queue, _leaves = schema.log_queue.c, schema.log_leaves.c
# More than a batch of one slip writes, which touches a page of every index.
_TRIAL_BYTES = 256 * 1024


class Leaf(NamedTuple):
    """A record's place in the log. In the queue it has no index yet, and only its own hash."""

    leaf_index: int | None
    record_id: str
    record_type: str
    hashes: bytes

    @property
    def key(self) -> tuple[str, str]:
        return self.record_type, self.record_id


def add_records(connection: Connection, receipts: Sequence[Receipt], shard_position: int | None = None) -> None:
    """Store records, and queue them for the log. With `shard_position`, each is queued on the server that stores it."""
    records.insert_records(connection, receipts)
    queued: list[Record] = [
        {"record_id": id_of(each.record), "record_type": each.record["type"], "leaf_hash": leaf_hash(each.body)}
        for each in receipts
    ]
    if shard_position is not None:
        for position, (entry, receipt) in enumerate(zip(queued, receipts, strict=True), shard_position):
            if schema.RECORD_TABLES[entry["record_type"]] in layout.DISTRIBUTED:
                entry |= {"player_id": receipt.record["player_id"], "position": position}
        insert_rows(connection, layout.shard_queue, [entry for entry in queued if "position" in entry])
        queued = [entry for entry in queued if "position" not in entry]
    insert_rows(connection, schema.log_queue, queued)


def try_writing(connection: Connection) -> None:
    """Make the commit need room on disk, and leave nothing behind. Sealing an empty queue writes nothing."""
    trial = {"record_id": new_id(now_us()), "record_type": "", "leaf_hash": os.urandom(_TRIAL_BYTES)}
    insert_rows(connection, schema.log_queue, [trial])
    connection.execute(delete(schema.log_queue).where(_queue.record_id == trial["record_id"]))


def read_queue(connection: Connection) -> list[Leaf]:
    query = select(_queue.record_id, _queue.record_type, _queue.leaf_hash).order_by(_queue.position)
    return [Leaf(None, *row) for row in connection.execute(query)]


def take_queue(connection: Connection, limit: int) -> list[Leaf]:
    """Remove and return the oldest entries. One that commits late is simply there the next time."""
    return [Leaf(None, *row) for row in statements_for(connection).take_queue(connection, limit)]


def lock_head(connection: Connection, *, wait: bool) -> bool:
    """Whether this transaction may seal. Without `wait`, it leaves the work to a replica that is at it."""
    return connection.execute(select(schema.log_head.c.id).with_for_update(skip_locked=not wait)).first() is not None


def read_head(connection: Connection) -> str | None:
    return connection.execute(select(schema.log_head.c.checkpoint)).scalar()


def append(connection: Connection, leaves: Sequence[Leaf], checkpoint: str) -> None:
    insert_rows(connection, schema.log_leaves, [leaf._asdict() for leaf in leaves])
    connection.execute(update(schema.log_head).values(checkpoint=checkpoint))


def queue_again(connection: Connection, leaves: Sequence[Leaf]) -> None:
    rows = [{"record_id": each.record_id, "record_type": each.record_type, "leaf_hash": each.hashes} for each in leaves]
    insert_rows(connection, schema.log_queue, rows)


def cut(connection: Connection, size: int, checkpoint: str) -> None:
    """Take the log back to that size, as a restore of the whole database would have. PostgreSQL only."""
    owner = """SELECT relowner::regrole::text FROM pg_class
        WHERE oid = 'log_leaves'::regclass AND NOT pg_has_role(relowner, 'USAGE')"""
    if role := connection.exec_driver_sql(owner).scalar():
        raise StoreError(f"only the tables' owner can cut the log back, so nothing was changed; connect as {role}")
    connection.exec_driver_sql("ALTER TABLE log_leaves DISABLE TRIGGER append_only")
    connection.execute(delete(schema.log_leaves).where(_leaves.leaf_index >= size))
    connection.exec_driver_sql("ALTER TABLE log_leaves ENABLE TRIGGER append_only")
    connection.execute(update(schema.log_head).values(checkpoint=checkpoint))


def read_hashes(connection: Connection, indices: Iterable[int]) -> dict[int, bytes]:
    """The hashes stored with those of the leaves that exist."""
    query = select(_leaves.leaf_index, _leaves.hashes).where(_leaves.leaf_index.in_(sorted(set(indices))))
    return {index: _as_bytes(hashes) for index, hashes in connection.execute(query)}


def read_leaves(connection: Connection, start: int, end: int) -> list[Leaf]:
    query = select(schema.log_leaves).where(_leaves.leaf_index >= start, _leaves.leaf_index < end)
    rows = connection.execute(query.order_by(_leaves.leaf_index)).all()
    return [Leaf(index, record_id, record_type, _as_bytes(hashes)) for index, record_id, record_type, hashes in rows]


def find_index(connection: Connection, record_id: str) -> int | None:
    return connection.execute(select(_leaves.leaf_index).where(_leaves.record_id == record_id)).scalar()


def _as_bytes(stored: object) -> bytes:
    # SQLite lets any column hold any type.
    return stored if isinstance(stored, bytes) else b""
