"""The support desk, as an agent with no terminal uses it."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from baccarat.api.access import Role, new_api_key
from baccarat.evidence.verify import verify
from tests.browser import complaints
from tests.browser.accessibility import expect_accessible
from tests.browser.complaints import SUPERVISOR_KEY, SUPPORT_KEY
from tests.browser.screens import DeskScreen, drop, sent
from tests.browser.services import AUDIT_KEY, MARKUP
from tests.support.server import run
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    with complaints.casino_in(tmp_path_factory.mktemp("desk")) as casino:
        yield casino


@pytest.fixture
def desk(page, house):
    return DeskScreen.open(page, house.service, SUPPORT_KEY)


@pytest.fixture
def supervisor(page, house):
    return DeskScreen.open(page, house.service, SUPERVISOR_KEY)


def amend(page, call, change):
    """The service's real reply, changed into one that is hard to bring about."""

    def answer(route):
        reply = route.fetch().json()
        change(reply)
        route.fulfill(json=reply)

    page.unroute(f"**/{call}")
    page.route(f"**/{call}", answer)


def expect_accessible_file(page, path):
    with page.context.new_page() as tab:
        tab.goto(path.as_uri())
        expect_accessible(tab)


def standing(house, player_id):
    return house.service.call("PlayerService/GetPlayer", playerId=player_id)["player"]


def test_i_was_charged_and_got_no_round(page, house, desk, tmp_path):
    charged = complaints.charged_without_a_round(house)
    desk.find(f" {charged.played_id.upper()} ")
    desk.expect_findings("Verified")
    expect(desk.panel("The money")).to_contain_text(re.compile("won €9.50.*returned €19.50.*wallet accepted that"))
    expect(page.get_by_role("row").filter(has_text="The id you gave")).to_contain_text(charged.played_id)
    expect_accessible(page)
    assert desk.cards("banker") == charged.round["bankerHand"]["cards"]
    desk["step"].press("Home")
    desk.press("Next")
    assert (desk.cards("player"), desk.cards("banker")) == (charged.round["playerHand"]["cards"][:1], [])

    desk.find(charged.undone_id)
    desk.expect_findings("This bet was not dealt")
    expect(desk["page"]).to_contain_text("has confirmed that the player is not charged the €25.00")
    expect_accessible(page)
    report = desk.save("Save the player's report")
    assert "the wallet did not confirm it" in report and "RS_ERROR" not in report
    server = ("--server", house.service.address, "--api-key", AUDIT_KEY, "--key", house.service.verifier_key)
    written = json.loads(run("dispute", charged.undone_id, *server, "-o", tmp_path, "--json").stdout)
    expect_accessible_file(page, Path(written["report"]))
    page.reload()
    expect(desk.panel("What the wallet was told")).to_contain_text("RS_ERROR_UNKNOWN")
    page.go_back()
    desk.expect_findings("Verified")

    desk.find(charged.round["requestId"])
    desk.fill(player="u-1041")
    desk.press("Look it up")
    expect(desk.panel("Details")).to_contain_text(charged.round["roundId"])

    desk.find("u-1041")
    expect(desk.panel("Timeline")).to_be_visible()
    desk.find("never-arrived")
    desk.press("Look it up")
    desk.expect_findings("No record of this request")
    expect_accessible(page)
    desk.press("Cancel the request")
    desk.press("Cancel it for good")
    desk.expect_findings("This request is cancelled")
    [cancellation, *_] = house.service.call("SupportService/ListEvents", playerId="u-1041")["events"]
    assert (cancellation["requestId"], cancellation["actor"]) == ("never-arrived", "agent-1")

    def reopen(reply):
        wager = reply["matches"][0]["wager"]
        wager.update(refusal="", transactions=[wager["transactions"][0] | {"pending": True}])
        reply["matches"][0]["cancelled"] = False

    amend(page, "Find", reopen)
    desk.find(charged.undone_id)
    desk.expect_findings("This bet is still open")
    expect(page.locator(".verdict button")).to_have_text("Cancel the request")
    amend(page, "Find", lambda reply: reply["matches"][0].update(lost=True))
    desk.find(charged.round["roundId"])
    desk.expect_findings("This bet's round was lost")


