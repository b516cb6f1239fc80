"""One trial: its evidence, and what was found in that evidence."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from benchlab.model.readings import Histogram, Load, MeteredCpu, Spread, Stack
from benchlab.record import Absent, Figures, Record


class Effect(StrEnum):
    fault = "fault"
    """The trial is invalid, and its variant is to blame."""
    transient = "transient"
    """The trial is invalid, but the lab is to blame, and a pause may cure it."""
    limit = "limit"
    """Something other than the server held the rate back."""
    warning = "warning"


REJECTING = (Effect.fault, Effect.transient)


class Finding(Record):
    """Its code names a rule in benchlab.findings, which has its sentence."""

    code: str
    effect: Effect
    host: Absent[str] = None
    value: Absent[float] = None
    threshold: Absent[float] = None
    detail: Absent[str] = None


class Client(Load):
    """One client's share of a trial."""

    seconds_late: float | None = None
    cpu: MeteredCpu = None
    counters: Figures = {}


class Trial(Load):
    """The load's figures are those of all clients together."""

    server: Absent[str] = None
    """It is named only in a run of several servers."""
    round: int
    configuration: str
    cpu_us_per_request: dict[str, Annotated[float, Field(gt=0)]] = {}
    """By role. It is empty if the load or a host's meter failed."""
    client_engine: str | None = None
    cpu: dict[str, MeteredCpu] = {}
    counters: dict[str, Figures] = {}
    interrupts: dict[str, dict[str, Figures]] = {}
    """Counts by host, queue and CPU."""
    other_cores: float | None = None
    """What other programs used of a shared machine."""
    bodies_unchecked: bool = False
    clients: Absent[dict[str, Client]] = None
    drops: Absent[dict[str, Figures]] = None
    """Packets, by role and place."""
    spread: Absent[Spread] = None
    stack: Absent[Stack] = None
    latency_histogram_us: Histogram = []
    findings: list[Finding] = []
    retried: bool = False
    wall_seconds: Absent[float] = None
    """Its share of the run's time, with the starts and reboots that it needed."""

    # A search for a capacity sets these. Its percentiles count the requests that timed out.
    phase: Absent[str] = None
    samples: Absent[int] = None
    p50_us: Absent[int] = None
    p99_us: Absent[int] = None
    kept: Absent[bool] = None
    missed: Absent[list[str]] = None
    ends_search: Absent[bool] = None

    @property
    def variant(self) -> str:
        return name_in_run(self.server, self.configuration)

    @property
    def valid(self) -> bool:
        return not self.findings or not self.found(*REJECTING)

    @property
    def transient(self) -> bool:
        return bool(self.found(Effect.transient)) and not self.found(Effect.fault)

    @property
    def cores(self) -> dict[str, float]:
        """The cores that the load kept busy, by role."""
        rate = self.requests_per_second or 0
        return {role: cost * rate / 1e6 for role, cost in self.cpu_us_per_request.items()}

    @property
    def each_client(self) -> dict[str, Client]:
        load = {key: getattr(self, key) for key in Load.model_fields}
        readings = {"cpu": self.cpu.get("client"), "counters": self.counters.get("client", {})}
        return self.clients or {"client": Client.model_validate(load | readings)}

    def found(self, *effects: Effect) -> list[Finding]:
        return [each for each in self.findings if each.effect in effects]

    def has(self, *codes: str) -> bool:
        return any(each.code in codes for each in self.findings)


def name_in_run(server: str | None, configuration: str) -> str:
    return f"{server}/{configuration}" if server else configuration
