"""Puts a borrowed host back when the run that tuned it has gone silent.

It is started for a run and removed when the host is back. Under systemd it outlasts a reboot.
"""

from __future__ import annotations

import sys
import time

from agent import configuration, lease, store
from agent.converge import FAILED, NEEDS_REBOOT, Outcome, converge
from agent.daemons import Daemon
from agent.errors import AgentError
from agent.machine import Machine

NAME = "watchdog"
UNIT = f"benchlab-{NAME}.service"
UNIT_FILE = f"/etc/systemd/system/{UNIT}"
UNIT_TEXT = """[Unit]
Description=Put this host back if its benchlab run goes silent
# A slow boot or shutdown, during which the run cannot log in, must not count as silence.
After=network.target ssh.service sshd.service systemd-user-sessions.service

[Service]
ExecStart={command}
Restart=on-failure
RestartSec=30
# A program that it has started again for the host must outlive it.
KillMode=process

[Install]
WantedBy=multi-user.target
"""
START = "import sys; sys.path[:0] = [sys.argv[2] + '/src']; import agent.__main__ as m; m.main()"
LOOK_SECONDS = 5
ATTEMPTS = 3


def start(machine: Machine) -> None:
    """The caller holds the agent's lock, so an earlier watchdog is not cut off at its work."""
    argv = [sys.executable, "-I", "-u", "-c", START, "--home", str(machine.home), NAME]
    if not machine.has_systemd:
        Daemon(machine, NAME).start(argv)
        return
    command = " ".join(f'"{word}"' for word in argv)
    store.write_text(machine.path(UNIT_FILE), UNIT_TEXT.format(command=command))
    machine.run("systemctl", "enable", UNIT)  # This also makes systemd read the file.
    machine.run("systemctl", "restart", UNIT)


def stop(machine: Machine) -> None:
    Daemon(machine, NAME).stop()
    _remove_unit(machine)


def watch(machine: Machine) -> None:
    """Returns when the host has been put back, or is rebooting for that."""
    while True:
        _await_silence(machine)
        with machine.locked():
            if lease.is_given_up(machine) and _put_back(machine):
                return


def _await_silence(machine: Machine) -> None:
    """Counts from this process's start, so the time that a reboot takes is not held against a run.

    It does not use the time of day, which can jump when a host sets its clock.
    """
    seen, since = lease.current(machine), time.monotonic()
    while not lease.is_given_up(machine):
        time.sleep(LOOK_SECONDS)
        now = lease.current(machine)
        if now != seen:
            seen, since = now, time.monotonic()
        elif seen and time.monotonic() - since >= seen["silence_seconds"]:
            lease.give_up(machine, seen)


def _put_back(machine: Machine) -> bool:
    """Return False if another run took the host meanwhile, and now has to be watched."""
    print("The run that had this host has gone silent. Putting the host back.")
    statuses = {each.status for each in _restore(machine)}
    # Only once: parameters that one reboot did not put back would cause reboots without end.
    if NEEDS_REBOOT in statuses and machine.has_systemd and lease.note_reboot(machine):
        print("Rebooting into the host's own kernel parameters.")
        machine.run("systemctl", "--no-block", "reboot")
        return True
    if not lease.drop_if_given_up(machine):
        return False
    _remove_unit(machine)
    return True


def _restore(machine: Machine) -> list[Outcome]:
    configuration.uncover(machine)
    for _ in range(ATTEMPTS):
        try:
            outcomes = configuration.apply(machine)
        except (AgentError, OSError) as error:
            # A server that cannot be stopped must not keep the firewall off.
            outcomes = [Outcome("server", FAILED, str(error))]
            outcomes += converge(machine, configuration.in_force(machine)["tunings"])
        for each in outcomes:
            print(f"{each.name}: {each.status}, {each.detail}")
        if all(each.status != FAILED for each in outcomes):
            break
        time.sleep(LOOK_SECONDS)
    return outcomes


def _remove_unit(machine: Machine) -> None:
    """A watchdog that is running goes on to its end."""
    # A local lab shares /etc with its machine, which another run may have borrowed.
    if machine.has_systemd and machine.path(UNIT_FILE).exists():
        machine.run("systemctl", "disable", "--no-reload", UNIT)
        machine.path(UNIT_FILE).unlink()
        machine.run("systemctl", "daemon-reload")
