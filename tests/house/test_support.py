"""Finding an id, a player's timeline, and the wagers that the wallet has not settled."""

import asyncio
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event as sql_event

from baccarat import Cause, EventKind, Match, MatchKind, Period, Spot, WalletStatus
from baccarat.base.clock import exact_time_of_id, new_id
from baccarat.evidence.files.documents import Document
from baccarat.game.terms import Wallet
from baccarat.house import paging
from baccarat.house.archive import visit_house
from baccarat.house.log.recovery import find_damage, record_recovery
from baccarat.house.support import timeline
from baccarat.machine.wagers import Step, bet_id_of, id_of_step
from baccarat.store.location import connect, transaction
from baccarat.store.queries import events, search
from baccarat.store.queries.events import Position
from baccarat.store.queries.search import RoundFilter
from tests.house.made_up_rounds import MadeUpRounds
from tests.support.clock import Clock
from tests.support.site import ORIGIN, Site, buy_in, cause_of, refusal_of, slip, table_like
from tests.support.waiting import until
from tests.support.wallets import QUICK, TABLES, MemoryWallet, drained, euro_slip, fail, refuse

CREDITS = table_like("credits", wallet=Wallet.CREDITS)
# Nothing that has failed is sent again by itself.
SLOW = replace(QUICK, call_seconds=60, first_retry_seconds=600, longest_retry_seconds=600)
# It loses unless the hands tie.
LOSING = {"player": 100, "banker": 100, "tie": 20}


@pytest.fixture
def wallet():
    return MemoryWallet()


def opened(site, wallet, timing=QUICK):
    return site.open(tables=(*TABLES, CREDITS), wallet=wallet, wallet_timing=timing, wallet_refunds=True)


@pytest.fixture
async def house(site, wallet):
    async with opened(site, wallet) as house:
        yield house


async def lose(house, make=euro_slip, **more):
    while (played := (await house.play(make(stakes=LOSING, **more))).round).net >= 0:
        pass
    return played


async def be_declined(house, wallet, player_id="alice"):
    wallet.before["bet"] = refuse(WalletStatus.NOT_ENOUGH_MONEY)
    declined = euro_slip(player_id)
    assert await cause_of(house.play(declined)) is Cause.WALLET_REFUSED
    del wallet.before["bet"]
    return declined


async def read_all(list_page, field, **filters):
    found, token = [], None
    while True:
        page = await list_page(page_token=token, **filters)
        assert getattr(page, field) or token is None
        found += getattr(page, field)
        if (token := page.next_page_token) is None:
            return found


async def test_any_id_leads_to_its_slip(site, house, wallet):
    played, hosted, declined = await lose(house), await lose(house, slip), await be_declined(house, wallet)
    await house.cancel_request("alice", "never-sent")
    payment_ids = [
        (await house.refund_round(each.round_id, reason="goodwill")).receipt.record["payment_id"]
        for each in (played, hosted)
    ]
    await until(lambda: not site.sql("SELECT 1 FROM refund_payments WHERE due_us IS NOT NULL"))
    wager = await house.get_wager("alice", played.request_id)
    assert (wager.refund_payment.returned, wager.refund_payment.answer) == (-played.net, "accepted")
    found = Match(MatchKind.TRANSACTION, "alice", played.request_id, played.round_id, wager)
    at_host = Match(MatchKind.TRANSACTION, "alice", hosted.request_id, hosted.round_id)
    unplayed = await house.get_wager("alice", declined.request_id)
    expected = {
        **{(id_of_step(wager.bet_id, step), None): [found] for step in Step},
        (f" {wager.bet_id.upper()} ", "alice"): [found],
        (wager.bet_id.replace("-", ""), None): [found],
        (played.round_id, None): [replace(found, kind=MatchKind.ROUND)],
        (played.request_id, "alice"): [replace(found, kind=MatchKind.REQUEST)],
        (payment_ids[1], None): [at_host],
        (hosted.round_id, "alice"): [replace(at_host, kind=MatchKind.ROUND)],
        (unplayed.bet_id, None): [
            Match(MatchKind.TRANSACTION, "alice", declined.request_id, wager=unplayed, cancelled=True)
        ],
        (declined.request_id, "alice"): [
            Match(MatchKind.REQUEST, "alice", declined.request_id, wager=unplayed, cancelled=True)
        ],
        ("never-sent", "alice"): [Match(MatchKind.REQUEST, "alice", "never-sent", cancelled=True)],
        **{("alice", each): [Match(MatchKind.PLAYER, "alice")] for each in (None, "alice")},
        **{(each, "bob"): [] for each in (played.round_id, wager.bet_id, played.request_id, "alice")},
        **{
            (each, None): []
            for each in (played.request_id, f"{wager.bet_id[:-1]}9", new_id(1), "Alice", "%", "' OR ''='")
        },
    }
    async with visit_house(site.location) as visited:
        for archive in (house, visited):
            assert {asked: await archive.find(*asked) for asked in expected} == expected
    await house.seat_player(played.round_id)
    assert [each.kind for each in await house.find(played.round_id)] == [MatchKind.ROUND, MatchKind.PLAYER]
    for text, player_id, field in (("", None, "text"), ("x" * 129, None, "text"), ("x", "a\0", "player_id")):
        refusal = await refusal_of(house.find(text, player_id))
        assert (refusal.cause, refusal.field) == (Cause.ID_INVALID, field)


