"""Makes the trials that a run's folder still lacks."""

import time
from collections import defaultdict
from functools import partial

from benchlab.agents import Json
from benchlab.run.attempts import Attempts, why_invalid
from benchlab.run.folder import Run, RunFolder
from benchlab.run.hosts import Hosts
from benchlab.run.parts import trial_name
from benchlab.run.plan import CONTROL, Plan
from benchlab.run.record import record_trial
from benchlab.run.schedule import PROFILE_ROUND, Key, Slot, boot_groups, visits

SHORTEST_PROFILE_SECONDS, LONGEST_PROFILE_SECONDS = 0.8, 30


def finished_slots(run: Run) -> set[Key]:
    done = {(each["round"], trial_name(each)) for each in run.trials if not each.get("retried")}
    return done | {(PROFILE_ROUND, name) for name in run.profiles | run.failed_profiles}


class Walk:
    def __init__(self, hosts: Hosts, plan: Plan, folder: RunFolder) -> None:
        assert plan.duration_seconds
        self.hosts, self.plan, self.folder, self.seconds = (
            hosts,
            plan,
            folder,
            plan.duration_seconds,
        )
        self._to_do = visits(plan, finished_slots(folder.read()))
        self._attempts = Attempts(folder, hosts.lab.cool_down_seconds)
        self._setting = hosts.setting(plan)
        self._left = {"boot": len(self._to_do), "trial": sum(map(len, self._to_do))}
        self._spent: dict[str, list[float]] = defaultdict(list)
        self._failing: set[str] = set()
        """The servers that have had a trial since the last valid one."""

    def to_the_end(self) -> None:
        # Boots differ from each other, so where they are compared, two rounds must not share one.
        compares_boots = len(boot_groups(self.plan)) > 1
        is_fresh = not self.folder.read().trials
        for index, visit in enumerate(self._to_do):
            started = time.monotonic()
            if compares_boots or index == 0:
                self.hosts.boot_into(visit[0].configuration, afresh=compares_boots and not is_fresh)
            is_fresh = False
            self._count("boot", started if compares_boots else time.monotonic())
            for slot in visit:
                started = time.monotonic()
                said = self._profile(slot) if slot.is_profile else self._measure(slot)
                self._count("trial", started)
                self._say(slot, said)
                # One broken server does not spoil the others. A step that breaks a server spoils
                # the rungs above it, but not those below.
                if len(self._failing) == len(self.plan.parts):
                    self._attempts.stop_if_hopeless({self.plan.configurations[0].name, CONTROL})

    def _measure(self, slot: Slot) -> str:
        part = self.plan.part_with(slot.configuration)
        whose = {} if part is self.plan else {"server": part.recipe.name}

        def make_trial() -> Json:
            answers = self.hosts.trial(part, slot.configuration, self.seconds)
            return whose | self._record(slot, answers)

        trial = self._attempts.settle(make_trial, partial(self._say, slot))
        if not trial["valid"]:
            self._failing.add(part.recipe.name)
            return why_invalid(trial)
        self._failing.clear()
        return self._setting.protocol.in_brief(trial)

    def _profile(self, slot: Slot) -> str:
        seconds = min(max(self.seconds, SHORTEST_PROFILE_SECONDS), LONGEST_PROFILE_SECONDS)
        part = self.plan.part_with(slot.configuration)
        answers = self.hosts.trial(part, slot.configuration, seconds, profile=True)
        trial, folded = self._record(slot, answers), answers["server"].get("profile")
        if folded and (trial["valid"] or trial["transient"]):
            self.folder.add_profile(slot.name, folded)
            return "profiled"
        reason = "; ".join(trial["reasons"]) or "perf took no samples"
        self.folder.add_failed_profile(slot.name, reason)
        return f"no profile: {reason}"

    def _record(self, slot: Slot, answers: dict[str, Json]) -> Json:
        return record_trial(slot.round, slot.configuration.name, answers, self._setting)

    def _count(self, kind: str, started: float) -> None:
        self._spent[kind].append(time.monotonic() - started)
        self._left[kind] -= 1

    def _say(self, slot: Slot, text: str) -> None:
        left = sum(self._left[kind] * sum(s) / len(s) for kind, s in self._spent.items())
        where = f"Round {max(slot.round, 1)}/{self.plan.rounds}"
        width = max(len(self.plan.name_of(each)) for each in self.plan.configurations)
        clock = "{}:{:02} left".format(*divmod(round(left), 60))
        self.hosts.progress(f"{where}  {clock:>10}  {slot.name:{width}}  {text}")
