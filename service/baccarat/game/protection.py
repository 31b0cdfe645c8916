"""What protects a player: an exclusion, and limits on what they may lose in a rolling window."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from baccarat.base.clock import MICROSECONDS

DAY_US = 24 * 3600 * MICROSECONDS
COOLING_OFF_US = DAY_US


class Period(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"

    @property
    def length_us(self) -> int:
        return {"day": 1, "week": 7, "month": 30}[self] * DAY_US


# The currency is "" for the tables that have none.
LimitKey: TypeAlias = tuple[Period, str]


class Loss(NamedTuple):
    """What one round staked, less what it returned."""

    time_us: int
    currency: str
    amount: int


@dataclass(frozen=True, slots=True)
class Limit:
    """`amount` holds from `effective_us` on, and `earlier` until then. None is no limit."""

    amount: int | None = None
    earlier: int | None = None
    effective_us: int = 0

    @property
    def asked_us(self) -> int:
        return self.effective_us - (0 if self.amount == self.earlier else COOLING_OFF_US)

    def amount_at(self, time_us: int) -> int | None:
        return self.amount if time_us >= self.effective_us else self.earlier

    def allows(self, loss: int, time_us: int) -> bool:
        amount = self.amount_at(time_us)
        return amount is None or loss <= amount

    def changed_to(self, amount: int | None, time_us: int) -> "Limit":
        """A lower limit holds at once. A higher one, or none, waits, and asking again does not restart the wait."""
        if amount == self.amount:
            return self
        current = self.amount_at(time_us)
        if amount is not None and (current is None or amount <= current):
            return Limit(amount, amount, time_us)
        return Limit(amount, current, time_us + COOLING_OFF_US)


@dataclass(slots=True)
class Protection:
    excluded_until_us: int = 0
    limits: dict[LimitKey, Limit] = field(default_factory=dict)

    def drop_ended_limits(self, time_us: int) -> None:
        self.limits = {
            key: limit for key, limit in self.limits.items() if limit.amount is not None or time_us < limit.effective_us
        }

    def limits_on(self, currency: str) -> Iterator[tuple[Period, Limit]]:
        return ((period, limit) for (period, code), limit in self.limits.items() if code == currency)

    def next_time_to_risk(self, at_risk: int, currency: str, losses: Sequence[Loss], now_us: int) -> int | None:
        """When the limits will first allow that much, if the player waits. None if they never will."""
        limits = dict(self.limits_on(currency))
        totals = dict.fromkeys(limits, at_risk)
        # By moment, since a win may leave one window just as a loss leaves another.
        changes: defaultdict[int, list[tuple[Period, int]]] = defaultdict(list, {now_us: []})
        changes |= {limit.effective_us: [] for limit in limits.values() if limit.effective_us > now_us}
        for loss in (each for each in losses if each.currency == currency):
            for period in limits:
                if (leaves_us := loss.time_us + period.length_us) > now_us:
                    totals[period] += loss.amount
                    changes[leaves_us].append((period, loss.amount))
        for time_us in sorted(changes):
            for period, leaving in changes[time_us]:
                totals[period] -= leaving
            if all(limit.allows(totals[each], time_us) for each, limit in limits.items()):
                return time_us
        return None
