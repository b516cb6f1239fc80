from __future__ import annotations

import re
from typing import Any

from agent.errors import AgentError, Unsupported
from agent.tunings.base import Tuning


class Sysctl(Tuning):
    """Any sysctl, such as sysctl.net.core.busy_poll."""

    name = "sysctl.*"

    @property
    def _file(self) -> str:
        if not re.fullmatch(r"sysctl(\.[\w-]+)+", self.name):
            raise AgentError("not a sysctl's name; write it as in sysctl.net.core.busy_poll")
        return "/proc/sys/" + "/".join(self.name.split(".")[1:])

    def check_allowed(self) -> None:
        # A network namespace hides the host-wide ones under net., or makes them read-only.
        if not (self.name.startswith("sysctl.net.") and self.machine.path(self._file).exists()):
            super().check_allowed()

    def read(self) -> str:
        if not self.machine.path(self._file).exists():
            raise Unsupported("this kernel has no such sysctl")
        return " ".join(self.machine.read(self._file).split())

    def target(self, value: Any) -> str:
        return " ".join(str(int(value) if isinstance(value, bool) else value).split())

    def write(self, state: str) -> None:
        self.machine.write(self._file, state)
