"""Whether the replies of a bypass trial took the path that the variant says."""

from collections.abc import Iterator

from benchlab.findings.rules import Evidence, Hit, rule
from benchlab.model.trial import Effect

MTU = 1500
IDLE_SEGMENTS, MOST_SEGMENTS = 50, 0.002
"""What the kernel may still carry: per second for the control channel, and per request."""
LEAST_PACKETS = 0.25
"""Per request. A round trip has two, but the two hosts count over different spans."""


@rule(Effect.fault, "the data path's MTU was not {threshold:g}")
def wrong_mtu(seen: Evidence) -> Iterator[Hit]:
    if (stack := seen.trial.stack) and stack.mtu != MTU:
        yield Hit("server", stack.mtu, MTU)


@rule(Effect.fault, "the data path did not have one queue for each worker")
def wrong_queues(seen: Evidence) -> Iterator[Hit]:
    if stack := seen.trial.stack:
        workers = int(seen.replies["server"].options["workers"])
        if stack.queues != workers:
            yield Hit("server", stack.queues, workers)


@rule(Effect.fault, "{detail}")
def wrong_stack(seen: Evidence) -> Iterator[Hit]:
    if not (stack := seen.trial.stack):
        return
    counters, rate = seen.counters["server"], seen.trial.requests_per_second or 0
    segments, most = counters["kernel_tcp_segments_per_second"], MOST_SEGMENTS * rate
    if seen.replies["server"].options["stack"] == "kernel":
        if (packets := min(segments, counters["packets_sent_per_second"])) < LEAST_PACKETS * rate:
            detail = "the replies did not leave through the kernel's TCP and the data path"
            yield Hit("server", packets, LEAST_PACKETS * rate, detail)
        return
    if segments > IDLE_SEGMENTS + most:
        detail = "the kernel's TCP counters rose with the load, so it was not bypassed"
        yield Hit("server", segments, IDLE_SEGMENTS + most, detail)
    if not stack.counters:
        yield Hit("server", detail="the user-space stack ended without its counters")
    elif (accepted := stack.counters.accepted) < seen.trial.connections:
        detail = "the user-space stack did not accept every connection"
        yield Hit("server", accepted, seen.trial.connections, detail)
    elif not all(stack.counters.queue_packets):
        yield Hit("server", detail="a worker's queue received no packet")
