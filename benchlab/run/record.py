"""Turns the agents' answers into a trial's line, judged on evidence and never on its rate."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from benchlab.agents import Json
from benchlab.protocols import PROTOCOLS, Protocol
from benchlab.protocols.base import LINK_IS_FULL
from benchlab.roles import called
from benchlab.run.replies import reply_warnings, wrong_replies

# EC2 drops new connections or DNS packets past these, whereas the others only cap the rate.
SPOILING_ALLOWANCES = ("conntrack_allowance_exceeded", "linklocal_allowance_exceeded")
PACKET_ALLOWANCE = "pps_allowance_exceeded"
"""A small instance earns credit for bursts while it is idle."""
MOST_STEAL = 0.05
"""Of all of a host's CPU time."""
LEAST_METERED = 0.25
"""Of a trial. A stalled host can hear its start and its end together."""
MOST_CAPPED = 0.001
"""Of a host's packets."""
SATURATED = 0.95
MOST_FOR_CLIENTS = 0.8
"""Of a shared machine. With more, the rate says little about the server."""
MOST_FOR_OTHERS = 0.1
"""Of a shared machine, for programs that are no part of the lab."""
MOST_LATENESS, LEAST_TOLERANCE_SECONDS = 0.02, 0.05
"""Of a trial's length, which is about what a late client can add to the rate."""


@dataclass(frozen=True)
class Setting:
    """What the rules need to know about the lab."""

    shares_machine: bool = False
    softirq_is_apart: bool = False
    protocol: Protocol = PROTOCOLS["http"]
    link_gbps: float = math.inf
    rate_leads: bool = True


def record_trial(
    round_number: int,
    configuration: str,
    answers: Mapping[str, Json],
    lab: Setting,
    *,
    may_overload: bool = False,
) -> Json:
    """Where the load is meant to find the server's limit, a timeout is a result and no fault."""
    load = answers["client"].get("load", {})
    rate = load.get("requests_per_second")
    if rate and "options" in (server := answers["server"]):
        counters = server["counters"] | lab.protocol.card_counters(server, load)
        answers = {**answers, "server": server | {"counters": counters}}
    cpu = {role: answer["cpu"] for role, answer in answers.items()}
    is_whole = bool(rate) and all("process_cores" in each for each in cpu.values())
    cores = _cores(cpu, lab) if is_whole else {}
    # The figures are of the clients together, and the evidence is each host's own.
    clients = answers["client"].get("clients", {"client": answers["client"]})
    hosts = {"server": answers["server"], **clients}
    late = answers["server"].get("seconds_late", {})
    faults = list(dict.fromkeys([*_faults(hosts), *_load_errors(clients, may_overload)]))
    has_ended = is_whole and not any("error" in answer for answer in hosts.values())
    faults += lab.protocol.faults(answers) if has_ended else []
    passing = [*_passing_troubles(hosts, lab), *(_late_starts(late, load) if load else ())]
    metered = answers["server"].get("metered_seconds", math.inf)
    if load and metered < LEAST_METERED * load["duration_seconds"]:
        passing.append("the server's counters missed the load")
    limits = [*_limits(hosts, lab), *_full_link(load, lab)] if is_whole else []
    warnings = [*_warnings(load, clients, lab)] if is_whole else []
    warnings += _transmit_drops(configuration, hosts, lab)
    other_cores = _other_cores(cpu, cores) if is_whole and lab.shares_machine else None
    return {
        "round": round_number,
        "configuration": configuration,
        "requests_per_second": rate,
        "requests_per_cpu_second": rate / sum(cores.values()) if is_whole else None,
        "requests_per_server_cpu_second": rate / cores["server"] if is_whole else None,
        **(lab.protocol.figures(answers, cores) if has_ended else {}),
        "latency_us": load.get("latency_us"),
        "cpu_us_per_request": {role: 1e6 * each / rate for role, each in cores.items()},
        "errors": load.get("errors"),
        "statuses": load.get("statuses"),
        "retries": load.get("retries", 0),
        "wrong_replies": any(any(wrong_replies(c)) for c in clients.values() if "load" in c),
        "client_engine": load.get("engine"),
        "cpu": cpu,
        "counters": {role: answer["counters"] for role, answer in answers.items()},
        "interrupts": {host: a["interrupts"] for host, a in hosts.items() if a.get("interrupts")},
        "valid": not faults and not passing,
        "reasons": faults + passing,
        "transient": bool(passing) and not faults,
        "other_cores": other_cores,
        "disturbed": bool(other_cores and other_cores > MOST_FOR_OTHERS * cpu["server"]["cpus"]),
        # A cap on the rate does not spoil what a request costs.
        "lower_bound": limits if lab.rate_leads else [],
        "limited_by": [] if lab.rate_leads else limits,
        "warnings": warnings if is_whole else [],
        **({"clients": _each_client(clients, late)} if len(clients) > 1 else {}),
    }


def _each_client(clients: Mapping[str, Json], late: Mapping[str, float]) -> Json:
    keys = ("connections", "requests", "requests_per_second", "latency_us", "errors")
    return {
        name: {key: answer.get("load", {}).get(key) for key in keys}
        | {"seconds_late": late.get(name), "cpu": answer["cpu"], "counters": answer["counters"]}
        for name, answer in clients.items()
    }


