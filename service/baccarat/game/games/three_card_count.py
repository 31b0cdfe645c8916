"""Counting three-card's pairs of hands by their facts."""

import math
from collections import Counter, defaultdict
from itertools import combinations_with_replacement

from baccarat.game.cards import DECK, FACES, VALUE, Card
from baccarat.game.games.lines import Facts
from baccarat.game.games.three_card import decide, facts, hand
from baccarat.game.outcome import Hand, Outcome


def count(decks: int) -> Counter[Facts]:
    # One card stands for all that have its value and are, like it, a face or not.
    stand_ins = {(VALUE[card], card in FACES): card for card in DECK}
    shoe: Counter[Card] = Counter(stand_ins[VALUE[card], card in FACES] for card in DECK * decks)
    # Hands of equal points and faces give equal facts.
    alike: defaultdict[tuple[int, int], list[Hand]] = defaultdict(list)
    for each in map(hand, combinations_with_replacement(shoe, 3)):
        alike[each.points, each.faces].append(each)
    groups = [(hands[0], [Counter(each.cards) for each in hands]) for hands in alike.values()]
    counts: Counter[Facts] = Counter()
    for player, player_hands in groups:
        dealt = [(_ways(cards, shoe), shoe - cards) for cards in player_hands]
        for banker, banker_hands in groups:
            ways = sum(first * _ways(cards, left) for first, left in dealt for cards in banker_hands)
            counts[frozenset(facts(Outcome(player, banker, *decide(player, banker))).items())] += ways
    return +counts


def _ways(cards: Counter[Card], shoe: Counter[Card]) -> int:
    ways = 1
    for card, copies in cards.items():
        ways *= math.comb(shoe[card], copies)
    return ways
