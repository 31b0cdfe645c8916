"""A refund gives back what a player lost on one round, once. The round stays as it is."""

from dataclasses import dataclass, replace
from enum import StrEnum

from baccarat.base.refusals import Cause, Refusal
from baccarat.evidence.formats.fields import Record
from baccarat.evidence.receipts import Receipt
from baccarat.evidence.records import REFUND
from baccarat.evidence.rounds import Round
from baccarat.game.terms import Wallet
from baccarat.machine.decide import Batch
from baccarat.machine.play import check_balance
from baccarat.machine.state import Claim
from baccarat.machine.wagers import Ending, Step, Wager, bet_id_of, id_of_step

# The fields of a refund's record that follow from its round, and from who pays.
_FACTS = ("player_id", "request_id", "refunded_round_id", "table_id", "wallet", "currency", "decimals", "amount")


class Payer(StrEnum):
    CREDITS = "credits"
    # The service sends it to the operator's wallet, as a further win for the round's bet.
    WALLET = "wallet"
    # It is only recorded, and the operator must pay it.
    OPERATOR = "operator"


@dataclass(frozen=True, slots=True)
class Refund:
    """`payment` is what the operator's wallet is told, if that pays. `repeated`: the round was already refunded."""

    receipt: Receipt
    payment: Wager | None
    repeated: bool = False

    @property
    def amount(self) -> int:
        return int(self.receipt.record["amount"])

    @property
    def payer(self) -> Payer:
        return Payer(self.receipt.record["payer"])


class RefundOrder:
    def __init__(self, facts: Record, payer: Payer, actor: str, reason: str, *, needs_round: bool = True) -> None:
        self._facts, self._payer, self._needs_round = {name: facts[name] for name in _FACTS}, payer, needs_round
        self._payment_id, self._author = payment_id_of(facts), {"actor": actor, "reason": reason}
        self.claim = Claim(
            facts["player_id"],
            earlier=(REFUND, facts["request_id"]),
            round_id=facts["refunded_round_id"],
            wants_corrections=True,
            bet_id=id_of_step(self._payment_id, Step.BET),
            wants_payment=True,
        )

    @classmethod
    def of(cls, played: Round, actor: str, reason: str, *, wallet_pays: bool) -> "RefundOrder":
        if played.net >= 0:
            message = f"round {played.round_id} lost nothing, so there is nothing to give back"
            raise Refusal(Cause.NOT_REFUNDABLE, message, "round_id")
        record, wallet = played.receipt.record, played.terms.wallet
        unit = {"currency": record["rules"].get("currency"), "decimals": record["rules"].get("decimals", 0)}
        facts = {**record, **unit, "refunded_round_id": played.round_id, "wallet": str(wallet), "amount": -played.net}
        elsewhere = Payer.WALLET if wallet is Wallet.OPERATOR and wallet_pays else Payer.OPERATOR
        return cls(facts, Payer.CREDITS if wallet is Wallet.CREDITS else elsewhere, actor, reason)

    @classmethod
    def again(cls, lost: Record, actor: str) -> "RefundOrder":
        """Puts back one that a restore lost. Only with credits does losing the round undo its loss too."""
        payer = Payer(lost["payer"])
        return cls(lost, payer, actor, lost["reason"], needs_round=payer is Payer.CREDITS)

    def carry_out(self, batch: Batch) -> Refund:
        facts, player, round_id = self._facts, batch.players[self.claim.player_id], self.claim.round_id
        if earlier := batch.find(REFUND, player.player_id, facts["request_id"]):
            if earlier.record["refunded_round_id"] != round_id:
                message = f"a restore lost a round with the request id of round {round_id}, and that one was refunded"
                raise Refusal(Cause.NOT_REFUNDABLE, f"{message}; settle this one by hand", "round_id")
            payment = batch.snapshot.wagers.get((player.player_id, self._payment_id))
            return Refund(earlier, payment and replace(payment, session=None), repeated=True)
        known = [each.record for each in (*batch.snapshot.receipts, *batch.receipts)]
        if self._needs_round and not any(each.get("round_id") == round_id for each in known):
            raise Refusal(Cause.ROUND_NOT_FOUND, f"a restore has lost round {round_id}", "round_id")
        if any(each.get("corrected_round_id") == round_id for each in known):
            message = f"a correction already names round {round_id}, so it has been put right once"
            raise Refusal(Cause.NOT_REFUNDABLE, message, "round_id")
        balance = None
        if self._payer is Payer.CREDITS:
            check_balance(player, takes=0, gives=facts["amount"], field="round_id")
            balance = player.balance + facts["amount"]
        paying = {"payer": str(self._payer), "payment_id": self._payment_id, "balance": balance}
        receipt = batch.add_event(player, REFUND, batch.next_time(player), **facts, **paying, **self._author)
        return Refund(receipt, self._queue_payment(batch) if self._payer is Payer.WALLET else None)

    def _queue_payment(self, batch: Batch) -> Wager:
        payment = Wager(
            **{name: self._facts[name] for name in ("player_id", "request_id", "table_id", "currency", "decimals")},
            bet_id=str(self.claim.bet_id),
            round_id=self.claim.round_id,
            ending=Ending.REFUND,
            staked=0,
            returned=self._facts["amount"],
            opened_us=batch.now_us,
            due_us=batch.now_us,
        )
        batch.save(payment)
        return replace(payment)


def payment_id_of(refund: Record) -> str:
    """It follows from the round, so that whoever pays does so once. At the operator's wallet it leads to the bet."""
    named_by = "request_id" if refund["wallet"] == Wallet.OPERATOR else "refunded_round_id"
    return id_of_step(bet_id_of(refund["origin"], refund["player_id"], refund[named_by]), Step.REFUND)
