"""The replay page."""

import json
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from baccarat.evidence.verify import verify
from tests.browser.screens import DeskScreen, ReplayScreen, TableScreen, drop, give_token, sent, stop_time
from tests.browser.services import AUDIT_KEY, MARKUP, refusal
from tests.support.site import vector

VECTOR = vector("receipt")
NO_ED25519 = """
    const importKey = SubtleCrypto.prototype.importKey;
    SubtleCrypto.prototype.importKey = async function (format, key, algorithm, ...rest) {
      if (algorithm === "Ed25519") throw new DOMException("unknown algorithm", "NotSupportedError");
      return importKey.call(this, format, key, algorithm, ...rest);
    };"""

OUT_OF_SIGHT = """panel => [...panel.querySelectorAll("td")]
    .filter((cell) => cell.getBoundingClientRect().right > panel.getBoundingClientRect().right - 8
        || cell.scrollWidth > cell.clientWidth + 1)
    .map((cell) => cell.textContent)"""
CARRY = """files => {
    const load = new DataTransfer();
    for (const [name, text] of files) load.items.add(new File([text], name));
    return load;
}"""
# All that the page says, aloud or in sight, but for the details that are marked as English on a page that is not.
OWN_TEXT = """() => {
    const page = document.documentElement.cloneNode(true);
    page.querySelectorAll("noscript, #text, body [lang=en]").forEach((node) => node.remove());
    return [...page.querySelectorAll("*")].flatMap((node) => [
        ...[...node.childNodes].map((child) => child.nodeType === Node.TEXT_NODE ? child.data : ""),
        ...["aria-label", "aria-valuetext", "title", "placeholder", "data-label"].map((key) => node.getAttribute(key)),
    ]).join(" ");
}"""
ALSO_PORTUGUESE = {"natural", "use"}


def drop_files(page, texts):
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(CARRY, list(map(list, texts.items())))})


@pytest.fixture(scope="module")
def played(casino):
    return casino.play(casino.new_player(), clientSeed="mine")


def test_a_receipt_is_checked_against_the_key_that_is_named(casino, replay):
    replay.paste(json.dumps(VECTOR["receipt"]))
    replay.expect_verdict("Failed verification")
    expect(replay["verdict-trust"]).to_contain_text(f"({casino.verifier_key.split('+')[1]}) that this service lists")

    replay["keys"].fill(VECTOR["verifier_key"])
    replay.press("Check again")
    replay.expect_verdict("Verified")
    expect(replay["verdict-trust"]).to_contain_text("(7d4db93d) that you pasted")
    expect(replay["ribbon"]).to_contain_text("Replay")
    expect(replay["payouts"].locator("tr").first.locator("td")).to_have_text(["Won", "100", "5", "195"])
    expect(replay["net"]).to_have_text("+35")

    replay["keys"].fill(VECTOR["verifier_key"].replace("7d4", "7d5"))
    replay.press("Check again")
    expect(replay["problem"]).to_contain_text("copy it again")
    expect(replay["verdict"]).to_be_hidden()


def test_a_pasted_key_shuts_out_the_services(replay, played):
    replay["keys"].fill(VECTOR["verifier_key"])
    replay.paste(played["receipt"])
    replay.expect_verdict("Failed verification")


def test_the_deal_is_stepped_through(page, replay):
    stop_time(page)
    replay["keys"].fill(VECTOR["verifier_key"])
    replay.paste(json.dumps(VECTOR["receipt"]))
    expect(replay["caption"]).to_have_text("Player wins on points, 8 to 7.")
    replay.press("Back")
    expect(replay["caption"]).to_have_text("Banker gets the 7 of hearts.")
    replay["step"].press("Home")
    assert replay.cards("player") == []
    for _ in range(3):
        replay.press("Next")
    assert (replay.cards("player"), replay.cards("banker")) == (["7D", "6H"], ["TC"])
    replay.press("Play")
    replay.press("Pause")
    paused = replay["caption"].text_content()
    page.clock.run_for(60_000)
    expect(replay["caption"]).to_have_text(paused)
    replay.press("Play")
    page.clock.run_for(60_000)
    expect(replay["play"]).to_have_text("Replay")
    assert replay.cards("banker") == ["TC", "QC", "7H"]


