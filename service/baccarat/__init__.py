"""Baccarat rounds that anyone can replay. docs/front-end/python.md describes this API."""

import ast
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

# The one list of public names. Type checkers read it as it stands. At run time each name is imported on first use,
# so that a verifier imports neither gRPC nor a database driver.
if TYPE_CHECKING:
    from baccarat.api.access import Access as Access
    from baccarat.api.transport.grpc_services import add_services as add_services
    from baccarat.api.transport.http_app import asgi_app as asgi_app
    from baccarat.base.refusals import Cause as Cause
    from baccarat.base.refusals import Refusal as Refusal
    from baccarat.client.client import Checked as Checked
    from baccarat.client.client import Client as Client
    from baccarat.client.connection import CallError as CallError
    from baccarat.client.connection import Connection as Connection
    from baccarat.evidence.canonical import BadEvidence as BadEvidence
    from baccarat.evidence.canonical import Unreadable as Unreadable
    from baccarat.evidence.files.documents import Document as Document
    from baccarat.evidence.log.checkpoints import Checkpoint as Checkpoint
    from baccarat.evidence.log.checkpoints import Proof as Proof
    from baccarat.evidence.log.policy import WitnessPolicy as WitnessPolicy
    from baccarat.evidence.narration import narrate as narrate
    from baccarat.evidence.receipts import Receipt as Receipt
    from baccarat.evidence.replay import Replay as Replay
    from baccarat.evidence.rounds import Round as Round
    from baccarat.evidence.verify import Verdict as Verdict
    from baccarat.evidence.verify import verify as verify
    from baccarat.game.cards import Winner as Winner
    from baccarat.game.money import Currency as Currency
    from baccarat.game.money import show_amount as show_amount
    from baccarat.game.protection import Period as Period
    from baccarat.game.slip import Bet as Bet
    from baccarat.game.slip import Slip as Slip
    from baccarat.game.slip import Spot as Spot
    from baccarat.game.tables import Table as Table
    from baccarat.game.tables_file import load_tables as load_tables
    from baccarat.game.transfer import Transfer as Transfer
    from baccarat.game.transfer import TransferKind as TransferKind
    from baccarat.house.house import Health as Health
    from baccarat.house.house import House as House
    from baccarat.house.keys.tokens import PlayerToken as PlayerToken
    from baccarat.house.limits import LossLimit as LossLimit
    from baccarat.house.limits import PlayerState as PlayerState
    from baccarat.house.opening import open_house as open_house
    from baccarat.house.paging import Page as Page
    from baccarat.house.support.finding import Match as Match
    from baccarat.house.support.finding import MatchKind as MatchKind
    from baccarat.house.support.timeline import Event as Event
    from baccarat.house.support.timeline import EventKind as EventKind
    from baccarat.house.support.timeline import EventPage as EventPage
    from baccarat.house.support.wagers import ShownWager as ShownWager
    from baccarat.house.support.wagers import WagerPage as WagerPage
    from baccarat.house.threads import HouseClosed as HouseClosed
    from baccarat.house.threads import SyncHouse as SyncHouse
    from baccarat.house.threads import open_house_sync as open_house_sync
    from baccarat.house.wallet.port import OperatorWallet as OperatorWallet
    from baccarat.house.wallet.port import WalletAccount as WalletAccount
    from baccarat.house.wallet.port import WalletRefusal as WalletRefusal
    from baccarat.house.wallet.port import WalletTransaction as WalletTransaction
    from baccarat.house.wallet.practice import PracticeWallet as PracticeWallet
    from baccarat.machine.accounts import Transferred as Transferred
    from baccarat.machine.play import Cancellation as Cancellation
    from baccarat.machine.play import Played as Played
    from baccarat.machine.play import Seat as Seat
    from baccarat.machine.refunds import Payer as Payer
    from baccarat.machine.refunds import Refund as Refund
    from baccarat.machine.wagers import WalletStatus as WalletStatus
    from baccarat.machine.wagers import WalletTiming as WalletTiming
    from baccarat.outbound.witnesses import HttpWitnesses as HttpWitnesses
    from baccarat.store.errors import StoreError as StoreError
    from baccarat.store.queries.offers import Witnessed as Witnessed
    from baccarat.store.queries.search import RoundFilter as RoundFilter
else:

    @cache
    def _modules_by_name() -> dict[str, str]:
        source = ast.parse(__spec__.loader.get_source(__name__))
        listing = next(statement for statement in source.body if isinstance(statement, ast.If))
        return {alias.name: line.module for line in listing.body for alias in line.names}

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return sorted(_modules_by_name())
        if name not in _modules_by_name():
            raise AttributeError(f"module 'baccarat' has no attribute {name!r}")
        return getattr(import_module(_modules_by_name()[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_modules_by_name()})
