"""The bypass experiment on a server with a second PCI card. Later tests need earlier."""

import threading

import pytest

from benchlab.agents import ask_local_agent
from benchlab.designs import design_of
from benchlab.designs.bypass import Bypass
from benchlab.errors import HostUnreachable
from benchlab.experiments import load_experiment
from benchlab.model.run import Invocation
from benchlab.runner.hosts import hold_hosts
from benchlab.runner.launch import measure, resolve
from benchlab.store.folder import RunFolder
from tests.benchlab.by_hand import lines_of, replies_to
from tests.vm.bypass_guests import bypass_guests
from tests.vm.guests import attempt, sh

__all__ = ["bypass_guests"]
pytestmark = pytest.mark.full

HUGE_PAGES = "cat /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"
LENT = "ls /sys/bus/pci/drivers/uio_pci_generic | grep -c : || true"
# The agent is the process that holds its lock.
KILL_THE_AGENT_UNDER_DPDK = """
until [ -e /opt/benchlab/state/bypass-status.json ]; do sleep 1; done
lent=$(ls /sys/bus/pci/drivers/uio_pci_generic | grep -c :)
kill -9 $(lslocks --noheadings --raw -o PID,MODE,PATH | awk '/ WRITE .*state.lock$/ { print $1 }')
echo $lent $(cat /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages)
"""


def small_sweep(workers, steps=None, duration=2):
    whole = load_experiment("bypass")
    changes = {
        "sweep": whole.sweep.model_copy(update={"workers": workers, "bodies": [610]}),
        "load": whole.load.model_copy(update={"connections": 64}),
        # It would cost two reboots.
        "baseline": whole.baseline.without(["boot.mitigations"]),
    }
    return Bypass.plan_for(
        whole.model_copy(update=changes), steps=steps, rounds=1, duration=duration
    )


def assert_given_back(lab, server, client):
    assert (sh(server, LENT), sh(server, HUGE_PAGES)) == ("0", "0")
    assert "xdp" not in sh(server, "ip link")
    assert "nginx" not in sh(server, "ps -e")
    assert "1 received" in sh(client, f"ping -c 1 -w 60 {lab.data_path.address}")


def test_every_arm_serves_from_the_second_card(bypass_guests, tmp_path):
    lab, server, _ = bypass_guests
    shape = "ip -brief address; ip -4 rule; ip -4 route; grep . /sys/class/net/*/mtu"
    before = sh(server, shape)

    measure(lab, small_sweep([1, 2]), RunFolder(tmp_path), Invocation(), print)

    run = RunFolder(tmp_path).read()
    print([(each.name, each.not_applied) for each in run.manifest.contrasts])
    trials = {each["configuration"]: each for each in lines_of(run)}
    assert {name: each["reasons"] for name, each in trials.items() if each["reasons"]} == {}
    assert trials.keys() >= {f"{arm}-610b-1w" for arm in ("kernel", "tuned", "af-xdp", "dpdk")}
    assert trials.keys() >= {"kernel-610b-2w", "tuned-610b-2w"}
    assert trials["dpdk-610b-1w"]["stack"]["driver"] == "net_virtio"
    assert trials["af-xdp-610b-1w"]["stack"]["driver"] == "virtio_net"
    assert_given_back(*bypass_guests)
    assert sh(server, shape).split() == before.split()


def test_a_queue_that_comes_back_into_use_has_the_others_qdisc(bypass_guests):
    lab, server, _ = bypass_guests
    with hold_hosts(lab, "queues", 60, print) as hosts:
        plan = resolve(hosts, design_of(small_sweep([1, 2], ["tuned"])).in_lab(lab))
        by_name = {each.name: each for each in plan.variants}
        for name in ("tuned-610b-1w", "kernel-610b-2w"):
            replies_to(hosts, plan, by_name[name], 1)
        assert "pfifo_fast" not in sh(server, "tc qdisc show")


def test_an_exported_count_of_queues_is_set_and_undone(bypass_guests):
    lab, server, _ = bypass_guests
    form = ask_local_agent(
        "shell-form", {"tunings": {"queues": 1}, "host": {"interface": {"queues": 2}}}
    )
    script = [
        f"nic=$(ip -brief address show to {lab.data_path.address} | cut -d ' ' -f 1)",
        'on_undo() { undo="$*"; }',
        "count() { ls /sys/class/net/$nic/queues | grep -c rx; }",
        *form["functions"],
        *("count", *form["commands"], "count", "$undo", "count"),
    ]
    assert sh(server, "\n".join(script)).split() == ["2", "1", "2"]


def test_the_card_and_the_pages_come_back_after_kill_9(bypass_guests):
    lab, server, _ = bypass_guests
    seen = []
    with hold_hosts(lab, "killed", 60, print) as hosts:
        plan = resolve(hosts, design_of(small_sweep([1], ["dpdk"])).in_lab(lab))
        sh(server, "rm -f /opt/benchlab/state/bypass-status.json")
        killer = threading.Thread(target=lambda: seen.append(sh(server, KILL_THE_AGENT_UNDER_DPDK)))
        killer.start()
        # To ssh, a command that a signal ends is a closed connection.
        with pytest.raises(HostUnreachable):
            replies_to(hosts, plan, plan.variants[1], 60)
        killer.join()
        # With no further call from the operator.
        sh(server, "while systemctl -q is-active benchlab-guard; do sleep 1; done")

        assert seen == ["1 144"]
        assert_given_back(*bypass_guests)


def test_a_card_that_the_system_has_not_set_up_serves_too(bypass_guests, tmp_path):
    """As on Debian on EC2, where it arrives after the boot and cloud-init is kept from it."""
    lab, server, _ = bypass_guests
    assert attempt(server, "systemctl is-enabled cloud-init-hotplugd.socket").stdout == "masked\n"
    nic = sh(server, f"ip -brief address show to {lab.data_path.address}").split()[0]
    sh(server, "rm /etc/systemd/network/70-data.network; networkctl reload; sleep 5")
    sh(server, f"ip address flush {nic}; ip link set {nic} down")

    measure(lab, small_sweep([1], ["dpdk"]), RunFolder(tmp_path), Invocation(), print)

    assert [each["reasons"] for each in lines_of(RunFolder(tmp_path).read())] == [[]] * 3
