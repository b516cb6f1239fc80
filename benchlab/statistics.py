"""Gains from paired rounds, and how sure they are."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from scipy.stats import t as student

ALPHA = 0.05
NEGLIGIBLE = 0.02


@dataclass(frozen=True)
class Gain:
    """As a share: 0.05 is 5% more. One pair gives no interval."""

    estimate: float
    interval: tuple[float, float] | None
    p_value: float


def paired_gain(pairs: Sequence[tuple[float, float]]) -> Gain:
    """A t interval on the log ratios of (before, after) pairs."""
    logs = [math.log(after / before) for before, after in pairs]
    mean = fmean(logs)
    if len(logs) < 2:
        return Gain(math.expm1(mean), None, 1.0)
    error, freedom = stdev(logs) / math.sqrt(len(logs)), len(logs) - 1
    margin = float(student.ppf(1 - ALPHA / 2, freedom)) * error
    p_value = 2 * float(student.sf(abs(mean) / error, freedom)) if error else float(mean == 0)
    return Gain(math.expm1(mean), (math.expm1(mean - margin), math.expm1(mean + margin)), p_value)


def verdicts(gains: Mapping[str, Gain]) -> dict[str, str]:
    """With Holm's correction, so that more steps do not mean more false verdicts."""
    found, still_significant = {}, True
    for rank, (name, gain) in enumerate(sorted(gains.items(), key=lambda item: item[1].p_value)):
        still_significant &= gain.p_value <= ALPHA / (len(gains) - rank)
        if gain.interval and max(map(abs, gain.interval)) <= NEGLIGIBLE:
            found[name] = "negligible"
        elif still_significant:
            found[name] = "gain" if gain.estimate > 0 else "loss"
        else:
            found[name] = "inconclusive"
    return found
