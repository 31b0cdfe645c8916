"""The shapes of the records that protect a player. Each binds the player's rounds from `next_number` on."""

from typing import Annotated, Literal

from pydantic import Field

from baccarat.evidence.formats.events_v1 import ChangeShape, EventShape
from baccarat.evidence.formats.fields import Count, Positive, Text, Time


class ExclusionShape(ChangeShape):
    """The player plays no round before `until`."""

    player_id: Text
    next_number: Positive
    until: Time


class LossLimitShape(EventShape):
    """From `effective_at`, the player risks no loss past `amount` in any one `period`. Null lifts the limit."""

    player_id: Text
    next_number: Positive
    period: Literal["day", "week", "month"]
    currency: Annotated[str, Field(pattern="^[A-Z]{3}$")] | None
    amount: Count | None
    effective_at: Time
    actor: Text
