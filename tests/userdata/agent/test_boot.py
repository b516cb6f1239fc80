import json
import os
from types import SimpleNamespace

import pytest

from agent import boot, by_hand, calls, configuration, reply, server
from agent.errors import AgentError, BadUsage


@pytest.fixture
def host(make_host, monkeypatch):
    """The server's process is a stand-in too: it is recorded, and always replies."""
    monkeypatch.setattr(reply, "await_reply", lambda *arguments, **__: None)
    monkeypatch.setattr(server.Server, "_run_probe_command", lambda self, options: None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2, 3})
    made = make_host()
    made.put("/proc/4242/cmdline", "tserve")
    return made


@pytest.fixture
def booted(host):
    boot.adopt(host, "server", "extreme", "")
    host.reboot()
    boot.boot(host)
    return host


def server_commands(host):
    return [" ".join(each) for each in host.commands if "--unit=benchlab-server.service" in each]


def test_the_server_starts_only_on_the_second_boot_tuned_and_unprivileged(host):
    boot.adopt(host, "server", "extreme", "")
    assert ("grubby", "--update-kernel=ALL", "--args=mitigations=off") in host.commands
    assert server_commands(host) == []

    host.reboot()
    boot.boot(host)

    (command,) = server_commands(host)
    assert "--property=User=nobody" in command
    assert command.endswith("/bin/tserve --port 8080 --workers 4 --engine epoll")
    assert host.leaf_qdisc == "noqueue"


def test_kernel_parameters_that_did_not_take_fail_the_boot(host):
    boot.adopt(host, "server", "extreme", "")
    host.reboot()
    host.put("/proc/cmdline", "ro quiet")

    with pytest.raises(AgentError, match=r"boot\.mitigations did not reach"):
        boot.boot(host)


@pytest.mark.parametrize("has_selinux", [True, False])
def test_extreme_boots_with_selinux_off_whether_or_not_the_kernel_has_it(host, has_selinux):
    if not has_selinux:
        host.boot_arguments.remove("selinux=1")
        host.reboot()

    boot.adopt(host, "server", "extreme", "")
    host.reboot()
    boot.boot(host)

    assert not host.path("/sys/fs/selinux").exists()
    assert ("selinux=0" in host.boot_arguments) == has_selinux


def test_an_image_with_an_unknown_boot_loader_fails_before_its_reboot(host):
    host.programs.remove("grubby")

    with pytest.raises(AgentError, match="neither grubby nor update-grub"):
        boot.adopt(host, "server", "extreme", "")


def test_the_client_names_the_server_once_and_boots_into_an_instrument(host):
    boot.adopt(host, "client", "client", "10.0.0.7")
    host.reboot()
    boot.boot(host)
    boot.boot(host)

    assert host.read("/etc/hosts").splitlines() == ["127.0.0.1 localhost", "10.0.0.7 server.tfb"]
    assert "mitigations=off" in host.read("/proc/cmdline").split()
    assert (host.ethtool["adaptive-rx"], host.ethtool["rx-usecs"]) == ("off", "0")
    assert "irqbalance.service" not in host.active
    assert host.read("/proc/irq/29/smp_affinity_list") == "1"
    assert host.read("/sys/class/net/ens5/queues/tx-1/xps_cpus") == "2"
    assert host.read("/proc/sys/net/ipv4/tcp_max_syn_backlog") == "10000"
    assert server_commands(host) == []
    with pytest.raises(BadUsage, match="this is the client"):
        by_hand.tune(host, "extreme", preview=False, as_json=False)


def test_the_2021_server_has_all_its_handicaps(booted):
    by_hand.tune(booted, "2021", preview=False, as_json=False)

    command = server_commands(booted)[-1]
    assert "launch.py" in command
    assert command.endswith(
        "tserve-plain --port 8080 --workers 2 --engine epoll "
        "--read-write --idle-threads 4 --no-steering"
    )


def test_steering_is_left_off_where_it_would_idle_workers(booted, monkeypatch, capsys):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)))

    by_hand.tune(booted, "extreme", preview=False, as_json=False)

    assert server_commands(booted)[-1].endswith("--no-steering")
    assert "reach only 4 of 8 CPUs" in capsys.readouterr().out


