"""The tables. A record's table holds each of its facts once, under the record's own field names."""

import base64
from datetime import datetime
from typing import Any, get_args, get_origin

import orjson
from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ColumnElement,
    Dialect,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    cast,
    func,
    literal_column,
    text,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.schema import SchemaItem
from sqlalchemy.types import TypeEngine

from baccarat.evidence import records
from baccarat.evidence.formats import fields
from baccarat.evidence.formats.round_v1 import SPOTS


# Python reads and writes each column as a record spells it. SQLite stores that text. PostgreSQL stores its own compact
# types, and spells them itself on reading, so no stored value, however damaged, can fail to load.
class _Hex(TypeDecorator[str]):
    impl = postgresql.BYTEA
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else bytes.fromhex(value)

    def column_expression(self, column: ColumnElement[Any]) -> ColumnElement[str]:
        return func.encode(column, literal_column("'hex'"), type_=Text)


class _Base64(TypeDecorator[str]):
    impl = postgresql.BYTEA
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else base64.b64decode(value)

    def column_expression(self, column: ColumnElement[Any]) -> ColumnElement[str]:
        wrapped = func.encode(column, literal_column("'base64'"))
        return func.replace(wrapped, literal_column("chr(10)"), literal_column("''"), type_=Text)


class _Time(TypeDecorator[str]):
    impl = postgresql.TIMESTAMP(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromisoformat(value)

    def column_expression(self, column: ColumnElement[Any]) -> ColumnElement[str]:
        in_utc = func.timezone(literal_column("'UTC'"), column)
        return func.to_char(in_utc, literal_column("""'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'"""), type_=Text)


class _Uuid(TypeDecorator[str]):
    impl = postgresql.UUID(as_uuid=False)
    cache_ok = True

    def column_expression(self, column: ColumnElement[Any]) -> ColumnElement[str]:
        return cast(column, Text)


class _Json(TypeDecorator[Any]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        return orjson.dumps(value).decode()

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        try:
            return None if value is None else orjson.loads(value)
        except orjson.JSONDecodeError:
            return value


JSON = _Json()
HEX = Text().with_variant(_Hex(), "postgresql")
BASE64 = Text().with_variant(_Base64(), "postgresql")
TIME = Text().with_variant(_Time(), "postgresql")
UUID = Text().with_variant(_Uuid(), "postgresql")
# Ids are opaque bytes: no locale may order them, or call two of them equal.
NAME = Text().with_variant(Text(collation="C"), "postgresql")


# Revisions are numbered, so that they compare as text.
REVISION = "0003"
# The record types that the release before lacks. Once one is written, that release may no longer start.
NEWEST_TYPES = (records.REFUND, *records.WIDE_TWINS.values())

metadata = MetaData()


def _required(name: str, kind: TypeEngine[Any] | type[TypeEngine[Any]]) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _only_row(table: str) -> tuple[SchemaItem, ...]:
    return (
        Column("id", Integer, primary_key=True, autoincrement=False),
        CheckConstraint("id = 1", name=f"{table}_one_row"),
    )


house = Table(
    "house",
    metadata,
    *_only_row("house"),
    # Part of the incarnation: renewing it retires every open commitment.
    _required("epoch", Text),
    # The oldest schema revision whose release may still serve this database.
    _required("compatible_revision", Text),
)

log_origin = Table("log_origin", metadata, *_only_row("log_origin"), _required("origin", Text))

players = Table(
    "players",
    metadata,
    Column("player_id", NAME, primary_key=True),
    _required("next_number", BigInteger),
    _required("last_played_us", BigInteger),
    _required("balance", BigInteger),
    _required("suspended", Boolean),
    # These are null only inside the transaction that seats the player.
    Column("commitment", HEX),
    Column("salt", HEX),
    Column("seed_key_id", Text),
    Column("incarnation", Text),
    # JSON: the exclusion and limits in force, with a counter for each limit. Null for most players.
    Column("protection", Text),
    Column("open_bet_id", UUID),
    CheckConstraint("balance >= 0", name="players_never_overdrawn"),
)

rules = Table(
    "rules",
    metadata,
    Column("rules_id", NAME, primary_key=True),
    _required("game", Text),
    _required("deal", Text),
    _required("decks", Integer),
    _required("wallet", Text),
    _required("min_stake", BigInteger),
    _required("max_stake", BigInteger),
    _required("stake_step", BigInteger),
    *(_required(f"{spot}_{part}", Integer) for spot in SPOTS for part in ("pays", "commission_bps")),
)

# What version 2 records have in place of rules.
terms = Table(
    "terms",
    metadata,
    Column("rules_id", NAME, primary_key=True),
    _required("game", Text),
    _required("deal", Text),
    _required("decks", Integer),
    _required("wallet", Text),
    Column("currency", Text),
    _required("decimals", Integer),
    _required("spots", JSON),
)

rounds = Table(
    "rounds",
    metadata,
    Column("round_id", UUID, primary_key=True),
    _required("played_at", TIME),
    _required("number", BigInteger),
    # All three are null for a spot without a bet, and in a version 2 round.
    *(Column(f"{spot}_{part}", BigInteger) for spot in SPOTS for part in ("stake", "commission", "returned")),
    Column("balance", BigInteger),
    _required("player_id", NAME),
    _required("request_id", NAME),
    _required("table_id", NAME),
    _required("rules_id", NAME),
    _required("commitment", HEX),
    _required("pinned", Boolean),
    _required("server_seed", HEX),
    _required("client_seed", Text),
    _required("next_commitment", HEX),
    _required("player_cards", Text),
    _required("banker_cards", Text),
    _required("winner", Text),
    _required("key_id", Text),
    _required("signature", BASE64),
    # Only in a version 2 round: JSON, [[spot, stake, line, result, commission, returned], ...].
    Column("payouts", Text),
    UniqueConstraint("player_id", "number", name="rounds_by_number"),
    UniqueConstraint("player_id", "request_id", name="rounds_by_request"),
    # Round ids sort by time, so these also serve searches by time.
    Index("rounds_by_player", "player_id", "round_id"),
    Index("rounds_by_table", "table_id", "round_id"),
    # For support, who may know a request id or a number but not the player.
    Index("rounds_by_request_alone", "request_id", postgresql_using="hash"),
    Index("rounds_by_number_alone", "number", "round_id"),
)

# The other records' tables follow from their shapes. These are what some of them have besides.
_KEYED_BY_PLAYER = ("exclusions", "loss_limits", "refunds")
_INDEXES: dict[str, SchemaItem] = {
    "commitments": Index("commitments_by_player", "player_id", "number"),
    "losses": UniqueConstraint("lost_record_id", name="losses_by_record"),
    **{name: Index(f"{name}_by_record", "record_id") for name in _KEYED_BY_PLAYER},
}
_TYPE_OF_NAME: dict[str, Any] = dict.fromkeys(["player_id", "request_id", "table_id", "rules"], NAME)
_TYPE_OF_NAME |= dict.fromkeys(["min_interval_ms", "decimals"], Integer)
_TYPE_OF_KIND: dict[Any, Any] = {fields.Id: UUID, fields.Time: TIME, fields.Hash: HEX, bool: Boolean}
_TYPE_OF_KIND |= dict.fromkeys([fields.Count, fields.Positive, fields.Signed], BigInteger)


def _record_table(name: str, shape: Any) -> Table:
    """A column for each field but the type and the origin. Rules are stored once, and named by their id."""
    items: list[SchemaItem] = []
    key = ("player_id", "record_id") if name in _KEYED_BY_PLAYER else ("record_id",)
    annotations = (get_origin(shape) or shape).__annotations__
    hints = {field: hint for field, hint in annotations.items() if field not in ("type", "origin")}
    for field, hint in hints.items():
        kind = get_args(hint)[0] if (nullable := type(None) in get_args(hint)) else hint
        usual = JSON if get_origin(getattr(kind, "__origin__", None)) is list else _TYPE_OF_KIND.get(kind, Text)
        items.append(
            Column("rules_id" if field == "rules" else field, _TYPE_OF_NAME.get(field, usual), nullable=nullable)
        )
    if name in _INDEXES:
        items.append(_INDEXES[name])
    if "request_id" in hints:
        items.append(UniqueConstraint("player_id", "request_id", name=f"{name}_by_request"))
    signed = _required("key_id", Text), _required("signature", BASE64)
    return Table(name, metadata, *items, *signed, PrimaryKeyConstraint(*key))


RECORD_TABLES = {
    name: metadata.tables[each.table] if each.table in metadata else _record_table(each.table, each.shape)
    for name, each in records.RECORD_TYPES.items()
}
commitments, transfers, losses, exclusions, loss_limits, player_statuses, table_statuses = (
    metadata.tables[name]
    for name in ("commitments", "transfers", "losses", "exclusions", "loss_limits", "player_statuses", "table_statuses")
)
refunds = RECORD_TABLES[records.REFUND]


def _outbox(name: str) -> Table:
    """What the operator's wallet was told, and what it answered. `Wager` describes the columns."""
    is_due = text("due_us IS NOT NULL")
    return Table(
        name,
        metadata,
        Column("player_id", NAME, primary_key=True),
        Column("bet_id", UUID, primary_key=True),
        Column("request_id", NAME),
        _required("table_id", NAME),
        Column("rules_id", NAME),
        _required("currency", Text),
        _required("decimals", Integer),
        *(_required(each, BigInteger) for each in ("staked", "opened_us", "resend_until_us")),
        *(_required(each, Integer) for each in ("bets_sent", "attempts", "failures")),
        *(Column(each, Text) for each in ("slip", "session", "bet_answer", "ending", "cause", "because", "answer")),
        *(Column(each, BigInteger) for each in ("returned", "answered_us", "due_us")),
        Column("round_id", UUID),
        Index(f"{name}_due", "due_us", postgresql_where=is_due, sqlite_where=is_due),
    )


# Refunds have a table of their own, since a replica of 1.1 would send them as something else.
OUTBOXES = wagers, refund_payments = _outbox("wagers"), _outbox("refund_payments")

wallet_state = Table("wallet_state", metadata, *_only_row("wallet_state"), _required("frozen", Boolean))

# What the rounds of a quarter, an hour, four hours or a UTC day add up to. `totals_state` says how far they are summed.
totals = Table(
    "totals",
    metadata,
    Column("minutes", Integer, primary_key=True, autoincrement=False),
    Column("start_us", BigInteger, primary_key=True, autoincrement=False),
    Column("table_id", NAME, primary_key=True),
    Column("rules_id", NAME, primary_key=True),
    _required("sums", Text),
)
totals_state = Table(
    "totals_state",
    metadata,
    *_only_row("totals_state"),
    _required("until_us", BigInteger),
    _required("log_size", BigInteger),
)

# Records that are committed, and wait to be sealed. One player's positions are in their order.
log_queue = Table(
    "log_queue",
    metadata,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), Identity(), primary_key=True),
    _required("record_id", UUID),
    _required("record_type", Text),
    _required("leaf_hash", LargeBinary),
)

