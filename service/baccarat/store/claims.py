"""What a batch asks of the database, and what it finds there."""

from dataclasses import dataclass
from typing import NamedTuple


class Claim(NamedTuple):
    """A player to lock, and what to look up for them, so that no order needs a query of its own."""

    player_id: str
    # Finds the round, cancellation or loss that this request id has made.
    request_id: str | None = None
    # Makes the player if they are new.
    seats: bool = True
    # Finds the transfer that this request id has made.
    transfer_id: str | None = None
    # Finds the record that announces the player's open commitment.
    wants_announcement: bool = False
    # Finds this round, whoever played it.
    round_id: str | None = None


@dataclass
class Player:
    """A player's row. It holds a salt, never a seed; a new player has no commitment yet."""

    player_id: str
    next_number: int = 1
    last_played_us: int = 0
    balance: int = 0
    suspended: bool = False
    commitment: str | None = None
    salt: str | None = None
    seed_key_id: str | None = None
    incarnation: str | None = None


@dataclass(frozen=True, slots=True)
class Locked:
    """The database as it stands once the locks are taken.

    `held` are the players whose rows another transaction has. `records` has the type and id of each record found.
    """

    incarnation: str
    now_us: int
    players: dict[str, Player]
    held: frozenset[str]
    records: list[tuple[str, str]]
    table_status_id: str | None
    # Whether record types that 1.0 lacks may be written.
    is_active: bool
