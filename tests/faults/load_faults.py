"""Faults in the callers: impatience, and far too many of them."""

from random import Random

import psycopg

from baccarat.v1 import game_pb2
from tests.faults.calls import PATIENT_SECONDS, PLAYERS, cancel_of, is_answer, needs_retry, new_slip
from tests.faults.harness import in_parallel, must_land
from tests.faults.processes import MAX_QUEUED
from tests.support.waiting import wait_until

SHED = 'calls_total{call="PlayRound",code="RESOURCE_EXHAUSTED",reason="OVERLOADED"}'
LEFT = 'calls_total{call="PlayRound",code="CANCELLED"'
WAVES = 3
IMPATIENT_CLIENTS, CALLS_EACH = 7, 100


def short_deadlines(harness):
    victim, _ = harness.two_replicas()
    calls, memory, expired, played_unheard = harness.calls, [], 0, 0

    def hurry(random):
        slips = []
        for _ in range(CALLS_EACH):
            slip, seconds = new_slip(random, table_id="host"), random.uniform(0.001, 0.02)
            if random.random() < 0.2:
                calls.send(victim, "ListRounds", game_pb2.ListRoundsRequest(player_id=slip.player_id), seconds)
            elif needs_retry(calls.send(victim, "PlayRound", slip, seconds)):
                slips.append(slip)
        for slip in slips[:5]:
            calls.insist(random, "CancelRequest", cancel_of(slip))
        # The first attempt may still be on its way, so a refusal now would not be final.
        results = calls.settle_many(random, slips[5:], is_retry=True) if slips[5:] else []
        return len(slips), sum(each.repeated for each in results)

    left_before = _metric(victim, LEFT)
    for _ in range(WAVES):
        for missed, repeated in in_parallel(hurry, [Random(harness.random.random()) for _ in range(IMPATIENT_CLIENTS)]):
            expired, played_unheard = expired + missed, played_unheard + repeated
        memory.append(victim.memory_mib())
    left = _metric(victim, LEFT) - left_before
    must_land(left or played_unheard, "no deadline passed while the replica had the call")
    _check_room(harness, victim)
    harness.figures["memory"].append(memory[-1] - memory[0])
    total = WAVES * IMPATIENT_CLIENTS * CALLS_EACH
    return f"of {total} calls, {expired} slips timed out: {left:.0f} in the replica, and {played_unheard} had played"


def overload(harness):
    victim, _ = harness.two_replicas()
    memory, shed = [], []
    for _ in range(WAVES):
        shed.append(overload_wave(harness, victim))
        memory.append(victim.memory_mib())
    must_land(all(shed), "a wave was not shed")
    _check_room(harness, victim)
    harness.figures["memory"].append(memory[-1] - memory[0])
    return f"waves of twice the queue's size had {shed} shed"


def overload_wave(harness, victim):
    """Twice what the queue holds, while play is held up. A slip that is shed is never sent again."""
    calls, random = harness.calls, harness.random
    slips = [new_slip(random) for _ in range(2 * MAX_QUEUED * harness.databases.count_writers())]
    with psycopg.connect(harness.databases.url) as connection:
        connection.execute("LOCK players IN EXCLUSIVE MODE")
        shed_before = _metric(victim, SHED)
        begun = [calls.begin(victim, "PlayRound", slip, PATIENT_SECONDS) for slip in slips]
        wait_until(lambda: _metric(victim, SHED) > shed_before + MAX_QUEUED / 4 or not _metric(victim, "queued_slips"))
    outcomes = [finish() for finish in begun]
    if unknown := [slip for slip, each in zip(slips, outcomes, strict=True) if not is_answer(each) and each.unknown]:
        for start in range(0, len(unknown), 100):
            calls.settle_many(random, unknown[start : start + 100], is_retry=True)
    return sum(not is_answer(each) and each.reason == "OVERLOADED" for each in outcomes)


def _check_room(harness, victim):
    """If a call that left or was shed were still counted, a queue's worth of calls would no longer fit."""
    with harness.load.paused():
        wait_until(lambda: not _metric(victim, "queued_slips"))
        seats = [game_pb2.SeatPlayerRequest(player_id=PLAYERS[0])] * MAX_QUEUED
        outcomes = [finish() for finish in [harness.calls.begin(victim, "SeatPlayer", each, 60) for each in seats]]
    refused = [each for each in outcomes if not is_answer(each) and not each.unknown]
    assert not refused, f"{len(refused)} of {MAX_QUEUED} calls were refused, such as {refused[0]}"


def _metric(replica, start):
    lines = replica.probe("/metrics").splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"baccarat_{start}"))
