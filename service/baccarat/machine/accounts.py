"""The orders about a player's account: credits, suspension, exclusion and limits, and what a restore lost of them.

An order that would change nothing gives None, and writes no record.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from baccarat.base.clock import format_time, is_id, parse_time, to_microseconds
from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import (
    CANCELLATION,
    EXCLUSION,
    LOSS_LIMIT,
    LOST_RECORD,
    PLAYER_STATUS,
    ROUND,
    ROUNDS,
    TRANSFER,
    Record,
    id_of,
    loss_of,
    type_for,
)
from baccarat.game.money import MONEY_LIMIT
from baccarat.game.protection import Limit, LimitKey, Loss, LossCounter, Period, Protection
from baccarat.game.terms import Wallet
from baccarat.game.transfer import Transfer
from baccarat.machine.decide import Batch
from baccarat.machine.limits import Behind, check_counted, window_span
from baccarat.machine.play import check_balance
from baccarat.machine.state import Claim, Player


@dataclass(frozen=True, slots=True)
class Transferred:
    """`balance` is that just after the transfer. `repeated` says that the request id had already made it."""

    balance: int
    receipt: Receipt
    repeated: bool


class TransferOrder:
    def __init__(self, transfer: Transfer) -> None:
        self._transfer = transfer
        round_id = transfer.round_id if is_id(transfer.round_id or "") else None
        self.claim = Claim(transfer.player_id, earlier=(TRANSFER, transfer.request_id), round_id=round_id)

    def carry_out(self, batch: Batch) -> Transferred:
        transfer = self._transfer
        if earlier := batch.find(TRANSFER, transfer.player_id, transfer.request_id):
            _check_same_transfer(earlier.record, transfer)
            return Transferred(earlier.record["balance"], earlier, repeated=True)
        if round_id := transfer.round_id:
            played = next((each for each in batch.snapshot.receipts if each.record.get("round_id") == round_id), None)
            if played is None or played.record["player_id"] != transfer.player_id:
                message = f"player {quote(transfer.player_id)} has no round {quote(round_id)}"
                raise Refusal(Cause.ROUND_NOT_FOUND, message, "round_id")
            if (wallet := played.record["rules"]["wallet"]) != Wallet.CREDITS:
                message = f"round {round_id} was played with the {wallet}'s wallet, not credits; correct it there"
                raise Refusal(Cause.FIELD_INVALID, message, "round_id")
        player = batch.players[transfer.player_id]
        check_balance(player, takes=-transfer.change, gives=transfer.change, field="amount")
        receipt = batch.add_transfer(player, transfer)
        return Transferred(player.balance, receipt, repeated=False)


def _check_same_transfer(earlier: Record, transfer: Transfer) -> None:
    # Not the actor: a retry may come under another API key.
    for field, recorded, sent in (
        ("kind", earlier["kind"], transfer.kind),
        ("amount", earlier["change"], transfer.change),
        ("reason", earlier["reason"], transfer.reason),
        ("round_id", earlier["corrected_round_id"], transfer.round_id),
    ):
        if recorded != sent:
            raise Refusal(
                Cause.REQUEST_ID_REUSED,
                f"request id {quote(transfer.request_id)} has already made a transfer with another {field}; "
                "a new transfer needs a new request id",
                field,
            )


@dataclass(frozen=True, slots=True)
class PlayerStatusOrder:
    player_id: str
    suspended: bool
    actor: str
    reason: str

    @property
    def claim(self) -> Claim:
        return Claim(self.player_id, seats=self.suspended)

    def carry_out(self, batch: Batch) -> Receipt | None:
        player = batch.players.get(self.player_id)
        if player is None or player.suspended == self.suspended:
            return None
        return batch.add_event(player, PLAYER_STATUS, suspended=self.suspended, actor=self.actor, reason=self.reason)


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
        player = batch.players[self.player_id]
        excluded_until_us = player.protection.excluded_until_us if player.protection else 0
        if max(self.until_us, excluded_until_us) <= batch.now_us:
            raise Refusal(Cause.FIELD_INVALID, "until has passed; give a time in the future", "until")
        if self.until_us <= excluded_until_us:
            return None
        fields = {"until": format_time(self.until_us), "actor": self.actor, "reason": self.reason}
        return batch.add_event(player, EXCLUSION, next_number=player.next_number, **fields)


class Counted(NamedTuple):
    """What a player has lost from `start_us` until just before their round `last`, which was their newest."""

    start_us: int
    total: int
    last: Loss


class Uncounted(NamedTuple):
    """A new limit's window, from `start_us` on, has more rounds than a batch reads."""

    start_us: int


