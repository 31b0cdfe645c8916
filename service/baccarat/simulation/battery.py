"""The statistical tests of a sample of rounds. Each gives the chance that a fair deal would look at least as odd."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sized
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from baccarat.game.cards import DECK, Winner
from baccarat.game.games.lines import show_name
from baccarat.game.odds.chance import CONFIDENCE
from baccarat.game.odds.exact import chances, spot_odds
from baccarat.game.odds.returns import spread_of_slip
from baccarat.game.shuffle import MAX_CARDS_DEALT
from baccarat.game.terms import Terms
from baccarat.simulation.dealing import WINNERS, Batch

Counts: TypeAlias = NDArray[np.int64]
Reals: TypeAlias = NDArray[np.float64]

CARDS = len(DECK)
PAIRS = tuple(combinations(range(MAX_CARDS_DEALT), 2))
SIDES = (Winner.PLAYER, Winner.BANKER)
MAX_LAG = 10
# Longer streaks are counted as this long.
MAX_STREAK = 40
# Streak lengths too rare to be expected this often share the last cell.
MIN_EXPECTED_STREAKS = 50
# Finding repeated deals means keeping them, at 8 bytes each.
MAX_DEALS_KEPT = 10_000_000
# Each point on the plot of the return has this many times the rounds of the one before.
_HISTORY_STEP = 1.03


class Sample:
    """The counts that the tests need, in bounded memory however long the run. Add its batches in their order."""

    def __init__(self, rules: Terms) -> None:
        self.rules = rules
        self.rounds = self.misdealt = 0
        self.digest = hashlib.sha256()
        self.returned: Counter[str] = Counter()
        self.lines: Counter[tuple[str, str | None]] = Counter()
        self.history: list[tuple[int, Counter[str]]] = []
        self.wins: Counts = np.zeros(len(WINNERS), np.int64)
        self.by_position: Counts = np.zeros((MAX_CARDS_DEALT, CARDS), np.int64)
        self.by_pair: Counts = np.zeros((len(PAIRS), CARDS * CARDS), np.int64)
        # The first cards of rounds 1 and 2, of rounds 3 and 4, and so on: pairs that share no round.
        self.by_neighbour: Counts = np.zeros(CARDS * CARDS, np.int64)
        # Streaks that have ended, by side and length. As on a scoreboard, a tie does not end one.
        self.streaks: Counts = np.zeros((len(SIDES), MAX_STREAK + 1), np.int64)
        self._open_streak = (0, 0)
        # A column for each position, and a last one for the winner.
        self._lag_products: Reals = np.zeros((MAX_LAG, MAX_CARDS_DEALT + 1))
        self._last_scores: Reals = np.zeros((MAX_LAG, MAX_CARDS_DEALT + 1))
        self._deals: list[Counts] = []
        self.win_chances: Reals = np.array([float(each) for each in chances(rules.game, rules.decks).values()])
        self._card_scores = _standardise(np.arange(CARDS, dtype=float), np.full(CARDS, 1 / CARDS))
        self._winner_scores = _standardise(np.array([1.0, -1, 0]), self.win_chances)

    def add(self, batch: Batch) -> None:
        cards = np.frombuffer(batch.cards, np.uint8).reshape(-1, MAX_CARDS_DEALT).astype(np.int64)
        winners = np.frombuffer(batch.winners, np.uint8).astype(np.int64)
        self._add_cards(cards)
        self._add_streaks(winners[winners < len(SIDES)])
        self._add_lags(np.column_stack([self._card_scores[cards], self._winner_scores[winners]]))
        self.wins += np.bincount(winners, minlength=len(WINNERS))
        self.rounds += len(winners)
        self.misdealt += batch.misdealt
        self.digest.update(batch.cards)
        self.returned.update(batch.returned)
        self.lines.update(batch.lines)
        if len(self.history) > 1 and self.history[-1][0] < self.history[-2][0] * _HISTORY_STEP:
            self.history.pop()
        self.history.append((self.rounds, self.returned.copy()))

    def lag_scores(self) -> Reals:
        """The serial correlation at each lag, in standard errors."""
        products = self.rounds - np.arange(1, MAX_LAG + 1)
        scores: Reals = self._lag_products / np.sqrt(products)[:, None]
        return scores

    def repeats(self) -> tuple[int, int]:
        """The deals that were kept, and the pairs of them with the same six cards in the same order."""
        deals = np.concatenate(self._deals)
        copies = np.unique(deals, return_counts=True)[1]
        return len(deals), int((copies * (copies - 1) // 2).sum())

    def sum_spots(self) -> Iterator[dict[str, object]]:
        """What each spot won and returned, beside what the odds expect."""
        for spot, offered in self.rules.by_spot.items():
            odds, staked = spot_odds(self.rules, spot), self.rounds * offered.min_stake
            wins = sum(self.lines[spot, line.name] for line in offered.lines if line.price)
            low, high = spread_of_slip(self.rules, {spot: offered.min_stake}, self.rounds).usual_range()
            won = {"spot": spot, "wins": wins, "win_share": wins / self.rounds, "win_chance": float(odds.win_chance)}
            paid = {"actual_return": self.returned[spot] / staked, "expected_return": float(odds.expected_return)}
            yield {**won, **paid, "low_return": low / staked, "high_return": high / staked}

    def _add_cards(self, cards: Counts) -> None:
        for position in range(MAX_CARDS_DEALT):
            self.by_position[position] += np.bincount(cards[:, position], minlength=CARDS)
        for index, (first, second) in enumerate(PAIRS):
            self.by_pair[index] += _count_pairs(cards[:, first], cards[:, second])
        self.by_neighbour += _count_pairs(cards[:-1:2, 0], cards[1::2, 0])
        if self.rounds < MAX_DEALS_KEPT:
            self._deals.append(cards @ CARDS ** np.arange(MAX_CARDS_DEALT))

    def _add_streaks(self, sides: Counts) -> None:
        side, length = self._open_streak
        sides = np.concatenate([np.full(length, side), sides])
        if not len(sides):
            return
        starts = np.flatnonzero(np.diff(sides, prepend=-1))
        lengths = np.minimum(np.diff(starts, append=len(sides)), MAX_STREAK)
        np.add.at(self.streaks, (sides[starts[:-1]], lengths[:-1]), 1)
        self._open_streak = (int(sides[-1]), int(lengths[-1]))

    def _add_lags(self, scores: Reals) -> None:
        joined = np.concatenate([self._last_scores, scores])
        for lag in range(1, MAX_LAG + 1):
            self._lag_products[lag - 1] += np.einsum("ij,ij->j", scores, joined[MAX_LAG - lag : -lag])
        self._last_scores = joined[-MAX_LAG:]


def _count_pairs(first: Counts, second: Counts) -> Counts:
    return np.bincount(first * CARDS + second, minlength=CARDS * CARDS)


def _standardise(values: Reals, chance: Reals) -> Reals:
    """By the exact mean and variance, so that nothing is estimated from the rounds under test."""
    centred = values - values @ chance
    scores: Reals = centred / np.sqrt(centred**2 @ chance)
    return scores


@dataclass(frozen=True, slots=True)
class Finding:
    """`measure` says what `statistic` is, such as "chi-square, 51 df"."""

    family: str
    subject: str
    measure: str
    statistic: float
    p_value: float


def examine(sample: Sample) -> list[Finding]:
    families = (_positions, _pairs, _outcomes, _returns, _lines, _runs, _serial, _repeats)
    return [finding for family in families for finding in family(sample)]


def least_p_value(findings: Sized) -> float:
    """Bonferroni's threshold: a fair deal passes them all 99 times in 100 or more, however they are related."""
    return (1 - CONFIDENCE) / len(findings)


