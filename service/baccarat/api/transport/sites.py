"""Which web sites may call the service."""

import ipaddress
import re
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from baccarat.base.refusals import Cause, Refusal
from baccarat.base.text import quote

_ORIGIN = re.compile(r"(https?)://([a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


def parse_origin(text: str) -> str:
    """An origin as a browser sends it."""
    if not (match := _ORIGIN.fullmatch(text.strip().lower())):
        raise ValueError(f"{quote(text)} is not an origin, such as https://casino.example; give no path and no *")
    scheme, host, port = match.groups()
    return f"{scheme}://{host}" + (f":{port}" if port not in (None, _DEFAULT_PORTS[scheme]) else "")


def check_local(host: str, origin: str | None, allowed: Collection[str]) -> None:
    """Guard a server without API keys, which any page in the developer's browser could otherwise use."""
    # Another site can point its own name at 127.0.0.1, and is then the same origin as this server.
    if not _is_loopback(host):
        message = f"a server without API keys answers only to localhost, not to the host {quote(host)}"
        raise Refusal(Cause.SITE_NOT_ALLOWED, message)
    if origin is not None and origin not in (f"http://{host}", f"https://{host}", *allowed):
        message = f"the site {quote(origin)} is not among those of --cors-origin, or of asgi_app's origins"
        raise Refusal(Cause.SITE_NOT_ALLOWED, message)


def check_own_site(headers: Mapping[str, str], allowed: Collection[str]) -> None:
    """Guard a login by cookie, which a browser also sends for another site's page. No page can set these headers."""
    origin, host = headers.get("origin"), headers.get("host")
    if relation := headers.get("sec-fetch-site"):
        is_own = relation in ("same-origin", "none")
    else:
        # Browsers leave that header out over plain HTTP. A POST with no origin either is not from a browser.
        is_own = origin in (None, f"http://{host}", f"https://{host}")
    if not is_own and origin not in allowed:
        site = f"the site {quote(origin)}" if origin else "another site"
        raise Refusal(Cause.SITE_NOT_ALLOWED, f"{site} may not use this login: it is not among asgi_app's origins")


def _is_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return "@" not in host and (name == "localhost" or ipaddress.ip_address(name).is_loopback)
    except ValueError:
        return False
