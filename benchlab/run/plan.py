"""What a run measures and what it compares: the ladder, or the ablation."""

import secrets
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field

from benchlab.errors import BadInput
from benchlab.experiments import Change, Configuration, Experiment, Step
from benchlab.protocols import PROTOCOLS
from benchlab.run.abilities import Abilities
from benchlab.seam import Lab
from benchlab.servers import OWN_SERVERS, Recipe, built_in_names
from benchlab.settings.choices import choices, suggestion
from benchlab.strict import Strict

BASELINE, CONTROL, FULL, TOTAL = "baseline", "control", "full", "all"
DEFAULT_ROUNDS = 8
PREVIEW_BELOW_ROUNDS = 5
# Closed connections of earlier trials would fill the client's ports. Once half are taken, each
# connect() searches for milliseconds, and a trial starts with part of its load missing.
FEW_CLOSED_CONNECTIONS = Change(tunings={"sysctl.net.ipv4.tcp_max_tw_buckets": 2048})


class Comparison(Strict):
    """One row of the result: how `after` differs from `before`."""

    name: str
    kind: Literal["control", "step", "total"] = "step"
    before: str | None = None
    after: str | None = None
    not_applied: str | None = None
    """Why it has neither."""
    changes: dict[str, tuple[str, str]] = {}
    unsupported: dict[str, str] = {}
    overridden: list[str] = []
    """In an ablation, its settings that a later step sets to something else."""
    hazards: dict[str, str] = {}
    recreated: bool = False


