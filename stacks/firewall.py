"""The lab's security group: hosts reach each other on every port; outsiders at most on SSH."""

from aws_cdk import aws_ec2 as ec2
from constructs import Construct

ALL_PROTOCOLS = "-1"


class Firewall(Construct):
    def __init__(self, scope: Construct, vpc_id: str, outbound: str, ssh_cidr: str | None) -> None:
        super().__init__(scope, "Firewall")
        ssh = ec2.CfnSecurityGroup.IngressProperty(
            description="SSH", ip_protocol="tcp", from_port=22, to_port=22, cidr_ip=ssh_cidr
        )
        group = ec2.CfnSecurityGroup(
            self,
            "Group",
            group_description="The hosts of a benchlab lab",
            vpc_id=vpc_id,
            security_group_ingress=[ssh] if ssh_cidr else None,
            security_group_egress=[
                ec2.CfnSecurityGroup.EgressProperty(ip_protocol=ALL_PROTOCOLS, cidr_ip=outbound)
            ],
        )
        # A resource of its own, since a group cannot refer to itself.
        ec2.CfnSecurityGroupIngress(
            self,
            "BetweenHosts",
            description="Between the hosts",
            group_id=group.attr_group_id,
            source_security_group_id=group.attr_group_id,
            ip_protocol=ALL_PROTOCOLS,
        )
        self.group_id = group.attr_group_id
