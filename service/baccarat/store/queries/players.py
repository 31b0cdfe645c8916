"""What is stored of one player: their row, the records that their requests made, and what they have lost."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import astuple
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, and_, func, or_, select, union

from baccarat.base.clock import first_id_at, parse_time
from baccarat.base.text import fold_id
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import COMMITMENT, EXCLUSION, ROUND, Record
from baccarat.game.protection import Limit, Loss, LossCounter, Period, Protection
from baccarat.game.slip import SPOTS
from baccarat.machine.state import Losses, Player, Span
from baccarat.store import schema
from baccarat.store.citus.layout import is_sharded
from baccarat.store.queries import records

MAX_SIMILAR_IDS = 5
SCAN_PAGE_SIZE = 1000
# A page of rounds takes the event loop a few milliseconds.
LOSSES_A_PAGE = 500

_COLUMNS = [f"{name}" for name in schema.players.columns.keys()[1:]]
_PROTECTION_AT = _COLUMNS.index("protection")
# SQLite nests a condition at most 1,000 deep.
_SPANS_A_QUERY = 200
_ROUNDS_A_SPAN = 20
_ROUNDS_A_PAGE = 5000
_rounds = schema.rounds.c
_MONEY = select(
    *_rounds["player_id", "round_id", "played_at", "payouts"],
    schema.terms.c.currency,
    *(sum(func.coalesce(_rounds[f"{spot}_{part}"], 0) for spot in SPOTS).label(part) for part in ("stake", "returned")),  # type: ignore[union-attr]
).outerjoin_from(schema.rounds, schema.terms, _rounds.rules_id == schema.terms.c.rules_id)


def from_row(player_id: str, *columns: Any) -> Player:
    """Without columns, a new player."""
    player = Player(player_id=player_id, **dict(zip(_COLUMNS, columns, strict=False)))
    if columns and columns[_PROTECTION_AT] is not None:
        stored = orjson.loads(columns[_PROTECTION_AT])
        player.protection = protection = Protection(stored["excluded_until_us"])
        for period, currency, *limit, total, start_us in stored["limits"]:
            protection.limits[Period(period), currency] = Limit(*limit)
            protection.counters[Period(period), currency] = LossCounter(int(total), start_us)
    return player


def to_row(player: Player) -> Record:
    row = dict(vars(player))
    if protection := player.protection:
        # A total is text, since a month of rounds can pass 64 bits.
        limits = [
            [*key, *astuple(limit), str(protection.counters[key].total), protection.counters[key].start_us]
            for key, limit in protection.limits.items()
        ]
        row["protection"] = orjson.dumps({"excluded_until_us": protection.excluded_until_us, "limits": limits}).decode()
    return row


def read(connection: Connection, player_id: str) -> Player | None:
    row = connection.execute(select(schema.players).where(schema.players.c.player_id == player_id)).first()
    return from_row(*row) if row else None


def find_similar(connection: Connection, player_id: str) -> list[str]:
    """Other ids that fold to the same. No index helps, and the databases fold only ASCII, so Python judges the rest."""
    column, folded, after = schema.players.c.player_id, fold_id(player_id), ""
    may_match = (func.lower(func.trim(column)) == folded) | column.regexp_match("[^ -~]")
    query = select(column).where(may_match, column != player_id).order_by(column).limit(SCAN_PAGE_SIZE)
    found: list[str] = []
    while len(found) < MAX_SIMILAR_IDS and (page := connection.scalars(query.where(column > after)).all()):
        found += [each for each in page if fold_id(each) == folded]
        after = page[-1]
    return found[:MAX_SIMILAR_IDS]


def wait_for(connection: Connection, player_ids: Iterable[str]) -> None:
    """Lock those of the players who exist, however long that takes."""
    player_id = schema.players.c.player_id
    ids = sorted(set(player_ids), key=str.encode)
    # Citus locks rows of one shard at a time.
    for some in ([each] for each in ids) if is_sharded(connection) else [ids]:
        connection.execute(select(player_id).where(player_id.in_(some)).order_by(player_id).with_for_update())


def find_requests(connection: Connection, origin: str, wanted: Collection[tuple[str, str, str]]) -> Iterator[Receipt]:
    """For each player, record type and request id, the record if there is one. It takes a query for each type."""
    for record_type in {each for _, each, _ in wanted}:
        pairs = {(player_id, request_id) for player_id, each, request_id in wanted if each == record_type}
        yield from records.find_among(connection, origin, record_type, "request_id", pairs)


def find_announcements(connection: Connection, origin: str, players: Collection[Player]) -> list[Receipt]:
    """Records among which is the one that announces each player's open commitment."""
    last_rounds = {(each.player_id, each.next_number - 1) for each in players if each.next_number > 1}
    found = records.find_among(connection, origin, ROUND, "number", last_rounds)
    announced = {None, *(each.record["next_commitment"] for each in found)}
    others = {(each.player_id, each.next_number) for each in players if each.commitment not in announced}
    return found + records.find_among(connection, origin, COMMITMENT, "number", others)


