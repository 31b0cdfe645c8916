"""A refund gives back what a round lost, once, in each kind of money, whatever races or is restored."""

import asyncio
import io
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from baccarat import (
    Cause,
    Document,
    Payer,
    Period,
    PracticeWallet,
    TransferKind,
    WalletStatus,
    WalletTiming,
    verify,
)
from baccarat.game.terms import Wallet
from baccarat.house.log.recovery import find_damage, record_recovery
from baccarat.house.wallet.reconcile import StatementLine, reconcile, settle
from tests.support.audits import findings_of, read_feed, recoveries_of
from tests.support.site import ORIGIN, Site, buy_in, cause_of, refusal_of, slip, table_like
from tests.support.waiting import until
from tests.support.wallets import OPENING, QUICK, SESSION, TABLES, MemoryWallet, drained, euro_slip, fail, refuse

CREDITS = table_like("credits", wallet=Wallet.CREDITS)
FUNDS = 100_000
SLIPS = {"credits": lambda: slip(table_id="credits"), "operator": euro_slip, "host": slip}
# A refund looks at its win again after twice the wallet's timeout.
BRISK = replace(QUICK, call_seconds=0.4)


def opened(site, wallet, wallet_refunds=True):
    return site.open(tables=(*TABLES, CREDITS), wallet=wallet, wallet_timing=BRISK, wallet_refunds=wallet_refunds)


async def play_until(house, money, is_wanted=lambda played: played.net < 0):
    while not is_wanted(played := (await house.play(SLIPS[money]())).round):
        pass
    return played


async def net_of(house, money):
    rounds = (await house.list_rounds(page_size=500)).rounds
    return sum(each.net for each in rounds if each.terms.wallet == money)


async def paid(site):
    await until(lambda: not site.sql("SELECT 1 FROM refund_payments WHERE due_us IS NOT NULL"))
    await drained(site)


def reconciled(site, entries, *, settles=False):
    lines = [
        StatementLine(number, told.player_id, told.transaction_id, told.amount, told.currency)
        for number, told in enumerate(entries, 2)
    ]
    found = reconcile(site.location, ORIGIN, lines)
    if settles:
        settle(site.location, site.keyring, found, "test", WalletTiming())
    return [each.fault for each in found.differences]


def statement_of(wallet):
    return [told for _, told in wallet.entries.values()]


async def test_twenty_racing_refunds_pay_once_in_each_kind_of_money(site):
    wallet = MemoryWallet()
    async with AsyncExitStack() as stack:
        houses = [await stack.enter_async_context(opened(site, wallet)) for _ in range(2 if site.url else 1)]
        house = houses[0]
        await house.transfer(buy_in(amount=FUNDS))
        for money, payer in {"credits": Payer.CREDITS, "operator": Payer.WALLET, "host": Payer.OPERATOR}.items():
            lost = await play_until(house, money)
            assert await house.get_refund(lost.round_id) is None
            racing = (houses[each % len(houses)].refund_round(lost.round_id, reason=f"r{each}") for each in range(20))
            refunds = await asyncio.gather(*racing)
            assert sorted(each.repeated for each in refunds) == [False] + [True] * 19
            assert {(str(each.receipt), each.amount, each.payer) for each in refunds} == {
                (str((await house.get_refund(lost.round_id)).receipt), 100, payer)
            }
            assert verify(str(refunds[0].receipt), [site.key]).verified
            assert await house.get_round(lost.round_id) == lost
        await paid(site)
        assert (await house.seat_player("alice")).balance == FUNDS + await net_of(house, "credits") + 100
        assert wallet.balances["alice"] == OPENING + await net_of(house, "operator") + 100
        await house.get_evidence((await house.play(slip())).round.round_id)
        assert [each.receipt.record["type"] for each in await read_feed(house)].count("baccarat.refund.v1") == 3
    assert findings_of(site) == reconciled(site, statement_of(wallet)) == []
    site.sql("UPDATE refund_payments SET returned = 101")
    assert ["has a refund whose payment and record differ" in each for each in findings_of(site)] == [True]


