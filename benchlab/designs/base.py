"""What every design shares: a part for each server, and shuffled rounds of all the variants."""

import random
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from benchlab.designs.capabilities import Capabilities
from benchlab.designs.schedule import Batch, ScheduledTrial, boot_groups
from benchlab.errors import BadInput
from benchlab.experiments import Change, Configuration, Experiment, Step
from benchlab.experiments.model import EVERY_SERVER
from benchlab.model.plan import BASELINE, CONTROL, Contrast, Plan, Variant
from benchlab.model.trial import Trial, name_in_run
from benchlab.seam import Lab
from benchlab.servers import OWN_SERVER, OWN_SERVERS, Recipe, built_in_for
from benchlab.settings.choices import choices, suggestion

DESIGNS: dict[str, type["Design"]] = {}
MOST_INVALID_IN_A_ROW = 4
# Closed connections of earlier trials would fill the client's ports. Once half are taken, each
# connect() searches for milliseconds, and a trial starts with part of its load missing.
FEW_CLOSED_CONNECTIONS = Change(tunings={"sysctl.net.ipv4.tcp_max_tw_buckets": 2048})


@dataclass(frozen=True)
class Part:
    """One server's share of a plan. Its contrasts give the variants' names, not their ids."""

    variants: list[Variant]
    contrasts: list[Contrast]
    reference: str | None = None
    """The variant that the best one has to beat. With none, there is no best."""
    tuned: str | None = None
    """The variant with every step. It is fixed beforehand, since the highest is partly luck."""


