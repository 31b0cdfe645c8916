"""The house: everything that the service does, callable in-process."""

import asyncio
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_author, check_id, quote
from baccarat.evidence.keys import VerifierKey
from baccarat.evidence.receipts import Receipt
from baccarat.game.protection import Period
from baccarat.game.slip import Slip, check_wallet_token
from baccarat.game.tables import Table, is_offered, outside_tables
from baccarat.game.terms import Wallet
from baccarat.game.transfer import Transfer
from baccarat.house import reports
from baccarat.house.archive import Archive
from baccarat.house.chores import Chores
from baccarat.house.failures import refusing
from baccarat.house.group_commit import GroupCommit
from baccarat.house.keys import rotation, tokens
from baccarat.house.keys.rotation import Keys
from baccarat.house.limits import LossHistories
from baccarat.house.log.sealer import Sealer, halted_refusal
from baccarat.house.rehearsal import FoundSeed, check_outcome, search_seeds
from baccarat.house.support.finding import find_waiting, refuse_mistaken_id
from baccarat.house.tables import Closures, set_table_status
from baccarat.house.wallet.calls import WalletCalls
from baccarat.house.wallet.cashier import Cashier
from baccarat.house.wallet.outbox import Backlog, Outbox
from baccarat.house.wallet.port import OperatorWallet, WalletAccount
from baccarat.house.witnesses.calling import WitnessCaller, WitnessHealth
from baccarat.machine.accounts import (
    CountOrder,
    ExclusionOrder,
    LimitOrder,
    PlayerStatusOrder,
    TransferOrder,
    Transferred,
)
from baccarat.machine.decide import MAX_BATCH_ORDERS, Order
from baccarat.machine.limits import OverLimit
from baccarat.machine.play import Cancellation, CancelOrder, PeekOrder, Played, PlayOrder, Seat, SeatOrder
from baccarat.machine.refunds import Refund, RefundOrder
from baccarat.machine.state import ServedTable, Setting
from baccarat.machine.wagers import FROZEN, WalletTiming, id_of_step
from baccarat.machine.wallet import RetryOrder
from baccarat.store.batch import BatchJob, NeedsRevision, Outdated
from baccarat.store.errors import StoreUnavailable
from baccarat.store.queries import state, wagers
from baccarat.store.queries.log import LogBroken
from baccarat.store.store import Lane, Store

# The most players that one call may have at the wallet at once, so that it leaves room for others.
PLAYERS_AT_THE_WALLET = 64
MAX_TRIES_A_BATCH = 20


@dataclass(frozen=True, slots=True)
class Health:
    """`unfit` says why this replica cannot play now, if it cannot: sealing tries the database for writes."""

    unfit: str | None
    halted: bool
    sealing_lag_seconds: float
    log_size: int
    queued: int
    # These are of the operator's wallet, if there is one.
    wallet_down: bool = False
    wallet_misconfigured: int = 0
    wallet_backlog: Backlog = field(default_factory=Backlog)
    # On Citus. Only their own players are refused.
    workers_down: int = 0
    witnesses: WitnessHealth | None = None
    # Only a restart mends this.
    task_stopped: bool = False


