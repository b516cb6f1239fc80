"""Runs twrk for a trial, and tells the server's agent when the measured time starts and stops."""

from __future__ import annotations

import json
import os
import select
import subprocess
import time
from collections.abc import Callable
from typing import IO, Any

from agent import private
from agent.control_channel import ControlChannel, PeerLeft
from agent.counters import Meter
from agent.daemons import tail
from agent.errors import AgentError, ProgramFailed
from agent.interrupt_meter import InterruptMeter
from agent.machine import Machine
from agent.messages import ClientTrialRequest, Readings
from agent.nic import Nic
from agent.protocols import Protocol

MEASURING = "twrk: measuring\n"


def generate(
    machine: Machine,
    request: ClientTrialRequest,
    protocol: Protocol,
    channel: ControlChannel,
    nic: Nic,
    interrupts: InterruptMeter,
    keep: Callable[[Readings], None],
) -> dict[str, Any]:
    """Returns twrk's report. `keep` gets the meter's readings, which outlast a failure."""
    timing = ("-D", milliseconds(request["warmup"]), "-d", milliseconds(request["duration"]))
    with subprocess.Popen(
        twrk_command(machine, request, protocol, *timing, "--announce"),
        cwd=protocol.twrk_folder(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as twrk:
        try:
            notices = _await_measuring(twrk, channel, request["warmup"] + request["timeout"])
            if MEASURING in notices:
                channel.say("start")
                meter = Meter(machine, nic, lambda: [twrk.pid])
                meter.start()
                protocol.at_start()
                interrupts.start()
                _await_output(twrk.stdout, channel, request["duration"])
                channel.say("stop")
                protocol.at_stop()
                meter.stop()
                keep(meter.read())
                interrupts.stop()
            stdout, stderr = twrk.communicate(timeout=request["timeout"])
        except subprocess.TimeoutExpired:
            raise AgentError("twrk did not end in time") from None
        finally:
            twrk.kill()
    return report_of(request, twrk.returncode, stdout, (notices + stderr).replace(MEASURING, ""))


def report_of(request: ClientTrialRequest, status: int, stdout: str, said: str) -> dict[str, Any]:
    if status or not stdout:
        # The output stays out of the message, since twrk or a script can print a secret.
        who = "twrk or the script" if request["recipe"]["script"] else "twrk"
        raise ProgramFailed(f"{who} exited early, with status {status}", tail(said))
    report: dict[str, Any] = json.loads(stdout)
    prorated = report.pop("prorated_requests_per_second", None)
    # A large file is not waited for at the end, so its share would be missing.
    if prorated and request["recipe"]["protocol"] == "http":
        report["requests_per_second"] = prorated
    for key in ("first_wrong_status", "first_wrong_body"):
        if example := report.get(key):
            example["safe_start"] = private.quote(example["body_start"], request["recipe"])
    return report


def _await_output(pipe: IO[str] | None, channel: ControlChannel, seconds: float) -> bool:
    """The server sends nothing after "go", so a readable channel means that it has left."""
    assert pipe
    readable = select.select([pipe.fileno(), channel.fileno()], [], [], max(0, seconds))[0]
    if channel.fileno() in readable:
        raise PeerLeft("the server left the trial during the load")
    return bool(readable)


def _await_measuring(twrk: subprocess.Popen[str], channel: ControlChannel, seconds: float) -> str:
    """Return what twrk prints until its warm-up ends or it exits."""
    assert twrk.stderr
    said, deadline = b"", time.monotonic() + seconds
    while MEASURING.encode() not in said:
        if not _await_output(twrk.stderr, channel, deadline - time.monotonic()):
            raise AgentError("twrk did not start its load in time")
        if not (more := os.read(twrk.stderr.fileno(), 4096)):
            break
        said += more
    return said.decode(errors="replace")


def twrk_command(
    machine: Machine, request: ClientTrialRequest, protocol: Protocol, *timing: str
) -> list[str]:
    load = request["load"]
    # In a file, since any user can read a command line, and a header may hold a token.
    text = "".join(f"{word}\n" for word in protocol.twrk_arguments(request["address"], request))
    return [
        str(machine.home / "bin/twrk"),
        *("-t", str(min(load["threads"], load["connections"], len(os.sched_getaffinity(0))))),
        *("-c", str(load["connections"])),
        *timing,
        *("--timeout", milliseconds(request["reply_timeout"])),
        *(("--rate", str(load["rate"])) if load.get("rate") else ()),
        *("--pin-cpus", "--json"),
        *("--arguments-file", private.write(machine, "twrk-arguments", text)),
    ]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f}ms"
