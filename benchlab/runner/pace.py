"""How long a run's remaining trials will take, by what its trials and reboots have taken so far."""

import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from benchlab.designs.schedule import Batch, ScheduledTrial
from benchlab.runner.estimate import CALL_SECONDS, FOLDING_SECONDS, Estimate

CALLS_TO_RESTORE = 3


class Pace:
    """An allowance stands in for whatever has not been measured yet."""

    def __init__(self, allowed: Estimate) -> None:
        self.trial, self.reboot = allowed.trial, allowed.reboot
        self._taken: dict[str, list[float]] = defaultdict(list)
        self._since = time.monotonic()

    def count(self, kind: str, number: int = 1) -> None:
        """Note the time since the last count as `number` of trial, profile, reboot or other."""
        started, self._since = self._since, time.monotonic()
        self._taken[kind] += [(self._since - started) / number] * number
        # A trial's time includes its share of the cool-downs and the repeats.
        self.trial = fmean(self._taken["trial"] or [self.trial])
        self.reboot = fmean(self._taken["reboot"] or [self.reboot])

    @property
    def restoring(self) -> float:
        """A server may have to reboot into its own kernel parameters. No call outlasts a trial."""
        return self.reboot + CALLS_TO_RESTORE * min(self.trial, 4 * CALL_SECONDS)

    def of_trial(self, scheduled: ScheduledTrial) -> float:
        if scheduled.is_profile:
            return fmean(self._taken["profile"] or [self.trial + FOLDING_SECONDS])
        return self.trial

    def of_call(self, group: Sequence[ScheduledTrial]) -> float:
        """A call cannot be cut short, so a lab that has just slowed down is taken to stay so."""
        latest = self._taken["trial"][-1:] or [0]
        return max(sum(map(self.of_trial, group)), len(group) * latest[0])

    def by_round(self, batches: Sequence[Batch]) -> dict[int, float]:
        seconds: dict[int, float] = defaultdict(float)
        for batch in batches:
            boot = self.reboot if batch.needs_own_boot else 0
            seconds[batch.round] += boot + sum(map(self.of_trial, batch.trials))
        return seconds
