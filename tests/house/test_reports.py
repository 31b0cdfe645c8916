import asyncio
from dataclasses import astuple, replace
from datetime import UTC, date, datetime, timedelta

import pytest

from baccarat import Cause, Refusal, Spot
from baccarat.base.clock import to_microseconds
from baccarat.game.cards import Winner
from baccarat.game.odds.returns import Figures, Report
from baccarat.game.tables import DEFAULT_TABLES, MAX_STAKE
from baccarat.house import reports
from baccarat.store.queries.search import RoundFilter
from tests.house.made_up_rounds import MadeUpRounds
from tests.support.site import slip
from tests.support.terms import terms_like

THREE_CARD, PUNTO_BANCO = DEFAULT_TABLES
NOON = datetime(2026, 8, 14, 12, tzinfo=UTC)
SLIPS = [{"banker": 100}, {"player": 40, "tie": 20}, {"player": 1000, "banker": 60, "tie": 200}, {"tie": 20}]


@pytest.fixture(autouse=True)
def _no_totals(monkeypatch):
    monkeypatch.setattr(reports, "TOTALS_SECONDS", 3600)


def with_tie_at(pays, **more):
    return replace(THREE_CARD, rules=terms_like(THREE_CARD.rules, pays={"tie": pays}, **more))


async def read_all(house, wanted=None, **options):
    whole, token, pages = Report(), None, 0
    while token or not pages:
        page = await house.reports.page(wanted, page_token=token, **options)
        for key, figures in page.report.rows.items():
            whole.add(key, figures)
        token, pages = page.next_page_token, pages + 1
    return whole, pages


def assert_same(found, expected):
    assert replace(found, spread=None) == replace(expected, spread=None)
    for name in ("mean", "variance", "third_moment", "most"):
        assert getattr(found.spread, name) == pytest.approx(getattr(expected.spread, name), rel=1e-9)
    assert found.spread.rise >= expected.spread.rise
    assert found.spread.fall >= expected.spread.fall


async def test_totals_equal_plain_sql_across_a_paytable_change_and_a_day_of_25_hours(site):
    # Berlin's 25 October 2099. A player's round comes a microsecond after their last, even if that is ahead.
    midnights = [datetime(2099, 10, 24, 22, tzinfo=UTC), datetime(2099, 10, 25, 23, tzinfo=UTC)]
    for player, table in (("alice", THREE_CARD), ("bob", with_tie_at(20))):
        async with site.open(tables=[table, PUNTO_BANCO]) as house:
            await house.seat_player(player)
            for midnight in midnights:
                last_us = to_microseconds(midnight) - 9
                site.sql(f"UPDATE players SET last_played_us = {last_us} WHERE player_id = '{player}'")
                await house.play_many(
                    [
                        slip(player, table_id=table_id, stakes=stakes)
                        for stakes in SLIPS * 3
                        for table_id in house.tables
                    ]
                )
            found, _ = await read_all(house, time_zone="Europe/Berlin")
            bobs, _ = await read_all(house, RoundFilter(player_id="bob", table_id="three-card", end_time=midnights[0]))

    day = (
        "to_char(played_at AT TIME ZONE 'Europe/Berlin', 'YYYY-MM-DD')"
        if site.url
        else "date(substr(played_at, 1, 19), CASE WHEN played_at < '2099-10-25T01' THEN '+2 hours' ELSE '+1 hour' END)"
    )
    money = [" + ".join(f"coalesce(sum({s}_{part}), 0)" for s in Spot) for part in ("stake", "returned", "commission")]
    wins = [f"count(*) FILTER (WHERE winner = '{winner}')" for winner in Winner]
    plain = site.sql(
        f"SELECT {day}, table_id, rules_id, count(*), {', '.join(money + wins)} FROM rounds GROUP BY 1, 2, 3"
    )
    assert sorted(plain) == [
        (str(key.day), key.table_id, key.rules_id, *astuple(row)[:4], *(row.wins[winner] for winner in Winner))
        for key, row in sorted(found.rows.items())
    ]
    assert len(plain) == 3 * 3
    assert [sum(row.rounds for key, row in found.rows.items() if key.day.day == d) for d in (24, 25, 26)] == [
        16,
        48,
        32,
    ]
    assert (bobs.total.rounds, bobs.total.staked) == (4, 1440)


async def test_the_spread_is_that_of_each_slip_added_up_however_the_rounds_are_sliced(site, house, monkeypatch):
    made, expected = MadeUpRounds(), {}
    for hours, stakes in enumerate(SLIPS * 3):
        at = NOON + timedelta(hours=5 * hours)
        played = made.play(PUNTO_BANCO.rules, {Spot(spot): stake for spot, stake in stakes.items()}, at, 5)
        expected[at.date()] = expected.get(at.date(), Figures()) + played
    made.save(site)
    whole, one_page = await read_all(house)
    monkeypatch.setattr(reports, "SLICE_ROUNDS", 7)
    monkeypatch.setattr(reports, "PAGE_SECONDS", 0)
    sliced, pages = await read_all(house)
    assert (one_page, pages) == (1, 10)
    for report in (whole, sliced):
        assert [key.day for key in report.rows] == list(expected)
        for key, figures in report.rows.items():
            assert_same(figures, expected[key.day])


async def test_sums_past_64_bits_are_exact(site, house):
    rules, made = with_tie_at(1000, max_stake=MAX_STAKE).rules, MadeUpRounds()
    expected = made.play(rules, {Spot.TIE: MAX_STAKE, Spot.BANKER: 20}, NOON, 9_300, winner=Winner.TIE)
    made.save(site)
    assert expected.returned > 2**63
    assert_same((await house.reports.page()).report.total, expected)


