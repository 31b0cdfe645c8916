"""Seating a player, playing a slip, and cancelling one."""

from dataclasses import dataclass

from baccarat.base.clock import format_time, new_id
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import CANCELLATION, COMMITMENT, LOSS, ROUND_V2
from baccarat.evidence.rounds import Round, write_dealt
from baccarat.game.slip import Slip
from baccarat.game.tables import Table
from baccarat.game.terms import Wallet
from baccarat.house.play.batch import Batch
from baccarat.house.play.credits import check_covered
from baccarat.house.tables import ServedTable, not_activated, table_not_found
from baccarat.store.claims import Claim, Player


@dataclass(frozen=True, slots=True)
class Seat:
    """A player's open commitment, the round that it is for, and the receipt that signs it."""

    commitment: str
    next_number: int
    receipt: Receipt
    balance: int


@dataclass(frozen=True, slots=True)
class Played:
    """`repeated` says that the request id had already played this round."""

    round: Round
    repeated: bool


@dataclass(frozen=True, slots=True)
class Cancellation:
    """Final either way: the `round` that the request id played, or the `receipt` which says that it never will."""

    round: Round | None
    receipt: Receipt | None

    @property
    def cancelled(self) -> bool:
        return self.round is None


class SeatOrder:
    def __init__(self, player_id: str) -> None:
        self.claim = Claim(player_id, wants_announcement=True)

    def carry_out(self, batch: Batch) -> Seat:
        player = batch.locked.players[self.claim.player_id]
        receipt = batch.announcement(player)
        if receipt is None:
            raise Refusal(Cause.RECORD_DAMAGED, "no record announces the player's commitment")
        if receipt.record["type"] == ROUND_V2:
            # The caller may be of 1.0, which cannot read that round. The commitment stays as it is.
            again = {"number": player.next_number, "commitment": player.commitment, "retired_commitment": None}
            receipt = batch.add_event(player, COMMITMENT, **again)
        return Seat(str(player.commitment), player.next_number, receipt, player.balance)


class PlayOrder:
    """Refusals come in the documented order, and all of them before the deal."""

    def __init__(self, slip: Slip, served: ServedTable | None) -> None:
        self._slip = slip
        # A slip that cannot play seats nobody, but may still be a retry of one that did.
        self._table = _admit(slip, served)
        self.claim = Claim(slip.player_id, slip.request_id, seats=isinstance(self._table, ServedTable))

    def carry_out(self, batch: Batch) -> Played:
        slip = self._slip
        if earlier := batch.find_round(slip.player_id, slip.request_id):
            _check_same_slip(earlier, slip)
            return Played(earlier, repeated=True)
        _check_not_lost(batch, slip.player_id, slip.request_id)
        if isinstance(self._table, Refusal):
            raise self._table
        if batch.find(CANCELLATION, slip.player_id, slip.request_id):
            message = f"request id {quote(slip.request_id)} was cancelled; a new slip needs a new request id"
            raise Refusal(Cause.REQUEST_CANCELLED, message, "request_id")
        player = batch.locked.players[slip.player_id]
        if self._table.needs_activation and not batch.locked.is_active:
            raise not_activated(f"table {quote(slip.table_id)}", "table_id")
        _check_controls(batch, player, self._table.table)
        _check_pins(player, slip, self._table)
        if self._table.table.rules.wallet is Wallet.CREDITS:
            check_covered(player, slip, self._table.table.terms)
        return Played(_deal(batch, player, slip, self._table), repeated=False)


class CancelOrder:
    """It seats a new player, so that there is a row for it and a racing slip to take turns on."""

    def __init__(self, player_id: str, request_id: str, actor: str) -> None:
        self._key, self._actor = (player_id, request_id), actor
        self.claim = Claim(player_id, request_id)

    def carry_out(self, batch: Batch) -> Cancellation:
        player_id, request_id = key = self._key
        if earlier := batch.find_round(*key):
            return Cancellation(earlier, None)
        _check_not_lost(batch, *key)
        if cancellation := batch.find(CANCELLATION, *key):
            return Cancellation(None, cancellation)
        player = batch.locked.players[player_id]
        return Cancellation(None, batch.add_event(player, CANCELLATION, request_id=request_id, actor=self._actor))


