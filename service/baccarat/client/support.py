"""Settling a complaint: what an id stands for, a player's timeline, and refunds."""

from collections.abc import Iterator
from datetime import datetime

from baccarat.client.players import PlayerCalls
from baccarat.evidence.records import REFUND
from baccarat.v1 import support_pb2 as pb

EVENTS_A_PAGE = 500


class SupportCalls(PlayerCalls):
    """The part of `Client` that needs a support, supervisor or audit key."""

    def find(self, text: str, player_id: str = "") -> list[pb.Match]:
        """What a round's, a wallet transaction's or a player's id stands for; with `player_id`, a request id too."""
        asked = pb.FindRequest(text=text, player_id=player_id)
        return list(self.connection.call(self.connection.support.Find, asked).matches)

    def events(
        self,
        player_id: str,
        start: datetime | None = None,
        end: datetime | None = None,
        *,
        page_size: int = EVENTS_A_PAGE,
    ) -> Iterator[pb.Event]:
        """All that is held of a player, newest first, from `start` until before `end`. `verify` checks a `receipt`."""
        request = pb.ListEventsRequest(player_id=player_id, page_size=page_size)
        for field, moment in ((request.start_time, start), (request.end_time, end)):
            if moment and moment.utcoffset() is None:
                raise ValueError("give start and end with a time zone")
            if moment:
                field.FromDatetime(moment)
        return (
            each for page in self.connection.pages(self.connection.support.ListEvents, request) for each in page.events
        )

    def refund(self, round_id: str, reason: str, *, actor: str = "") -> pb.RefundRoundResponse:
        """Give back what the player lost on a round, once. Read `refund.payer`: the payment may be left to you."""
        asked = pb.RefundRoundRequest(round_id=round_id, reason=reason, actor=actor)
        response = self.connection.call(self.connection.support.RefundRound, asked)
        told = {name: getattr(response.refund, name) for name in ("player_id", "amount", "payment_id")}
        told["currency"] = response.refund.currency or None
        told["payer"] = pb.RefundPayer.Name(response.refund.payer).removeprefix("REFUND_PAYER_").lower()
        self._read_change(response.receipt, type=REFUND, refunded_round_id=round_id.strip().lower(), **told)
        return response