def test_the_banner_has_the_published_test_and_the_tuning(booted, capsys):
    by_hand.banner(booted)

    text = capsys.readouterr().out
    assert "Tuning in force: extreme" in text
    assert "mitigations are off" in text
    assert "twrk -t 16 -c 256 -D 2 -d 10 --latency --pin-cpus http://server.tfb:8080/json" in text
    assert "sockperf" in text


@pytest.mark.parametrize(
    ("kept", "lines"),
    [("5400\n", ["This lab is deleted at 01:30 UTC, in 42 min."]), ("none\n", [])],
)
def test_the_banner_has_the_deadline(booted, capsys, monkeypatch, kept, lines):
    (booted.home / "deadline").write_text(kept)
    monkeypatch.setattr(by_hand.time, "time", lambda: 5400 - 42 * 60 - 59)
    by_hand.banner(booted)
    assert [line for line in capsys.readouterr().out.splitlines() if "deleted" in line] == lines


def test_status_reads_the_host_rather_than_the_stored_file(booted, capsys):
    booted.ethtool["gro"] = "on"
    capsys.readouterr()

    by_hand.status(booted, as_json=True)

    found = {
        each["name"]: each["status"] for each in json.loads(capsys.readouterr().out)["tunings"]
    }
    assert found.pop("gro") == "differs"
    assert set(found.values()) == {"in-force"}


def test_tune_refuses_an_unknown_name_with_the_choices(booted):
    with pytest.raises(BadUsage, match="choose from stock, extreme, unsafe, 2021, application"):
        by_hand.tune(booted, "extrem", preview=False, as_json=False)
    assert configuration.in_force(booted)["name"] == "extreme"


def test_a_runs_configuration_outlasts_a_reboot_and_is_then_put_back(booted, catalog):
    configuration.cover(booted, catalog["configurations"]["2021"])
    configuration.apply_tunings(booted)
    booted.reboot()
    boot.boot(booted)
    assert booted.leaf_qdisc == "pfifo_fast"

    run = {"holder": {"token": "a", "seconds": 60}, "evict": None}
    calls.answer(booted, "claim", run)
    assert calls.answer(booted, "release", run)["needs_reboot"]
    booted.reboot()
    boot.boot(booted)

    assert booted.leaf_qdisc == "noqueue"
    assert "mitigations=off" in booted.read("/proc/cmdline")


def test_only_a_host_that_the_user_data_set_up_counts_as_deployed(host):
    assert host.identity["deployed"] is False
    boot.adopt(host, "server", "stock", "")
    assert host.identity["deployed"] is True


def test_a_set_up_that_is_repeated_after_a_reboot_keeps_the_images_own_originals(host):
    for _ in range(2):
        boot.adopt(host, "server", "extreme", "")
        host.reboot()
    boot.boot(host)
    assert host.read("/proc/cmdline").split().count("mitigations=off") == 1

    by_hand.tune(host, "stock", preview=False, as_json=False)

    assert "mitigations=off" not in host.boot_arguments


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    for module in (boot, reply):
        monkeypatch.setattr(module, "time", clock)
    return clock


def test_a_client_waits_for_its_server_as_long_as_it_is_told(host, clock, monkeypatch):
    def refuse(*_):
        raise ConnectionRefusedError

    monkeypatch.setattr(reply, "_ask", refuse)
    boot.adopt(host, "client", "client", "10.0.0.7")

    with pytest.raises(AgentError, match=r"no reply from server\.tfb"):
        boot.reach(host, 4200, ssm=False)
    assert 4200 < clock.now < 4210


@pytest.mark.parametrize(
    ("states", "settled"),
    [
        (["initializing", "starting", "degraded"], True),
        (["stopping", "running"], False),
        (["starting"] * 99 + ["running"], False),
    ],
)
def test_one_call_sees_the_end_of_a_start_up_that_is_nearly_over(
    host, clock, monkeypatch, states, settled
):
    answers = (SimpleNamespace(stdout=f"{state}\n") for state in states)
    monkeypatch.setattr(host, "attempt", lambda *_: next(answers))

    assert calls.answer(host, "booted", {})["settled"] is settled
