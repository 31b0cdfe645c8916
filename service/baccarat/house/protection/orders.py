"""Excluding a player and setting their limits. Each gives its record, or None if it changed nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from baccarat.base.clock import format_time, parse_time, to_microseconds
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import EXCLUSION, LOSS_LIMIT, Record
from baccarat.game.money import MONEY_LIMIT
from baccarat.game.protection import Limit, Period
from baccarat.house.play.batch import Batch
from baccarat.house.protection.guard import Guard
from baccarat.house.tables import not_activated
from baccarat.store.claims import Claim

# Past this, some time zones could not show it.
MAX_EXCLUSION_YEAR = 9998


@dataclass(frozen=True, slots=True)
class ExclusionOrder:
    player_id: str
    until_us: int
    actor: str
    reason: str

    @classmethod
    def of(cls, player_id: str, until: datetime, actor: str, reason: str) -> "ExclusionOrder":
        if until.utcoffset() is None or until.year > MAX_EXCLUSION_YEAR:
            message = f"give until with a time zone, in {MAX_EXCLUSION_YEAR} at the latest"
            raise Refusal(Cause.FIELD_INVALID, message, "until")
        return cls(player_id, to_microseconds(until), actor, reason)

    @property
    def claim(self) -> Claim:
        return Claim(self.player_id)

    def carry_out(self, batch: Batch) -> Receipt | None:
        if not batch.locked.is_active:
            raise not_activated("an exclusion")
        player, guard = batch.locked.players[self.player_id], batch.guards.get(self.player_id) or Guard()
        if max(self.until_us, guard.excluded_until_us) <= batch.locked.now_us:
            raise Refusal(Cause.FIELD_INVALID, "until has passed; give a time in the future", "until")
        if self.until_us <= guard.excluded_until_us:
            return None
        guard.excluded_until_us = self.until_us
        batch.guards[self.player_id] = guard
        fields = {"until": format_time(self.until_us), "actor": self.actor, "reason": self.reason}
        return batch.add_event(player, EXCLUSION, next_number=player.next_number, **fields)


@dataclass(frozen=True, slots=True)
class LimitOrder:
    player_id: str
    period: Period
    currency: str
    amount: int | None
    actor: str

    @property
    def claim(self) -> Claim:
        return Claim(self.player_id)

    def check(self, currencies: Collection[str]) -> None:
        if self.period not in tuple(Period):
            raise Refusal(Cause.FIELD_INVALID, "period is unset or unknown; use day, week or month", "period")
        if self.amount is not None and (type(self.amount) is not int or not 0 <= self.amount < MONEY_LIMIT):
            message = f"amount is {self.amount!r}; give whole minor units below 2^53, or none to lift the limit"
            raise Refusal(Cause.FIELD_INVALID, message, "amount")
        # A limit in a mistyped currency would look like protection, and be none.
        if self.currency not in currencies:
            served = " or ".join(quote(each) for each in sorted(currencies))
            raise Refusal(
                Cause.FIELD_INVALID, f"no table has the currency {quote(self.currency)}; give {served}", "currency"
            )

    def carry_out(self, batch: Batch) -> Receipt | None:
        if not batch.locked.is_active:
            raise not_activated("a loss limit")
        player, guard = batch.locked.players[self.player_id], batch.guards.get(self.player_id) or Guard()
        key = Period(self.period), self.currency
        current = guard.limits.get(key, Limit())
        # The audit follows a limit's records in the order of their times, even if the clock has stepped back.
        time_us = max(batch.next_time(player), current.asked_us + 1)
        if (limit := current.changed_to(self.amount, time_us)) is current:
            return None
        if key not in guard.limits:
            guard.start_counting(key, batch.read_losses(player, time_us - key[0].length_us, time_us), time_us)
        guard.limits[key] = limit
        batch.guards[self.player_id] = guard
        return batch.add_event(
            player,
            LOSS_LIMIT,
            time_us,
            next_number=player.next_number,
            period=str(self.period),
            currency=self.currency or None,
            amount=self.amount,
            effective_at=format_time(limit.effective_us),
            actor=self.actor,
        )


def put_back(
    lost: Sequence[Record], kept: Sequence[Record], now_us: int, actor: str
) -> list[ExclusionOrder | LimitOrder]:
    """The orders that restore one player's lost records. A limit that they have set since then stands."""
    newest = {(each["period"], each["currency"]): each["recorded_at"] for each in kept}
    orders: list[ExclusionOrder | LimitOrder] = []
    for record in sorted(lost, key=lambda record: record["record_id"]):
        if record["type"] == EXCLUSION:
            if (until_us := parse_time(record["until"])) > now_us:
                orders.append(ExclusionOrder(record["player_id"], until_us, actor, record["reason"]))
        elif record["recorded_at"] > newest.get((record["period"], record["currency"]), ""):
            period, currency = Period(record["period"]), record["currency"] or ""
            orders.append(LimitOrder(record["player_id"], period, currency, record["amount"], actor))
    return orders
