"""The highest rate at which each variant kept a latency limit."""

import math
from collections.abc import Callable, Iterator
from statistics import median

from benchlab.analysis.capacity import Capacity
from benchlab.analysis.summary import Summary
from benchlab.model.trial import Trial
from benchlab.report.document import Block, Plot, Point, Series, Table, Text
from benchlab.report.words import at_least, latency, whole

SUBJECTS = {"baseline": "The baseline", "tuned": "The tuned server"}


def answer(summary: Summary) -> Iterator[str]:
    return (f"{SUBJECTS.get(name, name)} {_finding(c)}." for name, c in summary.capacities.items())


def _finding(found: Capacity) -> str:
    rules, within = found.limit, f"p99 within {latency(found.limit.p99_us)}"
    if found.rate:
        bound = ", a lower bound" if found.limits else ""
        return f"kept {within} at {whole(found.rate)} requests per second{bound}"
    if found.verdict == "unfinished":
        return "has no answer: the search was cut short before it confirmed a rate"
    if best := found.lowest_p99:
        p99 = latency(best.p99_us, rules.timeout_us)
        is_within = (best.p99_us or 0) <= rules.p99_us
        but = f" ({'; '.join(best.missed)})" if is_within and best.missed else ""
        where = "at no rate that was tried"
        if found.highest_kept:
            where = f"in some trials, but at no rate {rules.confirmations} times in a row"
        lowest = f"its lowest p99 was {p99}, at {whole(best.rate)} requests per second"
        return f"kept {within} {where}; {lowest}{but}"
    if found.verdict == "too-few-samples" and found.ceiling:
        # Enough for the sweep to start at a tenth of the ceiling.
        seconds = min(3600, math.ceil(11 * rules.least_samples / found.ceiling))
        return (
            f"did {whole(found.ceiling)} requests per second at most, too few for a p99 from "
            f"trials this short: try --duration {seconds}s"
        )
    return "has no answer: no trial at a fixed rate was valid"


def results(summary: Summary) -> Iterator[Block]:
    if not (rules := (manifest := summary.manifest).capacity):
        return
    if series := [s for name, c in summary.capacities.items() if (s := _series(name, c)).line]:
        caption = (
            "Each dot is one trial's p99, and a hollow one missed the limit. The solid lines join "
            "the median p99 at each rate, and the dashed ones the median p50."
        )
        limit = rules.p99_us, f"limit {latency(rules.p99_us)}"
        yield Plot(
            series, "Requests per second, as asked", "Latency", caption, latency, True, limit
        )
    yield Table(
        [
            {"": name, "Req/s": at_least(whole(c.rate), c.limits), "Missed at": whole(c.missed_at)}
            | dict(zip(("p50", "p99", "Worst p99"), map(latency, c.percentiles), strict=True))
            | {"Closed loop": whole(c.ceiling), "Verdict": c.verdict}
            for name, c in summary.capacities.items()
        ]
    )
    yield Text(
        f"An answer kept the limit in {rules.confirmations} fresh trials of "
        f"{manifest.duration_seconds:g} s in a row, with no timeout and at least "
        f"{1 - rules.rate_tolerance:.0%} of the rate achieved; its p50 and p99 are their medians. "
        '"Missed at" is the next rate up at which a trial failed. The closed loop is one trial, '
        "made only to set the scale. Requests are evenly spaced over "
        f"{whole(manifest.experiment.load.connections)} connections, and latency counts from when "
        "each was due. Bursts, or longer at that rate, may break the limit.",
        "quiet",
    )


def _series(name: str, found: Capacity) -> Series:
    shown = [each for each in found.trials if each.valid and each.rate]

    def medians(value_of: Callable[[Trial], int | None]) -> list[Point]:
        rates = sorted({each.rate or 0 for each in shown})
        return [(r, median(value_of(t) or 1 for t in shown if t.rate == r)) for r in rates]

    kept, missed = (
        [(t.rate or 0, t.p99_us or 1) for t in shown if t.kept == is_kept]
        for is_kept in (True, False)
    )
    marked = (found.rate, at_least(whole(found.rate), found.limits)) if found.rate else None
    p99 = medians(lambda trial: trial.p99_us)
    p50 = medians(lambda trial: trial.p50_us)
    return Series(name, p99, kept, dict.fromkeys(missed, ""), p50, marked)


def cautions(summary: Summary) -> Iterator[str]:
    if not (every := summary.capacities):
        return
    yield from (f"{name}: {doubt}" for name, each in every.items() for doubt in _doubts(each))
    if len(every) > 1 and all(each.rate for each in every.values()):
        yield "Each rate is from one search, so their difference has no interval and no verdict."
    if summary.manifest.chosen_steps and len(every) == 1:
        yield "None of the steps could be applied, so there is only the baseline."


def _doubts(found: Capacity) -> Iterator[str]:
    rate = found.rate
    rules = found.limit
    caps = "; ".join(found.limits)
    if found.faults:
        yield f"{found.faults} of its trials failed, and each counts against its rate."
    if caps:
        yield f"the server may {'do more' if rate else 'not be to blame'}: {caps}."
    if not rate:
        return
    if not found.is_complete:
        yield "the search was cut short, so a higher rate may hold too."
    elif (found.missed_at or 0) > max(rate + 1, rate * (1 + rules.resolution)):
        yield f"the search used its {rules.most_trials} trials, so a higher rate may hold too."
    elif (found.highest_kept or 0) > rate * (1 + 2 * rules.resolution):
        yield (
            f"single trials kept the limit at up to {whole(found.highest_kept)} requests per "
            "second. The server or the lab is unsteady, and that lowers the answer."
        )
    if missed := sum(not each.kept for each in found.up_to_rate):
        yield (
            f"{missed} of {len(found.up_to_rate)} trials at or below {whole(rate)} requests per "
            "second missed the limit, so a lighter load is not sure to keep it, and another search "
            "may end elsewhere."
        )
