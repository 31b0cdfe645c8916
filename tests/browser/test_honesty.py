"""The table page against houses that cheat, and against honest mishaps that look like it."""

import pytest
from playwright.sync_api import expect

from tests.browser.screens import ReplayScreen, TableScreen, drop, stop_time
from tests.browser.services import Service, refusal
from tests.evidence.samples import KEYS, RECEIPT, later
from tests.support import dishonest as houses
from tests.support.ledgers import CASES
from tests.support.programs import free_port
from tests.support.server import Server

MAX_DEALS = 100


@pytest.fixture(scope="module")
def dishonest(tmp_path_factory):
    with houses.dishonest_server(tmp_path_factory.mktemp("dishonest")) as server:
        yield Service(server)


@pytest.fixture
def sit(page, watch, dishonest):
    watch.may_fail("PlayRound")
    return lambda table_id: TableScreen.open(page, dishonest, dishonest.new_player(), table=table_id)


def deal(table):
    """Whether a round was played. Player and Tie together gain whenever Banker does not win."""
    if not table.stakes() or table["badge"].is_visible():
        # In one step, since these tests deal hundreds of times.
        lay = "spots => spots.forEach((spot) => document.querySelector(`.spot[data-spot=${spot}]`).click())"
        table.page.evaluate(lay, ["player", "player", "tie"])
    table.deal()
    return table["badge"].is_visible()


def is_warned(table):
    return table["notice"].get_attribute("data-kind") == "house_suspect"


@pytest.mark.parametrize("table_id", houses.REFUSE_WITHOUT_PROOF)
def test_a_stale_commitment_without_its_record_stops_the_bet(sit, table_id):
    table = sit(table_id)
    next(count for count in range(MAX_DEALS) if not deal(table))
    expect(table["notice"]).to_contain_text("could not prove its reason")


@pytest.mark.parametrize("table_id", houses.REFUSE_WITH_EXCUSES)
def test_a_house_that_refuses_winners_is_warned_of_within_20_rounds(page, sit, table_id):
    table, rounds = sit(table_id), 0
    while rounds < 20 and not is_warned(table):
        rounds += deal(table)
    expect(table["notice"]).to_contain_text("suspiciously many of your bets")
    expect(table["unplayed"]).to_contain_text("did not play")
    expect(page.locator("body")).not_to_contain_text("would have")
    page.reload()
    assert is_warned(table.idle())


def test_the_page_warns_at_the_same_rates_as_the_python_client(page, dishonest):
    ReplayScreen.open(page, dishonest)
    judge = """async (ledgers) => {
        const { tallyOf } = await import("./assets/client/evidence/ledger.js");
        return ledgers.map((ledger) => Boolean(tallyOf(ledger).warning));
    }"""
    assert page.evaluate(judge, [slips for slips, _ in CASES.values()]) == [warns for _, warns in CASES.values()]


def test_false_terms_and_false_replies_fail(page, sit):
    # The page does not offer a table that is listed as the host's.
    lies = {name: "slip" for name in houses.LISTED if name != "lists-wallet"} | dict.fromkeys(houses.SHOWN, "reply")
    table = sit(houses.HONEST)
    for table_id, check in (lies | {houses.LATER_FORGED: "signature"}).items():
        table["tables"].select_option(table_id)
        page.wait_for_url(f"**table={table_id}")
        deal(table.idle())
        assert [name for name, status in table.checks().items() if status == "failed"] == [check], table_id
        expect(table["badge"]).to_have_text("Failed verification")


def test_a_cancellation_without_its_record_leaves_the_bet_open(page, sit):
    table = sit(houses.HONEST)
    page.route("**/CancelRequest", lambda route: route.fulfill(json={"cancelled": True}))
    page.route("**/PlayRound", lambda route: route.fulfill(**refusal("failed_precondition", "TABLE_CLOSED")))
    page.route("**/PlayRound", drop, times=1)
    deal(table)
    expect(table["notice"]).to_contain_text("Your bet may have been played")
    page.unroute("**/CancelRequest")
    expect(table["notice"]).to_have_text("Your bet was cancelled. Nothing was staked.")


def test_a_later_type_is_neither_passed_nor_failed(sit):
    deal(table := sit(houses.LATER))
    expect(table["badge"]).to_have_text("Not checked")
    assert "upgrade" in table["checks"].text_content()


def test_restarts_and_play_elsewhere_are_not_cheating(page, watch, tmp_path):
    watch.may_fail("ListTables", "SeatPlayer", "GetPlayer")
    stop_time(page)
    flags = ("--demo", "--data-dir", tmp_path, "--http-listen", f"127.0.0.1:{free_port()}")
    with Server(*flags) as server:
        service = Service(server)
        table = TableScreen.open(page, service, player_id := service.new_player())
    with Server(*flags):
        service.call("GameService/SeatPlayer", playerId=player_id)
    with Server(*flags):
        for _ in range(4):
            assert deal(table)
            expect(table["badge"]).to_have_text("Verified")
            expect(table["notice"]).to_have_text("Pick a chip and tap a spot.")
            expect(table["unplayed"]).to_be_empty()
            service.play(player_id, "three-card")


def test_the_replay_page_blames_neither_a_later_type_nor_a_mistyped_seed(page, dishonest):
    replay = ReplayScreen.open(page, dishonest)
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    replay["keys"].fill(KEYS[0])
    replay.paste(str(later(RECEIPT)))
    replay.expect_verdict("Cannot check; upgrade")
    replay["kept-client-seed"].fill("lucky ")
    replay.paste(str(RECEIPT))
    replay.expect_verdict("Differs from what was kept")
    expect(replay["checks"]).to_contain_text('"lucky", but "lucky " was kept')
    expect(replay["verdict-text"]).not_to_contain_text("Do not rely")
