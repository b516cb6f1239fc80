"""One small request and its reply, again and again."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from agent import private, reply
from agent.machine import Machine
from agent.messages import ClientTrialRequest, Recipe
from agent.protocols.base import Protocol

LONGEST_CHECKED_BODY = 1 << 20
MORE_LONE_REQUESTS = 4
CHECK_FLAGS = {"expect": "--expect-file", "shape": "--expect-like"}


class Http(Protocol):
    def __init__(self, machine: Machine, recipe: Recipe, options: Mapping[str, str]) -> None:
        super().__init__(machine, recipe, options)
        self._body: bytes | None = None
        """The body of the last reply to a single request."""
        self._check: str | None = None
        self._script_folder: Path | None = None

    def await_reply(
        self,
        address: str,
        timeout: float,
        check_alive: Callable[[], None] = lambda: None,
        reply_timeout: float = 10,
        remedy: str = reply.BLOCKED,
    ) -> None:
        self._body = reply.await_reply(
            address, self.recipe, timeout, check_alive, reply_timeout, remedy, self.port
        )

    def twrk_arguments(self, address: str, request: ClientTrialRequest) -> list[str]:
        recipe, machine = self.recipe, self.machine
        accepted = ",".join(["2xx", *map(str, recipe["accept_status"])])
        flags = ["--retry-closed", "--accept-status", accepted]
        flags += [word for header in recipe["headers"] for word in ("-H", header)]
        if recipe["method"]:
            flags += ["--method", recipe["method"]]
        if recipe["body"] is not None:
            flags += ["--body-file", private.write(machine, "body", recipe["body"])]
        self._check = self._choose_check(address)
        if self._body is not None and self._check in CHECK_FLAGS:
            # It has been compared with `expect`, and is in the server's own charset.
            flags += [CHECK_FLAGS[self._check], private.write(machine, "expect", self._body)]
        if recipe["script"]:
            self._unpack_script(request["position"])
            assert recipe["script_text"] is not None
            flags += ["-s", private.write(machine, "script.lua", recipe["script_text"])]
        return [*flags, f"http://{address}:{self.port}{recipe['path']}"]

    def twrk_folder(self) -> Path | None:
        return self._script_folder

    def body_check(self) -> str | None:
        return self._check

    def _choose_check(self, address: str) -> str | None:
        """Choose how twrk checks bodies, before the load can make the server's replies wrong."""
        if self.recipe["accept_any_body"]:
            return None
        if self._body is None or len(self._body) > LONGEST_CHECKED_BODY:
            return "impossible"
        if self.recipe["expect"] is not None:
            # A script may ask in the name of other users.
            return "shape" if self.recipe["script"] else "expect"
        bodies = [
            reply.await_reply(address, self.recipe, 10, port=self.port)
            for _ in range(MORE_LONE_REQUESTS)
        ]
        shapes = {reply.shape(body or b"") for body in [self._body, *bodies]}
        return "shape" if len(shapes) == 1 else "impossible"

    def _unpack_script(self, position: int) -> None:
        """Afresh for each trial, since a script can write files too."""
        self._script_folder = private.folder(self.machine) / f"script-{position}"
        shutil.rmtree(self._script_folder, ignore_errors=True)
        self._script_folder.mkdir(mode=0o700)
        archive = private.script_archive(self.machine, self.recipe["name"])
        self.machine.run("tar", "-xzmf", str(archive), "-C", str(self._script_folder))
