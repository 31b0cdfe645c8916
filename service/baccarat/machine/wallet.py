"""The orders of a wager. No call goes out from a batch, so the wallet is called between them.

`OpenOrder`, the wallet's `bet`, `CloseOrder`, its `win` or `rollback`, `AnswerOrder`. The others retry or settle.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.records import CANCELLATION
from baccarat.game.money import Currency
from baccarat.game.slip import Slip
from baccarat.machine.decide import Batch
from baccarat.machine.play import Played, admit, check_may_play, check_not_cancelled, deal, find_repeat, roll_back
from baccarat.machine.state import Claim, ServedTable
from baccarat.machine.wagers import (
    ACCEPTED,
    FROZEN,
    ON_STATEMENT,
    Answer,
    Ending,
    Step,
    Wager,
    WalletStatus,
    bet_id_of,
    id_of_step,
    refusal_of,
    still_open,
    wager_open,
    write_slip,
)

ABANDONED = "ABANDONED"
# The wallet has found the account and moved nothing, and Hub88 wants no rollback.
DECLINED = (WalletStatus.NOT_ENOUGH_MONEY, WalletStatus.LIMIT_REACHED)


class OpenOrder:
    """Gives the wager to send, or the round of a retry. With `no_room`, it only answers retries.

    If it `waits`, it gives None while money is on its way to the player, which the bet may need.
    `session` is the slip's `wallet_token`, encrypted.
    """

    def __init__(
        self, origin: str, slip: Slip, session: str | None, served: ServedTable, no_room: Refusal | None, *, waits: bool
    ) -> None:
        self._slip, self._session, self._no_room, self._waits = slip, session, no_room, waits
        self._table = admit(slip, served)
        self._bet_id = bet_id_of(origin, slip.player_id, slip.request_id)
        seats = isinstance(self._table, ServedTable)
        self.claim = Claim(
            slip.player_id, slip.request_id, seats, bet_id=self._bet_id, wants_owed=waits, counts_losses=True
        )

    def carry_out(self, batch: Batch) -> Played | Wager | None:
        slip = self._slip
        if earlier := find_repeat(batch, slip):
            return Played(earlier, repeated=True)
        no_room = Refusal(Cause.WALLET_UNAVAILABLE, FROZEN) if batch.snapshot.wallet_frozen else self._no_room
        if (wager := batch.snapshot.wagers.get((slip.player_id, self._bet_id))) is None:
            wager = self._open(batch, no_room)
            if self._waits and any(each.is_on_its_way for each in _owed(batch, slip.player_id, wager.currency)):
                return None
        elif wager.ending:
            raise refusal_of(wager, slip.request_id)
        elif no_room:
            raise still_open(str(no_room))
        wager.bets_sent += 1
        wager.due_us = batch.now_us + batch.timing.lease_us
        wager.session = self._session or wager.session
        batch.save(wager)
        return replace(wager)

    def _open(self, batch: Batch, no_room: Refusal | None) -> Wager:
        if isinstance(self._table, Refusal):
            raise self._table
        slip, player = self._slip, batch.players[self._slip.player_id]
        check_not_cancelled(batch, slip)
        if player.open_bet_id and not no_room:
            raise wager_open()
        check_may_play(batch, player, slip, self._table, batch.next_time(player))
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
            opened_us=batch.now_us,
            slip=write_slip(slip),
        )


class Closed(NamedTuple):
    """`to_send` has the wagers whose wins and rollbacks this replica is now to send."""

    result: Played | Refusal
    to_send: Sequence[Wager] = ()


class CloseOrder:
    """`sent` is the wager as the wallet was told it, and `slip` is the same as its slip."""

    def __init__(self, sent: Wager, slip: Slip, served: ServedTable, answer: Answer) -> None:
        self._sent, self._slip, self._served, self._answer = sent, slip, served, answer
        self.claim = Claim(
            slip.player_id, slip.request_id, seats=False, bet_id=sent.bet_id, wants_owed=True, counts_losses=True
        )

    def carry_out(self, batch: Batch) -> Closed:
        if earlier := find_repeat(batch, self._slip):
            return Closed(Played(earlier, repeated=True))
        wager = batch.snapshot.wagers.get(self._sent.key)
        if wager is None or batch.snapshot.wallet_frozen:
            raise still_open("the database has been restored")
        if wager.ending:
            self._note_late_answer(batch, wager)
            return Closed(refusal_of(wager, self._slip.request_id))
        result = self._deal(batch, wager) if self._answer.accepted else self._cancel(batch, wager)
        session = self._sent.session if self._answer.accepted or self._answer.status in DECLINED else None
        to_send = RenewOrder(wager.player_id, wager.currency, session).carry_out(batch)
        wager.bet_answer = self._answer.text
        if wager.due_us is not None:
            wager.due_us = batch.now_us + batch.timing.lease_us
            to_send.append(replace(wager))
        batch.save(wager)
        return Closed(result, to_send)

    def _deal(self, batch: Batch, wager: Wager) -> Played | Refusal:
        player = batch.players[wager.player_id]
        time_us = batch.next_time(player)
        try:
            if wager.rules_id != self._served.rules_id:
                raise Refusal(Cause.RULES_STALE, "a replica with other rules opened the wager")
            check_may_play(batch, player, self._slip, self._served, time_us)
        except Refusal as refusal:
            roll_back(batch, wager, Cause.WAGER_CANCELLED, refusal.cause.name, is_bet_answered=True)
            return refusal_of(wager, self._slip.request_id)
        played = deal(batch, player, self._slip, self._served, time_us)
        wager.ending, wager.slip = Ending.WIN, None
        wager.round_id, wager.returned = played.round_id, played.total_returned
        return Played(played, repeated=False)

    def _cancel(self, batch: Batch, wager: Wager) -> Refusal:
        status, is_only_bet = self._answer.status, wager.bets_sent == 1
        if status is WalletStatus.DUPLICATE and is_only_bet:
            # A rollback could refund a bet whose round has been paid.
            # The id never plays again, and only the wallet's statement can say what is owed.
            wager.ending, wager.cause, wager.slip, wager.due_us = Ending.LOST, Cause.ROUND_LOST.name, None, None
        else:
            cause = Cause.WALLET_REFUSED if status else Cause.WALLET_FAILED
            roll_back(batch, wager, cause, status or "", is_bet_answered=bool(status) and is_only_bet)
            if status in DECLINED and is_only_bet:
                wager.due_us = wager.session = None
        return refusal_of(wager, self._slip.request_id)

    def _note_late_answer(self, batch: Batch, wager: Wager) -> None:
        """The rollback may have overtaken this bet, however long ago, so it goes again."""
        if wager.ending == Ending.ROLLBACK and self._answer.status is None:
            now_us = batch.now_us
            until_us = now_us + (batch.timing.late_bet_us if self._answer.is_unknown else 0)
            wager.resend_until_us, wager.due_us = max(wager.resend_until_us, until_us), now_us
            wager.session = wager.session or self._sent.session
        if wager.bet_answer is None or self._answer.accepted:
            wager.bet_answer = self._answer.text
        batch.save(wager)


class OwedOrder:
    """Gives what the player is owed in that currency that is unanswered, or waits for a session."""

    def __init__(self, player_id: str, currency: str) -> None:
        self._currency = currency
        self.claim = Claim(player_id, seats=False, wants_owed=True)

    def carry_out(self, batch: Batch) -> list[Wager]:
        return [replace(each) for each in _owed(batch, self.claim.player_id, self._currency)]


class RenewOrder:
    """The wallet has accepted this session. Gives the wagers that waited for one, to send with it."""

    def __init__(self, player_id: str, currency: str, session: str | None) -> None:
        self._currency, self._session = currency, session
        self.claim = Claim(player_id, seats=False, wants_owed=True)

    def carry_out(self, batch: Batch) -> list[Wager]:
        owed = _owed(batch, self.claim.player_id, self._currency) if self._session else []
        waiting = [each for each in owed if each.needs_session]
        for wager in waiting:
            # A refund is left to the outbox, which sends it only after its win.
            lease_us = 0 if wager.ending == Ending.REFUND else batch.timing.lease_us
            wager.session, wager.due_us = self._session, batch.now_us + lease_us
            batch.save(wager)
        return [replace(each) for each in waiting if each.ending != Ending.REFUND]


class TakeOrder:
    """Gives a wager that is due, and keeps other replicas from it for a while. A refund waits for its round's win."""

    def __init__(self, key: tuple[str, str]) -> None:
        self._key = key
        self.claim = _claim_of(key)

    def carry_out(self, batch: Batch) -> Wager | None:
        wager = batch.snapshot.wagers.get(self._key)
        if wager is None or wager.due_us is None or wager.due_us > batch.now_us or batch.snapshot.wallet_frozen:
            return None
        if not wager.ending:
            roll_back(batch, wager, Cause.WAGER_CANCELLED, ABANDONED)
        wager.due_us = batch.now_us + batch.timing.lease_us
        batch.save(wager)
        refunded = batch.snapshot.wagers.get((wager.player_id, wager.bet_id)) if wager.ending == Ending.REFUND else None
        if refunded and refunded.ending == Ending.ROLLBACK:
            # A restore lost the round, and its stakes go back whole.
            wager.due_us, wager.session, wager.cause = None, None, Cause.WAGER_CANCELLED.name
            return None
        return None if refunded and refunded.due_us is not None else replace(wager)


