"""Each check passes a true history, and fails a doctored one."""

from copy import deepcopy

import pytest

from baccarat.v1 import audit_pb2, game_pb2
from tests.faults.checks import CHECKS, violations
from tests.faults.harness import Harness
from tests.faults.history import ROUND, Failure, History
from tests.faults.wallet.faults import time_out_after_debit
from tests.support.forks import Variant
from tests.support.waiting import wait_until

DOCTORINGS = []


@pytest.fixture(scope="module")
def truth():
    with Harness(2, Variant()) as harness:
        harness.inject(time_out_after_debit)
        history = harness.history
        wait_until(lambda: history.cancelled and len(history.checkpoints) > 1 and credits_round(history), 120)
        with harness.load.paused():
            stored = harness.read_stored()
            names = ("attempts", "rounds", "cancelled", "transfers", "refunds", "checkpoints", "surprises")
            names += ("newest_size",)
            return {name: deepcopy(getattr(history, name)) for name in names}, stored


def credits_round(history):
    answered = [entry for answers in list(history.rounds.values()) for entry in list(answers)]
    return next((entry for entry in answered if entry.change), None)


def line_of(stored, step):
    return next(line for line in stored.statement if line.step == step)


def fails(check):
    def register(doctor):
        DOCTORINGS.append(pytest.param(doctor, check, id=doctor.__name__))

    return register


def rewrite(stored, entry, **changes):
    stored.log[stored.log.index(entry)] = entry._replace(**changes)


@fails("rounds_are_kept")
def a_row_is_missing(history, stored, entry):
    stored.rounds.remove((entry.key, entry.id))


@fails("rounds_are_kept")
def a_slip_has_two_rows(history, stored, entry):
    stored.rounds.append((entry.key, "another"))


@fails("rounds_are_kept")
def a_round_is_logged_twice(history, stored, entry):
    stored.log.append(entry)


@fails("rounds_are_kept")
def a_round_has_changed(history, stored, entry):
    rewrite(stored, entry, leaf_hash=bytes(32))


@fails("rounds_are_kept")
def a_retry_got_another_round(history, stored, entry):
    history.rounds[entry.key].add(entry._replace(id="another"))


@fails("no_round_is_unwanted")
def a_cancelled_slip_played(history, stored, entry):
    request = game_pb2.CancelRequestRequest(player_id=entry.key[0], request_id=entry.key[1])
    history.record("CancelRequest", request, game_pb2.CancelRequestResponse(cancelled=True), 0)


@fails("no_round_is_unwanted")
def a_refused_slip_played(history, stored, entry):
    slip = game_pb2.PlayRoundRequest(player_id="alice", request_id="shed")
    history.record("PlayRound", slip, Failure("OVERLOADED", False, {}), 0)
    stored.rounds.append((("alice", "shed"), "another"))


@fails("no_round_is_unwanted")
def a_slip_that_nobody_sent_played(history, stored, entry):
    stored.rounds.append((("alice", "unsent"), "another"))


@fails("no_round_is_unwanted")
def a_lost_slip_played_again(history, stored, entry):
    history.lost[entry.key] = entry._replace(id="lost", seed="lost")


@fails("balances_add_up")
def a_balance_is_off_by_one(history, stored, entry):
    stored.balances[entry.key[0]] += 1


@fails("balances_add_up")
def an_acknowledged_transfer_moved_nothing(history, stored, entry):
    history.transfers["alice", "forgotten"] = 100


@fails("balances_add_up")
def a_record_shows_the_wrong_balance(history, stored, entry):
    rewrite(stored, entry, balance=entry.balance + 1)


@fails("wallet_balances_add_up")
def the_wallet_is_off_by_a_cent(history, stored, entry):
    stored.wallet_balances[line_of(stored, "win").key[0]] += 1


@fails("debits_are_settled_once")
def a_round_was_paid_and_refunded(history, stored, entry):
    stored.statement.append(line_of(stored, "win")._replace(step="rollback"))


@fails("debits_are_settled_once")
def a_debit_was_never_refunded(history, stored, entry):
    stored.statement.remove(line_of(stored, "rollback"))


@fails("debits_are_settled_once")
def a_round_was_played_for_free(history, stored, entry):
    free = line_of(stored, "win").key
    stored.statement = [line for line in stored.statement if line.key != free]


@fails("seeds_are_dealt_once")
def two_stored_rounds_share_a_seed(history, stored, entry):
    rewrite(stored, next(each for each in stored.log if each.type == ROUND and each != entry), seed=entry.seed)


@fails("seeds_are_dealt_once")
def a_lost_rounds_seed_came_back(history, stored, entry):
    history.lost["alice", "lost"] = entry._replace(id="lost")


@fails("checkpoints_are_consistent")
def the_log_was_reordered(history, stored, entry):
    stored.log[:2] = reversed(stored.log[:2])


@fails("checkpoints_are_consistent")
def the_log_was_cut_back(history, stored, entry):
    del stored.log[history.newest_size - 1 :]


@fails("answers_are_expected")
def a_checkpoint_went_backwards(history, stored, entry):
    older = audit_pb2.GetCheckpointResponse(checkpoint="origin\n0\nAAAA\n")
    history.record("GetCheckpoint", audit_pb2.GetCheckpointRequest(), older, history.newest_size)


@fails("answers_are_expected")
def an_answered_round_was_denied(history, stored, entry):
    history.record("GetRound", game_pb2.GetRoundRequest(round_id=entry.id), Failure("ROUND_NOT_FOUND", False, {}), 0)


@fails("answers_are_expected")
def the_service_failed(history, stored, entry):
    history.record("PlayRound", game_pb2.PlayRoundRequest(), Failure("INTERNAL_ERROR", True, {}), 0)


def test_a_true_history_passes(truth):
    told, stored = deepcopy(truth)
    assert violations(History(**told), stored) == {}


@pytest.mark.parametrize(("doctor", "check"), DOCTORINGS)
def test_a_doctored_history_fails(truth, doctor, check):
    told, stored = deepcopy(truth)
    history = History(**told)
    doctor(history, stored, credits_round(history))
    assert check in violations(history, stored)


def test_every_check_has_been_made_to_fail():
    assert {each.values[1] for each in DOCTORINGS} == {check.__name__ for check in CHECKS}
