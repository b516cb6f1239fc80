import itertools
import platform

import pytest

from agent.converge import converge, drifted
from agent.errors import AgentError
from tests.userdata.agent.fake_host import Crash


def statuses(outcomes):
    return {each.name: each.status for each in outcomes}


@pytest.mark.parametrize(
    ("architecture", "status"), [("x86_64", "needs-reboot"), ("aarch64", "unsupported")]
)
def test_c_states_are_limited_only_on_x86(host, monkeypatch, architecture, status):
    monkeypatch.setattr(platform, "machine", lambda: architecture)
    found = statuses(converge(host, {"boot.processor.max_cstate": "1", "boot.selinux": "0"}))
    assert found == {"boot.processor.max_cstate": status, "boot.selinux": "needs-reboot"}
    assert ("processor.max_cstate=1" in host.boot_arguments) == (architecture == "x86_64")


def test_extreme_reads_back_on_an_ena_host(host, sets):
    found = statuses(converge(host, sets["extreme"]))

    assert found.pop("boot.mitigations") == found.pop("boot.selinux") == "needs-reboot"
    assert set(found.values()) == {"applied", "already"}
    assert host.ethtool == {"adaptive-rx": "on", "rx-usecs": "20", "tx-usecs": "256", "gro": "off"}
    assert host.boot_arguments[-2:] == ["mitigations=off", "selinux=0"]
    assert host.audit_rules == ["never,task"]
    assert (host.root_qdisc, host.leaf_qdisc) == (None, "noqueue")
    assert "irqbalance.service" not in host.active
    assert host.read("/proc/sys/net/core/busy_poll") == "1"
    assert host.read("/proc/sys/net/ipv4/tcp_congestion_control") == "reno"
    assert host.read("/proc/sys/net/core/somaxconn") == "2048"


def test_unsafe_adds_static_moderation_and_keeps_the_control_channel(host, sets):
    converge(host, sets["unsafe"])

    assert [host.ethtool[key] for key in ("adaptive-rx", "rx-usecs", "tx-usecs")] == [
        "off",
        "300",
        "300",
    ]
    assert host.read("/proc/sys/net/ipv4/neigh/default/gc_stale_time") == "300"
    assert host.active == {
        "amazon-ssm-agent.service",
        "auditd.service",
        "benchlab-boot.service",
        "sshd.service",
        "systemd-networkd.service",
        "systemd-resolved.service",
    }


def test_the_2021_baseline_re_creates_its_overheads(host, sets):
    converge(host, sets["2021"])

    assert "ip benchlab" in host.tables
    assert "selinux=0" in host.boot_arguments
    assert " 0003 " in host.read("/proc/net/packet")
    assert (host.leaf_qdisc, host.ethtool["rx-usecs"]) == ("pfifo_fast", "0")


@pytest.mark.parametrize("name", ["2021", "extreme", "unsafe", "last-drops"])
def test_preview_writes_nothing_and_setting_twice_changes_nothing(host, sets, name):
    previewed = statuses(converge(host, sets[name], preview=True))
    assert host.changes == 0
    assert not (host.state / "originals.json").exists()

    applied = statuses(converge(host, sets[name]))
    assert {key for key in previewed if previewed[key] == "would-change"} == {
        key for key in applied if applied[key] != "already"
    }

    changes = host.changes
    assert set(statuses(converge(host, sets[name])).values()) <= {"already", "needs-reboot"}
    assert host.changes == changes


def test_any_two_configurations_end_as_the_second_alone_and_then_as_stock(make_host, sets):
    host = make_host()
    untouched, alone = host.snapshot(), {}
    names = ["2021", "extreme", "unsafe", "locality"]
    for name in names:
        converge(host, sets[name])
        alone[name] = host.snapshot()
        converge(host, {})
    for first, second in itertools.permutations(names, 2):
        converge(host, sets[first])
        converge(host, sets[second])
        assert host.snapshot() == alone[second], (first, second)
        converge(host, {})
        assert host.snapshot() == untouched, (first, second)


@pytest.mark.parametrize("name", ["2021", "unsafe"])
def test_a_restore_works_after_a_crash_at_any_write(host, sets, name):
    untouched = host.snapshot()
    converge(host, sets[name])
    converge(host, {})
    writes = host.changes
    assert writes > 20

    for crash_at in range(1, writes + 1):
        host.changes, host.crash_at_change = 0, crash_at
        with pytest.raises(Crash):  # noqa: PT012
            converge(host, sets[name])
            converge(host, {})
        assert "failed" not in statuses(converge(host, {})).values()
        assert host.snapshot() == untouched, crash_at


def test_a_kernel_parameter_is_pending_until_a_reboot_in_both_directions(host):
    wanted = {"boot.mitigations": "off", "boot.selinux": 0, "boot.nosmt": True}
    assert set(statuses(converge(host, wanted)).values()) == {"needs-reboot"}
    host.reboot()
    assert set(statuses(converge(host, wanted)).values()) == {"already"}

    assert set(statuses(converge(host, {})).values()) == {"needs-reboot"}
    assert set(statuses(converge(host, {})).values()) == {"needs-reboot"}
    host.reboot()
    assert set(statuses(converge(host, {})).values()) == {"restored"}
    assert sorted(host.boot_arguments) == ["console=ttyS0,115200n8", "quiet", "ro", "selinux=1"]
    assert converge(host, {}) == []


