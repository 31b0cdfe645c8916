"""What the clients were told, and what the database holds. A key is a player's id and a request id."""

import base64
import hashlib
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from baccarat.v1 import admin_pb2

ROUND, TRANSFER = "baccarat.round.v1", "baccarat.transfer.v1"
ROUND_V2 = "baccarat.round.v2"
UNANSWERED = "unanswered"
# The refusals that this load can earn from a sound service.
EXPECTED = {
    *("OVERLOADED", "COMMITMENT_STALE", "CREDITS_TOO_FEW", "STAKE_OFF_STEP", "REQUEST_CANCELLED", "REQUEST_ID_REUSED"),
    *("WAGER_OPEN", "WAGER_CANCELLED", "WALLET_REFUSED", "WALLET_FAILED", "WALLET_UNAVAILABLE"),
    *("LOSS_LIMIT_REACHED", "PLAYER_EXCLUDED"),
}


class Entry(NamedTuple):
    """What the checks need of a receipt. Two are equal only if their records and signatures are.

    `type` is `ROUND` for either version. `at_wallet` has the stakes and the return of a round at the operator's wallet.
    """

    type: str
    id: str
    key: tuple[str, str]
    leaf_hash: bytes
    signature: str
    seed: str | None
    change: int
    balance: int | None
    at_wallet: tuple[int, int] | None
    net: int

    @classmethod
    def parse(cls, text):
        receipt = orjson.loads(text)
        record = receipt["record"]
        staked, returned = (sum(each[name] for each in record.get("payouts", ())) for name in ("stake", "returned"))
        is_round = record["type"] in (ROUND, ROUND_V2)
        return cls(
            ROUND if is_round else record["type"],
            record.get("round_id") or record["record_id"],
            (record.get("player_id"), record.get("request_id")),
            hashlib.sha256(b"\0" + orjson.dumps(record, option=orjson.OPT_SORT_KEYS)).digest(),
            receipt["signature"],
            record.get("server_seed"),
            0 if record.get("balance") is None else record.get("change", record.get("amount", returned - staked)),
            record.get("balance"),
            (staked, returned) if is_round and record["rules"]["wallet"] == "operator" else None,
            returned - staked,
        )


class Failure(NamedTuple):
    """`unknown` says that the attempt may have been carried out."""

    reason: str
    unknown: bool
    details: dict


@dataclass
class Stored:
    """The log as the feed gives it, and the `rounds` and `players` tables as SQL does, and the wallet's books."""

    log: list[Entry]
    rounds: list[tuple[tuple[str, str], str]]
    balances: dict[str, int]
    wallet_balances: dict[str, int]
    statement: list


def key_of(request):
    return request.player_id, request.request_id


