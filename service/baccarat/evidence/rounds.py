"""A round: its record as the game's own values, and as the API's `Round` message."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import Any

import orjson

from baccarat.evidence.canonical import BadEvidence, canonical
from baccarat.evidence.formats import round_v1, round_v2
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import ROUND, ROUND_V2, ROUNDS, LaterType, Record, kind_of, type_for
from baccarat.game.cards import Hand, Outcome, Winner
from baccarat.game.games.registry import GAMES
from baccarat.game.money import Currency
from baccarat.game.slip import Asked, Slip, Spot, find_difference, spot_named
from baccarat.game.terms import Payout, Result, Terms

_RULES_CACHED = 1024

REHEARSAL_ORIGIN = "rehearsal.invalid/"
# The fields of the API's `Round` message.
ROUND_FIELDS = (
    *("round_id", "player_id", "number", "request_id", "table_id", "played_at"),
    *("player_hand", "banker_hand", "winner", "reason"),
    *("payouts", "total_staked", "total_returned", "net", "balance", "fairness", "currency", "decimals"),
)
_OUTCOME_FIELDS = ("player_hand", "banker_hand", "winner", "reason")
# Protobuf's JSON writes every other integer, of 64 bits, as a string.
_SMALL_INTEGERS = ("points", "faces", "decimals")


@dataclass(frozen=True, slots=True)
class Fairness:
    """`pinned` says that the slip carried `commitment`. `next_commitment` is for the next round."""

    commitment: str
    pinned: bool
    server_seed: str
    client_seed: str
    next_commitment: str


@dataclass(frozen=True, slots=True)
class Round:
    """What a round's record says. `replay` tells whether that is what its seeds deal."""

    receipt: Receipt
    rules: Terms
    outcome: Outcome
    payouts: tuple[Payout, ...]

    @classmethod
    def from_receipt(cls, receipt: Receipt) -> "Round":
        """Read a receipt whose record has passed `check_record`."""
        record = receipt.record
        if receipt.is_later:
            raise LaterType(record["type"])
        if record["type"] not in ROUNDS:
            raise BadEvidence(f"the receipt is for a {kind_of(record['type'])} record, not a round")
        rules = rules_from_json(record["rules"])
        game = GAMES[rules.game]
        player, banker = game.hand(record["player_cards"]), game.hand(record["banker_cards"])
        outcome = Outcome(player, banker, Winner(record["winner"]), game.decide(player, banker)[1])
        return cls(receipt, rules, outcome, tuple(map(_read_payout, record["payouts"])))

    @property
    def terms(self) -> Terms:
        return self.rules

    @property
    def currency(self) -> Currency | None:
        return self.rules.currency

    @property
    def rehearsal(self) -> bool:
        """Whether it was signed with rehearsal keys, under which a player can choose the outcome."""
        return str(self.receipt.record["origin"]).startswith(REHEARSAL_ORIGIN)

    @property
    def round_id(self) -> str:
        return str(self.receipt.record["round_id"])

    @property
    def player_id(self) -> str:
        return str(self.receipt.record["player_id"])

    @property
    def number(self) -> int:
        """Counts the player's rounds from 1, without gaps."""
        return int(self.receipt.record["number"])

    @property
    def request_id(self) -> str:
        return str(self.receipt.record["request_id"])

    @property
    def table_id(self) -> str:
        return str(self.receipt.record["table_id"])

    @property
    def played_at(self) -> datetime:
        return datetime.fromisoformat(self.receipt.record["played_at"])

    @property
    def balance(self) -> int | None:
        """The player's credits after the round; None where the host keeps the money."""
        balance: int | None = self.receipt.record["balance"]
        return balance

    @property
    def fairness(self) -> Fairness:
        return Fairness(*(self.receipt.record[field] for field in Fairness.__match_args__))

    @property
    def total_staked(self) -> int:
        return sum([payout.stake for payout in self.payouts])

    @property
    def total_returned(self) -> int:
        return sum([payout.returned for payout in self.payouts])

    @property
    def net(self) -> int:
        return self.total_returned - self.total_staked

    def to_json(self) -> str:
        """The text of the API's `Round` message, as Connect's JSON has it. `verify` reads it."""
        return orjson.dumps(_spell("round", round_facts(self) | {"receipt": str(self.receipt)})).decode()

    def difference_from(self, slip: Slip) -> tuple[str, str] | None:
        """The first field in which the slip is not the one that was played, and that field in words."""
        fairness, stakes = self.fairness, {payout.spot: payout.stake for payout in self.payouts}
        pin = fairness.commitment if fairness.pinned else None
        return find_difference(slip, Asked(self.table_id, stakes, fairness.client_seed, pin))


