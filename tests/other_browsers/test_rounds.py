"""A round plays and verifies in each engine, framed and not."""

import json

import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.services import keyed_service, other_site

# Only ends a test that would hang.
TIMEOUT_SECONDS = 60
PHONE_FRAME = """
window.heard = [];
addEventListener("message", (event) => heard.push(event.data));
const frame = Object.assign(document.querySelector("iframe"), { width: 320, height: 568, src: arguments[0] });
frame.sandbox = "allow-scripts allow-same-origin";
"""
OUT_OF_SIGHT = """
return [...document.querySelectorAll("#table :is(.card, .spot), #rack, #deal, #balance, #notice")].filter((part) => {
  const { left, top, right, bottom } = part.getBoundingClientRect();
  return left < 0 || top < 0 || right > innerWidth + 1 || bottom > innerHeight + 1;
}).map((part) => part.id || part.className);
"""


@pytest.fixture(scope="session")
def lobby(tmp_path_factory):
    with other_site(tmp_path_factory.mktemp("lobby"), "<!doctype html><iframe></iframe>") as address:
        yield address


@pytest.fixture(scope="session")
def casino(tmp_path_factory, lobby):
    with keyed_service(tmp_path_factory.mktemp("casino"), "--cors-origin", lobby) as service:
        yield service


@pytest.fixture
def page(browser, tmp_path):
    browser.get("about:blank")
    yield browser
    browser.switch_to.default_content()
    browser.save_screenshot(tmp_path / f"{browser.name}.png")


def wait(page, condition, message):
    waiting = WebDriverWait(page, TIMEOUT_SECONDS, 0.1, [StaleElementReferenceException])
    return waiting.until(lambda _: condition(), message)


def find(page, selector):
    return wait(page, lambda: page.find_element(By.CSS_SELECTOR, selector), f"there is no {selector}")


def expect_text(page, selector, text):
    wait(page, lambda: find(page, selector).get_property("textContent") == text, f"{selector} never read {text}")


def play(page, casino, player_id):
    """Bet on Banker and a side bet, and hold the page against the round that the service stored."""
    find(page, "#table[aria-busy=false]")
    for selector in (".spot[data-spot=banker]", ".spot[data-spot=player_pair]", "#deal"):
        find(page, selector).click()
    expect_text(page, "#badge-text", "Verified")
    find(page, "#table[aria-busy=false]")
    [played] = casino.rounds(player_id)
    assert {each["spotId"] for each in played["payouts"]} == {"banker", "player_pair"}
    expect_text(page, "#balance", f"{int(played['balance']):,}")
    for side in ("player", "banker"):
        cards = page.find_elements(By.CSS_SELECTOR, f"#table .hand[data-spot={side}] .card")
        assert [card.get_attribute("data-card") for card in cards] == played[f"{side}Hand"]["cards"]
    assert page.execute_script(OUT_OF_SIGHT) == []
    return played


def test_a_round_plays_and_verifies(page, casino):
    player_id = casino.new_player()
    page.get(f"{casino.http}/#token={casino.token(player_id)}&table=sides")
    play(page, casino, player_id)


def test_a_round_plays_and_verifies_in_another_sites_frame(page, casino, lobby):
    player_id = casino.new_player()
    page.get(lobby)
    page.execute_script(PHONE_FRAME, f"{casino.http}/#token={casino.token(player_id)}&table=sides")
    page.switch_to.frame(find(page, "iframe"))
    played = play(page, casino, player_id)
    page.switch_to.default_content()
    wait(page, lambda: page.execute_script("return heard.length > 1"), "the host heard of no round")
    assert page.execute_script("return heard") == [
        {"type": "baccarat:ready", "playerId": player_id},
        {"type": "baccarat:round", "round": played, "verification": "held"},
    ]


def test_the_replay_page_tells_a_receipt_from_a_forgery(page, casino):
    receipt = casino.play(casino.new_player())["receipt"]
    forged = json.loads(receipt)
    forged["record"]["player_id"] = "mallory"
    for text, verdict in ((json.dumps(forged), "Failed verification"), (receipt, "Verified")):
        page.get("about:blank")
        page.get(f"{casino.http}/replay")
        page.execute_script("arguments[0].value = arguments[1]", find(page, "#text"), text)
        wait(page, lambda: page.find_element(By.XPATH, "//button[normalize-space()='Verify']"), "no button").click()
        expect_text(page, "#verdict-title", verdict)
