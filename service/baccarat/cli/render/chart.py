"""Where to draw a table's returns by day. The template makes the SVG, so a report needs no plotting library."""

import math
from collections.abc import Mapping
from datetime import date
from statistics import median
from typing import NamedTuple

from baccarat.game.odds.returns import Figures

WIDTH, HEIGHT = 380, 210
LEFT, RIGHT, TOP, BOTTOM = 50, 374, 8, 186
MAX_BAR_WIDTH = 22
MAX_TICKS = 6


class Mark(NamedTuple):
    """One day: the middle of its bar, and the heights of its shares."""

    day: date
    figures: Figures
    x: float
    actual: float
    expected: float
    low: float
    high: float


class Chart(NamedTuple):
    marks: list[Mark]
    ticks: list[tuple[float, str]]
    bar_width: float


def lay_out(days: Mapping[date, Figures]) -> Chart:
    """Days without rounds leave a gap. The scale fits every return, but a quiet day's range may run off it."""
    ranges = [figures.usual_shares for figures in days.values()]
    shown = [share for figures in days.values() for share in (figures.actual_share, figures.expected_share)]
    least = min(*shown, median(low for low, _ in ranges))
    most = max(*shown, median(high for _, high in ranges), least + 1e-6)
    margin = (most - least) * 0.12
    least, most = max(least - margin, 0), most + margin

    def height(share: float) -> float:
        return round(BOTTOM - (min(max(share, least), most) - least) / (most - least) * (BOTTOM - TOP), 1)

    first = min(days)
    slot = (RIGHT - LEFT) / ((max(days) - first).days + 1)
    marks = []
    for (day, figures), usual in zip(days.items(), ranges, strict=True):
        middle = round(LEFT + ((day - first).days + 0.5) * slot, 2)
        marks.append(Mark(day, figures, middle, *map(height, (figures.actual_share, figures.expected_share, *usual))))
    rough = (most - least) / MAX_TICKS
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10 ** math.floor(math.log10(rough))) >= rough)
    decimals = max(-math.floor(math.log10(step) + 1e-9) - 2, 0)
    shares = (index * step for index in range(math.ceil(least / step), math.floor(most / step) + 1))
    ticks = [(height(share), f"{share:.{decimals}%}") for share in shares]
    return Chart(marks, ticks, round(min(slot * 0.8 if slot > 5 else slot, MAX_BAR_WIDTH), 2))
