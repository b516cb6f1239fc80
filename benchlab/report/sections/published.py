"""The run's figures beside those that were published. They never go under another's name."""

from collections.abc import Iterator, Mapping

from benchlab.analysis.summary import Summary
from benchlab.model.metrics import P99, RATE
from benchlab.model.plan import BASELINE, TOTAL
from benchlab.model.run import Manifest
from benchlab.report.document import Section, Table, appendix
from benchlab.report.sections import ranking, steps
from benchlab.report.sections.rows import Row
from benchlab.report.words import at_least, short, signed, unit, whole


def _beside(manifest: Manifest, note: str, rows: list[dict[str, str]]) -> Iterator[Section]:
    source = manifest.experiment.source or "the experiment's author"
    if rows:
        note = f"The published figures are those of {source}. {note}"
        yield appendix("Beside the published figures", note, Table(rows, ["What was published"]))


def _rate(row: Row) -> str:
    return at_least(short(row.sample.average(row.manifest.rate)), row.sample.limits) or row.verdict


def of_steps(summary: Summary, server: str) -> Iterator[Section]:
    """Yield the figures that were published with the experiment's own server."""
    manifest, experiment = summary.manifest, summary.manifest.experiment
    if server != experiment.server or not summary.reference_of(server):
        return
    ours = {row.name: row for row, _ in steps.rows(summary, server)}
    published = [(BASELINE, experiment.baseline.published, False)]
    published += [(step.name, step.published, step.aside) for step in experiment.steps]
    heading = manifest.protocol.words(manifest.rate.heading)
    rows = []
    previous = None
    for name, theirs, is_aside in published:
        rate = theirs.requests_per_second if theirs else None
        if theirs and (row := ours.get(name)):
            gain = row.result.gains.get(RATE) if row.result and rate else None
            rows.append(
                {"Step": name, f"This run, {heading}": _rate(row)}
                | {"Gain": signed(gain.estimate if gain else None)}
                | {"p99 µs": whole(row.sample.average(P99) if rate else None)}
                | {f"Published, {heading}": short(theirs.gbps or rate)}
                | {"Its gain": signed(rate / previous - 1 if rate and previous else None)}
                | {"Its p99 µs": whole(theirs.p99_us), "What was published": theirs.note}
            )
        previous = previous if is_aside else rate
    note = "They are not one ladder, so they give no gains."
    if manifest.rate is RATE:
        note = (
            f"All gains are in {unit(manifest, RATE)}. The published ones add every step in turn."
        )
        note += " Ours are from an ablation." if manifest.takes_steps_out else ""
    yield from _beside(manifest, note, rows)


def _by_type(manifest: Manifest, server: str) -> tuple[str, dict[str, dict[str, float | None]]]:
    """Return the program that was measured, and its rates by instance type and by our row."""
    tables = manifest.experiment.published
    program = next((name for name in tables if server in (name, tables[name].stand_in)), "")
    # Steps add up, so one that was left out spoils all that follow.
    every, chosen = [step.name for step in manifest.experiment.steps], manifest.chosen_steps
    in_turn = [name for name, theirs in zip(chosen, every, strict=False) if name == theirs]
    is_ladder = not manifest.takes_steps_out
    same = {name: name for name in [BASELINE, *(in_turn if is_ladder else [])]}
    same |= {TOTAL: chosen[-1]} if chosen and in_turn == chosen else {}
    rates = tables[program].rates if program else {}
    return program, {kind: {row: own.get(same[row]) for row in same} for kind, own in rates.items()}


def _lab(manifest: Manifest) -> str:
    return manifest.lab.rental.server_type if manifest.lab.rental else f"{manifest.lab.kind} lab"


def of_server(summary: Summary, server: str) -> Iterator[Section]:
    program, rates = _by_type(manifest := summary.manifest, server)
    rows = [
        {"Up to": row.name, f"{server}, {_lab(manifest)}": _rate(row)}
        | {f"{program}, published on {kind}": whole(own[row.name]) for kind, own in rates.items()}
        for row, _ in (steps.rows(summary, server) if summary.reference_of(server) else ())
        if any(row.name in own for own in rates.values())
    ]
    note = "All are in requests per second."
    if program != server:
        note += (
            f" They are for {program}, which is another program: {server} only stands in for it."
        )
    yield from _beside(manifest, note, rows)


def of_ranking(summary: Summary) -> Iterator[Section]:
    def three(where: str, ends: Mapping[str, float | None]) -> dict[str, str]:
        before = ends.get(BASELINE)
        after = ends.get(TOTAL)
        change = signed(after / before - 1 if before and after else None)
        return {
            f"{where} untuned": whole(before),
            f"{where} tuned": whole(after),
            f"{where} change": change,
        }

    manifest = summary.manifest
    tuned = ranking.rows(summary, "tuned")
    rows = []
    has_any = False
    for server, untuned in ranking.rows(summary, "untuned").items():
        ours = {BASELINE: untuned.sample.average(RATE), TOTAL: tuned[server].sample.average(RATE)}
        rows.append({"Server": server} | three("This run,", ours))
        rows[-1] |= {"This run, untuned": _rate(untuned), "This run, tuned": _rate(tuned[server])}
        program, rates = _by_type(manifest, server)
        if program and program != server:
            rows.append({"Server": f"{program} (not run; {server} stands in)"})
        for kind, ends in rates.items():
            rows[-1] |= three(f"Published, {kind}", ends)
        has_any |= bool(program)
    note = (
        f"All are in requests per second, and this run's are from a {_lab(manifest)}. The "
        "published ones are for the author's own programs and versions. Where a server here only "
        "stands in for one of those, the original has a row of its own."
    )
    yield from _beside(manifest, note, rows if has_any else [])
