"""A round as the API's `Round` message has it, without protobuf."""

from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import orjson

from baccarat.game.slip import Spot
from baccarat.game.terms import Payout

if TYPE_CHECKING:
    from baccarat.evidence.rounds import Round

ROUND_FIELDS = (
    *("round_id", "player_id", "number", "request_id", "table_id", "played_at"),
    *("player_hand", "banker_hand", "winner", "reason"),
    *("payouts", "total_staked", "total_returned", "net", "balance", "fairness", "currency", "decimals"),
)
_OUTCOME_FIELDS = ("player_hand", "banker_hand", "winner", "reason")
_HAND_FIELDS = ("cards", "points", "faces", "three_faces", "natural")
_PAYOUT_FIELDS = ("spot", "stake", "result", "commission", "returned")
_FAIRNESS_FIELDS = ("commitment", "pinned", "server_seed", "client_seed", "next_commitment")
# Protobuf's JSON writes every other integer, of 64 bits, as a string.
_SMALL_INTEGERS = ("points", "faces", "decimals")


def round_facts(played: "Round") -> dict[str, object]:
    """The message's fields in their order, less the receipt. None stands for one that is unset."""
    facts = {name: getattr(played.outcome if name in _OUTCOME_FIELDS else played, name, None) for name in ROUND_FIELDS}
    return facts | {
        "player_hand": _fields_of(played.outcome.player_hand, _HAND_FIELDS),
        "banker_hand": _fields_of(played.outcome.banker_hand, _HAND_FIELDS),
        "payouts": [_payout_facts(payout) for payout in played.payouts],
        "fairness": _fields_of(played.fairness, _FAIRNESS_FIELDS),
        "currency": played.currency and played.currency.code,
        "decimals": played.currency and played.currency.decimals,
    }


def round_json(played: "Round") -> str:
    return orjson.dumps(_spell("round", round_facts(played) | {"receipt": str(played.receipt)})).decode()


def enum_name(member: StrEnum) -> str:
    """Spot.TIE is SPOT_TIE."""
    return f"{type(member).__name__.upper()}_{member.name}"


def _payout_facts(payout: Payout) -> dict[str, object]:
    spot = payout.spot if isinstance(payout.spot, Spot) else None
    return _fields_of(payout, _PAYOUT_FIELDS) | {"spot": spot, "spot_id": str(payout.spot), "line": payout.line}


def _fields_of(value: object, names: tuple[str, ...]) -> dict[str, object]:
    return {name: getattr(value, name) for name in names}


def _spell(field: str, value: Any) -> Any:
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
