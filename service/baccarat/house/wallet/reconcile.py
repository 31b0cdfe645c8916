"""Holding our wagers against the operator's statement, and settling what a restore made us forget."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

from baccarat.base.clock import now_us, parse_time
from baccarat.base.refusals import Cause
from baccarat.base.text import quote
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import LOST_RECORD, ROUND_V2, ROUND_V3
from baccarat.evidence.rounds import Round
from baccarat.game.money import Currency, show_amount
from baccarat.game.terms import Wallet
from baccarat.house.keys.keyring import Keyring
from baccarat.house.keys.tokens import seal_session
from baccarat.machine.decide import MAX_BATCH_ORDERS
from baccarat.machine.refunds import Payer
from baccarat.machine.state import Setting
from baccarat.machine.wagers import (
    ACCEPTED,
    ON_STATEMENT,
    RESTORED,
    Ending,
    Step,
    Wager,
    WalletTiming,
    bet_id_of,
    id_of_step,
    read_id,
)
from baccarat.machine.wallet import RetryOrder, SettleOrder
from baccarat.store.batch import run_by_hand
from baccarat.store.location import Connection
from baccarat.store.queries import records, state, wagers

Key = tuple[str, str]
Period = tuple[int, int] | None


class StatementLine(NamedTuple):
    """One transaction that the wallet carried out. `amount` is in minor units, without a sign.

    The fields after `currency` are what only some statements show. `credits` is whether the money went to the player.
    """

    line: int
    player_id: str
    transaction_id: str
    amount: int
    currency: Currency
    credits: bool | None = None
    step: str | None = None
    wallet_token: str = ""
    game_code: str = ""


class Difference(NamedTuple):
    player_id: str
    transaction_id: str
    fault: str


@dataclass
class Reconciliation:
    """`settled` has wagers as they must become. `reaches_back`: the statement starts before the restored backup."""

    frozen: bool
    agreed: int = 0
    reaches_back: bool = False
    differences: list[Difference] = field(default_factory=list)
    settled: list[Wager] = field(default_factory=list)
    # Our wagers as they were found.
    ours: dict[Key, Wager] = field(default_factory=dict)
    stated: dict[Key, dict[str, StatementLine]] = field(default_factory=dict, repr=False)


def reconcile(
    connection: Connection, origin: str, lines: Iterable[StatementLine], period_us: Period = None
) -> Reconciliation:
    """Changes nothing. Without a period, it is from the first to the last of our wagers that the statement has."""
    found = Reconciliation(wagers.is_frozen(connection), reaches_back=not wagers.has_paid_any(connection))
    stated = _by_wager(origin, lines, found.differences)
    refund_lines = {key: steps.pop(Step.REFUND) for key, steps in stated.items() if Step.REFUND in steps}
    found.stated = stated = {key: steps for key, steps in stated.items() if steps}
    found.ours = ours = _find_wagers(connection, stated)
    times = [each.opened_us for each in ours.values() if each.request_id]
    found.reaches_back |= any(each.request_id and each.due_us is None for each in ours.values())
    if span_us := period_us or ((min(times), max(times)) if times else None):
        ours |= {each.key: each for each in wagers.opened_between(connection, *span_us)}
    if found.frozen:
        ours |= {each.key: each for each in wagers.unfinished(connection) if each.ending != Ending.REFUND}
    kept = _kept_rounds(connection, origin)
    # A receipt proves its debit, even if the statement was drawn too early to show it.
    unheard_of = sorted(kept.keys() - _find_wagers(connection, kept).keys())
    for key in stated | ours | dict.fromkeys(unheard_of):
        wager, steps = ours.get(key), stated.get(key, {})
        is_forgotten = wager is None or (not wager.ending and found.frozen) or _was_unsettled(wager, steps)
        if is_forgotten:
            settled, fault = _settle_forgotten(key, wager, steps, kept.get(key))
            found.settled.append(settled)
            found.differences += [Difference(*key, fault), *_find_wrong(settled, steps, period_us)]
        elif wager and wager.ending == Ending.LOST and wager.answer is None:
            fault = "the wallet called this bet a duplicate, but the statement lacks it; get one that begins earlier"
            found.differences.append(Difference(*key, fault))
        elif wager and _was_declined(wager) and steps.keys() == {Step.BET}:
            found.settled.append(replace(wager, bet_answer=ACCEPTED, due_us=now_us()))
            fault = (
                f"the wallet declined this bet, yet took it; the player is owed {_show(wager, steps[Step.BET].amount)}"
            )
            found.differences.append(Difference(*key, fault))
        elif wager:
            faults = [*_find_missing(wager, steps, period_us), *_find_wrong(wager, steps, period_us)]
            found.differences += faults
            found.agreed += not faults
            if wager.failures and wager.ending in steps and not faults:
                found.settled.append(replace(wager, due_us=None, session=None, failures=0, answer=ON_STATEMENT))
    found.differences += _compare_refunds(connection, found, refund_lines, period_us)
    return found


def _compare_refunds(
    connection: Connection, found: Reconciliation, lines: dict[Key, StatementLine], period_us: Period
) -> Iterator[Difference]:
    """Whoever pays a refund, it must be on the statement once. A failing payment that is there is settled."""
    payments = {each.key: each for each in wagers.unfinished(connection) if each.ending == Ending.REFUND}
    for refund in wagers.all_refunds(connection):
        key, bet_key = (
            (refund.player_id, refund.payment_id),
            (refund.player_id, id_of_step(refund.payment_id, Step.BET)),
        )
        amount, payment = show_amount(refund.amount, Currency(refund.currency, refund.decimals)), payments.get(key)
        if (line := lines.pop(bet_key, None)) is None:
            is_covered = (
                not _is_outside(parse_time(refund.recorded_at), period_us) if period_us else bet_key in found.stated
            )
            # After a restore, a rollback may have given back the stakes instead.
            if is_covered and Step.ROLLBACK not in found.stated.get(bet_key, ()):
                fault = f"our refund of {amount} is not on the statement"
                fault += f"; it is still being sent ({payment.answer or 'no answer yet'})" if payment else ""
                yield Difference(*key, fault + ("; the operator must pay it" if refund.payer == Payer.OPERATOR else ""))
        elif (line.amount, line.currency.code) != (refund.amount, refund.currency) or line.credits is False:
            moved = f"{'takes' if line.credits is False else 'has'} {show_amount(line.amount, line.currency)}"
            yield Difference(*key, f"line {line.line} {moved}, but our refund gives {amount}")
        elif payment and payment.failures:
            found.ours[key] = payment
            found.settled.append(replace(payment, due_us=None, session=None, failures=0, answer=ON_STATEMENT))
    for line in lines.values():
        fault = "is a refund that is not on record; after a restore, refunding its round again pays nothing more"
        yield Difference(line.player_id, line.transaction_id, f"line {line.line} {fault}")


def settle(connection: Connection, keyring: Keyring, found: Reconciliation, actor: str, timing: WalletTiming) -> None:
    """Bar each forgotten id, queue what the wallet is still owed, and open the wallet's tables again."""
    state.check_durable(connection)
    for wager in found.settled:
        bet = found.stated.get(wager.key, {}).get(Step.BET)
        if wager.ending == Ending.ROLLBACK and not bet:
            wager.resend_until_us = now_us() + timing.late_bet_us
        if wager.due_us and not wager.session and bet and bet.wallet_token:
            wager.session = seal_session(keyring, wager.player_id, bet.wallet_token)
    orders = [SettleOrder(each, found.ours.get(each.key), actor) for each in found.settled]
    run_by_hand(connection, Setting(keyring, os.urandom), orders)
    if found.frozen:
        wagers.set_frozen(connection, frozen=False)


