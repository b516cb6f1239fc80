"""What a deploy prints at its end, for people and for `benchlab`."""

from aws_cdk import Aws, CfnOutput, Stack

from benchlab.settings import Settings
from benchlab.settings.model import DEFAULT_NAME
from stacks.host import Host

SSH_USERS = {"al2023": "ec2-user", "debian": "admin"}


def add_outputs(
    stack: Stack, settings: Settings, server: Host, client: Host, bucket: str, zone_id: str
) -> None:
    name = "" if settings.name == DEFAULT_NAME else f" -c name={settings.name}"
    region = f"--region {Aws.REGION}"
    outputs = {
        "ServerInstanceId": server.instance_id,
        "ClientInstanceId": client.instance_id,
        "ServerAddress": server.private_address,
        "Bucket": bucket,
        "Zone": zone_id,
        "Mitigations": _mitigations(settings),
        "NextCommand": f"scripts/benchlab run --on aws{name} {region}",
        "StopTheBill": f"npx cdk destroy{name} {region}",
    }
    for role, host in (("Server", server), ("Client", client)):
        outputs[f"{role}Shell"] = f"aws ssm start-session --target {host.instance_id} {region}"
        if settings.key_name:
            # Asking a host for a public address that it lacks would fail the stack.
            address = host.private_address if settings.subnet_id else host.public_address
            outputs[f"{role}Ssh"] = f"ssh {SSH_USERS[settings.os]}@{address}"
    for key, value in outputs.items():
        CfnOutput(stack, key, value=value)


def _mitigations(settings: Settings) -> str:
    if settings.tuning == "stock":
        return "The server's CPU mitigations are as its image sets them (tuning=stock)."
    return (
        f"The server's CPU mitigations are OFF (tuning={settings.tuning}). Keep no secrets on it."
    )
