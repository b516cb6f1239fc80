"""The stages of the user data that make a booted machine one of the lab's hosts."""

from __future__ import annotations

import time

from agent import by_hand, configuration, ssm_agent, store
from agent.converge import NEEDS_REBOOT, UNSUPPORTED, Outcome
from agent.errors import AgentError
from agent.machine import Machine
from agent.reply import await_reply

SERVER_NAME = "server.tfb"
STARTUP_WAIT_SECONDS = 10


def adopt(machine: Machine, role: str, tuning: str, server_address: str) -> None:
    """First boot: stores the configuration, and applies all of it but the server."""
    machine.claim(role, server_address, deployed=True)
    configuration.keep(machine, configuration.catalog(machine)["configurations"][tuning])
    by_hand.install(machine)
    _report(configuration.apply_tunings(machine), unmet=(UNSUPPORTED,))


def boot(machine: Machine) -> None:
    """Every later boot: applies the stored configuration and reads it back."""
    _name_the_server(machine)
    outcomes = configuration.apply(machine)
    _report(outcomes, unmet=(UNSUPPORTED, NEEDS_REBOOT))


def reach(machine: Machine, server_seconds: int, *, ssm: bool) -> None:
    """Returns once this host can be measured. A client gives its server `server_seconds`."""
    if ssm:
        ssm_agent.await_running(machine)
    if machine.identity["role"] == "client":
        stock = configuration.catalog(machine)["configurations"]["stock"]["server"]
        assert stock
        await_reply(SERVER_NAME, stock["recipe"], server_seconds)


def has_started(machine: Machine) -> bool:
    """Waits a little for a start-up that is under way, since asking again over SSM is slow."""
    deadline = time.monotonic() + STARTUP_WAIT_SECONDS
    while True:
        state = machine.attempt("systemctl", "is-system-running").stdout.strip()
        if state not in ("initializing", "starting") or time.monotonic() > deadline:
            return state in ("running", "degraded")
        time.sleep(0.5)


def _report(outcomes: list[Outcome], unmet: tuple[str, ...]) -> None:
    by_hand.print_outcomes(outcomes)
    configuration.raise_failures(outcomes)
    # The deploy's outputs promise the kernel parameters, so here their absence is a failure.
    for each in outcomes:
        has_no_selinux = (each.name, each.status) == ("boot.selinux", UNSUPPORTED)
        if each.name.startswith("boot.") and each.status in unmet and not has_no_selinux:
            raise AgentError(f"{each.name} did not reach the kernel's command line: {each.detail}")


def _name_the_server(machine: Machine) -> None:
    """Add the server to /etc/hosts on every boot, since Debian's cloud-init rewrites it."""
    path = machine.path("/etc/hosts")
    kept = [line for line in path.read_text().splitlines() if SERVER_NAME not in line.split()]
    address = machine.identity["server_address"] or "127.0.0.1"
    store.write_text(path, "\n".join([*kept, f"{address} {SERVER_NAME}\n"]))