def test_my_win_was_not_paid(page, house, desk, tmp_path):
    def answer_once_the_wallet_has(route):
        """The page looks for the wallet's answer only for a few seconds."""
        before, reply = told(), route.fetch()
        wait_until(lambda: (now := told()) != before or not now["pending"])
        route.fulfill(response=reply)

    def told():
        wager = house.service.call("AuditService/GetWager", playerId="u-2207", requestId=won["requestId"])
        return wager["transactions"][-1]

    page.route("**/RetryWager", answer_once_the_wallet_has)
    won = complaints.unpaid_win(house)
    desk.find("U-2207")
    desk.follow("u-2207")
    desk.expect_findings("The win of €78.00 is not paid yet")
    desk.follow("Open the round")
    desk.expect_findings("The win of €78.00 is not paid yet", "Verified")
    expect(desk.panel("What the wallet was told")).to_contain_text("RS_ERROR_UNKNOWN")
    report = desk.save("Save the player's report")
    assert report.index("is not paid yet") < report.index("Verified") and "RS_ERROR" not in report
    (tmp_path / "saved.html").write_text(report, encoding="utf-8")
    expect_accessible_file(page, tmp_path / "saved.html")

    desk.follow("Stuck wagers")
    expect(desk.panel("Oldest first")).to_contain_text("RS_ERROR_UNKNOWN")
    expect_accessible(page)
    desk.press("Retry now")
    expect(desk["notice"]).to_contain_text("still has not accepted it")
    house.wallet.unpaid.clear()
    desk.press("Retry now")
    expect(desk.panel("Oldest first")).to_contain_text("Nothing is stuck")
    desk.find(won["roundId"])
    desk.expect_findings("Verified")
    expect(desk.panel("The money")).to_contain_text("wallet accepted that")


def test_the_game_is_rigged(page, house, desk):
    lost = complaints.long_session(house)
    rounds = house.service.call("GameService/ListRounds", playerId="u-3310", pageSize=500)["rounds"]
    net = sum(int(each["net"]) for each in rounds)
    desk.find("u-3310")
    outcome = f"ended {abs(net):,} credits {'ahead' if net > 0 else 'behind'}"
    odds = desk.panel("Against the odds")
    expect(odds).to_contain_text(f"In {len(rounds)} rounds they staked {100 * len(rounds):,} credits and {outcome}")
    expect(desk["page"]).to_contain_text("no payment waiting")
    desk.press("Show more")
    expect(desk.panel("Timeline").get_by_role("link", name="Round 30", exact=True)).to_be_visible()
    expect_accessible(page)

    # 10,000 even bets of 100, whose standard deviation is 10,000.
    spread = {"mean": 990_000, "variance": 1e8, "rise": 100, "fall": 100}
    figures = {"staked": "1000000", "lowReturn": 0.9642, "highReturn": 1.0158, "spread": spread}
    for returned, is_few, words in [
        (985_000, False, "Close to what the odds expect"),
        (970_000, False, "Unlucky, within the usual range"),
        (970_000, True, "too few rounds"),
        (1_020_000, False, "Unusually lucky, but not beyond chance"),
        (940_000, False, "Luck goes this far at most 1 time in 100,000"),
    ]:
        total = figures | {"returned": str(returned), "fewRounds": is_few}
        amend(page, "GetReport", lambda reply, total=total: reply["totals"][""].update(total))
        desk.press("Show")
        expect(odds).to_contain_text(words)

    pages = iter(["more", ""])
    half = {"spread": spread | {"mean": 495_000, "variance": 5e7}} | {
        "rounds": "5000",
        "staked": "500000",
        "returned": "490000",
    }
    page.unroute("**/GetReport")
    page.route("**/GetReport", lambda route: route.fulfill(json={"totals": {"": half}, "nextPageToken": next(pages)}))
    desk.press("Show")
    expect(odds).to_contain_text(
        re.compile("In 10,000 rounds.*20,000 credits behind.*between −35,760 and \\+15,760 about")
    )

    desk.follow(f"Round {lost['number']}")
    desk.expect_findings("Verified")
    assert desk.checks()["fairness"] == "not checked"
    expect(desk.panel("The money")).not_to_contain_text("efund")
    desk.fill(commitment=lost["fairness"]["commitment"], clientSeed="another seed")
    desk.press("Check again")
    desk.expect_findings("Differs from what the player kept")
    desk.fill(clientSeed="my lucky seed")
    desk.press("Check again")
    desk.expect_findings("Verified")
    assert set(desk.checks().values()) == {"held"}
    verdict = verify(desk.save("Save the evidence").encode(), [house.service.verifier_key])
    assert verdict.verified and verdict["announced"].status == "held"

    def doctor(reply):
        receipt = json.loads(reply["receipt"])
        receipt["record"]["payouts"][0]["stake"] = 20
        reply["receipt"] = json.dumps(receipt)

    for change, finding in [
        (doctor, "Failed verification"),
        (lambda reply: reply.pop("proof"), "The evidence is incomplete"),
    ]:
        amend(page, "GetProof", change)
        desk.press("Check again")
        desk.expect_findings(finding)


