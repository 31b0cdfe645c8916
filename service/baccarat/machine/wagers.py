"""A wager: a slip at the operator's wallet, with what the wallet was told and what it answered."""

import hashlib
import re
import uuid
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import orjson

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote
from baccarat.game.slip import Asked, Slip

# How a wager's answer begins when the wallet has refused it for its session.
SESSION_REFUSED = "refused: SESSION_INVALID"
# With the outbox's backoff, about half a minute of trying.
STUCK_FAILURES = 5
STUCK_OVERDUE_US = 30_000_000
RESTORED = "RESTORED"
ACCEPTED = "accepted"
ON_STATEMENT = "on the operator's statement"


class Ending(StrEnum):
    WIN = "win"
    ROLLBACK = "rollback"
    # A restore lost the wager, and the wallet is told nothing more of it.
    LOST = "lost"
    # Not a wager, but the payment of its round's refund, which goes through the outbox in the same way.
    REFUND = "refund"


@dataclass(kw_only=True)
class Wager:
    """A slip at the operator's wallet: open until it has an `ending`, and then in the outbox while it has `due_us`.

    One that only the operator's statement has shown has no request id.
    """

    player_id: str
    bet_id: str
    request_id: str | None
    table_id: str
    currency: str
    decimals: int
    staked: int
    opened_us: int
    rules_id: str | None = None
    # JSON, until it ends.
    slip: str | None = None
    # Encrypted, until the wallet has been told all.
    session: str | None = None
    bets_sent: int = 0
    bet_answer: str | None = None
    ending: str | None = None
    round_id: str | None = None
    returned: int | None = None
    # The refusal that a wager without a round gets, and what led to it.
    cause: str | None = None
    because: str | None = None
    # When an open wager counts as abandoned, or an ended one is next sent.
    due_us: int | None = None
    # Until then the bet could still arrive, so only a rollback that is sent later is final.
    resend_until_us: int = 0
    attempts: int = 0
    # Failed attempts since the last that succeeded.
    failures: int = 0
    answer: str | None = None
    answered_us: int | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.player_id, id_of_step(self.bet_id, Step.REFUND) if self.ending == Ending.REFUND else self.bet_id

    @property
    def is_on_its_way(self) -> bool:
        """Whether money is being paid to the player, and the wallet has yet to answer."""
        amount = self.returned if self.ending == Ending.WIN else self.bet_answer == ACCEPTED and self.staked
        return bool(amount) and not self.attempts

    @property
    def needs_session(self) -> bool:
        return self.session is None or (self.answer or "").startswith(SESSION_REFUSED)

    def is_stuck(self, now_us: int) -> bool:
        """It keeps failing, or nobody is sending it."""
        return self.failures >= STUCK_FAILURES or (self.due_us or 0) < now_us - STUCK_OVERDUE_US


class WalletStatus(StrEnum):
    NOT_ENOUGH_MONEY = "NOT_ENOUGH_MONEY"
    LIMIT_REACHED = "LIMIT_REACHED"
    PLAYER_DISABLED = "PLAYER_DISABLED"
    SESSION_INVALID = "SESSION_INVALID"
    WRONG_CURRENCY = "WRONG_CURRENCY"
    # The id has already been used for another transaction.
    DUPLICATE = "DUPLICATE"
    NO_SUCH_BET = "NO_SUCH_BET"
    ROLLED_BACK = "ROLLED_BACK"
    # A fault in the set-up, such as an unknown game or key. It raises an alert.
    OTHER = "OTHER"


class Answer(NamedTuple):
    """Accepted, refused with a `status`, or neither: then the outcome is unknown. `text` is safe to store."""

    text: str
    accepted: bool = False
    status: WalletStatus | None = None
    value: Any = None

    @property
    def is_unknown(self) -> bool:
        return not self.accepted and self.status is None


@dataclass(frozen=True, slots=True, kw_only=True)
class WalletTiming:
    """`late_bet_seconds` is how long after it was sent an unanswered bet might still reach the wallet."""

    call_seconds: float = 5.0
    late_bet_seconds: float = 600.0
    first_retry_seconds: float = 1.0
    longest_retry_seconds: float = 300.0

    @property
    def lease_us(self) -> int:
        """How long other replicas leave a wager to the one that is calling the wallet about it."""
        return round(self.call_seconds * 2e6)

    @property
    def late_bet_us(self) -> int:
        return round(self.late_bet_seconds * 1e6)

    def backoff_us(self, tries: int) -> int:
        return round(min(self.first_retry_seconds * (1 << min(tries - 1, 30)), self.longest_retry_seconds) * 1e6)


