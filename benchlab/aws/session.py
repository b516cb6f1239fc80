"""The account and region that the cdk CLI would use, and clients for them."""

import copy
import os
import re
import threading
from typing import TYPE_CHECKING, Any, Self, cast

import boto3
import botocore.session
from botocore.config import Config

from benchlab.aws.errors import translated
from benchlab.errors import BadInput

if TYPE_CHECKING:
    from mypy_boto3_cloudformation import CloudFormationClient
    from mypy_boto3_ec2 import EC2Client
    from mypy_boto3_iam import IAMClient
    from mypy_boto3_lambda import LambdaClient
    from mypy_boto3_pricing import PricingClient
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_scheduler import EventBridgeSchedulerClient
    from mypy_boto3_service_quotas import ServiceQuotasClient
    from mypy_boto3_ssm import SSMClient
    from mypy_boto3_sts import STSClient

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
REGIONAL_S3 = RETRYING.merge(
    Config(
        signature_version="s3v4",
        s3={"addressing_style": "virtual", "us_east_1_regional_endpoint": "regional"},
    )
)
# The price list of every region is served from here.
PRICE_LIST_REGION = "us-east-1"


class NoRegion(BadInput):
    pass


class Session:
    """Any thread may use it."""

    def __init__(self, *, region: str | None, profile: str | None) -> None:
        with translated():
            # A profile from the environment yields to keys there; one from --profile does not.
            core = botocore.session.Session(
                session_vars={"profile": (None, None, _first_set(PROFILE_VARIABLES), None)},
                profile=profile or None,
            )
            self.region = _choose_region(region, core)
            self._boto = boto3.Session(botocore_session=core, region_name=self.region)
        self.profile = profile
        self._clients: dict[tuple[str, str, Config], object] = {}
        self._lock = threading.Lock()

    def in_region(self, region: str) -> Self:
        """With the same credentials, so that nobody is asked twice for an MFA code."""
        other = copy.copy(self)
        other.region = region
        return other

    def cloudformation(self) -> "CloudFormationClient":
        return cast("CloudFormationClient", self._client("cloudformation"))

    def ec2(self) -> "EC2Client":
        return cast("EC2Client", self._client("ec2"))

    def iam(self) -> "IAMClient":
        return cast("IAMClient", self._client("iam"))

    def lambda_(self) -> "LambdaClient":
        return cast("LambdaClient", self._client("lambda"))

    def pricing(self) -> "PricingClient":
        return cast("PricingClient", self.in_region(PRICE_LIST_REGION)._client("pricing"))

    def quotas(self) -> "ServiceQuotasClient":
        return cast("ServiceQuotasClient", self._client("service-quotas"))

    def s3(self) -> "S3Client":
        return cast("S3Client", self._client("s3", REGIONAL_S3))

    def scheduler(self) -> "EventBridgeSchedulerClient":
        return cast("EventBridgeSchedulerClient", self._client("scheduler"))

    def ssm(self, *, retrying: bool = False) -> "SSMClient":
        """Run Command's callers retry for themselves, within their own deadlines."""
        return cast("SSMClient", self._client("ssm", RETRYING if retrying else SINGLE_ATTEMPT))

    def sts(self) -> "STSClient":
        return cast("STSClient", self._client("sts"))

    def _client(self, service: Any, config: Config = RETRYING) -> object:
        key = service, self.region, config
        with self._lock, translated():
            if key not in self._clients:
                self._clients[key] = self._boto.client(service, self.region, config=config)
            return self._clients[key]


def _choose_region(asked: str | None, core: botocore.session.Session) -> str:
    region: str | None = (
        asked
        or _first_set(REGION_VARIABLES)
        or core.get_scoped_config().get("region")
        or core.full_config["profiles"].get("default", {}).get("region")
    )
    if not region:
        raise NoRegion(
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
