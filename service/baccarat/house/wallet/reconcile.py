"""Holding our wagers against the operator's statement, and settling what a restore made us forget."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

import orjson

from baccarat.base.clock import now_us, parse_time
from baccarat.base.refusals import Cause
from baccarat.base.text import quote
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import LOST_RECORD, ROUND_V2, ROUND_V3
from baccarat.evidence.rounds import Round
from baccarat.game.money import Currency, show_amount
from baccarat.game.terms import Wallet
from baccarat.house.keys.keyring import Keyring
from baccarat.house.keys.rotation import register_keys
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
from baccarat.store.location import Connection, Location, connect, transaction
from baccarat.store.migrate import reading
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


class Settlement(NamedTuple):
    """A wager as it must become, as it was found, and its bet on the statement."""

    wager: Wager
    before: Wager | None
    bet: StatementLine | None = None


@dataclass
class Reconciliation:
    """`reaches_back` says that the statement starts before the restored backup."""

    frozen: bool = False
    agreed: int = 0
    reaches_back: bool = False
    differences: list[Difference] = field(default_factory=list)
    settled: list[Settlement] = field(default_factory=list)


class _Stated:
    """Each wager's lines, by step. They are packed, since as objects they take ten times the statement's size."""

    def __init__(self) -> None:
        self.packed: dict[Key, str] = {}

    def __getitem__(self, key: Key) -> dict[str, StatementLine]:
        return {
            Step(step): StatementLine(number, key[0], id_of_step(key[1], step), amount, Currency(*currency), *rest)
            for step, number, amount, currency, *rest in orjson.loads(self.packed.get(key, "[]"))
        }

    def __setitem__(self, key: Key, steps: dict[str, StatementLine]) -> None:
        rows = [(step, s.line, s.amount, (s.currency.code, s.currency.decimals), *s[5:]) for step, s in steps.items()]
        self.packed[sys.intern(key[0]), key[1]] = orjson.dumps(rows).decode()


def reconcile(
    location: Location, origin: str, lines: Iterable[StatementLine], period_us: Period = None
) -> Reconciliation:
    """Changes nothing. Without a period, it is from the first to the last of our wagers that the statement has."""
    found = Reconciliation()
    # Before the transaction, since a large statement takes long.
    stated, refund_lines = _by_wager(origin, lines, found.differences)
    with reading(location) as connection:
        found.frozen, found.reaches_back = wagers.is_frozen(connection), not wagers.has_paid_any(connection)
        kept = _kept_rounds(connection, origin)
        for key, wager in _list_wagers(connection, found, stated.packed, kept, period_us):
            steps = stated[key]
            settled, faults = _compare(key, wager, steps, kept.get(key), found.frozen, period_us)
            found.differences += faults
            found.agreed += not faults
            found.settled += [Settlement(settled, wager, steps.get(Step.BET))] if settled else []
        found.differences += _compare_refunds(connection, found, stated, refund_lines, period_us)
    return found


def _list_wagers(
    connection: Connection, found: Reconciliation, stated: Collection[Key], kept: Iterable[Key], period_us: Period
) -> Iterator[tuple[Key, Wager | None]]:
    """Each wager that the statement has or should have, once, with our row of it."""
    span_us: list[int] = []
    for key, wager in _find_wagers(connection, stated):
        if wager and wager.request_id:
            span_us = [min([*span_us, wager.opened_us]), max([*span_us, wager.opened_us])]
            found.reaches_back |= wager.due_us is None
        yield key, wager
    unfinished = wagers.unfinished(connection) if found.frozen else ()
    held_up = {each.key: each for each in unfinished if each.ending != Ending.REFUND and each.key not in stated}
    yield from held_up.items()
    if between := period_us or span_us:
        opened = wagers.opened_between(connection, *between)
        yield from ((each.key, each) for each in opened if each.key not in stated and each.key not in held_up)
    # A receipt proves its debit, even if the statement was drawn too early to show it.
    yield from ((key, None) for key, wager in _find_wagers(connection, kept) if not (wager or key in stated))


def _compare(
    key: Key, wager: Wager | None, steps: dict[str, StatementLine], kept: Round | None, frozen: bool, period_us: Period
) -> tuple[Wager | None, list[Difference]]:
    """What the wager must become, if anything, and how it differs from the statement."""
    if wager is None or (not wager.ending and frozen) or _was_unsettled(wager, steps):
        settled, fault = _settle_forgotten(key, wager, steps, kept)
        return settled, [Difference(*key, fault), *_find_wrong(settled, steps, period_us)]
    if wager.ending == Ending.LOST and wager.answer is None:
        fault = "the wallet called this bet a duplicate, but the statement lacks it; get one that begins earlier"
        return None, [Difference(*key, fault)]
    if _was_declined(wager) and steps.keys() == {Step.BET}:
        fault = f"the wallet declined this bet, yet took it; the player is owed {_show(wager, steps[Step.BET].amount)}"
        return replace(wager, bet_answer=ACCEPTED, due_us=now_us()), [Difference(*key, fault)]
    faults = [*_find_missing(wager, steps, period_us), *_find_wrong(wager, steps, period_us)]
    return _as_paid(wager) if wager.failures and wager.ending in steps and not faults else None, faults


def _as_paid(failing: Wager) -> Wager:
    return replace(failing, due_us=None, session=None, failures=0, answer=ON_STATEMENT)


def _compare_refunds(
    connection: Connection, found: Reconciliation, stated: _Stated, lines: dict[Key, StatementLine], period_us: Period
) -> Iterator[Difference]:
    """Whoever pays a refund, it must be on the statement once. A failing payment that is there is settled."""
    payments = {each.key: each for each in wagers.unfinished(connection) if each.ending == Ending.REFUND}
    for refund in wagers.all_refunds(connection):
        key, bet_key = ((refund.player_id, id_of_step(refund.payment_id, each)) for each in (Step.REFUND, Step.BET))
        amount, payment = show_amount(refund.amount, Currency(refund.currency, refund.decimals)), payments.get(key)
        if (line := lines.pop(bet_key, None)) is None:
            steps = stated[bet_key]
            is_covered = not _is_outside(parse_time(refund.recorded_at), period_us) if period_us else bool(steps)
            # After a restore, a rollback may have given back the stakes instead.
            if is_covered and Step.ROLLBACK not in steps:
                fault = f"our refund of {amount} is not on the statement"
                fault += f"; it is still being sent ({payment.answer or 'no answer yet'})" if payment else ""
                yield Difference(*key, fault + ("; the operator must pay it" if refund.payer == Payer.OPERATOR else ""))
        elif (line.amount, line.currency.code) != (refund.amount, refund.currency) or line.credits is False:
            moved = f"{'takes' if line.credits is False else 'has'} {show_amount(line.amount, line.currency)}"
            yield Difference(*key, f"line {line.line} {moved}, but our refund gives {amount}")
        elif payment and payment.failures:
            found.settled.append(Settlement(_as_paid(payment), payment))
    for line in lines.values():
        fault = "is a refund that is not on record; after a restore, refunding its round again pays nothing more"
        yield Difference(line.player_id, line.transaction_id, f"line {line.line} {fault}")


def settle(location: Location, keyring: Keyring, found: Reconciliation, actor: str, timing: WalletTiming) -> None:
    """Bar each forgotten id, queue what the wallet is still owed, and open the wallet's tables again."""
    for wager, _, bet in found.settled:
        if wager.ending == Ending.ROLLBACK and not bet:
            wager.resend_until_us = now_us() + timing.late_bet_us
        if wager.due_us and not wager.session and bet and bet.wallet_token:
            wager.session = seal_session(keyring, wager.player_id, bet.wallet_token)
    with _writing(location, keyring) as connection:
        state.check_durable(connection)
        orders = [SettleOrder(wager, before, actor) for wager, before, _ in found.settled]
        run_by_hand(connection, Setting(keyring, os.urandom), orders)
        if found.frozen:
            wagers.set_frozen(connection, frozen=False)


