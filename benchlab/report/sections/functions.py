"""The functions whose cost per request differs most between two variants."""

import math
from dataclasses import dataclass

from benchlab.analysis.summary import Summary
from benchlab.report.sections.evidence import Profile

MOST_FUNCTIONS = 8
LEAST_CHANGE = 0.005
"""Of the whole cost of a request."""
LEAST_DEVIATIONS = 4
"""A profile has hundreds of functions, so a few would pass a lower bar by chance."""


@dataclass(frozen=True)
class FunctionCost:
    """In microseconds of the server's CPU per request, without the functions that it calls."""

    name: str
    caller: str | None
    """The caller that accounts for most of the change."""
    before_us: float
    after_us: float


def changed_functions(summary: Summary, before: str, after: str) -> list[FunctionCost] | None:
    """Share each side's measured cost out by its profile. Return None if a side lacks either."""
    profiles = [Profile(summary.run.profiles.get(name, "")) for name in (before, after)]
    work = [summary.samples[name].average(summary.manifest.cpu) for name in (before, after)]
    if not all([*work, *(each.samples for each in profiles)]):
        return None
    old, new = profiles
    old_us, new_us = (1e6 / (n or 1) / each.samples for n, each in zip(work, profiles, strict=True))

    def change(early: int, late: int) -> float:
        return late * new_us - early * old_us

    found = []
    for name in sorted(old.own_samples | new.own_samples):
        early, late = old.own_samples[name], new.own_samples[name]
        noise = math.sqrt(early * old_us**2 + late * new_us**2)
        least = max(LEAST_DEVIATIONS * noise, LEAST_CHANGE * old.samples * old_us)
        if abs(moved := change(early, late)) >= least:
            then, now = old.callers(name), new.callers(name)
            caller = max(
                sorted(then | now), key=lambda c: moved * change(then[c], now[c]), default=None
            )
            found.append(FunctionCost(name, caller, early * old_us, late * new_us))
    return sorted(found, key=lambda each: -abs(each.after_us - each.before_us))[:MOST_FUNCTIONS]
