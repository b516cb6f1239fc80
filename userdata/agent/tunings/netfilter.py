from __future__ import annotations

import re
from typing import Any

from agent.errors import Unsupported
from agent.machine import Machine
from agent.tunings.base import Host, Reading, Switch

OWN_TABLE = "ip benchlab"
OWN_RULES = f"""table {OWN_TABLE} {{
chain input {{ type filter hook input priority 0; ct state established accept; }}
chain output {{ type filter hook output priority 0; ct state established accept; }}
}}"""
SHELL = f"""awake_tables() {{
    tables=$(nft list tables) || return
    echo "$tables" | while read -r _ table; do
        [ "${{table:-{OWN_TABLE}}}" != "{OWN_TABLE}" ] || continue
        nft "list table $table" | grep -q 'flags .*dormant' || echo "$table"
    done
}}"""
PUT_TO_SLEEP = """awake_tables | while read -r table; do
    nft "add table $table { flags dormant; }"
    on_undo nft "add table $table"
done"""


def _tables(machine: Machine) -> list[str]:
    return re.findall(r"^table (\S+ \S+)", machine.run("nft", "list", "tables"), re.M)


class ConntrackRule(Switch):
    """An nftables table of the lab's own that tracks every connection, as Docker's rules did."""

    name = "conntrack-rule"
    risk = "It only adds an overhead, and a full table drops new connections."
    undo = "`nft delete table ip benchlab`."
    host_wide = False
    live = True
    tools = ("nft",)

    def read(self) -> bool:
        return OWN_TABLE in _tables(self.machine)

    def write(self, state: bool) -> None:
        self.machine.run("nft", OWN_RULES if state else f"delete table {OWN_TABLE}")

    def shell(self, value: Any, host: Host) -> str:
        if not self.target(value):
            return "# conntrack-rule off: only the lab ever adds that rule."
        return (
            f"if ! nft list table {OWN_TABLE} >/dev/null 2>&1; then\n"
            f"    nft '{OWN_RULES}'\n"
            f"    on_undo nft delete table {OWN_TABLE}\n"
            "fi"
        )

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [Reading(f"shows '^table {OWN_TABLE}$' nft list tables", self.show(value))]

    def by_hand(self, value: Any) -> str:
        if value:
            return ""
        return "The lab removed a connection-tracking rule of its own, which your host lacks."

    def hazard(self, value: Any) -> str:
        return "it only adds an overhead" if value else ""


class Firewall(Switch):
    """Off makes the host's own nftables tables dormant: their rules stay, and filter nothing."""

    name = "firewall"
    takes = "`false`"
    risk = "The host has no firewall of its own, and no NAT for containers."
    undo = "The tables that were awake are woken."
    notes = (
        "Unsupported with legacy iptables tables. A dormant table with a NAT or `ct` rule still "
        "keeps connection tracking loaded."
    )
    host_wide = False
    live = True
    tools = ("nft",)
    shell_functions = SHELL

    def read(self) -> list[str]:
        """The tables that are awake."""
        return sorted(
            table
            for table in _tables(self.machine)
            if table != OWN_TABLE and not re.search(r"flags .*dormant", self._rules(table))
        )

    def check_value(self, value: Any) -> None:
        if value is not False:
            raise self.bad_value(value, "false, or leave it out to keep the host's rules")

    def target(self, value: Any) -> list[str]:
        self.check_value(value)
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

    def shell(self, value: Any, host: Host) -> str:
        return PUT_TO_SLEEP

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [Reading("shows . awake_tables", "off")]

    def hazard(self, value: Any) -> str:
        return "it turns the host's firewall off"

    def _still_there(self, tables: list[str]) -> set[str]:
        return set(tables) & set(_tables(self.machine))

    def _rules(self, table: str) -> str:
        return self.machine.run("nft", f"list table {table}")
