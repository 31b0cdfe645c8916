"""Firefox and WebKit, driven by WebDriver, since Playwright drives only its own builds of them."""

import os
import socket
import warnings

import pytest
from selenium import webdriver

from tests.support.programs import find_program

# Firefox's own calls, beyond those that geckodriver turns off.
QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.blockedURIs.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.trr.mode": 5,
}


def firefox(proxy, env):
    options = webdriver.FirefoxOptions()
    options.binary_location = os.fspath(find_program("firefox-esr"))
    options.proxy = proxy
    for name, value in QUIET_FIREFOX.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(os.fspath(find_program("geckodriver")), env=env))


def webkit(proxy, env):
    options = webdriver.WebKitGTKOptions()
    options.proxy = proxy
    driver = os.fspath(find_program("WebKitWebDriver"))
    # Selenium's class for WebKitGTK calls a part of Selenium that is deprecated.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return webdriver.WebKitGTK(options, webdriver.WebKitGTKService(driver, env=env))


@pytest.fixture(scope="session", params=[firefox, webkit])
def browser(request, tmp_path_factory):
    """It has an empty home, and its proxy for all but loopback is a port of ours that accepts nothing."""
    with pytest.MonkeyPatch.context() as patch, socket.socket() as dead_end:
        # Selenium is given each driver's path, and must neither download one nor send statistics.
        patch.setenv("SE_OFFLINE", "true")
        patch.setenv("SE_AVOID_STATS", "true")
        dead_end.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*dead_end.getsockname())
        proxy = webdriver.Proxy({"httpProxy": address, "sslProxy": address, "noProxy": ["127.0.0.1", "localhost"]})
        env = os.environ | {"HOME": os.fspath(tmp_path_factory.mktemp("home")), "NO_AT_BRIDGE": "1"}
        with request.param(proxy, env) as browser:
            browser.set_window_size(1366, 800)
            yield browser