def test_originals_of_an_earlier_boot_are_not_written_over_a_new_one(host):
    converge(host, {"sysctl.vm.swappiness": 0})
    host.reboot()
    host.put("/proc/sys/vm/swappiness", 10)

    assert converge(host, {}) == []
    assert host.read("/proc/sys/vm/swappiness") == "10"


@pytest.mark.parametrize(
    ("name", "value", "ignored"),
    [("sysctl.vm.swappiness", 0, "/proc/sys/vm/swappiness"), ("adaptive-rx", False, "adaptive-rx")],
)
def test_a_write_that_succeeds_and_changes_nothing_is_a_failure(host, name, value, ignored):
    host.ignored.add(ignored)

    found = statuses(converge(host, {name: value, "gro": False}))

    assert found == {name: "failed", "gro": "applied"}


def test_a_driver_other_than_ena_may_lack_a_setting(host):
    driver = host.path("/sys/class/net/ens5/device/driver")
    driver.unlink()
    driver.symlink_to("../drivers/virtio_net")
    host.ignored.add("adaptive-rx")

    (outcome,) = converge(host, {"adaptive-rx": False})

    assert (outcome.status, outcome.detail) == ("unsupported", "the driver of ens5 kept it at on")


def test_half_a_tuning_is_undone(host):
    untouched = host.snapshot()
    host.ignored.add("/proc/irq/30/smp_affinity_list")

    assert statuses(converge(host, {"irq-affinity": True})) == {"irq-affinity": "failed"}
    assert host.snapshot() == untouched


def test_what_cannot_be_done_here_is_unsupported_with_its_reason(host):
    host.programs.remove("nft")
    host.audit_enabled = 2
    host.root_qdisc = "htb"
    host._packet_sockets("0 3 3 0003 2 1 0 0 7")
    wanted = {
        "conntrack-rule": True,
        "audit-skips-tasks": True,
        "qdisc": "noqueue",
        "packet-socket": False,
        "sysctl.net.core.nothing": 1,
    }

    outcomes = {each.name: each for each in converge(host, wanted)}

    assert {each.status for each in outcomes.values()} == {"unsupported"}
    assert "nft is not installed" in outcomes["conntrack-rule"].detail
    assert "locked" in outcomes["audit-skips-tasks"].detail
    assert "hand-made" in outcomes["qdisc"].detail
    assert "another program" in outcomes["packet-socket"].detail
    assert "no such sysctl" in outcomes["sysctl.net.core.nothing"].detail
    assert host.root_qdisc == "htb"


def test_an_unclaimed_machine_gets_nothing_host_wide(host, sets):
    (host.state / "host.json").unlink()

    applied = {each.name for each in converge(host, sets["unsafe"]) if each.status == "applied"}

    assert all(
        name.startswith("sysctl.net.") for name in applied - set(host.ethtool) - {"qdisc", "xps"}
    )
    assert {command[0] for command in host.commands} == {"ethtool", "nft", "tc"}
    assert host.read("/proc/sys/vm/swappiness") == "60"
    assert host.read("/proc/sys/net/core/default_qdisc") == "fq_codel"
    assert host.read("/proc/irq/28/smp_affinity_list") == "0-3"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gro", "off"),
        ("rx-usecs", -1),
        ("qdisc", "htb; reboot"),
        ("boot.mitigations", 'off" $(reboot)'),
        ("boot.a/../b", "1"),
        ("sysctl.vm/../../kernel", 1),
        ("irqbalance", True),
    ],
)
def test_a_bad_name_or_value_fails_before_any_write(host, name, value):
    assert statuses(converge(host, {name: value})) == {name: "failed"}
    assert host.changes == 0


def test_an_unknown_tuning_stops_everything_and_lists_the_choices(host):
    with pytest.raises(AgentError, match=r"no tuning 'zzz'; choose from .*gro"):
        converge(host, {"zzz": False, "sysctl.vm.swappiness": 0})
    assert host.changes == 0


def test_a_sysctl_of_several_numbers_matches_whatever_the_spacing(host):
    wanted = {"sysctl.net.ipv4.tcp_rmem": "4096 131072  6291456"}
    assert set(statuses(converge(host, wanted)).values()) == {"already"}


def test_affinity_lost_in_a_device_reset_is_noticed(host, sets):
    outcomes = converge(host, sets["extreme"])
    assert drifted(host, sets["extreme"], outcomes) == []

    host.put("/proc/irq/29/smp_affinity_list", "0-3")

    assert drifted(host, sets["extreme"], outcomes) == ["irq-affinity"]


def test_byte_queue_limits_are_lifted_for_noqueue_alone(host):
    folders = sorted(host.path("/sys/class/net/ens5/queues").glob("tx-*/byte_queue_limits"))
    (folders[1] / "limit_min").write_text("3000\n")

    def limits(tunings, name):
        assert set(statuses(converge(host, tunings)).values()) <= {"applied", "already", "restored"}
        return [int((folder / name).read_text()) for folder in folders]

    for then in ({"qdisc": "pfifo_fast"}, {}):
        assert min(limits({"qdisc": "noqueue"}, "limit_min")) > 2**30
        (folders[0] / "limit").write_text(f"{2**30}\n")  # The kernel raises it to its floor.
        assert limits(then, "limit_min") == limits(then, "limit") == [0, 3000, 0, 0]
