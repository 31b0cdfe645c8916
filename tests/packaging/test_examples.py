"""The Python examples play and verify, from the wheel."""

import json
import re
import secrets
from concurrent.futures import ThreadPoolExecutor

from baccarat import verify
from tests.support.examples import copy_of, example, programs
from tests.support.ports import fetch
from tests.support.site import Site
from tests.support.wheel import run


class Browser:
    def __init__(self, url):
        self.url, self.cookie = url, ""

    def post(self, path, body, kind="application/json"):
        text = body if isinstance(body, str) else json.dumps(body)
        status, headers, reply = fetch(self.url + path, "POST", text, {"content-type": kind, "cookie": self.cookie})
        self.cookie = headers.get("set-cookie", self.cookie).partition(";")[0]
        return status, reply

    def sign_in(self, password):
        return self.post("/login", f"name=alice&password={password}", "application/x-www-form-urlencoded")[0]


def test_fastapi_plays_under_its_own_login_beside_its_own_tables(postgres, tmp_path):
    url = postgres.url(postgres.create_database())
    service, client_seed = "/casino/baccarat.v1.GameService", secrets.token_hex(16)
    with example("fastapi", tmp_path, url) as running:
        alice, stranger = Browser(running.url), Browser(running.url)
        assert (alice.sign_in("her-password"), stranger.sign_in("another-guess")) == (303, 401)
        assert stranger.post(f"{service}/SeatPlayer", {})[0] == 401
        assert fetch(f"{running.url}/casino/")[0] == 200
        commitment = json.loads(alice.post(f"{service}/SeatPlayer", {})[1])["commitment"]
        slip = {"requestId": "one", "tableId": "punto-banco", "bets": [{"spot": "SPOT_BANKER", "stake": 100}]}
        _, reply = alice.post(f"{service}/PlayRound", slip | {"commitment": commitment, "clientSeed": client_seed})

    site = Site(running.folder / "baccarat-data", url)
    (tmp_path / "reply.json").write_bytes(reply)
    kept = ("--commitment", commitment, "--client-seed", client_seed)
    run(programs() / "baccarat", "verify", "reply.json", "--key", site.key, *kept, cwd=tmp_path)
    [(player_id,)] = site.sql("SELECT player_id FROM casino.rounds")
    assert site.sql("SELECT pseudonym FROM public.players") == [(player_id,)]
    assert re.fullmatch("[0-9a-f]{32}", player_id) and b"alice" not in reply
    assert site.sql("SELECT name, version_num FROM public.players, public.alembic_version") == [("alice", "site_1")]


def test_flask_plays_for_many_guests_at_once_under_gunicorn(postgres, tmp_path):
    url, guests = postgres.url(postgres.create_database()), 16

    def visit(_):
        browser = Browser(running.url)
        kept = {"commitment": json.loads(browser.post("/seat", {})[1])["commitment"], "client_seed": "my own seed"}
        wager = {"request_id": "one", "bets": {"banker": 100}, **kept}
        status, reply = browser.post("/play", wager)
        assert status == 200 and verify(reply, [site.key], **kept).verified
        assert browser.post("/play", wager) == (200, reply)
        for bets, reason in (({"banker": 20}, "REQUEST_ID_REUSED"), ({"dragon": 20}, "MESSAGE_MALFORMED")):
            status, refusal = browser.post("/play", wager | {"bets": bets})
            assert (status, json.loads(refusal)["reason"]) == (400, reason)

    with example("flask", tmp_path, url) as running, ThreadPoolExecutor(guests) as threads:
        site = Site(running.folder / "baccarat-data", url)
        list(threads.map(visit, range(guests)))
    assert (site.count("rounds"), site.count("log_queue")) == (guests, 0)


def test_flask_s_own_tests_pass_with_the_fixture(tmp_path):
    assert "2 passed" in run(programs() / "pytest", "-W", "error", cwd=copy_of("flask", tmp_path))
