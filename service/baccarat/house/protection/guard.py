"""A player's protection as their row keeps it, with a running total of losses for each limit."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field

import orjson
from sqlalchemy import Connection

from baccarat.base.clock import MICROSECONDS
from baccarat.game.protection import Limit, LimitKey, Loss, Period, Protection
from baccarat.store.claims import Player
from baccarat.store.queries.protection import Span, read_losses

# A batch's records are a microsecond apart, so it ends within this of its start.
BATCH_SPAN_US = MICROSECONDS
# Reading past the window's edge spares most batches the query.
READ_AHEAD_US = 60 * MICROSECONDS


@dataclass(slots=True)
class Counter:
    """`total` is the loss of the player's rounds from `start_us` on. `oldest` has those before `read_until_us`."""

    total: int
    start_us: int
    oldest: deque[Loss] = field(default_factory=deque)
    read_until_us: int = 0

    def learn(self, losses: Iterable[Loss], currency: str, until_us: int) -> None:
        self.oldest = deque(
            each for each in losses if each.currency == currency and self.start_us <= each.time_us < until_us
        )
        self.read_until_us = until_us

    def loss_after(self, edge_us: int) -> int:
        while self.oldest and self.oldest[0].time_us <= edge_us:
            self.total -= self.oldest.popleft().amount
        self.start_us = self.oldest[0].time_us if self.oldest else max(self.start_us, self.read_until_us)
        return self.total


@dataclass(slots=True)
class Guard(Protection):
    counters: dict[LimitKey, Counter] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> "Guard":
        stored = orjson.loads(text)
        guard = cls(stored["excluded_until_us"])
        for period, currency, *limit, total, start_us in stored["limits"]:
            guard.limits[Period(period), currency] = Limit(*limit)
            guard.counters[Period(period), currency] = Counter(int(total), start_us)
        return guard

    def __str__(self) -> str:
        # A total is text, since a month of rounds can pass 64 bits.
        limits = [
            [*key, *astuple(limit), str(self.counters[key].total), self.counters[key].start_us]
            for key, limit in self.limits.items()
        ]
        return orjson.dumps({"excluded_until_us": self.excluded_until_us, "limits": limits}).decode()

    def loss_at(self, key: LimitKey, time_us: int) -> int:
        """The loss in the window that ends then."""
        return self.counters[key].loss_after(time_us - key[0].length_us)

    def start_counting(self, key: LimitKey, losses: Sequence[Loss], time_us: int) -> None:
        """`losses` has every round of the window that ends then."""
        counter = self.counters[key] = Counter(0, time_us - key[0].length_us)
        counter.learn(losses, key[1], time_us)
        counter.total = sum(each.amount for each in counter.oldest)

    def count(self, loss: Loss) -> None:
        self.drop_ended_limits(loss.time_us)
        for key in self.limits:
            counter = self.counters[key]
            counter.total = self.loss_at(key, loss.time_us) + (loss.amount if key[1] == loss.currency else 0)
            # If the clock has stepped back, this round would otherwise never leave the window.
            counter.start_us = min(counter.start_us, loss.time_us)


def read_guards(connection: Connection, players: Iterable[Player], now_us: int) -> dict[str, Guard]:
    """Of those who have protection, ready to be asked about this moment. At most one query."""
    protected = [player for player in players if player.protection]
    guards = {player.player_id: Guard.parse(str(player.protection)) for player in protected}
    behind = [each for player in protected for each in _behind(player, guards[player.player_id], now_us)]
    losses = read_losses(connection, [span for span, _, _ in behind])
    for span, counter, currency in behind:
        counter.learn(losses[span.player_id], currency, span.end_us)
    return guards


def _behind(player: Player, guard: Guard, now_us: int) -> Iterator[tuple[Span, Counter, str]]:
    """The counters whose oldest rounds may be leaving their window."""
    for (period, currency), counter in guard.counters.items():
        edge_us = max(now_us, player.last_played_us) + BATCH_SPAN_US - period.length_us
        if player.last_played_us <= now_us - period.length_us:
            counter.total, counter.start_us = 0, max(counter.start_us, now_us)
        elif counter.start_us <= edge_us:
            yield Span(player.player_id, counter.start_us, edge_us + READ_AHEAD_US), counter, currency
