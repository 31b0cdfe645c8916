"""Reading refunds. Only a batch writes them, with their player locked."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, except_, select

from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import REFUND, TRANSFER
from baccarat.game.terms import Wallet
from baccarat.machine.refunds import Payer, Refund
from baccarat.machine.wagers import Step, id_of_step
from baccarat.store import schema
from baccarat.store.queries import players, records, wagers
from baccarat.store.statements import among_pairs

_refunds = schema.refunds.c


def find(connection: Connection, origin: str, player_id: str, request_id: str) -> Refund | None:
    """That of the round which a request id played."""
    receipt = players.find_request(connection, origin, player_id, request_id, REFUND)
    return with_payments(connection, [receipt])[0] if receipt else None


def with_payments(connection: Connection, receipts: Sequence[Receipt]) -> list[Refund]:
    keys = [(each.record["player_id"], each.record["payment_id"]) for each in receipts]
    found = wagers.find_payments(connection, [(player_id, id_of_step(each, Step.BET)) for player_id, each in keys])
    payments = {each.key: each for each in found}
    for payment in payments.values():
        payment.session = None
    return [Refund(receipt, payments.get(key)) for receipt, key in zip(receipts, keys, strict=True)]


def find_corrections(connection: Connection, origin: str, rounds: Collection[tuple[str, object]]) -> list[Receipt]:
    """The transfers that name any of these players' rounds."""
    wanted = among_pairs(schema.transfers.c["player_id", "corrected_round_id"], rounds)
    return records.read_receipts(connection, origin, TRANSFER, records.select_records(TRANSFER).where(*wanted))


def at_operators_wallet(connection: Connection) -> Sequence[Row[Any]]:
    return connection.execute(select(schema.refunds).where(_refunds.wallet == Wallet.OPERATOR.value)).all()


def find_unmatched(connection: Connection) -> Iterator[str]:
    """The id of each round whose refund's payment is missing, differs from its record, or has no record."""
    recorded = select(*_refunds["refunded_round_id", "player_id", "request_id", "currency", "amount"])
    recorded = recorded.where(_refunds.payer == Payer.WALLET.value)
    queued = select(*schema.refund_payments.c["round_id", "player_id", "request_id", "currency", "returned"])
    either = (except_(*sides) for sides in ((recorded, queued), (queued, recorded)))
    return iter(sorted({str(round_id) for query in either for round_id in connection.scalars(query)}))
