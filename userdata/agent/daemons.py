"""Programs that outlive an agent call: under systemd on a lab's own host, otherwise detached."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from agent import store
from agent.machine import Machine

STOP_SECONDS = 10


class Daemon:
    def __init__(self, machine: Machine, name: str) -> None:
        self.machine = machine
        self.unit = f"benchlab-{name}.service"
        self.log = machine.state / f"{name}.log"
        self._record = machine.state / f"{name}.process.json"

    def start(self, argv: Sequence[str], *, privileged: bool = False) -> None:
        self.stop()
        store.write_text(self.log, "")
        if self.machine.has_systemd:
            self._start_unit(argv, privileged)
            return
        with self.log.open("a") as log:
            process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        store.save(self._record, {"pid": process.pid, "birth": self._birth(process.pid)})

    def pid(self) -> int | None:
        if self.machine.has_systemd:
            shown = self.machine.run("systemctl", "show", "--value", "-pMainPID", self.unit)
            return int(shown) or None
        record = store.load(self._record)
        alive = record and record["birth"] and self._birth(record["pid"]) == record["birth"]
        return int(record["pid"]) if alive else None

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
            deadline = time.monotonic() + STOP_SECONDS
            while self.pid() and time.monotonic() < deadline:
                time.sleep(0.01)

    def last_words(self) -> str:
        return " ".join(self.log.read_text(errors="replace").strip().splitlines()[-3:])

    def _start_unit(self, argv: Sequence[str], privileged: bool) -> None:
        # No sandboxing options: most of them add a seccomp filter, which is itself under test.
        properties = [
            f"StandardOutput=append:{self.log}",
            f"TimeoutStopSec={STOP_SECONDS}",
            "LimitNOFILE=1048576",
            "LimitMEMLOCK=infinity",
            *([] if privileged else ["User=nobody"]),
        ]
        options = [f"--property={setting}" for setting in properties]
        literal = [word.replace("$", "$$") for word in argv]
        self.machine.run("systemd-run", "--collect", f"--unit={self.unit}", *options, *literal)

    def _birth(self, pid: int) -> str | None:
        """Tells a live process from a later one with the same id."""
        try:
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            return None
        state, threads, start_time = fields[0], fields[17], fields[19]
        # A zombie's other threads may still hold its sockets.
        return None if (state, threads) == ("Z", "1") else f"{self.machine.boot_id} {start_time}"
