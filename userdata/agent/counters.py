"""What a host spent during a trial."""

from __future__ import annotations

import os
import re
import time
from typing import Any

from agent.errors import AgentError
from agent.machine import Machine
from agent.nic import Nic

CPU_STATES = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")


class CpuMeter:
    """Counts CPU from its creation, as cores kept busy: by one process, and by the whole host."""

    def __init__(self, machine: Machine, pid: int) -> None:
        self._machine = machine
        self._pid = pid
        self._start = self._sample()

    def read(self) -> dict[str, float]:
        spent = {name: value - self._start[name] for name, value in self._sample().items()}
        busy = sum(spent[state] for state in CPU_STATES if state not in ("idle", "iowait", "steal"))
        return {
            "process_cores": spent["process"] / spent["clock"],
            "host_cores": busy / spent["clock"],
            "steal_cores": spent["steal"] / spent["clock"],
        }

    def _sample(self) -> dict[str, float]:
        ticks = self._machine.read("/proc/stat").split()[1:]
        sample = {
            state: int(ticks[index]) / os.sysconf("SC_CLK_TCK")
            for index, state in enumerate(CPU_STATES)
        }
        try:
            # The id that clock_getcpuclockid gives; it counts nanoseconds where /proc counts ticks.
            sample["process"] = time.clock_gettime(~self._pid << 3 | 2)
        except OSError:
            raise AgentError("the process under measurement is gone") from None
        return {**sample, "clock": time.monotonic()}


def allowances(machine: Machine) -> dict[str, int]:
    """ENA's counts of packets that EC2 delayed or dropped; empty with other drivers."""
    try:
        listing = machine.run("ethtool", "--statistics", Nic(machine).name)
    except AgentError:
        return {}
    return {name: int(n) for name, n in re.findall(r"(\w+_allowance_exceeded): (\d+)", listing)}


def growth(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    return {name: value - before.get(name, 0) for name, value in after.items()}
