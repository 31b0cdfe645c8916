"""The table in another site's frame."""

import pytest
from playwright.sync_api import expect

from tests.browser.screens import ReplayScreen, TableScreen
from tests.browser.services import keyed_service, other_site

LOBBY = """<!doctype html>
<link rel="icon" href="data:,">
<script>const heard = []; addEventListener("message", (event) => heard.push(event.data));</script>
<iframe width="900" height="800"></iframe>"""


@pytest.fixture(scope="module")
def lobby(tmp_path_factory):
    with other_site(tmp_path_factory.mktemp("lobby"), LOBBY) as address:
        yield address


@pytest.fixture(scope="module")
def casino(tmp_path_factory, lobby):
    with keyed_service(tmp_path_factory.mktemp("framed"), "--cors-origin", lobby) as service:
        yield service


@pytest.fixture
def player_id(casino):
    return casino.new_player()


@pytest.fixture
def table(page, lobby, casino, player_id):
    page.goto(lobby)
    set_source(page, f"{casino.http}/#token={casino.token(player_id)}")
    return TableScreen(page.frame_locator("iframe")).idle()


@pytest.fixture
def sandboxed(page, lobby, casino, player_id):
    page.set_viewport_size({"width": 1000, "height": 900})
    page.goto(lobby)
    page.locator("iframe").evaluate("(frame) => { frame.sandbox = 'allow-scripts allow-same-origin'; }")
    set_source(page, f"{casino.http}/#token={casino.token(player_id)}")
    return TableScreen(page.frame_locator("iframe")).idle()


def set_source(page, address):
    page.locator("iframe").evaluate("(frame, address) => { frame.src = address; }", address)


def post(page, casino, **message):
    page.evaluate("([message, origin]) => frames[0].postMessage(message, origin)", [message, casino.http])


def call_with(page, token):
    return page.expect_request(lambda request: request.headers.get("authorization") == f"Bearer {token}")


def test_a_token_in_the_address_renews_the_session(page, casino, player_id, table):
    table.bet("tie")
    token = casino.token(player_id, ttlSeconds=600)
    with call_with(page, token):
        set_source(page, f"{casino.http}/#token={token}")
    table.deal()
    table.expect_round(*casino.rounds(player_id))


def test_messages_renew_the_token_and_the_balance_and_add_no_history(page, casino, player_id, table):
    entries = page.evaluate("history.length")
    table.bet("tie", 20)
    for seconds in (600, 700):
        token = casino.token(player_id, ttlSeconds=seconds)
        with call_with(page, token):
            post(page, casino, type="baccarat:token", token=token)
        table.idle()
    casino.transfer(player_id, "BUY_IN", 1000)
    post(page, casino, type="baccarat:token", token=7)
    post(page, casino, type="baccarat:refresh")
    expect(table["balance"]).to_have_text("6,000")
    assert table.stakes() == {"tie": "20"}

    other = casino.new_player()
    post(page, casino, type="baccarat:token", token=casino.token(other))
    expect(table["player"]).to_have_text(other)
    assert page.evaluate("history.length") == entries


def test_the_first_token_may_come_as_a_message(page, lobby, casino, player_id):
    page.goto(lobby)
    on_load = "(frame, token) => { frame.onload = () => frames[0].postMessage({type: 'baccarat:token', token}, '*'); }"
    page.locator("iframe").evaluate(on_load, casino.token(player_id))
    set_source(page, casino.http)
    expect(TableScreen(page.frame_locator("iframe")).idle()["player"]).to_have_text(player_id)


def test_the_host_is_told_of_each_round(page, casino, player_id, table):
    for _ in range(2):
        table.bet("tie")
        table.deal()
    page.wait_for_function("heard.length === 3")
    assert page.evaluate("heard") == [
        {"type": "baccarat:ready", "playerId": player_id},
        *({"type": "baccarat:round", "round": each, "verification": "held"} for each in casino.rounds(player_id)[::-1]),
    ]


def test_the_host_hears_a_round_though_the_frame_reloads_while_the_cards_turn(page, casino, player_id, table):
    page.emulate_media(reduced_motion="no-preference")
    table.bet("tie")
    table["deal"].click()
    page.frames[1].wait_for_selector(".hand .card[data-card]", state="attached")
    page.frames[1].evaluate("location.reload()")
    page.wait_for_function("heard.filter(({ type }) => type === 'baccarat:ready').length === 2")
    table.idle()
    told = page.evaluate("heard.filter(({ type }) => type === 'baccarat:round')")
    assert [each["round"] for each in told] == casino.rounds(player_id) != []