def test_a_doctored_receipt_fails_and_says_where(page, replay, played):
    calls = sent(page, "")
    receipt = json.loads(played["receipt"])
    receipt["record"]["payouts"][0]["returned"] = 7777
    replay.paste(json.dumps(receipt))
    replay.expect_verdict("Failed verification")
    expect(replay["ribbon"]).to_contain_text("failed")
    expect(replay["checks"]).to_contain_text("The record gives the amount returned for the bet on Player as 7,777,")
    assert [name for name, status in replay.checks().items() if status == "failed"] == ["signature", "payouts"]
    assert not any(calls), "nothing of the receipt leaves the browser"

    replay.paste(played["receipt"].replace('"winner":', '"winner":"tie","winner":'))
    assert replay.checks() == {"format": "failed"}
    expect(replay["felt"]).to_be_hidden()


@pytest.mark.parametrize(
    ("pattern", "forgery", "words"),
    [
        (r'"player_cards":\[[^]]*]', '"player_cards":["AS","AS"]', "The record gives Player's hand as AS AS, but"),
        (r'"commission_bps":500', '"commission_bps":"5%"', "the rate of commission for Banker is malformed"),
        (r'"stake":100', '"stake":"a lot"', "the stake for the first bet is malformed"),
    ],
    ids=["cards", "paytable", "stake"],
)
def test_failures_are_said_in_words(replay, played, pattern, forgery, words):
    replay.paste(re.sub(pattern, forgery, played["receipt"], count=1))
    expect(replay["checks"]).to_contain_text(words)


def test_a_reply_that_belies_its_receipt_is_said_in_words(replay, played):
    payouts = [paid | {"stake": "7"} if paid["spot"] == "SPOT_TIE" else paid for paid in played["payouts"]]
    replay.paste(json.dumps({"round": played | {"payouts": payouts}}))
    expect(replay["checks"]).to_contain_text('The reply gives the stake for the bet on Tie as "7"')


def test_a_changed_losing_stake_does_not_leave_the_payouts_green(replay):
    receipt = json.loads(json.dumps(VECTOR["receipt"]))
    next(paid for paid in receipt["record"]["payouts"] if paid["result"] == "lose")["stake"] += 20
    replay["keys"].fill(VECTOR["verifier_key"])
    replay.paste(json.dumps(receipt))
    assert (replay.checks()["signature"], replay.checks()["payouts"]) == ("failed", "not checked")
    expect(replay["money-doubt"]).to_be_visible()


@pytest.mark.parametrize("zone", ["Asia/Kathmandu"])
def test_a_player_searches_their_own_rounds_in_their_own_zone(page, casino, replay, played, zone):
    def search(start, end):
        for field, minutes in (("from", start), ("to", end)):
            replay[field].fill(f"{local + timedelta(minutes=minutes):%Y-%m-%dT%H:%M}")
        replay.press("Search")

    local = datetime.fromisoformat(played["playedAt"]).astimezone(ZoneInfo(zone))
    expect(replay["zone"]).to_have_text(re.compile("Asia/Kath?mandu"))
    replay["audit-key"].fill(AUDIT_KEY)
    search(0, 0)
    expect(replay["search-status"]).to_contain_text("staff search at the desk")
    give_token(page, casino.token(played["playerId"]))
    search(0, 0)
    expect(replay["matches"]).to_contain_text(f"{local:%H:%M:%S} GMT+5:45")
    for start, end in ((-60, -1), (30, 60)):
        search(start, end)
        expect(replay["search-status"]).to_have_text("0 rounds in that time")
    search(1, 0)
    expect(replay["search-status"]).to_have_text("There is no time between From and To.")


