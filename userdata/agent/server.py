"""Starts the server under test from its recipe and options."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agent.converge import APPLIED, UNSUPPORTED, Outcome
from agent.daemons import Daemon
from agent.errors import AgentError
from agent.machine import Machine, complaint
from agent.nic import Nic
from agent.reply import PORT, await_reply

START_SECONDS = 60
LAUNCHER_OPTIONS = {"workers": ("all", "half"), "seccomp": ("off", "on")}


class Server:
    def __init__(self, machine: Machine, recipe: Mapping[str, Any]) -> None:
        self.machine = machine
        self.recipe = recipe
        self.daemon = Daemon(machine, "server")
        self._options = {**LAUNCHER_OPTIONS, **recipe["options"]}

    def start(self, options: Mapping[str, str]) -> list[Outcome]:
        """Options that this host cannot give are left at their defaults, and reported."""
        refused = self.refusals(options)
        self.daemon.start(self.command({k: v for k, v in options.items() if k not in refused}))
        await_reply("127.0.0.1", self.recipe, START_SECONDS, self.check_alive)
        return [
            Outcome(f"server.{name}", UNSUPPORTED, refused[name])
            if name in refused
            else Outcome(f"server.{name}", APPLIED, value)
            for name, value in options.items()
        ]

    def defaults(self) -> dict[str, str]:
        return {name: next(iter(choices)) for name, choices in self._options.items()}

    def check_alive(self) -> None:
        if self.daemon.pid() is None:
            raise AgentError(f"the server exited: {self.daemon.last_words() or 'it said nothing'}")

    def command(self, options: Mapping[str, str]) -> list[str]:
        cpus = len(os.sched_getaffinity(0))
        words = {
            "bin": shlex.quote(str(self.machine.home / "bin")),
            "port": PORT,
            "workers": max(cpus // 2, 1) if options.get("workers") == "half" else cpus,
        }
        for name, choices in self.recipe["options"].items():
            words[name] = choices[options.get(name, next(iter(choices)))]
        argv = shlex.split(self.recipe["run"].format(**words))
        if options.get("seccomp") == "on":
            return [sys.executable, "-I", str(Path(__file__).with_name("launch.py")), *argv]
        return argv

    def unknown(self, options: Mapping[str, str]) -> dict[str, str]:
        return {
            name: f"the server's recipe has no {name} = {value}; "
            f"choose from {', '.join(self._options.get(name, self._options))}"
            for name, value in options.items()
            if value not in self._options.get(name, ())
        }

    def refusals(self, options: Mapping[str, str]) -> dict[str, str]:
        refused = self.unknown(options)
        if options.get("steering") == "on" and (reason := self._steering_would_starve()):
            refused["steering"] = reason
        rest = {name: value for name, value in options.items() if name not in refused}
        if self._probe(rest):
            accepted: dict[str, str] = {}
            for name, value in rest.items():
                if reason := self._probe({**accepted, name: value}):
                    refused[name] = reason
                else:
                    accepted[name] = value
        return refused

    def _probe(self, options: Mapping[str, str]) -> str | None:
        """Why the server would not run exactly as asked; a silent fallback would mislabel it."""
        if not self.recipe["probe"]:
            return None
        done = self.machine.attempt(*self.command(options), self.recipe["probe"])
        return complaint(done) if done.returncode else None

    def _steering_would_starve(self) -> str | None:
        nic, cpus = Nic(self.machine), len(os.sched_getaffinity(0))
        if nic.is_virtual or nic.queues("rx") >= cpus:
            return None
        return f"{nic.queues('rx')} queues for {cpus} CPUs would leave workers with no connections"
