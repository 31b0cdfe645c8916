"""The record types: for each, its shape, where it is stored, and what it does to its player.

Once released, a type's fields never change: a new field makes a new type.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from baccarat.base.clock import parse_time
from baccarat.base.text import printable, quote
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.formats import events_v1, round_v1, round_v2
from baccarat.evidence.formats.fields import NarrowCode, WideCode
from baccarat.evidence.formats.fields import Record as Record
from baccarat.game.protection import Limit, Loss, Period, Protection


@dataclass
class Standing:
    """Where a player's records have left them. The defaults are a new player's."""

    next_number: int = 1
    last_played_us: int = 0
    balance: int = 0
    suspended: bool = False
    commitment: str | None = None
    protection: Protection | None = None


def apply(player: Standing, record: Record) -> None:
    """The only way in which a record changes its player: in play, in a recovery and in the audit."""
    if change := RECORD_TYPES[record["type"]].apply:
        change(player, record)


def loss_of(played: Record) -> Loss:
    lost = sum([paid["stake"] - paid["returned"] for paid in played["payouts"]])
    return Loss(parse_time(played["played_at"]), played["rules"].get("currency") or "", lost)


def _play(player: Standing, record: Record) -> None:
    player.next_number, player.commitment = record["number"] + 1, record["next_commitment"]
    player.last_played_us = parse_time(record["played_at"])
    _move_credits(player, record)
    if player.protection:
        player.protection.count(loss_of(record))


def _commit(player: Standing, record: Record) -> None:
    player.next_number, player.commitment = record["number"], record["commitment"]


def _move_credits(player: Standing, record: Record) -> None:
    if record["balance"] is not None:
        player.balance = record["balance"]


def _suspend(player: Standing, record: Record) -> None:
    player.suspended = record["suspended"]


def _exclude(player: Standing, record: Record) -> None:
    protection = player.protection = player.protection or Protection()
    protection.excluded_until_us = max(protection.excluded_until_us, parse_time(record["until"]))


def _limit(player: Standing, record: Record) -> None:
    protection = player.protection = player.protection or Protection()
    key, asked_us = (Period(record["period"]), record["currency"] or ""), parse_time(record["recorded_at"])
    protection.limits[key] = protection.limits.get(key, Limit()).changed_to(record["amount"], asked_us)


class RecordType(NamedTuple):
    """`table` is the database's, which has a column for each field of the `shape`."""

    shape: Any
    table: str
    apply: Callable[[Standing, Record], None] | None


RECORD_TYPES: dict[str, RecordType] = {}


def _define(name: str, shape: Any, table: str, apply: Callable[[Standing, Record], None] | None = None) -> str:
    RECORD_TYPES[name] = RecordType(shape, table, apply)
    return name


ROUND = _define("baccarat.round.v1", round_v1.RoundShape, "rounds", _play)
ROUND_V2 = _define("baccarat.round.v2", round_v2.RoundShape[NarrowCode], "rounds", _play)
ROUND_V3 = _define("baccarat.round.v3", round_v2.RoundShape[WideCode], "rounds", _play)
COMMITMENT = _define("baccarat.commitment.v1", events_v1.CommitmentShape, "commitments", _commit)
TRANSFER = _define("baccarat.transfer.v1", events_v1.TransferShape, "transfers", _move_credits)
REFUND = _define("baccarat.refund.v1", events_v1.RefundShape, "refunds", _move_credits)
CANCELLATION = _define("baccarat.cancellation.v1", events_v1.CancellationShape, "cancellations")
PLAYER_STATUS = _define("baccarat.player-status.v1", events_v1.PlayerStatusShape, "player_statuses", _suspend)
EXCLUSION = _define("baccarat.exclusion.v1", events_v1.ExclusionShape, "exclusions", _exclude)
LOSS_LIMIT = _define("baccarat.loss-limit.v1", events_v1.LossLimitShape[NarrowCode], "loss_limits", _limit)
LOSS_LIMIT_V2 = _define("baccarat.loss-limit.v2", events_v1.LossLimitShape[WideCode], "loss_limits", _limit)
LOST_RECORD = _define("baccarat.loss.v1", events_v1.LossShape, "losses")
KEY = _define("baccarat.key.v1", events_v1.KeyShape, "keys")
RULES = _define("baccarat.rules.v1", events_v1.RulesChangeShape, "rules_changes")
RULES_V2 = _define("baccarat.rules.v2", round_v2.TermsChangeShape[NarrowCode], "terms_changes")
RULES_V3 = _define("baccarat.rules.v3", round_v2.TermsChangeShape[WideCode], "terms_changes")
TABLE_STATUS = _define("baccarat.table-status.v1", events_v1.TableStatusShape, "table_statuses")
RECOVERY = _define("baccarat.recovery.v1", events_v1.RecoveryShape, "recoveries")

