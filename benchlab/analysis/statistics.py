"""Gains from paired rounds, and how sure they are."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean, variance
from typing import TypeVar

import numpy
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

ALPHA = 0.05
NEGLIGIBLE = 0.02
ROUNDS = numpy.arange(2, 1001)
Name = TypeVar("Name")


@dataclass(frozen=True)
class Gain:
    """As a share: 0.05 is 5% more. One pair gives no interval."""

    estimate: float
    interval: tuple[float, float] | None
    p_value: float
    rounds: int = 1
    spread: float | None = None
    """The standard deviation of the log ratios."""

    @property
    def is_negligible(self) -> bool:
        return self.is_within(NEGLIGIBLE)

    def is_within(self, share: float) -> bool:
        return self.interval is not None and max(map(abs, self.interval)) <= share

    def at(self, alpha: float) -> "Gain":
        """Return the gain of paired rounds with an interval that misses with this probability."""
        if self.spread is None:
            return self
        mean, margin = math.log1p(self.estimate), _margins(alpha)[self.rounds - 2] * self.spread
        return replace(self, interval=(math.expm1(mean - margin), math.expm1(mean + margin)))

    @property
    def inverse(self) -> "Gain":
        """The same change in the reciprocal, such as in CPU per request."""
        ends = self.interval and (1 / (1 + self.interval[1]) - 1, 1 / (1 + self.interval[0]) - 1)
        return replace(self, estimate=1 / (1 + self.estimate) - 1, interval=ends)

    @property
    def direction(self) -> int:
        """1 or -1 if the interval leaves out zero and the estimate is not negligible, or else 0."""
        if self.p_value > ALPHA or abs(self.estimate) <= NEGLIGIBLE:
            return 0
        return 1 if self.estimate > 0 else -1


def paired_gain(pairs: Sequence[tuple[float, float]]) -> Gain:
    """A t interval on the log ratios of (before, after) pairs."""
    logs = [math.log(after / before) for before, after in pairs]
    mean = fmean(logs)
    if len(logs) < 2:
        return Gain(math.expm1(mean), None, 1.0)
    freedom = len(logs) - 1
    spread = math.sqrt(math.fsum((each - mean) ** 2 for each in logs) / freedom)
    return _t_interval(mean, spread / math.sqrt(len(logs)), freedom, len(logs), spread)


def mean_interval(values: Iterable[float]) -> tuple[float, float] | None:
    """Return the t interval of the geometric mean."""
    interval = paired_gain([(1, value) for value in values]).interval
    return interval and (1 + interval[0], 1 + interval[1])


def unpaired_gain(before: Sequence[float], after: Sequence[float]) -> Gain:
    """Welch's interval on the logs, for two sides that share nothing."""
    early, late = ([math.log(value) for value in side] for side in (before, after))
    mean = fmean(late) - fmean(early)
    fewest = min(len(early), len(late))
    if fewest < 2:
        return Gain(math.expm1(mean), None, 1.0)
    shares = [(variance(side) / len(side), len(side) - 1) for side in (early, late)]
    total = sum(share for share, _ in shares)
    freedom = total**2 / sum(share**2 / count for share, count in shares) if total else 1
    # Welch's estimate trusts a small side too much when its few values happen to agree.
    return _t_interval(mean, math.sqrt(total), min(freedom, 2 * (fewest - 1)), fewest)


def _t_interval(
    mean: float, error: float, freedom: float, count: int, spread: float | None = None
) -> Gain:
    margin = float(stdtrit(freedom, 1 - ALPHA / 2)) * error
    p_value = 2 * float(stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)
    interval = math.expm1(mean - margin), math.expm1(mean + margin)
    return Gain(math.expm1(mean), interval, p_value, count, spread)


def rounds_to_settle(gain: Gain, comparisons: int, alpha: float = ALPHA) -> int | None:
    """How many rounds would give a verdict, if the gain and its spread stayed as they are."""
    if gain.spread is None:
        return None
    size = abs(math.log1p(gain.estimate))
    significant = _margins(alpha / comparisons) * gain.spread <= size
    negligible = size + _margins(ALPHA) * gain.spread <= math.log1p(NEGLIGIBLE)
    enough = ROUNDS[(significant | negligible) & (gain.rounds < ROUNDS)]
    return int(enough[0]) if len(enough) else None


def rounds_to_clear(gain: Gain, bound: float, alpha: float) -> int | None:
    """How many rounds would leave the bound out of the interval, if the gain stayed as it is."""
    if gain.spread is None:
        return None
    distance = abs(math.log1p(gain.estimate) - math.log1p(bound))
    enough = ROUNDS[(_margins(alpha) * gain.spread <= distance) & (gain.rounds < ROUNDS)]
    return int(enough[0]) if len(enough) else None


@cache
def _margins(alpha: float) -> NDArray[numpy.float64]:
    """For each number of rounds, in standard deviations."""
    return numpy.asarray(stdtrit(ROUNDS - 1, 1 - alpha / 2) / numpy.sqrt(ROUNDS))


def corrected(
    gains: Mapping[Name, Gain], alpha: float = ALPHA, negligible: float = NEGLIGIBLE
) -> dict[Name, str]:
    """Return a word for each gain, with Holm's correction, so that more gains err no more."""
    found, still_significant = {}, True
    for rank, (name, gain) in enumerate(sorted(gains.items(), key=lambda item: item[1].p_value)):
        still_significant &= gain.p_value <= alpha / (len(gains) - rank)
        if gain.is_within(negligible):
            found[name] = "negligible"
        elif still_significant:
            found[name] = "gain" if gain.estimate > 0 else "loss"
        else:
            found[name] = "inconclusive"
    return found
