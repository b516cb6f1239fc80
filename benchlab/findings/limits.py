"""What held a trial's rate back, and what a reader should know about a trial that counts."""

from collections.abc import Iterator

from benchlab.findings.rejections import SPOILING_ALLOWANCES
from benchlab.findings.rules import Evidence, Hit, rule
from benchlab.model.metrics import RATE
from benchlab.model.trial import Effect

PACKET_ALLOWANCE = "pps_allowance_exceeded"
"""A small instance earns credit for bursts while it is idle."""
MOST_CAPPED = 0.001
"""Of a host's packets."""
SATURATED = 0.95
MOST_FOR_CLIENTS = 0.8
"""Of a shared machine. With more, the rate says little about the server."""
LINK_IS_FULL = 0.9
"""Of its stated speed, of which framing and shaping take a little."""
MOST_IN_FLIGHT_ERROR = 0.3
LEAST_HELD = 0.9


@rule(Effect.limit, "{detail} grew on {host}")
def allowance_spent(seen: Evidence) -> Iterator[Hit]:
    for host, counters in seen.counters.items():
        packets = sum(counters.get(f"packets_{way}_per_second", 0) for way in ("received", "sent"))
        most = MOST_CAPPED * packets * seen.trial.duration_seconds
        for name, count in counters.items():
            is_cap = name.endswith("_allowance_exceeded") and name not in SPOILING_ALLOWANCES
            if is_cap and count > most:
                yield Hit(host, count, most, name)


@rule(Effect.limit, "{host} was saturated")
def client_saturated(seen: Evidence) -> Iterator[Hit]:
    """How busy the server looks is no guide, since one that busy-polls always looks full."""
    for host, client in seen.clients.items():
        assert client.cpu
        if own := seen.own_cpus("client"):
            busy = sum(each.cpu.process_cores for each in seen.clients.values() if each.cpu)
            most = SATURATED * own
        elif seen.manifest.lab.shares_machine:
            busy, most = client.cpu.process_cores, MOST_FOR_CLIENTS * client.cpu.cpus
        else:
            busy, most = client.cpu.host_cores, SATURATED * client.cpu.cpus
        if client.cpu.process_cores >= SATURATED * client.threads:
            yield Hit(host, client.cpu.process_cores, SATURATED * client.threads)
        elif busy >= most:
            yield Hit(host, busy, most)


@rule(Effect.limit, "twrk was short of CPU{on_host}")
def client_behind(seen: Evidence) -> Iterator[Hit]:
    """A busy client sends late, and an open loop counts that as the server's latency."""
    return (Hit(seen.if_several(h)) for h, c in seen.clients.items() if c.rate and c.cpu_limited)


@rule(Effect.limit, "the link was full")
def link_full(seen: Evidence) -> Iterator[Hit]:
    link, gbps = seen.manifest.link, seen.manifest.protocol.gbps_on_link(seen.trial)
    if link and gbps >= LINK_IS_FULL * link.gbps:
        yield Hit(value=gbps, threshold=LINK_IS_FULL * link.gbps)


@rule(Effect.warning, "other programs kept this machine busy")
def disturbed(seen: Evidence) -> Iterator[Hit]:
    most = seen.manifest.tolerances.most_for_others * seen.cpu["server"].cpus
    cores = seen.trial.other_cores
    if cores is not None and seen.manifest.slicing:
        cores += seen.cpu["server"].steal_cores
    if (cores or 0) > most:
        yield Hit(value=cores, threshold=most)


@rule(
    Effect.warning,
    "rate times mean latency is far from the requests in flight, so doubt the latency",
)
def latency_doubtful(seen: Evidence) -> Iterator[Hit]:
    trial, expected = seen.trial, seen.trial.requests_in_flight
    if trial.datagrams:  # A lost request is in flight for a time that no latency shows.
        expected = None if trial.datagrams.lost + trial.datagrams.late else trial.connections
    # An open loop has no fixed number in flight. A file can take much of a trial, and only the
    # replies that ended have a latency.
    if expected and trial.latency_us and not trial.rate and seen.manifest.rate is RATE:
        in_flight = (trial.requests_per_second or 0) * trial.latency_us.mean / 1e6
        if abs(in_flight / expected - 1) > MOST_IN_FLIGHT_ERROR:
            yield Hit(value=in_flight, threshold=expected)


@rule(
    Effect.warning,
    "{share} of the requests were sent again, because the server had closed a kept-alive "
    "connection",
)
def requests_resent(seen: Evidence) -> Iterator[Hit]:
    if seen.trial.retries:
        yield Hit(value=seen.trial.retries / max(seen.trial.requests, 1))


@rule(Effect.warning, "the server reached only {share} of the fixed rate, so doubt the latency")
def rate_not_held(seen: Evidence) -> Iterator[Hit]:
    """A search for a capacity overloads its server on purpose."""
    trial = seen.trial
    if trial.rate and not trial.phase:
        share = (trial.requests_per_second or 0) / trial.rate
        if share < LEAST_HELD:
            yield Hit(value=share, threshold=LEAST_HELD)


@rule(Effect.warning, "no body could be checked under load")
def bodies_unchecked(seen: Evidence) -> Iterator[Hit]:
    if seen.trial.bodies_unchecked:
        yield Hit()


@rule(Effect.warning, "{host}'s interface dropped outgoing packets in {detail}")
def transmit_drops(seen: Evidence) -> Iterator[Hit]:
    """With datagrams, drops are one of the results."""
    for host, counters in seen.counters.items():
        if (drops := counters.get("transmit_drops_per_second")) and not seen.trial.datagrams:
            yield Hit(host, drops, 0, seen.trial.configuration)