def round_type(rules: Terms) -> str:
    return ROUND if rules.plain else type_for(ROUND_V2, rules.currency and rules.currency.code)


def write_dealt(rules: Terms, outcome: Outcome, payouts: Sequence[Payout]) -> Record:
    """The fields of a round's record that follow from its seeds, rules and stakes."""
    written = [
        {
            "spot": str(payout.spot),
            "stake": payout.stake,
            "line": payout.line,
            "result": str(payout.result),
            "commission": payout.commission,
            "returned": payout.returned,
        }
        for payout in payouts
    ]
    if rules.plain:
        for paid in written:
            del paid["line"]
    return {
        "player_cards": list(outcome.player_hand.cards),
        "banker_cards": list(outcome.banker_hand.cards),
        "winner": str(outcome.winner),
        "payouts": written,
    }


def _read_payout(paid: Record) -> Payout:
    result = Result(paid["result"])
    # Version 1 records no line, since a plain table's lines are named as their results are.
    line = paid.get("line", None if result is Result.LOSE else paid["result"])
    return Payout(spot_named(paid["spot"]), paid["stake"], result, paid["commission"], paid["returned"], line)


def rules_to_json(rules: Terms) -> Record:
    return round_v1.write_rules(rules) if rules.plain else round_v2.write_terms(rules)


def rules_from_json(value: Record) -> Terms:
    return _rules_from_bytes(canonical(value))


def id_of_rules(value: Record) -> str:
    """Names a set of rules by its content: 16 hex digits of the SHA-256 of its RFC 8785 form."""
    return hashlib.sha256(canonical(value)).hexdigest()[:16]


@lru_cache(maxsize=_RULES_CACHED)
def _rules_from_bytes(data: bytes) -> Terms:
    value = orjson.loads(data)
    return round_v1.read_rules(value) if "paytable" in value else round_v2.read_terms(value)


def round_facts(played: Round) -> dict[str, object]:
    """The fields of the API's `Round` message in their order, less the receipt. None stands for one that is unset."""
    facts = {name: getattr(played.outcome if name in _OUTCOME_FIELDS else played, name, None) for name in ROUND_FIELDS}
    return facts | {
        "player_hand": _fields_of(played.outcome.player_hand),
        "banker_hand": _fields_of(played.outcome.banker_hand),
        "payouts": [_payout_facts(payout) for payout in played.payouts],
        "fairness": _fields_of(played.fairness),
        "currency": played.currency and played.currency.code,
        "decimals": played.currency and played.currency.decimals,
    }


def enum_name(member: StrEnum) -> str:
    """Spot.TIE is SPOT_TIE."""
    return f"{type(member).__name__.upper()}_{member.name}"


def _payout_facts(payout: Payout) -> dict[str, object]:
    facts = _fields_of(payout) | {"spot": payout.spot if isinstance(payout.spot, Spot) else None}
    line = facts.pop("line")
    return facts | {"spot_id": str(payout.spot), "line": line}


def _fields_of(value: Hand | Payout | Fairness) -> dict[str, object]:
    return {name: getattr(value, name) for name in value.__match_args__}


def _spell(field: str, value: Any) -> Any:
    """A value as protobuf's JSON spells it, without importing protobuf."""
    if isinstance(value, dict):
        return {
            name[0] + name.title().replace("_", "")[1:]: _spell(name, each)
            for name, each in value.items()
            if each is not None
        }
    if isinstance(value, list | tuple):
        return [_spell(field, each) for each in value]
    if isinstance(value, StrEnum):
        return enum_name(value)
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%S.%f}".removesuffix("000").removesuffix(".000") + "Z"
    return str(value) if type(value) is int and field not in _SMALL_INTEGERS else value
