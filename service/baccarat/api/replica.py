"""One replica's life: its ports, what watches its calls, and its draining."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

from baccarat.api.access import Access
from baccarat.api.dispatch import Attempt, Dispatcher
from baccarat.api.limits.sockets import ConnectionLimits
from baccarat.api.observe.logs import Logs
from baccarat.api.observe.metrics import Metrics
from baccarat.api.observe.probes import Readiness, probe_app
from baccarat.api.transport.grpc_server import serve_grpc
from baccarat.api.transport.http_app import HttpApp
from baccarat.api.transport.http_server import serve_http
from baccarat.api.transport.listening import Address, Tls
from baccarat.house.house import House

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class Replica:
    access: Access
    grpc: Address
    http: Address | None
    probe: Address | None
    tls: Tls | None
    origins: Sequence[str]
    demo: bool
    drain_seconds: float
    max_age_seconds: int

    def __post_init__(self) -> None:
        for address in (self.grpc, self.http):
            if self.access.is_open and address and not address.is_loopback:
                raise ValueError(
                    f"with no API keys the service listens on loopback only, not on {address}; "
                    "make a key with `baccarat keys api` and give its hash as --api-key-hash"
                )

    @property
    def http_url(self) -> str | None:
        return f"{'https' if self.tls else 'http'}://{self.http}" if self.http else None

    @asynccontextmanager
    async def serving(
        self, house: House, logs: Logs, observers: Sequence[Callable[[Attempt], None]] = ()
    ) -> AsyncIterator["Replica"]:
        """Serve until the block ends, then drain. Gives this replica with the addresses that were bound."""
        readiness, limits = Readiness(house), ConnectionLimits.claim()
        metrics = Metrics(house, readiness, lambda: logs.dropped)
        dispatcher = Dispatcher(house, self.access, [metrics.observe, logs.observe, *observers])
        async with AsyncExitStack() as last, AsyncExitStack() as http_stack, AsyncExitStack() as grpc_stack:
            grpc = await grpc_stack.enter_async_context(
                serve_grpc(dispatcher, readiness, self.grpc, self.tls, self.max_age_seconds, limits.grpc)
            )
            app = HttpApp(dispatcher, self.origins, demo=self.demo)
            http = self.http and await http_stack.enter_async_context(
                serve_http(app, self.http, limits.http, self.tls, self.max_age_seconds)
            )
            probes = probe_app(readiness, metrics.registry)
            probe = self.probe and await last.enter_async_context(serve_http(probes, self.probe, limits.probe))
            yield replace(self, grpc=grpc, http=http, probe=probe)
            # Load balancers take a moment to learn that this replica is leaving, and send calls meanwhile.
            logger.info("draining")
            readiness.draining = True
            await asyncio.sleep(self.drain_seconds)
            house.log.end_feeds()
            await asyncio.gather(grpc_stack.aclose(), http_stack.aclose())
