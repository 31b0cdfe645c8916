"""SupportService's calls about refunds."""

from baccarat.api.access import Caller
from baccarat.api.calls import AUDIT, SUPERVISOR, SUPPORT, serves
from baccarat.api.messages import numbers_of
from baccarat.api.wagers import payment_message
from baccarat.base.clock import parse_time
from baccarat.game.money import Currency, show_amount
from baccarat.house.archive import Archive
from baccarat.house.house import House
from baccarat.machine.refunds import Payer, Refund
from baccarat.v1 import support_pb2 as pb

_PAYERS = numbers_of(Payer, pb.RefundPayer)


@serves(SUPERVISOR)
async def refund_round(house: House, caller: Caller, request: pb.RefundRoundRequest) -> pb.RefundRoundResponse:
    refund = await house.refund_round(request.round_id, reason=request.reason, actor=caller.actor(request.actor))
    shown = refund_message(refund, caller)
    return pb.RefundRoundResponse(receipt=str(refund.receipt), repeated=refund.repeated, refund=shown)


@serves(SUPPORT | AUDIT)
async def get_refund(house: Archive, caller: Caller, request: pb.GetRefundRequest) -> pb.GetRefundResponse:
    if (refund := await house.get_refund(request.round_id)) is None:
        return pb.GetRefundResponse()
    return pb.GetRefundResponse(refund=refund_message(refund, caller), receipt=str(refund.receipt))


def refund_message(refund: Refund, caller: Caller) -> pb.Refund:
    record, is_staff = refund.receipt.record, caller.player_id is None
    message = pb.Refund(
        **{name: record[name] for name in ("player_id", "amount", "currency", "decimals", "payment_id", "balance")},
        **{name: record[name] for name in ("actor", "reason") if is_staff},
        round_id=record["refunded_round_id"],
        payer=_PAYERS[refund.payer],
        summary=_summarise(refund),
    )
    message.time.FromMicroseconds(parse_time(record["recorded_at"]))
    if refund.payment:
        message.transaction.CopyFrom(payment_message(refund.payment, caller))
    return message


def _summarise(refund: Refund) -> str:
    record, payment = refund.receipt.record, refund.payment
    amount = show_amount(refund.amount, record["currency"] and Currency(record["currency"], record["decimals"]))
    if refund.payer is Payer.CREDITS:
        return f"A refund of {amount} has been added to the player's credits."
    if payment is None:
        return f"A refund of {amount} is recorded, but this service does not send it: the operator must pay it, once."
    if payment.cause:
        return f"A refund of {amount} was not sent: after a restore, the wallet gave back the stakes themselves."
    if payment.due_us is None:
        return f"A refund of {amount} has been paid into the operator's wallet."
    return f"A refund of {amount} is not paid yet: it is sent to the operator's wallet until that accepts it."
