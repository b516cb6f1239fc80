"""Plays one trial on all hosts at once. With several clients, one that fails keeps none waiting."""

import uuid
from contextlib import suppress
from functools import partial
from threading import Lock

from benchlab.agents import CALL_SECONDS, together
from benchlab.calls import CallOff, ClientLoad, Play, Played
from benchlab.designs.schedule import ScheduledTrial
from benchlab.errors import BenchlabError, HostUnreachable
from benchlab.experiments import Change
from benchlab.model.plan import Plan
from benchlab.runner.hosts import Hosts
from benchlab.runner.merge import share_load
from benchlab.seam import Lab

CALL_OFF_SECONDS = 30
LONGEST_REPLY_SECONDS = 30
SHORTEST_PROFILE_SECONDS, LONGEST_PROFILE_SECONDS = 0.8, 30


def play(hosts: Hosts, plan: Plan, scheduled: ScheduledTrial) -> dict[str, Played]:
    """Return each host's reply."""
    requests = requests_for(hosts.lab, plan, scheduled)
    playing = set(requests)
    lock = Lock()
    has_several = len(hosts.lab.clients) > 1

    def call_off(host: str) -> None:
        with suppress(BenchlabError):  # Then its own timeout ends its wait.
            hosts.call(host, CallOff(token=requests[host].token), CALL_OFF_SECONDS)

    def part(host: str) -> Played:
        try:
            reply = _call(hosts, host, requests[host])
        except BenchlabError as error:
            # One of several clients whose agent dies only spoils the trial. A host that is gone
            # ends the run, since each further trial would wait out its limit on a lab that bills.
            if host == "server" or not has_several or isinstance(error, HostUnreachable):
                raise
            reply = Played(error=str(error).splitlines()[0])
        with lock:
            playing.discard(host)
            waiting = sorted(playing) if reply.error and has_several else []
            playing.difference_update(waiting)
        together({other: partial(call_off, other) for other in waiting})
        return reply

    return together({host: partial(part, host) for host in requests})


def _call(hosts: Hosts, host: str, request: Play) -> Played:
    load = request.warmup + request.duration
    timeout = load + CALL_SECONDS * (2 if request.profile else 1)
    with hosts.heartbeat.paused(host, load) as silence:
        return hosts.agents[host].call(
            request, hosts.holder.having(silence_seconds=silence), timeout
        )


def requests_for(lab: Lab, plan: Plan, scheduled: ScheduledTrial) -> dict[str, Play]:
    variant, seconds = scheduled.variant, plan.duration_seconds or lab.trial_seconds
    if scheduled.is_profile:
        seconds = min(max(seconds, SHORTEST_PROFILE_SECONDS), LONGEST_PROFILE_SECONDS)
    # A cold runtime can keep its first requests waiting, which is what a warm-up is for.
    cold_seconds = min(variant.recipe.warmup_seconds, LONGEST_REPLY_SECONDS)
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
    )
    on_client = plan.client.then("client", [Change(tunings=variant.client_tunings)])
    load = ClientLoad(**dict(variant.load), rate=scheduled.rate)
    return {"server": server} | {
        host: server.having(configuration=on_client, load=share_load(load, i, len(lab.clients)))
        for i, host in enumerate(lab.clients)
    }
