"""Docker's daemon. If the lab installed it, it runs only while a container does."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from agent import packages, store
from agent.errors import AgentError
from agent.machine import Machine
from agent.messages import Package

UNITS = ("docker.socket", "docker.service", "containerd.service")
SECONDS = 600
CONTAINER_NAME = "benchlab-server"
# Debian 13 has the command in a package of its own, which Debian 12 lacks.
PACKAGES: tuple[Package, ...] = (
    {"apt": "docker.io", "dnf": "docker", "unless": "dockerd"},
    {"apt": "docker-cli", "dnf": None, "unless": "docker"},
)
DROP_RULES = "iptables-save | grep -v -e DOCKER -e docker0 | iptables-restore"


class Engine:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._written = machine.state / "docker-settings.json"
        self._settings = machine.path("/etc/docker/daemon.json")
        self._before = machine.state / "before-docker.json"

    @cached_property
    def is_ours(self) -> bool:
        """The lab installed it, and nobody has enabled, configured or used it since."""
        files = (self._written, self._settings)
        if not all(map(Path.exists, files)) or len(set(map(Path.read_bytes, files))) > 1:
            return False
        if self.machine.attempt("systemctl", "is-enabled", "docker.service").returncode == 0:
            return False
        running = self.machine.attempt("docker", "ps", "--format={{.Names}}").stdout.split()
        return set(running) <= {CONTAINER_NAME}

    def docker(self, *arguments: str, timeout: float = SECONDS) -> str:
        return self.machine.run("docker", *arguments, timeout=timeout).strip()

    def install(self) -> None:
        if not self.machine.has_systemd:
            raise AgentError("a container needs a host of its own; use --on vm, ssh or aws")
        if not self._written.exists():
            if self.machine.has("dockerd"):
                return
            if self.machine.has("containerd") or self._settings.exists():
                raise AgentError(
                    "this host has containerd or Docker's settings, which the lab will not touch; "
                    "install Docker yourself"
                )
            self._configure({})
        elif self.machine.has("dockerd") and self.machine.has("docker"):
            return
        # Started by its package or at boot, it would leave its rules on the untouched host.
        self._systemctl("mask", "--runtime", *UNITS)
        try:
            for package in PACKAGES:
                packages.require_for_server(self.machine, [package])
        finally:
            self._systemctl("unmask", "--runtime", *UNITS)
            self.machine.attempt("systemctl", "disable", *UNITS)

    def start(self, *, iptables: bool = False, live_restore: bool = False) -> None:
        if self.is_ours:
            self.stop()
            settings: dict[str, object] = {"iptables": iptables, "live-restore": live_restore}
            settings |= {"ip6tables": False, "ip-forward": False}
            settings |= {} if iptables else {"bridge": "none"}
            self._configure(settings)
            if iptables:
                store.save(self._before, {"boot": self.machine.boot_id, "tables": self._tables()})
            # Trials can start it more often than its unit allows.
            self.machine.attempt("systemctl", "reset-failed", *UNITS)
        self.wake()

    def wake(self) -> None:
        self._systemctl("start", "docker.service")

    def sleep(self) -> None:
        self._systemctl("stop", *UNITS)

    def stop(self) -> None:
        """Docker leaves its bridge and its rules behind."""
        if not self.is_ours:
            return
        self.sleep()
        before = store.load(self._before)
        if before.get("boot") == self.machine.boot_id:
            self.machine.attempt("ip", "link", "delete", "docker0")
            self.machine.run("sh", "-ec", DROP_RULES)
            for table in set(self._tables()) - set(before["tables"]):
                with suppress(AgentError):
                    self.machine.run("nft", f"delete table {table}")
        self._before.unlink(missing_ok=True)

    def keep_only(self, images: Collection[str]) -> None:
        if self.is_ours:
            for image in set(self.docker("images", "--quiet", "--no-trunc").split()) - set(images):
                self.machine.attempt("docker", "rmi", "--force", image, timeout=SECONDS)

    def _configure(self, settings: Mapping[str, object]) -> None:
        for file in (self._written, self._settings):
            store.write_text(file, json.dumps(settings))

    def _tables(self) -> list[str]:
        """Those that iptables makes."""
        listing = self.machine.run("nft", "list", "tables")
        return re.findall(r"^table (ip6? (?:filter|nat|raw|mangle))$", listing, re.M)

    def _systemctl(self, *arguments: str) -> None:
        self.machine.run("systemctl", *arguments, timeout=SECONDS)
