"""The figures that variants are compared by. Each is worked out from a trial's evidence."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import Literal

from benchlab.model.trial import Trial

METRICS: dict[str, "Metric"] = {}


@dataclass(frozen=True, eq=False)
class Metric:
    """Declaring one adds it to every trial's JSON and CSV, and to every summary."""

    key: str
    unit: str
    heading: str
    of: Callable[[Trial], float | None]
    """It is given only trials whose load and meters ran to the end."""
    kind: Literal["rate", "cpu", "other"] = "other"
    """A verdict weighs a rate against the work per CPU-second, which no limit distorts."""
    higher_is_better: bool = True
    average: Callable[[Iterable[float]], float] = geometric_mean
    """With geometric means, the ratio of two averages is the gain."""
    shown_for: tuple[str, ...] = ()
    """The protocols whose main table has it, beside the two metrics that are judged."""
    is_listed: bool = True
    """False leaves it out of those, where it would repeat another key or has no value."""

    def __post_init__(self) -> None:
        if self.is_listed:
            METRICS[self.key] = self


def _gbps(trial: Trial, cores: float = 1) -> float | None:
    return trial.bytes_per_second * 8 / 1e9 / cores or None


RATE = Metric(
    "requests_per_second", "requests per second", "Req/s", lambda t: t.requests_per_second, "rate"
)
PER_CPU = Metric(
    "requests_per_cpu_second",
    "requests per CPU-second",
    "Req/CPU-s",
    lambda trial: 1e6 / sum(trial.cpu_us_per_request.values()),
    "cpu",
)
PER_SERVER_CPU = Metric(
    "requests_per_server_cpu_second",
    "requests per server CPU-second",
    "Req/server CPU-s",
    lambda trial: 1e6 / trial.cpu_us_per_request["server"],
    "cpu",
)
GBPS = Metric("gbps", "Gbps", "Gbps", _gbps, "rate")
GBPS_PER_SERVER_CORE = Metric(
    "gbps_per_server_core",
    "Gbps per server core",
    "Gbps/server core",
    lambda trial: _gbps(trial, trial.cores["server"]),
    "cpu",
    shown_for=("files",),
)
GBPS_PER_CORE = Metric(
    "gbps_per_core",
    "Gbps per core of both hosts",
    "Gbps/core of both",
    lambda trial: _gbps(trial, sum(trial.cores.values())),
    "cpu",
    shown_for=("files",),
)
P99 = Metric(
    "p99_us",
    "p99 in µs",
    "p99 µs",
    lambda trial: trial.p99_us or (trial.latency_us.p99 if trial.latency_us else None),
    higher_is_better=False,
    average=median,
    is_listed=False,
)
