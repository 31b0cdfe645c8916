"""A bet plays once, whatever happens between the page and the service."""

import pytest
from playwright.sync_api import expect

from tests.browser.screens import TableScreen, drop, lose_reply, sent
from tests.browser.services import TABLES, keyed_service, refusal
from tests.support.programs import free_port

PLAY_ROUND = "**/PlayRound"


@pytest.fixture
def player_id(casino):
    return casino.new_player()


@pytest.fixture
def table(page, watch, casino, player_id):
    """With a chip down."""
    watch.may_fail("PlayRound")
    table = TableScreen.open(page, casino, player_id)
    table.bet("banker", 100)
    return table


@pytest.fixture
def slips(page):
    return sent(page, "PlayRound")


def suspend(casino, player_id, status="SUSPENDED"):
    casino.call("AdminService/SetPlayerStatus", playerId=player_id, status=f"PLAYER_STATUS_{status}", reason="test")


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
    expect(table["history"].get_by_role("link")).to_have_count(1)
    page.reload()
    table.idle()
    assert slips == [slips[0]] * 2


def test_a_bet_left_for_long_is_cancelled_rather_than_played(page, casino, player_id, table, slips):
    deal_into_silence(table, reaches_service=False)
    page.add_init_script("const now = Date.now; Date.now = () => now() + 3_600_000;")
    page.reload()
    expect(table["notice"]).to_contain_text("cancelled")
    assert "REQUEST_CANCELLED" in str(casino.call("GameService/PlayRound", **slips[0]))
    assert (len(slips), casino.rounds(player_id)) == (1, [])


@pytest.mark.parametrize(
    ("mishap", "button", "rounds", "notice"),
    [
        (lose_reply, "Cancel the bet", 1, "It was too late to cancel: your bet had already been played."),
        (drop, "Cancel the bet", 0, "Your bet was cancelled, and nothing was staked."),
        (drop, "Try again", 1, "Pick a chip and tap a spot."),
    ],
    ids=["too late to cancel", "cancelled", "tried again"],
)
def test_a_long_silence_leaves_the_choice_to_the_player(page, casino, player_id, table, mishap, button, rounds, notice):
    page.route(PLAY_ROUND, mishap)
    table.deal()
    expect(table["notice"]).to_contain_text("may have been played")
    for control in (table["deal"], table["clear"], table["tables"], table.spot("tie")):
        expect(control).to_be_disabled()
    page.unroute(PLAY_ROUND)
    table.press(button)
    table.idle()
    assert len(casino.rounds(player_id)) == rounds
    if rounds:
        table.expect_round(casino.rounds(player_id)[0])
    expect(table["notice"]).to_have_text(notice)


def test_a_cancel_that_gets_no_answer_says_so(page, watch, casino, player_id, table, slips):
    watch.may_fail("CancelRequest")
    page.route("**/baccarat.v1.*/*", drop)
    table.deal()
    slips.clear()
    table.press("Cancel the bet")
    expect(table["notice"]).to_contain_text("The table is not answering. Your bet is not cancelled yet")
    page.unroute("**/baccarat.v1.*/*")
    table.press("Cancel again")
    expect(table["notice"]).to_have_text("Your bet was cancelled, and nothing was staked.")
    assert (slips, casino.rounds(player_id)) == ([], [])


def test_a_round_is_taken_up_though_its_reply_and_the_refresh_are_lost(page, watch, casino, player_id, table, slips):
    watch.may_fail("SeatPlayer")
    table.deal()
    table.bet("tie", 20)
    page.route(PLAY_ROUND, lose_reply, times=1)
    page.route("**/SeatPlayer", drop)
    table.deal()
    played, _ = casino.rounds(player_id)
    table.expect_round(played)
    expect(table["history"].get_by_role("link")).to_have_count(2)
    expect(table["notice"]).to_contain_text("Your balance may be out of date.")
    table.press("Rebet")
    assert table.stakes() == {"tie": "20"}
    table.deal()
    assert slips[-1]["commitment"] == played["fairness"]["nextCommitment"] and len(slips) == 4
    expect(table["notice"]).to_contain_text("Pick a chip")


