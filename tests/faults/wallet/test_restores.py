"""The operator's wallet remembers what a restored database has forgotten. No money may move twice for that."""

import asyncio
from dataclasses import dataclass, replace

import pytest

from baccarat import Cause, Refusal, WalletStatus, WalletTiming
from baccarat.evidence.files.documents import Document
from baccarat.house.log.recovery import find_damage, record_recovery
from baccarat.house.wallet.reconcile import StatementLine, reconcile, settle
from tests.support.audits import findings_of, recoveries_of
from tests.support.site import ORIGIN, Site, cause_of, slip
from tests.support.waiting import until
from tests.support.wallets import OPENING, QUICK, TABLES, MemoryWallet, euro_slip, fail, only_for, refuse

PATIENT = replace(QUICK, call_seconds=60)
# Each is a player with one slip, named for how it stood at the backup, and then for how it ended.
KEPT = ("paid", "outbox-paid", "outbox-unpaid")
LOST = ("open-paid", "open-unpaid", "later-paid", "later-unpaid")
UNDEALT = ("open-cancelled", "open-unsent", "later-cancelled", "later-unrefunded")
SLIPS = {name: euro_slip(name, stakes={"player": 100, "banker": 200}) for name in (*KEPT, *LOST, *UNDEALT)}


@dataclass
class Restored:
    site: Site
    wallet: MemoryWallet
    rounds: dict

    def open(self):
        return self.site.open(tables=TABLES, wallet=self.wallet, wallet_timing=QUICK)

    def recover(self, names=()):
        kept = [Document(self.rounds[name].receipt) for name in names]
        damage = find_damage(self.site.location, self.site.keyring, [], kept)
        record_recovery(self.site.location, self.site.keyring, damage, "test", "a restore", WalletTiming())

    def reconcile(self, without=None, **shown):
        entries = [told for _, told in self.wallet.entries.values() if told.player_id != without]
        lines = [
            StatementLine(number, told.player_id, told.transaction_id, told.amount, told.currency, **shown)
            for number, told in enumerate(entries, 2)
        ]
        return reconcile(self.site.location, ORIGIN, lines)

    def settle(self, found):
        settle(self.site.location, self.site.keyring, found, "test", WalletTiming())

    async def delivered(self):
        """Each has been answered, though a rollback may be due again for fear of a late bet."""
        waiting = "SELECT 1 FROM wagers WHERE due_us > 0 AND (answer IS NULL OR failures > 0)"
        await until(lambda: self.site.sql(waiting) == [])

    def steps_of(self, name):
        return [step for step, told in self.wallet.entries.values() if told.player_id == name]


@pytest.fixture
async def restored(postgres, postgres_site):
    site, wallet, backed_up, dump = postgres_site, MemoryWallet(), asyncio.Event(), "backup.dump"

    async def never_arrive(told):
        await backed_up.wait()
        await fail(told)

    wallet.before = {"bet": only_for(never_arrive, "unsent"), "win": only_for(fail, "outbox-paid", "unpaid")}
    wallet.before["rollback"] = only_for(fail, "unrefunded")
    wallet.after["bet"] = only_for(lambda told: backed_up.wait(), "open-paid", "open-unpaid", "open-cancelled")
    async with site.open(tables=TABLES, wallet=wallet, wallet_timing=PATIENT) as house:
        results = await house.play_many([SLIPS[name] for name in KEPT])
        await house.get_balance("paid", "euros")
        at_backup = asyncio.create_task(house.play_many([SLIPS[name] for name in SLIPS if name.startswith("open")]))
        await until(lambda: sum(step == "bet" for step, _ in wallet.calls) == len(KEPT) + 4)
        await asyncio.to_thread(postgres.run, "pg_dump", "-Fc", "--file", dump, site.url)
        await house.cancel_request("open-cancelled", SLIPS["open-cancelled"].request_id)
        wallet.before["win"], wallet.after["bet"] = only_for(fail, "unpaid"), only_for(fail, "cancelled", "unrefunded")
        backed_up.set()
        results += await at_backup
        results += await house.play_many([SLIPS[name] for name in SLIPS if name.startswith("later")])
        await until(lambda: (wallet.steps().count("win"), wallet.steps().count("rollback")) == (4, 2))
    wallet.before.clear(), wallet.after.clear(), wallet.calls.clear()
    site = Site(site.data_dir, postgres.url(postgres.create_database()))
    postgres.run("pg_restore", "--single-transaction", "--dbname", site.url, dump)
    # By the time that a restore is done, every lease has run out.
    site.sql("UPDATE wagers SET due_us = 1 WHERE due_us IS NOT NULL")
    rounds = {each.round.player_id: each.round for each in results if not isinstance(each, Refusal)}
    assert rounds.keys() == {*KEPT, *LOST}
    return Restored(site, wallet, rounds)


async def replay(house, names):
    """Each slip's cause of refusal, or None if it got its round again."""
    results = await house.play_many([SLIPS[name] for name in names])
    assert all(isinstance(each, Refusal) or each.repeated for each in results)
    return [getattr(each, "cause", None) for each in results]


