"""Removes what would block the stack's deletion: objects, and what the account has added."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import boto3
from botocore.exceptions import ClientError

from stacks.provider_function.common import RETRYING, Properties, Refusal

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client

GUARDDUTY_TAG = "GuardDutyManaged"
# An endpoint's interfaces take a minute or two to go, and hold its group until then.
GROUP_PAUSES = (10,) * 15


def empty_bucket(name: str) -> None:
    s3 = boto3.client("s3", config=RETRYING)
    try:
        while found := s3.list_objects_v2(Bucket=name).get("Contents"):
            result = s3.delete_objects(
                Bucket=name, Delete={"Objects": [{"Key": item["Key"]} for item in found]}
            )
            for error in result.get("Errors", []):
                raise Refusal(
                    f"Could not delete s3://{name}/{error['Key']}: {error['Message']}. "
                    "Empty the bucket and destroy again."
                )
    except s3.exceptions.NoSuchBucket:
        pass


def sweep_vpc(properties: Properties) -> None:
    """GuardDuty puts an endpoint and a security group into each VPC whose hosts it watches."""
    ec2, vpc_id = boto3.client("ec2", config=RETRYING), properties["VpcId"]

    def added(call: Any, things: str) -> list[dict[str, Any]]:
        pages = ec2.get_paginator(call).paginate(Filters=[{"Name": "vpc-id", "Values": [vpc_id]}])
        # IAM cannot hold the deletion of an endpoint to one VPC, so the VPC is checked twice.
        wanted = f"VpcId == '{vpc_id}' && Tags[?Key == '{GUARDDUTY_TAG}']"
        return list(pages.search(f"{things}[?{wanted}]"))

    for endpoint in added("describe_vpc_endpoints", "VpcEndpoints"):
        ec2.delete_vpc_endpoints(VpcEndpointIds=[endpoint["VpcEndpointId"]])
    for group in added("describe_security_groups", "SecurityGroups"):
        delete_group(ec2, group["GroupId"])


def delete_group(ec2: EC2Client, group_id: str) -> None:
    for pause in GROUP_PAUSES:
        try:
            ec2.delete_security_group(GroupId=group_id)
            return
        except ClientError as error:
            if error.response["Error"]["Code"] != "DependencyViolation":
                raise
            time.sleep(pause)


def sweep_role(properties: Properties) -> None:
    """IAM keeps a role that has policies, and CloudFormation removes only those that it added."""
    iam, role = boto3.client("iam", config=RETRYING), properties["Role"]
    attached = iam.get_paginator("list_attached_role_policies").paginate(RoleName=role)
    for arn in set(attached.search("AttachedPolicies[].PolicyArn")) - {*properties["OwnPolicies"]}:
        with suppress(ClientError):
            iam.detach_role_policy(RoleName=role, PolicyArn=arn)
    # An inline policy is a part of the role, and cannot outlive it.
    inline = iam.get_paginator("list_role_policies").paginate(RoleName=role)
    for name in set(inline.search("PolicyNames[]")) - {*properties["OwnPolicies"]}:
        with suppress(ClientError):
            iam.delete_role_policy(RoleName=role, PolicyName=name)
