"""Plays against a throwaway server until each state has come up, and saves its replies. Run `make samples`."""

import base64
import json
import re
import secrets
import sys
import tempfile
import uuid
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from google.rpc.error_details_pb2 import ErrorInfo

from baccarat.api.access import Role, new_api_key
from baccarat.house.keys.keyring import Keyring
from tests.support.server import Server
from tests.support.waiting import wait_until

# The rarest state comes up in one round of 100.
MAX_ROUNDS = 5000
BUY_IN = {"kind": "TRANSFER_KIND_BUY_IN", "amount": 100_000}
PLAYER_ID, POOR_PLAYER_ID, LIMITED_PLAYER_ID = (secrets.token_hex(16) for _ in range(3))
TABLES = """
[tables]
three-card = { game = "three-card", wallet = "credits" }
punto-banco = { game = "punto-banco", wallet = "credits" }
host = { game = "punto-banco", wallet = "host" }
slow = { game = "three-card", wallet = "credits", min_interval_ms = 60_000 }

[tables.eur]
game = "punto-banco"
decks = 8
currency = "EUR"
paytable = { banker = { commission = 0, lines = { six = "1:2" } }, player_pair = {}, banker_six = {} }
"""
ALL_SPOTS = {"player": 100, "banker": 200, "tie": 20}


def won(winner, reason, *, cards=None, also=lambda player, banker: True):
    def wanted(played):
        player, banker = played["playerHand"], played["bankerHand"]
        return (
            (played["winner"], played["reason"]) == (f"WINNER_{winner}", f"REASON_{reason}")
            and cards in (None, (len(player["cards"]), len(banker["cards"])))
            and also(player, banker)
        )

    return wanted


def one_natural(player, banker):
    return player["natural"] != banker["natural"]


def has_pair(hand):
    return hand["cards"][0][0] == hand["cards"][1][0]


# Each sample's table, stakes and deal.
ROUNDS = {
    "three-card-player-points": ("three-card", {"player": 100}, won("PLAYER", "POINTS")),
    "three-card-banker-points": (
        "three-card",
        {"player": 100},
        won("BANKER", "POINTS", also=lambda player, _: player["points"] == 0),
    ),
    "three-card-player-faces": ("three-card", {"tie": 20}, won("PLAYER", "FACES")),
    "three-card-banker-faces": ("three-card", {"banker": 100}, won("BANKER", "FACES")),
    "three-card-player-three-faces": ("three-card", {"player": 100}, won("PLAYER", "THREE_FACES")),
    "three-card-banker-three-faces": ("three-card", ALL_SPOTS, won("BANKER", "THREE_FACES")),
    "three-card-tie": ("three-card", ALL_SPOTS, won("TIE", "TIE")),
    "punto-banco-player-natural": ("punto-banco", {"player": 100}, won("PLAYER", "NATURAL", also=one_natural)),
    "punto-banco-banker-natural": ("punto-banco", {"player": 100}, won("BANKER", "NATURAL", also=one_natural)),
    "punto-banco-two-naturals": (
        "punto-banco",
        {"banker": 100},
        won("BANKER", "NATURAL", also=lambda player, _: player["natural"]),
    ),
    "punto-banco-both-stand": ("punto-banco", {"banker": 100}, won("PLAYER", "POINTS", cards=(2, 2))),
    "punto-banco-player-draws": ("punto-banco", {"player": 100, "tie": 20}, won("PLAYER", "POINTS", cards=(3, 2))),
    "punto-banco-banker-draws": ("punto-banco", {"banker": 100}, won("BANKER", "POINTS", cards=(2, 3))),
    "punto-banco-both-draw": (
        "punto-banco",
        {"player": 100},
        won("BANKER", "POINTS", cards=(3, 3), also=lambda player, _: player["points"] == 0),
    ),
    "punto-banco-tie": ("punto-banco", {"tie": 20}, won("TIE", "TIE", cards=(3, 3))),
    "punto-banco-natural-tie": (
        "punto-banco",
        {"banker": 100},
        won("TIE", "TIE", also=lambda player, _: player["natural"]),
    ),
    "host-wallet": ("host", {"banker": 100}, won("BANKER", "POINTS")),
    "side-bets": (
        "eur",
        {"banker": 1000, "player_pair": 100, "banker_six": 100},
        won("BANKER", "POINTS", also=lambda player, banker: banker["points"] == 6 and not has_pair(player)),
    ),
}


