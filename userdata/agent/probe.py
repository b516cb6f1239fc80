"""Finds out what a host can take, by trying it: a driver may accept a value and ignore it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict

from agent import configuration, facts
from agent.converge import UNSUPPORTED, Outcome, converge, first_state
from agent.errors import AgentError
from agent.machine import Machine
from agent.messages import ProbeRequest
from agent.server import stop_server
from agent.servers import server_for
from agent.tunings import find_tuning

HIDES_WORK = "it would move work to idle CPUs, where this kernel charges it to no process"
PICKS_QUEUE = "on veth it would choose the server's receive queue"
ENDS_THE_RUN = "benchlab runs on this machine, so a reboot would end the run"


def probe(machine: Machine, request: ProbeRequest) -> dict[str, object]:
    """Try each configuration. Server options are named `server.NAME`.

    The boot loader is only read, never changed.
    """
    configuration.cover(machine, configuration.UNTOUCHED)
    stop_server(machine)
    untouched: dict[str, str] = {}
    tried = []
    for wanted in request["configurations"]:
        barred = {n: why for n in wanted["tunings"] if (why := _objection(machine, request, n))}
        to_try = {name: value for name, value in wanted["tunings"].items() if name not in barred}
        outcomes = converge(machine, to_try, spare_persistent=True)
        outcomes += [Outcome(name, UNSUPPORTED, why) for name, why in barred.items()]
        found = {each.name: asdict(each) for each in outcomes if each.name in wanted["tunings"]}
        for name, result in found.items():
            with suppress(AgentError, OSError):
                tuning, value = find_tuning(machine, name), wanted["tunings"][name]
                if name not in untouched:
                    untouched[name] = tuning.show(first_state(tuning))
                state = tuning.target(value) if tuning.persistent else tuning.read()
                result.update(state=tuning.show(state), hazard=tuning.hazard_on_host(value))
        if "rps" in found and _would_hide_work(machine):
            found["rps"].update(status=UNSUPPORTED, detail=HIDES_WORK)
        if wanted["server"]:
            server, options = (
                server_for(machine, wanted["server"]["recipe"]),
                wanted["server"]["options"],
            )
            refused = server.refusals(options)
            untouched.update({f"server.{name}": value for name, value in server.defaults().items()})
            for name, value in options.items():
                status = UNSUPPORTED if name in refused else "possible"
                result = {"status": status, "detail": refused.get(name, ""), "state": value}
                found[f"server.{name}"] = result
        tried.append(found)
    return {"untouched": untouched, "tried": tried}


def _objection(machine: Machine, request: ProbeRequest, name: str) -> str:
    """Return why this client must not be given the tuning, or an empty string."""
    if request["role"] != "client":
        return ""
    if not machine.host_wide:
        return PICKS_QUEUE if name == "xps" else ""
    is_operators = request["operator_boot_id"] == machine.boot_id
    return ENDS_THE_RUN if is_operators and name.startswith("boot.") else ""


def _would_hide_work(machine: Machine) -> bool:
    """On a shared machine only processes' clocks are counted, so that would pass for a gain."""
    return not machine.host_wide and not facts.counts_softirq_apart(machine)
