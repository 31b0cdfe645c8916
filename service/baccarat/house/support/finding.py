"""What an id stands for: a round, a transaction, a player or a request."""

import uuid
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from baccarat.base.clock import is_record_id
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_id, quote
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import CANCELLATION, LOST_RECORD, ROUND, ROUNDS, id_of
from baccarat.house import paging
from baccarat.house.failures import refusing
from baccarat.house.support.wagers import ShownWager, WagerFilter, list_wagers, read_wager, read_wagers
from baccarat.machine.wagers import Step, Wager, id_of_step, read_id
from baccarat.store.errors import StoreUnavailable
from baccarat.store.location import Connection
from baccarat.store.queries import events, players, records, search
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
        if wanted_id := _as_id(text):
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


async def refuse_mistaken_id(store: Store, origin: str, player_id: str, request_id: str) -> None:
    """To call a round's or a transaction's id cancelled would have the stakes of a played bet given back."""
    if (given := _as_id(request_id)) is None:
        return
    is_transaction = read_id(origin, player_id, given) is not None
    found = await find(store, origin, request_id, player_id) if is_transaction or is_record_id(given) else []
    kinds = {each.kind for each in found}
    if MatchKind.REQUEST in kinds or not (is_transaction or MatchKind.ROUND in kinds):
        return
    slip = {name: value for each in found for name in ("request_id", "round_id") if (value := getattr(each, name))}
    what = "a wallet's transaction id" if is_transaction else "a round id"
    message = f"nothing was cancelled: {quote(request_id)} is {what}, and no request id"
    message += "".join(f"; its slip has the {name} {quote(value)}" for name, value in slip.items())
    raise Refusal(Cause.ID_INVALID, message, "request_id", **slip)


async def find_waiting(store: Store, origin: str, transaction_id: str | None, player_id: str | None) -> list[Wager]:
    """What waits in the outbox: of the wager with that id of any step, or of a player's oldest."""
    if (transaction_id is None) == (player_id is None):
        raise Refusal(Cause.FIELD_INVALID, "give either transaction_id or player_id", "transaction_id")
    if transaction_id is None:
        found = list((await list_wagers(store, WagerFilter(player_id, False), paging.MAX_PAGE_SIZE, None)).wagers)
    else:
        check_id(transaction_id, "transaction_id")
        if not (found := [each.wager for each in await find(store, origin, transaction_id, None) if each.wager]):
            message = f"the operator's wallet has been told of no transaction {quote(transaction_id)}"
            raise Refusal(Cause.FIELD_INVALID, message, "transaction_id")
    return [each for wager in found for each in wager.waiting]


def _as_id(text: str) -> str | None:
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
    if played := search.get_round(connection, origin, round_id):
        slip = played.record["player_id"], played.record["request_id"]
        return Match(MatchKind.ROUND, *slip, round_id, read_wager(origin, *slip, connection))
    loss = records.find_receipt(connection, origin, LOST_RECORD, lost_record_id=round_id)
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
    made = partial(records.find_receipt, connection, origin, player_id=player_id, request_id=request_id)
    if played := made(ROUND):
        return Match(kind, player_id, request_id, id_of(played.record), wager)
    loss, cancelled = made(LOST_RECORD), made(CANCELLATION) is not None
    if not (wager or loss or cancelled):
        return None
    round_id = loss.record["lost_record_id"] if loss else wager.round_id if wager else None
    lost = bool(loss or (wager and wager.cause == Cause.ROUND_LOST.name))
    return Match(kind, player_id, request_id, round_id, wager, lost, cancelled)
