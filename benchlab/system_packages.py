"""Installs what the operator's own machine lacks, with the agent's package code."""

from collections.abc import Mapping

from benchlab.agents import ask_local_agent


def require(packages: Mapping[str, str]) -> None:
    """Each key is a command or an absolute path, and its value the package that holds it."""
    ask_local_agent("packages", {"named": dict(packages)})


def require_lab_packages() -> list[str]:
    """Installs what a host needs. Returns notices about what it can do without."""
    return list(ask_local_agent("packages", {})["notices"])