def read_losses(connection: Connection, spans: Collection[Span], most: int | None) -> dict[Span, Losses]:
    """The rounds of each span, or about the `most` oldest. Spans with few rounds, as most have, share a query."""
    found: dict[Span, Losses] = {}
    wanted = list(spans)
    for some in (wanted[start : start + _SPANS_A_QUERY] for start in range(0, len(wanted), _SPANS_A_QUERY)):
        query, limit = _MONEY.where(or_(*map(_within, some))), most and most + 1 + _ROUNDS_A_SPAN * (len(some) - 1)
        rows = connection.execute((query if some[1:] else query.order_by(_rounds.round_id)).limit(limit)).all()
        if len(rows) == limit and some[1:]:
            for span in some:
                found |= read_losses(connection, [span], most)
            continue
        by_player = defaultdict(list)
        for row in rows:
            by_player[row.player_id].append(_loss_of(row))
        for span in some:
            losses = sorted(each for each in by_player[span.player_id] if span.start_us <= each.time_us < span.end_us)
            found[span] = Losses(losses[:-1], losses[-1].time_us) if len(rows) == limit else Losses(losses, span.end_us)
    return found


def _within(span: Span) -> ColumnElement[bool]:
    ids = _rounds.round_id >= first_id_at(span.start_us), _rounds.round_id < first_id_at(span.end_us)
    return and_(_rounds.player_id == span.player_id, *ids)


def read_rounds(connection: Connection, player_id: str, start_us: int) -> Iterator[Loss]:
    """A player's rounds from that time on, oldest first."""
    query = _MONEY.where(_rounds.player_id == player_id).order_by(_rounds.round_id).limit(_ROUNDS_A_PAGE)
    after = first_id_at(start_us)
    while rows := connection.execute(query.where(_rounds.round_id > after)).all():
        yield from map(_loss_of, rows)
        after = rows[-1].round_id


def read_last_reason(connection: Connection, record_type: str, player_id: str) -> str:
    """That of the player's last change of status, or of the exclusion that ends last."""
    columns = schema.RECORD_TABLES[record_type].c
    order = columns.until if record_type == EXCLUSION else columns.record_id
    query = select(columns.reason).where(columns.player_id == player_id).order_by(order.desc()).limit(1)
    return connection.execute(query).scalar() or ""


def list_protected(connection: Connection) -> Sequence[str]:
    """The players who have protection, by their row or by a record."""
    players = schema.players.c
    by_row = select(players.player_id).where(players.protection.is_not(None))
    by_record = (select(table.c.player_id) for table in (schema.exclusions, schema.loss_limits))
    return connection.execute(union(by_row, *by_record)).scalars().all()


def _loss_of(row: Any) -> Loss:
    staked, returned = row.stake, row.returned
    for _, stake, *_, paid in orjson.loads(row.payouts or "[]"):
        staked, returned = staked + stake, returned + paid
    return Loss(parse_time(row.played_at), row.currency or "", staked - returned)
