"""The one loop: asks the design what is left, and makes the next batch of trials."""

import time
from collections.abc import Iterator, Mapping, Sequence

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
        self._trials, self._profiled = list(run.trials), {*run.profiles, *run.failed_profiles}
        self._attempts = Attempts(run.manifest, run.trials)
        self._pace = Pace(Estimate.in_lab(run.manifest, hosts.lab))
        self._deadline = Deadline(hosts.lab, hosts.progress)
        self._invalid_in_a_row: list[Trial] = []
        self._shown: set[str] = set()

    def run(self) -> None:
        """Go on to the last round, or to the last whole one that the lab has time for."""
        previous = None
        while batches := self._design.batches(self._trials, self._profiled):
            number, fits = batches[0].round, True
            if self.manifest.rounds and not (previous and previous.round == number):
                seconds = self._pace.by_round(batches)
                fits = self._deadline.allows_next_round(seconds, self._pace.restoring)
            # A first round is worth trying in any case: its time is not known until then.
            if not ((fits or number == 1) and self._make(batches, previous)):
                self._end_before(batches)
                return
            previous = batches[0]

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
        for index, scheduled in enumerate(batch.trials):
            if not self._deadline.allows(pace.of_trial(scheduled) + pace.restoring):
                return False
            later = [Batch(batch.trials[index + 1 :]), *batches[1:]]
            if scheduled.is_profile:
                said = self._profile(scheduled)
            else:
                while (trial := self._measure(scheduled)).retried:
                    self._say(
                        scheduled, later, f"{trial_in_brief(trial, self.manifest)}; cooling down"
                    )
                    time.sleep(self.hosts.lab.cool_down_seconds)
                said = trial_in_brief(trial, self.manifest)
                self._invalid_in_a_row = [] if trial.valid else [*self._invalid_in_a_row, trial]
            pace.count("profile" if scheduled.is_profile else "trial")
            self._say(scheduled, later, said)
            if self._design.is_hopeless(row := self._invalid_in_a_row):
                raise BenchlabError(
                    f"Stopped after {len(row)} invalid trials in a row: "
                    f"{'; '.join(sentences(row[-1:], *REJECTING))}\nMend that and run again."
                )
        return True

    def _end_before(self, batches: Sequence[Batch]) -> None:
        number, planned = batches[0].round, self.manifest.rounds
        if number == 1 or not planned:
            needed = sum(self._pace.by_round(batches).values()) + self._pace.restoring
            raise BenchlabError(
                "The lab's time ran out before the run had an answer.\n"
                + self._deadline.remedy(needed, "To go on, first run")
            )
        self.hosts.progress(
            f"The lab has no time for round {number}, so the run ends with {number - 1} of "
            f"{planned}."
        )
        self.folder.begin(self.manifest.having(rounds=number - 1, rounds_planned=planned))

    def _measure(self, scheduled: ScheduledTrial) -> Trial:
        trial = self._attempts.reviewed(self._play(scheduled)[0])
        self._trials.append(trial := self._design.annotated(trial, self._trials))
        self.folder.add_trial(trial, self.manifest)
        return trial

    def _profile(self, scheduled: ScheduledTrial) -> str:
        (trial, folded), name = self._play(scheduled), scheduled.variant.id
        self._profiled.add(name)
        if folded and (trial.valid or trial.transient):
            self.folder.add_profile(name, folded)
            return "profiled"
        reason = "; ".join(sentences([trial], *REJECTING)) or "perf took no samples"
        self.folder.add_failed_profile(name, reason)
        return f"no profile: {reason}"

    def _play(self, scheduled: ScheduledTrial) -> tuple[Trial, str | None]:
        replies = play(self.hosts, self.manifest, scheduled)
        trial = record_trial(scheduled, replies, self.manifest)
        for key, text in private_output(trial, replies):
            if key not in self._shown:
                self._shown.add(key)
                self.hosts.progress(text)
        return trial, replies["server"].profile

    def _say(self, scheduled: ScheduledTrial, later: Sequence[Batch], text: str) -> None:
        left = sum(self._pace.by_round([each for each in later if each.trials]).values())
        clock = "{}:{:02} left".format(*divmod(round(left), 60))
        if rounds := self.manifest.rounds:
            where = f"Round {scheduled.round}/{rounds}  {clock:>10}"
        else:
            where = f"Trial {scheduled.round:2}  at most {clock:>10}"
        width = max(len(each.id) for each in self.manifest.variants)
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
