"""What the preset `bypass` adds to the vm lab."""

import re

import pytest

from benchlab.agents import Agent
from benchlab.labs.vm.addresses import mac_address
from benchlab.runner.delivery import deliver
from benchlab.servers.loading import load_recipe
from tests.vm.bypass_guests import bypass_guests
from tests.vm.guests import sh

__all__ = ["bypass_guests"]
pytestmark = pytest.mark.full


def neighbour(client, address):
    sh(client, f"ip neighbour flush all; ping -c 1 -w 30 {address}")
    return re.search(r"lladdr (\S+)", sh(client, f"ip neighbour show {address}"))[1]


def way_out(server, route):
    return re.search(r"dev (\S+)", sh(server, f"ip route get {route}"))[1]


def test_each_address_has_a_nic_of_its_own(bypass_guests):
    lab, server, client = bypass_guests
    for address in (lab.server_address, lab.data_path.address):
        assert neighbour(client, address) == mac_address(address)
    data = way_out(server, f"{client.address} from {lab.data_path.address}")
    assert data != way_out(server, client.address) == way_out(server, "203.0.113.1")
    assert sh(server, f"ls /sys/class/net/{data}/queues").split() == [
        "rx-0",
        "rx-1",
        "tx-0",
        "tx-1",
    ]


def test_the_server_stays_in_reach_while_its_data_nic_is_lent(bypass_guests):
    lab, server, client = bypass_guests
    data = way_out(server, f"{client.address} from {lab.data_path.address}")
    card = sh(server, f"basename $(realpath /sys/class/net/{data}/device/..)")

    def bind(driver):
        device = f"/sys/bus/pci/devices/{card}"
        return sh(
            server,
            f"echo {driver} >{device}/driver_override; echo {card} >{device}/driver/unbind\n"
            f"echo {card} >/sys/bus/pci/drivers_probe; basename $(realpath {device}/driver)",
        )

    sh(server, "modprobe uio_pci_generic")
    assert bind("uio_pci_generic") == "uio_pci_generic"
    assert lab.data_path.address not in sh(server, "ip address")
    assert bind("''") == "virtio-pci"
    assert neighbour(client, lab.data_path.address) == mac_address(lab.data_path.address)


def test_a_server_that_needs_a_registry_is_built_for_the_guest(bypass_guests):
    lab, server, _ = bypass_guests
    recipe, builder = load_recipe("hyper"), lab.build_host
    deliver(recipe, Agent(builder.host, builder.home, code=builder.code), None, print)

    program = f"{lab.home}/servers/hyper/{recipe.digest}/server"
    sh(server, f"systemd-run --unit built --property RuntimeMaxSec=120 {program} 8099 1")
    ask = "curl -s --retry 30 --retry-delay 1 --retry-connrefused http://127.0.0.1:8099/json"
    assert sh(server, ask) == recipe.expect
