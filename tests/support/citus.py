"""A throwaway Citus on loopback: a coordinator and its workers, from the Citus that is installed."""

import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from tests.support.postgres import Postgres
from tests.support.programs import find_program

SHARDS = 8
SETTINGS = {
    "shared_preload_libraries": "citus",
    "citus.enable_statistics_collection": "off",
    "citus.enable_unsafe_triggers": "on",
    "citus.local_hostname": "127.0.0.1",
    # Otherwise Citus turns TLS on, and a relay could not read the traffic.
    "citus.node_conninfo": "sslmode=disable",
    # For moving a shard during play.
    "wal_level": "logical",
    # Citus keeps one for each database.
    "max_worker_processes": "32",
    "max_connections": "300",
}
HOW_TO_INSTALL = (
    "Citus is not installed for this PostgreSQL. Install Citus's own package for it, such as postgresql-15-citus-13.2: "
    "see https://www.citusdata.com/download/"
)


def is_installed():
    pg_config = find_program("postgres").resolve().with_name("pg_config")
    shared = subprocess.run([pg_config, "--sharedir"], capture_output=True, text=True, check=True).stdout.strip()
    return (Path(shared) / "extension" / "citus.control").exists()


def sql(server, database, *statements):
    """Each in a transaction of its own. Gives the last one's rows."""
    with psycopg.connect(server.url(database), autocommit=True) as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


class Citus:
    def __init__(self, workers=2, settings=None):
        self.settings = SETTINGS | (settings or {})
        self.coordinator, *self.workers = (Postgres(self.settings) for _ in range(workers + 1))
        self._running, self._databases = ExitStack(), []

    def __enter__(self):
        with ExitStack() as starting, ThreadPoolExecutor() as threads:
            list(threads.map(starting.enter_context, self.nodes))
            self._running = starting.pop_all()
        return self

    def __exit__(self, *exception):
        self._running.close()

    @property
    def nodes(self):
        return [self.coordinator, *self.workers]

    def url(self, database="postgres", user="postgres"):
        return self.coordinator.url(database, user)

    def create_database(self, template=None, name=None):
        """On every node: with Citus and its workers, or as a copy of `template`."""
        name = name or f"test_{secrets.token_hex(6)}"
        statements = [f"CREATE DATABASE {name} TEMPLATE {template or 'template0'}"]
        if template:
            # Citus's own daemon would keep the template busy.
            closing = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{template}'"
            allow = f"ALTER DATABASE {template} ALLOW_CONNECTIONS"
            statements = [f"{allow} false", closing, *statements, f"{allow} true"]
        self.on_every_node("postgres", *statements)
        if not template:
            self.enrol(name)
        self._databases.append(name)
        return name

    @contextmanager
    def tidying(self):
        """Drop the databases that are made inside, since each keeps a process busy on every node."""
        kept = len(self._databases)
        try:
            yield
        finally:
            while len(self._databases) > kept:
                self.drop_database(self._databases.pop())

    def enrol(self, database):
        """Give a database that every node has to Citus."""
        sql(self.coordinator, database, "CREATE EXTENSION citus")
        sql(self.coordinator, database, f"SELECT citus_set_coordinator_host('127.0.0.1', {self.coordinator.port})")
        for worker in self.workers:
            self._join(worker, database)

    def drop_database(self, name):
        self.on_every_node("postgres", f"DROP DATABASE {name} WITH (FORCE)")

    def on_every_node(self, database, *statements):
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda node: sql(node, database, *statements), self.nodes))

    def add_worker(self, database):
        self.workers.append(worker := self._running.enter_context(Postgres(self.settings)))
        sql(worker, "postgres", f"CREATE DATABASE {database}")
        self._join(worker, database)
        return worker

    def worker_of(self, database, player_id):
        [(port,)] = sql(
            self.coordinator,
            database,
            "SELECT nodeport FROM pg_dist_shard_placement "
            f"WHERE shardid = get_shard_id_for_distribution_column('players', '{player_id}')",
        )
        return next(worker for worker in self.workers if worker.port == port)

    def _join(self, worker, database):
        sql(worker, database, "CREATE EXTENSION citus")
        sql(self.coordinator, database, f"SELECT citus_add_node('127.0.0.1', {worker.port})")
