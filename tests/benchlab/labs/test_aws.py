import os
import threading
import time

import pytest

from benchlab.errors import BenchlabError, HostUnreachable
from benchlab.labs.aws import ONLINE_SECONDS
from benchlab.seam import DataPath
from tests.fake_aws.account import THROTTLED
from tests.fake_aws.refusals import refused
from tests.fake_aws.shapes import Refusal

pytest_plugins = ["tests.fake_aws.fixtures"]


def test_the_lab_is_what_the_stack_says(account, open_fake_lab):
    account.deploy("mine")
    with open_fake_lab(name="mine") as lab:
        assert (lab.kind, lab.description) == ("aws", "stack mine in us-east-2")
        assert lab.server_address == "10.0.0.10"
        for host, instance in [(lab.server, account.server), (lab.client, account.client)]:
            assert instance.id in host.name
            assert host.run(["printenv", "TMPDIR"], timeout=30).stdout == f"{instance.temporary}\n"


def test_the_instances_say_whether_there_is_a_placement_group(account, open_fake_lab, capsys):
    with open_fake_lab(placement_group=False) as lab:
        assert (lab.cloud.placement_group, lab.caveat) == (True, "")
    for instance in account.ec2.instances:
        instance["Placement"]["GroupName"] = ""
    with open_fake_lab() as lab:
        assert not lab.cloud.placement_group
        assert lab.caveat.startswith("Without a placement group")
        assert lab.caveat in capsys.readouterr().out


def test_the_stack_and_not_the_settings_says_whether_there_is_a_data_path(account, open_fake_lab):
    with open_fake_lab(preset="bypass") as lab:
        assert lab.data_path is None
    account.cloudformation.outputs["ServerDataAddress"] = "10.0.0.11"
    with open_fake_lab() as lab:
        assert (lab.server_address, lab.data_path) == ("10.0.0.10", DataPath("10.0.0.11"))


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"name": "other"}, "no stack named other in us-east-2"),
        ({"region": "eu-west-1"}, "no stack named benchlab in eu-west-1"),
    ],
)
def test_no_stack(open_fake_lab, asked, cause):
    with refused(cause, "benchlab up.*--region"), open_fake_lab(**asked):
        pass


@pytest.mark.parametrize(
    ("status", "cause", "remedy"),
    [
        ("REVIEW_IN_PROGRESS", "not started", "benchlab up"),
        ("CREATE_IN_PROGRESS", "still being deployed", "when the deploy has ended"),
        ("UPDATE_IN_PROGRESS", "still being deployed", "when the deploy has ended"),
        ("DELETE_IN_PROGRESS", "being deleted", "benchlab up"),
        ("CREATE_FAILED", "has failed .*: server failed at build", "benchlab down"),
        ("ROLLBACK_IN_PROGRESS", "has failed", "benchlab down"),
        ("ROLLBACK_COMPLETE", "has failed", "benchlab down"),
        ("UPDATE_ROLLBACK_FAILED", "has failed", "benchlab down"),
        ("DELETE_FAILED", "has failed", "benchlab down"),
    ],
)
def test_a_stack_that_is_not_ready(account, open_fake_lab, status, cause, remedy):
    stack = account.cloudformation
    stack.status, stack.reason, stack.outputs = status, "server failed\nat build", {}
    with refused(cause, remedy), open_fake_lab():
        pass


def test_an_update_that_rolled_back_leaves_a_lab(account, open_fake_lab):
    account.cloudformation.status = "UPDATE_ROLLBACK_COMPLETE"
    with open_fake_lab() as lab:
        assert lab.server.run(["true"], timeout=30).status == 0


def test_a_stack_that_is_not_a_lab(account, open_fake_lab):
    del account.cloudformation.outputs["Bucket"]
    with refused("has no output Bucket", "-c name="), open_fake_lab():
        pass


def test_it_waits_for_both_hosts(account, open_fake_lab, clock):
    account.fail("DescribeInstanceInformation", THROTTLED, times=2)
    account.server.registered_at = 10
    account.client.agent_down_until = 20
    with open_fake_lab():
        assert 20 <= clock.now() < 22


def test_it_does_not_wait_for_ever(account, open_fake_lab, clock):
    account.client.agent_down_until = float("inf")
    cause = f"client {account.client.id} is not online"
    with refused(cause, "SSM agent", HostUnreachable), open_fake_lab():
        pass
    assert clock.now() == pytest.approx(ONLINE_SECONDS)


def test_no_right_to_ask_ssm(account, open_fake_lab, clock):
    account.fail("DescribeInstanceInformation", Refusal("AccessDeniedException", "not allowed"))
    with refused("denied DescribeInstanceInformation", "permission"), open_fake_lab():
        pass
    assert clock.now() == 0


def test_ctrl_c_cancels_what_abandoned_threads_began(account, open_fake_lab, tmp_path):
    errors = []

    def work(host, started):
        try:
            host.put(str(started), b"nobody reads this pipe")
        except BenchlabError as error:
            errors.append(error)

    def interrupted():
        with open_fake_lab() as lab:
            for host in (lab.server, lab.client):
                threads.append(threading.Thread(target=work, args=[host, pipe], daemon=True))
                threads[-1].start()
            give_up = time.monotonic() + 20
            while not all(one.commands for one in instances) and time.monotonic() < give_up:
                time.sleep(0.01)
            assert len(account.s3.objects) == 2
            raise KeyboardInterrupt

    threads, instances, pipe = [], [account.server, account.client], tmp_path / "pipe"
    os.mkfifo(pipe)
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert account.s3.objects == {}
    for thread in threads:
        thread.join(20)
    assert len(errors) == 2
    assert [one.commands[0].status for one in instances] == ["Cancelled", "Cancelled"]


def test_a_closed_lab_sends_nothing(account, open_fake_lab):
    with open_fake_lab() as lab:
        pass
    with refused("closed"):
        lab.server.run(["true"], timeout=30)
    assert account.server.commands == []
