"""AWS's SSM agent, the lab's control channel. Amazon Linux has it; Debian does not."""

from __future__ import annotations

import platform
import tempfile
import time

from agent.errors import AgentError
from agent.machine import ARCHITECTURES, Machine
from agent.package_manager import PackageManager

UNITS = ("amazon-ssm-agent.service", "snap.amazon-ssm-agent.amazon-ssm-agent.service")
START_SECONDS = 120


def install(machine: Machine, folder_url: str) -> None:
    if _unit(machine) is None:
        manager = PackageManager(machine)
        system, suffix = ("linux", "rpm") if manager.name == "dnf" else ("debian", "deb")
        name = f"amazon-ssm-agent.{suffix}"
        url = f"{folder_url.rstrip('/')}/{system}_{ARCHITECTURES[platform.machine()]}/{name}"
        with tempfile.TemporaryDirectory() as folder:
            retries = ("--retry", "5", "--retry-all-errors", "--connect-timeout", "10")
            machine.run("curl", "-fsS", *retries, "-o", f"{folder}/{name}", url, timeout=600)
            manager.install([f"{folder}/{name}"])
    machine.run("systemctl", "enable", _unit(machine) or UNITS[0])


def await_running(machine: Machine) -> None:
    unit = _unit(machine) or UNITS[0]
    deadline = time.monotonic() + START_SECONDS
    while machine.attempt("systemctl", "is-active", unit).returncode:
        if time.monotonic() > deadline:
            raise AgentError(f"{unit} is not running, so the lab could not be controlled")
        time.sleep(2)


def _unit(machine: Machine) -> str | None:
    return next((u for u in UNITS if machine.attempt("systemctl", "cat", u).returncode == 0), None)
