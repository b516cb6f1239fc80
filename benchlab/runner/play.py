"""Plays trials on all hosts at once. With several clients, one that fails keeps none waiting."""

import random
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from threading import Lock

from benchlab.agents import CALL_SECONDS, together
from benchlab.calls import CallOff, ClientLoad, Play, Played, PlaySlices, Sliced
from benchlab.designs.schedule import ScheduledTrial
from benchlab.errors import BenchlabError, HostUnreachable
from benchlab.experiments import Change
from benchlab.model.plan import Plan
from benchlab.runner.estimate import profile_seconds
from benchlab.runner.hosts import Hosts
from benchlab.runner.merge import share_load
from benchlab.seam import Lab

CALL_OFF_SECONDS = 30
LONGEST_REPLY_SECONDS = 30
START_SECONDS, LONGEST_START_SECONDS = 3, 60
"""For each server that alternates in slices."""
FIXED_RATE_SLICE_SECONDS = 0.1
"""At least. A server's first replies after a rest are slow, and would be its p99."""


def play(hosts: Hosts, plan: Plan, group: Sequence[ScheduledTrial]) -> list[dict[str, Played]]:
    """Return each host's reply for each trial. Without slices, a group has only one."""
    if plan.slicing and not group[0].is_profile:
        replies = exchange(hosts, slices_for(hosts.lab, plan, group))
    else:
        replies = exchange(hosts, requests_for(hosts.lab, plan, group[0]))
    return [{host: each.trials[i] for host, each in replies.items()} for i in range(len(group))]


def exchange(hosts: Hosts, requests: Mapping[str, Play | PlaySlices]) -> dict[str, Sliced]:
    trials = _trials_of(requests["server"])
    playing = set(requests)
    lock = Lock()
    has_several = len(hosts.lab.clients) > 1

    def call_off(host: str) -> None:
        with suppress(BenchlabError):  # Then its own timeout ends its wait.
            hosts.call(host, CallOff(token=trials[0].token), CALL_OFF_SECONDS)

    def part(host: str) -> Sliced:
        try:
            reply = _call(hosts, host, requests[host])
        except BenchlabError as error:
            # One of several clients whose agent dies only spoils the trial. A host that is gone
            # ends the run, since each further trial would wait out its limit on a lab that bills.
            if host == "server" or not has_several or isinstance(error, HostUnreachable):
                raise
            reply = Sliced(trials=[Played(error=str(error).splitlines()[0]) for _ in trials])
        with lock:
            playing.discard(host)
            has_failed = all(each.error for each in reply.trials)
            waiting = sorted(playing) if has_failed and has_several else []
            playing.difference_update(waiting)
        together({other: partial(call_off, other) for other in waiting})
        return reply

    return together({host: partial(part, host) for host in requests})


def _trials_of(request: Play | PlaySlices) -> list[Play]:
    return [request] if isinstance(request, Play) else request.trials


def _call(hosts: Hosts, host: str, request: Play | PlaySlices) -> Sliced:
    trials = _trials_of(request)
    load = sum(each.warmup + each.duration for each in trials)
    timeout = load + CALL_SECONDS * (2 if trials[0].profile else 1)
    if isinstance(request, PlaySlices):  # Each slice also has to settle, and to drain.
        timeout += load + LONGEST_START_SECONDS * len(trials)
        load = 2 * load + START_SECONDS * len(trials)
    with hosts.heartbeat.paused(host, load) as silence:
        seconds = max(hosts.holder.seconds, timeout)
        holder = hosts.holder.having(silence_seconds=silence, seconds=seconds)
        if isinstance(request, Play):
            return Sliced(trials=[hosts.agents[host].call(request, holder, timeout)])
        return hosts.agents[host].call(request, holder, timeout)


def slices_for(lab: Lab, plan: Plan, group: Sequence[ScheduledTrial]) -> dict[str, PlaySlices]:
    each_trial = [requests_for(lab, plan, each) for each in group]
    positions = {each.variant.id: position for position, each in enumerate(group)}
    servers = [positions.get(each.variant.follows or "", i) for i, each in enumerate(group)]
    shortest = [max(lab.slice_seconds, FIXED_RATE_SLICE_SECONDS if t.rate else 0) for t in group]
    seed = random.Random(f"{plan.seed} {group[0].round} {group[0].variant.id}").getrandbits(32)
    return {
        host: PlaySlices(
            trials=[each[host].having(position=i) for i, each in enumerate(each_trial)],
            servers=servers,
            seed=seed,
            shortest_slices=shortest,
        )
        for host in each_trial[0]
    }


def requests_for(lab: Lab, plan: Plan, scheduled: ScheduledTrial) -> dict[str, Play]:
    variant, seconds = scheduled.variant, plan.duration_seconds or lab.trial_seconds
    if scheduled.is_profile:
        seconds = profile_seconds(plan, lab)
    # A cold runtime can keep its first requests waiting, which is what a warm-up is for.
    cold_seconds = min(variant.recipe.warmup_seconds, LONGEST_REPLY_SECONDS)
    cpus = {} if variant.on_all_cpus else plan.cpus or {}
    server = Play(
        token=uuid.uuid4().hex,
        configuration=variant,
        recipe=variant.recipe_as_asked,
        options=variant.options,
        address=plan.data_address or lab.server_address,
        meet_at=lab.server_address,
        clients=list(lab.clients),
        warmup=max(lab.warmup_seconds, variant.recipe.warmup_seconds),
        duration=seconds,
        reply_timeout=max(lab.reply_timeout_seconds, cold_seconds),
        profile=scheduled.is_profile,
        watch=sorted({name for each in plan.variants_of(variant.server) for name in each.tunings}),
        cpus=cpus.get("server"),
    )
    on_client = plan.client.then("client", [Change(tunings=variant.client_tunings)])
    load = ClientLoad(**dict(variant.load), rate=scheduled.rate)
    client = server.having(configuration=on_client, cpus=cpus.get("client"))
    return {"server": server} | {
        host: client.having(load=share_load(load, i, len(lab.clients)))
        for i, host in enumerate(lab.clients)
    }
