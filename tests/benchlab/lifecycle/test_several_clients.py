"""No client may be missing from the price, the deadline or the clean-up."""

from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from benchlab.aws.names import DEADLINE_TAG
from benchlab.errors import BenchlabError
from benchlab.lifecycle.failures import Kind, classify
from benchlab.lifecycle.round_trip import round_trip_us
from benchlab.seam import Completed, Lab
from tests.fake_aws.account import DENIED

pytest_plugins = ["tests.fake_aws.fixtures"]

NAMES = ["server", "client", "client2", "client3"]
# The test account's prices for one server and three clients, with an address and a disk for each.
HOURLY = pytest.approx(0.5 + 3 * 1.5 + 4 * 0.0072, abs=0.001)


@pytest.fixture(autouse=True)
def _three_clients(account):
    account.add_clients("client3", "client2")


def tags(account):
    return list(map(datetime.fromisoformat, account.ec2.tag_values(DEADLINE_TAG)))


def test_plan_counts_them_in_price_and_quota(account, benchlab):
    account.remove_lab()
    plan = benchlab("plan", "--json", "-c", "clients=3", "-c", "client_cpus=4x2").data
    assert [(h["role"], h["cpus"]) for h in plan["hosts"]] == [
        (name, None if name == "server" else "4x2") for name in NAMES
    ]
    assert plan["dollars_per_hour"] == HOURLY
    (quota,) = (check for check in plan["checks"] if check["name"] == "quota")
    assert "needs 52 vCPUs" in quota["detail"]


def test_up_asks_at_the_price_of_all(account, benchlab):
    account.remove_lab()
    done = benchlab("up", "-c", "clients=3", answers="n")
    assert "Start it, at $5.03 an hour?" in done.err


def test_status_lists_and_prices_them_whatever_the_settings_say(account, benchlab):
    (lab,) = benchlab("status", "--all", "--json").data["labs"]
    assert [host["role"] for host in lab["hosts"]] == NAMES
    assert lab["dollars_per_hour"] == HOURLY


def test_extend_moves_every_tag_or_none(account, benchlab):
    account.fail("UpdateSchedule", DENIED)
    assert benchlab("extend", "30m").status == 1
    assert tags(account) == [account.deadline] * 4
    assert benchlab("extend", "30m").status == 0
    assert tags(account) == [account.deadline + timedelta(minutes=30)] * 4


def test_down_names_a_client_that_outlives_the_stack(account, benchlab):
    survivor = account.more_clients.pop("client3")
    done = benchlab("down")
    assert (done.status, done.out) == (1, f"Remains: instance {survivor.id}\n")


def test_the_lab_has_the_stacks_clients_and_misses_one_that_is_gone(account, open_fake_lab):
    with open_fake_lab() as lab:
        assert lab.cloud.clients == 3
        for name, instance in account.more_clients.items():
            found = lab.clients[name].run(["printenv", "TMPDIR"], timeout=30)
            assert found.stdout == f"{instance.temporary}\n"
    gone = account.ec2.instances.pop()["InstanceId"]
    with pytest.raises(BenchlabError, match=f"{gone} of benchlab no longer"), open_fake_lab():
        pass


def test_a_failed_client_is_told_from_other_failures():
    reason = "WaitCondition received failed message: 'client3 failed at build: no gcc'"
    assert classify([reason]).kind is Kind.HOST


def test_the_round_trip_is_the_slowest_clients():
    def host(mean):
        said = Completed(0, f"rtt min/avg/max/mdev = 0.01/{mean}/0.2/0.01 ms", "")
        return SimpleNamespace(run=lambda argv, timeout: said)

    lab = Lab("aws", "", None, host(0.04), "", more_clients=[host(0.09), host(0.05)])
    assert round_trip_us(lab) == 90
