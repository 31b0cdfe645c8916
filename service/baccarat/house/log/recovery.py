"""After a restore: finding what was lost, and putting that on record."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from baccarat.base.clock import now_us
from baccarat.base.text import check_author
from baccarat.evidence.files.documents import Document
from baccarat.evidence.findings import signed_recoveries
from baccarat.evidence.formats.events_v1 import MAX_ABANDONED
from baccarat.evidence.log.checkpoints import Checkpoint, abandons, tree_of
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import (
    CANCELLATION,
    LOSS_LIMIT,
    LOST_RECORD,
    PROTECTIONS,
    RECOVERY,
    REFUND,
    ROUND,
    ROUNDS,
    Record,
    id_of,
)
from baccarat.evidence.rounds import Round
from baccarat.game.terms import Wallet
from baccarat.house.keys.keyring import Keyring
from baccarat.house.keys.rotation import register_keys
from baccarat.house.tables import set_table_status
from baccarat.machine.accounts import LostRoundOrder, lost_record_fields, put_back
from baccarat.machine.decide import MAX_BATCH_ORDERS, Order
from baccarat.machine.play import CancelOrder
from baccarat.machine.refunds import RefundOrder
from baccarat.machine.state import Setting
from baccarat.machine.wagers import WalletTiming
from baccarat.store.batch import run_by_hand
from baccarat.store.errors import StoreError
from baccarat.store.location import Connection, Location, connect, transaction
from baccarat.store.migrate import check_schema
from baccarat.store.queries import log, offers, records, state, wagers
from baccarat.store.rewinding import Rewind, find_rewind, mend


@dataclass(slots=True)
class Damage:
    """What the database lacks of the evidence kept outside it, and no earlier recovery has put on record."""

    abandoned: list[Checkpoint] = field(default_factory=list)
    lost_rounds: list[Receipt] = field(default_factory=list)
    # Lost rounds whose request ids have been played or cancelled again, and lost cancellations whose ids have played.
    conflicts: list[Receipt] = field(default_factory=list)
    lost_others: list[Receipt] = field(default_factory=list)
    already_recorded: int = 0
    rewind: Rewind | None = None
    # Whether the database or a lost round shows a table at the operator's wallet.
    has_wallet: bool = False
    # The origin lines under which the log has been offered to witnesses.
    origin_lines: list[str] = field(default_factory=list)

    @property
    def without_receipt(self) -> int:
        """The records that only the log shows to be lost."""
        return len(self.rewind.lost - {id_of(each.record) for each in self.lost}) if self.rewind else 0

    @property
    def lost(self) -> list[Receipt]:
        return [*self.lost_rounds, *self.conflicts, *self.lost_others]


def find_damage(
    location: Location, keyring: Keyring, checkpoints: Iterable[Checkpoint], documents: Iterable[Document]
) -> Damage:
    """Changes nothing. The caller has checked the evidence's signatures."""
    damage, kept = Damage(), {each.root: each for each in checkpoints}
    missing: dict[str, Receipt] = {}
    with connect(location) as connection:
        with transaction(connection, snapshot=True):
            check_schema(connection)
            damage.rewind = find_rewind(connection, keyring)
            damage.has_wallet = bool(wagers.currencies(connection))
            damage.origin_lines = offers.list_lines(connection)
        if (origin := state.read_origin(connection)) not in (None, keyring.origin):
            raise StoreError(f"wrong keys: they are for {keyring.origin}, but this database belongs to {origin}")
        for run in _runs(documents):
            kept |= {each.proof.checkpoint.root: each.proof.checkpoint for each in run if each.proof}
            wanted = {(each.receipt.record["type"], id_of(each.receipt.record)): each.receipt for each in run}
            stored = records.receipts_by_id(connection, keyring.origin, wanted)
            missing |= {key[1]: receipt for key, receipt in wanted.items() if key not in stored}
        if rewind := damage.rewind:
            kept[rewind.head.root] = rewind.head
        damage.abandoned = [
            each
            for each in kept.values()
            if (rewind and each.size > rewind.size) or _find_break(connection, keyring, each)
        ]
        # A lost loss record stands for the record that it kept.
        for loss in [each.record for each in missing.values() if each.record["type"] == LOST_RECORD]:
            missing[loss["lost_record_id"]] = Receipt.parse(loss["receipt"])
        for record_id, receipt in sorted(missing.items()):
            if records.find_receipt(connection, keyring.origin, LOST_RECORD, lost_record_id=record_id):
                damage.already_recorded += 1
            elif _is_overtaken(connection, receipt.record):
                damage.conflicts.append(receipt)
            else:
                (damage.lost_rounds if receipt.record["type"] in ROUNDS else damage.lost_others).append(receipt)
    damage.has_wallet |= any(Round.from_receipt(each).rules.wallet is Wallet.OPERATOR for each in damage.lost_rounds)
    if len(damage.abandoned) > MAX_ABANDONED:
        raise ValueError(f"a recovery abandons at most {MAX_ABANDONED:,} checkpoints; give fewer files at a time")
    return damage


