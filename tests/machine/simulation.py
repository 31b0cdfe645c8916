"""The machine with no database: replicas that race, crash and are restored, held against a plain model.

A batch locks its players when it begins and commits some steps later, or never. One seed fixes all of it.
The wallet goes back with the database in a restore; reconciling the two is tested in tests/faults/wallet.
"""

import hashlib
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field, replace
from random import Random
from types import SimpleNamespace

from baccarat import Cause, Currency, Period, Refusal, WalletStatus
from baccarat.evidence.records import CANCELLATION, LOST_RECORD, ROUND, ROUNDS, loss_of
from baccarat.game.protection import Loss
from baccarat.game.terms import Wallet
from baccarat.machine import accounts, play, wallet
from baccarat.machine.decide import LATER, decide
from baccarat.machine.limits import END_OF_TIME_US, spans_to_read
from baccarat.machine.state import Losses, ServedTable, Setting, Snapshot
from baccarat.machine.wagers import ACCEPTED, Answer, Wager
from baccarat.store.queries.players import from_row, to_row
from baccarat.store.schema import players
from tests.machine.model import DAY_US, Model
from tests.support.site import ORIGIN, buy_in, slip, table_like
from tests.support.wallets import EUROS

PLAYERS = [f"p{number}" for number in range(10)]
REPLICAS = 3
# Few, so that limits often fall behind.
ROUNDS_A_PAGE = 6
DOLLARS = replace(EUROS.rules, wallet=Wallet.HOST, currency=Currency("USD", 2))
TABLES = {
    each.table_id: ServedTable.of(each)
    for each in (
        table_like("host"),
        table_like("credits", wallet=Wallet.CREDITS),
        replace(EUROS, table_id="dollars", rules=DOLLARS),
        EUROS,
    )
}
# Signing would be half of the time, and nothing here checks a signature.
SECRETS = SimpleNamespace(
    origin=ORIGIN,
    seed_key_id="seed",
    signing_key=SimpleNamespace(verifier=SimpleNamespace(origin=ORIGIN, key_id="key"), sign=lambda body: b""),
    server_seed=lambda *parts: hashlib.sha256(repr(parts).encode()).digest(),
)
COLUMNS = players.columns.keys()


@dataclass
class Database:
    """With the wallet's books, which have each transaction's amount by its player, bet and step."""

    rows: dict = field(default_factory=dict)
    made: dict = field(default_factory=dict)
    wagers: dict = field(default_factory=dict)
    due: dict = field(default_factory=dict)
    losses: dict = field(default_factory=lambda: defaultdict(tuple))
    books: dict = field(default_factory=dict)

    def copy(self):
        return Database(**{name: value.copy() for name, value in vars(self).items()})

    def read(self, claims, held, incarnation, now_us):
        snapshot = Snapshot(incarnation=incarnation, now_us=now_us, players={}, held=set(held))
        for claim in claims:
            if (name := claim.player_id) in held or not (claim.seats or name in self.rows):
                continue
            player = snapshot.players.get(name) or from_row(*self.rows.get(name, [name]))
            snapshot.players[name] = player
            wanted = [(kind, name, claim.request_id) for kind in (ROUND, CANCELLATION, LOST_RECORD)]
            wanted += [(claim.earlier[0], name, claim.earlier[1])] if claim.earlier else []
            snapshot.receipts += [self.made[key] for key in wanted if key in self.made]
            for key in {(name, claim.bet_id), (name, player.open_bet_id)} & self.wagers.keys():
                snapshot.wagers[key] = Wager(**self.wagers[key])
        snapshot.losses = {span: self.read_losses(span) for span in set(spans_to_read(snapshot, claims))}
        return snapshot

    def read_losses(self, span):
        stored = self.losses[span.player_id]
        start, end = (bisect_left(stored, (time_us,)) for time_us in span[1:])
        if end - start > ROUNDS_A_PAGE:
            return Losses(list(stored[start : start + ROUNDS_A_PAGE]), stored[start + ROUNDS_A_PAGE].time_us)
        return Losses(list(stored[start:end]), span.end_us)

    def write(self, decision):
        for row in map(to_row, decision.players):
            self.rows[row["player_id"]] = [row[name] for name in COLUMNS]
        for wager in decision.wagers:
            self.wagers[wager.key], self.due[wager.key] = dict(vars(wager)), True
            if wager.due_us is None:
                del self.due[wager.key]
        for receipt in decision.receipts:
            record = receipt.record
            kind = ROUND if record["type"] in ROUNDS else record["type"]
            if record.get("request_id"):
                self.made[kind, record["player_id"], record["request_id"]] = receipt
            if kind == ROUND:
                self.losses[record["player_id"]] = (*self.losses[record["player_id"]][-400:], loss_of(record))


