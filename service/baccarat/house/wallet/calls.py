"""One call to the operator's wallet: bounded in time, and never raising."""

import asyncio
import inspect
import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from baccarat.base.text import printable
from baccarat.game.money import Currency
from baccarat.house.keys.rotation import Keys
from baccarat.house.keys.sessions import open_session
from baccarat.house.wallet.ids import id_of_step
from baccarat.house.wallet.port import (
    OperatorWallet,
    WalletAccount,
    WalletRefusal,
    WalletStatus,
    WalletTiming,
    WalletTransaction,
)
from baccarat.house.wallet.wagers import ACCEPTED
from baccarat.store.claims import Ending, Wager

MAX_ANSWER_CHARACTERS = 200
MAX_THREADS = 64

logger = logging.getLogger(__name__)


class Answer(NamedTuple):
    """Accepted, refused with a `status`, or neither: then the outcome is unknown. `text` is safe to store."""

    text: str
    accepted: bool = False
    status: WalletStatus | None = None
    value: Any = None

    @property
    def is_unknown(self) -> bool:
        return not self.accepted and self.status is None


class WalletCalls:
    def __init__(self, wallet: OperatorWallet, keys: Keys, timing: WalletTiming) -> None:
        self._wallet, self._keys, self._timing = wallet, keys, timing
        # Not the loop's own, which a slow wallet would take from everything else.
        self._threads = ThreadPoolExecutor(MAX_THREADS, "baccarat-wallet")

    async def send(self, step: str, wager: Wager) -> Answer:
        try:
            session = open_session(self._keys.current, wager.player_id, wager.session) if wager.session else ""
        except Exception as error:
            return Answer(f"not sent: {error}")
        transaction = WalletTransaction(
            transaction_id=id_of_step(wager.bet_id, step),
            bet_id=wager.bet_id,
            player_id=wager.player_id,
            table_id=wager.table_id,
            currency=Currency(wager.currency, wager.decimals),
            amount=(wager.returned or 0) if step == Ending.WIN else wager.staked,
            wallet_token=session,
        )
        return await self.call(step, transaction)

    async def call(self, name: str, about: WalletAccount) -> Answer:
        try:
            async with asyncio.timeout(self._timing.call_seconds):
                if inspect.iscoroutinefunction(method := getattr(self._wallet, name)):
                    value = method(about)
                else:
                    value = await asyncio.get_running_loop().run_in_executor(self._threads, method, about)
                return Answer(ACCEPTED, True, value=await value if inspect.isawaitable(value) else value)
        except WalletRefusal as refusal:
            return Answer(_without_session(f"refused: {refusal}", about), status=refusal.status)
        except TimeoutError:
            text = f"no answer in {self._timing.call_seconds:g} s"
        except Exception as error:
            text = _without_session(f"failed: {type(error).__name__}: {error}", about)
        logger.warning("the wallet's %s: %s", name, text)
        return Answer(text)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _without_session(text: str, about: WalletAccount) -> str:
    """A wallet may well repeat what it was sent."""
    hidden = text.replace(about.wallet_token, "[session]") if about.wallet_token else text
    return printable(hidden[:MAX_ANSWER_CHARACTERS])
