"""A transfer: credits that move outside a round."""

from dataclasses import dataclass
from enum import StrEnum

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_author, check_id
from baccarat.game.money import MONEY_LIMIT


class TransferKind(StrEnum):
    BUY_IN = "buy-in"
    CASH_OUT = "cash-out"
    CORRECTION = "correction"


@dataclass(frozen=True, slots=True, kw_only=True)
class Transfer:
    """A well-formed request to move credits. Making a malformed one raises `Refusal`.

    `amount` is positive, except in a correction that takes credits away. A correction needs a `reason`, and
    may name the round that it concerns.
    """

    request_id: str
    player_id: str
    kind: TransferKind
    amount: int
    reason: str = ""
    round_id: str | None = None
    actor: str = "local"

    def __post_init__(self) -> None:
        check_id(self.request_id, "request_id")
        check_id(self.player_id, "player_id")
        if self.kind not in tuple(TransferKind):
            raise Refusal(Cause.FIELD_INVALID, "kind is unset or unknown; use buy-in, cash-out or correction", "kind")
        corrects = self.kind == TransferKind.CORRECTION
        if type(self.amount) is not int or not 0 < (abs(self.amount) if corrects else self.amount) < MONEY_LIMIT:
            wanted = "a whole number other than 0" if corrects else "a positive whole number"
            raise Refusal(Cause.FIELD_INVALID, f"amount is {self.amount!r}; give {wanted} below 2^53", "amount")
        check_author(self.actor, self.reason, needs_reason=corrects)
        if self.round_id is not None:
            check_id(self.round_id, "round_id")
            if not corrects:
                raise Refusal(Cause.FIELD_INVALID, "only a correction names a round", "round_id")
            object.__setattr__(self, "round_id", self.round_id.strip().lower())

    @property
    def change(self) -> int:
        """What it adds to the balance."""
        return -self.amount if self.kind == TransferKind.CASH_OUT else self.amount
