"""A batch's transaction on any database: lock and read what the orders claim, decide, and write the decision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
from sqlalchemy import Connection, Table, select

from baccarat.evidence.records import CANCELLATION, LOST_RECORD, ROUND, TRANSFER, Record
from baccarat.machine.decide import LATER, MAX_BATCH_ORDERS, Order, decide
from baccarat.machine.limits import spans_to_read
from baccarat.machine.state import Claim, Setting, Snapshot
from baccarat.machine.wagers import Ending, Wager
from baccarat.store import schema
from baccarat.store.citus import layout
from baccarat.store.errors import StoreError
from baccarat.store.location import is_postgres
from baccarat.store.queries import log, players, records, state, wagers
from baccarat.store.queries.state import Version
from baccarat.store.statements import WRITE_BATCH, among_pairs, as_json, insert_rows

LOCK_PLAYERS = f"lock_players_{schema.REVISION}(%s, %s)"
LOCK_SHARD_PLAYERS = f"lock_shard_players_{schema.REVISION}(%s, %s, %s)"
# What a batch may write, in the order in which it does. PostgreSQL's write function takes the rows of each.
WRITTEN = (schema.players, *schema.OUTBOXES, *schema.OF_PLAYERS, schema.losses, layout.shard_queue, schema.log_queue)
WRITE = f"{WRITE_BATCH}({', '.join('%s' for _ in WRITTEN)})"

# What locking gives: the players' rows, the ids of the records that were claimed, and a few facts of the database.
Found = dict[str, Any]


class Outdated(Exception):
    """The database has been restarted or restored, or a table opened or closed, since the replica last looked."""


class NeedsRevision(Exception):
    """The batch has a record that the release before cannot read, and that release may still start."""


@dataclass
class BatchJob:
    """`version` is the database that `setting` is true of. The job may first wait a moment for the `awaited` player."""

    orders: Sequence[Order[Any]]
    setting: Setting
    version: Version | None = None
    awaited: str | None = None
    most_losses: int | None = players.LOSSES_A_PAGE
    may_write_newest: bool = True

    def __post_init__(self) -> None:
        self.claims = [order.claim for order in self.orders]

    @property
    def lock_arguments(self) -> tuple[str, str | None]:
        """The claims as lock_players.sql takes them."""
        claims = [(c.player_id, c.request_id, c.seats, c.bet_id, c.wants_owed or bool(c.bet_id)) for c in self.claims]
        return orjson.dumps(claims).decode(), self.awaited

    def check(self, version: Version) -> None:
        if self.version not in (None, version):
            raise Outdated

    def read(self, found: Found) -> tuple[Snapshot, Callable[[Connection], None] | None]:
        """The snapshot, and the queries that complete it. A batch of plain, new slips needs none."""
        snapshot = Snapshot(
            incarnation=found["incarnation"],
            now_us=found["now_us"],
            players={row[0]: players.from_row(*row) for row in found["players"]},
            held=set(found["held"]),
            wagers={(row["player_id"], row["bet_id"]): Wager(**row) for row in found["wagers"]},
            wallet_frozen=found["wallet_frozen"],
        )
        claims = [claim for claim in self.claims if claim.player_id in snapshot.players]
        wanted = [(kind, record_id) for player_id, kind, record_id in found["records"] if player_id in snapshot.players]
        wanted += [(ROUND, claim.round_id) for claim in claims if claim.round_id]
        owing = {claim.player_id for claim in claims if claim.wants_owed}
        earlier = [(claim.player_id, *claim.earlier) for claim in claims if claim.earlier]
        corrected = {(claim.player_id, claim.round_id) for claim in claims if claim.wants_corrections}
        paying = {(claim.player_id, claim.bet_id) for claim in claims if claim.wants_payment}
        seated = [snapshot.players[claim.player_id] for claim in claims if claim.wants_announcement]
        spans = set(spans_to_read(snapshot, claims))

        def complete(connection: Connection) -> None:
            origin = self.setting.secrets.origin
            snapshot.receipts += records.receipts_by_id(connection, origin, wanted, snapshot.players).values()
            snapshot.receipts += players.find_requests(connection, origin, earlier)
            snapshot.receipts += players.find_announcements(connection, origin, seated)
            snapshot.receipts += records.find_among(connection, origin, TRANSFER, "corrected_round_id", corrected)
            found_wagers = *(wagers.owed(connection, owing) if owing else ()), *wagers.find_payments(connection, paying)
            snapshot.wagers.update((each.key, each) for each in found_wagers)
            snapshot.losses = players.read_losses(connection, spans, self.most_losses)

        return snapshot, complete if wanted or earlier or seated or owing or paying or spans else None

    def decide(self, found: Found, snapshot: Snapshot) -> tuple[list[Any], dict[Table, list[Record]]]:
        """The orders' results, and the rows to write."""
        decision = decide(self.orders, self.setting, snapshot)
        if not self.may_write_newest and any(each.record["type"] in schema.NEWEST_TYPES for each in decision.receipts):
            raise NeedsRevision
        # On Citus, a player's records are queued after those that their shard already has.
        position = max(found["now_us"], found["queued_until"] + 1) if "queued_until" in found else None
        rows = log.rows_of(decision.receipts, position)
        rows[schema.players] = [players.to_row(each) for each in decision.players]
        for wager in decision.wagers:
            table = schema.refund_payments if wager.ending == Ending.REFUND else schema.wagers
            rows.setdefault(table, []).append(vars(wager))
        return decision.results, rows

    def run(self, connection: Connection) -> list[Any]:
        """For SQLite and for commands. A replica on PostgreSQL takes the same steps in `PostgresStore.run_locking`."""
        if not is_postgres(connection):
            found = _lock_on_sqlite(connection, self.claims)
        elif layout.is_sharded(connection):
            found = state.read_facts(connection).with_shards(
                _call(connection, LOCK_SHARD_PLAYERS, *self.lock_arguments, False)
            )
        else:
            found = _call(connection, LOCK_PLAYERS, *self.lock_arguments)
        self.check(Version(found["incarnation"], found["table_status_id"]))
        snapshot, complete = self.read(found)
        if complete:
            complete(connection)
        results, rows = self.decide(found, snapshot)
        if is_postgres(connection):
            connection.exec_driver_sql(f"SELECT {WRITE}", write_arguments(rows))
        else:
            for table in WRITTEN:
                insert_rows(connection, table, rows.get(table, ()))
        return results


