"""The server's part in slices: it starts every server, and decides whose turn it is."""

from __future__ import annotations

import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import fmean
from typing import Any, cast

from agent import configuration, rendezvous
from agent.converge import drifted, moved, readings
from agent.errors import AgentError
from agent.interrupt_meter import InterruptMeter, metered_interrupts
from agent.machine import Machine
from agent.messages import ServerTrialRequest, SlicesRequest, SlicesResult, TrialResult
from agent.protocols import protocol_of
from agent.results import add_error, add_outcomes
from agent.server import Server, Slot, post_guard, stop_server
from agent.slices import try_out
from agent.slices.meters import Meters
from agent.slices.orders import Burst, Clients, Order, steady_seconds
from agent.slices.resting import RestingServer
from agent.slices.switching import Switcher

LATENCIES_TO_MEASURE = 2
"""twrk adds about one more, since it waits for the replies."""
SHARE_TO_SETTLE = 0.1
"""Of a slice: the server's caches are cold, and its timers are all due."""
LONG_REST_SECONDS, SECONDS_TO_RECONNECT = 2, 0.2
"""A server may close its connections when it finds that they have been idle for so long."""
LATER_WARMUP_SECONDS = 0.2
"""For a further load on a server that is warm."""


def lead(machine: Machine, request: SlicesRequest, found: SlicesResult) -> None:
    trials = cast("list[ServerTrialRequest]", request["trials"])
    first, switcher = trials[0], Switcher(machine, is_try_out=request["is_try_out"])
    configuration.cover(machine, first["configuration"])
    stop_server(machine)
    with rendezvous.await_clients(machine, first) as channels, ExitStack() as ending:
        ending.callback(stop_server, machine)
        if machine.host_wide:  # Elsewhere, every process ends with the lab's namespaces.
            post_guard(machine)
        # Where interrupts go is the same for all of the trials.
        switcher.switch_to(tunings := first["configuration"]["tunings"])
        interrupts = ending.enter_context(metered_interrupts(machine, tunings))
        clients = Clients(channels, first["timeout"])
        turns = [
            Turn(machine, trial, result, clients, switcher)
            for trial, result in zip(trials, found["trials"])
        ]
        Round(request, turns, interrupts, found).play()
        clients.dismiss()


class Turn:
    """One trial, which has the host for a slice at a time."""

    def __init__(
        self,
        machine: Machine,
        request: ServerTrialRequest,
        result: TrialResult,
        clients: Clients,
        switcher: Switcher,
    ) -> None:
        self.machine, self.request, self.result = machine, request, result
        self._clients, self._switcher = clients, switcher
        self.resting: RestingServer | None = None
        self.latency, self.measured_seconds, self.is_open = 0.0, 0.0, False
        self.tunings = request["configuration"]["tunings"]
        self._untouched: dict[str, Any] = {}
        self._seconds_late: dict[str, float] = defaultdict(float)
        self._last_load = 0.0

    def start_server(self, slot: Slot) -> None:
        """It starts under its own tunings, since some reach only a new process or socket."""
        wanted = self.request["configuration"]["server"]
        assert wanted
        with self._alone_in_failing():
            self._switcher.switch_to(self.tunings)
            server = Server(self.machine, wanted["recipe"], slot)
            add_outcomes(self.result, server.start(wanted["options"]))
            self.resting = RestingServer(server)

    def open(self, warmup: float, interrupts: InterruptMeter) -> None:
        """Have the clients connect and warm the server up. It must be awake."""
        assert self.resting
        server = self.resting.server
        with self._alone_in_failing():
            add_outcomes(self.result, self._switcher.switch_to(self.tunings))
            options = self.request["options"]
            self.result["options"] = protocol_of(self.machine, server.recipe, options).options
            self._untouched = readings(self.machine, {*self.request["watch"]} - {*self.tunings})
            burst = Burst(warmup / 2, warmup / 2, 0)
            order = Order("open", self.request["position"], server.slot.port, burst)
            self.latency = max(each.latency for each in self._clients.ask(order, warmup))
            self._meters = Meters(self.machine, self.resting.processes, interrupts)
            self.is_open, self._last_load = True, time.monotonic()

    def take_slice(self, seconds: float) -> None:
        assert self.resting
        settle = SHARE_TO_SETTLE * seconds
        # Each client must find the others' load there for all of its measured time.
        tail = max(settle, LATENCIES_TO_MEASURE * self.latency) if self._clients.are_several else 0
        if time.monotonic() - self._last_load > LONG_REST_SECONDS:
            settle = max(settle, SECONDS_TO_RECONNECT)
        order = Order("burst", self.request["position"], burst=Burst(settle, seconds, tail))
        with self._alone_in_failing():
            self._switcher.switch_to(self.tunings)
            with self._meters.counting(), self.resting.awake():
                answers = self._clients.ask(order, sum(order.burst))
            self._last_load = time.monotonic()
            self.latency = max(each.latency for each in answers)
            self.measured_seconds = max(each.measured_seconds for each in answers)
            for client, behind in self._clients.seconds_behind().items():
                self._seconds_late[client] += max(0, behind - tail)
            # The trial is invalid by now, and each further slice could wait out a timeout.
            if any(each.has_socket_errors for each in answers):
                self.close()

    def close(self) -> None:
        assert self.resting
        self.is_open = False
        with self._alone_in_failing():
            outcomes = self._switcher.switch_to(self.tunings)
            with self.resting.awake():
                answers = self._clients.ask(Order("close", self.request["position"]))
            self.resting.server.check_alive()
            self._meters.add_to(self.result, steady_seconds(answers))
            self.result["seconds_late"] = {k: round(v, 4) for k, v in self._seconds_late.items()}
            changed = drifted(self.machine, self.tunings, outcomes)
            self.result["drifted"] = changed + moved(self.machine, self._untouched)

    @contextmanager
    def _alone_in_failing(self) -> Iterator[None]:
        """End this trial at an error, and let the others go on unless the clients are lost."""
        try:
            try:
                yield
            except (AgentError, OSError):
                if self.resting:  # If the server has exited, that is the cause.
                    self.resting.server.check_alive()
                raise
        except (AgentError, OSError) as error:
            self.is_open = False
            add_error(self.result, error)
            if self._clients.are_lost:
                raise


