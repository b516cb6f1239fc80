"""Whether a revision may pass: each gated metric must be shown not to be worse by its margin."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from benchlab.analysis.looks import LOOKS
from benchlab.analysis.samples import Sample
from benchlab.analysis.statistics import ALPHA, Gain, rounds_to_clear
from benchlab.analysis.verdicts import Comparison
from benchlab.model.metrics import P99, Metric
from benchlab.model.run import Manifest

PASS, REGRESSION, INCONCLUSIVE = "pass", "regression", "inconclusive"
LEAST_ROUNDS = LOOKS[0]
"""With fewer, a spread that is small by chance would give a verdict too easily."""
USUAL_MARGINS = {"rate": 0.02, "cpu": 0.02, "p99": 0.1}
"""A metric that is not gated is judged by these, for the reader."""


@dataclass(frozen=True)
class Check:
    metric: Metric
    both: Comparison
    margin: float
    is_gated: bool
    verdict: str
    reason: str | None = None
    """Why more rounds would not settle it."""
    rounds_needed: int | None = None

    @property
    def gain(self) -> Gain | None:
        return self.both.gains.get(self.metric)

    @property
    def looks_worse(self) -> bool:
        return bool(self.gain and self.gain.estimate < _least_gain(self.metric, self.margin))


def _least_gain(metric: Metric, margin: float) -> float:
    """A rate falls by its margin, whereas a cost or a latency rises by it."""
    return -margin if metric.kind == "rate" else 1 / (1 + margin) - 1


class Gate:
    def __init__(
        self,
        manifest: Manifest,
        samples: Mapping[str, Sample],
        alpha: float = ALPHA,
        within_alpha: float = ALPHA,
    ) -> None:
        """A regression is shown at `alpha`, and a pass at `within_alpha`."""
        self._manifest, self._samples = manifest, samples
        self._alpha, self._within_alpha = alpha, within_alpha
        self._margins = manifest.margins or {}

    @cached_property
    def checks(self) -> dict[str, Check]:
        return {name: self._check(name, metric) for name, metric in self._manifest.judged.items()}

    @property
    def verdict(self) -> str:
        words = {each.verdict for each in self.checks.values() if each.is_gated}
        return next(word for word in (REGRESSION, INCONCLUSIVE, PASS) if word in words)

    @property
    def failing_side(self) -> str | None:
        """The revision whose failures leave the diff with no verdict. CI must not let that by."""
        sides = (each.id for each in reversed(self._manifest.variants) if not each.follows)
        failing = next((name for name in sides if self._samples[name].is_unreliable), None)
        return failing if self.verdict == INCONCLUSIVE else None

    @property
    def open(self) -> list[Check]:
        """The gated metrics that more rounds could settle, while the verdict depends on them."""
        unsettled = (e for e in self.checks.values() if e.is_gated and e.verdict == INCONCLUSIVE)
        return [each for each in unsettled if not each.reason and self.verdict == INCONCLUSIVE]

    def variants_for(self, metric: Metric) -> list[str]:
        """Return the base's and the head's. Only a rate that both can hold gives a fair p99."""
        return [
            each.id for each in self._manifest.variants if bool(each.follows) == (metric is P99)
        ]

    def _check(self, name: str, metric: Metric) -> Check:
        base, head = (self._samples[each] for each in self.variants_for(metric))
        both = Comparison(base, head, metric)
        margin = self._margins.get(name, USUAL_MARGINS[name])
        found = metric, both, margin, name in self._margins
        # The p99 has one round fewer, since the first finds the rate to hold.
        least = LEAST_ROUNDS - (metric is P99)
        word, rounds = self._word(both.gains.get(metric), _least_gain(metric, margin), least)
        looks_worse = Check(*found, word).looks_worse
        failing = [
            f"the {who} failed in {side.faults} trials"
            for who, side in (("base", base), ("head", head))
            # The trials that survive flatter a side, which cannot make the head look worse.
            if side.is_unreliable and not (looks_worse and side is head)
        ]
        doubt = both.doubt_about(metric, "loss" if looks_worse else "gain")
        if reason := next(iter(failing), doubt):
            return Check(*found, INCONCLUSIVE, reason)
        return Check(*found, word, rounds_needed=rounds)

    def _word(self, gain: Gain | None, bound: float, least: int) -> tuple[str, int | None]:
        """Return the verdict and, if it is inconclusive, how many rounds would settle it."""
        if not (gain and (interval := gain.at(self._within_alpha).interval)):
            return INCONCLUSIVE, least
        alpha = self._alpha / len(self._margins)
        if gain.estimate < bound:
            is_shown, word = gain.p_value <= alpha, REGRESSION
            rounds = rounds_to_clear(gain, 0, alpha)
        else:
            is_shown, word = interval[0] >= bound, PASS
            rounds = rounds_to_clear(gain, bound, self._within_alpha)
        if interval[1] - interval[0] > abs(bound):
            # So wide an interval does not show that the change lies near the margin.
            halfway = rounds_to_clear(replace(gain, estimate=bound / 2), bound, self._within_alpha)
            rounds = min(filter(None, [rounds, halfway]), default=None)
        if is_shown and gain.rounds >= least:
            return word, None
        return INCONCLUSIVE, least if is_shown else rounds and max(rounds, least)

    def seconds_needed(self, seconds_per_round: float) -> float | None:
        """Return the time of a new run that would settle it, if the figures stayed as they are."""
        if not (rounds := [each.rounds_needed or math.inf for each in self.open]):
            return None
        # One regression settles it, whereas a pass needs every metric.
        worse = [n for n, each in zip(rounds, self.open, strict=True) if each.looks_worse]
        needed = min(worse) if worse else max(rounds)
        return needed * seconds_per_round if needed < math.inf else None
