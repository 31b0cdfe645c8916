"""Playing against the operator's wallet, in-process."""

import asyncio

import pytest

from baccarat import Cause, Period, PracticeWallet, WalletStatus, WalletTiming
from baccarat.game.tables import TableError
from tests.support.audits import findings_of
from tests.support.site import cause_of, refusal_of, slip
from tests.support.waiting import until
from tests.support.wallets import (
    IMPATIENT,
    OPENING,
    QUICK,
    SESSION,
    TABLES,
    MemoryWallet,
    drained,
    euro_slip,
    fail,
    hang,
    refuse,
)


@pytest.fixture
def wallet():
    return MemoryWallet()


@pytest.fixture
async def house(site, wallet):
    async with site.open(tables=TABLES, wallet=wallet, wallet_timing=QUICK) as opened:
        yield opened


def hold_bets(wallet):
    let_go = asyncio.Event()
    wallet.after["bet"] = lambda told: let_go.wait()
    return let_go


async def test_each_round_is_one_bet_and_one_win_and_a_retry_is_neither(site, house, wallet):
    slips = [euro_slip(f"p{number % 4}") for number in range(24)] + [slip("p0"), slip("other")]
    played = await house.play_many(slips)
    assert [each.round.number for each in played if each.round.player_id == "p0"] == list(range(1, 8))
    assert all(each.repeated for each in await house.play_many(slips))
    await drained(site)
    assert sorted(wallet.steps()) == ["bet"] * 24 + ["win"] * 24 == sorted(step for step, _ in wallet.calls)
    net = sum(each.round.net for each in played[:24] if each.round.player_id == "p1")
    assert await house.get_balance("p1", "euros") == OPENING + net
    assert {told.wallet_token for _, told in wallet.calls} == {SESSION}
    assert site.sql("SELECT DISTINCT session, slip FROM wagers") == [(None, None)]
    assert findings_of(site) == []
    site.sql("UPDATE wagers SET returned = returned + 1 WHERE player_id = 'p1'")
    assert ["has no wager" in each for each in findings_of(site)] == [True] * 6


async def test_a_slip_outside_its_tables_never_reaches_the_wallet_but_a_retry_is_answered(site, house, wallet):
    first = await house.play(earlier := euro_slip("alice"))
    retried, refused = await house.play_many([earlier, euro_slip("alice")], table_ids=["three-card"])
    assert (retried.repeated, retried.round.round_id, refused.cause) == (True, first.round.round_id, Cause.NOT_ALLOWED)
    await drained(site)
    assert wallet.steps() == ["bet", "win"]


async def test_a_refused_bet_spends_its_id_but_no_seed(site, house, wallet):
    wallet.balances["alice"], seat, poor = 99, await house.seat_player("alice"), euro_slip()
    for _ in range(2):
        refusal = await refusal_of(house.play(poor))
        assert (refusal.cause, refusal.details) == (Cause.WALLET_REFUSED, {"because": "NOT_ENOUGH_MONEY"})
        wallet.balances["alice"] = OPENING
    await drained(site)
    assert [step for step, _ in wallet.calls] == ["bet"]
    assert (await house.cancel_request("alice", poor.request_id)).cancelled
    assert (await house.seat_player("alice")).commitment == seat.commitment
    assert (await house.get_wager("alice", poor.request_id)).bet_answer == "refused: NOT_ENOUGH_MONEY says [session]"


@pytest.mark.parametrize("status", ["SESSION_INVALID", "PLAYER_DISABLED", "OTHER", "LIMIT_REACHED"])
async def test_a_refused_bet_leaves_nothing_stuck_and_a_fault_in_the_set_up_shows(sqlite_site, wallet, status, caplog):
    wallet.before = dict.fromkeys(("bet", "rollback"), refuse(WalletStatus(status)))
    async with sqlite_site.open(tables=TABLES, wallet=wallet, wallet_timing=QUICK) as house:
        assert await cause_of(house.play(euro_slip())) is Cause.WALLET_REFUSED
        await drained(sqlite_site)
        assert [step for step, _ in wallet.calls] == ["bet"] + ["rollback"] * (status != "LIMIT_REACHED")
        assert (
            house.health.wallet_misconfigured
            == ("may not be set up for table euros" in caplog.text)
            == (status == "OTHER")
        )
        wallet.before.clear()
        await house.play(euro_slip())
        assert not house.health.wallet_misconfigured


async def test_a_rollback_that_the_wallet_has_already_made_is_settled(sqlite_site, wallet):
    wallet.after["bet"], wallet.before["rollback"] = fail, refuse(WalletStatus.ROLLED_BACK)
    async with sqlite_site.open(tables=TABLES, wallet=wallet, wallet_timing=QUICK) as house:
        assert await cause_of(house.play(euro_slip())) is Cause.WALLET_FAILED
        await drained(sqlite_site)


async def test_a_short_session_is_hidden_only_where_it_stands(sqlite_site, wallet):
    wallet.before["bet"] = refuse(WalletStatus.SESSION_INVALID, "session s is unknown")
    async with sqlite_site.open(tables=TABLES, wallet=wallet) as house:
        await cause_of(house.play(euro_slip(request_id="one", wallet_token="s")))
        told = (await house.get_wager("alice", "one")).bet_answer
    assert told == "refused: SESSION_INVALID session [session] is unknown"