async def test_a_timeline_has_every_kind_of_event_in_order(site, house, wallet):
    await house.transfer(buy_in())
    await house.play(slip(table_id="credits"))
    await house.play(slip("bob"))
    await be_declined(house, wallet)
    await be_declined(house, wallet, "bob")
    await house.play(euro_slip())
    await house.cancel_request("alice", "never-sent")
    for suspended in (True, False):
        await house.set_player_status("alice", suspended=suspended, reason="an inquiry")
    await house.set_loss_limit("alice", Period.DAY, 50_000, "EUR")
    hosted = await lose(house, slip)
    await house.refund_round(hosted.round_id, reason="goodwill")
    await house.exclude_player("alice", timedelta(days=1))
    await drained(site)
    listed = list((await house.list_events("alice")).events)
    kinds = [each.kind for each in reversed(listed)]
    assert " ".join(kinds[:9]) == "transfer round wager cancellation round cancellation suspension reinstatement limit"
    assert kinds[9:] == ["round"] * (hosted.number - 2) + ["refund", "exclusion"]
    assert (listed[1].refund.amount, listed[2].round, listed[-9].currency.decimals) == (-hosted.net, hosted, 2)
    assert [each.wager.ending for each in listed if each.wager] == ["win", "rollback"]
    assert listed[2].time == hosted.played_at
    assert await read_all(house.list_events, "events", player_id="alice", page_size=2) == listed
    span = {"start_time": listed[-3].time, "end_time": listed[1].time}
    assert await read_all(house.list_events, "events", player_id="alice", page_size=3, **span) == listed[2:-2]
    assert list((await house.list_events("alice", host_tables=False)).events) == [listed[0], *listed[-9:]]
    ever = {"start_time": datetime.min.replace(tzinfo=UTC), "end_time": datetime.max.replace(tzinfo=UTC)}
    assert list((await house.list_events("alice", **ever)).events) == listed
    assert (await house.list_events("alice", end_time=ever["start_time"])).events == ()
    assert (await house.list_events("nobody")).events == ()
    await house.exclude_player("alice", timedelta(days=2))
    exclusions = await read_all(house.list_events, "events", player_id="alice", page_size=1, exclusions_only=True)
    assert [each.kind for each in exclusions] == ["exclusion"] * 2 and exclusions[1] == listed[0]


