import gzip
import json
import socket
import ssl
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from baccarat.api.access import Role, new_api_key
from tests.support.certificates import Authority
from tests.support.ports import PROTOCOLS, ask, fetch
from tests.support.server import Server, run

FRIEND, STRANGER = "https://casino.example", "https://stranger.example"
PLAY, SEAT = "/baccarat.v1.GameService/PlayRound", "/baccarat.v1.GameService/SeatPlayer"
JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    flags = ["--demo", "--cors-origin", "HTTPS://Casino.Example:443/"]
    with Server("--data-dir", tmp_path_factory.mktemp("data"), *flags) as started:
        yield started


def post(server, path, body, **headers):
    status, headers, data = fetch(server.http + path, "POST", body, JSON | headers)
    reply = json.loads(data)
    return status, headers, reply["details"][0]["debug"]["reason"] if "details" in reply else reply


def test_each_protocol_gives_the_same_round_and_the_same_errors(server):
    slip = {"request_id": "1", "player_id": "é🂡", "table_id": "three-card", "bets": [{"spot": 3, "stake": 20}]}
    assert len({json.dumps(ask(server, each, "PlayRound", slip).body["round"]) for each in PROTOCOLS}) == 1
    for fields in ({"client_seed": "other"}, {"request_id": "2", "table_id": "é"}, {"bets": []}):
        first, *others = (ask(server, each, "PlayRound", slip | fields) for each in PROTOCOLS)
        assert first.reason
        assert others == [first, first]
    oversized = slip | {"client_seed": "x" * 2**20}
    assert {ask(server, each, "PlayRound", oversized).code for each in PROTOCOLS} == {"RESOURCE_EXHAUSTED"}


@pytest.mark.parametrize(
    "body",
    [
        b'{"comitment": "00"}',
        b'{"bets": [{"spot": "BANKER"}]}',
        b'{"bets": [{"stake": 20.5}]}',
        b'{"bets": [{"stake": 1e999}]}',
        b'{"bets": [{"stake": "9223372036854775808"}]}',
        b'{"bets": [{"spot": true}]}',
        b'{"bets": [{"spot": 2.9}]}',
        b'{"bets": [{"stake": true}]}',
        b'{"bets": [{"stake": "1_000"}]}',
        b'{"bets": [{"stake": "1e3"}]}',
        b'{"bets": [{"stake": "\\u0662\\u0660"}]}',
        b'{"bets": 7}',
        b'{"bets": [7]}',
        b'{"playerId": "a", "playerId": "b"}',
        b'{"playerId": "a", "player_id": "b"}',
        b'{"playerId": "\\ud800"}',
        b'{"playerId": "\xff"}',
        b'{"playerId": ',
        b"[]",
        b"[" * 100_000,
    ],
    ids=lambda body: ascii(body[:40]),
)
def test_malformed_json_is_refused(server, body):
    assert post(server, PLAY, body)[::2] == (400, "MESSAGE_MALFORMED")


def test_an_offer_to_upgrade_is_ignored_and_the_body_is_read(server):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    status, _, seat = post(server, SEAT, b'{"playerId": "java"}', **offer)
    assert (status, json.loads(seat["receipt"])["record"]["player_id"]) == (200, "java")


def test_a_compressed_request_is_held_to_the_limit_too(server):
    bomb = gzip.compress(b" " * 50 * 2**20)
    assert post(server, PLAY, bomb, **{"content-encoding": "gzip"})[2]["code"] == "resource_exhausted"


def test_a_listed_site_may_call_and_read_errors(server):
    asked = {"access-control-request-method": "POST", "access-control-request-headers": "authorization,x-grpc-web"}
    status, headers, _ = fetch(server.http + PLAY, "OPTIONS", headers={"origin": FRIEND, **asked})
    assert (status, headers["access-control-allow-origin"]) == (200, FRIEND)
    _, headers, reason = post(server, PLAY, b"{}", origin=FRIEND)
    assert (reason, headers["access-control-allow-origin"]) == ("ID_INVALID", FRIEND)
    assert "grpc-status-details-bin" in headers["access-control-expose-headers"]
    assert f"frame-ancestors 'self' {FRIEND}" in headers["content-security-policy"]


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": STRANGER},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": f"{FRIEND}.stranger.example"},
        {"host": "stranger.example", "origin": "http://stranger.example"},
        {"host": "localhost.stranger.example"},
        {"host": "stranger.example@localhost"},
    ],
)
def test_no_other_site_can_use_a_server_without_keys(server, headers):
    for path in (SEAT, "/demo/guest"):
        assert post(server, path, b'{"playerId": "victim"}', **headers)[::2] == (403, "SITE_NOT_ALLOWED")


