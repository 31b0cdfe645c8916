"""A bet plays once, whatever happens between the page and the service."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.screens import TableScreen, drop, lose_reply, sent, stop_time
from tests.browser.services import TABLES, keyed_service, refusal
from tests.support.programs import free_port

PLAY_ROUND = "**/PlayRound"
EVERY_CALL = "**/baccarat.v1.*/*"
READS = ("ListTables", "SeatPlayer", "GetPlayer", "ListRounds")
CANCELLED = "Your bet was cancelled. Nothing was staked."
PROMPT = "Pick a chip and tap a spot."


@pytest.fixture
def player_id(casino):
    return casino.new_player()


@pytest.fixture
def table(page, watch, casino, player_id):
    """With a chip down."""
    watch.may_fail("PlayRound", "CancelRequest", *READS)
    page.clock.install()
    table = TableScreen.open(page, casino, player_id)
    table.bet("banker", 100)
    return table


@pytest.fixture
def slips(page):
    return sent(page, "PlayRound")


def suspend(casino, player_id, status="SUSPENDED"):
    casino.call("AdminService/SetPlayerStatus", playerId=player_id, status=f"PLAYER_STATUS_{status}", reason="test")


def pass_time(page):
    """Long enough for the page to look at the service again."""
    page.clock.fast_forward(30_000)


def deal_into_silence(table, reaches_service):
    """Press Deal, and leave the call hanging."""
    call = table.start_deal()
    if reaches_service:
        call.fetch()


@pytest.mark.parametrize(
    "mishap",
    [
        lose_reply,
        lambda route: route.abort(),
        lambda route: route.fetch() and route.fulfill(status=502, body="<h1>Bad gateway</h1>"),
        lambda route: route.fulfill(**refusal("resource_exhausted", "OVERLOADED")),
    ],
    ids=["reply lost", "slip lost", "proxy error", "overloaded"],
)
def test_the_same_slip_is_sent_again(page, casino, player_id, table, slips, mishap):
    page.route(PLAY_ROUND, mishap, times=1)
    table.deal()
    [played] = casino.rounds(player_id)
    table.expect_round(played)
    assert slips == [slips[0]] * 2


@pytest.mark.parametrize("reaches_service", [True, False])
def test_a_reload_mid_bet_finishes_the_bet(page, casino, player_id, table, slips, reaches_service):
    deal_into_silence(table, reaches_service)
    page.reload()
    table.idle()
    [played] = casino.rounds(player_id)
    table.expect_round(played)
    expect(table["history"].get_by_role("button")).to_have_count(1)
    page.reload()
    table.idle()
    # A round that the history lists is not asked for again.
    assert slips == [slips[0]] * (1 if reaches_service else 2)


def test_a_bet_left_for_long_is_cancelled_rather_than_played(page, casino, player_id, table, slips):
    deal_into_silence(table, reaches_service=False)
    page.clock.set_system_time(datetime.now(UTC) + timedelta(hours=1))
    page.reload()
    expect(table["notice"]).to_contain_text("cancelled")
    assert "REQUEST_CANCELLED" in str(casino.call("GameService/PlayRound", **slips[0]))
    assert (len(slips), casino.rounds(player_id)) == (1, [])


@pytest.mark.parametrize(
    ("mishap", "button", "rounds", "notice"),
    [
        (lose_reply, "Cancel the bet", 1, "It was too late to cancel: your bet had already been played."),
        (drop, "Cancel the bet", 0, CANCELLED),
        (drop, "Try again", 1, PROMPT),
        (lose_reply, None, 1, PROMPT),
    ],
    ids=["too late to cancel", "cancelled", "tried again", "found with no press"],
)
def test_a_long_silence_leaves_the_choice_to_the_player(page, casino, player_id, table, mishap, button, rounds, notice):
    table.deal_into_outage(mishap, EVERY_CALL)
    table.press("Limits and breaks")
    page.keyboard.press("Escape")
    expect(table["notice"]).to_contain_text("may have been played")
    expect(table["unplayed"]).to_be_empty()
    for control in (table["deal"], table["clear"], table["tables"], table.spot("tie")):
        expect(control).to_be_disabled()
    if button:
        table.press(button)
    page.unroute(EVERY_CALL)
    pass_time(page)
    expect(table["notice"]).to_have_text(notice)
    assert len(casino.rounds(player_id)) == rounds
    if rounds:
        table.expect_round(casino.rounds(player_id)[0])
        expect(table["unplayed"]).to_be_empty()


def test_a_cancel_that_gets_no_answer_says_so(page, casino, player_id, table, slips):
    table.deal_into_outage(drop, EVERY_CALL)
    table.press("Cancel the bet")
    slips.clear()
    expect(table["notice"]).to_contain_text("Your bet is not cancelled yet")
    table.press("Cancel again")
    page.unroute(EVERY_CALL)
    expect(table["notice"]).to_have_text(CANCELLED)
    assert (slips, casino.rounds(player_id)) == ([], [])


def test_a_bet_that_another_window_cancels_shows_no_earlier_round(page, casino, player_id, table):
    table.deal()
    table.press("Rebet")
    table.deal_into_outage(drop, EVERY_CALL)
    other = page.context.new_page()
    other.route(PLAY_ROUND, lambda route: route.fulfill(**refusal("failed_precondition", "REQUEST_CANCELLED")))
    expect(TableScreen.open(other, casino, player_id)["notice"]).to_have_text(CANCELLED)
    other.close()
    page.unroute(EVERY_CALL)
    pass_time(page)
    expect(table["notice"]).to_have_text(CANCELLED)
    expect(table["badge"]).to_be_hidden()
    assert len(casino.rounds(player_id)) == 1


def test_another_windows_rounds_join_the_history_the_felt_and_the_net_result(page, casino, player_id, table):
    table.deal()
    casino.play(player_id, "macau")
    casino.play(player_id, spots=("player",))
    latest = casino.play(player_id, spots=("tie",))
    pass_time(page)
    table.expect_round(latest)
    expect(table["history"].get_by_role("button")).to_have_count(3)
    expect(table["bead-plate"].locator("g")).to_have_count(3)
    expect(table["net-result"]).to_contain_text(f"{abs(int(latest['balance']) - 5000):,} credits")
    table.press("Rebet")
    assert table.stakes() == {"tie": "100"}


def test_an_outage_is_told_until_it_ends_and_no_bet_is_sent_into_it(page, table, slips):
    page.route(EVERY_CALL, drop)
    table.deal()
    expect(table["notice"]).to_contain_text("The table is not answering.")
    page.unroute(EVERY_CALL)
    pass_time(page)
    expect(table["notice"]).to_have_text(PROMPT)
    assert (slips, table.stakes()) == ([], {"banker": "100"})


def test_a_round_is_taken_up_though_its_reply_and_the_refresh_are_lost(page, casino, player_id, table):
    page.route(PLAY_ROUND, lambda route: (page.route("**/SeatPlayer", drop), lose_reply(route)), times=1)
    table.deal()
    table.expect_round(*casino.rounds(player_id))
    expect(table["history"].get_by_role("button")).to_have_count(1)
    expect(table["notice"]).to_contain_text("The table is not answering.")


def test_an_old_round_that_is_finished_late_does_not_turn_the_balance_back(page, casino, player_id, table):
    deal_into_silence(table, reaches_service=True)
    [own] = casino.rounds(player_id)
    later = casino.play(player_id)
    page.reload()
    table.expect_round(own | {"balance": later["balance"]})
    expect(table["commitment"]).to_have_text(later["fairness"]["nextCommitment"])


def test_no_table_is_picked_during_a_deal(casino, player_id, table):
    call = table.start_deal()
    expect(table["tables"]).to_be_disabled()
    call.continue_()
    table.idle()["tables"].select_option("macau")
    [played] = casino.rounds(player_id)
    assert played["tableId"] == "main"
    expect(table.spot("tie")).to_contain_text("20 to 1")
    expect(table["balance"]).to_have_text(f"{int(played['balance']):,}")


def test_a_refusal_after_a_silence_is_made_final(page, casino, player_id, table, slips):
    page.route(PLAY_ROUND, lambda route: (suspend(casino, player_id), route.abort()), times=1)
    table.deal()
    expect(table["notice"]).to_have_text("Your play is suspended. Please contact support.")
    suspend(casino, player_id, "ACTIVE")
    # The first attempt turns up after all.
    assert "REQUEST_CANCELLED" in str(casino.call("GameService/PlayRound", **slips[0]))


def test_a_refusal_after_a_silence_may_hide_a_round(page, casino, player_id, table):
    page.route(PLAY_ROUND, lambda route: route.continue_(post_data=route.request.post_data_json | {"tableId": "gone"}))
    page.route(PLAY_ROUND, lose_reply, times=1)
    table.deal()
    table.expect_round(*casino.rounds(player_id))


def test_a_stale_commitment_gets_a_new_client_seed(casino, player_id, table, slips):
    call = table.start_deal()
    elsewhere = casino.play(player_id)
    call.continue_()
    table.idle().expect_round(casino.rounds(player_id)[0])
    expect(table["notice"]).to_have_text(PROMPT)
    assert slips[1]["commitment"] == elsewhere["fairness"]["nextCommitment"]
    assert slips[1]["clientSeed"] != slips[0]["clientSeed"]


def test_a_commitment_that_goes_stale_in_a_silence_is_not_bet_on_again(page, casino, player_id, table, slips):
    page.route(PLAY_ROUND, lambda route: casino.play(player_id) and route.abort(), times=1)
    table.deal()
    expect(table["notice"]).to_contain_text("cancelled")
    assert slips == [slips[0]] * 2 and len(casino.rounds(player_id)) == 1


def test_a_player_who_runs_dry_sends_no_seed_and_plays_on_after_a_buy_in(page, casino, player_id, table, slips):
    casino.transfer(player_id, "CASH_OUT", 4960)
    for _ in range(6):
        table.deal()
    expect(table["notice"]).to_have_text("You have only 40 credits.")
    expect(table["balance"]).to_have_text("40")
    casino.transfer(player_id, "BUY_IN", 1000)
    pass_time(page)
    expect(table["notice"]).to_have_text(PROMPT)
    expect(table["unplayed"]).to_be_empty()
    assert slips == []


def test_a_lost_round_sends_the_player_to_support(page, table, slips):
    page.route(PLAY_ROUND, lambda route: route.fulfill(**refusal("failed_precondition", "ROUND_LOST")))
    table.deal()
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    table.idle()
    expect(table["notice"]).to_contain_text(f"Contact support, quoting {slips[0]['requestId']}")


def test_a_closed_table_takes_no_chips_until_it_opens(page, casino, player_id):
    def set_status(status):
        casino.call("AdminService/SetTableStatus", tableId="closing", status=f"TABLE_STATUS_{status}", reason="test")

    stop_time(page)
    table = TableScreen.open(page, casino, player_id, table="closing")
    table.bet("tie")
    set_status("CLOSED")
    table.deal()
    expect(table["notice"]).to_contain_text("This table is closed.")
    expect(table["deal"]).to_be_disabled()
    set_status("OPEN")
    page.clock.resume()
    pass_time(page)
    expect(table["notice"]).to_have_text(PROMPT)
    table.deal()
    table.expect_round(*casino.rounds(player_id))


def test_a_paced_table_holds_the_next_deal(page, watch, casino, player_id, slips):
    watch.may_fail("PlayRound")
    page.clock.install()
    table = TableScreen.open(page, casino, player_id, table="paced")
    table.bet("tie")
    table.deal()
    table.press("Rebet")
    expect(table["deal"]).to_be_disabled()
    # Only the page's clock moves, so the service still refuses.
    page.clock.fast_forward(60_000)
    table.deal()
    expect(table["notice"]).to_contain_text("paces its rounds")
    expect(table["deal"]).to_be_disabled()
    assert (len(slips), len(casino.rounds(player_id))) == (2, 1)


def test_new_rules_are_shown_and_not_bet_on(page, watch, slips, tmp_path):
    watch.may_fail(*READS)
    stop_time(page)
    listen = ("--http-listen", f"127.0.0.1:{free_port()}")
    with keyed_service(tmp_path, *listen) as before:
        player_id = before.new_player()
        table = TableScreen.open(page, before, player_id)
    table.bet("tie")
    meaner = TABLES.replace("main = {", "main = { paytable.tie.pays = 7,")
    with keyed_service(tmp_path, *listen, tables=meaner) as after:
        table.deal()
        expect(table["rules-changed"]).to_be_visible()
        expect(table["paytable"]).to_contain_text("7 to 1")
        assert (slips, after.rounds(player_id)) == ([], [])
        table.press("Close")
        table.deal()
        table.expect_round(*after.rounds(player_id))
