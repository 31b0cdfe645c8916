"""Whatever a page does that no test should let pass."""

from urllib.parse import urlsplit

REPORT_VIOLATIONS = "addEventListener('securitypolicyviolation', (event) => console.error(event.violatedDirective))"


class Watch:
    """Collects console errors, uncaught exceptions, CSP violations and requests to another host."""

    def __init__(self):
        self._faults = []
        self._failed_urls = []
        self._may_fail = []

    def attach(self, context):
        context.add_init_script(REPORT_VIOLATIONS)
        context.on("console", self._on_console)
        context.on("weberror", lambda uncaught: self._faults.append(str(uncaught.error)))
        context.on("request", self._on_request)

    def may_fail(self, *calls):
        """Chromium logs each refused or dropped call as an error, so a test names those that it brings about."""
        self._may_fail += calls

    def faults(self):
        return self._faults + [url for url in self._failed_urls if not url.endswith(tuple(self._may_fail))]

    def _on_console(self, message):
        if message.text.startswith("Failed to load resource"):
            self._failed_urls.append(message.location["url"])
        elif message.text.startswith("Blocked opening"):
            self._failed_urls.append(message.text.split("'")[1])
        elif message.type == "error":
            self._faults.append(message.text)

    def _on_request(self, request):
        # A new tab's first request has no frame yet.
        if not request.is_navigation_request() and urlsplit(request.url).netloc != urlsplit(request.frame.url).netloc:
            self._faults.append(f"a request to {request.url}")