ROUNDS = (ROUND, ROUND_V2, ROUND_V3)
LOSS_LIMITS = (LOSS_LIMIT, LOSS_LIMIT_V2)
PROTECTIONS = (EXCLUSION, *LOSS_LIMITS)
# These types hold only codes of three capitals. Each has a twin for any other code, which is stored with it.
WIDE_TWINS = {ROUND_V2: ROUND_V3, RULES_V2: RULES_V3, LOSS_LIMIT: LOSS_LIMIT_V2}


def type_for(record_type: str, code: object) -> str:
    """That type, or its twin if the currency's code needs it."""
    is_wide = code and not (len(text := str(code)) == 3 and text.isalpha())
    return WIDE_TWINS.get(record_type, record_type) if is_wide else record_type


class LaterType(Unreadable):
    """A record of a type that this release does not know, and so can neither pass nor fail."""

    def __init__(self, record_type: str) -> None:
        super().__init__(f"cannot check a record of type {quote(record_type)} with this release; upgrade baccarat")


def check_record(record: object) -> Record:
    """The record, if it has exactly the fields of its type. Raises `BadEvidence` otherwise.

    Of a type that this release does not know, only the origin is checked, which is all that a signature needs.
    """
    if not isinstance(record, dict) or not isinstance(record.get("type"), str):
        raise Unreadable("the record is not an object with a type")
    if record["type"] not in RECORD_TYPES:
        if not isinstance(record.get("origin"), str):
            raise BadEvidence(f"the record of type {quote(record['type'])} has no origin")
        return record
    try:
        _adapter(record["type"]).validate_python(record)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        path = printable(".".join(map(str, error["loc"])))[:100]
        raise BadEvidence(f"the record's field {path} is malformed: {error['msg']}") from None
    return record


def id_of(record: Record) -> str:
    if record["type"] not in RECORD_TYPES:
        return printable(str(record.get("record_id") or record.get("round_id") or "without an id"))[:100]
    record_id: str = record["round_id" if record["type"] in ROUNDS else "record_id"]
    return record_id


def announced_by(record: Record) -> tuple[str, int, str] | None:
    """The player, round number and commitment that a record gives out, if it does."""
    if record["type"] in ROUNDS:
        return record["player_id"], record["number"] + 1, record["next_commitment"]
    return (record["player_id"], record["number"], record["commitment"]) if record["type"] == COMMITMENT else None


def ended_by(record: Record) -> tuple[str, str | None] | None:
    """The player and the commitment that a record plays or retires, if it is of a type that can."""
    field = "commitment" if record["type"] in ROUNDS else {COMMITMENT: "retired_commitment"}.get(record["type"])
    return (record["player_id"], record[field]) if field else None


def kind_of(record_type: str) -> str:
    """The short name of a type, for people: "round"."""
    return record_type.split(".")[1]


@cache
def _adapter(record_type: str) -> TypeAdapter[Any]:
    return TypeAdapter(RECORD_TYPES[record_type].shape)