def write_arguments(rows: dict[Table, list[Record]]) -> tuple[str | None, ...]:
    return tuple([as_json(table, some) if (some := rows.get(table)) else None for table in WRITTEN])


def run_by_hand(connection: Connection, setting: Setting, orders: Sequence[Order[Any]]) -> None:
    """Carry orders out in a command's own transaction, which may wait for their players."""
    # Players are locked in key order, so that two commands cannot deadlock.
    orders = sorted(orders, key=lambda order: order.claim.player_id.encode())
    for start in range(0, len(orders), MAX_BATCH_ORDERS):
        run = orders[start : start + MAX_BATCH_ORDERS]
        players.wait_for(connection, (order.claim.player_id for order in run))
        if LATER in BatchJob(run, setting, most_losses=None).run(connection):
            raise StoreError("a replica is seating one of the players, so nothing was changed; run this again")


def _call(connection: Connection, function: str, *arguments: object) -> Found:
    found: Found = orjson.loads(connection.exec_driver_sql(f"SELECT {function}", arguments).scalar_one())
    return found


def _lock_on_sqlite(connection: Connection, claims: Sequence[Claim]) -> Found:
    """What PostgreSQL's function gives. A transaction that writes holds the whole database, so nobody is held."""
    wanted = schema.players.c.player_id.in_({claim.player_id for claim in claims})
    rows = connection.execute(select(schema.players).where(wanted)).all()
    new = {claim.player_id for claim in claims if claim.seats} - {row.player_id for row in rows}
    slips = {(claim.player_id, claim.request_id) for claim in claims if claim.request_id}
    made = []
    for record_type in (ROUND, CANCELLATION, LOST_RECORD) if slips else ():
        key = schema.RECORD_TABLES[record_type].c["player_id", "request_id"]
        ids = connection.execute(select(key[0], schema.id_column(record_type)).where(*among_pairs(key, slips)))
        made += [(player_id, record_type, record_id) for player_id, record_id in ids]
    bets = {(claim.player_id, claim.bet_id) for claim in claims if claim.bet_id}
    bets |= {(row.player_id, row.open_bet_id) for row in rows if row.open_bet_id}
    asked = select(schema.wagers).where(*among_pairs(schema.wagers.c["player_id", "bet_id"], bets))
    return {
        **state.read_version(connection)._asdict(),
        "now_us": state.read_time_us(connection),
        "players": [*rows, *((player_id,) for player_id in new)],
        "held": [],
        "records": made,
        "wagers": [row._asdict() for row in connection.execute(asked)] if bets else [],
        "wallet_frozen": wagers.is_frozen(connection),
    }
