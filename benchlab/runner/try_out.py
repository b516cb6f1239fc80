"""Runs two instances of each server for a moment, to see whether they can alternate in slices."""

from benchlab.calls import Sliced
from benchlab.designs.schedule import ScheduledTrial
from benchlab.model.plan import Plan
from benchlab.runner.hosts import Hosts
from benchlab.runner.play import exchange, slices_for

SHORTEST_TRY_SECONDS, LONGEST_SLICE_SECONDS = 0.05, 1
MOST_IDLE_CORES = 0.01
"""Work that a timer drives piles up while a server rests, so slices would overstate it."""


def try_slices(hosts: Hosts, plan: Plan) -> int | str:
    """Return how many servers can run at once, or why the run needs whole trials."""
    assert plan.slicing
    most = plan.slicing.most_at_once
    brief = plan.having(duration_seconds=max(hosts.lab.slice_seconds, SHORTEST_TRY_SECONDS))
    longest = min(plan.duration_seconds or 0, LONGEST_SLICE_SECONDS)
    for variant in (each for each in plan.builds if each.server not in plan.failed):
        twice = [ScheduledTrial(0, variant, rate=None if plan.margins else plan.fixed_rate)] * 2
        requests = slices_for(hosts.lab, brief, twice)
        replies = exchange(hosts, {h: each.having(is_try_out=True) for h, each in requests.items()})
        if fault := _fault(replies, longest):
            return f"{variant.server} {fault}"
        most = min(most, replies["server"].most_servers)
    return most


def _fault(replies: dict[str, Sliced], longest_slice: float) -> str | None:
    played = [each for reply in replies.values() for each in reply.trials]
    failed = sorted((each for each in played if each.error), key=lambda each: each.caused_by_peer)
    if failed:
        return f"could not run twice side by side: {failed[0].error}"
    server = replies["server"]
    if server.slice_needed > longest_slice:
        return f"answers so slowly that a slice would last {server.slice_needed:.1f} s"
    if server.idle_cores > MOST_IDLE_CORES:
        return f"uses {server.idle_cores:.0%} of a CPU with no load, which slices would overstate"
    loads = [each.load for each in played if each.load]
    # twrk expects no number in flight only in an open loop, or if a script has delay().
    if any(each.requests_in_flight is None and not each.rate for each in loads):
        return "is loaded by a script with delay(), whose pauses would run on between slices"
    if any(any(each.errors.values()) or each.bodies.wrong for each in loads) or any(
        each.after_load for each in played
    ):
        return "had errors when two instances took turns"
    return None
