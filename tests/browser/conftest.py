import os
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.screens import ReplayScreen
from tests.browser.services import Service, keyed_service
from tests.browser.watch import Watch
from tests.support.programs import find_program
from tests.support.server import Server

# Only ends a test that would hang.
TIMEOUT_MS = 30_000


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.fspath(find_program("chromium-headless-shell")))
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """No API keys, and guests."""
    with Server("--demo", "--data-dir", tmp_path_factory.mktemp("demo")) as server:
        yield Service(server)


@pytest.fixture(scope="session")
def rehearsal(tmp_path_factory):
    with Server("--rehearsal", "--data-dir", tmp_path_factory.mktemp("rehearsal")) as server:
        yield Service(server)


@pytest.fixture(scope="session")
def casino(tmp_path_factory):
    """API keys, its own tables, and no guests."""
    with keyed_service(tmp_path_factory.mktemp("casino")) as service:
        yield service


@pytest.fixture
def watch():
    return Watch()


@pytest.fixture
def zone():
    return "UTC"


@contextmanager
def watched_page(browser, watch, zone="UTC"):
    with browser.new_context(reduced_motion="reduce", timezone_id=zone) as context:
        context.set_default_timeout(TIMEOUT_MS)
        watch.attach(context)
        yield context.new_page()
    assert watch.faults() == []


@pytest.fixture
def page(browser, watch, zone):
    with watched_page(browser, watch, zone) as opened:
        yield opened


@pytest.fixture(scope="module")
def shared_page(browser, casino):
    """For tests that only call the package's functions, since loading a page is most of such a test's work."""
    with watched_page(browser, Watch()) as opened:
        yield ReplayScreen.open(opened, casino).page


@pytest.fixture
def replay(page, casino):
    return ReplayScreen.open(page, casino)
