"""Every fault once, on one installation, with the promises checked after each."""

from contextlib import closing

import pytest

from tests.faults.catalogue import FAULTS, WAGER_KILLS, WALLET_FAULTS
from tests.faults.harness import Shared, in_parallel
from tests.faults.restore_faults import restore_under_replicas
from tests.support.forks import Variant

SEED = 1


@pytest.fixture(scope="module")
def shared():
    with closing(Shared(SEED, command=Variant())) as opened:
        yield opened


@pytest.mark.parametrize("fault", FAULTS)
def test_the_promises_hold_through(fault, shared):
    def inject_and_check(harness):
        print(harness.inject(fault))
        harness.check()

    shared.run(inject_and_check)


@pytest.mark.parametrize("faults", [WALLET_FAULTS, WAGER_KILLS], ids=["wallet faults", "wager kills"])
def test_the_money_is_right_after(faults, shared):
    """One check for all, since each must wait for leases and retries."""

    def inject_and_check(harness):
        for fault in faults:
            print(harness.inject(fault))
        harness.check()

    shared.run(inject_and_check)


def test_the_audit_passes_afterwards_but_only_if_each_restore_is_accepted(shared):
    def audit(harness):
        if not harness.accepted:
            harness.inject(restore_under_replicas)
        harness.check(from_start=True)
        with harness.load.paused():
            told, untold = in_parallel(lambda flags: harness.audit(*flags), [harness.accepted, harness.accepted[:-2]])
        assert told["passed"], told["findings"]
        assert told["sealed_checked"] >= len(harness.log)
        assert not untold["passed"]

    shared.run(audit)
