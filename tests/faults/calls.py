"""Calls to the replicas, each attempt recorded, and the retries of a careful host."""

import time

import grpc

from baccarat.client.connection import CallError
from baccarat.v1 import admin_pb2, game_pb2, round_pb2
from tests.faults.history import Failure, slip_results

TABLES = """
[tables.host]
game = "three-card"

[tables.credits]
game = "punto-banco"
wallet = "credits"

[tables.dollars]
game = "punto-banco"
decks = 8
currency = "USD"
paytable = { player_pair = {}, banker_six = {} }

[tables.wallet]
game = "punto-banco"
decks = 8
wallet = "operator"
currency = "EUR"
paytable = { player_pair = {}, banker_six = {} }
"""
WALLET_TABLE = "wallet"
CURRENCIES = {"dollars": "USD", WALLET_TABLE: "EUR"}
TABLE_IDS = ("host", "credits", *CURRENCIES)
PLAYERS = [f"player-{number}" for number in range(200)]
SPOTS = (round_pb2.SPOT_PLAYER, round_pb2.SPOT_BANKER, round_pb2.SPOT_TIE)
SPOT_IDS = ("player", "banker", "tie", "player_pair", "banker_six")
ATTEMPT_SECONDS = 3
# Longer than any wait of the service's own.
PATIENT_SECONDS = 60
RETRY_PAUSE_SECONDS = 0.05
HANG_SECONDS = 180

# gRPC raises ValueError once the channel to a replica that has gone is closed.
_CHANNEL_CLOSED = Failure("UNAVAILABLE", True, {})


def new_id(random):
    return f"{random.getrandbits(64):016x}"


def new_slip(random, player_id=None, table_id=None):
    table_id, request_id = table_id or random.choice(TABLE_IDS), new_id(random)
    field, spots = ("spot_id", SPOT_IDS) if table_id in CURRENCIES else ("spot", SPOTS)
    bets = [round_pb2.Bet(**{field: spot}, stake=20 * random.randint(1, 10)) for spot in random.sample(spots, 2)]
    return game_pb2.PlayRoundRequest(
        request_id=request_id,
        player_id=player_id or random.choice(PLAYERS),
        table_id=table_id,
        # So that the wallet's books can say which slip each debit was for.
        wallet_token=request_id if table_id == WALLET_TABLE else "",
        bets=bets[: random.randint(1, 2)],
        client_seed=new_id(random),
    )


def new_transfer(random, player_id=None):
    is_buy_in = player_id or random.random() < 0.7
    return admin_pb2.TransferCreditsRequest(
        request_id=new_id(random),
        player_id=player_id or random.choice(PLAYERS),
        kind=admin_pb2.TRANSFER_KIND_BUY_IN if is_buy_in else admin_pb2.TRANSFER_KIND_CASH_OUT,
        amount=random.randint(1, 20_000),
    )


def cancel_of(slip):
    return game_pb2.CancelRequestRequest(player_id=slip.player_id, request_id=slip.request_id)


def is_answer(outcome):
    return not isinstance(outcome, Failure)


def needs_retry(outcome):
    return isinstance(outcome, Failure) and (outcome.unknown or outcome.reason == "OVERLOADED")


class Calls:
    """Each method gives the call's response, or a `Failure`."""

    def __init__(self, replicas, history):
        self.replicas, self.history = replicas, history
        self.closed = False

    def send(self, replica, name, request, seconds=ATTEMPT_SECONDS):
        """One attempt."""
        method = _method(replica, name)
        return self._outcome(name, request, self.history.newest_size, lambda: method(request, timeout=seconds))

    def begin(self, replica, name, request, seconds=ATTEMPT_SECONDS):
        """Start one attempt. Call what this returns to wait for its outcome."""
        size_before = self.history.newest_size
        try:
            future = _method(replica, name).future(request, timeout=seconds)
        except ValueError:
            return lambda: _CHANNEL_CLOSED
        return lambda: self._outcome(name, request, size_before, future.result)

    def pick(self, random):
        return random.choice([each for each in self.replicas if each.in_rotation] or self.replicas)

    def insist(self, random, name, request, replica=None):
        """Send the same request, to any replica unless one is named, until its outcome is known."""
        for seconds in self._attempts():
            outcome = self.send(replica or self.pick(random), name, request, seconds)
            if not needs_retry(outcome):
                return outcome
        raise AssertionError(f"{name} was never answered: {outcome}")

    def settle(self, random, slip, outcome):
        """After a first attempt. A refusal that follows silence is not final, so it ends in a cancel."""
        if not needs_retry(outcome):
            return outcome
        if random.random() < 0.7 and is_answer(outcome := self.insist(random, "PlayRound", slip)):
            return outcome
        return self.insist(random, "CancelRequest", cancel_of(slip))

    def settle_many(self, random, slips, *, is_retry=False):
        """Play slips in one call, sending again those whose outcome is unknown. Gives the rounds' results."""
        played = []
        for seconds in self._attempts():
            request = game_pb2.PlayRoundsRequest(slips=slips)
            results = slip_results(request, self.send(self.pick(random), "PlayRounds", request, seconds))
            played += filter(is_answer, results)
            for slip, result in zip(slips, results, strict=True):
                if is_retry and not is_answer(result) and not needs_retry(result):
                    self.insist(random, "CancelRequest", cancel_of(slip))
            slips, is_retry = [slip for slip, result in zip(slips, results, strict=True) if needs_retry(result)], True
            if not slips:
                return played
        raise AssertionError(f"PlayRounds was never answered: {results[0]}")

    def _outcome(self, name, request, size_before, wait):
        try:
            outcome = wait()
        except ValueError:
            outcome = _CHANNEL_CLOSED
        except grpc.RpcError as failure:
            error = CallError(failure)
            outcome = Failure(error.reason or error.code.name, error.outcome_unknown, error.details)
        self.history.record(name, request, outcome, size_before)
        return outcome

    def _attempts(self):
        started = time.monotonic()
        while not self.closed and (waited := time.monotonic() - started) < HANG_SECONDS:
            yield ATTEMPT_SECONDS + waited / 10
            time.sleep(RETRY_PAUSE_SECONDS)


def _method(replica, name):
    connection = replica.connection
    stubs = connection.game, connection.audit, connection.admin, connection.player, connection.support
    return next(getattr(stub, name) for stub in stubs if hasattr(stub, name))
