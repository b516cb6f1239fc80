from __future__ import annotations

import ipaddress
import re
import time
from typing import Any

from agent import data_path, store
from agent.data_path import MTU, owner_of
from agent.errors import AgentError, Unsupported
from agent.nic import Nic, control_interface
from agent.tunings.base import Count, Host, Reading, Tuning
from agent.tunings.qdisc import same_qdisc_throughout

# It sorts before the files of cloud-init and of Amazon Linux, and the first that matches wins.
NETWORK_FILE = "/run/systemd/network/00-benchlab-data.network"
# Only packets from its own address use it, so the control channel never does.
NETWORK = """[Match]
MACAddress={mac}
[Link]
MTUBytes={mtu}
RequiredForOnline=no
[Network]
LinkLocalAddressing=no
IPv6AcceptRA=no
[Address]
Address={address}/{subnet.prefixlen}
AddPrefixRoute=no
[Route]
Destination={subnet}
Scope=link
Table={table}
[RoutingPolicyRule]
From={address}/32
Table={table}
Priority={table}
"""
TABLE = 198
CONFIGURING_SECONDS = 60
QUEUES_SHELL = r"""set_queues() {
    ethtool --set-channels "$1" combined "$2"
    # A queue that was idle may have another qdisc than the rest.
    if [ "$(tc qdisc show dev "$1" | awk '$3 == "0:" && $4 == "parent" { print $2 }' |
        sort -u | wc -l)" -gt 1 ] && tc qdisc show dev "$1" root | grep -q ' 0: root'; then
        tc qdisc replace dev "$1" root pfifo_fast
        tc qdisc delete dev "$1" root
    fi
}

queues() {
    old=$(ethtool --show-channels "$nic" | sed -n 's/^Combined:[[:space:]]*//p' | tail -n 1)
    [ "$old" != "$1" ] || return 0
    set_queues "$nic" "$1"
    on_undo set_queues "$nic" "$old"
}"""


