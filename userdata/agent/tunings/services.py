from __future__ import annotations

import re
import shlex
import time
from typing import Any

from agent.errors import Unsupported
from agent.tunings.base import Host, Reading, Switch

FIRST_BALANCE_SECONDS = 11
"""irqbalance places the interrupts 10 s after its start."""
SHELL = """active_units() {
    systemctl list-units --plain --no-legend --full --state=active,activating "$@"
}

stop_units() {
    active_units "$@" | while read -r unit _; do
        on_undo systemctl start --no-block "$unit"
        systemctl stop "$unit"
    done
}"""


class Services(Switch):
    """Stops units until the next boot. The state is those of them that are active."""

    takes = "`false`"
    undo = "`systemctl start` of the units that were active."
    order = 10
    patterns: tuple[str, ...]
    shell_functions = SHELL

    def shell(self, value: Any, host: Host) -> str:
        return f"stop_units {shlex.join(self.patterns)}"

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [Reading(f"shows . active_units {shlex.join(self.patterns)}", "off")]

    def read(self) -> list[str]:
        if not self.machine.has_systemd:
            raise Unsupported("this host does not run systemd")
        options = ("--plain", "--no-legend", "--full", "--state=active,activating")
        listing = self.machine.run("systemctl", "list-units", *options, *self.patterns)
        return sorted(line.split()[0] for line in listing.splitlines() if line.strip())

    def target(self, value: Any) -> list[str]:
        if super().target(value):
            raise self.bad_value(value, "false, or leave it out to keep them as they are")
        return []

    def write(self, state: list[str]) -> None:
        self.machine.run("systemctl", "stop", *self.read())

    def restore(self, original: list[str]) -> None:
        self.machine.run("systemctl", "start", *original)

    def is_restored(self, original: list[str]) -> bool:
        return set(original) <= set(self.read())

    def show(self, state: list[str]) -> str:
        return ", ".join(state) or "not running"


class Irqbalance(Services):
    """Off stops irqbalance, which would move pinned interrupts."""

    name = "irqbalance"
    risk = "Every device's interrupts stay where they are, however uneven."
    notes = (
        "Just after a boot, the agent waits up to 11 s for irqbalance to place the interrupts, so "
        "that undoing `irq-affinity` brings back the placement of a running host."
    )
    patterns = ("irqbalance.service",)

    def write(self, state: list[str]) -> None:
        time.sleep(self._seconds_to_first_balance())
        super().write(state)

    def _seconds_to_first_balance(self) -> float:
        asked = "--property=ActiveEnterTimestampMonotonic,InactiveEnterTimestampMonotonic"
        shown = self.machine.run("systemctl", "show", asked, *self.patterns)
        since = {
            state: int(n) / 1e6 for state, n in re.findall(r"^(\w+)Enter\w+=(\d+)", shown, re.M)
        }
        if since.get("Inactive") or not since.get("Active"):  # It has run before, or never.
            return 0
        left = since["Active"] + FIRST_BALANCE_SECONDS - time.monotonic()
        return min(max(left, 0), FIRST_BALANCE_SECONDS)


class BackgroundServices(Services):
    """Off stops clocks, cron and housekeeping timers; never SSH, SSM, DNS or the network."""

    name = "background-services"
    risk = "The clock drifts, and cron jobs, log rotation and updates do not run."
    moves_by_itself = True
    patterns = (
        "apt-daily*.timer",
        "atd.service",
        "chrony*.service",
        "cron*.service",
        "dnf-makecache.timer",
        "fstrim.timer",
        "gssproxy.service",
        "libstoragemgmt.service",
        "logrotate.timer",
        "man-db.timer",
        "refresh-policy-routes@*.timer",
        "rngd.service",
        "sysstat-*.timer",
        "systemd-timesyncd.service",
        "unattended-upgrades.service",
        "update-motd.timer",
    )

    def hazard(self, value: Any) -> str:
        return "it stops time sync, cron and updates"
