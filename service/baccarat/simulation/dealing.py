"""Playing rounds in batches, on several processes. The workers need nothing but the game."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial

from baccarat.base.workers import map_in_order
from baccarat.game.cards import DECK, Winner
from baccarat.game.shuffle import MAX_CARDS_DEALT, SEED_BYTES, shuffle
from baccarat.game.terms import Terms

# Seeds are drawn by the batch, so changing this changes what a given seed deals.
BATCH_ROUNDS = 10_000
# The hardest case: the caller adds no randomness.
CLIENT_SEED = ""
WINNERS = tuple(Winner)

_CARD_NUMBERS = {card: number for number, card in enumerate(DECK)}
_WINNER_NUMBERS = {winner: number for number, winner in enumerate(WINNERS)}


@dataclass(frozen=True, slots=True)
class Batch:
    """Rounds in their order. Cards and winners are places in `DECK` and `WINNERS`, a byte each.

    `cards` has the top six of each shoe, dealt or not: punto banco's draws depend on the cards before them,
    so the dealt fifth and sixth cards alone are not uniform. `misdealt` counts hands that were not those cards.
    `lines` counts the bets by spot and by the line that settled them, which is None for a loss.
    """

    cards: bytes
    cards_dealt: bytes
    winners: bytes
    returned: dict[str, int]
    misdealt: int
    lines: Counter[tuple[str, str | None]]

    def as_csv(self) -> bytes:
        names = [DECK[number] for number in self.cards]
        return "".join(
            f"{','.join(names[at : at + MAX_CARDS_DEALT])},{dealt},{WINNERS[winner]}\n"
            for at, dealt, winner in zip(
                range(0, len(names), MAX_CARDS_DEALT), self.cards_dealt, self.winners, strict=True
            )
        ).encode()


CSV_HEADER = ("".join(f"card_{place + 1}," for place in range(MAX_CARDS_DEALT)) + "cards_dealt,winner\n").encode()


def play_rounds(terms: Terms, rounds: int, jobs: int, seed: tuple[str, ...] | None) -> Generator[Batch, None, None]:
    """Batches in their order. With a seed they are always the same, whatever the number of jobs."""
    batches = (range(rounds)[start : start + BATCH_ROUNDS] for start in range(0, rounds, BATCH_ROUNDS))
    return map_in_order(partial(_play_batch, terms, seed), batches, jobs)


def _play_batch(terms: Terms, seed: tuple[str, ...] | None, rounds: range) -> Batch:
    """Each round has its own server seed, and the least stake on every spot."""
    size = len(rounds) * SEED_BYTES
    seeds = (
        os.urandom(size) if seed is None else hashlib.shake_256(json.dumps([*seed, rounds.start]).encode()).digest(size)
    )
    stakes, returned = {each.spot: each.min_stake for each in terms.spots}, dict.fromkeys(terms.by_spot, 0)
    lines: Counter[tuple[str, str | None]] = Counter()
    cards, cards_dealt, winners, misdealt = bytearray(), bytearray(), bytearray(), 0
    for at in range(0, size, SEED_BYTES):
        server_seed = seeds[at : at + SEED_BYTES]
        outcome = terms.deal(server_seed, CLIENT_SEED)
        for payout in terms.settle(stakes, outcome):
            returned[payout.spot] += payout.returned
            lines[payout.spot, payout.line] += 1
        top = shuffle(server_seed, CLIENT_SEED, terms.decks, MAX_CARDS_DEALT)
        player, banker = outcome.player_hand.cards, outcome.banker_hand.cards
        dealt = [player[0], banker[0], player[1], banker[1], *player[2:], *banker[2:]]
        misdealt += dealt != top[: len(dealt)]
        cards.extend(map(_CARD_NUMBERS.__getitem__, top))
        cards_dealt.append(len(dealt))
        winners.append(_WINNER_NUMBERS[outcome.winner])
    return Batch(bytes(cards), bytes(cards_dealt), bytes(winners), returned, misdealt, lines)