async def test_what_cannot_be_refunded_is_refused_and_leaves_the_way_back_to_the_last_release(site):
    async with opened(site, MemoryWallet()) as house:
        await house.transfer(buy_in(amount=FUNDS))
        won, lost = await play_until(house, "credits", lambda each: each.net >= 0), await play_until(house, "credits")
        assert "lost nothing" in str(await refusal_of(house.refund_round(won.round_id, reason="asked")))
        assert await cause_of(house.refund_round(lost.round_id, reason=" ")) is Cause.FIELD_INVALID
        assert await cause_of(house.refund_round("no-such-round", reason="asked")) is Cause.ROUND_NOT_FOUND
        correction = buy_in(amount=100, kind=TransferKind.CORRECTION, reason="by hand", round_id=lost.round_id)
        # In one batch, and then from the database.
        racing = house.transfer(correction), refusal_of(house.refund_round(lost.round_id, reason="asked"))
        for refusal in (
            (await asyncio.gather(*racing))[1],
            await refusal_of(house.refund_round(lost.round_id, reason="x")),
        ):
            assert (refusal.cause, "a correction already names" in str(refusal)) == (Cause.NOT_REFUNDABLE, True)
        assert site.sql("SELECT compatible_revision FROM house") == [("0002",)]
        await house.refund_round((await play_until(house, "host")).round_id, reason="asked")
        assert site.sql("SELECT compatible_revision FROM house") == [("0003",)]


async def test_a_refund_makes_no_room_under_a_loss_limit(sqlite_site):
    async with opened(sqlite_site, MemoryWallet()) as house:
        lost = await play_until(house, "host")
        await house.set_loss_limit("alice", Period.DAY, 100)
        before = (await house.get_player("alice")).limits
        await house.refund_round(lost.round_id, reason="goodwill")
        assert (await house.get_player("alice")).limits == before


async def test_without_the_flag_the_wallet_is_told_nothing_until_the_operator_has_paid(sqlite_site):
    wallet = MemoryWallet()
    async with opened(sqlite_site, wallet, wallet_refunds=False) as house:
        refund = await house.refund_round((await play_until(house, "operator")).round_id, reason="goodwill")
        await drained(sqlite_site)
    assert (refund.payer, refund.payment, sqlite_site.count("refund_payments")) == (Payer.OPERATOR, None, 0)
    entries = statement_of(wallet)
    by_hand = replace(entries[-1], transaction_id=refund.receipt.record["payment_id"], amount=100)
    assert reconciled(sqlite_site, entries) == ["our refund of €1.00 is not on the statement; the operator must pay it"]
    assert reconciled(sqlite_site, [*entries, by_hand]) == []
    [wrong] = reconciled(sqlite_site, [*entries, replace(by_hand, amount=200)])
    assert wrong.endswith("has €2.00, but our refund gives €1.00")


async def test_a_refund_waits_for_its_win_and_then_for_a_session(site):
    wallet = MemoryWallet()

    async def check_session(told):
        if not told.wallet_token:
            await refuse(WalletStatus.SESSION_INVALID)(told)

    wallet.before["win"] = fail
    async with opened(site, wallet) as house:
        lost = await play_until(house, "operator")
        refund = await house.refund_round(lost.round_id, reason="goodwill")
        await until(lambda: site.sql("SELECT due_us > opened_us FROM refund_payments") == [(True,)])
        payment_id = refund.receipt.record["payment_id"]
        assert payment_id not in [told.transaction_id for _, told in wallet.calls]
        wallet.before["win"] = check_session
        await until(lambda: house.health.wallet_backlog.stuck == house.health.wallet_backlog.unfinished == 1)
        assert "SESSION_INVALID" in (await house.get_refund(lost.round_id)).payment.answer
        await house.get_balance("alice", "euros", wallet_token=SESSION)
        await paid(site)
        assert wallet.balances["alice"] == OPENING + await net_of(house, "operator") + 100
    assert list(wallet.entries)[-1] == payment_id
    assert site.sql("SELECT session FROM refund_payments") == [(None,)]


