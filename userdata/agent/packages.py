"""The packages that a host needs, under each distribution's names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from agent.errors import AgentError
from agent.machine import Machine
from agent.messages import Package
from agent.package_manager import PackageManager


class Need(NamedTuple):
    proof: str
    """A command, or an absolute path, that is there once the package is."""
    apt: str
    dnf: str


TO_BUILD = (
    Need("gcc", "gcc", "gcc"),
    Need("make", "make", "make"),
    Need("/usr/include/stdio.h", "libc6-dev", "glibc-devel"),
    Need("/usr/include/liburing.h", "liburing-dev", "liburing-devel"),
    Need("ip", "iproute2", "iproute"),
)
TO_TUNE = (
    Need("ethtool", "ethtool", "ethtool"),
    Need("tc", "iproute2", "iproute-tc"),
    Need("nft", "nftables", "nftables"),
)
TO_TUNE_HOST_WIDE = (Need("auditctl", "auditd", "audit"),)


def _perf(machine: Machine) -> Need:
    series = ".".join(machine.read("/proc/sys/kernel/osrelease").split(".")[:2])
    # Amazon Linux has one perf for each kernel series, and they conflict.
    return Need("perf", "linux-perf", "perf" if series == "6.1" else f"perf{series}")


def _for_twrk(machine: Machine) -> list[Need]:
    """For its scripts, for https:// and for checking compressed bodies. It builds without."""
    folder = "/usr/include" if machine.has("dnf") else "/usr/include/lua5.4"
    return [
        Need(f"{folder}/lauxlib.h", "liblua5.4-dev", "lua-devel"),
        Need("/usr/include/openssl/ssl.h", "libssl-dev", "openssl-devel"),
        Need("/usr/include/zlib.h", "zlib1g-dev", "zlib-devel"),
    ]


def by_hand_tools(machine: Machine) -> list[Need]:
    same_name = ("bpftrace", "htop", "iperf3", "sockperf", "stress-ng")
    return [
        _perf(machine),
        Need("mpstat", "sysstat", "sysstat"),
        Need("ping", "iputils-ping", "iputils"),
        *(Need(name, name, name) for name in same_name),
    ]


def absent(machine: Machine, needs: Sequence[Need]) -> list[Need]:
    def is_there(proof: str) -> bool:
        return machine.path(proof).exists() if proof.startswith("/") else machine.has(proof)

    return [need for need in needs if not is_there(need.proof)]


def require(machine: Machine, needs: Sequence[Need], wishes: Sequence[Need] = ()) -> list[str]:
    """Installs both kinds. Without the right to, a missing wish is only a notice."""
    manager = PackageManager(machine)
    missing = absent(machine, [*needs, *wishes])
    if not missing:
        return []
    if manager.name and os.geteuid() == 0:
        manager.install(_names(manager, missing))
        if still := absent(machine, missing):
            raise AgentError(f"{still[0].proof} is missing, though {manager.name} reported success")
        return []
    names = _names(manager, missing)
    if absent(machine, needs):
        raise AgentError(_lack(manager, names))
    return [_lack(manager, names, "Some tunings need")]


def _lack(manager: PackageManager, names: list[str], who: str = "Missing system packages:") -> str:
    remedy = f"Run: {manager.command_for_user(names)}" if manager.name else "Install them."
    return f"{who} {', '.join(names)}. {remedy}"


def require_for_server(machine: Machine, wanted: Sequence[Package]) -> None:
    manager = PackageManager(machine)
    names = []
    for package in wanted:
        name = package["dnf"] if manager.name == "dnf" else package["apt"]
        # A toolchain may have come from elsewhere than the distribution.
        if name and absent(machine, [Need(package["unless"] or name, name, name)]):
            names += [] if manager.has_installed(name) else [name]
    if names and not (manager.name and os.geteuid() == 0):
        raise AgentError(_lack(manager, names))
    if names:
        manager.install(names, pauses=(2, 10))


def require_all(machine: Machine) -> None:
    require(machine, [*TO_BUILD, *TO_TUNE, *TO_TUNE_HOST_WIDE])


def try_to_install_extras(machine: Machine) -> None:
    """A run goes on without them."""
    if os.geteuid() == 0 and PackageManager(machine).name:
        _try_to_install(machine, [_perf(machine), *_for_twrk(machine)])


def install_tools(machine: Machine) -> list[str]:
    """Installs the tools for working by hand, and returns those that could not be had."""
    tools = by_hand_tools(machine)
    _try_to_install(machine, [*tools, *_for_twrk(machine)])
    return [tool.proof for tool in absent(machine, tools)]


def _try_to_install(machine: Machine, tools: Sequence[Need]) -> None:
    manager = PackageManager(machine)
    if missing := absent(machine, tools):
        manager.install_offered(_names(manager, missing))


def _names(manager: PackageManager, needs: Sequence[Need]) -> list[str]:
    return list(dict.fromkeys(need.dnf if manager.name == "dnf" else need.apt for need in needs))