@pytest.mark.parametrize(
    ("zone", "spans"),
    [
        (
            "Europe/London",
            {
                ("2026-10-25T01:00", "2026-10-25T01:59"): ("2026-10-25T00:00", "2026-10-25T02:00"),
                ("2026-10-25T01:50", "2026-10-25T01:10"): ("2026-10-25T00:50", "2026-10-25T01:11"),
                ("2026-10-25T00:00", "2026-10-25T00:59"): ("2026-10-24T23:00", "2026-10-25T00:00"),
                ("2026-03-29T01:30", "2026-03-29T02:10"): ("2026-03-29T01:00", "2026-03-29T01:11"),
                ("2026-03-29T00:30", "2026-03-29T01:30"): ("2026-03-29T00:30", "2026-03-29T01:00"),
            },
        ),
        ("Australia/Lord_Howe", {("2026-04-05T01:30", "2026-04-05T01:59"): ("2026-04-04T14:30", "2026-04-04T15:30")}),
    ],
)
def test_a_search_covers_the_time_that_the_clocks_repeat_or_skip(page, casino, played, spans):
    replay, asked = ReplayScreen.open(page, casino, token=casino.token(played["playerId"])), sent(page, "ListRounds")
    for (start, end), in_utc in spans.items():
        replay["from"].fill(start)
        replay["to"].fill(end)
        replay.press("Search")
        expect(replay["search-status"]).to_contain_text("in that time")
        assert (asked[-1]["startTime"][:16], asked[-1]["endTime"][:16]) == in_utc


def test_an_audit_key_opens_any_round(page, watch, casino, played):
    watch.may_fail("GetProof")
    replay = ReplayScreen.open(page, casino, round=played["roundId"])
    expect(replay["problem"]).to_contain_text("needs an audit key")
    replay["audit-key"].fill(AUDIT_KEY)
    replay["audit-key"].press("Enter")
    replay.expect_verdict("Verified")
    assert AUDIT_KEY not in page.evaluate("JSON.stringify([localStorage, sessionStorage, location.href])")


def test_a_players_own_round_opens_in_a_new_tab(page, watch, casino, played):
    watch.may_fail("GetProof")
    # The new tab would wait only a moment for the table's token.
    stop_time(page)
    table = TableScreen.open(page, casino, played["playerId"])
    table["history"].get_by_role("button").last.click()
    expect(table["replay-past"]).to_have_attribute("href", re.compile(played["roundId"]))
    link = table["replay-past"].evaluate("link => link.href")
    replay = ReplayScreen.open(page.context.new_page(), casino, round=played["roundId"])
    replay.expect_verdict("Verified")
    assert replay.checks()["inclusion"] == "held"

    # With no table left to lend its token, the link's own receipt serves.
    page.clock.resume()
    page.close()
    replay = ReplayScreen(page.context.new_page())
    replay.page.goto(link)
    replay.expect_verdict("Verified")
    expect(replay["verdict-source"]).to_contain_text("the receipt in the link")
    assert replay.checks()["inclusion"] == "not checked" and "token" not in link


def test_what_the_player_kept_is_compared_with_that_round_only(casino, replay, played):
    replay["kept-commitment"].fill(played["fairness"]["commitment"].upper())
    for client_seed, status in (("mine", "held"), ("Mine", "failed")):
        replay["kept-client-seed"].fill(client_seed)
        replay.paste(played["receipt"])
        assert replay.checks()["fairness"] == status
    expect(replay["verdict-text"]).to_contain_text("The record holds")
    expect(replay["money-doubt"]).to_be_hidden()
    replay.paste(casino.play(played["playerId"])["receipt"])
    assert replay.checks()["fairness"] == "not checked"


def test_files_are_chosen_or_dropped(page, casino, replay, played):
    def choose(data):
        replay["file"].set_input_files({"name": "saved.json", "mimeType": "application/json", "buffer": data})

    evidence = json.dumps(casino.proof(played), indent=1)
    choose(evidence.replace("\n", "\r\n").encode("utf-16"))
    replay.expect_verdict("Verified")
    assert replay.checks()["inclusion"] == replay.checks()["announced"] == "held"
    for data, problem in ((b" " * 3_000_000, "at most 1 MiB"), (evidence[:900].encode(), "cut off")):
        choose(data)
        expect(replay["problem"]).to_contain_text(problem)
        expect(replay["verdict"]).to_be_hidden()

    drop_files(page, {"a.json": evidence})
    replay.expect_verdict("Verified")
    expect(replay["files"]).to_be_hidden()


