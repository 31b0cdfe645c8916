"""Small floods, each past the limit that stops it. `floods.py` has the full sizes."""

import asyncio
import gzip
import json
import ssl
from collections import Counter
from contextlib import AsyncExitStack
from functools import partial
from types import SimpleNamespace

import grpc
import pytest
from starlette.responses import PlainTextResponse

from baccarat.api import limits
from baccarat.api.access import Access, Role, new_api_key
from baccarat.api.dispatch import Dispatcher
from baccarat.api.limits import MAX_ARRIVING_BYTES
from baccarat.api.observe.metrics import Readiness
from baccarat.api.transport import grpc_server, http_server
from baccarat.api.transport.http_app import HttpApp
from baccarat.api.transport.listening import Address, Tls
from baccarat.client.connection import Connection
from baccarat.v1 import game_pb2
from tests.api import floods
from tests.api.floods import EMPTY_SLIPS, PLAY, PLAY_MANY, PUBLIC, bearer, check_answers, flood, token_for
from tests.support.calls import play_request, refused
from tests.support.certificates import Authority
from tests.support.ports import PROTOCOLS, ask, fetch

FILES = 400
LOOPBACK = Address("127.0.0.1", 0, "--http-listen")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with floods.replica(tmp_path_factory.mktemp("data"), FILES) as started:
        yield started


def post(server, path, body, form="proto"):
    headers = {"content-type": f"application/{form}", "content-encoding": "gzip", **bearer(server.key)}
    status, _, reply = fetch(server.http + path, "POST", body, headers)
    return {} if status == 200 else json.loads(reply)


async def first_of(readers, count, marker):
    """Waits until `count` of the connections have been told `marker`."""
    tasks = [asyncio.create_task(reader.readuntil(marker)) for reader in readers]
    async with asyncio.timeout(30):
        while sum(task.done() and bool(task.result()) for task in tasks) < count:
            await asyncio.wait([task for task in tasks if not task.done()], return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()


@pytest.mark.parametrize("port", ["http", "probe", "grpc"])
async def test_more_silent_connections_than_open_files_stop_nobody(server, port):
    before = len(server.log().splitlines())
    async with flood(server.ports[port], FILES + 50, floods.stay_silent):
        await asyncio.to_thread(check_answers, server)
    assert len(server.log().splitlines()) - before < 10


@pytest.mark.parametrize("secure", [False, True])
async def test_a_connection_that_stalls_is_dropped_and_one_that_awaits_an_answer_is_not(monkeypatch, tmp_path, secure):
    monkeypatch.setattr(http_server, "HEAD_SECONDS", 0.5)
    monkeypatch.setattr(http_server, "KEEP_ALIVE_SECONDS", 0.1)
    authority, asked, released = Authority(tmp_path), asyncio.Event(), asyncio.Event()
    context = ssl.create_default_context(cafile=authority.cert) if secure else None

    async def app(scope, receive, send):
        await receive()
        asked.set()
        await released.wait()
        await PlainTextResponse("done")(scope, receive, send)

    async with http_server.serve_http(app, LOOPBACK, 3, Tls(*authority.issue("server")) if secure else None) as bound:
        connect = partial(asyncio.open_connection, bound.host, bound.port)
        busy, writer = await connect(ssl=context)
        writer.write(b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\nGET")
        await asked.wait()
        stalled = [await connect(), await connect(), await connect(), await connect(ssl=context)]
        stalled[-1][1].write(b"GET / HT")
        async with asyncio.timeout(30):
            assert [await reader.read() for reader, _ in stalled] == [b""] * 4
            released.set()
            await busy.readuntil(b"done")
            writer.write(b" /")
            assert await busy.read() == b""
        for _, each in [*stalled, (busy, writer)]:
            each.transport.abort()


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        (b"GET / HTTP/1.1\r\n" + b"x: \r\n" * 101 + b"\r\n", b"100 headers"),
        (b"GET / HTTP/1.1\r\nx: " + b"x" * 32_768, b"32768 bytes"),
        (b"GET /" + b"x" * 32_768, b"32768 bytes"),
        (floods.post_head(PUBLIC, 0, {}) * 9, b"8 requests unanswered"),
        (
            f"POST {PUBLIC} HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n0\r\n".encode() + b"x: \r\n" * 101,
            b"100 headers",
        ),
    ],
    ids=["headers", "value", "address", "pipeline", "trailers"],
)
async def test_what_uvicorn_would_take_without_end_is_refused(server, sent, words):
    async def send(reader, writer):
        writer.write(sent)

    async with flood(server.ports["http"], 1, send) as [reader]:
        assert (await asyncio.wait_for(reader.readuntil(words), 30)).startswith(b"HTTP/1.1 400")


