"""A grid of variants, as curves."""

from collections.abc import Iterator, Sequence

from benchlab.analysis.samples import medians
from benchlab.analysis.summary import Summary
from benchlab.findings import limits
from benchlab.model.plan import Variant
from benchlab.report.document import Block, Plot, Section, Series, Table
from benchlab.report.sections.rows import Row
from benchlab.report.words import capitalized, short, unit

LIMITS = {
    limits.client_saturated: "client",
    limits.link_full: "link",
    limits.allowance_spent: "EC2",
}
CAPTION = "At a hollow point, something other than the server held the rate back."


def panels(summary: Summary) -> Iterator[Block]:
    """Yield a plot and a table for each combination of the factors in between."""
    groups: dict[str, list[Variant]] = {}
    for each in summary.manifest.variants:
        if factors := each.coordinates:
            between = (f"{name.replace('_', ' ')} = {factors[name]}" for name in [*factors][1:-1])
            groups.setdefault(capitalized(", ".join(between)) or "The grid", []).append(each)
    for title, variants in groups.items():
        yield Section(title, [*_plot(summary, variants), _table(summary, variants)])


def _table(summary: Summary, variants: Sequence[Variant]) -> Table:
    results = {each.contrast.after: each for each in summary.results}
    controls = {c.before: c.after for c in summary.manifest.contrasts if c.kind == "control"}
    curve, *_, along = variants[0].coordinates
    cells, tones = [], []
    for variant in variants:
        for name in filter(None, [variant.id, controls.get(variant.id)]):
            label = variant.coordinates[curve] if name == variant.id else "control"
            row = Row(summary.manifest, str(label), summary.samples[name], results.get(name))
            before = summary.variants.get(row.result.contrast.before or "") if row.result else None
            cores = medians(trial.cores for trial in row.sample.trials).get("server")
            cells.append(
                {curve.capitalize(): row.name, along.capitalize(): str(variant.coordinates[along])}
                | row.figures
                | {"Server cores": f"{cores:.2f}" if cores else ""}
                | {"Over": str(before.coordinates[curve]) if before else ""}
                | row.change
                | {"Held back": "; ".join(row.sample.limits)}
            )
            tones.append(row.verdict)
    return Table(cells, ["Over", "Held back"], tones)


def _plot(summary: Summary, variants: Sequence[Variant]) -> Iterator[Plot]:
    curve, *_, along = variants[0].coordinates
    rate, curves = summary.manifest.rate, dict[str, dict[tuple[float, float], str]]()
    for each in variants:
        if value := (sample := summary.samples[each.id]).average(rate):
            caps = (
                word for code, word in LIMITS.items() if any(t.has(code) for t in sample.trials)
            )
            points = curves.setdefault(str(each.coordinates[curve]), {})
            points[float(each.coordinates[along]), value] = ", ".join(caps)
    series = [
        Series(name, [*own], [p for p in own if not own[p]], {p: own[p] for p in own if own[p]})
        for name, own in curves.items()
    ]
    if series:
        y_title = capitalized(unit(summary.manifest, rate))
        yield Plot(series, along.capitalize(), y_title, CAPTION, short)
