"""The one verdict policy, for steps, ranks, savings and launches. See docs/method.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from benchlab.analysis.samples import Sample
from benchlab.analysis.statistics import ALPHA, Gain, corrected, rounds_to_settle
from benchlab.model.metrics import GBPS, P99, Metric

TRADE_OFF = "trade-off"
DECIDED = ("gain", "loss", TRADE_OFF)
SECOND_SHARE = 1 / 5
"""Of the error rate, for each metric that does not lead, so that it adds few false verdicts."""
NEGLIGIBLE_LATENCY = 0.05
MOST_UNCOUNTED_CORES = 0.1
Key = TypeVar("Key")


@dataclass(frozen=True)
class Comparison:
    before: Sample
    after: Sample
    lead: Metric
    weighed: tuple[Metric, ...] = ()
    """The rate and the work per CPU-second, if the lead is one of them and the other counts too."""
    has_latency: bool = False

    @property
    def second(self) -> Metric | None:
        return next((each for each in self.weighed if each is not self.lead), None)

    @cached_property
    def gains(self) -> dict[Metric, Gain]:
        """A positive gain is always better. There are none if the sides cannot be compared."""
        metrics = [*(self.weighed or [self.lead]), *([P99] if self.has_latency else [])]
        changes = {metric: self.after.gain_over(self.before, metric) for metric in metrics}
        return {m: g if m.higher_is_better else g.inverse for m, g in changes.items() if g}

    @property
    def is_at_fixed_rate(self) -> bool:
        return all(trial.rate and not trial.phase for trial in self.after.trials)

    @property
    def limits(self) -> list[str]:
        return sorted({*self.before.limits, *self.after.limits})

    @property
    def is_slower(self) -> bool:
        return any(m.kind == "rate" and gain.direction < 0 for m, gain in self.gains.items())

    @property
    def both_figures(self) -> str:
        rate, cpu = self.weighed
        cost = f"CPU per {'byte' if rate is GBPS else 'request'}"
        changes = self.gains[rate].estimate, self.gains[cpu].inverse.estimate
        return f"rate {changes[0]:+z,.1%}, {cost} {changes[1]:+z,.1%}"

    def doubt_about(self, metric: Metric, word: str) -> str | None:
        """Say what else, other than the server, could have caused this verdict on one metric."""
        before, after = self.before, self.after
        if metric is P99 and (before.missed_its_rate or after.missed_its_rate):
            return "the server did not hold the fixed rate"
        if metric.kind != "cpu":
            # A limit on the faster side can only make the difference look smaller.
            caps = {"gain": before.limits, "loss": after.limits}.get(word, self.limits)
            return f"a limit may have caused this: {'; '.join(caps)}" if caps else None
        # Work that moves to a program outside the lab looks like a saving.
        if before.disturbed or after.disturbed:
            more = after.other_cores - before.other_cores
            if {"gain": more, "loss": -more}.get(word, abs(more)) > MOST_UNCOUNTED_CORES:
                return "other programs used more CPU on one side, so work may have moved to them"
        return None


@dataclass(frozen=True)
class Verdict:
    word: str
    metric: Metric
    """The one that decided it. For a trade-off it is the one that leads."""
    reason: str | None = None
    rounds_to_settle: int | None = None
    words: Mapping[Metric, str] = field(default_factory=dict)
    """The verdict on each metric alone."""


def judge(comparisons: Mapping[Key, Comparison], alpha: float = ALPHA) -> dict[Key, Verdict]:
    """Judge a family together, so that more comparisons give no more false verdicts."""
    family = {key: each for key, each in comparisons.items() if each.gains}
    lesser = alpha * SECOND_SHARE
    lead = corrected({key: each.gains[each.lead] for key, each in family.items()}, alpha)
    second = corrected({k: c.gains[c.second] for k, c in family.items() if c.second}, lesser)
    latencies = {key: each.gains[P99] for key, each in family.items() if P99 in each.gains}
    latency = corrected(latencies, lesser, NEGLIGIBLE_LATENCY)

    def verdict_of(key: Key, both: Comparison) -> Verdict:
        found = {P99: latency.get(key), both.second: second.get(key), both.lead: lead[key]}
        words = {
            metric: "inconclusive" if both.doubt_about(metric, word) else word
            for metric, word in found.items()
            if metric and word
        }
        verdict = _weighed(both, lead[key], second.get(key), len(family), alpha)
        if both.has_latency and both.is_at_fixed_rate:
            verdict = _with_latency(both, verdict, words.get(P99))
        return replace(_unless_flattered(both, verdict), words=words)

    return {
        key: verdict_of(key, each)
        if key in family
        else Verdict("invalid", each.lead, "no round has a valid trial on both sides")
        for key, each in comparisons.items()
    }


def _with_latency(both: Comparison, verdict: Verdict, on_latency: str | None) -> Verdict:
    """At a fixed rate the p99 is a cost of its own. In a closed loop it mirrors the rate."""
    if on_latency not in ("gain", "loss") or verdict.word in (on_latency, TRADE_OFF):
        return verdict
    figures = f"{both.both_figures}, p99 {both.gains[P99].inverse.estimate:+z,.1%}"
    if verdict.word == "negligible":
        return Verdict(on_latency, P99, figures)
    if verdict.word == "inconclusive":
        return verdict
    return Verdict(TRADE_OFF, both.lead, figures)


def _weighed(
    both: Comparison, on_lead: str, on_second: str | None, family_size: int, alpha: float
) -> Verdict:
    lead, second = both.lead, both.second
    if on_lead != "inconclusive" and (doubt := both.doubt_about(lead, on_lead)):
        return Verdict("inconclusive", lead, doubt)
    if second is None:
        return Verdict(on_lead, lead)

    moved = {1: "gain", -1: "loss", 0: None}[both.gains[second].direction]
    doubt, figures = both.doubt_about(second, moved) if moved else None, both.both_figures
    if moved and not doubt:
        if {on_lead, moved} == {"gain", "loss"}:
            return Verdict(TRADE_OFF, lead, figures)
        # The second metric decides alone only if the first is unchanged, or for a lower rate.
        is_lower_rate = second.kind == "rate" and moved == "loss"
        if on_second == moved != on_lead and (on_lead == "negligible" or is_lower_rate):
            return Verdict(moved, second, figures)
    if on_lead in ("gain", "negligible") and both.is_slower:
        return Verdict("inconclusive", lead, f"{figures}; {doubt}" if doubt else figures)

    unsettled = lead if on_lead == "inconclusive" else None
    if on_lead == "negligible" and (moved or not both.gains[both.weighed[0]].is_negligible):
        unsettled = second
    if unsettled is None:
        return Verdict(on_lead, lead)
    gain = both.gains[unsettled]
    rounds = rounds_to_settle(gain, family_size, alpha * (1 if unsettled is lead else SECOND_SHARE))
    if unsettled is second and doubt:
        rounds, advice = None, doubt
    elif not gain.interval:
        advice = "one round cannot settle it"
    elif rounds:
        advice = f"about {rounds} rounds would settle it"
    else:  # Launches are not paired, so nothing says how many would do.
        advice = "" if gain.spread is None else "it needs far more rounds"
    reason = "; ".join(filter(None, [figures if moved or unsettled is second else "", advice]))
    return Verdict("inconclusive", unsettled, reason or None, rounds)


def _unless_flattered(both: Comparison, verdict: Verdict) -> Verdict:
    """The trials that survive flatter a side that often fails, so it cannot win or draw."""
    winner = both.after if both.gains[verdict.metric].estimate > 0 else both.before
    for side in [winner] if verdict.word in DECIDED else [both.after, both.before]:
        if side.is_unreliable:
            who = "it" if side is both.after else "the other side"
            return Verdict("inconclusive", both.lead, f"{who} failed in {side.faults} trials")
    return verdict
