"""The requests that a run makes of the agent, and their replies. See userdata/agent/calls.py."""

from typing import Annotated

from pydantic import ConfigDict, PlainSerializer

from benchlab.agents import LeaseHolder, Request
from benchlab.experiments import Configuration
from benchlab.experiments import model as experiments
from benchlab.model.readings import Histogram, HostFacts, Load, MeteredCpu, Spread, Stack
from benchlab.record import Figures, Record
from benchlab.servers import Recipe

Wanted = Annotated[Configuration, PlainSerializer(Configuration.for_agent)]


class Outcome(Record):
    """What came of one setting."""

    name: str = ""
    status: str
    detail: str = ""
    state: str | None = None
    hazard: str | None = None

    @property
    def is_refusal(self) -> bool:
        return self.status in ("failed", "unsupported")


class Prepare(Request[HostFacts], call="prepare"):
    bundle_sha256: str
    claim: bool
    address: str


class Claimed(Record):
    held_by: LeaseHolder | None


class Claim(Request[Claimed], call="claim"):
    evict: str | None = None


class Renew(Request[Record], call="renew"):
    pass


class Built(Record):
    built: bool


class HasServer(Request[Built], call="has-server"):
    recipe: Recipe


class Started(Record):
    failure: str | None = None
    last_lines: list[str] = []
    wrong_body: str | None = None


class BuildServer(Request[Started], call="build-server"):
    recipe: Recipe


class TryServer(Request[Started], call="try-server"):
    recipe: Recipe
    address: str


class Probed(Record):
    untouched: dict[str, str] = {}
    tried: list[dict[str, Outcome]] = []
    no_profiles: str | None = None


class Probe(Request[Probed], call="probe"):
    configurations: list[Wanted]
    operator_boot_id: str | None


class Staged(Record):
    outcomes: list[Outcome]
    needs_reboot: bool
    gave_up: bool = False
    """The host heard nothing from the run, and has put itself back."""


class Stage(Request[Staged], call="stage"):
    configuration: Wanted


class Release(Request[Staged], call="release"):
    pass


class Rebooting(Record):
    boot_id: str


class Reboot(Request[Rebooting], call="reboot"):
    pass


class WrongReply(Record):
    status: int
    body_start: str
    safe_start: str
    """The start of the body, with nothing that could be a secret."""


class Bodies(Record):
    checked: int = 0
    wrong: int = 0


class LoadReport(Load):
    model_config = ConfigDict(extra="allow")
    engine: str
    interrupted: bool = False
    latency_histogram_us: Histogram
    bodies: Bodies = Bodies()
    first_wrong_status: WrongReply | None = None
    first_wrong_body: WrongReply | None = None


class Played(Record):
    """One host's account of a trial. After an error, it has what was gathered until then."""

    outcomes: list[Outcome] = []
    cpu: MeteredCpu = None
    counters: Figures = {}
    interrupts: dict[str, Figures] = {}
    misplaced_queues: list[int] = []
    drifted: list[str] = []
    error: str | None = None
    caused_by_peer: bool = False
    last_lines: list[str] = []
    wrong_body: str | None = None

    # Only the server has these.
    options: dict[str, str] = {}
    metered_seconds: float | None = None
    seconds_late: dict[str, float] = {}
    spread: Spread = Spread()
    stack: Stack | None = None
    profile: str | None = None

    # Only a client has these.
    load: LoadReport | None = None
    after_load: str | None = None
    body_check: str | None = None


class ClientLoad(experiments.Load):
    rate: int | None = None


class Play(Request[Played], call="trial"):
    token: str
    configuration: Wanted
    recipe: Recipe
    options: dict[str, str]
    address: str
    meet_at: str
    clients: list[str]
    warmup: float
    duration: float
    reply_timeout: float
    profile: bool
    watch: list[str]
    """The tunings that must not change on the server, because other variants set them."""
    load: ClientLoad | None = None
    cpus: list[int] | None = None
    position: int = 0
    timeout: float = 180
    """How long one host's agent waits for another's."""
    join_timeout: float = 30
    """How long the other clients are waited for once one is there. SSM can throttle a command."""


class Sliced(Record):
    trials: list[Played]
    slice_needed: float = 0
    idle_cores: float = 0
    most_servers: int = 0


class PlaySlices(Request[Sliced], call="slices"):
    trials: list[Play]
    servers: list[int]
    """For each trial, the position of the first trial that has the same running server."""
    seed: int
    shortest_slices: list[float]
    is_try_out: bool = False


class CallOff(Request[Record], call="call-off"):
    token: str
