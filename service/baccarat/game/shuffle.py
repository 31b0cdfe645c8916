"""The deal, version 1: Fisher-Yates driven by HMAC-SHA256. docs/support/fairness.md specifies it."""

import hashlib
import hmac
import itertools
import struct
from collections.abc import Iterator

from baccarat.game.cards import DECK, Card

DEAL_VERSION = "baccarat-deal-v1"
SEED_BYTES = 32
MAX_CARDS_DEALT = 6

_WORD_RANGE = 65536
_BLOCK = struct.Struct(">16H")


def shuffle(server_seed: bytes, client_seed: str, decks: int, count: int | None = None) -> list[Card]:
    """The top `count` cards of the shuffled shoe, or all of them.

    Card i is final after step i, so the top cards cost only as many steps.
    """
    if len(server_seed) != SEED_BYTES:
        raise ValueError(f"a server seed is {SEED_BYTES} bytes, not {len(server_seed)}")
    shoe = list(DECK * decks)
    size = len(shoe)
    words = _words(server_seed, client_seed)
    for position in range(size - 1 if count is None else min(count, size - 1)):
        remaining = size - position
        # Words from the last, partial run of `remaining` would favour the first cards.
        unbiased_below = _WORD_RANGE - _WORD_RANGE % remaining
        word = next(words)
        while word >= unbiased_below:
            word = next(words)
        chosen = position + word % remaining
        shoe[position], shoe[chosen] = shoe[chosen], shoe[position]
    return shoe[:count]


def commit(server_seed: bytes) -> str:
    """The commitment to a seed, in lower-case hex."""
    return hashlib.sha256(server_seed).hexdigest()


def _words(server_seed: bytes, client_seed: str) -> Iterator[int]:
    for block in itertools.count():
        text = f"{DEAL_VERSION}:{block}:{client_seed}"
        yield from _BLOCK.unpack(hmac.digest(server_seed, text.encode(), "sha256"))
