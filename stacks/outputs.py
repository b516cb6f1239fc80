"""What a deploy prints at its end, for people and for `benchlab`."""

from collections.abc import Mapping, Sequence

from aws_cdk import Aws, CfnOutput, Stack

from benchlab.aws.names import DATA_ADDRESS_OUTPUT, LOGIN_COMMAND, SHELL_DOCUMENT, instance_output
from benchlab.paths import IS_INSTALLED
from benchlab.settings import Settings
from stacks.host import Host

SSH_USERS = {"al2023": "ec2-user", "debian": "admin"}
COMMAND = "benchlab" if IS_INSTALLED else "scripts/benchlab"


def add_outputs(
    stack: Stack,
    settings: Settings,
    server: Host,
    clients: Sequence[Host],
    facts: Mapping[str, str],
) -> None:
    name = f" -c name={settings.name}"  # Even the default, since lab.toml may name another lab.
    region = f"--region {Aws.REGION}"
    hosts = [server, *clients]
    outputs = {
        **{instance_output(host.name): host.instance_id for host in hosts},
        "ServerAddress": server.private_address,
        **facts,
        "Ttl": settings.ttl,
        "Mitigations": _mitigations(settings),
        "NextCommand": f"{COMMAND} run --on aws{name} {region}",
        # Not cdk destroy, which reports success in an account that has no such stack.
        "StopTheBill": f"{COMMAND} down{name} {region}",
    }
    if server.data_address:
        outputs[DATA_ADDRESS_OUTPUT] = server.data_address
    for host in hosts:
        outputs[f"{host.name.title()}Shell"] = (
            f"aws ssm start-session --target {host.instance_id} {region} "
            f'--document-name {SHELL_DOCUMENT} --parameters "command={LOGIN_COMMAND}"'
        )
        if settings.key_name:
            # Asking a host for a public address that it lacks would fail the stack.
            address = host.private_address if settings.subnet_id else host.public_address
            outputs[f"{host.name.title()}Ssh"] = f"ssh {SSH_USERS[settings.os]}@{address}"
    for key, value in outputs.items():
        CfnOutput(stack, key, value=value)


def _mitigations(settings: Settings) -> str:
    if settings.tuning == "stock":
        return "The client's CPU mitigations are OFF, and the server's are on (tuning=stock)."
    return (
        f"Every host's CPU mitigations are OFF (tuning={settings.tuning}). Keep no secrets on them."
    )