def pair_chances(decks: int) -> Reals:
    """The chance of each ordered pair of cards at two positions."""
    size = CARDS * decks
    ways: Reals = decks * (decks - np.eye(CARDS))
    return ways.ravel() / (size * (size - 1))


def streak_cells(sample: Sample, side: int) -> tuple[Counts, Reals]:
    """The counts of a side's streaks of length 1, 2, … and then of all longer ones, with the chance of each."""
    chance = chances(sample.rules.game, sample.rules.decks)
    goes_on = float(chance[SIDES[side]] / sum(chance[each] for each in SIDES))
    counts = sample.streaks[side, 1:]
    # From the rounds, not the streaks, so that the cells are fixed before the deal.
    expected_streaks = sample.rounds * float(chance[SIDES[side]]) * (1 - goes_on)
    cells = min(int(math.log(MIN_EXPECTED_STREAKS / expected_streaks, goes_on)), MAX_STREAK)
    shares = goes_on ** np.arange(cells) * np.append(np.full(cells - 1, 1 - goes_on), 1)
    return np.append(counts[: cells - 1], counts[cells - 1 :].sum()), shares


def _positions(sample: Sample) -> Iterator[Finding]:
    even = np.full(CARDS, 1 / CARDS)
    for position, counts in enumerate(sample.by_position, 1):
        yield _fit("Card by position", f"position {position}", counts, even)
    # A round's cards are drawn without replacement, so their counts vary less than independent ones.
    size = CARDS * sample.rules.decks
    scale = (size - 1) / (size - MAX_CARDS_DEALT)
    yield _fit("Card by position", "all positions", sample.by_position.sum(axis=0), even, scale)
    yield Finding(
        "Hands", "dealt from the top of the shoe", "rounds that were not", sample.misdealt, 1.0 * (not sample.misdealt)
    )


def _pairs(sample: Sample) -> Iterator[Finding]:
    chance = pair_chances(sample.rules.decks)
    for (first, second), counts in zip(PAIRS, sample.by_pair, strict=True):
        yield _fit("Pairs of positions", f"positions {first + 1} and {second + 1}", counts, chance)


