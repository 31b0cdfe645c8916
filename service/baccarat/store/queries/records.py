"""Records to rows and back. A record is rebuilt from its columns, so what is reported is what was signed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, select
from sqlalchemy.dialects import postgresql, sqlite

from baccarat.evidence.canonical import canonical
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import LOSS, ROUND, ROUNDS, RULES, RULES_V2, Record
from baccarat.evidence.rounds import id_of_rules
from baccarat.store import schema
from baccarat.store.location import is_postgres
from baccarat.store.queries import round_rows
from baccarat.store.schema import id_column
from baccarat.store.statements import insert_rows, statements_for

# For each type of change: the table of the rules that it names, their columns, and how to read those.
_NAMED_RULES = {
    RULES: (schema.rules, round_rows.RULES_COLUMNS, round_rows.rebuild_rules),
    RULES_V2: (schema.terms, round_rows.TERMS_COLUMNS, round_rows.rebuild_terms),
}


def select_records(record_type: str) -> Select[Any]:
    """A query whose rows `read_receipts` can rebuild. Either type of round gives the rounds of both."""
    if record_type in ROUNDS:
        return round_rows.SELECT_ROUNDS
    table = schema.RECORD_TABLES[record_type]
    if record_type not in _NAMED_RULES:
        return select(table)
    named, columns, _ = _NAMED_RULES[record_type]
    return select(table, *named.c[columns]).outerjoin_from(table, named, table.c.rules_id == named.c.rules_id)


def read_receipts(
    connection: Connection, origin: str, record_type: str, query: Select[Any], **parameters: object
) -> list[Receipt]:
    """The receipts as stored. Nothing is checked: a damaged row gives a receipt that fails its checks."""
    rows = connection.execute(query, parameters).all()
    if record_type in ROUNDS:
        return [_receipt(round_rows.rebuild_round(origin, tuple(row)), *tuple(row)[-2:]) for row in rows]
    return [_event_receipt(origin, record_type, row._asdict()) for row in rows]


def find_receipt(
    connection: Connection, origin: str, record_type: str, *conditions: ColumnElement[bool]
) -> Receipt | None:
    query = select_records(record_type).where(*conditions).limit(1)
    return next(iter(read_receipts(connection, origin, record_type, query)), None)


def receipts_by_id(
    connection: Connection, origin: str, wanted: Iterable[tuple[str, str]], player_ids: Collection[str] | None = None
) -> dict[tuple[str, str], Receipt]:
    """The records that exist, by their type and id. With `player_ids`, only theirs, so no other shard is asked."""
    ids: defaultdict[str, list[str]] = defaultdict(list)
    for record_type, record_id in wanted:
        ids[ROUND if record_type in ROUNDS else record_type].append(record_id)
    found = {}
    for record_type in ids.keys() & schema.RECORD_TABLES.keys():
        column = id_column(record_type)
        among = statements_for(connection).among(column, ids[record_type])
        query = select_records(record_type).where(among)
        if player_ids is not None:
            query = query.where(column.table.c.player_id.in_(player_ids))
        for receipt in read_receipts(connection, origin, record_type, query):
            found[receipt.record["type"], receipt.record[column.name]] = receipt
    return found


def all_receipts(connection: Connection, origin: str, record_type: str) -> list[Receipt]:
    """Every record of a type that stays small, oldest first."""
    query = select_records(record_type).order_by(id_column(record_type))
    return read_receipts(connection, origin, record_type, query)


def find_loss(connection: Connection, origin: str, lost_record_id: str) -> Receipt | None:
    return find_receipt(connection, origin, LOSS, schema.losses.c.lost_record_id == lost_record_id)


def newest_id(connection: Connection, record_type: str) -> str | None:
    column = id_column(record_type)
    return connection.execute(select(column).order_by(column.desc()).limit(1)).scalar()


def insert_records(connection: Connection, receipts: Iterable[Receipt]) -> None:
    rows: defaultdict[Table, list[Record]] = defaultdict(list)
    # A table's rounds share one object of rules, which is then hashed once.
    rules_ids: dict[int, str] = {}
    for receipt in receipts:
        row: Record = {**receipt.record, "key_id": receipt.key_id, "signature": receipt.signature}
        record_type = row.pop("type")
        del row["origin"]
        if rules := row.pop("rules", None):
            row["rules_id"] = rules_ids.get(id(rules)) or rules_ids.setdefault(id(rules), id_of_rules(rules))
        if record_type in ROUNDS:
            row = round_rows.flatten_round(row, record_type)
        rows[schema.RECORD_TABLES[record_type]].append(row)
    for table, of_table in rows.items():
        insert_rows(connection, table, of_table)


def insert_rules(connection: Connection, rules: Record) -> None:
    """Keep a set of rules or terms under its id, unless it is kept already. The caller has locked the house."""
    table, row = (schema.rules, round_rows.flatten_rules(rules)) if "paytable" in rules else (schema.terms, rules)
    # Looking first lets a replica start while one of Citus's workers is down.
    if not connection.execute(select(table.c.rules_id).where(table.c.rules_id == id_of_rules(rules))).first():
        # For ON CONFLICT, Citus would want the right to update.
        connection.execute(table.insert(), [{**row, "rules_id": id_of_rules(rules)}])


def read_rules(connection: Connection, rules_ids: Iterable[str]) -> dict[str, Record]:
    """The rules and terms that are kept under those ids, unchecked."""
    wanted = list(rules_ids)
    return {
        rules_id: rebuild(values)
        for table, columns, rebuild in _NAMED_RULES.values()
        for rules_id, *values in connection.execute(
            select(table.c.rules_id, *table.c[columns]).where(table.c.rules_id.in_(wanted))
        )
    }


def read_decimals(connection: Connection) -> dict[str, int]:
    """Of each currency that has been served."""
    terms = schema.terms.c
    query = select(terms.currency, terms.decimals).where(terms.currency.is_not(None)).distinct()
    return {row.currency: row.decimals for row in connection.execute(query)}


def insert_if_new(connection: Connection, table: Table, rows: Sequence[Record]) -> None:
    statement = postgresql.insert(table) if is_postgres(connection) else sqlite.insert(table)
    connection.execute(statement.on_conflict_do_nothing(), rows)


def _event_receipt(origin: str, record_type: str, row: Record) -> Receipt:
    key_id, signature = row.pop("key_id"), row.pop("signature")
    if record_type in _NAMED_RULES:
        _, columns, rebuild = _NAMED_RULES[record_type]
        del row["rules_id"]
        row["rules"] = rebuild([row.pop(column) for column in columns])
    # Column names are a subclass of str, which the JSON writer refuses as keys.
    record = {"type": record_type, "origin": origin, **{f"{name}": value for name, value in row.items()}}
    return _receipt(record, key_id, signature)


def _receipt(record: Record, key_id: str, signature: str) -> Receipt:
    try:
        return Receipt(record, canonical(record), key_id, signature)
    except TypeError:
        # SQLite lets any column hold a blob.
        return Receipt(record, b"", key_id, signature)
