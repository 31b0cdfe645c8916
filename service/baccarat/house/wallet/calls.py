"""One call to the operator's wallet: bounded in time, and never raising."""

import asyncio
import inspect
import logging
import re
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any

from baccarat.base.text import printable
from baccarat.base.workers import Workers
from baccarat.game.money import Currency
from baccarat.game.tables import Table
from baccarat.game.terms import Wallet
from baccarat.house.keys.rotation import Keys
from baccarat.house.keys.tokens import open_session
from baccarat.house.wallet.port import OperatorWallet, WalletAccount, WalletRefusal, WalletTransaction
from baccarat.machine.wagers import ACCEPTED, Answer, Step, Wager, WalletTiming, id_of_step

MAX_ANSWER_CHARACTERS = 200
MIN_SECRET_CHARACTERS = 8
# Nothing can end a plain method that hangs, so it keeps its thread.
MAX_THREADS = 2048
MAX_HUNG_A_PLAYER = 128
# These are there even at exit, when no more can be started.
READY_THREADS = 4

logger = logging.getLogger(__name__)


class WalletCalls:
    def __init__(self, wallet: OperatorWallet, keys: Keys, timing: WalletTiming, tables: Iterable[Table]) -> None:
        self._wallet, self._keys, self.timing = wallet, keys, timing
        # For a wager that only a statement has shown, and that names no table.
        self._table_of = {
            each.terms.currency_code: each.table_id for each in tables if each.terms.wallet is Wallet.OPERATOR
        }
        self._threads = Workers("baccarat-wallet", READY_THREADS, MAX_THREADS)
        self._hung: dict[Future[Any], str] = {}

    async def send(self, step: str, wager: Wager) -> Answer:
        try:
            session = open_session(self._keys.current, wager.player_id, wager.session) if wager.session else ""
        except Exception as error:
            return Answer(f"not sent: {error}")
        transaction = WalletTransaction(
            transaction_id=id_of_step(wager.bet_id, step),
            bet_id=wager.bet_id,
            player_id=wager.player_id,
            table_id=wager.table_id or self._table_of.get(wager.currency, ""),
            currency=Currency(wager.currency, wager.decimals),
            amount=(wager.returned or 0) if step in (Step.WIN, Step.REFUND) else wager.staked,
            wallet_token=session,
        )
        return await self.call(Step.WIN if step == Step.REFUND else step, transaction)

    async def call(self, name: str, about: WalletAccount) -> Answer:
        try:
            async with asyncio.timeout(self.timing.call_seconds):
                method = getattr(self._wallet, name)
                value = method(about) if inspect.iscoroutinefunction(method) else await self._on_thread(method, about)
                return Answer(ACCEPTED, True, value=await value if inspect.isawaitable(value) else value)
        except WalletRefusal as refusal:
            return Answer(
                f"refused: {refusal.status} {_without_session(refusal.detail, about)}".strip(), status=refusal.status
            )
        except TimeoutError:
            text = f"no answer in {self.timing.call_seconds:g} s"
        except Exception as error:
            text = f"failed: {type(error).__name__}: {_without_session(str(error), about)}"
        logger.warning("the wallet's %s: %s", name, text)
        return Answer(text)

    def close(self) -> None:
        self._threads.stop(wait=False)

    async def _on_thread(self, method: Any, about: WalletAccount) -> Any:
        self._hung = {call: player_id for call, player_id in self._hung.items() if not call.done()}
        if list(self._hung.values()).count(about.player_id) >= MAX_HUNG_A_PLAYER:
            raise RuntimeError(f"{MAX_HUNG_A_PLAYER} earlier calls for this player have yet to return")
        call = self._threads.submit(partial(method, about))
        try:
            return await asyncio.wrap_future(call)
        finally:
            if not call.done():
                self._hung[call] = about.player_id


def _without_session(text: str, about: WalletAccount) -> str:
    """A wallet may well repeat what it was sent. A short session is hidden only as a whole word."""
    if token := re.escape(about.wallet_token):
        is_short = len(about.wallet_token) < MIN_SECRET_CHARACTERS
        text = re.sub(rf"(?<![^\W_]){token}(?![^\W_])" if is_short else token, "[session]", text)
    return printable(text[:MAX_ANSWER_CHARACTERS])
