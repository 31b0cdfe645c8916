"""The two commits on either side of the wallet's `bet`: opening the wager, and dealing or cancelling it."""

import logging
from dataclasses import replace
from typing import NamedTuple, cast

from baccarat.base.refusals import Cause, Refusal
from baccarat.game.money import Currency
from baccarat.game.slip import Slip
from baccarat.house.keys.keyring import Purpose
from baccarat.house.keys.sessions import seal_session
from baccarat.house.play import checks
from baccarat.house.play.batch import Batch
from baccarat.house.play.dealing import deal
from baccarat.house.play.orders import Played
from baccarat.house.tables import ServedTable
from baccarat.house.wallet.calls import Answer
from baccarat.house.wallet.ids import bet_id_of
from baccarat.house.wallet.port import WalletStatus, WalletTiming
from baccarat.house.wallet.wagers import FROZEN, give_up, refusal_of, roll_back, still_open, write_slip
from baccarat.store.claims import Claim, Ending, Wager

WAGER_OPEN_RETRY_MS = 200

logger = logging.getLogger(__name__)


class OpenOrder:
    """Gives the wager to send, or the round of a retry. With `no_room`, it only answers retries."""

    def __init__(
        self, origin: str, slip: Slip, served: ServedTable, timing: WalletTiming, no_room: Refusal | None
    ) -> None:
        self._slip, self._timing, self._no_room = slip, timing, no_room
        self._table = checks.admit(slip, served)
        self._bet_id = bet_id_of(origin, slip.player_id, slip.request_id)
        seats = isinstance(self._table, ServedTable)
        self.claim = Claim(slip.player_id, slip.request_id, seats=seats, bet_id=self._bet_id)

    def carry_out(self, batch: Batch) -> Played | Wager:
        slip = self._slip
        if earlier := checks.find_repeat(batch, slip):
            return Played(earlier, repeated=True)
        no_room = Refusal(Cause.WALLET_UNAVAILABLE, FROZEN) if batch.locked.wallet_frozen else self._no_room
        if (wager := batch.locked.wagers.get((slip.player_id, self._bet_id))) is None:
            wager = self._open(batch, no_room)
        elif wager.ending:
            raise refusal_of(wager, slip.request_id)
        elif no_room:
            raise still_open(str(no_room))
        wager.bets_sent += 1
        wager.due_us = batch.locked.now_us + self._timing.lease_us
        if slip.wallet_token:
            # Seed keys are never removed, so the outbox can always read it.
            wager.session = seal_session(batch.keyring, Purpose.SEED, slip.player_id, slip.wallet_token)
        batch.save(wager)
        return replace(wager)

    def _open(self, batch: Batch, no_room: Refusal | None) -> Wager:
        if isinstance(self._table, Refusal):
            raise self._table
        slip, player = self._slip, batch.locked.players[self._slip.player_id]
        checks.check_not_cancelled(batch, slip)
        if player.open_bet_id and not no_room:
            message = "the player's last slip is still with the wallet; send this one again when that has ended"
            raise Refusal(Cause.WAGER_OPEN, message, retry_after_ms=str(WAGER_OPEN_RETRY_MS))
        checks.check_may_play(batch, player, slip, self._table, batch.next_time(player))
        if no_room:
            raise no_room
        # Before the debit, since the deal would fail for the same cause.
        batch.open_seed(player)
        currency = cast(Currency, self._table.table.terms.currency)
        return Wager(
            player_id=slip.player_id,
            bet_id=self._bet_id,
            request_id=slip.request_id,
            table_id=slip.table_id,
            rules_id=self._table.rules_id,
            currency=currency.code,
            decimals=currency.decimals,
            staked=sum(slip.stakes.values()),
            opened_us=batch.locked.now_us,
            slip=write_slip(slip),
        )


class Closed(NamedTuple):
    """`to_send` is the wager, if this replica is now to send its win or rollback."""

    result: Played | Refusal
    to_send: Wager | None = None


class CloseOrder:
    """`sent` is the wager as the wallet was told it, and `slip` is the same as its slip."""

    def __init__(self, sent: Wager, slip: Slip, served: ServedTable, answer: Answer, timing: WalletTiming) -> None:
        self._sent, self._slip, self._served, self._answer, self._timing = sent, slip, served, answer, timing
        self.claim = Claim(slip.player_id, slip.request_id, seats=False, bet_id=sent.bet_id)

    def carry_out(self, batch: Batch) -> Closed:
        if earlier := checks.find_repeat(batch, self._slip):
            return Closed(Played(earlier, repeated=True))
        wager = batch.locked.wagers.get(self._sent.key)
        if wager is None or batch.locked.wallet_frozen:
            raise still_open("the database has been restored")
        if wager.ending:
            self._note_late_answer(batch, wager)
            return Closed(refusal_of(wager, self._slip.request_id))
        result = self._deal(batch, wager) if self._answer.accepted else self._cancel(batch, wager)
        wager.bet_answer = self._answer.text
        if wager.due_us is not None:
            wager.due_us = batch.locked.now_us + self._timing.lease_us
        batch.save(wager)
        return Closed(result, None if wager.due_us is None else replace(wager))

    def _deal(self, batch: Batch, wager: Wager) -> Played | Refusal:
        player = batch.locked.players[wager.player_id]
        time_us = batch.next_time(player)
        try:
            if wager.rules_id != self._served.rules_id:
                raise Refusal(Cause.RULES_STALE, "a replica with other rules opened the wager")
            checks.check_may_play(batch, player, self._slip, self._served, time_us)
        except Refusal as refusal:
            roll_back(batch, wager, Cause.WAGER_CANCELLED, refusal.cause.name, self._timing, heard=True)
            return refusal_of(wager, self._slip.request_id)
        played = deal(batch, player, self._slip, self._served, time_us)
        wager.ending, wager.slip = Ending.WIN, None
        wager.round_id, wager.returned = played.round_id, played.total_returned
        return Played(played, repeated=False)

    def _cancel(self, batch: Batch, wager: Wager) -> Refusal:
        status, is_only_bet = self._answer.status, wager.bets_sent == 1
        if status is WalletStatus.DUPLICATE and is_only_bet:
            # A rollback could refund a bet whose round has been paid.
            logger.error("the wallet knows bet %s, which the database did not; run `baccarat recover`", wager.bet_id)
            give_up(batch, wager)
        else:
            cause = Cause.WALLET_REFUSED if status else Cause.WALLET_FAILED
            roll_back(batch, wager, cause, status or "", self._timing, heard=bool(status) and is_only_bet)
        return refusal_of(wager, self._slip.request_id)

    def _note_late_answer(self, batch: Batch, wager: Wager) -> None:
        """The rollback may have overtaken this bet, however long ago, so it goes again."""
        if wager.ending == Ending.ROLLBACK and self._answer.status is None:
            now_us = batch.locked.now_us
            until_us = now_us + (self._timing.late_bet_us if self._answer.is_unknown else 0)
            wager.resend_until_us, wager.due_us = max(wager.resend_until_us, until_us), now_us
            wager.session = wager.session or self._sent.session
        if wager.bet_answer is None or self._answer.accepted:
            wager.bet_answer = self._answer.text
        batch.save(wager)
