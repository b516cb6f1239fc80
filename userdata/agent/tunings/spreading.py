"""Which queues receive flows, and which CPUs then work on them."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from agent import cpus
from agent.errors import Unsupported
from agent.machine import Machine, complaint
from agent.tunings.base import Host, Reading
from agent.tunings.ethtool import DriverSetting
from agent.tunings.locality import QueueMasks, measured_cores, require_shape

HASH_FIELDS = {
    "L2DA": "m",
    "VLAN tag": "v",
    "L3 proto": "t",
    "IP SA": "s",
    "IP DA": "d",
    "L4 bytes 0 & 1": "f",
    "L4 bytes 2 & 3": "n",
}
WITH_PORTS = "sdfn"
SHELL = r"""rss_table() {
    ethtool --show-rxfh-indir "$nic" | sed -n 's/^ *[0-9][0-9]*:  *//p' | xargs
}

rss_spread() {
    rss_table | awk 'NF {
        for (i = 1; i <= NF; i++) if ($i > most) most = $i
        for (i = 1; i <= NF; i++) if ($i != (i - 1) % (most + 1)) uneven = 1
        print (uneven ? "uneven" : "equal " most + 1)
    }'
}

udp_hash() {
    case $(ethtool --show-nfc "$nic" rx-flow-hash udp4 2>/dev/null | sed 1d | xargs) in
    "IP SA IP DA") echo "by address alone" ;;
    *) echo "with ports" ;;
    esac
}

rss() {
    old=$(rss_table | awk -v queues="$2" '{
        for (i = 1; i <= NF; i++) { weight[$i]++; if ($i > most) most = $i }
        for (i = 1; i <= NF; i++) {
            if ($i != (i - 1) % (most + 1)) uneven = 1
            if (i > 1 && $i < $(i - 1)) unsorted = 1
        }
        if (!NF || (uneven && unsorted)) exit
        if (!uneven) { print (most + 1 == queues ? "default" : "equal " most + 1); exit }
        printf "weight"
        for (i = 0; i <= most; i++) printf " %d", weight[i]
    }')
    [ -n "$old" ] || fail "$nic has no RSS table, or one that could not be put back"
    # shellcheck disable=SC2086
    on_undo ethtool --set-rxfh-indir "$nic" $old
    ethtool --set-rxfh-indir "$nic" equal "$1"
    [ "$(rss_table | tr ' ' '\n' | sort -u | wc -l)" = "$1" ] || fail "$nic kept its RSS table"
    if [ "$(udp_hash)" = "by address alone" ]; then
        ethtool --config-nfc "$nic" rx-flow-hash udp4 sdfn
        on_undo ethtool --config-nfc "$nic" rx-flow-hash udp4 sd
    fi
}"""


def receiving_cpus(machine: Machine) -> int:
    """How many CPUs can get packets as things are now, with one for each queue that has no RPS."""
    rps = Rps(machine, Rps.name)
    if rps.nic.is_virtual:
        return len(cpus.usable(machine))
    masks = {}
    with suppress(Unsupported):
        masks = rps.read()
    lists = [cpus.parse_list(masks.get(str(queue), "")) for queue in rps.queues_in_use()]
    return min(len(set().union(*lists)) + lists.count([]), len(cpus.online(machine)))


class Rss(DriverSetting):
    """Spreads flows equally over a queue for each online CPU (all), or over half of those."""

    name = "rss"
    takes = '`"all"`, `"half"`'
    risk = "Open flows move to other queues. `half` leaves CPUs without packets."
    undo = "`ethtool` makes the old table and the old UDP hash again."
    notes = (
        "A card that hashes UDP by address alone is made to hash the ports too. Unsupported with "
        "no RSS table (veth, most virtio), or with one that `ethtool` could not make again."
    )
    order = 45
    shell_functions = SHELL

    def check_value(self, value: Any) -> None:
        if value not in ("half", "all"):
            raise self.bad_value(value, "half or all")

    def read(self) -> dict[str, Any]:
        done = self.machine.attempt("ethtool", "--show-rxfh-indir", self.nic.name)
        rows = re.findall(r"^ *\d+: +(\d[\d ]*)$", done.stdout, re.M)
        if not rows:
            why = f" ({complaint(done)})" if done.returncode and not self.nic.is_virtual else ""
            raise Unsupported(f"{self.nic.name} has no RSS table{why}")
        return {"table": [int(queue) for queue in " ".join(rows).split()], "udp": self._udp_hash()}

    def target(self, value: Any) -> dict[str, Any]:
        self.check_value(value)
        now = self.read()
        count = _spread(value, self.nic.queues("rx"), len(cpus.online(self.machine)))
        # Intel's drivers hash UDP by address alone, which puts all of one client on one queue.
        udp = WITH_PORTS if now["udp"] == "sd" else now["udp"]
        return {"table": _equal(count, len(now["table"])), "udp": udp}

    def check_restorable(self, state: dict[str, Any]) -> None:
        self._arguments(state["table"])

    def write(self, state: dict[str, Any]) -> None:
        name = self.nic.name
        self.machine.run("ethtool", "--set-rxfh-indir", name, *self._arguments(state["table"]))
        if state["udp"] != self._udp_hash():
            self.machine.run("ethtool", "--config-nfc", name, "rx-flow-hash", "udp4", state["udp"])

    def show(self, state: dict[str, Any]) -> str:
        by_address = ", UDP by address alone" if state["udp"] == "sd" else ""
        return f"queues {cpus.format_list(set(state['table']))}{by_address}"

    def shell(self, value: Any, host: Host) -> str:
        return f"rss {self._measured(value, host)} {host['interface']['queues']:d}"

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [
            Reading("rss_spread", f"equal {self._measured(value, host)}"),
            Reading("udp_hash", "with ports", "UDP hash"),
        ]

    def shell_check(self, value: Any, host: Host) -> str:
        return require_shape(host)

    def leaves(self, value: Any, host: Host) -> Host:
        in_use = cpus.format_list(range(self._measured(value, host)))
        return {**host, "interface": {**host["interface"], "rss_queues": in_use}}

    def _measured(self, value: str, host: Host) -> int:
        return _spread(value, host["interface"]["queues"], sum(map(len, measured_cores(host))))

    def _udp_hash(self) -> str:
        """In ethtool's letters; empty if the driver does not say."""
        asked = ("--show-nfc", self.nic.name, "rx-flow-hash", "udp4")
        listing = self.machine.attempt("ethtool", *asked).stdout
        return "".join(letter for field, letter in HASH_FIELDS.items() if f"\n{field}" in listing)

    def _arguments(self, table: list[int]) -> list[str]:
        """ethtool takes no table, only a rule for making one."""
        count = max(table) + 1
        if table == _equal(count, len(table)):
            return ["default"] if count == self.nic.queues("rx") else ["equal", str(count)]
        if table == sorted(table):
            return ["weight", *(str(table.count(queue)) for queue in range(count))]
        raise Unsupported(f"{self.nic.name} has a hand-made RSS table, which could not be put back")


