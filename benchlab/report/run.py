"""Puts the sections of a run's report together."""

from collections.abc import Iterator

from benchlab.analysis.summary import Summary
from benchlab.report.document import Block, Document, Items, Section, Text
from benchlab.report.sections import (
    bypass,
    capacity,
    cautions,
    curves,
    diff,
    loads,
    metrics,
    published,
    ranking,
    record,
    steps,
)
from benchlab.report.sections.variants import Folds
from benchlab.report.words import capitalized, listed


def answer(summary: Summary) -> str:
    """Return the run's result in a few sentences."""
    manifest, sentences = summary.manifest, list(cautions.disturbance(summary))
    if manifest.rankings:
        sentences += ranking.answer(summary)
    else:
        sentences += steps.answer(summary, manifest.variants[0].server)
    sentences += [*diff.answer(summary), *bypass.answer(summary), *capacity.answer(summary)]
    if manifest.failed:
        sentences.append(f"{listed(manifest.failed)} could not be built or started.")
    return " ".join(sentences)


def run_document(summary: Summary) -> Document:
    manifest = summary.manifest
    folds = Folds(summary)
    trials = summary.run.trials
    is_ranked, first = bool(manifest.rankings), manifest.variants[0].server
    blocks: list[Block] = [
        Text(answer(summary), "answer"),
        *(ranking.chart(summary) if is_ranked else steps.chart(summary, first)),
        *curves.panels(summary),
        *capacity.results(summary),
        *diff.results(summary),
        Text(cautions.method(summary), "quiet"),
        Items(dict.fromkeys([*cautions.cautions(summary), *summary.run.damage], ())),
        *(Text(why, "code") for why in manifest.failed.values()),
        *bypass.details(summary),
        *(published.of_ranking(summary) if is_ranked else ()),
        *(_by_server(folds) if len(manifest.server_names) > 1 else _details(folds, first)),
        Items(cautions.left_out(manifest), "Not applied"),
        Text(f"No flame graphs: {manifest.no_profiles}." if manifest.no_profiles else "", "quiet"),
        _tally("Rejected trials", cautions.rejections(trials)),
        _tally("Warnings", cautions.warnings(trials)),
        *record.figures(summary),
        record.record(summary),
    ]
    lab, began = manifest.lab, manifest.started[:16].replace("T", " ")
    return Document(
        blocks,
        first if summary.gate else manifest.experiment.name,
        capitalized(diff.title(summary)) if summary.gate else manifest.experiment.description,
        f"benchlab · {began} UTC · {lab.kind} lab: {lab.description}",
        {name: summary.run.profiles[name] for name in folds.profiles},
    )


def _tally(title: str, counts: dict[str, int]) -> Items:
    return Items({f"{count}: {sentence}": () for sentence, count in counts.items()}, title)


def _details(folds: Folds, server: str) -> Iterator[Block]:
    if folds.summary.gate:
        yield from diff.profiles(folds.summary)
        return
    yield from metrics.table(folds.summary, server)
    yield from loads.details(folds.summary, server)
    yield from published.of_steps(folds.summary, server)
    yield from published.of_server(folds.summary, server)
    yield folds.of_server(server)


def _by_server(folds: Folds) -> Iterator[Block]:
    summary = folds.summary
    for server, recipe in summary.manifest.recipes.items():
        # With only its two ends measured, a server has nothing that the ranking lacks.
        has_steps = steps.has_steps(summary, server)
        chart = steps.chart(summary, server) if has_steps else ()
        blocks = [Text(" ".join(steps.answer(summary, server))), *chart, *_details(folds, server)]
        anchor, note = ranking.anchor_of(summary, server), recipe.description
        yield Section(server, blocks, note, is_appendix=not has_steps, fold="closed", anchor=anchor)
