"""A host's image, found and checked against its type in the account, once in the host's life."""

from aws_cdk import Token
from aws_cdk import aws_ec2 as ec2
from constructs import Construct

from stacks.host_spec import HostSpec
from stacks.provider import Provider


def image_parameters(os: str, kernel: str) -> dict[str, str]:
    """The public SSM parameter that names the newest image, for each of EC2's architectures."""
    if os == "debian":
        release = "/aws/service/debian/release/13/latest"
        return {"x86_64": f"{release}/amd64", "arm64": f"{release}/arm64"}
    series = f"/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-{kernel}"
    return {"x86_64": f"{series}-x86_64", "arm64": f"{series}-arm64"}


class HostImage(Construct):
    """Not a template parameter, which every deploy would look up again: a newer image would then
    replace a host behind a wait condition that has already been answered."""

    def __init__(self, scope: Construct, spec: HostSpec, provider: Provider) -> None:
        super().__init__(scope, f"{spec.id}Check")
        image = provider.resource(
            self,
            "Image",
            {
                "Role": spec.role,
                "InstanceType": spec.instance_type,
                "Cpus": str(spec.cpus) if spec.cpus else None,
                "KeyName": spec.key_name,
                "Ami": spec.ami,
                "Parameters": None if spec.ami else image_parameters(spec.os, spec.kernel),
            },
        )
        self.image_id = image.ref
        self.root_volume = ec2.CfnInstance.BlockDeviceMappingProperty(
            device_name=image.get_att_string("RootDeviceName"),
            ebs=ec2.CfnInstance.EbsProperty(
                volume_size=Token.as_number(image.get_att("RootVolumeGiB")),
                volume_type="gp3",
                encrypted=True,
                delete_on_termination=True,
            ),
        )
