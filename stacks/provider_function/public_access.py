"""Checks that VPC Block Public Access leaves the hosts a way out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from stacks.provider_function.common import Refusal
from stacks.provider_function.subnet import default_gateway

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client
    from mypy_boto3_ec2.type_defs import SubnetTypeDef


def check_public_access(ec2: EC2Client, subnet: SubnetTypeDef | None) -> None:
    """VPC Block Public Access would cut the hosts off, and their failure signals with them."""
    try:
        options = ec2.describe_vpc_block_public_access_options()["VpcBlockPublicAccessOptions"]
        mode = options["InternetGatewayBlockMode"]
        # A shared subnet is under its owner's setting, which this account cannot read.
        is_shared = subnet and subnet["OwnerId"] != options["AwsAccountId"]
        if mode == "off" or is_shared or (subnet and not is_cut_off(ec2, subnet, mode)):
            return
    except ClientError:
        return  # An account that denies the question may still let the hosts out.
    remedy = "is excluded from it" + (" or has a NAT gateway" if mode == "block-ingress" else "")
    raise Refusal(
        f"VPC Block Public Access is on in {ec2.meta.region_name} ({mode}), so hosts in "
        f"{subnet['SubnetId'] if subnet else 'a new VPC'} could reach neither S3 nor SSM. Set "
        f"subnet_id and security_group_id to a subnet that {remedy}, or use another region."
    )


def is_cut_off(ec2: EC2Client, subnet: SubnetTypeDef, mode: str) -> bool:
    gateway, places = default_gateway(ec2, subnet), {subnet["VpcId"], subnet["SubnetId"]}
    if gateway.startswith("nat-") and mode == "block-bidirectional":
        (nat,) = ec2.describe_nat_gateways(NatGatewayIds=[gateway])["NatGateways"]
        if nat.get("ConnectivityType") == "private":
            return False
        places.add(nat.get("SubnetId", ""))
    elif not gateway.startswith("igw-"):
        return False
    return not places & excluded_places(ec2, mode)


def excluded_places(ec2: EC2Client, mode: str) -> set[str]:
    """The ids of VPCs and subnets. This call has no paginator, and needs MaxResults."""
    places, page = set(), dict[str, Any]()
    while True:
        found = ec2.describe_vpc_block_public_access_exclusions(MaxResults=1000, **page)
        for each in found.get("VpcBlockPublicAccessExclusions", []):
            is_live = not each["State"].startswith(("create-failed", "delete", "disable"))
            # An exclusion for egress has no effect while only ingress is blocked.
            is_for_egress = each["InternetGatewayExclusionMode"] == "allow-egress"
            if is_live and not (is_for_egress and mode == "block-ingress"):
                places.add(each["ResourceArn"].rpartition("/")[2])
        if not found.get("NextToken"):
            return places
        page = {"NextToken": found["NextToken"]}
