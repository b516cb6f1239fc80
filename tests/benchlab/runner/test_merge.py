"""Several clients' answers as one, and the verdict on them."""

import math
import statistics
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlab.calls import ClientLoad, Outcome, Probed
from benchlab.designs.schedule import ScheduledTrial
from benchlab.errors import BadInput, HostUnreachable
from benchlab.experiments import Experiment
from benchlab.model.run import Invocation
from benchlab.runner.hosts import Hosts
from benchlab.runner.launch import measure
from benchlab.runner.lease import holding
from benchlab.runner.merge import merge_probes, share_load
from benchlab.runner.play import play
from benchlab.seam import Lab
from tests.benchlab.made_up import answers, line, make_plan, manifest_for, side
from tests.benchlab.runner.stand_ins import StandInAgent

NAMES = ("client", "client2", "client3")
IN_TEN_THOUSAND = {"p50": 5000, "p90": 9000, "p99": 9900, "p99_9": 9990, "p99_99": 9999}


def report(samples, **more):
    latency = {"min": min(samples, default=0), "max": max(samples, default=0)}
    latency["mean"] = statistics.fmean(samples or [0])
    latency["stdev"] = statistics.stdev(samples) if len(samples) > 1 else 0
    latency |= dict.fromkeys(IN_TEN_THOUSAND, 0)
    return {
        "requests": len(samples),
        "requests_per_second": len(samples) / 5,
        "latency_us": latency,
        "latency_histogram_us": sorted(map(list, Counter(samples).items())),
        "errors": {"read": 0, "timeout": 0},
        "threads": 16,
        "connections": 1,
        "duration_seconds": 5,
        "engine": "uring",
        "rate": None,
        "cpu_limited": False,
        **more,
    }


def three(server=(), shares_machine=False, **odd):
    """Alike, except for those that are named."""
    usual = {"load": report([1000] * 5000)}
    clients = {name: side(0.5, 16, **usual | odd.get(name, {})) for name in NAMES}
    given = {"server": side(1.0, 4, **dict(server)), **clients}
    return line(given, shares_machine=shares_machine, softirq_is_apart=True)


@given(st.integers(3, 10**7), st.integers(3, 100_000))
def test_shares_add_up_and_are_even(rate, connections):
    shares = [share_load(ClientLoad(connections=connections, rate=rate), n, 3) for n in range(3)]
    for key, total in (("rate", rate), ("connections", connections), ("threads", 48)):
        each = [getattr(share, key) for share in shares]
        assert (sum(each), max(each) - min(each) <= 1) == (total, True)


@given(st.lists(st.lists(st.integers(1, 10**6), max_size=60), min_size=3, max_size=3).filter(any))
def test_latency_is_that_of_all_the_samples_together(samples):
    odd = {name: {"load": report(each)} for name, each in zip(NAMES, samples, strict=True)}
    pooled = sorted(value for each in samples for value in each)
    expected = report(pooled)["latency_us"] | {
        name: pooled[math.ceil(len(pooled) * parts / 10_000) - 1]
        for name, parts in IN_TEN_THOUSAND.items()
    }
    assert three(**odd)["latency_us"] == pytest.approx(expected, abs=0.01)


def test_counts_add_up_and_the_line_has_the_keys_of_one_clients():
    found = three()
    assert (found["valid"], found["warnings"], found["requests_per_second"]) == (True, [], 3000)
    assert found["requests_per_cpu_second"] == pytest.approx(3000 / 2.5)
    assert (found["cpu"]["client"]["cpus"], found["cpu"]["client"]["busiest_cpu"]) == (48, 1)
    assert found["counters"]["client"]["packets_sent_per_second"] == 3000
    assert found.keys() - line(answers()).keys() == {"clients"}
    assert found["cpu"].keys() == found["cpu_us_per_request"].keys() == {"server", "client"}


def test_a_shared_machines_own_figures_are_counted_once():
    found = three(shares_machine=True)
    assert found["requests_per_cpu_second"] == pytest.approx(3000 / (1 + 3 * 0.5 + 0.5))
    assert found["counters"]["client"]["interrupts_per_second"] == 1000
    assert found["counters"]["client"]["packets_sent_per_second"] == 3000


def test_errors_add_up_and_name_their_clients():
    erring = {"load": report([9], errors={"read": 2, "timeout": 0})}
    found = three(client2=erring, client3=erring)
    assert found["errors"] == {"read": 4, "timeout": 0}
    assert found["reasons"] == ["read errors on client2", "read errors on client3"]


@pytest.mark.parametrize(
    ("odd", "reason"),
    [
        ({"load": report([])}, "no request completed on client3"),
        ({"cpu": {"steal_cores": 0.9}}, "over 5% of client3's CPU was stolen"),
        ({"drifted": ["gro"]}, "gro changed on client3"),
        ({"after_load": "no reply"}, "the server stalled or broke under load: no reply"),
    ],
)
def test_one_clients_fault_is_not_lost_in_the_total(odd, reason):
    assert three(client3=odd)["reasons"] == [reason]


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ({"cpu": {"process_cores": 15.5}}, "client2 was saturated"),
        ({"counters": {"pps_allowance_exceeded": 11}}, "pps_allowance_exceeded grew on client2"),
        ({"load": report([9], rate=1, cpu_limited=True)}, "twrk was short of CPU on client2"),
    ],
)
def test_one_capped_client_marks_a_lower_bound(odd, cause):
    found = three(server={"cpu": {"busiest_cpu": 0.6}}, client2=odd)
    assert (found["valid"], found["lower_bound"]) == (True, [cause])


def test_lateness_is_tolerated_up_to_a_fiftieth_of_the_trial():
    found = three(server={"seconds_late": {"client": 0, "client2": 0.099, "client3": 0.101}})
    assert (found["reasons"], found["transient"]) == (["client3 started over 100 ms late"], True)


def test_what_one_client_cannot_take_is_left_out_on_all():
    able, unable = (Outcome(status=status) for status in ("applied", "unsupported"))
    probes = [Probed(tried=[{"gro": each, "xps": able}]) for each in (able, unable, able)]
    assert merge_probes(probes).tried == [{"gro": unable, "xps": able}]


def test_more_clients_than_connections_are_refused():
    lab = Lab("ssh", "", None, None, "", more_clients=[None, None])
    step = {"name": "gro", "tunings": {"gro": True}}
    plan = make_plan(Experiment(name="x", steps=[step], load={"connections": 2}))
    with pytest.raises(BadInput, match="3 clients cannot share the experiment's 2 connections"):
        measure(lab, plan, None, Invocation(), print)


def test_a_client_that_is_gone_ends_the_run():
    with holding("a4", 1) as holder:
        hosts = Hosts(Lab("ssh", "", None, None, "", more_clients=[None]), holder, print, False)
    hosts.agents = {name: StandInAgent(name.rstrip("2")) for name in hosts.agents}
    hosts.agents["client2"].faults["trial"] = HostUnreachable("client2 did not answer")
    with pytest.raises(HostUnreachable, match="client2"):
        play(hosts, manifest_for(), [ScheduledTrial(1, manifest_for().variants[0])])
