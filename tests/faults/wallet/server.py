"""An operator's wallet over signed HTTP that misbehaves to order, and protects the house from nothing.

It carries each transaction id out once, as a wallet must. But it forgets a rollback that comes before its bet, and
would pay a win and a rollback of one bet, so that a fault of the house's shows as money.
"""

import base64
import threading
from collections import defaultdict
from contextlib import contextmanager
from typing import NamedTuple

import orjson
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from tests.faults.relay import Relay
from tests.support.http_wallets import key_pair, serving

OPENING_CENTS = 5000
UNITS_A_CENT = 1000
TIMEOUT_SECONDS = 1
LATE_BET_SECONDS = 5


class Line(NamedTuple):
    """A transaction that was carried out. `key` is its bet's player and session, which here is the request id."""

    transaction_id: str
    bet_id: str
    step: str
    key: tuple[str, str]
    cents: int


class Call:
    def __init__(self, wallet, step, fields):
        self._wallet, self.step, self.fields = wallet, step, fields

    def carry_out(self):
        return self.reply(self._wallet.enter(self.step, self.fields))

    def reply(self, status, **more):
        return JSONResponse({"request_uuid": self.fields["request_uuid"], "status": status, **more})


async def behave(call):
    return call.carry_out()


class Wallet:
    """An ASGI app. A player's script, or else `mood`, takes each `Call` and gives its response."""

    def __init__(self, public_pem, opening_cents=OPENING_CENTS):
        self._key, self._lock = load_pem_public_key(public_pem), threading.Lock()
        self._balances, self._lines = defaultdict(lambda: opening_cents), {}
        self.mood, self.scripts, self.is_down = behave, {}, False

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        try:
            body = await request.body()
        except ClientDisconnect:
            return
        self._key.verify(base64.b64decode(request.headers["x-hub88-signature"]), body, PKCS1v15(), SHA256())
        call = Call(self, scope["path"].rpartition("/")[2], orjson.loads(body))
        response = await self.scripts.get(call.fields["user"], self.mood)(call)
        await response(scope, receive, send)

    def enter(self, step, fields):
        transaction_id, player_id = fields["transaction_uuid"], fields["user"]
        bet_id = fields.get("reference_transaction_uuid", transaction_id)
        with self._lock:
            bet = self._lines.get(bet_id)
            if step != "bet" and bet is None:
                return "RS_ERROR_TRANSACTION_DOES_NOT_EXIST"
            cents = bet.cents if step == "rollback" else fields["amount"] // UNITS_A_CENT
            if earlier := self._lines.get(transaction_id):
                return "RS_OK" if earlier.cents == cents else "RS_ERROR_DUPLICATE_TRANSACTION"
            if step == "bet" and cents > self._balances[player_id]:
                return "RS_ERROR_NOT_ENOUGH_MONEY"
            self._balances[player_id] += -cents if step == "bet" else cents
            key = bet.key if bet else (player_id, fields["token"])
            self._lines[transaction_id] = Line(transaction_id, bet_id, step, key, cents)
        return "RS_OK"

    def read_books(self):
        """The balances, and the statement."""
        with self._lock:
            return dict(self._balances), list(self._lines.values())

    @contextmanager
    def serving(self, folder):
        """Gives the flags with which a replica calls it."""
        (folder / "wallet.key").write_bytes(key_pair()[0])
        with (
            serving(self, interface="asgi3", access_log=False, timeout_graceful_shutdown=1) as port,
            Relay(lambda: None if self.is_down else port) as self.relay,
        ):
            flags = ["--wallet-url", f"http://127.0.0.1:{self.relay.port}", "--wallet-key-file", folder / "wallet.key"]
            yield [*flags, "--wallet-timeout", TIMEOUT_SECONDS, "--wallet-late-bet-seconds", LATE_BET_SECONDS]
