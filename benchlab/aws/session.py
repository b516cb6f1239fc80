"""The account and region that the cdk CLI would use, and clients for them."""

import os
import re
from typing import TYPE_CHECKING

import boto3
import botocore.session
from botocore.config import Config

from benchlab.aws.errors import translated
from benchlab.errors import BadInput

if TYPE_CHECKING:
    from mypy_boto3_cloudformation import CloudFormationClient
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_ssm import SSMClient

# In cdk's order. Left to itself, boto3 ignores AWS_REGION and prefers AWS_DEFAULT_PROFILE.
REGION_VARIABLES = ("AWS_REGION", "AMAZON_REGION", "AWS_DEFAULT_REGION", "AMAZON_DEFAULT_REGION")
PROFILE_VARIABLES = ("AWS_PROFILE", "AWS_DEFAULT_PROFILE")
REGION_NAME = re.compile(r"[a-z]+(-[a-z]+)+-\d+")

RETRYING = Config(
    connect_timeout=5, read_timeout=30, retries={"mode": "standard", "total_max_attempts": 4}
)
SINGLE_ATTEMPT = Config(
    connect_timeout=5, read_timeout=10, retries={"mode": "standard", "total_max_attempts": 1}
)
# By default a presigned URL has the old signature and the global endpoint, which redirects
# for a bucket as new as a lab's.
REGIONAL_S3 = Config(
    signature_version="s3v4",
    s3={"addressing_style": "virtual", "us_east_1_regional_endpoint": "regional"},
)


class Session:
    """Make clients in one thread; any thread may then use them."""

    def __init__(self, *, region: str | None, profile: str | None) -> None:
        with translated():
            # A profile from the environment yields to keys there; one from --profile does not.
            core = botocore.session.Session(
                session_vars={"profile": (None, None, _first_set(PROFILE_VARIABLES), None)},
                profile=profile or None,
            )
            self.region = _choose_region(region, core)
            self._boto = boto3.Session(botocore_session=core, region_name=self.region)

    def cloudformation(self) -> "CloudFormationClient":
        with translated():
            return self._boto.client("cloudformation", config=RETRYING)

    def s3(self) -> "S3Client":
        with translated():
            return self._boto.client("s3", config=RETRYING.merge(REGIONAL_S3))

    def ssm(self) -> "SSMClient":
        """It never retries: its callers do, within their own deadlines."""
        with translated():
            return self._boto.client("ssm", config=SINGLE_ATTEMPT)


def _choose_region(asked: str | None, core: botocore.session.Session) -> str:
    region: str | None = (
        asked
        or _first_set(REGION_VARIABLES)
        or core.get_scoped_config().get("region")
        or core.full_config["profiles"].get("default", {}).get("region")
    )
    if not region:
        raise BadInput(
            "No AWS region is set.\n"
            "Give --region or AWS_REGION; a cdk deploy that had none used us-east-1."
        )
    if not REGION_NAME.fullmatch(region):
        raise BadInput(
            f"{region!r} is not an AWS region.\nGive --region or AWS_REGION one such as us-east-2."
        )
    return region


def _first_set(variables: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)
