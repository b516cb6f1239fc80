from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import Any

from agent import cpus
from agent.errors import AgentError, Unsupported
from agent.interrupts import Origins
from agent.machine import Machine
from agent.tunings.base import Host, Reading, Switch
from agent.tunings.locality import IrqAffinity, Placement, Xps
from agent.tunings.originals import Originals
from agent.tunings.spreading import Rps

CONTROL = f"{cpus.CPU_FOLDER}/smt/control"
CPUSET_SECONDS = 5
SHELL = rf"""hyperthreads() {{
    [ "$(cat {CONTROL})" != "$1" ] || return 0
    # A CPU that goes offline drops out of these, and does not come back by itself.
    device=$(readlink -f "/sys/class/net/$nic/device")
    for irq in "$device"/msi_irqs/* "$device"/../msi_irqs/*; do
        file=/proc/irq/${{irq##*/}}/smp_affinity_list
        [ ! -e "$file" ] || on_undo write "$file" "$(cat "$file")"
    done
    for file in "/sys/class/net/$nic/queues"/*/[rx]ps_cpus; do
        if old=$(cat "$file" 2>/dev/null); then on_undo write "$file" "$old"; fi
    done
    put {CONTROL} "$1"
}}

require_online() {{
    [ "$(cat {cpus.CPU_FOLDER}/online)" = "$1" ] ||
        fail "this was measured with CPUs $1 online, and this host numbers its threads differently"
}}"""


def first_cpus(machine: Machine) -> dict[str, Any]:
    """The untouched host's `cores` and count of usable `cpus`, whatever is offline for now."""
    kept = Originals(machine).states.get(Hyperthreads.name) or _present_cpus(machine)
    return {"cpus": kept["cpus"], "cores": kept["cores"]}


def _present_cpus(machine: Machine) -> dict[str, Any]:
    cores = [cpus.format_list(core) for core in cpus.online_cores(machine)]
    return {"cpus": len(cpus.usable(machine)), "cores": cores}


class Hyperthreads(Switch):
    """Off takes every core's second thread offline, with no reboot."""

    name = "hyperthreads"
    risk = "Off halves the CPUs. On lets the threads of one core spy on each other."
    undo = (
        "`smt/control` gets its old value, and the interface its old interrupt, XPS and RPS "
        "placement. Other devices' interrupts stay where the kernel moved them."
    )
    notes = (
        "Unsupported with one thread to a core (Graviton, or CPU options of `Nx1`), under "
        "`nosmt=force`, or if CPUs were taken offline by hand. The kernel drops an offline CPU "
        "from every mask, so `irq-affinity`, `xps` and `rps` are restored before the change and "
        "set afresh after it. `{workers}` follows the online CPUs, while a run's facts are the "
        "untouched host's. An exported script stops if other CPUs than the measured ones remain "
        "online."
    )
    order = 20
    changes_cpus = True
    shell_functions = SHELL

    def read(self) -> dict[str, Any]:
        control = self.machine.read(CONTROL) if self.machine.path(CONTROL).exists() else ""
        if control == "forceoff":
            raise Unsupported("they are forced off until a boot without nosmt=force")
        has_siblings = any(len(core) > 1 for core in cpus.online_cores(self.machine))
        if not has_siblings and not (control == "off" and self._offline()):
            raise Unsupported("this host has one thread to a core")
        if control not in ("on", "off"):
            raise Unsupported("this kernel cannot switch hyperthreads while it runs")
        return {"on": has_siblings}

    def target(self, value: Any) -> dict[str, Any]:
        return {"on": super().target(value)}

    def check_restorable(self, state: dict[str, Any]) -> None:
        if state["on"] and (offline := cpus.format_list(self._offline())):
            raise Unsupported(f"CPUs {offline} were taken offline by hand, and would not stay so")

    def to_keep(self, state: dict[str, Any]) -> dict[str, Any]:
        """A CPU that goes offline drops out of the placements, and does not come back by itself."""
        placements = {}
        for placement in self._placements():
            with suppress(AgentError):
                placements[placement.name] = placement.read()
        return {**state, **_present_cpus(self.machine), "placements": placements}

    def write(self, state: dict[str, Any]) -> None:
        if not state["on"]:
            with suppress(AgentError):  # The kernel moves interrupts off the CPUs that go.
                Origins(self.machine).keep(IrqAffinity(self.machine, IrqAffinity.name).read())
        self.machine.write(CONTROL, self.show(state))
        if state["on"]:
            self._take_siblings()

    def restore(self, original: dict[str, Any]) -> None:
        self.write(original)
        for placement, state in self._moved(original):
            placement.restore(state)
        if masks := original["placements"].get(IrqAffinity.name):  # Even if they are unchanged.
            IrqAffinity(self.machine, IrqAffinity.name).restore(masks)

    def is_restored(self, original: dict[str, Any]) -> bool:
        return self.read()["on"] == original["on"] and not self._moved(original)

    def show(self, state: dict[str, Any]) -> str:
        return super().show(state["on"])

    def hazard_on_host(self, value: Any) -> str:
        first = Originals(self.machine).states.get(self.name)
        if value and first and not first["on"]:
            return "this host had them off, and threads of one core can spy on each other"
        return ""

    def shell(self, value: Any, host: Host) -> str:
        command = f"hyperthreads {self.show(self.target(value))}"
        cores = self.leaves(value, host)["cores"]
        if not cores:
            return command
        online = (cpu for core in cores for cpu in cpus.parse_list(core))
        return f"{command}\nrequire_online {cpus.format_list(online)}"

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [Reading(f"cat {CONTROL}", self.show(self.target(value)))]

    def shell_check(self, value: Any, host: Host) -> str:
        return f"grep -qsx -e on -e off {CONTROL} || fail 'this host has no hyperthreads'"

    def leaves(self, value: Any, host: Host) -> Host:
        cores = [cpus.parse_list(core) for core in host["cores"]]
        if not value:
            return {**host, "cores": [str(core[0]) for core in cores]}
        # The kernel does not say whose sibling an offline CPU is.
        return host if any(len(core) > 1 for core in cores) else {**host, "cores": []}

    def _offline(self) -> set[int]:
        present = cpus.parse_list(self.machine.read(f"{cpus.CPU_FOLDER}/present"))
        return set(present) - set(cpus.online(self.machine))

    def _placements(self) -> list[Placement]:
        return [kind(self.machine, kind.name) for kind in (IrqAffinity, Xps, Rps)]

    def _moved(self, original: dict[str, Any]) -> list[tuple[Placement, dict[str, str]]]:
        kept = original["placements"]
        return [
            (each, kept[each.name])
            for each in self._placements()
            if each.name in kept and not each.is_restored(kept[each.name])
        ]

    def _take_siblings(self) -> None:
        """The server's workers are counted from this process's mask, which may lag or stay."""
        deadline = time.monotonic() + CPUSET_SECONDS
        while True:
            usable = set(cpus.usable(self.machine))
            cores = (core for core in cpus.online_cores(self.machine) if usable & set(core))
            whole = {cpu for core in cores for cpu in core}
            if whole == usable:
                return
            if time.monotonic() > deadline:
                lacking = cpus.format_list(whole - usable)
                raise AgentError(f"CPUs {lacking} are online, but a cpuset keeps the lab off them")
            os.sched_setaffinity(0, whole)
            time.sleep(0.05)
