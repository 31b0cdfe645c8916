"""When unplayed slips are enough for a warning."""

import pytest

from baccarat.client.ledger import WINDOW_SLIPS, Ledger
from tests.support.ledgers import CASES, unplayed


@pytest.mark.parametrize("name", CASES)
def test_the_stated_rates(name):
    slips, warns = CASES[name]
    ledger = Ledger()
    for slip in slips:
        ledger.add("alice", unplayed(**slip))
    assert bool(ledger.tally("alice").warning) is warns
    assert ledger.tally("bob").unplayed == ()


def test_a_slip_is_forgotten_once_it_leaves_the_window():
    ledger = Ledger()
    ledger.add("alice", unplayed("a", unproved=True))
    for _ in range(WINDOW_SLIPS - 1):
        ledger.add("alice", None)
    assert ledger.tally("alice").warning
    ledger.add("alice", None)
    assert ledger.slips == {}
