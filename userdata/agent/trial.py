"""One trial, as the server's agent and each client's agent play it."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import partial

from agent import configuration, profile, rendezvous
from agent.control_channel import (
    LAST_WORD,
    ControlChannel,
    await_hang_up,
    expect,
    seconds_late,
)
from agent.converge import converge, drifted, moved, readings
from agent.counters import Meter, SlowMeter
from agent.errors import AgentError
from agent.generator import generate
from agent.interrupt_meter import metered_interrupts
from agent.machine import Machine
from agent.messages import (
    ClientTrialRequest,
    ServerTrialRequest,
    TrialRequest,
    TrialResult,
)
from agent.nic import Nic
from agent.protocols import Protocol, protocol_of
from agent.reply import BLOCKED
from agent.results import (
    add_outcomes,
    add_readings,
    keeping_errors,
    new_result,
    require_in_force,
    rounded,
)
from agent.server import Server, stop_server
from agent.servers import server_for


def play(machine: Machine, request: TrialRequest) -> TrialResult:
    result = new_result()
    with keeping_errors(result):
        take_cpus(request)
        configuration.cover(machine, request["configuration"])
        if request["role"] == "server":
            _serve(machine, request, result)
        else:
            _load(machine, request, result)
    return result


def _serve(machine: Machine, request: ServerTrialRequest, result: TrialResult) -> None:
    wanted = request["configuration"]
    assert wanted["server"]
    outcomes = configuration.apply_tunings(machine)
    add_outcomes(result, outcomes)
    # Met even after a failure, so that the clients learn of it at once.
    with rendezvous.await_clients(machine, request) as channels, ExitStack() as ending:
        require_in_force(outcomes)
        server = server_for(machine, wanted["server"]["recipe"])
        if server.lasts_one_trial:
            ending.callback(stop_server, machine)
        add_outcomes(result, server.start(wanted["server"]["options"]))
        protocol = protocol_of(machine, server.recipe, request["options"])
        result["options"] = protocol.options
        # What other steps of the run set has to stay as it is, too. Docker adds rules as it starts.
        untouched = readings(machine, set(request["watch"]) - set(wanted["tunings"]))
        _meter_load(request, server, protocol, channels, result)
        result["counters"].update(rounded(protocol.evidence()))
        result["spread"] = protocol.spread()
        result["drifted"] = drifted(machine, wanted["tunings"], outcomes) + moved(
            machine, untouched
        )
        if server.lasts_one_trial:
            await_hang_up(channels, request["timeout"])  # The clients ask it once more.
            result.update(server.final_report())


def _meter_load(
    request: ServerTrialRequest,
    server: Server,
    protocol: Protocol,
    channels: Sequence[ControlChannel],
    result: TrialResult,
) -> None:
    machine, timeout = server.machine, request["timeout"]
    nic, seconds = Nic(machine), request["warmup"] + request["duration"]
    # On a shared machine, whatever else runs is none of our business.
    scope = None if machine.host_wide else server.processes()
    sampling = profile.recording(machine, scope, seconds, server.before_profile)
    tunings = request["configuration"]["tunings"]
    with sampling if request["profile"] else nullcontext() as recorded, ExitStack() as ending:
        slow, meter = SlowMeter(machine, nic), Meter(machine, nic, server.processes)
        slow.start()
        hear = partial(expect, channels, join_timeout=request["join_timeout"])
        try:
            for channel in channels:
                channel.say("ready")
            # No load starts until every client has checked the reply and has only twrk to do.
            hear("set", timeout)
            if protocol.remakes_queues():
                configuration.raise_failures(converge(machine, tunings))
            protocol.before_load("server")
            interrupts = ending.enter_context(metered_interrupts(machine, tunings))
            for channel in channels:
                channel.say("go")
            hear("start", request["warmup"] + timeout)
            meter.start()
            began = time.monotonic()
            protocol.at_start()
            interrupts.start()
            hear("stop", request["duration"] + timeout)
            result["metered_seconds"] = time.monotonic() - began
            protocol.at_stop()
            meter.stop()
            add_readings(result, meter.read())
            interrupts.stop()
            result.update(interrupts.read())
            result["seconds_late"] = seconds_late(channels, ("start", "stop"))
            hear(LAST_WORD, timeout)
        finally:
            server.check_alive()
    if recorded:
        result["profile"] = recorded.folded
    slow.stop()
    add_readings(result, slow.read())


def _load(machine: Machine, request: ClientTrialRequest, result: TrialResult) -> None:
    address, timeout = request["address"], request["timeout"]
    tunings = request["configuration"]["tunings"]
    protocol = protocol_of(machine, request["recipe"], request["options"])
    outcomes = converge(machine, tunings)
    add_outcomes(result, outcomes)
    with closing(rendezvous.find_server(machine, request)) as channel:
        require_in_force(outcomes)
        expect([channel], "ready", timeout)
        protocol.await_reply(address, timeout=10)
        protocol.before_load("client")
        nic = Nic(machine)
        slow = SlowMeter(machine, nic)
        slow.start()
        with metered_interrupts(machine, tunings) as interrupts:
            channel.say("set")
            expect([channel], "go", timeout)
            keep = partial(add_readings, result)
            result["load"] = generate(machine, request, protocol, channel, nic, interrupts, keep)
            result.update(interrupts.read())
        channel.say(LAST_WORD)
        slow.stop()
        add_readings(result, slow.read())
        result["counters"].update(rounded(protocol.evidence()))
        check_after_load(request, protocol, result)
    result["drifted"] = drifted(machine, tunings, outcomes)


def check_after_load(request: ClientTrialRequest, protocol: Protocol, result: TrialResult) -> None:
    """A stall near the end of the load is over too soon to be counted as timeouts."""
    try:
        protocol.await_reply(request["address"], timeout=0, reply_timeout=request["reply_timeout"])
    except AgentError as error:
        result["after_load"] = str(error).removesuffix(f"; {BLOCKED}").replace(" within 0 s", "")
    result["body_check"] = protocol.body_check()


def take_cpus(request: TrialRequest) -> None:
    """Whatever this process starts inherits them."""
    if request["cpus"]:
        os.sched_setaffinity(0, request["cpus"])
