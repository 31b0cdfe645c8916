"""The probe port: liveness, readiness and metrics, in plain HTTP whatever the other ports need. It shows no bets."""

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from baccarat.house.house import House


class Readiness:
    def __init__(self, house: House) -> None:
        self._house = house
        self.draining = False

    @property
    def fault(self) -> str | None:
        """Why this replica should get no traffic. The details, such as hosts, are for the log."""
        if self.draining:
            return "draining"
        health = self._house.health
        return "halted" if health.halted else "no writable database" if health.unfit else None


def probe_app(readiness: Readiness, registry: CollectorRegistry) -> Starlette:
    # Coroutines, so that an answer shows that the event loop turns.
    async def live(request: Request) -> Response:
        return PlainTextResponse("alive\n")

    async def ready(request: Request) -> Response:
        fault = readiness.fault
        return PlainTextResponse(f"{fault or 'ready'}\n", 503 if fault else 200)

    async def metrics(request: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    # With and without the slash, since Starlette's redirect would lead out of a proxy's prefix.
    answers = {"/livez": live, "/readyz": ready, "/metrics": metrics}
    app = Starlette(routes=[Route(path + end, answer) for path, answer in answers.items() for end in ("", "/")])
    app.router.redirect_slashes = False
    return app
