"""What each step or variant set, what it risks, and its evidence. Only the page has these."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from benchlab.analysis.summary import Result, Summary
from benchlab.experiments import Change, Step
from benchlab.model.plan import CONTROL, Variant
from benchlab.report.document import Block, Flame, Items, Section, Table, Text, appendix
from benchlab.report.sections import evidence, steps
from benchlab.report.words import capitalized, counted, signed, span, whole


def settings_text(change: Change) -> str:
    values = {k: str(v).lower() if isinstance(v, bool) else v for k, v in change.settings.items()}
    return "  ".join(f"{name}={value}" for name, value in values.items())


def _before_and_after(title: str, rows: Iterable[tuple[str, ...]]) -> Table:
    headings = (title, "Before", "After")
    return Table([dict(zip(headings, row, strict=True)) for row in rows], headings)


def _left_out(unsupported: Mapping[str, str]) -> Items:
    return Items({f"{name}:": [reason] for name, reason in unsupported.items()}, "Not applied")


class Folds:
    def __init__(self, summary: Summary) -> None:
        self.summary, self.manifest = summary, summary.manifest
        self.steps = {step.name: step for step in self.manifest.experiment.steps}

    @cached_property
    def profiles(self) -> dict[str, evidence.Profile]:
        stored = self.summary.run.profiles
        every = {name: evidence.Profile(stored.get(name, "")) for name in self.summary.variants}
        return {name: profile for name, profile in every.items() if profile.samples}

    def of_server(self, server: str) -> Section:
        """Return a fold for each step, and for each variant that no step's fold shows."""
        first, *others = self.manifest.variants_of(server)
        folds = [self._of_variant(first, None)]
        shown = set[str | None]()
        for row, _ in steps.rows(self.summary, server):
            if row.result and (step := self.steps.get(row.name)):
                folds.append(self._of_step(step, row.result, steps.anchor_of(self.summary, row)))
                shown |= {row.result.contrast.before, row.result.contrast.after}
        for each in others:
            is_worth_showing = each.is_profiled or not (
                each.coordinates or each.name == CONTROL or each.on_all_cpus
            )
            if is_worth_showing and each.id not in shown:
                folds.append(self._of_variant(each, first.id))
        return appendix("Step by step", "", *folds)

    def _of_variant(self, variant: Variant, start: str | None) -> Section:
        own = (c for c in self.manifest.contrasts_of(variant.server) if c.name in variant.steps)
        changes = ((name, *change) for each in own for name, change in each.changes.items())
        risks = {f"{s.name}:": [s.risk] for s in map(self.steps.get, variant.steps) if s and s.risk}
        blocks: list[Block] = [
            Text(settings_text(variant) or "It has no settings.", "code"),
            _before_and_after("What its steps changed", changes),
            Items(risks, "Risks"),
            _left_out(variant.unsupported),
            *(self._flame(variant.id, start) if variant.is_profiled else ()),
        ]
        return Section(variant.name, blocks, variant.description, fold="closed")

    def _of_step(self, step: Step, result: Result, anchor: str) -> Section:
        contrast, verdict, gain, said = result.contrast, result.verdict, result.gain, []
        if gain and contrast.before:
            interval = f", with a 95% interval of {span(gain.interval)}" if gain.interval else ""
            over = f"{signed(gain.estimate)} over {self.summary.variants[contrast.before].name}"
            said.append(f"{over}{interval}, from {counted(result.pairs, 'round')}.")
        if verdict.reason:
            said.append(f"{capitalized(verdict.word)}: {verdict.reason}.")
        elif result.limits and self.manifest.lead.kind == "rate":
            said.append(f"It is a lower bound: {'; '.join(result.limits)}.")
        hazards = capitalized("; ".join(dict.fromkeys(contrast.hazards.values())))
        blocks: list[Block] = [
            Text(" ".join(said)),
            Text(f"Risk: {step.risk or hazards or 'None is stated.'}"),
            _before_and_after("What it changed", ((k, *v) for k, v in contrast.changes.items())),
            _left_out(contrast.unsupported),
        ]
        if names := ", ".join(contrast.overridden):
            blocks.append(
                Text(f"Later steps set these too, so they stay without this step: {names}.")
            )
        if contrast.before and contrast.after:
            blocks.append(
                _before_and_after("Evidence", self._signs(step, contrast.before, contrast.after))
            )
            blocks += self._flame(contrast.after, contrast.before)
        fold = Section(step.name, blocks, step.description, fold="closed", anchor=anchor)
        return replace(fold, verdict=verdict.word, figure=signed(result.estimate))

    def _signs(self, step: Step, before: str, after: str) -> Iterator[tuple[str, str, str]]:
        if before in self.profiles and after in self.profiles:
            yield from evidence.in_profiles(step, self.profiles[before], self.profiles[after])
        early, late = (self.summary.samples[each].readings("server") for each in (before, after))
        yield from evidence.in_counters(step, early, late)

    def _flame(self, after: str, before: str | None) -> Iterator[Block]:
        if profile := self.profiles.get(after):
            yield Flame(after, before if before in self.profiles else None)
            unseen = " perf was not allowed to see the kernel's frames; run as root for those."
            note = f"{whole(profile.samples)} samples, from a trial of its own."
            yield Text(note if profile.has_kernel else note + unseen, "quiet")
        elif not self.manifest.no_profiles:
            reason = self.summary.run.failed_profiles.get(after, "the run has not profiled it")
            yield Text(f"No flame graph: {reason}.", "quiet")
