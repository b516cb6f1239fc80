"""The tls and udp experiments on a pair whose server has NVMe disks. Later tests need earlier."""

import json
import re

import pytest

from benchlab.bundle import build_bundle
from benchlab.experiments import load_experiment
from benchlab.labs.vm.lab import lab_of
from benchlab.labs.vm.launcher import open_launcher
from benchlab.labs.vm.readiness import wait_until_ready
from benchlab.model.run import Invocation
from benchlab.runner.launch import measure, resolve
from benchlab.store.folder import RunFolder
from tests.benchlab.by_hand import lines_of
from tests.benchlab.made_up import make_plan
from tests.vm import file_server
from tests.vm.guests import attempt, publish, reboot, sh, wait_for_startup
from tests.vm.runs import assert_measured

pytestmark = pytest.mark.full

MIB = 1 << 20
FILES = "/opt/benchlab/files"
# By serial number. All but the last pass for instance storage.
DISKS = ("blank-1", "blank-2", "in-use", "other-model")
# QEMU has no option for the model's name. This lasts until the next boot.
NAME_THE_DISKS = """
echo 'Amazon EC2 NVMe Instance Storage        ' >/run/model
for each in /sys/class/nvme/*; do
    grep -q other-model $each/serial || mount --bind /run/model $each/model
done
mkswap /dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_in-use
"""
SIGNATURES = """for disk in /dev/nvme?n1; do
    echo $(lsblk -no SERIAL $disk) $(blkid -po value -sTYPE $disk)
done"""
UDP_STEPS = ["reuseport", "socket-by-cpu", "netfilter", "source-validation", "io-uring"]
HELD_ASIDE = "cat /sys/devices/system/node/node*/hugepages/hugepages-2048kB/nr_hugepages"


def nvme_disks(folder):
    for name in DISKS:
        with (folder / name).open("wb") as file:
            file.truncate(3072 * MIB)
        yield from ("-drive", f"file={folder / name},format=raw,if=none,id={name},cache=unsafe")
        yield from ("-device", f"nvme,drive={name},serial={name}")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    bundle, disks = build_bundle(), list(nvme_disks(tmp_path_factory.mktemp("disks")))
    with (
        open_launcher(print) as site,
        site.launch("server", publish(site, bundle, tuning="stock"), devices=disks) as server,
        site.launch("client", publish(site, bundle, "client", "client")) as client,
    ):
        wait_until_ready(site.cloud, [server, client], print)
        for guest in (server, client):
            wait_for_startup(guest)
        sh(server, NAME_THE_DISKS)
        yield server, client


def refusal(pair, step):
    with file_server.held(pair) as hosts:
        return resolve(hosts, file_server.plan_of([step])).contrasts[1].not_applied


def signatures(server):
    return dict(line.partition(" ")[::2] for line in sh(server, SIGNATURES).splitlines())


def test_a_blocked_module_or_a_cbc_cipher_is_found_before_any_trial(pair):
    server, _ = pair
    sh(server, "echo 'install tls /bin/true' >/etc/modprobe.d/blocked.conf")
    blocked = refusal(pair, "ktls")
    sh(server, "rm /etc/modprobe.d/blocked.conf")
    with file_server.cbc_cipher(server):
        cbc = refusal(pair, "ktls")

    assert "the tls module did not load" in blocked
    assert "encrypted a test connection itself" in cbc


def test_a_borrowed_host_keeps_its_disks_and_a_full_one_gets_no_content(pair):
    server, _ = pair
    identity = "/opt/benchlab/state/host.json"
    deployed = server.host.get(identity)
    server.host.put(identity, json.dumps(json.loads(deployed) | {"deployed": False}).encode())
    sh(server, "fallocate -l $(($(df --output=avail / | tail -n 1) - 2000000))K /root/ballast")
    try:
        reason = refusal(pair, "cold")
    finally:
        sh(server, "rm /root/ballast")
        server.host.put(identity, deployed)

    assert re.search(r"1\.5 GiB of content .* do not fit in the 1\.9 GiB free .*; free \d+", reason)
    assert sh(server, f"find {FILES} -name disk") == ""
    assert signatures(server) == dict.fromkeys(DISKS, "") | {"in-use": "swap"}