USUAL_TIMING = WalletTiming()
WAGER_OPEN_RETRY_MS = 200
FROZEN = "the operator's wallet is closed after a restore, until they run `baccarat wallet reconcile --settle`"

WALLET_WORDS: dict[str, str] = {
    WalletStatus.NOT_ENOUGH_MONEY: "the player has too little money",
    WalletStatus.LIMIT_REACHED: "the player has reached a limit with the operator",
    WalletStatus.PLAYER_DISABLED: "the player's account is disabled",
    WalletStatus.SESSION_INVALID: "the player's session is missing or has ended",
    WalletStatus.WRONG_CURRENCY: "the player's account is in another currency",
}


def write_slip(slip: Slip) -> str:
    return orjson.dumps([[[bet.spot, bet.stake] for bet in slip.bets], slip.client_seed, slip.commitment]).decode()


def asked_of(wager: Wager) -> Asked:
    """The slip of an open wager."""
    stakes, client_seed, commitment = orjson.loads(str(wager.slip))
    return Asked(wager.table_id, dict(stakes), client_seed, commitment)


def refusal_of(wager: Wager, request_id: str) -> Refusal:
    """For a wager that has ended without a round, the first time and on every retry."""
    cause, because = Cause[wager.cause or Cause.ROUND_LOST.name], wager.because or ""
    if cause is Cause.ROUND_LOST:
        message = f"the wallet knows request id {quote(request_id)} from a round that a restore lost; ask the operator"
        return Refusal(cause, message, "request_id")
    what = {
        Cause.WALLET_REFUSED: f"the wallet refused the bet: {WALLET_WORDS.get(because, 'it gave no reason')}",
        Cause.WALLET_FAILED: "the wallet did not confirm the bet",
        Cause.WAGER_CANCELLED: f"the wager could not be dealt ({because})",
    }.get(cause, "the wager was cancelled")
    message = f"{what}; any stakes that it took are given back, and a new slip needs a new request id"
    return Refusal(cause, message, "request_id", **({"because": because} if because else {}))


def wager_open() -> Refusal:
    message = "the player's last slip is still with the wallet; send this one again when that has ended"
    return Refusal(Cause.WAGER_OPEN, message, retry_after_ms=str(WAGER_OPEN_RETRY_MS))


def still_open(why: str) -> Refusal:
    return Refusal(Cause.OUTCOME_UNKNOWN, f"the slip's wager is still open, since {why}; send the same request again")


class Step(StrEnum):
    BET = "bet"
    WIN = "win"
    ROLLBACK = "rollback"
    REFUND = "refund"


_STEPS = tuple(Step)
_ID = re.compile("([0-9a-f-]{28})[0-9a-f]{7}([0-3])")


def bet_id_of(origin: str, player_id: str, request_id: str) -> str:
    """A transaction id follows from its request, so a retry cannot debit twice.

    It is a UUID whose last eight digits are a check on the origin and player, and then the step. So any row of a
    statement leads to its wager, even one that a restore lost, and another game's row is never taken for ours.
    """
    digest = hashlib.sha256(f"baccarat-wager-v1\n{origin}\n{player_id}\n{request_id}".encode()).digest()
    # Version 4, since some wallets take no other.
    return _with_check(origin, player_id, str(uuid.UUID(bytes=digest[:16], version=4))[:28])


def id_of_step(bet_id: str, step: str) -> str:
    return f"{bet_id[:-1]}{_STEPS.index(Step(step))}"


def read_id(origin: str, player_id: str, transaction_id: str) -> tuple[str, Step] | None:
    """The bet's id and the step, if this house made that id for that player."""
    if match := _ID.fullmatch(transaction_id):
        bet_id = _with_check(origin, player_id, match[1])
        if bet_id[:-1] == transaction_id[:-1]:
            return bet_id, _STEPS[int(match[2])]
    return None


def _with_check(origin: str, player_id: str, start: str) -> str:
    check = hashlib.sha256(f"baccarat-wager-check-v1\n{origin}\n{player_id}\n{start}".encode()).hexdigest()
    return f"{start}{check[:7]}0"
