"""Figures as text."""

import math
from collections.abc import Iterable, Sequence

from benchlab.findings import sentences
from benchlab.model.metrics import Metric
from benchlab.model.plan import Plan
from benchlab.model.run import Manifest
from benchlab.model.trial import REJECTING, Trial


def whole(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def short(value: float | None) -> str:
    """Return three digits, or all of a whole part that has more."""
    if value is None:
        return ""
    return whole(value) if abs(value) >= 100 else f"{value:.3g}" if abs(value) >= 0.001 else "0"


def signed(share: float | None) -> str:
    return "" if share is None else f"{share:+z,.1%}"


def span(interval: Sequence[float] | None) -> str:
    return f"{signed(interval[0])} to {signed(interval[1])}" if interval else ""


def percent(share: float | None) -> str:
    """A share that is not zero never reads as 0."""
    if share is None:
        return ""
    return "0" if not share else "<0.01%" if share < 0.0001 else f"{share:.{1 + (share < 0.1)}%}"


def latency(microseconds: float | None, timeout_us: float = math.inf) -> str:
    """Return every digit, so that a miss never reads as equal to the limit."""
    if microseconds is None:
        return ""
    if microseconds >= timeout_us:
        return f"≥{latency(timeout_us)}"
    size, name = (
        (1e6, "s") if microseconds >= 1e6 else (1e3, "ms") if microseconds >= 1e3 else (1, "µs")
    )
    return f"{microseconds / size:.7g}\N{NO-BREAK SPACE}{name}"


def at_least(text: str, is_capped: object) -> str:
    return f"≥{text}" if text and is_capped else text


def listed(words: Iterable[str]) -> str:
    *others, last = [*words] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def unit(manifest: Manifest, metric: Metric | None = None) -> str:
    return manifest.protocol.words((metric or manifest.lead).unit)


def method_in_brief(plan: Plan) -> str:
    if plan.slicing:
        return (
            "The servers keep running and take turns in short slices, with new ones in each round."
        )
    return f"The trials are whole, because {plan.whole_trials}."


def trial_outcome(trial: Trial) -> str:
    if not trial.valid:
        return f"Rejected: {'; '.join(sentences([trial], *REJECTING))}"
    if trial.kept is None:
        return ""
    return "kept" if trial.kept else f"missed: {'; '.join(trial.missed or [])}"


def trial_in_brief(trial: Trial, manifest: Manifest) -> str:
    """Return the trial's line of progress."""
    rate, limit, sent = manifest.rate, manifest.capacity, trial.datagrams
    figures = [trial.phase]
    if value := trial.rate or (trial.valid and rate.of(trial)):
        figures.append(f"{short(value)} {unit(manifest, rate).replace(' per second', '/s')}")
    if trial.valid and manifest.protocol.judges_cost:
        figures.append(f"{short(manifest.cpu.of(trial))} {unit(manifest, manifest.cpu)}")
    if trial.valid and sent:
        figures.append(f"{sent.lost / sent.sent:.2%} lost")
    if limit and trial.p99_us:
        figures.append(f"p99 {latency(trial.p99_us, limit.timeout_us)}")
    return ", ".join(filter(None, [*figures, trial_outcome(trial)]))
