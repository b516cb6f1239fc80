"""What a run measures, and in what order."""

import random
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchlab.experiment import Configuration, Experiment

BASELINE, CONTROL = "baseline", "control"


@dataclass(frozen=True)
class Arm:
    configuration: Configuration
    description: str
    against: str | None
    """The configuration that its gain is counted from."""


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    arms: tuple[Arm, ...]
    rounds: int
    duration: float | None
    """Of one trial; None leaves it to the lab."""
    seed: int = field(default_factory=lambda: secrets.randbits(32))

    def boot_groups(self) -> list[list[Configuration]]:
        groups: dict[frozenset[tuple[str, object]], list[Configuration]] = {}
        for arm in self.arms:
            key = frozenset(arm.configuration.boot_parameters.items())
            groups.setdefault(key, []).append(arm.configuration)
        return list(groups.values())

    def schedule(self) -> Iterator[tuple[int, list[Configuration]]]:
        """Each round visits every configuration once, in shuffled groups that share a boot."""
        dice, groups = random.Random(self.seed), self.boot_groups()
        for number in range(1, self.rounds + 1):
            for group in dice.sample(groups, len(groups)):
                yield number, dice.sample(group, len(group))


def make_plan(
    experiment: Experiment, baseline: str = "2021", rounds: int = 8, duration: float | None = None
) -> Plan:
    """The baseline twice, all the published steps at once, and then each newer step."""
    start = experiment.stock() if baseline == "stock" else experiment.published_baseline()
    published = [step for step in experiment.steps if step.published]
    origin = "the untouched host" if baseline == "stock" else "2021 overheads re-created"
    arms = [
        Arm(start.then(BASELINE, []), f"epoll, {origin}", None),
        Arm(start.then(CONTROL, []), "the baseline again", BASELINE),
        Arm(start.then("tuned", published), f"epoll, {len(published)} published steps", BASELINE),
    ]
    for step in experiment.steps:
        if not step.published:
            before = arms[-1].configuration
            arms.append(Arm(before.then(step.name, [step]), step.description, before.name))
    return Plan(experiment, tuple(arms), rounds, duration)
