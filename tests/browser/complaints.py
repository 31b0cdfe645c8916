"""Four ordinary complaints, staged on a real server with an operator's wallet.

`python -m tests.browser.complaints` serves them on loopback, to be worked through from docs/support/disputes.md.
"""

import signal
import sys
import tempfile
import uuid
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

from baccarat import PracticeWallet, WalletRefusal, WalletStatus
from baccarat.api.access import Role, new_api_key
from tests.browser.services import keyed_service
from tests.support.http_wallets import EXAMPLE, example_wallet
from tests.support.waiting import wait_until

TABLES = """
[tables]
euros = { game = "punto-banco", wallet = "operator", currency = "EUR", max_stake = 10_000 }
credits = { game = "punto-banco", wallet = "credits" }
hosted = { game = "three-card" }
"""
SUPPORT_KEY, SUPPORT_HASH = new_api_key(Role.SUPPORT, "agent-1")
SUPERVISOR_KEY, SUPERVISOR_HASH = new_api_key(Role.SUPERVISOR, "supervisor-1")


class FaultyWallet(PracticeWallet):
    """It takes the bets of `unconfirmed` players and then fails, and fails to take the wins of `unpaid` ones."""

    def __init__(self, path):
        super().__init__(path, EXAMPLE.OPENING_BALANCE)
        self.unconfirmed, self.unpaid, self._stakes = set(), set(), {}

    def bet(self, bet):
        super().bet(bet)
        self._stakes[bet.bet_id] = bet.amount
        if bet.player_id in self.unconfirmed:
            raise WalletRefusal(WalletStatus.OTHER)

    def win(self, win):
        if win.amount > self._stakes[win.bet_id] and win.player_id in self.unpaid:
            raise WalletRefusal(WalletStatus.OTHER)
        super().win(win)


class Casino:
    """A server, its wallet, and the file of its staff's keys."""

    def __init__(self, service, wallet, key_file):
        self.service, self.wallet, self.key_file = service, wallet, key_file

    def send(self, player_id, table_id="euros", spot="banker", stake=1000, **more):
        """The slip's request id, and the reply or the refusal."""
        slip = {"requestId": uuid.uuid4().hex, "playerId": player_id, "tableId": table_id, "walletToken": "session"}
        bets = [{"spotId": spot, "stake": stake}]
        return slip["requestId"], self.service.call("GameService/PlayRound", **slip, bets=bets, **more)

    def play(self, player_id, **more):
        return self.send(player_id, **more)[1]["round"]

    def play_until(self, player_id, result, **more):
        rounds = (self.play(player_id, **more) for _ in range(100))
        return next(each for each in rounds if each["payouts"][0]["result"] == f"RESULT_{result}")

    def told(self, player_id, request_id, is_ready=lambda last: last.get("answer") == "accepted"):
        """What the wallet was told of a slip, once the last step is ready."""

        def hurry():
            told = self.service.call("AuditService/GetWager", playerId=player_id, requestId=request_id)["transactions"]
            if len(told) > 1 and is_ready(told[-1]):
                return told
            self.service.call("SupportService/RetryWager", playerId=player_id)
            return None

        return wait_until(hurry)


@contextmanager
def casino_in(folder):
    key_file = folder / "key-hashes"
    key_file.write_text(f"{SUPPORT_HASH}\n{SUPERVISOR_HASH}\n")
    with example_wallet(folder, FaultyWallet(folder / "books.db")) as wallet:
        flags = ["--wallet-url", wallet.url, "--wallet-key-file", wallet.key_file, "--wallet-refunds"]
        with keyed_service(folder, *flags, "--api-key-hash-file", key_file, tables=TABLES) as service:
            yield Casino(service, wallet.books, key_file)


def charged_without_a_round(casino):
    """One bet was played and won, though its player never saw it. The other was taken and given back."""
    won = casino.play_until("u-1041", "WIN")
    casino.wallet.unconfirmed.add("u-1042")
    request_id, _ = casino.send("u-1042", stake=2500)
    played, undone = casino.told("u-1041", won["requestId"]), casino.told("u-1042", request_id)
    return SimpleNamespace(round=won, played_id=played[0]["transactionId"], undone_id=undone[0]["transactionId"])


def unpaid_win(casino):
    casino.wallet.unpaid.add("u-2207")
    won = casino.play_until("u-2207", "WIN", stake=4000)
    casino.told("u-2207", won["requestId"], lambda win: win["stuck"])
    return won


def long_session(casino):
    """Fair rounds, newest first, and a lost one whose commitment and client seed the player kept."""
    casino.service.transfer("u-3310", "BUY_IN", 20_000)
    slip = {"playerId": "u-3310", "tableId": "credits", "bets": [{"spotId": "banker", "stake": 100}]}
    casino.service.call("GameService/PlayRounds", slips=[slip | {"requestId": f"slip-{n}"} for n in range(40)])
    return casino.play_until("u-3310", "LOSE", table_id="credits", stake=100, clientSeed="my lucky seed")


def play_after_an_exclusion(casino):
    """The exclusion held. The later rounds were played under an id that differs only in its capital."""
    casino.play("u-4586")
    until = f"{datetime.now(UTC) + timedelta(days=30):%FT%TZ}"
    casino.service.call("PlayerService/ExcludePlayer", casino.service.token("u-4586"), until=until)
    assert "round" not in casino.send("u-4586")[1]
    return [casino.play("U-4586") for _ in range(2)]


def main():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory() as folder, casino_in(Path(folder)) as casino, suppress(KeyboardInterrupt):
        charged, lost = charged_without_a_round(casino), long_session(casino)
        unpaid_win(casino)
        play_after_an_exclusion(casino)
        lines = [
            f"The desk: {casino.service.http}/desk",
            f"A support key: {SUPPORT_KEY}",
            f"A supervisor key: {SUPERVISOR_KEY}",
            "",
            f'1a. The cashier: "A player was charged €10.00 and got no round. Transaction {charged.played_id}."',
            f'1b. The cashier: "Another was charged €25.00 and got no round. Transaction {charged.undone_id}."',
            '2. Player u-2207: "I won on Banker just now, and my win was not paid."',
            f'3. Player u-3310: "The game is rigged. Look at my last round: I kept its commitment, '
            f"{lost['fairness']['commitment']}, and my client seed was 'my lucky seed'.\"",
            '4. Player u-4586: "I excluded myself today, and could still play."',
            "",
            "Ctrl-C stops it.",
        ]
        print(*lines, sep="\n", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
