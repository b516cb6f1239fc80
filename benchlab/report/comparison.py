"""Several runs against each other: a column for each side or, failing that, for each run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby, product

from benchlab.agents import Json
from benchlab.analysis.circumstances import differences, kernel_of
from benchlab.analysis.launches import DOLLARS, LEAST_LAUNCHES, Row, figure, judge_sides
from benchlab.analysis.samples import Sample
from benchlab.analysis.sides import NoSides, Side, find_sides
from benchlab.analysis.summary import Summary
from benchlab.model.metrics import P99, Metric
from benchlab.model.trial import name_in_run
from benchlab.report.data import summary_json
from benchlab.report.document import Block, Document, Items, Table
from benchlab.report.sections.cautions import cautions, disturbance
from benchlab.report.words import capitalized, latency, listed, short, signed, span, unit

Cells = dict[tuple[str, str], str]
"""By row and column."""
WIDEST_FACT = 48
NO_VERDICT = "There is no verdict between runs"
TOO_FEW = (
    f"{NO_VERDICT}: it takes {LEAST_LAUNCHES} launches on each side, since two launches of the "
    "same hosts differ by 5 to 10% for no reason. Runs on one server instance are one launch."
)
GUIDE = (
    "Runs on one server instance are one launch, and each launch counts once. Each 95% interval "
    "is for its own row alone; the verdicts allow for the rows of every table."
)
BOTH_KERNELS = (
    " The clients' kernels differ too, so a verdict is on both hosts, not the server alone."
)


class ComparedRuns:
    def __init__(self, runs: Mapping[str, Summary]) -> None:
        """`runs` are by folder."""
        self.runs, self.numbers = runs, {folder: f"[{n}]" for n, folder in enumerate(runs, 1)}
        self.manifests = [each.manifest for each in runs.values()]
        self.differences = differences(self.manifests)
        self.sides: list[Side] = []
        try:
            self.sides = find_sides({folder: each.manifest for folder, each in runs.items()})
        except NoSides as why:
            self.note = f"{NO_VERDICT}: {why}."
        else:
            first, *others = (len(side.launches) for side in self.sides)
            # The settings that choose the server's kernel choose the clients' too.
            is_both = len({kernel_of(each, "client") for each in self.manifests}) > 1
            self.note = GUIDE + BOTH_KERNELS if is_both else GUIDE
            self.note = self.note if min(first, max(others)) >= LEAST_LAUNCHES else TOO_FEW
        self.rows = judge_sides(self.sides, runs)

    def document(self) -> Document:
        has_servers = any(len(each.server_names) > 1 for each in self.manifests)
        if self.sides and (has_servers or len(self.runs) > len(self.sides)):
            blocks = self._by_side()
            notes = [self.note, *self._withheld()]
            firsts = [side.launches[0][0] for side in self.sides]
        else:
            blocks = self._by_run(has_servers)
            firsts = list(self.runs)
            notes = [f"{self.note} Each gain and its verdict are from within that run."]
        notes += [] if self.differences else ["The hosts, settings and servers were the same."]
        whose: dict[str, str] = {}
        for folder, run in self.runs.items():
            for note in _notes(run):
                whose[note] = whose.get(note, "") + self.numbers[folder]
        notes += [f"{marks} {note}" for note, marks in whose.items()]
        ending: list[Block] = [self._what_differed(firsts), Items(dict.fromkeys(notes, ()))]
        return Document([*blocks, *ending], "Runs compared")

    def _by_side(self) -> Iterator[Block]:
        for side in self.sides:
            launches = (", ".join(f"{self.numbers[f]} {f}" for f in each) for each in side.launches)
            lines = {f"launch {number}: {each}": () for number, each in enumerate(launches, 1)}
            yield Items(lines, side.description)
        for _, rows in groupby(self.rows, lambda row: (row.side.name, row.comparison.lead)):
            cells = list(map(self._side_cells, rows))
            yield Table(cells, [*cells[0]][-1:])

    def _side_cells(self, row: Row) -> dict[str, str]:
        both, metric = row.comparison, row.comparison.lead
        reason = row.verdict and row.verdict.reason
        return {
            self._title(metric): name_in_run(row.server, row.configuration),
            self.sides[0].name: _cell(both.before.average(metric), metric, both.before),
            row.side.name: _cell(both.after.average(metric), metric, both.after),
            "Change": signed(row.change.estimate),
            "95% interval": span(row.change.interval if row.verdict else None),
            f"Verdict on {row.side.name}": f"{row.word} ({reason})" if reason else row.word or "",
        }

    def _withheld(self) -> Iterator[str]:
        for reason in dict.fromkeys(row.withheld for row in self.rows if self.note != TOO_FEW):
            if reason:
                servers = dict.fromkeys(row.server for row in self.rows if row.withheld == reason)
                yield f"No verdict on rows of {listed(servers)}: {reason}."

    def _by_run(self, has_servers: bool) -> Iterator[Block]:
        yield Items({f"{number} {folder}": () for folder, number in self.numbers.items()}, "Runs")
        shown = (metric for each in self.manifests for metric in each.shown_metrics)
        figures: dict[Metric, Cells] = {metric: {} for metric in (*shown, P99, DOLLARS)}
        gains: Cells = {}
        for folder, run in self.runs.items():
            for variant, metric in product(run.manifest.variants, figures):
                name = name_in_run(variant.server if has_servers else None, variant.name)
                value = figure(sample := run.samples[variant.id], metric, run.manifest)
                figures[metric][name, self.numbers[folder]] = _cell(value, metric, sample)
            for each in run.results:
                name = name_in_run(
                    each.contrast.server if has_servers else None, each.contrast.name
                )
                gains[name, self.numbers[folder]] = (
                    f"{signed(each.estimate)} {each.verdict.word}".strip()
                )
        yield from (_table(self._title(metric), cells) for metric, cells in figures.items())
        yield _table("Gain", gains)

    def _what_differed(self, folders: Sequence[str]) -> Table:
        cells: Cells = {}
        for key, every in self.differences.items():
            values = [every[list(self.runs).index(folder)] for folder in folders]
            if len(set(values)) > 1:
                cells |= zip(
                    ((key, self.numbers[f]) for f in folders), _unlike(values), strict=True
                )
        return Table(_table("What differed", cells).rows, self.numbers.values())

    def _title(self, metric: Metric) -> str:
        is_one_kind = len({each.protocol.noun for each in self.manifests}) == 1
        text = unit(self.manifests[0], metric) if is_one_kind else metric.unit
        return text if metric is P99 else capitalized(text)

    def json(self) -> Json:
        return {
            "runs": [_run_json(folder, run) for folder, run in self.runs.items()],
            "differences": self.differences,
            "sides": list(map(asdict, self.sides)),
            "results": [_row_json(self.sides[0], row) for row in self.rows],
            "note": self.note,
        }


def _notes(run: Summary) -> Iterator[str]:
    manifest = run.manifest
    if rental := manifest.lab.rental:
        yield f"Dollars are for the server alone, by {rental.price_source}."
    if limit := manifest.capacity:
        yield f"The figures are at the highest rate that kept p99 within {latency(limit.p99_us)}."
    yield from disturbance(run)
    yield from cautions(run)
    yield from (f"{name} could not be built or started." for name in manifest.failed)


def _cell(value: float | None, metric: Metric, sample: Sample) -> str:
    mark = "≥" if metric.higher_is_better else "≤"
    return mark + short(value) if value and sample.limits and metric.kind != "cpu" else short(value)


def _table(title: str, cells: Cells) -> Table:
    """Leave out the rows that have no figure."""
    rows: dict[str, dict[str, str]] = {}
    for (name, column), cell in cells.items():
        rows.setdefault(name, {title: name})[column] = cell
    return Table([row for row in rows.values() if any([*row.values()][1:])])


def _unlike(values: list[object]) -> list[str]:
    """Of long values, such as kernels' command lines, return only the words that differ."""
    texts = ["" if value is None else str(value) for value in values]
    if max(map(len, texts)) > WIDEST_FACT:
        shared = set.intersection(*(set(each.split()) for each in texts))
        start = "... " if shared else ""
        texts = [start + " ".join(w for w in text.split() if w not in shared) for text in texts]
    return [text if len(text) <= WIDEST_FACT else text[: WIDEST_FACT - 3] + "..." for text in texts]


