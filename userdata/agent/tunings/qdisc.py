from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agent import kernel
from agent.errors import Unsupported
from agent.machine import Machine
from agent.tunings.base import Host, Reading, Tuning
from agent.tunings.originals import Originals

DEFAULT_FILE = "/proc/sys/net/core/default_qdisc"
MODULAR = ("fq_codel", "fq")
KINDS = ("noqueue", "pfifo_fast", *MODULAR)
NO_BYTE_LIMIT = "1879048192"
"""The most that the kernel takes."""
SHELL = f"""rebuild_qdiscs() {{
    tc qdisc replace dev "$1" root pfifo_fast
    tc qdisc delete dev "$1" root
}}

qdisc_kinds() {{
    tc qdisc show dev "$nic" | awk '$2 !~ /^(mq|ingress|clsact)$/ && !seen[$2]++ {{ print $2; n++ }}
        END {{ if (NR && !n) print "noqueue" }}' | xargs
}}

byte_limits() {{
    [ -e "/sys/class/net/$nic/device" ] || return 0
    for folder in "/sys/class/net/$nic/queues"/tx-*/byte_queue_limits; do
        [ ! -d "$folder" ] || "$1" "$folder"
    done
}}

lift_byte_limit() {{
    on_undo write "$1/limit" "$(cat "$1/limit_min")"
    put "$1/limit_min" {NO_BYTE_LIMIT}
}}

low_byte_limit() {{ grep -vx {NO_BYTE_LIMIT} "$1/limit_min" || [ $? = 1 ]; }}

qdisc() {{
    tc qdisc show dev "$nic" root | grep -q -e ' 0: root' -e "^qdisc $1 " ||
        fail "$nic has a hand-made qdisc, which could not be put back"
    if [ -e "/sys/class/net/$nic/device" ]; then
        [ "$1" != noqueue ] || byte_limits lift_byte_limit
        on_undo rebuild_qdiscs "$nic"
        put {DEFAULT_FILE} "$1"
        rebuild_qdiscs "$nic"
    elif ! tc qdisc show dev "$nic" root | grep -q "^qdisc $1 "; then
        tc qdisc replace dev "$nic" root "$1"
        on_undo tc qdisc delete dev "$nic" root
    fi
}}"""


