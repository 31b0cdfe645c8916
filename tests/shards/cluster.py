"""Citus as the fault harness's database."""

from contextlib import ExitStack

from baccarat.store.citus.distribute import distribute
from baccarat.store.location import PostgresLocation
from baccarat.store.migrate import migrate
from tests.faults.calls import PLAYERS
from tests.faults.databases import NAME, SETTINGS, USER, Databases
from tests.faults.relay import Relay
from tests.support.citus import SHARDS, Citus


class Cluster(Databases):
    """The primary is the coordinator. Of the three workers, `spare` starts outside the cluster."""

    QUEUES = ("shard_queue", "log_queue")

    def __enter__(self):
        with ExitStack() as stack:
            self.citus = stack.enter_context(Citus(workers=3, settings=SETTINGS))
            self.hosts[0], self.spare = self.citus.coordinator, self.citus.workers[-1]
            stack.callback(lambda: [self._hang_up(node) for node in self.citus.nodes])
            self.citus.create_database(name=NAME)
            self.sql("SELECT citus_remove_node('127.0.0.1', %s)", self.spare.port)
            self.sql(f"CREATE ROLE {USER} LOGIN")
            migrate(location := PostgresLocation.parse(self.url))
            distribute(location, SHARDS)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._running.close()

    @property
    def servers(self):
        return {node: {node.port} for node in self.citus.nodes}

    def route(self, number):
        """A replica finds the workers' ports by itself, so its relay has the same ports on an address of its own."""
        address = f"127.0.0.{2 + number}"
        relay = Relay(lambda: self.primary.port, (address, self.primary.port))
        for worker in self.citus.workers:
            relay.listen(lambda port=worker.port: port, (address, worker.port))
        return [relay], {"PGHOSTADDR": address}

    def players_by_worker(self):
        query = """SELECT nodeport, array_agg(id ORDER BY id) FROM unnest(%s::text[]) AS id
            JOIN pg_dist_shard_placement ON shardid = get_shard_id_for_distribution_column('players', id) GROUP BY 1"""
        found = dict(self.sql(query, PLAYERS))
        return {worker: found[worker.port] for worker in self.citus.workers if worker.port in found}

    def count_writers(self):
        return len(self.players_by_worker())

    def placements(self):
        query = "SELECT shardid, nodeport FROM citus_shards WHERE table_name = 'players'::regclass"
        return set(self.sql(query))
