"""Contact sheets of every table, in every language and at every size: `python -m tests.browser.sheets FOLDER`."""

import argparse
import base64
import os
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Page, expect, sync_playwright

from tests.browser.screens import SIZES, TableScreen, drop
from tests.browser.services import EXTREME_TABLES, Service, keyed_service
from tests.support.programs import find_program
from tests.support.server import Server

LANGUAGES = ("en", "zh-Hant", "zh-Hans", "pt")
SHEET_WIDTH = 2020
Shots = dict[str, list[bytes]]


def shoot(page: Page, shots: Shots, name: str) -> None:
    for width, height in SIZES:
        page.set_viewport_size({"width": width, "height": height})
        page.evaluate("new Promise(requestAnimationFrame)")
        shots.setdefault(f"{name}-{width}x{height}", []).append(page.screenshot())


def seat_player(service: Service, credits: int, rounds: int) -> str:
    """A player with some rounds at each table, for the roads to show."""
    player_id = service.new_player(credits)
    for table in service.call("GameService/ListTables")["tables"]:
        for _ in range(rounds):
            service.play(player_id, table["tableId"], bets=[{"spotId": "banker", "stake": table["minStake"]}])
    return player_id


def visit(page: Page, service: Service, token: str, name: str, shots: Shots, *, is_extreme: bool) -> None:
    """Each table after a round on every spot, and the most extreme again with a bet whose fate is unknown."""
    table = TableScreen.open(page, service, token=token)
    for table_id in table["tables"].locator("option").evaluate_all("all => all.map((each) => each.value)"):
        table["tables"].select_option(table_id)
        table.idle().stake_every_spot(-1 if is_extreme else 0)
        table.deal()
        shoot(page, shots, name)
    if is_extreme:
        table.stake_every_spot(-1)
        page.route("**/PlayRound", drop)
        table["deal"].click()
        expect(table["notice"]).to_have_attribute("data-kind", "bet_unknown")
        shoot(page, shots, name)


def save(browser: Browser, shots: Shots, folder: Path) -> None:
    with browser.new_context(viewport={"width": SHEET_WIDTH, "height": 100}) as context:
        page = context.new_page()
        for name, images in shots.items():
            tags = "".join(f'<img src="data:image/png;base64,{base64.b64encode(each).decode()}">' for each in images)
            page.set_content(f"<style>body {{ margin: 0 }} img {{ margin: 4px; max-width: 1000px }}</style>{tags}")
            page.screenshot(path=folder / f"{name}.png", full_page=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--language", action="append", choices=LANGUAGES, help="by default, all")
    args = parser.parse_args()
    shots: Shots = {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server("--rehearsal", "--data-dir", Path(scratch, "usual")) as usual,
        keyed_service(Path(scratch), "--rehearsal", tables=EXTREME_TABLES) as extreme,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=os.fspath(find_program("chromium-headless-shell")))
        expect.set_options(timeout=60_000)
        regular = seat_player(Service(usual), 10_000, rounds=12)
        for language in args.language or LANGUAGES:
            for service, player_id in ((Service(usual), regular), (extreme, extreme.new_player(9 * 10**12))):
                token = service.token(player_id, language=language, lobbyUrl="https://casino.example/")
                with browser.new_context(reduced_motion="reduce") as context:
                    visit(context.new_page(), service, token, language, shots, is_extreme=service is extreme)
        save(browser, shots, args.folder)


if __name__ == "__main__":
    main()
