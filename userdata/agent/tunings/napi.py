from __future__ import annotations

from agent.tunings.base import Count


class InterfaceFile(Count):
    host_wide = False

    @property
    def _file(self) -> str:
        return f"{self.nic.folder}/{self.name.replace('-', '_')}"

    def read(self) -> int:
        return int(self.machine.read(self._file))

    def write(self, state: int) -> None:
        self.machine.write(self._file, str(state))


class DeferredInterrupts(InterfaceFile):
    """How many empty polls pass before a queue's interrupt is enabled again."""

    name = "napi-defer-hard-irqs"


class GroFlushTimeout(InterfaceFile):
    """Nanoseconds until a queue with a deferred interrupt is polled."""

    name = "gro-flush-timeout"
