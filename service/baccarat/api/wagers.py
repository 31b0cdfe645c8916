"""Wagers as protobuf messages."""

from baccarat.api.access import Caller
from baccarat.base.clock import now_us
from baccarat.house.support.wagers import ShownWager
from baccarat.machine.wagers import Ending, Step, Wager, id_of_step
from baccarat.v1 import audit_pb2, support_pb2


def wager_message(wager: ShownWager, caller: Caller) -> support_pb2.Wager:
    message = support_pb2.Wager(
        **{name: getattr(wager, name) for name in ("player_id", "request_id", "table_id", "round_id", "because")},
        currency=wager.currency,
        decimals=wager.decimals,
        refusal=wager.cause or "",
    )
    if wager.ending != Ending.REFUND:
        message.transactions.append(_bet_message(wager, caller))
        # A bet that was declined has no rollback.
        if (wager.due_us is not None and wager.ending) or wager.answer is not None:
            message.transactions.append(payment_message(wager, caller))
    if wager.refund_payment:
        message.transactions.append(payment_message(wager.refund_payment, caller))
    return message


def payment_message(wager: Wager, caller: Caller) -> audit_pb2.WalletTransaction:
    """The win, the rollback or the refund."""
    step = Step.WIN if wager.ending == Ending.LOST else Step(str(wager.ending))
    message = _told(wager, step, wager.answer, caller, pending=wager.due_us is not None)
    message.amount, message.attempts = wager.staked if wager.returned is None else wager.returned, wager.attempts
    if wager.answered_us:
        message.time.FromMicroseconds(wager.answered_us)
    return message


def _bet_message(wager: Wager, caller: Caller) -> audit_pb2.WalletTransaction:
    # Only the operator's statement can settle a bet that the wallet called a duplicate.
    pending = wager.ending is None or (wager.ending == Ending.LOST and wager.answer is None)
    message = _told(wager, Step.BET, wager.bet_answer, caller, pending=pending)
    message.amount, message.attempts = wager.staked, wager.bets_sent
    message.time.FromMicroseconds(wager.opened_us)
    return message


def _told(
    wager: Wager, step: Step, answer: str | None, caller: Caller, *, pending: bool
) -> audit_pb2.WalletTransaction:
    return audit_pb2.WalletTransaction(
        step=step,
        transaction_id=id_of_step(wager.bet_id, step),
        # The wallet's own words may tell a player of the operator's systems.
        answer=answer if answer and caller.player_id is None else "",
        pending=pending,
        stuck=pending and wager.is_stuck(now_us()),
    )
