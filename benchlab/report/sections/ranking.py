"""Several servers, ranked."""

from collections.abc import Iterator

from benchlab.analysis.ranking import Rank
from benchlab.analysis.samples import Sample
from benchlab.analysis.statistics import mean_interval
from benchlab.analysis.summary import Summary
from benchlab.report.document import Bar, Block, Chart, Table, Text
from benchlab.report.sections.rows import Row, effect
from benchlab.report.words import capitalized, listed, short, span, unit, whole

GUIDE = (
    "A range of places means that the run cannot rank those servers. No server is above one that "
    "is shown to be faster. Tuned is with every step that the host took, helpful or not. Rates are "
    "geometric means. Each 95% interval is for its own figure alone; places and verdicts allow for "
    "the number of comparisons."
)
MOST_NAMED = 4
FINDINGS = {
    "gain": "Tuning helped",
    "loss": "Tuning hurt",
    "trade-off": "Tuning traded rate against CPU for",
}


def main_end(summary: Summary) -> str:
    return "tuned" if summary.rankings["tuned"] else "untuned"


def rows(summary: Summary, end: str) -> dict[str, Row]:
    """Return each server's figures at one end, and the result of its tuning, in ranked order."""
    ranks = (rank for each in summary.rankings.values() for rank in each)
    ranked = [summary.variants[rank.variant].server for rank in ranks]
    found = {}
    for server in dict.fromkeys([*ranked, *summary.manifest.recipes]):
        ends = {title: variant_in(summary, title, server) for title in ("untuned", "tuned")}
        results = summary.results_of(server)[::-1]
        tuning = (
            each for each in results if ends["tuned"] and each.contrast.after == ends["tuned"]
        )
        sample = summary.samples.get(ends[end] or "") or Sample([])
        found[server] = Row(summary.manifest, server, sample, next(tuning, None))
    return found


def variant_in(summary: Summary, title: str, server: str) -> str | None:
    ranked = summary.manifest.rankings.get(title, [])
    return next((name for name in ranked if summary.variants[name].server == server), None)


def anchor_of(summary: Summary, server: str) -> str:
    return f"server-{list(summary.manifest.recipes).index(server)}"


def answer(summary: Summary) -> Iterator[str]:
    end = main_end(summary)
    yield _leader(summary, end, summary.rankings[end])
    every, said = rows(summary, end), False
    for word, lead in FINDINGS.items():
        found = [row.result for row in every.values() if row.result and row.verdict == word]
        if len(found) > MOST_NAMED:
            least, *_, most = sorted((each.estimate or 0 for each in found), key=abs)
            yield f"{lead} {len(found)} of {len(every)} servers, by {span((least, most))}."
        elif found:
            yield f"{lead} {listed(f'{r.contrast.server} ({effect(r)})' for r in found)}."
        said |= bool(found)
    if end == "tuned" and not said:
        yield "No server was shown to gain from all the steps together."
    # Any of them might have been first.
    unranked = [name for name, row in every.items() if not row.sample.trials]
    if unranked and summary.rankings[end]:
        yield f"{listed(unranked)} had no valid trial {end}."


def _leader(summary: Summary, end: str, ranking: list[Rank]) -> str:
    if not ranking:
        return "No trial was valid, so there is no answer."
    lead, start = summary.manifest.lead, f"{end.capitalize()},"
    levels = {
        summary.variants[r.variant].server: summary.samples[r.variant].average(lead) or 0
        for r in ranking
    }
    top = next(iter(levels))
    highest = max(levels, key=lambda name: levels[name])
    is_capped = summary.samples[ranking[0].variant].limits and lead.kind == "rate"
    figure = f"{'at least ' if is_capped else ''}{short(levels[top])} {unit(summary.manifest)}"
    if len(ranking) == 1:
        return f"Only {top} was measured {end}: {figure}."
    if ranking[0].places == (1, 1):
        return f"{start} {top} is first, with {figure}."
    if highest != top:
        other = f"{highest} has {whole(levels[highest])}, but is slower"
        return f"{start} {top} is listed first, with {figure}. {other}."
    may_lead = [summary.variants[each.variant].server for each in ranking if each.places[0] == 1]
    rivals = listed(may_lead) if 1 < len(may_lead) <= MOST_NAMED else "the leaders"
    return (
        f"{start} the highest figure is {top}'s, {figure}, but the run cannot tell {rivals} apart."
    )


def chart(summary: Summary) -> Iterator[Block]:
    manifest, end = summary.manifest, main_end(summary)
    ends = {title: rows(summary, title) for title in dict.fromkeys([end, "untuned"])}
    ranks = (rank for each in summary.rankings.values() for rank in each)
    places = {rank.variant: "-".join(map(str, dict.fromkeys(rank.places))) for rank in ranks}
    cells, drawn = [], []
    for server, row in ends[end].items():
        own, bars = {"Place": "", "Server": server, **row.figures}, list[Bar]()
        for title, every in ends.items():
            values = every[server].sample.values(manifest.lead).values()
            interval = mean_interval(values) if values else None
            bars += (bar := every[server].bar(is_best=title == "tuned", interval=interval))
            place = places.get(variant_in(summary, title, server) or "", "")
            if title == end:
                heading = f"Interval of {manifest.protocol.words(manifest.lead.heading)}"
                own |= {"Place": place, heading: " to ".join(map(short, interval or ()))}
            else:
                own |= {"Untuned": bar[0].label if bar else "", "Its place": place}
        cells.append(own | row.change)
        drawn.append(row.drawn(bars, anchor=anchor_of(summary, server), place=own["Place"]))
    # If every server has a control, it is in that server's own chart.
    if len(controls := [r for r in summary.results if r.contrast.kind == "control"]) == 1:
        mark = f"{controls[0].contrast.server} untuned, against itself"
        row = Row(manifest, "control", Sample([]), controls[0], [mark])
        cells.append({"Server": row.name} | row.change)
        drawn.append(row.drawn([]))
    title = f"{capitalized(unit(manifest))}: {' above '.join(ends)}"
    yield Chart(Table(cells, ["Server"]), drawn, title, "Gain from tuning")
    yield Text(f"The figures are of the {end} servers. {GUIDE}", "quiet")