def _run_json(folder: str, run: Summary) -> Json:
    manifest, found = run.manifest, summary_json(run)
    for server in manifest.recipes:
        own = found.get("servers", {}).get(server, found)["configurations"]
        for each, variant in zip(own, manifest.variants_of(server), strict=True):
            each[DOLLARS.key] = figure(run.samples[variant.id], DOLLARS, manifest)
    return {
        "folder": folder,
        "lab": manifest.lab.model_dump(),
        "protocol": manifest.experiment.protocol,
        "metrics": {role: getattr(manifest, role).key for role in ("rate", "cpu", "lead")},
        "cautions": list(_notes(run)),
        **({} if "servers" in found else {"server": manifest.variants[0].server}),
        **found,
    }


def _row_json(first: Side, row: Row) -> Json:
    both, metric = row.comparison, row.comparison.lead

    def figures(side: Side, sample: Sample) -> Json:
        counts = {"launches": len(sample.values(metric)), "capped": bool(sample.limits)}
        return {"side": side.name, "value": sample.average(metric), **counts}

    return {
        "server": row.server,
        "configuration": row.configuration,
        "measure": metric.key if metric.kind == "other" else metric.kind,
        "first": figures(first, both.before),
        "other": figures(row.side, both.after),
        "change": row.change.estimate,
        "interval": row.change.interval if row.verdict else None,
        "verdict": row.word,
        "reason": row.verdict.reason if row.verdict else row.withheld,
    }