async def test_days_where_the_clocks_skip_or_repeat_midnight(site, house):
    cases = {
        # From 24:00 straight to 01:00.
        "America/Santiago": {"2026-09-06T03:59:59.999999": "2026-09-05", "2026-09-06T04:00": "2026-09-06"},
        # From 00:01 back to 23:01.
        "America/St_Johns": {"2010-11-07T03:00": "2010-11-06", "2010-11-07T03:30": "2010-11-07"},
        # The 30th never came.
        "Pacific/Apia": {"2011-12-30T09:59": "2011-12-29", "2011-12-30T10:00": "2011-12-31"},
    }
    made = MadeUpRounds()
    for zone, days in cases.items():
        for at in days:
            made.play(THREE_CARD.rules, {Spot.TIE: 20}, datetime.fromisoformat(at + "Z"), table_id=zone)
    made.save(site)
    for zone, days in cases.items():
        found, _ = await read_all(house, RoundFilter(table_id=zone), time_zone=zone)
        assert {key.day: row.rounds for key, row in found.rows.items()} == {
            date.fromisoformat(day): 1 for day in days.values()
        }


async def test_a_period_has_its_start_but_not_its_end_and_a_token_keeps_to_its_filter(site, house, monkeypatch):
    made = MadeUpRounds()
    for days in range(4):
        made.play(THREE_CARD.rules, {Spot.TIE: 20}, NOON + timedelta(days=days), 3)
    made.save(site)
    monkeypatch.setattr(reports, "PAGE_ROWS", 2)
    tick = timedelta(microseconds=1)
    wanted = RoundFilter(start_time=NOON + tick, end_time=NOON + timedelta(days=2) + tick)
    found, pages = await read_all(house, wanted)
    assert ([row.rounds for row in found.rows.values()], pages) == ([2, 3, 1], 2)
    with pytest.raises(Refusal) as refused:
        await house.reports.page(page_token=(await house.reports.page(wanted)).next_page_token)
    assert refused.value.cause is Cause.PAGE_TOKEN_INVALID


async def test_a_bad_request_is_refused_with_its_field(house):
    for options, field in [
        *(({"time_zone": zone}, "time_zone") for zone in ("EST", "Europe", "europe/berlin", "../UTC", "\0")),
        ({"wanted": RoundFilter(start_time=NOON, end_time=NOON - timedelta(1))}, "end_time"),
        ({"wanted": RoundFilter(player_id="\n")}, "player_id"),
        ({"wanted": RoundFilter(winner=Winner.TIE)}, None),
        ({"page_token": "garbled"}, "page_token"),
    ]:
        with pytest.raises(Refusal) as refused:
            await house.reports.page(**options)
        assert refused.value.field == field


async def test_changed_rules_are_not_reported_on(site, house):
    await house.play(slip())
    for change in ("UPDATE rules SET tie_pays = 20", "UPDATE rules SET game = 'poker'", "DELETE FROM rules"):
        site.tamper(change)
        with pytest.raises(Refusal, match="baccarat audit") as refused:
            await house.reports.page()
        assert refused.value.cause is Cause.RECORD_DAMAGED


async def test_play_goes_on_while_reports_wait_and_one_too_many_is_shed(house):
    async with house.reports._turn:
        waiting = [asyncio.create_task(house.reports.page()) for _ in range(reports.MAX_REPORTS + 1)]
        with pytest.raises(Refusal) as refused:
            await waiting.pop()
        assert refused.value.cause is Cause.OVERLOADED
        played = await house.play(slip())
    for page in [*await asyncio.gather(*waiting), await house.reports.page()]:
        assert page.report.total.returned == played.round.total_returned
        assert page.report.total.rounds == 1


async def test_refunds_count_on_their_own_day_over_pages_and_leave_the_figures_alone(site, monkeypatch):
    monkeypatch.setattr(reports, "PAGE_REFUNDS", 2)
    late = datetime(2099, 10, 24, 23, tzinfo=UTC)

    async def refunds(wanted=None, **options):
        found, token = {}, None
        while True:
            page = await house.reports.page(wanted, page_token=token, **options)
            for key, rounds in page.report.refunds.items():
                found.setdefault((str(key.day), key.table_id), []).extend(rounds.items())
            if not (token := page.next_page_token):
                return {key: sorted(rounds) for key, rounds in found.items()}

    async with site.open() as house:
        places = [("alice", "three-card"), ("alice", "punto-banco"), ("bob", "three-card")]
        played = await house.play_many([slip(player, table_id=table) for player, table in places for _ in range(40)])
        lost = [
            [(each.round.round_id, 100) for each in played[at : at + 40] if each.round.net < 0][:3]
            for at in (0, 40, 80)
        ]
        before, _ = await read_all(house)
        site.sql(f"UPDATE players SET last_played_us = {to_microseconds(late)}")
        for round_id, _ in (each for of_place in lost for each in of_place):
            await house.refund_round(round_id, reason="goodwill")

        assert (await read_all(house))[0].rows == before.rows
        assert await refunds() == {
            ("2099-10-24", "three-card"): sorted(lost[0] + lost[2]),
            ("2099-10-24", "punto-banco"): lost[1],
        }
        wanted = RoundFilter(player_id="alice", table_id="three-card", start_time=late)
        assert await refunds(wanted, time_zone="Europe/Berlin") == {("2099-10-25", "three-card"): lost[0]}
        assert await refunds(RoundFilter(end_time=late)) == {}
        assert await refunds(RoundFilter(start_time=late + timedelta(seconds=1))) == {}
        assert not (await house.reports.page(only_refunds=True)).report.rows