async def test_pages_neither_skip_nor_repeat_events_of_one_microsecond(site, wallet, monkeypatch):
    clock = Clock(site, monkeypatch)
    async with opened(site, wallet) as house:
        await house.seat_player("alice")
        for number in range(4):
            await house.transfer(buy_in())
            await house.cancel_request("alice", f"never-sent-{number}")
        # A batch's first record is a microsecond after its wagers. So each of these has its cancellation later.
        clock.move(microseconds=1)
        for _ in range(4):
            await be_declined(house, wallet)
        whole = (await house.list_events("alice")).events
        assert (len(whole), len({each.time for each in whole})) == (16, 2)
        for size in (1, 5):
            assert await read_all(house.list_events, "events", player_id="alice", page_size=size) == list(whole)
        first = await house.list_events("alice", page_size=5)
        clock.move(seconds=1)
        await house.transfer(buy_in())
        assert (await house.list_events("alice", page_token=first.next_page_token)).events == whole[5:]


def test_an_id_holds_its_time_to_the_microsecond():
    times = range(1_800_000_000_000_000, 1_800_000_000_001_001)
    assert [exact_time_of_id(new_id(each)) for each in times] == list(times)


async def test_an_open_wager_is_an_event_until_it_is_a_round(house, wallet):
    let_go = asyncio.Event()
    wallet.after["bet"] = lambda told: let_go.wait()
    playing = asyncio.create_task(house.play(euro_slip()))
    await until(lambda: wallet.entries)
    [event], [unsettled] = (await house.list_events("alice")).events, (await house.list_wagers()).wagers
    assert (event.kind, event.wager, unsettled.ending) == (EventKind.WAGER, unsettled, None)
    assert (unsettled.session, unsettled.slip) == (None, None)
    assert await house.retry_wager(player_id="alice") == []
    let_go.set()
    played = (await playing).round
    assert [each.round for each in (await house.list_events("alice")).events] == [played]


async def test_bad_pages_and_spans_are_refused(house):
    await house.play_many([slip(), slip()])
    token = (await house.list_events("alice", page_size=1)).next_page_token
    of_rounds = (await house.list_rounds(RoundFilter(player_id="alice"), page_size=1)).next_page_token
    now = datetime.now(UTC)
    for call, field in (
        (house.list_events("bob", page_token=token), "page_token"),
        (house.list_events("alice", page_token=token, host_tables=False), "page_token"),
        *((house.list_events("alice", page_token=each), "page_token") for each in (of_rounds, token[:-1], "é", "a")),
        (house.list_wagers("alice", page_token=token), "page_token"),
        (house.list_events(""), "player_id"),
        (house.list_events("alice", page_size=501), "page_size"),
        (house.list_wagers(page_size=-1), "page_size"),
        (house.list_events("alice", start_time=now, end_time=now - timedelta(1)), "end_time"),
        (house.list_events("alice", start_time=now.replace(tzinfo=None)), "start_time"),
        (house.retry_wager(), "transaction_id"),
        (house.retry_wager("x", player_id="alice"), "transaction_id"),
        (house.retry_wager(str(uuid.uuid4())), "transaction_id"),
    ):
        assert (await refusal_of(call)).field == field
    # Anyone can make a token, so any position must be safe.
    latest = paging.write_position(Position(2**56 - 1), RoundFilter(player_id="alice"))
    assert len((await house.list_events("alice", page_token=latest)).events) == 2


