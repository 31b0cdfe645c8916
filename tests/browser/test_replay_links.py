"""A link to the replay page, whose receipt is held against the round that the service stores."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from baccarat.evidence.verify import verify
from tests.browser.screens import ReplayScreen, TableScreen, drop, give_token, stop_time
from tests.browser.services import AUDIT_KEY, keyed_service, refusal
from tests.support.waiting import wait_until

ONLY_THE_LINK = "Only the receipt in the link was checked"


@pytest.fixture(scope="module")
def played(casino):
    return casino.play(casino.new_player())


@pytest.fixture(autouse=True)
def refused_calls(watch):
    watch.may_fail("GetProof", "GetRound", "config.json")


def open_link(page, service, played, **changes):
    """The page is loaded afresh, and does not wait for a table to lend its token."""
    page.add_init_script("BroadcastChannel = class { postMessage() {} close() {} }")
    page.add_init_script("{ const wait = setTimeout; setTimeout = (then, _, ...rest) => wait(then, 0, ...rest); }")
    page.goto("about:blank")
    fragment = {"round": played["roundId"], "receipt": played["receipt"], "token": service.token(played["playerId"])}
    return ReplayScreen.open(page, service, **fragment | changes)


def test_a_doctored_link_is_not_verified_by_the_stored_round(page, casino, played):
    replay = open_link(page, casino, played)
    replay.expect_verdict("Verified")
    assert (replay.checks()["stored"], replay.checks()["inclusion"]) == ("held", "held")

    receipt = json.loads(played["receipt"])
    receipt["record"]["payouts"][0]["returned"] = 7777
    replay = open_link(page, casino, played, receipt=json.dumps(receipt))
    replay.expect_verdict("Failed verification")
    expect(replay["checks"].locator("[data-check=stored]")).to_contain_text('differs in "payouts"')
    page.get_by_role("link", name="Open the stored round").click()
    replay.expect_verdict("Verified")
    expect(replay["payouts"]).not_to_contain_text("7,777")

    for damaged in (played["receipt"][:300], casino.play(played["playerId"])["receipt"]):
        replay = open_link(page, casino, played, receipt=damaged)
        replay.expect_verdict("The link is damaged")
        expect(replay["identity"]).to_contain_text(played["roundId"])


def test_a_true_receipt_is_kept_when_the_service_has_rewritten_its_round(page, casino, played):
    def rewrite(route):
        reply = route.fetch().json()
        route.fulfill(json=reply | {"receipt": reply["receipt"].replace('"stake":100', '"stake":20', 1)})

    page.route("**/GetProof", rewrite)
    replay = open_link(page, casino, played)
    replay.expect_verdict("Differs from the stored round")
    assert (replay.checks()["signature"], replay.checks()["stored"]) == ("held", "failed")
    expect(replay["money-doubt"]).to_be_hidden()
    with page.expect_download() as saved:
        replay.press("Save the evidence")
    assert verify(saved.value.path().read_bytes(), [casino.verifier_key]).verified


def test_a_round_that_a_restore_lost_is_said_to_be_missing(page, tmp_path):
    data, backup = tmp_path / "data", tmp_path / "backup"
    with keyed_service(tmp_path) as service:
        player_id = service.new_player()
    shutil.copytree(data, backup)
    with keyed_service(tmp_path) as service:
        lost = service.play(player_id)
    shutil.rmtree(data)
    backup.rename(data)
    with keyed_service(tmp_path) as service:
        replay = open_link(page, service, lost)
        replay.expect_verdict("Missing from the service")
        assert (replay.checks()["signature"], replay.checks()["stored"]) == ("held", "failed")

        # Another player is told the same of any round, so only a key can show the loss.
        replay = open_link(page, service, lost, token=service.token("stranger"))
        expect(replay["verdict-source"]).to_contain_text(ONLY_THE_LINK)
        replay["audit-key"].fill(AUDIT_KEY)
        replay["audit-key"].press("Enter")
        replay.expect_verdict("Missing from the service")


def test_a_round_that_a_token_may_not_see_is_not_called_missing(page, casino, played):
    replay = open_link(page, casino, casino.play(played["playerId"], "hosted"))
    replay.expect_verdict("Verified")
    assert replay.checks()["stored"] == "not checked"


def test_the_links_receipt_serves_when_the_service_does_not(page, watch, casino, played):
    token = casino.token(played["playerId"], ttlSeconds=1)
    wait_until(lambda: "code" in casino.call("GameService/GetRound", token, roundId=played["roundId"]))
    # The table lends a new tab its token, which has expired meanwhile.
    watch.may_fail("ListTables", "SeatPlayer", "ListRounds", "GetPlayer")
    stop_time(page)
    table = TableScreen.open(page.context.new_page(), casino, played["playerId"])
    give_token(table.page, token)
    replay = ReplayScreen.open(page, casino, round=played["roundId"], receipt=played["receipt"])
    replay.expect_verdict("Verified")
    expect(replay["verdict-source"]).to_contain_text(
        f"{ONLY_THE_LINK}, not that the service still stores it. Your session"
    )
    page.clock.resume()

    page.route("**/GetProof", lambda route: route.fulfill(**refusal("internal", "INTERNAL_ERROR")))
    replay = open_link(page, casino, played)
    replay.expect_verdict("Verified")
    expect(replay["verdict-source"]).to_contain_text("no proof that it is in the log")
    assert (replay.checks()["stored"], replay.checks()["inclusion"]) == ("held", "not checked")

    for call in ("GetRound", "config.json"):
        page.route(f"**/{call}", drop)
        replay = open_link(page, casino, played)
        replay.expect_verdict("Verified")
        expect(replay["verdict-source"]).to_contain_text("The service is not answering")
        assert (replay.checks()["stored"], replay.cards("banker")) == ("not checked", played["bankerHand"]["cards"])
