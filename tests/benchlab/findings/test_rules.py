import pytest

from benchlab.findings.limits import disturbed
from benchlab.model.plan import Slicing
from tests.benchlab.made_up import answers, line, manifest_for, trial

UNSUPPORTED = {"name": "gro", "status": "unsupported", "detail": "no longer"}


def test_cpu_is_the_whole_hosts_unless_they_share_a_machine():
    given = answers(server={"cpu": {"host_cores": 2.5}})
    assert line(given)["requests_per_cpu_second"] == pytest.approx(200)
    assert line(given, shares_machine=True)["requests_per_cpu_second"] == pytest.approx(400)
    with_softirq = line(given, shares_machine=True, softirq_is_apart=True)
    assert with_softirq["requests_per_cpu_second"] == pytest.approx(300)
    assert line(given)["cpu_us_per_request"]["server"] == pytest.approx(2.5e6 / 600)


@pytest.mark.parametrize(
    ("given", "reason", "transient"),
    [
        (answers(errors={"timeout": 1, "read": 0}), "timeout errors", False),
        (answers(errors={"status": 9}), "0.3% of the replies had a status that", False),
        (answers(0), "no request completed", False),
        (answers(server={"drifted": ["xps"]}), "xps changed on the server", False),
        (answers(server={"misplaced_queues": [1]}), "interrupts arrived on the wrong CPUs", False),
        (answers(client={"misplaced_queues": [0]}), "interrupts arrived on the wrong CPUs", False),
        (answers(server={"outcomes": [UNSUPPORTED]}), "the server could not set gro", False),
        (answers(server={"metered_seconds": 0.01}), "the server's counters missed", True),
        (answers(client={"cpu": {"steal_cores": 0.9}}), "over 5% of the client's CPU", True),
        (
            answers(server={"counters": {"conntrack_allowance_exceeded": 1}}),
            "conntrack_allowance_exceeded grew on the server",
            True,
        ),
    ],
)
def test_evidence_of_a_fault_makes_a_trial_invalid(given, reason, transient):
    found = line(given)
    assert (found["valid"], found["transient"]) == (False, transient)
    assert [each[: len(reason)] for each in found["reasons"]] == [reason]


BUSY_CLIENT = {"cpu": {"process_cores": 15.5}}


@pytest.mark.parametrize(
    ("given", "causes"),
    [
        (answers(server={"counters": {"pps_allowance_exceeded": 11}}), ["pps_allowance_exceeded"]),
        (answers(server={"counters": {"pps_allowance_exceeded": 10}}), []),
        (answers(server={"cpu": {"busiest_cpu": 0.6}}, client=BUSY_CLIENT), ["the"]),
        (answers(client=BUSY_CLIENT), ["the"]),  # A server that busy-polls looks as full.
        (answers(server={"cpu": {"steal_cores": 0.19}}), []),
    ],
)
def test_a_capped_rate_is_valid_and_a_lower_bound(given, causes):
    found = line(given)
    assert (found["valid"], [each.split()[0] for each in found["lower_bound"]]) == (True, causes)


def test_on_a_shared_machine_a_client_that_takes_nearly_all_of_it_makes_a_lower_bound():
    given = answers(client={"cpu": {"process_cores": 1.7, "cpus": 2}}, threads=2)
    assert line(given, shares_machine=True)["lower_bound"] == ["the client was saturated"]
    on_cpu = line(given, shares_machine=True, metric="requests_per_cpu_second")
    assert (on_cpu["lower_bound"], on_cpu["limited_by"]) == ([], ["the client was saturated"])


@pytest.mark.parametrize(("busy", "is_disturbed"), [(1.8, False), (2.1, True)])
def test_other_programs_disturb_a_shared_machine(busy, is_disturbed):
    given = answers(server={"cpu": {"host_cores": busy}})
    assert line(given, shares_machine=True)["disturbed"] == is_disturbed
    assert line(given)["disturbed"] is False


def test_an_error_of_the_ticks_is_not_taken_for_another_program():
    given = answers(server={"cpu": {"host_cores": 2.1, "awake_cores": 1.5}})
    assert line(given, shares_machine=True)["disturbed"] is False


def test_latency_that_does_not_add_up_is_a_warning():
    assert line(answers())["warnings"] == []
    found = line(answers(connections=1024))
    assert (found["valid"], len(found["warnings"])) == (True, 1)


def test_a_trial_keeps_the_cpus_that_took_each_queues_interrupts():
    taken = {"0": {"3": 100}}
    found = line(answers(server={"interrupts": taken, "misplaced_queues": []}))
    assert (found["valid"], found["interrupts"]) == (True, {"server": taken})


def test_transmit_drops_are_a_warning_that_names_the_configuration():
    given = answers(server={"counters": {"transmit_drops_per_second": 0.2}})
    found = line(given, configuration="noqueue")
    assert found["valid"]
    assert found["warnings"] == ["the server's interface dropped outgoing packets in noqueue"]


@pytest.mark.parametrize("in_slices", [True, False])
def test_stolen_time_only_disturbs_local_trials_that_alternate(in_slices):
    slicing = Slicing(live=[]) if in_slices else None
    manifest = manifest_for(shares_machine=True, slicing=slicing)
    made = trial(answers(server={"cpu": {"steal_cores": 1}}), manifest=manifest)
    assert (made.valid, made.has(disturbed)) == (in_slices, in_slices)
