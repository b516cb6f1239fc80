"""A diff's verdict, its three changes, and the functions behind them."""

import math
from collections.abc import Iterator

from benchlab.analysis.gate import INCONCLUSIVE, PASS, REGRESSION, Check, Gate
from benchlab.analysis.summary import Summary
from benchlab.durations import format_briefly
from benchlab.model.metrics import P99
from benchlab.report.document import Block, Flame, Section, Table, Text, appendix
from benchlab.report.sections.functions import changed_functions
from benchlab.report.sections.metrics import change_in, heading_of
from benchlab.report.words import listed, short, signed, span, whole

NAMES = {"rate": "the rate", "cpu": "the CPU per request", "p99": "the p99"}
SPARE = 1.3
"""The time that is needed follows from a noisy estimate, so a little more is asked for."""


def title(summary: Summary) -> str:
    base, head, *_ = summary.manifest.variants
    return f"{head.description} against {base.description}"


def seconds_needed(summary: Summary, gate: Gate) -> int | None:
    """Return the --time that would probably settle it, in a round figure."""
    needed = {name for each in gate.open for name in gate.variants_for(each.metric)}
    progress = summary.progress
    seconds = gate.seconds_needed(progress.seconds_per_round(summary.variants.keys() - needed))
    return None if seconds is None else 10 * math.ceil(SPARE * max(seconds, progress.spent) / 10)


def answer(summary: Summary) -> Iterator[str]:
    if not (gate := summary.gate):
        return
    gated = {name: each for name, each in gate.checks.items() if each.is_gated}
    if gate.verdict == PASS:
        within = listed(f"{NAMES[name]} by {_margin(each)}" for name, each in gated.items())
        yield f"Pass: the change does not worsen {within}."
    elif gate.verdict == REGRESSION:
        yield f"Regression: {_changes(gate, REGRESSION, is_gated=True)}."
    else:
        unsettled = listed(NAMES[name] for name, e in gated.items() if e.verdict == INCONCLUSIVE)
        yield f"Inconclusive: {unsettled} may or may not be worse by the margin."
        for name, each in gated.items():
            if each.reason:
                yield f"More time would not settle {NAMES[name]}, because {each.reason}."
        if seconds := seconds_needed(summary, gate):
            more = format_briefly(max(seconds - summary.progress.spent, 1))
            yield f"It needs about {more} more: run it again with --time {format_briefly(seconds)}."
        elif gate.open:
            yield "The change is too near to its margin, or too noisy, for more time to settle it."
    if ungated := _changes(gate, REGRESSION, is_gated=False):
        yield f"Outside the gate, {ungated}."
    better = (
        n for n, e in gate.checks.items() if e.verdict == PASS and e.gain and e.gain.direction > 0
    )
    if improved := listed(_change(name, gate.checks[name]) for name in better):
        yield f"It is better too: {improved}." if gate.verdict == PASS else f"However, {improved}."


def _margin(check: Check) -> str:
    return f"{100 * check.margin:g}%"


def _changes(gate: Gate, verdict: str, *, is_gated: bool) -> str:
    checks = gate.checks.items()
    return listed(
        _change(n, e) for n, e in checks if (e.verdict, e.is_gated) == (verdict, is_gated)
    )


def _change(name: str, check: Check) -> str:
    assert check.gain
    change = change_in(check.metric, check.gain).estimate
    return f"{NAMES[name]} {'rose' if change > 0 else 'fell'} by {abs(change):.1%}"


def results(summary: Summary) -> Iterator[Block]:
    if not (gate := summary.gate):
        return
    yield Table([_row(summary, each) for each in gate.checks.values()])
    held = next((each.rate for each in summary.run.trials if each.rate), None)
    at_rate = f" The p99 is at a fixed {whole(held)} requests per second." if held else ""
    yield Text(f"The rate is the highest that each side reaches.{at_rate}", "quiet")


def _row(summary: Summary, check: Check) -> dict[str, str]:
    metric, both = check.metric, check.both
    change = check.gain and change_in(metric, check.gain)

    def figure(value: float | None) -> str:
        if value is None:
            return ""
        if metric is P99:
            return f"{short(value / 1000)} ms"
        return f"{short(value)}/s" if metric.kind == "rate" else f"{short(1e6 / value)} µs"

    notes = [] if check.is_gated else ["not gated"]
    notes += [check.reason] if check.reason and not check.is_gated else []
    return {
        "": heading_of(summary.manifest, metric),
        "Base": figure(both.before.average(metric)),
        "Head": figure(both.after.average(metric)),
        "Change": signed(change.estimate) if change else "",
        "95% interval": span(change.interval) if change else "",
        "Margin": _margin(check),
        "Verdict": f"{check.verdict} ({'; '.join(notes)})" if notes else check.verdict,
    }


def profiles(summary: Summary) -> Iterator[Block]:
    base, head = (each.id for each in summary.manifest.variants[:2])
    if (changed := changed_functions(summary, base, head)) is None:
        for name, reason in summary.run.failed_profiles.items():
            yield Text(f"The {name} has no profile: {reason}.", "quiet")
        return
    rows = [
        {
            "Function": each.name,
            "Called from": each.caller or "",
            "Base µs": short(each.before_us),
            "Head µs": short(each.after_us),
            "Change µs": f"{'+' if each.after_us > each.before_us else ''}"
            + short(each.after_us - each.before_us),
        }
        for each in changed
    ]
    same = Text("No function's cost changed by more than the noise of a profile.")
    note = "Each one's own CPU time per request, from one profile of each side."
    yield Section("Functions", [Table(rows, ["Called from"]) if rows else same], note)
    yield appendix("Flame graph", "The head, and how it differs from the base.", Flame(head, base))
