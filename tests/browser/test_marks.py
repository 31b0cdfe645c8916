"""Both pages say when a round is a rehearsal's."""

from playwright.sync_api import expect

from tests.browser.screens import ReplayScreen, TableScreen


def test_only_a_rehearsals_round_is_marked(page, demo, rehearsal):
    for service, is_marked in [(rehearsal, True), (demo, False)]:
        table = TableScreen.open(page, service)
        table.bet("tie")
        table.deal()
        expect(table["badge"]).to_have_text("Verified · Rehearsal" if is_marked else "Verified")
        replay = ReplayScreen.open(page, service, round=table["round-id"].text_content())
        replay.expect_verdict("Verified")
        expect(replay["verdict-rehearsal"]).to_be_visible(visible=is_marked)
        expect(replay["ribbon"]).to_contain_text("Rehearsal" if is_marked else "Replay")