def test_an_old_round_that_is_finished_late_does_not_turn_the_balance_back(page, watch, casino, player_id, table):
    watch.may_fail("SeatPlayer")
    deal_into_silence(table, reaches_service=True)
    later = casino.play(player_id)

    def go_on_and_drop_the_refresh(route):
        page.route("**/SeatPlayer", drop)
        route.continue_()

    page.route(PLAY_ROUND, go_on_and_drop_the_refresh, times=1)
    page.reload()
    expect(table["notice"]).to_contain_text("Your balance may be out of date.")
    expect(table["balance"]).to_have_text(f"{int(later['balance']):,}")
    expect(table["commitment"]).to_have_text(later["fairness"]["nextCommitment"])


def test_a_table_picked_during_a_deal_is_moved_to_after_it(casino, player_id, table):
    call = table.start_deal()
    table["tables"].select_option("shoe")
    table["tables"].select_option("macau")
    call.continue_()
    table.idle()
    [played] = casino.rounds(player_id)
    assert played["tableId"] == "main"
    expect(table["tables"]).to_have_value("macau")
    expect(table.spot("tie")).to_contain_text("20 to 1")
    expect(table["balance"]).to_have_text(f"{int(played['balance']):,}")


def test_a_refusal_after_a_silence_is_made_final(page, casino, player_id, table, slips):
    suspend(casino, player_id)
    page.route(PLAY_ROUND, lambda route: route.abort(), times=1)
    table.deal()
    expect(table["notice"]).to_have_text("Your play is suspended. Please contact support. Nothing was staked.")
    suspend(casino, player_id, "ACTIVE")
    # The first attempt turns up after all.
    assert "REQUEST_CANCELLED" in str(casino.call("GameService/PlayRound", **slips[0]))


def test_a_refusal_after_a_silence_may_hide_a_round(page, casino, player_id, table):
    page.route(PLAY_ROUND, lambda route: route.continue_(post_data=route.request.post_data_json | {"tableId": "gone"}))
    page.route(PLAY_ROUND, lose_reply, times=1)
    table.deal()
    table.expect_round(*casino.rounds(player_id))


def test_a_stale_commitment_gets_a_new_client_seed(casino, player_id, table, slips):
    elsewhere = casino.play(player_id)
    table.deal()
    table.expect_round(casino.rounds(player_id)[0])
    expect(table["notice"]).to_contain_text("The commitment had changed")
    assert slips[1]["commitment"] == elsewhere["fairness"]["nextCommitment"]
    assert slips[1]["clientSeed"] != slips[0]["clientSeed"]


def test_a_commitment_that_goes_stale_in_a_silence_is_not_bet_on_again(page, casino, player_id, table, slips):
    page.route(PLAY_ROUND, lambda route: casino.play(player_id) and route.abort(), times=1)
    table.deal()
    expect(table["notice"]).to_contain_text("cancelled")
    assert slips == [slips[0]] * 2 and len(casino.rounds(player_id)) == 1


def test_too_few_credits_corrects_the_balance(casino, player_id, table):
    casino.transfer(player_id, "CASH_OUT", 4960)
    table.deal()
    expect(table["notice"]).to_have_text("You have only 40 credits. Nothing was staked.")
    expect(table["balance"]).to_have_text("40")


def test_a_lost_round_sends_the_player_to_support(page, table, slips):
    page.route(PLAY_ROUND, lambda route: route.fulfill(**refusal("failed_precondition", "ROUND_LOST")))
    table.deal()
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    table.idle()
    expect(table["notice"]).to_contain_text(f"Contact support, quoting {slips[0]['requestId']}")


def test_a_closed_table_takes_no_chips_until_it_opens(page, watch, casino, player_id):
    def set_status(status):
        casino.call("AdminService/SetTableStatus", tableId="closing", status=f"TABLE_STATUS_{status}", reason="test")

    watch.may_fail("PlayRound")
    table = TableScreen.open(page, casino, player_id, table="closing")
    table.bet("tie")
    set_status("CLOSED")
    table.deal()
    expect(table["notice"]).to_contain_text("This table is closed.")
    expect(table["deal"]).to_be_disabled()
    set_status("OPEN")
    table.press("Check again")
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
    expect(table["notice"]).to_contain_text("Deal again in")
    expect(table["deal"]).to_be_disabled()
    assert (len(slips), len(casino.rounds(player_id))) == (2, 1)


def test_new_rules_are_shown_and_not_bet_on(page, watch, slips, tmp_path):
    watch.may_fail("PlayRound")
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
        assert (len(slips), after.rounds(player_id)) == (1, [])
        table.press("Close")
        table.deal()
        table.expect_round(*after.rounds(player_id))
