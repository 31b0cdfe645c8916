"""Two replicas, PostgreSQL, a wallet, witnesses, a monitor and clients, for faults to act on and be judged by."""

import json
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random

from baccarat.store.store import Lane
from baccarat.v1 import admin_pb2, audit_pb2, game_pb2
from tests.faults.calls import PLAYERS, RETRY_PAUSE_SECONDS, TABLE_IDS, TABLES, Calls, is_answer, new_slip, new_transfer
from tests.faults.checks import violations
from tests.faults.databases import USER, Databases
from tests.faults.history import Entry, History, Stored
from tests.faults.load import Load
from tests.faults.processes import Monitor, Replica
from tests.faults.relay import Relay
from tests.faults.wallet.server import Wallet
from tests.faults.witnesses import witnessing
from tests.support.http_wallets import key_pair
from tests.support.server import BACCARAT, environment
from tests.support.site import Site
from tests.support.waiting import wait_until

POOL_SIZE = sum(lane.connections for lane in Lane)
TRIES = 5


class Missed(Exception):
    """The fault did not land where it was aimed, so it shows nothing."""


class Broken(AssertionError):
    def __init__(self, found):
        self.found = found
        super().__init__("\n".join(f"{name}: {len(each)}, such as {each[:3]}" for name, each in found.items()))


def must_land(condition, what):
    if not condition:
        raise Missed(what)


def in_parallel(action, items):
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(action, items))


