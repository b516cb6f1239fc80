"""Both layers of the expiry, on the template."""

import json
import re
import subprocess
from dataclasses import fields
from functools import cache

import pytest

from benchlab import user_data
from benchlab.aws import names
from benchlab.paths import USERDATA
from tests.stacks import synthesis
from tests.stacks.reading import flat, made_before, only, properties, statements

ROLES = ("server", "client")
synthesize = cache(synthesis.synthesize)


def tags(resource):
    return {tag["Key"]: flat(tag["Value"]) for tag in resource.get("Tags", [])}


def test_the_schedule_starts_at_the_deadline_and_deletes_this_stack_by_its_id():
    lab = synthesize()
    (deadline, asked), (_, schedule) = (
        only(lab, "Custom::Deadline"),
        only(lab, "AWS::Scheduler::Schedule"),
    )
    assert asked["TtlSeconds"] == "3600"
    assert asked["Schedule"] == schedule["Name"]
    # With no start date, a rate() fires at once.
    assert flat(schedule["StartDate"]) == f"${{{deadline}.At}}"
    assert schedule["ScheduleExpression"] == "rate(5 minutes)"
    assert json.loads(flat(schedule["Target"]["Input"])) == {"StackName": "${AWS::StackId}"}


def test_its_role_serves_only_this_accounts_schedules_and_only_deletes_this_stack():
    role, (granted,) = statements(synthesize(), "Expiry")
    assert (granted["Action"], flat(granted["Resource"])) == (
        "cloudformation:DeleteStack",
        "${AWS::StackId}",
    )
    (trust,) = role["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"Service": "scheduler.amazonaws.com"}
    wanted = {key: flat(value) for key, value in trust["Condition"]["StringEquals"].items()}
    assert wanted["aws:SourceAccount"] == "${AWS::AccountId}"
    assert wanted["aws:SourceArn"].endswith(":${AWS::AccountId}:schedule-group/default")


def test_it_is_armed_before_and_outlasts_all_of_ec2():
    lab = synthesize()
    schedule, _ = only(lab, "AWS::Scheduler::Schedule")
    for logical_id, resource in lab.template["Resources"].items():
        if resource["Type"].startswith("AWS::EC2::"):
            assert schedule in made_before(lab, logical_id)


@pytest.mark.parametrize("role", ROLES)
def test_a_host_can_read_the_deadline_and_terminates_when_it_powers_off(role):
    lab = synthesize()
    host = properties(lab, role)
    assert host["InstanceInitiatedShutdownBehavior"] == "terminate"
    assert host["MetadataOptions"]["InstanceMetadataTags"] == "enabled"
    assert tags(host)[names.DEADLINE_TAG] == f"${{{only(lab, 'Custom::Deadline')[0]}.At}}"
    assert tags(host)[names.ROLE_TAG] == role
    # EC2 refuses to launch with any other key once tags are in the metadata.
    assert all(re.fullmatch(r"[\w+\-=.,:@]+", key) for key in tags(host))


def test_the_host_and_the_commands_agree_on_the_tag_and_the_grace():
    script = (USERDATA / "expiry.sh").read_text()
    assert f'/tags/instance/{names.DEADLINE_TAG}"' in script
    assert f"\ngrace={names.HOST_GRACE_SECONDS}\n" in script


def test_all_that_down_looks_for_has_the_labs_tag():
    lab = synthesize()
    kinds = "Instance InternetGateway PlacementGroup RouteTable SecurityGroup Subnet VPC"
    for kind in kinds.split():
        found = [tags(each["Properties"]) for each in lab.resources(f"AWS::EC2::{kind}").values()]
        assert {each[names.LAB_TAG] for each in found} == {"${AWS::StackName}"}
    assert properties(lab, "server")["PropagateTagsToVolumeOnCreation"] is True


def test_with_no_ttl_there_is_no_schedule():
    lab = synthesize(ttl="none")
    assert not lab.resources("AWS::Scheduler::Schedule")
    assert "TtlSeconds" not in only(lab, "Custom::Deadline")[1]


def test_the_template_has_no_clock_in_it():
    text = re.sub(r'"Version": "2012-10-17"', "", json.dumps(synthesize().template))
    assert not re.findall(r"20\d\d-\d\d-\d\d|\b1[7-9]\d{8}\b", text)


def test_text_that_looks_like_code_stays_text_in_the_user_data(tmp_path, monkeypatch):
    odd = 'it\'s $(touch ran); `touch ran` "$HOME"\n\\'
    # Stand-ins for both scripts, which may run only in a guest.
    (tmp_path / "bootstrap.sh").write_text('#!/bin/bash\nprintf %s "$ROLE$EXPIRY_SCRIPT"')
    (tmp_path / "expiry.sh").write_text(odd)
    monkeypatch.setattr(user_data, "USERDATA", tmp_path)
    variables = {field.name: odd for field in fields(user_data.BootVariables)}
    script = user_data.render(user_data.BootVariables(**variables))
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == odd + odd
    assert not (tmp_path / "ran").exists()
