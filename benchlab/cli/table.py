"""A run's summary, for the terminal."""

from collections import defaultdict

from rich.console import Console
from rich.table import Table

from benchlab.agents import Json


def print_summary(run: Json, summary: Json) -> None:
    # Wider than any row: on a narrow terminal a wrapped line is better than a cut number.
    console = Console(markup=False, emoji=False, highlight=False, width=200)
    table = Table(box=None, pad_edge=False)
    table.add_column("", no_wrap=True)
    for heading in ("Req/s", "Req/CPU-s", "p99 ms", "Gain", "95% interval"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Verdict", no_wrap=True)
    steps = {step["name"]: step for step in summary["steps"]}
    for row in summary["configurations"]:
        table.add_row(row["name"], *_figures(row), *_judgement(steps.get(row["name"])))
    console.print("", table, "")
    print(*_notes(run, summary, steps), sep="\n")


def _figures(row: Json) -> list[str]:
    if not row["trials"]:
        return ["", "", ""]
    return [
        f"{row['requests_per_second']:,.0f}",
        f"{row['requests_per_cpu_second']:,.0f}",
        f"{row['p99_us'] / 1000:,.2f}",
    ]


def _judgement(step: Json | None) -> list[str]:
    if step is None:
        return []
    return [
        "" if step["gain"] is None else f"{step['gain']:+.1%}",
        "{:+.1%} to {:+.1%}".format(*step["interval"]) if step["interval"] else "",
        step["verdict"],
    ]


def _notes(run: Json, summary: Json, steps: dict[str, Json]) -> list[str]:
    notes = []
    for row in summary["configurations"]:
        step = steps.get(row["name"])
        against = f"; gain over {step['against']}" if step else ""
        notes.append(f"{row['name']}: {row['description']}{against}.")
        if step and step["lower_bound"]:
            notes.append(f"  EC2 capped a rate here: {'; '.join(step['lower_bound'])}.")
    notes.append("Figures are medians. Each interval is for its own row alone.")
    if summary["preview"]:
        notes.append("This is a preview: it has fewer than five rounds.")
    if run["lab"]["caveat"]:
        notes.append(run["lab"]["caveat"])
    notes += _not_applied(run, summary)
    if summary["rejected"]:
        notes.append("\nRejected trials:")
        notes += [f"  {count}: {reason}" for reason, count in summary["rejected"].items()]
    return notes


def _not_applied(run: Json, summary: Json) -> list[str]:
    refusals = defaultdict(list)
    for row in summary["configurations"]:
        for name, reason in row["unsupported"].items():
            refusals[name, reason].append(row["name"])
    by_reason = defaultdict(list)
    for (name, reason), where in sorted(refusals.items()):
        askers = sum(name in each["tunings"] for each in run["configurations"])
        by_reason[reason].append(f"{name} (in {', '.join(where)})" if len(where) < askers else name)
    lines = [f"  {', '.join(names)}\n    {reason}" for reason, names in by_reason.items()]
    return ["\nNot applied on the server:", *lines] if lines else []
