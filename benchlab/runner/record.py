"""Makes a trial's record from the replies of its hosts."""

import re
from collections.abc import Mapping
from typing import Any

from benchlab.calls import Played
from benchlab.designs.schedule import ScheduledTrial
from benchlab.findings import judged
from benchlab.model.readings import Cpu, Load
from benchlab.model.run import Manifest
from benchlab.model.trial import Client, Trial
from benchlab.record import Figures
from benchlab.runner.merge import merge_replies

DROPPED = re.compile(r"dropped_(\w+)_per_second")
ALLOWANCES = tuple(f"{name}_allowance_exceeded" for name in ("pps", "bw_in", "bw_out"))
"""These count the packets that EC2 queued as well as those that it dropped."""


def record_trial(
    scheduled: ScheduledTrial, replies: Mapping[str, Played], manifest: Manifest
) -> Trial:
    server, clients = replies["server"], {h: r for h, r in replies.items() if h != "server"}
    client = merge_replies(list(clients.values()), shares_machine=manifest.lab.shares_machine)
    load, variant = client.load or Load(), scheduled.variant
    counters = {"server": server.counters | _card_counters(server, load), "client": client.counters}
    trial = Trial(
        **_load_of(client) | {"rate": scheduled.rate},
        server=variant.server if "server" in variant.factors else None,
        round=scheduled.round,
        configuration=variant.name,
        phase=scheduled.phase,
        client_engine=client.load.engine if client.load else None,
        latency_histogram_us=client.load.latency_histogram_us if client.load else [],
        cpu={"server": server.cpu, "client": client.cpu},
        counters=counters,
        interrupts={host: each.interrupts for host, each in replies.items() if each.interrupts},
        bodies_unchecked=any(map(_checked_no_body, clients.values())),
    )
    if len(clients) > 1:
        late = server.seconds_late
        shares = {
            host: Client(**_load_of(r), seconds_late=late.get(host), cpu=r.cpu, counters=r.counters)
            for host, r in clients.items()
        }
        trial = trial.having(clients=shares)
    if (rate := load.requests_per_second) and server.cpu and client.cpu:
        cores = _cores({"server": server.cpu, "client": client.cpu}, manifest)
        trial = trial.having(cpu_us_per_request={k: 1e6 * n / rate for k, n in cores.items()})
        if manifest.lab.shares_machine:
            # Idle time is measured, whereas ticks can overstate a bursty load by a fifth.
            ours = sum(cores.values()) + (client.cpu.agent_cores or 0)
            others = max(0.0, (server.cpu.awake_cores or 0) - ours)
            trial = trial.having(other_cores=round(others, 4))
        if load.datagrams:
            drops = {role: _drops(each, load) for role, each in counters.items()}
            trial = trial.having(drops=drops, spread=server.spread)
        if not any(reply.error for reply in replies.values()):
            trial = trial.having(stack=server.stack)
    return judged(trial, manifest, replies)


def _load_of(reply: Played) -> dict[str, Any]:
    return {key: getattr(reply.load, key) for key in Load.model_fields} if reply.load else {}


def _cores(cpu: Mapping[str, Cpu], manifest: Manifest) -> dict[str, float]:
    if not manifest.lab.shares_machine:
        # The host's count is in ticks, so over a short trial it can fall below the process's.
        return {role: max(each.host_cores, each.process_cores) for role, each in cpu.items()}
    # Both sides read the same softirq time, and it cannot be told whose it is.
    share = 1 / len(cpu) if manifest.hosts["server"].softirq_is_apart else 0
    return {role: each.process_cores + share * each.softirq_cores for role, each in cpu.items()}


def _checked_no_body(reply: Played) -> bool:
    if not (reply.load and reply.body_check) or reply.load.bodies.checked:
        return False
    return any(status.startswith("2") for status in reply.load.statuses)


def _card_counters(server: Played, load: Load) -> Figures:
    """Under DPDK, what the agent read is of the control interface, since DPDK had the other."""
    if server.options.get("stack") != "dpdk" or not (rate := load.requests_per_second):
        return {}
    own = dict(server.stack.counters) if server.stack and server.stack.counters else {}
    allowances = {name: n for name, n in own.items() if name.endswith("_allowance_exceeded")}
    return {"packets_received_per_second": rate, "packets_sent_per_second": rate} | allowances


def _drops(counters: Figures, load: Load) -> Figures:
    places = filter(None, map(DROPPED.fullmatch, counters))
    drops: Figures = {each[1]: round(counters[each[0]] * load.duration_seconds) for each in places}
    return drops | {"allowance": sum(counters.get(name, 0) for name in ALLOWANCES)}
