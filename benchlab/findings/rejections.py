"""What makes a trial invalid. It is judged on evidence, and never on its rate."""

from collections.abc import Iterator

from benchlab.calls import LoadReport, WrongReply
from benchlab.findings.rules import Evidence, Hit, rule
from benchlab.model.trial import Effect

SPOILING_ALLOWANCES = ("conntrack_allowance_exceeded", "linklocal_allowance_exceeded")
"""EC2 drops new connections or DNS packets past these, whereas the others only cap the rate."""
MOST_UNLIKE = 0.01
"""Of the bodies, where only their shape is known. So few cannot change a verdict."""
MOST_LATENESS, LEAST_TOLERANCE_SECONDS = 0.02, 0.05
"""Of a trial's length, which is about what a late client can add to the rate."""


def _loads(seen: Evidence) -> list[tuple[str | None, LoadReport]]:
    return [(seen.if_several(host), each.load) for host, each in seen.replies.items() if each.load]


def _example(reply: WrongReply | None) -> str:
    assert reply
    body = repr(reply.safe_start) if reply.safe_start else "with no body"
    return f"{reply.status} {body}"


@rule(Effect.fault, "{name}: {detail}")
def host_failed(seen: Evidence) -> Iterator[Hit]:
    failed = {host: reply for host, reply in seen.replies.items() if reply.error}
    # That a host was left alone says nothing when another knows why.
    causes = {host: reply for host, reply in failed.items() if not reply.caused_by_peer}
    return (Hit(host, detail=reply.error) for host, reply in (causes or failed).items())


@rule(Effect.fault, "{detail} changed{on_host}")
def tuning_changed(seen: Evidence) -> Iterator[Hit]:
    return (Hit(host, detail=name) for host, each in seen.replies.items() for name in each.drifted)


@rule(Effect.fault, "interrupts arrived on the wrong CPUs of {host}")
def interrupts_misplaced(seen: Evidence) -> Iterator[Hit]:
    return (Hit(host) for host, reply in seen.replies.items() if reply.misplaced_queues)


@rule(Effect.fault, "{host} could not set {detail}")
def tuning_refused(seen: Evidence) -> Iterator[Hit]:
    for host, reply in seen.replies.items():
        refused = (each for each in reply.outcomes if each.status == "unsupported")
        yield from (Hit(host, detail=f"{each.name}: {each.detail}") for each in refused)


@rule(Effect.fault, "the server stalled or broke under load: {detail}")
def server_stalled(seen: Evidence) -> Iterator[Hit]:
    if not any(reply.error for reply in seen.replies.values()):
        yield from (Hit(detail=r.after_load) for r in seen.replies.values() if r.after_load)


@rule(Effect.fault, "{detail} errors{on_host}")
def socket_errors(seen: Evidence) -> Iterator[Hit]:
    # Where the load is meant to find the server's limit, a timeout is a result and no fault.
    excused = ("status", "timeout") if seen.trial.phase else ("status",)
    for host, load in _loads(seen):
        counts = ((kind, n) for kind, n in load.errors.items() if n and kind not in excused)
        yield from (Hit(host, count, 0, kind) for kind, count in counts)


@rule(
    Effect.fault,
    "{share} of the replies had a status that accept_status does not allow{detail}{on_host}",
)
def wrong_status(seen: Evidence) -> Iterator[Hit]:
    for host, load in _loads(seen):
        if wrong := load.errors.get("status"):
            share = wrong / max(sum(load.statuses.values()) or load.requests, 1)
            first = load.first_wrong_status
            yield Hit(host, share, 0, f", such as {_example(first)}" if first else "")


@rule(Effect.fault, "{share} of the sampled bodies were {detail}{on_host}")
def wrong_body(seen: Evidence) -> Iterator[Hit]:
    checks = {
        "expect": (0, "not the expected one"),
        "shape": (MOST_UNLIKE, "unlike those before the load"),
    }
    for host, reply in seen.replies.items():
        if reply.load and reply.body_check in checks:
            most, fault = checks[reply.body_check]
            if (share := reply.load.bodies.wrong / max(reply.load.bodies.checked, 1)) > most:
                detail = f"{fault}, such as {_example(reply.load.first_wrong_body)}"
                yield Hit(seen.if_several(host), share, most, detail)


WRONG_REPLIES = (wrong_status, wrong_body)


@rule(Effect.fault, "twrk was interrupted{on_host}")
def load_interrupted(seen: Evidence) -> Iterator[Hit]:
    return (Hit(host) for host, load in _loads(seen) if load.interrupted)


@rule(Effect.fault, "no request completed{on_host}")
def no_requests(seen: Evidence) -> Iterator[Hit]:
    return (Hit(host) for host, load in _loads(seen) if not load.requests)


@rule(Effect.transient, "over {threshold:.0%} of {host}'s CPU was stolen")
def cpu_stolen(seen: Evidence) -> Iterator[Hit]:
    # A CI runner's neighbours can steal for minutes. In slices that is only a disturbance.
    if seen.manifest.slicing and seen.manifest.lab.shares_machine:
        return
    most = seen.manifest.tolerances.most_steal
    for host, cpu in seen.cpu.items():
        is_counted = host == "server" or not seen.manifest.lab.shares_machine
        if is_counted and cpu.steal_cores > most * cpu.cpus:
            yield Hit(host, cpu.steal_cores / cpu.cpus, most)


@rule(Effect.transient, "{detail} grew on {host}")
def packets_refused(seen: Evidence) -> Iterator[Hit]:
    for host, counters in seen.counters.items():
        yield from (Hit(host, counters[n], 0, n) for n in SPOILING_ALLOWANCES if counters.get(n))


@rule(Effect.transient, "{host} started over {threshold:.0f} ms late")
def client_late(seen: Evidence) -> Iterator[Hit]:
    most = max(MOST_LATENESS * seen.trial.duration_seconds, LEAST_TOLERANCE_SECONDS)
    for host, seconds in seen.replies["server"].seconds_late.items():
        if seen.trial.duration_seconds and seconds > most:
            yield Hit(host, 1000 * seconds, 1000 * most)


@rule(Effect.transient, "the trials that it alternated with were disturbed")
def others_disturbed(seen: Evidence) -> Iterator[Hit]:
    """No single trial shows this. The runner adds it when it makes a whole group again."""
    return iter(())


@rule(Effect.transient, "the server's counters missed the load")
def load_unmetered(seen: Evidence) -> Iterator[Hit]:
    least = seen.manifest.tolerances.least_metered * seen.trial.duration_seconds
    if (metered := seen.replies["server"].metered_seconds) is not None and metered < least:
        yield Hit("server", metered, least)
