"""What a host spent during a trial."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from contextlib import suppress

from agent import facts
from agent.errors import AgentError
from agent.machine import Machine
from agent.messages import Readings
from agent.nic import Nic
from agent.supervise import stat_fields

CPU_STATES = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")
NOT_BUSY = ("idle", "iowait", "steal")
TICKS = 100
"""USER_HZ, which is part of Linux's ABI on x86-64 and arm64."""
NIC_FILES = {
    "packets_received": "rx_packets",
    "packets_sent": "tx_packets",
    "transmit_drops": "tx_dropped",
}
EVENTS = ("interrupts", "context_switches", *NIC_FILES)
SSM_PROCESS = re.compile(r"\((?:amazon-ssm-|ssm-)[^)]*\) (?:\S+ ){11}(\d+) (\d+)")


def cpu_seconds(stat: str) -> dict[str, dict[str, float]]:
    """From /proc/stat: for `cpu` and each `cpuN`, the time in each state, and `busy`."""
    found = {}
    for name, numbers in re.findall(r"^(cpu\d*) (.*)", stat, re.M):
        spent = {state: int(n) / TICKS for state, n in zip(CPU_STATES, numbers.split())}
        found[name] = {**spent, "busy": sum(spent[s] for s in CPU_STATES if s not in NOT_BUSY)}
    return found


def _process_seconds(pid: int) -> float:
    """With that of its children that have ended."""
    # The id that clock_getcpuclockid gives; it counts nanoseconds where /proc counts ticks.
    own = time.clock_gettime(~pid << 3 | 2)
    return own + sum(map(int, stat_fields(pid)[13:15])) / TICKS


def _process_seconds_or_0(pid: int) -> float:
    try:
        return _process_seconds(pid)
    except OSError:
        return 0  # It has ended, so its parent has its time.


class Meter:
    """Counts from its creation. It starts no program, so it can be read while the load is on."""

    def __init__(self, machine: Machine, nic: Nic, processes: Callable[[], list[int]]) -> None:
        """The first of the processes must last."""
        self._machine, self._nic, self._processes = machine, nic, processes
        self._pids = processes()
        self._start = self._sample()

    def read(self) -> Readings:
        """CPU as cores kept busy, and events a second."""
        end = self._sample()
        # Afterwards, since looking for new processes takes time.
        end["process"] += sum(map(_process_seconds_or_0, set(self._processes()) - set(self._pids)))
        seconds = end["clock"] - self._start["clock"]
        rate = {name: (end[name] - start) / seconds for name, start in self._start.items()}
        names = [name for name in rate if re.fullmatch(r"cpu\d+", name)]
        # Work is sampled at ticks, which stop on an idle CPU, so its interrupts go uncounted.
        # Idle time is measured.
        each_cpu = [max(rate[name], 1 - rate[f"{name} rest"]) for name in names]
        awake = len(names) - rate["cpu rest"]
        cpu = {f"{name}_cores": rate[name] for name in ("process", "softirq", "steal")}
        cpu.update(host_cores=max(rate["cpu"], awake), awake_cores=awake)
        cpu.update(busiest_cpu=max(each_cpu), cpus=len(each_cpu))
        return {"cpu": cpu, "counters": {f"{name}_per_second": rate[name] for name in EVENTS}}

    def _sample(self) -> dict[str, float]:
        stat = self._machine.read("/proc/stat")
        spent = cpu_seconds(stat)
        sample = {name: states["busy"] for name, states in spent.items()}
        for name, states in spent.items():
            sample[f"{name} rest"] = sum(states[state] for state in NOT_BUSY)
        sample.update(softirq=spent["cpu"]["softirq"], steal=spent["cpu"]["steal"])
        for name, count in re.findall(r"^(intr|ctxt) (\d+)", stat, re.M):
            sample["interrupts" if name == "intr" else "context_switches"] = int(count)
        for name, file in NIC_FILES.items():
            sample[name] = int(self._machine.read(f"{self._nic.folder}/statistics/{file}"))
        try:
            first, *others = self._pids
            sample["process"] = _process_seconds(first) + sum(map(_process_seconds_or_0, others))
        except OSError:
            raise AgentError("the process under measurement is gone") from None
        return {**sample, "clock": time.monotonic()}


class SlowMeter:
    """What is too costly to read under load, so it spans the warm-up too."""

    def __init__(self, machine: Machine, nic: Nic) -> None:
        self._machine, self._nic = machine, nic
        self._allowances, self._ssm = self._read_allowances(), self._ssm_ticks()
        self._started = time.monotonic()

    def read(self) -> Readings:
        ticks = sum(now - self._ssm.get(pid, 0) for pid, now in self._ssm_ticks().items())
        counters: dict[str, float] = {
            name: count - self._allowances.get(name, 0)
            for name, count in self._read_allowances().items()
        }
        states = facts.vulnerabilities(self._machine).values()
        counters["cpu_vulnerabilities"] = sum(each.startswith("Vulnerable") for each in states)
        ssm_cores = ticks / TICKS / (time.monotonic() - self._started)
        return {"cpu": {"ssm_cores": ssm_cores}, "counters": counters}

    def _read_allowances(self) -> dict[str, int]:
        """ENA's counts of packets that EC2 delayed or dropped; empty with other drivers."""
        if self._nic.is_virtual:
            return {}
        try:
            listing = self._machine.run("ethtool", "--statistics", self._nic.name)
        except AgentError:
            return {}
        return {k: int(n) for k, n in re.findall(r"(\w+_allowance_exceeded): (\d+)", listing)}

    def _ssm_ticks(self) -> dict[str, int]:
        ticks = {}
        # Not a glob for the files themselves, which can fail on a process that is ending.
        for process in self._machine.path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if found := SSM_PROCESS.search((process / "stat").read_text(errors="replace")):
                    ticks[process.name] = int(found[1]) + int(found[2])
        return ticks
