"""The log's tables: the queue that play adds to, the leaves, and the one head."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, delete, insert, select, update

from baccarat.evidence.log.merkle import leaf_hash
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import Record, id_of
from baccarat.store import schema
from baccarat.store.location import is_postgres
from baccarat.store.queries import records

_queue, _leaves = schema.log_queue.c, schema.log_leaves.c
_INSERT_LEAVES = """
    INSERT INTO log_leaves (leaf_index, record_id, record_type, hashes)
    SELECT (leaf ->> 0)::bigint, (leaf ->> 1)::uuid, leaf ->> 2, decode(leaf ->> 3, 'hex')
    FROM jsonb_array_elements(%s::jsonb) AS leaf
"""


class Leaf(NamedTuple):
    """A record's place in the log. In the queue it has no index yet, and only its own hash."""

    leaf_index: int | None
    record_id: str
    record_type: str
    hashes: bytes

    @property
    def key(self) -> tuple[str, str]:
        return self.record_type, self.record_id


def queue_row(receipt: Receipt) -> Record:
    record = receipt.record
    return {"record_id": id_of(record), "record_type": record["type"], "leaf_hash": leaf_hash(receipt.body)}


def enqueue(connection: Connection, receipts: Iterable[Receipt]) -> None:
    if rows := [queue_row(receipt) for receipt in receipts]:
        connection.execute(insert(schema.log_queue), rows)


def add_events(connection: Connection, receipts: Sequence[Receipt]) -> None:
    """Store and queue records that belong to no batch of play."""
    records.insert_events(connection, receipts)
    enqueue(connection, receipts)


def read_queue(connection: Connection, limit: int | None = None) -> list[Leaf]:
    query = select(_queue.record_id, _queue.record_type, _queue.leaf_hash).order_by(_queue.position).limit(limit)
    return [Leaf(None, *row) for row in connection.execute(query)]


def take_queue(connection: Connection, limit: int) -> list[Leaf]:
    """Remove and return the oldest entries. One that commits late is simply there the next time."""
    if is_postgres(connection):
        rows = orjson.loads(connection.exec_driver_sql("SELECT take_queue_v1(%s)", (limit,)).scalar_one())
        return [Leaf(None, record_id, record_type, bytes.fromhex(hashed)) for record_id, record_type, hashed in rows]
    taken = read_queue(connection, limit)
    oldest = select(_queue.position).order_by(_queue.position).limit(limit)
    if taken:
        connection.execute(delete(schema.log_queue).where(_queue.position.in_(oldest)))
    return taken


def lock_head(connection: Connection, *, wait: bool) -> bool:
    """Whether this transaction may seal. Without `wait`, it leaves the work to a replica that is at it."""
    return connection.execute(select(schema.log_head.c.id).with_for_update(skip_locked=not wait)).first() is not None


def read_head(connection: Connection) -> str | None:
    return connection.execute(select(schema.log_head.c.checkpoint)).scalar()


def append(connection: Connection, leaves: Sequence[Leaf], checkpoint: str) -> None:
    if is_postgres(connection):
        rows = orjson.dumps([tuple(leaf) for leaf in leaves], default=bytes.hex)
        connection.exec_driver_sql(_INSERT_LEAVES, (rows.decode(),))
    elif leaves:
        connection.execute(insert(schema.log_leaves), [leaf._asdict() for leaf in leaves])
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
