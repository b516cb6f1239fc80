"""Each contrast's change in the rate, the CPU per request and the p99, and a verdict on each."""

from collections.abc import Iterator

from benchlab.analysis.statistics import Gain
from benchlab.analysis.summary import Result, Summary
from benchlab.model.metrics import GBPS, P99, Metric
from benchlab.model.run import Manifest
from benchlab.report.document import Block, Section, Table
from benchlab.report.words import listed, signed


def heading_of(manifest: Manifest, metric: Metric) -> str:
    unit = "byte" if manifest.rate is GBPS else manifest.protocol.noun
    return {"rate": "Rate", "cpu": f"CPU per {unit}", "other": "p99"}[metric.kind]


def change_in(metric: Metric, gain: Gain) -> Gain:
    """Return the change as a reader thinks of it: a cost or a latency that rises is positive."""
    return gain if metric.kind == "rate" else gain.inverse


def slower_replies(summary: Summary, server: str) -> Iterator[str]:
    """Name the steps that are not losses, and yet make the slowest replies slower."""
    found = [
        f"{each.contrast.name} ({signed(each.gains[P99].inverse.estimate)})"
        for each in summary.results_of(server)
        if each.contrast.kind == "step"
        and each.verdict.words.get(P99) == "loss"
        and each.verdict.word != "loss"
        and not each.contrast.condition
    ]
    if found:
        yield f"What raises the p99: {listed(found)}."


def table(summary: Summary, server: str) -> Iterator[Block]:
    manifest = summary.manifest
    rows = [
        {"": r.contrast.name} | _cells(manifest, r) for r in summary.results_of(server) if r.gains
    ]
    note = "Each change has its 95% interval and its own verdict."
    if not manifest.fixed_rate and manifest.experiment.protocol == "http":
        note += " A saturated server's p99 mostly mirrors its rate; --rate gives a fairer one."
    if rows:
        yield Section("Rate, CPU and latency", [Table(rows, text_columns=rows[0].keys())], note)


def _cells(manifest: Manifest, result: Result) -> dict[str, str]:
    cells = {}
    for metric in (each for each in manifest.judged.values() if each in result.gains):
        change = change_in(metric, result.gains[metric])
        ends = " to ".join(signed(end).rstrip("%") for end in change.interval or ())
        parts = signed(change.estimate), ends and f"({ends})", result.verdict.words[metric]
        cells[heading_of(manifest, metric)] = " ".join(filter(None, parts))
    return cells
