"""What the operator may ask of the agent. Each call takes and gives one JSON object.

Untyped JSON ends here: the functions that these call take the types of `messages.py`.
"""

from __future__ import annotations

import platform
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, cast

from agent import (
    boot,
    configuration,
    facts,
    lease,
    packages,
    pristine,
    profile,
    rendezvous,
    server_build,
    slices,
    trial,
    watchdog,
)
from agent.build import build, is_built
from agent.converge import NEEDS_REBOOT, Outcome
from agent.errors import AgentError, WrongReply
from agent.machine import Machine
from agent.messages import ProbeRequest, SlicesRequest, TrialRequest
from agent.probe import probe
from agent.server import ServerExited, stop_server
from agent.server_build import folder_of
from agent.servers import server_for
from agent.shell_form import judge, shell_form
from agent.tunings import all_tunings, find_tuning

Json = Mapping[str, Any]


def _packages(machine: Machine, request: Json) -> Json:
    """Install the named packages, or else those of a local lab, on the operator's machine."""
    if "named" in request:
        needs = [packages.Need(proof, name, name) for proof, name in request["named"].items()]
        return {"notices": packages.require(machine, needs)}
    notices = packages.require(machine, packages.TO_BUILD, packages.TO_TUNE)
    packages.try_to_install_extras(machine)
    return {"notices": notices}


def _check(machine: Machine, request: Json) -> Json:
    """Return the reason for each change that no host could take."""
    server = server_for(machine, request["recipe"])
    faults = {}
    for place, change in request["changes"].items():
        try:
            for name, value in change["tunings"].items():
                find_tuning(machine, name).check_value(value)
            for fault in server.unknown(change["options"]).values():
                raise AgentError(fault)
        except AgentError as error:
            faults[place] = str(error)
    return faults


def _claim(machine: Machine, request: Json) -> Json:
    return {"held_by": lease.claim(machine, request["holder"], request["evict"])}


def _renew(machine: Machine, request: Json) -> Json:
    lease.renew(machine, request["holder"])
    return {}


def _probe(machine: Machine, request: Json) -> Json:
    no_profiles = profile.obstacle(machine) if request["role"] == "server" else None
    return {**probe(machine, cast(ProbeRequest, request)), "no_profiles": no_profiles}


def _trial(machine: Machine, request: Json) -> Json:
    return trial.play(machine, cast(TrialRequest, request))


def _slices(machine: Machine, request: Json) -> Json:
    own = {"host": request["host"], "role": request["role"]}
    trials = [{**each, **own} for each in request["trials"]]
    return slices.play(machine, cast(SlicesRequest, {**request, "trials": trials}))


def _live_tunings(machine: Machine, request: Json) -> Json:
    return {"live": [name for name in request["names"] if find_tuning(machine, name).live]}


def _call_off(machine: Machine, request: Json) -> Json:
    rendezvous.call_off(machine, request["token"])
    return {}


def _has_server(machine: Machine, request: Json) -> Json:
    return {"built": server_build.is_built(machine, request["recipe"])}


def _build_server(machine: Machine, request: Json) -> Json:
    return server_build.build(machine, request["recipe"], request["holder"])


def _try_server(machine: Machine, request: Json) -> Json:
    """Start the server once, so that a fault and its output show before the first trial."""
    configuration.cover(machine, configuration.UNTOUCHED)
    stop_server(machine)
    server = server_for(machine, request["recipe"])
    try:
        server.start({}, request["address"])
    except AgentError as error:
        failure = "it exited before it answered" if isinstance(error, ServerExited) else str(error)
        body = error.body_start if isinstance(error, WrongReply) else None
        return {"failure": failure, "last_lines": server.daemon.last_lines(), "wrong_body": body}
    finally:
        server.daemon.stop()
    pristine.keep_cache(machine, folder_of(machine, request["recipe"]))
    return {}


def _prepare(machine: Machine, request: Json) -> Json:
    """Builds the programs unless this bundle's are there, and describes the host."""
    if request["claim"]:
        machine.claim(request["role"], request["address"])
        watchdog.start(machine)
    if not is_built(machine, request["bundle_sha256"]):
        if machine.host_wide:
            packages.require_all(machine)
            packages.try_to_install_extras(machine)
        build(machine, request["bundle_sha256"])
    return facts.gather(machine)


def _stage(machine: Machine, request: Json) -> Json:
    """Sets a run's configuration ahead of its trials, so that a reboot can come between."""
    configuration.cover(machine, request["configuration"])
    return _summary(configuration.apply_tunings(machine))


def _release(machine: Machine, request: Json) -> Json:
    """Puts back what the host had before the run."""
    configuration.uncover(machine)
    summary = _summary(configuration.apply(machine))
    if not summary["needs_reboot"] and lease.drop(machine, request["holder"]):
        watchdog.stop(machine)
    return summary


def _reboot(machine: Machine, request: Json) -> Json:
    if not machine.has_systemd:
        raise AgentError("this host cannot be rebooted by the lab; reboot it yourself")
    # Later, so that this call's answer gets out first.
    timer = ("--on-active=5", "--timer-property=AccuracySec=100ms")
    machine.run("systemd-run", *timer, "systemctl", "reboot")
    return {"boot_id": machine.boot_id}


def _booted(machine: Machine, request: Json) -> Json:
    """Says whether start-up, the lab's own boot unit included, has ended."""
    settled = boot.has_started(machine)
    return {"boot_id": machine.boot_id, "settled": settled, "kernel": platform.release()}


def _tunings(machine: Machine, request: Json) -> Json:
    return {name: kind.__doc__ for name, kind in all_tunings().items()}


def _shell_form(machine: Machine, request: Json) -> Json:
    return shell_form(machine, request["tunings"], request["host"])


def _judge_tunings(machine: Machine, request: Json) -> Json:
    return {step: judge(machine, tunings) for step, tunings in request["steps"].items()}


def _summary(outcomes: list[Outcome]) -> Json:
    return {
        "outcomes": [asdict(each) for each in outcomes],
        "needs_reboot": any(each.status == NEEDS_REBOOT for each in outcomes),
    }


UNLOCKED: dict[str, Callable[[Machine, Json], Json]] = {
    "booted": _booted,
    "call-off": _call_off,
    "check": _check,
    "claim": _claim,
    "has-server": _has_server,
    "judge-tunings": _judge_tunings,
    "live-tunings": _live_tunings,
    "packages": _packages,
    "renew": _renew,
    "shell-form": _shell_form,
    "tunings": _tunings,
}
LOCKED: dict[str, Callable[[Machine, Json], Json]] = {
    "build-server": _build_server,
    "prepare": _prepare,
    "probe": _probe,
    "reboot": _reboot,
    "release": _release,
    "slices": _slices,
    "stage": _stage,
    "trial": _trial,
    "try-server": _try_server,
}


def answer(machine: Machine, name: str, request: Json) -> Json:
    if name in UNLOCKED:
        return UNLOCKED[name](machine, request)
    if name == "release" and not lease.wind_up(machine, request["holder"]):
        # It has been put back already, or that is now another run's job.
        return {**_summary([]), "gave_up": lease.was_given_up(machine, request["holder"])}
    with machine.locked():
        if name in ("probe", "slices", "stage", "trial", "try-server"):
            lease.keep_or_leave(machine, request["holder"])
        elif name == "reboot" and not lease.is_held_by(machine, request["holder"]):
            raise AgentError(lease.why_ended(machine, request["holder"]))
        return LOCKED[name](machine, request)
