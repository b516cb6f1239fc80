"""Where the marks of the main chart go, in percent of a row's width, so that it fits any page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchlab.analysis.statistics import NEGLIGIBLE
from benchlab.report.document import ChartRow

MOST_DOTS = 40


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    def __call__(self, value: float) -> str:
        share = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return f"{100 * share:.2f}%"

    def width(self, start: float, end: float) -> str:
        return f"{100 * (end - start) / (self.high - self.low):.2f}%"

    @property
    def ticks(self) -> list[float]:
        """Round values, clear of the edges."""
        length = self.high - self.low
        power = 10 ** math.floor(math.log10(length / 6))
        step = next(power * each for each in (1, 2, 5, 10) if length / (power * each) <= 6)
        every = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [n * step for n in every if 0.05 < (n * step - self.low) / length < 0.95 or not n]


def bar_scale(rows: Sequence[ChartRow]) -> Scale:
    """A very wide interval runs off the edge, so that it does not flatten the bars."""
    bars = [bar for row in rows for bar in row.bars]
    highest = max((value for bar in bars for value in (bar.value, *bar.ticks)), default=1)
    reach = (min(bar.interval[1], 1.25 * highest) for bar in bars if bar.interval)
    return Scale(0, 1.02 * max([highest, *reach]))


def gain_scale(rows: Sequence[ChartRow]) -> Scale:
    """A total is left out, and a very wide interval runs off the edge, for the same reason."""
    gains = [row.gain for row in rows if row.gain and not row.is_total]
    estimates = [-NEGLIGIBLE, NEGLIGIBLE, *(each.estimate for each in gains)]
    ends = [*estimates, *(end for each in gains for end in each.interval or ())]
    reach = max(max(estimates) - min(estimates), 0.2)
    low = max(min(ends), min(estimates) - reach)
    high = min(max(ends), max(estimates) + reach)
    margin = 0.07 * (high - low)
    return Scale(low - margin, high + margin)


def dots(values: Sequence[float]) -> list[float]:
    """Every trial, or of very many an even spread from the lowest to the highest."""
    ordered = sorted(values)
    if len(ordered) <= MOST_DOTS:
        return ordered
    return [ordered[index * (len(ordered) - 1) // (MOST_DOTS - 1)] for index in range(MOST_DOTS)]