def test_i_excluded_myself_and_could_still_play(page, house, desk):
    complaints.play_after_an_exclusion(house)
    check = desk.panel("Play during an exclusion")
    for player_id, is_excluded in [("U-4586", False), ("u-4586", True)]:
        desk.find(player_id)
        expect(desk.panel("Standing")).to_contain_text("Reason: self-exclusion" if is_excluded else "Not excluded")
        desk.press("Check the exclusions")
        expect(check).to_contain_text("No round under u-4586 in that time")
        expect(check).to_contain_text("2 rounds in that time under a look-alike id")
    desk.press("Exclude it until the same time")
    desk.fill(reason="one person")
    desk.press("Exclude this id too")
    expect(desk["notice"]).to_contain_text("That id is excluded until")
    ends = [house.service.call("PlayerService/GetPlayer", playerId=each)["player"] for each in ("u-4586", "U-4586")]
    assert ends[0]["excludedUntil"] == ends[1]["excludedUntil"]

    def exclude_before_the_first_round(reply):
        for event in reply.get("events", []):
            if "until" in event:
                event["time"] = "2020-01-01T00:00:00Z"
                event["receipt"] = re.sub(r'"next_number": ?2', '"next_number":1', event["receipt"])

    amend(page, "ListEvents", exclude_before_the_first_round)
    page.reload()
    desk.press("Check the exclusions")
    expect(check).to_contain_text("1 round in that time: escalate")


def test_an_agent_excludes_by_the_servers_clock_and_only_lowers_a_limit(page, house, desk):
    player_id = house.service.new_player()
    page.clock.set_fixed_time(datetime(2001, 1, 1, tzinfo=UTC))
    desk.find(player_id)
    expect(page.locator(".heading button")).to_have_text(["Exclude", "Lower a limit"])
    for amount, outcome in [("50", desk["notice"]), ("60", page.locator("dialog"))]:
        desk.press("Lower a limit")
        desk.fill(amount=amount)
        desk.press("Set the limit")
        expect(outcome).to_contain_text("limit is €50.00")
    desk.press("Go back")
    [limit] = standing(house, player_id)["limits"]
    assert (limit["amount"], limit["currency"], limit.get("nextAt")) == ("5000", "EUR", None)

    desk.press("Exclude")
    desk.fill(length="7", reason="asked by phone")
    expect_accessible(page)
    before = datetime.now(UTC)
    desk.press("Exclude the player")
    expect(desk.panel("Timeline")).to_contain_text("By agent-1: asked by phone")
    until = datetime.fromisoformat(standing(house, player_id)["excludedUntil"])
    assert before - timedelta(seconds=1) <= until - timedelta(days=7) <= datetime.now(UTC)


