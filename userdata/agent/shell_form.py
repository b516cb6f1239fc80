"""Tunings as shell, for `benchlab export`. Nothing here touches a host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent import packages
from agent.converge import in_order
from agent.machine import Machine


def shell_form(
    machine: Machine, wanted: Mapping[str, Any], host: Mapping[str, Any]
) -> dict[str, Any]:
    """`host` is the facts of the one that was measured."""
    tunings = in_order(machine, wanted)
    for tuning in tunings:
        tuning.check_value(wanted[tuning.name])
    tools = sorted({tool for tuning in tunings for tool in tuning.tools})
    needs = [
        need for need in (*packages.TO_TUNE, *packages.TO_TUNE_HOST_WIDE) if need.proof in tools
    ]
    return {
        "checks": list(dict.fromkeys(filter(None, (each.shell_check(host) for each in tunings)))),
        "commands": [tuning.shell(wanted[tuning.name], host) for tuning in tunings],
        "functions": list(dict.fromkeys(filter(None, (each.shell_functions for each in tunings)))),
        "tools": tools,
        "packages": {"apt": [need.apt for need in needs], "dnf": [need.dnf for need in needs]},
    }
