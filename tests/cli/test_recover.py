"""A backup restored under a running service, and under one that starts."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from baccarat import Cause, Checkpoint
from baccarat.client.connection import Connection
from tests.support.audits import findings_of, play_some, recoveries_of
from tests.support.calls import play_request, refused
from tests.support.ports import ask
from tests.support.postgres import Postgres
from tests.support.server import Server, run
from tests.support.site import Site, buy_in, cause_of, slip
from tests.support.waiting import wait_until


async def test_recover_reports_the_loss_and_bars_its_request_ids(site, postgres, tmp_path):
    kept, export = tmp_path / "kept" / "checkpoint", tmp_path / "export.jsonl"
    kept.parent.mkdir()
    async with site.open() as house:
        await play_some(house, 3)
        seat = await house.seat_player("alice")
    restored = Site(
        shutil.copytree(site.data_dir, tmp_path / "restored"),
        site.url and postgres.url(postgres.create_database(site.url.rpartition("/")[2])),
    )
    async with site.open() as house:
        lost = [(await house.play(slip(player_id, request_id="lost"))).round for player_id in ("alice", "new")]
        await house.cancel_request("alice", "refunded")
        await house.transfer(buy_in(request_id="deposit"))
    with Server(*site.flags, "--checkpoint", kept.parent) as server:
        run("export", "--server", server.address, "--output", export)
        run("monitor", "--server", server.address, "--key", site.key, "--checkpoint", kept, "--once")

    evidence = ["--checkpoint", kept, "--receipt", export]
    start = run(
        "serve",
        *restored.flags,
        "--grpc-listen=127.0.0.1:0",
        "--http-listen=off",
        "--checkpoint",
        kept.parent,
        expect=2,
    )
    assert "rolled back" in start.stderr and "baccarat recover" in start.stderr
    shown = run("recover", *restored.flags, *evidence, expect=2)
    assert all(each.round_id in shown.stdout for each in lost)
    assert 'player_id "alice", request_id "deposit", kind "buy-in", change 1000' in shown.stdout
    assert (restored.count("recoveries"), "add --yes" in shown.stderr) == (0, True)
    done = json.loads(run("recover", *restored.flags, *evidence, "--yes", "--json").stdout)
    assert [each["record"] for each in done["lost_rounds"]] == [each.receipt.record for each in lost]
    again = json.loads(run("recover", *restored.flags, "--receipt", export, "--json", expect=2).stdout)
    assert (again["lost_rounds"], again["lost_others"], again["already_recorded"]) == ([], [], restored.count("losses"))

    async with restored.open(checkpoints=[Checkpoint.parse(kept.read_text())]) as house:
        for player_id in ("alice", "new"):
            assert await cause_of(house.play(slip(player_id, request_id="lost"))) is Cause.ROUND_LOST
            assert await cause_of(house.cancel_request(player_id, "lost")) is Cause.ROUND_LOST
        assert await cause_of(house.play(slip(request_id="refunded"))) is Cause.REQUEST_CANCELLED
        assert await cause_of(house.play(slip(commitment=seat.commitment))) is Cause.COMMITMENT_STALE

    accept = ["--accept-recovery", done["recovery_id"]]
    audit = ["audit", *restored.flags, "--key", site.key]
    assert " ".join(accept) in run(*audit, expect=1).stdout
    run(*audit, *evidence, *accept)
    with Server(*restored.flags, "--checkpoint", kept) as server:
        monitor = ["monitor", "--server", server.address, "--key", site.key, "--checkpoint", kept, "--once"]
        assert " ".join(accept) in run(*monitor, expect=1).stderr
        run(*monitor, *accept)
        # What was accepted excuses that one checkpoint, and no other break.
        kept.write_text(Checkpoint.sign(5, bytes(32), site.keyring.checkpoint_keys).text)
        assert "FORK" in run(*monitor, *accept, expect=1).stderr
    assert "forked" in run(*audit, "--checkpoint", kept, *accept, expect=1).stdout


async def test_ids_used_again_are_named_and_only_recorded_losses_are_excused(sqlite_site, tmp_path):
    site, kept, withheld = sqlite_site, tmp_path / "receipts.jsonl", tmp_path / "withheld.json"
    restored = Site(shutil.copytree(site.data_dir, tmp_path / "restored"))
    async with site.open() as house:
        played = (await house.play(slip(request_id="played"))).round
        cancelled = await house.cancel_request("alice", "refunded")
        withheld.write_text(str((await house.transfer(buy_in())).receipt))
    kept.write_bytes(f"{played.receipt}\r\n\r\n{cancelled.receipt}\r\n".encode("utf-16"))
    async with restored.open() as house:
        await house.play_many([slip(request_id="played"), slip(request_id="refunded")])

    shown = run("recover", *restored.flags, "--receipt", kept, "--close", "--yes").stdout
    assert "2 records lost, whose request id has been USED AGAIN" in shown
    assert "wallet" not in shown
    assert played.round_id in shown and 'request_id "refunded"' in shown
    audit = ["audit", *restored.flags, "--key", site.key, "--accept-recovery", *recoveries_of(restored)]
    run(*audit, "--receipt", kept)
    assert "is not in the database" in run(*audit, "--receipt", withheld, expect=1).stdout
    async with restored.open() as house:
        assert await cause_of(house.play(slip())) is Cause.TABLE_CLOSED
    kept.write_text(f"{played.receipt}\n{str(cancelled.receipt)[:50]}")
    assert "line 2: the JSON is empty or cut off" in run("recover", *restored.flags, "--receipt", kept, expect=2).stderr


@pytest.mark.unsharded
def test_a_halted_replica_resumes_after_recover(postgres_site, postgres):
    site, dump = postgres_site, postgres.data_dir.parent / "recover.dump"
    with Server(*site.flags) as server, Connection(server.address) as connection:
        connection.game.PlayRound(play_request())
        postgres.run("pg_dump", "--format=custom", f"--file={dump}", site.url)
        lost = connection.game.PlayRound(play_request()).round
        assert ask(server, "grpc", "GetProof", {"round_id": lost.round_id}).code == "OK"
        postgres.run("pg_restore", "--clean", "--single-transaction", f"--dbname={site.url}", dump)
        wait_until(lambda: ask(server, "grpc", "GetCheckpoint").reason == "LOG_HALTED")
        assert refused(connection.game.PlayRound, play_request()).reason == "LOG_HALTED"
        wait_until(lambda: '"checkpoint": "baccarat.example/test' in server.log())
        assert "No --receipt was given" in run("recover", *site.flags, "--yes").stdout
        played = connection.call(connection.game.PlayRound, play_request()).round
    assert (played.number, played.fairness.server_seed != lost.fairness.server_seed) == (lost.number, True)
    assert findings_of(site) == []


def test_a_recovery_that_no_standby_confirmed_is_not_reported_as_done(tmp_path):
    cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    with Postgres() as postgres, ThreadPoolExecutor() as pool:
        site = Site(tmp_path, postgres.url(postgres.create_database()))
        run("migrate", *site.flags)
        with psycopg.connect(site.url, autocommit=True) as operator:
            operator.execute("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
        postgres.stop()
        postgres.start()
        recovering = pool.submit(run, "recover", *site.flags, "--yes", expect=2)
        with psycopg.connect(site.url, autocommit=True) as operator:
            wait_until(lambda: operator.execute(cancel).fetchall())
        printed = recovering.result()
    assert "a failover may undo the change" in printed.stderr and "Recovered" not in printed.stdout
