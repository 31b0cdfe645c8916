"""Protecting players and settling their complaints, with the signed record of each change checked."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from baccarat.base.clock import format_time, parse_time, to_microseconds
from baccarat.base.text import quote
from baccarat.client.connection import Connection
from baccarat.client.receipts import Receipts
from baccarat.evidence.canonical import BadEvidence
from baccarat.evidence.records import EXCLUSION, LOSS_LIMIT, REFUND, Record, type_for
from baccarat.game.money import MONEY_LIMIT
from baccarat.game.protection import COOLING_OFF_US, Period
from baccarat.v1 import player_pb2 as pb
from baccarat.v1 import support_pb2

EVENTS_A_PAGE = 500


class SupportCalls:
    """The part of `Client` that plays nothing. A change that is already in place, as on a retry, has no receipt."""

    def __init__(self, connection: Connection, receipts: Receipts) -> None:
        self.connection = connection
        self._receipts = receipts

    def get_player(self, player_id: str) -> pb.Player:
        """Whether the player may play, and what is left of their limits. No signature covers it."""
        return self.connection.call(self.connection.player.GetPlayer, pb.GetPlayerRequest(player_id=player_id)).player

    def server_time(self, player_id: str) -> datetime:
        """Now, by the clock that ends the player's exclusions."""
        response = self.connection.call(self.connection.player.GetPlayer, pb.GetPlayerRequest(player_id=player_id))
        if not response.HasField("server_time"):
            raise ValueError("the service did not give its time; try again once it is upgraded")
        return response.server_time.ToDatetime(UTC)

    def exclude_player(
        self, player_id: str, until: datetime | timedelta, *, reason: str = "", actor: str = ""
    ) -> pb.ExcludePlayerResponse:
        """Bar the player from all tables until then, or for so long by the service's clock. Nothing lifts it."""
        # The end is fixed before it is sent, so that a retry cannot lengthen it.
        if isinstance(until, timedelta):
            until = self.server_time(player_id) + until
        request = pb.ExcludePlayerRequest(player_id=player_id, until=_zoned(until), reason=reason, actor=actor)
        response = self.connection.call(self.connection.player.ExcludePlayer, request)
        if response.changed:
            asked = {"player_id": player_id or response.player.player_id, "until": format_time(to_microseconds(until))}
            self._read_change(response.receipt, type=EXCLUSION, **asked)
        elif response.player.excluded_until.ToDatetime(UTC) < until:
            raise BadEvidence("the service neither signed the exclusion nor shows one as long")
        return response

    def set_loss_limit(
        self, player_id: str, period: Period, amount: int | None, currency: str = "", *, actor: str = ""
    ) -> pb.SetLossLimitResponse:
        """In minor units. A lower limit holds at once; a higher one, or None, after 24 hours."""
        if amount is not None and (type(amount) is not int or not 0 <= amount < MONEY_LIMIT):
            raise ValueError(f"amount is {amount!r}; give whole minor units below 2^53, or None to lift the limit")
        number = pb.Period.Value(f"PERIOD_{Period(period).name}")
        request = pb.SetLossLimitRequest(
            player_id=player_id, period=number, amount=amount, currency=currency, actor=actor
        )
        response = self.connection.call(self.connection.player.SetLossLimit, request)
        if response.changed:
            asked = {"player_id": player_id or response.player.player_id, "period": period, "amount": amount}
            kind = type_for(LOSS_LIMIT, currency)
            record = self._read_change(response.receipt, type=kind, currency=currency or None, **asked)
            if parse_time(record["effective_at"]) - parse_time(record["recorded_at"]) not in (0, COOLING_OFF_US):
                raise BadEvidence("the service's receipt has the limit hold neither at once nor after 24 hours")
        else:
            shown = (each for each in response.player.limits if (each.period, each.currency) == (number, currency))
            if next(map(_final_amount, shown), None) != amount:
                raise BadEvidence("the service neither signed the limit nor shows it")
        return response

    def find(self, text: str, player_id: str = "") -> list[support_pb2.Match]:
        """What a round's, a wallet transaction's or a player's id stands for; with `player_id`, a request id too."""
        asked = support_pb2.FindRequest(text=text, player_id=player_id)
        return list(self.connection.call(self.connection.support.Find, asked).matches)

    def events(
        self,
        player_id: str,
        start: datetime | None = None,
        end: datetime | None = None,
        *,
        page_size: int = EVENTS_A_PAGE,
    ) -> Iterator[support_pb2.Event]:
        """All that is held of a player, newest first, from `start` until before `end`. `verify` checks a `receipt`."""
        request = support_pb2.ListEventsRequest(
            player_id=player_id, start_time=_zoned(start), end_time=_zoned(end), page_size=page_size
        )
        pages = self.connection.pages(self.connection.support.ListEvents, request)
        return (each for page in pages for each in page.events)

    def refund(self, round_id: str, reason: str, *, actor: str = "") -> support_pb2.RefundRoundResponse:
        """Give back what the player lost on a round, once. Read `refund.payer`: the payment may be left to you."""
        asked = support_pb2.RefundRoundRequest(round_id=round_id, reason=reason, actor=actor)
        response = self.connection.call(self.connection.support.RefundRound, asked)
        told = {name: getattr(response.refund, name) for name in ("player_id", "amount", "payment_id")}
        told["currency"] = response.refund.currency or None
        told["payer"] = support_pb2.RefundPayer.Name(response.refund.payer).removeprefix("REFUND_PAYER_").lower()
        self._read_change(response.receipt, type=REFUND, refunded_round_id=round_id.strip().lower(), **told)
        return response

    def _read_change(self, receipt: str, **asked: object) -> Record:
        record = self._receipts.verified(receipt).record
        for name, value in asked.items():
            if record.get(name) != value:
                raise BadEvidence(f"the service's receipt has {name} {quote(record.get(name))}, not {quote(value)}")
        return record


def _zoned(moment: datetime | None) -> Any:
    """Protobuf takes a datetime for a Timestamp, but would take one without a zone for UTC."""
    if moment and moment.utcoffset() is None:
        raise ValueError(f"give {moment} with a time zone")
    return moment


def _final_amount(limit: pb.LossLimit) -> int | None:
    if not limit.HasField("next_at"):
        return limit.amount
    return limit.next_amount if limit.HasField("next_amount") else None
