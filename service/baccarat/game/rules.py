"""The rules that a round is played under, and settlement in whole credits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from baccarat.base.refusals import Cause, Refusal
from baccarat.game.games import punto_banco, three_card
from baccarat.game.outcome import Outcome, Winner
from baccarat.game.shuffle import MAX_CARDS_DEALT, shuffle
from baccarat.game.slip import SPOTS, Bet, Spot

BASIS_POINTS = 10_000
MAX_DECKS = 8
# Every JSON reader holds whole numbers below this exactly.
MONEY_LIMIT = 2**53


class Game(StrEnum):
    THREE_CARD = "three-card"
    PUNTO_BANCO = "punto-banco"


class Wallet(StrEnum):
    """Who keeps the money: the caller's backend, or this service."""

    HOST = "host"
    CREDITS = "credits"


class Result(StrEnum):
    WIN = "win"
    LOSE = "lose"
    PUSH = "push"


GAMES = {Game.THREE_CARD: three_card, Game.PUNTO_BANCO: punto_banco}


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

    def __getitem__(self, spot: Spot) -> Price:
        price: Price = getattr(self, spot)
        return price


@dataclass(frozen=True, slots=True)
class Payout:
    """What became of one bet. `returned` includes the stake."""

    spot: Spot
    stake: int
    result: Result
    commission: int
    returned: int

    @property
    def won(self) -> int:
        """The win before commission."""
        return self.returned + self.commission - self.stake if self.result is Result.WIN else 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    game: Game
    decks: int
    wallet: Wallet
    min_stake: int
    max_stake: int
    stake_step: int
    paytable: Paytable

    def deal(self, server_seed: bytes, client_seed: str) -> Outcome:
        outcome: Outcome = GAMES[self.game].play(shuffle(server_seed, client_seed, self.decks, MAX_CARDS_DEALT))
        return outcome

    def settle(self, stakes: Mapping[Spot, int], winner: Winner) -> tuple[Payout, ...]:
        """A payout for each staked spot, in the order Player, Banker, Tie."""
        return tuple([self.pay(spot, stakes[spot], winner) for spot in SPOTS if spot in stakes])

    def pay(self, spot: Spot, stake: int, winner: Winner) -> Payout:
        result = result_of(spot, winner)
        if result is Result.LOSE:
            return Payout(spot, stake, result, 0, 0)
        if result is Result.PUSH:
            return Payout(spot, stake, result, 0, stake)
        price = self.paytable[spot]
        won = stake * price.pays
        commission, fraction = divmod(won * price.commission_bps, BASIS_POINTS)
        if fraction:
            raise ValueError(f"the commission on a stake of {stake} on {spot} is not a whole number")
        return Payout(spot, stake, result, commission, stake + won - commission)

    def check_stakes(self, bets: Sequence[Bet]) -> None:
        """Refuse a stake outside the limits or off the step. Stakes are never clamped."""
        for index, bet in enumerate(bets):
            if bet.stake < self.min_stake:
                cause, fault = Cause.STAKE_BELOW_MINIMUM, f"below the table's minimum of {self.min_stake}"
            elif bet.stake > self.max_stake:
                cause, fault = Cause.STAKE_ABOVE_MAXIMUM, f"above the table's maximum of {self.max_stake}"
            elif bet.stake % self.stake_step:
                cause, fault = (
                    Cause.STAKE_OFF_STEP,
                    f"not a multiple of the table's step of {self.stake_step}",
                )
            else:
                continue
            raise Refusal(cause, f"the stake of {bet.stake} on {bet.spot} is {fault}", f"bets[{index}].stake")


def result_of(spot: str, winner: str) -> Result:
    """When the hands tie, stakes on Player and Banker are handed back."""
    if spot == winner:
        return Result.WIN
    return Result.PUSH if winner == Winner.TIE else Result.LOSE