@pytest.fixture(scope="module")
def ladder(pair, tmp_path_factory):
    """The whole of it as shipped. From its first reboot on, the server notes its huge pages."""
    folder = RunFolder(tmp_path_factory.mktemp("tls"))
    server, _ = pair
    watch = f"#!/bin/sh\nwhile sleep 3; do echo $({HELD_ASIDE}) >>/root/held; done &\n"
    server.host.put("/etc/rc.local", watch.encode())
    sh(server, "chmod +x /etc/rc.local")
    measure(lab_of(*pair), make_plan(load_experiment("tls"), rounds=1), folder, Invocation(), print)
    sh(server, "rm /etc/rc.local; systemctl stop rc-local")
    return folder


def test_every_step_of_tls_is_measured_and_does_what_it_says(ladder):
    assert_measured(ladder.path, "vm")
    run = ladder.read()
    steps = [step.name for step in load_experiment("tls").steps]
    counters = {each["configuration"]: each["counters"]["server"] for each in lines_of(run)}
    cold = steps[steps.index("cold") :]

    assert counters.keys() == {"baseline", "control", *steps}
    assert {name for name, each in counters.items() if each["ktls_sessions"]} == {
        "ktls",
        *steps[steps.index("cold-ktls") :],
    }
    assert {name for name, each in counters.items() if each["numa_nodes"] == 2} == set(
        steps[steps.index("fake-numa") :]
    )
    for name, each in counters.items():
        assert each["copy_gbps"] > 0
        assert (each["disk_bytes"] > 4 * MIB) == (name in cold), name
        assert (each["content_bytes"] > 3 * each["cache_bytes"]) == (name in cold), name
    assert counters["cold"]["kswapd_pages_per_second"] > 0
    assert "tls_sw_" in run.profiles["ktls"]
    assert "tls_sw_" not in run.profiles["tls"]
    assert "bbr_" in run.profiles["bbr"]


def test_memory_was_held_aside_evenly_and_is_given_back(pair, ladder):
    server, _ = pair
    seen = [[*map(int, line.split())] for line in sh(server, "cat /root/held").splitlines()]
    first, second = max((each for each in seen if len(each) == 2), key=sum)

    assert 0.7 < first / second < 1.4
    assert sh(server, HELD_ASIDE) == "0"
    assert sh(server, "sysctl -n vm.watermark_scale_factor") == "10"


def test_only_blank_instance_storage_was_used_and_no_boot_depends_on_it(pair, ladder):
    server, _ = pair
    # Whether the ladder ended with one depends on the order of its trials.
    reboot(server)
    assert signatures(server) == dict(zip(DISKS, ("ext4", "ext4", "swap", ""), strict=True))
    assert "nvme" not in sh(server, "cat /etc/fstab /proc/mounts")

    with file_server.trials(pair, ["cold"]) as play:
        assert play("cold")["reasons"] == []

    made = sh(server, f"stat -Lc '%d %Y' {FILES}/root/disk/[0-9]*").splitlines()
    booted = int(sh(server, "awk '/^btime/ { print $2 }' /proc/stat"))
    assert len({line.split()[0] for line in made}) == 2
    assert max(int(line.split()[1]) for line in made) < booted


def test_only_the_server_and_root_can_read_the_key(pair, ladder):
    server, _ = pair
    assert sh(server, f"stat -c '%U %a' {FILES}/tls/key.pem") == "nobody 400"
    assert attempt(server, f"runuser -u debian cat {FILES}/tls/key.pem").status == 1


def test_a_udp_ladder(pair, tmp_path):
    experiment = load_experiment("udp")
    plan = make_plan(experiment, rounds=1, duration=2, steps=["all-cores", *UDP_STEPS])

    measure(lab_of(*pair), plan, RunFolder(tmp_path), Invocation(), print)

    assert_measured(tmp_path, "vm")
    run = RunFolder(tmp_path).read()
    # The guest's NIC has a queue for each CPU and no RSS table, so there is nothing to spread.
    (left_out,) = (each for each in run.manifest.contrasts if each.not_applied)
    assert (left_out.name, [*left_out.unsupported]) == ("all-cores", ["rss"])
    assert {each["configuration"] for each in lines_of(run)} == {"baseline", "control", *UDP_STEPS}
    for each in lines_of(run):
        assert 0 < each["datagrams"]["answered"] <= each["datagrams"]["sent"]