def test_a_past_round_shows_in_place_and_a_renewed_token_is_kept_with_storage_blocked(page, lobby, casino, player_id):
    page.add_init_script("""for (const name of ["localStorage", "sessionStorage"]) {
        Object.defineProperty(window, name, { get() { throw new DOMException("blocked", "SecurityError"); } });
    }""")
    played = casino.play(player_id)
    page.goto(lobby)
    set_source(page, f"{casino.http}/#token={casino.token(player_id)}")
    table = TableScreen(page.frame_locator("iframe")).idle()
    table["open-board"].click()
    table["history"].get_by_role("button").click()
    expect(table["past"]).to_contain_text(played["roundId"])
    expect(table["past-verdict"]).to_have_text("Verified")
    token = casino.token(player_id, ttlSeconds=600)
    with call_with(page, token):
        post(page, casino, type="baccarat:token", token=token)
    table.press("Close")
    table["open-board"].click()
    table.bet("tie")
    with call_with(page, token):
        table.deal()
    table.expect_round(casino.rounds(player_id)[0])


def test_a_site_that_the_service_does_not_name_is_neither_heard_nor_told(page, lobby, casino, player_id):
    def strike_the_lobby_off(route):
        route.fulfill(json=route.fetch().json() | {"origins": []})

    # Such a site cannot frame the page at all, unless a proxy has removed the content security policy.
    page.route("**/config.json", strike_the_lobby_off)
    page.goto(lobby)
    set_source(page, f"{casino.http}/#token={casino.token(player_id)}")
    table = TableScreen(page.frame_locator("iframe")).idle()
    post(page, casino, type="baccarat:token", token=casino.token(casino.new_player()))
    table.bet("tie")
    table.deal()
    table.expect_round(*casino.rounds(player_id))
    assert page.evaluate("heard") == []


def test_a_round_opens_in_a_new_tab_from_the_frame(page, watch, casino, player_id, table):
    watch.may_fail("GetProof")
    table.bet("tie")
    table.deal()
    table["open-board"].click()
    with page.context.expect_page() as opened:
        table["history"].get_by_role("button").click()
        table["replay-past"].click()
    replay = ReplayScreen(opened.value)
    replay.expect_verdict("Verified")
    expect(replay["identity"]).to_contain_text(casino.rounds(player_id)[0]["roundId"])


def test_a_player_protects_themselves_in_a_sandbox(casino, player_id, sandboxed):
    table = sandboxed
    table["open-board"].click()
    table.press("Limits and breaks")
    table["limit-amount"].fill("500")
    table.press("Set the limit")
    expect(table["limits"]).to_contain_text("500 credits in any 24 hours")
    table["limit-amount"].fill("400")
    table["limit-amount"].press("Enter")
    expect(table["limits"]).to_contain_text("400 credits in any 24 hours")
    for answer in ("Go back", "Exclude me"):
        table.press("Exclude me…")
        expect(table["confirm-text"]).to_contain_text("for 24 hours")
        table.press(answer)
        expect(table["confirm-exclusion"]).to_be_hidden()
    expect(table["exclusion-status"]).to_contain_text("You are excluded")
    assert "excludedUntil" in casino.call("PlayerService/GetPlayer", playerId=player_id)["player"]
    table.press("Close")
    expect(table["protection"]).to_be_hidden()


def test_a_player_keeps_and_verifies_a_receipt_in_a_sandbox(page, watch, casino, player_id, sandboxed):
    watch.may_fail("/replay")
    table = sandboxed
    table.bet("tie")
    table.deal()
    [played] = casino.rounds(player_id)
    table["badge"].click()
    table.press("Save the receipt")
    copy = table.page.get_by_role("dialog", name="Keep a copy")
    expect(copy.get_by_role("textbox")).to_have_value(played["receipt"] + "\n")
    copy.get_by_role("button", name="Close").click()
    expect(copy).to_be_hidden()
    table.press("Close")
    table["open-board"].click()
    table["verify"].click()
    expect(copy).to_contain_text("Copy this address")
    set_source(page, f"{copy.get_by_role('textbox').input_value()}#token={casino.token(player_id)}")
    replay = ReplayScreen(table.page)
    expect(replay["zone"]).not_to_be_empty()
    replay.paste(played["receipt"])
    replay.expect_verdict("Verified")
    replay.press("Search")
    expect(replay["matches"].get_by_role("link")).to_have_count(1)
