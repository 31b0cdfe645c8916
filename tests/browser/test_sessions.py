"""Who the table page plays as, and where it can be put."""

from playwright.sync_api import expect

from tests.browser.screens import ReplayScreen, TableScreen, give_token, lose_reply
from tests.support.waiting import wait_until


def expired_token(casino, player_id):
    token = casino.token(player_id, ttlSeconds=1)
    wait_until(lambda: "TOKEN_EXPIRED" in str(casino.call("GameService/ListTables", token)))
    return token


def test_without_a_token_the_page_says_how_to_get_one(page, casino):
    page.goto(casino.http)
    expect(page.locator("#gate")).to_contain_text("IssuePlayerToken")
    expect(page.locator("#gate-help")).to_be_visible()
    expect(page.locator("#table")).to_be_hidden()


def test_a_token_leaves_the_address_and_lasts_for_the_tab(page, casino):
    player_id = casino.new_player()
    table = TableScreen.open(page, casino, player_id, table="macau")
    assert page.url == f"{casino.http}/#table=macau"
    page.reload()
    expect(table["player"]).to_have_text(player_id)
    expect(table["tables"]).to_have_value("macau")
    expect(table["tables"].locator("[value=hosted]")).to_have_count(0)
    other_tab = page.context.new_page()
    other_tab.goto(casino.http)
    expect(other_tab.locator("#gate-help")).to_be_visible()


def test_a_new_token_finishes_the_bet_that_the_old_one_could_not(page, watch, casino):
    def expire_and_lose_reply(route):
        give_token(page, expired)
        lose_reply(route)

    watch.may_fail("PlayRound", "ListRounds")
    player_id = casino.new_player()
    expired = expired_token(casino, player_id)
    table = TableScreen.open(page, casino, player_id)
    page.route("**/PlayRound", expire_and_lose_reply, times=1)
    table.bet("player")
    table.deal()
    expect(table["notice"]).to_contain_text("Your session has ended")
    expect(table["notice"]).to_contain_text("may have been played")
    give_token(page, casino.token(player_id))
    table.expect_round(*casino.rounds(player_id))


def test_the_end_of_a_session_is_told_only_until_a_new_token_comes(page, watch, casino):
    watch.may_fail("ListTables", "SeatPlayer", "GetPlayer")
    player_id = casino.new_player()
    table = TableScreen.open(page, casino, player_id)
    give_token(page, expired_token(casino, player_id))
    expect(table["notice"]).to_contain_text("Your session has expired")
    give_token(page, casino.token(player_id))
    expect(table["notice"]).to_have_text("Pick a chip and tap a spot.")


def test_a_mistyped_table_seats_the_player_at_no_other(page, casino):
    page.goto(f"{casino.http}/#table=macua&token={casino.token(casino.new_player())}")
    table = TableScreen(page)
    expect(table["gate-text"]).to_contain_text("There is no table “macua”")
    expect(table["table"]).to_be_hidden()
    table.press(casino.table("vast")["name"])
    expect(table.idle()["tables"]).to_have_value("vast")


def test_a_buy_in_and_a_token_during_a_deal_are_taken_up_after_it(page, casino):
    player_id = casino.new_player()
    table = TableScreen.open(page, casino, player_id)
    table.bet("player")
    call = table.start_deal()
    reply = call.fetch()
    casino.transfer(player_id, "BUY_IN", 1000)
    token = casino.token(player_id, ttlSeconds=600)
    give_token(page, token)
    with page.expect_request(lambda request: request.headers.get("authorization") == f"Bearer {token}"):
        call.fulfill(response=reply)
    [played] = casino.rounds(player_id)
    table.expect_round(played | {"balance": int(played["balance"]) + 1000})


def test_another_players_token_starts_afresh(page, casino):
    table = TableScreen.open(page, casino, casino.new_player())
    table.bet("player")
    other = casino.new_player(700)
    page.evaluate("token => { location.hash = `token=${token}`; }", casino.token(other))
    expect(table["player"]).to_have_text(other)
    expect(table["balance"]).to_have_text("700")
    assert table.stakes() == {}


def test_a_bad_token_is_explained(page, watch, demo):
    watch.may_fail("ListTables")
    page.goto(f"{demo.http}/#token=not.a.token")
    table = TableScreen(page)
    expect(table["gate-text"]).to_contain_text("does not accept this link")
    table.press("Play as a guest")
    expect(table["balance"]).to_have_text("10,000")


def test_a_guest_outlasts_their_token_and_starts_anew_when_broke(page, watch, demo):
    watch.may_fail("PlayRound")
    table = TableScreen.open(page, demo)
    guest = table["player"].text_content()
    expired = {"authorization": f"Bearer {expired_token(demo, guest)}"}
    page.route("**/PlayRound", lambda route: route.continue_(headers=route.request.headers | expired), times=1)
    table.bet("player")
    with page.expect_request("**/demo/guest"):
        table.deal()
    [played] = demo.rounds(guest)

    demo.transfer(guest, "CASH_OUT", played["balance"])
    page.reload()
    table.press("Start as a new guest")
    expect(table["balance"]).to_have_text("10,000")
    expect(table["player"]).not_to_have_text(guest)


def test_both_pages_work_under_a_proxys_path(page, demo):
    def proxy(route):
        assert route.request.url.startswith(prefix)
        route.fulfill(response=route.fetch(url=route.request.url.replace(prefix, demo.http)))

    prefix = f"{demo.http}/games/baccarat"
    page.route("**", proxy)
    page.goto(f"{prefix}/")
    table = TableScreen(page).idle()
    table.bet("player")
    table.deal()
    table["history"].get_by_role("button").click()
    page.goto(table["replay-past"].evaluate("link => link.href"))
    ReplayScreen(page).expect_verdict("Verified")


def test_a_player_whom_the_host_names_needs_no_token(page, casino):
    player_id, credentials = casino.new_player(), []
    login = {"authorization": f"Bearer {casino.token(player_id)}"}

    def log_in(route):
        credentials.append(route.request.headers.get("authorization"))
        route.continue_(headers=route.request.headers | login)

    page.route("**/config.json", lambda route: route.fulfill(json=route.fetch().json() | {"playerId": player_id}))
    page.route("**/baccarat.v1.*/*", log_in)
    # A token that an earlier visitor left in the tab gives way.
    table = TableScreen.open(page, casino, casino.new_player())
    table.bet("banker")
    table.deal()
    table.expect_round(*casino.rounds(player_id))
    expect(table["player"]).to_have_text(player_id)
    assert set(credentials) == {None}
