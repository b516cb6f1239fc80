"""One row of results, in a table or a chart. Steps, ranks and curves all use it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchlab.analysis.samples import Sample
from benchlab.analysis.statistics import Gain
from benchlab.analysis.summary import Result
from benchlab.analysis.verdicts import DECIDED
from benchlab.model.metrics import P99, Metric
from benchlab.model.run import Manifest
from benchlab.report.document import Bar, ChartRow
from benchlab.report.words import at_least, short, signed, span


def rate_cells(
    manifest: Manifest, value_of: Callable[[Metric], float | None], is_capped: object
) -> dict[str, str]:
    return {
        manifest.protocol.words(m.heading): at_least(
            short(value_of(m)), is_capped and m.kind == "rate"
        )
        for m in manifest.shown_metrics
    }


def gain_cells(gain: Gain | None, heading: str = "Gain") -> dict[str, str]:
    estimate, interval = (gain.estimate, gain.interval) if gain else (None, None)
    return {heading: signed(estimate), "95% interval": span(interval)}


def effect(result: Result) -> str:
    """Return a verdict's size: both figures, where the leading metric alone does not explain it."""
    return result.verdict.reason or signed(result.estimate)


@dataclass(frozen=True)
class Row:
    manifest: Manifest
    name: str
    sample: Sample
    result: Result | None = None
    marks: Sequence[str] = ()

    @property
    def figures(self) -> dict[str, str]:
        p99 = self.sample.average(P99)
        rates = rate_cells(self.manifest, self.sample.average, self.sample.limits)
        return rates | {"p99 ms": short(p99 and p99 / 1000)}

    @property
    def gain(self) -> Gain | None:
        return self.result.gain if self.result else None

    @property
    def reason(self) -> str:
        return (self.result and self.result.verdict.reason) or ""

    @property
    def change(self) -> dict[str, str]:
        notes = "; ".join(filter(None, [self.reason if self.gain else "", *self.marks]))
        verdict = f"{self.verdict} ({notes})" if notes else self.verdict
        return gain_cells(self.gain) | {"Verdict": verdict}

    @property
    def verdict(self) -> str:
        return self.result.verdict.word if self.result else "" if self.sample.trials else "invalid"

    def bar(self, *, is_best: bool, interval: tuple[float, float] | None = None) -> list[Bar]:
        """Return no bar if there is no valid trial. A bar with no interval shows its trials."""
        lead = self.manifest.lead
        if not (value := self.sample.average(lead)):
            return []
        label = at_least(short(value), self.sample.limits and lead.kind == "rate")
        ticks = [] if interval else list(self.sample.values(lead).values())
        return [Bar(value, label, is_best, interval, ticks)]

    def drawn(self, bars: Sequence[Bar], anchor: str = "", place: str = "") -> ChartRow:
        (heading, rate), *_, (_, p99) = self.figures.items()
        notes = [", ".join(self.marks), rate and f"{rate} {heading}, p99 {p99} ms"]
        if self.verdict in DECIDED:
            notes.append(self.reason)
        shown = list(filter(None, notes))
        return ChartRow(self.name, shown, bars, self.verdict, self.reason, self.gain, place, anchor)
