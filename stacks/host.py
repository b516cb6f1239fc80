"""One instance, and the wait for its signal."""

from dataclasses import dataclass
from typing import Self

from aws_cdk import Aws, CfnTag, Fn
from aws_cdk import aws_ec2 as ec2
from constructs import Construct, IDependable

from benchlab.aws.names import DEADLINE_TAG, ROLE_TAG, TUNING_TAG
from stacks.boot_script import boot_script
from stacks.bundle_asset import BundleAsset
from stacks.data_interface import DataInterface
from stacks.findings import accept
from stacks.host_image import HostImage
from stacks.host_profile import HostProfile
from stacks.host_spec import HostSpec
from stacks.placement import HostPlacement
from stacks.readiness import Readiness, time_to_get_ready


@dataclass(frozen=True)
class Shared:
    """What every host of a lab has in common."""

    placement: HostPlacement
    profile: HostProfile
    bundle: BundleAsset
    deadline: str
    before_boot: list[IDependable]


class Host(Construct):
    def __init__(
        self,
        scope: Construct,
        name: str,
        spec: HostSpec,
        image: HostImage,
        shared: Shared,
        server: Self | None = None,
    ) -> None:
        super().__init__(scope, spec.id_of(name))
        # A client is ready only once its server answers.
        readiness = Readiness(self, time_to_get_ready(spec, server.spec if server else spec))
        server_address = server.private_address if server else ""
        script = boot_script(name, spec, shared.bundle, server_address, readiness)
        instance = ec2.CfnInstance(
            self,
            "Instance",
            instance_type=spec.instance_type,
            cpu_options=_cpu_options(spec),
            image_id=image.image_id,
            block_device_mappings=[image.root_volume],
            network_interfaces=[_interface(shared.placement)],
            placement_group_name=shared.placement.placement_group,
            iam_instance_profile=shared.profile.name,
            key_name=spec.key_name,
            metadata_options=ec2.CfnInstance.MetadataOptionsProperty(
                http_endpoint="enabled", http_tokens="required", instance_metadata_tags="enabled"
            ),
            user_data=Fn.base64(script),
            # A stopped host would go on billing for its volume.
            instance_initiated_shutdown_behavior="terminate",
            # A tag, since it changes without touching the host.
            tags=[
                CfnTag(key=DEADLINE_TAG, value=shared.deadline),
                CfnTag(key=ROLE_TAG, value=name),
                CfnTag(key=TUNING_TAG, value=spec.tuning),
                CfnTag(key="Name", value=f"{Aws.STACK_NAME}-{name}"),
            ],
            propagate_tags_to_volume_on_creation=True,
        )
        accept(instance, "EC28", "Detailed monitoring costs money, and a trial records far more.")
        accept(instance, "EC29", "Termination protection would keep the expiry from ending it.")
        instance.node.add_dependency(*shared.before_boot)
        ready = readiness.wait_for(instance)
        self.data_address: str | None = None
        if spec.has_data_interface:
            self.data_address = DataInterface(self, shared.placement, instance, ready).address
        self.name = name
        self.spec: HostSpec = spec
        self.instance_id = instance.ref
        self.private_address: str = instance.attr_private_ip
        self.public_address = instance.attr_public_ip


def _cpu_options(spec: HostSpec) -> ec2.CfnInstance.CpuOptionsProperty | None:
    if spec.cpus is None:
        return None
    return ec2.CfnInstance.CpuOptionsProperty(
        core_count=spec.cpus.cores, threads_per_core=spec.cpus.threads
    )


def _interface(placement: HostPlacement) -> ec2.CfnInstance.NetworkInterfaceProperty:
    return ec2.CfnInstance.NetworkInterfaceProperty(
        device_index="0",
        subnet_id=placement.subnet_id,
        group_set=placement.security_group_ids,
        associate_public_ip_address=placement.public_addresses,
        delete_on_termination=True,
    )
