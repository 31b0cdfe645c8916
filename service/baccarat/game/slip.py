"""A slip: the stakes that one player puts on one round."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import check_id, check_text

_COMMITMENT = re.compile("[0-9a-f]{64}")


class Spot(StrEnum):
    PLAYER = "player"
    BANKER = "banker"
    TIE = "tie"


SPOTS = tuple(Spot)


@dataclass(frozen=True, slots=True)
class Bet:
    spot: Spot
    stake: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Slip:
    """A well-formed request for one round. Making a malformed one raises `Refusal`.

    `request_id` belongs to the player, and plays at most one round. A `commitment` pins the round
    to the seed that it commits to, and a `rules_id` to the rules that the player saw.
    """

    request_id: str
    player_id: str
    table_id: str
    bets: Sequence[Bet]
    client_seed: str = ""
    commitment: str | None = None
    rules_id: str | None = None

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
    def stakes(self) -> dict[Spot, int]:
        return {bet.spot: bet.stake for bet in self.bets}


def check_commitment(commitment: str) -> None:
    if not _COMMITMENT.fullmatch(commitment):
        raise Refusal(Cause.COMMITMENT_INVALID, "commitment must be 64 lower-case hex digits", "commitment")


def _check_bets(bets: Sequence[Bet]) -> None:
    if not bets:
        raise Refusal(Cause.SLIP_EMPTY, "the slip has no bets; stake on one to three spots", "bets")
    seen: set[Spot] = set()
    for index, bet in enumerate(bets):
        if bet.spot not in SPOTS:
            field = f"bets[{index}].spot"
            raise Refusal(Cause.SPOT_UNKNOWN, f"{field} is unset or unknown; use player, banker or tie", field)
        if bet.spot in seen:
            message = f"the {bet.spot} spot is given twice; add its stakes together"
            raise Refusal(Cause.SPOT_REPEATED, message, f"bets[{index}].spot")
        if type(bet.stake) is not int or bet.stake <= 0:
            message = f"the stake on {bet.spot} is {bet.stake!r}; it must be a positive whole number"
            raise Refusal(Cause.STAKE_NOT_POSITIVE, message, f"bets[{index}].stake")
        seen.add(bet.spot)
