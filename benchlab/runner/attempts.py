"""Makes a trial again if the lab disturbed it."""

from collections.abc import Sequence

from benchlab.findings.limits import PACKET_ALLOWANCE, disturbed
from benchlab.model.run import Manifest
from benchlab.model.trial import Effect, Trial
from benchlab.runner.estimate import MOST_COOL_DOWNS

MOST_ATTEMPTS = 3


class Attempts:
    def __init__(self, manifest: Manifest, earlier: Sequence[Trial]) -> None:
        self._cool_downs, self._attempt = sum(trial.retried for trial in earlier), 1
        # A cap on the rate does not spoil what a request costs.
        self._may_regain_credit = manifest.lead is manifest.rate
        self._waited_for_credit = False

    def reviewed(self, trial: Trial) -> Trial:
        """Return the trial, marked as `retried` if it is to be made again after a pause."""
        may_retry = self._attempt < MOST_ATTEMPTS and self._cool_downs < MOST_COOL_DOWNS
        spent = [each for each in trial.found(Effect.limit) if each.detail == PACKET_ALLOWANCE]
        curable = [each for each in trial.findings if each.code == disturbed]
        if spent and trial.valid and may_retry and self._may_regain_credit:
            curable, self._waited_for_credit = curable or spent, True
        elif spent and self._waited_for_credit:
            # The limit is a steady one, and more pauses would only use up the lab's time.
            self._may_regain_credit = False
        # Rejecting them all would leave no result on a machine that is never idle.
        if trial.valid and may_retry:
            rejections = [each.having(effect=Effect.transient) for each in curable]
            trial = trial.having(findings=[*rejections, *trial.findings])
        if trial.transient and may_retry:
            self._attempt = self._attempt + 1
            self._cool_downs = self._cool_downs + 1
            return trial.having(retried=True)
        self._attempt, self._waited_for_credit = 1, False
        return trial
