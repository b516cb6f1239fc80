"""A server's best variant. It must have won a comparison, since the highest is partly luck."""

from dataclasses import dataclass

from benchlab.analysis.samples import Sample
from benchlab.analysis.statistics import ALPHA, Gain
from benchlab.analysis.summary import Summary
from benchlab.analysis.verdicts import DECIDED, Comparison
from benchlab.model.metrics import Metric
from benchlab.model.plan import ALL_CPUS, Variant
from benchlab.model.trial import Effect


@dataclass(frozen=True)
class Best:
    variant: Variant
    metric: Metric
    gain: Gain
    """Over the reference."""
    sides: tuple[Sample, Sample]
    """The reference's and its own, on the same CPUs."""


def best_of(summary: Summary, server: str) -> Best | None:
    """The second metric chooses it only if nothing beat the reference in the one that leads."""
    if not (start := summary.reference_of(server)):
        return None
    manifest, samples = summary.manifest, summary.samples
    for metric in dict.fromkeys([manifest.lead, manifest.rate, manifest.cpu]):
        gains, sides = {}, {}
        for name, has_beaten_start in sorted(_winners(summary, start, metric).items()):
            # A winner that was also measured on all CPUs may owe its gain to them.
            twin = ALL_CPUS if {start.id + ALL_CPUS, name + ALL_CPUS} <= samples.keys() else ""
            before, after = sides[name] = samples[start.id + twin], samples[name + twin]
            if manifest.lead is manifest.rate:
                before = Sample([each for each in before.trials if not each.found(Effect.limit)])
            both = summary.compare(before, after)
            if _beats(both, metric, 1 if has_beaten_start else len(summary.results)):
                gains[name] = both.gains[metric]
        for name in sorted(gains, key=lambda name: -gains[name].estimate):
            if not any(samples[name].is_slower_than(samples[o], manifest.rate) for o in gains):
                return Best(summary.variants[name], metric, gains[name], sides[name])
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
