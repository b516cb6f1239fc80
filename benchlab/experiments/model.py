"""An experiment, and the configurations that follow from it. See docs/experiments.md."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from benchlab.errors import BadInput
from benchlab.experiments.needs import Needs
from benchlab.experiments.sweep import SweepPoints
from benchlab.servers import OWN_SERVER, Recipe, built_in_for, load_recipe
from benchlab.servers.recipe import ProtocolName
from benchlab.settings.values import folded_key, word
from benchlab.strict import Headers, Names, Strict, with_folded_keys

Value = bool | int | str
OPTION_PREFIX = "server."
MOST_STEPS = 100
EVERY_SERVER = "*"
# What a run calls its own configurations, and what --steps and --include take.
RESERVED = re.compile(r"baseline|control|full|all|none|without-.*")
DOCKER = {
    "firewall": ("docker_iptables", "off"),
    "background-services": ("docker_daemon", "stopped"),
}
# A client that delays or moves its packets would flatten the steps that it is there to measure.
INSTRUMENT: dict[str, Value] = {
    "adaptive-rx": False,
    "rx-usecs": 0,
    "irqbalance": False,
    "irq-affinity": True,
    "xps": True,
    "boot.mitigations": "off",
}
SLASHED_SYSCTL = re.compile(r"[^./]+(/[^./][^/]*)+")
WORDS = {"true": True, "on": True, "false": False, "off": False}


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key.strip(), value


def _setting_name(typed: str) -> str:
    """What follows sysctl. or boot. is the kernel's to read."""
    family, dot, rest = typed.partition(".")
    start = folded_key(family).replace("_", "-") + dot
    if start == "sysctl." and SLASHED_SYSCTL.fullmatch(rest):
        # sysctl has two spellings, and steps that mix them must still name one setting.
        rest = rest.translate(str.maketrans("./", "/."))
    return start + (folded_key(rest) if start == OPTION_PREFIX else rest)


def _tunings(table: Any) -> Any:
    """TOML makes tables of a dotted name that is not in quotes."""
    if not isinstance(table, dict):
        return table
    tunings = {}
    for name, value in _flat(table):
        if not isinstance(value, Value):
            raise ValueError(f"{name} is {value!r}. Give it a number, true, false or text")
        name = _setting_name(name)
        if name in tunings:
            raise ValueError(f"{name} is set twice. Keep one of them")
        if isinstance(value, str):
            value = value.strip()
            # To the kernel, a sysctl's or a parameter's value is text.
            if "." not in name:
                value = int(value) if value.isdecimal() else WORDS.get(value.lower(), value.lower())
        tunings[name] = value
    return tunings


def _option(value: Any) -> Any:
    if isinstance(value, bool):
        return "on" if value else "off"
    return value.strip().lower() if isinstance(value, str) else value


def _step_name(name: str) -> str:
    """It names files, and goes in comma-separated lists."""
    if not re.fullmatch(r"\w[\w.+-]{0,47}", name):
        raise ValueError(f"{name!r} is not a step's name. Use up to 48 letters, digits and . _ + -")
    if RESERVED.fullmatch(name.lower()):
        raise ValueError(f"a run has its own use for {name!r}. Choose another name")
    return name


Tunings = Annotated[dict[str, Value], BeforeValidator(_tunings)]
Options = Annotated[
    dict[str, Annotated[str, BeforeValidator(_option)]], BeforeValidator(with_folded_keys)
]
Figure = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Change(Strict):
    tunings: Tunings = {}
    options: Options = {}
    """The server's own."""

    @property
    def settings(self) -> dict[str, Value]:
        """Both kinds, under the names that the agent reports."""
        return self.tunings | {OPTION_PREFIX + name: value for name, value in self.options.items()}

    def for_container(self) -> Self:
        """Docker has rules and a service of its own, which go when the host's do."""
        follow = dict(option for name, option in DOCKER.items() if self.tunings.get(name) is False)
        return self.model_copy(update={"options": follow | self.options})

    def without(self, names: Iterable[str]) -> Self:
        names = set(names)
        tunings = {k: v for k, v in self.tunings.items() if k not in names}
        options = {k: v for k, v in self.options.items() if OPTION_PREFIX + k not in names}
        return self.model_copy(update={"tunings": tunings, "options": options})


class Published(Strict):
    requests_per_second: Figure | None = None
    p99_us: Figure | None = None
    gbps: Figure | None = None
    note: str = ""

    @model_validator(mode="after")
    def _has_a_rate(self) -> Self:
        if not (self.requests_per_second or self.gbps):
            raise ValueError("it has no rate. Give it requests_per_second or gbps")
        return self


class PublishedServer(Strict):
    stand_in: str | None = None
    """The server that is measured in its place. The figures never go under that one's name."""
    rates: dict[str, dict[str, Figure]]
    """Requests per second, by instance type and then by step."""


class Baseline(Change):
    description: str = "The host with only the experiment's common tunings"
    recreated: bool = False
    """It brings back overheads that a current host lacks."""
    published: Published | None = None


class Step(Change):
    name: Annotated[str, AfterValidator(_step_name)]
    description: str = ""
    risk: str = ""
    production: bool = True
    after: Annotated[str, AfterValidator(str.casefold)] | None = None
    """The earlier step that it builds on, or `baseline`, if not the one before it."""
    condition: bool = False
    """It changes the work and is no tuning, so it has a cost but cannot be the best."""
    on_top: bool = False
    """It would make earlier steps idle, so an ablation adds it to the full set instead."""
    aside: bool = False
    """It is measured for comparison, and no later step builds on it."""
    requires: Annotated[Names, AfterValidator(lambda names: list(map(_setting_name, names)))] = []
    """Those of its settings without which the rest are not worth measuring."""
    frames: Names = []
    counters: Names = []
    """These two are its evidence: functions in the profiles, and the server's counters."""
    published: Published | None = None

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not self.settings:
            raise ValueError(f"{self.name} changes nothing. Give it tunings or options")
        if stray := [name for name in self.requires if name not in self.settings]:
            raise ValueError(
                f"it requires {stray[0]}, which it does not set. Name one that it does"
            )
        return self