def test_its_own_pages_can(server):
    for host in (server.http.removeprefix("http://"), "localhost:8080", "[::1]:8080"):
        assert post(server, SEAT, b'{"playerId": "me"}', host=host, origin=f"http://{host}")[0] == 200
    # A form or a no-cors fetch can send only types such as this.
    assert fetch(server.http + SEAT, "POST", b"{}", {"content-type": "text/plain"})[0] == 415
    assert fetch(server.http + SEAT)[0] == 405


def test_pages_come_with_their_policy_and_nothing_else_is_served(server):
    for path in ("/", "/replay", "/desk"):
        status, headers, _ = fetch(server.http + path)
        assert (status, headers.get_content_type()) == (200, "text/html")
        assert headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    for path in (
        "/assets/../index.html",
        "/assets/%2e%2e/%2e%2e/__init__.py",
        "/assets/%00",
        "/metrics",
        "/baccarat.x",
    ):
        assert fetch(server.http + path)[0] == 404


def test_a_guest_is_known_by_their_secret(server):
    first, again, other = (post(server, "/demo/guest", json.dumps({"secret": each * 32}))[2] for each in "aab")
    assert first["playerId"] == again["playerId"] != other["playerId"]
    assert ask(server, "connect", "SeatPlayer", {}, first["token"]).body["balance"] == "10000"
    for body in (b'{"secret": "short"}', b"[]", b"\xff", b'{"secret": "' + b"x" * 5000 + b'"}'):
        assert post(server, "/demo/guest", body)[::2] == (400, "FIELD_INVALID")


def test_outside_the_demo_there_are_no_guests_and_no_gifts_and_mutual_tls_holds(sqlite_site, tmp_path):
    authority, (key, key_hash) = Authority(tmp_path), new_api_key(Role.PLAY)
    cert, cert_key = authority.issue("server")
    tls = ["--tls-cert", cert, "--tls-key", cert_key, "--tls-client-ca", authority.cert]
    with Server(*sqlite_site.flags, *tls, "--api-key-hash", key_hash) as server:
        context = ssl.create_default_context(cafile=authority.cert)
        with pytest.raises(OSError):
            fetch(server.http + "/", context=context)
        context.load_cert_chain(*authority.issue("client"))
        assert fetch(server.http + "/demo/guest", "POST", b"{}", JSON, context)[0] == 404
        sent = JSON | {"authorization": f"Bearer {key}", "host": "casino.example", "origin": STRANGER}
        _, headers, seat = fetch(server.http + SEAT, "POST", b'{"playerId": "alice"}', sent, context)
        assert (json.loads(seat)["balance"], headers["access-control-allow-origin"]) == ("0", None)


def test_a_setting_that_cannot_work_is_named(sqlite_site):
    serve = ["serve", *sqlite_site.flags, "--grpc-listen", "127.0.0.1:0"]
    assert "no *" in run(*serve, "--cors-origin", "*", expect=2).stderr
    assert "loopback only" in run(*serve, "--http-listen", "0.0.0.0:0", expect=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "change --http-listen"
            in run(*serve, "--http-listen", f"127.0.0.1:{taken.getsockname()[1]}", expect=2).stderr
        )


def test_a_connection_past_its_age_is_asked_to_close(sqlite_site):
    with Server(*sqlite_site.flags, "--max-connection-age", "1") as server:
        connection = HTTPConnection(urlsplit(server.http).netloc, timeout=30)
        with closing(connection):
            connection.connect()
            time.sleep(1.1)
            connection.request("GET", "/config.json")
            with connection.getresponse() as reply:
                assert (reply.status, reply.headers["connection"]) == (200, "close")
