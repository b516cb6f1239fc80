"""A run: its plan, where and when it was made, and its trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator

from benchlab.model.metrics import METRICS, P99, Metric
from benchlab.model.plan import Plan
from benchlab.model.readings import HostFacts
from benchlab.model.trial import Trial
from benchlab.record import Record

FORMAT = 3


class CloudFacts(Record):
    region: str
    server_type: str
    client_type: str
    server_dollars_per_hour: float | None
    price_source: str
    clients: int = 1
    placement_group: bool = True


class LabFacts(Record):
    kind: str
    description: str
    caveat: str
    shares_machine: bool
    rental: CloudFacts | None


class Link(Record):
    gbps: float
    source: str


class Tolerances(Record):
    """How far the lab may disturb a trial before the trial is made again."""

    most_steal: float = 0.05
    """A share of all of a host's CPU time."""
    least_metered: float = 0.25
    """A share of the trial. A stalled host can hear its start and its end together."""
    most_for_others: float = 0.1
    """A share of a shared machine, for programs that are no part of the lab."""


class Invocation(Record):
    """How the run was asked for, to repeat it or to go on with it."""

    experiment_source: str = ""
    working_folder: str = "."
    settings: dict[str, str] = {}
    commands: list[str] = []


def _known_metric(key: str) -> str:
    if key not in METRICS:
        raise ValueError(f"{key!r} is not a metric")
    return key


def _both_roles(hosts: dict[str, HostFacts]) -> dict[str, HostFacts]:
    if not hosts.keys() >= {"server", "client"}:
        raise ValueError("it needs a server and a client")
    return hosts


class Manifest(Plan, Invocation):
    """The content of run.json."""

    format: int = FORMAT
    benchlab: str
    id: str
    started: str
    lab: LabFacts
    metric: Annotated[str, AfterValidator(_known_metric)]
    link: Link | None
    shortfalls: list[str]
    warmup_seconds: float
    """The lab's own. A server's recipe may ask for more."""
    hosts: Annotated[dict[str, HostFacts], AfterValidator(_both_roles)]
    tolerances: Tolerances = Tolerances()

    @property
    def lead(self) -> Metric:
        """The metric that gains and ranks are stated in."""
        return METRICS[self.metric]

    @property
    def rate(self) -> Metric:
        return self.protocol.rate

    @property
    def cpu(self) -> Metric:
        """On one machine, a packet's cost falls on its sender, so both hosts are counted."""
        if self.lead.kind == "cpu":
            return self.lead
        # Two revisions of a server differ in their own code, which the client's time would dilute.
        counts_both = self.lab.shares_machine and not self.margins
        return self.protocol.per_cpu if counts_both else self.protocol.per_server_cpu

    @property
    def judged(self) -> dict[str, Metric]:
        """The metrics that every contrast has a verdict for, by the names that users give."""
        return {"rate": self.rate, "cpu": self.cpu, "p99": P99}

    @property
    def shown_metrics(self) -> list[Metric]:
        judged, protocol = (self.rate, self.cpu), self.experiment.protocol
        return [each for each in METRICS.values() if each in judged or protocol in each.shown_for]


@dataclass(frozen=True)
class Run:
    manifest: Manifest
    trials: Sequence[Trial] = ()
    profiles: Mapping[str, str] = field(default_factory=dict)
    """Folded stacks, by the id of the variant."""
    failed_profiles: Mapping[str, str] = field(default_factory=dict)
    damage: Sequence[str] = ()
