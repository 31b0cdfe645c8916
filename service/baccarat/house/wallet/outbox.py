"""Sending wins and rollbacks until the wallet accepts them, and cancelling wagers that a replica left open."""

import asyncio
import contextlib
import logging
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import zip_longest

from baccarat.base.refusals import Refusal
from baccarat.house.group_commit import GroupCommit
from baccarat.house.wallet.calls import WalletCalls
from baccarat.machine.wagers import Wager
from baccarat.machine.wallet import AnswerOrder, TakeOrder
from baccarat.store.location import Connection
from baccarat.store.queries import wagers
from baccarat.store.store import Lane, Store

MAX_SENDING = 512
TAKEN_AT_ONCE = 64
LOOK_SECONDS = 0.5
# Of a replica that has no wallet, and only counts.
COUNT_SECONDS = 5.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Backlog:
    """Of all replicas: the wagers that are unfinished, and those of them that keep failing or that nobody sends."""

    unfinished: int = 0
    stuck: int = 0
    frozen: bool = False


class Outbox:
    """Whatever fails here is due again when its lease ends, on this replica or another. Without `calls` it counts."""

    def __init__(self, store: Store, orders: GroupCommit, calls: WalletCalls | None) -> None:
        self._store, self._orders, self._calls = store, orders, calls
        self._sending: dict[tuple[str, str], asyncio.Task[None]] = {}
        # Each server's last counts, which stand while it cannot be read.
        self._counts: dict[Hashable, tuple[int, int]] = {}
        self._frozen = False
        self._has_warned = False
        self.pause_seconds = min(LOOK_SECONDS, calls.timing.first_retry_seconds) if calls else COUNT_SECONDS

    @property
    def backlog(self) -> Backlog:
        counts = self._counts.values()
        return Backlog(sum(each[0] for each in counts), sum(each[1] for each in counts), self._frozen)

    def send(self, wager: Wager) -> None:
        if self._calls and len(self._sending) < MAX_SENDING and wager.key not in self._sending:
            self._sending[wager.key] = asyncio.create_task(self._send(self._calls, wager))

    async def wait(self, player_id: str | None = None, seconds: float | None = None) -> bool:
        """For what this replica is sending now, of one player or of all. Gives whether there was any."""
        if tasks := [task for key, task in self._sending.items() if player_id in (None, key[0])]:
            await asyncio.wait(tasks, timeout=seconds)
        return bool(tasks)

    async def step(self) -> float:
        """Count what is unfinished, and send what is due."""
        room = min(TAKEN_AT_ONCE, MAX_SENDING - len(self._sending)) if self._calls else 0

        def look(connection: Connection) -> tuple[tuple[int, int], list[tuple[str, str]]]:
            counts = wagers.count_unfinished(connection)
            return counts, wagers.due_keys(connection, room) if counts[0] else []

        self._frozen = await self._store.run(Lane.READ, wagers.holds_up_tables)
        servers = self._store.servers
        asked = (self._store.on(server).run(Lane.READ, look) for server in servers)
        looks = dict(zip(servers, await asyncio.gather(*asked, return_exceptions=True), strict=True))
        seen = {server: each for server, each in looks.items() if not isinstance(each, BaseException)}
        self._counts = {each: seen[each][0] if each in seen else self._counts.get(each, (0, 0)) for each in servers}
        if (is_idle := self.backlog.unfinished > 0 and not self._calls) and not self._has_warned:
            logger.warning("wagers are unfinished, and this replica has no wallet to call; see `baccarat wallet list`")
        self._has_warned = is_idle
        # From each server in turn. One that is taken without room to send it would wait for its lease to end.
        due = [key for turn in zip_longest(*(keys for _, keys in seen.values())) for key in turn if key][:room]
        orders = [TakeOrder(key) for key in due if not self._frozen]
        taken = [each for each in (await self._orders.submit(orders) if orders else ()) if isinstance(each, Wager)]
        for wager in taken:
            self.send(wager)
        if len(taken) >= TAKEN_AT_ONCE:
            return 0
        # Only now, so that a worker which is down keeps only its own players' wagers waiting.
        for failure in (each for each in looks.values() if isinstance(each, BaseException)):
            raise failure
        return self.pause_seconds

    async def _send(self, calls: WalletCalls, wager: Wager) -> None:
        try:
            answer = await calls.send(str(wager.ending), wager)
            with contextlib.suppress(Refusal):
                await self._orders.order(AnswerOrder(wager, answer))
        finally:
            del self._sending[wager.key]