async def test_unsettled_wagers_are_listed_once_each_and_retried(site, wallet):
    wallet.before["win"] = fail
    async with opened(site, wallet, SLOW) as house:
        played = [(await house.play(euro_slip(each))).round for each in ("bob", "carol")]
        await house.refund_round((lost := await lose(house)).round_id, reason="goodwill")
        await until(lambda: not site.sql("SELECT 1 FROM wagers WHERE failures = 0"))
        site.sql("UPDATE wagers SET failures = 5 WHERE player_id = 'carol'")
        listed = await read_all(house.list_wagers, "wagers", page_size=1)
        assert [each.player_id for each in listed] == ["bob", "carol"] + ["alice"] * lost.number
        assert [each.session for each in (*listed, listed[-1].refund_payment)] == [None] * (len(listed) + 1)
        page = await house.list_wagers(stuck=True)
        assert (page.wagers, page.unfinished, page.stuck, page.frozen) == ((listed[1],), lost.number + 3, 1, False)
        page = await house.list_wagers("bob")
        assert (page.wagers, page.unfinished, page.stuck) == ((listed[0],), 1, 0)

        site.sql("UPDATE wallet_state SET frozen = true")
        assert (await house.list_wagers()).frozen
        assert await cause_of(house.retry_wager(player_id="bob")) is Cause.WALLET_UNAVAILABLE
        site.sql("UPDATE wallet_state SET frozen = false")

        wallet.before["win"] = lambda told: fail(told) if told.transaction_id.endswith("3") else asyncio.sleep(0)
        win_id = id_of_step(bet_id_of(ORIGIN, "bob", played[0].request_id), Step.WIN)
        assert await house.retry_wager(win_id.upper()) == [win_id]
        due = await house.retry_wager(player_id="alice")
        assert due[-2:] == [id_of_step(listed[-1].bet_id, step) for step in (Step.WIN, Step.REFUND)]
        await until(lambda: site.sql("SELECT player_id FROM wagers WHERE due_us IS NOT NULL") == [("carol",)])
        assert await house.retry_wager(win_id) == []
        [_, refunded] = (await house.list_wagers()).wagers
        assert (refunded.round_id, refunded.answer, refunded.waiting) == (
            lost.round_id,
            "accepted",
            [refunded.refund_payment],
        )


async def test_a_round_that_a_restore_lost_is_found_and_listed(site, wallet, tmp_path):
    (before := Site(tmp_path / "before")).keys_file.write_bytes(site.keys_file.read_bytes())
    async with opened(before, wallet) as house:
        lost = [(await house.play(each)).round for each in (euro_slip(), slip())]
    async with opened(site, wallet):
        pass
    damage = find_damage(site.location, site.keyring, [], [Document(each.receipt) for each in lost])
    record_recovery(site.location, site.keyring, damage, "test", "a restore", QUICK)
    async with opened(site, wallet) as house:
        for each in lost:
            found = Match(MatchKind.ROUND, "alice", each.request_id, each.round_id, lost=True)
            assert await house.find(each.round_id) == [found]
            assert await house.find(each.request_id, "alice") == [replace(found, kind=MatchKind.REQUEST)]
        for host_tables, expected in ((True, lost[::-1]), (False, lost[:1])):
            listed = (await house.list_events("alice", host_tables=host_tables)).events
            assert [(each.kind, each.receipt.record["lost_record_id"]) for each in listed] == [
                (EventKind.LOST_ROUND, each.round_id) for each in expected
            ]


@pytest.mark.unsharded
async def test_each_look_up_has_an_index(site, house):
    # A player with many rounds, all of them old, tempts PostgreSQL to walk back through everyone's.
    past = MadeUpRounds()
    for player_id, year in (("alice", 2020), ("bob", 2021), ("adam", 2022)):
        past.play(CREDITS.rules, {Spot.BANKER: 100}, datetime(year, 1, 1, tzinfo=UTC), 400, player_id=player_id)
    past.save(site)
    if site.url:
        site.sql("ANALYZE rounds")
    plans = []
    with connect(site.location) as connection, transaction(connection):
        if site.url:
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off")

        @sql_event.listens_for(connection, "before_cursor_execute")
        def explain(_, cursor, statement, parameters, *more):
            plans.extend(cursor.execute(f"EXPLAIN {'' if site.url else 'QUERY PLAN'} {statement}", parameters))

        events.list_positions(connection, "alice", 0, Position(2**52), 10, None, tuple(timeline._KINDS))
        search.list_rounds(connection, ORIGIN, RoundFilter(player_id="alice"), None, 10)
        for find in (events.find_wager, events.find_refund):
            find(connection, str(uuid.uuid4()))
        sql_event.remove(connection, "before_cursor_execute", explain)
    by_player = (f"{name}_by_player" for name in ("rounds", "transfers", "cancellations", "player_statuses"))
    for index in (*by_player, "wagers_without_rounds", "wagers_by_bet", "refunds_by_payment"):
        assert index in str(plans)
    assert "rounds_pkey" not in str(plans)
