"""The agent's only way to the kernel's files and to other programs, so tests can stand in."""

from __future__ import annotations

import errno
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agent import store
from agent.errors import AgentError, Unsupported

# As Debian and Docker call them.
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
NOBODY = 65534
REFUSALS = {errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOENT, errno.EOPNOTSUPP}
REFUSAL_PHRASES = ("not supported", "not permitted", "kind is unknown")


class Machine:
    def __init__(self, home: Path, root: Path = Path("/")) -> None:
        self.home = home
        self.root = root
        self.state = home / "state"
        # An ordinary user's PATH lacks the folders of ip, tc and ethtool.
        self.search_path = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"

    @property
    def identity(self) -> dict[str, Any]:
        return store.load(self.state / "host.json")

    def claim(self, role: str, server_address: str, *, deployed: bool = False) -> None:
        """Gives the whole machine to the lab. Until then the agent changes nothing host-wide.

        A `deployed` one was made for the lab, so its spare disks and interfaces are the lab's too.
        """
        identity = {"role": role, "server_address": server_address, "deployed": deployed}
        store.save(self.state / "host.json", identity)

    @property
    def host_wide(self) -> bool:
        return bool(self.identity)

    @property
    def has_systemd(self) -> bool:
        return self.host_wide and self.path("/run/systemd/system").is_dir()

    @property
    def boot_id(self) -> str:
        return self.read("/proc/sys/kernel/random/boot_id")

    def path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def read(self, name: str) -> str:
        with _explained("read", name):
            return self.path(name).read_text(errors="replace").strip()

    def write(self, name: str, text: str) -> None:
        """Writes one of the kernel's files; never makes one."""
        with _explained("write", name):
            descriptor = os.open(self.path(name), os.O_WRONLY | os.O_TRUNC)
            try:
                os.write(descriptor, f"{text}\n".encode())
            finally:
                os.close(descriptor)

    def has(self, command: str) -> bool:
        return shutil.which(command, path=self.search_path) is not None

    def attempt(self, *argv: str, timeout: float = 120) -> subprocess.CompletedProcess[str]:
        environment = {"PATH": self.search_path, "LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"}
        try:
            return subprocess.run(
                argv,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=timeout,
                env={**os.environ, **environment},
            )
        except FileNotFoundError:
            raise Unsupported(f"{argv[0]} is not installed") from None
        except subprocess.TimeoutExpired:
            raise AgentError(f"{argv[0]} did not end within {timeout:.0f} s") from None

    def run(self, *argv: str, timeout: float = 120) -> str:
        done = self.attempt(*argv, timeout=timeout)
        if done.returncode == 0:
            return done.stdout
        reason = complaint(done)
        refused = any(phrase in reason.lower() for phrase in REFUSAL_PHRASES)
        raise (Unsupported if refused else AgentError)(f"{argv[0]}: {reason}")

    @contextmanager
    def locked(self, name: str = "lock") -> Iterator[None]:
        """Keeps a person's `tune` and a run's trial from interleaving."""
        import fcntl  # Not above: the calls that touch no host run on Windows too.

        self.state.mkdir(parents=True, exist_ok=True)
        with (self.state / name).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def complaint(done: subprocess.CompletedProcess[str]) -> str:
    """The end of what a failed program said, as one line."""
    lines = (done.stderr.strip() or done.stdout.strip()).splitlines()
    return " ".join(" ".join(lines[-3:]).split()) or f"exit status {done.returncode}"


@contextmanager
def _explained(action: str, name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = Unsupported if error.errno in REFUSALS else AgentError
        remedy = (
            " (needs root)" if isinstance(error, PermissionError) and not is_real_root() else ""
        )
        raise kind(f"cannot {action} {name}: {error.strerror}{remedy}") from None


def is_real_root() -> bool:
    """Of the machine, and not only of a user namespace."""
    mapping = Path("/proc/self/uid_map")
    return os.geteuid() == 0 and (not mapping.exists() or mapping.read_text().split()[1] == "0")
