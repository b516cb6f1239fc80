from __future__ import annotations

from typing import Any

from agent.tunings.base import Host, Reading, Switch

FOLDER = "/proc/sys/net/ipv4/conf"
# The kernel takes the greater of the interface's value and that of `all`, so both are set.
PLACES = ("all", "interface")
FILTERS = {0: "no", 1: "strict", 2: "loose"}


class SourceValidation(Switch):
    """On looks up a route back to each packet's source (strict rp_filter). Off checks nothing."""

    name = "source-validation"
    risk = (
        "Off accepts forged source addresses, even the host's own. On can cut off a host with "
        "several interfaces."
    )
    undo = "`rp_filter` and `accept_local` get their old values, on the interface and on `all`."
    notes = (
        "Off is `rp_filter=0` with `accept_local=1`. With the first alone, the kernel still looks "
        "up a route if the host has custom routing rules or local routes."
    )
    host_wide = False
    live = True

    def read(self) -> dict[str, int]:
        return {key: int(self.machine.read(_file(key, self.nic.name))) for key in self.target(True)}

    def target(self, value: Any) -> dict[str, int]:
        is_on = super().target(value)
        values = {"rp_filter": int(is_on), "accept_local": int(not is_on)}
        return {f"{place}/{name}": number for place in PLACES for name, number in values.items()}

    def write(self, state: dict[str, int]) -> None:
        for key, number in state.items():
            self.machine.write(_file(key, self.nic.name), str(number))

    def show(self, state: dict[str, int]) -> str:
        mode = max(state[f"{place}/rp_filter"] for place in PLACES)
        accepts = any(state[f"{place}/accept_local"] for place in PLACES)
        return f"{FILTERS.get(mode, 'loose')} rp_filter, accept_local {super().show(accepts)}"

    def shell(self, value: Any, host: Host) -> str:
        return "\n".join(f'put "{_file(key, "$nic")}" {n}' for key, n in self.target(value).items())

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [
            Reading(f'cat "{_file(key, "$nic")}"', str(number), key)
            for key, number in self.target(value).items()
        ]

    def hazard(self, value: Any) -> str:
        return "" if value else "it accepts forged source addresses, even the host's own"


def _file(key: str, interface: str) -> str:
    return f"{FOLDER}/{key.replace('interface', interface)}"
