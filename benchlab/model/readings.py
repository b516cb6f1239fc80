"""What the agent and twrk read on a host. A run stores these records as they come."""

from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from benchlab.record import Absent, Figures, Number, Record

Histogram = list[tuple[int, int]]
"""Pairs of a latency in microseconds and a count, ascending."""


class Interface(Record):
    name: str
    driver: str | None
    queues: int
    rss_queues: str | None
    megabits: int | None


class HostFacts(Record):
    """The report lists every fact, so the agent can add one with no change here."""

    model_config = ConfigDict(extra="allow")
    id: str
    os: str
    kernel: str
    architecture: str
    cpu_model: str | None
    cpus: int
    cores: list[str]
    command_line: str
    interface: Interface
    softirq_is_apart: bool
    source: str = ""
    """The digest of benchlab's own programs on the host."""


class Cpu(Record):
    """The time spent, in cores kept busy."""

    process_cores: float
    softirq_cores: float
    steal_cores: float
    host_cores: float
    awake_cores: Absent[float] = None
    """What is left after idle and stolen time. `host_cores` is more if the ticks saw more."""
    busiest_cpu: float
    cpus: Number
    ssm_cores: float = 0
    agent_cores: Absent[float] = None
    """In slices, where the agent reads its meters many times a second."""


MeteredCpu = Annotated[Cpu | None, BeforeValidator(lambda readings: readings or None)]
"""A host that failed before the load has read nothing."""


class Latency(Record):
    mean: float
    stdev: float
    min: Number
    max: Number
    p50: Number
    p90: Number
    p99: Number
    p99_9: Number
    p99_99: Number


class Datagrams(Record):
    size: int
    sent: int
    answered: int
    late: int
    lost: int
    duplicate: int


class Load(Record):
    """The part of twrk's report that is stored. With no report, every figure is missing."""

    threads: int = 0
    connections: int = 0
    duration_seconds: float = 0
    rate: Absent[int] = None
    """The fixed rate that was asked for."""
    requests: int = 0
    requests_per_second: float | None = None
    requests_in_flight: Absent[float] = None
    bytes_per_second: float = Field(0, exclude_if=lambda value: not value)
    latency_us: Latency | None = None
    errors: dict[str, int] = {}
    statuses: dict[str, int] = {}
    retries: int = 0
    datagrams: Absent[Datagrams] = None
    cpu_limited: bool = False


class StackCounters(Record):
    model_config = ConfigDict(extra="allow")
    accepted: int
    queue_packets: list[int]


class Stack(Record):
    """The TCP stack and the card that served a bypass trial."""

    tcp_stack: str = ""
    driver: str | None = None
    xdp_mode: str | None = None
    mtu: int = 0
    queues: int = 0
    counters: Absent[StackCounters] = None


class Spread(Record):
    """Shares, by the number of the server's queue or CPU."""

    queue_packets: Figures = {}
    cpu_packets: Figures = {}
    cpu_busy: Figures = {}
    cpu_softirq: Figures = {}


def percentile(histogram: Histogram, percent: float) -> int:
    # The margin keeps a rank that is whole on paper from being rounded up to the next.
    rank = sum(count for _, count in histogram) * percent / 100 - 1e-6
    for value, count in histogram:
        rank -= count
        if rank <= 0:
            return value
    raise AssertionError("a rank lies within its histogram")
