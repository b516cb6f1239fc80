"""Shares a load among several clients, and makes one client's reply of theirs."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from benchlab.calls import ClientLoad, LoadReport, Outcome, Played, Probed
from benchlab.model.readings import Cpu, Datagrams, Histogram, Latency, percentile
from benchlab.record import Figures

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "p99_9": 99.9, "p99_99": 99.99}
TOTALS = (
    "threads",
    "connections",
    "requests",
    "requests_per_second",
    "bytes_per_second",
    "retries",
)
EXTREMES = ("busiest_cpu", "cpu_vulnerabilities")
# Where the clients share a machine, each has read the same figure.
OF_THE_MACHINE = (
    *("cpus", "host_cores", "awake_cores", "softirq_cores", "steal_cores", "ssm_cores"),
    *("interrupts_per_second", "context_switches_per_second"),
)


def share_load(load: ClientLoad, index: int, clients: int) -> ClientLoad:
    """The connections and the rate add up to the whole. Threads are for each client."""

    def share(total: int) -> int:
        return total // clients + (index < total % clients)

    shares = {"connections": share(load.connections), "rate": load.rate and share(load.rate)}
    return load.model_copy(update=shares)


def merge_probes(probes: Sequence[Probed]) -> Probed:
    """What one client cannot take is left out on all, so that they stay alike."""

    def worst(outcomes: Iterable[Outcome]) -> Outcome:
        return max(outcomes, key=lambda each: (each.status == "failed", each.is_refusal))

    tried = [
        {name: worst(each[name] for each in found) for name in found[0]}
        for found in zip(*(probe.tried for probe in probes), strict=True)
    ]
    return probes[0].having(tried=tried)


def merge_replies(replies: Sequence[Played], *, shares_machine: bool) -> Played:
    """A total is missing if a client failed, or part of the load would pass for a slow server."""
    if len(replies) == 1:
        return replies[0]
    loads = [r.load for r in replies if r.load]
    cpus = [r.cpu.model_dump() for r in replies if r.cpu]
    merged = Played(load=_merge_loads(loads) if len(loads) == len(replies) else None)
    if len(cpus) < len(replies):
        return merged
    counters = _combine([each.counters for each in replies], shares_machine)
    return merged.having(cpu=Cpu(**_combine(cpus, shares_machine)), counters=counters)


def _combine(readings: Sequence[Figures], shares_machine: bool) -> Figures:
    def combined(name: str) -> float:
        values = [each[name] for each in readings if name in each]
        if name in EXTREMES:
            return max(values)
        return fmean(values) if shares_machine and name in OF_THE_MACHINE else sum(values)

    return {name: round(combined(name), 4) for each in readings for name in each}


def _sum(tables: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for table in tables:
        total.update(table)
    return dict(total)


def _merge_loads(loads: Sequence[LoadReport]) -> LoadReport:
    counts = sum((Counter(dict(each.latency_histogram_us)) for each in loads), Counter[int]())
    histogram = sorted(counts.items())
    datagrams = [e.datagrams for e in loads if e.datagrams]
    return LoadReport(
        **{key: sum(getattr(each, key) for each in loads) for key in TOTALS},
        engine=", ".join(sorted({each.engine for each in loads})),
        duration_seconds=max(each.duration_seconds for each in loads),
        errors=_sum(each.errors for each in loads),
        statuses=_sum(each.statuses for each in loads),
        requests_in_flight=sum(each.requests_in_flight or 0 for each in loads) or None,
        rate=sum(each.rate or 0 for each in loads) or None,
        latency_us=_latency(loads, histogram),
        latency_histogram_us=histogram,
        datagrams=Datagrams(**_sum(map(dict, datagrams)) | {"size": datagrams[0].size})
        if datagrams
        else None,
    )


def _latency(loads: Sequence[LoadReport], histogram: Histogram) -> Latency | None:
    """Return what one twrk would have reported of all the samples."""
    sizes = [sum(count for _, count in each.latency_histogram_us) for each in loads]
    parts = [(n, e.latency_us) for n, e in zip(sizes, loads, strict=True) if n and e.latency_us]
    if not parts:
        return loads[0].latency_us
    total = sum(sizes)
    mean = sum(n * each.mean for n, each in parts) / total
    squares = sum((n - 1) * each.stdev**2 + n * (each.mean - mean) ** 2 for n, each in parts)
    low = min(each.min for _, each in parts)
    high = max(each.max for _, each in parts)
    return Latency(
        mean=round(mean, 2),
        stdev=round(math.sqrt(squares / max(total - 1, 1)), 2),
        min=low,
        max=high,
        # A bar stands at the middle of its bucket, which can lie outside what was seen.
        **{k: min(max(percentile(histogram, p), low), high) for k, p in PERCENTILES.items()},
    )
