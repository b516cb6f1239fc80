"""Where the hosts stand: a zone, a subnet, their security groups and a cluster placement group."""

from aws_cdk import IResolvable
from aws_cdk import aws_ec2 as ec2
from constructs import Construct

from benchlab.settings import Settings
from stacks.fingerprint import fingerprint
from stacks.firewall import Firewall
from stacks.provider import Provider
from stacks.public_network import EVERYWHERE, PublicNetwork


class HostPlacement(Construct):
    def __init__(self, scope: Construct, settings: Settings, provider: Provider) -> None:
        # A move makes everything anew: a placement group cannot span zones, and a new subnet in
        # the old VPC would clash with the addresses of the one that it replaces.
        place = fingerprint(settings.zone, settings.subnet_id, settings.security_group_id)
        # The id is a part of the logical ids, so another would replace every deployed network.
        super().__init__(scope, f"Site{place}")
        zone = provider.resource(
            self,
            "Zone",
            {
                "InstanceTypes": sorted({settings.server_type, settings.client_type}),
                "Zone": settings.zone,
                "SubnetId": settings.subnet_id,
                "SecurityGroupId": settings.security_group_id,
            },
        )
        self.zone_id = zone.ref
        self.public_addresses: bool | IResolvable
        if settings.subnet_id and settings.security_group_id:
            # The user's group alone decides what the hosts may reach beyond the subnet.
            vpc_id, outbound = zone.get_att_string("VpcId"), zone.get_att_string("SubnetCidr")
            users_groups = [settings.security_group_id]
            self.subnet_id = settings.subnet_id
            self.public_addresses = zone.get_att("NeedsPublicAddress")
        else:
            network = PublicNetwork(self, self.zone_id, provider)
            vpc_id, outbound, users_groups = network.vpc_id, EVERYWHERE, []
            self.subnet_id = network.subnet_id
            self.public_addresses = True
        firewall = Firewall(self, vpc_id, outbound, settings.ssh_cidr)
        self.security_group_ids = [firewall.group_id, *users_groups]
        self.placement_group: str | None = None
        if settings.placement_group:
            self.placement_group = ec2.CfnPlacementGroup(self, "Cluster", strategy="cluster").ref
