"""A server that can be stopped between its slices, so that it takes no CPU from the others."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from agent.server import Server
from agent.supervise import send_signal


class RestingServer:
    """What it had put off, such as a garbage collection, it does in its own next slice."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._pids = server.processes()
        self._may_have_grown = True

    def processes(self) -> list[int]:
        """Return the processes of the resting server, and stop any that it has started.

        A search takes time, so there is one only after it has been awake.
        """
        while self._may_have_grown:
            found = self.server.processes()
            self._may_have_grown = not set(found) <= set(self._pids)
            self._pids = found
            self._signal(signal.SIGSTOP)
        return self._pids

    def rest(self) -> None:
        self.processes()

    @contextmanager
    def awake(self) -> Iterator[None]:
        self._signal(signal.SIGCONT)
        try:
            yield
        finally:
            self._signal(signal.SIGSTOP)
            self._may_have_grown = True

    def _signal(self, number: int) -> None:
        # A supervisor only waits, and must be able to end the rest at any time.
        send_signal(self._pids[self.server.is_supervised :], number)