def test_a_supervisor_refunds_a_loss_once_and_the_desk_says_who_pays(page, house, supervisor):
    player_id = house.service.new_player(50_000)
    for table_id, loss, finding in [
        ("credits", "1,000 credits", "The refund of 1,000 credits is settled"),
        ("hosted", "1,000 credits", "The operator must pay this refund of 1,000 credits"),
        ("euros", "€10.00", "The refund of €10.00 is settled"),
    ]:
        lost = house.play_until(player_id, "LOSE", table_id=table_id)
        supervisor.find(lost["roundId"])
        supervisor.press(f"Refund {loss}")
        supervisor.fill(reason="an inquiry into collusion")
        supervisor.press("Give the refund")
        expect(supervisor["notice"]).to_have_text("The refund is recorded.")
        if table_id == "euros":
            house.told(player_id, lost["requestId"], lambda last: last["step"] == "refund" and not last["pending"])
            page.reload()
        supervisor.expect_findings("Verified", finding)
        expect(supervisor.panel("The money")).to_contain_text(re.compile("supervisor-1.*an inquiry into collusion"))
        expect(supervisor.panel("The money").get_by_role("button")).to_have_count(0)
        assert house.service.call("SupportService/GetRefund", roundId=lost["roundId"])["refund"]["amount"] == "1000"
        files = supervisor.save("Save the player's report") + supervisor.save("Save the evidence")
        assert finding in files and "inquiry" not in files and "supervisor-1" not in files


def test_a_supervisor_suspends_reinstates_closes_and_opens(page, house, supervisor):
    def act(label, confirmation, notice):
        page.get_by_role("button", name=label, exact=True).first.click()
        supervisor.fill(reason="a test")
        supervisor.press(confirmation)
        expect(supervisor["notice"]).to_contain_text(notice)

    player_id = house.service.new_player()
    supervisor.find(player_id)
    act("Suspend", "Suspend the player", "is suspended")
    assert standing(house, player_id)["suspended"]
    act("Reinstate", "Reinstate the player", "has ended")
    assert not standing(house, player_id)["suspended"]
    supervisor.follow("Tables")
    act("Close", "Close the table", "is now closed")
    expect_accessible(page)
    assert [house.service.table(each)["open"] for each in ("euros", "credits")] == [False, True]
    act("Close all play", "Close every table", "is now closed")
    act("Open", "Open the table", "until you also open all play")
    act("Open all play", "Open every table", "is now open")
    assert house.service.table("euros")["open"]


def test_the_players_and_the_wallets_text_stays_text(page, house, desk):
    player_id, shown = f"{MARKUP}\u202e\u3164&id=#x ", f"{MARKUP}\\u{{202e}}\\u{{3164}}&id=#x\\u{{20}}"
    played = house.play(player_id, clientSeed=player_id)

    # Only a wallet in the host's own process can answer with any text.
    def have_the_wallet_say_it(reply):
        for match in (each for each in reply["matches"] if "wager" in each):
            match["wager"]["transactions"][0]["answer"] = f"failed: {player_id}"

    amend(page, "Find", have_the_wallet_say_it)
    house.service.call("AdminService/SetPlayerStatus", playerId=player_id, status=2, reason=player_id)
    desk.find(player_id)
    expect(page.locator("#page h1")).to_have_text(shown)
    for title in ("Standing", "Timeline"):
        expect(desk.panel(title)).to_contain_text(shown)
    desk.follow("Round 1")
    expect(desk.panel("Details").get_by_text(shown)).to_have_count(2)
    expect(desk.panel("What the wallet was told")).to_contain_text(f"failed: {shown}")
    report = desk.save("Save the player's report")
    assert played["roundId"] in report and "&lt;img" in report and not re.search("<img|\u202e|\u3164", report)
    expect(page.locator("#page img")).to_have_count(0)


