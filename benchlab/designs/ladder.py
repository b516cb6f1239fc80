"""The baseline with each step added in turn, and two designs that are derived from it."""

from benchlab.designs.base import Design, Part, control_of
from benchlab.designs.capabilities import Capabilities
from benchlab.experiments import Step
from benchlab.model.plan import BASELINE, FULL, TOTAL, Contrast, Variant
from benchlab.servers import Recipe


class Ladder(Design):
    name = "ladder"
    no_change = "the host already has these settings"

    def part(self, recipe: Recipe, host: Capabilities) -> Part:
        asked = self.start(recipe)
        start = asked.without(host.refusals(asked))
        rows = {step.name: _unmeasured(step, host.refusals(step)) for step in self.steps(recipe)}
        steps = [
            step.without(rows[step.name].unsupported)
            for step in self.steps(recipe)
            if not rows[step.name].not_applied
        ]
        control, against_itself = control_of(start, "The baseline again")
        measured = {each.name: each for each in (start, control)}
        lines = self.experiment.lineages(steps)
        main = [step for step in steps if not step.aside]
        # The total starts at the first variant that has the work of the last.
        tunings = _after_conditions(lines[main[-1].name]) if main else []
        reference = last = start
        for step in steps:
            line = lines[step.name]
            before = next((measured[s.name] for s in line[::-1] if s.name in measured), start)
            if step in tunings[:1]:
                reference = before
            after = start.then(step.name, line, step.description)
            before, after = self.sides(step, tunings, reference) or (before, after)
            rows[step.name] = self._measured(rows[step.name], step, before, after, host)
            if rows[step.name].after:
                sides = sorted((before, after), key=lambda each: each.name != FULL)
                measured |= {each.name: each for each in sides}
                last = last if step.aside else after

        contrasts = [against_itself, *rows.values()]
        reference = reference if tunings else last
        if sum(bool(rows[step.name].after) for step in tunings) > 1:
            total = Contrast(name=TOTAL, kind="total", before=reference.name, after=last.name)
            contrasts.append(total)
        measured[BASELINE] = start.having(
            unsupported=host.refusals(asked), hazards=host.hazards(start)
        )
        tuned = None if last is start else last.name
        return Part(list(measured.values()), contrasts, reference.name, tuned)

    def sides(
        self, step: Step, tunings: list[Step], start: Variant
    ) -> tuple[Variant, Variant] | None:
        """Return the variants before and after a step, if they are not those of the ladder."""
        return None

    def _measured(
        self, row: Contrast, step: Step, before: Variant, after: Variant, host: Capabilities
    ) -> Contrast:
        overridden = [key for key, value in step.settings.items() if after.settings[key] != value]
        row = row.having(hazards=host.hazards(step), overridden=overridden)
        if lost := [name for name in step.requires if name in overridden]:
            return row.having(not_applied=f"a later step undoes {lost[0]}")
        if not (changes := host.differences(before, after)):
            partly = "as far as they can be set, " if row.unsupported else ""
            return row.having(not_applied=partly + self.no_change)
        own = self.experiment.baseline
        overheads = own.settings.items() if own.recreated and self.plan.baseline != "stock" else ()
        return row.having(
            before=before.name,
            after=after.name,
            changes=changes,
            removes=after.name == FULL,
            recreated=any((name, before.settings.get(name)) in overheads for name in changes),
        )


class Ablation(Ladder):
    """Each step is taken out of the full set."""

    name = "ablation"
    no_change = f"{Ladder.no_change}, or a later step sets them"

    def command(self) -> list[str]:
        return ["run", "--ablate"]

    def sides(
        self, step: Step, tunings: list[Step], start: Variant
    ) -> tuple[Variant, Variant] | None:
        if not tunings or not (step in tunings or step.aside):
            return None
        core = [each for each in tunings if not each.on_top]
        whole = start.then(FULL, core, "Every step")
        if step.on_top or step.aside:
            return whole, whole.then(step.name, [step], step.description)
        others = [each for each in core if each is not step]
        return start.then(f"without-{step.name}", others, f"Every step but {step.name}"), whole


class Ends(Ladder):
    """Only the baseline and all of the steps together, so that many servers fit in one lab."""

    name = "ends"

    def part(self, recipe: Recipe, host: Capabilities) -> Part:
        ladder = super().part(recipe, host)
        variants, contrasts = ladder.variants[:2], ladder.contrasts[:1]
        # A control for each server would take half as long again, and one shows a disturbed lab.
        if recipe.name != next(n for n in self.plan.server_names if n not in self.plan.failed):
            variants, contrasts = variants[:1], []
        # The steps are kept for what they changed. With no sides, they get no verdict.
        steps = (each for each in ladder.contrasts if each.kind == "step")
        contrasts += [each.having(before=None, after=None) for each in steps]
        if not ladder.tuned:
            return Part(variants, contrasts, BASELINE)
        (top,) = (each for each in ladder.variants if each.name == ladder.tuned)
        total = Contrast(name=TOTAL, kind="total", before=BASELINE, after=FULL)
        return Part(
            [*variants, top.then(FULL, [], "Every step")], [*contrasts, total], BASELINE, FULL
        )


def _unmeasured(step: Step, refused: dict[str, str]) -> Contrast:
    """Return the step's contrast with no sides yet. It says if the host cannot take the step."""
    row = Contrast(name=step.name, unsupported=refused, condition=step.condition)
    lacks = [name for name in step.requires if name in refused]
    if lacks or refused.keys() == step.settings.keys():
        reasons = dict.fromkeys(refused[name] for name in lacks or refused)
        return row.having(not_applied="; ".join(reasons))
    return row


def _after_conditions(line: list[Step]) -> list[Step]:
    return line[max((i + 1 for i, step in enumerate(line) if step.condition), default=0) :]
