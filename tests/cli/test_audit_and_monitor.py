import json
import shutil
import subprocess

from baccarat.client.connection import Connection
from baccarat.client.feed import stream_records
from baccarat.v1 import audit_pb2
from tests.support.audits import play_some
from tests.support.calls import play_request, refused
from tests.support.programs import free_port
from tests.support.server import BACCARAT, Server, environment, run


def play_and_seal(server, count):
    with Connection(server.address) as connection:
        rounds = [connection.call(connection.game.PlayRound, play_request()).round for _ in range(count)]
        connection.call(connection.audit.GetProof, audit_pb2.GetProofRequest(round_id=rounds[-1].round_id))
    return rounds


async def test_an_audit_goes_on_from_its_state_and_names_a_fault(site, tmp_path):
    state, receipt = tmp_path / "audit.state", tmp_path / "receipt.json"
    audit = ["audit", *site.flags, "--key", site.key, "--state", state]
    async with site.open() as house:
        await play_some(house, 4)
        assert "Checked 11 sealed records" in run(*audit).stdout
        rounds = await play_some(house, 5)
        receipt.write_text(str(rounds[0].receipt))
        passed = json.loads(run(*audit, "--json", "--receipt", receipt).stdout)
        assert (passed["passed"], passed["sealed_checked"], passed["documents_checked"]) == (True, 5, 1)
        [last] = await play_some(house, 1)
    saved = state.read_bytes()
    site.tamper(f"UPDATE rounds SET table_id = 'other' WHERE round_id = '{last.round_id}'")
    failed = run(*audit, expect=1).stdout
    assert failed.startswith(f"round {last.round_id}: the signature does not match")
    assert failed.endswith("FAILED: 2 faults.\n")
    first, rest, *_ = run(*audit, "--max-findings", 1, expect=1).stdout.splitlines()
    assert (first, rest) == (failed.splitlines()[0], "1 more fault not listed; raise --max-findings.")
    assert state.read_bytes() == saved
    state.write_bytes(saved[:-90])
    assert "is damaged" in run(*audit, expect=2).stderr


def test_an_audit_needs_keys_and_a_database(sqlite_site):
    assert "--key" in run("audit", *sqlite_site.flags, expect=2).stderr
    assert "there is no database" in run("audit", *sqlite_site.flags, "--key", sqlite_site.key, expect=2).stderr


def test_a_monitor_fails_on_a_rollback_and_on_a_fork(sqlite_site, tmp_path):
    site, kept, backup = sqlite_site, tmp_path / "checkpoint", tmp_path / "backup"
    address = f"127.0.0.1:{free_port()}"
    serve = [*site.flags, "--grpc-listen", address]
    monitor = ["monitor", "--server", address, "--key", site.key, "--checkpoint", kept]
    with Server(*serve) as server:
        play_and_seal(server, 2)
        assert "7 records, kept as the first checkpoint" in run(*monitor, "--once").stdout
    shutil.copytree(site.data_dir, backup)
    command = [*BACCARAT, *map(str, monitor), "--json", "--interval", "0.05", "--timeout", "0.2"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment()
    ) as live:
        try:
            assert "still trying" in live.stderr.readline()
            with Server(*serve) as server:
                play_and_seal(server, 3)
                while json.loads(live.stdout.readline())["size"] < 11:
                    pass
            shutil.rmtree(site.data_dir)
            shutil.copytree(backup, site.data_dir)
            with Server(*serve) as server:
                assert live.wait(30) == 1
                assert "ROLLBACK: the log has 7 records, but once had 11" in live.stderr.read()
                play_and_seal(server, 6)
                assert "FORK" in run(*monitor, "--once", expect=1).stderr
        finally:
            live.kill()
    sizes = [path.read_text().splitlines()[1] for path in (kept, tmp_path / "checkpoint.conflict")]
    assert sizes == ["11", "14"]


def test_a_feed_over_grpc_gives_each_record_once_across_a_restart(postgres_site):
    serve = [*postgres_site.flags, "--grpc-listen", f"127.0.0.1:{free_port()}"]
    with Connection(serve[-1], timeout=60) as connection:
        feed = (record for message in stream_records(connection, follow=True) for record in message.records)
        with Server(*serve) as server:
            rounds = play_and_seal(server, 2)
            seen = [next(feed) for _ in range(7)]
        assert server.process.returncode == 0
        with Server(*serve) as server:
            rounds += play_and_seal(server, 2)
            seen += [next(feed) for _ in range(2)]
            feed.close()
            request = audit_pb2.StreamRecordsRequest(start_index=3, previous_leaf_hash=seen[1].leaf_hash)
            error = refused(lambda *given, **more: list(connection.audit.StreamRecords(*given, **more)), request)
    assert [record.index for record in seen] == list(range(9))
    assert [record.receipt for record in seen[5:]] == [each.receipt for each in rounds]
    assert error.reason == "LOG_REWOUND"
