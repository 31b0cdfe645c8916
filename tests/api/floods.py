"""Floods of a replica on loopback. `python -m tests.api.floods` runs each at full size, and prints the peak memory."""

import asyncio
import gzip
import json
import resource
import struct
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path

import grpc
import psutil

from baccarat.api.access import Role, new_api_key
from baccarat.client.connection import CallError, Connection
from tests.support.calls import play_request
from tests.support.ports import ask, fetch
from tests.support.server import BACCARAT, Server

MB = 1_000_000
# Longer than a request may take to arrive, so that the peak covers a flood's whole life.
SENDING_SECONDS = 12
PLAY, PLAY_MANY = "/baccarat.v1.GameService/PlayRound", "/baccarat.v1.GameService/PlayRounds"
PUBLIC, HEALTH = "/baccarat.v1.AuditService/ListKeys", "/grpc.health.v1.Health/Check"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
DATA, HEADERS, RESET, SETTINGS, PING, GOAWAY, WINDOW = 0, 1, 3, 4, 6, 7, 8
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
EMPTY_SLIPS = {"proto": b"\x0a\x00" * 340_000, "json": b'{"slips":[' + b"{}," * 339_999 + b"{}]}"}


@contextmanager
def replica(folder, files=None):
    """A server with an admin `key`, `ports` by name, and at most `files` open files."""
    key, key_hash = new_api_key(Role.ADMIN)
    command = ["sh", "-c", f'ulimit -n {files} && exec "$@"', "sh", *BACCARAT] if files else BACCARAT
    flags = ["--data-dir", folder, "--demo", "--api-key-hash", key_hash, "--probe-listen", "127.0.0.1:0"]
    with Server(*flags, command=command) as server:
        server.key = key
        server.ports = {name: int(server.banner[name].rpartition(":")[2]) for name in ("grpc", "http", "probe")}
        yield server


def token_for(server, player_id):
    return ask(server, "grpc", "IssuePlayerToken", {"player_id": player_id}, server.key).body["token"]


def check_answers(server):
    """Another caller plays on each port, on new connections, and the probes answer."""
    assert [fetch(server.banner["probe"] + path)[0] for path in ("/livez", "/readyz")] == [200, 200]
    slip = {"request_id": str(uuid.uuid4()), "player_id": "other", "table_id": "three-card"}
    assert ask(server, "connect", "PlayRound", slip | {"bets": [{"spot": 1, "stake": 20}]}, server.key).code == "OK"
    with Connection(server.address, api_key=server.key) as connection:
        assert connection.call(connection.game.PlayRound, play_request(player_id="other")).round.number


def frame(kind, payload=b"", flags=0, stream=0):
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


async def read_frame(reader):
    head = await reader.readexactly(9)
    return head[3], head[4], int.from_bytes(head[5:]), await reader.readexactly(int.from_bytes(head[:3]))


def post_head(path, length, headers):
    lines = [f"POST {path} HTTP/1.1", "host: localhost", f"content-length: {length}"]
    lines += [f"{name}: {value}" for name, value in ({"content-type": "application/proto"} | headers).items()]
    return "\r\n".join([*lines, "", ""]).encode()


def bearer(credential):
    return {"authorization": f"Bearer {credential}"} if credential else {}


async def stay_silent(reader, writer):
    pass


