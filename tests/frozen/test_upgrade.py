"""From release 1.0 to the working tree without stopping, as docs/operator/upgrading.md has it."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import psycopg
import pytest

from baccarat import Client, Connection, StoreError
from baccarat.store import migrate as migrating
from tests.support.audits import findings_of
from tests.support.ports import ask, fetch
from tests.support.release import HEAD, released
from tests.support.site import ORIGIN, Site
from tests.support.tables import write_tables
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

CALLERS = 3
MAX_CALLS_EACH = 3000
# How a call ends when its replica is stopped.
UNANSWERED = {"UNAVAILABLE", "CANCELLED"}


def play(server, request_id, player_id="alice", table_id="three-card"):
    bet = {"spotId": "player_pair"} if table_id == "eur" else {"spot": "SPOT_BANKER"}
    fields = {"requestId": request_id, "playerId": player_id, "tableId": table_id, "bets": [bet | {"stake": 100}]}
    return ask(server, "grpc", "PlayRound", fields)


def open_tables(server):
    return {each["tableId"] for each in ask(server, "grpc", "ListTables").body["tables"] if each.get("open")}


class Load:
    """Callers who share two players, and take the replicas in turn. An unanswered slip goes to the next."""

    def __init__(self, replicas):
        self.replicas, self.receipts = replicas, []
        self._answers, self._stop = Counter(), threading.Event()

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(CALLERS) as pool:
            self._callers = [pool.submit(self._call, caller) for caller in range(CALLERS)]
            try:
                yield self
            finally:
                self._stop.set()
                for caller in self._callers:
                    caller.result()

    def goes_on(self):
        """Wait until every replica has played some more."""
        wanted = Counter({each: self._answers[each] + 5 for each in self.replicas})
        wait_until(lambda: self._answers.copy() >= wanted or any(each.done() for each in self._callers))
        assert not any(each.done() for each in self._callers)

    def replace(self, leaving, coming):
        self.replicas[self.replicas.index(leaving)] = coming
        leaving.process.terminate()
        leaving.process.wait(30)
        self.goes_on()
        return coming

    def _call(self, caller):
        number = 0
        for turn in range(MAX_CALLS_EACH):
            replica = self.replicas[turn % len(self.replicas)]
            answer = play(replica, f"{caller}-{number}", f"player-{number % 2}")
            if answer.code in UNANSWERED and replica not in self.replicas:
                continue
            assert answer.code == "OK", answer
            self.receipts.append(answer.body["round"]["receipt"])
            self._answers[replica] += 1
            number += 1
            if self._stop.wait(0.03):
                return


@pytest.fixture
def installation(postgres, tmp_path):
    """A database of 1.0 as its owner, server and auditor. None is a superuser, who would see more of the others."""
    name = postgres.create_database()
    released("1.0").run("keys", "init", "--origin", ORIGIN, "--data-dir", tmp_path)
    roles = [f"{name}_{role}" for role in ("migrate", "serve", "audit")]
    Site(tmp_path, postgres.url(name)).sql(
        *(f"CREATE ROLE {role} LOGIN" for role in roles), f"GRANT CREATE ON SCHEMA public TO {roles[0]}"
    )
    owner, serve, audit = (Site(tmp_path, postgres.url(name, role)) for role in roles)
    owner.flags += ["--serve-role", roles[1], "--audit-role", roles[2]]
    released("1.0").run("migrate", *owner.flags)
    return owner, serve, audit


def migrate_behind_a_long_reader(owner, audit, load, monkeypatch):
    roles, told = owner.flags[-3::2], []
    with ThreadPoolExecutor(1) as pool, closing(psycopg.connect(audit.url)) as reader:
        reader.execute("SELECT count(*) FROM rounds")
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="nothing was changed; run this again"):
            patch.setattr(migrating, "MIGRATE_LOCK_TIMEOUT_SECONDS", 0.1)
            migrating.migrate(owner.location, *roles)
        migration = pool.submit(migrating.migrate, owner.location, *roles, on_wait=told.append)
        wait_until(lambda: any(f"process {reader.info.backend_pid} " in each for each in told))
        load.goes_on()
        assert not migration.done()
    assert (migration.result().before, migration.result().active) == ("0001", False)


def test_expand_roll_back_roll_and_activate_under_load(installation, tmp_path, monkeypatch):
    old, (owner, serve, audit) = released("1.0"), installation
    with ExitStack() as stack:

        def start(release, *flags):
            tables = ("--tables", write_tables(tmp_path)) if release is HEAD else ()
            return stack.enter_context(release.serve(*serve.flags, *tables, *flags))

        first, second = start(old), start(old)
        with Load([first, second]).running() as load:
            load.goes_on()
            migrate_behind_a_long_reader(owner, audit, load, monkeypatch)
            load.goes_on()

            first = load.replace(first, start(HEAD))
            assert open_tables(first) == {"three-card", "punto-banco"}
            refused = play(first, "euros", table_id="eur")
            assert refused.reason == "NOT_ACTIVATED" and "`baccarat migrate --activate`" in refused.body["message"]
            assert "release 1.0 still has" in HEAD.run("migrate", *owner.flags, "--activate", expect=2).stderr
            played = play(first, "by the new release").body["round"]

            # Under a name of its own, activation will not know this one for 1.0.
            renamed = ("--database-url", f"{serve.url}?application_name=straggler", "--probe-listen", "127.0.0.1:0")
            straggler = load.replace(first, start(old, *renamed))
            assert play(straggler, "by the new release").body["round"]["receipt"] == played["receipt"]
            old.run("audit", *audit.flags, "--key", audit.key)

            second = load.replace(second, start(HEAD))
            load.replicas[0] = first = start(HEAD)
            load.goes_on()
            assert fetch(f"{straggler.banner['probe']}/readyz")[0] == 200
            assert "It is active" in HEAD.run("migrate", *owner.flags, "--activate").stdout

            assert play(straggler, "too late").code == "UNAVAILABLE"
            wait_until(lambda: fetch(f"{straggler.banner['probe']}/readyz")[0] == 503)
            assert "needs a newer release" in old.run("serve", *serve.flags, expect=2).stderr
            for number, replica in enumerate((first, second)):
                assert "eur" in open_tables(replica)
                assert play(replica, f"euros-{number}", table_id="eur").code == "OK"
            load.goes_on()

    answered = [json.loads(each)["record"]["round_id"] for each in load.receipts]
    stored = audit.sql("SELECT round_id::text FROM rounds WHERE player_id <> 'alice'")
    assert sorted(answered) == sorted(round_id for (round_id,) in stored)
    assert audit.sql("SELECT spot, currency FROM bets WHERE player_id = 'alice' ORDER BY round_id") == [
        ("banker", None),
        *[("player_pair", "EUR")] * 2,
    ]
    assert audit.count("terms_changes") == 2
    assert findings_of(audit) == []


PLAY_AS_1_0 = """
import sys
from baccarat import CallError, Client, Connection, Spot

with Connection(sys.argv[1], timeout=60) as connection:
    client = Client(connection, [sys.argv[2]])
    try:
        client.play("alice", "eur", {Spot.BANKER: 100})
    except CallError as error:
        print(error.reason)
    played = client.play("alice", "three-card", {Spot.BANKER: 100})
    print(played.fair, played.round.number, played.round.round_id)
"""


def test_1_0_plays_and_verifies_for_a_player_whose_last_round_was_version_2(tmp_path):
    old = released("1.0")
    with HEAD.serve("--data-dir", tmp_path / "data", "--tables", write_tables(tmp_path)) as server:
        with Connection(server.address, timeout=60) as connection:
            Client(connection).play("alice", "eur", {"player_pair": 20})
        *said, round_id = old.run_python("-c", PLAY_AS_1_0, server.address, server.verifier_key).split()
        assert said == ["SPOT_UNKNOWN", "True", "2"]
        options = "--server", server.address, "--key", server.verifier_key, "--json"
        assert json.loads(old.run("dispute", round_id, *options, cwd=tmp_path).stdout)["verified"]
