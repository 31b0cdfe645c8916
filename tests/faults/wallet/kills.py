"""A replica is killed at each step of a wager. `label` starts the ids of the players whose wagers it then has."""

import asyncio
import signal
import time
from copy import deepcopy
from random import Random

from starlette.responses import Response

from tests.faults.calls import WALLET_TABLE, cancel_of, is_answer, new_id, new_slip
from tests.faults.harness import must_land
from tests.faults.wallet.server import TIMEOUT_SECONDS
from tests.support.waiting import wait_until

SLIPS = 4


def kill_before_bet(harness, label="struck"):
    """The bets are still on their way, and each arrives just after its wager's first win or rollback."""
    return _kill_at(harness, label, "bet", is_taken=False)


def kill_after_debit(harness, label="struck"):
    return _kill_at(harness, label, "bet", is_taken=True)


def kill_after_round(harness, label="struck"):
    return _kill_at(harness, label, "win", is_taken=False)


def kill_after_win(harness, label="struck"):
    return _kill_at(harness, label, "win", is_taken=True)


def kill_after_cancellation(harness, label="struck"):
    return _kill_at(harness, label, "rollback", is_taken=False)


def kill_after_rollback(harness, label="struck"):
    return _kill_at(harness, label, "rollback", is_taken=True)


class _Strike:
    """The wallet's script. It leaves each player's first call of one step unanswered, and with the last it kills."""

    def __init__(self, victim, step, is_taken):
        self._victim, self._step, self._is_taken = victim, step, is_taken
        self._arrivals, self._late_bets, self.has_killed = {}, {}, False
        self.is_over = False

    @property
    def was_in_time(self):
        return max(self._arrivals.values()) - min(self._arrivals.values()) < TIMEOUT_SECONDS / 2

    async def __call__(self, call):
        player_id = call.fields["user"]
        if call.step != self._step or player_id in self._arrivals or self.is_over:
            response = call.carry_out()
            if call.step != "bet" and (late := self._late_bets.pop(player_id, None)):
                late.carry_out()
            # A debit that is not confirmed leads to a rollback.
            return Response(status_code=504) if (call.step, self._step) == ("bet", "rollback") else response
        self._arrivals[player_id] = time.monotonic()
        if self._is_taken:
            call.carry_out()
        elif call.step == "bet":
            self._late_bets[player_id] = call
        if len(self._arrivals) == SLIPS:
            self._victim.signal(signal.SIGKILL)
            self.has_killed = True
        await asyncio.sleep(TIMEOUT_SECONDS)
        return Response(status_code=504)


def _kill_at(harness, label, step, is_taken):
    victim, survivor = harness.two_replicas()
    _wait_for_the_wallet(harness)
    slips = [new_slip(harness.random, f"{label}-{new_id(harness.random)}", WALLET_TABLE) for _ in range(SLIPS)]
    strike = _Strike(victim, step, is_taken)
    harness.wallet.scripts |= {slip.player_id: strike for slip in slips}
    for finish in [harness.calls.begin(victim, "PlayRound", slip) for slip in slips]:
        finish()
    deadline = time.monotonic() + 2 * TIMEOUT_SECONDS
    wait_until(lambda: strike.has_killed or time.monotonic() > deadline)
    strike.is_over = True
    victim.signal(signal.SIGKILL)
    assert victim.wait() == -signal.SIGKILL

    # Callers do all that they may: one changes its slip, one sends it again, one cancels, and one walks away.
    changed, retried, cancelled, abandoned = slips
    changed = deepcopy(changed)
    changed.bets[0].stake += 20
    harness.insist("PlayRound", changed, survivor)
    outcome = harness.insist("PlayRound", retried, survivor)
    harness.insist("CancelRequest", cancel_of(cancelled), survivor)
    harness.start(victim)
    is_open = "SELECT FROM wagers WHERE player_id = %s AND ending IS NULL"
    wait_until(lambda: not harness.databases.sql(is_open, abandoned.player_id), 60)
    for slip in slips:
        harness.insist("CancelRequest", cancel_of(slip))
    must_land(strike.has_killed and strike.was_in_time, "the calls did not reach the wallet together")
    must_land(is_answer(outcome) == (step != "rollback"), "the retry came too late")
    return f"killed with {SLIPS} {step}s {'taken and not answered' if is_taken else 'that the wallet never got'}"


def _wait_for_the_wallet(harness):
    """A replica that has seen it down turns slips away until one gets through."""
    random = Random(harness.random.random())

    def plays(replica):
        slip = new_slip(random, f"guest-{new_id(random)}", WALLET_TABLE)
        return is_answer(harness.calls.settle(random, slip, harness.calls.send(replica, "PlayRound", slip)))

    for replica in harness.replicas:
        wait_until(lambda replica=replica: plays(replica), 60)
