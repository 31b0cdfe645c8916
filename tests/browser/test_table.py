"""Playing at the table page."""

import json
from datetime import datetime

import pytest
from playwright.sync_api import expect

from baccarat.evidence.verify import verify
from tests.browser.screens import ReplayScreen, TableScreen, sent
from tests.browser.services import MARKUP

NOTE_SLIDES = """() => {
    window.slides = [];
    const note = ({ addedNodes }) => addedNodes.forEach((chip) => slides.push(chip.textContent));
    new MutationObserver((changes) => changes.forEach(note)).observe(document.body, { childList: true });
}"""


def signed(amount):
    return f"{amount:+,}".replace("-", "−") if amount else "0"


@pytest.mark.parametrize("table_id", ["three-card", "punto-banco"])
def test_a_guest_plays_and_sees_the_round_that_was_stored(page, demo, table_id):
    table = TableScreen.open(page, demo)
    table["tables"].select_option(table_id)
    table.idle()
    expect(table["balance"]).to_have_text("10,000")
    commitment = table["commitment"].text_content()
    slips = sent(page, "PlayRound")
    for spot, chip in (("player", 200), ("banker", 100), ("tie", 20)):
        table.bet(spot, chip)
    table.deal()

    [played] = demo.rounds(table["player"].text_content())
    table.expect_round(played)
    assert (played["tableId"], played["totalStaked"]) == (table_id, "320")
    assert played["fairness"]["pinned"] and played["fairness"]["commitment"] == commitment
    assert slips[0]["rulesId"]
    for side in ("player", "banker"):
        hand = played[f"{side}Hand"]
        assert table.cards(side) == hand["cards"]
        label = page.locator(f".hand[data-spot={side}] .hand-label").text_content()
        counts_faces = table_id == "three-card"
        figures = [] if hand["threeFaces"] else [hand["points"], hand["faces"]][: 1 + counts_faces]
        assert [int(word) for word in label.split() if word.isdigit()] == figures
        assert ("face" in label) == counts_faces
    winner = played["winner"].removeprefix("WINNER_").title()
    why = {"POINTS": "wins on points", "NATURAL": "wins with a natural", "FACES": "wins on faces", "TIE": "with"}
    reason = why.get(played["reason"].removeprefix("REASON_"), "wins with three faces")
    expect(table["result-line"]).to_contain_text(f"{winner} {reason}")
    expect(table["result-line"]).to_contain_text(f"Net {signed(int(played['net']))}")
    expect(table["result-identity"]).to_contain_text("Round 1 ·")
    expect(table["result-identity"]).to_contain_text(f"{datetime.fromisoformat(played['playedAt']):%H:%M:%S} UTC")
    assert table.stakes() == {
        paid["spot"].removeprefix("SPOT_").lower(): signed(int(paid["returned"]) - int(paid["stake"]))
        for paid in played["payouts"]
    }

    table.press("Rebet and deal")
    expect(table["result-identity"]).to_contain_text("Round 2 ·")
    assert slips[1]["bets"] == slips[0]["bets"]
    assert slips[1]["commitment"] == played["fairness"]["nextCommitment"]
    assert slips[1]["clientSeed"] != slips[0]["clientSeed"] and slips[1]["requestId"] != slips[0]["requestId"]


def test_undo_clear_double_and_rebet_after_a_reload(page, demo):
    table = TableScreen.open(page, demo)
    for control in ("undo", "clear", "double", "rebet", "rebet-and-deal", "deal"):
        expect(table[control]).to_be_disabled()
    table.bet("player", 100)
    table.bet("tie", 20)
    table.bet("player")
    assert table.stakes() == {"player": "120", "tie": "20"}
    table.press("Double")
    assert table.stakes() == {"player": "240", "tie": "40"}
    table.press("Undo")
    table.press("Undo")
    assert table.stakes() == {"player": "100", "tie": "20"}
    table.press("Clear")
    assert table.stakes() == {}
    table.press("Undo")
    assert table.stakes() == {"player": "100", "tie": "20"}
    table.press("Clear")
    table.bet("banker", 200)
    table.bet("tie", 20)
    table.deal()
    [played] = demo.rounds(table["player"].text_content())

    page.reload()
    table.expect_round(played)
    assert table.checks()["fairness"] == "held"
    table.bet("player", 100)
    table.press("Rebet")
    table.press("Rebet")
    assert table.stakes() == {"banker": "200", "tie": "20"}
    table.press("Undo")
    assert table.stakes() == {"player": "100"}