@dataclass
class History:
    # How the attempts at each slip ended: "round", UNANSWERED, or a refusal's reason.
    attempts: dict = field(default_factory=lambda: defaultdict(set))
    rounds: dict = field(default_factory=lambda: defaultdict(set))
    cancelled: set = field(default_factory=set)
    # The change that each acknowledged transfer asked for.
    transfers: dict = field(default_factory=dict)
    # For each round that was refunded, its kind of wallet and what it had lost.
    refunds: dict = field(default_factory=dict)
    # The size and root of each checkpoint seen.
    checkpoints: set = field(default_factory=set)
    # Rounds that a restore lost, and `recover` reported.
    lost: dict = field(default_factory=dict)
    surprises: list = field(default_factory=list)
    outcomes: Counter = field(default_factory=Counter)
    newest_size: int = 0
    # While this is a set, it collects the receipts that a host would keep.
    receipts: set | None = None
    expected: set = field(default_factory=lambda: set(EXPECTED))
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def record(self, name, request, answer, size_before):
        """`size_before` is `newest_size` as it was when the call began."""
        with self._lock:
            if name == "PlayRounds":
                for slip, result in zip(request.slips, slip_results(request, answer), strict=True):
                    self._record_slip(slip, result)
            elif name == "PlayRound":
                self._record_slip(request, answer)
            elif isinstance(answer, Failure):
                self._record_failure(name, request, answer)
            elif name == "GetCheckpoint":
                self._record_checkpoint(answer.checkpoint, size_before)
            elif name == "TransferCredits":
                sign = -1 if request.kind == admin_pb2.TRANSFER_KIND_CASH_OUT else 1
                self.transfers[key_of(request)] = sign * request.amount
                self._keep(answer.receipt)
            elif name == "RefundRound":
                self._record_refund(request, answer)
            elif name in ("SetLossLimit", "ExcludePlayer") and answer.changed:
                self._keep(answer.receipt)
            elif name == "CancelRequest" and answer.cancelled:
                self.cancelled.add(key_of(request))
                self._keep(answer.receipt)
            elif name in ("CancelRequest", "GetRound"):
                self._record_round(request, answer.round)

    def rewind(self, lost, size):
        """A restore has lost these entries, and taken the log back to `size`."""
        for entry in lost:
            if entry.type == ROUND:
                self.lost[entry.key] = entry
                del self.rounds[entry.key]
                # `recover` puts every other refund back.
                if entry.balance is not None:
                    self.refunds.pop(entry.key, None)
            elif entry.type == TRANSFER:
                del self.transfers[entry.key]
        self.checkpoints = {each for each in self.checkpoints if each[0] <= size}
        self.newest_size = size

    def _record_slip(self, slip, result):
        if isinstance(result, Failure):
            self.attempts[key_of(slip)].add(UNANSWERED if result.unknown else result.reason)
            self._record_failure("PlayRound", slip, result)
        else:
            self.attempts[key_of(slip)].add("round")
            self.outcomes["repeated" if result.repeated else "played"] += 1
            self._record_round(slip, result.round)

    def _record_round(self, request, played):
        self.rounds[key_of(request)].add(Entry.parse(played.receipt))
        self._keep(played.receipt)

    def _record_refund(self, request, answer):
        record = orjson.loads(answer.receipt)["record"]
        key = record["player_id"], record["request_id"]
        [played] = self.rounds[key]
        if (played.id, played.net) != (request.round_id, -record["amount"]):
            self.surprises.append(f"round {request.round_id} got the refund {record}")
        self.refunds[key] = record["wallet"], -played.net
        self._keep(answer.receipt)

    def _record_failure(self, name, request, failure):
        self.outcomes[UNANSWERED if failure.unknown else failure.reason] += 1
        is_silence = failure.reason in ("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED")
        is_not_yet = failure.reason in ("OUTCOME_UNKNOWN", "NOT_SEALED_YET")
        is_barred = failure.reason == "ROUND_LOST" and key_of(request) in self.lost
        has_run_out = (name, failure.reason) == ("ExcludePlayer", "FIELD_INVALID")
        if not (is_silence or is_not_yet or is_barred or has_run_out or failure.reason in self.expected):
            self.surprises.append(f"{name} got {failure.reason}: {' '.join(str(request).split())}")

    def _record_checkpoint(self, text, size_before):
        _, size, root, *_ = text.split("\n")
        self.checkpoints.add((int(size), base64.b64decode(root)))
        self.newest_size = max(self.newest_size, int(size))
        if int(size) < size_before:
            self.surprises.append(f"GetCheckpoint gave {size} records after {size_before}")

    def _keep(self, receipt):
        if self.receipts is not None:
            self.receipts.add(receipt)


def slip_results(request, answer):
    """For each slip of a PlayRounds call, what PlayRound would have given."""
    if isinstance(answer, Failure):
        return [answer] * len(request.slips)
    return [each if each.HasField("round") else _as_failure(each.refusal) for each in answer.results]


def _as_failure(refusal):
    return Failure(refusal.reason, refusal.reason in ("OUTCOME_UNKNOWN", "INTERNAL_ERROR"), dict(refusal.metadata))
