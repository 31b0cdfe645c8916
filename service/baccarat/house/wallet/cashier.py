"""Playing a slip for the operator's money: open the wager, call `bet`, deal. No transaction waits for the wallet."""

import asyncio
import time

from baccarat.base.refusals import Cause, Refusal
from baccarat.game.money import MONEY_LIMIT
from baccarat.game.slip import Slip
from baccarat.house.keys.rotation import Keys
from baccarat.house.play.group_commit import GroupCommit
from baccarat.house.play.orders import Played
from baccarat.house.tables import ServedTable
from baccarat.house.wallet.calls import WalletCalls
from baccarat.house.wallet.ids import Step
from baccarat.house.wallet.orders import CloseOrder, OpenOrder
from baccarat.house.wallet.outbox import Outbox
from baccarat.house.wallet.port import OperatorWallet, WalletAccount, WalletTiming
from baccarat.house.wallet.wagers import WALLET_WORDS, still_open
from baccarat.store.database import Database

MAX_CALLS = 256
# After this many bets in a row without an answer, one is let through now and then, since each makes a rollback.
FAILURES_UNTIL_DOWN = 20


class Cashier:
    def __init__(
        self, wallet: OperatorWallet, timing: WalletTiming, database: Database, keys: Keys, orders: GroupCommit
    ) -> None:
        self._timing, self._origin, self._orders = timing, keys.current.origin, orders
        self._calls = WalletCalls(wallet, keys, timing)
        self.outbox = Outbox(database, orders, self._calls, timing)
        self._playing: dict[Slip, asyncio.Task[Played | Refusal]] = {}
        self._in_flight = self._failures = 0
        self._next_trial = 0.0

    @property
    def is_down(self) -> bool:
        return self._failures >= FAILURES_UNTIL_DOWN

    async def play(self, slip: Slip, served: ServedTable) -> Played | Refusal:
        """The wager goes on to its end even if the caller leaves, and a retry here joins it."""
        if not (joins := slip in self._playing):
            self._playing[slip] = asyncio.create_task(self._play(slip, served))
        result = await asyncio.shield(self._playing[slip])
        return Played(result.round, repeated=True) if joins and isinstance(result, Played) else result

    async def balance(self, account: WalletAccount) -> int:
        if no_room := self._find_no_room(is_bet=False):
            raise no_room
        self._in_flight += 1
        try:
            await self.outbox.wait(account.player_id)
            answer = await self._calls.call("balance", account)
        finally:
            self._in_flight -= 1
        if answer.status:
            message = f"the wallet gave no balance: {WALLET_WORDS.get(answer.status, 'it gave no reason')}"
            raise Refusal(Cause.WALLET_REFUSED, message, because=answer.status)
        if type(answer.value) is not int or abs(answer.value) >= MONEY_LIMIT:
            raise Refusal(Cause.WALLET_UNAVAILABLE, "the wallet gave no balance; try again shortly")
        return answer.value

    async def close(self) -> None:
        if self._playing:
            await asyncio.wait(self._playing.values())
        await self.outbox.wait()
        self._calls.close()

    async def _play(self, slip: Slip, served: ServedTable) -> Played | Refusal:
        no_room = self._find_no_room(is_bet=True)
        self._in_flight += (has_room := no_room is None)
        try:
            return await self._wager(slip, served, no_room)
        except Refusal as refusal:
            return refusal.with_traceback(None)
        finally:
            self._in_flight -= has_room
            del self._playing[slip]

    async def _wager(self, slip: Slip, served: ServedTable, no_room: Refusal | None) -> Played | Refusal:
        opened = await self._orders.order(OpenOrder(self._origin, slip, served, self._timing, no_room))
        if isinstance(opened, Played):
            return opened
        answer = await self._calls.send(Step.BET, opened)
        self._failures = self._failures + 1 if answer.is_unknown else 0
        try:
            closed = await self._orders.order(CloseOrder(opened, slip, served, answer, self._timing))
        except Refusal as refusal:
            # Money may have moved, so no refusal that sounds final will do.
            raise refusal if refusal.cause is Cause.OUTCOME_UNKNOWN else still_open(str(refusal)) from None
        if closed.to_send:
            self.outbox.send(closed.to_send)
        return closed.result

    def _find_no_room(self, *, is_bet: bool) -> Refusal | None:
        if self._in_flight >= MAX_CALLS:
            return Refusal(Cause.OVERLOADED, f"{MAX_CALLS} calls are already waiting for the wallet; try again shortly")
        if is_bet and self.is_down:
            if time.monotonic() < self._next_trial:
                return Refusal(Cause.WALLET_UNAVAILABLE, "the wallet is not answering; try again shortly")
            self._next_trial = time.monotonic() + self._timing.first_retry_seconds
        return None
