"""The lease, the probe and the counters, on a host with an ENA card."""

import os
import time

import pytest

from agent import calls, configuration, lease
from agent.counters import Meter, SlowMeter
from agent.errors import AgentError
from agent.nic import Nic
from agent.probe import probe


def holder(token, seconds=60):
    return {"token": token, "seconds": seconds}


def release(host, token):
    return calls.answer(host, "release", {"holder": holder(token)})


def test_a_host_has_one_run_until_it_ends_dies_or_is_evicted(host, monkeypatch):
    assert lease.claim(host, holder("a"), None) is None
    assert lease.claim(host, holder("a"), None) is None
    assert lease.claim(host, holder("b"), "someone else")["token"] == "a"
    assert lease.claim(host, holder("b"), "a") is None
    release(host, "b")
    assert lease.claim(host, holder("c"), None) is None
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert lease.claim(host, holder("d"), None) is None


@pytest.mark.parametrize("next_run", [None, "b"])
def test_a_call_that_arrives_after_its_run_has_ended_changes_nothing(host, catalog, next_run):
    lease.claim(host, holder("a"), None)
    release(host, "a")
    if next_run:
        lease.claim(host, holder(next_run), None)
    request = {"holder": holder("a"), "configuration": catalog["configurations"]["2021"]}
    with pytest.raises(AgentError, match="the run has ended"):
        calls.answer(host, "stage", request)
    assert not configuration.is_covered(host)


def test_an_evicted_run_does_not_put_back_what_the_next_has_set(host, catalog):
    lease.claim(host, holder("b"), None)
    configuration.cover(host, catalog["configurations"]["2021"])
    release(host, "a")
    assert configuration.is_covered(host)
    assert lease.claim(host, holder("c"), None)["token"] == "b"


def test_a_probe_reads_states_from_the_untouched_host_and_spares_the_boot_loader(host, sets):
    configuration.keep(host, {"name": "extreme", "tunings": sets["extreme"], "server": None})
    configuration.apply_tunings(host)
    host.commands.clear()
    wanted = {"qdisc": "noqueue", "boot.mitigations": "off", "boot.nosmt": True, "sysctl.a.b": 1}

    found = probe(host, {"role": "server", "configurations": [{"tunings": wanted, "server": None}]})

    assert found["untouched"] == {
        "qdisc": "fq_codel",
        "boot.mitigations": "absent",
        "boot.nosmt": "absent",
    }
    (tried,) = found["tried"]
    assert (tried["qdisc"]["state"], tried["boot.nosmt"]["state"]) == ("noqueue", "nosmt")
    assert tried["sysctl.a.b"]["status"] == "unsupported"
    assert {name for name in tried if tried[name].get("hazard")} == {"qdisc", "boot.mitigations"}
    assert not [argv for argv in host.commands if "--update-kernel=ALL" in argv]


def test_allowances_and_the_ssm_agents_cpu_are_counted_from_the_start(host):
    def now(exceeded, ticks):
        host._ethtool = lambda *arguments: (
            f"NIC statistics:\n     pps_allowance_exceeded: {exceeded}\n"
            "     conntrack_allowance_available: 136812\n     queue_0_tx_cnt: 5\n"
        )
        host.put("/proc/7/stat", f"7 (ssm-agent-worke) S {'1 ' * 10}{ticks} 0 99 99")
        host.put("/proc/8/stat", f"8 (tserve) R {'1 ' * 10}{1000 * ticks} 0 99 99")

    now(exceeded=7, ticks=50)
    meter = SlowMeter(host, Nic(host))
    meter.start()
    meter._created -= 1000
    now(exceeded=10, ticks=150)
    meter.stop()
    found = meter.read()
    assert found["counters"] == {"pps_allowance_exceeded": 3, "cpu_vulnerabilities": 0}
    assert found["cpu"]["ssm_cores"] == pytest.approx(0.001, rel=0.1)


def test_work_that_no_tick_saw_still_counts(host, monkeypatch):
    for name in ("rx_packets", "tx_packets", "tx_dropped"):
        host.put(f"{Nic(host).folder}/statistics/{name}", 0)

    def pass_to(seconds, busy, idle):
        row = f"{busy} 0 0 {idle} 0 0 0 0"
        host.put("/proc/stat", f"cpu {row}\ncpu0 {row}\nintr 0\nctxt 0")
        monkeypatch.setattr("time.monotonic", lambda: seconds)

    pass_to(0, 0, 0)
    meter = Meter(host, Nic(host), lambda: [os.getpid()])
    meter.start()
    pass_to(10, busy=100, idle=700)
    meter.stop()

    cpu = meter.read()["cpu"]
    assert (cpu["host_cores"], cpu["busiest_cpu"]) == pytest.approx((0.3, 0.3))

    # What happens between two stretches belongs to another trial.
    pass_to(20, busy=1100, idle=700)
    meter.start()
    pass_to(30, busy=1200, idle=1600)
    meter.stop()
    assert meter.read()["cpu"]["host_cores"] == pytest.approx(4 / 20)
    assert meter.read(seconds=8)["cpu"]["host_cores"] == pytest.approx(4 / 8)


def refused_on_client(host, tunings, operator_boot_id):
    request = {"role": "client", "operator_boot_id": operator_boot_id}
    found = probe(host, request | {"configurations": [{"tunings": tunings, "server": None}]})
    return {name for name, each in found["tried"][0].items() if each["status"] == "unsupported"}


def test_a_client_that_benchlab_runs_on_gets_no_kernel_parameter(host, sets):
    assert refused_on_client(host, sets["client"], "another") == set()
    assert refused_on_client(host, sets["client"], host.boot_id) == {"boot.mitigations"}


def test_a_client_that_shares_its_machine_keeps_its_placement(host, sets):
    (host.state / "host.json").unlink()

    refused = refused_on_client(host, sets["client"], host.boot_id)

    assert {"xps", "irq-affinity", "irqbalance", "boot.mitigations"} <= refused
    assert host.read("/sys/class/net/ens5/queues/tx-1/xps_cpus") == "0"
