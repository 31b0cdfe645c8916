"""Deciding a batch: each order in turn reads the snapshot, and adds records to it."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from baccarat.base.clock import format_time, new_id
from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.canonical import BadEvidence
from baccarat.evidence.keys import SigningKey
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import COMMITMENT, ROUND, ROUNDS, TRANSFER, apply, check_record
from baccarat.evidence.rounds import Round
from baccarat.game.shuffle import commit
from baccarat.game.transfer import Transfer, TransferKind
from baccarat.machine.limits import Behind, catch_up
from baccarat.machine.state import Claim, Decision, Player, Setting, Snapshot
from baccarat.machine.wagers import Wager

MAX_BATCH_ORDERS = 500
SALT_BYTES = 16
WELCOME_REQUEST_ID = "baccarat:welcome"
# In place of an order's result: it was not carried out, and belongs in a later batch. Either another transaction holds
# its player, or their limits need more rounds than one batch reads.
LATER = object()

T_co = TypeVar("T_co", covariant=True)


class Order(Protocol[T_co]):
    """Something to do for one player, with their row locked."""

    @property
    def claim(self) -> Claim: ...

    def carry_out(self, batch: "Batch") -> T_co:
        """Do it, or raise `Refusal` before changing any money or seed."""


def decide(orders: Sequence[Order[Any]], setting: Setting, snapshot: Snapshot) -> Decision:
    """Each order gives its result, its `Refusal` or `LATER`."""
    batch = Batch(setting, snapshot)
    counting = {order.claim.player_id for order in orders if order.claim.counts_losses}
    for player in snapshot.players.values():
        if player.incarnation != snapshot.incarnation:
            batch.announce(player)
        # What has been counted is stored even if the player's orders are refused, so it is read only once.
        if player.protection and player.player_id in counting and catch_up(player, snapshot.now_us, snapshot.losses):
            batch.changed[player.player_id] = player
    results: list[Any] = []
    for order in orders:
        try:
            results.append(LATER if order.claim.player_id in snapshot.held else order.carry_out(batch))
        except Refusal as refusal:
            # Its traceback would keep the whole batch alive.
            results.append(refusal.with_traceback(None))
        except Behind:
            # The player's later orders wait too, so that none overtakes this one.
            snapshot.held.add(order.claim.player_id)
            results.append(LATER)
    return Decision(results, list(batch.changed.values()), list(batch.wagers.values()), batch.receipts)


class Batch:
    """What orders see and change: the snapshot, with all that the batch's earlier orders have added."""

    def __init__(self, setting: Setting, snapshot: Snapshot) -> None:
        self.setting, self.snapshot, self.timing = setting, snapshot, setting.timing
        self.players, self.now_us = snapshot.players, snapshot.now_us
        self.receipts: list[Receipt] = []
        self.changed: dict[str, Player] = {}
        self.wagers: dict[tuple[str, str], Wager] = {}
        self._time_us = snapshot.now_us
        self._by_request: dict[tuple[str, str, object], Receipt] = {}
        self._announcements: dict[tuple[str, object], Receipt] = {}
        for receipt in snapshot.receipts:
            self._index(receipt)

    def add(self, player: Player, receipt: Receipt) -> Receipt:
        apply(player, receipt.record)
        self.receipts.append(receipt)
        self.changed[player.player_id] = player
        self._index(receipt)
        return receipt

    def add_event(self, player: Player, record_type: str, time_us: int | None = None, /, **fields: object) -> Receipt:
        """Sign and add a record of any type but a round."""
        key, random = self.setting.secrets.signing_key, self.setting.random_bytes
        fields = {"player_id": player.player_id, **fields}
        return self.add(player, sign_event(key, record_type, time_us or self._tick(), random, **fields))

    def add_transfer(self, player: Player, transfer: Transfer) -> Receipt:
        return self.add_event(
            player,
            TRANSFER,
            request_id=transfer.request_id,
            kind=str(transfer.kind),
            change=transfer.change,
            balance=player.balance + transfer.change,
            corrected_round_id=transfer.round_id,
            actor=transfer.actor,
            reason=transfer.reason,
        )

    def save(self, wager: Wager) -> None:
        self.wagers[wager.key] = self.snapshot.wagers[wager.key] = wager
        player = self.players[wager.player_id]
        if (wager.ending is None) != (player.open_bet_id == wager.bet_id):
            player.open_bet_id = None if wager.ending else wager.bet_id
            self.changed[player.player_id] = player

    def next_time(self, player: Player) -> int:
        """The time for the player's next record: after their rounds, even if the clock has stepped back."""
        return max(self._tick(), player.last_played_us + 1)

    def find(self, record_type: str, player_id: str, request_id: str) -> Receipt | None:
        """The record of that type which a claimed request id has made. `ROUND` stands for either version."""
        return self._by_request.get((record_type, player_id, request_id))

    def find_round(self, player_id: str, request_id: str) -> Round | None:
        receipt = self.find(ROUND, player_id, request_id)
        return read_round(receipt) if receipt else None

    def open_wager(self, player: Player) -> Wager | None:
        return self.snapshot.wagers.get((player.player_id, player.open_bet_id)) if player.open_bet_id else None

    def announcement(self, player: Player) -> Receipt | None:
        """The record that signs the player's open commitment, if a claim wanted it."""
        return self._announcements.get((player.player_id, player.commitment))

    def open_seed(self, player: Player) -> bytes:
        """The seed behind the player's open commitment."""
        seed = self._derive_seed(player, player.next_number)
        if commit(seed) != player.commitment:
            raise Refusal(Cause.RECORD_DAMAGED, "the player's stored salt does not match their commitment")
        return seed

    def draw_seed(self, player: Player, number: int) -> str:
        """Draw the seed for the player's round of that number. Gives its commitment, which a record must announce."""
        player.salt = self.setting.random_bytes(SALT_BYTES).hex()
        player.seed_key_id, player.incarnation = self.setting.secrets.seed_key_id, self.snapshot.incarnation
        return commit(self._derive_seed(player, number))

    def announce(self, player: Player) -> None:
        """Seat a new player, or retire a commitment whose seed may have been seen before a restore."""
        retired, number = player.commitment, player.next_number
        commitment = self.draw_seed(player, number)
        self.add_event(player, COMMITMENT, number=number, commitment=commitment, retired_commitment=retired)
        if retired is None and (amount := self.setting.welcome_credits):
            gift = Transfer(
                request_id=WELCOME_REQUEST_ID,
                player_id=player.player_id,
                kind=TransferKind.BUY_IN,
                amount=amount,
                reason="play credits for a new player",
                actor="demo",
            )
            self.add_transfer(player, gift)

    def _tick(self) -> int:
        """The database's time, different for each record so that they sort in their order."""
        self._time_us += 1
        return self._time_us

    def _index(self, receipt: Receipt) -> None:
        record = receipt.record
        kind = ROUND if record["type"] in ROUNDS else record["type"]
        self._by_request[kind, record["player_id"], record.get("request_id")] = receipt
        if announced := record.get("next_commitment") or record.get("commitment"):
            self._announcements[record["player_id"], announced] = receipt

    def _derive_seed(self, player: Player, number: int) -> bytes:
        key_id, incarnation = str(player.seed_key_id), self.snapshot.incarnation
        seed = self.setting.secrets.server_seed(key_id, str(player.salt), incarnation, number, player.player_id)
        if seed is None:
            message = f"this replica does not have seed key {key_id} yet; send the same request again"
            raise Refusal(Cause.SEED_KEY_MISSING, message)
        return seed


def sign_event(
    key: SigningKey, record_type: str, time_us: int, random_bytes: Callable[[int], bytes], /, **fields: object
) -> Receipt:
    """Make and sign a record of any type but a round."""
    head = {"type": record_type, "origin": key.verifier.origin, "record_id": new_id(time_us, random_bytes)}
    return Receipt.sign({**head, "recorded_at": format_time(time_us), **fields}, key)


def read_round(stored: Receipt) -> Round:
    try:
        check_record(stored.record)
    except BadEvidence as bad:
        raise Refusal(Cause.RECORD_DAMAGED, f"round {stored.record['round_id']} is damaged: {bad}") from None
    return Round.from_receipt(stored)
