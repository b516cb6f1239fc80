from __future__ import annotations

import re
import shlex
from typing import Any

from agent.errors import AgentError, Unsupported
from agent.machine import Machine
from agent.tunings import sysctl_values
from agent.tunings.base import Host, Reading, Tuning
from agent.tunings.originals import Originals

GUARDS = re.compile(
    r"randomize_va_space|\w+_restrict|perf_event_paranoid|unprivileged_\w+|protected_\w+"
    r"|ptrace_scope|mmap_min_addr|io_uring_disabled|bpf_jit_harden|tcp_syncookies|rp_filter"
)
CONGESTION_CONTROL = "/proc/sys/net/ipv4/tcp_congestion_control"
# No part starts with a dot, so no path leads out of /proc/sys.
PATH = re.compile(r"[\w-]+(/[\w-][\w.@+-]*)*")
SWAP_SEPARATORS = str.maketrans("./", "/.")


class Sysctl(Tuning):
    """Any sysctl, such as sysctl.net.core.busy_poll."""

    name = "sysctl.*"
    takes = "a number or text"
    risk = "That of the sysctl. Some turn off one of the kernel's defences."
    undo = "The old value is written back. A congestion control's module stays loaded."
    notes = (
        "The local lab takes only those that belong to a network namespace, and a congestion "
        "control such as `bbr` only if the machine has loaded and allows it. "
        "[Names and values](#sysctls) are read as sysctl and the kernel read them."
    )

    def __init__(self, machine: Machine, name: str) -> None:
        super().__init__(machine, name)
        # Others, such as those of the memory manager, can take seconds to have their effect.
        self.live = name.startswith(("sysctl.net.", "sysctl.net/"))

    @property
    def _file(self) -> str:
        path = self.name.partition(".")[2]
        # As for sysctl itself, the first separator says whether dots or slashes divide the name.
        if not re.match(r"[^.]*/", path):
            path = path.translate(SWAP_SEPARATORS)
        if not PATH.fullmatch(path):
            raise AgentError(
                f"{self.name!r} is not a sysctl's name; write it as in sysctl.net.core.busy_poll"
            )
        return f"/proc/sys/{path}"

    @property
    def _leaf(self) -> str:
        return self._file.rpartition("/")[2]

    def check_value(self, value: Any) -> None:
        if self._file and not _text(value):
            raise self.bad_value(value, "a number or some text")

    def check_allowed(self) -> None:
        # A network namespace hides the host-wide ones under net., or makes them read-only.
        if not (self._file.startswith("/proc/sys/net/") and self.machine.path(self._file).exists()):
            super().check_allowed()

    def read(self) -> str:
        if not self.machine.path(self._file).exists():
            raise Unsupported("this kernel has no such sysctl")
        return " ".join(self.machine.read(self._file).split())

    def target(self, value: Any) -> str:
        """Fields that the value leaves out are the untouched host's, whatever was set before."""
        text = _text(value)
        given = len(sysctl_values.integers(self._leaf, text))
        if not given:
            return text
        first = Originals(self.machine).states.get(self.name) or self.read()
        if not sysctl_values.integers(self._leaf, first):
            return text
        return " ".join([text, *first.split()[given:]])

    def matches(self, state: str, target: str) -> bool:
        return self._normal(state) == self._normal(target)

    def check_possible(self, target: str) -> None:
        if self._file != CONGESTION_CONTROL or self.machine.host_wide:
            return
        # Even from a namespace, root's write would load the module for the whole machine.
        if target not in self._algorithms("available"):
            raise Unsupported(f"{target} is not loaded, and this lab shares its machine")
        if target not in self._algorithms("allowed"):
            raise Unsupported(f"this machine does not allow {target} in a network namespace")

    def write(self, state: str) -> None:
        try:
            self.machine.write(self._file, state)
        except Unsupported:
            if self._file == CONGESTION_CONTROL and state not in self._algorithms("available"):
                raise Unsupported(f"this kernel has no {state}, built in or as a module") from None
            raise

    def shell(self, value: Any, host: Host) -> str:
        return f"put {self._file} {shlex.quote(_text(value))}"

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        if self._leaf in sysctl_values.MASKS:
            command = f"mask {self._file}"
        elif self._leaf in sysctl_values.WORD_SETS:
            command = f"xargs -n 1 <{self._file} | LC_ALL=C sort | xargs"
        elif given := len(sysctl_values.integers(self._leaf, _text(value))):
            command = f"cut -f -{given} {self._file} | xargs"
        else:
            command = f"tr -s '\\t ' ' ' <{self._file}"
        return [Reading(command, self._normal(_text(value)))]

    def reads_back_as_written(self, value: Any) -> bool:
        text = _text(value)
        is_whole = len(text.split()) >= sysctl_values.FIELD_COUNTS.get(self._leaf, 1)
        depends_on_host = self._leaf in (*sysctl_values.MASKS, *sysctl_values.WORD_SETS)
        return is_whole and not depends_on_host and self._normal(text) == text

    def hazard(self, value: Any) -> str:
        if GUARDS.fullmatch(self._leaf) and self._normal(_text(value)) in ("0", "-1"):
            return "it turns off one of the kernel's defences"
        return ""

    def _normal(self, text: str) -> str:
        return sysctl_values.normal(self._leaf, text)

    def _algorithms(self, which: str) -> list[str]:
        return self.machine.read(f"/proc/sys/net/ipv4/tcp_{which}_congestion_control").split()


def _text(value: Any) -> str:
    return " ".join(str(int(value) if isinstance(value, bool) else value).split())