class Round:
    def __init__(
        self,
        request: SlicesRequest,
        turns: list[Turn],
        interrupts: InterruptMeter,
        found: SlicesResult,
    ) -> None:
        self._request, self._turns = request, turns
        self._interrupts, self._found = interrupts, found
        self._dice = random.Random(request["seed"])

    def play(self) -> None:
        """A server's further loads come afterwards, so that they meet none of the first's work."""
        owners = [self._turns[position] for position in self._request["servers"]]
        self._start([turn for turn, owner in zip(self._turns, owners) if turn is owner])
        self._alternate([turn for turn in self._turns if turn.is_open])
        later = [(turn, owner) for turn, owner in zip(self._turns, owners) if turn is not owner]
        for turn, owner in later:
            if not (resting := owner.resting):
                add_error(turn.result, AgentError("its server did not start"))
                continue
            turn.resting = resting
            with resting.awake():
                turn.open(min(turn.request["warmup"], LATER_WARMUP_SECONDS), self._interrupts)
            resting.rest()
        self._alternate([turn for turn, _ in later if turn.is_open])

    def _start(self, turns: list[Turn]) -> None:
        """In random order, so that no trial always has the same port, files and time to wait."""
        instances: Counter[str | None] = Counter()
        for number, turn in enumerate(self._dice.sample(turns, len(turns)), 1):
            digest = turn.request["recipe"]["digest"]
            turn.start_server(Slot(number, spare=instances[digest]))
            instances[digest] += 1
            if turn.resting:
                turn.open(turn.request["warmup"], self._interrupts)
        running = [turn.resting for turn in turns if turn.resting]
        if self._request["is_try_out"] and all(turn.is_open for turn in turns):
            self._found["idle_cores"] = try_out.idle_cores(running[0].server)
            self._found["most_servers"] = len(running) + try_out.room_for_more(running[0].server)
        for resting in running:
            resting.rest()

    def _alternate(self, turns: list[Turn]) -> None:
        """Going round in one direction cancels a drift best. Chance picks the direction."""
        if not turns:
            return
        duration = turns[0].request["duration"]
        shortest = max(self._request["shortest_slices"][t.request["position"]] for t in turns)
        needed = (LATENCIES_TO_MEASURE + 1) * max(turn.latency for turn in turns)
        self._found["slice_needed"] = max(needed, self._found.get("slice_needed", 0))
        turns, measured = self._dice.choice([turns, turns[::-1]]), 0.0
        while turns and duration - measured > min(shortest, duration) / 2:
            seconds = max(shortest, *(LATENCIES_TO_MEASURE * turn.latency for turn in turns))
            for turn in turns:
                turn.take_slice(min(seconds, duration - measured))
            if turns[0].tunings != turns[-1].tunings:  # Starting over would switch them all.
                turns = turns[::-1]
            turns = [turn for turn in turns if turn.is_open]
            measured = fmean([turn.measured_seconds for turn in turns] or [0])
        for turn in turns:
            turn.close()
