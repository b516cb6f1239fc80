"""The observations of one variant, and the comparison of two such samples."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from statistics import fmean, geometric_mean, median

from benchlab.analysis.statistics import Gain, paired_gain
from benchlab.findings import sentences
from benchlab.findings.limits import disturbed, rate_not_held
from benchlab.model.metrics import Metric
from benchlab.model.trial import Effect, Trial

UNRELIABLE_FROM_FAULTS = 2


class Sample:
    """Each round is one observation."""

    def __init__(self, trials: Sequence[Trial], limits: Sequence[str] | None = None) -> None:
        self.trials = [each for each in trials if each.valid]
        self.faults = sum(not each.valid and not each.transient for each in trials)
        self.limits = sorted(sentences(self.trials, Effect.limit) if limits is None else limits)
        """What held the rate back, other than the server."""
        self.values = cache(self._values)
        self.drift: Callable[[Metric], Mapping[int, float]] = lambda metric: {}
        """How much higher the lab read in each round, where not every variant had that round."""

    def _values(self, metric: Metric) -> dict[int, float]:
        return {trial.round: value for trial in self.trials if (value := metric.of(trial))}

    def average(self, metric: Metric) -> float | None:
        drift = self.drift(metric)
        values = [value / drift.get(number, 1) for number, value in self.values(metric).items()]
        return metric.average(values) if values else None

    def gain_over(self, before: "Sample", metric: Metric) -> Gain | None:
        """Return the change in the metric. It is None if the two have no round in common."""
        early = before.values(metric)
        late = self.values(metric)
        pairs = [(early[number], late[number]) for number in late if number in early]
        return paired_gain(pairs) if pairs else None

    def is_slower_than(self, other: "Sample", rate: Metric) -> bool:
        gain = self.gain_over(other, rate)
        return gain is not None and gain.direction < 0

    @property
    def is_unreliable(self) -> bool:
        return self.faults >= UNRELIABLE_FROM_FAULTS

    @cached_property
    def disturbed(self) -> int:
        return sum(trial.has(disturbed) for trial in self.trials)

    @property
    def missed_its_rate(self) -> bool:
        return any(trial.has(rate_not_held) for trial in self.trials)

    @property
    def other_cores(self) -> float:
        return fmean(trial.other_cores or 0 for trial in self.trials)

    @property
    def latency(self) -> dict[str, float]:
        return medians(dict(trial.latency_us or {}) for trial in self.trials)

    @property
    def cpu_us_per_request(self) -> dict[str, float]:
        return medians(trial.cpu_us_per_request for trial in self.trials)

    def readings(self, role: str) -> dict[str, float]:
        """Return the medians of a host's CPU figures and counters."""
        readings = ((trial.cpu[role], trial.counters[role]) for trial in self.trials)
        return medians(cpu.model_dump() | counters for cpu, counters in readings if cpu)

    @property
    def loss(self) -> dict[str, float]:
        """Shares of the datagrams sent. They are pooled, or one bad trial would be hidden."""
        counts = totals(dict(trial.datagrams) for trial in self.trials if trial.datagrams)
        return {
            kind: counts[kind] / counts["sent"] for kind in ("lost", "late", "duplicate") if counts
        }

    @property
    def drops(self) -> dict[str, dict[str, float]]:
        """Shares of the datagrams sent, by role and place."""
        sent = sum(trial.datagrams.sent for trial in self.trials if trial.datagrams)
        return _pooled([trial.drops for trial in self.trials if trial.drops], sent)

    @property
    def spread(self) -> dict[str, dict[str, float]]:
        """Mean shares, by the name of a field of Spread and then by queue or CPU."""
        return _pooled([dict(each.spread) for each in self.trials if each.spread], len(self.trials))

    @property
    def stacks(self) -> list[tuple[str, str | None, str | None]]:
        stacks = (trial.stack for trial in self.trials if trial.stack)
        return sorted({(each.tcp_stack, each.driver, each.xdp_mode) for each in stacks}, key=str)


def drift_after(last: int, samples: Iterable[Sample], metric: Metric) -> dict[int, float]:
    """Return each later round's level against those up to `last`, which every variant had."""
    ratios: dict[int, list[float]] = {}
    for values in (sample.values(metric) for sample in samples):
        if early := [value for number, value in values.items() if number <= last]:
            for number in (number for number in values if number > last):
                ratios.setdefault(number, []).append(values[number] / geometric_mean(early))
    return {number: geometric_mean(each) for number, each in ratios.items()}


def _columns(tables: Iterable[Mapping[str, float]]) -> dict[str, list[float]]:
    columns: dict[str, list[float]] = {}
    for table in tables:
        for key, value in table.items():
            columns.setdefault(key, []).append(value)
    return columns


def medians(tables: Iterable[Mapping[str, float]]) -> dict[str, float]:
    return {key: median(values) for key, values in _columns(tables).items()}


def totals(tables: Iterable[Mapping[str, float]], whole: float = 1) -> dict[str, float]:
    return {key: sum(values) / whole for key, values in _columns(tables).items()}


def _pooled(
    tables: Sequence[Mapping[str, Mapping[str, float]]], whole: float
) -> dict[str, dict[str, float]]:
    return {key: totals((each[key] for each in tables), whole) for key in (tables or [{}])[0]}