def _check_not_lost(batch: Batch, player_id: str, request_id: str) -> None:
    if loss := batch.find(LOSS, player_id, request_id):
        round_id = loss.record["lost_record_id"]
        message = f"request id {quote(request_id)} played round {round_id}, which a restore lost; ask the operator"
        raise Refusal(Cause.ROUND_LOST, message, "request_id", round_id=round_id)


def _check_controls(batch: Batch, player: Player, table: Table) -> None:
    if None in batch.closed or table.table_id in batch.closed:
        what = "all play" if None in batch.closed else f"table {quote(table.table_id)}"
        raise Refusal(Cause.TABLE_CLOSED, f"the operator has closed {what} for now", "table_id")
    if player.suspended:
        raise Refusal(Cause.PLAYER_SUSPENDED, f"player {quote(player.player_id)} is suspended", "player_id")
    if table.min_interval_ms:
        wait_ms = table.min_interval_ms - (batch.locked.now_us - player.last_played_us) // 1000
        if wait_ms > 0:
            message = f"this table takes a round every {table.min_interval_ms / 1000:g} s at most; wait {wait_ms} ms"
            raise Refusal(Cause.TOO_SOON, message, retry_after_ms=str(wait_ms))


def _check_pins(player: Player, slip: Slip, served: ServedTable) -> None:
    if slip.rules_id not in (None, served.rules_id):
        message = "the table's rules have changed; show the player those that ListTables gives now"
        raise Refusal(Cause.RULES_STALE, message, "rules_id", rules_id=served.rules_id)
    if slip.commitment not in (None, player.commitment):
        raise Refusal(
            Cause.COMMITMENT_STALE,
            f"the commitment is not the player's open one, which is {player.commitment}; "
            "draw a new client seed and send the slip again",
            "commitment",
            commitment=str(player.commitment),
        )


def _admit(slip: Slip, served: ServedTable | None) -> ServedTable | Refusal:
    if served is None:
        return table_not_found(slip.table_id)
    if slip.uses_spot_enum and served.round_type == ROUND_V2:
        message = f"table {quote(slip.table_id)} has `terms` in place of `spots`; name each bet's spot by spot_id"
        return Refusal(Cause.SPOT_UNKNOWN, message, "bets")
    try:
        served.table.rules.check_stakes(slip.bets)
    except Refusal as refusal:
        return refusal
    return served


def _check_same_slip(earlier: Round, slip: Slip) -> None:
    if difference := earlier.difference_from(slip):
        field, in_words = difference
        raise Refusal(
            Cause.REQUEST_ID_REUSED,
            f"request id {quote(slip.request_id)} has already played a round with another {in_words}; "
            "a new slip needs a new request id",
            field,
            round_id=earlier.round_id,
        )


def _deal(batch: Batch, player: Player, slip: Slip, served: ServedTable) -> Round:
    rules = served.table.rules
    server_seed = batch.open_seed(player)
    outcome = rules.deal(server_seed, slip.client_seed)
    payouts = rules.terms.settle(slip.stakes, outcome)
    keeps_credits = rules.wallet is Wallet.CREDITS
    if keeps_credits:
        player.balance += sum([payout.returned - payout.stake for payout in payouts])
    number, commitment = player.next_number, player.commitment
    player.next_number += 1
    # A player's rounds sort in their order even if the clock steps back.
    player.last_played_us = time_us = max(batch.tick(), player.last_played_us + 1)
    batch.commit_to_new_seed(player)
    record = {
        "type": served.round_type,
        "origin": batch.keyring.origin,
        "round_id": new_id(time_us),
        "player_id": slip.player_id,
        "number": number,
        "request_id": slip.request_id,
        "played_at": format_time(time_us),
        "table_id": slip.table_id,
        "rules": served.rules_json,
        "commitment": commitment,
        "pinned": slip.commitment is not None,
        "server_seed": server_seed.hex(),
        "client_seed": slip.client_seed,
        "next_commitment": player.commitment,
        **write_dealt(rules, outcome, payouts),
        "balance": player.balance if keeps_credits else None,
    }
    played = Round(Receipt.sign(record, batch.keyring.signing_key), rules, outcome, payouts)
    batch.add(player, played.receipt)
    return played
