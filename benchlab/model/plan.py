"""What a run measures, and what it compares."""

import secrets
from typing import Literal, Self

from pydantic import Field

from benchlab.experiments import Configuration, Experiment
from benchlab.experiments.model import Load, Value
from benchlab.model.protocols import PROTOCOLS, Protocol
from benchlab.model.trial import name_in_run
from benchlab.record import Absent, Record
from benchlab.servers import Recipe

BASELINE, CONTROL, FULL, TOTAL = "baseline", "control", "full", "all"
ALL_CPUS = "@all-cpus"
"""It follows the name of a variant's twin, which shares every CPU with the clients."""
MOST_ROUNDS = 1000


class Revision(Record):
    """One side of a diff."""

    side: Literal["base", "head"]
    name: str | None
    """As the user typed it. None is the working tree."""
    commit: str
    has_changes: bool = False
    """The working tree's source differs from that of its commit."""

    @property
    def label(self) -> str:
        short = self.commit[:10]
        if self.name is None:
            return f"the working tree ({short}{' with changes' if self.has_changes else ''})"
        return short if self.commit.startswith(self.name) else f"{self.name} ({short})"


class Variant(Configuration):
    """One thing to measure. Its `name` is unique for its server, and its `id` in the run."""

    recipe: Recipe
    load: Load
    factors: dict[str, Value] = {}
    """Its place in a grid. `server` is among them if the run has several."""
    client_tunings: dict[str, Value] = {}
    """What the clients need for this variant, beyond the plan's own tunings."""
    is_profiled: bool = True
    unsupported: dict[str, str] = {}
    hazards: dict[str, str] = {}
    """These two are about the settings that it starts with. A step's are on its contrast."""
    on_all_cpus: bool = False
    revision: Absent[Revision] = None
    follows: Absent[str] = None
    """It is that variant again, on the same running server, at a rate that it can hold."""

    def having(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    @property
    def server(self) -> str:
        return self.recipe.name

    @property
    def coordinates(self) -> dict[str, Value]:
        """Its place on a curve: the first factor names the curve, and the last runs along it."""
        own = {name: value for name, value in self.factors.items() if name != "server"}
        return {"server": self.server, **own} if len(own) == 1 else own

    @property
    def recipe_as_asked(self) -> Recipe:
        """The recipe, with the load's headers beside its own."""
        return self.recipe.model_copy(update={"headers": self.load.headers_for(self.recipe)})

    @property
    def id(self) -> str:
        return name_in_run(self.server if "server" in self.factors else None, self.name)


class Contrast(Record):
    """One row of the result: how the variant `after` differs from `before`."""

    name: str
    server: str = ""
    kind: Literal["control", "step", "total"] = "step"
    before: str | None = None
    after: str | None = None
    """These two are ids. A step has neither if it was measured only together with the others."""
    rivals: list[str] = []
    """The best of these variants takes the place of `before`."""
    factors: dict[str, Value] = {}
    not_applied: str | None = None
    """Why the host could not take it."""
    changes: dict[str, tuple[str, str]] = {}
    unsupported: dict[str, str] = {}
    hazards: dict[str, str] = {}
    removes: bool = False
    """It takes its step out of the full set, so `before` is the variant that it brings."""
    overridden: list[str] = []
    """Its settings that a later step sets to something else."""
    condition: bool = False
    """It changes the work, and is no tuning."""
    recreated: bool = False
    on_all_cpus: bool = False
    """It is about several CPUs, so it is measured between the twins of its variants."""

    @property
    def sides(self) -> tuple[str, ...]:
        """The ids of the two variants whose trials are compared, if it has them."""
        twin = ALL_CPUS if self.on_all_cpus else ""
        return (self.before + twin, self.after + twin) if self.before and self.after else ()


class Slicing(Record):
    """Variants keep running and alternate in slices, unless a fixed tuning sets them apart."""

    live: list[str]
    """The tunings that can change while a server runs."""
    most_at_once: int = 32


class Budget(Record):
    """Rounds go on past the plan's own while there is time, for contrasts that are still open."""

    seconds: float | None
    """None is the time that the plan's rounds would take with every variant."""
    most_rounds: int = MOST_ROUNDS


class LatencyLimit(Record):
    """The limit of a search for capacity, with the rules that the search went by."""

    p99_us: int
    timeout_us: int
    rate_tolerance: float
    least_samples: int
    lowest_rate: int
    resolution: float
    confirmations: int
    most_trials: int


class Plan(Record):
    design: str
    experiment: Experiment
    server_names: list[str]
    is_every_server: bool = False
    """No server was named, so it is no error if one of them fails."""
    baseline: Literal["2021", "stock"]
    chosen_steps: list[str]
    rounds: int | None
    """The least, if there is a budget. None if the design decides by the trials so far."""
    rounds_may_shrink: bool = False
    """No number was asked for, so a run may begin in a lab that has time for fewer."""
    rounds_planned: Absent[int] = None
    """The number that it began with, if the lab had time for fewer."""
    duration_seconds: float | None
    """Of one trial. None leaves it to the lab."""
    metric_asked: Literal["rate", "cpu"] | None = None
    time_asked: Absent[float] = None
    fixed_rate: Absent[int] = None
    """In requests per second."""
    all_cpus_asked: bool = False
    whole_trials: Absent[str] = None
    """Why its variants do not alternate in slices."""
    margins: Absent[dict[str, float]] = None
    """How much worse each gated metric of a diff may be, as a share."""
    remarks: list[str] = []
    """What a reader should know about the source that was measured."""
    capacity: Absent[LatencyLimit] = None
    data_address: Absent[str] = None
    """Where the load goes, if not to the address of the control channel."""
    client_picks_queue: bool = False
    seed: int = Field(default_factory=lambda: secrets.randbits(32))

    # These follow from the above and from what the hosts can take.
    variants: list[Variant] = Field([], alias="configurations")
    contrasts: list[Contrast] = Field([], alias="comparisons")
    references: list[str] = []
    """The variants that a server's best one has to beat."""
    rankings: dict[str, list[str]] = {}
    """The variants to rank against each other, by the title of the ranking."""
    slicing: Absent[Slicing] = None
    budget: Absent[Budget] = None
    cpus: Absent[dict[str, list[int]]] = None
    """By role, where the server and the clients share a machine but not its CPUs."""
    client: Configuration = Configuration(name="client")
    failed: dict[str, str] = {}
    """Why each of these servers could not be built or started."""
    no_profiles: str | None = None
    """Why there are no profiles."""

    @property
    def protocol(self) -> Protocol:
        return PROTOCOLS[self.experiment.protocol]

    @property
    def recipes(self) -> dict[str, Recipe]:
        """They are read once, so that an edit during the run cannot change what it measures."""
        return {each.server: each.recipe for each in self.variants}

    @property
    def builds(self) -> list[Variant]:
        """The first variant of each different build."""
        firsts = {(each.server, each.recipe.digest): each for each in reversed(self.variants)}
        return [each for each in self.variants if any(each is first for first in firsts.values())]

    @property
    def to_measure(self) -> list[Variant]:
        return [each for each in self.variants if each.server not in self.failed]

    @property
    def takes_steps_out(self) -> bool:
        return any(each.removes for each in self.contrasts)

    def variants_of(self, server: str) -> list[Variant]:
        return [each for each in self.variants if each.server == server]

    def contrasts_of(self, server: str) -> list[Contrast]:
        return [each for each in self.contrasts if each.server == server]
