"""Records to rows and back. A record is rebuilt from its columns, so what is reported is what was signed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import orjson
from sqlalchemy import Connection, Select, Table, select

from baccarat.evidence.canonical import canonical
from baccarat.evidence.formats.round_v1 import SPOTS, result_of
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import ROUND, ROUND_V2, ROUNDS, RULES, RULES_V2, WIDE_TWINS, Record, type_for
from baccarat.evidence.rounds import id_of_rules
from baccarat.store import schema
from baccarat.store.schema import id_column
from baccarat.store.statements import among, among_pairs

PAYOUT_FIELDS = ("spot", "stake", "line", "result", "commission", "returned")
TERMS_COLUMNS = ("game", "deal", "decks", "wallet", "currency", "decimals", "spots")
_RULES_FIELDS = ("game", "deal", "decks", "wallet", "min_stake", "max_stake", "stake_step")
RULES_COLUMNS = (*_RULES_FIELDS, *(f"{spot}_{part}" for spot in SPOTS for part in ("pays", "commission_bps")))

_SPOT_COLUMNS = {spot: tuple(f"{spot}_{part}" for part in ("stake", "commission", "returned")) for spot in SPOTS}
_NO_SPOTS = {column: None for columns in _SPOT_COLUMNS.values() for column in columns}
_ROUND_FIELDS = (
    *("round_id", "player_id", "number", "request_id", "played_at", "table_id", "commitment", "pinned"),
    *("server_seed", "client_seed", "next_commitment", "player_cards", "banker_cards", "winner", "balance"),
)
_FIRST_IN_TABLE = {wide: narrow for narrow, wide in WIDE_TWINS.items()} | dict.fromkeys(ROUNDS, ROUND)
_SPOTS_AT = len(_ROUND_FIELDS)
_RULES_AT = _SPOTS_AT + len(_NO_SPOTS)
_TERMS_AT = _RULES_AT + len(RULES_COLUMNS)

# Outer joins, so that a round whose rules have gone reads as damaged rather than missing.
SELECT_ROUNDS: Select[Any] = (
    select(
        *schema.rounds.c[(*_ROUND_FIELDS, *_NO_SPOTS)],
        *schema.rules.c[RULES_COLUMNS],
        *schema.terms.c[TERMS_COLUMNS],
        *schema.rounds.c["payouts", "key_id", "signature"],
    )
    .outerjoin_from(schema.rounds, schema.rules, schema.rounds.c.rules_id == schema.rules.c.rules_id)
    .outerjoin_from(schema.rounds, schema.terms, schema.rounds.c.rules_id == schema.terms.c.rules_id)
)


def select_records(record_type: str, **values: object) -> Select[Any]:
    """A query whose rows `read_receipts` can rebuild. Types that share a table give the records of all."""
    table = schema.RECORD_TABLES[record_type]
    query = SELECT_ROUNDS if record_type in ROUNDS else select(table)
    if record_type in _NAMED_RULES:
        named, columns, _ = _NAMED_RULES[record_type]
        query = select(table, *named.c[columns]).outerjoin_from(table, named, table.c.rules_id == named.c.rules_id)
    return query.where(*(table.c[name] == value for name, value in values.items()))


def read_receipts(connection: Connection, origin: str, record_type: str, query: Select[Any]) -> list[Receipt]:
    """The receipts as stored. Nothing is checked: a damaged row gives a receipt that fails its checks."""
    rows = connection.execute(query).all()
    if record_type in ROUNDS:
        return [_receipt(rebuild_round(origin, tuple(row)), *tuple(row)[-2:]) for row in rows]
    return [_event_receipt(origin, record_type, row._asdict()) for row in rows]


def find_receipt(connection: Connection, origin: str, record_type: str, **values: object) -> Receipt | None:
    """A record that has these values in its columns."""
    query = select_records(record_type, **values).limit(1)
    return next(iter(read_receipts(connection, origin, record_type, query)), None)


def all_receipts(connection: Connection, origin: str, record_type: str, **values: object) -> list[Receipt]:
    """Every record that has these values, oldest first. Only for those that stay few."""
    query = select_records(record_type, **values).order_by(id_column(record_type))
    return read_receipts(connection, origin, record_type, query)


def find_among(
    connection: Connection, origin: str, record_type: str, column: str, pairs: Collection[tuple[str, object]]
) -> list[Receipt]:
    """The records that have any of these pairs of a player and a value in that column."""
    if not pairs:
        return []
    wanted = among_pairs(schema.RECORD_TABLES[record_type].c["player_id", column], pairs)
    return read_receipts(connection, origin, record_type, select_records(record_type).where(*wanted))


def receipts_by_id(
    connection: Connection, origin: str, wanted: Iterable[tuple[str, str]], player_ids: Collection[str] | None = None
) -> dict[tuple[str, str], Receipt]:
    """The records that exist, by their type and id. With `player_ids`, only theirs, so no other shard is asked."""
    ids: defaultdict[str, list[str]] = defaultdict(list)
    for record_type, record_id in wanted:
        ids[_FIRST_IN_TABLE.get(record_type, record_type)].append(record_id)
    found = {}
    for record_type in ids.keys() & schema.RECORD_TABLES.keys():
        column = id_column(record_type)
        query = select_records(record_type).where(among(connection, column, ids[record_type]))
        if player_ids is not None:
            query = query.where(column.table.c.player_id.in_(player_ids))
        for receipt in read_receipts(connection, origin, record_type, query):
            found[receipt.record["type"], receipt.record[column.name]] = receipt
    return found


def rows_of(receipts: Iterable[Receipt]) -> dict[Table, list[Record]]:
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
            row = flatten_round(row, record_type)
        rows[schema.RECORD_TABLES[record_type]].append(row)
    return rows


def insert_rules(connection: Connection, rules: Record) -> None:
    """Keep a set of rules or terms under its id, unless it is kept already. The caller has locked the house."""
    table, row = (schema.rules, flatten_rules(rules)) if "paytable" in rules else (schema.terms, rules)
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


def _event_receipt(origin: str, record_type: str, row: Record) -> Receipt:
    key_id, signature = row.pop("key_id"), row.pop("signature")
    if record_type in _NAMED_RULES:
        _, columns, rebuild = _NAMED_RULES[record_type]
        del row["rules_id"]
        row["rules"] = rebuild([row.pop(column) for column in columns])
    record_type = type_for(record_type, row.get("rules", row).get("currency"))
    # Column names are a subclass of str, which the JSON writer refuses as keys.
    record = {"type": record_type, "origin": origin, **{f"{name}": value for name, value in row.items()}}
    return _receipt(record, key_id, signature)


def _receipt(record: Record, key_id: str, signature: str) -> Receipt:
    try:
        return Receipt(record, canonical(record), key_id, signature)
    except TypeError:
        # SQLite lets any column hold a blob.
        return Receipt(record, b"", key_id, signature)


def flatten_round(row: Record, record_type: str) -> Record:
    """Turn the cards and payouts of a round's row into their columns."""
    payouts = row["payouts"]
    row = row | _NO_SPOTS
    row["player_cards"] = " ".join(row["player_cards"])
    row["banker_cards"] = " ".join(row["banker_cards"])
    if record_type != ROUND:
        row["payouts"] = orjson.dumps([[payout[field] for field in PAYOUT_FIELDS] for payout in payouts]).decode()
        return row
    row["payouts"] = None
    for payout in payouts:
        stake, commission, returned = _SPOT_COLUMNS[payout["spot"]]
        row[stake], row[commission], row[returned] = payout["stake"], payout["commission"], payout["returned"]
    return row


