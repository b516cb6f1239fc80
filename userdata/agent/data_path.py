"""Which interface carries the load, where that is not the one that the lab is reached by."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from agent import store
from agent.machine import Machine

MTU = 1500
"""For every stack alike. AF_XDP on ENA cannot have EC2's 9,001."""


class BootRecord:
    """A record of a change to the running kernel. A reboot makes it void."""

    def __init__(self, machine: Machine, name: str) -> None:
        self._machine = machine
        self._path: Path = machine.state / f"{name}.json"

    def load(self) -> dict[str, Any]:
        saved = store.load(self._path)
        return saved if saved and saved["boot_id"] == self._machine.boot_id else {}

    def save(self, **values: Any) -> None:
        store.save(self._path, {**values, "boot_id": self._machine.boot_id})

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)


def chosen(machine: Machine) -> BootRecord:
    return BootRecord(machine, "data-path")


def dpdk_record(machine: Machine) -> BootRecord:
    """Return the record that exists while the interface may be bound to DPDK."""
    return BootRecord(machine, "lent-interface")


def owner_of(machine: Machine, address: str) -> str | None:
    fields = machine.run("ip", "-oneline", "address", "show", "to", address).split()
    return fields[1] if fields else None
