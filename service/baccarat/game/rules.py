"""The rules of a plain table, which writes version 1 records: three spots, whole prices and no currency."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from baccarat.game.games.lines import PUSH, WIN, line
from baccarat.game.games.registry import Game
from baccarat.game.outcome import Outcome, Winner
from baccarat.game.slip import SPOTS, Bet, Spot
from baccarat.game.terms import Payout, Result, SpotTerms, Terms, Wallet


@dataclass(frozen=True, slots=True)
class Price:
    """A winning spot pays `pays` to 1, less `commission_bps` / 10,000 of the win."""

    pays: int
    commission_bps: int = 0


@dataclass(frozen=True, slots=True)
class Paytable:
    player: Price
    banker: Price
    tie: Price

    def __getitem__(self, spot: str) -> Price:
        price: Price = getattr(self, spot)
        return price


@dataclass(frozen=True, kw_only=True)
class Rules:
    game: Game
    decks: int
    wallet: Wallet
    min_stake: int
    max_stake: int
    stake_step: int
    paytable: Paytable

    @cached_property
    def terms(self) -> Terms:
        """The same rules as spots and lines, which is how they are played."""
        spots = tuple(map(self._spot_terms, SPOTS))
        return Terms(game=self.game, decks=self.decks, wallet=self.wallet, currency=None, spots=spots)

    def deal(self, server_seed: bytes, client_seed: str) -> Outcome:
        return self.terms.deal(server_seed, client_seed)

    def settle(self, stakes: Mapping[Spot, int], winner: Winner) -> tuple[Payout, ...]:
        """A payout for each staked spot, in the order Player, Banker, Tie."""
        return tuple([self.pay(spot, stakes[spot], winner) for spot in SPOTS if spot in stakes])

    def pay(self, spot: Spot, stake: int, winner: Winner) -> Payout:
        return self.terms.by_spot[spot].pay(stake, frozenset({("winner", str(winner))}))

    def check_stakes(self, bets: Sequence[Bet]) -> None:
        self.terms.check_stakes(bets)

    def _spot_terms(self, spot: Spot) -> SpotTerms:
        price = self.paytable[spot]
        win = line(WIN, price.pays, winner=str(spot))
        return SpotTerms(
            spot=spot,
            min_stake=self.min_stake,
            max_stake=self.max_stake,
            stake_step=self.stake_step,
            commission_bps=price.commission_bps,
            lines=(win,) if spot is Spot.TIE else (win, line(PUSH, 0, winner="tie")),
        )


def plainest(terms: Terms) -> Rules | Terms:
    """The terms as `Rules`, unless they use something that version 1 lacks."""
    limits = {(each.min_stake, each.max_stake, each.stake_step) for each in terms.spots}
    prices = [{line.price for line in each.lines if line.name != PUSH} for each in terms.spots]
    is_whole = all(len(each) == 1 and min(each).denominator == 1 and min(each) > 0 for each in prices)
    if terms.currency or tuple(terms.by_spot) != SPOTS or len(limits) > 1 or not is_whole:
        return terms
    paytable = (Price(int(min(pays)), each.commission_bps) for pays, each in zip(prices, terms.spots, strict=True))
    return Rules(
        game=terms.game,
        decks=terms.decks,
        wallet=terms.wallet,
        min_stake=terms.min_stake,
        max_stake=terms.max_stake,
        stake_step=terms.spots[0].stake_step,
        paytable=Paytable(*paytable),
    )


def result_of(spot: str, winner: str) -> Result:
    """When the hands tie, stakes on Player and Banker are handed back."""
    if spot == winner:
        return Result.WIN
    return Result.PUSH if winner == Winner.TIE else Result.LOSE
