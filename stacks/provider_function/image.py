"""Chooses a host's image, and checks it with the instance type, CPU options and key pair."""

from __future__ import annotations

from typing import TYPE_CHECKING

import boto3
from botocore.exceptions import ClientError

from stacks.provider_function.common import RETRYING, Answer, Properties, Refusal, listed

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client
    from mypy_boto3_ec2.type_defs import ImageTypeDef, InstanceTypeInfoTypeDef

SMALLEST_ROOT_GIB = 20


def answer_image(properties: Properties, current: str | None) -> Answer:
    """The physical id is the image's id, and an update never changes it."""
    ec2 = boto3.client("ec2", config=RETRYING)
    role = properties["Role"]
    facts = find_type(ec2, role, properties["InstanceType"])
    if "Cpus" in properties:
        check_cpus(facts, role, properties["Cpus"])
    if "KeyName" in properties:
        check_key_pair(ec2, properties["KeyName"])
    architecture = (
        "arm64" if "arm64" in facts["ProcessorInfo"]["SupportedArchitectures"] else "x86_64"
    )
    image_id = current or properties.get("Ami") or newest(properties["Parameters"][architecture])
    image = find_image(ec2, image_id)
    if image["Architecture"] != architecture:
        example = "c6gn.xlarge" if image["Architecture"] == "arm64" else "c5n.xlarge"
        raise Refusal(
            f"{image_id} is an {image['Architecture']} image, and {facts['InstanceType']} is "
            f"{architecture}. Choose an {architecture} image, or a {role}_type such as {example}."
        )
    return image_id, describe_root_volume(image)


def find_type(ec2: EC2Client, role: str, name: str) -> InstanceTypeInfoTypeDef:
    """Settings have checked the types that they know. This covers newer ones, and the region."""
    pages = ec2.get_paginator("describe_instance_types").paginate(
        Filters=[{"Name": "instance-type", "Values": [name.partition(".")[0] + ".*"]}]
    )
    family = {
        str(facts["InstanceType"]): facts for page in pages for facts in page["InstanceTypes"]
    }
    if name not in family:
        raise Refusal(
            f"{role}_type: {ec2.meta.region_name} has no {name}. Choose another type or region. "
            f"Sizes of that family here: {listed(sorted(family))}."
        )
    facts = family[name]
    remedy = "Choose a Nitro type that is not burstable or flex, such as c5n.xlarge or c6gn.xlarge."
    if "cluster" not in facts["PlacementGroupInfo"]["SupportedStrategies"]:
        raise Refusal(f"{role}_type: {name} cannot join a cluster placement group. {remedy}")
    if facts.get("Hypervisor") == "xen":
        raise Refusal(f"{role}_type: {name} is not a Nitro type. {remedy}")
    return facts


def check_cpus(facts: InstanceTypeInfoTypeDef, role: str, cpus: str) -> None:
    cores, threads = map(int, cpus.split("x"))
    valid_cores = facts["VCpuInfo"].get("ValidCores", [])
    valid_threads = facts["VCpuInfo"].get("ValidThreadsPerCore", [])
    if cores not in valid_cores or threads not in valid_threads:
        raise Refusal(
            f"{role}_cpus: {facts['InstanceType']} cannot run as {cpus}. Set it to all, or choose "
            f"from cores: {listed(valid_cores)}; threads: {listed(valid_threads)}."
        )


def check_key_pair(ec2: EC2Client, name: str) -> None:
    names = [pair["KeyName"] for pair in ec2.describe_key_pairs()["KeyPairs"]]
    if name not in names:
        region = ec2.meta.region_name
        raise Refusal(f"key_name: {region} has no key pair {name}. It has: {listed(names)}.")


def newest(parameter: str) -> str:
    ssm = boto3.client("ssm", config=RETRYING)
    try:
        return ssm.get_parameter(Name=parameter)["Parameter"]["Value"]
    except ssm.exceptions.ParameterNotFound:
        region = ssm.meta.region_name
        raise Refusal(f"{region} has no image at {parameter}. Set another os or kernel.") from None


def find_image(ec2: EC2Client, image_id: str) -> ImageTypeDef:
    try:
        images = ec2.describe_images(ImageIds=[image_id])["Images"]
    except ClientError as error:
        if not error.response["Error"]["Code"].startswith("InvalidAMIID"):
            raise
        images = []
    if not images:
        raise Refusal(
            f"This account sees no {image_id} in {ec2.meta.region_name}. "
            "Copy the image to this region, or have it shared with the account."
        )
    image = images[0]
    if image["State"] != "available":
        raise Refusal(f"{image_id} is {image['State']}. Deploy once it is available.")
    if image["RootDeviceType"] != "ebs" or not image.get("EnaSupport") or "Platform" in image:
        raise Refusal(
            f"{image_id} is not a Linux image on EBS with ENA support. Choose one that is."
        )
    return image


def describe_root_volume(image: ImageTypeDef) -> dict[str, str]:
    volumes = {m["DeviceName"]: m["Ebs"] for m in image["BlockDeviceMappings"] if "Ebs" in m}
    root = volumes.pop(image["RootDeviceName"], {})
    for device, volume in volumes.items():
        if not (volume.get("Encrypted") and volume.get("DeleteOnTermination")):
            raise Refusal(
                f"{image['ImageId']} has a second volume, {device}, that would be unencrypted or "
                "outlive the lab. Register the image without it."
            )
    size = max(root.get("VolumeSize", 0), SMALLEST_ROOT_GIB)
    return {"RootDeviceName": image["RootDeviceName"], "RootVolumeGiB": str(size)}
