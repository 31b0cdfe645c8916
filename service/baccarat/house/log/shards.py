"""Sealing on Citus: each worker's queue goes into the one log, and a server that was restored alone halts play."""

import asyncio
import logging
import time
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import cast

from sqlalchemy import Connection

from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.house.keys.rotation import Keys
from baccarat.house.log import sealing
from baccarat.house.log.sealer import SEAL_SECONDS, Sealer
from baccarat.house.log.sealing import MAX_LEAVES_A_SEAL, LogBroken
from baccarat.store.citus import queue
from baccarat.store.citus.database import CitusDatabase
from baccarat.store.citus.layout import Node
from baccarat.store.citus.statements import read_node_incarnation
from baccarat.store.database import Database, Lane
from baccarat.store.errors import StoreError
from baccarat.store.postgres.database import end_stalled_transactions
from baccarat.store.queries import log, state

logger = logging.getLogger(__name__)


class ShardSealer:
    """`checked` has the incarnations of the workers that have kept all that the log has of them."""

    def __init__(self, database: CitusDatabase, keys: Keys, sealer: Sealer) -> None:
        self._database, self._keys, self._sealer = database, keys, sealer
        self._checked: dict[Hashable, str] = {}
        # The coordinator has one connection for sealing.
        self._turn = asyncio.Lock()
        self._failures: dict[Hashable, str] = {}
        self._caught_up_at: dict[Hashable, float] = {}

    @property
    def checked(self) -> set[str]:
        return set(self._checked.values())

    @property
    def workers_down(self) -> int:
        return len(self._failures.keys() & self._database.nodes.keys())

    @property
    def caught_up_at(self) -> float:
        return min(self._caught_up_at.setdefault(node, time.monotonic()) for node in self._database.nodes)

    async def run(self) -> None:
        """Follow the shards as they move, with a task for each worker so that none waits for another."""
        tasks: dict[Hashable, asyncio.Task[None]] = {}
        try:
            while True:
                try:
                    await self._database.read_map()
                except StoreError as error:
                    logger.debug("the shards' places could not be read: %s", error)
                for node, worker in self._database.nodes.items():
                    if node not in tasks or tasks[node].done():
                        tasks[node] = asyncio.create_task(self._follow(node, worker))
                await asyncio.sleep(SEAL_SECONDS)
        finally:
            for task in tasks.values():
                task.cancel()

    async def seal_all(self) -> None:
        await asyncio.gather(*(self._seal(node, worker) for node, worker in self._database.nodes.items()))

    async def check(self, node: Hashable, worker: Database) -> None:
        """Raise `LogBroken` if either side lacks what the other has seen. Each is read after the other."""
        ids = self._database.map.marks_on(cast(Node, node))
        before = await self._database.run(Lane.WRITE, queue.read_log_marks)
        incarnation, marks = await worker.run(
            Lane.READ, lambda connection: (read_node_incarnation(connection), queue.read_shard_marks(connection, ids))
        )
        after = await self._database.run(Lane.WRITE, queue.read_log_marks)
        if any(each not in marks or marks[each].taken < before[each] for each in ids):
            self._sealer.objections[node] = f"the worker {node} has been rolled back: it lacks records that the log has"
        elif any(marks[each].sealed > after[each] for each in ids):
            self._sealer.objections[node] = f"the log has been rolled back: it lacks records that {node} saw sealed"
        else:
            self._sealer.objections.pop(node, None)
            self._checked[node] = incarnation
            return
        self._checked.pop(node, None)
        raise LogBroken(self._sealer.objections[node])

    async def _follow(self, node: Hashable, worker: Database) -> None:
        while node in self._database.nodes:
            if not await self._seal(node, worker):
                await asyncio.sleep(SEAL_SECONDS)
        self._sealer.objections.pop(node, None)
        self._caught_up_at.pop(node, None)

    async def _seal(self, node: Hashable, worker: Database) -> bool:
        """Seal once, and say whether more is waiting. A failure is noted, not raised."""
        started = time.monotonic()
        try:
            expected = await self._database.run(Lane.WRITE, queue.read_log_marks)
            if (took := await worker.run(Lane.SEAL, partial(self._take, node, expected))) is None:
                await self.check(node, worker)
                took = await worker.run(Lane.SEAL, partial(self._take, node, expected))
            entries, taken = took or ([], {})
            if entries:
                async with self._turn:
                    append = partial(self._append, self._sealer.known, entries, taken)
                    self._sealer.learn(await self._database.run(Lane.SEAL, append))
                await worker.run(Lane.SEAL, partial(queue.remove, entries=entries, sealed=taken))
        except LogBroken as broken:
            self._sealer.halt(broken)
            return False
        except Exception as error:
            if self._failures.get(node) != str(error):
                logger.warning("sealing for the worker %s failed: %s", node, error)
            self._failures[node] = str(error)
            return False
        self._failures.pop(node, None)
        if len(entries) < MAX_LEAVES_A_SEAL and not self._sealer.halted:
            self._caught_up_at[node] = started
        return len(entries) == MAX_LEAVES_A_SEAL

    def _take(
        self, node: Hashable, expected: Mapping[str, int], connection: Connection
    ) -> tuple[list[queue.Entry], dict[str, int]] | None:
        """None if the worker must be checked first."""
        state.check_durable(connection)
        end_stalled_transactions(connection)
        shards, known = self._database.map, self._sealer.known
        marks = queue.read_shard_marks(connection, shards.marks_on(cast(Node, node)))
        is_behind = any(mark.taken < expected[each] for each, mark in marks.items())
        if is_behind or read_node_incarnation(connection) != self._checked.get(node):
            return None
        if self._sealer.halted or not (entries := queue.read_entries(connection, MAX_LEAVES_A_SEAL)):
            return [], {}
        ids = (shards.marks[shards.shard_of(each.player_id)] for each in entries)
        return entries, queue.mark_taken(connection, ids, known.size if known else 0)

    def _append(
        self, known: Checkpoint | None, entries: Sequence[queue.Entry], taken: Mapping[str, int], connection: Connection
    ) -> Checkpoint:
        keyring = self._keys.current
        # What waits on the coordinator is older: it is of no player, or from before distribution or a recovery.
        while (sealed := sealing.seal(connection, keyring, known, wait=True)).leaves == MAX_LEAVES_A_SEAL:
            pass
        queue.mark_sealed(connection, taken)
        leaves = [log.Leaf(None, *each[1:]) for each in queue.drop_sealed(connection, entries)]
        return sealing.extend(connection, keyring, sealed.head, leaves) if leaves else sealed.head
