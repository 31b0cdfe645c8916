"""The shapes of the version 1 records that are not rounds."""

from typing import Annotated, Generic, Literal

from pydantic import Field

from baccarat.evidence.formats.fields import Code, Count, Exact, Hash, Id, Positive, Signed, Text, Time, WideCode
from baccarat.evidence.formats.round_v1 import RulesShape

MAX_ABANDONED = 1000
MAX_KEPT_RECEIPT_CHARACTERS = 256 * 1024


class EventShape(Exact):
    """What every record but a round starts with."""

    type: Text
    origin: Text
    record_id: Id
    recorded_at: Time


class CommitmentShape(EventShape):
    """Announces the commitment for round `number`, when no version 1 round of the player's did."""

    player_id: Text
    number: Positive
    commitment: Hash
    retired_commitment: Hash | None


class KeyShape(EventShape):
    """A key came into the keys file. A seed key is secret, so only its id is given."""

    purpose: Literal["signing", "seed"]
    added_key_id: Text
    verifier_key: Text | None


class ChangeShape(EventShape):
    """What somebody decided: who, and why."""

    actor: Text
    reason: Text


class TransferShape(ChangeShape):
    """`change` was added to the player's credits, which left `balance`."""

    player_id: Text
    request_id: Text
    kind: Literal["buy-in", "cash-out", "correction"]
    change: Signed
    balance: Count
    corrected_round_id: Id | None


class CancellationShape(EventShape):
    """The request id has played no round, and never will."""

    player_id: Text
    request_id: Text
    actor: Text


class RulesChangeShape(ChangeShape):
    """A replica began to serve a table under other rules than the last that were logged for it."""

    table_id: Text
    rules: RulesShape
    min_interval_ms: Count


class TableStatusShape(ChangeShape):
    """A null `table_id` stands for all play."""

    table_id: Text | None
    open: bool


class PlayerStatusShape(ChangeShape):
    player_id: Text
    suspended: bool


class TreeShape(Exact):
    size: Count
    root: Hash


class RecoveryShape(ChangeShape):
    """The database was restored, and no longer extends the `abandoned` checkpoints, which were signed before."""

    abandoned: Annotated[list[TreeShape], Field(max_length=MAX_ABANDONED)]
    lost_records: Count


class LossShape(EventShape):
    """A restore lost the record whose signed `receipt` this keeps.

    For a round, the player's request id is given, and never plays again. It is null for any other record, and for
    a round whose request id had already been played or cancelled again.
    """

    lost_record_id: Id
    receipt: Annotated[str, Field(max_length=MAX_KEPT_RECEIPT_CHARACTERS)]
    player_id: Text | None
    request_id: Text | None


class ExclusionShape(ChangeShape):
    """From round `next_number` on, the player plays none before `until`."""

    player_id: Text
    next_number: Positive
    until: Time


class LossLimitShape(EventShape, Generic[Code]):
    """From `effective_at`, the player risks no loss past `amount` in any one `period`. Null lifts the limit.

    It binds the rounds from `next_number` on.
    """

    player_id: Text
    next_number: Positive
    period: Literal["day", "week", "month"]
    currency: Code | None
    amount: Count | None
    effective_at: Time
    actor: Text


class RefundShape(ChangeShape):
    """The player gets back the `amount` that they lost on a round, whose request id, table and money these are.

    The `payer` pays it once, under `payment_id`. Credits then stand at `balance`, which is null for other money.
    """

    player_id: Text
    request_id: Text
    refunded_round_id: Id
    table_id: Text
    wallet: Literal["host", "credits", "operator"]
    currency: WideCode | None
    decimals: Annotated[int, Field(ge=0, le=8)]
    amount: Positive
    payer: Literal["credits", "wallet", "operator"]
    payment_id: Id
    balance: Count | None
