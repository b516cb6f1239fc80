"""The one stored configuration that a host converges on, which a run covers while it lasts."""

from __future__ import annotations

from pathlib import Path
from typing import cast

from agent import pristine, private, store
from agent.converge import FAILED, Outcome, converge
from agent.errors import AgentError
from agent.machine import Machine
from agent.messages import Catalog, Configuration
from agent.server import stop_server
from agent.servers import server_for

UNTOUCHED: Configuration = {"name": "stock", "tunings": {}, "server": None}


def catalog(machine: Machine) -> Catalog:
    """The sets and steps, which the bundle carries as JSON since Python 3.9 reads no TOML."""
    return cast(Catalog, store.load(machine.home / "src/catalog.json"))


def in_force(machine: Machine) -> Configuration:
    stored = store.load(_cover(machine)) or store.load(_resting(machine))
    return cast(Configuration, stored) if stored else UNTOUCHED


def is_covered(machine: Machine) -> bool:
    return _cover(machine).exists()


def keep(machine: Machine, configuration: Configuration) -> None:
    store.save(_resting(machine), configuration)
    uncover(machine)


def cover(machine: Machine, configuration: Configuration) -> None:
    store.save(_cover(machine), configuration, mode=0o600)  # A recipe may hold secrets.


def uncover(machine: Machine) -> None:
    _cover(machine).unlink(missing_ok=True)
    private.remove_all(machine)
    pristine.remove_spares(machine)


def apply_tunings(machine: Machine) -> list[Outcome]:
    """Stops the server too: audit and congestion control reach only a process started later."""
    stop_server(machine)
    return converge(machine, in_force(machine)["tunings"])


def apply(machine: Machine) -> list[Outcome]:
    outcomes = apply_tunings(machine)
    if wanted := in_force(machine)["server"]:
        server = server_for(machine, wanted["recipe"])
        outcomes += [] if server.lasts_one_trial else server.start(wanted["options"])
    return outcomes


def raise_failures(outcomes: list[Outcome]) -> None:
    failures = [f"{each.name}: {each.detail}" for each in outcomes if each.status == FAILED]
    if failures:
        raise AgentError("; ".join(failures))


def _resting(machine: Machine) -> Path:
    return machine.state / "configuration.json"


def _cover(machine: Machine) -> Path:
    return machine.state / "run-configuration.json"
