"""Faults in PostgreSQL: crashes, failovers, and commits that the standby never gets."""

import json
import threading
import time
from contextlib import contextmanager, suppress

import grpc

from baccarat.v1 import audit_pb2, game_pb2, round_pb2
from tests.faults.calls import PATIENT_SECONDS, SPOTS, needs_retry
from tests.faults.databases import USER
from tests.faults.harness import POOL_SIZE, must_land
from tests.faults.relay import committing_rounds
from tests.support.waiting import wait_until

WAITING = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


def crash_database(harness):
    primary = harness.databases.primary
    harness.fill_pools()
    recoveries = primary.log().count("automatic recovery in progress")
    harness.databases.crash()
    _wait_until_unready(harness)
    time.sleep(harness.random.uniform(0, 1))
    primary.start()
    seconds = harness.seconds_to_serve()
    assert primary.log().count("automatic recovery in progress") == recoveries + 1
    harness.figures["crash"].append(seconds)
    return f"crashed under {2 * POOL_SIZE} connections; served {seconds:.1f} s after its return"


def promote_standby(harness):
    with harness.databases.standby():
        harness.play_on(50)
        harness.fill_pools()
        seconds = _fail_over(harness)
    return f"served {seconds:.1f} s after the promotion"


def demote_primary(harness):
    """The old primary stays up, read-only and ever more stale, with the replicas' connections open."""
    databases, old = harness.databases, harness.databases.primary
    with databases.standby():
        with harness.load.paused():
            harness.fill_pools()
        databases.configure("default_transaction_read_only", "on")
        _wait_until_unready(harness)
        writing = "SELECT FROM pg_stat_activity WHERE usename = %s AND xact_start < %s"
        [(now,)] = databases.sql("SELECT now()")
        wait_until(lambda: not databases.sql(writing, USER, now))
        databases.wait_for_standby()
        databases.configure("synchronous_standby_names", "")
        databases.promote()
        seconds = harness.seconds_to_serve()
        harness.play_on(50)
        played = harness.play(None)
        for replica in harness.replicas:
            request = game_pb2.GetRoundRequest(player_id=played.player_id, request_id=played.request_id)
            for finish in [harness.calls.begin(replica, "GetRound", request) for _ in range(6)]:
                finish()
        assert databases.sql("SELECT 1", host=old) == [(1,)]
    harness.figures["failover"].append(seconds)
    return f"the old primary still answered pings; served {seconds:.1f} s after the promotion"


def cancel_unreplicated_commit(harness):
    def cancel(trap):
        query = f"SELECT pg_cancel_backend(pid) {WAITING} AND client_port = %s"
        harness.databases.sql(query, trap.link.server_side_port)

    return _unreplicated(harness, cancel)


def time_out_unreplicated_commit(harness):
    """The replica's own time limit ends the wait."""
    return _unreplicated(harness, lambda trap: wait_until(lambda: harness.databases.stored(trap.round_ids), 60))


def restart_over_unreplicated_commit(harness):
    def restart(trap):
        harness.databases.crash()
        harness.databases.primary.start()

    return _unreplicated(harness, restart)


def _unreplicated(harness, end_the_wait):
    """Make rounds visible that the standby lacks, ask for them in every way, and then lose them in a failover."""
    databases = harness.databases
    with databases.standby() as replication:

        def hold(link, data):
            replication.black_hole()
            link.forward(data)

        trap = harness.relay_of(harness.two_replicas()[0]).trap(committing_rounds, hold)
        waits = f"SELECT {WAITING} AND client_port = {trap.link.server_side_port}"
        wait_until(lambda: databases.sql(waits) or not databases.holds(trap.link, "players"))
        was_hidden = not databases.stored(trap.round_ids)
        end_the_wait(trap)
        with _cancelling_waits(databases):
            wait_until(lambda: not databases.holds(trap.link, "players"))
            keys = databases.stored(trap.round_ids)
            asked = _ask_for(harness, keys[0]) if keys else 0
        _fail_over(harness)
    must_land(was_hidden and keys, "the COMMIT did not wait")
    assert not databases.stored(trap.round_ids)
    return f"{len(keys)} rounds were visible but unreplicated; {asked} calls showed none, and a failover lost them"


