from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agent.errors import AgentError, Unsupported
from agent.machine import Machine
from agent.nic import Nic

# The most that every kernel interface here reads without wrapping.
MOST_COUNT = 2**31 - 1
Host = Mapping[str, Any]
"""A host's facts."""


@dataclass(frozen=True)
class Reading:
    """One thing that an exported script's `verify` checks."""

    command: str
    """Prints what the host has. If it cannot tell, it must not print what is wanted."""
    wanted: str
    part: str = ""
    """Which part of the tuning this is, if the tuning has several."""


class Tuning(ABC):
    """One setting of a host. A subclass's docstring is its entry in `benchlab list tunings`.

    A state is any JSON value that holds all that is needed to put the setting back.
    """

    name: str
    takes: str
    risk: str
    undo: str
    notes = ""
    """These four are Markdown, from which scripts/update-tunings-doc writes the manual."""
    order = 50
    """Lower is set earlier and restored later."""
    host_wide = True
    """Reaches beyond the network namespace."""
    persistent = False
    """Outlasts a reboot."""
    live = False
    """It takes full effect at once and is undone as fast, so it can alternate between slices."""
    moves_by_itself = False
    """Unless it is set."""
    changes_cpus = False
    """Takes CPUs offline, or brings them back."""
    changes_queues = False
    names_cpus = False
    """Its state does, so it is restored before they or the queues change, and set afresh after."""
    follows_queues = False
    """Its state has a part for each queue, so the same goes for it."""
    changes_interface = False
    """Others then act on another interface, so they are restored before, and set afresh after."""
    tools: tuple[str, ...] = ()
    """The programs that `shell` and `shell_readings` call."""
    shell_functions = ""
    """Definitions that they need."""

    def __init__(self, machine: Machine, name: str) -> None:
        self.machine = machine
        self.name = name

    @cached_property
    def nic(self) -> Nic:
        return Nic(self.machine)

    @abstractmethod
    def read(self) -> Any: ...

    @abstractmethod
    def target(self, value: Any) -> Any:
        """The state that a configuration's value asks for on this host."""

    @abstractmethod
    def write(self, state: Any) -> None: ...

    @abstractmethod
    def shell(self, value: Any, host: Host) -> str:
        """Commands that set it in an exported script, on a host like the one that was measured.

        They have `$nic`, `put FILE TEXT`, and `on_undo COMMAND...` to say how to take it back.
        """

    @abstractmethod
    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        """How an exported script verifies it.

        The commands have `$nic`, `mask FILE`, and `shows PATTERN COMMAND...`, which prints on if
        the command's output has the pattern and off if it does not.
        """

    def by_hand(self, value: Any) -> str:
        """What the reader of an export has to do, if no script can set this value."""
        return ""

    def shell_check(self, value: Any, host: Host) -> str:
        """A command that stops the script, before any change, on a host that it would not suit."""
        return ""

    def leaves(self, value: Any, host: Host) -> Host:
        """The measured host as the later commands of a script find it."""
        return host

    def check_value(self, value: Any) -> None:
        """Refuses a name or a value that no host could take. It reads nothing."""
        self.target(value)

    def hazard(self, value: Any) -> str:
        """Why this value weakens security or is unfit for production, if it does or is.

        It reads nothing, since an export asks it away from the host.
        """
        return ""

    def hazard_on_host(self, value: Any) -> str:
        """The same, for a tuning whose risk depends on how the host was found."""
        return self.hazard(value)

    def check_allowed(self) -> None:
        if self.host_wide and not self.machine.host_wide:
            raise Unsupported("host-wide, and this lab shares its machine")

    def check_possible(self, target: Any) -> None:  # noqa: B027
        """Raises Unsupported for a target that must not even be tried."""

    def check_effect(self, state: Any) -> None:  # noqa: B027
        """Raises AgentError if it reads as set, and yet the kernel has not acted on it."""

    def to_keep(self, state: Any) -> Any:
        """What `restore` will be given, from the state before the first write."""
        return state

    def check_restorable(self, state: Any) -> None:  # noqa: B027
        """Raises Unsupported for a first state that `restore` could not bring back."""

    def matches(self, state: Any, target: Any) -> bool:
        return bool(state == target)

    def restore(self, original: Any) -> None:
        self.write(original)

    def is_restored(self, original: Any) -> bool:
        return bool(self.read() == original)

    def awaits_reboot(self, state: Any) -> bool:
        return False

    def show(self, state: Any) -> str:
        return ("on" if state else "off") if isinstance(state, bool) else str(state)

    def not_taken(self, state: Any, target: Any) -> AgentError:
        return AgentError(f"set to {self.show(target)}, but reads back {self.show(state)}")

    def bad_value(self, value: Any, wanted: str) -> AgentError:
        quoted = " in quotes" if value in ("true", "false") else ""
        return AgentError(f"{value!r}{quoted} is not a value of {self.name}; give {wanted}")


class Switch(Tuning):
    takes = "`true`, `false`"

    def target(self, value: Any) -> Any:
        if not isinstance(value, bool):
            raise self.bad_value(value, "true or false")
        return value


class Count(Tuning):
    takes = f"a whole number up to {MOST_COUNT:,}"

    def target(self, value: Any) -> Any:
        if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value <= MOST_COUNT:
            raise self.bad_value(value, self.takes)
        return value
