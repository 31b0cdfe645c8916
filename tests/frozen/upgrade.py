"""From release 1.1 to the working tree and back, under load, as docs/operator/operations.md#upgrading has it."""

import json
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import permutations, product

import psycopg

from tests.faults.wallet.server import Wallet
from tests.support.http_wallets import EURO_TABLE, key_pair
from tests.support.ports import ask
from tests.support.release import HEAD, released
from tests.support.tables import TABLES_FILE
from tests.support.waiting import wait_until

TABLES = TABLES_FILE + EURO_TABLE + '[tables.credits]\ngame = "punto-banco"\nwallet = "credits"\n'
# Credits in version 1 records, credits in version 2 records, and the operator's wallet.
BETS = {"credits": {"banker": 100}, "side-bets": {"banker": 100, "player_pair": 20}, "euros": {"player": 100}}
PLAYERS = ("ann", "bob")
PLENTY = 10**7
TOP_UP = 7
CALLERS = 4
LOG_TAIL = 5000
MAX_CALLS_EACH = 5000
# How a call ends when its replica is stopped.
UNANSWERED = {"UNAVAILABLE", "CANCELLED"}


def upgrade_and_roll_back(owner, serve, auditor, folder, *, distributes=False):
    """The three are roles in a database of 1.1."""
    old, wallet = released("1.1"), Wallet(key_pair()[1], PLENTY)
    (folder / "tables.toml").write_text(TABLES, encoding="utf-8")
    with ExitStack() as stack:
        flags = [*serve.flags, "--tables", folder / "tables.toml", *stack.enter_context(wallet.serving(folder))]

        def start(release):
            more = ["--wallet-refunds"] if release is HEAD else []
            return stack.enter_context(release.serve(*flags, *more, "--wallet-timeout", 30))

        first, second = start(old), start(old)
        seat_players(first)
        exclude(first, "excluded before")
        with Load([first, second]).running() as load:
            load.goes_on()
            # As a backup would. A migration that wanted these tables to itself would wait here, and play behind it.
            with ThreadPoolExecutor(1) as pool, closing(psycopg.connect(auditor.url)) as reader:
                reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
                reader.execute("SELECT FROM players LIMIT 1; SELECT FROM rounds LIMIT 1; SELECT FROM wagers LIMIT 1")
                migrating = pool.submit(HEAD.run, "migrate", *owner.flags)
                wait_until(lambda: owner.sql("SELECT version_num FROM alembic_version") != [("0002",)], 60)
                # Its indexes wait for the backup's end, and play does not.
                load.goes_on()
            migrating.result()
            if distributes:
                HEAD.run("distribute", "--database-url", owner.url)
            load.goes_on()

            first = load.replace(first, start(HEAD))
            check_protection_is_shared(first, second)
            second = load.replace(second, start(HEAD))
            exclude(second, "excluded after")

            old.run("migrate", *owner.flags)
            first = load.replace(first, start(old))
            for replica, player_id in product(load.replicas, ("excluded before", "excluded after")):
                assert play(replica, player_id, "refused", "credits").reason == "PLAYER_EXCLUDED"
        wait_until(lambda: not auditor.sql("SELECT FROM wagers WHERE due_us IS NOT NULL"), 60)
        rounds = check_rounds(load, auditor)
        for replica, player_id in product(load.replicas, PLAYERS):
            check_money(replica, player_id, rounds, load.top_ups, wallet)
        check_wallet_books(rounds, wallet)
        old.run("audit", *auditor.flags, "--key", auditor.key)
        check_refunds(first, second, rounds, wallet)
    assert "needs a newer release" in old.run("serve", *serve.flags, expect=2).stderr
    HEAD.run("audit", *auditor.flags, "--key", auditor.key)


