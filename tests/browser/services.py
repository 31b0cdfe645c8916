"""Servers for the pages to talk to, and a backend's view of them."""

import base64
import json
import threading
import urllib.error
import urllib.request
import uuid
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from google.rpc.error_details_pb2 import ErrorInfo

from baccarat.api.access import Role, new_api_key
from baccarat.game.games.registry import GAMES, Game
from tests.support.server import Server

ADMIN_KEY, ADMIN_HASH = new_api_key(Role.ADMIN)
AUDIT_KEY, AUDIT_HASH = new_api_key(Role.AUDIT)
MARKUP = "<img src=x onerror=alert(1)>"
TABLES = f"""
[tables]
main = {{ game = "punto-banco", wallet = "credits" }}
shoe = {{ game = "punto-banco", wallet = "credits", decks = 8, min_stake = 100, chips = [20, 100, 200, 1_000] }}
macau = {{ game = "three-card", wallet = "credits", decks = 6, paytable.tie.pays = 20 }}
paced = {{ game = "three-card", wallet = "credits", min_interval_ms = 60_000 }}
closing = {{ game = "three-card", wallet = "credits" }}
hosted = {{ game = "three-card" }}
"{MARKUP}" = {{ game = "three-card", wallet = "credits", name = "{MARKUP}" }}

[tables.vast]
game = "punto-banco"
wallet = "credits"
name = "A table whose name is far too long for the screen of a phone"
max_stake = 1_000_000_000_000
chips = [20, 40, 100, 200, 500, 1_000, 2_500, 10_000, 125_000, 1_000_000, 50_000_000, 1_000_000_000_000]

[tables.sides]
game = "punto-banco"
wallet = "credits"
decks = 8
paytable.banker = {{ commission = 0, lines.six = "1:2" }}
paytable.player_pair.max_stake = 200
paytable.player_bonus = {{}}

[tables.euro]
game = "punto-banco"
decks = 8
currency = "EUR"
min_stake = 100
stake_step = 100
chips = [100]
paytable = {{ player.pays = 0.95, either_pair = {{}}, banker_bonus = {{}} }}

[tables.yen]
game = "three-card"
currency = "JPY"
paytable = {{ player_three_faces = {{}}, banker_three_faces.pays = 90 }}
"""
# The longest names and amounts, the most chips and the most spots.
EXTREME_TABLES = """
[tables.vast]
game = "three-card"
wallet = "credits"
name = "A table whose name is far too long for the screen of a phone"
max_stake = 1_000_000_000_000
chips = [20, 40, 100, 200, 500, 1_000, 2_500, 10_000, 125_000, 1_000_000, 50_000_000, 1_000_000_000_000]
paytable = { player_three_faces = {}, banker_three_faces = {} }

[tables.tether]
game = "punto-banco"
decks = 8
wallet = "operator"
currency = "USDT"
decimals = 6
min_stake = 200
stake_step = 20
max_stake = 10_000
chips = [200, 1_000, 2_500, 5_000]

[tables.tether.paytable]
""" + "".join(f"{spot} = {{}}\n" for spot in GAMES[Game.PUNTO_BANCO].spots)


class Service:
    def __init__(self, server):
        self.http, self.address, self.verifier_key = server.http, server.address, server.verifier_key
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.key = None

    def call(self, name, key=None, **request):
        """The reply, or the error's body. The caller is the admin, unless a key or token is given."""
        credential = key or self.key
        headers = {"content-type": "application/json"} | (
            {"authorization": f"Bearer {credential}"} if credential else {}
        )
        post = urllib.request.Request(f"{self.http}/baccarat.v1.{name}", json.dumps(request).encode(), headers)
        try:
            reply = self._opener.open(post, timeout=30)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return json.load(reply)

    def new_player(self, credits=5000, prefix="player"):
        player_id = f"{prefix}-{uuid.uuid4().hex[:8]}"
        self.transfer(player_id, "BUY_IN", credits)
        return player_id

    def transfer(self, player_id, kind, amount):
        request = {"playerId": player_id, "requestId": uuid.uuid4().hex, "kind": f"TRANSFER_KIND_{kind}"}
        reply = self.call("AdminService/TransferCredits", **request, amount=amount)
        assert "receipt" in reply, reply
        return reply

    def token(self, player_id, **more):
        return self.call("AdminService/IssuePlayerToken", playerId=player_id, **more)["token"]

    def play(self, player_id, table_id="main", spots=("player", "banker", "tie"), **more):
        bets = [{"spotId": spot, "stake": 100} for spot in spots]
        slip = {"requestId": uuid.uuid4().hex, "playerId": player_id, "tableId": table_id, "bets": bets}
        return self.call("GameService/PlayRound", **slip | more)["round"]

    def table(self, table_id):
        return next(each for each in self.call("GameService/ListTables")["tables"] if each["tableId"] == table_id)

    def rounds(self, player_id):
        """Newest first."""
        reply = self.call("GameService/ListRounds", playerId=player_id)
        assert "code" not in reply, reply
        return reply.get("rounds", [])

    def proof(self, played):
        return self.call("AuditService/GetProof", roundId=played["roundId"])


@contextmanager
def keyed_service(folder, *args, tables=TABLES):
    (folder / "tables.toml").write_text(tables, encoding="utf-8")
    keys = ("--api-key-hash", ADMIN_HASH, "--api-key-hash", AUDIT_HASH)
    with Server("--data-dir", folder / "data", "--tables", folder / "tables.toml", *keys, *args) as server:
        service = Service(server)
        service.key = ADMIN_KEY
        yield service


@contextmanager
def other_site(folder, html):
    """Its address. Its host name differs from the service's, so a browser keeps the storage of its frames apart."""
    (folder / "index.html").write_text(html, encoding="utf-8")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://localhost:{site.server_port}"
        site.shutdown()


def refusal(code, reason, **metadata):
    """What to fulfil a route with, for an error that is hard to bring about."""
    value = ErrorInfo(reason=reason, domain="baccarat", metadata=metadata).SerializeToString()
    info = {"type": "google.rpc.ErrorInfo", "value": base64.b64encode(value).decode().rstrip("=")}
    return {"status": 400, "json": {"code": code, "message": reason.lower(), "details": [info]}}