def _cores(cpu: Mapping[str, Json], lab: Setting) -> dict[str, float]:
    if not lab.shares_machine:
        # The host's count is in ticks, so over a short trial it can fall below the process's.
        return {role: max(each["host_cores"], each["process_cores"]) for role, each in cpu.items()}
    # Both sides read the same softirq time, and it cannot be told whose it is.
    share = lab.softirq_is_apart / len(cpu)
    return {
        role: each["process_cores"] + share * each["softirq_cores"] for role, each in cpu.items()
    }


def _other_cores(cpu: Mapping[str, Json], cores: Mapping[str, float]) -> float:
    """What the rest of a shared machine kept busy."""
    return round(max(0.0, float(cpu["server"]["host_cores"]) - sum(cores.values())), 4)


def _faults(hosts: Mapping[str, Json]) -> Iterator[str]:
    failed = {host: answer for host, answer in hosts.items() if "error" in answer}
    # That a host was left alone says nothing when another knows why.
    causes = {host: answer for host, answer in failed.items() if not answer["caused_by_peer"]}
    yield from (f"{host}: {answer['error']}" for host, answer in (causes or failed).items())
    for host, answer in hosts.items():
        yield from (f"{name} changed on {called(host)}" for name in answer.get("drifted", []))
        if answer.get("misplaced_queues"):
            yield f"interrupts arrived on the wrong CPUs of {called(host)}"
        for each in answer["outcomes"]:
            if each["status"] == "unsupported":
                yield f"{each['name']} could not be set on {called(host)}: {each['detail']}"
        if "after_load" in answer and not failed:
            yield f"the server stalled or broke under load: {answer['after_load']}"


def _load_errors(clients: Mapping[str, Json], may_overload: bool) -> Iterator[str]:
    for host, answer in clients.items():
        if load := answer.get("load"):
            where = f" on {called(host)}" * (len(clients) > 1)
            for kind, count in load["errors"].items():
                # A wrong status has a message of its own.
                if count and kind != "status" and not (may_overload and kind == "timeout"):
                    yield f"{kind} errors{where}"
            yield from (fault + where for fault in wrong_replies(answer))
            if load.get("interrupted"):
                yield f"twrk was interrupted{where}"
            if not load["requests"]:
                yield f"no request completed{where}"


def _passing_troubles(hosts: Mapping[str, Json], lab: Setting) -> Iterator[str]:
    """Those that are not the configuration's doing, and that a pause may cure."""
    for host, answer in hosts.items():
        cpu = answer["cpu"]
        is_counted = host == "server" or not lab.shares_machine
        if is_counted and cpu.get("steal_cores", 0) > MOST_STEAL * cpu.get("cpus", 1):
            yield f"over {MOST_STEAL:.0%} of {called(host)}'s CPU was stolen"
        for name in SPOILING_ALLOWANCES:
            if answer["counters"].get(name, 0) > 0:
                yield f"{name} grew on {called(host)}"


def _late_starts(late: Mapping[str, float], load: Json) -> Iterator[str]:
    tolerance = max(MOST_LATENESS * load["duration_seconds"], LEAST_TOLERANCE_SECONDS)
    for host, seconds in late.items():
        if seconds > tolerance:
            yield f"{called(host)} started over {tolerance * 1000:.0f} ms late"


def _limits(hosts: Mapping[str, Json], lab: Setting) -> Iterator[str]:
    seconds = hosts["client"]["load"]["duration_seconds"]
    for host, answer in hosts.items():
        counters = answer["counters"]
        a_second = counters["packets_received_per_second"] + counters["packets_sent_per_second"]
        for name, count in counters.items():
            is_cap = name.endswith("_allowance_exceeded") and name not in SPOILING_ALLOWANCES
            if is_cap and count > MOST_CAPPED * a_second * seconds:
                yield f"{name} grew on {called(host)}"
    clients = {host: answer for host, answer in hosts.items() if host != "server"}
    for host, answer in clients.items():
        load = answer["load"]
        # How busy the server looks is no guide, since one that busy-polls always looks full.
        if _is_saturated(answer, lab):
            yield f"{called(host)} was saturated"
        # A busy client sends late, and an open loop counts that as the server's latency.
        elif load.get("rate") and load["cpu_limited"]:
            yield "twrk was short of CPU" + f" on {called(host)}" * (len(clients) > 1)


def _is_saturated(client: Json, lab: Setting) -> bool:
    cpu = client["cpu"]
    if cpu["process_cores"] >= SATURATED * client["load"]["threads"]:
        return True
    if lab.shares_machine:
        return bool(cpu["process_cores"] >= MOST_FOR_CLIENTS * cpu["cpus"])
    return bool(cpu["host_cores"] >= SATURATED * cpu["cpus"])


def _full_link(load: Json, lab: Setting) -> Iterator[str]:
    if lab.protocol.gbps_on_link(load) >= LINK_IS_FULL * lab.link_gbps:
        yield "the link was full"


def _transmit_drops(configuration: str, hosts: Mapping[str, Json], lab: Setting) -> Iterator[str]:
    for host, answer in hosts.items():
        if answer["counters"].get("transmit_drops_per_second") and not lab.protocol.reports_drops:
            yield f"{called(host)}'s interface dropped outgoing packets in {configuration}"


def _warnings(load: Json, clients: Mapping[str, Json], lab: Setting) -> Iterator[str]:
    if not load.get("rate"):  # An open loop has no fixed number in flight.
        yield from lab.protocol.warnings(load)
    yield from reply_warnings(load, clients.values())
