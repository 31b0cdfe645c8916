"""What only Citus can do to a house: a worker that is down, restored alone, added, or given other shards."""

import asyncio
import json

import pytest

from baccarat import Cause, StoreError
from baccarat.store.batch import LOCK_SHARD_PLAYERS
from baccarat.store.errors import StoreUnavailable
from baccarat.store.opening import open_store
from baccarat.store.store import Lane
from tests.support.audits import findings_of, recoveries_of
from tests.support.citus import sql
from tests.support.server import run
from tests.support.site import cause_of, slip
from tests.support.waiting import until

PLAYERS = [f"player-{number}" for number in range(12)]


def players_on(cluster, database, worker):
    return [each for each in PLAYERS if cluster.worker_of(database, each) is worker]


async def play_all(house, players=PLAYERS):
    played = [each.round for each in await asyncio.gather(*(house.play(slip(each)) for each in players))]
    return [await house.get_evidence(each.round_id) for each in played]


def recover(site, evidence):
    files = [site.data_dir / f"kept-{number}.json" for number in range(len(evidence))]
    for file, document in zip(files, evidence, strict=True):
        file.write_text(json.dumps(document.to_json()))
    return run("recover", *site.flags, *(f"--receipt={file}" for file in files), "--yes").stdout


async def test_a_batch_commits_on_one_worker(cluster, database, site):
    for node in cluster.nodes:
        node.settings["log_statement"] = "all"
        node.reload()
    async with site.open() as house:
        before = [len(node.log()) for node in cluster.nodes]
        await play_all(house)
        await house.play_many([slip(each) for each in PLAYERS * 3])
    assert not any(
        "PREPARE TRANSACTION" in node.log()[start:] for node, start in zip(cluster.nodes, before, strict=True)
    )
    assert all(LOCK_SHARD_PLAYERS.partition("(")[0] in worker.log() for worker in cluster.workers)
    assert (site.count("rounds"), site.count("shard_queue"), findings_of(site)) == (48, 0, [])


async def test_when_the_coordinators_connection_fails_the_workers_idle_ones_are_not_tried(site):
    """Behind a network that was down they would be silent, and each would take 5 s to show it."""

    def process_id(connection):
        return connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()

    def end_itself(connection):
        connection.exec_driver_sql("SELECT pg_terminate_backend(pg_backend_pid())")

    async with open_store(site.location) as store:
        worker = store.on(store.server_of("alice"))
        before = await worker.run(Lane.WRITE, process_id)
        assert await worker.run(Lane.WRITE, process_id) == before
        with pytest.raises(StoreUnavailable):
            await store.run(Lane.WRITE, end_itself)
        assert await worker.run(Lane.WRITE, process_id) != before


async def test_a_worker_that_is_down_stops_only_its_own_players(cluster, database, site):
    up, down = (players_on(cluster, database, worker) for worker in cluster.workers)
    async with site.open() as house:
        await play_all(house)
    cluster.workers[1].stop("immediate")
    async with site.open() as house:
        assert await cause_of(house.play(slip(down[0]))) is Cause.OUTCOME_UNKNOWN
        assert all(each.proof for each in await play_all(house, up))
        assert (house.health.unfit, house.health.workers_down) == (None, 1)
        await house.set_table_status(None, is_open=False, reason="a worker is down")
        assert await cause_of(house.play(slip(up[0]))) is Cause.TABLE_CLOSED
        await house.set_table_status(None, is_open=True, reason="it is back")
        await asyncio.to_thread(cluster.workers[1].start)
        await play_all(house)
    assert findings_of(site) == []


@pytest.mark.parametrize("is_running", [True, False], ids=["under a replica", "with none running"])
async def test_a_worker_restored_alone_halts_until_recovery(cluster, database, site, is_running):
    worker = cluster.workers[0]
    own = players_on(cluster, database, worker)

    async def lose_rounds(house):
        await play_all(house)
        backup = await asyncio.to_thread(worker.backup)
        return backup, await play_all(house)

    async def check_recovered(house):
        for document in kept:
            again = slip(document.receipt.record["player_id"], request_id=document.receipt.record["request_id"])
            if again.player_id in own:
                assert await cause_of(house.play(again)) is Cause.ROUND_LOST
            else:
                assert (await house.play(again)).repeated
        seeds = [each.receipt.record["server_seed"] for each in (*kept, *await play_all(house))]
        assert len(set(seeds)) == len(seeds)

    async with site.open() as house:
        backup, kept = await lose_rounds(house)
        if is_running:
            worker.restore(backup)
            assert await cause_of(house.play(slip(own[0]))) is Cause.LOG_HALTED
            assert f"A worker lacks {len(own)} records" in await asyncio.to_thread(recover, site, kept)
            await until(lambda: not house.health.halted)
            await check_recovered(house)
    if not is_running:
        worker.restore(backup)
        with pytest.raises(StoreError, match="has been rolled back"):
            async with site.open():
                pass
        recover(site, kept)
        async with site.open() as house:
            await check_recovered(house)
    assert findings_of(site, accepted=recoveries_of(site), documents=kept) == []


async def test_a_coordinator_restored_alone_halts_and_then_seals_every_round_again(cluster, site):
    async with site.open() as house:
        await play_all(house)
        backup = await asyncio.to_thread(cluster.coordinator.backup)
        kept = await play_all(house) + await play_all(house)
    cluster.coordinator.restore(backup)
    with pytest.raises(StoreError, match="the log has been rolled back"):
        async with site.open():
            pass
    recover(site, kept)
    async with site.open() as house:
        await play_all(house)
    assert findings_of(site, accepted=recoveries_of(site), documents=kept) == []


async def test_a_worker_is_added_and_shards_are_rebalanced_during_play(cluster, database, site):
    def rebalance():
        worker = cluster.add_worker(database)
        sql(cluster.coordinator, database, "SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count')")
        return worker

    async with site.open() as house:
        moving, rounds = asyncio.create_task(asyncio.to_thread(rebalance)), 0
        while not moving.done():
            results = await house.play_many([slip(each) for each in PLAYERS * 2])
            assert [each for each in results if isinstance(each, Exception)] == []
            rounds += len(results)
            await asyncio.sleep(0.05)
        assert players_on(cluster, database, await moving)
        await play_all(house)
    assert (site.count("rounds"), findings_of(site)) == (rounds + len(PLAYERS), [])
