"""`asgi_app` inside a host's application, on a real socket."""

import asyncio
import json
import threading
from contextlib import asynccontextmanager
from types import SimpleNamespace
from urllib.parse import urljoin

import pytest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse
from starlette.routing import Mount

from baccarat import Access, asgi_app, open_house, open_house_sync, verify
from baccarat.api.access import Role, new_api_key
from baccarat.api.transport.http_server import serve_http
from baccarat.api.transport.listening import Address
from baccarat.game.terms import Wallet
from tests.support import ports
from tests.support.site import slip, table_like

PLAY = "/baccarat.v1.GameService/PlayRound"
SLIP = {"requestId": "one", "tableId": "credits", "bets": [{"spot": "SPOT_BANKER", "stake": 100}]}
ALICE = {"cookie": "user=alice"}
FRIEND = "https://app.example"


@pytest.fixture
async def house(tmp_path):
    tables = [table_like("host"), table_like("credits", wallet=Wallet.CREDITS)]
    async with open_house(tmp_path / "data", tables=tables, welcome_credits=1000) as opened:
        yield opened


class Host:
    def __init__(self, url):
        self.http = url

    async def fetch(self, path, *rest):
        return await asyncio.to_thread(ports.fetch, self.http + path, *rest)

    async def ask(self, *arguments):
        return await asyncio.to_thread(ports.ask, SimpleNamespace(http=self.http), *arguments)

    async def play(self, headers, **fields):
        """The round's player, or the refusal's reason."""
        sent = {"content-type": "application/json"} | headers
        reply = json.loads((await self.fetch(PLAY, "POST", json.dumps(SLIP | fields), sent))[2])
        return reply["round"]["playerId"] if "round" in reply else reply["details"][0]["debug"]["reason"]


@asynccontextmanager
async def hosting(app, prefix="/games/casino", wrap=lambda app: app):
    errors = {TypeError: lambda _, error: PlainTextResponse(str(error), 500)}
    host = Starlette(routes=[Mount(prefix, app)], exception_handlers=errors)
    host.state.name = "the host"
    async with serve_http(wrap(host), Address("127.0.0.1", 0, "--listen"), 100) as bound:
        yield Host(f"http://{bound}{prefix.format(brand='red')}")


def by_cookie(request):
    assert threading.current_thread() is not threading.main_thread()
    assert request.app.state.name == "the host"
    return request.cookies.get("user")


async def by_header(request):
    await asyncio.sleep(0.01)
    return request.headers.get("authorization", "").removeprefix("Bearer ")


@pytest.mark.parametrize("prefix", ["", "/games/casino", "/{brand}/baccarat.v1"])
async def test_keys_work_under_any_prefix(house, prefix):
    key, key_hash = new_api_key(Role.PLAY)
    async with hosting(asgi_app(house, Access([key_hash])), prefix) as host:
        for protocol in ("connect", "grpc-web"):
            assert (await host.ask(protocol, "ListTables")).reason == "CREDENTIAL_MISSING"
            played = await host.ask(protocol, "PlayRound", SLIP | {"playerId": protocol}, key)
            assert verify(json.dumps(played.body), house.verifier_keys).verified
        assert [(await host.fetch(path))[0] for path in ("/", "/replay", "/desk", "/assets/icon.svg")] == [200] * 4
        assert "playerId" not in json.loads((await host.fetch("/config.json"))[2])
        [server] = json.loads((await host.fetch("/openapi.json"))[2])["servers"]
        assert urljoin(f"{host.http}/openapi.json", server["url"]) == f"{host.http}/"


@pytest.mark.parametrize("protocol", ["connect", "grpc-web"])
async def test_a_signed_in_player_has_a_token_s_rights(house, protocol):
    others = (await house.play(slip("bob", table_id="credits"))).round.round_id
    async with hosting(asgi_app(house, by_header)) as host:

        async def reason(name, fields=None, player="a.b.c"):
            return (await host.ask(protocol, name, fields, player)).reason

        played = (await host.ask(protocol, "PlayRound", SLIP, "a.b.c")).body["round"]
        assert played == json.loads((await house.get_round_by_request("a.b.c", "one")).to_json())
        assert await reason("PlayRound", SLIP | {"playerId": "bob"}) == "NOT_ALLOWED"
        assert await reason("PlayRound", SLIP | {"tableId": "host"}) == "NOT_ALLOWED"
        assert await reason("GetRound", {"roundId": others}) == "ROUND_NOT_FOUND"
        assert await reason("TransferCredits") == await reason("StreamRecords") == "NOT_ALLOWED"
        assert await reason("PlayRound", SLIP, None) == "CREDENTIAL_MISSING"
        assert await reason("PlayRound", SLIP, "x" * 129) == "ID_INVALID"
        assert await reason("ListKeys", player=None) is None


async def test_a_signed_in_player_has_a_token_s_rate(house):
    async with hosting(asgi_app(house, by_header)) as host:
        reasons = [(await host.ask("connect", "PlayRounds", {"slips": [{}] * 500}, "alice")).reason for _ in range(3)]
        assert (reasons[0], reasons[2]) == (None, "OVERLOADED")
        assert (await host.ask("connect", "ListTables", {}, "bob")).code == "OK"


