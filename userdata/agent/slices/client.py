"""A client's part in slices: one twrk for each trial, which loads only when it is told to."""

from __future__ import annotations

import json
import select
import subprocess
import tempfile
from contextlib import ExitStack, closing, suppress
from typing import cast

from agent import configuration, private, rendezvous
from agent.control_channel import ControlChannel, PeerLeft
from agent.converge import converge, drifted
from agent.daemons import LAST_BYTES
from agent.errors import AgentError
from agent.generator import milliseconds, report_of, twrk_command
from agent.interrupt_meter import InterruptMeter, metered_interrupts
from agent.machine import Machine
from agent.messages import ClientTrialRequest, SlicesRequest, SlicesResult, TrialResult
from agent.protocols import protocol_of
from agent.results import add_error, add_outcomes, keeping_errors, require_in_force
from agent.slices.meters import Meters
from agent.slices.orders import Answer, Burst, answer, orders, steady_seconds
from agent.trial import check_after_load


def follow(machine: Machine, request: SlicesRequest, found: SlicesResult) -> None:
    trials, results = cast("list[ClientTrialRequest]", request["trials"]), found["trials"]
    first, loads = trials[0], {}
    tunings = first["configuration"]["tunings"]
    configuration.cover(machine, first["configuration"])
    outcomes = converge(machine, tunings, spare_persistent=request["is_try_out"])
    for result in results:
        add_outcomes(result, outcomes)
    with closing(rendezvous.find_server(machine, first)) as channel, ExitStack() as ending:
        require_in_force(outcomes, is_try_out=request["is_try_out"])
        interrupts = ending.enter_context(metered_interrupts(machine, tunings))
        for word, order in orders(channel, first["timeout"]):
            position, said = order.position, Answer(has_failed=True)
            with keeping_errors(results[position]):
                if order.action == "open":
                    loads[position] = Load(machine, trials[position], channel, order.port, ending)
                    said = loads[position].warm_up(order.burst, interrupts)
                elif order.action == "burst":
                    said = loads[position].measure(order.burst)
                else:
                    said = loads[position].close(results[position])
            answer(channel, word, said)
    moved = drifted(machine, tunings, outcomes)
    for result in results:
        result["drifted"] = moved
        if "load" not in result:
            add_error(result, PeerLeft("the server left the trial"))


class Load:
    def __init__(
        self,
        machine: Machine,
        request: ClientTrialRequest,
        channel: ControlChannel,
        port: int,
        ending: ExitStack,
    ) -> None:
        self._machine, self._request, self._channel = machine, request, channel
        self._protocol = protocol_of(machine, request["recipe"], request["options"], port)
        self._protocol.await_reply(request["address"], timeout=10)
        # A file, since a pipe that nobody reads would block a script that prints.
        self._said = ending.enter_context(tempfile.TemporaryFile(dir=private.folder(machine)))  # noqa: SIM115
        self._twrk = subprocess.Popen(
            twrk_command(machine, request, self._protocol, "--bursts"),
            cwd=self._protocol.twrk_folder(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._said,
            bufsize=0,
        )
        ending.enter_context(self._twrk)
        ending.callback(self._twrk.kill)
        self._totals = self._await_totals(0)

    def warm_up(self, burst: Burst, interrupts: InterruptMeter) -> Answer:
        totals = self._run(burst)
        self._send("forget", 0)
        self._meters = Meters(self._machine, lambda: [self._twrk.pid], interrupts)
        return totals

    def measure(self, burst: Burst) -> Answer:
        with self._meters.counting():
            self._totals = self._run(burst)
        return self._totals

    def close(self, result: TrialResult) -> Answer:
        self._meters.add_to(result, steady_seconds([self._totals]))
        result["load"] = self._report()
        check_after_load(self._request, self._protocol, result)
        return self._totals

    def _run(self, burst: Burst) -> Answer:
        return self._send(" ".join(map(milliseconds, burst)), sum(burst))

    def _send(self, line: str, seconds: float) -> Answer:
        assert self._twrk.stdin
        with suppress(BrokenPipeError):  # Its exit is noticed below.
            self._twrk.stdin.write(f"{line}\n".encode())
        return self._await_totals(seconds)

    def _await_totals(self, seconds: float) -> Answer:
        """The server sends nothing while it waits, so a readable channel means that it has left."""
        assert self._twrk.stdout
        output, channel = self._twrk.stdout.fileno(), self._channel.fileno()
        readable = select.select([output, channel], [], [], seconds + self._request["timeout"])[0]
        if channel in readable:
            raise PeerLeft("the server left the trial during the load")
        if not readable:
            raise AgentError("twrk did not end its slice in time")
        # twrk writes each line at once, and a pipe delivers so little in one piece.
        line = self._twrk.stdout.read(select.PIPE_BUF)
        if not line.startswith(b'{"replies"'):
            self._report()
            raise AgentError("twrk was interrupted")
        totals = json.loads(line)
        return Answer(
            has_socket_errors=bool(totals["socket_errors"]),
            replies=totals["replies"],
            rate=totals["requests_per_second"],
            measured_seconds=totals["duration_seconds"],
            latency=totals["weighted_latency_us"] / 1e6,
        )

    def _report(self) -> dict[str, object]:
        try:
            stdout, _ = self._twrk.communicate(timeout=self._request["timeout"])
        except subprocess.TimeoutExpired:
            raise AgentError("twrk did not end in time") from None
        self._said.seek(max(0, self._said.seek(0, 2) - LAST_BYTES))
        output, said = (each.decode(errors="replace") for each in (stdout, self._said.read()))
        return report_of(self._request, self._twrk.returncode, output, said)
