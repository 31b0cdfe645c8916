"""A slip: the stakes that one player puts on one round."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_id, check_text

MAX_SPOTS = 12

_SPOT_ID = re.compile("[a-z][a-z0-9_]{0,31}")
_COMMITMENT = re.compile("[0-9a-f]{64}")


class Spot(StrEnum):
    """The spots that every table has. Others are known by their ids, such as "player_pair"."""

    PLAYER = "player"
    BANKER = "banker"
    TIE = "tie"


SPOTS = tuple(Spot)
_SPOT_OF: dict[str, str] = {spot: spot for spot in SPOTS}


@dataclass(frozen=True, slots=True)
class Bet:
    spot: str
    stake: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Slip:
    """A well-formed request for one round. Making a malformed one raises `Refusal`.

    `request_id` belongs to the player, and plays at most one round. A `commitment` pins the round
    to the seed that it commits to, and a `rules_id` to the rules that the player saw. `uses_spot_enum`
    marks the slip of a caller that may be unable to check a version 2 round.
    """

    request_id: str
    player_id: str
    table_id: str
    bets: Sequence[Bet]
    client_seed: str = ""
    commitment: str | None = None
    rules_id: str | None = None
    uses_spot_enum: bool = field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        check_id(self.request_id, "request_id")
        check_id(self.player_id, "player_id")
        check_id(self.table_id, "table_id")
        check_text(self.client_seed, "client_seed", Cause.CLIENT_SEED_INVALID)
        if self.commitment is not None:
            check_commitment(self.commitment)
        if self.rules_id is not None:
            check_id(self.rules_id, "rules_id")
        # A copy, so that the bets that were checked are the bets that are played.
        object.__setattr__(self, "bets", tuple(self.bets))
        _check_bets(self.bets)

    @property
    def stakes(self) -> dict[str, int]:
        return {bet.spot: bet.stake for bet in self.bets}


def spot_named(spot_id: str) -> str:
    """The member of `Spot`, where there is one."""
    return _SPOT_OF.get(spot_id, spot_id)


def check_commitment(commitment: str) -> None:
    if not _COMMITMENT.fullmatch(commitment):
        raise Refusal(Cause.COMMITMENT_INVALID, "commitment must be 64 lower-case hex digits", "commitment")


def _check_bets(bets: Sequence[Bet]) -> None:
    if not bets:
        raise Refusal(Cause.SLIP_EMPTY, "the slip has no bets; stake on at least one spot", "bets")
    seen: set[str] = set()
    for index, bet in enumerate(bets):
        if index == MAX_SPOTS:
            raise Refusal(Cause.FIELD_INVALID, f"the slip has more than {MAX_SPOTS} bets", "bets")
        if not isinstance(bet.spot, str) or not (bet.spot in _SPOT_OF or _SPOT_ID.fullmatch(bet.spot)):
            at_fault = f"bets[{index}].spot"
            message = f"{at_fault} is unset or unknown; use player, banker, tie or another of the table's spot ids"
            raise Refusal(Cause.SPOT_UNKNOWN, message, at_fault)
        if bet.spot in seen:
            message = f"the {bet.spot} spot is given twice; add its stakes together"
            raise Refusal(Cause.SPOT_REPEATED, message, f"bets[{index}].spot")
        if type(bet.stake) is not int or bet.stake <= 0:
            message = f"the stake on {bet.spot} is {bet.stake!r}; it must be a positive whole number"
            raise Refusal(Cause.STAKE_NOT_POSITIVE, message, f"bets[{index}].stake")
        seen.add(bet.spot)
