"""The clients that play all through the faults. They share players, so the replicas contend for rows."""

import threading
import time
import traceback
from collections import deque
from contextlib import contextmanager
from random import Random

from baccarat.v1 import audit_pb2, game_pb2, player_pb2, support_pb2
from tests.faults.calls import (
    CURRENCIES,
    HANG_SECONDS,
    PLAYERS,
    cancel_of,
    is_answer,
    needs_retry,
    new_id,
    new_slip,
    new_transfer,
)
from tests.faults.history import key_of
from tests.support.waiting import wait_until

CLIENTS = 12
MEAN_PAUSE_SECONDS = 0.16
# Short, since a fault may need any player to play.
EXCLUSION_MS = 300


class Load:
    def __init__(self, calls, seed, table_ids):
        self._calls = calls
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._is_paused, self._busy = False, 0
        # Enough for each fault to meet calls, and little enough to share two cores. The soak asks for more.
        self.haste = 0.5
        clients = [Client(calls, Random(f"{seed}/{number}"), table_ids) for number in range(CLIENTS)]
        self._threads = [threading.Thread(target=self._run, args=[each], daemon=True) for each in clients]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        self._calls.closed = True
        for thread in self._threads:
            thread.join()

    @contextmanager
    def paused(self):
        """Inside, every slip and transfer of these clients is settled."""
        with self._lock:
            was_paused, self._is_paused = self._is_paused, True
        try:
            wait_until(lambda: not self._busy, 2 * HANG_SECONDS)
            yield
        finally:
            self._is_paused = was_paused

    def _run(self, client):
        while not self._stop.wait(client.random.uniform(0, 2 * MEAN_PAUSE_SECONDS / self.haste)):
            with self._lock:
                if self._is_paused:
                    continue
                self._busy += 1
            try:
                client.act()
            except Exception:
                self._calls.history.surprises.append(traceback.format_exc())
            finally:
                with self._lock:
                    self._busy -= 1


