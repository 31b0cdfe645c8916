"""Transaction ids. They follow from the request, so a retry cannot debit twice.

Each is a UUID whose last eight digits are a check on the origin and player, and then the step. So any line of a
statement leads to its wager, even one that a restore lost, and another game's line is never taken for ours.
"""

import hashlib
import re
import uuid
from enum import StrEnum


class Step(StrEnum):
    BET = "bet"
    WIN = "win"
    ROLLBACK = "rollback"


_STEPS = tuple(Step)
_ID = re.compile("([0-9a-f-]{28})[0-9a-f]{7}([012])")


def bet_id_of(origin: str, player_id: str, request_id: str) -> str:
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
