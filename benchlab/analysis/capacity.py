"""What a search for one variant's capacity found."""

from collections.abc import Sequence
from functools import cached_property
from statistics import median

from benchlab.analysis.samples import Sample
from benchlab.findings import sentences
from benchlab.model.plan import LatencyLimit
from benchlab.model.trial import Effect, Trial


class Capacity:
    def __init__(self, trials: Sequence[Trial], limit: LatencyLimit) -> None:
        self.trials, self.limit = trials, limit
        self.is_complete = any(each.ends_search and not each.retried for each in trials)
        self.faults = Sample(trials).faults
        valid = [each for each in trials if each.valid]
        self.ceiling = next((each.requests_per_second for each in valid if not each.rate), None)
        self.highest_kept = max((each.rate or 0 for each in valid if each.kept), default=None)
        # A trial that the lab disturbed says nothing, but one that failed counts against its rate.
        self._by_rate: dict[int, list[Trial]] = {}
        for each in trials:
            if each.rate and not each.transient:
                self._by_rate.setdefault(each.rate, []).append(each)
        self.rate = max(filter(self._is_confirmed, self._by_rate), default=None)
        self.proof = self._confirming(self.rate) if self.rate else []
        misses = (rate for rate, made in self._by_rate.items() if not all(t.kept for t in made))
        self.missed_at = min((r for r in misses if self.rate and r > self.rate), default=None)
        self.up_to_rate = [each for each in valid if each.rate and each.rate <= (self.rate or 0)]

    def _confirming(self, rate: int) -> list[Trial]:
        """Only trials made after their rate was chosen: those that led to it are partly luck."""
        return [each for each in self._by_rate[rate] if each.phase == "confirm"]

    def _is_confirmed(self, rate: int) -> bool:
        fresh = self._confirming(rate)
        return len(fresh) >= self.limit.confirmations and all(each.kept for each in fresh)

    @cached_property
    def limits(self) -> list[str]:
        """Why the server may be able to do more."""
        if not self.rate:
            lightest = min((t.rate for t in self.trials if t.valid and t.rate), default=0)
            valid = (each for each in self._by_rate.get(lightest, []) if each.valid)
            return sorted(sentences(valid, Effect.limit))
        next_up = [each for each in self._by_rate.get(self.missed_at or 0, []) if not each.kept]
        caps = sorted(sentences([*self.proof, *next_up], Effect.limit))
        return caps if self.missed_at else [*caps, "no higher rate missed"]

    @cached_property
    def lowest_p99(self) -> Trial | None:
        least = self.limit.least_samples
        enough = (
            t for t in self.trials if t.p99_us and (t.samples or 0) + t.errors["timeout"] >= least
        )
        return min((t for t in enough if t.valid), key=lambda t: t.p99_us or 0, default=None)

    @property
    def percentiles(self) -> tuple[float | None, float | None, float | None]:
        """The median p50, the median p99 and the worst p99 of the trials that confirm the rate."""
        if not self.proof:
            return None, None, None
        p99 = [each.p99_us or 0 for each in self.proof]
        return median(each.p50_us or 0 for each in self.proof), median(p99), max(p99)

    @property
    def verdict(self) -> str:
        if self.rate:
            return "lower-bound" if self.limits else "found"
        if not self.is_complete:
            return "unfinished"
        if self.highest_kept:
            return "unconfirmed"
        if self.lowest_p99:
            return "none"
        is_slow = self.ceiling and self.ceiling < self.limit.lowest_rate
        return "too-few-samples" if is_slow else "invalid"
