"""One trial, as the server's agent and the client's agent each play it."""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict
from typing import Any

from agent import configuration, counters, rendezvous
from agent.converge import NEEDS_REBOOT, Outcome, converge, drifted
from agent.errors import AgentError
from agent.machine import Machine, complaint
from agent.reply import PORT, await_reply
from agent.server import Server


def play(machine: Machine, request: Mapping[str, Any]) -> dict[str, Any]:
    """A trial that goes wrong is a result with an `error`, and keeps what it had gathered."""
    result: dict[str, Any] = {"outcomes": []}
    side = _serve if request["role"] == "server" else _load
    try:
        configuration.cover(machine, request["configuration"])
        side(machine, request, result)
    except (AgentError, OSError) as error:
        result["error"] = str(error)
        result["caused_by_peer"] = isinstance(error, rendezvous.PeerLeft)
    return {**result, "outcomes": [asdict(each) for each in result["outcomes"]]}


def _serve(machine: Machine, request: Mapping[str, Any], result: dict[str, Any]) -> None:
    wanted, patience = request["configuration"], request["patience"]
    result["outcomes"] = outcomes = configuration.apply_tunings(machine)
    # Met even after a failure, so that the client learns of it at once.
    with closing(rendezvous.await_client(request["token"], patience)) as line:
        _require_in_force(outcomes)
        server = Server(machine, wanted["server"]["recipe"])
        result["outcomes"] = outcomes + server.start(wanted["server"]["options"])
        pid, allowances = server.daemon.pid() or 0, counters.allowances(machine)
        line.say("ready")
        line.expect("start", request["warmup"] + patience)
        try:
            meter = counters.CpuMeter(machine, pid)
            line.expect("stop", request["duration"] + patience)
            result["cpu"] = meter.read()
            line.expect("done", patience)
        finally:
            server.check_alive()
    result["allowances"] = counters.growth(allowances, counters.allowances(machine))
    result["drifted"] = drifted(machine, wanted["tunings"], outcomes)


def _load(machine: Machine, request: Mapping[str, Any], result: dict[str, Any]) -> None:
    address, patience = request["address"], request["patience"]
    tunings = request["configuration"]["tunings"]
    result["outcomes"] = outcomes = converge(machine, tunings)
    with closing(rendezvous.find_server(address, request["token"], patience)) as line:
        _require_in_force(outcomes)
        line.expect("ready", patience)
        await_reply(address, request["recipe"], patience=10)
        allowances = counters.allowances(machine)
        result["load"], result["cpu"] = _generate(machine, request, line)
        line.say("done")
    result["allowances"] = counters.growth(allowances, counters.allowances(machine))
    result["drifted"] = drifted(machine, tunings, outcomes)


def _generate(
    machine: Machine, request: Mapping[str, Any], line: rendezvous.Line
) -> tuple[dict[str, Any], dict[str, float]]:
    argv = _twrk_command(machine, request)
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as twrk:
        try:
            time.sleep(request["warmup"])
            line.say("start")
            meter = counters.CpuMeter(machine, twrk.pid)
            time.sleep(request["duration"])
            cpu = meter.read()
            line.say("stop")
            stdout, stderr = twrk.communicate(timeout=request["patience"])
        except subprocess.TimeoutExpired:
            raise AgentError("twrk did not end in time") from None
        finally:
            twrk.kill()
    if twrk.returncode:
        raise AgentError(
            complaint(subprocess.CompletedProcess(argv, twrk.returncode, stdout, stderr))
        )
    return json.loads(stdout), cpu


def _twrk_command(machine: Machine, request: Mapping[str, Any]) -> list[str]:
    load = request["load"]
    return [
        str(machine.home / "bin/twrk"),
        *("-t", str(min(load["threads"], len(os.sched_getaffinity(0))))),
        *("-c", str(load["connections"])),
        *("-D", f"{request['warmup'] * 1000:.0f}ms"),
        *("-d", f"{request['duration'] * 1000:.0f}ms"),
        *("--timeout", f"{request['reply_timeout'] * 1000:.0f}ms"),
        *(word for header in load["headers"] for word in ("-H", header)),
        *("--pin-cpus", "--json"),
        f"http://{request['address']}:{PORT}{request['recipe']['path']}",
    ]


def _require_in_force(outcomes: list[Outcome]) -> None:
    configuration.raise_failures(outcomes)
    if waiting := [each.name for each in outcomes if each.status == NEEDS_REBOOT]:
        raise AgentError(f"{', '.join(waiting)} did not reach the running kernel")