async def test_requests_may_be_pipelined(server):
    async def send(reader, writer):
        writer.write(floods.post_head(PUBLIC, 0, {}) * 8)

    async with flood(server.ports["http"], 1, send) as [reader], asyncio.timeout(30):
        for _ in range(8):
            await reader.readuntil(b"HTTP/1.1 200")


@pytest.fixture
async def house(sqlite_site):
    async with sqlite_site.open() as opened:
        yield opened


async def test_strangers_wait_their_turn_and_hold_up_nobody_else(house, monkeypatch):
    """Turns are so slow that each line moves once. The port is full of those who wait."""
    monkeypatch.setattr(limits, "TURN_SECONDS", 3600)
    key, key_hash = new_api_key(Role.PLAY)
    dispatcher, tokens = Dispatcher(house, Access([key_hash])), [house.issue_player_token(each).token for each in "ab"]
    ended = []
    dispatcher.observers.append(lambda attempt: ended.append(attempt.code))
    monkeypatch.setattr(limits, "BURST_SLIPS", 0)
    monkeypatch.setattr(limits, "SLIPS_PER_SECOND", 0.001)
    monkeypatch.setattr(http_server, "STOP_GRACE_SECONDS", 0)
    monkeypatch.setattr(grpc_server, "STOP_GRACE_SECONDS", 0)
    async with (
        http_server.serve_http(HttpApp(dispatcher), LOOPBACK, 6) as http,
        grpc_server.serve_grpc(dispatcher, Readiness(house), LOOPBACK, None, 300, 10) as bound,
        grpc.aio.insecure_channel(str(bound)) as channel,
        AsyncExitStack() as held,
    ):
        ports = SimpleNamespace(http=f"http://{http}", address=str(bound))

        async def answer(protocol, name, credential=None):
            return (await asyncio.to_thread(ask, ports, protocol, name, {}, credential)).code

        assert await answer("connect", "ListTables", tokens[0]) == "OK"
        assert [await answer("connect", name) for name in ("ListTables", "ListKeys")] == ["UNAUTHENTICATED", "OK"]
        waiting = [(PLAY, {}), (PLAY, bearer("wrong")), (PLAY, bearer(tokens[0])), (PUBLIC, {})]
        calls = [channel.unary_unary(path)(b"", metadata=list(headers.items())) for path, headers in waiting]
        for head in [floods.post_head(path, 0, headers) for path, headers in waiting] * 2 + [
            b"GET /log/checkpoint HTTP/1.1\r\n\r\n"
        ]:
            _, writer = await asyncio.open_connection(http.host, http.port)
            held.callback(writer.close)
            writer.write(head)
        assert [await answer("connect", "ListTables", tokens[1]), await answer("grpc", "ListTables", key)] == ["OK"] * 2
        assert (await asyncio.to_thread(fetch, ports.http + "/"))[0] == 200
        assert (ended, [call.done() for call in calls]) == (["OK", "UNAUTHENTICATED", "OK", "OK", "OK"], [False] * 4)


async def test_a_caller_without_a_credential_is_refused_before_the_body(server):
    async def send_head(reader, writer):
        writer.write(floods.post_head(PLAY, floods.MB, {}))

    async with flood(server.ports["http"], 1, send_head) as readers:
        await first_of(readers, 1, b"CREDENTIAL_MISSING")
    reader, writer = await asyncio.open_connection("127.0.0.1", server.ports["grpc"])
    assert b"needs the header" in await floods.call_unfinished(PLAY, None, reader, writer)
    writer.transport.abort()
    # A client that sends all before it reads hears the refusal too.
    assert fetch(server.http + PLAY, "POST", bytes(floods.MB), {"content-type": "application/proto"})[0] == 401


