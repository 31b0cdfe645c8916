"""What the machine is given and what it gives: claims, the snapshot that answers them, and the decision."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from baccarat.evidence.keys import SigningKey
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import Record, Standing
from baccarat.evidence.rounds import id_of_rules, round_type, rules_to_json
from baccarat.game.protection import LimitKey, Loss
from baccarat.game.tables import Table
from baccarat.machine.wagers import USUAL_TIMING, Wager, WalletTiming


@dataclass(kw_only=True)
class Player(Standing):
    """A player's row: their standing, and what no record tells. It holds a salt, never a seed."""

    player_id: str
    salt: str | None = None
    seed_key_id: str | None = None
    incarnation: str | None = None
    open_bet_id: str | None = None


class Claim(NamedTuple):
    """A player to lock, and what to read for them, so that no order needs a query of its own."""

    player_id: str
    # Finds the round, cancellation or loss that this request id has made.
    request_id: str | None = None
    # Makes the player if they are new.
    seats: bool = True
    # Finds the record of this type, such as a transfer, that this request id has made.
    earlier: tuple[str, str] | None = None
    # Finds the record that announces the player's open commitment.
    wants_announcement: bool = False
    # Finds this round of the player's.
    round_id: str | None = None
    # Also finds the corrections that name that round.
    wants_corrections: bool = False
    # Finds this wager of the player's. Their open one is found in any case.
    bet_id: str | None = None
    # Also finds the payment of that wager's refund.
    wants_payment: bool = False
    # Finds the player's wins, rollbacks and refunds that are unanswered, or wait for a session.
    wants_owed: bool = False
    # Finds the rounds that are leaving the windows of the player's limits.
    counts_losses: bool = False
    # Finds the rounds that this limit counts, if it is new: those of its whole window, or from a later time on.
    new_limit: tuple[LimitKey, int | None] | None = None


class Span(NamedTuple):
    """A player's rounds from one time until just before the other."""

    player_id: str
    start_us: int
    end_us: int


class Losses(NamedTuple):
    """The rounds of a span, oldest first, as far as they were read: until just before `until_us`."""

    rounds: list[Loss]
    until_us: int


@dataclass(slots=True, kw_only=True)
class Snapshot:
    """All that a batch has claimed, as it stands once the players are locked. Deciding changes it in place."""

    incarnation: str
    now_us: int
    players: dict[str, Player]
    # The players whose rows another transaction has.
    held: set[str] = field(default_factory=set)
    receipts: list[Receipt] = field(default_factory=list)
    wagers: dict[tuple[str, str], Wager] = field(default_factory=dict)
    losses: Mapping[Span, Losses] = field(default_factory=dict)
    # From a recovery until the operator's statement has been reconciled.
    wallet_frozen: bool = False


class Decision(NamedTuple):
    """Each order's result, and what must be committed before anyone is told of it."""

    results: list[Any]
    players: list[Player]
    wagers: list[Wager]
    receipts: list[Receipt]


class Secrets(Protocol):
    """What the machine needs of the keys file."""

    origin: str
    signing_key: SigningKey
    seed_key_id: str

    def server_seed(self, seed_key_id: str, salt: str, incarnation: str, number: int, player_id: str) -> bytes | None:
        """None if that key is unknown."""


class Setting(NamedTuple):
    """What a replica brings to a batch. `closed` has the ids of the closed tables, and None if all play is."""

    secrets: Secrets
    random_bytes: Callable[[int], bytes]
    closed: Container[str | None] = ()
    welcome_credits: int = 0
    timing: WalletTiming = USUAL_TIMING


@dataclass(frozen=True, slots=True)
class ServedTable:
    """A table, with its rules as records spell them."""

    table: Table
    rules_json: Record
    rules_id: str
    round_type: str

    @classmethod
    def of(cls, table: Table) -> "ServedTable":
        rules_json = rules_to_json(table.rules)
        return cls(table, rules_json, id_of_rules(rules_json), round_type(table.rules))
