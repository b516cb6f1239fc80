"""An experiment's file, and the configurations that follow from it."""

import tomllib
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict

from benchlab.errors import BadInput
from benchlab.paths import PACKAGE
from benchlab.recipe import Recipe, load_recipe

FOLDER = PACKAGE / "experiments"
Tunings = dict[str, bool | int | str]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Change(Strict):
    tunings: Tunings = {}
    options: dict[str, str] = {}
    """The server's own."""


class Step(Change):
    name: str
    description: str
    published: bool = True


class TuningSet(Change):
    through: str


class Load(Strict):
    threads: int
    connections: int
    headers: list[str]


class Configuration(Change):
    name: str
    recipe: Recipe | None = None
    """None on a client."""

    @property
    def boot_parameters(self) -> Tunings:
        return {name: value for name, value in self.tunings.items() if name.startswith("boot.")}

    def then(self, name: str, changes: Iterable[Change]) -> "Configuration":
        tunings, options = dict(self.tunings), dict(self.options)
        for change in changes:
            tunings |= change.tunings
            options |= change.options
        return Configuration(name=name, tunings=tunings, options=options, recipe=self.recipe)

    def for_agent(self) -> dict[str, Any]:
        server = self.recipe and {"recipe": self.recipe.model_dump(), "options": self.options}
        return {"name": self.name, "tunings": self.tunings, "server": server}


class Experiment(Strict):
    name: str
    description: str
    server: str
    load: Load
    common: Tunings = {}
    baseline: Change
    steps: list[Step]
    sets: dict[str, TuningSet] = {}

    def client(self) -> Configuration:
        return Configuration(name="client", tunings=self.common)

    def stock(self) -> Configuration:
        return Configuration(name="stock", recipe=load_recipe(self.server))

    def published_baseline(self) -> Configuration:
        return self.stock().then("2021", [Change(tunings=self.common), self.baseline])

    def steps_through(self, last: str) -> list[Step]:
        return self.steps[: [step.name for step in self.steps].index(last) + 1]

    def tuning_set(self, name: str) -> Configuration:
        own = self.sets[name]
        changes = [Change(tunings=self.common), *self.steps_through(own.through), own]
        return self.stock().then(name, changes)


def experiment_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_experiment(name: str) -> Experiment:
    if name not in experiment_names():
        choices = ", ".join(experiment_names())
        raise BadInput(f"There is no experiment {name!r}. Choose from: {choices}.")
    text = (FOLDER / f"{name}.toml").read_text(encoding="utf-8")
    return Experiment.model_validate({"name": name, **tomllib.loads(text)})