class Load:
    """Callers who take the replicas in turn. Two of them send each slip, so one's is a race or a repeat."""

    def __init__(self, replicas):
        self.replicas = replicas
        # Every answer that each player's request ids have had.
        self.receipts, self.top_ups = defaultdict(set), defaultdict(set)
        self._played, self._stop = [], threading.Event()

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(CALLERS) as pool:
            self._callers = [pool.submit(self._call, caller) for caller in range(CALLERS)]
            try:
                yield self
            finally:
                self._stop.set()
                for caller in self._callers:
                    caller.result()

    def goes_on(self):
        """Wait until every replica has played a new round at every table."""
        wanted, start = set(product(self.replicas, BETS)), len(self._played)
        wait_until(lambda: wanted <= set(self._played[start:]) or any(each.done() for each in self._callers), 90)
        assert not any(each.done() for each in self._callers)

    def replace(self, leaving, coming):
        self.replicas[self.replicas.index(leaving)] = coming
        leaving.process.terminate()
        assert leaving.process.wait(60) == 0
        assert "Traceback" not in leaving.log()
        self.goes_on()
        return coming

    def _call(self, caller):
        number, work = 0, list(product(PLAYERS, (*BETS, None)))
        for turn in range(MAX_CALLS_EACH):
            # The extra step keeps a table from always falling to the same replica.
            replica = self.replicas[(caller + turn + turn // len(work)) % len(self.replicas)]
            (player_id, table_id), request_id = work[number % len(work)], f"{caller // 2}-{number}"
            if table_id:
                answer = play(replica, player_id, request_id, table_id)
            else:
                answer = buy_in(replica, player_id, request_id, TOP_UP)
            if answer.reason == "WAGER_OPEN" or (answer.code in UNANSWERED and replica not in self.replicas):
                continue
            assert answer.code == "OK", f"{answer}\n{replica.log()[-LOG_TAIL:]}"
            if table_id:
                self.receipts[player_id, request_id].add(answer.body["round"]["receipt"])
                self._played += [] if answer.body.get("repeated") else [(replica, table_id)]
            else:
                self.top_ups[player_id, request_id].add(answer.body["receipt"])
            number += 1
            if self._stop.wait(0.03):
                return


def call(replica, name, **fields):
    answer = ask(replica, "grpc", name, fields)
    assert answer.code == "OK", answer
    return answer.body


def play(replica, player_id, request_id, table_id, stakes=None):
    bets = [{"spotId": spot, "stake": stake} for spot, stake in (stakes or BETS[table_id]).items()]
    fields = {"requestId": request_id, "playerId": player_id, "tableId": table_id, "bets": bets}
    return ask(replica, "grpc", "PlayRound", fields | ({"walletToken": request_id} if table_id == "euros" else {}))


def buy_in(replica, player_id, request_id, amount):
    fields = {"requestId": request_id, "playerId": player_id, "kind": "TRANSFER_KIND_BUY_IN", "amount": amount}
    return ask(replica, "grpc", "TransferCredits", fields)


def exclude(replica, player_id):
    call(replica, "ExcludePlayer", playerId=player_id, until="2126-01-01T00:00:00Z", reason="asked by telephone")


def seat_players(replica):
    """Their limits are too high to reach. They make both releases keep the same running totals."""
    for player_id in PLAYERS:
        assert buy_in(replica, player_id, "opening", PLENTY).code == "OK"
        for period, currency in (("PERIOD_DAY", ""), ("PERIOD_WEEK", "EUR")):
            call(replica, "SetLossLimit", playerId=player_id, period=period, currency=currency, amount=PLENTY)


def check_protection_is_shared(*replicas):
    """What either release sets, both hold a player to, and a limit counts the rounds of both."""
    for number, (setter, other) in enumerate(permutations(replicas)):
        # Such a slip never wins, and loses 5 in commission when Banker does. So it fits until 15 are lost.
        player_id, both_sides, lost = f"limited-{number}", {"player": 100, "banker": 100}, 0
        call(setter, "SetLossLimit", playerId=player_id, period="PERIOD_DAY", amount=210)
        for turn in range(100):
            answer = play(replicas[turn % 2], player_id, str(turn), "punto-banco", both_sides)
            if answer.code != "OK":
                break
            lost -= int(answer.body["round"]["net"])
        refusals = [play(each, player_id, "over", "punto-banco", both_sides) for each in replicas]
        assert (lost, {each.reason for each in refusals}) == (15, {"LOSS_LIMIT_REACHED"})
        exclude(setter, player_id)
        assert play(other, player_id, "small", "punto-banco", {"banker": 20}).reason == "PLAYER_EXCLUDED"


def check_rounds(load, auditor):
    """Each request id had one answer, and the stored rounds are the answered ones. Gives their records."""
    assert {len(each) for each in (*load.receipts.values(), *load.top_ups.values())} == {1}
    rounds = [json.loads(receipt)["record"] for (receipt,) in load.receipts.values()]
    stored = auditor.sql(f"SELECT round_id::text FROM rounds WHERE player_id IN {PLAYERS}")
    assert sorted(each["round_id"] for each in rounds) == sorted(round_id for (round_id,) in stored)
    return rounds


def check_money(replica, player_id, rounds, top_ups, wallet):
    net = Counter()
    for each in rounds:
        if each["player_id"] == player_id:
            net["EUR" if each["table_id"] == "euros" else ""] += total(each, "returned") - total(each, "stake")
    bought = PLENTY + TOP_UP * sum(buyer == player_id for buyer, _ in top_ups)
    assert int(call(replica, "SeatPlayer", playerId=player_id)["balance"]) == bought + net[""]
    assert wallet.read_books()[0][player_id] == PLENTY + net["EUR"]
    limits = call(replica, "GetPlayer", playerId=player_id)["player"]["limits"]
    assert {each.get("currency", ""): -int(each["lost"]) for each in limits} == dict(net)


def check_wallet_books(rounds, wallet):
    """The wallet has one bet and one win for each of its rounds, and nothing else."""
    owed = [
        ((each["player_id"], each["request_id"]), step, total(each, amount))
        for each in rounds
        if each["table_id"] == "euros"
        for step, amount in (("bet", "stake"), ("win", "returned"))
    ]
    assert sorted((each.key, each.step, each.cents) for each in wallet.read_books()[1]) == sorted(owed)


def check_refunds(old, new, rounds, wallet):
    """A replica of 1.1 that is still running cannot read a refund, but counts it, and neither sends nor spoils it."""
    for table_id in ("credits", "euros"):
        lost = next(each for each in rounds if each["table_id"] == table_id and not total(each, "returned"))

        def balance(player_id=lost["player_id"], table_id=table_id):
            if table_id == "euros":
                return wallet.read_books()[0][player_id]
            return int(call(old, "SeatPlayer", playerId=player_id)["balance"])

        before = balance()
        call(new, "RefundRound", roundId=lost["round_id"], reason="goodwill")
        net = int(play(old, lost["player_id"], f"after a refund at {table_id}", table_id).body["round"]["net"])
        wait_until(lambda expected=before + 100 + net: balance() == expected, 60)


def total(record, amount):
    return sum(each[amount] for each in record["payouts"])
