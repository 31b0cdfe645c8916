"""What an id stands for: a round, a transaction, a player or a request."""

import uuid
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from baccarat.base.clock import is_record_id
from baccarat.base.refusals import Cause
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import (
    CANCELLATION,
    LOST_RECORD,
    ROUNDS,
    id_of,
)
from baccarat.house.failures import refusing
from baccarat.house.support.wagers import ShownWager, read_wager, read_wagers
from baccarat.machine.wagers import Step, id_of_step
from baccarat.store.errors import StoreUnavailable
from baccarat.store.location import Connection
from baccarat.store.queries import events, players, records
from baccarat.store.store import Lane, Store


class MatchKind(StrEnum):
    ROUND = "round"
    TRANSACTION = "transaction"
    PLAYER = "player"
    REQUEST = "request"


@dataclass(frozen=True, slots=True)
class Match:
    """One thing that an id stands for. `lost` says that a restore lost the round, so that only its id is left."""

    kind: MatchKind
    player_id: str
    request_id: str | None = None
    round_id: str | None = None
    wager: ShownWager | None = None
    lost: bool = False
    cancelled: bool = False


async def find(store: Store, origin: str, text: str, player_id: str | None) -> list[Match]:
    """On Citus a named player's worker is asked alone. Otherwise the first that knows the id answers."""
    found: list[Match | None] = []
    own = store.on(store.server_of(player_id or text))
    with refusing(Lane.READ):
        if wanted_id := as_id(text):
            ask = own.run if player_id else store.find
            found.append(await ask(Lane.READ, partial(_find_id, origin, wanted_id)))
        if player_id:
            found.append(await own.run(Lane.READ, partial(_find_request, MatchKind.REQUEST, origin, player_id, text)))
        try:
            if player_id in (None, text) and await own.run(Lane.READ, lambda each: bool(players.read(each, text))):
                found.append(Match(MatchKind.PLAYER, text))
        except StoreUnavailable:
            # A worker that is down must not hide another's round, on the chance that it has a player of that name.
            if not any(found):
                raise
    return [each for each in found if each and player_id in (None, each.player_id)]


def as_id(text: str) -> str | None:
    """Back offices also show a UUID in capitals, in braces or without its hyphens."""
    try:
        return str(uuid.UUID(text.strip()))
    except ValueError:
        return None


def _find_id(origin: str, wanted_id: str, connection: Connection) -> Match | None:
    if is_record_id(wanted_id):
        return _find_round(origin, wanted_id, connection)
    bet_id = id_of_step(wanted_id, Step.BET)
    if wanted_id not in (id_of_step(bet_id, step) for step in Step):
        return None
    if told := events.find_wager(connection, bet_id):
        if told.request_id:
            return _find_request(MatchKind.TRANSACTION, origin, told.player_id, told.request_id, connection)
        [wager] = read_wagers(connection, [(told.player_id, bet_id)]).values()
        return Match(MatchKind.TRANSACTION, told.player_id, wager=wager, lost=wager.cause == Cause.ROUND_LOST.name)
    if refund := events.find_refund(connection, wanted_id):
        known = Match(MatchKind.ROUND, refund.player_id, refund.request_id, refund.refunded_round_id, lost=True)
        return replace(_find_round(origin, refund.refunded_round_id, connection) or known, kind=MatchKind.TRANSACTION)
    return None


def _find_round(origin: str, round_id: str, connection: Connection) -> Match | None:
    if played := events.find_round(connection, round_id):
        wager = read_wager(origin, played.player_id, played.request_id, connection)
        return Match(MatchKind.ROUND, played.player_id, played.request_id, round_id, wager)
    loss = records.find_loss(connection, origin, round_id)
    if loss is None or (lost := Receipt.parse(loss.record["receipt"]).record)["type"] not in ROUNDS:
        return None
    # Its request id may have played another round since the restore, and then the wager is that round's.
    wager = read_wager(origin, lost["player_id"], lost["request_id"], connection)
    wager = wager if wager and wager.round_id in (None, round_id) else None
    return Match(MatchKind.ROUND, lost["player_id"], lost["request_id"], round_id, wager, lost=True)


def _find_request(
    kind: MatchKind, origin: str, player_id: str, request_id: str, connection: Connection
) -> Match | None:
    # The wager is read first, so one that has been dealt is never shown without its round.
    wager = read_wager(origin, player_id, request_id, connection)
    if played := players.find_request(connection, origin, player_id, request_id):
        return Match(kind, player_id, request_id, id_of(played.record), wager)
    loss = players.find_request(connection, origin, player_id, request_id, LOST_RECORD)
    cancelled = players.find_request(connection, origin, player_id, request_id, CANCELLATION) is not None
    if not (wager or loss or cancelled):
        return None
    round_id = loss.record["lost_record_id"] if loss else wager.round_id if wager else None
    lost = bool(loss or (wager and wager.cause == Cause.ROUND_LOST.name))
    return Match(kind, player_id, request_id, round_id, wager, lost, cancelled)
