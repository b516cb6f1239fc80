"""A server from an image, on the host's network."""

from __future__ import annotations

import contextlib
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from agent import store
from agent.daemons import LAST_LINES, ProcessRecord, last_lines
from agent.docker_engine import CONTAINER_NAME as NAME
from agent.docker_engine import Engine
from agent.errors import AgentError
from agent.machine import ARCHITECTURES, NOBODY, Machine
from agent.messages import Recipe
from agent.reply import PORT

IMAGE_RECORD = "image.json"
# The first value of each is what Docker does unasked.
OPTIONS = {
    "seccomp": ("on", "off"),
    "docker_iptables": ("on", "off"),
    "docker_daemon": ("running", "stopped"),
}
FETCH_SECONDS = 2400


def fetch_image(machine: Machine, recipe: Recipe, archive: Path) -> dict[str, str]:
    """Return the image's id, which no later push can move, and its user."""
    engine = Engine(machine)
    engine.install()
    engine.start()
    try:
        records = machine.home.glob(f"servers/*/*/{IMAGE_RECORD}")
        engine.keep_only([store.load(record)["id"] for record in records])
        name = recipe["image"]
        assert name
        if recipe["image_from"] == "registry":
            engine.docker("pull", "--quiet", name, timeout=FETCH_SECONDS)
        else:
            said = engine.docker("load", "--quiet", "--input", str(archive), timeout=FETCH_SECONDS)
            name, *others = re.findall(r"^Loaded image(?: ID)?: (\S+)", said, re.M) or [""]
            if not name or len({_inspect(engine, each)[0] for each in (name, *others)}) > 1:
                raise AgentError("the file must hold exactly one image, as from docker save NAME")
        identity, architecture, user = _inspect(engine, name)
    finally:
        engine.stop()
    if architecture != (needed := ARCHITECTURES[platform.machine()]):
        raise AgentError(
            f"the image is for {architecture}; build it with --platform linux/{needed}"
        )
    return {"id": identity, "user": user}


def _inspect(engine: Engine, name: str) -> list[str]:
    # Newer engines leave out a user that is not set.
    fields = '{{.Id}},{{.Architecture}},{{or (index .Config "User") ""}}'
    return engine.docker("image", "inspect", "--format", fields, name).split(",", 2)


class Container:
    """A container with the same interface as a Daemon."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.engine = machine, Engine(machine)
        self._process = ProcessRecord(machine, "container")

    def refusals(self, options: Mapping[str, str]) -> dict[str, str]:
        reason = "this host's Docker is not the lab's own, so it is left as it is"
        return {
            name: reason
            for name in ("docker_iptables", "docker_daemon")
            if options.get(name) == OPTIONS[name][1] and not self.engine.is_ours
        }

    def start(
        self, image: str, user: str, arguments: Sequence[str], options: Mapping[str, str]
    ) -> None:
        self.stop()
        self._process.keep(0)
        is_alone = options.get("docker_daemon") == "stopped"
        self.engine.start(iptables=options.get("docker_iptables") != "off", live_restore=is_alone)
        self.machine.attempt("docker", "rm", "--force", "--volumes", NAME)
        self.engine.docker(
            *("run", "--detach", f"--name={NAME}", "--network=host", f"--env=PORT={PORT}"),
            *(f"--user={user or f'{NOBODY}:{NOBODY}'}", "--ulimit=memlock=-1"),
            *("--log-driver=json-file", "--log-opt=max-size=10m"),
            *(["--security-opt=seccomp=unconfined"] if options.get("seccomp") == "off" else []),
            *(image, *arguments),
        )
        self._process.keep(int(self.engine.docker("inspect", "--format={{.State.Pid}}", NAME)))
        if is_alone:
            self.engine.sleep()

    def pid(self) -> int | None:
        return self._process.pid()

    def stop(self) -> None:
        if not self._process.path.exists():
            return
        if self.pid():
            self.engine.wake()  # Only the daemon can end the shim that outlived it.
        self.machine.attempt("docker", "rm", "--force", "--volumes", NAME)
        self.engine.stop()
        self._process.path.unlink()

    def last_lines(self) -> list[str]:
        with contextlib.suppress(AgentError):
            self.engine.wake()
        said = self.machine.attempt("sh", "-c", f"docker logs --tail {LAST_LINES} {NAME} 2>&1")
        log = self.machine.state / "container.log"
        store.write_text(log, "" if said.returncode else said.stdout, mode=0o600)
        return last_lines(log)
