"""Programs that outlive an agent call: under systemd on a lab's own host, otherwise detached."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from agent import private, store
from agent.machine import Machine
from agent.supervise import stat_fields

STOP_SECONDS = 10
LAST_LINES, LAST_BYTES, WIDEST_LINE = 20, 16384, 300
BIND = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'


class Bind(NamedTuple):
    """The daemon alone sees the folder `source` in the place of `target`."""

    source: Path
    target: Path


def last_lines(log: Path) -> list[str]:
    """A server that logs each request can write gigabytes."""
    if not log.exists():
        return []
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - LAST_BYTES))
        return tail(file.read(LAST_BYTES).decode(errors="replace"))


def tail(output: str) -> list[str]:
    text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", output)
    return [line[:WIDEST_LINE] for line in text.splitlines() if line.strip()][-LAST_LINES:]


class ProcessRecord:
    """Remembers a process, and tells it from a later one with the same id."""

    def __init__(self, machine: Machine, name: str) -> None:
        self.machine = machine
        self.path = machine.state / f"{name}.process.json"

    def keep(self, pid: int) -> None:
        store.save(self.path, {"pid": pid, "birth": self._birth(pid)})

    def pid(self) -> int | None:
        record = store.load(self.path)
        alive = record and record["birth"] and self._birth(record["pid"]) == record["birth"]
        return int(record["pid"]) if alive else None

    def _birth(self, pid: int) -> str | None:
        try:
            fields = stat_fields(pid)
        except OSError:
            return None
        state, threads, start_time = fields[0], fields[17], fields[19]
        # A zombie's other threads may still hold its sockets.
        return None if (state, threads) == ("Z", "1") else f"{self.machine.boot_id} {start_time}"


class Daemon:
    def __init__(self, machine: Machine, name: str) -> None:
        self.machine = machine
        self.unit = f"benchlab-{name}.service"
        self.log = machine.state / f"{name}.log"
        self._process = ProcessRecord(machine, name)

    def start(
        self, argv: Sequence[str], *, privileged: bool = False, bind: Bind | None = None
    ) -> None:
        self.stop()
        store.write_text(self.log, "", mode=0o600)
        if not privileged:  # Or it could not open /dev/stderr by name, as lighttpd does.
            private.give_to_server(self.log)
        if self.machine.has_systemd:
            self._start_unit(argv, privileged, bind)
            return
        if bind:
            argv = ["unshare", "--mount", "sh", "-c", BIND, "bind", *map(str, bind), *argv]
        with self.log.open("a") as log:
            process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        self._process.keep(process.pid)

    def pid(self) -> int | None:
        if self.machine.has_systemd:
            shown = self.machine.run("systemctl", "show", "--value", "-pMainPID", self.unit)
            return int(shown) or None
        return self._process.pid()

    def stop(self) -> None:
        if self.machine.has_systemd:
            # Fails only where there is no such unit.
            self.machine.attempt("systemctl", "stop", self.unit)
            return
        for request in (signal.SIGTERM, signal.SIGKILL):
            pid = self.pid()
            if pid is None:
                return
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, request)
                os.killpg(pid, signal.SIGCONT)  # It may be resting between slices.
            deadline = time.monotonic() + STOP_SECONDS
            while self.pid() and time.monotonic() < deadline:
                time.sleep(0.01)

    def last_lines(self) -> list[str]:
        return last_lines(self.log)

    def _start_unit(self, argv: Sequence[str], privileged: bool, bind: Bind | None) -> None:
        # No sandboxing options: most of them add a seccomp filter, which is itself under test.
        properties = [
            f"StandardOutput=append:{self.log}",
            f"TimeoutStopSec={STOP_SECONDS}",
            "LimitNOFILE=1048576",
            "LimitMEMLOCK=infinity",
            *([] if privileged else ["User=nobody"]),
            *([f"BindPaths={bind.source}:{bind.target}"] if bind else []),
        ]
        options = [f"--property={setting}" for setting in properties]
        literal = [word.replace("$", "$$") for word in argv]
        self.machine.run("systemd-run", "--collect", f"--unit={self.unit}", *options, *literal)
