"""What a run shows, as a pure function of its manifest and its trials."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from benchlab.analysis.capacity import Capacity
from benchlab.analysis.ranking import Rank, rankings
from benchlab.analysis.samples import Sample
from benchlab.analysis.savings import Saving, savings
from benchlab.analysis.statistics import ALPHA, Gain
from benchlab.analysis.verdicts import DECIDED, Comparison, Verdict, judge
from benchlab.model.metrics import Metric
from benchlab.model.plan import Contrast, Variant
from benchlab.model.run import Run
from benchlab.model.trial import Effect, Trial

PREVIEW_BELOW_ROUNDS = 5


@dataclass(frozen=True)
class Result:
    contrast: Contrast
    verdict: Verdict
    gains: dict[Metric, Gain]
    gain: Gain | None
    """In the metric that leads."""
    limits: list[str]

    @property
    def pairs(self) -> int:
        return self.gain.rounds if self.gain else 0


@dataclass(frozen=True)
class Best:
    variant: Variant
    metric: Metric
    gain: Gain
    """Over the reference."""


class Summary:
    """Every table is by the id of a variant. One that a run has no data for is empty."""

    def __init__(self, run: Run) -> None:
        self.run, self.manifest = run, run.manifest
        self.variants = {each.id: each for each in run.manifest.variants}
        self.trials: dict[str, list[Trial]] = {name: [] for name in self.variants}
        for trial in run.trials:
            self.trials[trial.variant].append(trial)
        limit = run.manifest.capacity
        self.capacities = {k: Capacity(own, limit) for k, own in self.trials.items() if limit}
        # A search stands for its variant with the trials that confirm its answer.
        self.samples = {name: Sample(own) for name, own in self.trials.items()} | {
            name: Sample(each.proof, each.limits) for name, each in self.capacities.items()
        }

    @cached_property
    def rounds(self) -> int:
        """The number of rounds in which every variant had its trial."""
        wanted = {each.id for each in self.manifest.to_measure}
        settled = {(t.round, t.variant) for t in self.run.trials if not t.retried}
        counts = Counter(number for number, variant in settled if variant in wanted)
        return sum(count == len(wanted) for count in counts.values())

    @property
    def is_complete(self) -> bool:
        searches = (self.capacities.get(each.id) for each in self.manifest.to_measure)
        has_rounds = self.manifest.rounds in (None, self.rounds)
        return has_rounds and all(each.is_complete for each in searches if each)

    @property
    def is_preview(self) -> bool:
        return bool(self.manifest.rounds) and self.rounds < PREVIEW_BELOW_ROUNDS

    @cached_property
    def results(self) -> list[Result]:
        """One for each contrast, except a step that was measured only together with the rest."""
        contrasts = [self._against_best_rival(each) for each in self.manifest.contrasts]
        compared = {
            index: self._compare(self.samples[each.before], each.after)
            for index, each in enumerate(contrasts)
            if each.before and each.after
        }
        verdicts, lead, results = judge(compared), self.manifest.lead, []
        for index, each in enumerate(contrasts):
            if both := compared.get(index):
                limits = sorted({*both.before.limits, *both.after.limits}) if both.gains else []
                results.append(
                    Result(each, verdicts[index], both.gains, both.gains.get(lead), limits)
                )
            elif each.not_applied:
                results.append(
                    Result(each, Verdict("not-applied", lead, each.not_applied), {}, None, [])
                )
        return results

    def results_of(self, server: str) -> list[Result]:
        return [each for each in self.results if each.contrast.server == server]

    def reference_of(self, server: str) -> Variant | None:
        references = (self.variants[name] for name in self.manifest.references)
        return next((each for each in references if each.server == server), None)

    @cached_property
    def rankings(self) -> dict[str, list[Rank]]:
        return rankings(self.manifest, self.samples)

    @cached_property
    def savings(self) -> list[Saving]:
        return savings(self.manifest, self.samples)

    def best_of(self, server: str) -> Best | None:
        """Return a variant that won a comparison, since the highest of many is partly luck.

        The second metric chooses it only if nothing beat the reference in the one that leads.
        """
        if not (start := self.reference_of(server)):
            return None
        manifest, samples = self.manifest, self.samples
        decided = [r for r in self._with_the_work_of(start) if r.verdict.word in DECIDED]
        uncapped = samples[start.id]
        if manifest.lead is manifest.rate:
            uncapped = Sample([each for each in uncapped.trials if not each.found(Effect.limit)])
        for metric in dict.fromkeys([manifest.lead, manifest.rate, manifest.cpu]):
            won = [
                (r.contrast, r.gains[metric].estimate > 0)
                for r in decided
                if r.verdict.metric is metric
            ]
            proven = {each.after for each, is_gain in won if is_gain and each.before == start.id}
            found = {}
            for name in sorted(
                {str(each.after if is_gain else each.before) for each, is_gain in won}
            ):
                both = self._compare(uncapped, name)
                if _beats(both, metric, 1 if name in proven else len(self.results)):
                    found[name] = both.gains[metric]
            for name, gain in sorted(found.items(), key=lambda item: -item[1].estimate):
                if not any(samples[name].is_slower_than(samples[o], manifest.rate) for o in found):
                    return Best(self.variants[name], metric, gain)
        return None

    def _compare(self, before: Sample, after: str) -> Comparison:
        manifest = self.manifest
        return Comparison(before, self.samples[after], manifest.lead, (manifest.rate, manifest.cpu))

    def _against_best_rival(self, contrast: Contrast) -> Contrast:
        averages = {
            name: self.samples[name].average(self.manifest.lead) for name in contrast.rivals
        }
        best = max(averages, key=lambda name: averages[name] or 0, default=None)
        return contrast.having(before=best) if best else contrast

    def _with_the_work_of(self, start: Variant) -> Sequence[Result]:
        """A condition changes the work, and only variants with the same work can be rivals."""
        own = [r for r in self.results_of(start.server) if r.contrast.kind != "control" and r.gains]
        conditions = {each.name for each in self.manifest.contrasts if each.condition}
        work = {name: conditions & set(each.steps) for name, each in self.variants.items()}
        sides = ((r, str(r.contrast.before), str(r.contrast.after)) for r in own)
        return [
            each for each, before, after in sides if work[before] == work[after] == work[start.id]
        ]


def _beats(both: Comparison, metric: Metric, comparisons: int) -> bool:
    gain = both.gains.get(metric)
    if not gain or gain.estimate <= 0 or gain.p_value > ALPHA / comparisons:
        return False
    is_worse = both.is_slower or both.gains[both.lead].direction < 0
    return not (is_worse or both.after.is_unreliable or both.doubt_about(metric, "gain"))
