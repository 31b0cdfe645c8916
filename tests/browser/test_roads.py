"""The table page's roads, and the picker with which a rehearsal deals the rounds that they need."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.screens import TableScreen, drop, sent

WINNERS = {"P": "player", "B": "banker", "T": "tie"}


def seated_after(page, rehearsal, letters):
    player_id = rehearsal.new_player()
    for letter in letters:
        wanted = {"playerId": player_id, "tableId": "punto-banco", "outcome": WINNERS[letter]}
        rehearsal.play(player_id, "punto-banco", **rehearsal.call("RehearsalService/FindClientSeed", **wanted))
    return TableScreen.open(page, rehearsal, player_id, table="punto-banco")


def deal(table, outcome):
    table.page.get_by_label("Next round", exact=True).select_option(label=outcome)
    table.bet("tie")
    table.deal()


def rows(road):
    """The road as it lies on the screen, a letter a cell."""
    centres = road.locator("circle").evaluate_all(
        "all => all.map((each) => [each.nextSibling.textContent, each.getBoundingClientRect()])"
        ".map(([letter, box]) => [letter, Math.round(box.x), Math.round(box.y)])"
    )
    letters = {(x, y): letter for letter, x, y in centres}
    xs, ys = (sorted(set(axis)) for axis in zip(*letters, strict=True))
    return ["".join(letters.get((x, y), ".") for x in xs) for y in ys]


def test_the_roads_show_and_tell_the_rounds_of_this_table(page, rehearsal):
    table = seated_after(page, rehearsal, "TBBBBBBBTTP")
    deal(table, "Player wins")
    assert rows(table["bead-plate"]) == ["TB", "BB", "BT", "BT", "BP", "BP"]
    assert rows(table["big-road"]) == ["BP", "BP", "B.", "B.", "B.", "BB"]
    expect(table["big-road"].locator("path")).to_have_count(2)
    expect(table["big-road"].locator(".ties")).to_have_text("2")
    told = "Big road, oldest first: 1 tie, 7 Banker wins with 2 ties, 2 Player wins"
    expect(page.get_by_role("img", name=told, exact=True)).to_be_visible()
    expect(page.get_by_role("img", name=re.compile("Bead plate, oldest first: Tie[^,]*, Banker"))).to_be_visible()
    expect(table["road-totals"]).to_have_text("Player 2 · Banker 7 · Tie 3")

    table["tables"].select_option("three-card")
    expect(table["big-road"]).to_have_accessible_name("Big road, oldest first: no rounds yet")


def test_pairs_are_marked_on_both_roads(page, rehearsal):
    player_id, pairs = rehearsal.new_player(), []
    for outcome in ("player_pair", "banker_pair", "banker"):
        wanted = {"playerId": player_id, "tableId": "side-bets", "outcome": outcome}
        played = rehearsal.play(player_id, "side-bets", **rehearsal.call("RehearsalService/FindClientSeed", **wanted))
        ranks = {side: {card[0] for card in played[f"{side}Hand"]["cards"][:2]} for side in ("player", "banker")}
        pairs.append((played["winner"], [side for side in ranks if len(ranks[side]) == 1]))
    table = TableScreen.open(page, rehearsal, player_id, table="side-bets")
    script = "cells => cells.map((cell) => [...cell.querySelectorAll('.pair')].map((dot) => dot.dataset.spot))"
    assert table["bead-plate"].locator("g").evaluate_all(script) == [sides for _, sides in pairs]
    wins = [sides for winner, sides in pairs if winner != "WINNER_TIE"]
    assert table["big-road"].locator("g").evaluate_all(script) == wins
    expect(table["bead-plate"]).to_have_accessible_name(re.compile("with Player pair.*Banker pair"))


def test_a_long_road_keeps_its_newest_round_in_view_on_a_phone(page, rehearsal):
    page.set_viewport_size({"width": 320, "height": 640})
    table = seated_after(page, rehearsal, "PB" * 30)
    deal(table, "Tie")
    table.press("Roads, history and limits")
    assert rows(table["bead-plate"])[:2] == ["PPPPPPPPPT", "BBBBBBBBB."]
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    for road in ("bead-plate", "big-road"):
        expect(table[road].locator("circle").last).to_be_in_viewport()
        expect(table[road].locator("circle").first).not_to_be_in_viewport()


@pytest.mark.parametrize(
    ("table_id", "shown"),
    [
        ("punto-banco", {"A natural": "with a natural"}),
        ("three-card", {"Three faces": "with three faces", "A win on faces": "on faces"}),
    ],
)
def test_the_picker_deals_each_outcome_of_the_game_once(page, rehearsal, table_id, shown):
    shown = {"Player wins": "Player wins", "Banker wins": "Banker wins", "Tie": "Tie with", **shown}
    table = TableScreen.open(page, rehearsal)
    table["tables"].select_option(table_id)
    expect(table.idle()["outcome"].locator("option")).to_have_text(["Any result", *shown])
    searches = sent(page, "FindClientSeed")
    for outcome, words in shown.items():
        deal(table, outcome)
        expect(table["result-line"]).to_contain_text(words)
        expect(table["badge"]).to_have_text("Verified · Rehearsal")
    table.press("Rebet")
    table.deal()
    assert len(rehearsal.rounds(table["player"].text_content())) - 1 == len(searches) == len(shown)


def test_a_failed_search_stakes_nothing_and_keeps_the_choice(page, rehearsal, watch):
    watch.may_fail("FindClientSeed")
    table = TableScreen.open(page, rehearsal)
    page.route("**/FindClientSeed", drop, times=1)
    deal(table, "Tie")
    expect(table["notice"]).to_contain_text("Nothing was staked.")
    table.deal()
    assert [each["winner"] for each in rehearsal.rounds(table["player"].text_content())] == ["WINNER_TIE"]


def test_only_a_rehearsal_has_the_picker(page, demo):
    expect(TableScreen.open(page, demo)["outcome"]).to_be_hidden()
