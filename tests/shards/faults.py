"""Faults in Citus's nodes, and those of the others that one meets there too."""

import time
from functools import partial

from baccarat.v1 import audit_pb2
from tests.faults import load_faults, network_faults, replica_faults, witnesses
from tests.faults.calls import is_answer, new_slip
from tests.faults.harness import in_parallel, must_land
from tests.faults.relay import committing_rounds, writing_leaves
from tests.faults.restore_faults import is_halted, recover, restored, retry
from tests.support.server import run
from tests.support.waiting import wait_until


def crash_worker(harness):
    """It goes as it commits rounds. The other workers' players play on, and their rounds are sealed."""
    cluster = harness.databases
    players = cluster.players_by_worker()
    worker = harness.random.choice(list(players))
    _crash(harness, worker, lambda link, data: link.upstream_port == worker.port and committing_rounds(link, data))
    started, own = time.monotonic(), players.pop(worker)
    for replica in harness.replicas:
        for others in players.values():
            played = harness.play(replica, harness.random.choice(others))
            harness.insist("GetProof", audit_pb2.GetProofRequest(round_id=played.round_id), replica)
    harness.figures["worker down"].append(time.monotonic() - started)
    assert all(replica.probe("/readyz") == "ready" for replica in harness.replicas)
    seconds = _restart(harness, worker, own[0])
    return f"{len(own)} players waited and the others played; served {seconds:.1f} s after its return"


def crash_coordinator(harness):
    """It goes as it seals a worker's records, which that worker still has in its queue."""
    coordinator = harness.databases.primary
    _crash(harness, coordinator, writing_leaves)
    for replica in harness.replicas:
        wait_until(lambda replica=replica: replica.probe("/readyz") == "no writable database")
    return f"crashed while sealing; served {_restart(harness, coordinator, None):.1f} s after its return"


def rebalance(harness):
    """The spare worker is added and given its share, or else drained and removed."""
    cluster, outcomes = harness.databases, harness.history.outcomes
    before, played = cluster.placements(), outcomes["played"]
    if is_leaving := cluster.spare in cluster.players_by_worker():
        cluster.sql("SELECT citus_drain_node('127.0.0.1', %s)", cluster.spare.port)
        cluster.sql("SELECT citus_remove_node('127.0.0.1', %s)", cluster.spare.port)
    else:
        cluster.sql("SELECT citus_add_node('127.0.0.1', %s)", cluster.spare.port)
        cluster.sql("SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count')")
    moved, played = cluster.placements() - before, outcomes["played"] - played
    must_land(moved and played, "no shard moved during play")
    return f"a worker was {'drained' if is_leaving else 'added'}: {len(moved)} shards moved during {played} rounds"


def restore_worker(harness):
    worker, players = harness.random.choice(list(harness.databases.players_by_worker().items()))
    with restored(harness, [], worker) as lost:
        _recover_under_replicas(harness, lost, players[0])
        retry(harness, lost)
    return f"{len(lost)} rounds lost and reported; both replicas halted, and resumed after `recover`"


def restore_worker_and_restart(harness):
    """No process remembers the lost rounds, and the replicas are given no checkpoint."""
    worker, players = harness.random.choice(list(harness.databases.players_by_worker().items()))
    with restored(harness, harness.replicas, worker) as lost:
        refused = run("serve", *harness.replicas[0].flags, "--grpc-listen", "127.0.0.1:0", expect=2)
        assert "baccarat recover" in refused.stderr
        recover(harness, lost, then=lambda: in_parallel(lambda each: each.start(), harness.replicas))
        harness.calls.settle_many(harness.random, [new_slip(harness.random, each, "host") for each in players])
        retry(harness, lost)
    return f"{len(lost)} rounds lost and reported; no replica would start before `recover`"


def restore_coordinator(harness):
    """The workers still have every round, so none is lost."""
    with restored(harness, []) as lost:
        assert not lost
        _recover_under_replicas(harness, lost, None)
    return "both replicas halted, and `recover` sealed the workers' records again"


def _crash(harness, node, moment):
    def crash(link, data):
        link.forward(data)
        harness.databases.crash(node)

    harness.relay_of(harness.two_replicas()[0]).trap(moment, crash)


def _restart(harness, node, player_id):
    recoveries = node.log().count("automatic recovery in progress")
    time.sleep(harness.random.uniform(0, 1))
    node.start()
    started = time.monotonic()
    for replica in harness.replicas:
        harness.play(replica, player_id)
    harness.seconds_to_serve()
    harness.figures["crash"].append(seconds := time.monotonic() - started)
    assert node.log().count("automatic recovery in progress") == recoveries + 1
    return seconds


def _recover_under_replicas(harness, lost, player_id):
    slip = new_slip(harness.random, player_id, "host")
    for replica in harness.replicas:
        wait_until(partial(is_halted, harness, replica, slip))
        assert replica.probe("/readyz") == "halted"
    recover(harness, lost, is_log_whole=player_id is not None)
    wait_until(lambda: all(replica.probe("/readyz") == "ready" for replica in harness.replicas))
    assert is_answer(harness.insist("PlayRound", slip))


NODE_FAULTS = (
    crash_worker,
    crash_coordinator,
    rebalance,
    restore_worker,
    restore_worker_and_restart,
    restore_coordinator,
)
REPLICA_FAULTS = (
    replica_faults.kill_replica,
    replica_faults.freeze_holding_players,
    replica_faults.freeze_holding_the_seal,
    replica_faults.rolling_restart,
    network_faults.cut_before_commit,
    network_faults.cut_after_commit,
    network_faults.commit_after_the_cut,
    network_faults.black_hole,
    network_faults.black_hole_amid_rounds,
    network_faults.black_hole_amid_leaves,
    witnesses.witnesses_down,
    load_faults.short_deadlines,
    load_faults.overload,
)
