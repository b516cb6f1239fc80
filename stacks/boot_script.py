"""A host's user data, with CloudFormation's tokens in it and EC2's size limit enforced."""

from dataclasses import asdict, replace

from aws_cdk import Aws, Token

from benchlab.errors import BenchlabError
from benchlab.user_data import BootVariables, render
from stacks.bundle_asset import BundleAsset
from stacks.host_spec import HostSpec
from stacks.readiness import Readiness

USER_DATA_LIMIT = 16_384
METADATA_URL = "http://169.254.169.254"
# Bytes that each variable can grow to, once CloudFormation has filled in its tokens.
LONGEST = {
    "lab": 128,
    "server_address": 15,
    "region": 32,
    "bundle_url": 512,
    "signal_url": 2048,
    "ssm_agent_url": 160,
}


def boot_script(
    host: str, spec: HostSpec, bundle: BundleAsset, server_address: str, readiness: Readiness
) -> str:
    variables = BootVariables(
        lab=Aws.STACK_NAME,
        host=host,
        role=spec.role,
        tuning=spec.tuning,
        server_address=server_address,
        region=Aws.REGION,
        bundle_url=bundle.url,
        bundle_sha256=bundle.sha256,
        signal_url=readiness.signal_url,
        ready_seconds=readiness.seconds,
        metadata_url=METADATA_URL,
        ssm_agent_url=f"https://s3.{Aws.REGION}.{Aws.URL_SUFFIX}/amazon-ssm-{Aws.REGION}/latest",
    )
    size = len(render(_at_longest(variables)).encode())
    if size > USER_DATA_LIMIT:
        raise BenchlabError(
            f"The {spec.role}'s user data can reach {size:,} bytes; EC2 takes {USER_DATA_LIMIT:,}."
            "\nMove code from userdata/bootstrap.sh into the agent."
        )
    return render(variables)


def _at_longest(variables: BootVariables) -> BootVariables:
    tokens = [name for name, value in asdict(variables).items() if Token.is_unresolved(value)]
    return replace(variables, **{name: "x" * LONGEST[name] for name in tokens})
