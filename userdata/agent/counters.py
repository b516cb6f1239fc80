"""What a host spent during a trial."""

from __future__ import annotations

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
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


def cpu_seconds_of(pids: Iterable[int]) -> float:
    return sum(map(_process_seconds_or_0, pids))


def _process_seconds_or_0(pid: int) -> float:
    try:
        return _process_seconds(pid)
    except OSError:
        return 0  # It has ended, so its parent has its time.


class Meter:
    """Adds up the stretches between each start and stop.

    It starts no program, so it can be read while the load is on.
    """

    def __init__(self, machine: Machine, nic: Nic, processes: Callable[[], list[int]]) -> None:
        """The first of the processes must last."""
        self._machine, self._nic, self._processes = machine, nic, processes
        self._pids: list[int] = []
        self._start: dict[str, float] = {}
        self._spent: dict[str, float] = defaultdict(float)

    def start(self) -> None:
        self._pids = self._processes()
        self._start = self._sample()

    def stop(self) -> None:
        end = self._sample()
        # Afterwards, since looking for new processes takes time.
        end["process"] += cpu_seconds_of(set(self._processes()) - set(self._pids))
        for name, start in self._start.items():
            self._spent[name] += end[name] - start

    def read(self, seconds: float | None = None) -> Readings:
        """Return CPU as cores kept busy, and events per second.

        `seconds` is how long the work would take under steady load, if the stretches had pauses.
        """
        spent, clock = self._spent, self._spent["clock"]
        seconds = seconds or clock
        names = [name for name in spent if re.fullmatch(r"cpu\d+", name)]
        # Work is sampled at ticks, which stop on an idle CPU, so its interrupts go uncounted.
        # Idle time is measured.
        each_cpu = [max(spent[name], clock - spent[f"{name} rest"]) / seconds for name in names]
        awake = (len(names) * clock - spent["cpu rest"]) / seconds
        cpu = {f"{name}_cores": spent[name] / seconds for name in ("process", "softirq", "steal")}
        cpu.update(host_cores=max(spent["cpu"] / seconds, awake), awake_cores=awake)
        cpu.update(busiest_cpu=max(each_cpu), cpus=len(each_cpu))
        counters = {f"{name}_per_second": spent[name] / seconds for name in EVENTS}
        return {"cpu": cpu, "counters": counters}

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
            sample["process"] = _process_seconds(first) + cpu_seconds_of(others)
        except OSError:
            raise AgentError("the process under measurement is gone") from None
        return {**sample, "clock": time.monotonic()}


class SlowMeter:
    """What is too costly to read under load, so it spans the warm-up too."""

    def __init__(self, machine: Machine, nic: Nic) -> None:
        self._machine, self._nic = machine, nic
        self._ssm, self._created = self._ssm_ticks(), time.monotonic()
        self._start: Counter[str] = Counter()
        self._allowances: Counter[str] = Counter()

    def start(self) -> None:
        self._start = Counter(self._read_allowances())

    def stop(self) -> None:
        for name, count in self._read_allowances().items():
            self._allowances[name] += count - self._start[name]

    def read(self) -> Readings:
        """The SSM agent's share is of all the time since this was created."""
        ticks = sum(now - self._ssm.get(pid, 0) for pid, now in self._ssm_ticks().items())
        counters: dict[str, float] = dict(self._allowances)
        states = facts.vulnerabilities(self._machine).values()
        counters["cpu_vulnerabilities"] = sum(each.startswith("Vulnerable") for each in states)
        ssm_cores = ticks / TICKS / (time.monotonic() - self._created)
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