def retry_now(connection: Connection, keyring: Keyring, stuck: Iterable[Wager]) -> None:
    run_by_hand(connection, Setting(keyring, os.urandom), [RetryOrder(each) for each in stuck])


def _find_wagers(connection: Connection, wanted: Iterable[Key]) -> dict[Key, Wager]:
    # By player, so that no query goes through every player's wagers.
    keys = sorted(wanted)
    runs = (keys[start : start + MAX_BATCH_ORDERS] for start in range(0, len(keys), MAX_BATCH_ORDERS))
    return {each.key: each for run in runs for each in wagers.find_many(connection, run)}


def _by_wager(
    origin: str, lines: Iterable[StatementLine], differences: list[Difference]
) -> dict[Key, dict[str, StatementLine]]:
    stated: dict[Key, dict[str, StatementLine]] = {}
    for line in lines:
        if (named := read_id(origin, line.player_id, line.transaction_id)) is None:
            fault = f"line {line.line} is no transaction of this house for player {quote(line.player_id)}"
        elif (first := stated.setdefault((line.player_id, named[0]), {}).setdefault(named[1], line)) is not line:
            fault = f"the {named[1]} is on the statement twice, at lines {first.line} and {line.line}"
        else:
            continue
        differences.append(Difference(line.player_id, line.transaction_id, fault))
    return stated


def _kept_rounds(connection: Connection, origin: str) -> dict[Key, Round]:
    """The lost rounds whose receipts `recover` was given."""
    lost = (Receipt.parse(each.record["receipt"]) for each in records.all_receipts(connection, origin, LOST_RECORD))
    rounds = (Round.from_receipt(each) for each in lost if each.record["type"] in (ROUND_V2, ROUND_V3))
    return {
        (each.player_id, bet_id_of(origin, each.player_id, each.request_id)): each
        for each in rounds
        if each.rules.wallet is Wallet.OPERATOR
    }


def _was_declined(wager: Wager) -> bool:
    """So that no rollback was sent."""
    return wager.ending == Ending.ROLLBACK and wager.due_us is None and wager.answer is None