class NotLower(Refusal):
    """An order that may only lower a limit would let the player lose more, now or once a raise has waited."""


@dataclass(frozen=True, slots=True)
class LimitOrder:
    """If it gives `Uncounted`, the house counts those rounds apart from any batch, and orders again with `counted`."""

    player_id: str
    period: Period
    currency: str
    amount: int | None
    actor: str
    only_lower: bool = False
    counted: Counted | None = None

    @property
    def claim(self) -> Claim:
        return Claim(self.player_id, new_limit=None if self.amount is None else self._window)

    @property
    def _window(self) -> tuple[LimitKey, int | None]:
        return (Period(self.period), self.currency), self.counted.last.time_us if self.counted else None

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

    def carry_out(self, batch: Batch) -> Receipt | Uncounted | None:
        player, (key, _) = batch.players[self.player_id], self._window
        protection = player.protection or Protection()
        current = protection.limits.get(key, Limit())
        if self.only_lower and (self.amount is None or (current.amount is not None and self.amount > current.amount)):
            raise NotLower(Cause.NOT_ALLOWED, "this would raise or lift the limit, and may only lower it", "amount")
        # The audit follows a limit's records in the order of their times, even if the clock has stepped back.
        time_us = max(batch.next_time(player), current.asked_us + 1)
        if (limit := current.changed_to(self.amount, time_us)) is current:
            return None
        if key not in protection.limits:
            if isinstance(counter := self._count(batch, player), Uncounted):
                return counter
            protection.counters[key], player.protection = counter, protection
        return batch.add_event(
            player,
            type_for(LOSS_LIMIT, self.currency),
            time_us,
            next_number=player.next_number,
            period=str(self.period),
            currency=self.currency or None,
            amount=self.amount,
            effective_at=format_time(limit.effective_us),
            actor=self.actor,
        )

    def _count(self, batch: Batch, player: Player) -> LossCounter | Uncounted:
        span = window_span(player, batch.now_us, *self._window)
        if (read := batch.snapshot.losses.get(span)) is None:
            # A round of this batch has dropped a lifted limit of the same kind, so no rounds were read for it.
            raise Behind
        start_us, total = batch.now_us - Period(self.period).length_us, 0
        if read.until_us < span.end_us:
            return Uncounted(start_us)
        if self.counted:
            # A restore may have lost what was counted, or the clock stepped back.
            if read.rounds[:1] != [self.counted.last] or self.counted.start_us > start_us:
                return Uncounted(start_us)
            start_us, total = self.counted.start_us, self.counted.total
        added = (each.record for each in batch.receipts if each.record["player_id"] == self.player_id)
        rounds = [*read.rounds, *(loss_of(each) for each in added if each["type"] in ROUNDS)]
        return LossCounter(total + sum(each.amount for each in rounds if each.currency == self.currency), start_us)


class CountOrder:
    """Brings the totals of a player's limits up to date, in as many batches as that takes."""

    def __init__(self, player_id: str) -> None:
        self.claim = Claim(player_id, seats=False, counts_losses=True)

    def carry_out(self, batch: Batch) -> None:
        if (player := batch.players.get(self.claim.player_id)) and player.protection:
            check_counted(player.protection, batch.next_time(player))


class LostRoundOrder:
    """Puts on record a round that a restore lost, and bars its request id."""

    def __init__(self, lost: Receipt) -> None:
        self._lost = lost
        self.claim = Claim(lost.record["player_id"], lost.record["request_id"])

    def carry_out(self, batch: Batch) -> None:
        key = self.claim.player_id, str(self.claim.request_id)
        fields = lost_record_fields(
            self._lost, bars=not any(batch.find(each, *key) for each in (ROUND, CANCELLATION, LOST_RECORD))
        )
        batch.add_event(batch.players[key[0]], LOST_RECORD, **fields)


def lost_record_fields(lost: Receipt, *, bars: bool) -> Record:
    request = {name: lost.record[name] if bars else None for name in ("player_id", "request_id")}
    return {"lost_record_id": id_of(lost.record), "receipt": str(lost), **request}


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