def test_each_of_several_files_gets_its_verdict(page, replay, played):
    true, forged = played["receipt"], played["receipt"].replace('"stake":100', '"stake":20')
    drop_files(
        page, {"true.json": true, MARKUP: forged, "cut.json": true[:99], "other.json": json.dumps(VECTOR["receipt"])}
    )
    expect(replay["files-title"]).to_have_text("4 files, 3 not verified")
    verdicts = replay["file-list"].locator("strong")
    expect(verdicts).to_have_text(["Verified", "Failed verification", "Not checked", "Failed verification"])
    replay.expect_verdict("Failed verification")
    expect(replay["file-list"].locator("[aria-current=true]")).to_contain_text(MARKUP)
    page.get_by_role("button", name="cut.json").click()
    expect(replay["problem"]).to_contain_text("cut off")

    replay["keys"].fill(VECTOR["verifier_key"])
    replay.press("Check again")
    expect(verdicts).to_have_text(["Failed verification", "Failed verification", "Not checked", "Verified"])
    drop_files(page, {f"{number}.json": true for number in range(101)})
    expect(replay["problem"]).to_contain_text("101 files, and none was checked")
    expect(replay["files"]).to_be_hidden()


def test_every_amount_is_in_sight_on_any_screen(page, casino, replay):
    player_id = casino.new_player(10**14)
    for stake in (100, 2000, 20_000, 10**6, 10**12):
        bets = [{"spotId": spot, "stake": stake} for spot in ("player", "banker", "tie")]
        replay.paste(casino.play(player_id, "vast", bets=bets)["receipt"])
        for width in (320, 390, 600, 900, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert replay["money"].evaluate(OUT_OF_SIGHT) == [], (stake, width)
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_search_is_paged_and_opens_rounds(page, watch, casino):
    watch.may_fail("GetProof", "GetRound")
    player_id = casino.new_player(10_000)
    first, *_ = [casino.play(player_id) for _ in range(21)]
    replay = ReplayScreen.open(page, casino, token=casino.token(player_id))
    replay.press("Search")
    expect(replay["matches"].locator("li")).to_have_count(20)
    replay.press("Older rounds")
    page.route(re.compile("GetProof|GetRound"), drop, times=2)
    match = page.get_by_role("link", name="Round 1 ·")
    match.click()
    expect(replay["problem"]).to_contain_text("The service is not answering")
    match.click()
    expect(replay["more"]).to_be_hidden()
    replay.expect_verdict("Verified")
    assert page.url.endswith(f"#round={first['roundId']}")
    assert replay.cards("banker") == first["bankerHand"]["cards"]

    with page.expect_download() as saved:
        replay.press("Save the evidence")
    verdict = verify(saved.value.path().read_bytes(), [casino.verifier_key])
    assert verdict.verified and verdict["announced"].status == "held"


def test_a_link_opens_only_the_tokens_own_round(page, watch, casino, played):
    watch.may_fail("GetProof")
    replay = ReplayScreen.open(page, casino, round=played["roundId"], token=casino.token(played["playerId"]))
    replay.expect_verdict("Verified")
    assert "token" not in page.url
    replay["round-id"].fill(casino.play(casino.new_player())["roundId"])
    replay.press("Open")
    expect(replay["problem"]).to_contain_text("audit key")
    expect(replay["verdict"]).to_be_hidden()


def test_a_round_that_is_not_in_the_log_yet_still_opens(page, watch, demo):
    watch.may_fail("GetProof")
    page.route("**/GetProof", lambda route: route.fulfill(**refusal("unavailable", "NOT_SEALED_YET")))
    replay = ReplayScreen.open(page, demo, round=demo.play("anyone", "three-card")["roundId"])
    replay.expect_verdict("Verified")
    assert replay.checks()["inclusion"] == "not checked"


def test_other_records_are_named_and_their_signatures_checked(casino, replay):
    transfer = casino.transfer("saver", "BUY_IN", 321)
    cancellation = casino.call("GameService/CancelRequest", playerId="saver", requestId="never")
    seat = casino.call("GameService/SeatPlayer", playerId="saver")
    while int((lost := casino.play("saver", "hosted"))["net"]) >= 0:
        pass
    refund = casino.call("SupportService/RefundRound", roundId=lost["roundId"], reason="goodwill")
    replies = {"cancellation": cancellation, "commitment": seat, "transfer": transfer, "refund": refund}
    for kind, reply in replies.items():
        replay.paste(json.dumps(reply))
        replay.expect_verdict("Verified")
        expect(replay["verdict-text"]).to_contain_text(f"This is a {kind} record")
        expect(replay["felt"]).to_be_hidden()
    replay.paste(transfer["receipt"].replace('"change":321', '"change":999'))
    replay.expect_verdict("Failed verification")


@pytest.mark.parametrize(
    ("script", "held"),
    [("delete Crypto.prototype.subtle", []), (NO_ED25519, ["commitment", "cards", "payouts"])],
    ids=["no WebCrypto", "no Ed25519"],
)
def test_a_browser_that_cannot_check_never_says_verified(page, casino, played, script, held):
    page.add_init_script(script)
    replay = ReplayScreen.open(page, casino)
    replay.paste(json.dumps(casino.proof(played)))
    replay.expect_verdict("Not checked")
    assert {name: status for name, status in replay.checks().items() if status != "not checked"} == dict.fromkeys(
        held, "held"
    )
    assert replay.cards("player") == played["playerHand"]["cards"]


def test_without_any_key_nothing_is_verified(page, watch, replay, played):
    watch.may_fail("ListKeys")
    page.route("**/ListKeys", lambda route: route.abort())
    replay.paste(played["receipt"])
    replay.expect_verdict("Not checked")
    expect(replay["verdict-trust"]).to_contain_text("Paste one")


@pytest.mark.parametrize(
    ("tag", "language", "verified", "failed"),
    [
        ("zh-MO", "zh-Hant", "驗證通過", "驗證不通過"),
        ("zh-CN", "zh-Hans", "验证通过", "验证不通过"),
        ("pt-MO", "pt", "Verificado", "Falhou a verificação"),
    ],
)
def test_the_page_speaks_the_tokens_language_and_leaves_no_english(page, casino, tag, language, verified, failed):
    def read_all():
        """The words for a round, each step of its deal and a search, for a forgery, and for what is no receipt."""
        expect(replay["verdict"]).to_have_attribute("data-status", "held")
        page.locator("#search button").click()
        expect(replay["matches"]).to_be_visible()
        texts = [page.evaluate(OWN_TEXT)]
        while replay["back"].is_enabled():
            replay["back"].click()
            texts.append(replay["caption"].text_content())
        for text in (played["receipt"][:99], played["receipt"].replace('"stake":100', '"stake":7')):
            replay["text"].fill(text)
            page.locator("#paste button").click()
            replay.idle()
            texts.append(page.evaluate(OWN_TEXT))
        # A piece of an id in hex may be all letters.
        return set(re.findall(r"\b(?![a-f]+\b)[a-z]{3,}\b", " ".join(texts).lower()))

    played = casino.play(casino.new_player(), "sides", ("player", "banker", "tie", "player_pair", "player_bonus"))
    fetched = []
    page.on("request", lambda request: fetched.extend(re.findall(r"/words/(?!speak)(.*)\.js", request.url)))
    token = casino.token(played["playerId"], language=tag)
    replay = ReplayScreen.open(page, casino, round=played["roundId"], token=token)
    replay.expect_verdict(verified)
    expect(page.locator("html")).to_have_attribute("lang", language)
    translated = read_all()
    replay.expect_verdict(failed)
    expect(replay["checks"].locator("[data-check=payouts] [lang=en]")).to_contain_text("do not allow a stake of 7")
    assert fetched == [language]
    assert replay["to-table"].get_attribute("href").endswith(f"#lang={language}")

    # The address outranks the token.
    ReplayScreen.open(page, casino, round=played["roundId"], lang="en").expect_verdict("Verified")
    recorded = set(re.findall("[a-z]+", played["receipt"].split('"origin":')[1].split(",")[0].lower()))
    names = {"player", "sides", "utc", "witness", *recorded}
    assert translated & read_all() <= names | (ALSO_PORTUGUESE if language == "pt" else set())


def test_the_browsers_language_serves_all_but_the_desk_and_a_choice_follows_a_link(page, casino, played):
    page.add_init_script('Object.defineProperty(navigator, "languages", { value: ["fr", "pt-BR", "en"] })')
    token = casino.token(played["playerId"])
    ReplayScreen.open(page, casino, round=played["roundId"], token=token).expect_verdict("Verificado")

    desk = DeskScreen.open(page, casino, AUDIT_KEY)
    desk.find(played["roundId"])
    expect(page.locator("[data-check=signature]")).to_contain_text("Signed by key")
    expect(page.locator("html")).to_have_attribute("lang", "en")

    table = TableScreen.open(page, casino, played["playerId"], lang="zh-TW")
    page.goto(table["open-replay"].evaluate("link => link.href"))
    ReplayScreen(page).expect_verdict("驗證通過")
