"""Playing a slip for the operator's money: open the wager, call `bet`, deal. No transaction waits for the wallet."""

import asyncio
import contextlib
import logging
import time
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from baccarat.base.refusals import Cause, Refusal
from baccarat.game.money import MONEY_LIMIT
from baccarat.game.slip import Slip
from baccarat.house.group_commit import GroupCommit
from baccarat.house.keys.rotation import Keys
from baccarat.house.keys.tokens import seal_session
from baccarat.house.wallet.calls import WalletCalls
from baccarat.house.wallet.outbox import Outbox
from baccarat.house.wallet.port import WalletAccount
from baccarat.machine.play import Played
from baccarat.machine.state import ServedTable
from baccarat.machine.wagers import (
    WALLET_WORDS,
    Answer,
    Step,
    Wager,
    WalletStatus,
    WalletTiming,
    still_open,
    wager_open,
)
from baccarat.machine.wallet import CloseOrder, OpenOrder, OwedOrder, RenewOrder

# How often a bet looks whether another replica has paid its player's win.
PAYMENT_LOOK_SECONDS = 0.025
MAX_CALLS = 256
# Bets, and as many balances.
MAX_CALLS_A_PLAYER = 8
# Each unanswered bet makes a rollback, so after this many in a row a player's bets are let through now and then.
FAILURES_UNTIL_SLOWED = 3
# The wallet is down when this many players have had no answer since it last answered anyone.
PLAYERS_UNTIL_DOWN = 5
MAX_FAILING_PLAYERS = 50_000

logger = logging.getLogger(__name__)


class Cashier:
    def __init__(self, calls: WalletCalls, keys: Keys, orders: GroupCommit, outbox: Outbox) -> None:
        self._calls, self._keys, self._orders, self._outbox = calls, keys, orders, outbox
        self.shares = Shares(calls.timing)
        self._playing: dict[Slip, asyncio.Task[Played | Refusal]] = {}

    async def play(self, slip: Slip, served: ServedTable) -> Played | Refusal:
        """The wager goes on to its end even if the caller leaves, and a retry here joins it."""
        if not (joins := slip in self._playing):
            self._playing[slip] = asyncio.create_task(self._play(slip, served))
        result = await asyncio.shield(self._playing[slip])
        return Played(result.round, repeated=True) if joins and isinstance(result, Played) else result

    async def balance(self, account: WalletAccount) -> int:
        with self.shares.place(account.player_id, is_bet=False) as no_room:
            if no_room:
                raise no_room
            owed: list[Wager] = []
            # The wallet can give a balance while the database is down.
            with contextlib.suppress(Refusal):
                for is_patient in self._patience():
                    owed = await self._orders.order(OwedOrder(account.player_id, account.currency.code))
                    if not (is_patient and any(each.is_on_its_way for each in owed)):
                        break
                    await self._await_payment(account.player_id)
            answer = await self._calls.call("balance", account)
            if answer.accepted and any(each.needs_session for each in owed) and await self._renew(account):
                answer = await self._calls.call("balance", account)
        if answer.status:
            message = f"the wallet gave no balance: {WALLET_WORDS.get(answer.status, 'it gave no reason')}"
            raise Refusal(Cause.WALLET_REFUSED, message, because=answer.status)
        if type(answer.value) is not int or abs(answer.value) >= MONEY_LIMIT:
            raise Refusal(Cause.WALLET_UNAVAILABLE, "the wallet gave no balance; try again shortly")
        return answer.value

    async def close(self) -> None:
        if self._playing:
            await asyncio.wait(self._playing.values())
        await self._outbox.wait()
        self._calls.close()

    async def _play(self, slip: Slip, served: ServedTable) -> Played | Refusal:
        try:
            with self.shares.place(slip.player_id, is_bet=True) as no_room:
                return await self._wager(slip, served, no_room)
        except Refusal as refusal:
            return refusal.with_traceback(None)
        finally:
            del self._playing[slip]

    async def _wager(self, slip: Slip, served: ServedTable, no_room: Refusal | None) -> Played | Refusal:
        opening = partial(OpenOrder, self._keys.current.origin, slip, self._seal(slip), served, no_room)
        patience = self._patience()
        while not (opened := await self._orders.order(opening(waits=next(patience)))):
            await self._await_payment(slip.player_id)
        if isinstance(opened, Played):
            return opened
        answer = await self._calls.send(Step.BET, opened)
        self.shares.note(opened, answer)
        try:
            closed = await self._orders.order(CloseOrder(opened, slip, served, answer))
        except Refusal as refusal:
            # Money may have moved, so no refusal that sounds final will do.
            raise refusal if refusal.cause is Cause.OUTCOME_UNKNOWN else still_open(str(refusal)) from None
        for wager in closed.to_send:
            self._outbox.send(wager)
        return closed.result

    async def _renew(self, account: WalletAccount) -> bool:
        """Whether anything that had waited for a session has been sent with this one."""
        renewing = RenewOrder(account.player_id, account.currency.code, self._seal(account))
        with contextlib.suppress(Refusal):
            for wager in (renewed := await self._orders.order(renewing)):
                self._outbox.send(wager)
            await self._outbox.wait(account.player_id)
            return bool(renewed)
        return False

    def _seal(self, given: Slip | WalletAccount) -> str | None:
        return seal_session(self._keys.current, given.player_id, given.wallet_token) if given.wallet_token else None

    def _patience(self) -> Iterator[bool]:
        """True for as long as a call may wait for its player's win: the wallet's timeout."""
        deadline = time.monotonic() + self._calls.timing.call_seconds
        while True:
            yield time.monotonic() < deadline

    async def _await_payment(self, player_id: str) -> None:
        if not await self._outbox.wait(player_id, PAYMENT_LOOK_SECONDS * 4):
            await asyncio.sleep(PAYMENT_LOOK_SECONDS)