@pytest.mark.parametrize("path", [PUBLIC, PLAY])
async def test_unfinished_posts_past_the_budget_are_refused(server, path):
    send = partial(floods.post_unfinished, path, token_for(server, "eve"))
    async with flood(server.ports["http"], MAX_ARRIVING_BYTES // floods.MB + 10, send) as readers:
        await first_of(readers, 10, b"OVERLOADED")
        await asyncio.to_thread(check_answers, server)


@pytest.mark.parametrize("path", [PUBLIC, PLAY, floods.HEALTH, floods.REFLECTION])
async def test_unfinished_grpc_calls_past_the_budget_are_refused(server, path):
    endings, credential = asyncio.Queue(), token_for(server, "eve")

    async def send(reader, writer):
        endings.put_nowait(await floods.call_unfinished(path, credential, reader, writer, bytes_sent=1))

    async with flood(server.ports["grpc"], MAX_ARRIVING_BYTES // 2**20 + 10, send, seconds=0), asyncio.timeout(30):
        for _ in range(10):
            assert b"too many large requests" in await endings.get()
        await asyncio.to_thread(check_answers, server)


@pytest.mark.parametrize(
    ("path", "form", "body", "words"),
    [
        (PLAY_MANY, "proto", EMPTY_SLIPS["proto"], "over 500 slips"),
        (PLAY_MANY, "json", EMPTY_SLIPS["json"], "over 40000 values; give 1 to 500 slips"),
        (PLAY_MANY, "json", json.dumps({"slips": [{}] * 501}).encode(), "over 500 slips"),
        (PLAY_MANY, "proto", (b"\x0a\x7e" + b"\x22\x00" * 63) * 500, "over 8000 entries"),
        (PLAY_MANY, "json", json.dumps({"slips": [{"bets": [{}] * 30}] * 500}).encode(), "over 8000 entries"),
        (PLAY, "proto", b"\x22\x00" * 340_000, "over 500 bets"),
        (PLAY, "proto", b"\x78\x00" * 340_000, "over 40000 values"),
        (PLAY, "json", b'{"x":' + b'""' * 340_000 + b"," * 40_000, "over 40000 values"),
        ("/baccarat.v1.GameService/ListRounds", "proto", b"\x52\x00" * 340_000, "over 500 cards"),
        (PUBLIC, "json", b" " * 5000, "over 4096 bytes"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_a_request_is_counted_before_it_is_parsed(server, path, form, body, words):
    assert words in post(server, path, gzip.compress(body), form)["message"]


def test_empty_slips_are_refused_over_grpc_and_grpc_web_too(server):
    assert floods.call_gzipped(server, PLAY_MANY, EMPTY_SLIPS["proto"], 3, server.key) == {"FIELD_INVALID": 3}
    body = gzip.compress(EMPTY_SLIPS["proto"])
    headers = {"content-type": "application/grpc-web+proto", "grpc-encoding": "gzip", **bearer(server.key)}
    assert (
        b"over%20500%20slips"
        in fetch(server.http + PLAY_MANY, "POST", b"\1" + len(body).to_bytes(4) + body, headers)[2]
    )


def test_a_full_call_whose_text_is_all_punctuation_is_read(server):
    slip = {"player_id": "p", "table_id": "none", "client_seed": '\\",[{' * 25, "bets": [{"spot": 1, "stake": 20}]}
    slips = [slip | {"request_id": f"{n}" + "," * 100} for n in range(500)]
    for protocol in PROTOCOLS:
        results = ask(server, protocol, "PlayRounds", {"slips": slips}, server.key).body["results"]
        assert Counter(each["refusal"]["reason"] for each in results) == {"TABLE_NOT_FOUND": 500}


def test_gzip_may_have_a_few_members(server):
    assert post(server, PUBLIC, gzip.compress(b"{") + gzip.compress(b"}"), "json") == {}
    assert "over 8 members" in post(server, PUBLIC, gzip.compress(b"") * 50_000)["message"]
    assert floods.call_gzipped(server, PUBLIC, bytes(2**21), 1) == {"RESOURCE_EXHAUSTED": 1}
    assert "cut off" in post(server, PUBLIC, gzip.compress(b"{}")[:-3], "json")["message"]


def test_a_token_is_held_to_its_players_rate(server):
    def batch():
        return game_pb2.PlayRoundsRequest(slips=[play_request(player_id="", table_id="none") for _ in range(500)])

    token, other = token_for(server, "fast"), token_for(server, "slow")
    with Connection(server.address, api_key=token) as connection:
        for _ in range(2):
            assert len(connection.call(connection.game.PlayRounds, batch()).results) == 500
        error = refused(connection.game.PlayRounds, batch(), metadata=connection.metadata)
    assert (error.code, error.is_retryable) == (grpc.StatusCode.RESOURCE_EXHAUSTED, True)
    assert 0.2 < error.retry_seconds <= 10
    assert (error.details["limit"], "50 slips" in str(error)) == ("TOKEN_RATE", True)
    renewed = token_for(server, "fast")
    for name in ("ListTables", "SeatPlayer", "PlayRound", "CancelRequest", "GetRound", "ListRounds", "GetProof"):
        assert {ask(server, each, name, {}, renewed).reason for each in PROTOCOLS} == {"OVERLOADED"}
    assert ask(server, "grpc", "SeatPlayer", {}, other).code == "OK"
    assert ask(server, "grpc", "SeatPlayer", {"player_id": "fast"}, server.key).code == "OK"
    metrics = fetch(server.banner["probe"] + "/metrics")[2].decode()
    assert '{call="CancelRequest",code="RESOURCE_EXHAUSTED",reason="TOKEN_RATE"} 3.0' in metrics
    assert '{call="CancelRequest",code="RESOURCE_EXHAUSTED",reason="OVERLOADED"} 0.0' in metrics
