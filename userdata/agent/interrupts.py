"""Where an interface's interrupts really arrive, which their affinity masks do not say.

On x86 an interrupt stays on its CPU for as long as its mask holds that CPU. Without an IOMMU, as
on most of EC2, a new mask also waits for the next interrupt, and a later write replaces it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from agent import cpus, store
from agent.errors import AgentError
from agent.machine import Machine


def effective_cpus(machine: Machine, irq: str) -> list[int]:
    """Empty if the interrupt controller does not say."""
    try:
        return cpus.parse_list(machine.read(f"/proc/irq/{irq}/effective_affinity_list"))
    except AgentError:
        return []


def interrupt_counts(machine: Machine, irqs: Iterable[str]) -> dict[str, dict[str, int]]:
    """For each interrupt, how many each online CPU has taken since the boot."""
    heading, *lines = machine.read("/proc/interrupts").splitlines()
    columns, wanted = [name[len("CPU") :] for name in heading.split()], set(irqs)
    rows = (line.partition(":") for line in lines)
    return {
        irq.strip(): dict(zip(columns, map(int, rest.split()[: len(columns)])))
        for irq, _, rest in rows
        if irq.strip() in wanted
    }


class Origins:
    """The CPUs that interrupts were on before pinning, kept until each is seen there again.

    Taking CPUs offline moves interrupts too, so each set of online CPUs has origins of its own.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine, self._path = machine, machine.state / "interrupt-origins.json"
        saved = store.load(self._path)
        self._by_online = saved["by_online"] if saved.get("boot_id") == machine.boot_id else {}
        self._online_cpus = cpus.online(machine)
        self._key = cpus.format_list(self._online_cpus)
        self._cpus: dict[str, list[int]] = self._by_online.get(self._key, {})

    def keep(self, masks: Mapping[str, str]) -> None:
        found = {}
        for irq, mask in masks.items():
            allowed, now = self._online(mask), effective_cpus(self._machine, irq)
            if now and allowed:
                # One that is outside its mask has yet to move into it.
                found[irq] = now if set(now) <= set(allowed) else [allowed[int(irq) % len(allowed)]]
        self._save({**found, **self._cpus})

    def displaced(self, masks: Mapping[str, str]) -> dict[str, str]:
        """Return the origin of each interrupt that is elsewhere, if its mask allows the origin."""
        return {
            irq: cpus.format_list(origin)
            for irq, origin in self._cpus.items()
            if set(origin) <= set(self._online(masks.get(irq, "")))
            and effective_cpus(self._machine, irq) != origin
        }

    def forget_returned(self, masks: Mapping[str, str]) -> None:
        done = masks.keys() - self.displaced(masks).keys()
        self._save({irq: origin for irq, origin in self._cpus.items() if irq not in done})

    def _online(self, mask: str) -> list[int]:
        return sorted(set(cpus.parse_list(mask)) & set(self._online_cpus))

    def _save(self, origins: dict[str, list[int]]) -> None:
        if origins != self._cpus:
            self._cpus = self._by_online[self._key] = origins
            store.save(self._path, {"boot_id": self._machine.boot_id, "by_online": self._by_online})
