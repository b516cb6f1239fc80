"""What a run shows, as a pure function of its manifest and its trials."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from benchlab.analysis.capacity import Capacity
from benchlab.analysis.gate import Gate
from benchlab.analysis.looks import (
    LAST_ALPHA,
    LOOK_ALPHA,
    LOOKS,
    WITHIN_ALPHA,
    Progress,
    is_settled,
)
from benchlab.analysis.ranking import Rank, rankings
from benchlab.analysis.samples import Sample, drift_after
from benchlab.analysis.savings import Saving, savings
from benchlab.analysis.statistics import ALPHA, Gain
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
        self.alpha = LAST_ALPHA if run.manifest.budget else ALPHA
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
        if run.manifest.budget and run.manifest.contrasts:
            drift = cache(partial(drift_after, LOOKS[0], self.samples.values()))
            for sample in self.samples.values():
                sample.drift = drift

    @cached_property
    def progress(self) -> Progress:
        return Progress(self.run, lambda trials: Summary(Run(self.manifest, trials)).unneeded)

    @property
    def unneeded(self) -> set[str]:
        """The variants that no open question needs, if this is a look at the trials so far."""
        if self.gate:
            gate = Gate(self.manifest, self.samples, LOOK_ALPHA, WITHIN_ALPHA)
            needed = {name for each in gate.open for name in gate.variants_for(each.metric)}
            return self.variants.keys() - needed
        ranked = {name for field in self.manifest.rankings.values() for name in field}
        verdicts, needed = judge(self._compared, LOOK_ALPHA), ranked
        for index, both in self._compared.items():
            if not is_settled(both, verdicts[index]):
                needed |= {*self._contrasts[index].sides, *self._contrasts[index].rivals}
        return self.variants.keys() - needed

    @cached_property
    def gate(self) -> Gate | None:
        return Gate(self.manifest, self.samples, self.alpha) if self.manifest.margins else None

    @cached_property
    def rounds(self) -> int:
        """The number of rounds in which every variant had its trial, unless it was not needed."""
        if self.manifest.budget or self.gate:
            return self.progress.rounds
        wanted = {each.id for each in self.manifest.to_measure}
        settled = {(t.round, t.variant) for t in self.run.trials if not t.retried}
        counts = Counter(number for number, variant in settled if variant in wanted)
        return sum(count == len(wanted) for count in counts.values())

    @property
    def is_complete(self) -> bool:
        searches = (self.capacities.get(each.id) for each in self.manifest.to_measure)
        has_rounds = self.manifest.rounds in (None, self.rounds)
        if self.manifest.budget:
            has_rounds = not self.progress.to_do
        return has_rounds and all(each.is_complete for each in searches if each)

    @property
    def is_preview(self) -> bool:
        return bool(self.manifest.rounds) and self.rounds < PREVIEW_BELOW_ROUNDS

    @cached_property
    def results(self) -> list[Result]:
        """One for each contrast, except a step that was measured only together with the rest."""
        contrasts, compared = self._contrasts, self._compared
        verdicts = judge(compared, self.alpha)
        lead = self.manifest.lead
        results = []
        for index, each in enumerate(contrasts):
            if each.not_applied:
                results.append(Result(each, Verdict("not-applied", lead, each.not_applied)))
            elif both := compared.get(index):
                gains, limits = both.gains, both.limits if both.gains else []
                results.append(Result(each, verdicts[index], gains, gains.get(lead), limits))
        return results

    @cached_property
    def _contrasts(self) -> list[Contrast]:
        return [self._against_best_rival(each) for each in self.manifest.contrasts]

    @cached_property
    def _compared(self) -> dict[int, Comparison]:
        """By the index of the contrast."""
        return {
            index: self.compare(*(self.samples[name] for name in each.sides))
            for index, each in enumerate(self._contrasts)
            if each.sides
        }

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
        return Comparison(before, after, manifest.lead, (manifest.rate, manifest.cpu), True)

    def _against_best_rival(self, contrast: Contrast) -> Contrast:
        def average(name: str) -> float:
            return self.samples[name].average(self.manifest.lead) or 0

        return contrast.having(before=max(contrast.rivals, key=average, default=contrast.before))
