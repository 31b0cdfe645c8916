"""The tables that a house serves: which of them are open, and putting their rules and closures on record."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial

from baccarat.base.clock import now_us, parse_time
from baccarat.base.process import local_actor
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import ROUND, RULES, RULES_V2, TABLE_STATUS, Record, type_for
from baccarat.game.tables import TableError, check_currencies_agree
from baccarat.house.keys.keyring import Keyring
from baccarat.machine.state import ServedTable
from baccarat.store.location import Connection
from baccarat.store.queries import log, records, state
from baccarat.store.queries.state import Version
from baccarat.store.store import Lane, Store

logger = logging.getLogger(__name__)


class Closures:
    """`closed` has the ids of the closed tables, and None if all play is, as of that `version` of the database."""

    def __init__(self, store: Store, tables: Iterable[ServedTable]) -> None:
        self._store, self._tables = store, {each.table.table_id: each for each in tables}
        self.version = Version("", None)
        self.closed: frozenset[str | None] = frozenset()
        # Tables whose currency another replica has logged with other decimals, since this one started.
        self._unfit: set[str] = set()

    async def open_tables(self, origin: str) -> set[str]:
        version, closed = self.version, self.closed
        if not await self._store.has_table_status(version.table_status_id):
            statuses = await self._store.run(Lane.READ, lambda connection: _history(connection, origin, TABLE_STATUS))
            closed = frozenset(_closed_by(statuses) | self._unfit)
        return set() if None in closed else self._tables.keys() - closed

    async def refresh(self, keyring: Keyring, known: Checkpoint | None) -> None:
        """A database that has just come back may have lost rounds and rules, and sealing may not have noticed yet."""

        def look(connection: Connection) -> tuple[Version, set[str | None], Iterable[str]]:
            version = state.read_version(connection)
            log.read_head(connection, keyring.trusted, known)
            logged = records.read_rules(connection, {each.rules_id for each in self._tables.values()})
            return version, _closed_by(_history(connection, keyring.origin, TABLE_STATUS)), logged

        version, closed, logged = await self._store.run(Lane.WRITE, look)
        for table_id, served in self._tables.items():
            try:
                if served.rules_id not in logged and table_id not in self._unfit:
                    await self._store.run(Lane.WRITE, partial(log_rules, keyring=keyring, tables=[served]))
            except TableError as error:
                logger.error("%s; until then it is closed", error)
                self._unfit.add(table_id)
        self.version, self.closed = version, frozenset(closed | self._unfit)


def set_table_status(
    connection: Connection, keyring: Keyring, table_id: str | None, is_open: bool, actor: str, reason: str
) -> Receipt | None:
    state.check_durable(connection)
    state.lock_house(connection)
    history = _history(connection, keyring.origin, TABLE_STATUS)
    if is_open == (table_id not in _closed_by(history)):
        return None
    fields = {"table_id": table_id, "open": is_open, "actor": actor, "reason": reason}
    receipt = keyring.sign_event(TABLE_STATUS, _time_after(history), **fields)
    log.add_records(connection, [receipt])
    return receipt


def log_rules(connection: Connection, keyring: Keyring, tables: Sequence[ServedTable]) -> None:
    """Record the rules of each table that are not the last logged for it."""
    state.lock_house(connection)
    check_currencies_agree((each.table for each in tables), records.read_decimals(connection))
    changes = (change for kind in (RULES, RULES_V2) for change in _history(connection, keyring.origin, kind))
    history = sorted(changes, key=lambda change: change["record_id"])
    logged = {change["table_id"]: (change["rules"], change["min_interval_ms"]) for change in history}
    added = []
    for time_us, served in enumerate(tables, _time_after(history)):
        table, record_type = served.table, RULES if served.round_type == ROUND else RULES_V2
        record_type = type_for(record_type, served.rules_json.get("currency"))
        records.insert_rules(connection, served.rules_json)
        if logged.get(table.table_id) != (served.rules_json, table.min_interval_ms):
            fallback = "a replica started with these rules" if table.table_id in logged else "the table is new"
            fields = {"table_id": table.table_id, "rules": served.rules_json, "min_interval_ms": table.min_interval_ms}
            author = {"actor": table.changed_by or local_actor(), "reason": table.change_reason or fallback}
            added.append(keyring.sign_event(record_type, time_us, **fields, **author))
    state.make_way_for(connection, added)
    log.add_records(connection, added)


def _closed_by(statuses: list[Record]) -> set[str | None]:
    is_open = {status["table_id"]: status["open"] for status in statuses}
    return {table_id for table_id in is_open if not is_open[table_id]}


def _history(connection: Connection, origin: str, record_type: str) -> list[Record]:
    return [receipt.record for receipt in records.all_receipts(connection, origin, record_type)]


def _time_after(history: list[Record]) -> int:
    # The newest id is the one in force, whichever replica's clock is ahead.
    last_us = parse_time(history[-1]["recorded_at"]) if history else 0
    return max(now_us(), last_us + 1)
