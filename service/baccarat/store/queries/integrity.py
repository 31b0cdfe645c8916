"""What the audit asks of the database as a whole."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, Text, cast, except_, exists, func, select, text

from baccarat.base.clock import first_id_at, is_id, time_of_id
from baccarat.evidence.records import EXCLUSION, LOSS_LIMIT, RECOVERY
from baccarat.game.protection import Period
from baccarat.machine.refunds import Payer
from baccarat.store import schema
from baccarat.store.citus import layout, queue
from baccarat.store.location import transaction
from baccarat.store.migrate import check_schema
from baccarat.store.queries import log, state, wagers
from baccarat.store.statements import among

_ROWS_A_PAGE = 5000
_leaves = schema.log_leaves.c
_UNPAID = text("""
    SELECT round_id FROM (
        SELECT player_id, round_id, sum(stake), sum(returned) FROM bets
        WHERE rules_id IN (SELECT rules_id FROM terms WHERE wallet = 'operator') GROUP BY player_id, round_id
        EXCEPT SELECT player_id, round_id, staked, returned FROM wagers WHERE ending = 'win') AS unpaid
""")


class Moment(NamedTuple):
    """The parts of a database that agree with each other only if they are read together.

    Citus has no moment that all servers share. There the players' rows are read first, when the log has
    `rows_read_at` leaves, so a player with a later record may have moved on from their row.
    """

    origin: str
    checkpoint: str | None
    leaves: int
    queued: list[log.Leaf]
    players: dict[str, Sequence[Any]]
    rows_read_at: int | None


def read_moment(connection: Connection, player_columns: tuple[str, ...]) -> Moment:
    rows_read_at = None
    if sharded := layout.is_sharded(connection):
        with transaction(connection, snapshot=True):
            check_schema(connection)
            rows_read_at, players = count_leaves(connection), _read_players(connection, player_columns)
        on_workers = queue.read_entries(connection)
    with transaction(connection, snapshot=True):
        check_schema(connection)
        queued = log.read_queue(connection)
        if sharded:
            queued += [log.Leaf(None, *each[1:]) for each in queue.drop_sealed(connection, on_workers)]
        else:
            players = _read_players(connection, player_columns)
        origin = state.read_origin(connection) or ""
        return Moment(origin, log.read_head_text(connection), count_leaves(connection), queued, players, rows_read_at)


def count_leaves(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(_leaves.leaf_index >= 0)).scalar_one()


def _read_players(connection: Connection, columns: tuple[str, ...]) -> dict[str, Sequence[Any]]:
    query = select(schema.players.c.player_id, *schema.players.c[columns])
    return {row[0]: row[1:] for page in _pages(connection, query) for row in page}


def _pages(connection: Connection, query: Select[Any]) -> Iterator[Sequence[Any]]:
    """The query's rows, in the order of its first column."""
    key = query.selected_columns[0]
    query = query.order_by(key).limit(_ROWS_A_PAGE)
    rows = connection.execute(query).all()
    while rows:
        yield rows
        rows = connection.execute(query.where(key > rows[-1][0])).all()


def find_earlier(connection: Connection, size: int, queued: Sequence[log.Leaf]) -> Iterator[list[tuple[str, str]]]:
    """In pages, the type and id of each of the first `size` records that bears on a later one.

    These share a request id with it, protect a player, are recoveries or corrections, or are rounds that a limit may
    still count.
    """
    # PostgreSQL has no min() of a uuid, and an ORDER BY would walk the index of ids from the log's start.
    oldest = select(func.min(cast(_leaves.record_id, Text))).where(_leaves.leaf_index >= size)
    later = [str(connection.execute(oldest).scalar()), *(each.record_id for each in queued)]
    if not (times := [time_of_id(each) for each in later if is_id(each)]):
        return
    since_us, rounds = min(times), schema.rounds.c
    limited = rounds.player_id.in_(select(schema.loss_limits.c.player_id))
    queries = [
        select(rounds.round_id).where(limited, rounds.round_id >= first_id_at(since_us - Period.MONTH.length_us))
    ]
    queries += [select(schema.id_column(each)) for each in (EXCLUSION, LOSS_LIMIT, RECOVERY)]
    queries.append(select(schema.transfers.c.record_id).where(schema.transfers.c.corrected_round_id.is_not(None)))
    with_requests = {
        table: schema.id_column(kind) for kind, table in schema.RECORD_TABLES.items() if "request_id" in table.c
    }
    for (old, old_id), (table, new_id) in product(with_requests.items(), repeat=2):
        new = table.alias().c
        same = old.c.player_id == new.player_id, old.c.request_id == new.request_id, old_id != new[new_id.name]
        queries.append(select(old_id).where(*same, new[new_id.name] >= first_id_at(since_us)))
    for page in (page for query in queries for page in _pages(connection, query)):
        is_listed = among(connection, _leaves.record_id, [row[0] for row in page])
        sealed = select(_leaves.record_type, _leaves.record_id).where(is_listed, _leaves.leaf_index < size)
        yield [(kind, record_id) for kind, record_id in connection.execute(sealed.order_by(_leaves.record_id))]


def find_strays(connection: Connection) -> Iterator[tuple[str, str]]:
    """The first type of its table, and the id, of each record that is neither sealed nor queued.

    A record moves from the queue to the leaves in one commit, so one statement never misses it in both.
    """
    for stored in dict.fromkeys(schema.RECORD_TABLES.values()):
        types = [name for name, table in schema.RECORD_TABLES.items() if table is stored]
        record_id = schema.id_column(types[0])
        if stored in (*layout.DISTRIBUTED, *layout.REFERENCE) and layout.is_sharded(connection):
            yield from ((types[0], each) for each in _find_strays_on_workers(connection, types, select(record_id)))
            continue
        absent = [
            ~exists().where(table.c.record_id == record_id, table.c.record_type.in_(types))
            for table in (schema.log_leaves, schema.log_queue)
        ]
        yield from ((types[0], each) for each in connection.scalars(select(record_id).where(*absent)))


def _find_strays_on_workers(connection: Connection, types: list[str], ids: Select[Any]) -> Iterator[str]:
    """No statement sees both servers at one moment, but an entry leaves a queue only after it is sealed."""
    for page in _pages(connection, ids):
        strays = {row[0] for row in page}
        for table in (layout.shard_queue, schema.log_queue, schema.log_leaves):
            is_listed = among(connection, table.c.record_id, strays)
            strays -= set(
                connection.scalars(select(table.c.record_id).where(is_listed, table.c.record_type.in_(types)))
            )
        yield from sorted(strays)


def find_unpaid_rounds(connection: Connection) -> Iterator[str]:
    """The id of each round at the operator's wallet that has no wager with its stakes and its win."""
    if wagers.currencies(connection):
        yield from map(str, connection.execute(_UNPAID).scalars())


def find_unmatched_refunds(connection: Connection) -> Iterator[str]:
    """The id of each round whose refund's payment is missing, differs from its record, or has no record."""
    recorded = select(*schema.refunds.c["refunded_round_id", "player_id", "request_id", "currency", "amount"])
    recorded = recorded.where(schema.refunds.c.payer == Payer.WALLET.value)
    queued = select(*schema.refund_payments.c["round_id", "player_id", "request_id", "currency", "returned"])
    either = (except_(*sides) for sides in ((recorded, queued), (queued, recorded)))
    return iter(sorted({str(round_id) for query in either for round_id in connection.scalars(query)}))
