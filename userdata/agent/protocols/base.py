from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path

from agent.machine import Machine
from agent.messages import ClientTrialRequest, Recipe
from agent.reply import BLOCKED, PORT


class Protocol(ABC):
    """One host's part in one trial. The server's agent and each client's have their own."""

    port = PORT
    """Only HTTP servers are ever given another, to run side by side."""

    def __init__(self, machine: Machine, recipe: Recipe, options: Mapping[str, str]) -> None:
        """`options` are the server's, with its defaults."""
        self.machine, self.recipe, self.options = machine, recipe, options

    @abstractmethod
    def await_reply(
        self,
        address: str,
        timeout: float,
        check_alive: Callable[[], None] = lambda: None,
        reply_timeout: float = 10,
        remedy: str = BLOCKED,
    ) -> None:
        """Wait up to `timeout` for the server to answer. A wrong reply fails at once.

        `reply_timeout` limits each attempt.
        """

    @abstractmethod
    def twrk_arguments(self, address: str, request: ClientTrialRequest) -> list[str]:
        """Return arguments that follow the usual ones and can override them. The URL is last."""

    def twrk_folder(self) -> Path | None:
        """Where twrk has to run, if that matters."""
        return None

    def body_check(self) -> str | None:
        """How twrk checked the bodies: by `expect` or by `shape`, unless that was `impossible`."""
        return None

    def remakes_queues(self) -> bool:
        """Whether the server's start undoes tunings, which must then be set again."""
        return False

    def before_load(self, role: str) -> None:  # noqa: B027
        """Prepare, after the check of the reply and before twrk connects. This may be slow."""

    def at_start(self) -> None:  # noqa: B027
        """This and `at_stop` bound the measured time. They run under load, so must be quick."""

    def at_stop(self) -> None:  # noqa: B027
        pass

    def evidence(self) -> dict[str, float]:
        """Return figures to add to the host's counters, after the load."""
        return {}

    def spread(self) -> dict[str, dict[str, float]]:
        """Return figures for each of the server's queues or CPUs, after the load."""
        return {}
