"""The tunings of the udp and tls experiments, on one guest of two cores with two threads each."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from benchlab.bundle import build_bundle
from benchlab.export.selection import Selection
from benchlab.export.shell import shell_files
from benchlab.labs.vm import network, qemu
from benchlab.labs.vm.launcher import open_launcher
from tests.benchlab.made_up import host_like
from tests.vm.guests import attempt, reboot, sh, wait_for_startup

pytestmark = pytest.mark.full

HOME = "/opt/benchlab"
WITH_RSS = qemu.NicModel(f"{qemu.VIRTIO.device},rss=on", qemu.VIRTIO.queues)
# The card under test is a second one. QEMU 7.2's RSS can stall if packets come before the guest
# is ready for them, so its link is down until then.
TAP, MAC_ADDRESS, ADDRESS = "second", "02:00:00:00:01:01", "198.18.1.10"
FIND_NIC = f"nic=$(ip -brief link | awk '/{MAC_ADDRESS}/ {{ print $1 }}')"
PINNED = {"irqbalance": False, "irq-affinity": True, "xps": True}
EVERYTHING = PINNED | {"hyperthreads": False, "rss": "half", "rps": True, "qdisc": "fq"}
EVERYTHING |= {"source-validation": False, "sysctl.net.ipv4.tcp_congestion_control": "bbr"}
EVERYTHING |= {"sysctl.vm.watermark_scale_factor": 200, "gro": False}
STATE = r"""
cd /sys/class/net/$nic
echo "online $(cat /sys/devices/system/cpu/online)"
echo "table $(ethtool -x $nic | grep -E '^ +0:' | xargs)"
echo "qdiscs $(tc qdisc show dev $nic | cut -d' ' -f2 | xargs)"
echo xps $(cat queues/tx-*/xps_cpus); echo rps $(cat queues/rx-*/rps_cpus)
irqs=$(grep "$(basename $(readlink -f device))-.*put" /proc/interrupts | cut -d: -f1)
echo irqs $(for irq in $irqs; do cat /proc/irq/$irq/smp_affinity_list; done)
cd /proc/sys/net/ipv4; echo source $(cat conf/{all,$nic}/{rp_filter,accept_local})
echo "congestion $(cat tcp_congestion_control)"
"""
FLOWS = 400
SEND = f"""
import socket, sys, time
for flow in [socket.socket(type=socket.SOCK_DGRAM) for _ in range({FLOWS})]:
    flow.sendto(b"x", (sys.argv[1], 8080))
    time.sleep(0.005)