class Design(ABC):
    """A design is pure: it reads its plan and the trials so far, and never touches a host."""

    name: ClassVar[str]
    default_rounds: ClassVar[int | None] = 8
    default_seconds: ClassVar[float | None] = None
    """Its budget in every lab, if it has one."""
    shortest_profile_seconds: ClassVar[float] = 0.8

    def __init_subclass__(cls) -> None:
        DESIGNS[cls.name] = cls

    def __init__(self, plan: Plan) -> None:
        self.plan, self.experiment = plan, plan.experiment

    @abstractmethod
    def part(self, recipe: Recipe, host: Capabilities) -> Part:
        """Return one server's variants and contrasts, with unsupported settings removed."""

    def command(self) -> list[str]:
        """Return the command, and the flags, that choose this design."""
        return ["run"]

    def in_lab(self, lab: Lab) -> Plan:
        """Return the plan with what only an open lab can tell."""
        return self.plan.having(duration_seconds=self.plan.duration_seconds or lab.trial_seconds)

    def to_probe(self, recipe: Recipe) -> list[Variant]:
        """Return the whole ladder, so that each step is tried on top of those before it."""
        start = self.start(recipe)
        lines = self.experiment.lineages(self.steps(recipe))
        return [start, *(start.then(name, line) for name, line in lines.items())]

    def asked_of_client(self) -> Configuration:
        return self.experiment.client().then("client", [FEW_CLOSED_CONNECTIONS])

    def batches(
        self,
        trials: Sequence[Trial] = (),
        profiled: Collection[str] = (),
        rounds: range | None = None,
        left_out: Collection[str] = (),
    ) -> list[Batch]:
        """Return the most that is left to do. The runner makes the first batch, and asks again.

        Each round has every variant once, in an order that the seed alone decides. A run with a
        budget gives the `rounds` that it has time for, and leaves out the variants that it can.
        """
        done = {(each.round, each.variant) for each in trials if not each.retried}
        dice = random.Random(self.plan.seed)
        groups = boot_groups(self.plan.to_measure)
        rounds = range(1, (self.plan.rounds or 0) + 1) if rounds is None else rounds
        needs_boots = sum(any(v.id not in left_out for v in group) for group in groups) > 1
        found = []
        for number in range(1, rounds.stop):
            for group in dice.sample(groups, len(groups)):
                order = dice.sample(group, len(group))
                if number not in rounds:
                    continue
                wanted = (v for v in order if (number, v.id) not in done and v.id not in left_out)
                to_do = [*filter(None, (self.scheduled(number, v, trials) for v in wanted))]
                # Early, so that a run that is cut short has them, and in boots that it has anyway.
                if number == 1 and not self.plan.no_profiles:
                    wanted = (v for v in group if v.is_profiled and v.id not in profiled)
                    to_do += [ScheduledTrial(1, v, True, self.rate_of(v, trials)) for v in wanted]
                if to_do:
                    found.append(Batch(to_do, needs_own_boot=needs_boots))
        return found

    def scheduled(
        self, number: int, variant: Variant, trials: Sequence[Trial]
    ) -> ScheduledTrial | None:
        """Return the variant's trial in that round, if it has one."""
        return ScheduledTrial(number, variant, rate=self.rate_of(variant, trials))

    def rate_of(self, variant: Variant, trials: Sequence[Trial]) -> int | None:
        return self.plan.fixed_rate

    def annotated(self, trial: Trial, earlier: Sequence[Trial]) -> Trial:
        """Return a new trial with whatever the design wants stored about it."""
        return trial

    def is_hopeless(self, invalid_in_a_row: Sequence[Trial]) -> bool:
        """One broken server does not spoil the others, nor a broken step the steps below it."""
        failing = {trial.variant for trial in invalid_in_a_row}
        variants = [each for each in self.plan.to_measure if each.id in failing]
        return (
            len(invalid_in_a_row) >= MOST_INVALID_IN_A_ROW
            and {each.server for each in variants} == {each.server for each in self.plan.to_measure}
            and any(each.name in (self.plan.variants[0].name, CONTROL) for each in variants)
        )

    def start(self, recipe: Recipe) -> Variant:
        """Return the baseline as it was asked for."""
        variant = Variant(name=BASELINE, recipe=recipe, load=self.experiment.load)
        if self.plan.baseline == "stock":
            return variant.then(BASELINE, [], "The untouched host")
        own = self.experiment.baseline.for_container() if recipe.image else self.experiment.baseline
        common = Change(tunings=self.experiment.common)
        return variant.then(BASELINE, [common, own], own.description)

    def steps(self, recipe: Recipe) -> list[Step]:
        chosen = [step for step in self.experiment.steps if step.name in self.plan.chosen_steps]
        return [step.for_container() for step in chosen] if recipe.image else chosen

    def resolved(self, hosts: Mapping[str, Capabilities], recipes: Mapping[str, Recipe]) -> Plan:
        """Return the plan for the servers in `hosts`, given what the host took with each."""
        variants: list[Variant] = []
        contrasts: list[Contrast] = []
        references, tuned, untuned = [], [], []
        for server, host in hosts.items():
            part = self.part(recipes[server], host)
            factor = {"server": server} if len(self.plan.server_names) > 1 else {}
            ids = {v.name: name_in_run(factor.get("server"), v.name) for v in part.variants}
            variants += [v.having(factors=v.factors | factor) for v in part.variants]
            for each in part.contrasts:
                sides = {"before": ids.get(each.before or ""), "after": ids.get(each.after or "")}
                rivals = [ids[name] for name in each.rivals]
                contrasts.append(each.having(server=server, rivals=rivals, **sides))
            if part.reference:
                references.append(ids[part.reference])
                tuned += [ids[part.tuned]] if part.tuned else []
                untuned.append(ids[part.variants[0].name])
        is_ranked = len(self.plan.server_names) > 1 and references
        rankings = {"tuned": tuned, "untuned": untuned} if is_ranked else {}
        return self.plan.having(
            variants=variants, contrasts=contrasts, references=references, rankings=rankings
        )

    @classmethod
    def plan_for(
        cls,
        experiment: Experiment,
        servers: Sequence[str] = (),
        *,
        baseline: Literal["2021", "stock"] | None = None,
        steps: Sequence[str] | None = None,
        rounds: int | None = None,
        duration: float | None = None,
    ) -> Plan:
        """Return the plan as if the hosts could take everything."""
        is_every_server = not servers and experiment.server == EVERY_SERVER
        if is_every_server:
            # The first has the control, so it is the one that needs no build.
            servers = sorted(built_in_for(experiment.protocol), key=lambda name: name != OWN_SERVER)
        names = list(servers) or [experiment.server]
        recipes = {name: experiment.recipe_of(name) for name in names}
        # Several servers have one start, or else their ranks would compare the starts.
        has_own_start = len(names) == 1 and names[0] in OWN_SERVERS
        plan = Plan(
            design=cls.name,
            experiment=experiment.for_server(names[0]) if len(names) == 1 else experiment,
            server_names=names,
            is_every_server=is_every_server,
            baseline=baseline
            or experiment.default_baseline
            or ("2021" if has_own_start else "stock"),
            chosen_steps=_chosen_steps(experiment, steps),
            rounds=rounds or cls.default_rounds,
            rounds_may_shrink=rounds is None,
            duration_seconds=duration,
        )
        design = cls(plan)
        resolved = design.resolved(dict.fromkeys(names, Capabilities()), recipes)
        return resolved.having(client=design.asked_of_client())


def design_of(plan: Plan) -> Design:
    return DESIGNS[plan.design](plan)


def control_of(variant: Variant, description: str) -> tuple[Variant, Contrast]:
    """Return the variant again, and its contrast with itself. Any gain there is noise."""
    again = variant.then(CONTROL, [], description)
    again = again.having(factors={}, is_profiled=False)
    return again, Contrast(name=CONTROL, kind="control", before=variant.name, after=CONTROL)


def _chosen_steps(experiment: Experiment, typed: Sequence[str] | None) -> list[str]:
    """Return the steps in the experiment's order."""
    known = {step.name.casefold(): step.name for step in experiment.steps}
    wanted = {name.casefold() for name in (known if typed is None else typed)}
    for name in sorted(wanted - known.keys()):
        raise BadInput(
            f"--steps: {experiment.name} has no step {name!r}.{suggestion(name, known.values())}\n"
            + choices([*known.values(), "none"])
        )
    return [name for folded, name in known.items() if folded in wanted]