def _outcomes(sample: Sample) -> Iterator[Finding]:
    yield _fit("Outcomes", "Player, Banker and Tie", sample.wins, sample.win_chances)


def _returns(sample: Sample) -> Iterator[Finding]:
    for spot, offered in sample.rules.by_spot.items():
        spread, returned = spread_of_slip(sample.rules, {spot: offered.min_stake}, sample.rounds), sample.returned[spot]
        score = (returned - spread.mean) / spread.standard_deviation
        yield Finding("Return", f"{show_name(spot)} spot", "z", score, min(2 * spread.chance_of(returned), 1.0))


def _lines(sample: Sample) -> Iterator[Finding]:
    """Faults in two lines could cancel out in the return. At a plain table the lines are just the outcomes."""
    if sample.rules.plain:
        return
    for spot in sample.rules.by_spot:
        odds = spot_odds(sample.rules, spot)
        deals = np.array([*odds.line_deals.values(), odds.deals - sum(odds.line_deals.values())])
        counts = np.array([sample.lines[spot, line] for line in (*odds.line_deals, None)])
        yield _fit("Lines", f"{show_name(spot)} spot", counts, deals / odds.deals)


def _runs(sample: Sample) -> Iterator[Finding]:
    # Wald and Wolfowitz. The last streak is still open, so it is not among the counted ones.
    player, banker = map(int, sample.wins[: len(SIDES)])
    decided, score = player + banker, 0.0
    if min(player, banker) > 1:
        mean = 1 + 2 * player * banker / decided
        score = (int(sample.streaks.sum()) + 1 - mean) / math.sqrt((mean - 1) * (mean - 2) / (decided - 1))
    yield Finding("Runs", "number of streaks", "z", score, float(2 * stats.norm.sf(abs(score))))
    for index, side in enumerate(SIDES):
        yield _fit("Runs", f"lengths of {side.title()} streaks", *streak_cells(sample, index))


def _serial(sample: Sample) -> Iterator[Finding]:
    # Box and Pierce: the lags' scores are uncorrelated, so their squares add up to a chi-square.
    subjects = [*(f"position {position + 1}" for position in range(MAX_CARDS_DEALT)), "winner"]
    for subject, statistic in zip(subjects, (sample.lag_scores() ** 2).sum(axis=0), strict=True):
        yield _chi_square("Serial correlation", f"{subject}, lags 1 to {MAX_LAG}", float(statistic), MAX_LAG)
    even = np.full(CARDS * CARDS, 1 / CARDS**2)
    yield _fit("Serial correlation", "first cards of two rounds in a row", sample.by_neighbour, even)


def _repeats(sample: Sample) -> Iterator[Finding]:
    """Too many repeats betray too few seeds, and too few a generator that avoids its own past."""
    deals, pairs = sample.repeats()
    expected = math.comb(deals, 2) * _chance_of_same_deal(sample.rules.decks)
    tail = min(stats.poisson.cdf(pairs, expected), stats.poisson.sf(pairs - 1, expected))
    measure = f"pairs, {expected:,.1f} expected"
    yield Finding("Repeated deals", "the same six cards in order", measure, pairs, min(2 * float(tail), 1.0))


def _chance_of_same_deal(decks: int) -> float:
    """The sum of each six-card sequence's squared chance, by an exponential generating function for each card."""
    one_card = [math.perm(decks, copies) ** 2 / math.factorial(copies) for copies in range(MAX_CARDS_DEALT + 1)]
    ways = np.polynomial.polynomial.polypow(one_card, CARDS)[MAX_CARDS_DEALT] * math.factorial(MAX_CARDS_DEALT)
    return float(ways) / math.perm(CARDS * decks, MAX_CARDS_DEALT) ** 2


def _fit(family: str, subject: str, counts: Counts, chance: Reals, scale: float = 1.0) -> Finding:
    """Pearson's test against exact chances."""
    possible = chance > 0
    if impossible := int(counts[~possible].sum()):
        return Finding(family, subject, "impossible deals", impossible, 0.0)
    if not counts.any():
        return Finding(family, subject, "cases seen", 0, 0.0)
    statistic = stats.chisquare(counts[possible], counts.sum() * chance[possible]).statistic
    return _chi_square(family, subject, scale * float(statistic), int(possible.sum()) - 1)


def _chi_square(family: str, subject: str, statistic: float, freedom: int) -> Finding:
    """A fit that is too good fails too, unless the cells are so few that a perfect one is no surprise."""
    p_value = stats.chi2.sf(statistic, freedom)
    if freedom >= len(WINNERS):
        p_value = 2 * min(p_value, stats.chi2.cdf(statistic, freedom))
    return Finding(family, subject, f"chi-square, {freedom:,} df", statistic, float(p_value))
