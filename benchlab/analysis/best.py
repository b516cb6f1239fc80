"""A server's best variant. It must have won a comparison, since the highest is partly luck."""

from dataclasses import dataclass

from benchlab.analysis.samples import Sample
from benchlab.analysis.statistics import ALPHA, Gain
from benchlab.analysis.summary import Summary
from benchlab.analysis.verdicts import DECIDED, Comparison
from benchlab.model.metrics import Metric
from benchlab.model.plan import Variant
from benchlab.model.trial import Effect


@dataclass(frozen=True)
class Best:
    variant: Variant
    metric: Metric
    gain: Gain
    """Over the reference."""


def best_of(summary: Summary, server: str) -> Best | None:
    """The second metric chooses it only if nothing beat the reference in the one that leads."""
    if not (start := summary.reference_of(server)):
        return None
    manifest, samples, uncapped = summary.manifest, summary.samples, summary.samples[start.id]
    if manifest.lead is manifest.rate:
        uncapped = Sample([each for each in uncapped.trials if not each.found(Effect.limit)])
    for metric in dict.fromkeys([manifest.lead, manifest.rate, manifest.cpu]):
        gains = {}
        for name, has_beaten_start in sorted(_winners(summary, start, metric).items()):
            both = summary.compare(uncapped, samples[name])
            if _beats(both, metric, 1 if has_beaten_start else len(summary.results)):
                gains[name] = both.gains[metric]
        for name in sorted(gains, key=lambda name: -gains[name].estimate):
            if not any(samples[name].is_slower_than(samples[o], manifest.rate) for o in gains):
                return Best(summary.variants[name], metric, gains[name])
    return None


def _winners(summary: Summary, start: Variant, metric: Metric) -> dict[str, bool]:
    """Return the variants that won by this metric, and whether each won against `start`."""
    # A condition changes the work, and only variants with the same work can be rivals.
    conditions = {each.name for each in summary.manifest.contrasts if each.condition}
    work = {name: conditions & set(each.steps) for name, each in summary.variants.items()}
    winners: dict[str, bool] = {}
    for each in summary.results_of(start.server):
        before = str(each.contrast.before)
        after = str(each.contrast.after)
        is_won = each.verdict.word in DECIDED and each.verdict.metric is metric
        if (
            is_won
            and each.contrast.kind != "control"
            and work[before] == work[after] == work[start.id]
        ):
            winner, loser = (after, before) if each.gains[metric].estimate > 0 else (before, after)
            winners[winner] = winners.get(winner) or loser == start.id
    return winners


def _beats(both: Comparison, metric: Metric, comparisons: int) -> bool:
    gain = both.gains.get(metric)
    if not gain or gain.estimate <= 0 or gain.p_value > ALPHA / comparisons:
        return False
    is_worse = both.is_slower or both.gains[both.lead].direction < 0
    return not (is_worse or both.after.is_unreliable or both.doubt_about(metric, "gain"))
