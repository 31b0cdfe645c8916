"""Seating a player, playing a slip, and cancelling one."""

from dataclasses import dataclass

from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import CANCELLATION, COMMITMENT, ROUND_V2
from baccarat.evidence.rounds import Round
from baccarat.game.slip import Slip
from baccarat.house.play import checks
from baccarat.house.play.batch import Batch
from baccarat.house.play.dealing import deal
from baccarat.house.tables import ServedTable
from baccarat.house.wallet.ids import bet_id_of
from baccarat.house.wallet.port import WalletTiming
from baccarat.house.wallet.wagers import FROZEN, refusal_of, roll_back, still_open
from baccarat.store.claims import Claim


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
    """For a table where no wallet is called."""

    def __init__(self, slip: Slip, served: ServedTable | None) -> None:
        self._slip = slip
        # A slip that cannot play seats nobody, but may still be a retry of one that did.
        self._table = checks.admit(slip, served)
        self.claim = Claim(slip.player_id, slip.request_id, seats=isinstance(self._table, ServedTable))

    def carry_out(self, batch: Batch) -> Played:
        slip = self._slip
        if earlier := checks.find_repeat(batch, slip):
            return Played(earlier, repeated=True)
        player = batch.locked.players.get(slip.player_id)
        if player and (wager := batch.open_wager(player)) and wager.request_id == slip.request_id:
            raise still_open("this replica serves its table without the operator's wallet")
        if isinstance(self._table, Refusal):
            raise self._table
        checks.check_not_cancelled(batch, slip)
        player = batch.locked.players[slip.player_id]
        time_us = batch.next_time(player)
        checks.check_may_play(batch, player, slip, self._table, time_us)
        return Played(deal(batch, player, slip, self._table, time_us), repeated=False)


class CancelOrder:
    """It seats a new player, so that there is a row for it and a racing slip to take turns on."""

    def __init__(self, origin: str, player_id: str, request_id: str, actor: str, timing: WalletTiming) -> None:
        self._key, self._actor, self._timing = (player_id, request_id), actor, timing
        self.claim = Claim(player_id, request_id, bet_id=bet_id_of(origin, player_id, request_id))

    def carry_out(self, batch: Batch) -> Cancellation:
        player_id, request_id = key = self._key
        if earlier := batch.find_round(*key):
            return Cancellation(earlier, None)
        checks.check_not_lost(batch, *key)
        if cancellation := batch.find(CANCELLATION, *key):
            return Cancellation(None, cancellation)
        wager = batch.locked.wagers.get((player_id, str(self.claim.bet_id)))
        if wager and wager.cause == Cause.ROUND_LOST.name:
            raise refusal_of(wager, request_id)
        if wager and not wager.ending:
            if batch.locked.wallet_frozen:
                raise still_open(FROZEN)
            return Cancellation(None, roll_back(batch, wager, Cause.REQUEST_CANCELLED, "", self._timing, self._actor))
        player = batch.locked.players[player_id]
        return Cancellation(None, batch.add_event(player, CANCELLATION, request_id=request_id, actor=self._actor))
