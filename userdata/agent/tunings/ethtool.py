from __future__ import annotations

import re
from typing import Any

from agent.errors import AgentError, Unsupported
from agent.tunings.base import Count, Host, Reading, Switch, Tuning

LEAST_SHARE = 0.9
SHELL = r"""driver_has() { ethtool "$1" "$nic" | sed -n "s/^$2:[[:space:]]*\([a-z0-9]*\).*/\1/p"; }

driver() {
    old=$(driver_has "$1" "$2")
    [ "$old" != "$5" ] || return 0
    ethtool "$3" "$nic" "$4" "$5"
    on_undo ethtool "$3" "$nic" "$4" "$old"
}"""


class DriverSetting(Tuning):
    host_wide = False
    live = True
    show_flag = "--show-coalesce"
    set_flag = "--coalesce"
    tools = ("ethtool",)
    shell_functions = SHELL

    @property
    def label(self) -> str:
        """What ethtool calls it when it shows it."""
        return self.name

    def shell(self, value: Any, host: Host) -> str:
        wanted = self.show(self.target(value))
        return f"driver {self.show_flag} '{self.label}' {self.set_flag} {self.name} {wanted}"

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [Reading(f"driver_has {self.show_flag} '{self.label}'", self.show(value))]

    def shown(self, values: str) -> str:
        listing = self.machine.attempt("ethtool", self.show_flag, self.nic.name).stdout
        found = re.search(rf"^{self.label}:\s+({values})", listing, re.M)
        if found is None:
            raise self._refusal("does not have this setting")
        return found[1]

    def write(self, state: Any) -> None:
        try:
            self.machine.run("ethtool", self.set_flag, self.nic.name, self.name, self.show(state))
        except AgentError as error:
            raise self._refusal(f"refused: {error}") from None

    def not_taken(self, state: Any, target: Any) -> AgentError:
        return self._refusal(f"kept it at {self.show(state)}")

    def _refusal(self, reason: str) -> AgentError:
        # ENA has all of these, so there a refusal is a fault and must not pass as a lack.
        kind = AgentError if self.nic.driver == "ena" else Unsupported
        return kind(f"the driver of {self.nic.name} {reason}")


class AdaptiveRx(DriverSetting, Switch):
    """Whether the driver fits its receive interrupt delay to the load."""

    name = "adaptive-rx"
    risk = "On adds latency under load. Off leaves the delay at `rx-usecs`, whatever the load."
    undo = "`ethtool --coalesce` with the old value."
    notes = (
        "Unsupported if the driver refuses or ignores it, except on ENA, where that is `failed`."
    )
    order = 40
    label = "Adaptive RX"

    def read(self) -> bool:
        return self.shown("on|off") == "on"


class Delay(DriverSetting, Count):
    def read(self) -> int:
        return int(self.shown(r"\d+"))

    def matches(self, state: int, target: int) -> bool:
        # A device rounds down to its own resolution.
        return LEAST_SHARE * target <= state <= target

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        (exact,) = super().shell_readings(value, host)
        rounded = f"$1 >= {LEAST_SHARE * value:.1f} && $1 <= {value} {{ $1 = {value} }} 1"
        return [Reading(f"{exact.command} | awk '{rounded}'", exact.wanted)]


class RxDelay(Delay):
    """Microseconds between receive interrupts while adaptive-rx is off."""

    name = "rx-usecs"
    risk = "A long delay ruins latency under light load. 0 costs the most interrupts."
    undo = "`ethtool --coalesce` with the old value."
    notes = (
        "Unsupported if the driver refuses or ignores it, except on ENA, where that is `failed`."
    )

    def hazard(self, value: Any) -> str:
        return "static moderation delays every packet under light load" if value >= 100 else ""


class TxDelay(Delay):
    """Microseconds between transmit interrupts."""

    name = "tx-usecs"
    risk = "A long delay frees sent buffers late, which can slow a bulk sender."
    undo = "`ethtool --coalesce` with the old value."
    notes = (
        "Unsupported if the driver refuses or ignores it, except on ENA, where that is `failed`."
    )


class Gro(DriverSetting, Switch):
    """Generic receive offload. Off helps small requests and slows bulk TCP."""

    name = "gro"
    risk = "Off slows bulk TCP."
    undo = "`ethtool --features` with the old value."
    notes = (
        "Unsupported if the driver refuses or ignores it, except on ENA, where that is `failed`."
    )
    label = "generic-receive-offload"
    show_flag = "--show-features"
    set_flag = "--features"

    def read(self) -> bool:
        return self.shown("on|off") == "on"