@pytest.mark.parametrize("comes_back_with", ["balance", "bet"])
async def test_a_win_that_was_refused_for_its_session_goes_with_the_next(site, wallet, comes_back_with):
    async def check_session(told):
        if told.wallet_token != "new":
            await refuse(WalletStatus.SESSION_INVALID)(told)

    wallet.before["win"] = check_session
    async with site.open(tables=TABLES, wallet=wallet, wallet_timing=WalletTiming(first_retry_seconds=600)) as house:
        net = (await house.play(euro_slip())).round.net
        await until(lambda: site.sql("SELECT failures FROM wagers") == [(1,)])
        await house.get_balance("bob", "euros", wallet_token="new")
        assert wallet.steps() == ["bet"]
        if comes_back_with == "balance":
            assert await house.get_balance("alice", "euros", wallet_token="new") == OPENING + net
        else:
            net += (await house.play(euro_slip(wallet_token="new"))).round.net
        await drained(site)
    assert wallet.balances["alice"] == OPENING + net


async def test_owed_money_shows_on_a_replica_without_a_wallet(site, wallet, caplog):
    wallet.before["win"] = fail
    async with site.open(tables=TABLES, wallet=wallet) as house:
        await house.play(euro_slip())
    site.sql("UPDATE wagers SET due_us = due_us - 60000000")
    async with site.open() as house:
        await until(lambda: house.health.wallet_backlog.unfinished)
        assert house.health.wallet_backlog.stuck == 1
    assert "this replica has no wallet to call" in caplog.text


async def test_an_outbox_that_cannot_be_read_is_logged(sqlite_site, wallet, caplog):
    async with sqlite_site.open(tables=TABLES, wallet=wallet, wallet_timing=QUICK):
        sqlite_site.sql("ALTER TABLE wagers RENAME TO gone")
        await until(lambda: "reading the outbox failed: database: no such table: wagers" in caplog.text)


async def test_a_rollback_that_overtakes_its_bet_is_sent_again(site, wallet):
    wallet.before["bet"] = hang
    async with site.open(tables=TABLES, wallet=wallet, wallet_timing=IMPATIENT) as house:
        assert await cause_of(house.play(euro_slip())) is Cause.WALLET_FAILED
        await until(lambda: len(wallet.calls) > 1)
        wallet.enter("bet", wallet.calls[0][1], -100)
        await drained(site)
    assert (wallet.steps(), wallet.balances["alice"]) == (["bet", "rollback"], OPENING)


async def test_an_open_wager_owns_its_id_its_player_and_its_stakes(site, house, wallet):
    let_go, first = hold_bets(wallet), euro_slip(request_id="one")
    await house.set_loss_limit("alice", Period.DAY, 150, "EUR")
    playing = asyncio.gather(house.play(first), house.play(first))
    await until(lambda: wallet.entries)
    assert SESSION not in str(site.sql("SELECT * FROM wagers"))
    for other in (euro_slip(request_id="one", stakes={"tie": 100}), slip(request_id="one")):
        assert await cause_of(house.play(other)) is Cause.REQUEST_ID_REUSED
    assert await cause_of(house.play(euro_slip())) is Cause.WAGER_OPEN
    assert (await house.get_player("alice")).limits[0].left == 50
    await house.play(slip("bob"))
    let_go.set()
    assert [each.repeated for each in await playing] == [False, True]


@pytest.mark.parametrize("ending", ["cancel", "suspend"])
async def test_a_wager_that_is_stopped_after_its_debit_is_given_back(site, house, wallet, ending):
    let_go, stopped = hold_bets(wallet), euro_slip()
    playing = asyncio.create_task(refusal_of(house.play(stopped)))
    await until(lambda: wallet.entries)
    if ending == "cancel":
        assert (await house.cancel_request("alice", stopped.request_id)).cancelled
    else:
        await house.set_player_status("alice", suspended=True, reason="inquiry")
    let_go.set()
    assert (await playing).cause is (Cause.REQUEST_CANCELLED if ending == "cancel" else Cause.WAGER_CANCELLED)
    await drained(site)
    assert (wallet.steps(), wallet.balances["alice"], site.count("rounds")) == (["bet", "rollback"], OPENING, 0)


async def test_a_win_that_keeps_failing_is_stuck_and_outlives_a_restart(site, wallet, caplog):
    wallet.before["win"] = fail
    async with site.open(tables=TABLES, wallet=wallet, wallet_timing=IMPATIENT) as house:
        played = (await house.play(euro_slip())).round
        await until(lambda: house.health.wallet_backlog.stuck == 1)
    assert "no route" in caplog.text and SESSION not in caplog.text
    wallet.before.clear()
    async with site.open(tables=TABLES, wallet=wallet, wallet_timing=IMPATIENT):
        await drained(site)
    assert (wallet.steps(), wallet.balances["alice"]) == (["bet", "win"], OPENING + played.net)


async def test_the_practice_wallet_keeps_balances_across_restarts(sqlite_site, tmp_path):
    async with sqlite_site.open(tables=TABLES, wallet=PracticeWallet(tmp_path / "books", 5000)) as house:
        net = sum(each.round.net for each in await house.play_many([euro_slip() for _ in range(5)]))
    async with sqlite_site.open(tables=TABLES, wallet=PracticeWallet(tmp_path / "books", 60)) as house:
        assert await house.get_balance("alice", "euros") == 5000 + net
        assert await cause_of(house.play(euro_slip("bob"))) is Cause.WALLET_REFUSED


async def test_such_a_table_needs_a_wallet(sqlite_site):
    with pytest.raises(TableError, match="--wallet-url"):
        async with sqlite_site.open(tables=TABLES):
            pass
