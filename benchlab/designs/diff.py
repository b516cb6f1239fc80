"""Two revisions of one server: as fast as each goes, and then at a rate that both can hold."""

from collections.abc import Sequence

from benchlab.designs.base import Design, Part
from benchlab.designs.capabilities import Capabilities
from benchlab.designs.schedule import ScheduledTrial
from benchlab.model.plan import Plan, Revision, Variant
from benchlab.model.trial import Trial
from benchlab.seam import Lab
from benchlab.servers import Recipe
from benchlab.servers.revisions import Repository

DEFAULT_MARGINS = {"rate": 0.02, "cpu": 0.02}
SHARE_HELD = 0.5
"""Of the slower side's rate. Nearer to the limit, the p99 is mostly queueing, and very noisy."""
LOCAL_CONNECTIONS = 64
"""With no network these saturate a server. More would only queue, and so lengthen the slices."""
LEAST_RATE = 8
"""Each client needs a share of it."""


class Diff(Design):
    name = "diff"
    default_seconds = 60
    shortest_profile_seconds = 2

    @classmethod
    def between(cls, plan: Plan, base: str, head: str | None) -> Plan:
        """Return the plan with two revisions as its variants. No head means the working tree."""
        design, variants, remarks = cls(plan), [], []
        written = plan.variants[0].recipe
        repository = Repository.of(written)
        old, new = repository.commit_of(base), repository.commit_of(head or "HEAD")
        recipes = [repository.recipe_at(written, old, base)]
        recipes.append(repository.recipe_at(written, new, head) if head else written)
        has_changes = not head and repository.has_changes(written, new)
        revisions = [
            Revision(side="base", name=base, commit=old),
            Revision(side="head", name=head, commit=new, has_changes=has_changes),
        ]
        if recipes[0].digest == recipes[1].digest:
            remarks.append("The two sides have the same source, so any difference is noise.")
        elif repository.has_commits_missing_from(old, new):
            remarks.append(
                f"{base} has commits that the head lacks, and their effect is counted too. "
                "To judge only your own, give the output of git merge-base as BASE."
            )
        if repository.has_another_recipe_at(written, old):
            remarks.append(
                f"lab.toml has another recipe in {base}. Both sides were built and run by the one "
                "in the working tree, so that change was not measured."
            )
        for revision, recipe in zip(revisions, recipes, strict=True):
            variant = design.start(recipe).then(revision.side, [], revision.label)
            variants.append(variant.having(revision=revision))
        for each in list(variants):
            again = each.then(f"{each.name}@fixed-rate", [], f"{each.description}, at a fixed rate")
            variants.append(again.having(follows=each.name, is_profiled=False))
        return plan.having(variants=variants, remarks=remarks)

    def in_lab(self, lab: Lab) -> Plan:
        plan = super().in_lab(lab)
        if not lab.shares_machine:
            return plan
        load = self.experiment.load.model_copy(update={"connections": LOCAL_CONNECTIONS})
        return plan.having(
            experiment=self.experiment.model_copy(update={"load": load}),
            variants=[each.having(load=load) for each in plan.variants],
        )

    def part(self, recipe: Recipe, host: Capabilities) -> Part:
        return Part(self.plan.variants or [self.start(recipe)], [])

    def command(self) -> list[str]:
        gate = self.plan.margins or {}
        margins = [f"{name}={100 * share:g}%" for name, share in gate.items()]
        margins += [f"{name}=off" for name in DEFAULT_MARGINS if name not in gate]
        revisions = (each.revision for each in self.plan.variants if not each.follows)
        commits = [each.commit for each in revisions if each and not each.has_changes]
        return ["diff", *commits, "--margin", ",".join(margins)]

    def scheduled(
        self, number: int, variant: Variant, trials: Sequence[Trial]
    ) -> ScheduledTrial | None:
        rate = self.rate_of(variant, [each for each in trials if each.round < number])
        return None if variant.follows and not rate else ScheduledTrial(number, variant, rate=rate)

    def rate_of(self, variant: Variant, trials: Sequence[Trial]) -> int | None:
        """The first valid trials of the two sides decide it, so that it never changes."""
        if not variant.follows:
            return None
        valid = (each for each in reversed(trials) if each.valid and not each.rate)
        firsts = {each.variant: each.requests_per_second or 0 for each in valid}
        if self.plan.fixed_rate or len(firsts) < 2:
            return self.plan.fixed_rate
        return max(int(float(f"{SHARE_HELD * min(firsts.values()):.2g}")), LEAST_RATE)

    def is_hopeless(self, invalid_in_a_row: Sequence[Trial]) -> bool:
        return super().is_hopeless([each for each in invalid_in_a_row if not each.rate])
