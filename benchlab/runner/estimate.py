"""How long a run takes on AWS, and whether a rented lab has that long."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from statistics import fmean

from benchlab.designs import design_of
from benchlab.designs.schedule import Batch, most_reboots
from benchlab.durations import format_seconds
from benchlab.errors import BenchlabError
from benchlab.model.plan import Plan
from benchlab.seam import Lab
from benchlab.settings.ttl import LONGEST_SECONDS

# Allowances, not measurements.
CALL_SECONDS = 3
REBOOT_SECONDS = 45
METAL_REBOOT_SECONDS = 1200
SWITCH_SECONDS = 2
"""To apply a configuration and start its server."""
START_SECONDS = 0.5
"""For each server that alternates in slices. The host is switched in full only once in a call."""
DOCKER_SECONDS = 5
"""To stop and start its daemon."""
FOLDING_SECONDS = 5
LONGEST_PROFILE_SECONDS = 30
BUILD_SECONDS = 60
"""For one server, on average: some share a toolchain, and some compile nothing."""
CALLS_TO_START = 3
CALLS_OUTSIDE_ROUNDS = 8
MOST_COOL_DOWNS = 8
MOST_COOL_DOWNS_IN_SLICES = 2
"""Each repeats a whole group of trials."""
SHARE_BETWEEN_SLICES = 0.15
"""Of the measured time: to switch the tunings, and for the load to settle."""
SPARE_SECONDS = 300
# With two, an interval is three times as wide in standard errors, and settles next to nothing.
LEAST_ROUNDS = 3


@dataclass(frozen=True)
class Term:
    count: int
    what: str
    seconds_each: float
    made_of: str


@dataclass(frozen=True)
class Estimate:
    """Every variant has as many trials as any other, so a trial costs their mean."""

    plan: Plan
    lab: Lab | type[Lab] = Lab
    server_type: str = ""

    @classmethod
    def in_lab(cls, plan: Plan, lab: Lab) -> "Estimate":
        return cls(plan, lab, lab.cloud.server_type if lab.cloud else "")

    @property
    def load(self) -> float:
        warmups = (
            max(self.lab.warmup_seconds, v.recipe.warmup_seconds) for v in self.plan.variants
        )
        between = SHARE_BETWEEN_SLICES * self.measured if self.plan.slicing else 0
        return round(fmean(warmups) + between, 2) + self.measured

    @property
    def measured(self) -> float:
        return self.plan.duration_seconds or self.lab.trial_seconds

    @property
    def switch(self) -> float:
        settle, variants = self.plan.protocol.seconds_to_settle, self.plan.variants
        extra = fmean(
            settle(v.options) + (DOCKER_SECONDS if v.recipe.image else 0) for v in variants
        )
        return round((START_SECONDS if self.plan.slicing else SWITCH_SECONDS) + extra, 2)

    @property
    def trial(self) -> float:
        """Trials that alternate in slices share a call."""
        return (0 if self.plan.slicing else CALL_SECONDS) + self.switch + self.load

    @property
    def profile(self) -> float:
        whole = self.plan.having(
            slicing=None, duration_seconds=profile_seconds(self.plan, self.lab)
        )
        return replace(self, plan=whole).trial + FOLDING_SECONDS

    @property
    def reboot(self) -> float:
        return reboot_seconds([self.server_type]) + 2 * CALL_SECONDS

    def terms(self, batches: Sequence[Batch], builds: int) -> list[Term]:
        to_do = [each for batch in batches for each in batch.trials]
        profiles = sum(t.is_profile for t in to_do)
        plan = self.plan
        pause = self.lab.cool_down_seconds
        content = max(plan.protocol.seconds_to_prepare(each.options) for each in plan.variants)
        call = CALL_SECONDS + SWITCH_SECONDS
        start = CALLS_TO_START * CALL_SECONDS + max(self.switch, SWITCH_SECONDS)
        parts = f"{self.switch:g} s to switch, {self.load:g} s of load"
        trials, calls, repeated, tried = len(to_do) - profiles, 0, self.trial, 0
        if plan.slicing and trials:
            calls = sum(len(batch.calls(plan)) for batch in batches) - profiles
            repeated = round(call + self.trial * trials / calls)
            tried = len(plan.builds)
            parts += f", of which {self.measured:g} s are measured in slices"
        else:
            parts = f"{CALL_SECONDS} s for SSM, {parts}"
        cool_downs = min(most_cool_downs(plan), len(to_do))
        again = f"{pause:g} s, the {'slices' if plan.slicing else 'trial'} again"
        try_out = call + 2 * (self.switch + self.lab.warmup_seconds)
        every = [
            Term(builds, "builds", BUILD_SECONDS, "with their toolchains"),
            Term(builds, "first starts", start, f"{CALLS_TO_START} calls, a switch"),
            Term(tried, "try-outs", try_out, "two servers side by side"),
            Term(1, "preparation", content, "the content"),
            Term(trials, "trials", self.trial, parts),
            Term(calls, "their calls", call, "SSM and a full switch, once for all that alternate"),
            Term(profiles, "profiles", self.profile, "a trial, and the folding"),
            Term(most_reboots(batches), "reboots", self.reboot, "the reboot, and two calls"),
            Term(cool_downs, "cool-downs", pause + repeated, f"at most; {again}"),
            Term(
                CALLS_OUTSIDE_ROUNDS + len(plan.chosen_steps), "set-up calls", CALL_SECONDS, "SSM"
            ),
        ]
        return [term for term in every if term.count and term.seconds_each]

    def from_the_start(self) -> list[Term]:
        """Return the terms of the whole run, in a lab that has built nothing yet."""
        builds = sum(bool(each.recipe.digest) for each in self.plan.builds)
        terms, budget = self.terms(design_of(self.plan).batches(), builds), self.plan.budget
        in_rounds = (each for each in terms if each.what in ("trials", "their calls", "reboots"))
        if budget and (more := round((budget.seconds or 0) - total_seconds(in_rounds))) > 0:
            terms.append(Term(1, "more rounds", more, "at most; the rest of the budget"))
        return terms

    def seconds(self, batches: Sequence[Batch], builds: int = 0) -> float:
        return total_seconds(self.terms(batches, builds))

    def least_seconds(self, batches: Sequence[Batch], builds: int = 0) -> float:
        """Return the time of the fewest rounds that the run may begin with."""
        if self.plan.rounds and self.plan.rounds_may_shrink:
            batches = [each for each in batches if each.round <= LEAST_ROUNDS]
        return self.seconds(batches, builds)


def most_cool_downs(plan: Plan) -> int:
    return MOST_COOL_DOWNS_IN_SLICES if plan.slicing else MOST_COOL_DOWNS


def profile_seconds(plan: Plan, lab: Lab | type[Lab]) -> float:
    """A profile has the same number of samples however long it is."""
    seconds = plan.duration_seconds or lab.trial_seconds
    longest = lab.trial_seconds if plan.slicing else LONGEST_PROFILE_SECONDS
    return max(min(seconds, longest), design_of(plan).shortest_profile_seconds)


def reboot_seconds(instance_types: Iterable[str]) -> int:
    return METAL_REBOOT_SECONDS if any(".metal" in t for t in instance_types) else REBOOT_SECONDS


def total_seconds(terms: Iterable[Term]) -> float:
    return sum(term.count * term.seconds_each for term in terms)


def with_spare(seconds: float) -> int:
    """A round figure to ask for, which is still enough after the time that it takes to ask."""
    return (math.ceil(seconds / SPARE_SECONDS) + 1) * SPARE_SECONDS


def seconds_left(lab: Lab) -> float:
    if lab.cloud is None or lab.cloud.ends is None:
        return math.inf
    return max(0.0, (lab.cloud.ends - datetime.now(UTC)).total_seconds())


def remedy(lab: Lab, seconds: float, lead: str) -> str:
    """Say how the lab can be made to last so long."""
    assert lab.cloud
    more = with_spare(seconds - seconds_left(lab))
    if seconds_left(lab) + more > LONGEST_SECONDS:
        return "No lab with a deadline lasts that long. Ask for less, or deploy with -c ttl=none."
    return f"{lead}: {lab.cloud.extend_command(format_seconds(more))}"


def require_time(plan: Plan, lab: Lab, batches: Sequence[Batch], builds: int = 0) -> None:
    """Refuse a run that cannot have its least rounds, with the extension for all of them."""
    estimate = Estimate.in_lab(plan, lab)
    if estimate.least_seconds(batches, builds) > seconds_left(lab):
        needed = estimate.seconds(batches, builds)
        raise BenchlabError(
            f"This run needs about {format_seconds(needed + 59)}, and the lab is deleted in "
            f"{format_seconds(seconds_left(lab))}.\n{remedy(lab, needed, 'Ask for less, or run')}"
        )