class Sampler:
    def __init__(self, connection, admin_key):
        self._connection, self._admin_key = connection, admin_key
        self.samples = {"keys": self.call("Audit", "ListKeys"), "tables": self.call("Game", "ListTables")}
        self._rules_ids = {table["tableId"]: table["rulesId"] for table in self.samples["tables"]["tables"]}
        self.call("Admin", "TransferCredits", requestId="1", playerId=PLAYER_ID, **BUY_IN)
        self.samples["seat"] = self.call("Game", "SeatPlayer", playerId=PLAYER_ID)
        self._commitment = self.samples["seat"]["commitment"]
        self._brief_token = self.call("Admin", "IssuePlayerToken", playerId=PLAYER_ID, ttlSeconds=1)["token"]

    def call(self, service, method, *, credential=None, **request):
        headers = {"content-type": "application/json", "authorization": f"Bearer {credential or self._admin_key}"}
        self._connection.request("POST", f"/baccarat.v1.{service}Service/{method}", json.dumps(request), headers)
        return json.load(self._connection.getresponse())

    def slip(self, table_id="three-card", stakes=ALL_SPOTS, **changes):
        return {
            "requestId": str(uuid.uuid4()),
            "playerId": PLAYER_ID,
            "tableId": table_id,
            "rulesId": self._rules_ids[table_id],
            "bets": [{"spotId": spot, "stake": stake} for spot, stake in stakes.items()],
            "commitment": self._commitment,
            "clientSeed": secrets.token_hex(16),
            **changes,
        }

    def play_until(self, table_id, stakes, wanted):
        for _ in range(MAX_ROUNDS):
            slip = self.slip(table_id, stakes)
            reply = self.call("Game", "PlayRound", **slip)
            self._commitment = reply["round"]["fairness"]["nextCommitment"]
            if wanted(reply["round"]):
                return slip, reply
        raise RuntimeError(f"a state did not come up in {MAX_ROUNDS} rounds")

    def refuse(self, slip, credential=None):
        reply = self.call("Game", "PlayRound", credential=credential, **slip)
        [value] = [each["value"] for each in reply["details"] if each["type"] == "google.rpc.ErrorInfo"]
        reason = ErrorInfo.FromString(base64.b64decode(value + "==")).reason
        self.samples[f"errors/{reason.lower().replace('_', '-')}"] = reply

    def sample_rounds(self):
        for name, state in ROUNDS.items():
            _, self.samples[f"rounds/{name}"] = self.play_until(*state)
        slip, _ = self.play_until("three-card", ALL_SPOTS, lambda _: True)
        self.samples["rounds/repeated"] = self.call("Game", "PlayRound", **slip)
        self.refuse({**slip, "clientSeed": "another"})
        self.refuse({**slip, "requestId": "another"})

    def sample_errors(self):
        for stake in (10, 30, 2000):
            self.refuse(self.slip(stakes={"banker": stake}))
        self.refuse(self.slip(rulesId=self._rules_ids["punto-banco"]))
        self.refuse(self.slip(playerId=POOR_PLAYER_ID, commitment=""))
        self.refuse(self.slip("slow"))
        self.samples["cancelled"] = self.call("Game", "CancelRequest", playerId=PLAYER_ID, requestId="late")
        self.refuse(self.slip(requestId="late"))
        for amount in (20, 1000):
            self.call("Player", "SetLossLimit", playerId=LIMITED_PLAYER_ID, period="PERIOD_DAY", amount=amount)
        self.refuse(self.slip(playerId=LIMITED_PLAYER_ID, commitment=""))
        self.call("Player", "ExcludePlayer", playerId=LIMITED_PLAYER_ID, until="2100-01-01T00:00:00Z")
        self.refuse(self.slip(playerId=LIMITED_PLAYER_ID, commitment=""))
        self.call("Admin", "SetTableStatus", tableId="punto-banco", status="TABLE_STATUS_CLOSED", reason="sample")
        self.refuse(self.slip("punto-banco"))
        self.call("Admin", "SetPlayerStatus", playerId=PLAYER_ID, status="PLAYER_STATUS_SUSPENDED", reason="sample")
        self.refuse(self.slip())
        wait_until(lambda: "code" in self.call("Game", "ListTables", credential=self._brief_token))
        self.refuse(self.slip(), self._brief_token)


def compact(reply):
    """Indented, but with each innermost list or small object on one line."""
    text = json.dumps(reply, indent=1, ensure_ascii=False)
    for innermost in (r"\[\n[^][{}]{1,100}\n *\]", r"\{\n[^{}]{1,200}\n *\}"):
        text = re.sub(innermost, lambda found: re.sub(r"\n *", " ", found[0]), text)
    return text + "\n"


def main(folder):
    admin_key, key_hash = new_api_key(Role.ADMIN)
    with tempfile.TemporaryDirectory() as data_dir:
        tables = Path(data_dir, "tables.toml")
        tables.write_text(TABLES, encoding="utf-8")
        Keyring.generate("baccarat.example/samples").save(Path(data_dir, "keys.json"))
        with (
            Server("--data-dir", data_dir, "--tables", tables, "--api-key-hash", key_hash) as server,
            closing(HTTPConnection(server.http.removeprefix("http://"), timeout=30)) as connection,
        ):
            sampler = Sampler(connection, admin_key)
            sampler.sample_rounds()
            sampler.sample_errors()
    for name, reply in sampler.samples.items():
        path = folder / f"{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(compact(reply), encoding="utf-8")
    print(f"Wrote {len(sampler.samples)} samples to {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
