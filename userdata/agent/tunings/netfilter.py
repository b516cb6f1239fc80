from __future__ import annotations

import re
from typing import Any

from agent.errors import Unsupported
from agent.machine import Machine
from agent.tunings.base import Switch

OWN_TABLE = "ip benchlab"


def _tables(machine: Machine) -> list[str]:
    return re.findall(r"^table (\S+ \S+)", machine.run("nft", "list", "tables"), re.M)


class ConntrackRule(Switch):
    """An nftables table of the lab's own that tracks every connection, as Docker's rules did."""

    name = "conntrack-rule"
    host_wide = False

    def read(self) -> bool:
        return OWN_TABLE in _tables(self.machine)

    def write(self, state: bool) -> None:
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; ct state established accept; }}\n"
            for hook in ("input", "output")
        )
        script = f"table {OWN_TABLE} {{\n{chains}}}" if state else f"delete table {OWN_TABLE}"
        self.machine.run("nft", script)


class Firewall(Switch):
    """Off makes the host's own nftables tables dormant: their rules stay, and filter nothing."""

    name = "firewall"
    host_wide = False

    def read(self) -> list[str]:
        """The tables that are awake."""
        return sorted(
            table
            for table in _tables(self.machine)
            if table != OWN_TABLE and not re.search(r"flags .*dormant", self._rules(table))
        )

    def target(self, value: Any) -> list[str]:
        if super().target(value):
            raise self.bad_value(value, "false, or leave it out to keep the host's rules")
        legacy = self.machine.path("/proc/net/ip_tables_names")
        if legacy.exists() and legacy.stat().st_uid == 0 and legacy.read_text().strip():
            raise Unsupported("this host has legacy iptables tables, which cannot be set aside")
        return []

    def write(self, state: list[str]) -> None:
        for table in self.read():
            self.machine.run("nft", f"add table {table} {{ flags dormant; }}")

    def restore(self, original: list[str]) -> None:
        for table in self._still_there(original):
            self.machine.run("nft", f"add table {table}")

    def is_restored(self, original: list[str]) -> bool:
        return self._still_there(original) <= set(self.read())

    def show(self, state: list[str]) -> str:
        return ", ".join(state) or "no active table"

    def _still_there(self, tables: list[str]) -> set[str]:
        return set(tables) & set(_tables(self.machine))

    def _rules(self, table: str) -> str:
        return self.machine.run("nft", f"list table {table}")
