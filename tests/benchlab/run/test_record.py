import pytest

from benchlab.run.record import record_trial


def answers(server=(), **load):
    errors = {"connect": 0, "read": 0, "write": 0, "timeout": 0, "status": 0}
    client_load = {"requests": 3000, "requests_per_second": 600.0, "errors": errors, **load}
    return {
        "server": {"outcomes": [], "cpu": {"process_cores": 1.0}, **dict(server)},
        "client": {"outcomes": [], "cpu": {"process_cores": 0.5}, "load": client_load},
    }


def test_cpu_of_both_sides_is_counted():
    trial = record_trial(1, "tuned", answers())

    assert (trial["valid"], trial["requests_per_cpu_second"]) == (True, 400)


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (answers(errors={"timeout": 1, "read": 0}), "timeout errors"),
        (answers(errors={"status": 9}), "status errors"),
        (answers(requests=0, requests_per_second=0), "no request completed"),
        (answers({"drifted": ["irq-affinity"]}), "irq-affinity changed on the server"),
        (
            answers({"allowances": {"conntrack_allowance_exceeded": 1}}),
            "conntrack_allowance_exceeded grew on the server",
        ),
    ],
)
def test_evidence_of_a_fault_makes_a_trial_invalid(given, reason):
    trial = record_trial(1, "tuned", given)

    assert (trial["valid"], trial["reasons"]) == (False, [reason])


def test_a_capped_rate_is_valid_and_marked_as_a_lower_bound():
    grown = {"pps_allowance_exceeded": 5, "bw_in_allowance_exceeded": 0}

    trial = record_trial(1, "tuned", answers({"allowances": grown}))

    assert trial["valid"]
    assert trial["lower_bound"] == ["pps_allowance_exceeded grew on the server"]
