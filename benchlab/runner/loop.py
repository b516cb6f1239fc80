"""The one loop: asks the design what is left, and makes the next batch of trials."""

import time
from collections.abc import Iterator, Mapping, Sequence

from benchlab.analysis.looks import Progress
from benchlab.analysis.summary import Summary
from benchlab.calls import Played
from benchlab.designs import design_of
from benchlab.designs.schedule import Batch, ScheduledTrial
from benchlab.errors import BenchlabError, with_last_lines, wrong_body_line
from benchlab.findings import sentences
from benchlab.findings.rejections import WRONG_REPLIES
from benchlab.model.run import Run
from benchlab.model.trial import REJECTING, Trial
from benchlab.report.words import trial_in_brief
from benchlab.runner.attempts import Attempts
from benchlab.runner.deadline import Deadline
from benchlab.runner.estimate import Estimate
from benchlab.runner.hosts import Hosts
from benchlab.runner.pace import Pace
from benchlab.runner.play import play
from benchlab.runner.record import record_trial
from benchlab.store.folder import RunFolder


class Runner:
    def __init__(self, hosts: Hosts, run: Run, folder: RunFolder) -> None:
        """The run's manifest has the recipes in full, which the one in the folder has not."""
        self.hosts, self.manifest, self.folder = hosts, run.manifest, folder
        self._design = design_of(run.manifest)
        self._trials = list(run.trials)
        self._profiled = dict.fromkeys([*run.profiles, *run.failed_profiles], "")
        self._attempts = Attempts(run.manifest, run.trials)
        self._pace = Pace(Estimate.in_lab(run.manifest, hosts.lab))
        self._deadline = Deadline(hosts.lab, hosts.progress)
        self._invalid_in_a_row: list[Trial] = []
        self._failed_calls = 0
        self._recorded = time.monotonic()
        """Since when no trial has been charged for the time."""
        self._shown: set[str] = set()

    def run(self) -> None:
        """Go on to the last round, or to the last whole one that the lab has time for."""
        previous = None
        while batches := self._progress().to_do:
            number, fits = batches[0].round, True
            if self.manifest.rounds and not (previous and previous.round == number):
                seconds = self._pace.by_round(batches)
                fits = self._deadline.allows_next_round(seconds, self._pace.restoring)
            # A first round is worth trying in any case: its time is not known until then.
            if not ((fits or number == 1) and self._make(batches, previous)):
                self._end_before(batches)
                return
            previous = batches[0]

    def _progress(self) -> Progress:
        return Summary(Run(self.manifest, self._trials, self._profiled)).progress

    def _make(self, batches: Sequence[Batch], previous: Batch | None) -> bool:
        """Make the trials of the first batch. Return False if the time ran out."""
        batch, pace = batches[0], self._pace
        if previous is None:
            self.hosts.boot_clients(self.manifest.client)
        if batch.takes_a_boot(previous):
            if not self._deadline.allows(pace.reboot + pace.restoring):
                return False
            afresh = batch.needs_own_boot and bool(previous or self._trials)
            pace.count("other")
            rebooted = self.hosts.boot("server", batch.trials[0].variant, afresh=afresh)
            pace.count("reboot" if rebooted else "other")
        calls = batch.calls(self.manifest)
        for index, group in enumerate(calls):
            needed = pace.of_call(group) + pace.restoring
            if not self._deadline.allows(needed):
                return False
            later = [Batch([each for call in calls[index + 1 :] for each in call]), *batches[1:]]
            if group[0].is_profile:
                said = self._profile(group[0])
                pace.count("profile")
                self._say(group, later, [said])
                continue
            while (trials := self._measure(group))[0].retried:
                self._say(group, later, self._in_brief(trials, "; cooling down"))
                if not self._deadline.allows(self.hosts.lab.cool_down_seconds + needed):
                    return False
                time.sleep(self.hosts.lab.cool_down_seconds)
            pace.count("trial", len(group))
            self._say(group, later, self._in_brief(trials))
            self._stop_if_hopeless(trials)
        return True

    def _stop_if_hopeless(self, trials: Sequence[Trial]) -> None:
        if any(each.valid for each in trials):
            self._invalid_in_a_row, self._failed_calls = [], 0
            return
        self._invalid_in_a_row += trials
        self._failed_calls += 1
        # One mishap can spoil all the trials that alternate.
        if self._failed_calls > 1 and self._design.is_hopeless(row := self._invalid_in_a_row):
            raise BenchlabError(
                f"Stopped after {len(row)} invalid trials in a row: "
                f"{'; '.join(sentences(trials, *REJECTING))}\nMend that and run again."
            )

    def _end_before(self, batches: Sequence[Batch]) -> None:
        number, planned = batches[0].round, self.manifest.rounds
        if number == 1 or not planned:
            needed = sum(self._pace.by_round(batches).values()) + self._pace.restoring
            raise BenchlabError(
                "The lab's time ran out before the run had an answer.\n"
                + self._deadline.remedy(needed, "To go on, first run")
            )
        ended, budget = self.manifest, self.manifest.budget
        if budget:
            ended = ended.having(budget=budget.having(most_rounds=number - 1))
        if number <= planned:
            ended = ended.having(rounds=number - 1, rounds_planned=planned)
        self.hosts.progress(
            f"The lab has no time for round {number}, so the run ends with {number - 1}"
            f"{f' of {planned}' if number <= planned else ''}."
        )
        self.folder.begin(ended)

    def _measure(self, group: Sequence[ScheduledTrial]) -> list[Trial]:
        played = self._attempts.reviewed([trial for trial, _ in self._play(group)])
        began, self._recorded = self._recorded, time.monotonic()
        share = round((self._recorded - began) / len(group), 3)
        trials = [
            self._design.annotated(t, self._trials).having(wall_seconds=share) for t in played
        ]
        self._trials += trials
        self.folder.add_trials(trials, self.manifest)
        return trials

    def _profile(self, scheduled: ScheduledTrial) -> str:
        began, name = time.monotonic(), scheduled.variant.id
        ((trial, folded),) = self._play([scheduled])
        self._recorded += time.monotonic() - began  # A budget is for the measuring alone.
        self._profiled[name] = ""
        if folded and (trial.valid or trial.transient):
            self.folder.add_profile(name, folded)
            return "profiled"
        reason = "; ".join(sentences([trial], *REJECTING)) or "perf took no samples"
        self.folder.add_failed_profile(name, reason)
        return f"no profile: {reason}"

    def _play(self, group: Sequence[ScheduledTrial]) -> Iterator[tuple[Trial, str | None]]:
        for scheduled, replies in zip(group, play(self.hosts, self.manifest, group), strict=True):
            trial = record_trial(scheduled, replies, self.manifest)
            for key, text in private_output(trial, replies):
                if key not in self._shown:
                    self._shown.add(key)
                    self.hosts.progress(text)
            yield trial, replies["server"].profile

    def _in_brief(self, trials: Sequence[Trial], ending: str = "") -> list[str]:
        return [trial_in_brief(each, self.manifest) + ending for each in trials]

    def _say(
        self, group: Sequence[ScheduledTrial], later: Sequence[Batch], texts: Sequence[str]
    ) -> None:
        number, budget = group[0].round, self.manifest.budget
        left = sum(self._pace.by_round([each for each in later if each.trials]).values())
        left = max(left, self._progress().seconds_left) if budget else left
        clock = "{}:{:02} left".format(*divmod(round(left), 60))
        if self.manifest.rounds and not budget:
            where = f"Round {number}/{self.manifest.rounds}  {clock:>10}"
        else:
            where = f"{'Round' if budget else 'Trial'} {number:2}  at most {clock:>10}"
        width = max(len(each.id) for each in self.manifest.variants)
        for scheduled, text in zip(group, texts, strict=True):
            self.hosts.progress(f"{where}  {scheduled.variant.id:{width}}  {text}")


def private_output(trial: Trial, replies: Mapping[str, Played]) -> Iterator[tuple[str, str]]:
    """Yield what goes to the terminal alone, since it may hold secrets. Each key is shown once."""
    for reply in replies.values():
        bodies = [reply.wrong_body]
        if reply.load and trial.has(*WRONG_REPLIES):
            examples = filter(None, [reply.load.first_wrong_status, reply.load.first_wrong_body])
            bodies += [e.body_start for e in examples if e.safe_start != e.body_start.strip()]
        yield from ((trial.variant, wrong_body_line(body)) for body in bodies if body)
        if reply.last_lines:
            text = with_last_lines(f"In the next trial listed, {reply.error}.", reply.last_lines)
            yield text, text
