"""Citus for the running service. A player's transactions go straight to their worker, which has pools of its own.

So a batch commits on one server, that server speaks for its own incarnation, disk and standby, and one that is down
holds no connection that another's players need.
"""

import asyncio
import contextlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

from sqlalchemy import Connection

from baccarat.store.citus.layout import Node, Role, ShardMap, read_map
from baccarat.store.database import Database, Lane, T
from baccarat.store.errors import StoreError
from baccarat.store.location import PostgresLocation
from baccarat.store.postgres.database import PostgresDatabase


class CitusDatabase(PostgresDatabase):
    """Its own `run` goes to the coordinator. `read_map` must be called before anything else."""

    map: ShardMap

    def __init__(self, location: PostgresLocation) -> None:
        super().__init__(location, role=Role.COORDINATOR)
        self._location = location
        self._workers: dict[Node, Database] = {}

    @property
    def nodes(self) -> Mapping[Hashable, Database]:
        return {node: self._workers[node] for node in self.map.nodes}

    def node_of(self, player_id: str) -> Node:
        return self.map.node_of(player_id)

    def of_player(self, player_id: str) -> Database:
        return self._workers[self.map.node_of(player_id)]

    async def read_map(self) -> None:
        """A worker that has lost its shards keeps its pools, for the transactions that are on their way to it."""
        found = await self.run(Lane.PUBLIC, read_map)
        for node in set(found.nodes) - self._workers.keys():
            parameters = self._location.parameters | {"host": node.host, "port": node.port}
            parameters.pop("hostaddr", None)
            self._workers[node] = PostgresDatabase(replace(self._location, parameters=parameters), role=Role.WORKER)
        self.map = found

    async def find(self, lane: Lane, work: Callable[[Connection], T | None]) -> T | None:
        asked = [asyncio.create_task(worker.run(lane, work)) for worker in self.nodes.values()]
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
                task.add_done_callback(lambda done: done.cancelled() or done.exception())

    async def confirm(self, player_ids: set[str]) -> None:
        await asyncio.gather(
            *(worker.run(Lane.READ, lambda _: None) for worker in set(map(self.of_player, player_ids)))
        )

    async def _disconnect(self) -> None:
        await asyncio.gather(super()._disconnect(), *(worker.close() for worker in self._workers.values()))