class AnswerOrder:
    """`sent` is the wager as it was taken, so its `due_us` tells when that was."""

    def __init__(self, sent: Wager, answer: Answer) -> None:
        self._sent, self._answer = sent, answer
        self.claim = _claim_of(sent.key)

    def carry_out(self, batch: Batch) -> None:
        wager, answer, now = batch.snapshot.wagers.get(self._sent.key), self._answer, batch.now_us
        if wager is None or wager.due_us is None or wager.ending != self._sent.ending:
            return
        wager.attempts, wager.answer, wager.answered_us = wager.attempts + 1, answer.text, now
        is_settled = answer.accepted or _had_nothing_to_give_back(wager, answer.status)
        wager.failures = 0 if is_settled else wager.failures + 1
        if not is_settled:
            wager.due_us = now + batch.timing.backoff_us(wager.failures)
        elif (self._sent.due_us or 0) - batch.timing.lease_us >= wager.resend_until_us:
            wager.due_us = wager.session = None
        else:
            # Even a wallet that says yes may not have remembered a rollback that came before its bet.
            sooner_us = wager.resend_until_us if answer.accepted else now + batch.timing.backoff_us(wager.attempts)
            wager.due_us = min(wager.resend_until_us, sooner_us)
        batch.save(wager)


def _had_nothing_to_give_back(wager: Wager, status: WalletStatus | None) -> bool:
    if wager.ending != Ending.ROLLBACK:
        return False
    # A wallet that turned the only bet down may do the same to its rollback, for ever.
    was_refused_alike = wager.cause == Cause.WALLET_REFUSED.name and wager.bets_sent == 1 and wager.because == status
    took_nothing = wager.bet_answer != ACCEPTED and (status is WalletStatus.NO_SUCH_BET or was_refused_alike)
    return took_nothing or status is WalletStatus.ROLLED_BACK


