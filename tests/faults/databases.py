"""The PostgreSQL side: a primary, and when a fault needs them, a standby and PgBouncer."""

import os
import socket
import subprocess
import threading
from contextlib import contextmanager
from functools import partial

import psycopg

from baccarat.store.location import PostgresLocation
from baccarat.store.migrate import migrate
from baccarat.store.schema import RECORD_TABLES, id_column
from tests.faults.relay import Relay
from tests.support.postgres import Postgres
from tests.support.programs import find_program, free_port
from tests.support.waiting import wait_until

NAME, USER = "baccarat", "baccarat_serve"
# The service must not count on defaults: this one hides the only sign that a COMMIT's wait was cancelled.
SETTINGS = {"client_min_messages": "error", "wal_keep_size": "256MB"}
BOUNCER_POOL_SIZE = 4


class Databases:
    """`hosts` are the two that the replicas' URL lists, and `place` is the primary's among them."""

    QUEUES = ("log_queue",)

    def __init__(self):
        self.hosts, self.place = [None, None], 0
        self._bouncer_port, self._sessions, self._lock = None, {}, threading.Lock()

    def __enter__(self):
        self.hosts[0] = Postgres(SETTINGS).__enter__()
        try:
            self.primary.run("createuser", USER)
            self.primary.run("createdb", NAME)
            migrate(PostgresLocation.parse(self.url))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for place in (0, 1):
            self._discard(place)

    @property
    def primary(self):
        return self.hosts[self.place]

    @property
    def url(self):
        return self.primary.url(NAME)

    @property
    def servers(self):
        """Each that the replicas keep a pool to, with the relays' ports for it if those are not the usual ones."""
        return {self.primary: None}

    def route(self, number):
        """The relays of that replica, and the environment that it needs to use them."""
        return [Relay(partial(self._port_at, place)) for place in (0, 1)], None

    def _port_at(self, place):
        host = self.hosts[place]
        return host and (self._bouncer_port if host is self.primary and self._bouncer_port else host.port)

    def sql(self, statement, *parameters, host=None):
        """On the primary, unless told otherwise. The session is kept, because faults poll with this."""
        host = host or self.primary
        with self._lock:
            if host not in self._sessions:
                self._sessions[host] = psycopg.connect(host.url(NAME), autocommit=True, prepare_threshold=None)
            cursor = self._sessions[host].execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description is not None else None

    def configure(self, name, value):
        self.primary.settings[name] = value
        self.primary.reload()
        wait_until(lambda: self.sql(f"SHOW {name}") == [(value,)])

    def crash(self, host=None):
        # A coordinator's session keeps connections to its workers.
        self._hang_up(self.primary)
        self._hang_up(host := host or self.primary)
        host.stop("immediate")

    def stored(self, round_ids):
        """The player and request id of each of these rounds that the primary shows."""
        return self.sql("SELECT player_id, request_id FROM rounds WHERE round_id = ANY(%s::uuid[])", round_ids)

    def count_writers(self):
        """The servers that hold players. A replica has a queue for each."""
        return 1

    def holds(self, link, table):
        """Whether the backend behind a relay's link has locked rows of the table, or of one of its shards."""
        query = """SELECT FROM pg_stat_activity JOIN pg_locks USING (pid)
            WHERE client_port = %s AND relation::regclass::text ~ %s AND mode = 'RowShareLock'"""
        host = next((each for each in self.servers if each.port == link.upstream_port), None)
        return bool(self.sql(query, link.server_side_port, f"^{table}(_[0-9]+)?$", host=host))

    def record_ids(self):
        columns = {id_column(record_type) for record_type in RECORD_TABLES}
        return {found for each in columns for (found,) in self.sql(f"SELECT {each.name}::text FROM {each.table.name}")}

    @contextmanager
    def standby(self):
        """A synchronous standby, by way of the relay that this gives. Whichever is not primary at the end goes."""
        primary = self.primary
        try:
            with Relay(lambda: primary.port) as replication:
                source = f"host=127.0.0.1 port={replication.port} user=postgres"
                self.hosts[1 - self.place] = primary.backup({**SETTINGS, "primary_conninfo": source}).__enter__()
                wait_until(lambda: self.sql("SELECT FROM pg_stat_replication WHERE state = 'streaming'"), 60)
                self.configure("synchronous_standby_names", "*")
                # Commits wait only once the checkpointer has read the setting.
                self.sql("CHECKPOINT")
                self.wait_for_standby()
                yield replication
                if self.primary is primary:
                    self.configure("synchronous_standby_names", "")
        finally:
            self._discard(1 - self.place)

    def wait_for_standby(self):
        [(written,)] = self.sql("SELECT pg_current_wal_flush_lsn()")
        query = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND flush_lsn >= %s::pg_lsn"
        wait_until(lambda: self.sql(query, written), 60)

    def promote(self):
        assert self.sql("SELECT pg_promote()", host=self.hosts[1 - self.place]) == [(True,)]
        self.place = 1 - self.place

    def restore(self, host, backup):
        self.crash(host)
        host.restore(backup)

    @contextmanager
    def bouncer(self, folder):
        """New connections to the primary go through PgBouncer, in transaction mode."""
        with pgbouncer(folder, self.primary, NAME, USER) as self._bouncer_port:
            try:
                yield
            finally:
                self._bouncer_port = None

    def _discard(self, place):
        host, self.hosts[place] = self.hosts[place], None
        if host:
            self._hang_up(host)
            host.__exit__()

    def _hang_up(self, host):
        with self._lock:
            if session := self._sessions.pop(host, None):
                session.close()


@contextmanager
def pgbouncer(folder, postgres, database, user, pool_size=BOUNCER_POOL_SIZE):
    """The port of a PgBouncer in transaction mode."""
    port, configuration = free_port(), folder / "pgbouncer.ini"
    (folder / "users.txt").write_text(f'"{user}" ""\n')
    configuration.write_text(
        f"[databases]\n{database} = host=127.0.0.1 port={postgres.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = trust\nauth_file = {folder / 'users.txt'}\nserver_round_robin = 1\n"
        f"pool_mode = transaction\ndefault_pool_size = {pool_size}\n"
    )
    command = [find_program("pgbouncer"), *(["--user=nobody"] if os.geteuid() == 0 else []), configuration]
    with (folder / "pgbouncer.log").open("a") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            wait_until(lambda: _is_listening(port))
            yield port
        finally:
            process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
