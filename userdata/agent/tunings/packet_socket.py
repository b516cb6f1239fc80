from __future__ import annotations

import shlex
import sys
import time
from typing import Any

from agent.daemons import Daemon
from agent.errors import AgentError, Unsupported
from agent.tunings.base import Host, Reading, Switch

ETH_P_ALL = 3
# Like dhclient's socket: it is shown every packet, and its filter keeps none.
HOLDER = f"""
import ctypes, signal, socket, struct, sys
keep_nothing = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
listener = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
listener.setsockopt(socket.SOL_SOCKET, 26, struct.pack("HP", 1, ctypes.addressof(keep_nothing)))
listener.bind((sys.argv[1], {ETH_P_ALL}))
signal.pause()
"""
OPEN_SECONDS = 30
SHELL = f"""packet_sockets() {{
    awk -v own="$(cat "/sys/class/net/$nic/ifindex")" \\
        '$4 == "{ETH_P_ALL:04x}" && ($5 == 0 || $5 == own)' /proc/net/packet
}}"""


class PacketSocket(Switch):
    """A packet socket that sees every packet, as dhclient's did."""

    name = "packet-socket"
    risk = "It only adds an overhead."
    undo = "The process that holds it is stopped."
    notes = (
        "Another program's socket, such as dhclient's, is left alone, and `false` is then "
        "unsupported."
    )
    host_wide = False
    live = True
    shell_functions = SHELL

    @property
    def _holder(self) -> Daemon:
        return Daemon(self.machine, "packet-socket")

    def read(self) -> bool:
        index = self.machine.read(f"{self.nic.folder}/ifindex")
        sockets = [line.split() for line in self.machine.read("/proc/net/packet").splitlines()[1:]]
        return any(int(row[3], 16) == ETH_P_ALL and row[4] in ("0", index) for row in sockets)

    def write(self, state: bool) -> None:
        holder = self._holder
        if not state:
            holder.stop()
            return
        program = f"exec({HOLDER!r})"
        holder.start([sys.executable, "-I", "-c", program, self.nic.name], privileged=True)
        deadline = time.monotonic() + OPEN_SECONDS
        while not self.read():
            if holder.pid() is None or time.monotonic() > deadline:
                said = " ".join(holder.last_lines()[-3:])
                raise AgentError(f"could not open a packet socket: {said}")
            time.sleep(0.02)

    def restore(self, original: bool) -> None:
        self._holder.stop()

    def is_restored(self, original: bool) -> bool:
        return self._holder.pid() is None

    def not_taken(self, state: bool, target: bool) -> AgentError:
        return Unsupported("another program holds one (see ss -0p); stop it yourself if you can")

    def shell(self, value: Any, host: Host) -> str:
        exists = "packet_sockets | grep -q ."
        if not self.target(value):
            return f"! {exists} || echo 'A program here sees every packet: find it with ss -0p.'"
        return (
            f"if ! {exists}; then\n"
            f'    setsid python3 -c {shlex.quote(HOLDER)} "$nic" </dev/null >/dev/null 2>&1 &\n'
            '    on_undo kill "$!"\n'
            "fi"
        )

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [Reading("shows . packet_sockets", self.show(value))]

    def by_hand(self, value: Any) -> str:
        if value:
            return ""
        return "If ss -0p shows a program that sees every packet, such as dhclient, do without it."

    def hazard(self, value: Any) -> str:
        return "it only adds an overhead" if value else ""
