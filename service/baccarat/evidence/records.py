"""The record types. Once released, a type's fields never change: a new field makes a new type."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from baccarat.base.text import printable, quote
from baccarat.evidence.canonical import BadEvidence, Unreadable
from baccarat.evidence.formats import events_v1, protection_v1, round_v1, round_v2
from baccarat.evidence.formats.fields import Record as Record

ROUND = "baccarat.round.v1"
COMMITMENT = "baccarat.commitment.v1"
KEY = "baccarat.key.v1"
TRANSFER = "baccarat.transfer.v1"
CANCELLATION = "baccarat.cancellation.v1"
RULES = "baccarat.rules.v1"
TABLE_STATUS = "baccarat.table-status.v1"
PLAYER_STATUS = "baccarat.player-status.v1"
RECOVERY = "baccarat.recovery.v1"
LOSS = "baccarat.loss.v1"
ROUND_V2 = "baccarat.round.v2"
RULES_V2 = "baccarat.rules.v2"
EXCLUSION = "baccarat.exclusion.v1"
LOSS_LIMIT = "baccarat.loss-limit.v1"

ROUNDS = (ROUND, ROUND_V2)
PROTECTIONS = (EXCLUSION, LOSS_LIMIT)

SHAPES: dict[str, type] = {
    ROUND: round_v1.RoundShape,
    COMMITMENT: events_v1.CommitmentShape,
    KEY: events_v1.KeyShape,
    TRANSFER: events_v1.TransferShape,
    CANCELLATION: events_v1.CancellationShape,
    RULES: events_v1.RulesChangeShape,
    TABLE_STATUS: events_v1.TableStatusShape,
    PLAYER_STATUS: events_v1.PlayerStatusShape,
    RECOVERY: events_v1.RecoveryShape,
    LOSS: events_v1.LossShape,
    ROUND_V2: round_v2.RoundShape,
    RULES_V2: round_v2.TermsChangeShape,
    EXCLUSION: protection_v1.ExclusionShape,
    LOSS_LIMIT: protection_v1.LossLimitShape,
}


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
    if record["type"] not in SHAPES:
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
    if record["type"] not in SHAPES:
        return printable(str(record.get("record_id") or record.get("round_id") or "without an id"))[:100]
    record_id: str = record["round_id" if record["type"] in ROUNDS else "record_id"]
    return record_id


def kind_of(record_type: str) -> str:
    """The short name of a type, for people: "round"."""
    return record_type.split(".")[1]


@cache
def _adapter(record_type: str) -> TypeAdapter[Any]:
    return TypeAdapter(SHAPES[record_type])
