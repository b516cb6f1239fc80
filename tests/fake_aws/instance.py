"""An instance and its SSM agent. Scripts really run; a reboot is only acted out."""

import math
import os
import signal
import subprocess
import uuid
from contextlib import suppress
from dataclasses import dataclass

REBOOT_REQUEST = 194
CONCURRENT_COMMANDS = 5


@dataclass
class Command:
    request: dict
    id: str
    visible_at: float
    delivery_ends: float
    status: str = "InProgress"
    details: str = "InProgress"
    exit_status: int = -1
    stdout: str = ""
    stderr: str = ""
    process: subprocess.Popen | None = None
    execution_ends: float = math.inf

    @property
    def script(self):
        return "\n".join(self.request["Parameters"]["commands"]) + "\n"

    @property
    def execution_seconds(self):
        return int(self.request["Parameters"].get("executionTimeout", ["3600"])[0])


class Instance:
    def __init__(self, instance_id, folder, now, shell=("sh", "-c")):
        """`shell` starts a script, given its path."""
        self.id = instance_id
        self.folder = folder
        self.shell = shell
        self.commands = []
        self.registered_at = 0
        self.agent_down_until = 0
        self.temporary = folder / "tmp"
        self.temporary.mkdir(parents=True)
        self.boot_id = folder / "boot_id"
        self.boot_id.write_text(str(uuid.uuid4()))
        self._now = now

    @property
    def registered(self):
        return self._now() >= self.registered_at

    @property
    def agent_is_up(self):
        return self._now() >= self.agent_down_until

    @property
    def running(self):
        return [command for command in self.commands if command.process]

    @property
    def temporary_files(self):
        return [path for path in self.temporary.rglob("*") if path.is_file()]

    def reboot(self, seconds):
        """As with the real agent, a script that had not ended starts again afterwards."""
        self.power_off()
        self.agent_down_until = self._now() + seconds
        self.boot_id.write_text(str(uuid.uuid4()))

    def power_off(self):
        for command in self.running:
            self._kill(command)

    def advance(self):
        """Does whatever has fallen due. A dead agent leaves its commands in progress."""
        for command in self.commands:
            if command.status not in ("InProgress", "Cancelling"):
                continue
            if command.status == "Cancelling" and self.agent_is_up:
                self._end(command, "Cancelled", "Cancelled")
            elif command.process:
                self._watch(command)
            elif self._now() > command.delivery_ends:
                self._end(command, "TimedOut", "DeliveryTimedOut")
            elif self.agent_is_up and len(self.running) < CONCURRENT_COMMANDS:
                self._start(command)

    def _start(self, command):
        script = self.folder / f"{command.id}.sh"
        script.write_text(command.script)
        script.chmod(0o700)
        with (
            script.with_suffix(".out").open("wb") as stdout,
            script.with_suffix(".err").open("wb") as stderr,
        ):
            command.process = subprocess.Popen(
                [*self.shell, script],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR": str(self.temporary)},
                start_new_session=True,
            )
        command.execution_ends = self._now() + command.execution_seconds

    def _watch(self, command):
        status = command.process.poll()
        if status is None:
            if self._now() > command.execution_ends:
                command.exit_status = 137
                self._end(command, "TimedOut", "ExecutionTimedOut")
            return
        command.process = None
        if status == REBOOT_REQUEST:
            self.reboot(60)
            return
        command.exit_status = status
        command.stdout = (self.folder / f"{command.id}.out").read_text(errors="replace")
        command.stderr = (self.folder / f"{command.id}.err").read_text(errors="replace")
        if status:
            command.stderr += f"failed to run commands: exit status {status}"
        command.status = command.details = "Failed" if status else "Success"

    def _end(self, command, status, details):
        if command.process:
            self._kill(command)
        command.status, command.details = status, details

    def _kill(self, command):
        with suppress(ProcessLookupError):
            os.killpg(command.process.pid, signal.SIGKILL)
        command.process.wait()
        command.process = None
