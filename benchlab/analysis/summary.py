"""What a run shows, as a pure function of its manifest and its trials."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from benchlab.analysis.capacity import Capacity
from benchlab.analysis.ranking import Rank, rankings
from benchlab.analysis.samples import Sample
from benchlab.analysis.savings import Saving, savings
from benchlab.analysis.statistics import Gain
from benchlab.analysis.verdicts import Comparison, Verdict, judge
from benchlab.model.metrics import Metric
from benchlab.model.plan import Contrast, Variant
from benchlab.model.run import Run
from benchlab.model.trial import Trial

PREVIEW_BELOW_ROUNDS = 5


@dataclass(frozen=True)
class Result:
    contrast: Contrast
    verdict: Verdict
    gains: dict[Metric, Gain] = field(default_factory=dict)
    gain: Gain | None = None
    """In the metric that leads."""
    limits: list[str] = field(default_factory=list)

    @property
    def estimate(self) -> float | None:
        return self.gain.estimate if self.gain else None

    @property
    def pairs(self) -> int:
        return self.gain.rounds if self.gain else 0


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
            index: self.compare(self.samples[each.before], self.samples[each.after])
            for index, each in enumerate(contrasts)
            if each.before and each.after
        }
        verdicts = judge(compared)
        lead = self.manifest.lead
        results = []
        for index, each in enumerate(contrasts):
            if each.not_applied:
                results.append(Result(each, Verdict("not-applied", lead, each.not_applied)))
            elif both := compared.get(index):
                gains, limits = both.gains, both.limits if both.gains else []
                results.append(Result(each, verdicts[index], gains, gains.get(lead), limits))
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

    def compare(self, before: Sample, after: Sample) -> Comparison:
        manifest = self.manifest
        return Comparison(before, after, manifest.lead, (manifest.rate, manifest.cpu))

    def _against_best_rival(self, contrast: Contrast) -> Contrast:
        def average(name: str) -> float:
            return self.samples[name].average(self.manifest.lead) or 0

        return contrast.having(before=max(contrast.rivals, key=average, default=contrast.before))