def _was_unsettled(wager: Wager, steps: dict[str, StatementLine]) -> bool:
    """A replica met the wager after a restore and before its recovery, and the wallet knows more of it."""
    if wager.ending == Ending.ROLLBACK:
        # It was taken for abandoned, and its rollback would refund a round that has been paid.
        return wager.due_us is not None and Step.WIN in steps and Step.ROLLBACK not in steps
    return wager.ending == Ending.LOST and wager.answer is None and bool(steps)


def _settle_forgotten(
    key: Key, wager: Wager | None, steps: dict[str, StatementLine], kept: Round | None
) -> tuple[Wager, str]:
    if wager is None:
        currency = cast(Currency, kept.terms.currency) if kept else next(iter(steps.values())).currency
        wager = Wager(
            player_id=key[0],
            bet_id=key[1],
            request_id=kept.request_id if kept else None,
            table_id=kept.table_id if kept else "",
            currency=currency.code,
            decimals=currency.decimals,
            staked=kept.total_returned - kept.net if kept else 0,
            opened_us=now_us(),
        )
    wager = replace(wager, slip=None, cause=Cause.ROUND_LOST.name, due_us=now_us())
    wager.round_id = kept.round_id if kept else None
    if bet := steps.get(Step.BET):
        wager.table_id, wager.bet_answer = wager.table_id or bet.game_code, ACCEPTED
        wager.staked = kept.total_returned - kept.net if kept else bet.amount
    name, staked = f"round {kept.round_id}" if kept else "a round", _show(wager, wager.staked)
    if win := steps.get(Step.WIN):
        wager.ending, wager.returned = Ending.LOST, kept.total_returned if kept else win.amount
        fault = f"{name} was lost; the wallet took {staked} and paid {_show(wager, win.amount)}"
    elif kept and Step.ROLLBACK not in steps:
        wager.ending, wager.returned = Ending.WIN, kept.total_returned
        fault = f"{name} was lost before its win was paid; the player is owed {_show(wager, kept.total_returned)}"
    else:
        wager.ending, wager.cause, wager.because = Ending.ROLLBACK, Cause.WAGER_CANCELLED.name, RESTORED
        owed = f"the player is owed the stakes of {staked}" if bet else "the wallet never took its bet"
        fault = f"a wager was lost; {'the wallet has rolled it back' if Step.ROLLBACK in steps else owed}"
    if steps.keys() - {Step.BET}:
        wager.due_us, wager.session, wager.answer = None, None, ON_STATEMENT
    return wager, fault


def _amounts_of(wager: Wager) -> dict[str, int]:
    """Each step that we have sent, or would."""
    if wager.ending == Ending.ROLLBACK:
        return {Step.BET: wager.staked, Step.ROLLBACK: wager.staked}
    return {Step.BET: wager.staked} | ({} if wager.returned is None else {Step.WIN: wager.returned})


def _is_outside(at_us: int | None, period_us: Period) -> bool:
    """The end of a period can fall between a bet and its win."""
    return bool(period_us and at_us and not period_us[0] <= at_us <= period_us[1])


def _find_missing(wager: Wager, steps: dict[str, StatementLine], period_us: Period) -> Iterator[Difference]:
    if not ((wager.bet_answer == ACCEPTED or Step.BET in steps) and (steps or wager.request_id)):
        return
    for step, amount in _amounts_of(wager).items():
        at_us = wager.opened_us if step is Step.BET else None if wager.failures else wager.answered_us
        if step not in steps and not _is_outside(at_us, period_us):
            fault = f"our {step} of {_show(wager, amount)} is not on the statement"
            if wager.due_us and step is not Step.BET:
                fault += f"; it is still being sent ({wager.answer or 'no answer yet'})"
            yield Difference(wager.player_id, id_of_step(wager.bet_id, step), fault)


def _find_wrong(wager: Wager, steps: dict[str, StatementLine], period_us: Period) -> Iterator[Difference]:
    amounts, answer = _amounts_of(wager), wager.bet_answer or ""
    was_taken = answer == ACCEPTED or Step.BET in steps
    # An unanswered bet may have been taken just before the statement begins.
    may_be_taken = was_taken or (not answer.startswith("refused") and _is_outside(wager.opened_us, period_us))
    for step, line in steps.items():
        shown = show_amount(line.amount, line.currency)
        if step not in amounts:
            fault = f"is a {step} that we never sent"
        elif line.step not in (None, step):
            fault = f"is entered as a {line.step}, but it is our {step}"
        elif line.amount and line.credits is (step is Step.BET):
            fault = f"{'gives the player' if line.credits else 'takes from the player'} {shown}, but it is our {step}"
        elif step is Step.ROLLBACK and not (was_taken or line.amount):
            continue
        elif step is Step.ROLLBACK and not may_be_taken:
            fault = f"gives back {shown}, but the wallet never took the bet"
        elif (line.amount, line.currency.code) != (amounts[step], wager.currency):
            fault = f"has {shown}, but our {step} is {_show(wager, amounts[step])}"
        else:
            continue
        yield Difference(wager.player_id, id_of_step(wager.bet_id, step), f"line {line.line} {fault}")


def _show(wager: Wager, amount: int) -> str:
    return show_amount(amount, Currency(wager.currency, wager.decimals))
