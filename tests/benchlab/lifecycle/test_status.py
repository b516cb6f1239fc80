import json
from datetime import datetime, timedelta

import pytest

from tests.fake_aws.account import DENIED, THROTTLED

pytest_plugins = ["tests.fake_aws.fixtures"]

REPORT = {
    "configuration": "stock",
    "tunings": [
        {"name": "gro", "status": "in-force"},
        {"name": "rx-usecs", "status": "unsupported"},
        {"name": "xps", "status": "differs"},
    ],
}


@pytest.fixture(autouse=True)
def _agent(on_hosts):
    on_hosts("benchlab-host", f"echo '{json.dumps(REPORT)}'")


def only_lab(done):
    assert done.status == 0, done.err
    (lab,) = done.data["labs"]
    return lab


def test_time_cost_and_hosts(account, benchlab):
    lab = only_lab(benchlab("status", "--json"))
    assert datetime.fromisoformat(lab["deadline"]) == account.deadline
    assert 25 * 60 < lab["seconds_left"] <= 30 * 60
    assert lab["dollars_so_far"] == pytest.approx(2.014 / 2, abs=0.1)
    assert lab["warnings"] == []
    assert f"server  {account.server.id}  c5n.xlarge  running  tuning: stock, except xps" in (
        benchlab("status").out
    )


def test_a_host_in_a_run_is_not_disturbed(account, benchlab):
    command = {"DocumentName": "AWS-RunShellScript", "Parameters": {"commands": ["sleep 600"]}}
    account.ssm.send_command(command | {"InstanceIds": [account.server.id]})
    lab = only_lab(benchlab("status", "--json"))
    assert len(account.server.commands) == 1
    assert [(h["tuning"], h["tuning_verified"]) for h in lab["hosts"]] == [
        ("extreme", False),
        ("stock", True),
    ]


def test_a_host_that_does_not_answer(account, benchlab):
    account.client.agent_down_until = float("inf")
    out = benchlab("status").out
    assert "tuning at first boot: client" in out
    assert "The client's tuning could not be read" in out


@pytest.mark.parametrize(
    ("left", "warning"),
    [(None, "no deadline, and bills until"), (timedelta(minutes=-2), "past its deadline")],
)
def test_a_lab_that_may_go_on_billing_is_flagged(account, benchlab, left, warning):
    account.deploy(left=left)
    assert warning in benchlab("status").out


def test_with_its_schedule_disabled_it_ends_when_its_hosts_do(account, benchlab):
    account.schedule["State"] = "DISABLED"
    lab = only_lab(benchlab("status", "--json"))
    assert datetime.fromisoformat(lab["deadline"]) == account.deadline + timedelta(minutes=10)
    assert "schedule is missing or disabled" in lab["warnings"][0]


@pytest.mark.parametrize("operation", ["DescribeInstances", "GetSchedule"])
def test_a_lab_is_shown_even_if_its_deadline_is_hidden(account, benchlab, operation):
    account.fail(operation, DENIED)
    out = benchlab("status").out
    assert "benchlab in us-east-2: CREATE_COMPLETE" in out
    assert f"The deadline is unknown. AWS denied {operation}" in out
    assert "No host" not in out


def test_no_lab_is_no_error(account, benchlab):
    done = benchlab("status", "--region", "eu-west-1")
    assert done.status == 0
    assert done.out.startswith("There is no lab named benchlab in eu-west-1.")


class TestAll:
    def test_finds_a_lab_of_any_name_from_no_region(self, account, benchlab, monkeypatch):
        monkeypatch.delenv("AWS_REGION")
        account.deploy("forgotten")
        shop = {"StackName": "shop", "StackId": "shop", "StackStatus": "CREATE_COMPLETE"}
        account.cloudformation.others = [shop | {"CreationTime": datetime.now()}]
        account.fail("DescribeStacks", THROTTLED, times=2)
        lab = only_lab(benchlab("status", "--all", "--json"))
        assert (lab["name"], lab["region"], len(lab["hosts"])) == ("forgotten", "us-east-2", 2)

    def test_a_closed_region_is_named_and_not_called_empty(self, account, benchlab):
        account.closed_regions = {"us-east-2"}
        done = benchlab("status", "--all", "--region", "us-west-2")
        assert "Not searched: us-east-2. AWS denied DescribeStacks" in done.err
        assert (done.status, done.out) == (1, "No lab was found.\n")