class Simulation:
    """A task is an order, and what to do with its result once that is committed: `then(result, now, is_heard)`."""

    def __init__(self, seed):
        self.random, self.model, self.database = Random(seed), Model(), Database()
        self.now_us, self.incarnation, self.orders, self.seen = 10**15, 0, 0, Counter()
        self._under_way, self._waiting, self._slips = [], [], deque(maxlen=40)
        self._backup, self._rounds_since_backup = None, []

    def run(self, orders):
        while self.orders < orders:
            self.now_us += self.random.choice([1000, 10**6, DAY_US // 50, DAY_US // 5]) + self.random.randrange(10**6)
            if len(self._under_way) == REPLICAS or (self._under_way and self.random.random() < 0.5):
                self._end(self._under_way.pop(self.random.randrange(len(self._under_way))), self.random.random())
            else:
                tasks, self._waiting = self._waiting, []
                self._under_way.append(
                    self._begin(tasks + [self._any_task() for _ in range(self.random.randint(1, 6))])
                )
            if self.random.random() < 0.003:
                self._restore() if self._backup and self.random.random() < 0.5 else self._back_up()
        self._settle_the_wallet()
        return self

    def _begin(self, tasks):
        orders, held = [order for order, _ in tasks], {name for *_, locked, _ in self._under_way for name in locked}
        claims = [order.claim for order in orders]
        snapshot = self.database.read(claims, held, str(self.incarnation), self.now_us)
        return tasks, decide(orders, Setting(SECRETS, self.random.randbytes), snapshot), snapshot.players, self.now_us

    def _end(self, batch, luck=1.0):
        """The replica may crash before the commit, or after it and before anyone has heard."""
        tasks, decision, _, now_us = batch
        if luck < 0.03:
            self.seen["crash"] += 1
            return
        self.database.write(decision)
        self._rounds_since_backup += [each for each in decision.receipts if each.record["type"] in ROUNDS]
        for (order, then), result in zip(tasks, decision.results, strict=True):
            if result is LATER:
                self._waiting.append((order, then))
            else:
                self.orders += 1
                then(result, now_us, luck > 0.06)
            self.seen["later" if result is LATER else getattr(result, "cause", None) or type(result).__name__] += 1

    def _any_task(self):
        chance, name, model = self.random.random(), self.random.choice(PLAYERS), self.model
        if chance < 0.68 or not self._slips:
            return self._play(self._any_slip(name))
        if chance < 0.73:
            sent = self.random.choice(self._slips)
            order = play.CancelOrder(ORIGIN, sent.player_id, sent.request_id, "test")
            return order, lambda result, *_: model.cancel(sent.player_id, sent.request_id, result)
        if chance < 0.76:
            transfer = buy_in(name, 200, request_id=str(self.orders // 200))
            return accounts.TransferOrder(transfer), lambda result, *_: model.transfer(transfer, result)
        if chance < 0.81:
            amount, currency = self.random.choice([None, None, None, 300, 900]), self.random.choice(["", "EUR", "USD"])
            return self._limit(accounts.LimitOrder(name, self.random.choice(list(Period)), currency, amount, "test"))
        if chance < 0.812:
            order = accounts.ExclusionOrder(name, self.now_us + 9 * DAY_US, "test", "")
            return order, lambda result, *_: isinstance(result, Refusal) or model.exclude(order, result)
        if chance < 0.85 or not self.database.due:
            order = accounts.PlayerStatusOrder(name, self.random.random() < 0.05, "test", "why")
            return order, lambda result, *_: model.suspend(order, result)
        return self._take(self.random.choice(list(self.database.due)))

    def _any_slip(self, name):
        """Often an earlier one again, or another under its id."""
        chance, stakes = (
            self.random.random(),
            {self.random.choice(["player", "banker", "tie"]): self.random.choice([20, 200])},
        )
        if chance < 0.15 and self._slips:
            return self.random.choice(self._slips)
        request_id = str(self.random.getrandbits(60))
        if chance < 0.2 and self._slips:
            name, request_id = (earlier := self.random.choice(self._slips)).player_id, earlier.request_id
        self._slips.append(slip(name, request_id=request_id, table_id=self.random.choice(list(TABLES)), stakes=stakes))
        return self._slips[-1]

    def _play(self, sent):
        if sent.table_id != "euros":
            return play.PlayOrder(sent, TABLES[sent.table_id]), lambda result, now, _: self.model.play(
                sent, result, now
            )

        def bet(result, now, is_heard):
            self.model.open(sent, result, now)
            if is_heard and isinstance(result, Wager):
                answer = self._call_wallet(result, "bet")

                def closed(result, now, is_heard):
                    self.model.close(sent, answer, result, now)
                    for wager in getattr(result, "to_send", ()) if is_heard else ():
                        self._send(wager)

                self._waiting.append((wallet.CloseOrder(result, sent, TABLES["euros"], answer), closed))

        return wallet.OpenOrder(ORIGIN, sent, None, TABLES["euros"], None, waits=False), bet

    def _take(self, key):
        def taken(wager, now, is_heard):
            if wager:
                self.model.take(wager)
                if is_heard:
                    self._send(wager)

        return wallet.TakeOrder(key), taken

    def _send(self, wager):
        self._waiting.append((wallet.AnswerOrder(wager, self._call_wallet(wager, wager.ending)), lambda *_: None))

    def _call_wallet(self, wager, step):
        """It carries each transaction out once, and guards nothing else. It may fail before doing so, or after."""
        books, luck = self.database.books, self.random.random()
        if luck < 0.05:
            return Answer("failed")
        if (taken := books.get((*wager.key, "bet"))) is None and (step != "bet" or luck < 0.15):
            return Answer(
                "refused", status=WalletStatus.NOT_ENOUGH_MONEY if step == "bet" else WalletStatus.NO_SUCH_BET
            )
        books.setdefault((*wager.key, step), {"bet": -wager.staked, "win": wager.returned}.get(step, -(taken or 0)))
        return Answer(ACCEPTED, True) if luck < 0.95 else Answer("no answer")

    def _limit(self, order):
        def counted(result, now, _):
            if not isinstance(result, accounts.Uncounted):
                return self.model.set_limit(order, result, now)
            rounds = [each for each in self.database.losses[order.player_id] if each.time_us >= result.start_us]
            total = sum(each.amount for each in rounds[:-1] if each.currency == order.currency)
            last = rounds[-1] if rounds else Loss(END_OF_TIME_US, "", 0)
            return self._waiting.append(
                self._limit(replace(order, counted=accounts.Counted(result.start_us, total, last)))
            )

        return order, counted

    def _back_up(self):
        self._backup = self.database.copy(), {name: each.copy() for name, each in self.model.accounts.items()}
        self._rounds_since_backup = []

    def _restore(self):
        """As `recover` does, with the receipts of the lost rounds that were not at the wallet."""
        (self.database, kept), self._backup = self._backup, None
        self.model.accounts.clear()
        self.model.accounts.update(kept)
        self._under_way, self._waiting, self.incarnation = [], [], self.incarnation + 1
        lost = [each for each in self._rounds_since_backup if each.record["table_id"] != "euros"]
        self._end(self._begin([(accounts.LostRoundOrder(each), lambda *_: None) for each in lost]))
        self.orders -= len(lost)
        for record in (each.record for each in lost):
            self.model.accounts[record["player_id"]].fates.setdefault(record["request_id"], Cause.ROUND_LOST)
        self.seen["restore"] += 1

    def _settle_the_wallet(self):
        """Once all is sent, each player's money at the wallet has moved by just what their rounds came to."""
        self._under_way = []
        for _ in range(100):
            self.now_us += DAY_US
            tasks, self._waiting = self._waiting, []
            self._end(self._begin(tasks or [self._take(key) for key in self.database.due]))
        moved = Counter()
        for (name, *_), amount in self.database.books.items():
            moved[name] += amount
        assert not self.database.due
        assert {name: moved[name] for name in PLAYERS} == {
            name: self.model.accounts[name].euros_net for name in PLAYERS
        }
