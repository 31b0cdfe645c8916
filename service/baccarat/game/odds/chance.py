"""How far luck can move a sum over independent rounds. docs/support/reports.md gives the method and its limits."""

import math
from dataclasses import dataclass
from statistics import NormalDist

CONFIDENCE = 0.99
# The bell curve needs every round to be small beside the whole: this share of a standard deviation at most.
MAX_SWING = 0.2

_TAIL = (1 - CONFIDENCE) / 2
_TAIL_SCORE = NormalDist().inv_cdf(1 - _TAIL)
_NO_SKEW = 1e-6
_NEWTON_STEPS = 8


@dataclass(frozen=True, slots=True)
class Spread:
    """What the odds say of a sum that is never negative, before its rounds are dealt. Spreads add.

    No one round ends more than `rise` above its own mean or `fall` below it, and the sum never passes `most`.
    """

    mean: float = 0.0
    variance: float = 0.0
    third_moment: float = 0.0
    rise: float = 0.0
    fall: float = 0.0
    most: float = 0.0

    @classmethod
    def of_count(cls, rounds: int, chance: float) -> "Spread":
        """How often something with that chance happens in so many rounds."""
        variance = rounds * chance * (1 - chance)
        return cls(rounds * chance, variance, variance * (1 - 2 * chance), 1 - chance, chance, rounds)

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(
            self.mean + other.mean,
            self.variance + other.variance,
            self.third_moment + other.third_moment,
            max(self.rise, other.rise),
            max(self.fall, other.fall),
            self.most + other.most,
        )

    @property
    def standard_deviation(self) -> float:
        return math.sqrt(self.variance)

    @property
    def is_bell_shaped(self) -> bool:
        """Whether there are enough rounds, for their stakes, to go by a normal curve."""
        return 0 < max(self.rise, self.fall) <= MAX_SWING * self.standard_deviation

    def usual_range(self) -> tuple[float, float]:
        """Where the sum lands 99 times in 100: about that often if it is bell-shaped, or else at least."""
        if self.is_bell_shaped:
            low, high = self._at_score(-_TAIL_SCORE), self._at_score(_TAIL_SCORE)
        else:
            low, high = self.mean - self._reach(self.fall), self.mean + self._reach(self.rise)
        return max(low, 0.0), min(high, self.most)

    def chance_of(self, actual: float) -> float:
        """The chance of ending at least that far out on that side: about this if bell-shaped, or else at most."""
        if not self.is_bell_shaped:
            return self.bound_on(actual)
        # Wilson and Hilferty's cube root takes the skew out.
        score, skew = (actual - self.mean) / self.standard_deviation, self._skew
        if abs(skew) > _NO_SKEW:
            score = 6 / skew * (math.cbrt(1 + skew * score / 2) - 1) + skew / 6
        return math.erfc((score if actual > self.mean else -score) / math.sqrt(2)) / 2

    def bound_on(self, actual: float) -> float:
        """A limit on that chance which needs no approximation: Bennett's inequality."""
        if self.variance <= 0:
            return 1.0
        swing = self.rise if actual > self.mean else self.fall
        return math.exp(-self.variance / swing**2 * _bennett(abs(actual - self.mean) * swing / self.variance))

    @property
    def _skew(self) -> float:
        return self.third_moment / (self.variance * self.standard_deviation)

    def _at_score(self, score: float) -> float:
        if abs(skew := self._skew) > _NO_SKEW:
            score = 2 / skew * ((1 + skew * score / 6 - skew**2 / 36) ** 3 - 1)
        return self.mean + score * self.standard_deviation

    def _reach(self, swing: float) -> float:
        """The distance from the mean at which `bound_on` falls to one tail's share."""
        if self.variance <= 0:
            return 0.0
        wanted = -math.log(_TAIL) * swing**2 / self.variance
        # Bernstein's distance is never too short, and from there Newton's method stays on the safe side.
        ratio = wanted / 3 + math.sqrt(wanted**2 / 9 + 2 * wanted)
        for _ in range(_NEWTON_STEPS):
            ratio -= (_bennett(ratio) - wanted) / math.log1p(ratio)
        return ratio * self.variance / swing


def _bennett(ratio: float) -> float:
    return (1 + ratio) * math.log1p(ratio) - ratio
