"""The orders of play: playing a slip, seating a player and cancelling a request, with all that a slip must pass."""

from dataclasses import dataclass

from baccarat.base.clock import format_time, new_id
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import CANCELLATION, LOST_RECORD
from baccarat.evidence.rounds import Round, write_dealt
from baccarat.game.money import MONEY_LIMIT
from baccarat.game.odds.exact import best_return
from baccarat.game.slip import Slip, find_difference
from baccarat.game.tables import MAX_PAYS, Table
from baccarat.game.terms import Terms, Wallet
from baccarat.machine.decide import Batch
from baccarat.machine.limits import check_limits, check_not_excluded
from baccarat.machine.state import Claim, Player, ServedTable
from baccarat.machine.wagers import FROZEN, Ending, Wager, asked_of, bet_id_of, refusal_of, still_open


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


class PlayOrder:
    """For a table where no wallet is called."""

    def __init__(self, slip: Slip, served: ServedTable | Refusal) -> None:
        self._slip = slip
        # A slip that cannot play seats nobody, but may still be a retry of one that did.
        self._table = served if isinstance(served, Refusal) else admit(slip, served)
        self.claim = Claim(
            slip.player_id, slip.request_id, seats=isinstance(self._table, ServedTable), counts_losses=True
        )

    def carry_out(self, batch: Batch) -> Played:
        slip = self._slip
        if earlier := find_repeat(batch, slip):
            return Played(earlier, repeated=True)
        player = batch.players.get(slip.player_id)
        if player and (wager := batch.open_wager(player)) and wager.request_id == slip.request_id:
            raise still_open("this call cannot take its table to the operator's wallet")
        if isinstance(self._table, Refusal):
            raise self._table
        check_not_cancelled(batch, slip)
        player = batch.players[slip.player_id]
        time_us = batch.next_time(player)
        check_may_play(batch, player, slip, self._table, time_us)
        return Played(deal(batch, player, slip, self._table, time_us), repeated=False)


class SeatOrder:
    def __init__(self, player_id: str) -> None:
        self.claim = Claim(player_id, wants_announcement=True)

    def carry_out(self, batch: Batch) -> Seat:
        player = batch.players[self.claim.player_id]
        receipt = batch.announcement(player)
        if receipt is None:
            raise Refusal(Cause.RECORD_DAMAGED, "no record announces the player's commitment")
        return Seat(str(player.commitment), player.next_number, receipt, player.balance)


class CancelOrder:
    """It seats a new player, so that there is a row for it and a racing slip to take turns on."""

    def __init__(self, origin: str, player_id: str, request_id: str, actor: str) -> None:
        self._key, self._actor = (player_id, request_id), actor
        self.claim = Claim(player_id, request_id, bet_id=bet_id_of(origin, player_id, request_id))

    def carry_out(self, batch: Batch) -> Cancellation:
        player_id, request_id = key = self._key
        if earlier := batch.find_round(*key):
            return Cancellation(earlier, None)
        check_not_lost(batch, *key)
        if cancellation := batch.find(CANCELLATION, *key):
            return Cancellation(None, cancellation)
        wager = batch.snapshot.wagers.get((player_id, str(self.claim.bet_id)))
        if wager and wager.cause == Cause.ROUND_LOST.name:
            raise refusal_of(wager, request_id)
        if wager and not wager.ending:
            if batch.snapshot.wallet_frozen:
                raise still_open(FROZEN)
            return Cancellation(None, roll_back(batch, wager, Cause.REQUEST_CANCELLED, "", self._actor))
        player = batch.players[player_id]
        return Cancellation(None, batch.add_event(player, CANCELLATION, request_id=request_id, actor=self._actor))


class PeekOrder:
    """For a rehearsal. Gives the player's open commitment and its server seed."""

    def __init__(self, player_id: str) -> None:
        self.claim = Claim(player_id)

    def carry_out(self, batch: Batch) -> tuple[str, bytes]:
        player = batch.players[self.claim.player_id]
        server_seed = batch.open_seed(player)
        return str(player.commitment), server_seed


def deal(batch: Batch, player: Player, slip: Slip, served: ServedTable, time_us: int) -> Round:
    terms, secrets = served.table.terms, batch.setting.secrets
    server_seed = batch.open_seed(player)
    outcome = terms.deal(server_seed, slip.client_seed)
    payouts = terms.settle(slip.stakes, outcome)
    net = sum([payout.returned - payout.stake for payout in payouts])
    record = {
        "type": served.round_type,
        "origin": secrets.origin,
        "round_id": new_id(time_us, batch.setting.random_bytes),
        "player_id": slip.player_id,
        "number": player.next_number,
        "request_id": slip.request_id,
        "played_at": format_time(time_us),
        "table_id": slip.table_id,
        "rules": served.rules_json,
        "commitment": player.commitment,
        "pinned": slip.commitment is not None,
        "server_seed": server_seed.hex(),
        "client_seed": slip.client_seed,
        "next_commitment": batch.draw_seed(player, player.next_number + 1),
        **write_dealt(terms, outcome, payouts),
        "balance": player.balance + net if terms.wallet is Wallet.CREDITS else None,
    }
    return Round(batch.add(player, Receipt.sign(record, secrets.signing_key)), terms, outcome, payouts)