async def post_unfinished(path, credential, reader, writer):
    writer.write(post_head(path, MB, bearer(credential)))
    for _ in range(20):
        writer.write(bytes(MB // 20 - 1))
        await writer.drain()


async def post_whole(path, body, headers, reader, writer):
    writer.write(post_head(path, len(body), headers) + body)
    await reader.readline()


async def call_unfinished(path, credential, reader, writer, bytes_sent=MB - 1):
    """Part of a 1 MB gRPC request, as fast as the server's windows allow. Gives the trailers that end the call."""
    headers = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost", "te": "trailers"}
    block = b""
    for name, value in (headers | {"content-type": "application/grpc"} | bearer(credential)).items():
        size = len(value) - 127
        length = bytes([len(value)] if size < 0 else [127, size] if size < 128 else [127, size % 128 + 128, size >> 7])
        block += bytes([0, len(name)]) + name.encode() + length + value.encode()
    writer.write(PREFACE + frame(SETTINGS) + frame(HEADERS, block, 4, 1) + frame(DATA, b"\0" + MB.to_bytes(4), 0, 1))
    left, windows = bytes_sent, [65_530, 65_530]
    while True:
        kind, flags, stream, payload = await read_frame(reader)
        if kind in (RESET, GOAWAY) or (kind == HEADERS and flags & 1):
            return payload
        if kind == WINDOW:
            windows[stream] += int.from_bytes(payload)
        elif kind == SETTINGS and not flags:
            windows[1] += dict(struct.iter_unpack(">HI", payload)).get(4, 65_535) - 65_535
            writer.write(frame(SETTINGS, flags=1))
        while (size := min(left, 16_384, *windows)) > 0:
            writer.write(frame(DATA, bytes(size), 0, 1))
            left, windows = left - size, [each - size for each in windows]
            await writer.drain()


@asynccontextmanager
async def flood(port, count, behave, seconds=SENDING_SECONDS):
    """Holds `count` connections that each do `behave`, as far as the server lets them. Gives their readers."""
    streams, tasks = [], []

    async def one(reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            await behave(reader, writer)

    try:
        for done in range(0, count, 100):
            opening = (asyncio.open_connection("127.0.0.1", port) for _ in range(min(100, count - done)))
            streams += await asyncio.gather(*opening)
        tasks += [asyncio.create_task(one(*each)) for each in streams]
        await asyncio.wait(tasks, timeout=seconds)
        yield [reader for reader, _ in streams]
    finally:
        for task in tasks:
            task.cancel()
        for _, writer in streams:
            writer.transport.abort()


def call_gzipped(server, path, body, count, credential=None):
    """How `count` gRPC calls at once ended."""
    with grpc.insecure_channel(server.address, compression=grpc.Compression.Gzip) as channel:
        send = partial(channel.unary_unary(path).future, metadata=list(bearer(credential).items()), timeout=60)
        errors = [each.exception() for each in [send(body) for _ in range(count)]]
        return Counter(error and (CallError(error).reason or error.code().name) for error in errors)


def _full_size():
    """Each flood's name, limit on open files, port, connections, and what each does given a token and a key."""
    zipped = {"content-encoding": "gzip"}
    for port in ("http", "probe", "grpc"):
        yield f"8,300 silent, {port}", None, port, 8300, lambda *_: stay_silent
        yield f"1,100 silent, {port}, ulimit -n 1024", 1024, port, 1100, lambda *_: stay_silent
    for port, send in (("http", post_unfinished), ("grpc", call_unfinished)):
        name = f"1,000 unfinished, {port}"
        yield f"{name}, no credential", None, port, 1000, lambda *_, send=send: partial(send, PLAY, None)
        yield f"{name}, public", None, port, 1000, lambda *_, send=send: partial(send, PUBLIC, None)
        yield f"{name}, token", None, port, 1000, lambda token, _, send=send: partial(send, PLAY, token)
    for form, body in EMPTY_SLIPS.items():
        post, headers = (
            partial(post_whole, PLAY_MANY, gzip.compress(body)),
            zipped | {"content-type": f"application/{form}"},
        )
        yield (
            f"1,000 x 340,000 slips, {form}",
            None,
            "http",
            1000,
            lambda _, key, p=post, h=headers: partial(p, h | bearer(key)),
        )
    body = gzip.compress(EMPTY_SLIPS["proto"])
    web = partial(post_whole, PLAY_MANY, b"\1" + len(body).to_bytes(4) + body)
    framed = {"content-type": "application/grpc-web+proto", "grpc-encoding": "gzip"}
    yield "1,000 x 340,000 slips, gRPC-Web", None, "http", 1000, lambda _, key: partial(web, framed | bearer(key))
    members = partial(post_whole, PUBLIC, gzip.compress(b"") * 50_000, zipped)
    yield "1,000 x 50,000 gzip members", None, "http", 1000, lambda *_: members


def _report(name, server, **facts):
    started = time.monotonic()
    check_answers(server)
    facts["answered_s"] = round(time.monotonic() - started, 2)
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    facts["peak_mb"] = int(status.split("VmHWM:")[1].split()[0]) * 1024 // MB
    facts |= {
        "log_kb": len(server.log()) // 1000,
        "cpu_s": round(sum(psutil.Process(server.process.pid).cpu_times()), 1),
    }
    print(name, json.dumps(facts), flush=True)


async def _main(wanted):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for name, files, port, count, behaviour in _full_size():
        if wanted in name:
            with tempfile.TemporaryDirectory() as folder, replica(folder, files) as server:
                async with flood(server.ports[port], count, behaviour(token_for(server, "eve"), server.key)):
                    await asyncio.to_thread(_report, name, server)
    if wanted in (name := "1,000 x 340,000 slips, gRPC"):
        with tempfile.TemporaryDirectory() as folder, replica(folder) as server:
            _report(name, server, ended=call_gzipped(server, PLAY_MANY, EMPTY_SLIPS["proto"], 1000, server.key))


if __name__ == "__main__":
    asyncio.run(_main(" ".join(sys.argv[1:])))
