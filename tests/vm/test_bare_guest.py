"""A server that starts with no compiler, and has a NIC that moderates its interrupts."""

import json

import pytest

from benchlab.bundle import build_bundle
from benchlab.labs.vm.launcher import open_launcher
from benchlab.labs.vm.qemu import NicModel
from benchlab.labs.vm.readiness import wait_until_ready
from benchlab.labs.vm.recipe import COMPILER, SYSTEM, TOOLS, Recipe
from tests.vm.guests import publish, sh, wait_for_startup
from tests.vm.readback import FIND_NIC

pytestmark = pytest.mark.full

NO_COMPILER = Recipe(installed=SYSTEM, offered=(*COMPILER, *TOOLS))

# It has rx-usecs, though neither tx-usecs nor adaptive-rx.
E1000E = NicModel("e1000e", queues=1)
DRIVERS_OWN_DELAY = "3"


@pytest.fixture(scope="module")
def server():
    with open_launcher(print, NO_COMPILER) as site:
        user_data = publish(site, build_bundle(), tuning="unsafe")
        with site.launch("server", user_data, E1000E) as guest:
            wait_until_ready(site.cloud, [guest], print)
            wait_for_startup(guest)
            yield guest


def receive_delay(guest):
    return sh(guest, f"{FIND_NIC}; ethtool -c $nic | awk '/^rx-usecs:/ {{ print $2 }}'")


def test_it_installs_a_compiler_and_serves(server):
    history = sh(server, "grep '^Commandline:.*install' /var/log/apt/history.log")
    assert "gcc make libc6-dev liburing-dev" in history
    assert sh(server, "curl --silent http://server.tfb:8080/json") == '{"message":"Hello, World!"}'


def test_coalescing_reads_back_and_is_restored(server):
    assert receive_delay(server) == "300"
    status = json.loads(sh(server, "benchlab-host status --json"))
    found = {each["name"]: each["status"] for each in status["tunings"]}
    assert (found["rx-usecs"], found["xps"]) == ("in-force", "unsupported")

    sh(server, "benchlab-host tune stock")

    assert receive_delay(server) == DRIVERS_OWN_DELAY
