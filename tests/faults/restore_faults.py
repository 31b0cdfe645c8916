"""An old backup is restored. Rounds are lost: that must be reported, and no seed that was seen dealt again."""

import hashlib
import json
import shutil
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial

from baccarat.v1 import game_pb2
from tests.faults.calls import cancel_of, is_answer, new_slip
from tests.faults.harness import in_parallel
from tests.faults.history import ROUND
from tests.support.server import run
from tests.support.waiting import wait_until


def restore_and_restart(harness):
    """No process remembers the lost rounds, and one replica is even let play before the recovery."""
    careful, careless = harness.two_replicas()
    with restored(harness, stopping=harness.replicas) as lost:
        flags = [*careful.flags, "--grpc-listen", "127.0.0.1:0", "--checkpoint", harness.monitor.file]
        refused, _ = in_parallel(lambda act: act(), [lambda: run("serve", *flags, expect=2), careless.start])
        assert "baccarat recover" in refused.stderr
        tempted = _bet_on_seen_seeds(harness, lost)
        recover(harness, lost)
        harness.start(careful)
        retry(harness, lost)
    return f"{len(lost)} rounds lost and reported; {tempted} seen seeds came back, and were bet on"


def restore_under_replicas(harness):
    with restored(harness, stopping=[]) as lost:
        slip = new_slip(harness.random, table_id="host")
        for replica in harness.replicas:
            wait_until(partial(is_halted, harness, replica, slip))
            assert replica.probe("/readyz") == "halted"
        recover(harness, lost)
        wait_until(lambda: all(replica.probe("/readyz") == "ready" for replica in harness.replicas))
        assert is_answer(harness.insist("PlayRound", slip))
        retry(harness, lost)
    return f"{len(lost)} rounds lost and reported; both replicas halted, and resumed after `recover`"


@contextmanager
def restored(harness, stopping, host=None):
    """Gives the rounds that the restore has lost. The clients wait meanwhile."""
    history, databases = harness.history, harness.databases
    history.receipts, host = set(), host or databases.primary
    with ExitStack() as unused:
        # Nothing tells a replica that starts before the recovery that its open wagers have since been paid.
        with harness.load.paused() if stopping else nullcontext():
            backup = unused.push(host.backup())
        harness.play_on(100)
        with harness.load.paused():
            # What is about to be lost is checked while it can be.
            harness.check()
            history.expected.add("LOG_HALTED")
            for replica in stopping:
                replica.kill()
            databases.restore(host, backup)
            unused.pop_all()
            [(leaves,)], kept = databases.sql("SELECT count(*) FROM log_leaves"), databases.record_ids()
            lost = [entry for entry in harness.log if entry.id not in kept]
            size = min(leaves, harness.log.index(lost[0])) if lost else leaves
            history.rewind(lost, size)
            del harness.log[size:]
            yield [entry for entry in lost if entry.type == ROUND]
            history.expected.remove("LOG_HALTED")
            # They read the policy, with its new origin line, only at their start.
            in_parallel(lambda replica: replica.kill(), harness.replicas)
            in_parallel(harness.start, harness.replicas)


def is_halted(harness, replica, slip):
    outcome = harness.calls.send(replica, "PlayRound", slip)
    assert not is_answer(outcome), "a replica played on a log that it knew to be rolled back"
    return outcome.reason == "LOG_HALTED"


def _bet_on_seen_seeds(harness, lost):
    seen = {hashlib.sha256(bytes.fromhex(entry.seed)).hexdigest() for entry in lost}
    rows = harness.databases.sql("SELECT player_id, encode(commitment, 'hex') FROM players ORDER BY player_id")
    slips = []
    for number, (player_id, commitment) in enumerate(row for row in rows if row[1] in seen):
        slips.append(new_slip(harness.random, player_id, "host"))
        slips[-1].commitment = commitment if number % 2 else ""
    assert len(slips) > 1, "the backup should hold commitments whose seeds have since been revealed"
    harness.calls.settle_many(harness.random, slips)
    return len(slips)


def recover(harness, lost, then=None, *, is_log_whole=False):
    """`then` starts the replicas. The monitor must have objected, unless none has run or the log itself is whole."""
    monitor = harness.monitor
    if then or is_log_whole:
        monitor.kill()
    else:
        assert monitor.process.wait(60) == 1, monitor.complaint()
    folder = harness.folder / f"restore-{len(harness.abandoned)}"
    folder.mkdir()
    harness.abandoned.append(shutil.copy(monitor.file, folder / "checkpoint.txt"))
    database = ["--database-url", harness.databases.url, "--keys-file", harness.site.keys_file]
    flags = [*database]
    receipts, harness.history.receipts = harness.history.receipts, None
    for number, receipt in enumerate(receipts):
        (folder / str(number)).write_text(receipt, encoding="utf-8")
        flags += ["--receipt", number]
    report = json.loads(run("recover", *flags, "--checkpoint", monitor.file, "--yes", "--json", cwd=folder).stdout)
    assert sorted(each["record"]["round_id"] for each in report["lost_rounds"]) == sorted(each.id for each in lost)
    assert report["abandoned"] and not report["conflicts"]
    harness.witnesses.enrol(report["witness_log_line"].removeprefix("log "))
    _reconcile(harness, lost, folder / "statement.csv", database)
    harness.accepted += ["--accept-recovery", report["recovery_id"]]
    abandoned = monitor.file.read_bytes()
    if then:
        then()
    monitor.start(*harness.accepted)
    wait_until(lambda: monitor.size() and monitor.file.read_bytes() != abandoned, 60)


def _reconcile(harness, lost, file, database):
    rows = [f"{each.transaction_id},{each.key[0]},{each.cents},EUR\n" for each in harness.wallet.read_books()[1]]
    file.write_text("".join(["transaction_id,player_id,amount,currency\n", *rows]), encoding="utf-8")
    flags = [*database, "--units", "minor", "--settle", "--complete", "--yes", "--json"]
    # A win that has yet to be sent is a difference too, and stays one.
    report = json.loads(run("wallet", "reconcile", file, *flags, expect=(0, 1)).stdout)
    assert not report["frozen"]
    assert all(entry.id in str(report["differences"]) for entry in lost if entry.at_wallet)


def retry(harness, lost):
    """A host that sends a lost slip again must get neither a second round nor leave to refund."""
    slips = [new_slip(harness.random, entry.key[0], "host") for entry in lost[:100]]
    for slip, entry in zip(slips, lost, strict=False):
        slip.request_id = entry.key[1]
    results = harness.insist("PlayRounds", game_pb2.PlayRoundsRequest(slips=slips)).results
    assert {each.refusal.reason for each in results} == {"ROUND_LOST"}
    outcome = harness.insist("CancelRequest", cancel_of(slips[0]))
    assert not is_answer(outcome) and outcome.details["round_id"] == lost[0].id
