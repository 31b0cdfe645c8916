"""What the house asks of the operator's wallet. docs/operator/wallet.md says what a wallet must promise."""

from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Protocol

from baccarat.game.money import Currency
from baccarat.machine.wagers import WalletStatus


@dataclass(frozen=True, slots=True, kw_only=True)
class WalletAccount:
    """`wallet_token` is the player's session with the operator, or empty if the caller gave none."""

    player_id: str
    table_id: str
    currency: Currency
    wallet_token: str = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class WalletTransaction(WalletAccount):
    """It may be sent many times, and must move money once. `bet_id` is the `transaction_id` of its bet.

    `amount` is in minor units: the stakes for a bet and its rollback, and all that was returned for a win.
    With `wallet_refunds`, a bet may get a second win, under another id: the refund of what its round lost.
    """

    transaction_id: str
    bet_id: str
    amount: int


class WalletRefusal(Exception):
    """The wallet has turned a call down, and moved no money. `detail` is for support, and no player sees it."""

    def __init__(self, status: WalletStatus, detail: str = "") -> None:
        super().__init__(f"{status} {detail}".strip())
        self.status, self.detail = WalletStatus(status), str(detail)


class OperatorWallet(Protocol):
    """A method is `async`, or else runs on a thread. Any error but `WalletRefusal` leaves the outcome unknown."""

    def balance(self, account: WalletAccount, /) -> Awaitable[int] | int: ...

    def bet(self, transaction: WalletTransaction, /) -> Awaitable[None] | None: ...

    def win(self, transaction: WalletTransaction, /) -> Awaitable[None] | None: ...

    def rollback(self, transaction: WalletTransaction, /) -> Awaitable[None] | None: ...
