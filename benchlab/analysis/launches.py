"""Judges each side of several runs against the first. A launch is one observation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

from benchlab.analysis.circumstances import is_one_program
from benchlab.analysis.samples import Sample
from benchlab.analysis.sides import Side
from benchlab.analysis.statistics import Gain, unpaired_gain
from benchlab.analysis.summary import Summary
from benchlab.analysis.verdicts import Comparison, Verdict, judge
from benchlab.model.metrics import P99, RATE, Metric
from benchlab.model.plan import CONTROL
from benchlab.model.run import Manifest

LEAST_LAUNCHES = 3
# No trial has it, since it needs the lab's price.
DOLLARS = Metric(
    "dollars_per_billion_requests",
    "dollars for a billion requests",
    "$",
    lambda trial: None,
    higher_is_better=False,
    is_listed=False,
)


def figure(sample: Sample, metric: Metric, manifest: Manifest) -> float | None:
    """Return a metric's average in one run."""
    if metric is not DOLLARS:
        return sample.average(metric)
    rate = sample.average(RATE)
    hourly = manifest.lab.rental and manifest.lab.rental.server_dollars_per_hour
    return hourly / 3600 / rate * 1e9 if hourly and rate else None


class Launches(Sample):
    """One variant on one side. Each launch has its sample in each of its runs."""

    def __init__(self, launches: Sequence[Sequence[tuple[Sample, Manifest]]]) -> None:
        samples = [sample for launch in launches for sample, _ in launch]
        limits = {limit for each in samples for limit in each.limits}
        super().__init__([trial for each in samples for trial in each.trials], list(limits))
        self.faults, self._launches = max((each.faults for each in samples), default=0), launches

    def _values(self, metric: Metric) -> dict[int, float]:
        figures = ([figure(sample, metric, run) for sample, run in each] for each in self._launches)
        found = ([value for value in each if value] for each in figures)
        return {number: geometric_mean(values) for number, values in enumerate(found) if values}

    def average(self, metric: Metric) -> float | None:
        return geometric_mean(values.values()) if (values := self.values(metric)) else None

    def gain_over(self, before: Sample, metric: Metric) -> Gain | None:
        early, late = (list(side.values(metric).values()) for side in (before, self))
        return unpaired_gain(early, late) if early and late else None


@dataclass(frozen=True)
class Row:
    side: Side
    server: str
    configuration: str
    comparison: Comparison
    withheld: str | None
    """Why it has no verdict."""
    verdict: Verdict | None = None

    @property
    def change(self) -> Gain:
        """In the metric itself, whichever way is better."""
        metric = self.comparison.lead
        gain = self.comparison.gains[metric]
        return gain if metric.higher_is_better else gain.inverse

    @property
    def word(self) -> str | None:
        word = self.verdict.word if self.verdict else None
        return {"gain": "better", "loss": "worse"}.get(word or "", word)


def judge_sides(sides: Sequence[Side], runs: Mapping[str, Summary]) -> list[Row]:
    """`runs` are by folder."""
    manifests = [each.manifest for each in runs.values()]
    samples = {
        folder: {(v.server, v.name): run.samples[v.id] for v in run.manifest.variants}
        for folder, run in runs.items()
    }
    keys = dict.fromkeys(key for run in samples.values() for key in run if key[1] != CONTROL)
    changed = {server for server, _ in keys if not is_one_program(server, manifests)}

    def launches(side: Side, key: tuple[str, str]) -> Launches:
        folders = ([folder for folder in each if key in samples[folder]] for each in side.launches)
        return Launches([[(samples[f][key], runs[f].manifest) for f in each] for each in folders])

    weighed, rows = (manifests[0].rate, manifests[0].cpu), []
    for side in sides[1:]:
        pairs = {key: (launches(sides[0], key), launches(side, key)) for key in keys}
        for metric in (*weighed, P99, DOLLARS):
            for (server, name), pair in pairs.items():
                both = Comparison(*pair, metric, weighed if metric in weighed else ())
                withheld = None
                if server in changed:
                    withheld = "the server's source or recipe differs between the runs"
                elif min(len(each.values(metric)) for each in pair) < LEAST_LAUNCHES:
                    withheld = f"it needs {LEAST_LAUNCHES} launches on each side"
                rows += [Row(side, server, name, both, withheld)] if both.gains else []
    verdicts = judge({index: row.comparison for index, row in enumerate(rows) if not row.withheld})
    return [replace(row, verdict=verdicts.get(index)) for index, row in enumerate(rows)]
