"""The real `up` and cdk, in an emulated account that a company has bootstrapped its own way."""

import json

import pytest

from benchlab.aws.instances import tags_of
from tests.emulator.test_expiry import LAB

pytestmark = pytest.mark.full

ALLOW_ALL = {"Effect": "Allow", "Action": "*", "Resource": "*"}
SETTINGS = (*LAB, "-c", "permissions_boundary=Limit", "-c", "tags=Team=Web Ops,CostCenter=1234")
TAGS = {"Team": "Web Ops", "CostCenter": "1234"}


def snapshot(account, name):
    cloudformation = account.client("cloudformation")
    return (
        cloudformation.describe_stacks(StackName=name)["Stacks"],
        cloudformation.get_template(StackName=name)["TemplateBody"],
        cloudformation.describe_stack_events(StackName=name)["StackEvents"],
    )


def test_up_leaves_the_bootstrap_alone_and_plain_cdk_then_changes_nothing(account):
    iam, cloudformation = account.client("iam"), account.client("cloudformation")
    document = json.dumps({"Version": "2012-10-17", "Statement": [ALLOW_ALL]})
    boundary = iam.create_policy(PolicyName="Limit", PolicyDocument=document)["Policy"]["Arn"]
    account.cdk("bootstrap", "--qualifier=corp")
    toolkit, before = snapshot(account, "CDKToolkit"), account.inventory()

    lab = account.benchlab("up", "--yes", *SETTINGS)

    assert snapshot(account, "CDKToolkit") == toolkit
    roles = [
        iam.get_role(RoleName=each["PhysicalResourceId"])["Role"]
        for each in cloudformation.describe_stack_resources(StackName="benchlab")["StackResources"]
        if each["ResourceType"] == "AWS::IAM::Role"
    ]
    assert {role["PermissionsBoundary"]["PermissionsBoundaryArn"] for role in roles} == {boundary}
    deployed = snapshot(account, "benchlab")
    ids = [host["id"] for host in lab["hosts"]]
    reservations = account.client("ec2").describe_instances(InstanceIds=ids)["Reservations"]
    hosts = [each for reservation in reservations for each in reservation["Instances"]]
    assert len(hosts) == 2
    for tagged in (*deployed[0], *hosts, *roles):
        assert TAGS.items() <= tags_of(tagged).items()

    again = account.cdk("deploy", "--require-approval=never", *SETTINGS, "-c", "qualifier=corp")

    assert "no changes" in again.stdout
    assert snapshot(account, "benchlab") == deployed
    assert account.benchlab("down")["remaining"] == []
    assert (account.inventory(), snapshot(account, "CDKToolkit")) == (before, toolkit)
