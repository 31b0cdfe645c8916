"""The pages, as a person uses them."""

import re
from datetime import UTC, datetime
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.waiting import wait_until

# The smallest phone, a usual one, that on its side, and a small laptop.
SIZES = ((320, 568), (390, 720), (844, 390), (1366, 650))


class Screen:
    def __init__(self, page):
        self.page = page

    def __getitem__(self, element_id):
        return self.page.locator(f"#{element_id}")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def cards(self, side):
        cards = self.page.locator(f".hand[data-spot={side}] .card")
        return cards.evaluate_all("all => all.map((card) => card.dataset.card)")

    def checks(self):
        read = "all => all.map(({ dataset }) => [dataset.check, dataset.status])"
        return dict(self.page.locator(".check").evaluate_all(read))


class TableScreen(Screen):
    @classmethod
    def open(cls, page, service, player_id=None, **fragment):
        if player_id:
            fragment["token"] = service.token(player_id)
        page.goto(f"{service.http}/#{urlencode(fragment)}")
        return cls(page).idle()

    def idle(self):
        expect(self["table"]).to_have_attribute("aria-busy", "false")
        return self

    def spot(self, spot):
        return self.page.locator(f".spot[data-spot={spot}]")

    def stakes(self):
        read = "all => all.map((spot) => [spot.dataset.spot, spot.querySelector('.spot-amount').textContent])"
        return {spot: amount for spot, amount in self.page.locator(".spot").evaluate_all(read) if amount}

    def bet(self, spot, chip=None):
        if chip:
            self.page.get_by_role("radio", name=f"{chip:,}", exact=True).check()
        self.spot(spot).click()

    def stake_every_spot(self, chip_index):
        self.page.get_by_role("radio").nth(chip_index).check()
        self.page.locator(".spot").evaluate_all("spots => spots.forEach((spot) => spot.click())")

    def open_past(self, number):
        """Show a round of History. On a small screen, the board must be opened first."""
        if not self["history"].is_visible():
            self["open-board"].click()
        self["history"].get_by_role("button", name=re.compile(rf"Round {number}\b")).click()
        expect(self["past-verdict"]).to_be_visible()

    def deal(self):
        self["deal"].click()
        self.idle()

    def start_deal(self):
        """Press Deal, and return the call, which waits on its way until the test lets it go on."""
        held = []
        self.page.route("**/PlayRound", lambda route: held.append(route), times=1)
        self["deal"].click()
        while not held:
            self.page.wait_for_timeout(10)
        return held[0]

    def deal_into_outage(self, mishap, calls):
        """The slip meets the mishap, and none of `calls` gets through after it. The page's clock must be installed."""

        def has_given_up():
            self.page.clock.fast_forward(1000)
            return self["notice"].get_attribute("data-kind") == "bet_unknown"

        # No time is skipped until the slip is on its way, or the calls that come before it would time out.
        call = self.start_deal()
        self.page.route(calls, drop)
        mishap(call)
        wait_until(has_given_up)

    def expect_round(self, played):
        expect(self["round-id"]).to_have_text(played["roundId"])
        expect(self["badge"]).to_have_text("Verified")
        expect(self["balance"]).to_have_text(f"{int(played['balance']):,}")


class ReplayScreen(Screen):
    @classmethod
    def open(cls, page, service, **fragment):
        page.goto(f"{service.http}/replay#{urlencode(fragment)}")
        expect(page.locator("#to-table")).not_to_be_empty()
        return cls(page)

    def idle(self):
        expect(self["replay"]).to_have_attribute("aria-busy", "false")

    def paste(self, text):
        self["text"].fill(text)
        self.press("Verify")
        self.idle()

    def expect_verdict(self, verdict):
        expect(self["verdict-title"]).to_be_visible()
        expect(self["verdict-title"]).to_have_text(verdict)


class DeskScreen(Screen):
    @classmethod
    def open(cls, page, service, key, address=""):
        page.goto(f"{service.http}/desk{address}")
        desk = cls(page)
        desk.sign_in(key)
        expect(desk["caller"]).to_be_visible()
        return desk

    def sign_in(self, key):
        self["key"].fill(key)
        self.press("Sign in")

    def find(self, text):
        self["find"].fill(text)
        self.press("Find")

    def panel(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def fill(self, **fields):
        for name, value in fields.items():
            self.page.locator(f"[name={name}]").fill(value)

    def expect_findings(self, *titles):
        expect(self.page.locator(".verdict h2")).to_have_text(list(titles))

    def save(self, label):
        with self.page.expect_download() as saved:
            self.press(label)
        return saved.value.path().read_text(encoding="utf-8")


def stop_time(page):
    """No timer of a page that opens after this fires by itself, in any tab. An installed clock alone keeps running."""
    page.clock.install(time=0)
    page.clock.pause_at(datetime.now(UTC))


def sent(page, call):
    """A list that fills with the bodies of the page's calls."""
    bodies = []
    page.on("request", lambda request: request.url.endswith(call) and bodies.append(request.post_data_json))
    return bodies


def lose_reply(route):
    """The service gets the call, and the page never hears."""
    route.fetch()
    route.abort()


def drop(route):
    """The service never gets the call."""
    route.abort()


def give_token(page, token):
    page.evaluate("token => { location.hash = `token=${token}`; }", token)
    page.wait_for_url(lambda url: "token" not in url)
