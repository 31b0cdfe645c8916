"""The commands' HTML reports, on paper and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import expect_accessible, serious_faults
from tests.browser.services import AUDIT_KEY, keyed_service
from tests.support.server import run

LONG_ID = "the_high_rollers_table_on_the_top_floor_with_a_view"
STAKE = 10**11
TABLES = f"""
[tables.{LONG_ID}]
game = "punto-banco"
min_stake = 40
stake_step = 40
max_stake = {STAKE}
paytable.banker.commission = "7.5%"
"""
# A4 less the margins of `@page` is 178 mm.
SHEETS = {"A4": ("print", 672), "phone": ("screen", 320)}
CELLS_OUT_OF_SIGHT = """() => [...document.querySelectorAll("tbody :is(th, td), tfoot :is(th, td)")].filter((cell) => {
  const { width, right } = cell.getBoundingClientRect();
  const edge = cell.closest("table").parentElement.getBoundingClientRect().right;
  return cell.textContent && (!width || right > edge + 1 || cell.scrollWidth > cell.clientWidth + 1);
}).map((cell) => cell.textContent)"""


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """With very large stakes, at a table with a long id."""
    folder = tmp_path_factory.mktemp("reports")
    with keyed_service(folder, tables=TABLES) as casino:
        bets = [{"spot": f"SPOT_{spot}", "stake": STAKE} for spot in ("PLAYER", "BANKER", "TIE")]
        played = casino.play("whale", LONG_ID, bets=bets)
        server = ("--server", casino.address, "--api-key", AUDIT_KEY)
        run("dispute", played["roundId"], *server, "--key", casino.verifier_key, "--output", folder)
        run("report", *server, "--output", folder / "report.html")
        run("export", "--player", "whale", *server, "--output", folder / "statement.html")
    options = ("--table", "three-card", "--rounds", 50_000, "--seed", "paper", "--jobs", 1)
    run("simulate", *options, "--output", folder / "simulation.html")
    return {path.stem.partition("-")[0]: path for path in folder.glob("*.html")}


@pytest.mark.parametrize("name", ["round", "report", "simulation", "statement"])
def test_every_figure_is_in_sight_and_accessible(page, reports, name):
    page.goto(reports[name].as_uri())
    expect_accessible(page)
    for sheet, (media, width) in SHEETS.items():
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(CELLS_OUT_OF_SIGHT) == [], sheet
        assert page.evaluate("document.documentElement.scrollWidth") <= width, sheet
    expect_accessible(page)


def test_axe_finds_a_fault_that_is_planted(page, reports):
    page.goto(reports["round"].as_uri())
    page.locator("h1").evaluate("(heading) => heading.after(document.createElement('button'))")
    assert [fault.split()[0] for fault in serious_faults(page)] == ["button-name"]


def test_a_phone_labels_each_total(page, reports):
    page.set_viewport_size({"width": 320, "height": 900})
    page.goto(reports["round"].as_uri())
    totals = page.locator("tfoot .number")
    labels = totals.evaluate_all("cells => cells.map((cell) => getComputedStyle(cell, '::before').content)")
    assert labels == ['"Staked"', '"Commission"', '"Returned"', '"Net"']
    expect(totals.first).to_have_text(f"{3 * STAKE:,}")


def test_the_dispute_report_gives_the_rate_of_commission(page, reports):
    page.goto(reports["round"].as_uri())
    expect(page.locator(".figures").first.locator("tbody td:nth-child(2)")).to_have_text(
        ["1 to 1", "1 to 1 less 7.5%", "8 to 1"]
    )