def record_recovery(
    location: Location,
    keyring: Keyring,
    damage: Damage,
    actor: str,
    reason: str,
    timing: WalletTiming,
    *,
    close: bool = False,
) -> Receipt:
    """Retire every open commitment, log the break and each loss, and bar the lost request ids, in one transaction.

    Lost cancellations, refunds, exclusions and limits hold again. The operator's wallet is frozen until it is
    reconciled.
    """
    check_author(actor, reason)
    orders: list[Order[Any]] = [LostRoundOrder(each) for each in damage.lost_rounds]
    for other in (each.record for each in damage.lost_others):
        # A host has refunded on the strength of a cancellation, so it must still hold.
        if other["type"] == CANCELLATION:
            orders.append(CancelOrder(keyring.origin, other["player_id"], other["request_id"], actor))
        elif other["type"] == REFUND:
            orders.append(RefundOrder.again(other, actor))
    with connect(location) as connection, transaction(connection):
        state.check_durable(connection)
        register_keys(connection, keyring)
        state.renew_epoch(connection)
        state.make_way_for(connection, damage.lost)
        mend(connection, keyring, damage.rewind)
        receipt = keyring.sign_event(
            RECOVERY,
            now_us(),
            abandoned=[tree_of(each) for each in damage.abandoned],
            lost_records=len(damage.lost) + damage.without_receipt,
            actor=actor,
            reason=reason,
        )
        unbarred = (lost_record_fields(each, bars=False) for each in (*damage.conflicts, *damage.lost_others))
        log.add_records(
            connection, [receipt, *(keyring.sign_event(LOST_RECORD, now_us(), **each) for each in unbarred)]
        )
        if close:
            set_table_status(connection, keyring, None, False, actor, reason)
        # Thawed for this transaction alone, so that a lost cancellation can end its wager.
        wagers.set_frozen(connection, frozen=False)
        orders += _protect_again(connection, keyring.origin, damage, actor)
        run_by_hand(connection, Setting(keyring, os.urandom, timing=timing), orders)
        wagers.set_frozen(connection, frozen=True)
        log.seal_all(connection, keyring, None)
    return receipt


def check_kept(connection: Connection, keyring: Keyring, kept: Sequence[Checkpoint]) -> None:
    """Raise `LogBroken` unless the log extends each checkpoint, or a recovery has given that one up."""
    for checkpoint in kept:
        if fault := _find_break(connection, keyring, checkpoint):
            recoveries = signed_recoveries(records.all_receipts(connection, keyring.origin, RECOVERY), keyring.trusted)
            if not any(abandons(recovery, checkpoint) for recovery in recoveries):
                raise log.LogBroken(fault)


def _protect_again(connection: Connection, origin: str, damage: Damage, actor: str) -> Iterator[Order[Any]]:
    lost: defaultdict[str, list[Record]] = defaultdict(list)
    for record in (each.record for each in damage.lost_others if each.record["type"] in PROTECTIONS):
        lost[record["player_id"]].append(record)
    for player_id, changes in lost.items():
        kept = [each.record for each in records.all_receipts(connection, origin, LOSS_LIMIT, player_id=player_id)]
        yield from put_back(changes, kept, now_us(), actor)


def _is_overtaken(connection: Connection, lost: Record) -> bool:
    """Whether the record's request id has met another fate since the restore."""
    others = (ROUND, CANCELLATION) if lost["type"] in ROUNDS else {CANCELLATION: (ROUND,)}.get(lost["type"], ())
    slip = {name: lost.get(name) for name in ("player_id", "request_id")}
    return any(records.find_receipt(connection, lost["origin"], each, **slip) for each in others)


def _find_break(connection: Connection, keyring: Keyring, kept: Checkpoint) -> str | None:
    if log.read_head_text(connection) is None:
        return f"the database has no log, but once had {kept.size:,} records" if kept.size else None
    return log.find_break(connection, kept, log.read_head(connection, keyring.trusted, None))


def _runs(documents: Iterable[Document]) -> Iterator[list[Document]]:
    remaining = iter(documents)
    return iter(lambda: list(islice(remaining, MAX_BATCH_ORDERS)), [])
