"""Which tables are where, and which worker has which players."""

import struct
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, FromClause, LargeBinary, MetaData, Table, Text, text, union_all

from baccarat.store import schema
from baccarat.store.errors import StoreError
from baccarat.store.location import is_postgres
from baccarat.store.schema import NAME, UUID

metadata = MetaData()

# A shard's row is known by an id that hashes into it. Sealing counts up in both tables, so that either side
# shows when the other has been restored alone. `log_size` is the log's size when `taken` last went up.
shard_marks = Table(
    "shard_marks",
    metadata,
    Column("player_id", NAME, primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in ("taken", "sealed", "log_size")),
)
log_marks = Table(
    "log_marks", metadata, Column("player_id", NAME, primary_key=True), Column("sealed", BigInteger, nullable=False)
)
# Not a sequence's positions: each worker has its own, and a player's order must survive the move of a shard.
shard_queue = Table(
    "shard_queue",
    metadata,
    Column("player_id", NAME, primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("record_id", UUID, nullable=False),
    Column("record_type", Text, nullable=False),
    Column("leaf_hash", LargeBinary, nullable=False),
)

# A move locks a shard's tables in this order, and so does play, which starts with the marks.
DISTRIBUTED = (shard_marks, shard_queue, schema.players, *schema.OF_PLAYERS, *schema.OUTBOXES)
# Copied to every worker, so writing one needs them all. All other tables stay on the coordinator.
REFERENCE = (schema.rules, schema.terms, schema.losses)


class Role(Enum):
    """What a connection leads to. The service says so in the execution option `role`."""

    ALONE = "alone"
    COORDINATOR = "coordinator"
    WORKER = "worker"


class Node(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class ShardMap:
    """For each shard, in the order of their hashes: its lowest hash, its worker and the id of its marks."""

    starts: tuple[int, ...]
    nodes: tuple[Node, ...]
    marks: Mapping[int, str]

    def shard_of(self, player_id: str) -> int:
        return bisect_right(self.starts, hashtext(player_id)) - 1

    def node_of(self, player_id: str) -> Node:
        return self.nodes[self.shard_of(player_id)]

    def marks_on(self, node: Node) -> list[str]:
        return [mark for shard, mark in self.marks.items() if self.nodes[shard] == node]


_PLACEMENTS = text("""
    SELECT CAST(shardminvalue AS integer) AS start, nodename, nodeport
    FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) JOIN pg_dist_node USING (groupid)
    WHERE logicalrelid = CAST('players' AS regclass) AND noderole = 'primary' ORDER BY start
""")
_OWN_SHARDS = text("""
    SELECT shardid FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) JOIN pg_dist_local_group USING (groupid)
    WHERE logicalrelid = CAST(:name AS regclass) ORDER BY shardid
""")


def role_of(connection: Connection) -> Role:
    role: Role | None = connection.get_execution_options().get("role") or connection.info.get(Role)
    if role is None:
        role = connection.info[Role] = Role.COORDINATOR if has_been_distributed(connection) else Role.ALONE
    return role


def is_sharded(connection: Connection) -> bool:
    return is_postgres(connection) and role_of(connection) is not Role.ALONE


def has_been_distributed(connection: Connection) -> bool:
    if not is_postgres(connection):
        return False
    query = "SELECT to_regclass('pg_dist_shard') IS NOT NULL AND to_regclass('log_marks') IS NOT NULL"
    return bool(connection.execute(text(query)).scalar())


def place_tables(connection: Connection, shards: int = 0, on_table: Callable[[str], None] = lambda _: None) -> None:
    """Spread each table that is still on the coordinator alone. Only the first of all needs the number of `shards`."""
    execute = connection.exec_driver_sql
    for table in (*DISTRIBUTED, *REFERENCE):
        if execute(f"SELECT 1 FROM pg_dist_partition WHERE logicalrelid = '{table}'::regclass").first():
            continue
        on_table(table.name)
        if is_append_only := table in schema.APPEND_ONLY:
            execute(f"DROP TRIGGER append_only ON {table}")
        if table in REFERENCE:
            execute(f"SELECT create_reference_table('{table}')")
        else:
            if "player_id" not in table.primary_key.columns:
                # Citus keeps a key unique only if it has the player. The id stays first, for searches by time.
                key = ", ".join(table.primary_key.columns.keys())
                execute(f"ALTER TABLE {table} DROP CONSTRAINT {table}_pkey, ADD PRIMARY KEY ({key}, player_id)")
            place = f"'none', shard_count => {shards:d}" if table is DISTRIBUTED[0] else f"'{DISTRIBUTED[0]}'"
            execute(f"SELECT create_distributed_table('{table}', 'player_id', colocate_with => {place})")
        execute(f"SELECT truncate_local_data_after_distributing_table('{table}')")
        if is_append_only:
            # Apart, since Citus gives the shards no trigger that TRUNCATE fires.
            for name, events in {"append_only": "UPDATE OR DELETE", "never_emptied": "TRUNCATE"}.items():
                execute(f"CREATE TRIGGER {name} BEFORE {events} ON {table} EXECUTE FUNCTION refuse_change()")


def read_placements(connection: Connection) -> ShardMap:
    """The map, without its marks."""
    rows = connection.execute(_PLACEMENTS).all()
    return ShardMap(tuple(row.start for row in rows), tuple(Node(row.nodename, row.nodeport) for row in rows), {})


def read_map(connection: Connection) -> ShardMap:
    placed = read_placements(connection)
    marks = {placed.shard_of(mark): mark for mark in connection.execute(log_marks.select()).scalars()}
    if len(marks) != len(placed.starts):
        raise StoreError("the shards are not those that `baccarat distribute` made; they may be moved, but never split")
    return ShardMap(placed.starts, placed.nodes, marks)


def own_rows(connection: Connection, table: Table) -> FromClause:
    """The table to read from: on a worker, only its own shards, since the whole would need every worker up."""
    if not is_postgres(connection) or role_of(connection) is not Role.WORKER:
        return table
    return _union(table, tuple(connection.execute(_OWN_SHARDS, {"name": table.name}).scalars()))


@lru_cache(maxsize=256)
def _union(table: Table, shard_ids: tuple[int, ...]) -> FromClause:
    if not shard_ids:
        raise StoreError("this worker has no shard; the shards have moved")
    shards = (table.to_metadata(MetaData(), name=f"{table.name}_{shard_id}") for shard_id in shard_ids)
    return union_all(*(shard.select() for shard in shards)).subquery()


_MASK = 0xFFFFFFFF
_START = 0x9E3779B9 + 3923095


@lru_cache(maxsize=65_536)
def hashtext(text: str) -> int:
    """By this Citus places a player: Bob Jenkins's lookup3 as PostgreSQL has it, on a little-endian server.

    Asking the database would cost each new player a round trip.
    """
    data = text.encode()
    whole = len(data) // 12 * 12
    a = b = c = _START + len(data) & _MASK
    for x, y, z in struct.iter_unpack("<III", data[:whole]):
        a, b, c = a + x & _MASK, b + y & _MASK, c + z & _MASK
        for bits in (4, 6, 8, 16, 19, 4):
            a, b, c = b, c + b & _MASK, (a - c ^ _rotate(c, bits)) & _MASK
    x, y, z = struct.unpack("<III", data[whole:].ljust(12, b"\0"))
    a, b, c = a + x & _MASK, b + y & _MASK, c + (z << 8) & _MASK
    for bits in (14, 11, 25, 16, 4, 14, 24):
        a, b, c = b, (c ^ b) - _rotate(b, bits) & _MASK, a
    return int(b - (b >> 31 << 32))


def _rotate(word: int, bits: int) -> int:
    return (word << bits | word >> 32 - bits) & _MASK