class RetryOrder:
    """Makes a win, a rollback or a refund due now."""

    def __init__(self, wager: Wager) -> None:
        self._key = wager.key
        self.claim = _claim_of(wager.key)

    def carry_out(self, batch: Batch) -> None:
        if (wager := batch.snapshot.wagers.get(self._key)) and wager.ending and wager.due_us:
            wager.due_us = batch.now_us
            batch.save(wager)


class SettleOrder:
    """Stores a wager as the wallet's statement shows that it must be. `found` is how the reconciliation found it."""

    def __init__(self, wager: Wager, found: Wager | None, actor: str) -> None:
        self._wager, self._found, self._actor = wager, found, actor
        self.claim = _claim_of(wager.key)._replace(request_id=wager.request_id, seats=True)

    def carry_out(self, batch: Batch) -> None:
        wager, request_id = self._wager, self._wager.request_id
        # Play or another reconciliation has since opened or ended it, and knows better.
        if _stage_of(batch.snapshot.wagers.get(wager.key)) != _stage_of(self._found):
            return
        batch.save(wager)
        if wager.ending == Ending.ROLLBACK and request_id and not batch.find(CANCELLATION, wager.player_id, request_id):
            batch.add_event(batch.players[wager.player_id], CANCELLATION, request_id=request_id, actor=self._actor)


def _claim_of(key: tuple[str, str]) -> Claim:
    bet_id = id_of_step(key[1], Step.BET)
    return Claim(key[0], seats=False, bet_id=bet_id, wants_payment=bet_id != key[1])


def _stage_of(wager: Wager | None) -> tuple[str | None, bool] | None:
    return (wager.ending, wager.answer == ON_STATEMENT) if wager else None


def _owed(batch: Batch, player_id: str, currency: str) -> list[Wager]:
    """The player's wins and rollbacks that a claim has found in the outbox. None is sent while the wallet is frozen."""
    found = () if batch.snapshot.wallet_frozen else batch.snapshot.wagers.values()
    own = (each for each in found if (each.player_id, each.currency) == (player_id, currency))
    return [each for each in own if each.ending and each.due_us is not None]
