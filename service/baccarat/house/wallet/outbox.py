"""Sending wins and rollbacks until the wallet accepts them, and cancelling wagers that a replica left open."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass, replace
from itertools import zip_longest

from sqlalchemy import Connection

from baccarat.base.clock import now_us
from baccarat.base.refusals import Cause, Refusal
from baccarat.house.play.batch import Batch
from baccarat.house.play.group_commit import GroupCommit
from baccarat.house.wallet.calls import Answer, WalletCalls
from baccarat.house.wallet.port import WalletStatus, WalletTiming
from baccarat.house.wallet.wagers import ABANDONED, ACCEPTED, roll_back
from baccarat.store.claims import Claim, Ending, Wager
from baccarat.store.database import Database, Lane
from baccarat.store.errors import StoreError
from baccarat.store.queries import wagers

MAX_SENDING = 512
TAKEN_AT_ONCE = 64
LOOK_SECONDS = 0.5

_OF_THE_ACCOUNT = (WalletStatus.SESSION_INVALID, WalletStatus.PLAYER_DISABLED, WalletStatus.WRONG_CURRENCY)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Backlog:
    """Of all replicas: the wagers that are open or wait to be sent, and those of them that keep failing."""

    unfinished: int = 0
    stuck: int = 0
    frozen: bool = False


class TakeOrder:
    """Gives a wager that is due, and keeps other replicas from it for a while."""

    def __init__(self, key: tuple[str, str], timing: WalletTiming) -> None:
        self._key, self._timing = key, timing
        self.claim = Claim(key[0], seats=False, bet_id=key[1])

    def carry_out(self, batch: Batch) -> Wager | None:
        wager = batch.locked.wagers.get(self._key)
        if wager is None or wager.due_us is None or wager.due_us > batch.locked.now_us or batch.locked.wallet_frozen:
            return None
        if not wager.ending:
            roll_back(batch, wager, Cause.WAGER_CANCELLED, ABANDONED, self._timing)
        wager.due_us = batch.locked.now_us + self._timing.lease_us
        batch.save(wager)
        return replace(wager)


class AnswerOrder:
    """`sent` is the wager as it was taken, so its `due_us` tells when that was."""

    def __init__(self, sent: Wager, answer: Answer, timing: WalletTiming) -> None:
        self._sent, self._answer, self._timing = sent, answer, timing
        self.claim = Claim(sent.player_id, seats=False, bet_id=sent.bet_id)

    def carry_out(self, batch: Batch) -> None:
        wager, answer, now = batch.locked.wagers.get(self._sent.key), self._answer, batch.locked.now_us
        if wager is None or wager.due_us is None or wager.ending != self._sent.ending:
            return
        wager.attempts, wager.answer, wager.answered_us = wager.attempts + 1, answer.text, now
        is_settled = answer.accepted or _had_nothing_to_give_back(wager, answer.status)
        wager.failures = 0 if is_settled else wager.failures + 1
        if not is_settled:
            wager.due_us = now + self._timing.backoff_us(wager.failures)
        elif (self._sent.due_us or 0) - self._timing.lease_us >= wager.resend_until_us:
            wager.due_us = wager.session = None
        else:
            # Even a wallet that says yes may not have remembered a rollback that came before its bet.
            sooner_us = wager.resend_until_us if answer.accepted else now + self._timing.backoff_us(wager.attempts)
            wager.due_us = min(wager.resend_until_us, sooner_us)
        batch.save(wager)


def _had_nothing_to_give_back(wager: Wager, status: WalletStatus | None) -> bool:
    if wager.ending != Ending.ROLLBACK or wager.bet_answer == ACCEPTED:
        return False
    # A wallet that turned the only bet down for the account's sake may do the same to its rollback, for ever.
    was_refused_alike = wager.cause == Cause.WALLET_REFUSED.name and wager.bets_sent == 1 and wager.because == status
    return status is WalletStatus.NO_SUCH_BET or (was_refused_alike and status in _OF_THE_ACCOUNT)


class Outbox:
    """Whatever fails here is due again when its lease ends, on this replica or another."""

    def __init__(self, database: Database, orders: GroupCommit, calls: WalletCalls, timing: WalletTiming) -> None:
        self._database, self._orders, self._calls, self._timing = database, orders, calls, timing
        self._sending: dict[tuple[str, str], asyncio.Task[None]] = {}
        self.backlog = Backlog()

    async def run(self) -> None:
        while True:
            taken = 0
            try:
                taken = await self._take_due()
            except (StoreError, Refusal) as error:
                logger.debug("the outbox could not be read: %s", error)
            except Exception:
                logger.exception("the outbox failed")
            await asyncio.sleep(0 if taken >= TAKEN_AT_ONCE else min(LOOK_SECONDS, self._timing.first_retry_seconds))

    def send(self, wager: Wager) -> None:
        if len(self._sending) < MAX_SENDING and wager.key not in self._sending:
            self._sending[wager.key] = asyncio.create_task(self._send(wager))

    async def wait(self, player_id: str | None = None) -> None:
        """For what is being sent now, of one player or of all."""
        if tasks := [task for key, task in self._sending.items() if player_id in (None, key[0])]:
            await asyncio.wait(tasks)

    async def _take_due(self) -> int:
        room = min(TAKEN_AT_ONCE, MAX_SENDING - len(self._sending))

        def look(connection: Connection) -> tuple[int, int, list[tuple[str, str]]]:
            unfinished, stuck = wagers.count_unfinished(connection)
            return unfinished, stuck, wagers.due_keys(connection, now_us(), room) if unfinished else []

        frozen = await self._database.run(Lane.READ, wagers.is_frozen)
        # A worker that is down keeps only its own players' wagers waiting.
        looks = (node.run(Lane.READ, look) for node in self._database.nodes.values())
        seen = [each for each in await asyncio.gather(*looks, return_exceptions=True) if isinstance(each, tuple)]
        if not seen:
            raise StoreError("no server that holds wagers has answered")
        self.backlog = Backlog(sum(each[0] for each in seen), sum(each[1] for each in seen), frozen)
        # From each worker in turn. One that is taken without room to send it would wait for its lease to end.
        due = [key for turn in zip_longest(*(keys for _, _, keys in seen)) for key in turn if key][:room]
        if self.backlog.frozen or not due:
            return 0
        results = await self._orders.submit([TakeOrder(key, self._timing) for key in due])
        taken = [each for each in results if isinstance(each, Wager)]
        for wager in taken:
            self.send(wager)
        return len(taken)

    async def _send(self, wager: Wager) -> None:
        try:
            answer = await self._calls.send(str(wager.ending), wager)
            with contextlib.suppress(Refusal):
                await self._orders.order(AnswerOrder(wager, answer, self._timing))
        finally:
            del self._sending[wager.key]