async def test_a_stuck_refund_that_was_entered_by_hand_is_sent_no_more(sqlite_site):
    wallet = MemoryWallet()
    async with opened(sqlite_site, wallet) as house:
        lost = await play_until(house, "operator")
        await drained(sqlite_site)
        wallet.before["win"] = fail
        await house.refund_round(lost.round_id, reason="goodwill")
        await until(lambda: house.health.wallet_backlog.stuck)
    assert ["is still being sent" in each for each in reconciled(sqlite_site, statement_of(wallet))] == [True]
    assert reconciled(sqlite_site, [*statement_of(wallet), wallet.calls[-1][1]], settles=True) == []
    assert sqlite_site.sql("SELECT due_us FROM refund_payments") == [(None,)]


async def test_the_practice_wallet_takes_a_refund_once(sqlite_site, tmp_path):
    wallet, statement = PracticeWallet(tmp_path / "books.db"), io.StringIO()
    async with opened(sqlite_site, wallet) as house:
        await house.refund_round((await play_until(house, "operator")).round_id, reason="goodwill")
        await paid(sqlite_site)
        sqlite_site.sql("UPDATE refund_payments SET due_us = 1")
        await paid(sqlite_site)
        assert await house.get_balance("alice", "euros") == OPENING + await net_of(house, "operator") + 100
    wallet.write_statement(statement)
    assert statement.getvalue().count(",refund,") == 1


@pytest.mark.unsharded
@pytest.mark.parametrize("keeps_rounds", [True, False], ids=["the rounds are kept", "they are lost too"])
async def test_a_restore_neither_loses_a_refund_nor_pays_it_twice(postgres, postgres_site, keeps_rounds):
    site, wallet, dump = postgres_site, MemoryWallet(), "refunds.dump"
    async with opened(site, wallet) as house:
        await house.transfer(buy_in(amount=FUNDS))
        if not keeps_rounds:
            await asyncio.to_thread(postgres.run, "pg_dump", "-Fc", "--file", dump, site.url)
        lost = [await play_until(house, money) for money in (*SLIPS, "operator")]
        await drained(site)
        if keeps_rounds:
            await asyncio.to_thread(postgres.run, "pg_dump", "-Fc", "--file", dump, site.url)
        refunds = [await house.refund_round(each.round_id, reason="goodwill") for each in lost[:-1]]
        await paid(site)
        wallet.before["win"] = fail
        refunds.append(await house.refund_round(lost[-1].round_id, reason="never paid"))
        rounds, nets = (await house.list_rounds(page_size=500)).rounds, [await net_of(house, each) for each in SLIPS]
    wallet.before.clear()
    site = Site(site.data_dir, postgres.url(postgres.create_database()))
    postgres.run("pg_restore", "--single-transaction", "--dbname", site.url, dump)
    assert any("is a refund that is not on record" in each for each in reconciled(site, statement_of(wallet)))

    kept = [Document(each.receipt) for each in (*rounds, *refunds)]
    for _ in range(2):
        damage = find_damage(site.location, site.keyring, [], kept)
        record_recovery(site.location, site.keyring, damage, "test", "a restore", WalletTiming())
    assert site.sql("SELECT compatible_revision FROM house") == [("0003",)]
    reconciled(site, statement_of(wallet), settles=True)
    async with opened(site, wallet) as house:
        await paid(site)
        assert wallet.balances["alice"] == OPENING + nets[1] + 200
        assert (await house.seat_player("alice")).balance == FUNDS + (nets[0] + 100 if keeps_rounds else 0)
    payment_ids = [each.receipt.record["payment_id"] for each in refunds[not keeps_rounds :]]
    assert sorted(str(each) for (each,) in site.sql("SELECT payment_id FROM refunds")) == sorted(payment_ids)
    assert findings_of(site, accepted=recoveries_of(site)) == reconciled(site, statement_of(wallet)) == []