class Harness:
    """`figures` collects measurements by name. Only the soak judges them, since they depend on the machine."""

    def __init__(self, seed, command=BACCARAT, table_ids=TABLE_IDS, databases=Databases):
        self._seed, self._command, self._table_ids = seed, command, table_ids
        self.databases = databases()
        self.wallet = Wallet(key_pair()[1])
        self.random = Random(seed)
        # Retries draw from their own, since their number depends on timing.
        self._routes = Random(seed)
        self.history, self.figures = History(), defaultdict(list)
        self.log = []
        # What `monitor` and `audit` need to pass the restores so far.
        self.abandoned, self.accepted = [], []

    def __enter__(self):
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="baccarat-faults-")))
            stack.enter_context(self.databases)
            self.site = Site(self.folder / "data")
            (self.folder / "tables.toml").write_text(TABLES)
            flags = ["--keys-file", self.site.keys_file, "--tables", self.folder / "tables.toml"]
            flags += stack.enter_context(self.wallet.serving(self.folder))
            self.witnesses = stack.enter_context(witnessing(self.site.key, self.folder))
            flags += ["--wallet-refunds", "--witness-policy", self.witnesses.file]
            self.replicas = []
            for number in range(2):
                relays, env = self.databases.route(number)
                self.replicas.append(Replica(list(map(stack.enter_context, relays)), env, flags, self._command))
                stack.callback(self.replicas[-1].kill)
            front = stack.enter_context(Relay(lambda: self.replicas[0].port or self.replicas[1].port))
            self.monitor = Monitor(front.port, self.site.key, self.folder)
            stack.callback(self.monitor.kill)
            self.monitor.start()
            in_parallel(Replica.start, self.replicas)
            self.calls = Calls(self.replicas, self.history)
            # The others start with no credits.
            buy_ins = [new_transfer(self.random, player_id) for player_id in PLAYERS[:160]]
            in_parallel(lambda each: self.insist("TransferCredits", each, self.replicas[0]), buy_ins)
            self.load = stack.enter_context(Load(self.calls, self._seed, self._table_ids))
            wait_until(self.monitor.size, 60)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def inject(self, fault, *arguments):
        """Run a fault until it lands, and see play resume. Gives the fault's own account of how it bit."""
        for _ in range(TRIES):
            self.play_on(10)
            try:
                return fault(self, *arguments)
            except Missed as missed:
                last = missed
                self.figures["missed"].append(f"{fault.__name__}: {missed}")
            finally:
                self.mend()
        raise AssertionError(f"{fault.__name__} missed {TRIES} times: {last}")

    def mend(self):
        for replica in self.replicas:
            for relay in replica.relays:
                relay.heal()
                relay.cut(only_swallowed=True)

    def check(self, *, from_start=False):
        """Raise `Broken` unless every promise has held so far."""
        self.seconds_to_serve()
        with self.load.paused():
            stored = self.read_stored(from_start=from_start)
            wait_until(lambda: self.witnesses.have_seen(len(stored.log)), 60)
            self.history.checkpoints.update(self.witnesses.trees())
            # A witness may be ahead by now: after a crash, a rollback that is sent again renews a commitment.
            self._read_log()
            found = violations(self.history, stored)
        if tracebacks := [line for replica in self.replicas for line in replica.read_tracebacks()]:
            found["no_replica_logs_a_traceback"] = tracebacks
        if found:
            raise Broken(found)
        wait_until(lambda: self.monitor.size() >= len(stored.log), 60)
        self.check_connections()

    def audit(self, *flags):
        """The verdict of `baccarat audit`, given the policy, the monitor's checkpoint and each abandoned one."""
        kept = [flag for file in (self.monitor.file, *self.abandoned) for flag in ("--checkpoint", file)]
        command = [*BACCARAT, "audit", "--database-url", self.databases.url, "--key", self.site.key, "--json"]
        command += ["--witness-policy", self.witnesses.file]
        done = subprocess.run([*command, *kept, *flags], capture_output=True, env=environment(), timeout=900)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def read_stored(self, *, from_start=False):
        """Call it with the load paused."""
        books = wait_until(self._read_settled_books, 120)
        for queue in self.databases.QUEUES:
            wait_until(lambda queue=queue: not self.databases.sql(f"SELECT 1 FROM {queue} LIMIT 1"), 60)
        if from_start:
            self.log.clear()
        self._read_log()
        rows = self.databases.sql("SELECT player_id, request_id, round_id::text FROM rounds")
        balances = dict(self.databases.sql("SELECT player_id, balance FROM players"))
        rounds = [((player, request), round_id) for player, request, round_id in rows]
        return Stored(self.log, rounds, balances, *books)

    def _read_log(self):
        previous = self.log[-1].leaf_hash.hex() if self.log else ""
        request = audit_pb2.StreamRecordsRequest(start_index=len(self.log), previous_leaf_hash=previous)
        for page in self.replicas[0].connection.audit.StreamRecords(request, timeout=600):
            self.log += [Entry.parse(record.receipt) for record in page.records]

    def _read_settled_books(self):
        """None while a wager is open, or the house still means to settle a debit or pay a refund."""
        if self.databases.sql("SELECT 1 FROM refund_payments WHERE due_us IS NOT NULL LIMIT 1"):
            return None
        unfinished = self.databases.sql("SELECT bet_id::text, ending FROM wagers WHERE due_us IS NOT NULL")
        _, statement = books = self.wallet.read_books()
        lines = Counter(line.bet_id for line in statement)
        return None if any(not ending or lines[bet_id] == 1 for bet_id, ending in unfinished) else books

    def two_replicas(self):
        """A victim and the other, as the seed decides."""
        return self.random.sample(self.replicas, 2)

    def relay_of(self, replica):
        return replica.relays[self.databases.place]

    def start(self, replica):
        replica.start("--checkpoint", self.monitor.file)

    def insist(self, name, request, replica=None):
        return self.calls.insist(self._routes, name, request, replica)

    def play(self, replica, player_id=None):
        slip = new_slip(self.random, player_id, "host")
        while getattr(outcome := self.insist("PlayRound", slip, replica), "reason", None) == "PLAYER_EXCLUDED":
            time.sleep(RETRY_PAUSE_SECONDS)
        assert is_answer(outcome), outcome
        return outcome.round

    def play_on(self, rounds):
        target = self.history.outcomes["played"] + rounds
        wait_until(lambda: self.history.outcomes["played"] >= target, 60 + rounds / 10)

    def seconds_to_serve(self, *replicas):
        """Until each replica has played a round, proved it, and given a checkpoint."""
        started = time.monotonic()

        def serve(replica, slip):
            played = self.insist("PlayRound", slip, replica)
            assert is_answer(played), played
            self.insist("GetProof", audit_pb2.GetProofRequest(round_id=played.round.round_id), replica)
            self.insist("GetCheckpoint", audit_pb2.GetCheckpointRequest(), replica)

        work = [(each, new_slip(self.random, table_id="host")) for each in replicas or self.replicas]
        in_parallel(lambda arguments: serve(*arguments), work)
        return time.monotonic() - started

    def fill_pools(self):
        """Have each replica open every connection that it may."""
        no_change = admin_pb2.SetTableStatusRequest(all_play=True, status=admin_pb2.TABLE_STATUS_OPEN, reason="none")
        calls = [("SetTableStatus", no_change), ("ListTables", game_pb2.ListTablesRequest())] * 6
        calls += [("GetCheckpoint", audit_pb2.GetCheckpointRequest())]
        calls += [("ListRounds", game_pb2.ListRoundsRequest(stake=20, page_size=1))]

        def is_full(replica):
            for finish in [self.calls.begin(replica, *call) for call in calls]:
                finish()
            return replica.database_connections() >= POOL_SIZE

        for replica in self.replicas:
            wait_until(partial(is_full, replica), 60)

    def check_connections(self):
        """A leak stays, so waiting for the counts to fall hides none."""
        backends = "SELECT count(*) FROM pg_stat_activity WHERE usename = %s AND application_name NOT LIKE 'citus%%'"
        old = "SELECT count(*) FROM pg_stat_activity WHERE usename = %s AND xact_start < now() - interval '2 s'"

        def are_within_pools(host, ports):
            counts = [replica.database_connections(ports) for replica in self.replicas]
            [(open_backends,)], [(stuck,)] = (self.databases.sql(each, USER, host=host) for each in (backends, old))
            return max(counts) <= POOL_SIZE and open_backends <= sum(counts) and not stuck and counts

        for host, ports in self.databases.servers.items():
            self.figures["connections"] += wait_until(partial(are_within_pools, host, ports))


class Shared:
    """A fault that fails may leave anything behind, so the next one starts afresh."""

    def __init__(self, seed, **options):
        self._new, self._harness = partial(Harness, seed, **options), None

    def run(self, action):
        self._harness = self._harness or self._new().__enter__()
        try:
            action(self._harness)
        except BaseException:
            self.close()
            raise

    def close(self):
        harness, self._harness = self._harness, None
        if harness:
            harness.__exit__()
