"""Records to rows and back. A record is rebuilt from its columns, so what is reported is what was signed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, select
from sqlalchemy.dialects import postgresql, sqlite

from baccarat.evidence.canonical import canonical
from baccarat.evidence.formats.round_v1 import SPOTS
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import LOSS, ROUND, RULES, Record
from baccarat.evidence.rounds import id_of_rules
from baccarat.game.rules import result_of
from baccarat.store import schema
from baccarat.store.location import is_postgres
from baccarat.store.schema import id_column
from baccarat.store.statements import insert_rows, statements_for

_PAYOUT_PARTS = ("stake", "commission", "returned")
_PAYOUT_COLUMNS = {spot: tuple(f"{spot}_{part}" for part in _PAYOUT_PARTS) for spot in SPOTS}
_NO_PAYOUTS = {column: None for columns in _PAYOUT_COLUMNS.values() for column in columns}
_RULES_FIELDS = ("game", "deal", "decks", "wallet", "min_stake", "max_stake", "stake_step")
_RULES_COLUMNS = (
    *_RULES_FIELDS,
    *(f"{spot}_{part}" for spot in SPOTS for part in ("pays", "commission_bps")),
)
_ROUND_FIELDS = (
    *("round_id", "player_id", "number", "request_id", "played_at", "table_id", "commitment", "pinned"),
    *("server_seed", "client_seed", "next_commitment", "player_cards", "banker_cards", "winner", "balance"),
)

# An outer join, so that a round whose rules have gone reads as damaged rather than missing.
_SELECT_ROUNDS = select(
    *schema.rounds.c[_ROUND_FIELDS],
    *schema.rounds.c[tuple(_NO_PAYOUTS)],
    *schema.rules.c[_RULES_COLUMNS],
    schema.rounds.c.key_id,
    schema.rounds.c.signature,
).outerjoin_from(schema.rounds, schema.rules, schema.rounds.c.rules_id == schema.rules.c.rules_id)
_SELECT_RULES_CHANGES = select(schema.rules_changes, *schema.rules.c[_RULES_COLUMNS]).outerjoin_from(
    schema.rules_changes, schema.rules, schema.rules_changes.c.rules_id == schema.rules.c.rules_id
)
_PAYOUTS_AT = len(_ROUND_FIELDS)
_RULES_AT = _PAYOUTS_AT + len(_NO_PAYOUTS)


def select_records(record_type: str) -> Select[Any]:
    """A query whose rows `read_receipts` can rebuild."""
    if record_type == ROUND:
        return _SELECT_ROUNDS
    return _SELECT_RULES_CHANGES if record_type == RULES else select(schema.RECORD_TABLES[record_type])


def read_receipts(
    connection: Connection, origin: str, record_type: str, query: Select[Any], **parameters: object
) -> list[Receipt]:
    """The receipts as stored. Nothing is checked: a damaged row gives a receipt that fails its checks."""
    rows = connection.execute(query, parameters).all()
    if record_type == ROUND:
        return [_round_receipt(origin, row) for row in rows]
    return [_event_receipt(origin, record_type, row._asdict()) for row in rows]


def find_receipt(
    connection: Connection, origin: str, record_type: str, *conditions: ColumnElement[bool]
) -> Receipt | None:
    query = select_records(record_type).where(*conditions).limit(1)
    return next(iter(read_receipts(connection, origin, record_type, query)), None)


def receipts_by_id(
    connection: Connection, origin: str, wanted: Iterable[tuple[str, str]]
) -> dict[tuple[str, str], Receipt]:
    """The records that exist, by their type and id."""
    ids: defaultdict[str, list[str]] = defaultdict(list)
    for record_type, record_id in wanted:
        ids[record_type].append(record_id)
    found = {}
    for record_type in ids.keys() & schema.RECORD_TABLES.keys():
        column = id_column(record_type)
        among = statements_for(connection).among(column, ids[record_type])
        for receipt in read_receipts(connection, origin, record_type, select_records(record_type).where(among)):
            found[record_type, receipt.record[column.name]] = receipt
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
    rows: defaultdict[str, list[Record]] = defaultdict(list)
    for receipt in receipts:
        record_type = receipt.record["type"]
        rows[record_type].append(round_row(receipt) if record_type == ROUND else _row(receipt))
    for record_type, of_type in rows.items():
        insert_rows(connection, schema.RECORD_TABLES[record_type], of_type)


def insert_rules(connection: Connection, rules: Record) -> None:
    """Keep a set of rules under its id, unless it is kept already."""
    row = {field: rules[field] for field in _RULES_FIELDS}
    for spot, price in rules["paytable"].items():
        row |= {f"{spot}_{part}": value for part, value in price.items()}
    insert_if_new(connection, schema.rules, [{**row, "rules_id": id_of_rules(rules)}])


def insert_if_new(connection: Connection, table: Table, rows: Sequence[Record]) -> None:
    statement = postgresql.insert(table) if is_postgres(connection) else sqlite.insert(table)
    connection.execute(statement.on_conflict_do_nothing(), rows)


def _row(receipt: Receipt) -> Record:
    row: Record = {**receipt.record, "key_id": receipt.key_id, "signature": receipt.signature}
    del row["type"], row["origin"]
    if "rules" in row:
        row["rules_id"] = id_of_rules(row.pop("rules"))
    return row


def round_row(receipt: Receipt) -> Record:
    row: Record = _row(receipt) | _NO_PAYOUTS
    row["player_cards"] = " ".join(row["player_cards"])
    row["banker_cards"] = " ".join(row["banker_cards"])
    for payout in row.pop("payouts"):
        stake, commission, returned = _PAYOUT_COLUMNS[payout["spot"]]
        row[stake], row[commission], row[returned] = payout["stake"], payout["commission"], payout["returned"]
    return row


def _round_receipt(origin: str, row: Sequence[Any]) -> Receipt:
    row = tuple(row)
    record: Record = dict(zip(_ROUND_FIELDS, row, strict=False))
    record["type"], record["origin"] = ROUND, origin
    record["player_cards"] = str(record["player_cards"]).split(" ")
    record["banker_cards"] = str(record["banker_cards"]).split(" ")
    payouts = []
    for index, spot in enumerate(SPOTS):
        stake, commission, returned = row[_PAYOUTS_AT + 3 * index : _PAYOUTS_AT + 3 * index + 3]
        if not (stake is None and commission is None and returned is None):
            result = str(result_of(spot, record["winner"]))
            payouts.append(
                {
                    "spot": spot,
                    "stake": stake,
                    "result": result,
                    "commission": commission,
                    "returned": returned,
                }
            )
    record["rules"], record["payouts"] = _rules_of(row[_RULES_AT:-2]), payouts
    return Receipt(record, _body(record), row[-2], row[-1])


def _event_receipt(origin: str, record_type: str, row: Record) -> Receipt:
    key_id, signature = row.pop("key_id"), row.pop("signature")
    if row.pop("rules_id", None):
        row["rules"] = _rules_of([row.pop(column) for column in _RULES_COLUMNS])
    # Column names are a subclass of str, which the JSON writer refuses as keys.
    record = {"type": record_type, "origin": origin, **{f"{name}": value for name, value in row.items()}}
    return Receipt(record, _body(record), key_id, signature)


def _rules_of(columns: Sequence[Any]) -> Record:
    prices = iter(columns[len(_RULES_FIELDS) :])
    paytable = {spot: {"pays": next(prices), "commission_bps": next(prices)} for spot in SPOTS}
    return dict(zip(_RULES_FIELDS, columns, strict=False), paytable=paytable)


def _body(record: Record) -> bytes:
    try:
        return canonical(record)
    except TypeError:
        # SQLite lets any column hold a blob.
        return b""
