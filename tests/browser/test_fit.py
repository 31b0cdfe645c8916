"""The table is on one screen, and nothing on it moves under a finger."""

import pytest
from playwright.sync_api import expect

from tests.browser.screens import SIZES, TableScreen, drop
from tests.browser.services import EXTREME_TABLES, keyed_service

PRESSED = ".spot, #rack input, .controls button"
SEEN = f"{PRESSED}, #balance, .card, #result-line, #round-id, #badge:not([hidden]), #notice, #notice button"
# WCAG 2.2's least target.
FINGER = 24
MEASURE = """([pressed, seen, finger]) => {
    dispatchEvent(new Event("resize"));
    const [all, box] = [(parts) => [...document.querySelectorAll(parts)], (part) => part.getBoundingClientRect()];
    const where = (test, parts) => all(parts).filter(test).map((part) => part.outerHTML.slice(0, 150));
    const isOutside = (part) => {
        const { left, top, right, bottom, width } = box(part);
        return !width || left < 0 || top < 0 || right > innerWidth || bottom > innerHeight;
    };
    const isCovered = (part) => {
        const { x, y, width, height } = box(part);
        return !part.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    };
    const isCut = (part) => part.scrollWidth > part.clientWidth || part.scrollHeight > part.clientHeight + 2;
    const buttons = `${pressed}, #notice button`;
    return {
        places: all(pressed).map((part) => box(part).toJSON()),
        faults: Object.entries({
            scrolls: where(isCut, "html"),
            outside: where(isOutside, seen),
            covered: where(isCovered, buttons),
            small: where((part) => Math.min(box(part).width, box(part).height) < finger, buttons),
            cut: where(isCut, "#table .fit:not(.spot-note)"),
        }).filter(([, parts]) => parts.length),
    };
}"""


@pytest.fixture(scope="module")
def extreme(tmp_path_factory):
    with keyed_service(tmp_path_factory.mktemp("fit"), "--rehearsal", tables=EXTREME_TABLES) as service:
        yield service


def measure(page):
    """Where each spot and button is, at each size."""
    places = {}
    for width, height in SIZES:
        page.set_viewport_size({"width": width, "height": height})
        found = page.evaluate(MEASURE, [PRESSED, SEEN, FINGER])
        assert found["faults"] == [], (width, height)
        places[width, height] = found["places"]
    return places


# Portuguese has the longest words.
@pytest.mark.parametrize(("table_id", "language", "spots"), [("tether", "pt", 12), ("vast", "en", 5)])
def test_all_is_in_view_and_still_through_a_bet_a_notice_and_a_result(page, watch, extreme, table_id, language, spots):
    watch.may_fail("PlayRound")
    page.clock.install()
    token = extreme.token(extreme.new_player(9 * 10**12), language=language, lobbyUrl="https://casino.example/")
    table = TableScreen.open(page, extreme, token=token, table=table_id)
    expect(page.locator(".spot")).to_have_count(spots)
    empty = measure(page)

    table.stake_every_spot(-1)
    for _ in range(2):
        table.bet("tie")
    expect(table["notice"]).to_have_attribute("data-kind", "stake_above_maximum")
    assert measure(page) == empty

    table.deal_into_outage(drop, "**/PlayRound")
    expect(table["notice"].get_by_role("button")).to_have_count(2)
    assert measure(page) == empty

    # In this order: once a call can get through, the page may finish the bet by itself and take the button away.
    table["notice"].get_by_role("button").first.click()
    page.unroute("**/PlayRound")
    expect(table["badge"]).to_have_attribute("data-status", "held")
    assert len(table.idle().stakes()) == spots
    assert measure(page) == empty