class Client:
    def __init__(self, calls, random, table_ids):
        self.calls, self.random, self._table_ids = calls, random, table_ids
        self._played = deque(maxlen=50)

    def act(self):
        weights = {
            self.play: 20,
            self.play_pinned: 15,
            self.play_many: 15,
            self.play_as_new_player: 2,
            self.play_off_step: 2,
            self.play_on_both_replicas: 6,
            self.race_a_cancel: 6,
            self.race_another_slip: 4,
            self.play_past_a_limit: 2,
            self.race_an_exclusion: 2,
            self.repeat: 6,
            self.transfer: 10,
            self.refund: 4,
            self.read_round: 10,
            self.read_checkpoint: 8,
        }
        self.random.choices(list(weights), list(weights.values()))[0]()

    def play(self, slip=None):
        slip = slip or self._new_slip()
        outcome = self.calls.settle(self.random, slip, self._send("PlayRound", slip))
        if is_answer(outcome) and outcome.HasField("round"):
            self._played.append(slip)
        return outcome

    def play_pinned(self):
        slip = self._new_slip()
        seat = self.calls.insist(self.random, "SeatPlayer", game_pb2.SeatPlayerRequest(player_id=slip.player_id))
        slip.commitment = seat.commitment
        outcome = self.play(slip)
        if not is_answer(outcome) and outcome.reason == "COMMITMENT_STALE":
            slip.commitment, slip.client_seed = outcome.details["commitment"], new_id(self.random)
            self.play(slip)

    def play_many(self):
        players = self.random.sample(PLAYERS, 20)
        slips = [self._new_slip(self.random.choice(players)) for _ in range(self.random.randint(2, 40))]
        self.calls.settle_many(self.random, slips)

    def play_as_new_player(self):
        self.play_on_both_replicas(self._new_slip(self._new_player()))

    def play_off_step(self):
        slip = self._new_slip()
        slip.bets[0].stake += 1
        self.play(slip)

    def play_on_both_replicas(self, slip=None):
        slip = slip or self._new_slip()
        attempts = [self.calls.begin(each, "PlayRound", slip) for each in self.calls.replicas if each.in_rotation]
        for outcome in [finish() for finish in attempts]:
            self.calls.settle(self.random, slip, outcome)

    def race_a_cancel(self):
        slip = self._new_slip()
        finish = self.calls.begin(self.calls.pick(self.random), "PlayRound", slip)
        self.calls.insist(self.random, "CancelRequest", cancel_of(slip))
        finish()
        self._send("PlayRound", slip)

    def race_another_slip(self):
        slips = [first := self._new_slip(), self._new_slip(first.player_id)]
        slips[1].request_id = slips[1].wallet_token = first.request_id
        attempts = [self.calls.begin(self.calls.pick(self.random), "PlayRound", slip) for slip in slips]
        outcomes = [finish() for finish in attempts]
        if any(map(needs_retry, outcomes)):
            self.calls.insist(self.random, "CancelRequest", cancel_of(first))

    def play_past_a_limit(self):
        player_id, table_id = self._new_player(), self.random.choice(list(CURRENCIES))
        limit = {"period": player_pb2.PERIOD_DAY, "amount": 400, "currency": CURRENCIES[table_id]}
        self.calls.insist(self.random, "SetLossLimit", player_pb2.SetLossLimitRequest(player_id=player_id, **limit))
        self.calls.settle_many(self.random, [new_slip(self.random, player_id, table_id) for _ in range(6)])

    def race_an_exclusion(self):
        slip = self._new_slip(self._new_player())
        exclusion = player_pb2.ExcludePlayerRequest(player_id=slip.player_id)
        exclusion.until.FromNanoseconds(time.time_ns() + EXCLUSION_MS * 10**6)
        finish = self.calls.begin(self.calls.pick(self.random), "PlayRound", slip)
        self._send("ExcludePlayer", exclusion)
        self.calls.settle(self.random, slip, finish())
        self.play(self._new_slip(slip.player_id))

    def repeat(self):
        if self._played:
            slip = self.random.choice(self._played)
            outcome = self.calls.insist(self.random, "PlayRound", slip)
            assert is_answer(outcome) or outcome.reason == "ROUND_LOST", f"a retry of {key_of(slip)} got {outcome}"

    def transfer(self):
        transfer = new_transfer(self.random)
        first = self._send("TransferCredits", transfer)
        outcome = self.calls.insist(self.random, "TransferCredits", transfer) if needs_retry(first) else first
        # Nothing cancels a transfer, so one that is refused after silence is settled by making it possible.
        while needs_retry(first) and not is_answer(outcome):
            self.calls.insist(self.random, "TransferCredits", new_transfer(self.random, transfer.player_id))
            outcome = self.calls.insist(self.random, "TransferCredits", transfer)

    def refund(self):
        """Of a round that has only just been played, so that its win may still be on its way."""
        outcome = self.play()
        if is_answer(outcome) and outcome.round.net < 0:
            refund = support_pb2.RefundRoundRequest(round_id=outcome.round.round_id, reason="goodwill")
            attempts = [
                self.calls.begin(each, "RefundRound", refund) for each in self.calls.replicas if each.in_rotation
            ]
            if not [each for each in (finish() for finish in attempts) if is_answer(each)]:
                self.calls.insist(self.random, "RefundRound", refund)

    def read_round(self):
        if self._played and key_of(slip := self._played[-1]) not in self.calls.history.lost:
            self._send("GetRound", game_pb2.GetRoundRequest(player_id=slip.player_id, request_id=slip.request_id))

    def read_checkpoint(self):
        self._send("GetCheckpoint", audit_pb2.GetCheckpointRequest())

    def _new_player(self):
        return f"guest-{new_id(self.random)}"

    def _new_slip(self, player_id=None):
        return new_slip(self.random, player_id, self.random.choice(self._table_ids))

    def _send(self, name, request):
        return self.calls.send(self.calls.pick(self.random), name, request)