"""


@pytest.fixture(scope="module")
def site():
    with open_launcher(print) as opened:
        yield opened


@pytest.fixture(scope="module")
def guest(site):
    plain = qemu.machine_options
    # Linux finds no threads in an emulated AMD processor.
    cpu = "host,topoext=on" if qemu.has_kvm() else "qemu64,-cx16,vendor=GenuineIntel"
    threads = ["-smp", "4,sockets=1,cores=2,threads=2", "-cpu", cpu]
    card = qemu.nic_options(WITH_RSS, tap=TAP, mac_address=MAC_ADDRESS)
    added = [*threads, *(word.replace("=lab", f"={TAP}") for word in card)]
    with pytest.MonkeyPatch.context() as patch, network.tap(site.namespace, TAP, multi_queue=True):
        patch.setattr(qemu, "machine_options", lambda **files: [*plain(**files), *added])
        site.namespace.run(f"ip link set {TAP} down nomaster")
        with site.launch("server", "#cloud-config\n{}\n") as guest:
            wait_for_startup(guest)
            sh(guest, f"{FIND_NIC}; ip address add {ADDRESS}/24 dev $nic; ip link set $nic up")
            site.namespace.run(f"ip address add 198.18.1.1/24 dev {TAP}; ip link set {TAP} up")
            driver = Path(__file__).parents[1] / "userdata/agent/drive.py"
            sh(guest, f"mkdir -p {HOME}/src {HOME}/state; systemctl stop irqbalance")
            guest.host.put(f"{HOME}/src/drive.py", driver.read_bytes())
            guest.host.put(f"{HOME}/bundle.tar.gz", build_bundle().content)
            claim = json.dumps({"role": "server", "server_address": ADDRESS})
            guest.host.put(f"{HOME}/state/host.json", claim.encode())
            sh(guest, f"tar -xzf {HOME}/bundle.tar.gz -C {HOME}/src")
            yield guest


def drive(guest, tunings):
    command = ["python3", f"{HOME}/src/drive.py", HOME, json.dumps(tunings)]
    return json.loads(sh(guest, shlex.join(command)))


def tune(guest, tunings):
    """Returns the facts."""
    answer = drive(guest, tunings)
    for outcome in answer["outcomes"].values():
        assert outcome.startswith(("applied", "already", "restored")), answer["outcomes"]
    return answer["facts"]


def state(guest):
    return dict(line.split(" ", 1) for line in sh(guest, FIND_NIC + STATE).splitlines())


@pytest.fixture
def untouched(guest):
    tune(guest, {})
    return state(guest)


def receivers(site, guest):
    """The CPUs that worked on a fair share of many flows."""

    def processed():
        rows = map(str.split, sh(guest, "cat /proc/net/softnet_stat").splitlines())
        return {int(row[12], 16): int(row[0], 16) for row in rows}

    before = processed()
    send = site.namespace.enter([sys.executable, "-c", SEND, ADDRESS], network_only=True)
    subprocess.run(send, check=True, timeout=60)
    counts = {cpu: count - before[cpu] for cpu, count in processed().items()}
    print(counts)
    return [cpu for cpu, count in counts.items() if count > FLOWS / 7]


@pytest.mark.parametrize(
    ("tunings", "expected"),
    [
        ({"rss": "half"}, [0]),
        ({"rss": "all"}, [0, 2]),
        ({"rss": "all", "rps": True}, [0, 1, 2, 3]),
        ({"rss": "half", "rps": True, "hyperthreads": False}, [0, 2]),
    ],
)
def test_packets_reach_the_cpus_that_they_should(site, guest, tunings, expected):
    tune(guest, PINNED | tunings)
    assert receivers(site, guest) == expected


def test_hyperthreads_go_and_come_back_with_every_placement(guest, untouched):
    first = tune(guest, PINNED)
    pinned = state(guest)
    assert first["cores"] == ["0-1", "2-3"]

    assert tune(guest, PINNED | {"hyperthreads": False}) == first
    assert (sh(guest, "nproc"), state(guest)["xps"]) == ("2", "1 4")

    tune(guest, PINNED | {"hyperthreads": True})
    assert (sh(guest, "nproc"), state(guest)) == ("4", pinned)
    tune(guest, {"hyperthreads": False})
    tune(guest, {})
    assert state(guest) == untouched


def test_the_agent_and_the_exported_script_do_and_undo_the_same(guest, untouched):
    assert sh(guest, "grep -cE '^(sch_fq|tcp_bbr) ' /proc/modules || true") == "0"
    facts = tune(guest, EVERYTHING)
    tuned = state(guest)
    assert tuned == {
        "online": "0,2",
        "table": "0: 0 0 0 0 0 0 0 0",
        "qdiscs": "mq fq fq",
        "xps": "1 4",
        "rps": "5 0",
        "irqs": "0 0 2 2",
        "source": "0 1 0 1",
        "congestion": "bbr",
    }
    tune(guest, {})
    assert state(guest) == untouched

    script = shell_files(Selection("all", EVERYTHING, host_like(facts), {}, ["For a test."]))[
        "tune.sh"
    ]
    guest.host.put("/root/tune.sh", script.encode())
    for _ in range(2):
        sh(guest, f"{FIND_NIC}; NIC=$nic sh /root/tune.sh apply")
        assert state(guest) == tuned
    verify = f"{FIND_NIC}; NIC=$nic sh /root/tune.sh verify"
    sh(guest, verify)
    sh(guest, "sh /root/tune.sh undo")
    assert state(guest) == untouched
    assert "hyperthreads is on, and should be off" in attempt(guest, verify).stderr


def test_what_the_kernel_lacks_is_unsupported(guest):
    name = "sysctl.net.ipv4.tcp_congestion_control"
    assert drive(guest, {name: "none"})["outcomes"][name].startswith("unsupported: this kernel has")


def test_fake_numa_is_checked_against_the_nodes(guest):
    wanted = {"boot.fake-numa": True}
    assert drive(guest, wanted)["outcomes"]["boot.fake-numa"].startswith("needs-reboot")
    reboot(guest)
    assert tune(guest, wanted)["numa_nodes"] == 2
    assert attempt(guest, "cat /sys/devices/system/node/node0/distance").stdout == "10 10\n"