log_leaves = Table(
    "log_leaves",
    metadata,
    Column("leaf_index", BigInteger, primary_key=True, autoincrement=False),
    _required("record_id", UUID),
    _required("record_type", Text),
    # The leaf's hash, then that of each complete subtree which ends at it.
    _required("hashes", LargeBinary),
    UniqueConstraint("record_id", name="log_leaves_by_record"),
)

log_head = Table("log_head", metadata, *_only_row("log_head"), Column("checkpoint", Text))

# Checkpoints as they were offered to witnesses. `Offer` describes the columns.
log_offers = Table(
    "log_offers",
    metadata,
    Column("origin_line", NAME, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    *(_required(name, BigInteger) for name in ("size", "offered_us")),
    _required("note", Text),
    _required("witnessed", Boolean),
    Index("log_offers_by_size", "size", "offered_us"),
)

# The tables of records that are each of one player.
OF_PLAYERS = tuple(
    each for each in dict.fromkeys(RECORD_TABLES.values()) if "player_id" in each.c and each is not losses
)
APPEND_ONLY: tuple[Table, ...] = (*dict.fromkeys(RECORD_TABLES.values()), rules, terms, log_origin, log_leaves)
# For analysts. The migration defines them.
VIEWS = ("bets",)


def id_column(record_type: str) -> Column[str]:
    return RECORD_TABLES[record_type].c["round_id" if record_type in records.ROUNDS else "record_id"]
