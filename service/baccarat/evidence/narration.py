"""A round in plain language: each card, why a side drew or stood, what decided it, and the money."""

from dataclasses import dataclass

from baccarat.evidence.formats import account_v1
from baccarat.evidence.records import ROUND
from baccarat.evidence.rounds import Round
from baccarat.game.games.lines import WIN, show_name, show_price
from baccarat.game.money import show_amount
from baccarat.game.terms import Payout, Result, Terms


@dataclass(frozen=True, slots=True)
class Account:
    """Sentences made from a round's cards, spots and numbers alone; they hold no user's text."""

    deal: tuple[str, ...]
    decision: str
    payouts: tuple[str, ...]
    total: str

    def lines(self) -> list[str]:
        return [*self.deal, self.decision, *self.payouts, self.total]


def narrate(played: Round) -> Account:
    if played.receipt.record["type"] == ROUND:
        payouts = tuple(map(account_v1.tell_payout, played.payouts))
        total = account_v1.tell_total(played.total_staked, played.total_returned)
    else:
        payouts = tuple(_tell_payout(payout, played.terms) for payout in played.payouts)
        staked, returned = (show_amount(each, played.currency) for each in (played.total_staked, played.total_returned))
        total = (
            f"In all: {staked} staked, {returned} returned, net {show_amount(played.net, played.currency, sign=True)}."
        )
    deal = tuple(account_v1.tell_deal(played.rules.game, played.outcome))
    return Account(deal, account_v1.tell_decision(played.outcome), payouts, total)


def _tell_payout(payout: Payout, terms: Terms) -> str:
    amounts = (payout.stake, payout.won, payout.commission, payout.returned)
    stake, won, commission, returned = (show_amount(each, terms.currency) for each in amounts)
    bet = f"Bet on {show_name(payout.spot)}"
    if payout.result is Result.LOSE:
        return f"{bet} loses: {stake} staked, {returned} returned."
    line = f" ({show_name(payout.line).lower()})" if payout.line and payout.line not in (WIN, payout.result) else ""
    if payout.result is Result.PUSH:
        return f"{bet} is handed back{line}: {stake} staked, {returned} returned."
    # A doctored record may name a spot or a line that its terms lack.
    lines = terms.by_spot[payout.spot].lines if payout.spot in terms.by_spot else ()
    price = next((f" at {show_price(each.price)}" for each in lines if each.name == payout.line), "")
    kept = f" − {commission} commission" if payout.commission else ""
    return f"{bet} wins{line}{price}: {stake} staked + {won} won{kept} = {returned}."
