"""Which zones offer the lab's types. The stack makes the same choice when it is deployed."""

from collections.abc import Collection

from benchlab.aws.errors import translated
from benchlab.aws.session import Session
from benchlab.lifecycle.preflight.check import Check
from benchlab.settings import Settings


def zones_offering(session: Session, types: Collection[str]) -> dict[str, str]:
    """The ordinary zones that offer them all: names by id, in the order that the stack tries."""
    offers = _offers(session, types)
    with translated():
        zones = session.ec2().describe_availability_zones()["AvailabilityZones"]
    return {
        zone["ZoneId"]: zone["ZoneName"]
        for zone in sorted(zones, key=lambda zone: zone["ZoneId"])
        if (zone["ZoneType"], zone["State"]) == ("availability-zone", "available")
        and all(zone["ZoneId"] in places for places in offers.values())
    }


def check_zone(session: Session, settings: Settings) -> Check:
    types = sorted(set(settings.instance_types.values()))
    wanted, zones = " and ".join(types), zones_offering(session, types)
    listed = ", ".join(f"{id_} ({name})" for id_, name in zones.items())
    if not zones:
        absent = [name for name, places in _offers(session, types).items() if not places]
        detail = (
            f"{session.region} does not offer {' or '.join(absent)}."
            if absent
            else f"No one zone of {session.region} offers both {wanted}."
        )
        return Check("zone", "failed", detail, "Choose another --region, preset or type.")
    if settings.zone and settings.zone not in {*zones, *zones.values()}:
        detail = f"{settings.zone} is not a zone of {session.region} that offers {wanted}."
        return Check("zone", "failed", detail, f"Leave zone unset, or choose from: {listed}.")
    return Check("zone", "ok", f"{wanted}: offered in {listed}.")


def is_offered(session: Session, types: Collection[str], zone_id: str) -> bool:
    return all(zone_id in places for places in _offers(session, types).values())


def _offers(session: Session, types: Collection[str]) -> dict[str, set[str]]:
    offers: dict[str, set[str]] = {name: set() for name in types}
    with translated():
        paginator = session.ec2().get_paginator("describe_instance_type_offerings")
        for page in paginator.paginate(
            LocationType="availability-zone-id",
            Filters=[{"Name": "instance-type", "Values": sorted(offers)}],
        ):
            for offer in page["InstanceTypeOfferings"]:
                offers[offer["InstanceType"]].add(offer["Location"])
    return offers
