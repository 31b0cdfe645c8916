"""One replica's life: its ports, what watches its calls, and its draining."""

import asyncio
import ctypes
import logging
import resource
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace

from baccarat.api.access import Access
from baccarat.api.dispatch import Attempt, Dispatcher
from baccarat.api.key_hash_file import RELOAD_SECONDS, KeyHashFile
from baccarat.api.observe.logs import Logs
from baccarat.api.observe.metrics import Metrics, Readiness, probe_app
from baccarat.api.transport.grpc_server import serve_grpc
from baccarat.api.transport.http_app import HttpApp
from baccarat.api.transport.http_server import serve_http
from baccarat.api.transport.listening import TLS_RELOAD_SECONDS, Address, Tls
from baccarat.house.house import House

MAX_GRPC_CONNECTIONS = 4096
MAX_HTTP_CONNECTIONS = 4096
MAX_PROBE_CONNECTIONS = 128
# For the database, logs and pages.
RESERVED_FILES = 128
_WANTED_FILES = 16_384
# A gRPC call runs as two tasks, and a Connect call as one.
BURST_TASKS = 500
TRIM_EVERY_SECONDS = 0.1
# Trimming outlasts the burst, since thousands more calls may be waiting inside gRPC, where they cannot be counted.
TRIM_FOR_SECONDS = 10

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class Replica:
    access: Access
    key_hash_file: KeyHashFile | None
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
        max_grpc, max_http, max_probe = _share_out_files()
        readiness, dispatcher = Readiness(house), Dispatcher(house, self.access)
        metrics = Metrics(house, dispatcher.calls.values(), readiness, logs)
        dispatcher.observers += [metrics.observe, logs.observe, *observers]
        async with AsyncExitStack() as last, AsyncExitStack() as http_stack, AsyncExitStack() as grpc_stack:
            last.push_async_callback(readiness.chores.close)
            readiness.chores.start("trimming memory", trim_memory_after_bursts, TRIM_FOR_SECONDS)
            if self.key_hash_file:
                readiness.chores.start("reloading the API keys", self.key_hash_file.reload, RELOAD_SECONDS)
            if self.tls:
                readiness.chores.start("reloading the TLS certificate", self.tls.reload, TLS_RELOAD_SECONDS)
            grpc = await grpc_stack.enter_async_context(
                serve_grpc(dispatcher, readiness, self.grpc, self.tls, self.max_age_seconds, max_grpc)
            )
            app = HttpApp(dispatcher, self.origins, demo=self.demo)
            http = self.http and await http_stack.enter_async_context(
                serve_http(app, self.http, max_http, self.tls, self.max_age_seconds)
            )
            probes = probe_app(readiness, metrics.registry)
            probe = self.probe and await last.enter_async_context(serve_http(probes, self.probe, max_probe))
            yield replace(self, grpc=grpc, http=http, probe=probe)
            # Load balancers take a moment to learn that this replica is leaving, and send calls meanwhile.
            logger.info("draining")
            readiness.draining = True
            await asyncio.sleep(self.drain_seconds)
            house.log.end_feeds()
            await asyncio.gather(grpc_stack.aclose(), http_stack.aclose())


async def trim_memory_after_bursts() -> None:
    """Runs until cancelled, and gives the system back the memory that a burst of calls has left.

    gRPC allocates tens of kilobytes for each waiting call. Unless asked, glibc returns only the free end of a heap, so
    one small block in use there keeps the whole burst resident. Other C libraries have no such function.
    """
    trim, until = getattr(ctypes.CDLL(None), "malloc_trim", None), 0.0
    while trim:
        await asyncio.sleep(TRIM_EVERY_SECONDS)
        if len(asyncio.all_tasks()) >= BURST_TASKS:
            until = time.monotonic() + TRIM_FOR_SECONDS
        if time.monotonic() < until:
            trim(0)


def _share_out_files() -> tuple[int, int, int]:
    """The most connections for the gRPC, HTTP and probe ports, so that a full one starves nothing else of files.

    It first raises the soft limit on open files as far as is useful and allowed.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if _useful(soft) < _useful(hard):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (_useful(hard), hard))
    files = _useful(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    files -= min(RESERVED_FILES, files // 2)
    probe = min(MAX_PROBE_CONNECTIONS, files // 8)
    half = (files - probe) // 2
    return min(MAX_GRPC_CONNECTIONS, half), min(MAX_HTTP_CONNECTIONS, half), probe


def _useful(limit: int) -> int:
    return _WANTED_FILES if limit == resource.RLIM_INFINITY else min(limit, _WANTED_FILES)