async def test_players_who_call_at_once_are_kept_apart(house):
    players = [f"player-{number}" for number in range(24)]
    async with hosting(asgi_app(house, lambda request: by_header(request))) as host:
        assert await asyncio.gather(*(host.play({"authorization": each}) for each in players)) == players


async def test_the_config_names_the_player_and_is_never_cached(house):
    async with hosting(asgi_app(house, by_cookie)) as host:
        for headers, player in ((ALICE, "alice"), ({}, None), (ALICE | {"sec-fetch-site": "cross-site"}, None)):
            _, answered, body = await host.fetch("/config.json", "GET", None, headers)
            assert (json.loads(body)["playerId"], answered["cache-control"]) == (player, "private, no-store")


async def test_another_site_cannot_use_the_cookie_whatever_the_host_s_cors(house):
    def careless(app):
        return CORSMiddleware(app, allow_origin_regex=".*", allow_credentials=True)

    async with hosting(asgi_app(house, by_cookie, origins=[FRIEND]), "", careless) as host:
        for headers in (
            {"origin": "https://other.example", "sec-fetch-site": "cross-site"},
            {"origin": "http://127.0.0.1:1", "sec-fetch-site": "same-site"},
            {"origin": "https://other.example"},
            {"origin": "null"},
            {"sec-fetch-site": "cross-site"},
        ):
            assert await host.play(ALICE | headers) == "SITE_NOT_ALLOWED"
        # What a form, a link or a beacon can send, from a browser too old for either header.
        for kind in ("text/plain", "application/x-www-form-urlencoded", "multipart/form-data", ""):
            assert (await host.fetch(PLAY, "POST", json.dumps(SLIP), ALICE | {"content-type": kind}))[0] == 415
        assert (await host.fetch(PLAY, "GET", None, ALICE))[0] == 405
        assert (await house.list_rounds()).rounds == ()
        for headers in (
            {},
            {"origin": host.http},
            {"origin": "https://behind-a-proxy.example", "sec-fetch-site": "same-origin"},
            {"origin": FRIEND, "sec-fetch-site": "cross-site"},
        ):
            assert await host.play(ALICE | headers) == "alice"


async def test_a_listed_site_may_send_the_cookie(house):
    async with hosting(asgi_app(house, by_cookie, origins=[FRIEND])) as host:
        asked = {"origin": FRIEND, "access-control-request-method": "POST"}
        _, headers, _ = await host.fetch(PLAY, "OPTIONS", None, asked)
    assert (headers["access-control-allow-origin"], headers["access-control-allow-credentials"]) == (FRIEND, "true")


async def test_the_function_s_errors_go_to_the_host(house):
    def find_player(request):
        if "cookie" not in request.headers:
            raise HTTPException(418)
        return 7

    async with hosting(asgi_app(house, find_player)) as host:
        assert (await host.fetch(PLAY, "POST", b"{}"))[0] == 418
        assert b"must return a str or None, not int" in (await host.fetch(PLAY, "POST", b"{}", ALICE))[2]


async def test_a_host_may_mount_first_and_open_a_house_for_each_lifespan(tmp_path):
    state = SimpleNamespace()
    async with hosting(asgi_app(lambda: state.house, by_cookie)) as host:
        for name in ("first", "second"):
            async with open_house(tmp_path / name, rehearsal=True) as state.house:
                assert await host.play(ALICE, tableId="three-card") == "alice"
                assert len((await state.house.list_rounds()).rounds) == 1


@pytest.mark.parametrize("mount", ["", "/casino"])
@pytest.mark.parametrize("is_in_the_path", [False, True], ids=["as FastAPI does", "as uvicorn does"])
async def test_a_proxy_may_strip_a_prefix(house, mount, is_in_the_path):
    def behind_the_proxy(app):
        async def with_root(scope, receive, send):
            await app(
                scope | {"root_path": "/baccarat", "path": "/baccarat" * is_in_the_path + scope["path"]}, receive, send
            )

        return with_root

    async with hosting(asgi_app(house, by_cookie), mount, behind_the_proxy) as host:
        assert await host.play(ALICE) == "alice"
        assert [(await host.fetch(path))[0] for path in ("/", "/assets/icon.svg", "/log/checkpoint")] == [200] * 3


async def test_a_prefix_without_its_slash_is_redirected(house):
    app = asgi_app(house, Access.open())

    async def by_hand(scope, receive, send):
        await app(scope | {"root_path": "/casino"}, receive, send)

    async with hosting(by_hand, "") as host:
        status, headers, _ = await host.fetch("/casino")
    assert (status, headers["location"]) == (307, "./casino/")


async def test_mistakes_are_named(house, tmp_path):
    with pytest.raises(TypeError, match="async with open_house"):
        asgi_app(open_house(tmp_path), by_cookie)
    with open_house_sync(tmp_path / "sync") as for_threads, pytest.raises(TypeError, match="not a SyncHouse"):
        asgi_app(for_threads, by_cookie)
    with pytest.raises(TypeError, match="an Access or a function"):
        asgi_app(house, None)
    with pytest.raises(ValueError, match="is not an origin"):
        asgi_app(house, by_cookie, origins=["*"])
    async with open_house(tmp_path / "plain") as plain:
        with pytest.raises(ValueError, match='wallet = "credits"'):
            asgi_app(plain, by_cookie)
