"""Every fault that Citus can meet, on one installation, with the promises checked after each."""

from contextlib import closing

import pytest

from tests.faults.catalogue import WAGER_KILLS, WALLET_FAULTS
from tests.faults.harness import Shared
from tests.shards.cluster import Cluster
from tests.shards.faults import NODE_FAULTS, REPLICA_FAULTS, rebalance

# The second rebalance undoes the first.
GROUPS = {fault.__name__: [fault] for fault in (*NODE_FAULTS, *REPLICA_FAULTS)} | {
    "drain": [rebalance],
    "wallet faults": WALLET_FAULTS,
    "wager kills": WAGER_KILLS,
}


@pytest.fixture(scope="module")
def shared():
    with closing(Shared(1, databases=Cluster)) as opened:
        yield opened


@pytest.mark.parametrize("faults", GROUPS.values(), ids=GROUPS)
def test_the_promises_hold_through(faults, shared):
    def inject_and_check(harness):
        for fault in faults:
            print(harness.inject(fault))
        harness.check()

    shared.run(inject_and_check)


def test_the_audit_passes_afterwards_during_play(shared):
    def audit(harness):
        harness.check(from_start=True)
        verdict = harness.audit(*harness.accepted)
        assert verdict["passed"], verdict["findings"]
        assert verdict["sealed_checked"] >= len(harness.log)

    shared.run(audit)