def _ask_for(harness, key):
    """Every answer would rest on what only the primary has, so none may come."""
    player_id, request_id = key
    databases = harness.databases
    round_id, slip = _read_slip(databases, key)
    wait_until(lambda: databases.sql("SELECT FROM log_leaves WHERE record_id = %s", round_id), 60)
    assert key not in harness.history.rounds, f"a client got round {round_id}, which no standby has"
    calls = {
        "PlayRound": slip,
        "CancelRequest": game_pb2.CancelRequestRequest(player_id=player_id, request_id=request_id),
        "SeatPlayer": game_pb2.SeatPlayerRequest(player_id=player_id),
        "GetRound": game_pb2.GetRoundRequest(player_id=player_id, request_id=request_id),
        "ListRounds": game_pb2.ListRoundsRequest(player_id=player_id),
        "ReplayRound": audit_pb2.ReplayRoundRequest(round_id=round_id),
        "GetProof": audit_pb2.GetProofRequest(round_id=round_id),
        "GetCheckpoint": audit_pb2.GetCheckpointRequest(),
        # Its refusal gives the log's size.
        "GetConsistencyProof": audit_pb2.GetConsistencyProofRequest(new_size=2**40),
    }
    for replica in harness.replicas:
        begun = {name: harness.calls.begin(replica, name, each, PATIENT_SECONDS) for name, each in calls.items()}
        for name, finish in begun.items():
            outcome = finish()
            assert needs_retry(outcome), f"{name} showed what no standby has: {outcome}"
        feed = replica.connection.audit.StreamRecords(audit_pb2.StreamRecordsRequest(), timeout=PATIENT_SECONDS)
        with suppress(grpc.RpcError):
            raise AssertionError(f"the feed showed what no standby has: {next(feed).checkpoint}")
    return 2 * (len(calls) + 1)


def _read_slip(databases, key):
    """A stored round's id, and the slip that played it."""
    query = """SELECT round_id::text, table_id, client_seed, CASE WHEN pinned THEN encode(commitment, 'hex') END,
        payouts, player_stake, banker_stake, tie_stake FROM rounds WHERE (player_id, request_id) = (%s, %s)"""
    [(round_id, table_id, client_seed, commitment, payouts, *stakes)] = databases.sql(query, *key)
    bets = [round_pb2.Bet(spot=spot, stake=stake) for spot, stake in zip(SPOTS, stakes, strict=True) if stake]
    bets += [round_pb2.Bet(spot_id=spot, stake=stake) for spot, stake, *_ in json.loads(payouts or "[]")]
    return round_id, game_pb2.PlayRoundRequest(
        player_id=key[0],
        request_id=key[1],
        table_id=table_id,
        bets=bets,
        client_seed=client_seed,
        commitment=commitment,
    )


@contextmanager
def _cancelling_waits(databases):
    """Each COMMIT returns at once, successful and unreplicated, so play and sealing run ahead of the standby."""
    stop = threading.Event()

    def cancel():
        while not stop.wait(0.03):
            databases.sql(f"SELECT pg_cancel_backend(pid) {WAITING}")

    thread = threading.Thread(target=cancel)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _fail_over(harness):
    harness.databases.crash()
    harness.databases.promote()
    seconds = harness.seconds_to_serve()
    harness.figures["failover"].append(seconds)
    return seconds


def _wait_until_unready(harness):
    for replica in harness.replicas:
        wait_until(lambda replica=replica: replica.probe("/readyz") == "no writable database")
        assert replica.probe("/livez") == "alive"