def retry_now(location: Location, keyring: Keyring, transaction_ids: Collection[str]) -> None:
    with _writing(location, keyring) as connection:
        sent = (each for each in wagers.unfinished(connection) if each.ending and each.due_us)
        orders = [RetryOrder(each) for each in sent if id_of_step(each.bet_id, str(each.ending)) in transaction_ids]
        run_by_hand(connection, Setting(keyring, os.urandom), orders)


@contextmanager
def _writing(location: Location, keyring: Keyring) -> Iterator[Connection]:
    with connect(location) as connection, transaction(connection):
        register_keys(connection, keyring)
        yield connection


def _find_wagers(connection: Connection, wanted: Iterable[Key]) -> Iterator[tuple[Key, Wager | None]]:
    # By player, so that no query goes through every player's wagers.
    keys = sorted(wanted)
    for start in range(0, len(keys), MAX_BATCH_ORDERS):
        run = keys[start : start + MAX_BATCH_ORDERS]
        found = {each.key: each for each in wagers.find_many(connection, run)}
        yield from ((key, found.get(key)) for key in run)


def _by_wager(
    origin: str, lines: Iterable[StatementLine], differences: list[Difference]
) -> tuple[_Stated, dict[Key, StatementLine]]:
    """The lines of wagers, and those of their refunds."""
    stated, refund_lines = _Stated(), dict[Key, StatementLine]()
    for line in lines:
        if (named := read_id(origin, line.player_id, line.transaction_id)) is None:
            fault = f"line {line.line} is no transaction of this house for player {quote(line.player_id)}"
            differences.append(Difference(line.player_id, line.transaction_id, fault))
            continue
        key, step = (line.player_id, named[0]), named[1]
        if step is Step.REFUND:
            first = refund_lines.setdefault(key, line)
        else:
            first = (steps := stated[key]).setdefault(step, line)
            stated[key] = steps
        if first is not line:
            fault = f"the {step} is on the statement twice, at lines {first.line} and {line.line}"
            differences.append(Difference(line.player_id, line.transaction_id, fault))
    return stated, refund_lines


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
