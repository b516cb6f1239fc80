"""The highest fixed rate that keeps a latency limit, untuned and tuned. See docs/method.md."""

import math
from collections.abc import Collection, Sequence

from benchlab.designs import rate_search
from benchlab.designs.base import MOST_INVALID_IN_A_ROW, Part
from benchlab.designs.capabilities import Capabilities
from benchlab.designs.ladder import Ends
from benchlab.designs.rate_search import Outcome, Probe, next_probe
from benchlab.designs.schedule import Batch, ScheduledTrial, boot_groups
from benchlab.durations import parse_seconds
from benchlab.errors import BadInput
from benchlab.findings.rejections import WRONG_REPLIES
from benchlab.model.plan import CONTROL, FULL, LatencyLimit, Plan
from benchlab.model.readings import percentile
from benchlab.model.trial import Trial
from benchlab.seam import Lab
from benchlab.servers import Recipe

RATE_TOLERANCE = 0.01
LEAST_SAMPLES = 1000
"""So that ten lie above the p99."""
SPARE_SAMPLES = 50


class Capacity(Ends):
    name = "capacity"
    default_rounds = None

    @property
    def limit(self) -> LatencyLimit:
        assert self.plan.capacity
        return self.plan.capacity

    def command(self) -> list[str]:
        return ["capacity", "--p99", f"{self.limit.p99_us}us"]

    def in_lab(self, lab: Lab) -> Plan:
        """The lowest rate has to give enough samples, and each client a share."""
        plan = super().in_lab(lab)
        assert plan.duration_seconds
        lowest = math.ceil((LEAST_SAMPLES + SPARE_SAMPLES) / plan.duration_seconds)
        return plan.having(capacity=self.limit.having(lowest_rate=max(lowest, len(lab.clients))))

    def part(self, recipe: Recipe, host: Capabilities) -> Part:
        if self.experiment.protocol != "http":
            raise BadInput(
                f"capacity measures small HTTP requests, which {self.experiment.name} does not "
                "make.\nUse benchlab run for it."
            )
        ends, variants = super().part(recipe, host), []
        for each in (each for each in ends.variants if each.name != CONTROL):
            if each.name == FULL:
                each = each.then("tuned", [], f"The baseline with {', '.join(each.steps)}")
            variants.append(each.having(is_profiled=False))
        return Part(variants, [each for each in ends.contrasts if each.kind == "step"])

    def batches(
        self,
        trials: Sequence[Trial] = (),
        profiled: Collection[str] = (),
        rounds: range | None = None,
        left_out: Collection[str] = (),
    ) -> list[Batch]:
        """The searches take turns, so that a slow spell of the lab falls on all of them.

        Only the next rate is known, so it stands in for all that may follow.
        """
        found = []
        for group in boot_groups(self.plan.to_measure):
            to_do = []
            for each in group:
                own = _settled(trials, each.id)
                if probe := self._next_probe(own):
                    numbers = range(len(own) + 1, self.limit.most_trials + 1)
                    to_do += [
                        ScheduledTrial(n, each, False, probe.rate, probe.phase) for n in numbers
                    ]
            found += [Batch([each]) for each in sorted(to_do, key=lambda each: each.round)]
        return found

    def annotated(self, trial: Trial, earlier: Sequence[Trial]) -> Trial:
        trial = judged_against(self.limit, trial)
        # On record, so that reading a folder never depends on how a release searches.
        is_last = self._next_probe([*_settled(earlier, trial.variant), trial]) is None
        return trial.having(ends_search=is_last)

    def is_hopeless(self, invalid_in_a_row: Sequence[Trial]) -> bool:
        """A server's own faults only count against a rate, and its search ends by itself."""
        last = invalid_in_a_row[-MOST_INVALID_IN_A_ROW:]
        return sum(each.transient for each in last) == MOST_INVALID_IN_A_ROW

    def _next_probe(self, trials: Sequence[Trial]) -> Probe | None:
        return next_probe(list(map(_outcome, trials)), self.limit.lowest_rate)


def _settled(trials: Sequence[Trial], variant: str) -> list[Trial]:
    return [each for each in trials if each.variant == variant and not each.retried]


def _outcome(trial: Trial) -> Outcome | None:
    """The lab's own trouble says nothing of a rate. Any other fault counts against it."""
    if trial.transient:
        return None
    # A server that turns excess load away has no valid closed loop, which still gives the scale.
    has_scale = trial.valid or trial.has(*WRONG_REPLIES)
    return Outcome(bool(trial.kept) if trial.rate else has_scale, trial.requests_per_second or 0)


def judged_against(limit: LatencyLimit, trial: Trial) -> Trial:
    """Return the trial with its percentiles, and with whether it kept the limit."""
    if not (trial.rate and trial.valid and trial.requests_per_second):
        return trial.having(missed=[])
    timeouts, samples = trial.errors["timeout"], sum(n for _, n in trial.latency_histogram_us)
    # twrk's percentiles leave out what timed out, which would flatter an overloaded server.
    p50, p99 = (
        percentile([*trial.latency_histogram_us, (limit.timeout_us, timeouts)], p) for p in (50, 99)
    )
    misses = {
        "p99 over the limit": p99 > limit.p99_us,
        "timeouts": timeouts > 0,
        "too few samples": not timeouts and samples < limit.least_samples,
        # More than was asked for is only the warm-up's last replies.
        "fell behind the rate": trial.requests_per_second < (1 - limit.rate_tolerance) * trial.rate,
    }
    missed = [reason for reason, holds in misses.items() if holds]
    return trial.having(samples=samples, p50_us=p50, p99_us=p99, kept=not missed, missed=missed)


def parse_limit(text: str, timeout_seconds: float) -> LatencyLimit:
    try:
        microseconds = parse_seconds(text) * 1e6
    except ValueError:
        raise BadInput(f"--p99: {text!r} is not a time. Give a unit, as in 1ms or 500us.") from None
    if microseconds < 1:
        raise BadInput(f"--p99: no reply can come within {text}. Give a limit such as 1ms.")
    if microseconds >= (timeout_us := round(timeout_seconds * 1e6)):
        raise BadInput(
            f"--p99: a reply times out after {timeout_seconds:g}s, so {text} cannot be measured. "
            "Give a lower limit, such as 100ms."
        )
    return LatencyLimit(
        # Latencies are whole microseconds. The first rounding only undoes the error of floats.
        p99_us=math.floor(round(microseconds, 3)),
        timeout_us=timeout_us,
        rate_tolerance=RATE_TOLERANCE,
        least_samples=LEAST_SAMPLES,
        lowest_rate=1,
        resolution=rate_search.RESOLUTION,
        confirmations=rate_search.CONFIRMATIONS,
        most_trials=rate_search.MOST_TRIALS,
    )
