"""A round in plain language: each card, why a side drew or stood, what decided it, and the money."""

from dataclasses import dataclass

from baccarat.evidence.formats import account_v1
from baccarat.evidence.rounds import Round


@dataclass(frozen=True, slots=True)
class Account:
    """Sentences made from a round's cards and numbers alone; they hold no user's text."""

    deal: tuple[str, ...]
    decision: str
    payouts: tuple[str, ...]
    total: str

    def lines(self) -> list[str]:
        return [*self.deal, self.decision, *self.payouts, self.total]


def narrate(played: Round) -> Account:
    return Account(
        tuple(account_v1.tell_deal(played.rules.game, played.outcome)),
        account_v1.tell_decision(played.outcome),
        tuple(map(account_v1.tell_payout, played.payouts)),
        account_v1.tell_total(played.total_staked, played.total_returned),
    )