@pytest.mark.parametrize("receipts", [LOST, ()], ids=["with receipts", "without"])
async def test_after_a_restore_no_money_moves_twice_and_no_old_id_plays(restored, receipts):
    wallet, rounds = restored.wallet, restored.rounds
    restored.recover(receipts)
    async with restored.open() as house:
        await until(lambda: house.health.wallet_backlog.frozen)
        assert None not in await replay(house, (*LOST, *UNDEALT))
        assert await cause_of(house.play(euro_slip())) is Cause.WALLET_UNAVAILABLE
        assert await cause_of(house.cancel_request("open-paid", SLIPS["open-paid"].request_id))
        await house.play(slip())
        assert wallet.calls == []

        found = restored.reconcile()
        faults = {each.player_id: each.fault for each in found.differences}
        assert (found.frozen, found.reaches_back) == (True, True)
        assert faults.keys() == {*LOST, *UNDEALT, "outbox-unpaid"}
        assert all("was lost" in faults[name] for name in LOST)
        assert all(rounds[name].round_id in faults[name] for name in receipts)
        restored.settle(found)
        await restored.delivered()
        # Without a receipt nobody knows the cards of an unpaid round, so its stakes go back.
        paid = [name for name in rounds if receipts or name not in ("open-unpaid", "later-unpaid")]
        assert await replay(house, paid) == [None if name in KEPT else Cause.ROUND_LOST for name in paid]
        assert set(await replay(house, SLIPS.keys() - paid)) == {Cause.WAGER_CANCELLED}
        for name in SLIPS:
            steps = ["bet", "win"] if name in paid else [] if name == "open-unsent" else ["bet", "rollback"]
            net = rounds[name].net if name in paid else 0
            assert (name, restored.steps_of(name), wallet.balances[name]) == (name, steps, OPENING + net)
        assert "bet" not in [step for step, _ in wallet.calls]
        assert restored.reconcile().differences == []
        assert not any(each.repeated for each in await house.play_many([euro_slip(name) for name in SLIPS]))
    assert findings_of(restored.site, accepted=recoveries_of(restored.site)) == []


@pytest.mark.parametrize("shown", [{}, {"wallet_token": "stated", "game_code": "stated"}], ids=["bare", "whole"])
async def test_a_wallet_that_finds_accounts_only_by_session_pays_all_once_its_players_are_back(restored, shown):
    wallet, rounds = restored.wallet, restored.rounds

    async def check_session(told):
        if told.wallet_token not in ("stated", "new") or not told.table_id:
            await refuse(WalletStatus.SESSION_INVALID)(told)

    wallet.before = dict.fromkeys(("win", "rollback"), check_session)
    restored.recover(LOST)
    restored.settle(restored.reconcile(**shown))
    async with restored.site.open(
        tables=TABLES, wallet=wallet, wallet_timing=WalletTiming(first_retry_seconds=600)
    ) as house:
        await until(
            lambda: not restored.site.sql("SELECT 1 FROM wagers WHERE due_us > 0 AND attempts = 0 OR due_us = 1")
        )
        if shown:
            assert restored.steps_of("later-unpaid") == ["bet", "win"]
            assert [told.table_id for _, told in wallet.calls if told.player_id == "later-unrefunded"] == ["stated"]
        for name in SLIPS:
            balance = await house.get_balance(name, "euros", wallet_token="new")
            assert (name, balance) == (name, OPENING + (rounds[name].net if name in rounds else 0))


async def test_a_statement_that_was_drawn_too_early_costs_nobody_money(restored):
    wallet = restored.wallet
    restored.recover(LOST)
    found = restored.reconcile(without="later-unpaid")
    assert any(restored.rounds["later-unpaid"].round_id in each.fault for each in found.differences)
    restored.settle(found)
    async with restored.open():
        await restored.delivered()
        assert wallet.balances["later-unpaid"] == OPENING + restored.rounds["later-unpaid"].net
        # This bet was still on its way.
        [rollback] = {told for _, told in wallet.calls if told.player_id == "open-unsent"}
        wallet.enter("bet", replace(rollback, transaction_id=rollback.bet_id), -rollback.amount)
        restored.site.sql("UPDATE wagers SET due_us = 1 WHERE due_us IS NOT NULL")
        await until(lambda: wallet.balances["open-unsent"] == OPENING)


async def test_a_paid_round_is_not_refunded_though_a_replica_gave_it_up_before_the_recovery(restored):
    wallet = restored.wallet
    wallet.before["rollback"] = fail
    async with restored.open():
        await until(lambda: "open-paid" in [told.player_id for _, told in wallet.calls])
    wallet.before.clear()
    restored.recover()
    restored.settle(restored.reconcile())
    async with restored.open():
        await restored.delivered()
    assert restored.steps_of("open-paid") == ["bet", "win"]


async def test_a_reconciliation_that_another_has_overtaken_changes_nothing(restored):
    restored.recover()
    stale = restored.reconcile(without="open-paid")
    restored.settle(restored.reconcile())
    restored.settle(stale)
    async with restored.open():
        await restored.delivered()
    assert restored.steps_of("open-paid") == ["bet", "win"]
