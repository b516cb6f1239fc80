"""Makes a trial again if the lab disturbed it. Trials that alternated are made again together."""

from collections.abc import Sequence

from benchlab.findings.limits import PACKET_ALLOWANCE, disturbed
from benchlab.findings.rejections import others_disturbed
from benchlab.model.run import Manifest
from benchlab.model.trial import Effect, Finding, Trial
from benchlab.runner.estimate import most_cool_downs

MOST_ATTEMPTS = 3


class Attempts:
    def __init__(self, manifest: Manifest, earlier: Sequence[Trial]) -> None:
        self._in_slices, self._attempt = bool(manifest.slicing), 1
        retried = [trial.round for trial in earlier if trial.retried]
        used = len(set(retried)) if self._in_slices else len(retried)
        self._cool_downs_left = most_cool_downs(manifest) - used
        # A cap on the rate does not spoil what a request costs.
        self._may_regain_credit = manifest.lead is manifest.rate
        self._waited_for_credit = False

    def reviewed(self, group: Sequence[Trial]) -> list[Trial]:
        """Return the trials, marked as `retried` if they are to be made again after a pause."""
        may_retry = self._attempt < MOST_ATTEMPTS and self._cool_downs_left > 0
        spent = [trial for trial in group if _spent_allowance(trial)]
        if any(each.valid for each in spent) and may_retry and self._may_regain_credit:
            self._waited_for_credit = True
        elif spent and self._waited_for_credit:
            # The limit is a steady one, and more pauses would only use up the lab's time.
            self._may_regain_credit = False
        # Rejecting them all would leave no result on a machine that is never idle.
        rejected = [_rejected(trial, self._curable(trial)) for trial in group]
        # A few lost trials cost less than their group would.
        if may_retry and 2 * sum(each.transient for each in rejected) > len(group):
            self._attempt += 1
            self._cool_downs_left -= 1
            with_them = [Finding(code=others_disturbed, effect=Effect.transient)]
            return [_rejected(each, with_them).having(retried=True) for each in rejected]
        self._attempt, self._waited_for_credit = 1, False
        return list(group)

    def _curable(self, trial: Trial) -> list[Finding]:
        # Other programs disturb all that alternate alike, which is what slices are for.
        found = [each for each in trial.findings if each.code == disturbed and not self._in_slices]
        return found or (_spent_allowance(trial) if self._may_regain_credit else [])


def _spent_allowance(trial: Trial) -> list[Finding]:
    return [each for each in trial.found(Effect.limit) if each.detail == PACKET_ALLOWANCE]


def _rejected(trial: Trial, reasons: Sequence[Finding]) -> Trial:
    rejections = [each.having(effect=Effect.transient) for each in reasons if trial.valid]
    return trial.having(findings=[*rejections, *trial.findings])
