"""Ranks variants, and sets two apart only where their paired rounds show a difference."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

from benchlab.analysis.samples import Sample
from benchlab.analysis.verdicts import TRADE_OFF, Comparison, judge
from benchlab.model.run import Manifest


@dataclass(frozen=True)
class Rank:
    variant: str
    places: tuple[int, int]
    """The best and the worst that the run allows."""
    beats: list[str]


def rankings(manifest: Manifest, samples: Mapping[str, Sample]) -> dict[str, list[Rank]]:
    """Return each ranking from its first place down. One correction covers the pairs of all."""
    fields = {
        title: _in_order({name: samples[name] for name in names if samples[name].trials}, manifest)
        for title, names in manifest.rankings.items()
    }
    weighed = manifest.rate, manifest.cpu
    pairs = {
        (high, low): Comparison(samples[low], samples[high], manifest.lead, weighed)
        for field in fields.values()
        for high, low in combinations(field, 2)
    }
    # A trade-off goes to the faster variant if the rate leads. Otherwise it has no winner.
    won = ("gain", TRADE_OFF) if manifest.lead is manifest.rate else ("gain",)
    wins = {
        pair
        for pair, verdict in judge(pairs).items()
        if verdict.word in won and pairs[pair].gains[verdict.metric].estimate > 0
    }

    def rank(name: str, field: list[str]) -> Rank:
        beats = [other for other in field if (name, other) in wins]
        beaten = sum((other, name) in wins for other in field)
        return Rank(name, (1 + beaten, len(field) - len(beats)), beats)

    return {title: [rank(name, field) for name in field] for title, field in fields.items()}


def _in_order(field: Mapping[str, Sample], manifest: Manifest) -> list[str]:
    """Sort by the leading metric, but put none before a variant that is shown to be faster."""
    waiting = sorted(field, key=lambda name: -(field[name].average(manifest.lead) or 0))

    def is_unbeaten(name: str) -> bool:
        return not any(field[name].is_slower_than(field[other], manifest.rate) for other in waiting)

    ordered = []
    while waiting:
        ordered.append(next(filter(is_unbeaten, waiting), waiting[0]))
        waiting.remove(ordered[-1])
    return ordered
