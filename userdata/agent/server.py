"""Starts the server under test from its recipe and options."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import socket
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from agent import container, dpdk_binding, pristine, private, scheduling, store, supervise
from agent.container import IMAGE_RECORD, Container
from agent.converge import APPLIED, UNSUPPORTED, Outcome
from agent.daemons import Bind, Daemon
from agent.errors import AgentError, ProgramFailed
from agent.machine import NOBODY, Machine, complaint, is_real_root
from agent.messages import Recipe, TrialResult
from agent.protocols import protocol_of
from agent.reply import PORT
from agent.server_build import folder_of
from agent.tunings.spreading import receiving_cpus

START_SECONDS = 60
QUIET_SECONDS = 3
GUARD = "guard"
LAUNCHER_OPTIONS = {
    "workers": ("all", "half"),
    "seccomp": ("off", "on"),
    "scheduler": ("normal", "fifo"),
}
STEERED_BY_CPU = {"steering": "on", "socket": "by-cpu"}
PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
# It may read what root can, since an interpreter or the build may lie in root's home.
AS_NOBODY = (
    *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
)


class ServerExited(ProgramFailed):
    pass


class Slot(NamedTuple):
    """Sets one of several running servers apart. A server that runs alone has number 0."""

    number: int = 0
    spare: int = 0
    """Which copy of its files it gets. The first instance of a build has the build itself."""

    @property
    def port(self) -> int:
        return PORT + self.number

    @property
    def suffix(self) -> str:
        return f"-{self.number}" if self.number else ""


ALONE = Slot()


def post_guard(machine: Machine) -> None:
    """Start a process that waits for our lock, and so stops every server if the call dies."""
    code = str(Path(__file__).parents[1])
    call = [sys.executable, "-m", "agent", "--home", str(machine.home), "stop-server"]
    Daemon(machine, GUARD).start(["env", "-C", code, *call], privileged=True)


def stop_server(machine: Machine) -> None:
    Daemon(machine, "server").stop()
    if logs := list(machine.state.glob("server-*.log")):
        # All at once, since each may take seconds to end.
        with ThreadPoolExecutor(len(logs)) as pool:
            list(pool.map(Daemon.stop, [Daemon(machine, log.stem) for log in logs]))
        for log in logs:
            log.unlink()
    Container(machine).stop()
    dpdk_binding.unbind(machine)
    # Last, since this may be the guard itself.
    if (guard := Daemon(machine, GUARD)).log.exists():
        guard.log.unlink()
        guard.stop()


class Server:
    is_privileged = False
    lasts_one_trial = False
    built_in_name = ""
    """The lab's own server of this kind. A run may store what its probe command prints."""

    def __init__(self, machine: Machine, recipe: Recipe, slot: Slot = ALONE) -> None:
        self.machine = machine
        self.recipe = recipe
        self.slot = slot
        self.daemon: Daemon | Container = (
            Container(machine) if recipe["image"] else Daemon(machine, f"server{slot.suffix}")
        )
        self._pid = 0
        self.is_supervised = bool(recipe["digest"])
        dockers = container.OPTIONS if recipe["image"] else {}
        self._options = {**LAUNCHER_OPTIONS, **dockers, **recipe["options"]}
        if "{workers}" not in recipe["run"]:
            del self._options["workers"]

    def start(self, options: Mapping[str, str], address: str = "127.0.0.1") -> list[Outcome]:
        """Options that this host cannot give are left at their defaults, and reported."""
        refused = self._refusals(options)
        taken = {name: value for name, value in options.items() if name not in refused}
        self._launch(taken, address)
        self._settle(taken)
        if taken.get("scheduler") == "fifo":
            scheduling.make_real_time(self.processes)
        return [
            Outcome(f"server.{name}", UNSUPPORTED, refused[name])
            if name in refused
            else Outcome(f"server.{name}", APPLIED, value)
            for name, value in options.items()
        ]

    def _launch(self, taken: Mapping[str, str], address: str) -> None:
        self._start_daemon(taken)
        port = self.slot.port
        remedy = f"it must listen on port {port} of every address, not only of localhost"
        protocol = protocol_of(self.machine, self.recipe, taken, port)
        protocol.await_reply(address, START_SECONDS, self._check_starting, remedy=remedy)
        if self.is_supervised:
            # One worker answers while others still load, and would get every connection.
            supervise.await_quiet(self._pid, QUIET_SECONDS)

    def _check_starting(self) -> None:
        self.check_alive()
        if self.slot.number:
            with socket.socket() as probe:
                probe.settimeout(1)
                if probe.connect_ex(("127.0.0.1", PORT)) == 0:
                    raise AgentError(f"it listens on {PORT}, and not on the port that it is given")

    def _settle(self, taken: Mapping[str, str]) -> None:
        """Bring the host to the state that a trial starts from, once the server answers."""

    def _start_daemon(self, taken: Mapping[str, str]) -> None:
        if isinstance(self.daemon, Container):
            image = store.load(folder_of(self.machine, self.recipe) / IMAGE_RECORD)
            user = self.recipe["user"] or image["user"]
            self.daemon.start(image["id"], user, shlex.split(self._filled(taken)), taken)
        else:
            bind = self._restore_files() if self.is_supervised else None
            self.daemon.start(self.command(taken), privileged=self.is_privileged, bind=bind)
        self._pid = self.daemon.pid() or 0  # Asking systemd starts a program, so not under load.

    def _restore_files(self) -> Bind | None:
        """Restore the build, so that no trial meets a database or cache of an earlier one."""
        folder = folder_of(self.machine, self.recipe).resolve()
        shutil.rmtree(self._temporary_folder(), ignore_errors=True)
        if self.slot.spare:
            return Bind(pristine.restore_spare(self.machine, folder, self.slot.spare), folder)
        pristine.restore(self.machine, folder)
        return None

    def _temporary_folder(self) -> Path:
        folder = self.machine.home / f"tmp{self.slot.suffix}"
        folder.mkdir(mode=0o700, exist_ok=True)
        private.give_to_server(folder)
        return folder

    def environment(self) -> list[str]:
        """Return the variables that this kind of server needs, as NAME=VALUE."""
        return []

    def final_report(self) -> TrialResult:
        """Return what a server that lasts only one trial adds to that trial's result."""
        return {}

    def defaults(self) -> dict[str, str]:
        return {name: next(iter(choices)) for name, choices in self._options.items()}

    def check_alive(self) -> None:
        if self.daemon.pid() is None:
            raise ServerExited("the server exited", self.daemon.last_lines())

    def processes(self) -> list[int]:
        """Return the server's process ids, beginning with the one that was started."""
        pid = self._pid
        return [pid, *supervise.descendants(pid)] if pid and self.is_supervised else [pid]

    def before_profile(self) -> None:
        """Lets a runtime write down the names of the code that it has compiled."""
        if script := self.recipe["before_profile"]:
            shell = str(private.folder(self.machine) / "run.sh")
            pids = [pid for pid in self.processes()[1:] if shell not in supervise.arguments(pid)]
            argv = ["env", f"SERVER_PIDS={' '.join(map(str, pids))}"]
            argv += self._shell("before-profile", f"set -e\n{script}")
            done = self.machine.attempt(*self._in_its_folder(argv, is_apart=True))
            if done.returncode:
                raise ProgramFailed("before_profile failed", [complaint(done)])

    def command(self, options: Mapping[str, str], *, probing: bool = False) -> list[str]:
        line = f"{self._filled(options)} {self.recipe['probe'] if probing else ''}".strip()
        argv = self._shell("run", line) if self.is_supervised else shlex.split(line)
        if options.get("seccomp") == "on":
            argv = [sys.executable, "-I", str(Path(__file__).with_name("launch.py")), *argv]
        return self._in_its_folder(argv, is_apart=probing) if self.is_supervised else argv

    def _shell(self, name: str, script: str) -> list[str]:
        """The script is in a file, since any user can read a command line."""
        for_server = not self.is_privileged
        return ["sh", private.write(self.machine, f"{name}.sh", script, for_server=for_server)]

    def _filled(self, options: Mapping[str, str]) -> str:
        cpus = len(os.sched_getaffinity(0))
        shares = {"all": cpus, "half": max(cpus // 2, 1)}
        workers = options.get("workers", "all")
        words = {
            "bin": shlex.quote(str(self.machine.home / "bin")),
            "port": str(self.slot.port),
            "workers": str(shares.get(workers, workers)),
        }
        for name, choices in self.recipe["options"].items():
            words[name] = choices[options.get(name, next(iter(choices)))]
        return PLACEHOLDER.sub(lambda found: words[found[1]], self.recipe["run"])

    def _in_its_folder(self, argv: list[str], *, is_apart: bool) -> list[str]:
        """Wrap a command to run in the server's folder, as the server's user.

        `is_apart` means that it runs outside the daemon, which systemd already runs as nobody.
        """
        folder = str(folder_of(self.machine, self.recipe).resolve())
        # Nothing else of the agent's environment, which locally is the operator's.
        variables = {
            "PATH": self.machine.search_path,
            "HOME": folder,
            "TMPDIR": self._temporary_folder(),
            "PORT": self.slot.port,
            "LANG": "C.UTF-8",
        }
        settings = [f"{name}={value}" for name, value in variables.items()]
        argv = ["env", "-i", *settings, *self.environment(), *argv]
        if is_real_root() and not self.is_privileged and (is_apart or not self.machine.has_systemd):
            argv = [*AS_NOBODY, *argv]
        return [sys.executable, "-I", supervise.__file__, folder, *argv]

    def unknown(self, options: Mapping[str, str]) -> dict[str, str]:
        return {
            name: f"the server's recipe has no {name} = {value}; choose from "
            + ", ".join(self._options[name])
            if name in self._options
            else f"it needs the server's help, and the recipe has no option {name}"
            for name, value in options.items()
            if value not in self._options.get(name, ())
        }

    def refusals(self, options: Mapping[str, str]) -> dict[str, str]:
        """Return why this host cannot give each refused option. No server may be running."""
        return self._refusals(options)

    def _refusals(self, options: Mapping[str, str]) -> dict[str, str]:
        refused = self.unknown(options)
        known = {name: value for name, value in options.items() if name not in refused}
        for name, _ in known.items() & STEERED_BY_CPU.items():
            if reason := self._steering_would_starve():
                refused[name] = reason
        refused |= self._own_refusals(known)
        if options.get("scheduler") == "fifo" and (reason := scheduling.obstacle(self.machine)):
            refused["scheduler"] = reason
        if isinstance(self.daemon, Container):
            refused |= self.daemon.refusals(options)
        rest = {name: value for name, value in options.items() if name not in refused}
        if self._run_probe_command(rest):
            accepted: dict[str, str] = {}
            for name, value in rest.items():
                if reason := self._run_probe_command({**accepted, name: value}):
                    refused[name] = reason
                else:
                    accepted[name] = value
        return refused

    def _own_refusals(self, options: Mapping[str, str]) -> dict[str, str]:
        """Return the refusals that belong to this kind of server, among known options."""
        return {}

    def _run_probe_command(self, options: Mapping[str, str]) -> str | None:
        """Return why the server would not run as asked; a silent fallback would mislabel it."""
        if not self.recipe["probe"]:
            return None
        done = self.machine.attempt(*self.command(options, probing=True))
        if done.returncode == 0:
            return None
        # The reason is stored in the run, and what the user's server prints may hold secrets.
        is_public = self.recipe["name"] == self.built_in_name or not self.is_supervised
        return complaint(done) if is_public else "the server's probe refused it"

    def _steering_would_starve(self) -> str | None:
        receiving, cpus = receiving_cpus(self.machine), len(os.sched_getaffinity(0))
        if receiving >= cpus:
            return None
        return f"packets reach only {receiving} of {cpus} CPUs, which would leave workers idle"