def _spread(value: str, queues: int, online: int) -> int:
    most = min(queues, online)
    return most if value == "all" else max(most // 2, 1)


def _equal(queues: int, size: int) -> list[int]:
    return [entry % queues for entry in range(size)]


class Rps(QueueMasks):
    """CPUs with no receive queue get an equal share of the packets, from a sibling's first."""

    name = "rps"
    risk = "Handing a packet to another CPU costs work and adds latency."
    notes = (
        "Where every CPU has a queue, RPS is off. Where the CPUs do not divide by the queues, "
        "queues pool their CPUs: with 16 queues and 20 CPUs, each four queues deal to five CPUs. "
        "On veth every queue deals to all CPUs."
    )
    order = 55
    host_wide = False
    live = True
    mask_file = "rx-{}/rps_cpus"

    def read(self) -> dict[str, str]:
        if not self.machine.path(self._file(0)).exists():
            raise Unsupported("this kernel has no RPS")
        return self.read_masks(self.nic.queues("rx"))

    def target(self, value: Any) -> dict[str, str]:
        self.check_value(value)
        queues = self.nic.queues("rx")
        if self.nic.is_virtual:
            shares = _without_interrupts(cpus.usable(self.machine), queues)
        else:
            cores = cpus.online_cores(self.machine)
            shares = cpus.share_packets(cores, queues, self.queues_in_use())
        return {str(queue): cpus.format_list(share) for queue, share in enumerate(shares)}

    def queues_in_use(self) -> list[int]:
        try:
            return sorted(set(Rss(self.machine, Rss.name).read()["table"]))
        except Unsupported:
            return list(range(self.nic.queues("rx")))

    def show(self, state: dict[str, str]) -> str:
        return super().show({queue: to for queue, to in state.items() if to}) or "off"

    def measured_shares(self, host: Host) -> list[tuple[int, list[int]]]:
        cores, interface = measured_cores(host), host["interface"]
        queues = interface["queues"]
        if interface["driver"] == "virtual":
            shares = _without_interrupts([cpu for core in cores for cpu in core], queues)
        else:
            in_use = cpus.parse_list(interface.get("rss_queues") or f"0-{queues - 1}")
            shares = cpus.share_packets(cores, queues, in_use)
        return list(enumerate(shares))


def _without_interrupts(usable: list[int], queues: int) -> list[list[int]]:
    """A virtual queue is served by whichever CPU sent the packet, so no CPU has one of its own."""
    return [usable if len(usable) > 1 else []] * queues
