"""Where a slip goes: straight into a batch, or by way of the operator's wallet."""

import asyncio
from collections.abc import Mapping, Sequence

from baccarat.base.refusals import Refusal
from baccarat.game.slip import Slip
from baccarat.game.terms import Wallet
from baccarat.house.failures import run_or_refuse
from baccarat.house.play.group_commit import GroupCommit
from baccarat.house.play.orders import Played, PlayOrder
from baccarat.house.protection.refusing import OverLimit
from baccarat.house.tables import ServedTable
from baccarat.house.wallet.cashier import Cashier
from baccarat.store.database import Database, Lane

# Of one call, so that it leaves the wallet room for others.
PLAYERS_AT_THE_WALLET = 64


class Slips:
    def __init__(
        self, database: Database, orders: GroupCommit, tables: Mapping[str, ServedTable], cashier: Cashier | None
    ) -> None:
        self._database, self._orders, self._tables, self._cashier = database, orders, tables, cashier
        self._at_wallet = {table_id for table_id, each in tables.items() if each.table.rules.wallet is Wallet.OPERATOR}

    async def play(self, slip: Slip) -> Played | Refusal:
        if self._cashier and slip.table_id in self._at_wallet:
            result = await self._cashier.play(slip, self._tables[slip.table_id])
        else:
            [result] = await self._orders.submit([PlayOrder(slip, self._tables.get(slip.table_id))])
        return await self._explain(result) if isinstance(result, OverLimit) else result

    async def play_many(self, slips: Sequence[Slip]) -> list[Played | Refusal]:
        """A player has one wager at a time, so those with a slip for the wallet play theirs one by one."""
        in_turn: dict[str, list[int]] = {slip.player_id: [] for slip in slips if slip.table_id in self._at_wallet}
        together: list[int] = []
        for position, slip in enumerate(slips):
            in_turn.get(slip.player_id, together).append(position)
        results: dict[int, Played | Refusal] = {}
        orders = [PlayOrder(slips[each], self._tables.get(slips[each].table_id)) for each in together]
        batched = self._orders.submit(orders) if orders else None
        waiting = iter(in_turn.values())

        async def play_in_turn() -> None:
            for position in (position for positions in waiting for position in positions):
                try:
                    results[position] = await self.play(slips[position])
                except Refusal as refusal:
                    results[position] = refusal

        if in_turn:
            await asyncio.gather(*(play_in_turn() for _ in range(min(len(in_turn), PLAYERS_AT_THE_WALLET))))
        for position, result in zip(together, await batched if batched else (), strict=True):
            results[position] = await self._explain(result) if isinstance(result, OverLimit) else result
        return [results[position] for position in range(len(slips))]

    async def _explain(self, refusal: OverLimit) -> Refusal:
        try:
            return await run_or_refuse(self._database.of_player(refusal.player_id), Lane.READ, refusal.with_time)
        except Refusal:
            return refusal