class DataPath(Tuning):
    """The address of a second interface, which then takes the load and the other tunings."""

    name = "data-path"
    takes = "an IPv4 address"
    risk = "It replaces that interface's own network configuration."
    undo = (
        "Its networkd file is removed and its MTU put back. Locally, the second address is deleted."
    )
    notes = (
        "The `bypass` experiment sets it by itself. It is unsupported on your own machines, and "
        "cannot be exported."
    )
    order = 15
    host_wide = False
    changes_interface = True

    def target(self, value: Any) -> str:
        try:
            return str(ipaddress.IPv4Address(str(value)))
        except ValueError:
            raise self.bad_value(value, "an IPv4 address") from None

    def read(self) -> str:
        chosen = data_path.chosen(self.machine).load()
        if not chosen:
            return ""
        is_bound = data_path.dpdk_record(self.machine).load()
        return str(chosen["address"]) if is_bound or self._is_up(chosen) else "unfinished"

    def show(self, state: str) -> str:
        return state or "none"

    def check_possible(self, target: str) -> None:
        if self.machine.host_wide and not self.machine.identity.get("deployed"):
            raise Unsupported("the interfaces of a borrowed machine are not the lab's")

    def write(self, state: str) -> None:
        if chosen := data_path.chosen(self.machine).load():
            self._take_down(chosen)
        if state:
            self._bring_up(state)

    def shell(self, value: Any, host: Host) -> str:
        raise AgentError(f"{self.name} belongs to the lab, and cannot be exported")

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        raise AgentError(f"{self.name} belongs to the lab, and cannot be exported")

    def await_up(self) -> None:
        chosen = data_path.chosen(self.machine).load()
        deadline = time.monotonic() + CONFIGURING_SECONDS
        while not self._is_up(chosen):
            if time.monotonic() > deadline:
                raise AgentError(
                    f"the second interface did not get {chosen['address']} and an MTU of {MTU} "
                    f"within {CONFIGURING_SECONDS} s; see networkctl status"
                )
            time.sleep(0.1)

    def _is_up(self, chosen: dict[str, Any]) -> bool:
        name = owner_of(self.machine, chosen["address"])
        if not name or self._fact(name, "mtu") != str(MTU):
            return False
        if not chosen["mac"]:
            return True
        routes = self.machine.attempt("ip", "route", "show", "table", str(TABLE)).stdout
        return name in routes.split()

    def _bring_up(self, address: str) -> None:
        machine, control = self.machine, control_interface(self.machine)
        if not machine.host_wide:
            # A namespace is entered without the network, so a second address is enough.
            data_path.chosen(machine).save(address=address, mac=None, interface=control)
            machine.run("ip", "address", "add", f"{address}/32", "dev", control)
            return
        name = self._second_interface(control, address)
        mac, mtu = self._fact(name, "address"), self._fact(name, "mtu")
        own = machine.run("ip", "-4", "-oneline", "address", "show", "dev", control).split()[3]
        subnet = ipaddress.ip_network(f"{address}/{own.partition('/')[2] or 32}", strict=False)
        data_path.chosen(machine).save(address=address, mac=mac, mtu=mtu)
        text = NETWORK.format(mac=mac, mtu=MTU, address=address, subnet=subnet, table=TABLE)
        store.write_text(machine.path(NETWORK_FILE), text)
        machine.run("networkctl", "reload")
        self.await_up()

    def _take_down(self, chosen: dict[str, Any]) -> None:
        machine, name = self.machine, owner_of(self.machine, chosen["address"])
        if chosen["mac"]:
            machine.path(NETWORK_FILE).unlink(missing_ok=True)
            if name:
                machine.run("ip", "link", "set", name, "mtu", chosen["mtu"])
            machine.run("networkctl", "reload")
        elif name:
            machine.run("ip", "address", "delete", f"{chosen['address']}/32", "dev", name)
        data_path.chosen(machine).delete()

    def _second_interface(self, control: str, address: str) -> str:
        """The system may not have given it an address."""
        cards = sorted(p.parent.name for p in self.machine.path("/sys/class/net").glob("*/device"))
        others = [name for name in cards if name != control]
        if (owner := owner_of(self.machine, address)) in others:
            return str(owner)
        if len(others) != 1:
            raise AgentError(
                f"{address} needs one interface besides {control}, and there are {len(others)}; "
                "deploy with -c preset=bypass"
            )
        return others[0]

    def _fact(self, interface: str, name: str) -> str:
        return self.machine.read(f"/sys/class/net/{interface}/{name}")


class Queues(Count):
    """How many receive queues the interface uses, and as many to send on."""

    name = "queues"
    risk = "Many drivers reset the link for a moment. Fewer queues leave CPUs without packets."
    undo = "`ethtool --set-channels` with the old count."
    notes = "Unsupported if the interface has fewer."
    order = 30
    host_wide = False
    changes_queues = True
    tools = ("ethtool", "tc")
    shell_functions = QUEUES_SHELL

    def target(self, value: Any) -> int:
        if not (count := super().target(value)):
            raise self.bad_value(value, "1 or more")
        return int(count)

    def read(self) -> int:
        return self.nic.queues("rx")

    def check_possible(self, target: int) -> None:
        if target > (most := max(self._most().values(), default=self.read())):
            noun = "queues" if most > 1 else "queue"
            raise Unsupported(f"{self.nic.name} has only {most} {noun}")

    def write(self, state: int) -> None:
        kinds = ("combined",) if "Combined" in self._most() else ("rx", "tx")
        counts = [word for kind in kinds for word in (kind, str(state))]
        with same_qdisc_throughout(self.machine):
            self.machine.run("ethtool", "--set-channels", self.nic.name, *counts)

    def shell(self, value: Any, host: Host) -> str:
        return f"queues {self.target(value)}"

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [Reading("""find "/sys/class/net/$nic/queues" -name 'rx-*' | wc -l""", str(value))]

    def leaves(self, value: Any, host: Host) -> Host:
        interface = {**host["interface"], "queues": self.target(value)}
        return {**host, "interface": interface, "found_queues": host["interface"]["queues"]}

    def _most(self) -> dict[str, int]:
        listing = self.machine.attempt("ethtool", "--show-channels", Nic(self.machine).name).stdout
        limits = re.findall(r"^(RX|Combined):\s+(\d+)", listing.partition("Current")[0], re.M)
        return {kind: int(count) for kind, count in limits if int(count)}
