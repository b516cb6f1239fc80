"""What the operator may ask of the agent. Each call takes and gives one JSON object."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from agent import cancellation, configuration, facts, packages, trial
from agent.build import build, is_built
from agent.converge import NEEDS_REBOOT, Outcome
from agent.errors import AgentError
from agent.machine import Machine
from agent.tunings import all_tunings

Json = Mapping[str, Any]


def _packages(machine: Machine, request: Json) -> Json:
    """For the operator's own machine: the packages named, or else those of a local lab."""
    if "named" in request:
        needs = [packages.Need(proof, name, name) for proof, name in request["named"].items()]
        return {"notices": packages.require(machine, needs)}
    return {"notices": packages.require(machine, packages.TO_BUILD, packages.TO_TUNE)}


def _prepare(machine: Machine, request: Json) -> Json:
    """Builds the programs unless this bundle's are there, and describes the host."""
    if request["claim"]:
        machine.claim(request["role"], request["address"])
    if not is_built(machine, request["bundle_sha256"]):
        if machine.host_wide:
            packages.require_all(machine)
        build(machine, request["bundle_sha256"])
    return facts.gather(machine)


def _stage(machine: Machine, request: Json) -> Json:
    """Sets a run's configuration ahead of its trials, so that a reboot can come between."""
    configuration.cover(machine, request["configuration"])
    return _summary(configuration.apply_tunings(machine))


def _release(machine: Machine, request: Json) -> Json:
    """Puts back what the host had before the run."""
    configuration.uncover(machine)
    return _summary(configuration.apply(machine))


def _reboot(machine: Machine, request: Json) -> Json:
    if not machine.has_systemd:
        raise AgentError("this host cannot be rebooted by the lab; reboot it yourself")
    # Later, so that this call's answer gets out first.
    timer = ("--on-active=5", "--timer-property=AccuracySec=100ms")
    machine.run("systemd-run", *timer, "systemctl", "reboot")
    return {"boot_id": machine.boot_id}


def _booted(machine: Machine, request: Json) -> Json:
    """Says whether start-up, the lab's own boot unit included, has ended."""
    state = machine.attempt("systemctl", "is-system-running").stdout.strip()
    return {"boot_id": machine.boot_id, "settled": state in ("running", "degraded")}


def _tunings(machine: Machine, request: Json) -> Json:
    return {name: kind.__doc__ for name, kind in all_tunings().items()}


def _summary(outcomes: list[Outcome]) -> Json:
    return {
        "outcomes": [asdict(each) for each in outcomes],
        "needs_reboot": any(each.status == NEEDS_REBOOT for each in outcomes),
    }


UNLOCKED: dict[str, Callable[[Machine, Json], Json]] = {
    "booted": _booted,
    "packages": _packages,
    "tunings": _tunings,
}
LOCKED: dict[str, Callable[[Machine, Json], Json]] = {
    "prepare": _prepare,
    "reboot": _reboot,
    "release": _release,
    "stage": _stage,
    "trial": trial.play,
}


def answer(machine: Machine, name: str, request: Json) -> Json:
    if name in UNLOCKED:
        return UNLOCKED[name](machine, request)
    if name == "release":
        cancellation.end_run(machine, request["run"])
    with machine.locked():
        if name in ("stage", "trial"):
            cancellation.leave_when_run_ends(machine, request["run"])
        return LOCKED[name](machine, request)
