"""All of a host's meters for one trial, which count only during that trial's slices."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agent.counters import Meter, SlowMeter
from agent.interrupt_meter import InterruptMeter
from agent.machine import Machine
from agent.messages import TrialResult
from agent.nic import Nic
from agent.results import add_readings


class Meters:
    def __init__(
        self, machine: Machine, processes: Callable[[], list[int]], interrupts: InterruptMeter
    ) -> None:
        nic = Nic(machine)
        self._slow, self._interrupts = SlowMeter(machine, nic), interrupts.another()
        self._cpu = Meter(machine, nic, processes)
        self._has_counted, self._agent_seconds = False, 0.0

    @contextmanager
    def counting(self) -> Iterator[None]:
        # The CPU's is innermost, so that it does not count the work of the others.
        meters = (self._slow, self._interrupts, self._cpu)
        began = time.process_time()
        for meter in meters:
            meter.start()
        yield
        for meter in reversed(meters):
            meter.stop()
        self._has_counted = True
        self._agent_seconds += time.process_time() - began

    def add_to(self, result: TrialResult, steady_seconds: float | None) -> None:
        if self._has_counted:
            add_readings(result, self._cpu.read(steady_seconds))
            add_readings(result, self._slow.read())
            if steady_seconds:
                result["cpu"]["agent_cores"] = round(self._agent_seconds / steady_seconds, 4)
            result.update(self._interrupts.read())
