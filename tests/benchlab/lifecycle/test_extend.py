import shlex
from datetime import UTC, datetime, timedelta

import pytest

from benchlab.aws.names import DEADLINE_TAG
from benchlab.errors import BenchlabError
from benchlab.lifecycle import extend
from tests.fake_aws.account import DENIED, EXPIRED, LOST_REPLY, LOST_REQUEST, THROTTLED

pytest_plugins = ["tests.fake_aws.fixtures"]

HALF_AN_HOUR = timedelta(minutes=30)


def deadlines(account):
    """Of the schedule and of each host."""
    tags = map(datetime.fromisoformat, account.ec2.tag_values(DEADLINE_TAG))
    return [account.schedule["StartDate"], *tags]


@pytest.mark.parametrize("typed", [["30m"], ["0.5H"], ["30", "min"]])
def test_it_moves_the_tags_and_then_the_schedule_and_nothing_else(account, benchlab, typed):
    before = dict(account.schedule)
    done = benchlab("extend", *typed, "--json")
    later = account.deadline + HALF_AN_HOUR
    assert datetime.fromisoformat(done.data["deadline"]) == later
    assert deadlines(account) == [later] * 3
    assert account.schedule == before | {"StartDate": later}
    changes = [call for call in account.calls if not call.split(":")[1].startswith(("Des", "Get"))]
    assert changes == ["ec2:CreateTags", "scheduler:UpdateSchedule"]


@pytest.mark.parametrize("fault", [DENIED, THROTTLED, LOST_REQUEST])
@pytest.mark.parametrize("operation", ["CreateTags", "UpdateSchedule"])
def test_a_failure_of_either_leaves_both_as_they_were(account, benchlab, operation, fault):
    account.fail(operation, fault, times=4)
    done = benchlab("extend", "30m")
    assert done.status == 1
    assert done.error.endswith("The deadline has not moved.\n")
    assert deadlines(account) == [account.deadline] * 3


def test_a_lost_reply_is_not_taken_for_a_failure(account, benchlab):
    account.fail("UpdateSchedule", LOST_REPLY, times=4)
    assert benchlab("extend", "30m").status == 0
    assert deadlines(account) == [account.deadline + HALF_AN_HOUR] * 3


def test_when_it_cannot_undo_the_old_schedule_still_ends_the_lab(account, benchlab):
    account.fail("CreateTags", None)
    for operation in ("UpdateSchedule", "CreateTags"):
        account.fail(operation, EXPIRED, times=9)
    assert "Count on the old deadline" in benchlab("extend", "30m").error
    assert account.schedule["StartDate"] == account.deadline
    account.mend()
    assert benchlab("extend", "10m").status == 0
    assert deadlines(account) == [account.deadline + timedelta(minutes=10)] * 3


def test_ctrl_c_between_the_two_is_undone(account, benchlab, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(extend, "_reschedule", interrupt)
    assert benchlab("extend", "30m").status == 130
    assert deadlines(account) == [account.deadline] * 3


def test_a_lab_past_its_deadline_gets_the_time_from_now(account, benchlab):
    account.deploy(left=timedelta(minutes=-8))
    started = datetime.now(UTC).replace(microsecond=0)
    assert benchlab("extend", "1m").status == 0
    assert min(deadlines(account)) >= started + timedelta(minutes=1)


def test_a_deletion_that_starts_meanwhile_is_reported(account, benchlab, monkeypatch):
    update = account.scheduler.update_schedule

    def too_late(request):
        account.cloudformation.status = "DELETE_IN_PROGRESS"
        return update(request)

    monkeypatch.setattr(account.scheduler, "update_schedule", too_late)
    assert "too late" in benchlab("extend", "30m").error


@pytest.mark.parametrize(
    ("typed", "status", "left", "exit_status", "cause"),
    [
        ("30", "CREATE_COMPLETE", HALF_AN_HOUR, 2, "Give a unit"),
        ("5s", "CREATE_COMPLETE", HALF_AN_HOUR, 2, "out of range"),
        ("9" * 90 + "h", "CREATE_COMPLETE", HALF_AN_HOUR, 2, "out of range"),
        ("9" * 400 + "h", "CREATE_COMPLETE", HALF_AN_HOUR, 2, "9' is not a length of time"),
        ("24h", "CREATE_COMPLETE", HALF_AN_HOUR, 2, "Extend it by 23h3"),
        ("30m", "UPDATE_IN_PROGRESS", HALF_AN_HOUR, 1, "being deployed"),
        ("30m", "DELETE_IN_PROGRESS", HALF_AN_HOUR, 1, "too late"),
        ("30m", "CREATE_COMPLETE", None, 1, "no deadline to move"),
    ],
)
def test_refusals_change_nothing(account, benchlab, typed, status, left, exit_status, cause):
    account.deploy(left=left)
    account.cloudformation.status = status
    done = benchlab("extend", typed)
    assert (done.status, cause in done.error) == (exit_status, True), done.error
    assert "ec2:CreateTags" not in account.calls


def test_run_refuses_what_cannot_finish_and_its_offer_is_enough(account, benchlab, monkeypatch):
    def begin(*_, **__):
        runs.append("began")
        raise BenchlabError("That is far enough.")

    runs = []
    monkeypatch.setattr("benchlab.runner.launch.hold_hosts", begin)
    account.deploy("mine", left=timedelta(minutes=10))
    run = ("run", "--on", "aws", "-c", "name=mine")

    refused = benchlab(*run)
    assert (refused.status, runs, account.server.commands) == (1, [], [])
    assert "the lab is deleted in 9m" in refused.error

    program, *offer = shlex.split(refused.error.rpartition("run: ")[2])
    assert (program, benchlab(*offer).status) == ("benchlab", 0)
    benchlab(*run)
    assert runs == ["began"]
