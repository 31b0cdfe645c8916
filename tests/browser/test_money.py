"""The table page with the operator's wallet, loss limits and self-exclusion."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from baccarat import PracticeWallet, WalletRefusal, WalletStatus
from tests.browser.screens import ReplayScreen, TableScreen, drop, lose_reply, sent, stop_time
from tests.browser.services import keyed_service, refusal
from tests.support.http_wallets import EURO_TABLE, EXAMPLE, example_wallet

ZONE = "Asia/Kathmandu"
# The practice wallet opens with €1,000.00, which one chip can pass.
TABLES = """
[tables]
credits = { game = "punto-banco", wallet = "credits" }
euros = { game = "punto-banco", wallet = "operator", currency = "EUR", max_stake = 200_000, chips = [1_000, 200_000] }
"""


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    with keyed_service(tmp_path_factory.mktemp("money"), "--rehearsal", tables=TABLES) as service:
        yield service


@pytest.fixture
def zone():
    return ZONE


@pytest.fixture
def player_id(house):
    return house.new_player()


def bet_on_player(table, outcome):
    table["outcome"].select_option(label=outcome)
    table.bet("player")


def in_zone(timestamp):
    local = datetime.fromisoformat(timestamp).astimezone(ZoneInfo(ZONE))
    return f"{local:%Y, %H:%M:%S} GMT+5:45"


def test_a_reload_in_a_wager_debits_once_and_the_sitting_counts_it_once(page, house, player_id):
    stop_time(page)
    table = TableScreen.open(page, house, player_id, table="euros")
    expect(table["balance"]).to_have_text("€1,000.00")
    bet_on_player(table, "Player wins")
    table.deal()
    expect(table["balance"]).to_have_text("€1,010.00")
    bet_on_player(table, "Player wins")
    table.start_deal().fetch()
    page.reload()
    expect(table.idle()["balance"]).to_have_text("€1,020.00")
    assert len(house.rounds(player_id)) == 2

    table["tables"].select_option("credits")
    expect(table["balance"]).to_have_text("15,000")
    bet_on_player(table.idle(), "Banker wins")
    table.deal()
    page.clock.fast_forward("12:00")
    page.reload()
    expect(table["net-result"]).to_have_text("+€20.00, −20 credits")
    expect(table["time-played"]).to_have_text("12 minutes")
    page.clock.resume()
    page.clock.fast_forward("31:00")
    expect(table["net-result"]).to_have_text("no rounds yet")


def test_the_wallets_refusals_are_told_and_play_goes_on_without_a_balance(page, watch, house, player_id):
    watch.may_fail("GetBalance", "PlayRound")
    page.route("**/GetBalance", drop)
    table, slips = TableScreen.open(page, house, player_id, table="euros"), sent(page, "PlayRound")
    expect(table["balance"]).to_have_text("Unknown")
    page.get_by_role("radio").last.check()
    table.bet("player")
    page.route("**/PlayRound", lose_reply, times=1)
    table.deal()
    returned = "Any stakes that were taken come back to your balance."
    expect(table["notice"]).to_have_text(f"Your balance is too low for this bet. {returned}")

    table.press("Clear")
    page.get_by_role("radio").first.check()
    table.bet("player")
    for answer, words in [
        (refusal("failed_precondition", "WALLET_FAILED"), f"so it was not dealt. {returned}"),
        (refusal("failed_precondition", "WAGER_CANCELLED", because="TABLE_CLOSED"), "Your bet was cancelled."),
        (refusal("failed_precondition", "WALLET_UNAVAILABLE"), "Your wallet is not answering"),
    ]:
        page.route("**/PlayRound", lambda route, _, answer=answer: route.fulfill(**answer), times=1)
        table.deal()
        expect(table["notice"]).to_contain_text(words)
    page.unroute("**/GetBalance")
    table.deal()
    [played] = house.rounds(player_id)
    expect(table["balance"]).to_have_text(f"€{1000 + int(played['net']) // 100:,}.00")
    assert (len(slips), len({slip["requestId"] for slip in slips})) == (6, 5)


class FailingWallet(PracticeWallet):
    """It goes down at the first win that it is told of, until it is mended."""

    is_down = is_mended = False

    def win(self, win):
        self.is_down |= win.amount > 0
        self._check()
        super().win(win)

    def balance(self, account):
        self._check()
        return super().balance(account)

    def _check(self):
        if self.is_down and not self.is_mended:
            raise WalletRefusal(WalletStatus.OTHER, "down")


def test_a_win_that_the_wallet_missed_is_followed_until_it_lands(page, watch, tmp_path):
    watch.may_fail("GetBalance", "ListEvents", "ListTables", "SeatPlayer", "GetPlayer")
    with example_wallet(tmp_path, FailingWallet(tmp_path / "books.db", EXAMPLE.OPENING_BALANCE)) as wallet:
        flags = ("--wallet-url", wallet.url, "--wallet-key-file", wallet.key_file)
        with keyed_service(tmp_path, *flags, tables=EURO_TABLE) as service:
            table = TableScreen.open(page, service, token=service.token("alice", walletToken="session"))
            # One of the two wins, or both are handed back.
            for spot in ("player", "banker"):
                table.bet(spot)
            table.deal()
            [played] = service.rounds("alice")
            on_its_way = f"€{int(played['totalReturned']) / 100:,.2f} from your round is on its way"
            expect(table["notice"]).to_contain_text(on_its_way)
            page.reload()
            expect(table["notice"]).to_contain_text(on_its_way)
            wallet.books.is_mended = True
            expect(table["balance"]).to_have_text(f"€{(100_000 + int(played['net'])) / 100:,.2f}")
            expect(table["notice"]).to_have_text("Pick a chip and tap a spot.")


def test_a_player_sets_meets_and_lifts_a_limit(page, house, player_id):
    def set_limit(typed):
        page.get_by_label("Most to lose").fill(typed)
        page.keyboard.press("Enter")

    table, slips = TableScreen.open(page, house, player_id, table="euros"), sent(page, "PlayRound")
    bet_on_player(table, "Banker wins")
    table.deal()
    table.press("Limits and breaks")
    set_limit("10.295")
    expect(table["limit-status"]).to_have_text("The amount must be a number such as 50 or 12.50.")
    set_limit("10.29")
    expect(table["limits"]).to_contain_text("€10.29 in any 24 hours €0.29 left.")
    page.keyboard.press("Escape")
    table.press("Rebet")
    for _ in range(6):
        table.deal()
    refused = house.call("GameService/PlayRound", **slips[0] | {"requestId": "again", "commitment": ""})
    resumes_at = datetime.fromisoformat(refused["details"][0]["debug"]["metadata"]["resumes_at"])
    next_second = in_zone((resumes_at + timedelta(seconds=1)).isoformat())
    expect(table["notice"]).to_contain_text(re.compile(f"leaves €0.29 to stake.*{re.escape(next_second)}"))
    expect(table["unplayed"]).to_be_empty()
    assert len(slips) == 1

    table.press("Limits and breaks")
    set_limit("50")
    expect(table["limits"]).to_contain_text("Rises to €50.00 on")
    table.press("Lift €10.29 in any 24 hours")
    expect(table["limits"]).to_contain_text("Ends on")
    expect(table["limits"]).to_be_focused()
    [limit] = house.call("PlayerService/GetPlayer", playerId=player_id)["player"]["limits"]
    assert (limit["amount"], limit.get("nextAmount")) == ("1029", None)
    expect(table["limit-status"]).to_contain_text(in_zone(limit["nextAt"]))
    expect_signed(table, house, "It sets or lifts a limit")


def test_a_player_excludes_themselves_only_after_confirming(page, house, player_id):
    table, asked = TableScreen.open(page, house, player_id, table="euros"), sent(page, "ExcludePlayer")
    table.bet("player")
    table.press("Limits and breaks")
    page.get_by_label("Exclude me for").select_option(label="5 years")
    table.press("Exclude me…")
    expect(page.get_by_role("alertdialog", name="This cannot be undone")).to_be_visible()
    # A second press of the same key goes back.
    page.keyboard.press("Enter")
    table.press("Exclude me…")
    assert asked == []
    table.press("Exclude me")
    expect(table["exclusion-status"]).to_contain_text("You are excluded")
    until = house.call("PlayerService/GetPlayer", playerId=player_id)["player"]["excludedUntil"]
    assert datetime.fromisoformat(until) > datetime.now(UTC) + timedelta(days=5 * 365)
    expect(table["deal"]).to_be_disabled()
    expect_signed(table, house, "It bars a player")
    expect(TableScreen.open(page, house)["notice"]).to_contain_text(in_zone(until))


@pytest.mark.parametrize("hours", [-7, -30, 365 * 24])
def test_an_exclusion_goes_by_the_servers_clock(page, house, player_id, hours):
    before = datetime.now(UTC) - timedelta(milliseconds=1)
    page.clock.set_system_time(before + timedelta(hours=hours))
    table = TableScreen.open(page, house, player_id)
    table.press("Limits and breaks")
    table.press("Exclude me…")
    table.press("Exclude me")
    expect(table["exclusion-status"]).to_contain_text(re.compile("excluded|saved"))
    until = house.call("PlayerService/GetPlayer", playerId=player_id)["player"]["excludedUntil"]
    assert before <= datetime.fromisoformat(until) - timedelta(hours=24) <= datetime.now(UTC)


def expect_signed(table, house, meaning):
    with table.page.expect_download() as saved:
        table.press("Save the signed record")
    replay = ReplayScreen.open(table.page, house)
    replay.paste(saved.value.path().read_text(encoding="utf-8"))
    replay.expect_verdict("Verified")
    expect(replay["verdict-text"]).to_contain_text(meaning)