def test_rounds_are_searched_by_cards_and_time(page, watch, house, desk):
    played = house.play(house.service.new_player(), table_id="credits")
    cards = " ".join(played["playerHand"]["cards"] + played["bankerHand"]["cards"])
    minute = played["playedAt"][:16]
    desk.follow("Search rounds")
    desk.fill(cards="K♠ 1x")
    desk.press("Search")
    expect(page.locator("#page .alert")).to_contain_text('"1X" is not a card')
    desk.fill(cards=cards.replace("T", "10").replace("S", "♠").lower(), to=minute, **{"from": minute})
    desk.press("Search")
    expect(desk.panel("Rounds")).to_contain_text(played["playerId"])
    expect_accessible(page)

    searches = sent(page, "ListRounds")
    page.locator("[name=zone]").select_option("Europe/Berlin")
    desk.fill(to="2025-10-26T02:20", **{"from": "2025-10-26T02:10"})
    desk.press("Search")
    expect(desk.panel("Rounds")).to_contain_text("No round fits")
    assert (searches[-1]["startTime"], searches[-1]["endTime"]) == (
        "2025-10-26T00:10:00.000Z",
        "2025-10-26T01:21:00.000Z",
    )

    watch.may_fail("ListEvents")
    page.route("**/ListEvents", drop, times=1)
    span = urlencode({"id": played["playerId"], "to": "2025-10-26T02:20"})
    page.goto(f"{house.service.http}/desk#player?{span}")
    desk.press("Try again")
    expect(desk.panel("Timeline")).to_contain_text("Nothing is on record for that time")


def test_a_key_stays_in_its_tab_until_it_is_revoked(page, watch, house):
    watch.may_fail("GetCaller", "Find")
    (key, key_hash), others = new_api_key(Role.SUPPORT, "leaver"), house.key_file.read_text()
    house.key_file.write_text(f"{others}{key_hash}\n")
    wait_until(lambda: "role" in house.service.call("SupportService/GetCaller", key))
    player_id, addresses = house.service.new_player(), []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("framenavigated", lambda frame: addresses.append(frame.url))
    page.goto(f"{house.service.http}/desk#player?id={player_id}")
    desk = DeskScreen(page)
    for wrong, words in [(key[:-1], "does not accept"), (house.service.token(player_id), "not a key for the desk")]:
        desk.sign_in(wrong)
        expect(desk["sign-in-problem"]).to_contain_text(words)
    expect_accessible(page)
    desk.sign_in(key)
    expect(desk.panel("Timeline")).to_contain_text("Bought credits")
    page.reload()
    expect(desk["caller"]).to_contain_text("leaver support")
    expect(desk.panel("Timeline")).to_contain_text("Bought credits")
    desk.find(key)
    expect(desk["page"]).to_contain_text("looks like a key")
    assert not [each for each in addresses if key in each]
    assert key not in json.dumps(page.context.storage_state())

    other = DeskScreen.open(page.context.new_page(), house.service, AUDIT_KEY, f"#player?id={player_id}")
    expect(other.panel("Timeline")).to_contain_text("Bought credits")
    expect(other.page.locator(".heading button")).to_have_count(0)
    other.press("Sign out")
    assert other.page.evaluate("sessionStorage.length") == 0

    house.key_file.write_text(others)
    wait_until(lambda: "role" not in house.service.call("SupportService/GetCaller", key))
    desk.find(player_id)
    expect(desk["sign-in-problem"]).to_contain_text("no longer accepted")
    expect(desk["page"]).to_be_empty()
    assert page.evaluate("sessionStorage.length") == 0


def test_the_demo_links_to_a_desk_that_needs_no_key_under_a_prefix(page, demo):
    def forward(route):
        assert route.request.url.startswith(prefix)
        route.fulfill(response=route.fetch(url=route.request.url.replace(prefix, demo.http)))

    prefix, played = f"{demo.http}/games/baccarat", demo.play("demo-player", "punto-banco")
    page.route("**/*", forward)
    page.goto(f"{prefix}/")
    desk = DeskScreen(page)
    desk.follow("Support desk")
    expect(page.locator("#page h1")).to_be_visible()
    expect_accessible(page)
    desk.find(played["roundId"])
    desk.expect_findings("Verified")
    assert played["roundId"] in desk.save("Save the player's report")
    expect(desk["sign-out"]).to_be_hidden()
