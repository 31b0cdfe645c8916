"""What an honest player's slip, and the replica's memory, pay for a flood of strangers.

`python -m tests.bench.floods NAME GRPC_ADDRESS HTTP_URL TOKEN AUDIT_KEY` is one flood, in a process of its own.
"""

import asyncio
import resource
import subprocess
import sys
import time
from contextlib import AsyncExitStack, suppress
from functools import partial
from types import SimpleNamespace

import grpc
import uvloop

from tests.api import floods as raw
from tests.bench import browser
from tests.bench.figures import show, summarise, table, verdict
from tests.bench.load import Work, measure
from tests.bench.stage import PLAYERS, product

CALLERS, FEEDS = 1000, 60
MAX_SECONDS, SETTLING_SECONDS, HONEST_SLIPS = 120, 3, 30
QUIET, FEED = "Nothing", "/baccarat.v1.AuditService/StreamRecords"
HONEST = {"gRPC": Work(in_flight=1, players=tuple(PLAYERS[1:]))}
HONEST["browser"] = Work(in_flight=1, players=tuple(PLAYERS[1:]), browser=True)


async def _over_http(make, given):
    async with browser.calling(given) as call:
        await _keep_calling([partial(call, make(given))] * CALLERS, ConnectionError)


async def _over_grpc(path, has_token, given):
    metadata = list(raw.bearer(given.tokens["eve"] if has_token else None).items())
    async with AsyncExitStack() as stack:
        connect = partial(grpc.aio.insecure_channel, given.address, [("grpc.use_local_subchannel_pool", 1)])
        channels = [await stack.enter_async_context(connect()) for _ in range(CALLERS)]
        await _keep_calling(
            [partial(each.unary_unary(path), b"", metadata=metadata) for each in channels], grpc.RpcError
        )


async def _keep_calling(calls, expected):
    async def repeat(call):
        while True:
            with suppress(expected):
                await call()

    await asyncio.gather(*map(repeat, calls))


async def _feeds_over_grpc(given):
    async with AsyncExitStack() as stack:
        connect = partial(grpc.aio.insecure_channel, given.address, [("grpc.use_local_subchannel_pool", 1)])
        channels = [await stack.enter_async_context(connect()) for _ in range(FEEDS)]
        feeds = [each.unary_stream(FEED)(b"", metadata=list(raw.bearer(given.audit_key).items())) for each in channels]
        await asyncio.gather(*(each.code() for each in feeds))


async def _feeds_over_http(given):
    async def ask(reader, writer):
        headers = raw.bearer(given.audit_key) | {"content-type": "application/connect+json"}
        writer.write(raw.post_head(FEED, 7, headers) + b"\0\0\0\0\2{}")

    async with raw.flood(int(given.http.rpartition(":")[2]), FEEDS, ask):
        await asyncio.sleep(MAX_SECONDS)


def _post(method, player_id=None):
    return partial(_over_http, lambda given: browser.request(given, method, {}, player_id))


def _get(path):
    return partial(_over_http, lambda _: f"GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n".encode())


FLOODS = {
    QUIET: lambda _: asyncio.sleep(MAX_SECONDS),
    "Connect, no credential": _post("GameService/PlayRound"),
    "Connect, a token over its rate": _post("GameService/ListTables", "eve"),
    "Connect, a public call": _post("AuditService/GetCheckpoint"),
    "Tiles": _get("/log/tile/0/000"),
    "A page": _get("/"),
    "gRPC, no credential": partial(_over_grpc, raw.PLAY, False),
    "gRPC, a token over its rate": partial(_over_grpc, "/baccarat.v1.GameService/ListTables", True),
    "gRPC, health checks": partial(_over_grpc, raw.HEALTH, False),
    f"{FEEDS} unread feeds, gRPC": _feeds_over_grpc,
    f"{FEEDS} unread feeds, Connect": _feeds_over_http,
}


def run(postgres, postmaster, folder, options, note, floods=FLOODS):
    runs = {name: [] for name in floods}
    with product(postgres, folder / "floods") as target:
        measure(target, Work(in_flight=8, slips_a_call=100), 30_000, postmaster)
        for name in floods:
            note(f"floods: {name}")
            given = name, target.address, target.http, target.tokens[PLAYERS[0]], target.audit_key
            with subprocess.Popen([sys.executable, "-m", __name__, *given]) as flood:
                try:
                    time.sleep(SETTLING_SECONDS * (4 if "feeds" in name else 1))
                    for _ in range(options.passes):
                        medians = {
                            kind: measure(target, work, HONEST_SLIPS, postmaster)["median_ms"]
                            for kind, work in HONEST.items()
                        }
                        runs[name].append(medians | {"memory": target.process.memory_info().rss / 2**20})
                    assert flood.poll() is None, f"the flood {name} ended before it was measured"
                finally:
                    flood.kill()
    figures = {name: summarise(each) for name, each in runs.items()}
    rows = [[name, *map(show, each.values())] for name, each in figures.items()]
    worst = max(each[kind]["median"] for each in figures.values() for kind in HONEST)
    most = max(each["memory"]["most"] for each in figures.values())
    verdicts = [
        verdict("An honest slip's median under the worst flood, ms", [worst], at_most=100),
        verdict("The replica's memory under the worst flood, MiB", [most], at_most=256),
    ]
    return figures, table(["Flood", "A slip over gRPC, ms", "A browser's slip, ms", "Replica, MiB"], rows), verdicts


async def _flood(name, address, http, token, audit_key):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    async with asyncio.timeout(MAX_SECONDS):
        await FLOODS[name](SimpleNamespace(address=address, http=http, tokens={"eve": token}, audit_key=audit_key))


if __name__ == "__main__":
    uvloop.run(_flood(*sys.argv[1:]))
