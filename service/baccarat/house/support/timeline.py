"""All that has happened to one player, newest first."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from baccarat.base.clock import from_microseconds, to_microseconds
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import (
    CANCELLATION,
    EXCLUSION,
    LOSS_LIMIT,
    LOST_RECORD,
    PLAYER_STATUS,
    REFUND,
    ROUND,
    TRANSFER,
)
from baccarat.evidence.rounds import Round
from baccarat.game.money import Currency
from baccarat.game.terms import Wallet
from baccarat.house import paging
from baccarat.house.support.wagers import ShownWager, read_wagers
from baccarat.machine.decide import read_round
from baccarat.machine.refunds import Refund
from baccarat.machine.wagers import bet_id_of
from baccarat.store.location import Connection
from baccarat.store.queries import events, records
from baccarat.store.queries.events import WAGER, Position
from baccarat.store.queries.search import RoundFilter

_LAST_TIME_US = to_microseconds(datetime.fromisoformat("9999-12-31T00:00Z"))


class EventKind(StrEnum):
    ROUND = "round"
    WAGER = "wager"
    TRANSFER = "transfer"
    CANCELLATION = "cancellation"
    REFUND = "refund"
    SUSPENSION = "suspension"
    REINSTATEMENT = "reinstatement"
    EXCLUSION = "exclusion"
    LIMIT = "limit"
    LOST_ROUND = "lost-round"


@dataclass(frozen=True, slots=True)
class Event:
    """Its facts are in `receipt.record`, which only a wager that made no round lacks. `currency` is a limit's."""

    kind: EventKind
    time: datetime
    receipt: Receipt | None = None
    round: Round | None = None
    wager: ShownWager | None = None
    refund: Refund | None = None
    currency: Currency | None = None


@dataclass(frozen=True, slots=True)
class EventPage:
    """Events, newest first. `next_page_token` is None on the last page."""

    events: tuple[Event, ...]
    next_page_token: str | None


_KINDS = {
    ROUND: EventKind.ROUND,
    WAGER: EventKind.WAGER,
    TRANSFER: EventKind.TRANSFER,
    CANCELLATION: EventKind.CANCELLATION,
    REFUND: EventKind.REFUND,
    PLAYER_STATUS: EventKind.SUSPENSION,
    EXCLUSION: EventKind.EXCLUSION,
    LOSS_LIMIT: EventKind.LIMIT,
    LOST_RECORD: EventKind.LOST_ROUND,
}


def read_events(
    origin: str, wanted: RoundFilter, exclusions_only: bool, size: int, after: Position | None, connection: Connection
) -> EventPage:
    """A page of the filter's player."""
    player_id = str(wanted.player_id)
    start_us = to_microseconds(wanted.start_time) if wanted.start_time else 0
    end = Position(to_microseconds(wanted.end_time) if wanted.end_time else _LAST_TIME_US)
    sources = (EXCLUSION,) if exclusions_only else tuple(_KINDS)
    before = min(after or end, end)
    found = events.list_positions(connection, player_id, start_us, before, size + 1, wanted.except_wallet, sources)
    shown = found[:size]
    stored = records.receipts_by_id(connection, origin, ((source, at.id) for at, source in shown), [player_id])
    receipts = {record_id: receipt for (_, record_id), receipt in stored.items()}
    bet_ids = {at.id: at.id for at, source in shown if source == WAGER}
    for record_id, record in ((at.id, receipts[at.id].record) for at, source in shown if source in (ROUND, REFUND)):
        if record.get("rules", record)["wallet"] == Wallet.OPERATOR:
            bet_ids[record_id] = bet_id_of(origin, player_id, record["request_id"])
    told = read_wagers(connection, [(player_id, each) for each in bet_ids.values()])
    decimals = records.read_decimals(connection) if any(source == LOSS_LIMIT for _, source in shown) else {}

    def event(at: Position, source: str) -> Event:
        kind, time, wager = _KINDS[source], from_microseconds(at.time_us), told.get((player_id, bet_ids.get(at.id, "")))
        if source == WAGER:
            return Event(kind, time, wager=wager)
        record = (receipt := receipts[at.id]).record
        if source == ROUND:
            return Event(kind, time, receipt, read_round(receipt), wager)
        if source == REFUND:
            return Event(kind, time, receipt, refund=Refund(receipt, wager.refund_payment if wager else None))
        if source == LOSS_LIMIT and (code := record["currency"]) in decimals:
            return Event(kind, time, receipt, currency=Currency(code, decimals[code]))
        return Event(EventKind.REINSTATEMENT if record.get("suspended") is False else kind, time, receipt)

    token = paging.write_position(shown[-1][0], wanted) if found[size:] else None
    return EventPage(tuple(event(*each) for each in shown), token)
