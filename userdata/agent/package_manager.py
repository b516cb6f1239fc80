"""apt and dnf, with the retries that a first boot needs."""

from __future__ import annotations

import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from agent.errors import AgentError
from agent.machine import Machine

INSTALL_SECONDS = 900
# On a first boot, the SSM agent's own update or apt's timers may hold the lock for a while.
PAUSES = (2, 5, 10, 20, 30, 60)
# Installing auditctl must not turn auditing on: that would change the untouched host.
AUDIT_UNITS = ("auditd.service", "audit-rules.service")
DNF_INSTALL = ("dnf", "install", "-y", "--setopt=install_weak_deps=False")
APT = ("apt-get", "-q", "-y", "-o", "DPkg::Lock::Timeout=120")
APT_INSTALL = (*APT, "install", "--no-install-recommends")
SETTLED_STATES = ("installed", "not-installed", "config-files")


class PackageManager:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.name = next((name for name in ("dnf", "apt-get") if machine.has(name)), None)
        self._refreshed = False

    def command_for_user(self, packages: Sequence[str]) -> str:
        install = f"sudo {self.name} install -y {shlex.join(packages)}"
        return f"sudo apt-get update && {install}" if self.name == "apt-get" else install

    def has_installed(self, package: str) -> bool:
        if self.name == "dnf":
            return self.machine.attempt("rpm", "--query", "--whatprovides", package).returncode == 0
        query = ("dpkg-query", "--show", "--showformat=${db:Status-Status}", package)
        return bool(self.name) and self.machine.attempt(*query).stdout == "installed"

    def install(self, packages: Sequence[str], pauses: Sequence[float] = PAUSES) -> None:
        self._persist(self._install_once, packages, pauses)

    def install_offered(self, packages: Sequence[str]) -> None:
        """Leaves out what cannot be had, in as few transactions as it can."""
        with suppress(AgentError):
            if self.name == "dnf":
                self._persist(self._install_known, packages, (2,))
            else:
                self.install(packages, pauses=())
            return
        # One bad package fails the whole transaction.
        for package in packages:
            with suppress(AgentError):
                self.install([package], pauses=(2,))

    def finish_interrupted(self) -> None:
        """After a reboot in mid-install, apt refuses all work. dnf carries on by itself."""
        if self.name == "apt-get":
            self._persist(self._repair_once, self._unfinished(), PAUSES)

    def _unfinished(self) -> list[str]:
        listing = "--showformat=${db:Status-Status} ${binary:Package}\n"
        rows = map(str.split, self.machine.run("dpkg-query", "--show", listing).splitlines())
        return [name for state, name in rows if state not in SETTLED_STATES]

    def _persist(
        self,
        action: Callable[[Sequence[str]], None],
        packages: Sequence[str],
        pauses: Sequence[float],
    ) -> None:
        deadline = time.monotonic() + INSTALL_SECONDS
        for pause in [*pauses, None]:
            try:
                action(packages)
                return
            except AgentError as error:
                if pause is None or time.monotonic() > deadline:
                    raise AgentError(f"could not install {' '.join(packages)}: {error}") from None
                time.sleep(pause)

    def _install_once(self, packages: Sequence[str]) -> None:
        if self.name == "dnf":
            self._run(*DNF_INSTALL, *packages)
            return
        self._refresh()
        with self._audit_kept_off(packages):
            self._run(*APT_INSTALL, *packages)

    def _install_known(self, packages: Sequence[str]) -> None:
        # Unless it is strict, dnf skips a name that it does not know.
        self._run(*DNF_INSTALL, "--setopt=strict=0", *packages)

    def _repair_once(self, packages: Sequence[str]) -> None:
        self._refresh()
        with self._audit_kept_off(packages):
            # It fails on what is half unpacked or lacks a dependency, which apt then fetches.
            self.machine.attempt("dpkg", "--configure", "--pending", timeout=INSTALL_SECONDS)
            # apt takes a half-unpacked package for installed, though it may have no files.
            self._run(*APT_INSTALL, "--fix-broken", "--reinstall", *self._unfinished())

    def _refresh(self) -> None:
        # One broken source fails the update, though the others may have all that is needed.
        if not self._refreshed:
            update = self.machine.attempt(*APT, "update", "--error-on=any", timeout=INSTALL_SECONDS)
            self._refreshed = update.returncode == 0

    @contextmanager
    def _audit_kept_off(self, packages: Sequence[str]) -> Iterator[None]:
        quiet_audit = "auditd" in packages and self.machine.path("/run/systemd/system").is_dir()
        if quiet_audit:
            self._run("systemctl", "mask", "--runtime", *AUDIT_UNITS)
        try:
            yield
        finally:
            if quiet_audit:
                self._run("systemctl", "unmask", "--runtime", *AUDIT_UNITS)
                for unit in AUDIT_UNITS:
                    self.machine.attempt("systemctl", "disable", unit)

    def _run(self, *argv: str) -> None:
        self.machine.run(*argv, timeout=INSTALL_SECONDS)
