"""CPU lists and masks, and which CPUs serve which queue."""

from __future__ import annotations

from collections.abc import Iterable

from agent.machine import Machine

CPU_FOLDER = "/sys/devices/system/cpu"


def parse_list(text: str) -> list[int]:
    cpus: set[int] = set()
    for part in filter(None, text.strip().split(",")):
        first, _, last = part.partition("-")
        cpus.update(range(int(first), int(last or first) + 1))
    return sorted(cpus)


def format_list(cpus: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for cpu in sorted(cpus):
        if runs and runs[-1][1] == cpu - 1:
            runs[-1][1] = cpu
        else:
            runs.append([cpu, cpu])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def parse_mask(text: str) -> list[int]:
    mask = int(text.replace(",", ""), 16)
    return [cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1]


def format_mask(cpus: Iterable[int]) -> str:
    """The kernel takes a mask only in comma-separated groups of 32 bits."""
    mask = sum(1 << cpu for cpu in set(cpus))
    shifts = reversed(range(0, max(mask.bit_length(), 1), 32))
    return ",".join(f"{mask >> shift & 0xFFFFFFFF:08x}" for shift in shifts).lstrip("0") or "0"


def online_cores(machine: Machine) -> list[list[int]]:
    """The online CPUs, with siblings together."""
    online = parse_list(machine.read(f"{CPU_FOLDER}/online"))
    cores = set()
    for cpu in online:
        siblings = parse_list(machine.read(f"{CPU_FOLDER}/cpu{cpu}/topology/thread_siblings_list"))
        cores.add(tuple(sibling for sibling in siblings if sibling in online))
    return [list(core) for core in sorted(cores)]


def share_queues(cores: list[list[int]], queues: int) -> list[list[int]]:
    """For each queue, the CPUs that send on it; the first of them takes its interrupt.

    Queue i gets CPU i where queues suffice. Otherwise every core takes an interrupt before any
    takes two, and a CPU with no queue of its own joins a sibling's.
    """
    cpus = sorted(cpu for core in cores for cpu in core)
    if queues >= len(cpus):
        return [[cpus[queue % len(cpus)]] for queue in range(queues)]
    by_thread = sorted((thread, cpu) for core in cores for thread, cpu in enumerate(core))
    shares = {cpu: [cpu] for cpu in sorted(cpu for _, cpu in by_thread[:queues])}
    for core in cores:
        candidates = [shares[cpu] for cpu in core if cpu in shares] or list(shares.values())
        min(candidates, key=len).extend(cpu for cpu in core if cpu not in shares)
    return list(shares.values())
