"""Rules of play that need no database."""

import os

import pytest

from baccarat import Cause, Period, Refusal
from baccarat.game.terms import Wallet
from baccarat.machine.accounts import ExclusionOrder, LimitOrder, PlayerStatusOrder
from baccarat.machine.decide import decide
from baccarat.machine.play import CancelOrder, PlayOrder
from baccarat.machine.state import ServedTable, Setting
from tests.machine.simulation import SECRETS, TABLES, Database
from tests.support.site import ORIGIN, slip, table_like


class Machine:
    def __init__(self):
        self.database, self.now_us, self.closed = Database(), 10**15, set()

    def run(self, *orders):
        """One batch."""
        snapshot = self.database.read([each.claim for each in orders], (), "first", self.now_us)
        self.database.write(decision := decide(orders, Setting(SECRETS, os.urandom, self.closed), snapshot))
        self.now_us += 1000
        return decision.results


@pytest.fixture
def machine():
    return Machine()


def playing(player_id="alice", table=TABLES["host"], **more):
    return PlayOrder(slip(player_id, **{"table_id": "host", **more}), table)


def cancelling(player_id, request_id):
    return CancelOrder(ORIGIN, player_id, request_id, "test")


def test_a_request_id_with_another_slip_names_the_field(machine):
    [first] = machine.run(playing(request_id="once"))
    for change, field in [
        ({"stakes": {"banker": 120}}, "bets[0].stake"),
        ({"stakes": {"banker": 30}}, "bets[0].stake"),
        ({"stakes": {"banker": 100, "tie": 20}}, "bets"),
        ({"table_id": "nowhere", "table": Refusal(Cause.TABLE_NOT_FOUND, "no such table")}, "table_id"),
        ({"client_seed": "x"}, "client_seed"),
        ({"commitment": first.round.fairness.commitment}, "commitment"),
    ]:
        [refusal] = machine.run(playing(request_id="once", **change))
        assert (refusal.cause, refusal.field) == (Cause.REQUEST_ID_REUSED, field)
    assert len(machine.database.losses["alice"]) == 1


def test_of_a_slip_and_its_cancellation_in_one_batch_the_first_decides(machine):
    played, late = machine.run(playing(request_id="a"), cancelling("alice", "a"))
    assert late.round == played.round
    early, refusal = machine.run(cancelling("bob", "a"), playing("bob", request_id="a"))
    assert (early.cancelled, refusal.cause) == (True, Cause.REQUEST_CANCELLED)


def test_a_table_can_space_a_players_rounds(machine):
    slow = ServedTable.of(table_like("host", min_interval_ms=600_000))
    first = playing(table=slow)
    results = machine.run(first, playing(table=slow), first, playing("bob", slow), playing())
    assert [getattr(each, "cause", None) for each in results] == [None, Cause.TOO_SOON, None, None, None]
    assert 0 < int(machine.run(playing(table=slow))[0].details["retry_after_ms"]) <= 600_000
    machine.now_us += 600_000_000
    assert machine.run(playing(table=slow))[0].round.number == 3


def test_refusals_come_in_their_documented_order(machine):
    table = ServedTable.of(table_like("host", wallet=Wallet.CREDITS, min_interval_ms=3_600_000))
    machine.run(playing(), cancelling("alice", "gone"), LimitOrder("alice", Period.DAY, "", 0, "test"))
    machine.run(
        PlayerStatusOrder("alice", True, "test", "why"), ExclusionOrder("alice", machine.now_us + 10**6, "t", "")
    )
    machine.closed.add("host")
    asked = {"request_id": "gone", "stakes": {"tie": 30}, "rules_id": "old", "commitment": "0" * 64}

    def wait(seconds):
        machine.now_us += seconds * 10**6

    for cause, mend in [
        (Cause.STAKE_OFF_STEP, lambda: asked.update(stakes={"tie": 1000})),
        (Cause.REQUEST_CANCELLED, lambda: asked.pop("request_id")),
        (Cause.TABLE_CLOSED, machine.closed.clear),
        (Cause.PLAYER_EXCLUDED, lambda: wait(1)),
        (Cause.PLAYER_SUSPENDED, lambda: machine.run(PlayerStatusOrder("alice", False, "test", "why"))),
        (Cause.TOO_SOON, lambda: wait(3600)),
        (Cause.RULES_STALE, lambda: asked.pop("rules_id")),
        (Cause.COMMITMENT_STALE, lambda: asked.pop("commitment")),
        (Cause.LOSS_LIMIT_REACHED, lambda: (machine.run(LimitOrder("alice", Period.DAY, "", None, "t")), wait(86_400))),
        (Cause.CREDITS_TOO_FEW, lambda: None),
    ]:
        assert machine.run(playing(table=table, **asked))[0].cause is cause
        mend()
