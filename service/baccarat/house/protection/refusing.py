"""Holding a slip to its player's protection. A refusal says when play may resume."""

from sqlalchemy import Connection

from baccarat.base.clock import MICROSECONDS, format_time, from_microseconds
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote
from baccarat.game.money import show_amount
from baccarat.game.protection import Period, Protection
from baccarat.game.terms import Terms
from baccarat.house.protection.guard import Guard
from baccarat.store.queries.protection import Span, read_losses


class OverLimit(Refusal):
    """Not yet fit to show: its time takes all of the window's rounds to find, which a batch must not wait for."""

    def __init__(
        self, player_id: str, guard: Guard, terms: Terms, period: Period, left: int, at_risk: int, time_us: int
    ) -> None:
        message = (
            f"the loss limit for a {period} leaves {show_amount(left, terms.currency)}, "
            f"and this would put {show_amount(at_risk, terms.currency)} at risk"
        )
        details = {"period": str(period), "currency": terms.currency_code, "left": str(left)}
        super().__init__(Cause.LOSS_LIMIT_REACHED, message, "bets", **details)
        self._protection = Protection(limits=dict(guard.limits))
        self._span = Span(player_id, time_us - Period.MONTH.length_us, time_us)
        self.player_id, self._at_risk = player_id, at_risk

    def with_time(self, connection: Connection) -> Refusal:
        losses = read_losses(connection, [self._span])[self._span.player_id]
        time_us = self._protection.next_time_to_risk(self._at_risk, self.details["currency"], losses, self._span.end_us)
        if time_us is None:
            return Refusal(self.cause, f"{self}, which is more than the whole limit", self.field, **self.details)
        message = f"{self}; the same slip can play from {_in_words(time_us)}"
        return Refusal(self.cause, message, self.field, **self.details, resumes_at=format_time(time_us))


def check_not_excluded(player_id: str, guard: Guard, time_us: int) -> None:
    if time_us < (until_us := guard.excluded_until_us):
        message = f"player {quote(player_id)} is excluded until {_in_words(until_us)}"
        raise Refusal(Cause.PLAYER_EXCLUDED, message, "player_id", resumes_at=format_time(until_us))


def check_limits(player_id: str, guard: Guard, terms: Terms, at_risk: int, time_us: int) -> None:
    """Judged as if all that is at risk were lost, so that a refusal says nothing of the cards."""
    left = [
        (amount - guard.loss_at((period, terms.currency_code), time_us), period)
        for period, limit in guard.limits_on(terms.currency_code)
        if (amount := limit.amount_at(time_us)) is not None
    ]
    if left and min(left)[0] < at_risk:
        least, period = min(left)
        raise OverLimit(player_id, guard, terms, period, max(least, 0), at_risk, time_us)


def _in_words(time_us: int) -> str:
    """Rounded up, so that whoever comes back at that second is not refused."""
    return f"{from_microseconds(time_us + MICROSECONDS - 1):%Y-%m-%d %H:%M:%S} UTC"
