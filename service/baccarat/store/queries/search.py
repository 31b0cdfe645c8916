"""Finding rounds, newest first."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Select,
    TextClause,
    and_,
    func,
    literal,
    select,
    text,
)

from baccarat.base.clock import first_id_at, to_microseconds
from baccarat.evidence.formats.round_v1 import SPOTS
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import ROUND
from baccarat.game.cards import Card, Winner
from baccarat.game.terms import Wallet
from baccarat.store import indexes, schema
from baccarat.store.citus.layout import own_rows
from baccarat.store.location import is_postgres
from baccarat.store.queries import records


@dataclass(frozen=True, slots=True, kw_only=True)
class RoundFilter:
    """A round must meet every condition that is set. `start_time` is included and `end_time` is not."""

    player_id: str | None = None
    table_id: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    winner: Winner | None = None
    number: int | None = None
    request_id: str | None = None
    # Each of these was dealt to one hand or the other.
    cards: tuple[Card, ...] | None = None
    # On one spot, or in total.
    stake: int | None = None
    wallet: Wallet | None = None
    except_wallet: Wallet | None = None

    @property
    def may_read_everything(self) -> bool:
        """Whether no index narrows it, and matches may be too rare to fill a page soon."""
        return self.player_id is None and any((self.number, self.request_id, self.cards, self.stake))


def get_round(connection: Connection, origin: str, round_id: str) -> Receipt | None:
    """On one of Citus's workers, only if it is there."""
    if (own := own_rows(connection, schema.rounds)) is schema.rounds:
        return records.find_receipt(connection, origin, ROUND, round_id=round_id)
    if (player_id := connection.scalar(select(own.c.player_id).where(own.c.round_id == round_id))) is None:
        return None
    return records.find_receipt(connection, origin, ROUND, round_id=round_id, player_id=player_id)


def list_rounds(
    connection: Connection, origin: str, wanted: RoundFilter, before_round_id: str | None, limit: int
) -> list[Receipt]:
    round_id = schema.rounds.c.round_id
    narrowing = conditions(connection, replace(wanted, player_id=None), end_id=before_round_id)
    query = records.SELECT_ROUNDS.where(*narrowing).limit(limit)
    query = newest_first(query, round_id, wanted.player_id) if wanted.player_id else query.order_by(round_id.desc())
    return records.read_receipts(connection, origin, ROUND, query)


def newest_first(query: Select[Any], record_id: Column[str], player_id: object) -> Select[Any]:
    """One player's records. With `=`, PostgreSQL may walk everyone's by time to find those of a player who has many."""
    player = record_id.table.c.player_id
    return query.where(player.in_([player_id, player_id])).order_by(player.desc(), record_id.desc())


def in_range(
    record_id: Column[str], wanted: RoundFilter, start_id: str | None, end_id: str | None = None
) -> Iterator[ColumnElement[bool]]:
    """The conditions that a record is of the wanted time, and from one id until just before the other."""
    # Of two bounds on one side SQLite seeks by either, and would then read the whole period for each page.
    first, last = (moment and first_id_at(to_microseconds(moment)) for moment in (wanted.start_time, wanted.end_time))
    if start_id or first:
        yield record_id >= max(filter(None, (start_id, first)))
    if end_id or last:
        yield record_id < min(filter(None, (end_id, last)))


def conditions(
    connection: Connection, wanted: RoundFilter, start_id: str | None = None, end_id: str | None = None
) -> list[ColumnElement[bool]]:
    rounds = schema.rounds.c
    found = [
        rounds[name] == value
        for name in ("player_id", "table_id", "winner", "number", "request_id")
        if (value := getattr(wanted, name)) is not None
    ]
    found += in_range(rounds.round_id, wanted, start_id, end_id)
    if wanted.wallet:
        found.append(has_wallet(wanted.wallet))
    if wanted.except_wallet:
        found.append(~has_wallet(wanted.except_wallet))
    dealt = rounds.player_cards + " " + rounds.banker_cards
    for card, copies in Counter(wanted.cards or ()).items():
        found.append(dealt.like("%" + f"{card}%" * copies))
    if wanted.cards and len(wanted.cards) >= indexes.MIN_CARDS_DEALT and wanted.player_id is None:
        found.append(indexes.has_cards(connection, wanted.cards))
    if wanted.stake:
        stakes = [func.coalesce(rounds[f"{spot}_stake"], 0) for spot in SPOTS]
        in_columns = literal(wanted.stake, BigInteger).in_([*stakes, stakes[0] + stakes[1] + stakes[2]])
        listed = and_(rounds.payouts.is_not(None), _lists_stake(connection, wanted.stake))
        found.append(in_columns | listed)
    return found


def has_wallet(wallet: Wallet) -> ColumnElement[bool]:
    rounds, terms = schema.rounds.c, schema.terms.c
    if wallet == Wallet.CREDITS:
        return rounds.balance.is_not(None)
    is_operators = rounds.rules_id.in_(select(terms.rules_id).where(terms.wallet == Wallet.OPERATOR.value))
    return is_operators if wallet == Wallet.OPERATOR else rounds.balance.is_(None) & ~is_operators


def _lists_stake(connection: Connection, stake: int) -> TextClause:
    """The condition that a version 2 round has that stake on one spot, or in total."""
    amount, bets, any_of = "json_extract(value, '$[1]')", "json_each(rounds.payouts)", "max"
    if is_postgres(connection):
        amount, bets, any_of = (
            "CAST(value ->> 1 AS bigint)",
            "json_array_elements(CAST(rounds.payouts AS json))",
            "bool_or",
        )
    return text(f"(SELECT {any_of}({amount} = :stake) OR sum({amount}) = :stake FROM {bets})").bindparams(stake=stake)
