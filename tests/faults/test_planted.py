"""The harness fails when the service is wrong."""

import re

import pytest

from tests.faults import planted
from tests.faults.harness import Broken, Harness
from tests.faults.network_faults import cut_before_commit
from tests.faults.restore_faults import restore_and_restart
from tests.faults.wallet import kills
from tests.support.forks import Variant


@pytest.mark.parametrize(
    ("bug", "fault", "check"),
    [
        ("answer_without_commit", cut_before_commit, "rounds_are_kept"),
        ("ignore_restores", restore_and_restart, "seeds_are_dealt_once"),
    ],
)
def test_a_planted_bug_is_found(bug, fault, check):
    with Harness(1, Variant((planted.__file__, bug))) as harness:
        harness.inject(fault)
        with pytest.raises(Broken) as broken:
            harness.check()
    assert check in broken.value.found


def test_a_planted_bug_in_each_step_of_a_wager_is_found():
    faults = {
        "unowned": kills.kill_after_debit,
        "renamed": kills.kill_after_debit,
        "unqueued": kills.kill_after_round,
        "unrepeated": kills.kill_before_bet,
    }
    with Harness(1, Variant((planted.__file__, "spoil_each_step_of_a_wager"))) as harness:
        for bug, fault in faults.items():
            harness.inject(fault, bug)
        with pytest.raises(Broken) as broken:
            harness.check()
    found = broken.value.found
    assert found.keys() == {"wallet_balances_add_up", "debits_are_settled_once"}
    assert {re.search("[a-z]+", each)[0] for each in found["debits_are_settled_once"]} == faults.keys()
