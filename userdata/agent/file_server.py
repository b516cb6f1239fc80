"""A server of large files, in the clear, over TLS or over the kernel's TLS."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from agent.errors import AgentError
from agent.files import ktls
from agent.files.served_files import ServedFiles
from agent.machine import Machine
from agent.messages import Recipe
from agent.server import Server
from agent.server_build import folder_of

_KTLS_FAULTS: dict[Path, str | None] = {}
"""The answer for each build, kept because one probe of the host asks for every configuration."""


class FileServer(Server):
    built_in_name = "nginx-files"

    def __init__(self, machine: Machine, recipe: Recipe) -> None:
        super().__init__(machine, recipe)
        self._files = ServedFiles(machine)

    def environment(self) -> list[str]:
        return self._files.environment

    def refusals(self, options: Mapping[str, str]) -> dict[str, str]:
        """Also try kTLS on a connection. A trial does not, since its counters show kTLS."""
        refused = super().refusals(options)
        asks_for_ktls = options.get("transport") == "ktls"
        if asks_for_ktls and "transport" not in refused and (reason := self._ktls_fault()):
            refused["transport"] = reason
        return refused

    def _own_refusals(self, options: Mapping[str, str]) -> dict[str, str]:
        return self._files.refusals(options)

    def _launch(self, taken: Mapping[str, str], address: str) -> None:
        self._files.provide({**self.defaults(), **taken})
        super()._launch(taken, address)

    def _settle(self, taken: Mapping[str, str]) -> None:
        # No trial is played while the host boots, and a busy host would spoil a measurement.
        if not self._is_booting():
            self._files.settle({**self.defaults(), **taken})

    def _is_booting(self) -> bool:
        asked = ("systemctl", "is-system-running")
        return self.machine.has_systemd and self.machine.attempt(*asked).stdout == "starting\n"

    def _ktls_fault(self) -> str | None:
        """Only a connection shows whether the server and its TLS library use kTLS."""
        build = folder_of(self.machine, self.recipe)
        if build not in _KTLS_FAULTS:
            before = ktls.sessions(self.machine)
            try:
                self._launch({"transport": "ktls"}, "127.0.0.1")
                is_used = ktls.sessions(self.machine) > before
                _KTLS_FAULTS[build] = None if is_used else ktls.NOT_USED
            except AgentError as error:
                _KTLS_FAULTS[build] = error.in_full()
            finally:
                self.daemon.stop()
        return _KTLS_FAULTS[build]