class Plan(Strict):
    experiment: Experiment
    baseline: Literal["2021", "stock"]
    chosen_steps: list[str]
    ablate: bool
    rounds: int
    rounds_may_shrink: bool = False
    """No number was asked for, so a run may begin in a lab that has time for fewer."""
    duration_seconds: float | None
    """Of one trial; None leaves it to the lab."""
    metric_asked: Literal["rate", "cpu"] | None = None
    seed: int = Field(default_factory=lambda: secrets.randbits(32))

    # These follow from the above and from what the hosts can take.
    configurations: list[Configuration] = []
    comparisons: list[Comparison] = []
    reference: str = BASELINE
    """Where the total starts: the first configuration that has the work of the last."""
    client: Configuration = Configuration(name="client")
    baseline_unsupported: dict[str, str] = {}
    baseline_hazards: dict[str, str] = {}
    no_profiles: str | None = None
    """Why there are none."""

    @property
    def recipe(self) -> Recipe:
        """Read once, so that an edit during the run cannot change what it measures."""
        assert self.configurations[0].recipe
        return self.configurations[0].recipe

    @property
    def parts(self) -> list["Plan"]:
        """A plan for each server that is to be measured."""
        return [self]

    @property
    def server_names(self) -> list[str]:
        """Those that were asked for."""
        return [self.recipe.name]

    def part_with(self, configuration: Configuration) -> "Plan":
        return self

    def name_of(self, configuration: Configuration) -> str:
        """Unique in the run."""
        return configuration.name

    def in_lab(self, lab: Lab) -> Self:
        """With what only an open lab can tell."""
        return self

    def load_address(self, lab: Lab) -> str:
        return lab.server_address

    def client_for(self, configuration: Configuration) -> Configuration:
        return self.client

    def to_profile(self) -> list[Configuration]:
        return [each for each in self.configurations if each.name != CONTROL]

    def having(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def metric(self, lab: Lab) -> str:
        """The key of the metric that leads. The other one is judged too."""
        protocol = PROTOCOLS[self.experiment.protocol]
        # A user's server may wait, for locks or for other services, and only the rate shows that.
        are_built_in = set(self.server_names) <= set(built_in_names())
        usual = "cpu" if are_built_in and (lab.shares_machine or protocol.judges_cost) else "rate"
        if (self.metric_asked or usual) == "rate":
            return protocol.rate
        return protocol.cpu_metric(shares_machine=lab.shares_machine)

    def warmup_seconds(self, lab: Lab | type[Lab]) -> float:
        return max(lab.warmup_seconds, self.recipe.warmup_seconds)

    def to_survey(self) -> list[Configuration]:
        """The whole ladder, so that each step is tried on top of those before it."""
        start, lines = self._start(), self.experiment.lineages(self._steps())
        return [start, *(start.then(name, line) for name, line in lines.items())]

    def asked_of_client(self) -> Configuration:
        return self.experiment.client().then("client", [FEW_CLOSED_CONNECTIONS])

    def fitted(self, server: Abilities, client: Abilities, no_profiles: str | None) -> "Plan":
        """With nothing that the hosts cannot take."""
        asked = self._start()
        start = asked.without(server.refusals(asked))
        rows, steps = {}, []
        for step in self._steps():
            refused = server.refusals(step)
            rows[step.name] = Comparison(name=step.name, unsupported=refused)
            lacks = [name for name in step.requires if name in refused]
            if lacks or refused.keys() == step.settings.keys():
                reasons = dict.fromkeys(refused[name] for name in lacks or refused)
                rows[step.name] = rows[step.name].model_copy(
                    update={"not_applied": "; ".join(reasons)}
                )
            else:
                steps.append(step.without(refused))

        measured = {
            each.name: each for each in (start, start.then(CONTROL, [], "The baseline again"))
        }
        lines = self.experiment.lineages(steps)
        main = [step for step in steps if not step.aside]
        tunings = _after_conditions(lines[main[-1].name]) if main else []
        reference = last = start
        for step in steps:
            line = lines[step.name]
            before = next((measured[s.name] for s in line[::-1] if s.name in measured), start)
            after = start.then(step.name, line, step.description)
            if step in tunings[:1]:
                reference = before
            if self.ablate and tunings and (step in tunings or step.aside):
                before, after = self._ablated(reference, tunings, step)
            rows[step.name] = self._compare(rows[step.name], step, before, after, server)
            if not rows[step.name].not_applied:
                sides = sorted((before, after), key=lambda each: each.name != FULL)
                measured |= {each.name: each for each in sides}
                last = last if step.aside else after

        comparisons = [Comparison(name=CONTROL, kind="control", before=BASELINE, after=CONTROL)]
        comparisons += rows.values()
        reference = reference if tunings else last
        if sum(bool(rows[step.name].after) for step in tunings) > 1:
            comparisons.append(
                Comparison(name=TOTAL, kind="total", before=reference.name, after=last.name)
            )
        on_client = self.asked_of_client()
        return self.model_copy(
            update={
                "configurations": list(measured.values()),
                "comparisons": comparisons,
                "reference": reference.name,
                "client": on_client.without(client.refusals(on_client)),
                "baseline_unsupported": server.refusals(asked),
                "baseline_hazards": server.hazards(start),
                "no_profiles": no_profiles,
            }
        )

    @staticmethod
    def _ablated(
        start: Configuration, steps: list[Step], step: Step
    ) -> tuple[Configuration, Configuration]:
        core = [each for each in steps if not each.on_top]
        whole = start.then(FULL, core, "Every step")
        if step.on_top or step.aside:
            return whole, whole.then(step.name, [step], step.description)
        others = [each for each in core if each is not step]
        return start.then(f"without-{step.name}", others, f"Every step but {step.name}"), whole

    def _compare(
        self,
        row: Comparison,
        step: Step,
        before: Configuration,
        after: Configuration,
        server: Abilities,
    ) -> Comparison:
        changes = server.differences(before, after)
        overridden = [
            name for name, value in step.settings.items() if after.settings[name] != value
        ]
        found: dict[str, object] = {"hazards": server.hazards(step), "overridden": overridden}
        if lost := [name for name in step.requires if name in overridden]:
            return row.model_copy(update=found | {"not_applied": f"a later step undoes {lost[0]}"})
        if not changes:
            reason = "the host is already so" + (", or a later step sets it" * self.ablate)
            reason = f"as far as it can be set, {reason}" if row.unsupported else reason
            return row.model_copy(update=found | {"not_applied": reason})
        own = self.experiment.baseline
        overheads = own.settings.items() if own.recreated and self.baseline != "stock" else set()
        recreated = any((name, before.settings.get(name)) in overheads for name in changes)
        found |= {"before": before.name, "after": after.name, "changes": changes}
        return row.model_copy(update=found | {"recreated": recreated})

    def _start(self) -> Configuration:
        stock, own = self.experiment.stock(self.recipe), self.experiment.baseline
        own = own.for_container() if self.recipe.image else own
        if self.baseline == "stock":
            return stock.then(BASELINE, [], "The untouched host")
        return stock.then(BASELINE, [Change(tunings=self.experiment.common), own], own.description)

    def _steps(self) -> list[Step]:
        chosen = [step for step in self.experiment.steps if step.name in self.chosen_steps]
        return [step.for_container() for step in chosen] if self.recipe.image else chosen


def _after_conditions(line: list[Step]) -> list[Step]:
    return line[max((i + 1 for i, step in enumerate(line) if step.condition), default=0) :]


def make_plan(
    experiment: Experiment,
    baseline: Literal["2021", "stock"] | None = None,
    rounds: int = DEFAULT_ROUNDS,
    duration: float | None = None,
    steps: Sequence[str] | None = None,
    ablate: bool = False,
) -> Plan:
    """As if the hosts could take everything. Steps keep the experiment's order."""
    known = {step.name.casefold(): step.name for step in experiment.steps}
    wanted = {name.casefold() for name in (known if steps is None else steps)}
    for name in sorted(wanted - known.keys()):
        raise BadInput(
            f"--steps: {experiment.name} has no step {name!r}.{suggestion(name, known.values())}\n"
            + choices([*known.values(), "none"])
        )
    return Plan(
        experiment=experiment,
        baseline=baseline
        or experiment.default_baseline
        or ("2021" if experiment.server in OWN_SERVERS else "stock"),
        configurations=[experiment.stock()],
        chosen_steps=[name for folded, name in known.items() if folded in wanted],
        ablate=ablate,
        rounds=rounds,
        duration_seconds=duration,
    ).fitted(Abilities(), Abilities(), None)
