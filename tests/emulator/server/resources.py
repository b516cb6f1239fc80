"""CloudFormation handlers that ministack lacks, and two of AWS's refusals to delete."""

import base64
import re
import uuid

from ministack.services import ec2, s3, ssm
from ministack.services.cloudformation import provisioners, wait_conditions

from tests.emulator.images import IMAGES


def install():
    handlers = provisioners._RESOURCE_HANDLERS
    handlers["AWS::EC2::Instance"] = {"create": create_instance, "delete": delete_instance}
    handlers["AWS::EC2::PlacementGroup"] = {"create": create_group, "delete": delete_group}
    handlers["AWS::EC2::SecurityGroupIngress"] = {
        "create": lambda logical_id, *_: (logical_id, {}),
        "delete": lambda *_: None,
    }
    handlers["AWS::S3::Bucket"]["delete"] = delete_bucket


def create_instance(logical_id, properties, stack_name):
    (interface,) = properties["NetworkInterfaces"]
    (root,) = properties["BlockDeviceMappings"]
    if root["DeviceName"] != IMAGES[properties["ImageId"]]["RootDeviceName"]:
        raise ValueError(f"{root['DeviceName']} is not the image's root device")
    (instance,) = ec2._launch_instances_internal(
        image_id=properties["ImageId"],
        instance_type=properties["InstanceType"],
        subnet_id=interface["SubnetId"],
        sg_ids=interface["GroupSet"],
        user_data=properties["UserData"],
        count=1,
    )
    instance["Placement"]["GroupName"] = properties["PlacementGroupName"]
    provisioners._ec2_apply_tags(instance["InstanceId"], properties)
    signal_for_host(base64.b64decode(properties["UserData"]).decode())
    addresses = {"PrivateIp": instance["PrivateIpAddress"], "PublicIp": "203.0.113.10"}
    return instance["InstanceId"], addresses


def signal_for_host(user_data):
    """The user data never runs. A host succeeds unless Account.fail_host gave it a reason."""
    variables = dict(re.findall(r"^([A-Z_0-9]+)='(.*)'$", user_data, re.MULTILINE))
    role = variables["ROLE"]
    failure = ssm._parameters.get(f"/emulator/failure/{role}")
    outcome = {"Status": "FAILURE", "Reason": failure["Value"]} if failure else {}
    wait_conditions.deliver_signal(
        wait_conditions.token_from_url(variables["SIGNAL_URL"]),
        {"Status": "SUCCESS", "UniqueId": role} | outcome,
    )


def delete_instance(instance_id, properties):
    ec2._terminate_instances({"InstanceId.1": instance_id})


def create_group(logical_id, properties, stack_name):
    name = f"{stack_name}-{logical_id}-{uuid.uuid4().hex[:12]}"
    ec2._create_placement_group({"GroupName": name, "Strategy": properties["Strategy"]})
    return name, {}


def delete_group(name, properties):
    for instance in ec2._instances.values():
        if instance["Placement"].get("GroupName") == name and instance["State"]["Code"] != 48:
            raise ValueError(f"InvalidPlacementGroup.InUse: {name}")
    ec2._delete_placement_group({"GroupName": name})


def delete_bucket(name, properties):
    if s3._buckets.get(name, {}).get("objects"):
        raise ValueError(f"The bucket you tried to delete is not empty: {name}")
    provisioners._s3_delete(name, properties)