class Shares:
    """Who may call the wallet now. Each player has a share, so that none can close the tables for the others.

    `misconfigured` has the tables whose last bet was refused for a cause that is not the player's.
    """

    def __init__(self, timing: WalletTiming) -> None:
        self._timing = timing
        self._in_flight = 0
        self._of_player: Counter[tuple[str, bool]] = Counter()
        # Each player's unanswered bets in a row, and when they may next try.
        self._failing: OrderedDict[str, tuple[int, float]] = OrderedDict()
        self._unanswered: set[str] = set()
        self.misconfigured: set[str] = set()

    @property
    def is_down(self) -> bool:
        return len(self._unanswered) >= PLAYERS_UNTIL_DOWN

    @contextmanager
    def place(self, player_id: str, *, is_bet: bool) -> Iterator[Refusal | None]:
        """Holds a place for a call, or gives the reason why there is none."""
        if no_room := self._find_no_room(player_id, is_bet):
            yield no_room
            return
        self._in_flight += 1
        self._of_player[key := (player_id, is_bet)] += 1
        try:
            yield None
        finally:
            self._in_flight -= 1
            self._of_player[key] -= 1
            if not self._of_player[key]:
                del self._of_player[key]

    def note(self, bet: Wager, answer: Answer) -> None:
        failures, _ = self._failing.pop(bet.player_id, (0, 0))
        if answer.is_unknown:
            if not self.is_down:
                self._unanswered.add(bet.player_id)
            is_slowed = self.is_down or failures + 1 >= FAILURES_UNTIL_SLOWED
            self._failing[bet.player_id] = failures + 1, time.monotonic() + self._timing.first_retry_seconds * is_slowed
            if len(self._failing) > MAX_FAILING_PLAYERS:
                self._failing.popitem(last=False)
            return
        self._unanswered.clear()
        if answer.status is WalletStatus.DUPLICATE and bet.bets_sent == 1:
            logger.error(
                "the wallet knew bet %s, and the database did not; run `baccarat wallet reconcile`", bet.bet_id
            )
        if answer.status is not WalletStatus.OTHER:
            self.misconfigured.discard(bet.table_id)
        elif bet.table_id not in self.misconfigured:
            self.misconfigured.add(bet.table_id)
            logger.error("the wallet may not be set up for table %s: a bet was %s", bet.table_id, answer.text)

    def _find_no_room(self, player_id: str, is_bet: bool) -> Refusal | None:
        if self._of_player[player_id, is_bet] >= MAX_CALLS_A_PLAYER:
            message = f"{MAX_CALLS_A_PLAYER} calls of this player's are waiting for the wallet; try again shortly"
            return wager_open() if is_bet else Refusal(Cause.OVERLOADED, message, limit="PLAYER_AT_WALLET")
        if self._in_flight >= MAX_CALLS:
            return Refusal(Cause.OVERLOADED, f"{MAX_CALLS} calls are already waiting for the wallet; try again shortly")
        if is_bet and time.monotonic() < self._failing.get(player_id, (0, 0))[1]:
            return Refusal(Cause.WALLET_UNAVAILABLE, "the wallet is not answering; try again shortly")
        return None