class House(Archive):
    """Made by `open_house`, and used on the event loop that opened it.

    Every method raises `Refusal` when it turns a call down. It checks no credentials: the caller does.
    """

    def __init__(
        self,
        store: Store,
        keys: Keys,
        sealer: Sealer,
        tables: Sequence[ServedTable],
        max_queued: int,
        welcome_credits: int,
        rehearsal: bool,
        wallet: OperatorWallet | None,
        timing: WalletTiming,
        wallet_refunds: bool,
        witnesses: WitnessCaller | None,
    ) -> None:
        super().__init__(store, keys.current.origin, sealer)
        self.rehearsal = rehearsal
        self._keys, self._sealer, self._witnesses = keys, sealer, witnesses
        self._timing, self._welcome_credits, self._wallet_refunds = timing, welcome_credits, wallet_refunds
        # The version of the database in which the release before is known to be barred.
        self._barred_in: state.Version | None = None
        self._tables = {served.table.table_id: served for served in tables}
        self._at_wallet = {each.table.table_id for each in tables if each.table.terms.wallet is Wallet.OPERATOR}
        self._closures = Closures(store, tables)
        self._group_commit = GroupCommit(self._run_batch, max_queued, store.server_of)
        self._order = self._group_commit.order
        self._histories = LossHistories(store, self._group_commit)
        calls = None if wallet is None else WalletCalls(wallet, keys, timing, self.tables.values())
        self._outbox = Outbox(store, self._group_commit, calls)
        self._cashier = Cashier(calls, keys, self._group_commit, self._outbox) if calls else None
        self._totals = reports.TotalsKeeper(store, lambda: sealer.lag_seconds)

        self._chores = chores = Chores()
        sealer.start(chores)
        chores.start("reading the outbox", self._outbox.step, self._outbox.pause_seconds)
        chores.start("adding up the totals", self._totals.step, reports.TOTALS_SECONDS, reports.TOTALS_SECONDS)
        chores.start(
            "reloading the keys", partial(keys.reload, store), rotation.RELOAD_SECONDS, rotation.RELOAD_SECONDS
        )
        if witnesses:
            witnesses.start(chores)

    @property
    def verifier_keys(self) -> tuple[VerifierKey, ...]:
        return self._keys.current.verifier_keys

    @property
    def active_key(self) -> VerifierKey:
        return self._keys.current.signing_key.verifier

    @property
    def tables(self) -> Mapping[str, Table]:
        return {table_id: served.table for table_id, served in self._tables.items()}

    @property
    def health(self) -> Health:
        sealer = self._sealer
        return Health(
            unfit=sealer.halted or self._chores.stopped or sealer.failures.get(None),
            halted=sealer.halted is not None,
            task_stopped=self._chores.stopped is not None,
            sealing_lag_seconds=sealer.lag_seconds,
            workers_down=sealer.workers_down,
            log_size=sealer.known.size if sealer.known else 0,
            queued=self._group_commit.queued,
            wallet_down=bool(self._cashier and self._cashier.shares.is_down),
            wallet_misconfigured=len(self._cashier.shares.misconfigured) if self._cashier else 0,
            wallet_backlog=self._outbox.backlog,
            witnesses=self._witnesses.health if self._witnesses else None,
        )

    def rules_id(self, table_id: str) -> str:
        """Names the rules that a table is served under, for `Slip.rules_id`."""
        return self._served(table_id).rules_id

    async def open_tables(self) -> set[str]:
        """The ids of the tables that take slips now."""
        with refusing(Lane.READ):
            return await self._closures.open_tables(self.origin)

    async def seat_player(self, player_id: str) -> Seat:
        """The commitment to the player's next round. Makes the player if they are new."""
        check_id(player_id, "player_id")
        return await self._order(SeatOrder(player_id))

    async def find_client_seed(self, player_id: str, table_id: str, outcome: str) -> FoundSeed:
        """In a rehearsal, a client seed with which the player's next round, at this table, comes to `outcome`."""
        if not self.rehearsal:
            raise Refusal(Cause.NOT_ALLOWED, "only a house opened with rehearsal=True finds client seeds")
        check_id(player_id, "player_id")
        terms = self._served(table_id).table.terms
        check_outcome(terms, outcome)
        commitment, server_seed = await self._order(PeekOrder(player_id))
        return FoundSeed(await search_seeds(terms, server_seed, outcome), commitment)

    async def play(self, slip: Slip, *, table_ids: Collection[str] = ()) -> Played:
        """Play one round, durably and at most once. The same slip again gets the same round.

        Given `table_ids`, a slip for another table gets only a round that it played before.
        """
        table = self._offered(slip.table_id, table_ids)
        if self._cashier and slip.table_id in self._at_wallet and isinstance(table, ServedTable):
            result = await self._cashier.play(slip, table)
        else:
            [result] = await self._group_commit.submit([PlayOrder(slip, table)])
        if isinstance(result, Refusal):
            raise await self._histories.explain(result) if isinstance(result, OverLimit) else result
        return result

    async def play_many(self, slips: Sequence[Slip], *, table_ids: Collection[str] = ()) -> list[Played | Refusal]:
        """Each slip's round or refusal, in their order."""
        if len(slips) > MAX_BATCH_ORDERS:
            raise Refusal(
                Cause.FIELD_INVALID, f"there are {len(slips)} slips; the limit is {MAX_BATCH_ORDERS}", "slips"
            )
        # A player has one wager at a time, so those with a slip for the wallet play theirs one by one.
        in_turn: dict[str, list[int]] = {slip.player_id: [] for slip in slips if slip.table_id in self._at_wallet}
        together: list[int] = []
        for position, slip in enumerate(slips):
            in_turn.get(slip.player_id, together).append(position)
        results: dict[int, Played | Refusal] = {}
        orders = [PlayOrder(slips[each], self._offered(slips[each].table_id, table_ids)) for each in together]
        batched = self._group_commit.submit(orders) if orders else None
        waiting = iter(in_turn.values())

        async def play_in_turn() -> None:
            for position in (position for positions in waiting for position in positions):
                try:
                    results[position] = await self.play(slips[position], table_ids=table_ids)
                except Refusal as refusal:
                    results[position] = refusal

        await asyncio.gather(*(play_in_turn() for _ in range(min(len(in_turn), PLAYERS_AT_THE_WALLET))))
        results.update(zip(together, await batched if batched else (), strict=True))
        over = {at: self._histories.explain(each) for at in together if isinstance(each := results[at], OverLimit)}
        results.update(zip(over, await asyncio.gather(*over.values()), strict=True))
        return [results[position] for position in range(len(slips))]

    async def cancel_request(self, player_id: str, request_id: str, *, actor: str = "local") -> Cancellation:
        """The request id's round if it has played; otherwise it is barred for good."""
        check_id(player_id, "player_id")
        check_id(request_id, "request_id")
        check_author(actor, "", needs_reason=False)
        await refuse_mistaken_id(self._store, self.origin, player_id, request_id)
        return await self._order(CancelOrder(self.origin, player_id, request_id, actor))

    async def transfer(self, transfer: Transfer) -> Transferred:
        """Move credits, durably and at most once."""
        return await self._order(TransferOrder(transfer))

    async def refund_round(self, round_id: str, *, reason: str, actor: str = "local") -> Refund:
        """Give back what the player lost on a round, durably and at most once. Its `payer` says who moves the money."""
        check_author(actor, reason)
        played = await self.get_round(round_id)
        return await self._order(RefundOrder.of(played, actor, reason, wallet_pays=self._wallet_refunds))

    async def get_balance(self, player_id: str, table_id: str, *, wallet_token: str = "") -> int:
        """What the operator's wallet says that the player has, in minor units of that table's currency."""
        check_id(player_id, "player_id")
        check_wallet_token(wallet_token)
        terms = self._served(table_id).table.terms
        if not (self._cashier and terms.currency and terms.wallet is Wallet.OPERATOR):
            message = f"table {quote(table_id)} does not play against the operator's wallet; SeatPlayer gives credits"
            raise Refusal(Cause.FIELD_INVALID, message, "table_id")
        account = WalletAccount(
            player_id=player_id, table_id=table_id, currency=terms.currency, wallet_token=wallet_token
        )
        return await self._cashier.balance(account)

    async def retry_wager(self, transaction_id: str | None = None, *, player_id: str | None = None) -> list[str]:
        """Have what waits in the outbox sent now: of the wager with that id of any step, or of a player's 500 oldest.

        Gives the transaction ids that are now due.
        """
        waiting = await find_waiting(self._store, self.origin, transaction_id, player_id)
        if await self._read(wagers.holds_up_tables):
            raise Refusal(Cause.WALLET_UNAVAILABLE, FROZEN)
        await asyncio.gather(*(self._order(RetryOrder(each)) for each in waiting))
        return [id_of_step(each.bet_id, str(each.ending)) for each in waiting]

    async def exclude_player(
        self, player_id: str, until: datetime | timedelta, *, reason: str = "", actor: str = "local"
    ) -> Receipt | None:
        """Bar the player from all tables until then, or for so long. Nothing lifts it. Only a later end is recorded."""
        check_id(player_id, "player_id")
        check_author(actor, reason, needs_reason=False)
        if isinstance(until, timedelta):
            until = (await self.get_player(player_id)).read_at + until
        return await self._order(ExclusionOrder.of(player_id, until, actor, reason))

    async def set_loss_limit(
        self,
        player_id: str,
        period: Period,
        amount: int | None,
        currency: str = "",
        *,
        actor: str = "local",
        only_lower: bool = False,
    ) -> Receipt | None:
        """A lower limit holds at once; a higher one, or None, after 24 hours. There is no record if nothing changed."""
        check_id(player_id, "player_id")
        check_author(actor, "", needs_reason=False)
        order = LimitOrder(player_id, period, currency, amount, actor, only_lower)
        order.check({each.table.terms.currency_code for each in self._tables.values()})
        return await self._histories.set_limit(order)

    def issue_player_token(
        self,
        player_id: str,
        ttl_seconds: int = tokens.DEFAULT_TTL_SECONDS,
        *,
        wallet_token: str = "",
        table_ids: Collection[str] = (),
        language: str = "",
        lobby_url: str = "",
    ) -> tokens.PlayerToken:
        if isinstance(table_ids, str):
            raise Refusal(Cause.FIELD_INVALID, "table_ids is one text; give a list of ids", "table_ids")
        for table_id in table_ids:
            if not self._served(table_id).table.terms.takes_stakes:
                message = f"the host keeps the money at table {quote(table_id)}, so a token cannot play there"
                raise Refusal(Cause.FIELD_INVALID, message, "table_ids")
        keyring = self._keys.current
        return tokens.issue_token(keyring, player_id, ttl_seconds, wallet_token, table_ids, language, lobby_url)

    def open_player_token(self, token: str) -> tokens.Bearer:
        return tokens.read_token(self._keys.current, token)

    async def set_table_status(
        self, table_id: str | None, *, is_open: bool, reason: str, actor: str = "local"
    ) -> Receipt | None:
        """Close or open a table or, given None, all play. There is no record if nothing changed."""
        check_author(actor, reason)
        if table_id is not None:
            self._served(table_id)
        keyring = self._keys.current
        return await self._sealer.read(
            Lane.WRITE, lambda connection, _: set_table_status(connection, keyring, table_id, is_open, actor, reason)
        )

    async def set_player_status(
        self, player_id: str, *, suspended: bool, reason: str, actor: str = "local"
    ) -> Receipt | None:
        """Suspend a player, or let them play again. There is no record if nothing changed."""
        check_id(player_id, "player_id")
        check_author(actor, reason)
        return await self._order(PlayerStatusOrder(player_id, suspended, actor, reason))

    async def close(self) -> None:
        """Finish the orders that are waiting, and seal them. `open_house` calls this."""
        await self._chores.close()
        self.log.end_feeds()
        if self._cashier:
            await self._cashier.close()
        await self._histories.close()
        await self._group_commit.close()
        await self._sealer.seal()

    async def _run_batch(self, orders: Sequence[Order[Any]], awaited: str | None) -> list[Any]:
        sealer, closures = self._sealer, self._closures
        try:
            for _ in range(MAX_TRIES_A_BATCH):
                if sealer.halted:
                    raise halted_refusal(sealer.halted)
                setting = Setting(self._keys.current, os.urandom, closures.closed, self._welcome_credits, self._timing)
                is_barred = self._barred_in == closures.version
                try:
                    job = BatchJob(orders, setting, closures.version, awaited, may_write_newest=is_barred)
                    return await self._store.run_batch(job)
                except NeedsRevision:
                    self._barred_in = await self._store.run(Lane.WRITE, state.bar_release_before)
                except Outdated:
                    await closures.refresh(self._keys.current, sealer.known)
        except LogBroken as broken:
            raise sealer.halt(broken) from None
        except StoreUnavailable:
            # Have the sealer try a write, unless the server that failed may be one of several.
            sealer.doubts_writes |= None in self._store.servers
            raise
        raise StoreUnavailable("tables keep being opened and closed")

    async def _count_losses(self, player_id: str) -> None:
        await self._order(CountOrder(player_id))

    def _offered(self, table_id: str, table_ids: Collection[str] = ()) -> ServedTable | Refusal:
        if table_id not in self._tables:
            message = f"there is no table {quote(table_id)}; ListTables gives the ids"
            return Refusal(Cause.TABLE_NOT_FOUND, message, "table_id")
        return self._tables[table_id] if is_offered(table_id, table_ids) else outside_tables(table_id)

    def _served(self, table_id: str) -> ServedTable:
        if isinstance(table := self._offered(table_id), Refusal):
            raise table
        return table
