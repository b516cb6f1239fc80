"""When a run with a budget looks at its results, and how sure it must be to stop there.

Each look may give a false verdict, so each gets a small share of the error rate, and the last
analysis gets the rest.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from statistics import fmean

from benchlab.analysis.verdicts import DECIDED, Comparison, Verdict
from benchlab.designs import design_of
from benchlab.designs.schedule import Batch
from benchlab.model.run import Run
from benchlab.model.trial import Trial

LOOKS = (5, 7, 10, 14, 20, 28, 40, 56, 80, 113, 160, 226, 320, 452, 640)
"""The rounds after which it looks."""
LOOK_ALPHA, LAST_ALPHA = 0.001, 0.03
WITHIN_ALPHA = 0.01
"""For the interval that must lie within a margin, to stop early."""


def last_look(rounds: int) -> int:
    return max((each for each in LOOKS if each <= rounds), default=0)


def is_settled(both: Comparison, verdict: Verdict) -> bool:
    """`verdict` is judged at LOOK_ALPHA."""
    if verdict.word == "negligible":
        return all(
            both.gains[m].at(WITHIN_ALPHA).is_negligible for m in (both.lead, both.weighed[0])
        )
    return verdict.word in (*DECIDED, "invalid")


class Progress:
    """What is left of a run. It follows from the trials alone, so a resumed run goes on alike."""

    def __init__(self, run: Run, look: Callable[[Sequence[Trial]], set[str]]) -> None:
        """Given the trials up to a look, `look` returns the variants that are no longer needed."""
        self._run, self._design = run, design_of(run.manifest)
        self._after_look = cache(
            lambda last: look([t for t in run.trials if t.round <= last]) if last else set[str]()
        )
        self.spent = sum(each.wall_seconds or 0 for each in run.trials)
        # A round that the lab had no time to finish lies past the budget's last.
        most = run.manifest.budget.most_rounds if run.manifest.budget else math.inf
        self._latest = max((each.round for each in run.trials if each.round <= most), default=0)
        self._taken: dict[str, list[float]] = defaultdict(list)
        for each in run.trials:
            self._taken[each.variant].append(each.wall_seconds or 0)

    @cached_property
    def rounds(self) -> int:
        """The number of rounds that have all of their trials."""
        latest = self._latest
        left = (each for batch in self._batches(latest, latest) for each in batch.trials)
        return latest - any(not each.is_profile for each in left)

    @cached_property
    def to_do(self) -> list[Batch]:
        """The rest of the plan's rounds. After those comes one at a time, while there is time."""
        plan, trials = self._run.manifest, self._run.trials
        if not (plan.budget and plan.rounds):
            return self._design.batches(trials, {*self._run.profiles, *self._run.failed_profiles})
        latest = self._latest
        has_time = 0 < self.seconds_per_round(self.unneeded) <= self.seconds_left
        last = min(max(plan.rounds, latest + has_time), plan.budget.most_rounds)
        if self._batches(latest, latest):
            return self._batches(latest, max(latest, plan.rounds))
        return self._batches(latest + 1, last)

    @property
    def unneeded(self) -> set[str]:
        return self._unneeded_in(self.rounds + 1)

    @property
    def is_settled(self) -> bool:
        return self.unneeded >= {each.id for each in self._run.manifest.to_measure}

    @property
    def seconds_left(self) -> float:
        plan = self._run.manifest
        if not (plan.budget and plan.rounds):
            return 0
        # Later rounds lack some variants, so they do not show what a whole round takes.
        whole = [each for each in self._run.trials if each.round <= LOOKS[0]]
        per_round = sum(each.wall_seconds or 0 for each in whole) / min(self._latest or 1, LOOKS[0])
        return (plan.budget.seconds or plan.rounds * per_round) - self.spent

    def seconds_per_round(self, left_out: Collection[str] = ()) -> float:
        return sum(fmean(taken) for name, taken in self._taken.items() if name not in left_out)

    def _unneeded_in(self, number: int) -> set[str]:
        return self._after_look(last_look(number - 1) if self._run.manifest.budget else 0)

    def _batches(self, first: int, last: int) -> list[Batch]:
        run = self._run
        profiled = {*run.profiles, *run.failed_profiles}
        rounds = range(max(first, 1), last + 1)
        return self._design.batches(run.trials, profiled, rounds, self._unneeded_in(first))
