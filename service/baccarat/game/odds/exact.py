"""Exact odds, from counting every deal with the rules that play uses."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from types import MappingProxyType

from baccarat.game.cards import DECK, FACES, VALUE, Card
from baccarat.game.games import punto_banco, three_card
from baccarat.game.outcome import Winner, higher
from baccarat.game.rules import BASIS_POINTS, Game, Rules
from baccarat.game.slip import Spot


@dataclass(frozen=True, slots=True)
class SpotOdds:
    """Per credit staked. `expected_return` includes the stake, so the house edge is 1 less it."""

    win_chance: Fraction
    push_chance: Fraction
    expected_return: Fraction
    variance: Fraction

    @property
    def house_edge(self) -> Fraction:
        return 1 - self.expected_return

    @property
    def standard_deviation(self) -> float:
        return math.sqrt(self.variance)


def spot_odds(rules: Rules, spot: Spot) -> SpotOdds:
    chance = chances(rules.game, rules.decks)
    return SpotOdds(
        win_chance=chance[Winner(spot.value)],
        push_chance=Fraction(0) if spot is Spot.TIE else chance[Winner.TIE],
        expected_return=_mean_return(rules, spot),
        variance=covariance(rules, spot, spot),
    )


def covariance(rules: Rules, first: Spot, second: Spot) -> Fraction:
    """How the returns on one credit at each of two spots move together in one round."""
    both = sum(
        chance * unit_return(rules, first, winner) * unit_return(rules, second, winner)
        for winner, chance in chances(rules.game, rules.decks).items()
    )
    return both - _mean_return(rules, first) * _mean_return(rules, second)


def chances(game: Game, decks: int) -> dict[Winner, Fraction]:
    counts = count_deals(game, decks)
    return {winner: Fraction(counts[winner], sum(counts.values())) for winner in Winner}


@cache
def count_deals(game: Game, decks: int) -> Mapping[Winner, int]:
    """How many deals each side wins: of pairs of hands in three-card, of six-card sequences otherwise."""
    count = _count_three_card if game is Game.THREE_CARD else _count_punto_banco
    return MappingProxyType(count(decks))


def unit_return(rules: Rules, spot: Spot, winner: Winner) -> Fraction:
    """What one credit on the spot returns when that side wins."""
    # Any commission is whole on this stake.
    return Fraction(rules.pay(spot, BASIS_POINTS, winner).returned, BASIS_POINTS)


def _mean_return(rules: Rules, spot: Spot) -> Fraction:
    each = chances(rules.game, rules.decks).items()
    return sum((chance * unit_return(rules, spot, winner) for winner, chance in each), Fraction(0))


def _count_three_card(decks: int) -> Counter[Winner]:
    # One card stands for all that have its value and are, like it, a face or not.
    stand_ins = {(VALUE[card], card in FACES): card for card in DECK}
    shoe: Counter[Card] = Counter(stand_ins[VALUE[card], card in FACES] for card in DECK * decks)
    hands = [
        (three_card.hand(cards), tuple(Counter(cards).items()))
        for cards in itertools.combinations_with_replacement(shoe, 3)
    ]
    counts: Counter[Winner] = Counter()
    for player, player_cards in hands:
        player_ways = math.prod(math.comb(shoe[card], copies) for card, copies in player_cards)
        left = shoe - Counter(player.cards)
        for banker, banker_cards in hands:
            ways = player_ways
            for card, copies in banker_cards:
                ways *= math.comb(left[card], copies)
            counts[three_card.decide(player, banker)[0]] += ways
    return counts


def _count_punto_banco(decks: int) -> Counter[Winner]:
    shoe = [decks * sum(VALUE[card] == value for card in DECK) for value in range(10)]
    size = len(DECK) * decks
    counts: Counter[Winner] = Counter()

    def draw(wanted: bool = True) -> Iterator[tuple[int | None, int]]:
        """Each value that can come next and its ways, with that card out of the shoe meanwhile."""
        if not wanted:
            yield None, 1
            return
        for value, copies in enumerate(shoe):
            if copies:
                shoe[value] -= 1
                yield value, copies
                shoe[value] += 1

    def two_cards() -> Iterator[tuple[int, int]]:
        for first, first_ways in draw():
            for second, second_ways in draw():
                if first is not None and second is not None and first <= second:
                    yield (first + second) % 10, first_ways * second_ways * (1 if first == second else 2)

    # Cards that are not dealt still multiply the six-card sequences.
    undealt_ways = [(size - 4) * (size - 5), size - 5, 1]
    for player, player_ways in two_cards():
        for banker, banker_ways in two_cards():
            draws = not (punto_banco.is_natural(player) or punto_banco.is_natural(banker))
            for third, third_ways in draw(draws and punto_banco.player_draws(player)):
                ways = player_ways * banker_ways * third_ways
                for last, last_ways in draw(draws and punto_banco.banker_draws(banker, third)):
                    winner = higher((player + (third or 0)) % 10, (banker + (last or 0)) % 10)
                    counts[winner] += ways * last_ways * undealt_ways[(third is not None) + (last is not None)]
    return counts