def roll_back(
    batch: Batch, wager: Wager, cause: Cause, because: str, actor: str = "wallet", *, is_bet_answered: bool = False
) -> Receipt:
    """Cancel the request id and queue the rollback. `is_bet_answered` says that no bet is on its way."""
    wager.ending, wager.slip, wager.cause, wager.because = Ending.ROLLBACK, None, cause.name, because
    wager.due_us = batch.now_us
    wager.resend_until_us = 0 if is_bet_answered else batch.now_us + batch.timing.late_bet_us
    batch.save(wager)
    player = batch.players[wager.player_id]
    return batch.add_event(player, CANCELLATION, request_id=wager.request_id, actor=actor)


def admit(slip: Slip, served: ServedTable) -> ServedTable | Refusal:
    """The table, if the slip could play there."""
    try:
        served.table.terms.check_stakes(slip.bets)
    except Refusal as refusal:
        return refusal
    return served


def find_repeat(batch: Batch, slip: Slip) -> Round | None:
    """The round that this slip has played. Raises if its request id is another slip's, or a lost round's."""
    if earlier := batch.find_round(slip.player_id, slip.request_id):
        _check_same(slip, earlier.difference_from(slip), "has already played a round", round_id=earlier.round_id)
        return earlier
    check_not_lost(batch, slip.player_id, slip.request_id)
    player = batch.players.get(slip.player_id)
    if player and (wager := batch.open_wager(player)) and wager.request_id == slip.request_id:
        _check_same(slip, find_difference(slip, asked_of(wager)), "has an open wager")
    return None


def check_not_lost(batch: Batch, player_id: str, request_id: str) -> None:
    if loss := batch.find(LOST_RECORD, player_id, request_id):
        round_id = loss.record["lost_record_id"]
        message = f"request id {quote(request_id)} played round {round_id}, which a restore lost; ask the operator"
        raise Refusal(Cause.ROUND_LOST, message, "request_id", round_id=round_id)


def check_not_cancelled(batch: Batch, slip: Slip) -> None:
    if batch.find(CANCELLATION, slip.player_id, slip.request_id):
        message = f"request id {quote(slip.request_id)} was cancelled; a new slip needs a new request id"
        raise Refusal(Cause.REQUEST_CANCELLED, message, "request_id")


def check_may_play(batch: Batch, player: Player, slip: Slip, served: ServedTable, time_us: int) -> None:
    """Refusals come in the documented order, and none looks at the cards. `time_us` is the round's, if it plays."""
    table, closed = served.table, batch.setting.closed
    if None in closed or table.table_id in closed:
        what = "all play" if None in closed else f"table {quote(table.table_id)}"
        raise Refusal(Cause.TABLE_CLOSED, f"the operator has closed {what} for now", "table_id")
    check_not_excluded(player, time_us)
    if player.suspended:
        raise Refusal(Cause.PLAYER_SUSPENDED, f"player {quote(player.player_id)} is suspended", "player_id")
    if table.min_interval_ms:
        _check_pace(batch, player, table)
    _check_pins(player, slip, served)
    if player.protection:
        at_risk, wager = sum([bet.stake for bet in slip.bets]), batch.open_wager(player)
        if wager and wager.request_id != slip.request_id and wager.currency == table.terms.currency_code:
            at_risk += wager.staked
        check_limits(player, player.protection, table.terms, at_risk, time_us)
    if table.terms.wallet is Wallet.CREDITS:
        check_covered(player, slip, table.terms)


def _check_pace(batch: Batch, player: Player, table: Table) -> None:
    wait_ms = table.min_interval_ms - (batch.now_us - player.last_played_us) // 1000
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


def _check_same(slip: Slip, difference: tuple[str, str] | None, fate: str, **details: str) -> None:
    if difference:
        field, in_words = difference
        message = (
            f"request id {quote(slip.request_id)} {fate} with another {in_words}; a new slip needs a new request id"
        )
        raise Refusal(Cause.REQUEST_ID_REUSED, message, field, **details)


def check_covered(player: Player, slip: Slip, terms: Terms) -> None:
    """Judged by the worst and the best outcome, so that a refusal says nothing of the cards."""
    staked = sum([bet.stake for bet in slip.bets])
    best_net = 0
    if player.balance + staked * MAX_PAYS >= MONEY_LIMIT:
        best_net = int(best_return(terms, slip.stakes)) - staked
    check_balance(player, takes=staked, gives=best_net, field="bets")


def check_balance(player: Player, *, takes: int, gives: int, field: str) -> None:
    if takes > player.balance:
        message = f"this needs {takes:,} credits, but the player has {player.balance:,}"
        raise Refusal(Cause.CREDITS_TOO_FEW, message, field, balance=str(player.balance))
    if player.balance + gives >= MONEY_LIMIT:
        message = "this could take the balance to 2^53, past what JSON holds exactly; cash out first"
        raise Refusal(Cause.BALANCE_TOO_HIGH, message, field, balance=str(player.balance))
