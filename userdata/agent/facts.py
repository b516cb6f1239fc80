"""What a run records about a host."""

from __future__ import annotations

import os
import platform
import re
from typing import Any

from agent import cpus
from agent.machine import Machine
from agent.nic import Nic


def os_name(machine: Machine) -> str:
    found = re.search(r'^PRETTY_NAME="?([^"\n]*)', machine.read("/etc/os-release"), re.M)
    return found[1] if found else "Linux"


def vulnerabilities(machine: Machine) -> dict[str, str]:
    files = machine.path(f"{cpus.CPU_FOLDER}/vulnerabilities").glob("*")
    return {file.name: file.read_text().strip() for file in sorted(files)}


def gather(machine: Machine) -> dict[str, Any]:
    nic = Nic(machine)
    model = re.search(r"^model name\s*: (.*)", machine.read("/proc/cpuinfo"), re.M)
    product = machine.path("/sys/class/dmi/id/product_name")
    programs = {"twrk": "-v", "tserve": "--version"}
    return {
        "os": os_name(machine),
        "kernel": platform.release(),
        "architecture": platform.machine(),
        "product": product.read_text().strip() if product.exists() else None,
        "cpu_model": model[1] if model else None,
        "cpus": len(os.sched_getaffinity(0)),
        "cores": [cpus.format_list(core) for core in cpus.online_cores(machine)],
        "command_line": machine.read("/proc/cmdline"),
        "vulnerabilities": vulnerabilities(machine),
        "interface": {"name": nic.name, "driver": nic.driver, "queues": nic.queues("rx")},
        "programs": {
            name: machine.run(str(machine.home / "bin" / name), flag).splitlines()[0]
            for name, flag in programs.items()
        },
    }
