"""A release's life, under the real controllers."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from baccarat.v1 import game_pb2
from tests.deploy.control_plane import ApiError
from tests.deploy.helm import CHART
from tests.deploy.managed import PASSWORDS
from tests.support.calls import play_request, refused
from tests.support.certificates import Authority
from tests.support.server import run
from tests.support.waiting import wait_until

PLAYERS = 3
MAX_ROUNDS_A_PLAYER = 5000


@contextmanager
def playing(release):
    """Gives the list of rounds played meanwhile. One attempt each, so that no retry hides a failure."""
    stop, rounds = threading.Event(), []

    def play(player_id):
        with release.connect() as connection:
            for _ in range(MAX_ROUNDS_A_PLAYER):
                request = play_request(player_id=player_id)
                rounds.append(connection.game.PlayRound(request, metadata=connection.metadata, timeout=60).round)
                if stop.wait(0.05):
                    return

    with ThreadPoolExecutor(PLAYERS) as threads:
        players = [threads.submit(play, f"player-{number}") for number in range(PLAYERS)]
        try:
            yield rounds
        finally:
            stop.set()
    for player in players:
        player.result()


def test_it_installs_upgrades_without_a_failed_bet_and_keeps_its_checkpoint(release):
    namespace, node = release.namespace, release.node
    release.apply()
    with pytest.raises(ApiError, match='violates PodSecurity \\\\"restricted'):
        namespace.request(
            "POST", "pods", {"metadata": {"name": "x"}, "spec": {"containers": [{"name": "x", "image": "x"}]}}
        )
    first = node.of("serve")
    assert [each.get("/readyz") for each in first] == [(200, "ready\n")] * 2
    wait_until(lambda: namespace.get("poddisruptionbudgets/baccarat")["status"]["disruptionsAllowed"] == 1)
    keys = namespace.get("secrets/baccarat-keys")

    release.values["tables"] = '[tables.three-card]\ngame = "three-card"\n[tables.new]\ngame = "punto-banco"\n'
    with playing(release) as rounds:
        release.apply()
        assert [each.process.wait(60) for each in first] == [0, 0]
        before = len(rounds)
        wait_until(lambda: len(rounds) > before + PLAYERS)
    served_by_old = sum(each.log.read_text().count('"call":"PlayRound"') for each in first)
    assert 0 < served_by_old < len(rounds)
    assert release.play_and_keep(table_id="new").table_id == "new"
    ending, log = release.audit()
    assert ending[0] == "Complete", log
    assert "Compared with 1 checkpoint" in log

    replicas = node.of("serve")
    with release.connect(release.agent_key) as agent:
        asking = agent.game.ListTables, game_pb2.ListTablesRequest()
        assert agent.call(*asking).tables
        release.values["apiKeyHashes"].pop()
        # The migration has nothing to do, and takes seconds.
        release.helm.run("upgrade", "baccarat", CHART, "--no-hooks", values=release.values)
        for replica in replicas:
            replica.sync("api-keys")
        wait_until(lambda: all("revoked: agent" in each.log.read_text() for each in replicas))
        assert refused(*asking, metadata=agent.metadata).reason == "CREDENTIAL_INVALID"
    assert node.of("serve") == replicas

    # With no monitor, nothing could put back what Helm had reset.
    [monitor] = node.of("monitor")
    monitor.process.kill()
    kept = release.kept()
    assert kept.size > len(rounds)
    for command in (["rollback", "baccarat", "1"], ["uninstall", "baccarat"]):
        release.helm.run(*command)
        assert release.kept() == kept
    wait_until(lambda: not node.of("monitor"))
    release.values["serve"]["replicas"] = 1
    release.apply()
    assert f"after the {kept.size:,} seen before" in node.of("monitor")[0].log.read_text()
    assert namespace.get("secrets/baccarat-keys") == keys


def test_after_a_restore_nothing_serves_until_the_operator_recovers(release, tmp_path):
    namespace, node, postgres = release.namespace, release.node, release.postgres
    release.values["serve"]["replicas"] = 1
    release.apply()
    [replica], [monitor] = node.of("serve"), node.of("monitor")
    postgres.stop()
    wait_until(lambda: not replica.passes("readinessProbe"))
    assert replica.passes("livenessProbe")
    backup = postgres.data_dir.with_name("backup")
    shutil.copytree(postgres.data_dir, backup, copy_function=shutil.copy2)
    postgres.start()
    lost = release.play_and_keep()
    kept = release.kept()

    postgres.stop()
    owner = postgres.data_dir.stat()
    shutil.rmtree(postgres.data_dir)
    for path in (backup.rename(postgres.data_dir), *postgres.data_dir.rglob("*")):
        shutil.chown(path, owner.st_uid, owner.st_gid)
    postgres.start()
    wait_until(lambda: "\nbaccarat_halted 1" in replica.get("/metrics")[1])
    namespace.request("PATCH", "deployments/baccarat", {"spec": {"template": {"metadata": {"labels": {"a": "b"}}}}})
    [newcomer] = wait_until(lambda: node.of("serve")[1:])
    assert newcomer.process.wait(60) == 2
    assert "run `baccarat recover`" in newcomer.log.read_text()
    assert release.audit()[0] == ("Failed", "PodFailurePolicy")

    _, toolbox = release.start_job("recover")
    done = toolbox.run("baccarat", "recover", "--receipt", "/dev/stdin", "--yes", stdin=lost.receipt)
    assert done.returncode == 0, done.stderr
    assert lost.round_id in done.stdout
    wait_until(lambda: replica.passes("readinessProbe"))
    assert monitor.process.wait(60) == 1
    assert release.kept() == kept

    release.values["acceptRecoveries"] = [done.stdout.split()[-1]]
    release.values["serve"]["logLevel"] = "warning"
    release.apply()
    release.play_and_keep()
    with release.connect() as connection:
        again = play_request(request_id=lost.request_id)
        assert refused(connection.game.PlayRound, again, metadata=connection.metadata).reason == "ROUND_LOST"
    assert release.audit()[0][0] == "Complete"

    url = toolbox.env["BACCARAT_DATABASE_URL"].rpartition("sslrootcert=")[0]
    variables = {"PGPASSWORD": PASSWORDS["serve"]}
    stranger = Authority(tmp_path, "stranger").cert
    refusal = run("migrate", "--database-url", f"{url}sslrootcert={stranger}", env=variables, expect=2)
    assert "certificate verify failed" in refusal.stderr
