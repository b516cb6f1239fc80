"""A host reached over one multiplexed SSH connection."""

import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from benchlab.labs.process_host import ProcessHost

SSH_FAILED = 255
OPTIONS = {
    "BatchMode": "yes",
    "ConnectTimeout": "20",
    "ControlMaster": "auto",
    "ControlPersist": "60",
    # A rebooted host does not close its connections.
    "ServerAliveInterval": "5",
    "ServerAliveCountMax": "6",
}
AS_ROOT = 'if [ "$(id -u)" = 0 ]; then exec "$@"; else exec sudo -n -- "$@"; fi'


class SshHost(ProcessHost):
    def __init__(self, name: str, ssh: Sequence[str], destination: str) -> None:
        self.name = name
        self._ssh = ssh
        self._destination = destination

    def command_line(self, argv: Sequence[str]) -> list[str]:
        remote = shlex.join(["sh", "-c", AS_ROOT, "benchlab", *argv])
        return [*self._ssh, "-T", "--", self._destination, remote]

    def login_shell(self, command: str) -> str:
        """The output of a command run without sudo, which would clear SSH's variables."""
        argv = [*self._ssh, "-nT", "--", self._destination, command]
        return subprocess.run(argv, capture_output=True, text=True).stdout

    def is_unreachable(self, status: int) -> bool:
        return status == SSH_FAILED


@contextmanager
def connect(name: str, destination: str, ssh: Sequence[str] = ("ssh",)) -> Iterator[SshHost]:
    """`ssh` is the client's command, with any options of the lab's own."""
    # Directly under /tmp, since a socket's path may hold only about 100 bytes.
    with TemporaryDirectory(prefix="benchlab-", dir="/tmp") as folder:
        options = {**OPTIONS, "ControlPath": f"{folder}/control"}
        command = [*ssh, *(f"-o{key}={value}" for key, value in options.items())]
        try:
            yield SshHost(name, command, destination)
        finally:
            subprocess.run([*command, "-O", "exit", "--", destination], capture_output=True)
