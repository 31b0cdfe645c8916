"""Citus for the running service. A player's transactions go straight to their worker, on connections of its own.

So a batch commits on one server, that server checks its own restarts, disk and standby, and one that is down
holds no connection that another's players need.

A queued record is read, sealed and only then removed, each in a commit of its own, so no transaction spans two servers.
Each seal counts up in `shard_marks` on the worker and `log_marks` on the coordinator. If either is behind what the
other has seen, it was restored alone.
"""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from sqlalchemy import Connection

from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.store.batch import LOCK_SHARD_PLAYERS, BatchJob, Found
from baccarat.store.citus import queue
from baccarat.store.citus.layout import Node, Role, ShardMap, read_map
from baccarat.store.errors import StoreError, StoreUnavailable
from baccarat.store.location import PostgresLocation
from baccarat.store.postgres import PostgresStore, end_stalled_transactions
from baccarat.store.queries import log, state
from baccarat.store.queries.log import MAX_LEAVES_A_SEAL, LogBroken
from baccarat.store.store import Lane, Seen, Store, T, ignore_outcome


class _Unchecked(Exception):
    """The worker has started since its marks were last compared, so it may have been restored."""


class CitusStore(PostgresStore):
    """Its own `run` goes to the coordinator. `read_map` must be called before anything else."""

    _map: ShardMap

    def __init__(self, location: PostgresLocation) -> None:
        super().__init__(location, Role.COORDINATOR)
        self._location = location
        self._workers: dict[Hashable, PostgresStore] = {}
        # The incarnation in which each worker was found to have all that the log has of it, or why it was not.
        self._checked: dict[Hashable, str] = {}
        self._rolled_back: dict[Hashable, str] = {}
        # The coordinator has one connection for sealing.
        self._turn = asyncio.Lock()

    @property
    def servers(self) -> Collection[Hashable]:
        return dict.fromkeys(self._map.nodes)

    def server_of(self, player_id: str) -> Node:
        return self._map.node_of(player_id)

    def on(self, server: Hashable) -> Store:
        return self._workers[server]

    async def read_map(self) -> None:
        """A worker that has lost its shards keeps its connections, for the transactions that are on their way to it."""
        found = await self.run(Lane.PUBLIC, read_map)
        for node in set(found.nodes) - self._workers.keys():
            parameters = self._location.parameters | {"host": node.host, "port": node.port}
            parameters.pop("hostaddr", None)
            self._workers[node] = PostgresStore(replace(self._location, parameters=parameters), Role.WORKER)
        self._map = found

    async def run_batch(self, job: BatchJob) -> list[Any]:
        facts, node = await self.run(Lane.WRITE, state.read_facts), self.server_of(job.claims[0].player_id)
        job.check(facts.version)

        def check(found: Found) -> Found:
            if found["incarnation"] != self._checked.get(node):
                raise _Unchecked
            return facts.with_shards(found)

        for _ in range(2):
            try:
                return await self._workers[node].run_locking(
                    job, LOCK_SHARD_PLAYERS, (*job.lock_arguments, True), check
                )
            except _Unchecked:
                await self._compare_marks(node)
        raise StoreUnavailable(f"the worker {node} is starting")

    async def seal(self, server: Hashable, keys: log.LogKeys, seen: Seen, *, wait: bool) -> log.Sealed:
        if server is not None:
            return await self._seal_worker(cast(Node, server), keys, seen)
        with contextlib.suppress(StoreError):
            await self.read_map()
        self._check_none_rolled_back()
        sealed = await super().seal(None, keys, seen, wait=wait)
        self._check_none_rolled_back()
        return sealed

    async def find(self, lane: Lane, work: Callable[[Connection], T | None]) -> T | None:
        asked = [asyncio.create_task(self.on(node).run(lane, work)) for node in self.servers]
        try:
            for answer in asyncio.as_completed(asked):
                with contextlib.suppress(StoreError):
                    if (found := await answer) is not None:
                        return found
            # Only every worker together can say that there is none.
            await asyncio.gather(*asked)
            return None
        finally:
            for task in asked:
                task.cancel()
                task.add_done_callback(ignore_outcome)

    async def confirm(self, player_ids: set[str]) -> None:
        nodes = set(map(self.server_of, player_ids))
        await asyncio.gather(*(self.on(node).run(Lane.READ, lambda _: None) for node in nodes))

    def doubt_connections(self) -> None:
        """The coordinator is asked first, so while the network is down nothing tries the workers' connections."""
        super().doubt_connections()
        for worker in self._workers.values():
            worker.doubt_connections()

    async def _disconnect(self) -> None:
        await asyncio.gather(super()._disconnect(), *(worker.close() for worker in self._workers.values()))

    def _check_none_rolled_back(self) -> None:
        for node in self._rolled_back.keys() & self._map.nodes:
            raise LogBroken(self._rolled_back[node])

    async def _compare_marks(self, node: Node) -> None:
        """Raise `LogBroken` if either side lacks what the other has seen.

        The coordinator is read before and after the worker, so that a seal in between does not look like a restore.
        """
        ids = self._map.marks_on(node)
        before = await self.run(Lane.WRITE, queue.read_log_marks)
        incarnation, marks = await self.on(node).run(
            Lane.READ, lambda connection: (_read_incarnation(connection), queue.read_shard_marks(connection, ids))
        )
        after = await self.run(Lane.WRITE, queue.read_log_marks)
        if any(each not in marks or marks[each].taken < before[each] for each in ids):
            self._rolled_back[node] = f"the worker {node} has been rolled back: it lacks records that the log has"
        elif any(marks[each].sealed > after[each] for each in ids):
            self._rolled_back[node] = f"the log has been rolled back: it lacks records that {node} saw sealed"
        else:
            self._rolled_back.pop(node, None)
            self._checked[node] = incarnation
            return
        self._checked.pop(node, None)
        raise LogBroken(self._rolled_back[node])

    async def _seal_worker(self, node: Node, keys: log.LogKeys, seen: Seen) -> log.Sealed:
        worker, take = self.on(node), partial(self._take, node, seen, await self.run(Lane.WRITE, queue.read_log_marks))
        if (took := await worker.run(Lane.SEAL, take)) is None:
            await self._compare_marks(node)
            took = await worker.run(Lane.SEAL, take)
        entries, taken = took or ([], {})
        if not entries:
            return log.Sealed(None, None if seen.halted else 0)
        async with self._turn:
            head = await self.run(Lane.SEAL, partial(_append, keys, seen.known, entries, taken))
        await worker.run(Lane.SEAL, partial(queue.remove, entries=entries, sealed=taken))
        return log.Sealed(head, len(entries))

    def _take(
        self, node: Node, seen: Seen, expected: Mapping[str, int], connection: Connection
    ) -> tuple[list[queue.Entry], dict[str, int]] | None:
        """None if the worker's marks must be compared first."""
        state.check_durable(connection)
        end_stalled_transactions(connection)
        shards, known = self._map, seen.known
        marks = queue.read_shard_marks(connection, shards.marks_on(node))
        is_behind = any(mark.taken < expected[each] for each, mark in marks.items())
        if is_behind or _read_incarnation(connection) != self._checked.get(node):
            return None
        if seen.halted or not (entries := queue.read_entries(connection, MAX_LEAVES_A_SEAL)):
            return [], {}
        ids = (shards.marks[shards.shard_of(each.player_id)] for each in entries)
        return entries, queue.mark_taken(connection, ids, known.size if known else 0)


def _append(
    keys: log.LogKeys,
    known: Checkpoint | None,
    entries: Sequence[queue.Entry],
    taken: Mapping[str, int],
    connection: Connection,
) -> Checkpoint:
    # What waits on the coordinator is older: it is of no player, or from before distribution or a recovery.
    head = log.seal_all(connection, keys, known)
    queue.mark_sealed(connection, taken)
    leaves = [log.Leaf(None, *each[1:]) for each in queue.drop_sealed(connection, entries)]
    return log.extend(connection, keys, head, leaves) if leaves else head


def _read_incarnation(connection: Connection) -> str:
    return str(connection.exec_driver_sql("SELECT node_incarnation_v2()").scalar_one())
