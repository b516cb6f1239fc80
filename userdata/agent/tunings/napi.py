from __future__ import annotations

from pathlib import Path
from typing import Any

from agent import napi_netlink
from agent.errors import Unsupported
from agent.tunings.base import Count, Host, Reading
from agent.tunings.ethtool import Gro

NO_NAPI = "{} has no NAPI polling, which a virtual interface has only with GRO on"


class NapiSetting(Count):
    undo = "The old value is written back."
    notes = "Unsupported on a virtual interface with GRO off, where it would do nothing."
    host_wide = False
    live = True
    order = 60

    def check_value(self, value: Any) -> None:
        super().target(value)

    def target(self, value: Any) -> Any:
        # It would be stored, and do nothing.
        if self.nic.is_virtual and not Gro(self.machine, Gro.name).read():
            raise Unsupported(NO_NAPI.format(self.nic.name))
        return super().target(value)


class InterfaceFile(NapiSetting):
    def shell(self, value: Any, host: Host) -> str:
        return f"""put "/sys/class/net/$nic/{self.name.replace("-", "_")}" {value:d}"""

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [Reading(f'cat "/sys/class/net/$nic/{self.name.replace("-", "_")}"', str(value))]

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
    risk = "A packet can wait for the timer of `gro-flush-timeout`."


class GroFlushTimeout(InterfaceFile):
    """Nanoseconds until a queue with a deferred interrupt is polled."""

    name = "gro-flush-timeout"
    risk = "A packet can wait this long."


class SuspendTimeout(NapiSetting):
    """Nanoseconds for which a queue's interrupt stays off while epoll keeps finding work."""

    name = "irq-suspend-timeout"
    risk = "If the server stalls, its queue is not served for this long."
    notes = (
        'It needs Linux 6.13, so `kernel = "6.18"` on AWS. Unsupported on a virtual interface '
        "with GRO off."
    )
    tools = ("python3",)

    @property
    def shell_functions(self) -> str:  # type: ignore[override]
        program = Path(napi_netlink.__file__).read_text(encoding="utf-8")
        return f"irq_suspend_timeout() {{\n    python3 - \"$@\" <<'END'\n{program}END\n}}"

    def shell(self, value: Any, host: Host) -> str:
        return (
            'old=$(irq_suspend_timeout "$nic")\n'
            'on_undo irq_suspend_timeout "$nic" "$old"\n'
            f'irq_suspend_timeout "$nic" {value:d}'
        )

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [Reading('irq_suspend_timeout "$nic"', str(value))]

    def read(self) -> int:
        try:
            timeouts = napi_netlink.timeouts(self.nic.name)
        except OSError:
            timeouts = {}
        if not timeouts:
            raise Unsupported("it needs Linux 6.13 or newer, and an interface with NAPI polling")
        return max(timeouts.values())

    def write(self, state: int) -> None:
        try:
            napi_netlink.set_timeouts(self.nic.name, state)
        except PermissionError:
            raise Unsupported("it needs root") from None