def test_stakes_outside_the_limits_are_not_sent(page, casino):
    table = TableScreen.open(page, casino, casino.new_player(1100), table="shoe")
    slips = sent(page, "PlayRound")
    table.bet("player", 1000)
    table.bet("player", 20)
    expect(table["notice"]).to_have_text("Player takes at most 1,000.")
    table.bet("banker", 200)
    expect(table["notice"]).to_have_text("You have only 1,100 credits.")
    table.bet("tie", 20)
    table.deal()
    expect(table["notice"]).to_have_text("Tie needs at least 100.")
    assert (table.stakes(), slips) == ({"player": "1,000", "tie": "20"}, [])


def test_the_rules_and_odds_are_the_services(page, demo):
    table = TableScreen.open(page, demo, table="punto-banco")
    table.press("Rules")
    terms = demo.call("GameService/ListTables")["tables"][1]
    expect(table["rules-text"].locator("li")).to_have_text(terms["howToPlay"])
    expect(table["paytable"].locator("[data-spot=banker] tr").first.locator("td")).to_have_text(
        ["1 to 1, less 5%", "45.96%", "9.36%", "98.99%"]
    )
    table.press("Close")
    expect(table["rules"]).to_be_hidden()


def test_the_receipt_is_saved_and_the_history_shows_a_past_round_in_place(page, casino):
    player_id = casino.new_player()
    earlier = casino.play(player_id, "macau")
    table = TableScreen.open(page, casino, player_id, table="macau")
    table.bet("tie")
    table.deal()
    table["badge"].click()
    assert table.checks() == dict.fromkeys(
        ("signature", "commitment", "cards", "payouts", "reply", "fairness", "slip"), "held"
    )
    with page.expect_download() as saved:
        table.press("Save the receipt")
    assert verify(saved.value.path().read_bytes(), [casino.verifier_key]).verified

    table["open-replay"].click()
    replay = ReplayScreen(page)
    replay.expect_verdict("Verified")
    assert set(replay.checks().values()) == {"held"}
    page.get_by_role("link", name="To the table").click()
    table.idle().open_past(1)
    expect(table["past"]).to_contain_text(earlier["roundId"])
    shown = [card.get_attribute("data-card") for card in table["past"].locator(".card").all()]
    assert shown == earlier["playerHand"]["cards"] + earlier["bankerHand"]["cards"]
    expect(table["past-verdict"]).to_have_text("Verified")
    expect(table["past"].locator("[data-check=fairness]")).to_have_attribute("data-status", "not checked")
    with page.expect_download() as saved:
        table.press("Save the receipt")
    assert saved.value.path().read_text(encoding="utf-8") == earlier["receipt"] + "\n"
    table.press("Close")
    expect(table["result-identity"]).to_contain_text("Round 2 ·")


@pytest.mark.parametrize(
    ("change", "check"),
    [({"clientSeed": "the operator's"}, "fairness"), ({"bets": [{"spot": "SPOT_TIE", "stake": "40"}]}, "slip")],
)
def test_a_round_that_is_not_the_slips_fails(page, demo, change, check):
    table = TableScreen.open(page, demo)
    page.route("**/PlayRound", lambda route: route.continue_(post_data=route.request.post_data_json | change))
    table.bet("tie", 20)
    table.deal()
    expect(table["badge"]).to_have_text("Failed verification")
    assert [name for name, status in table.checks().items() if status != "held"] == [check]


def test_a_reply_that_belies_its_receipt_fails(page, demo):
    def inflate(route):
        reply = route.fetch().json()
        reply["round"]["net"] = "999999"
        route.fulfill(body=json.dumps(reply))

    table = TableScreen.open(page, demo)
    page.route("**/PlayRound", inflate)
    table.bet("tie")
    table.deal()
    expect(table["badge"]).to_have_text("Failed verification")
    assert table.checks()["reply"] == "failed"


