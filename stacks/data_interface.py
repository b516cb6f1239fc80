"""The server's second network interface, which a user-space TCP stack may take over."""

from aws_cdk import Aws, CfnResource, CfnTag, RemovalPolicy
from aws_cdk import aws_ec2 as ec2
from constructs import Construct

from stacks.placement import HostPlacement


class DataInterface(Construct):
    def __init__(
        self,
        scope: Construct,
        placement: HostPlacement,
        instance: ec2.CfnInstance,
        ready: CfnResource,
    ) -> None:
        super().__init__(scope, "Data")
        interface = ec2.CfnNetworkInterface(
            self,
            "Interface",
            description="The data path of a benchlab lab's server",
            subnet_id=placement.subnet_id,
            group_set=placement.security_group_ids,
            tags=[CfnTag(key="Name", value=f"{Aws.STACK_NAME}-data")],
        )
        attachment = ec2.CfnNetworkInterfaceAttachment(
            self,
            "Attachment",
            instance_id=instance.ref,
            network_interface_id=interface.ref,
            device_index="1",
            delete_on_termination=False,
        )
        # An instance launched with two gets no public address, and the boot tuning expects one.
        attachment.add_dependency(ready)
        # A detachment can hang on a busy host, and the termination would wait behind it. So the
        # stack never detaches: the termination does, and the interface is deleted after that.
        attachment.apply_removal_policy(RemovalPolicy.RETAIN)
        instance.add_dependency(interface)
        self.address = interface.attr_primary_private_ip_address