class TuningSet(Change):
    through: str


class Load(Strict):
    threads: int = Field(16, ge=1, le=1024)
    connections: int = Field(256, ge=1, le=100_000)
    headers: Headers = []
    datagram_bytes: int = Field(100, ge=16, le=1472)

    def headers_for(self, recipe: Recipe) -> list[str]:
        """The recipe's own replace those of the same name."""
        own = {header.partition(":")[0].lower() for header in recipe.headers}
        return [h for h in self.headers if h.partition(":")[0].lower() not in own] + recipe.headers


class Configuration(Change):
    name: str
    description: str = ""
    steps: list[str] = []
    """Those that it has, in order."""
    recipe: Recipe | None = None
    """None on a client."""

    @property
    def boot_parameters(self) -> dict[str, Value]:
        return {name: value for name, value in self.tunings.items() if name.startswith("boot.")}

    def then(self, name: str, changes: Iterable[Change], description: str = "") -> Self:
        tunings, options, steps = dict(self.tunings), dict(self.options), list(self.steps)
        for change in changes:
            tunings |= change.tunings
            options |= change.options
            steps += [change.name] if isinstance(change, Step) else []
        made = {"tunings": tunings, "options": options, "steps": steps}
        return self.model_copy(update=made | {"name": name, "description": description})

    def for_agent(self) -> dict[str, Any]:
        server = self.recipe and {"recipe": self.recipe.model_dump(), "options": self.options}
        return {"name": self.name, "tunings": self.tunings, "server": server}


class Experiment(Strict):
    keys_of_the_loader = ("extends",)

    name: str
    description: str = ""
    source: str = ""
    """Whose the published figures are."""
    server: Annotated[str, AfterValidator(str.lower)] = OWN_SERVER
    """EVERY_SERVER is each built-in one, at the two ends of the ladder."""
    protocol: ProtocolName = "http"
    needs: Needs = Needs()
    default_baseline: Annotated[Literal["2021", "stock"], BeforeValidator(word)] | None = None
    load: Load = Load()
    sweep: SweepPoints | None = None
    common: Tunings = {}
    client_tunings: Tunings = INSTRUMENT
    baseline: Baseline = Baseline()
    steps: list[Step] = Field(min_length=1, max_length=MOST_STEPS)
    sets: dict[str, TuningSet] = {}
    published: dict[str, PublishedServer] = {}
    """By the name of the program that its author measured."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [step.name.casefold() for step in self.steps]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two steps are named {twice[0]}. Rename one")
        return self

    @model_validator(mode="after")
    def _steps_follow_earlier_ones(self) -> Self:
        earlier = ["baseline"]
        for step in self.steps:
            if step.after not in (None, *earlier):
                raise ValueError(
                    f"{step.name} is after {step.after!r}, which does not come before it. "
                    f"Choose from {', '.join(earlier)}"
                )
            earlier.append(step.name.casefold())
        return self

    @model_validator(mode="after")
    def _only_bypass_sweeps(self) -> Self:
        if bool(self.sweep) != (self.protocol == "bypass"):
            raise ValueError(
                'a sweep and protocol = "bypass" go together. Start with extends = "bypass"'
            )
        if self.sweep and any(step.name.casefold() == "kernel" for step in self.steps):
            raise ValueError("a sweep calls its baseline kernel. Give the step another name")
        return self

    def client(self) -> Configuration:
        return Configuration(name="client", tunings=self.client_tunings | self.common)

    def for_server(self, name: str) -> Self:
        """The published figures are another program's, so they are left behind."""
        if name == self.server:
            return self
        steps = [step.model_copy(update={"published": None}) for step in self.steps]
        baseline = self.baseline.model_copy(update={"published": None})
        return self.model_copy(update={"server": name, "steps": steps, "baseline": baseline})

    def recipe_of(self, server: str) -> Recipe:
        self.check_protocol(recipe := load_recipe(server))
        return recipe

    def check_protocol(self, recipe: Recipe) -> None:
        if recipe.protocol != self.protocol:
            raise BadInput(
                f"{self.name} needs a server whose protocol is {self.protocol}, and "
                f"{recipe.name}'s is {recipe.protocol}.\n"
                f"Built in: {', '.join(built_in_for(self.protocol))}."
            )

    def stock(self) -> Configuration:
        return Configuration(name="stock", recipe=self.recipe_of(self.server))

    def published_baseline(self) -> Configuration:
        return self.stock().then("2021", [Change(tunings=self.common), self.baseline])

    def lineages(self, taken: Iterable[Step]) -> dict[str, list[Step]]:
        """For each step that is taken: those that it builds on, and then itself."""
        by_name = {step.name: step for step in taken}
        found: dict[str, list[Step]] = {"baseline": []}
        line: list[Step] = []
        for step in self.steps:
            own = line
            if step.name in by_name:
                own = [*(found[step.after] if step.after else line), by_name[step.name]]
            found[step.name.casefold()] = own
            line = line if step.aside else own
        return {name: found[name.casefold()] for name in by_name}

    def steps_through(self, last: str) -> list[Step]:
        return self.steps[: [step.name for step in self.steps].index(last) + 1]

    def tuning_set(self, name: str) -> Configuration:
        own = self.sets[name]
        changes = [Change(tunings=self.common), *self.steps_through(own.through), own]
        return self.stock().then(name, changes)