def rebuild_round(origin: str, row: Sequence[Any]) -> Record:
    """From a row of `SELECT_ROUNDS`."""
    record: Record = dict(zip(_ROUND_FIELDS, row, strict=False))
    record["origin"] = origin
    record["player_cards"] = str(record["player_cards"]).split(" ")
    record["banker_cards"] = str(record["banker_cards"]).split(" ")
    payouts = []
    for index, spot in enumerate(SPOTS):
        stake, commission, returned = row[_SPOTS_AT + 3 * index : _SPOTS_AT + 3 * index + 3]
        if not (stake is None and commission is None and returned is None):
            result = str(result_of(spot, record["winner"]))
            payouts.append(
                {"spot": spot, "stake": stake, "result": result, "commission": commission, "returned": returned}
            )
    if (listed := row[-3]) is None:
        return record | {"type": ROUND, "rules": rebuild_rules(row[_RULES_AT:_TERMS_AT]), "payouts": payouts}
    # Money in the spots' columns too would be counted by analysts, so it must show as damage.
    payouts += _read_payouts(listed)
    terms = rebuild_terms(row[_TERMS_AT:-3])
    return record | {"type": type_for(ROUND_V2, terms["currency"]), "rules": terms, "payouts": payouts}


def flatten_rules(rules: Record) -> Record:
    row = {field: rules[field] for field in _RULES_FIELDS}
    for spot, price in rules["paytable"].items():
        row |= {f"{spot}_{part}": value for part, value in price.items()}
    return row


def rebuild_rules(columns: Sequence[Any]) -> Record:
    prices = iter(columns[len(_RULES_FIELDS) :])
    paytable = {spot: {"pays": next(prices), "commission_bps": next(prices)} for spot in SPOTS}
    return dict(zip(_RULES_FIELDS, columns, strict=False), paytable=paytable)


def rebuild_terms(columns: Sequence[Any]) -> Record:
    return dict(zip(TERMS_COLUMNS, columns, strict=True))


def _read_payouts(listed: Any) -> list[Any]:
    try:
        return [dict(zip(PAYOUT_FIELDS, payout, strict=True)) for payout in orjson.loads(listed)]
    except (ValueError, TypeError):
        return [listed]


# For each type of change: the table of the rules that it names, their columns, and how to read those.
_NAMED_RULES = {
    RULES: (schema.rules, RULES_COLUMNS, rebuild_rules),
    RULES_V2: (schema.terms, TERMS_COLUMNS, rebuild_terms),
}
