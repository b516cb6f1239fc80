"""Chooses a zone that offers the lab's instance types, or checks the one that was asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

import boto3

from stacks.provider_function.common import RETRYING, Answer, Properties, Refusal, listed
from stacks.provider_function.public_access import check_public_access
from stacks.provider_function.subnet import describe_network, find_subnet

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client


def answer_zone(properties: Properties, current: str | None) -> Answer:
    """The physical id is the zone's id, and an update never changes it."""
    ec2 = boto3.client("ec2", config=RETRYING)
    types, asked = properties["InstanceTypes"], properties.get("Zone")
    zones = ec2.describe_availability_zones()["AvailabilityZones"]
    names = {zone["ZoneId"]: zone["ZoneName"] for zone in zones}
    offering = set.intersection(*(zones_offering(ec2, name) for name in types))
    # Local and Wavelength Zones are used only through a subnet of the user's.
    fitting = sorted(
        zone["ZoneId"]
        for zone in zones
        if zone["ZoneId"] in offering
        and (zone["ZoneType"], zone["State"]) == ("availability-zone", "available")
    )
    wanted, choices = " and ".join(types), listed(f"{id_} ({names[id_]})" for id_ in fitting)

    if "SubnetId" in properties:
        subnet = find_subnet(ec2, properties["SubnetId"])
        zone_id = subnet["AvailabilityZoneId"]
        place = f"{subnet['SubnetId']} is in {zone_id} ({subnet['AvailabilityZone']})"
        if asked not in (None, zone_id, subnet["AvailabilityZone"]):
            raise Refusal(f"{place}, not in {asked}. Leave zone unset.")
        if zone_id not in offering:
            raise Refusal(f"{place}, which does not offer {wanted}. Zones that do: {choices}.")
        network = describe_network(ec2, subnet, properties["SecurityGroupId"])
        if not current:
            check_public_access(ec2, subnet)
        return zone_id, network

    if not current:
        check_public_access(ec2, None)
    if not fitting:
        region = ec2.meta.region_name
        raise Refusal(f"No zone of {region} offers {wanted}. Choose other types or another region.")
    ids = {name: id_ for id_, name in names.items()}
    zone_id = current or ids.get(asked or "", asked) or fitting[0]
    if zone_id not in names:
        raise Refusal(f"{ec2.meta.region_name} has no zone {asked}. Set zone to one of: {choices}.")
    if zone_id not in (offering if current else fitting):
        place = f"The lab is in {zone_id}, which" if current else f"Zone {asked}"
        raise Refusal(f"{place} does not offer {wanted}. Set zone to one of: {choices}.")
    return zone_id, {}


def zones_offering(ec2: EC2Client, instance_type: str) -> set[str]:
    pages = ec2.get_paginator("describe_instance_type_offerings").paginate(
        LocationType="availability-zone-id",
        Filters=[{"Name": "instance-type", "Values": [instance_type]}],
    )
    return {offer["Location"] for page in pages for offer in page["InstanceTypeOfferings"]}
