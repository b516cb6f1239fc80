"""An exported script's verify, in a network namespace. Host-wide programs have stand-ins."""

import os

import pytest

from benchlab.export.selection import Selection
from benchlab.export.shell import shell_files
from benchlab.labs import local
from tests.benchlab.labs.test_local_spreading import Pair
from tests.benchlab.made_up import host_like

IPV4 = "/proc/sys/net/ipv4"
RESPELT = {
    "sysctl.net.ipv4.ip_local_reserved_ports": "9100,9101,0x1b58",
    "sysctl.net.core.somaxconn": "0x800",
    "sysctl.net.ipv4.tcp_fin_timeout": "017",
    "sysctl.net.ipv4.tcp_rmem": "8192",
    "sysctl.net.ipv4.tcp_fastopen_key": "A-b-c-d",
    "sysctl.net.ipv4.conf.lab0/100.rp_filter": 2,
    "sysctl.net/ipv4/conf/lab0.100/arp_ignore": 1,
}
READ_BACK = (
    f"cd {IPV4}; cat ip_local_reserved_ports ../core/somaxconn tcp_fin_timeout tcp_fastopen_key; "
    "cut -f 1 tcp_rmem; cat conf/lab0.100/rp_filter conf/lab0.100/arp_ignore"
)


@pytest.fixture
def pair():
    with local.linked_namespaces() as namespaces:
        yield Pair(*namespaces)


def script_on(pair, tunings, facts, *variables):
    """Returns a function that runs one of the script's actions."""
    text = shell_files(Selection("mine", tunings, host_like(facts), {}, []))["tune.sh"]
    environment = ["env", "NIC=lab0", "BENCHLAB_STATE=/dev/shm/kept", *variables]
    host = local.NamespaceHost("server", pair.server)
    return lambda action: host.run([*environment, "sh", "-c", text, "sh", action], timeout=60)


def differing(done):
    names = {line.split()[1] for line in done.stderr.splitlines() if "and should be" in line}
    assert done.status == bool(names), done.stderr
    return names


def statuses(answer):
    return {outcome.partition(":")[0] for outcome in answer["outcomes"].values()}


def test_sysctls_that_the_kernel_respells_are_set_verified_and_restored(pair):
    pair.server.run("ip link add lab0.100 type veth peer name other")
    wanted = [
        "7000,9100-9101",
        "2048",
        "15",
        "0000000a-0000000b-0000000c-0000000d",
        "8192",
        "2",
        "1",
    ]
    before = pair.run("sh", "-c", READ_BACK)

    answer = pair.tune(RESPELT)
    assert statuses(answer) == {"applied"}, answer["outcomes"]
    assert pair.run("sh", "-c", READ_BACK).split() == wanted
    assert statuses(pair.tune(RESPELT)) == {"already"}
    assert statuses(pair.tune({})) == {"restored"}
    assert pair.run("sh", "-c", READ_BACK) == before

    script = script_on(pair, RESPELT, answer["facts"])
    assert differing(script("verify")) == RESPELT.keys()
    script("apply")
    assert pair.run("sh", "-c", READ_BACK).split() == wanted
    assert differing(script("verify")) == set()
    script("undo")
    assert pair.run("sh", "-c", READ_BACK) == before


def test_a_value_that_the_kernel_drops_or_rounds_does_not_pass(pair):
    wanted = {"sysctl.net.core.somaxconn": "100 200", "sysctl.net.ipv4.tcp_fin_timeout": "09"}
    assert statuses(pair.tune(wanted)) == {"failed"}


def test_the_fields_that_a_value_leaves_out_do_not_come_from_an_earlier_value(pair):
    name, file = "sysctl.net.ipv4.tcp_rmem", f"{IPV4}/tcp_rmem"
    before = pair.run("cat", file).split()
    pair.tune({name: "5000 6000 7000"})
    pair.tune({name: "8192"})
    assert pair.run("cat", file).split() == ["8192", *before[1:]]


def test_verify_names_each_setting_that_differs_and_only_those(pair):
    pair.run("sh", "-c", "PATH=$PATH:/usr/sbin; nft add table inet mine")
    tunings = {"gro": True, "qdisc": "pfifo_fast", "xps": True, "rps": True, "firewall": False}
    tunings |= {"source-validation": False, "conntrack-rule": True, "napi-defer-hard-irqs": 2}
    script = script_on(pair, tunings, pair.tune({})["facts"])

    assert differing(script("verify")) == tunings.keys()
    assert script("apply").status == 0
    assert differing(script("verify")) == set()
    pair.server.run("tc qdisc delete dev lab0 root")
    assert "qdisc is noqueue, and should be pfifo_fast" in script("verify").stderr
    assert differing(script("verify")) == {"qdisc"}


HOST_WIDE = {"audit": False, "audit-skips-tasks": True, "irqbalance": False, "rss": "all"}
HOST_WIDE |= {"adaptive-rx": False, "rx-usecs": 300}
TUNED = {
    "auditctl": "echo 'enabled 0'; echo '-a never,task'",
    "systemctl": "",
    "ethtool": "echo 'Adaptive RX: off  TX: off'; echo 'rx-usecs: 296'; echo '  0:  0 1 0 1'",
}
UNTUNED = {
    "auditctl": "echo 'enabled 1'; echo 'No rules'",
    "systemctl": "echo 'irqbalance.service loaded active running'",
    "ethtool": "echo 'Adaptive RX: on  TX: off'; echo 'rx-usecs: 20'; echo '  0:  0 0 0 1'",
}


@pytest.mark.parametrize(
    ("programs", "expected"),
    [(TUNED, set()), (UNTUNED, set(HOST_WIDE)), (dict.fromkeys(TUNED, "exit 1"), set(HOST_WIDE))],
    ids=["tuned", "untuned", "unreadable"],
)
def test_verify_reads_host_wide_settings(pair, tmp_path, programs, expected):
    for name, text in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    facts = {"cores": ["0", "1"], "interface": {"queues": 2}}
    tunings = HOST_WIDE | {"boot.not_on_any_host": True}
    script = script_on(pair, tunings, facts, f"PATH={tmp_path}:{os.environ['PATH']}")
    assert differing(script("verify")) == expected | {"boot.not_on_any_host"}
