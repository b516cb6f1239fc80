"""One server's contrasts: the answer that they give, and their chart."""

from collections.abc import Iterator
from dataclasses import replace

from benchlab.analysis.best import best_of
from benchlab.analysis.samples import Sample
from benchlab.analysis.summary import Summary
from benchlab.model.plan import BASELINE, FULL, Contrast, Variant
from benchlab.report.document import Block, Chart, Table, Text
from benchlab.report.sections.metrics import slower_replies
from benchlab.report.sections.rows import Row, effect
from benchlab.report.words import capitalized, listed, short, signed, span, unit

ADDING = "Steps add up, and each one's gain is over the step before."
REMOVING = "A step's figures are for every step but that one, and its gain is from adding it back."
FINDINGS = {
    ("gain", False): "What helped",
    ("loss", False): "What hurt",
    ("trade-off", False): "What trades rate against CPU",
    ("trade-off", True): "What other work trades",
    ("loss", True): "What harder work costs",
    ("gain", True): "What other work saves",
}


def answer(summary: Summary, server: str) -> Iterator[str]:
    if not (start := summary.reference_of(server)):
        return
    best, is_baseline = best_of(summary, server), start.name == BASELINE
    metric = best.metric if best else summary.manifest.lead
    sample = best.sides[0] if best else summary.samples[start.id]
    who = "The baseline" if is_baseline else f"The {start.name} configuration"
    did = f"{short(sample.average(metric))} {unit(summary.manifest, metric)}"
    if not sample.trials:
        yield f"{who} has no valid trial, so there is no answer."
        return
    if best:
        where = "" if sample is summary.samples[start.id] else ", on all CPUs"
        reached = short(best.sides[1].average(metric))
        yield (
            f"From {did}{'' if is_baseline else f' at {start.name}'} to {reached} with "
            f"{_setup(best.variant)}{where}: {signed(best.gain.estimate)} "
            f"({span(best.gain.interval)})."
        )
    elif sample.limits and metric.kind == "rate":
        yield f"{who} did at least {did}; it was capped, so there is no total."
    elif is_baseline:
        yield f"{who} did {did}, and no configuration was shown to beat it."
    else:
        yield f"{who} did {did}, and no tuning was shown to add to that."
    steps = [each for each in summary.results_of(server) if each.contrast.kind == "step"]
    steps.sort(key=lambda each: -abs(each.estimate or 0))
    for finding, lead in FINDINGS.items():
        found = (each for each in steps if (each.verdict.word, each.contrast.condition) == finding)
        if finding == ("trade-off", False) and summary.manifest.fixed_rate:
            lead = "What trades CPU against latency"
        if named := listed(f"{each.contrast.name} ({effect(each)})" for each in found):
            yield f"{lead}: {named}."
    yield from slower_replies(summary, server)


def _setup(variant: Variant) -> str:
    if variant.name in variant.steps:
        return f"the steps up to {variant.name}"
    return variant.description[:1].lower() + variant.description[1:] or variant.name


def rows(summary: Summary, server: str) -> Iterator[tuple[Row, str | None]]:
    """Yield the first variant and then each result, with the id of the variant that it brings."""
    manifest, first = summary.manifest, summary.manifest.variants_of(server)[0]
    yield Row(manifest, first.name, summary.samples[first.id]), first.id
    previous = first.id
    for result in summary.results_of(server):
        each = result.contrast
        shown = each.before if each.removes else each.after
        before = summary.variants[each.before or previous]
        expected = previous if each.kind == "step" else first.id
        # Where the guide would have a reader expect another variant, the row names it.
        is_branch = shown and before.id not in (expected, shown) and before.name != FULL
        marks = {
            "in part": (each.unsupported or each.overridden) and not each.not_applied,
            f"over {before.name}": is_branch,
            "re-created": each.recreated,
            "on all CPUs": each.on_all_cpus,
            f"{result.pairs} of {summary.rounds} rounds": 0 < result.pairs < _rounds(summary, each),
        }
        sample = summary.samples[shown] if shown else Sample([])
        yield Row(manifest, each.name, sample, result, [m for m in marks if marks[m]]), shown
        previous = (each.after or previous) if each.kind == "step" else previous


def _rounds(summary: Summary, contrast: Contrast) -> int:
    """Return the rounds that it should have. With a budget, a settled contrast has fewer."""
    if not summary.manifest.budget:
        return summary.rounds
    tried = [{trial.round for trial in summary.trials[name]} for name in contrast.sides]
    return min(len(set.intersection(*tried)), summary.rounds) if tried else 0


def anchor_of(summary: Summary, row: Row) -> str:
    is_step = row.result and row.result.contrast.kind == "step"
    return f"step-{summary.results.index(row.result)}" if row.result and is_step else ""


def has_steps(summary: Summary, server: str) -> bool:
    return any(each.kind == "step" and each.after for each in summary.manifest.contrasts_of(server))


def chart(summary: Summary, server: str) -> Iterator[Block]:
    if not (start := summary.reference_of(server)) or start.coordinates:  # A curve shows those.
        return
    cells = []
    drawn = []
    best = best_of(summary, server)
    for row, shown in rows(summary, server):
        cells.append({"": row.name} | row.figures | row.change)
        bars = row.bar(is_best=bool(best and best.variant.id == shown))
        drawn.append(row.drawn(bars, anchor_of(summary, row)))
        if row.result and row.result.contrast.kind == "total":
            drawn[-1] = replace(drawn[-1], name="all steps", is_total=True)
    manifest = summary.manifest
    meaning = ADDING
    title = capitalized(unit(summary.manifest))
    if manifest.takes_steps_out:
        meaning, title = REMOVING, f"{title}, without the step"
    yield Chart(Table(cells), drawn, title, "Gain, with its 95% interval")
    if not manifest.rankings or server == next(iter(manifest.recipes)):
        yield Text(
            f"{meaning} Gains are in {unit(manifest)}, and a verdict weighs both the rate and the "
            "CPU. The control is the baseline again. Rates are geometric means, and other figures "
            "are medians. Each 95% interval is for its own row alone; the verdicts allow for the "
            "number of rows.",
            "quiet",
        )