class Qdisc(Tuning):
    """The queueing discipline of every transmit queue. noqueue drops when the ring is full."""

    name = "qdisc"
    takes = "`noqueue`, `pfifo_fast`, `fq_codel`, `fq`"
    risk = "`noqueue` drops packets when the ring is full."
    undo = (
        "The kernel attaches the old kind afresh, and `net.core.default_qdisc` gets its old "
        "value, as do the byte queue limits. A module stays loaded."
    )
    notes = (
        "Unsupported over a hand-made qdisc. The local lab loads no module, so it takes `fq` only "
        "if the machine already has it. `noqueue` also lifts the card's byte queue limits, which "
        "would otherwise stop a queue, and so drop packets, long before its ring is full."
    )
    host_wide = False
    live = True
    follows_queues = True
    tools = ("tc",)
    shell_functions = SHELL

    def read(self) -> dict[str, Any]:
        listing = self.machine.run("tc", "qdisc", "show", "dev", self.nic.name)
        qdiscs = re.findall(r"^qdisc (\S+) (\S+) (root|parent)", listing, re.M)
        kinds = {kind for kind, _, _ in qdiscs} - {"mq", "ingress", "clsact"}
        return {
            "kinds": sorted(kinds) or ["noqueue"],
            "default": self.machine.read(DEFAULT_FILE) if self._uses_default else None,
            # What the kernel attached by itself has no handle.
            "attached": any(handle != "0:" and place == "root" for _, handle, place in qdiscs),
            "byte_limits": self._byte_limits(),
        }

    def target(self, value: Any) -> dict[str, Any]:
        if value not in KINDS:
            raise self.bad_value(value, f"one of {', '.join(KINDS)}")
        return {"kinds": [value]}

    def matches(self, state: dict[str, Any], target: dict[str, Any]) -> bool:
        if state["kinds"] != target["kinds"]:
            return False
        return bool(state["byte_limits"] == self._byte_limits_for(target["kinds"][0]))

    def check_possible(self, target: dict[str, Any]) -> None:
        (kind,) = target["kinds"]
        if kind not in MODULAR:
            return
        option = f"NET_SCH_{kind.upper()}"
        if kernel.option(self.machine, option) == "n":
            raise Unsupported(f"this kernel was built without {kind}")
        # Even from a namespace, tc would load the module for the whole machine.
        if not self.machine.host_wide and kernel.would_load(self.machine, f"sch_{kind}", option):
            raise Unsupported(f"sch_{kind} is not loaded, and this lab shares its machine")

    def check_restorable(self, state: dict[str, Any]) -> None:
        if state["attached"]:
            raise Unsupported(f"{self.nic.name} has a hand-made qdisc, which could not be put back")

    def write(self, state: dict[str, Any]) -> None:
        (kind,) = state["kinds"]
        if self._uses_default:
            # The only way to get noqueue below mq is as the default.
            self._rebuild(kind)
            self._set_byte_limits(self._byte_limits_for(kind))
        else:
            self._tc("replace", "root", kind)

    def restore(self, original: dict[str, Any]) -> None:
        if self._uses_default:
            self._rebuild(original["kinds"][0])
            self.machine.write(DEFAULT_FILE, original["default"])
            self._set_byte_limits(original.get("byte_limits", {}))
        else:
            self._tc("delete", "root")

    def is_restored(self, original: dict[str, Any]) -> bool:
        now = self.read()
        return all(now[key] == value for key, value in original.items())

    def show(self, state: dict[str, Any]) -> str:
        return ", ".join(state["kinds"])

    def shell(self, value: Any, host: Host) -> str:
        return f"qdisc {self.show(self.target(value))}"

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        limits = Reading("shows . byte_limits low_byte_limit", "off", "byte queue limiting")
        return [Reading("qdisc_kinds", value), *([limits] if value == "noqueue" else [])]

    def hazard(self, value: Any) -> str:
        return "it drops packets when the ring is full" if value == "noqueue" else ""

    @property
    def _uses_default(self) -> bool:
        return self.machine.host_wide and not self.nic.is_virtual

    def _byte_limits(self) -> dict[str, str]:
        """For each transmit queue, the least that the kernel may shrink its limit to."""
        if not self._uses_default:
            return {}
        files = self.machine.path(self.nic.folder).glob("queues/tx-*/byte_queue_limits/limit_min")
        return {file.parents[1].name: file.read_text().strip() for file in files}

    def _byte_limits_for(self, kind: str) -> dict[str, str]:
        now = self._byte_limits()
        if kind == "noqueue":
            return dict.fromkeys(now, NO_BYTE_LIMIT)
        first = Originals(self.machine).states.get(self.name, {}).get("byte_limits", {})
        return {queue: first.get(queue, limit) for queue, limit in now.items()}

    def _set_byte_limits(self, wanted: dict[str, str]) -> None:
        for queue, limit in self._byte_limits().items():
            if wanted.get(queue, limit) != limit:
                folder = f"{self.nic.folder}/queues/{queue}/byte_queue_limits"
                # The limit in force follows its floor up, but comes down only under a steady load.
                # It is written first in case of a crash, and last in case a packet raised it again.
                lowers = int(wanted[queue]) < int(limit)
                for file in ("limit", "limit_min", "limit") if lowers else ("limit_min",):
                    self.machine.write(f"{folder}/{file}", wanted[queue])

    def _rebuild(self, kind: str) -> None:
        """Deleting a root qdisc makes the kernel attach the default to each queue afresh."""
        try:
            self.machine.write(DEFAULT_FILE, kind)
        except Unsupported as error:
            raise Unsupported(f"the kernel could not load {kind}: {error}") from None
        self._tc("replace", "root", "pfifo_fast")
        self._tc("delete", "root")

    def _tc(self, action: str, *arguments: str) -> None:
        self.machine.run("tc", "qdisc", action, "dev", self.nic.name, *arguments)


@contextmanager
def same_qdisc_throughout(machine: Machine) -> Iterator[None]:
    """Around a change of queues. Linux gave its default only to those that were in use then."""
    qdisc = Qdisc(machine, Qdisc.name)
    before = qdisc.read() if machine.has("tc") else {}
    yield
    if (
        before.get("default")
        and not before["attached"]
        and qdisc.read()["kinds"] != before["kinds"]
    ):
        qdisc.restore(before)
