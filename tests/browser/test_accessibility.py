"""axe-core on the player's pages. The tests of the desk and of the reports run it on theirs."""

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import expect_accessible
from tests.browser.screens import ReplayScreen, TableScreen

PHONE, LAPTOP = {"width": 320, "height": 568}, {"width": 1366, "height": 650}


def check_dialog(page, name):
    expect(page.locator(f"dialog#{name}")).to_be_visible()
    expect_accessible(page)
    page.keyboard.press("Escape")


def test_the_door_that_asks_for_a_token(page, casino):
    page.goto(casino.http)
    expect(page.locator("#gate-help")).to_be_visible()
    expect_accessible(page)


@pytest.mark.parametrize(("size", "language"), [(PHONE, "zh-Hant"), (LAPTOP, "en")], ids=["phone", "laptop"])
def test_the_table_with_a_result_and_each_dialog(page, rehearsal, size, language):
    page.set_viewport_size(size)
    token = rehearsal.token(rehearsal.new_player(), lobbyUrl="http://localhost/lobby", language=language)
    table = TableScreen.open(page, rehearsal, token=token, table="side-bets")
    table["outcome"].select_option("banker")
    for spot in ("banker", "tie", "player_pair"):
        table.bet(spot)
    expect_accessible(page)
    table.deal()
    expect_accessible(page)
    for opener, name in [("open-rules", "rules"), ("badge", "fairness")]:
        table[opener].click()
        check_dialog(page, name)
    if size == PHONE:
        table["open-board"].click()
        expect_accessible(page)
    table["history"].get_by_role("button").click()
    check_dialog(page, "past")
    table["open-protection"].click()
    table["exclusion-form"].get_by_role("button").click()
    check_dialog(page, "confirm-exclusion")
    check_dialog(page, "protection")


def test_the_replay_page_with_each_kind_of_verdict(page, casino):
    receipt = casino.play(casino.new_player(), "sides")["receipt"]
    replay = ReplayScreen.open(page, casino)
    expect(page.get_by_role("button", name="Verify", exact=True)).to_be_visible()
    expect_accessible(page)
    for size, text, verdict in [
        (LAPTOP, receipt.replace("player-", "forged-"), "Failed verification"),
        (PHONE, receipt, "Verified"),
    ]:
        page.set_viewport_size(size)
        replay.paste(text)
        replay.expect_verdict(verdict)
        expect_accessible(page)
