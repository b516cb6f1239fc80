"""Finds out how a server behaves at rest, and how many instances of it the host has room for."""

from __future__ import annotations

import re
import shutil
import time
from contextlib import suppress

from agent import supervise
from agent.counters import cpu_seconds_of
from agent.errors import AgentError
from agent.server import QUIET_SECONDS, Server
from agent.server_build import folder_of

IDLE_SECONDS = 1.05
"""Long enough to meet work that comes once a second."""
SHARE_OF_FREE = 0.5
MOST_SPARE_BYTES = 2 << 30
"""More would take too long to copy."""


def idle_cores(server: Server) -> float:
    """The lab's own servers have no work of their own, so they are not made to wait."""
    if not server.is_supervised:
        return 0
    supervise.await_quiet(server.processes()[0], QUIET_SECONDS)
    before = cpu_seconds_of(server.processes())
    time.sleep(IDLE_SECONDS)
    return max(0, cpu_seconds_of(server.processes()) - before) / IDLE_SECONDS


def room_for_more(server: Server) -> int:
    """Return how many further instances fit in the host's memory and on its disk."""
    machine, memory = server.machine, 1
    for pid in server.processes():
        with suppress(AgentError):  # It has ended.
            memory += _kibibytes(machine.read(f"/proc/{pid}/status"), "RssAnon")
    free = _kibibytes(machine.read("/proc/meminfo"), "MemAvailable")
    room = SHARE_OF_FREE * free / memory
    if server.is_supervised:
        folder = folder_of(machine, server.recipe).resolve()
        size = 1024 * int(machine.run("du", "-sk", str(folder)).split()[0])
        spare_bytes = min(SHARE_OF_FREE * shutil.disk_usage(folder).free, MOST_SPARE_BYTES)
        room = min(room, spare_bytes / max(size, 1))
    return int(room)


def _kibibytes(text: str, name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+)", text, re.M)
    return int(found[1]) if found else 0