def test_play_needs_neither_webcrypto_nor_storage(page, demo):
    page.add_init_script("""
        delete Crypto.prototype.subtle;
        delete Crypto.prototype.randomUUID;
        for (const area of ["localStorage", "sessionStorage"]) {
          Object.defineProperty(window, area, { get() { throw new DOMException("blocked", "SecurityError"); } });
        }""")
    table = TableScreen.open(page, demo)
    table.bet("player")
    table.deal()
    expect(table["badge"]).to_have_text("Not checked")
    assert len(demo.rounds(table["player"].text_content())) == 1


def test_the_keyboard_alone_plays_a_round_with_motion_on(page, demo):
    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return
        pytest.fail("Tab never gets there")

    page.emulate_media(reduced_motion="no-preference")
    table = TableScreen.open(page, demo)
    page.evaluate(NOTE_SLIDES)
    tab_to(page.get_by_role("radio", name="20", exact=True))
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Space")
    tab_to(table["deal"])
    # The second press comes while the first is dealing, or after its chips are gone.
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    table.idle()
    [played] = demo.rounds(table["player"].text_content())
    assert [(paid["spot"], paid["stake"]) for paid in played["payouts"]] == [("SPOT_BANKER", "100")]
    expect(table["deal"]).to_be_focused()
    card = page.locator(".card").first
    expect(card).to_have_css("animation-name", "deal")
    page.emulate_media(reduced_motion="reduce")
    expect(card).to_have_css("animation-name", "none")
    # To the spot, and then to or from the dealer, unless a tie leaves the chip where it is.
    slides = ["100"] * (1 if played["winner"] == "WINNER_TIE" else 2)
    table.bet("tie")
    assert page.evaluate("slides") == slides
    expect(page.locator(".sliding")).to_have_count(0)


def test_the_largest_figures_fit_a_past_round_and_its_replay_on_a_small_screen(page, casino):
    page.set_viewport_size({"width": 320, "height": 568})
    player_id = casino.new_player(9 * 10**12, prefix="W" * 100)
    casino.play(player_id, "vast", bets=[{"spotId": spot, "stake": 10**12} for spot in ("player", "tie", "banker")])
    table = TableScreen.open(page, casino, player_id, table="vast")
    table.open_past(1)
    assert table["past"].evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    table["replay-past"].click()
    ReplayScreen(page).expect_verdict("Verified")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_the_token_names_the_language_and_the_lobby(page, casino):
    player_id, lobby = casino.new_player(), f"{casino.http}/replay"
    token = casino.token(player_id, language="zh-MO", lobbyUrl=lobby)
    table = TableScreen.open(page, casino, token=token)
    expect(table.spot("banker").locator(".spot-name")).to_have_text("莊")
    table["lobby"].click()
    expect(page).to_have_url(lobby)
    table = TableScreen.open(page, casino, token=token, lang="pt")
    table["tables"].select_option("shoe")
    expect(page).to_have_url(f"{casino.http}/#lang=pt&table=shoe")
    expect(table.spot("banker").locator(".spot-name")).to_have_text("Banca")
    table["open-protection"].click()
    for typed, answer in (("1,250", "tem de ser um número inteiro"), ("1 250", "já está em vigor")):
        table["limit-amount"].fill(typed)
        table["limit-amount"].press("Enter")
        expect(page.locator("dialog[open]")).to_contain_text(answer)
    expect(TableScreen.open(page, casino, casino.new_player())["lobby"]).to_be_hidden()


def test_markup_in_ids_shows_as_text(page, casino):
    player_id = casino.new_player(prefix=f"é{MARKUP}")
    casino.play(player_id, MARKUP, requestId=MARKUP, clientSeed=f"{MARKUP}\u202e")
    table = TableScreen.open(page, casino, player_id, table=MARKUP)
    expect(table["player"]).to_have_text(player_id)
    table.press("Rules")
    expect(table["rules-title"]).to_have_text(MARKUP)
    expect(page.locator("img[src=x]")).to_have_count(0)
    table.press("Close")

    table.open_past(1)
    table["replay-past"].click()
    replay = ReplayScreen(page)
    replay.expect_verdict("Verified")
    replay.press("Search")
    expect(replay["matches"]).to_contain_text(MARKUP)
    values = replay["facts"].locator("dd").all_text_contents()
    assert values[:3] == [player_id, MARKUP, MARKUP] and MARKUP + "\\u{202e}" in values
    expect(page.locator("img[src=x]")).to_have_count(0)
