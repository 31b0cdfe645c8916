"""Side bets, lines and currencies on the two pages."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.screens import ReplayScreen, TableScreen


def row(paytable, spot, index):
    return paytable.locator(f"[data-spot={spot}] tr").nth(index).locator("th, td")


def test_twelve_spots_fit_a_phone_and_are_paid_by_line(page, rehearsal):
    page.set_viewport_size({"width": 320, "height": 640})
    table = TableScreen.open(page, rehearsal, table="side-bets")
    for offered in rehearsal.table("side-bets")["terms"]:
        table.bet(offered["spotId"])
    assert list(table.stakes().values()) == ["20"] * 12
    table.bet("player_pair", 200)
    expect(table["notice"]).to_have_text("Player pair takes at most 200.")
    table["outcome"].select_option(label="Banker six: three cards")
    table.deal()

    [played] = rehearsal.rounds(table["player"].text_content())
    expect(table["badge"]).to_have_text("Verified · Rehearsal")
    upright, _, third = (card.bounding_box() for card in page.locator(".hand[data-spot=banker] .card").all())
    assert (third["width"], third["height"]) == pytest.approx((upright["height"], upright["width"]), abs=0.1)
    expect(table.spot("banker_six").locator(".spot-note")).to_have_text("Three cards")
    assert table.stakes()["banker_six"] == "+400"
    lit = {each.get_attribute("data-spot") for each in page.locator(".spot.won").all()}
    assert lit == {paid["spotId"] for paid in played["payouts"] if paid["result"] == "RESULT_WIN"}
    assert page.evaluate("document.documentElement.scrollWidth") <= 320

    table.open_past(1)
    table["replay-past"].click()
    replay = ReplayScreen(page)
    replay.expect_verdict("Verified")
    expect(replay["payouts"].locator("tr", has_text="Banker six")).to_contain_text("20 to 1WonThree cards200420")


def test_only_a_round_that_made_money_is_celebrated(page, rehearsal):
    def gilded():
        script = """all => all.filter((each) => {
            const { color, backgroundColor, boxShadow } = getComputedStyle(each);
            return /226, 192, 120/.test(color + backgroundColor + boxShadow);
        }).length"""
        return page.locator("#hands *, #result-line *, .spot, .spot *").evaluate_all(script)

    table = TableScreen.open(page, rehearsal, table="punto-banco")
    for on_player, net in ((200, "Net −105"), (20, "Net +75")):
        table["outcome"].select_option(label="Banker wins")
        table.bet("banker", 100)
        table.bet("player", on_player)
        table.deal()
        expect(table["result-line"]).to_contain_text(net)
        assert table.stakes()["banker"] == "+95"
        assert bool(gilded()) == ("+" in net)


def test_each_table_shows_its_own_prices(page, rehearsal):
    table = TableScreen.open(page, rehearsal, table="side-bets")
    expect(table.spot("player_bonus")).to_have_text("Player bonusUp to 30 to 120–200")
    table.press("Rules")
    expect(row(table["paytable"], "player_bonus", 0).last).to_have_text("97.35%")
    expect(row(table["paytable"], "player_bonus", 2)).to_have_text(["By nine", "30 to 1", "0.37%", "", ""])
    table.press("Close")

    table["tables"].select_option("no-commission")
    expect(page.locator(".spot")).to_have_count(3)
    expect(table.idle().spot("banker")).to_contain_text("1 to 1; six pays 1 to 2")
    table["outcome"].select_option(label="Banker: six")
    table.bet("banker", 100)
    table.deal()
    expect(table.spot("banker").locator(".spot-note")).to_have_text("Six: 150 returned")


def test_a_currency_is_shown_and_must_be_the_signed_one(page, casino):
    tables = [each | {"currency": "KWD", "decimals": 3} for each in casino.call("GameService/ListTables")["tables"]]
    page.route("**/ListTables", lambda route: route.fulfill(json={"tables": tables}))
    table = TableScreen.open(page, casino, casino.new_player(), table="sides")
    table.bet("player_pair")
    expect(table.spot("player_pair").locator(".spot-amount")).to_have_text("KWD 0.020")
    expect(table["balance"]).to_have_text("KWD 5.000")
    table.deal()
    expect(table["badge"]).to_have_text("Failed verification")
    expect(table["checks"]).to_contain_text("rules (currency)")


def test_the_replay_gives_amounts_in_the_rounds_currency(page, casino):
    receipt = json.loads(casino.play("ann", "euro", ["either_pair"])["receipt"])
    replay = ReplayScreen.open(page, casino)
    replay.paste(json.dumps(receipt))
    replay.expect_verdict("Verified")
    expect(replay["net"]).to_have_text("+€5.00" if receipt["record"]["payouts"][0]["line"] else "−€1.00")
    receipt["record"]["payouts"][0] |= {"line": "jackpot", "returned": 123456}
    replay.paste(json.dumps(receipt))
    expect(replay["checks"]).to_contain_text("the amount returned for the bet on Either pair as €1,234.56")
