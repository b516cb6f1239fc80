"""Checks the user's own subnet and security group, and finds the subnet's route out."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from stacks.provider_function.common import Refusal, listed

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client
    from mypy_boto3_ec2.type_defs import SubnetTypeDef


def find_subnet(ec2: EC2Client, subnet_id: str) -> SubnetTypeDef:
    pages = ec2.get_paginator("describe_subnets").paginate()
    subnets = {subnet["SubnetId"]: subnet for page in pages for subnet in page["Subnets"]}
    if subnet_id not in subnets:
        region = ec2.meta.region_name
        raise Refusal(f"{region} has no {subnet_id}. Its subnets: {listed(subnets)}.")
    return subnets[subnet_id]


def describe_network(ec2: EC2Client, subnet: SubnetTypeDef, group_id: str) -> dict[str, str]:
    vpc_id = subnet["VpcId"]
    pages = ec2.get_paginator("describe_security_groups").paginate(
        Filters=[{"Name": "vpc-id", "Values": [vpc_id]}]
    )
    groups = [group["GroupId"] for page in pages for group in page["SecurityGroups"]]
    if group_id not in groups:
        raise Refusal(f"{group_id} is not in the subnet's {vpc_id}. Its groups: {listed(groups)}.")
    if "CidrBlock" not in subnet:
        raise Refusal(f"{subnet['SubnetId']} has no IPv4 addresses. Choose a subnet that has.")
    return {
        "VpcId": vpc_id,
        "SubnetCidr": subnet["CidrBlock"],
        "NeedsPublicAddress": json.dumps(needs_public_address(ec2, subnet)),
    }


def needs_public_address(ec2: EC2Client, subnet: SubnetTypeDef) -> bool:
    """Behind an internet gateway, a host without one could not even report its failure."""
    return default_gateway(ec2, subnet).startswith("igw-")


def default_gateway(ec2: EC2Client, subnet: SubnetTypeDef) -> str:
    """Empty if the default route leads to something else, such as a transit gateway."""
    pages = ec2.get_paginator("describe_route_tables").paginate(
        Filters=[{"Name": "vpc-id", "Values": [subnet["VpcId"]]}]
    )
    tables = {
        "main" if association.get("Main") else association.get("SubnetId"): table["Routes"]
        for page in pages
        for table in page["RouteTables"]
        for association in table["Associations"]
    }
    routes = tables.get(subnet["SubnetId"], tables.get("main", []))
    ways_out = [r for r in routes if r.get("GatewayId") != "local" and r["State"] == "active"]
    if not ways_out:
        raise Refusal(
            f"{subnet['SubnetId']} has no route out of its VPC, and the hosts need S3, SSM and "
            "their packages. Choose a subnet with an internet or NAT gateway."
        )
    for route in ways_out:
        if route.get("DestinationCidrBlock") == "0.0.0.0/0":
            return route.get("NatGatewayId") or route.get("GatewayId", "")
    return ""
